from dataclasses import replace

import numpy as np
import pytest

import treewright as tw
from tests.growth.naive import best_gains, drawn_table
from treewright.data.ranks import rank_columns
from treewright.growth.exact.builder import grow
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import rank_table
from treewright.growth.thresholds import CLOCK, DECIMAL, WHOLE, short_threshold
from treewright.pruning.losses import training_loss


def rows_by_node(tree, values):
    reaching = [np.ones(len(values), bool)]
    for node in range(1, tree.n_nodes):
        reaching.append(reaching[tree.parent[node]] & (tree.condition(node).degree(values) > 0))
    return reaching


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("n_classes", [0, 2, 3, 7, 40])
@pytest.mark.parametrize("seed", range(8))
def test_every_split_equals_brute_force(criterion, n_classes, seed):
    rng = np.random.default_rng([seed, n_classes])
    table = drawn_table(rng, int(rng.choice([12, 80, 400, 700])), n_classes)
    if n_classes and seed % 3 == 0:
        table = replace(table, class_weight=rng.uniform(0.2, 5, n_classes))
    min_leaf = 7 * (seed % 2)
    if min_leaf:  # Ordering the categories is exact only without a least size.
        table.values[:, 3] %= 2
    tree = grow(rank_table(table), Growth(criterion=criterion, max_depth=4, min_leaf=min_leaf))
    losses = training_loss(tree, criterion)
    for node, rows in enumerate(rows_by_node(tree, table.values)):
        assert tree.counts[node].sum() == pytest.approx(table.weights[rows].sum())
        if tree.is_leaf[node] and node >= tree.levels[:4][-1].stop:
            continue
        gains = best_gains(table.take(rows), criterion, min_leaf)
        if tree.is_leaf[node]:
            assert losses[node] < 1e-9 or gains.max() == -np.inf
        else:
            assert losses[node] - losses[list(tree.children(node))].sum() == pytest.approx(gains.max(), abs=1e-8)
            assert tree.splits.column[node] == np.flatnonzero(gains >= gains.max() - 1e-8)[0]


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_a_long_column_of_noise_is_searched_exactly(n_classes):
    rng = np.random.default_rng(n_classes)
    for _ in range(20):
        x, y = rng.permutation(20_000), rng.integers(n_classes, size=20_000) if n_classes else rng.normal(size=20_000)
        left = (np.eye(n_classes)[y] if n_classes else y[:, None])[x.argsort()].cumsum(axis=0)
        sizes = np.arange(1, len(x))
        purity = (left[:-1] ** 2).sum(axis=1) / sizes + ((left[-1] - left[:-1]) ** 2).sum(axis=1) / sizes[::-1]
        stump = (tw.CARTClassifier if n_classes else tw.CARTRegressor)(pruning=None, max_depth=1).fit(x[:, None], y)
        assert stump.model_.splits.threshold[0] == purity.argmax() + 0.5


def test_ties_go_to_the_lowest_threshold():
    y = np.zeros(3000, int)
    y[:700] = y[-700:] = 1
    stump = tw.CARTClassifier(pruning=None, max_depth=1).fit(np.arange(3000)[:, None], y)
    assert stump.model_.splits.threshold[0] == 699.5


@pytest.mark.parametrize("n_classes", [2, 4])
def test_thousands_of_categories_are_sorted_into_their_classes(n_classes):
    rng = np.random.default_rng(0)
    codes, classes = rng.integers(3000, size=12_000), rng.integers(n_classes, size=3000)
    tree = tw.CARTClassifier(pruning=None, categorical_features=[0]).fit(codes[:, None], classes[codes])
    assert tree.model_.n_leaves == n_classes
    assert tree.score(codes[:, None], classes[codes]) == 1


def test_ranks_are_dense_and_tell_neighbouring_floats_apart():
    rng = np.random.default_rng(0)
    values = np.column_stack(
        [
            rng.normal(size=999),
            1 + rng.integers(300, size=999) * 2.0**-52,
            rng.integers(-50, 50, 999),
            rng.choice([-0.0, 0.0, 0.5, -1e300, 1e-300], 999),
            np.full(999, np.nan),
        ]
    )
    values[rng.random(values.shape) < 0.1] = -np.nan
    ranks, n_ranks = rank_columns(values, np.zeros(5, np.int64))
    for column, x in enumerate(values.T):
        distinct = np.unique(x[~np.isnan(x)])
        assert n_ranks[column] == len(distinct)
        assert np.array_equal(ranks[column], np.where(np.isnan(x), 0, distinct.searchsorted(x) + 1))


@pytest.mark.parametrize(
    ("low", "high", "rounding", "expected"),
    [
        (1.8, 2.0, DECIMAL, 1.9),
        (1, 2, DECIMAL, 1.5),
        (0.001, 0.002, DECIMAL, 0.0015),
        (-0.731, 0.702, DECIMAL, 0),
        (81234.5, 121111.1, DECIMAL, 100000),
        (10, 11, WHOLE, 10),
        (80_000e6, 100_000e6, CLOCK, 86_400e6),
    ],
)
def test_thresholds_are_short(low, high, rounding, expected):
    assert short_threshold(low, high, rounding) == expected


def test_a_threshold_always_separates_its_neighbours():
    rng = np.random.default_rng(0)
    for low in (rng.normal(size=3000) * 10.0 ** (rng.uniform(-1, 1, 3000) * rng.choice([25, 300], 3000))).tolist():
        for high in (np.nextafter(low, np.inf), low + abs(low) * 10 ** rng.uniform(-14, 2)):
            assert low <= short_threshold(low, high, DECIMAL) < high
