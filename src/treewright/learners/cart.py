"""Classification and regression trees, after Breiman, Friedman, Olshen and Stone."""

from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.learners.base import one_of, setting, settings
from treewright.learners.trees import PrunedTreeLearner, pruning_setting

CRITERION = one_of("gini", "entropy", "log_loss", "squared_error")


def criterion_of(name: str) -> str:
    return "entropy" if name in ("entropy", "log_loss") else "gini"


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
