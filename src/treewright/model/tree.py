"""The one tree type."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets
from treewright.data.schema import Column, Schema
from treewright.data.table import Table
from treewright.model.base import TIE_TOLERANCE, Model, decide
from treewright.model.class_matrix import ClassMatrix
from treewright.model.conditions import Among, Condition, Hyperplane, Interval, presence
from treewright.model.leaves import LeafStatistics
from treewright.model.predict.batch import Predictor
from treewright.model.predict.routing import Arrivals, arrivals
from treewright.model.splits import (
    HYPERPLANE,
    LEAF,
    MULTIWAY,
    SPREAD,
    SUBSET,
    THRESHOLD,
    Splits,
    branch_of,
    take_splits,
)

_FEW_CLASSES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Tree(Model):
    """An immutable decision tree. Only its leaves store statistics, and those of inner nodes are derived from them."""

    kind = "tree"

    schema: Schema
    splits: Splits
    leaves: LeafStatistics
    class_weight: Array | None = None
    # Whether the leaves hold terms of a forest's raw score, and not answers of their own.
    additive: bool = False

    def __post_init__(self) -> None:
        if self.class_weight is not None:
            object.__setattr__(self, "class_weight", frozen(self.class_weight))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickled arrays can be written to, and kernels are compiled for those that cannot."""
        super().__setstate__(state | {"splits": Splits._make(frozen(array, array.dtype) for array in state["splits"])})

    def __repr__(self) -> str:
        return f"Tree(n_leaves={self.n_leaves}, depth={self.depth})"

    @property
    def members(self) -> tuple[tuple["Tree", ...], Array]:
        return (self,), np.ones(1)

    @property
    def adds_terms(self) -> bool:
        return self.additive

    # Shape

    @property
    def n_nodes(self) -> int:
        return len(self.splits.kind)

    @property
    def n_leaves(self) -> int:
        """The number of leaves, empty ones included."""
        return len(self.leaves)

    @property
    def depth(self) -> int:
        """The number of tests on the longest path from the root to a leaf."""
        return len(self.levels) - 1

    @cached_property
    def is_leaf(self) -> Array:
        return frozen(self.splits.kind == LEAF, bool)

    @cached_property
    def leaf_number(self) -> Array:
        """For each node that is a leaf, its position in `leaves`."""
        return frozen(self.is_leaf.cumsum() - 1, np.int32)

    @cached_property
    def parent(self) -> Array:
        """Each node's parent; the root is its own."""
        children = np.repeat(np.arange(self.n_nodes), np.diff(self.splits.first_child))
        return frozen(np.concatenate(([0], children)), np.int32)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes at each depth."""
        bounds = [0]
        while bounds[-1] < self.n_nodes:
            bounds.append(int(self.splits.first_child[bounds[-1]]))
        return [slice(start, end) for start, end in pairwise(bounds)]

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        splits = self.splits
        oblique = splits.kind == HYPERPLANE
        terms = splits.items[np.repeat(oblique, np.diff(splits.first_item))]
        columns = np.concatenate((splits.column[~self.is_leaf & ~oblique], terms))
        return tuple(np.flatnonzero(np.bincount(columns)).tolist())

    @cached_property
    def spreads(self) -> bool:
        """Whether a row with a missing value can reach several leaves."""
        return bool((self.splits.missing == SPREAD).any())

    def children(self, node: int) -> range:
        return range(self.splits.first_child[node], self.splits.first_child[node + 1])

    def condition(self, node: int) -> Condition:
        """What a row must meet to go from this node's parent to the node."""
        splits, parent = self.splits, self.parent[node]
        kind, column, threshold = splits.kind[parent], int(splits.column[parent]), float(splits.threshold[parent])
        branch, route = int(node - splits.first_child[parent]), int(splits.missing[parent])
        missing = float(self.share[node] if route == SPREAD else route == branch)
        if kind == THRESHOLD:
            return (
                Interval(column, threshold, np.inf, missing)
                if branch
                else Interval(column, -np.inf, threshold, missing)
            )
        if kind == MULTIWAY:
            return Among(column, frozenset((branch,)), False, missing)
        part = slice(splits.first_item[parent], splits.first_item[parent + 1])
        if kind == SUBSET:
            return Among(column, frozenset(splits.items[part].tolist()), branch == 1, missing)
        if kind == HYPERPLANE:
            terms = tuple(splits.items[part].tolist()), tuple(splits.coefficients[part].tolist())
            return Hyperplane(*terms, threshold, branch == 1, missing)
        return presence(column, self.schema.columns[column].is_nominal, missing=branch == 1)

    # Where rows go

    def branch(self, node: int, values: Array) -> int:
        """The branch of an inner node that one encoded row takes, or SPREAD."""
        return branch_of(self._views, node, np.asarray(values, np.float64)[np.newaxis].data, 0)  # type: ignore[arg-type]

    def visits(self, values: Array) -> dict[int, float]:
        """Each node that one encoded row reaches, depth first, and the share of the row that gets there."""
        splits, row = self._views, np.asarray(values, np.float64)[np.newaxis].data
        reached, waiting = {}, [(0, 1.0)]
        while waiting:
            node, share = waiting.pop()
            reached[node] = share
            if splits.kind[node] == LEAF:
                continue
            branch = branch_of(splits, node, row, 0)  # type: ignore[arg-type]
            if branch == SPREAD:
                parts = [(child, share * float(self.share[child])) for child in reversed(self.children(node))]
                waiting += [part for part in parts if self.share[part[0]]]
            else:
                waiting.append((splits.first_child[node] + branch, share))
        return reached

    @cached_property
    def _views(self) -> Splits:
        """Plain Python reads memoryviews several times faster than arrays."""
        return Splits._make(array.data for array in self.splits)

    def arrivals(self, values: Array) -> Arrivals:
        """The leaves that encoded rows reach: one each, unless the tree spreads missing values."""
        return arrivals(self, values)

    def count(self, table: Table, weights: Array | None = None) -> LeafStatistics:
        """The figures that the leaves would have from these rows. `weights` replace the table's own."""
        weights = table.weights if weights is None else weights
        chosen = np.flatnonzero(weights)
        rows, nodes, shares = self.arrivals(table.values if len(chosen) == len(table) else table.values[chosen])
        rows = chosen[rows]
        return LeafStatistics.of_rows(table, rows, self.leaf_number[nodes], weights[rows] * shares, self.n_leaves)

    # Segments

    @cached_property
    def segment(self) -> Array:
        """Each leaf's number as users see it, from 1 and from left to right. An inner node has its first leaf's."""
        before = offsets(self.sum_up(np.ones(self.n_leaves)), np.int64)
        # The leaves under a node's elder siblings, which are adjacent to it.
        numbers = before[:-1] - before[self.splits.first_child[self.parent]]
        numbers[0] = 1
        for level in self.levels[1:]:
            numbers[level] += numbers[self.parent[level]]
        return frozen(numbers, np.int32)

    @cached_property
    def numbered(self) -> "Tree":
        """A regression tree that answers with the leaf's number. It shares no row: that takes the heaviest branch."""
        missing, shares = self.splits.missing.copy(), self.share if self.spreads else frozen(())
        for node in np.flatnonzero(missing == SPREAD).tolist():
            missing[node] = decide(shares[self.children(node)])
        return self._answering(self.segment, "segment", self.splits._replace(missing=frozen(missing, np.int32)))

    def segments_of(self, values: Array, n_jobs: int | None = None) -> Array:
        return self.numbered.answers(values, n_jobs).astype(np.int64)

    # Answers

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.schema, *self.members, self.used_columns)

    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        return self._predictor.scores(values, n_jobs)

    def answers(self, values: Array, n_jobs: int | None = None) -> Array:
        if not self.schema.is_classification or (self.spreads and self.schema.costs):
            return super().answers(values, n_jobs)
        if self.spreads or (self.schema.n_outputs <= _FEW_CLASSES and not self.schema.costs):
            return self._predictor.winners(values, n_jobs)
        return self._labels_as_numbers.answers(values, n_jobs).astype(np.int64)

    @cached_property
    def _labels_as_numbers(self) -> "Tree":
        """A regression tree of each leaf's label, which answers without a score for every class."""
        return self._answering(self.label, "label", self.splits)

    def _answering(self, at_nodes: Array, name: str, splits: Splits) -> "Tree":
        numbers = at_nodes[self.is_leaf, np.newaxis]
        schema = replace(self.schema, target=Column(name), costs=())
        return Tree(schema, splits, LeafStatistics(np.ones(numbers.shape), numbers))

    def answer_one(self, values: Array) -> int | float:
        """One path is walked sooner in plain Python than a kernel is called, and needs no Numba."""
        splits, answers = self._views, self._answer_list
        row, node = np.asarray(values, np.float64)[np.newaxis].data, 0
        while splits.kind[node] != LEAF:
            branch = branch_of(splits, node, row, 0)  # type: ignore[arg-type]
            if branch == SPREAD:
                return super().answer_one(values)
            node = splits.first_child[node] + branch
        return answers[node]

    @cached_property
    def _answer_list(self) -> list[int] | list[float]:
        return (self.label if self.schema.is_classification else self.value[:, 0]).tolist()

    def leaf_answers(self) -> ClassMatrix:
        """(leaves, outputs): each leaf's scores. Inner nodes' figures are costly, and only empty leaves need them."""
        if self.leaves.value_matrix is not None:
            return self.leaves.value_matrix
        counts = self.leaves.count_matrix.times(self.class_weight)
        if (totals := counts.totals()).min() > 0:
            return counts.by_row(np.divide, totals)
        return self.node_values.take(np.flatnonzero(self.is_leaf))

    # Figures for every node

    def sum_up(self, at_leaves: Array, combine: np.ufunc = np.add) -> Array:
        """For every node, the sum of a figure over the leaves below it, or what `combine` makes of them."""
        totals = np.zeros((self.n_nodes, *at_leaves.shape[1:]))
        totals[self.is_leaf] = at_leaves
        for level, below in reversed(list(pairwise(self.levels))):
            inner = level.start + np.flatnonzero(self.splits.kind[level])
            totals[inner] = combine.reduceat(totals[below], self.splits.first_child[inner] - below.start)
        return frozen(totals)

    def sum_below(self, at_nodes: Array) -> Array:
        """For every node, the sum of a number over all its descendants."""
        totals = np.zeros(self.n_nodes)
        for level in reversed(self.levels[1:]):
            np.add.at(totals, self.parent[level], totals[level] + at_nodes[level])
        return totals

    def sum_up_classes(self, at_leaves: ClassMatrix) -> ClassMatrix:
        """`sum_up` for each class."""
        if not at_leaves.is_sparse:
            return ClassMatrix(self.sum_up(at_leaves.dense()))
        rows, classes, amounts = at_leaves.entries()
        own = np.flatnonzero(self.is_leaf)[rows], classes, amounts
        blocks, from_below = [], [part[:0] for part in own]
        for level in reversed(self.levels):
            here = slice(*own[0].searchsorted((level.start, level.stop)))
            nodes, classes, amounts = (np.append(part[here], more) for part, more in zip(own, from_below, strict=True))
            shape = (level.stop - level.start, at_leaves.width)
            blocks.append(ClassMatrix.of_entries(nodes - level.start, classes, amounts, shape))
            rows, classes, amounts = blocks[-1].entries()
            from_below = [self.parent[rows + level.start], classes, amounts]
        return ClassMatrix.stack(blocks[::-1])

    @cached_property
    def node_counts(self) -> ClassMatrix:
        """(nodes, outputs): the real counts of training rows."""
        return self.sum_up_classes(self.leaves.count_matrix)

    @cached_property
    def weighted_counts(self) -> ClassMatrix:
        """`node_counts` times the class weights: what the tree was grown on."""
        return self.node_counts.times(self.class_weight)

    @cached_property
    def weight(self) -> Array:
        return self.sum_up(self.leaves.count_matrix.times(self.class_weight).totals())

    @cached_property
    def share(self) -> Array:
        """Each node's part of its parent's weight; equal parts where the parent has none."""
        whole = self.weight[self.parent]
        equal = 1 / np.maximum(np.diff(self.splits.first_child)[self.parent], 1)
        return frozen(np.divide(self.weight, whole, out=equal, where=whole > 0))

    @cached_property
    def node_values(self) -> ClassMatrix:
        """(nodes, outputs): each node's answer. An empty node answers as its parent."""
        weight, stated, n_outputs = self.weight, self.leaves.value_matrix, self.schema.n_outputs
        totals = self.weighted_counts
        if stated is not None:
            totals = self.sum_up_classes(stated.by_row(np.multiply, weight[self.is_leaf]))
        means = totals.by_row(np.divide, np.where(weight > 0, weight, 1))
        if stated is None and weight.min() > 0:
            return means
        # Each node takes a row of the means, or the row of even shares after them, or one of the stated after that.
        source, parts = np.arange(self.n_nodes), [means, ClassMatrix(np.full((1, n_outputs), 1 / n_outputs))]
        for node in np.flatnonzero(weight <= 0):
            source[node] = source[self.parent[node]] if node else self.n_nodes
        if stated is not None:
            source[self.is_leaf] = self.n_nodes + 1 + np.arange(self.n_leaves)
            parts.append(stated)
        return ClassMatrix.stack(parts).take(source)

    @cached_property
    def counts(self) -> Array:
        """`node_counts` in full. With many classes this is large, and `counts_at` may serve."""
        return self.node_counts.dense()

    @cached_property
    def value(self) -> Array:
        """`node_values` in full. With many classes this is large, and `value_at` may serve."""
        return self.node_values.dense()

    def counts_at(self, nodes: Array) -> Array:
        return self.node_counts.take(nodes).dense()

    def value_at(self, nodes: Array) -> Array:
        return self.node_values.take(nodes).dense()

    @cached_property
    def label(self) -> Array:
        """The class that each node answers, as a position in `classes`."""
        if self.schema.costs or self.additive:
            return frozen(self.decide(self.value), np.int32)
        return frozen(self.node_values.first_largest(TIE_TOLERANCE), np.int32)

    @cached_property
    def squared_error(self) -> Array:
        """A regression's sum of squared errors at each node, were it a leaf."""
        between = self.sum_below(self.weight * (self.value[:, 0] - self.value[self.parent, 0]) ** 2)
        if self.leaves.variance is None:
            return frozen(between)
        return frozen(between + self.sum_up(self.leaves.variance * self.leaves.totals))

    @cached_property
    def target_means(self) -> Array:
        """A regression's plain mean at each node, or its answer where that is all that is known."""
        if self.leaves.means is None:
            return self.value[:, 0]
        totals = self.sum_up(self.leaves.means * self.leaves.totals)
        return frozen(np.divide(totals, self.weight, out=self.value[:, 0].copy(), where=self.weight > 0))

    @cached_property
    def ranges(self) -> Array | None:
        """(nodes, 2): the leaves' quantiles. An inner node's range spans those of its leaves."""
        if (quantiles := self.leaves.quantiles) is None:
            return None
        return np.column_stack((self.sum_up(quantiles[:, 0], np.minimum), self.sum_up(quantiles[:, 1], np.maximum)))

    # Smaller trees

    def reachable(self, stop: Array) -> Array:
        """Which nodes remain if those flagged in `stop` become leaves."""
        kept = np.ones(self.n_nodes, bool)
        for level in self.levels[1:]:
            parents = self.parent[level]
            kept[level] = kept[parents] & ~stop[parents]
        return kept

    def collapse(self, stop: Array) -> "Tree":
        """The tree in which the nodes flagged in `stop` are leaves."""
        nodes = np.flatnonzero(self.reachable(stop))
        as_leaf = (stop | self.is_leaf)[nodes]
        leaves = nodes[as_leaf]
        variance = None
        if self.leaves.variance is not None:
            variance = self.squared_error[leaves] / np.where(self.weight[leaves] > 0, self.weight[leaves], 1)
        values = None if self.leaves.value_matrix is None else self.node_values.take(leaves)
        ranges = () if self.ranges is None else (self.target_means[leaves], self.ranges[leaves])
        statistics = LeafStatistics(self.node_counts.take(leaves), values, variance, *ranges)
        return replace(self, splits=take_splits(self.splits, nodes, as_leaf), leaves=statistics)
