"""Trees whose splits may be hyperplanes."""

from treewright._runtime.arrays import Array
from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.growth.gradient.losses import Loss
from treewright.growth.oblique import ObliqueBuilder
from treewright.learners.base import one_of, setting, settings, whole
from treewright.learners.default_tree.recipe import fit_priced
from treewright.learners.trees import PrunedTreeLearner, charged, pruning_setting
from treewright.model.tree import Tree

# Fewer than the default tree's, since each hyperplane costs several plain splits.
_FOLDS = 3


@settings
class ObliqueTree(PrunedTreeLearner):
    """At each node, a short hyperplane competes with the ordinary splits, and pays for each of its terms."""

    split: str = setting(
        default="linear",
        help="How a hyperplane is fitted: linear (a logistic discriminant) or svm.",
        allowed=one_of("linear", "svm"),
    )
    max_terms: int = setting(default=8, help="The maximum number of columns in a hyperplane.", allowed=whole(1))
    pruning: str | None = pruning_setting("cost-complexity")
    n_folds: int | None = setting(  # type: ignore[assignment]
        default=None,
        help="Prune as CART does, by errors on this many folds, instead of as the default tree does.",
        allowed=whole(2),
    )

    def growth(self, table: Table) -> Growth:
        return charged(self.limits(table, criterion="entropy", forced=self.forced_columns(table.schema)), table)

    def grow(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> Tree:
        svm, will_be_pruned = self.split == "svm", self.pruning is not None
        return ObliqueBuilder(ranked, growth, weights, seed, svm, int(self.max_terms), will_be_pruned).run(1)[0]

    def choose_size(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> Tree:
        if self.n_folds is not None:
            return super().choose_size(ranked, growth, weights, seed)
        loss = Loss("log_loss", n_classes=ranked.table.schema.n_outputs)
        return fit_priced(self, ranked, weights, loss=loss, n_folds=_FOLDS, may_teach=False, may_look_ahead=False)
