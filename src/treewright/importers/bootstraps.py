"""Drawing an imported forest's bootstraps again. scikit-learn keeps no trace of its rows: the leaves are the proof."""

from collections.abc import Iterable, Iterator

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.model.forest import Bagging, Forest
from treewright.model.tree import Tree

_TREES_TO_CHECK = 5


def redrawn_counts(forest: Forest, table: Table) -> Array | None:
    """(trees, rows): how often each tree drew each row. None unless these are the training rows, in their order."""
    if forest.bagging is None or not len(table) or (table.schema.is_classification and table.target.min() < 0):
        return None
    chances: list[Array | None] = [None, table.weights]
    if table.schema.is_classification:
        chances.append(table.weights / table.class_totals()[table.target])  # class_weight="balanced"
    for chance in chances:
        if (counts := proven_counts(forest, table, _draws(forest.bagging, len(table), chance))) is not None:
            return counts
    return None


def loses_a_class(table: Table, has_vote: Array) -> bool:
    """Whether the rows with an out-of-bag vote lack much more of some class than chance would explain.

    scikit-learn draws rows in proportion to their class weights, so every tree may draw every row of a rare class.
    Figures from the remaining rows then say nothing about that class.
    """
    if not table.schema.is_classification or has_vote.all():
        return False
    classes = table.target + 1  # A class that the schema lacks is -1.
    n_rows, n_lost = np.bincount(classes), np.bincount(classes, ~has_vote)
    expected = n_rows * np.mean(~has_vote)
    return bool((n_lost > expected + np.maximum(4 * np.sqrt(expected), 0.05 * n_rows)).any())


def _draws(bagging: Bagging, n_rows: int, chance: Array | None) -> Iterator[Array]:
    n_drawn = round(bagging.fraction * n_rows)
    for seed in bagging.seeds:
        state = np.random.RandomState(seed)
        yield (
            state.randint(0, n_rows, n_drawn)
            if chance is None
            else state.choice(n_rows, n_drawn, p=chance / chance.sum())
        )


def proven_counts(forest: Forest, table: Table, draws: Iterable[Array]) -> Array | None:
    """Each tree's drawn rows as counts, if they fill the first trees' leaves as those were filled in training."""
    counts = np.empty((len(forest.trees), len(table)), np.float32)
    for index, (tree, rows) in enumerate(zip(forest.trees, draws, strict=True)):
        checkpoint()
        if not len(rows) or rows.max() >= len(table):
            return None
        counts[index] = np.bincount(rows, minlength=len(table))
        if index < _TREES_TO_CHECK and not _fills_leaves(tree, table, counts[index]):
            return None
    return counts


def _fills_leaves(tree: Tree, table: Table, counts: Array) -> bool:
    found = leaf_counts_of(tree, table, counts)
    return bool(np.allclose(found, tree.leaves.counts) and np.isclose(counts.sum(), found.sum(), rtol=0.5))


def leaf_counts_of(tree: Tree, table: Table, weights: Array) -> Array:
    """The rows that reach each leaf. Each class is scaled to its total in training, which undoes class weights."""
    found = tree.count(table, weights).counts
    return found * (tree.leaves.counts.sum(axis=0) / np.maximum(found.sum(axis=0), 1e-300))
