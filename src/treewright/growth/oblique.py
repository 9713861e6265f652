"""Oblique trees on the one builder: before each level, every node's hyperplane becomes one more column to search."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright.data.ranks import rank_columns
from treewright.growth.exact.builder import Builder
from treewright.growth.exact.frontier import Frontier, roots_of
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.records import (
    CHARGE,
    COLUMN,
    CONSTANT,
    DEPTH,
    END,
    FIRST,
    HIGH_ROW,
    LOW_ROW,
    NODE,
    NODE_KIND,
    START,
    Fragment,
    Scratch,
)
from treewright.growth.hyperplanes import SAMPLE_ROWS, PlaneScratch, find_planes
from treewright.growth.thresholds import DECIMAL, short_thresholds
from treewright.model.splits import HYPERPLANE, THRESHOLD, make_splits
from treewright.model.tree import Tree

_BITS_FOR_A_TERM = 2


class ObliqueBuilder(Builder):
    def __init__(
        self,
        ranked: Ranked,
        growth: Growth,
        weights: Array | None,
        seed: int,
        svm: bool,
        max_terms: int,
        will_be_pruned: bool,
    ) -> None:
        table, data = ranked.table, ranked.data
        self._columns = np.flatnonzero([not column.is_discrete for column in table.schema.columns])
        every_column = len(self._columns) == len(table.schema.columns)
        self._values, self._svm = frozen(table.values if every_column else table.values[:, self._columns]), svm
        self._max_terms = max(1, min(max_terms, len(self._columns)))
        self._ranks = np.concatenate((data.ranks, np.zeros(len(table), np.uint32)))
        self._n_ranks = np.append(data.n_ranks, 0)
        self._planes: list[tuple[Array, Array, Array]] = []
        self._n_planes, self._will_be_pruned = 0, will_be_pruned
        wider = data._replace(
            ranks=frozen(self._ranks, np.uint32),
            n_ranks=frozen(self._n_ranks, np.int64),
            first_category=frozen(np.append(data.first_category, data.first_category[-1]), np.int64),
        )
        super().__init__(replace(ranked, data=wider), growth, roots_of(table, [weights], [seed]), by_level=True)

    def advance(self, frontier: Frontier, budget: int, searched: Scratch | None = None) -> tuple[Frontier, Fragment]:
        waiting, n_rows, plane_column = frontier.waiting, self.ranked.data.n_rows, len(self._n_ranks) - 1
        n_terms, terms, coefficients, sums = self._find_planes(frontier)
        ranks, n_ranks = rank_columns(sums[:, np.newaxis], np.zeros(1, np.int64))
        self._ranks[-n_rows:], self._n_ranks[-1] = ranks[0], n_ranks[0]
        waiting[:, CONSTANT] &= ~(1 << min(plane_column, 62))
        waiting[:, CHARGE] = _BITS_FOR_A_TERM * n_terms
        left, fragment = super().advance(frontier, budget, searched)
        nodes = fragment.nodes
        chosen = np.flatnonzero((nodes[:, COLUMN] == plane_column) & (nodes[:, NODE_KIND] == THRESHOLD))
        if len(chosen):
            low, high = sums[nodes[chosen, LOW_ROW : HIGH_ROW + 1].T]
            thresholds = short_thresholds(low, high, np.full(len(chosen), DECIMAL))
            numbers = self._n_planes + np.arange(len(chosen))
            nodes[chosen, NODE_KIND], nodes[chosen, COLUMN], nodes[chosen, LOW_ROW] = HYPERPLANE, 0, numbers
            self._planes.append((terms[chosen], coefficients[chosen], thresholds))
            self._n_planes += len(chosen)
        if self._will_be_pruned:
            # Two splits on a path that do not pay their charge mean noise, where levels are many and all will be cut.
            hopeless = nodes[(fragment.gains < 0) & (fragment.reach < 0) & (nodes[:, NODE_KIND] > 0), FIRST]
            waiting_nodes = left.waiting[:, NODE]
            for branch in range(2):
                left.waiting[waiting_nodes.searchsorted(hopeless + branch), DEPTH] = self.policy.max_depth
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
        terms, coefficients = np.empty((len(waiting), most), np.int64), np.zeros((len(waiting), most))
        if most > 1:
            weights = frontier.weights * data.class_weight[data.labels[frontier.rows]]
            found = n_terms, terms.reshape(-1), coefficients.reshape(-1), sums
            find_planes(self._values, data.labels, starts, ends, frontier.rows, weights, self._svm, scratch, *found)
        return n_terms, terms, coefficients, sums

    def finish(self, tree: Tree, nodes: Array, order: Array) -> Tree:
        splits, oblique = tree.splits, tree.splits.kind == HYPERPLANE
        if not oblique.any():
            return tree
        planes = nodes[order[oblique], LOW_ROW]
        terms, factors, limits = (np.concatenate(part)[planes] for part in zip(*self._planes, strict=True))
        thresholds, n_items, used = splits.threshold.copy(), np.diff(splits.first_item), factors != 0
        thresholds[oblique], n_items[oblique] = limits, used.sum(axis=1)
        is_term = np.repeat(oblique, n_items)
        items, coefficients = np.empty(len(is_term), np.int32), np.zeros(len(is_term))
        items[~is_term], items[is_term], coefficients[is_term] = splits.items, self._columns[terms[used]], factors[used]
        shape = splits.missing, np.diff(splits.first_child), n_items
        return replace(tree, splits=make_splits(splits.kind, splits.column, thresholds, *shape, items, coefficients))
