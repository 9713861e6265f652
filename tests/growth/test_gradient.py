"""The gradient grower, its losses and its boosting loop, against brute force and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor

from tests.random_models import drawn_table
from treewright._runtime.jit import Kernel
from treewright.data.make_table import make_table
from treewright.growth.gradient.assembly import as_term, lay_out
from treewright.growth.gradient.binning import bin_rows, bin_table
from treewright.growth.gradient.boosting import Booster, Boosting, boost, boosted_forest
from treewright.growth.gradient.grower import grow
from treewright.growth.gradient.losses import Loss
from treewright.growth.gradient.records import CHILD, COLUMN, END, Limits, curvature_of, make_workspace, slope_of
from treewright.growth.gradient.sampling import Rows
from treewright.growth.gradient.shapes import merge_equal_leaves, route
from treewright.growth.gradient.small_sum import SmallSum

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")

LOSSES = [
    Loss("log_loss", n_classes=2),
    Loss("log_loss", n_classes=4),
    Loss("squared_error"),
    Loss("poisson"),
    Loss("tweedie"),
    Loss("absolute_error"),
    Loss("quantile", 0.8),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: f"{loss.name}{loss.n_classes or ''}")


def mixed_table(seed, loss=LOSSES[2]):
    """Every kind of column, with missing values, and a target that suits the loss."""
    rng = np.random.default_rng(seed)
    X, y = drawn_table(rng, "regression", 300)
    ranks = np.argsort(np.argsort(y))
    if loss.n_classes:
        return rng, make_table(X, ranks * loss.n_classes // len(y), task="classification")
    return rng, make_table(X, (ranks // 60) ** 2, task="regression")


def grown(rng, data, slopes, weights, most_leaves, n_planes=1):
    work = make_workspace(data, most_leaves, n_planes, int(rng.integers(1000)))
    limits = Limits(most_leaves, most_leaves, 1.0, 0.0, 0.0, 0.0, 0.0)
    return grow(data, work, limits, Rows.of(weights), slopes, np.ones(data.n_rows))


@pytest.mark.parametrize("seed", range(8))
def test_trees_send_rows_where_their_bins_went(seed):
    rng, table = mixed_table(seed)
    binnings, data = bin_table(table, 16)
    shape, ends = grown(rng, data, rng.normal(size=(5, len(table))), rng.integers(0, 3, len(table)), 60, 3)
    numbers = np.arange(len(shape.nodes), dtype=float)
    tree = as_term(table.schema, binnings, shape, numbers[:, np.newaxis], np.ones(len(numbers)))
    assert tree.n_leaves > 30
    assert np.array_equal(tree.scores(table.values)[:, 0], ends)
    shuffled = rng.permuted(table.values, axis=0)
    assert np.array_equal(route(shape, bin_rows(binnings, shuffled)), tree.scores(shuffled)[:, 0])


@pytest.mark.parametrize("seed", range(4))
def test_merging_equal_leaves_changes_no_answer_and_leaves_no_equal_pair(seed):
    rng, table = mixed_table(seed)
    data = bin_table(table, 16)[1]
    shape, ends = grown(rng, data, rng.normal(size=(1, len(table))), table.weights, 60)
    values = (rng.random((len(shape.nodes), 1)) < 0.15) * 1.0
    merged, kept, holder = merge_equal_leaves(shape, values)
    assert np.array_equal(route(merged, data), holder[ends])
    assert np.array_equal(kept[holder[ends]], values[ends])
    children = merged.nodes[:, CHILD]
    assert all(children[left : left + 2].any() or kept[left] != kept[left + 1] for left in children[children > 0])


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_table_grows_the_tree_that_a_dense_one_would(seed):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((500, 11)) < 0.15, rng.choice([-1, 1, 2, np.nan], (500, 11)), 0)
    sparse, slopes = bin_table(make_table(X, X[:, 0] > 0))[1], rng.normal(size=(3, 500))
    dense = sparse._replace(commonest=sparse.commonest[:0])
    assert 0 < len(sparse.entries) < X.size / 5
    one, other = (grown(np.random.default_rng(0), data, slopes, np.ones(500), 30, 2) for data in (sparse, dense))
    assert np.array_equal(one[0].nodes, other[0].nodes) and np.array_equal(one[1], other[1])


@pytest.mark.parametrize("seed", range(8))
def test_the_first_split_is_the_best_by_brute_force(seed):
    rng, table = mixed_table(seed)
    binnings, data = bin_table(table)
    weights, target = rng.random(len(table)), rng.normal(size=len(table))

    def gain(left):
        return sum((weights[side] @ target[side]) ** 2 / weights[side].sum() for side in (left, ~left) if side.any())

    best = 0
    for binning, codes in zip(binnings, data.by_column.reshape(len(binnings), -1), strict=True):
        missing, keys = codes == binning.n_bins - 1, codes
        if len(binning.of_category):
            keys = (np.bincount(codes, weights * target) / np.maximum(np.bincount(codes, weights), 1e-99))[codes]
        best = max(best, *(gain((keys <= cut) | also) for cut in np.unique(keys) for also in (False, missing)))
    assert gain(grown(rng, data, target[np.newaxis], weights, 2)[1] == 1) == pytest.approx(best)


def test_bins_are_even_and_round_and_set_a_common_value_apart():
    rng = np.random.default_rng(0)
    amounts = rng.lognormal(7, 1, 50_000) * (rng.random(50_000) < 0.2)
    table = make_table(np.column_stack((rng.normal(size=50_000), amounts)), amounts, task="regression")
    binnings, data = bin_table(table, 64)
    for binning, cells, codes in zip(binnings, table.values.T, data.by_column.reshape(2, -1), strict=True):
        assert np.array_equal(codes, binning.edges.searchsorted(cells))
        sizes = np.bincount(codes[cells != 0])[1:]
        assert len(sizes) > 55 and sizes.max() < 2 * sizes.min()
        assert all(float(f"{edge:.4g}") == edge for edge in binning.edges)
    assert np.mean((data.by_column[50_000:] == 0) == (amounts == 0)) > 0.9999


def test_the_rarest_of_very_many_categories_share_a_bin():
    codes = np.random.default_rng(0).zipf(1.3, 20_000) % 1000
    table = make_table([[f"c{code}"] for code in codes], (codes == 2) * 1.0, task="regression")
    binnings, data = bin_table(table)
    shape, _ = grown(np.random.default_rng(0), data, table.target[np.newaxis], np.ones(len(table)), 4)
    assert binnings[0].n_bins == 256
    assert len(lay_out(binnings, shape)[0].kind) == 3


@pytest.mark.parametrize("n_categories", [30, 250])
def test_a_column_of_many_categories_does_not_win_by_chance(n_categories):
    winners = {0.0: 0, 1.0: 0}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows = [
            [f"c{code}", x] for code, x in zip(rng.integers(n_categories, size=2000), rng.random(2000), strict=True)
        ]
        table = make_table(rows, np.array([row[1] for row in rows]) * 0.3 + rng.normal(size=2000), task="regression")
        for charge in winners:
            how = Boosting(most_leaves=2, tree_share=1.0, category_charge=charge)
            booster = Booster(bin_table(table)[1], Loss(), table.target, table.weights, how, seed, None)
            booster.advance(1)
            winners[charge] += next(booster.latest_trees(1))[0].nodes[0, COLUMN] == 0
    assert winners[0.0] >= 4 and winners[1.0] == 0


@every_loss
def test_deviances_agree_with_scikit_learn(loss):
    rng, table = mixed_table(0, loss)
    raw = rng.normal(size=(loss.width, len(table)))
    scores, target = loss.scores(raw), table.target
    expected = {
        "log_loss": lambda: metrics.log_loss(target, scores),
        "squared_error": lambda: metrics.mean_squared_error(target, scores),
        "poisson": lambda: metrics.mean_poisson_deviance(target, scores),
        "tweedie": lambda: metrics.mean_tweedie_deviance(target, scores, power=1.5),
        "absolute_error": lambda: metrics.mean_absolute_error(target, scores),
        "quantile": lambda: metrics.mean_pinball_loss(target, scores, alpha=0.8),
    }
    assert loss.deviance(target, raw).mean() == pytest.approx(expected[loss.name]())


@every_loss
def test_derivatives_are_those_of_the_deviance(loss):
    rng, table = mixed_table(1, loss)
    raw, step = rng.normal(size=(loss.width, len(table))) * 2, np.eye(loss.width)[:, -1:] * 1e-4
    below, here, above = (loss.deviance(table.target, raw + sign * step) for sign in (-1, 0, 1))
    factor = 1 if loss.name in ("log_loss", "quantile") else 2
    slopes, curvatures = loss.derivatives(table.target, raw)
    assert factor * slopes[-1] == pytest.approx((below - above) / 2e-4, abs=1e-5, rel=1e-5)
    if not loss.is_quantile:
        assert factor * curvatures[-1] == pytest.approx((below + above - 2 * here) / 1e-8, abs=1e-4, rel=1e-3)


@every_loss
def test_no_constant_beats_the_best(loss):
    rng, table = mixed_table(2, loss)
    weights, zeros = rng.random(len(table)), np.zeros((loss.width, len(table)))
    best = loss.best_constant(table.target, weights)
    others = best + rng.normal(size=(30, loss.width)) * rng.choice([0.01, 3], (30, 1))
    totals = [loss.deviance(table.target, zeros + each[:, np.newaxis]) @ weights for each in (best, *others)]
    assert totals[0] <= min(totals[1:]) + 1e-9
    near = zeros + best[:, np.newaxis] + 0.1 * np.eye(loss.width)[:, :1]
    shifted = near + loss.best_shift(table.target, weights, near)[:, np.newaxis]
    assert loss.scores(shifted)[0] == pytest.approx(loss.scores(best[:, np.newaxis])[0], abs=1e-3)


@pytest.mark.parametrize("name", ["squared_error", "poisson"])
def test_boosting_agrees_with_scikit_learn(name):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(1500, 5)).astype(float)
    y = rng.gamma(3, 1 + X[:, 0] * (X[:, 1] > 4) / 5 + X[:, 2] / 9)
    table = make_table(X, y, task="regression")
    how = Boosting(rounds=12, most_leaves=6, tree_share=1.0, l2=0.0, least_rows=0.0)
    ours = boost(bin_table(table)[1], Loss(name), y, table.weights, None, how)
    peer = HistGradientBoostingRegressor(loss=name, max_iter=12, max_leaf_nodes=6, min_samples_leaf=1).fit(X, y)
    assert Loss(name).scores(ours.raw)[:, 0] == pytest.approx(peer.predict(X), rel=1e-5)


@every_loss
@pytest.mark.parametrize("shared_planes", [0, 2])
def test_the_trees_give_the_scores_that_boosting_kept(loss, shared_planes):
    rng, table = mixed_table(3, loss)
    (binnings, data), weights = bin_table(table), rng.integers(0, 3, len(table)).astype(float)
    booster = Booster(
        data,
        loss,
        table.target,
        weights,
        Boosting(rounds=12, n_sampled=50 * shared_planes, shared_planes=shared_planes),
        0,
        None,
    )
    start = loss.deviance(table.target, booster.raw) @ weights
    forest = boosted_forest(table, binnings, booster, lambda part: None)
    assert forest.raw_scores(table.values) == pytest.approx(loss.in_outputs(booster.raw))
    assert loss.deviance(table.target, booster.raw) @ weights < 0.9 * start
    for tree in forest.trees:
        assert np.array_equal(tree.leaves.totals, tree.count(table).totals)


@pytest.mark.parametrize("period", [2, 4, 10])
def test_a_sample_of_rows_keeps_the_sums_whatever_the_pattern(period):
    table = make_table(np.arange(20_000)[:, np.newaxis] % period + 0.5, np.ones(20_000), task="regression")
    data, slopes = bin_table(table)[1], np.where(np.arange(20_000) % period, 0.2, -1.0)
    totals = []
    for n_sampled in (0, 2000):
        work, limits = make_workspace(data, 2, 1, 0), Limits(2, 2, 1.0, 0.0, 0.0, 0.0, 0.0)
        ends = grow(data, work, limits, Rows.of(table.weights, n_sampled), slopes[np.newaxis], table.weights)[1]
        assert np.array_equal(ends == 1, slopes < 0)
        totals.append([part(amount) for amount in work.totals[1:, 0].tolist() for part in (slope_of, curvature_of)])
    assert work.nodes[0, END] == pytest.approx(2000, rel=0.02)
    assert totals[1] == pytest.approx(totals[0], rel=0.02)


def test_held_out_rows_only_choose_where_to_stop():
    rng, table = mixed_table(3)
    data, held_out = bin_table(table)[1], (rng.random(len(table)) < 0.3) * 1.0
    how = Boosting(rounds=500, learning_rate=0.2)
    stopped = boost(data, Loss(), table.target, 1 - held_out, held_out, how)
    blind = boost(data, Loss(), table.target * (1 - held_out), 1 - held_out, None, replace(how, rounds=stopped.rounds))
    assert 0 < stopped.rounds < 100
    assert np.array_equal(stopped.raw, blind.raw)
    assert stopped.held_out_loss == pytest.approx((table.target - stopped.raw[0]) ** 2 @ held_out)


@pytest.mark.parametrize("loss", LOSSES[:4], ids=str)
def test_uncompiled_kernels_give_the_same_model(loss, monkeypatch):
    _, table = mixed_table(5, loss)

    def fit():
        data = bin_table(table, 8)[1]
        teacher = boost(
            data, loss, table.target, table.weights, None, Boosting(rounds=3, n_sampled=100, shared_planes=2)
        )
        student = SmallSum(data, loss, teacher.raw, table.weights)
        student.grow_to(9)
        return student.raw

    compiled = fit()
    monkeypatch.setattr(Kernel, "__call__", Kernel.uncompiled)
    assert fit() == pytest.approx(compiled, abs=1e-12)
