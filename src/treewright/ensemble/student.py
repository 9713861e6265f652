"""Small sums, fitted to a teacher's answers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from treewright._runtime.arrays import Array
from treewright.ensemble.lessons import Lessons, lessons_of, repeat_chance
from treewright.ensemble.teacher import Teacher
from treewright.growth.gradient.binning import Binned, bin_table, cut_columns
from treewright.growth.gradient.small_sum import SmallSum, TreeLimits
from treewright.model.forest import Forest
from treewright.model.links import Link

# Growing split by split takes a pass over the rows for each. Past these nodes, or this work, whole trees are added.
_MOST_SINGLE_SPLITS, _FEWEST_SINGLE_SPLITS, _MOST_WORK = 600, 100, 40_000_000
# A large sum would learn a few thousand rows by heart, and stray from the teacher between them.
_ROWS_FOR_SINGLE_SPLITS, _ROWS_FOR_WHOLE_TREES = 4_000, 16_000
_FIRST_BUDGET, _BUDGET_STEP = 3, 1.4
_MOST_TREES, _MOST_LEAVES, _MOST_HISTOGRAM_CELLS = 200, 2048, 1 << 23
# Trees for each root of a leaf, and the share of the columns tried at a node.
_BREADTH, _COLUMN_SHARE = 0.8, 0.5
# The steps of all the whole trees add up to about this.
_STEPS = 9
_LEAST_REPEAT_CHANCE = 0.02
_MEAN_STEPS = 8
# Draws leaves towards 0. A boosted model's answers on its own rows hold more of the labels' noise than a forest's.
_FOREST_L2, _L2 = 1.0, 5.0


class Student:
    """Makes sums of rising size. The table's targets are not taught, so the teacher's class weights carry over."""

    def __init__(self, teacher: Teacher, directions: Array | None, seed: int) -> None:
        table, forest = teacher.table, teacher.forest
        self.teacher, self.table, self.loss, self.seed = teacher, table, teacher.loss, seed
        self.mean_scores = teacher.mean_scores
        if forest is not None and forest.used_columns:
            self.binnings, self.codes = cut_columns(forest, table.values)
        else:
            self.binnings, binned = bin_table(table, max(len(table) // 32, 64), 1)
            self.codes = binned.codes
        # With the log link, curvature has the target's units.
        unit = float(self.mean_scores[0]) if self.loss.link is Link.LOG else 1.0
        self.limits = TreeLimits(
            least_rows=2.0,
            directions=None if directions is None else directions[[binning.column for binning in self.binnings]],
            l2=(_FOREST_L2 if teacher.is_average else _L2) * unit,
        )
        work_of_a_pass = (len(table) + _ROWS_FOR_SINGLE_SPLITS) * self.loss.width
        self.most_single_splits = np.clip(_MOST_WORK // work_of_a_pass, _FEWEST_SINGLE_SPLITS, _MOST_SINGLE_SPLITS)
        self.growing: SmallSum | None = None
        self.budget = 0

    def of_size(self, max_nodes: int) -> Forest:
        """A sum of at most so many nodes. A small one goes on from the last that was asked for."""
        radix = 2 if max_nodes > self.most_single_splits else 10
        forest = self._sum_of_size(max_nodes).as_forest(self.table, self.binnings, radix)
        assert forest.base is not None
        return replace(forest, base=forest.base + self._mean_shift(forest.raw_scores(self.table.values, 1)))

    def scores(self, max_nodes: int, data: Binned) -> Array:
        """What `of_size` would answer for these rows, but for rounding. It spares the assembly of the trees."""
        small = self._sum_of_size(max_nodes)
        shift = self._mean_shift(self.loss.in_outputs(small.raw[:, : len(self.table)]))
        return self.loss.link.inverse(self.loss.in_outputs(small.raw_scores(data)) + shift)

    @property
    def most_nodes(self) -> int:
        """Past this, more nodes would only cost time."""
        return _MOST_TREES * 2 * self._most_leaves

    @property
    def _most_leaves(self) -> int:
        by_memory = _MOST_HISTOGRAM_CELLS // sum(binning.n_bins for binning in self.binnings)
        return max(min(_MOST_LEAVES, by_memory, max(len(self.table) // 32, min(len(self.table), 400))), 8)

    @cached_property
    def _many_lessons(self) -> Lessons:
        return lessons_of(self.teacher, self.binnings, self.codes, _ROWS_FOR_WHOLE_TREES, self.seed)

    def _empty_sum(self, lessons: Lessons, limits: TreeLimits) -> SmallSum:
        return SmallSum(lessons.data, self.loss, lessons.raw, lessons.weights, limits, self.seed)

    def _sum_of_size(self, max_nodes: int) -> SmallSum:
        return self._of_whole_trees(max_nodes) if max_nodes > self.most_single_splits else self._of_splits(max_nodes)

    def _of_splits(self, max_nodes: int) -> SmallSum:
        if self.growing is None or max_nodes < self.budget:
            lessons = lessons_of(self.teacher, self.binnings, self.codes, _ROWS_FOR_SINGLE_SPLITS, self.seed)
            self.growing, self.budget = self._empty_sum(lessons, self.limits), 0
        for budget in [*(budget for budget in budgets(max_nodes) if budget > self.budget), max_nodes]:
            self.growing.grow_to(budget)
        self.budget = max_nodes
        return self.growing.settled()

    def _of_whole_trees(self, max_nodes: int) -> SmallSum:
        n_trees = int(np.clip(_BREADTH * math.sqrt(max_nodes / 2), 1, _MOST_TREES))
        limits = replace(self.limits, most_leaves=self._most_leaves, most_depth=30, least_rows=1.0)
        small, step = self._empty_sum(self._many_lessons, limits), min(_STEPS / n_trees, 0.8)
        for trees_left in range(n_trees, 0, -1):
            n_leaves = ((max_nodes - small.n_nodes) // trees_left + 1) // 2
            small.add_tree(min(n_leaves, self._most_leaves), step, _COLUMN_SHARE)
        # Short steps leave out the teacher's memory of single rows. That is noise, unless those rows come again.
        if (chance := repeat_chance(self.table)) > _LEAST_REPEAT_CHANCE:
            small.settle(1, chance)
        return small

    def _mean_shift(self, raw: Array) -> Array:
        """What to add to the real rows' raw scores, (rows, outputs), for their mean answer to be the teacher's."""
        link, weights, shift = self.loss.link, self.table.weights, np.zeros(len(self.mean_scores))
        for _ in range(1 if link is Link.IDENTITY else _MEAN_STEPS):
            scores = link.inverse(raw + shift)
            gap = self.mean_scores - weights @ scores / weights.sum()
            if link is Link.IDENTITY:
                shift += gap
            else:
                # Each class steps as if the others stood still, so half a step is enough.
                slopes = 2 * scores * (1 - scores) if link is Link.LOGIT else scores
                shift += (gap / (weights @ slopes / weights.sum() + 1e-300)).clip(-0.5, 0.5)
        return shift - shift[0] if len(shift) == 2 else shift


def budgets(below: int) -> Iterator[int]:
    """Rising numbers of nodes. They double where each sum is grown afresh."""
    budget = _FIRST_BUDGET
    while budget < below:
        yield budget
        budget = max(budget + 3, math.ceil(budget * (_BUDGET_STEP if budget < _MOST_SINGLE_SPLITS else 2)))
