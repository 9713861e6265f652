"""The default learner: the smallest tree that does about as well as any on held-out rows."""

from dataclasses import replace

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.growth.monotone import keep_order
from treewright.learners.base import number, one_of, setting, settings
from treewright.learners.costs import WithCosts, with_costs
from treewright.learners.default_tree.recipe import fit_priced
from treewright.learners.loss_setting import WithLoss
from treewright.learners.monotone import Monotone, monotone_directions
from treewright.learners.trees import PRUNINGS, PrunedTreeLearner, charged
from treewright.model.tree import Tree


@settings
class DefaultTree(WithCosts, WithLoss, Monotone, PrunedTreeLearner):
    """Binary splits, a size and shrinkage that are cross-validated by a proper score, and lookahead near the root."""

    tasks = ("classification", "regression")

    pruning: str | None = setting(
        default="priced",
        help="How to prune: priced, none, pre, reduced-error, error-based or cost-complexity.",
        allowed=one_of("priced", *PRUNINGS),
    )
    leaf_price: float = setting(
        default=1.0,
        help="Scales the penalty on the tree's size. A higher value gives a smaller tree.",
        allowed=number(0),
    )

    def growth(self, table: Table) -> Growth:
        directions = monotone_directions(self.monotonic_cst, table.schema)
        growth = self.limits(
            table,
            criterion="entropy",
            forced=self.forced_columns(table.schema),
            directions=() if directions is None else tuple(directions),
        )
        return charged(growth, table)

    def learn_ranked(self, ranked: Ranked, weights: Array | None, validation: Table | None = None) -> Tree:
        table = ranked.table
        schema, loss = with_costs(table.schema, self.costs), self.loss_for(table)
        if self.pruning == "priced" and self.ccp_alpha is None:
            # These two limits are in terms of the labels, which a taught tree does not see.
            may_teach = not (self.min_impurity_decrease or self.min_weight_fraction_leaf)
            tree = fit_priced(self, ranked, weights, loss=loss, leaf_price=self.leaf_price, may_teach=may_teach)
        elif self.loss == "squared_error":
            tree = super().learn_ranked(ranked, weights, validation)
        else:
            raise TreewrightError(f"The loss {self.loss} needs the default pruning. Leave pruning and ccp_alpha unset.")
        directions = monotone_directions(self.monotonic_cst, schema)
        return replace(tree if directions is None else keep_order(tree, directions), schema=schema)
