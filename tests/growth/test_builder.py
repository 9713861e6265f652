from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import treewright as tw
from tests.growth.naive import drawn_table
from treewright._runtime import jit
from treewright.growth.exact import builder
from treewright.growth.exact.builder import grow
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import rank_table
from treewright.learners.c45 import C45
from treewright.learners.cart import CART
from treewright.learners.default_tree import DefaultTree
from treewright.learners.forest import RandomForest

STYLES = [
    Growth(),
    Growth(exact=False, n_candidates=2),
    Growth(criterion="entropy", multiway=True),
    Growth(criterion="gain_ratio", multiway=True, fractional=True, min_leaf=2),
    Growth(criterion="gain_ratio", multiway=True, fractional=True, min_leaf=2, max_leaves=12),
]


def assert_same(first, second):
    for ours, theirs in zip(first.splits, second.splits, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(first.value, second.value, atol=1e-12)


@pytest.mark.parametrize("growth", STYLES)
def test_neither_threads_nor_the_size_of_calls_changes_the_tree(growth, monkeypatch):
    ranked = rank_table(drawn_table(np.random.default_rng(3), 3000, 3))
    whole = grow(ranked, growth, seed=5)
    monkeypatch.setattr(builder, "_SHORT_CALL", 300)
    monkeypatch.setattr(builder, "_LONG_CALL", 3000)
    monkeypatch.setattr(builder, "_NODES_IN_A_CALL", 5)
    assert whole.n_leaves > 5
    assert_same(grow(ranked, growth, seed=5, n_jobs=3), whole)


@pytest.mark.parametrize("growth", STYLES)
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_uncompiled_kernels_grow_the_same_tree(growth, n_classes, monkeypatch):
    table = drawn_table(np.random.default_rng(n_classes), 250, n_classes)
    growth = growth if n_classes else replace(growth, criterion="gini")
    compiled = grow(rank_table(table), growth)
    scores = compiled.scores(table.values)
    monkeypatch.setattr(jit, "_NEVER_COMPILE", True)
    with jit.short_job():
        uncompiled = grow(rank_table(table), growth)
        np.testing.assert_allclose(uncompiled.scores(table.values), scores, atol=1e-12)
    assert_same(uncompiled, compiled)


@pytest.mark.parametrize("max_leaves", [2, 3, 7, 40, 150])
def test_best_first_growth_matches_scikit_learn(max_leaves):
    rng = np.random.default_rng(max_leaves)
    X = rng.normal(size=(900, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.normal(size=900)
    limits = {"max_leaf_nodes": max_leaves, "min_samples_leaf": 3}
    ours, theirs = tw.CARTRegressor(pruning=None, **limits).fit(X, y), DecisionTreeRegressor(**limits).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "limits",
    [{"max_depth": 3}, {"min_samples_split": 50}, {"min_samples_leaf": 0.03}, {"min_impurity_decrease": 0.005}],
)
def test_limits_mean_what_they_do_in_scikit_learn(limits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3)).astype(np.float32)
    y = X[:, 0] + rng.normal(size=500)
    ours, theirs = tw.CARTRegressor(pruning=None, **limits).fit(X, y), DecisionTreeRegressor(**limits).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("estimator", [tw.ID3Classifier, tw.C45Classifier, tw.CARTClassifier])
def test_first_splits_come_first(estimator):
    rng = np.random.default_rng(0)
    X = {name: rng.choice(["p", "q"], 400) for name in "abc"}
    model = estimator(first_splits=["c", "b"]).fit(X, X["a"]).model_
    assert [set(model.splits.column[level]) for level in model.levels[:3]] == [{2}, {1}, {0}]
    with pytest.raises(tw.TreewrightError, match="no column 'd'"):
        estimator(first_splits=["d"]).fit(X, X["a"])


def test_weights_that_add_up_to_one_give_the_tree_of_their_ratios():
    table = drawn_table(np.random.default_rng(0), 256, 2, weighted=False)
    small = C45().learn(replace(table, weights=table.weights / 256))
    assert_same(small, C45().learn(table))


@pytest.mark.parametrize("learner", [CART(), DefaultTree(), RandomForest(n_estimators=5)])
def test_repeating_and_shuffling_rows_equals_weighting_them(learner):
    rng = np.random.default_rng(2)
    table = replace(drawn_table(rng, 300, 3), weights=rng.integers(1, 4, 300) * 1.0)
    table.target[table.values[:, 0] > 0.5] = 1
    repeated = table.take(rng.permutation(np.repeat(np.arange(300), table.weights.astype(int))))
    models = learner.learn(table), learner.learn(replace(repeated, weights=np.ones(len(repeated))))
    assert models[0].n_leaves > 1
    np.testing.assert_allclose(*(model.scores(table.values) for model in models), atol=1e-12)
