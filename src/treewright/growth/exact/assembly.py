"""Joining grown fragments into a `Tree`. Breadth-first order makes the result independent of who grew what."""

import threading

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import kernel
from treewright._runtime.threads import thread_map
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
                self._arrays = list(fragment)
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
    grown: Fragment,
    sparse_counts: list[ClassMatrix],
    ranked: Ranked,
    observed_rows: Array | None,
    n_jobs: int | None = 1,
) -> tuple[Tree, Array]:
    """The tree, and for each of its nodes the number that it had in `grown`.

    Given `observed_rows`, thresholds are values that occur in them, as C4.5's are.
    """
    table, nodes, size = ranked.table, grown.nodes, len(grown.nodes)
    schema = table.schema
    splits = Splits(
        np.empty(size, np.uint8),
        np.empty(size, np.int32),
        np.zeros(size),
        np.empty(size, np.int32),
        np.empty(size + 1, np.int32),
        np.empty(size + 1, np.int32),
        np.empty(len(grown.items), np.int32),
        np.zeros(len(grown.items)),
    )
    order, leaves, cuts = (
        np.empty(size, np.int32),
        np.empty(len(grown.figures), np.int32),
        np.empty((4, size // 2), np.intp),
    )
    n_nodes, n_cuts = _lay_out(nodes.reshape(-1), grown.items, splits, order, leaves, cuts)
    _place_thresholds(splits.threshold, cuts[:, :n_cuts], ranked, observed_rows, n_jobs)
    if n_nodes < size:
        sizes = (n_nodes,) * 4 + (n_nodes + 1,) * 2 + (len(grown.items),) * 2
        splits = Splits(*(array[:length] for array, length in zip(splits, sizes, strict=True)))
    for array in splits:
        array.setflags(write=False)

    if schema.is_classification:
        counts = ClassMatrix.stack(sparse_counts) if sparse_counts else ClassMatrix(grown.figures)
        return Tree(schema, splits, LeafStatistics(counts.take(leaves)), table.class_weight), order[:n_nodes]
    figures = grown.figures.take(leaves, axis=0)
    return Tree(schema, splits, LeafStatistics(figures[:, :1], figures[:, 1:2], figures[:, 2])), order[:n_nodes]


def _place_thresholds(
    thresholds: Array, cuts: Array, ranked: Ranked, observed_rows: Array | None, n_jobs: int | None
) -> None:
    values = ranked.table.values

    def place(part: Array) -> None:
        nodes, columns = part[0], part[1]
        low, high = values[part[2:], columns].astype(np.float64, copy=False)
        if observed_rows is None:
            thresholds[nodes] = short_thresholds(low, high, ranked.roundings[columns])
        else:
            observed = values[:, columns[0]] if len(observed_rows) == len(values) else values[observed_rows, columns[0]]
            thresholds[nodes] = observed_thresholds(observed, low, high)

    if observed_rows is None:
        parts = [cuts[:, start : start + _CUTS_IN_A_BLOCK] for start in range(0, cuts.shape[1], _CUTS_IN_A_BLOCK)]
    else:
        parts = [cuts[:, cuts[1] == column] for column in set(cuts[1].tolist())]
    thread_map(place, parts, n_jobs if len(values) > _CUTS_IN_A_BLOCK else 1)


@kernel
def _lay_out(nodes: Array, items: Array, splits: Splits, order: Array, leaves: Array, cuts: Array) -> tuple[int, int]:
    """Copy nodes in breadth-first order. `cuts` gets each threshold's node, column and two neighbouring rows."""
    order[0], splits.first_child[0], splits.first_item[0] = 0, 1, 0
    node, n_nodes, n_leaves, n_items, n_cuts = 0, 1, 0, 0, 0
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
        splits.first_child[node], splits.first_item[node] = n_nodes, n_items
    return n_nodes, n_cuts
