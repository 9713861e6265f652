"""Sums of trees: the smallest that is about as good as a large one, or plain gradient boosting."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright.data.evidence import evidence_of
from treewright.data.table import Table
from treewright.growth.gradient.binning import bin_table
from treewright.growth.gradient.boosting import Booster, Boosting, boosted_forest
from treewright.growth.gradient.small_sum import TreeLimits
from treewright.learners.base import Allowed, ClassWeighted, number, setting, settings, whole
from treewright.learners.boosted.sizing import choose_size, fit_small_sum
from treewright.learners.boosted.task import Advance, Task, part_of
from treewright.learners.boosted.teacher import choose_teacher, teacher_settings
from treewright.learners.costs import WithCosts, with_costs
from treewright.learners.loss_setting import WithLoss
from treewright.learners.monotone import Monotone, monotone_directions
from treewright.model.forest import Forest

# Merging equal rows takes a sixth of the time of plain boosting, and matters little on a large table without weights.
_MOST_ROWS_TO_MERGE = 10_000
_MOST_LEAVES, _MOST_SCORES = 4096, 30_000_000
_LEAST_ROWS, _PLAIN_LEAST_ROWS, _PLAIN_BINS = 8.0, 20.0, 128
# Splits are searched on this many rows, or this share of them if that is more.
_ROWS_SAMPLED, _SHARE_SAMPLED = 20_000, 0.15
_PLAIN = Boosting(most_leaves=31, tree_share=1.0, l2=1.0)
# Without a penalty, a leaf of a few rows on which the teacher is sure would be just as sure of any new row.
_CLASS_L2 = 0.5
_UP_TO_ONE = Allowed("a number above 0, and at most 1", lambda value: number(0, 1).test(value) and value > 0)


@settings
class BoostedTrees(WithCosts, Monotone, WithLoss, ClassWeighted):
    """A small sum of trees, taught by a large one. With `n_estimators`, plain gradient boosting."""

    tasks = ("classification", "regression")

    max_nodes: int | None = setting(
        default=None,
        help="The maximum number of tests and leaves in the whole sum. By default the size is chosen from the data.",
        allowed=whole(1),
    )
    n_estimators: int | None = setting(
        default=None,
        help="Run this many rounds of plain boosting, instead of looking for a small sum.",
        allowed=whole(1),
    )
    learning_rate: float | None = setting(
        default=None,
        help="The learning rate, which scales each step. In plain boosting the default is 0.1.",
        allowed=_UP_TO_ONE,
    )
    max_leaf_nodes: int | None = setting(
        default=None,
        help="The maximum number of leaves in one tree. In plain boosting the default is 31.",
        allowed=Allowed(f"a whole number from 2 to {_MOST_LEAVES}", lambda n: whole(2).test(n) and n <= _MOST_LEAVES),
    )
    max_depth: int | None = setting(
        default=None, help="The maximum depth of one tree. In a small sum the default is 6.", allowed=whole(1)
    )
    min_samples_leaf: float | None = setting(
        default=None,
        help="The approximate minimum number of rows in a leaf. In plain boosting the default is up to 20.",
        allowed=number(1),
    )
    l2_regularization: float | None = setting(
        default=None, help="The L2 penalty on leaf values. In plain boosting the default is 1.", allowed=number(0)
    )
    max_features: float | None = setting(
        default=None, help="The share of the columns that each of boosting's trees may test.", allowed=_UP_TO_ONE
    )
    subsample: float | None = setting(
        default=None,
        help="The share of the rows on which boosting searches each tree's splits; by default 20,000 rows or 15%.",
        allowed=_UP_TO_ONE,
    )

    def _learn(self, table: Table, validation: Table | None) -> Forest:
        if len(table) * (n_classes := table.schema.n_outputs) > _MOST_SCORES and n_classes > 2:
            raise TreewrightError(
                f"Boosting keeps a score for each row and class, and {len(table):,} rows times {n_classes:,} classes"
                f" is past the limit of {_MOST_SCORES:,}. Group the rare classes, or fit a sample or a tree."
            )
        table = replace(table, schema=with_costs(table.schema, self.costs))
        with progress("Boosting", 1) as advance:
            if self.n_estimators and len(table) > _MOST_ROWS_TO_MERGE and (table.weights == 1).all():
                return self._plain(self._task(table, 1.0), advance)
            evidence = evidence_of(table, self.n_jobs)
            task = self._task(evidence.table, evidence.scale)
            if self.n_estimators:
                return self._plain(task, advance)
            folds = task.folds(evidence)
            teacher = choose_teacher(task, folds, self._boosting(task, teacher_settings(task)), part_of(advance, 0.5))
            max_nodes = self.max_nodes or choose_size(task, folds, teacher, part_of(advance, 0.35))
            return fit_small_sum(task, teacher.raw, max_nodes, part_of(advance, 0.15))

    def _task(self, table: Table, scale: float) -> Task:
        loss, directions = self.loss_for(table), monotone_directions(self.monotonic_cst, table.schema)
        # A tiny table must still be able to split.
        usual = min(_PLAIN_LEAST_ROWS if self.n_estimators else _LEAST_ROWS, table.weights.sum() / 20)
        least_rows = self.min_samples_leaf / scale if self.min_samples_leaf else usual
        given = _given(most_leaves=self.max_leaf_nodes, most_depth=self.max_depth, least_rows=least_rows)
        # Fewer bins give a small sum rounder thresholds.
        most_bins = _PLAIN_BINS if self.n_estimators else max(len(table) // 32, 64)
        # Class weights move the answers, and add no evidence.
        factors = table.learning_weights / table.weights
        factors = factors / np.average(factors, weights=table.weights)
        limits = TreeLimits(**given, directions=directions, l2=_CLASS_L2 * table.schema.is_classification)
        seed = int(self.generator().integers(1 << 30))
        return Task(table, scale, *bin_table(table, most_bins, self.n_jobs), loss, factors, limits, seed, self.n_jobs)

    def _boosting(self, task: Task, defaults: Boosting) -> Boosting:
        n_rows = len(task.table)
        given = _given(
            rounds=self.n_estimators,
            learning_rate=self.learning_rate,
            most_leaves=self.max_leaf_nodes,
            most_depth=self.max_depth,
            least_rows=task.limits.least_rows,
            l2=self.l2_regularization,
            tree_share=self.max_features,
            least_columns=1 if self.max_features else None,
            n_sampled=math.ceil(
                self.subsample * n_rows if self.subsample else max(_ROWS_SAMPLED, _SHARE_SAMPLED * n_rows)
            ),
        )
        return replace(defaults, **given)

    def _plain(self, task: Task, advance: Advance) -> Forest:
        how, shown, directions = self._boosting(task, _PLAIN), task.shown, task.limits.directions
        booster = Booster(task.data, task.loss, shown.target, task.weights, how, task.seed, directions, shown.weights)
        forest = boosted_forest(shown, task.binnings, booster, advance, self.n_jobs)
        if self.max_nodes is None or forest.n_nodes <= self.max_nodes:
            return forest
        return fit_small_sum(task, booster.raw, self.max_nodes, part_of(advance, 0))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
