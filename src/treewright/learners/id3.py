"""Quinlan's ID3."""

from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.learners.base import settings
from treewright.learners.trees import PrunedTreeLearner


@settings
class ID3(PrunedTreeLearner):
    """Information gain, with one branch for each category."""

    counts_weights_as_rows = True

    def growth(self, table: Table) -> Growth:
        return self.limits(table, criterion="entropy", multiway=True, forced=self.forced_columns(table.schema))
