"""Each way of saving work gives the tree that the plain search gives."""

from dataclasses import replace

import numpy as np
import pytest

import treewright as tw
from tests.growth.naive import drawn_table
from treewright.data.make_table import make_table
from treewright.growth.exact import builder
from treewright.growth.exact.builder import Builder, grow, grow_many
from treewright.growth.exact.frontier import roots_of
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import rank_table
from treewright.learners.trees import charged

C45 = Growth(criterion="gain_ratio", multiway=True, fractional=True, min_leaf=2)


def assert_same(one, other):
    assert all(map(np.array_equal, one.splits, other.splits))
    assert one.leaves.counts == pytest.approx(other.leaves.counts)


def grown_under(ranked, growth, **policy):
    grower = Builder(ranked, growth, roots_of(ranked.table, [None], [0]), by_level=False)
    grower.policy = grower.policy._replace(**policy)
    return grower.run(1)[0]


@pytest.mark.parametrize("seed", range(12))
def test_sorted_runs_change_no_split(seed):
    table = drawn_table(np.random.default_rng(seed), 600, 0)
    growth = Growth(min_leaf=seed % 3 * 4)
    ranked, growth = rank_table(table), charged(growth, table) if seed % 2 else growth
    assert_same(grown_under(ranked, growth, most_sorted=200), grown_under(ranked, growth, most_sorted=0))


@pytest.mark.parametrize("growth", [Growth(exact=False), Growth(directions=(1, -1, 1))])
@pytest.mark.parametrize("seed", range(6))
def test_a_column_that_misses_its_ceiling_leaves_the_best_of_the_others(seed, growth):
    ranked, growth = rank_table(drawn_table(np.random.default_rng(seed), 900, 0)), replace(growth, max_depth=3)
    assert_same(grown_under(ranked, growth, most_sorted=900), grown_under(ranked, growth, most_sorted=0))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(6))
def test_c45_counts_and_finds_the_same_cuts_in_bins_as_by_sorting(seed, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 4)).round(2 + seed % 3)
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=3000) / 2, [0, 1][: n_classes - 1])
    X[rng.random(X.shape) < 0.05 * (seed % 2)] = np.nan
    ranked = rank_table(make_table(X, y, class_weight="balanced" if seed > 3 else None))
    binned, by_sorting = grown_under(ranked, C45), grown_under(ranked, C45, traced=True)
    assert binned.n_leaves > 10
    assert_same(binned, by_sorting)


@pytest.mark.parametrize(("n_classes", "growth"), [(0, Growth()), (3, Growth()), (2, Growth(multiway=True)), (2, C45)])
@pytest.mark.parametrize("n_threads", [2, 7])
def test_threads_that_share_a_node_find_the_same_split(n_classes, growth, n_threads, monkeypatch):
    table = drawn_table(np.random.default_rng(n_classes), 5000, n_classes)
    table.values[:, 2] = table.values[:, 0]
    ranked, shared = rank_table(table), []
    search = Builder._search_columns
    monkeypatch.setattr(Builder, "_search_columns", lambda *given: shared.append(1) or search(*given))
    monkeypatch.setattr(builder, "_SHORT_CALL", 3000)
    monkeypatch.setattr(builder, "_LARGE_TABLE", 3000)
    assert_same(grow(ranked, growth, n_jobs=n_threads), grow(ranked, growth, n_jobs=1))
    assert shared


@pytest.mark.parametrize("n_classes", [0, 2, 100])
def test_trees_grown_together_equal_trees_grown_alone(n_classes, monkeypatch):
    rng = np.random.default_rng(n_classes)
    ranked, growth = rank_table(drawn_table(rng, 300, n_classes)), Growth(exact=False, n_candidates=2)
    samples = rng.poisson(1, (5, 300)).astype(float)
    alone = [grow(ranked, growth, weights, seed) for seed, weights in enumerate(samples)]
    monkeypatch.setattr(builder, "_LONG_CALL", 5000)
    for one, other in zip(grow_many(ranked.narrowed(), growth, samples, range(5)), alone, strict=True):
        assert_same(one, other)


@pytest.mark.parametrize("estimator", [tw.ID3Classifier, tw.C45Classifier])
def test_merging_equal_rows_changes_no_tree(estimator, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(3000, 4)).astype(float)
    y = X[:, 0] + X[:, 1] + rng.normal(size=3000) > 3
    X[rng.random(X.shape) < 0.05] = np.nan
    merged = estimator().fit(X, y).model_
    monkeypatch.setattr("treewright.learners.trees._on_distinct_rows", lambda ranked: None)
    assert_same(merged, estimator().fit(X, y).model_)


@pytest.mark.parametrize("estimator", [tw.ID3Classifier, tw.C45Classifier])
def test_nodes_grow_with_the_rows_and_not_their_square(estimator):
    rng = np.random.default_rng(0)
    X = rng.integers(2000, size=(20_000, 2))
    X[:, 1] = (X[:, 0] + rng.integers(4, size=20_000) * 7) % 2000
    y = rng.integers(2, size=(2000, 2000))[X[:, 0], X[:, 1]]
    fitted = estimator(categorical_features=[0, 1], pruning=None).fit(X, y)
    assert fitted.model_.n_nodes < len(X)
    assert estimator is tw.C45Classifier or fitted.score(X, y) == 1


def test_a_monotone_forest_gives_true_rates():
    rng = np.random.default_rng(0)
    X = rng.random((5000, 3))
    y = rng.random(5000) < np.where(X[:, 0] > 0.5, 0.8, 0.2)
    forest = tw.ForestClassifier(30, monotonic_cst=[1, 0, 0]).fit(X, y)
    assert forest.predict_proba(rng.random((500, 3)) * [0.45, 1, 1])[:, 1].mean() == pytest.approx(0.2, abs=0.025)
