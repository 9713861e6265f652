from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from tests.monotone_tables import DIRECTIONS, assert_monotone, mixed_columns
from treewright.data.make_table import make_table
from treewright.growth.exact.builder import grow
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import rank_table
from treewright.growth.monotone import keep_order


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(("seed", "n_rows"), [*((seed, 300) for seed in range(6)), (0, 8000)])
def test_any_tree_is_made_monotone_for_rows_it_has_not_seen(classes, seed, n_rows):
    rng = np.random.default_rng(seed)
    X, y = mixed_columns(rng, n_rows)
    table = make_table(X, y > 0 if classes else y)
    tree = grow(rank_table(table), Growth(directions=tuple(DIRECTIONS * (seed % 2)), min_leaf=seed))
    ordered = keep_order(tree, DIRECTIONS)
    assert ordered.n_leaves > 5
    np.testing.assert_allclose(ordered.counts[0], tree.counts[0])
    assert_monotone(ordered, table, rng)


@pytest.mark.parametrize("limit", ["_MOST_LEAVES", "_MOST_NEIGHBOURS"])
def test_a_vast_tree_is_cut_back_first(limit, monkeypatch):
    rng = np.random.default_rng(0)
    table = make_table(*mixed_columns(rng, 2000))
    monkeypatch.setattr(f"treewright.growth.monotone.{limit}", 300)
    ordered = keep_order(grow(rank_table(table), Growth()), DIRECTIONS)
    assert 5 < ordered.n_leaves <= 300
    assert_monotone(ordered, table, rng)


def test_one_column_gives_isotonic_regression():
    rng = np.random.default_rng(0)
    x, weights = np.arange(200.0), rng.integers(1, 9, 200)
    y = rng.normal(size=200) - x / 50
    tree = grow(rank_table(make_table(x[:, None], y, sample_weight=weights)), Growth())
    ordered, expected = keep_order(tree, np.array([-1])), isotonic_regression(y, weights=weights, increasing=False).x
    np.testing.assert_allclose(ordered.scores(x[:, None])[:, 0], expected)
    assert ordered.n_leaves < 100


@pytest.mark.parametrize("levels", [(0, 1, 2), ("a", "b", "c")])
def test_a_tree_that_is_monotone_is_not_changed(levels):
    x, other = zip(*product((0, 1, 2), levels), strict=True)
    y = np.array(x) + np.tile([0.5, 10, 20], 3)
    table = make_table({"x": x, "other": other}, y)
    tree = grow(rank_table(table), Growth(forced=(0, 0)))
    np.testing.assert_array_equal(keep_order(tree, np.array([1, 0])).scores(table.values)[:, 0], y)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(("direction", "seed"), list(product((1, -1), range(4))))
def test_the_best_split_in_the_allowed_direction_is_found(classes, direction, seed):
    rng = np.random.default_rng(seed)
    x = np.arange(3000.0)
    y = np.sin(x / 300 + seed) + rng.normal(size=3000)
    y = (y > 0) * 1.0 if classes else y
    table = make_table(x[:, None], y, task="classification" if classes else "regression")
    left = y.cumsum()[:-1]
    rise = (y.sum() - left) / x[:0:-1] - left / x[1:]
    gains = np.where(direction * rise > 0, rise**2 * x[1:] * x[:0:-1], 0)
    stump = grow(rank_table(table), Growth(max_depth=1, directions=(direction,)))
    assert stump.splits.threshold[0] == (gains.argmax() + 0.5 if gains.any() else 0)


@pytest.mark.parametrize("rate", [0.3, 0.7])
def test_a_flag_splits_only_in_its_direction(rate):
    flag = np.arange(100) < 100 * rate
    ranked = rank_table(make_table({"flag": flag}, flag))
    trees = [grow(ranked, replace(Growth(), directions=(direction,))) for direction in (1, -1)]
    assert [tree.n_leaves for tree in trees] == [2, 1]
    assert [keep_order(trees[0], np.array([direction])).n_leaves for direction in (1, -1)] == [2, 1]
