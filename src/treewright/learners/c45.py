"""Quinlan's C4.5."""

from dataclasses import replace

from treewright._runtime.arrays import Array
from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.learners.base import settings
from treewright.learners.trees import PrunedTreeLearner, leaf_size_setting, pruning_setting
from treewright.model.tree import Tree
from treewright.pruning.error_based import collapse_useless


@settings
class C45(PrunedTreeLearner):
    """C4.5 release 8: gain ratio, rows with missing values shared among branches, and error-based pruning."""

    counts_weights_as_rows = True

    pruning: str | None = pruning_setting("error-based")
    min_samples_leaf: float = leaf_size_setting(2)

    def growth(self, table: Table) -> Growth:
        forced = self.forced_columns(table.schema)
        growth = self.limits(table, criterion="gain_ratio", multiway=True, fractional=True, forced=forced)
        # Without a least size, slivers of shared rows would be split for ever.
        return replace(growth, min_leaf=max(growth.min_leaf, 1))

    def grow(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> Tree:
        return collapse_useless(super().grow(ranked, growth, weights, seed))
