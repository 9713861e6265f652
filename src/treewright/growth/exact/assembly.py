"""Joining grown fragments into a `Tree`. Breadth-first order makes the result independent of who grew what."""

import operator
import threading
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import kernel
from treewright._runtime.threads import thread_map
from treewright.data.single_precision import in_either_reading
from treewright.data.table import Table
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.records import (
    COLUMN,
    FIRST,
    FIRST_ITEM,
    HIGH_ROW,
    LOW_ROW,
    MISSING_BRANCH,
    N_CHILDREN,
    N_ITEMS,
    NODE_KIND,
    NODE_SIZE,
    Fragment,
)
from treewright.growth.thresholds import observed_thresholds, short_thresholds
from treewright.model.class_matrix import MOST_DENSE_CLASSES, ClassMatrix
from treewright.model.leaves import LeafStatistics
from treewright.model.splits import LEAF, THRESHOLD, Splits
from treewright.model.tree import Tree

_CUTS_IN_A_BLOCK = 1 << 14


class Pieces:
    """Fragments as threads finish them. A fragment's first nodes stand for nodes that an earlier one left waiting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._arrays: list[Array] = []
        self._used = dict.fromkeys(Fragment._fields, 0)
        self.n_roots = 0
        self._stand_ins: list[tuple[Array, int]] = []
        # Where classes are many, their counts are kept here, and `figures` holds only each leaf's total.
        self.sparse_counts: list[ClassMatrix] = []

    @property
    def n_nodes(self) -> int:
        return self._used["nodes"]

    def add(self, fragment: Fragment, roots: Array) -> tuple[int, Fragment]:
        """Keep a fragment with two-dimensional `nodes` and `figures`. Returns where its nodes start, and its copy."""
        with self._lock:
            used, nodes = self._used, fragment.nodes
            if fragment.figures.shape[1] > MOST_DENSE_CLASSES:
                self.sparse_counts.append(ClassMatrix(fragment.figures))
                fragment = fragment._replace(figures=self.sparse_counts[-1].totals()[:, np.newaxis])
            if used["nodes"]:
                nodes[:, FIRST] += np.where(nodes[:, NODE_KIND] == LEAF, used["figures"], used["nodes"])
                nodes[:, FIRST_ITEM] += used["items"]
                self._stand_ins.append((roots, used["nodes"]))
                self._arrays = list(map(_append, self._arrays, used.values(), fragment))
            else:
                self._arrays, self.n_roots = list(fragment), len(roots)
            self._used = {name: size + len(part) for (name, size), part in zip(used.items(), fragment, strict=True)}
            spans = zip(self._arrays, used.values(), self._used.values(), strict=True)
            return used["nodes"], Fragment(*(array[start:end] for array, start, end in spans))

    def joined(self) -> Fragment:
        whole = Fragment(*(array[:used] for array, used in zip(self._arrays, self._used.values(), strict=True)))
        for roots, first in reversed(self._stand_ins):
            whole.nodes[roots] = whole.nodes[first : first + len(roots)]
            whole.gains[roots] = whole.gains[first : first + len(roots)]
        return whole


def _append(array: Array, used: int, part: Array) -> Array:
    """Thousands of small fragments, kept and then joined, would hold a large tree in memory twice."""
    if used + len(part) > len(array):
        larger = np.empty((2 * (used + len(part)), *array.shape[1:]), array.dtype)
        larger[:used], array = array[:used], larger
    array[used : used + len(part)] = part
    return array


def assemble(
    pieces: Pieces, grown: Fragment, ranked: Ranked, observed_rows: Array | None, n_jobs: int | None = 1
) -> list[tuple[Tree, Array]]:
    """Each root's tree, and for each of its nodes the number that it had in `grown`, which is the pieces joined.

    Given `observed_rows`, thresholds are values that occur in them, as C4.5's are.
    """
    table, size, n_trees = ranked.table, len(grown.nodes), pieces.n_roots
    splits = Splits(
        np.empty(size, np.uint8),
        np.empty(size, np.int32),
        np.zeros(size),
        np.empty(size, np.int32),
        np.empty(size + n_trees, np.int32),
        np.empty(size + n_trees, np.int32),
        np.empty(len(grown.items), np.int32),
        np.zeros(len(grown.items)),
    )
    order, leaves = np.empty(size, np.int32), np.empty(len(grown.figures), np.intp)
    cuts, bounds = np.empty((4, size // 2), np.intp), np.zeros((n_trees + 1, 3), np.int64)
    n_cuts = _lay_out(grown.nodes.reshape(-1), grown.items, splits, order, leaves, cuts, bounds)
    placings = _placings(splits.threshold, cuts[:, :n_cuts], ranked, observed_rows)
    tasks: list[Callable[[], Any]] = [partial(_leaf_statistics, pieces, grown, leaves, table), *placings]
    statistics = thread_map(operator.call, tasks, n_jobs if len(table) > _CUTS_IN_A_BLOCK else 1)[0]
    for array in splits:
        array.setflags(write=False)

    trees = []
    for number, ((node, leaf, item), (end_node, end_leaf, end_item)) in enumerate(pairwise(bounds.tolist())):
        nodes, items = slice(node, end_node), slice(item, end_item)
        offsets = slice(node + number, end_node + number + 1)
        own = Splits._make(map(operator.getitem, splits, (nodes,) * 4 + (offsets,) * 2 + (items,) * 2))
        tree = Tree(table.schema, own, statistics.take(slice(leaf, end_leaf)), table.class_weight)
        trees.append((tree, order[nodes]))
    return trees


def _leaf_statistics(pieces: Pieces, grown: Fragment, leaves: Array, table: Table) -> LeafStatistics:
    if table.schema.is_classification:
        counts = ClassMatrix.stack(pieces.sparse_counts) if pieces.sparse_counts else ClassMatrix(grown.figures)
        return LeafStatistics(counts.take(leaves))
    figures = grown.figures.take(leaves, axis=0)
    return LeafStatistics(figures[:, :1], figures[:, 1:2], figures[:, 2])


def _placings(thresholds: Array, cuts: Array, ranked: Ranked, observed_rows: Array | None) -> list[Callable[[], None]]:
    """Calls that each fill in some of the thresholds."""
    values = ranked.table.values

    def place(part: Array) -> None:
        nodes, columns = part[0], part[1]
        low, high = values[part[2:], columns].astype(np.float64, copy=False)
        if observed_rows is None:
            thresholds[nodes] = short_thresholds(low, high, ranked.roundings[columns])
        else:
            observed = values[:, columns[0]] if len(observed_rows) == len(values) else values[observed_rows, columns[0]]
            chosen = observed_thresholds(observed, low, high)
            if ranked.table.schema.columns[columns[0]].single:
                chosen = np.minimum(in_either_reading(chosen), np.nextafter(high, -np.inf))
            thresholds[nodes] = chosen

    if observed_rows is None:
        parts = [cuts[:, start : start + _CUTS_IN_A_BLOCK] for start in range(0, cuts.shape[1], _CUTS_IN_A_BLOCK)]
    else:
        parts = [cuts[:, cuts[1] == column] for column in set(cuts[1].tolist())]
    return [partial(place, part) for part in parts]


@kernel
def _lay_out(
    nodes: Array, items: Array, splits: Splits, order: Array, leaves: Array, cuts: Array, bounds: Array
) -> int:
    """Copy tree after tree in breadth-first order. `bounds` gets the nodes, leaves and items that precede each.

    `cuts` gets each threshold's node, column and two neighbouring rows. Returns their number.
    """
    node = n_nodes = n_leaves = n_items = n_cuts = 0
    for tree in range(len(bounds) - 1):
        order[node], splits.first_child[node + tree], splits.first_item[node + tree] = tree, 1, 0
        n_nodes += 1
        while node < n_nodes:
            grown = nodes[order[node] * NODE_SIZE :]
            splits.kind[node], splits.column[node] = grown[NODE_KIND], grown[COLUMN]
            splits.missing[node] = grown[MISSING_BRANCH]
            if grown[NODE_KIND] == LEAF:
                leaves[n_leaves] = grown[FIRST]
                n_leaves += 1
            elif grown[NODE_KIND] == THRESHOLD:
                cuts[0, n_cuts], cuts[1, n_cuts] = node, grown[COLUMN]
                cuts[2, n_cuts], cuts[3, n_cuts] = grown[LOW_ROW], grown[HIGH_ROW]
                n_cuts += 1
            for branch in range(grown[N_CHILDREN]):
                order[n_nodes + branch] = grown[FIRST] + branch
            for index in range(grown[N_ITEMS]):
                splits.items[n_items + index] = items[grown[FIRST_ITEM] + index]
            node, n_nodes, n_items = node + 1, n_nodes + grown[N_CHILDREN], n_items + grown[N_ITEMS]
            splits.first_child[node + tree] = n_nodes - bounds[tree, 0]
            splits.first_item[node + tree] = n_items - bounds[tree, 2]
        bounds[tree + 1, 0], bounds[tree + 1, 1], bounds[tree + 1, 2] = n_nodes, n_leaves, n_items
    return n_cuts
