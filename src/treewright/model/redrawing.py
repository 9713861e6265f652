"""Drawing an imported forest's bootstraps again. scikit-learn keeps no trace of its rows: the leaves are the proof."""

from collections.abc import Iterable, Iterator

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.model.forest import Bagging, Forest
from treewright.model.routing import arrivals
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
    width = table.schema.n_outputs
    cells = arrivals(tree, table.values).leaves.astype(np.int64) * width
    cells += np.maximum(table.target, 0) if table.schema.is_classification else 0
    found = np.bincount(cells, counts, tree.n_nodes * width).reshape(-1, width)[tree.is_leaf]
    # Class weights scale each class's counts by a factor of its own.
    totals, expected = found.sum(axis=0), tree.leaf_counts.sum(axis=0)
    return bool(
        np.isclose(totals.sum(), expected.sum(), rtol=0.5) and np.allclose(found * expected, tree.leaf_counts * totals)
    )
