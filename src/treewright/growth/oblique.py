"""Oblique trees on the one builder: before each level, every node's hyperplane becomes one more column to search."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright.growth.builder import Builder, Frontier, Growth
from treewright.growth.layout import (
    CHARGE,
    COLUMN,
    CONSTANT,
    DEPTH,
    END,
    HIGH_ROW,
    LOW_ROW,
    NODE_KIND,
    START,
    Fragment,
)
from treewright.growth.planes import SAMPLE_ROWS, PlaneScratch, find_planes
from treewright.growth.ranking import Ranked, rank_columns
from treewright.growth.thresholds import DECIMAL, short_threshold
from treewright.model.splits import HYPERPLANE, make_splits
from treewright.model.tree import Tree

_BITS_FOR_A_TERM = 2


class ObliqueBuilder(Builder):
    def __init__(
        self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int, svm: bool, max_terms: int
    ) -> None:
        table, data = ranked.table, ranked.data
        self._columns = np.flatnonzero([not column.is_discrete for column in table.schema.columns])
        self._values, self._svm = frozen(table.values[:, self._columns]), svm
        self._max_terms = max(1, min(max_terms, len(self._columns)))
        self._ranks = np.concatenate((data.ranks, np.zeros(len(table), np.uint32)))
        self._n_ranks = np.append(data.n_ranks, 0)
        self._planes: list[tuple[Array, Array, float]] = []
        wider = data._replace(
            ranks=frozen(self._ranks, np.uint32),
            n_ranks=frozen(self._n_ranks, np.int64),
            first_category=frozen(np.append(data.first_category, data.first_category[-1]), np.int64),
        )
        super().__init__(replace(ranked, data=wider), growth, weights, seed, by_level=True)

    def advance(self, frontier: Frontier, budget: int) -> tuple[Frontier, Fragment]:
        waiting, n_rows, plane_column = frontier.waiting, self.ranked.data.n_rows, len(self._n_ranks) - 1
        n_terms, terms, coefficients, sums = self._find_planes(frontier)
        ranks, n_ranks = rank_columns(sums[:, np.newaxis], np.zeros(1, np.int64))
        self._ranks[-n_rows:], self._n_ranks[-1] = ranks[0], n_ranks[0]
        waiting[:, CONSTANT] &= ~(1 << min(plane_column, 62))
        waiting[:, CHARGE] = _BITS_FOR_A_TERM * n_terms
        left, fragment = super().advance(frontier, budget)
        nodes = fragment.nodes
        for node in np.flatnonzero((nodes[:, COLUMN] == plane_column) & (nodes[:, NODE_KIND] > 0)).tolist():
            low, high = sums[nodes[node, [LOW_ROW, HIGH_ROW]]].tolist()
            threshold = short_threshold(low, high, DECIMAL)
            used = np.flatnonzero(coefficients[node, : n_terms[node]])
            nodes[node, [NODE_KIND, COLUMN, LOW_ROW]] = HYPERPLANE, 0, len(self._planes)
            self._planes.append((self._columns[terms[node, used]], coefficients[node, used], threshold))
        return left, fragment

    def _find_planes(self, frontier: Frontier) -> tuple[Array, Array, Array, Array]:
        data, waiting, most = self.ranked.data, frontier.waiting, self._max_terms
        n_columns, n_classes = len(self._columns), len(data.class_weight)
        starts = waiting[:, START].copy()
        ends = np.where(waiting[:, DEPTH] < self.policy.max_depth, waiting[:, END], starts)
        longest = int((ends - starts).max())
        scratch = PlaneScratch(
            sample=np.empty((n_columns + 1) * min(longest, SAMPLE_ROWS)),
            means=np.empty(n_columns),
            spreads=np.empty(n_columns),
            centres=np.empty((n_classes + 2) * (n_columns + 1)),
            sides=np.empty(n_classes),
            design=np.empty((most + 4) * longest),
            system=np.empty((most + 1) * (most + 2)),
            solution=np.empty(most + 1),
        )
        n_terms, sums = np.zeros(len(waiting), np.int64), np.full(data.n_rows, np.nan)
        terms, coefficients = np.empty((len(waiting), most), np.int64), np.empty((len(waiting), most))
        if most > 1:
            weights = frontier.weights * data.class_weight[data.labels[frontier.rows]]
            found = n_terms, terms.reshape(-1), coefficients.reshape(-1), sums
            find_planes(self._values, data.labels, starts, ends, frontier.rows, weights, self._svm, scratch, *found)
        return n_terms, terms, coefficients, sums

    def finish(self, tree: Tree, nodes: Array, order: Array) -> Tree:
        splits, oblique = tree.splits, tree.splits.kind == HYPERPLANE
        if not oblique.any():
            return tree
        columns, factors, limits = zip(*(self._planes[plane] for plane in nodes[order[oblique], LOW_ROW]), strict=True)
        thresholds, n_items = splits.threshold.copy(), np.diff(splits.first_item)
        thresholds[oblique], n_items[oblique] = limits, list(map(len, columns))
        is_term = np.repeat(oblique, n_items)
        items, coefficients = np.empty(len(is_term), np.int32), np.zeros(len(is_term))
        items[~is_term], items[is_term], coefficients[is_term] = (
            splits.items,
            np.concatenate(columns),
            np.concatenate(factors),
        )
        shape = splits.missing, np.diff(splits.first_child), n_items
        return replace(tree, splits=make_splits(splits.kind, splits.column, thresholds, *shape, items, coefficients))
