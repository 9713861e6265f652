"""ID3, C4.5 and CART: three settings of the one builder."""

from dataclasses import replace

from treewright._runtime.arrays import Array
from treewright.data.table import Table
from treewright.growth.builder import Growth
from treewright.growth.ranking import Ranked
from treewright.learners.base import one_of, setting, settings
from treewright.learners.trees import PrunedTreeLearner, leaf_size_setting, pruning_setting
from treewright.model.tree import Tree
from treewright.pruning.error_based import collapse_useless

CRITERION = one_of("gini", "entropy", "log_loss", "squared_error")


def criterion_of(name: str) -> str:
    return "entropy" if name in ("entropy", "log_loss") else "gini"


@settings
class ID3(PrunedTreeLearner):
    """Information gain, with one branch for each category."""

    def growth(self, table: Table) -> Growth:
        return self.limits(table, criterion="entropy", multiway=True, forced=self.forced_columns(table.schema))


@settings
class C45(PrunedTreeLearner):
    """C4.5 release 8: gain ratio, rows with missing values shared among branches, and error-based pruning."""

    pruning: str | None = pruning_setting("error-based")
    min_samples_leaf: float = leaf_size_setting(2)

    def growth(self, table: Table) -> Growth:
        forced = self.forced_columns(table.schema)
        growth = self.limits(table, criterion="gain_ratio", multiway=True, fractional=True, forced=forced)
        # Without a least size, slivers of shared rows would be split for ever.
        return replace(growth, min_leaf=max(growth.min_leaf, 1))

    def grow(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> Tree:
        return collapse_useless(super().grow(ranked, growth, weights, seed))


@settings
class CART(PrunedTreeLearner):
    """Binary splits, a learnt route for missing values, and a size chosen by cross-validation."""

    tasks = ("classification", "regression")

    pruning: str | None = pruning_setting("cost-complexity")
    criterion: str = setting(
        default="gini", help="gini or entropy. A regression always uses squared error.", allowed=CRITERION
    )

    def growth(self, table: Table) -> Growth:
        return self.limits(table, criterion=criterion_of(self.criterion), forced=self.forced_columns(table.schema))
