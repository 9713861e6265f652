"""Moving each threshold to its best place given the subtrees below it, as in tree alternating optimisation."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.growth.thresholds import rounding_of, short_threshold
from treewright.model.splits import THRESHOLD
from treewright.model.tree import Tree


def refine_thresholds(tree: Tree, table: Table, growth: Growth, n_levels: int, margin: float = 0.0) -> Tree:
    """Lower the squared error, or the Brier loss, of the table that the tree was grown on, from the root down.

    A move must gain `margin` times the mean loss of a row.
    """
    nodes, answers, weights = tree.arrivals(table.values).leaves, tree.leaf_answers().dense(), table.learning_weights
    squares = (answers**2).sum(axis=1)

    def losses(rows: Array, ends: Array) -> Array:
        """Up to a constant for each row."""
        leaves, target = tree.leaf_number[ends], table.target[rows]
        agreement = answers[leaves, target] if table.schema.is_classification else answers[leaves, 0] * target
        return weights[rows] * (squares[leaves] - 2 * agreement)

    own_squares = weights.sum() if table.schema.is_classification else weights @ table.target**2
    least_gain = margin * (own_squares + losses(np.arange(len(table)), nodes).sum()) / weights.sum()
    moved = False
    for node in np.flatnonzero(tree.splits.kind[: tree.levels[:n_levels][-1].stop] == THRESHOLD).tolist():
        column = int(tree.splits.column[node])
        below = tree.reachable(np.zeros(tree.n_nodes, bool)) ^ tree.reachable(np.arange(tree.n_nodes) == node)
        rows = np.flatnonzero(below[nodes] & ~np.isnan(table.values[:, column]))
        rows = rows[table.values[rows, column].argsort(kind="stable")]
        values = table.values[rows]
        left, right = (_with_threshold(tree, node, side).arrivals(values).leaves for side in (np.inf, -np.inf))
        cells, totals = values[:, column], np.cumsum(losses(rows, left) - losses(rows, right))
        cuts, present = (
            np.flatnonzero(cells[:-1] < cells[1:]),
            cells.searchsorted(tree.splits.threshold[node], "right") - 1,
        )
        if not len(cuts) or present < 0:
            continue
        best = int(cuts[totals[cuts].argmin()])
        if totals[best] >= totals[present] - max(least_gain, 1e-9 * np.abs(totals).max()):
            continue
        new_nodes = nodes.copy()
        new_nodes[rows] = np.where(np.arange(len(rows)) <= best, left, right)
        if _allowed(tree, table, growth, new_nodes):
            rounding = rounding_of(table.schema.columns[column])
            threshold = short_threshold(float(cells[best]), float(cells[best + 1]), rounding)
            tree, nodes, moved = _with_threshold(tree, node, threshold), new_nodes, True
    return replace(tree, leaves=tree.count(table)) if moved else tree


def _with_threshold(tree: Tree, node: int, threshold: float) -> Tree:
    thresholds = tree.splits.threshold.copy()
    thresholds[node] = threshold
    return replace(tree, splits=tree.splits._replace(threshold=frozen(thresholds)))


def _allowed(tree: Tree, table: Table, growth: Growth, nodes: Array) -> bool:
    """Whether every node would keep the least size, were these the leaves that the rows reach."""
    sizes, weights = (
        tree.sum_up(np.bincount(tree.leaf_number[nodes], each, tree.n_leaves))
        for each in (table.weights, table.learning_weights)
    )
    large_enough = sizes.min() >= growth.min_leaf and sizes[~tree.is_leaf].min() >= growth.min_split
    return bool(large_enough and weights.min() > 0 and weights.min() >= growth.min_leaf_weight)
