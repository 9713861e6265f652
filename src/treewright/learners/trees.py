"""What every tree learner shares: limits on growth, and the four kinds of pruning."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note
from treewright._runtime.observers import observer
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.growth.exact.builder import grow
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked, rank_table
from treewright.learners.base import FRACTION, Allowed, ClassWeighted, either, number, one_of, setting, settings, whole
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import collapse_alphas, cross_validated_alpha, loss_curve, prune_at
from treewright.pruning.error_based import prune_by_errors
from treewright.pruning.losses import held_out_loss, training_loss
from treewright.pruning.validation import pre_prune, reduce_error

PRUNINGS = (None, "pre", "reduced-error", "error-based", "cost-complexity")
SHARE = Allowed("a share above 0 and up to 1.0", lambda value: FRACTION.test(value) or value == 1)
PRUNINGS_ON_HELD_OUT_ROWS = ("pre", "reduced-error")
COLUMN_COUNT = either(whole(1), SHARE, one_of(None, "sqrt", "log2"))
# Below this many cells, threads spend longer waiting for the GIL than they save.
_CELLS_WORTH_THREADS = 40_000
# With fewer, every held-out row is unlike the rest, and cross-validation would always choose one leaf.
_FEWEST_ROWS_TO_VALIDATE = 10
_FEWEST_ROWS_TO_NOTE, _INFLATION_TO_NOTE = 30, 1.5


def pruning_setting(default: str | None) -> Any:
    return setting(
        default=default,
        help="How to prune: none, pre, reduced-error, error-based or cost-complexity.",
        allowed=one_of(*PRUNINGS),
    )


def leaf_size_setting(default: int) -> Any:
    return setting(
        default=default,
        help="The minimum number of rows in a leaf, or a fraction of all rows.",
        allowed=either(whole(1), FRACTION),
    )


@settings
class Limited(ClassWeighted):
    """Limits on growth, with scikit-learn's names."""

    max_depth: int | None = setting(default=None, help="The maximum depth of a tree.", allowed=whole(0))
    max_leaf_nodes: int | None = setting(default=None, help="The maximum number of leaves in a tree.", allowed=whole(1))
    min_samples_leaf: float = leaf_size_setting(1)
    min_samples_split: float = setting(
        default=2,
        help="The minimum number of rows that a node needs to be split, or a fraction of all rows.",
        allowed=either(whole(2), FRACTION),
    )
    min_weight_fraction_leaf: float = setting(
        default=0.0,
        help="The minimum fraction of the total weight, including class weights, in a leaf.",
        allowed=number(0, 0.5),
    )
    min_impurity_decrease: float = setting(
        default=0.0, help="The minimum decrease in the tree's mean impurity that a split must bring.", allowed=number(0)
    )
    max_features: float | str | None = setting(
        default=None, help='Columns drawn at each node: a number, a share, "sqrt" or "log2".', allowed=COLUMN_COUNT
    )

    def limits(self, table: Table, **style: Any) -> Growth:
        def rows(limit: float, no_limit: int) -> float:
            return math.ceil(limit * table.weights.sum()) if limit < 1 else 0 if limit == no_limit else limit

        decrease, fraction = self.min_impurity_decrease, self.min_weight_fraction_leaf
        return Growth(
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_leaf=rows(self.min_samples_leaf or 1, 1),
            min_split=rows(self.min_samples_split, 2),
            min_leaf_weight=fraction and fraction * table.learning_weights.sum(),
            min_gain=decrease and decrease * table.learning_weights.sum(),
            n_candidates=_count_columns(self.max_features, table.schema),
            **style,
        )


def class_weight_inflation(table: Table) -> float:
    """How many times more the counts vary under the class weights than so many plain rows would: Kish's factor."""
    if table.class_weight is None:
        return 1.0
    weighted = table.class_totals() * table.class_weight
    return float(weighted @ table.class_weight / weighted.sum())


def charged(growth: Growth, table: Table) -> Growth:
    """Charge each split for the number of candidates that its column had, so that many values do not win by chance."""
    charge = (1.0 if growth.criterion == "entropy" else 0.3) if table.schema.is_classification else 0.5
    charge *= class_weight_inflation(table)
    # A split that does not pay its charge may open the way to some that do, so it is still made.
    return replace(growth, cut_cost=charge, min_gain=growth.min_gain or -math.inf)


def _on_distinct_rows(ranked: Ranked) -> Array | None:
    """Weights under which one row stands for all its equals. They give the same tree, sooner."""
    distinct = ranked.observations.distinct
    return np.bincount(distinct.rows, distinct.weights, len(ranked.table)) if distinct.has_repeats else None


def _count_columns(wanted: float | str | None, schema: Schema) -> int | None:
    n_columns = len(schema.columns)
    if wanted == "auto":
        wanted = "sqrt" if schema.is_classification else None
    if isinstance(wanted, str):
        return max(1, int(math.sqrt(n_columns) if wanted == "sqrt" else math.log2(n_columns or 1)))
    return None if wanted is None else int(wanted if isinstance(wanted, Integral) else max(1, wanted * n_columns))


@settings
class TreeLearner(Limited):
    """A learner of one tree, which a forest can also bag."""

    # Whether its definition takes a weight of 5, or five copies, for five observations.
    counts_weights_as_rows: ClassVar[bool] = False

    first_splits: Sequence[str | int] | None = setting(
        default=None, help="Columns to split on first, in this order, as in CLS."
    )

    def _learn(self, table: Table, validation: Table | None) -> Tree:
        if validation is not None and getattr(self, "pruning", None) not in PRUNINGS_ON_HELD_OUT_ROWS:
            note('X_val was not used. It is for pruning="pre" or "reduced-error".')
        ranked = rank_table(table, self.n_jobs)
        may_inflate = (
            self.counts_weights_as_rows
            and len(table) >= _FEWEST_ROWS_TO_NOTE
            and not (ranked.has_distinct_column and (table.weights == 1).all())
        )
        if may_inflate and ranked.observations.scale >= _INFLATION_TO_NOTE:
            note(
                f"{type(self).__name__.replace('C45', 'C4.5')} counts weights and copies as rows, so it takes this"
                " table for more evidence than it is, and may fit noise. The default tree and CART allow for that."
            )
        holds_rows_out = getattr(self, "pruning", None) not in (None, "error-based")
        weights = _on_distinct_rows(ranked) if may_inflate and not holds_rows_out and not observer("grown") else None
        return self.learn_ranked(ranked, weights, validation)

    @abstractmethod
    def learn_ranked(self, ranked: Ranked, weights: Array | None, validation: Table | None = None) -> Tree:
        """A tree of the ranked table's rows under other `weights`, such as a bootstrap's."""

    def forced_columns(self, schema: Schema) -> tuple[int, ...]:
        given = self.first_splits
        names = [] if given is None else [given] if isinstance(given, str | int) else list(given)
        for name in names:
            if not isinstance(name, str) and name not in schema.positions:
                raise TreewrightError(f"first_splits names column {name!r}, which the table lacks or leaves out.")
        return tuple(schema.index_of(name) if isinstance(name, str) else schema.positions.index(name) for name in names)

    def seed(self) -> int:
        """Starting a generator costs as much as growing a small tree, so a plain seed is used as it is."""
        if isinstance(self.random_state, int) and 0 <= self.random_state < 1 << 31:
            return self.random_state * 1_103_515_245 % (1 << 31)
        return int(self.generator().integers(1 << 31))

    def fold_threads(self, table: Table) -> int | None:
        return self.n_jobs if table.values.size > _CELLS_WORTH_THREADS else 1


@settings
class PrunedTreeLearner(TreeLearner):
    """Grow in full, then prune."""

    pruning: str | None = pruning_setting(None)
    validation_fraction: float = setting(
        default=1 / 3, help="The share of rows held out for pre and reduced-error pruning.", allowed=FRACTION
    )
    confidence: float = setting(
        default=0.25,
        help="The confidence of error-based pruning; lower prunes more.",
        allowed=Allowed("a number above 0 and at most 0.5", lambda value: FRACTION.test(value) and value <= 0.5),
    )
    ccp_alpha: float | None = setting(
        default=None,
        help="Prune with this cost-complexity penalty for each leaf, instead of choosing one by cross-validation.",
        allowed=number(0),
    )
    n_folds: int = setting(default=10, help="The number of folds for cost-complexity pruning.", allowed=whole(2))

    @abstractmethod
    def growth(self, table: Table) -> Growth: ...

    def grow(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> Tree:
        tree = grow(ranked, growth, weights, seed, self.n_jobs)
        if report := observer("grown"):
            report(ranked, growth, weights, seed, tree)
        return tree

    def learn_ranked(self, ranked: Ranked, weights: Array | None, validation: Table | None = None) -> Tree:
        table, seed = ranked.table, self.seed()
        growth = self.growth(table)
        if self.pruning == "error-based" and not table.schema.is_classification:
            raise TreewrightError('Error-based pruning is for classes. For a regression use "cost-complexity".')
        if self.pruning in PRUNINGS_ON_HELD_OUT_ROWS:
            tree = self._prune_on_held_out_rows(ranked, growth, weights, validation, seed)
        elif self.pruning == "cost-complexity" and self.ccp_alpha is None:
            tree = self.choose_size(ranked, growth, weights, seed)
        else:
            tree = self.grow(ranked, growth, weights, seed)
        if self.pruning == "error-based":
            tree = self._prune_by_errors(tree, ranked, weights, len(growth.forced))
        if self.ccp_alpha:
            impurity = training_loss(tree, "gini" if growth.criterion == "gini" else "entropy")
            alphas = collapse_alphas(tree, impurity)
            if report := observer("priced"):
                report(tree, impurity, alphas, self.ccp_alpha)
            tree = prune_at(tree, alphas, self.ccp_alpha)
        return tree

    def _prune_by_errors(self, tree: Tree, ranked: Ranked, weights: Array | None, n_forced: int) -> Tree:
        if self.counts_weights_as_rows or (scale := ranked.observations.scale) == 1:
            return prune_by_errors(tree, ranked.table, weights, self.confidence, n_forced)
        weights = ranked.table.weights if weights is None else weights
        tree = prune_by_errors(tree, ranked.table, weights / scale, self.confidence, n_forced)
        return replace(tree, leaves=tree.count(ranked.table, weights))

    def _prune_on_held_out_rows(
        self, ranked: Ranked, growth: Growth, weights: Array | None, validation: Table | None, seed: int
    ) -> Tree:
        held_out = None
        if validation is None:
            fold = ranked.sampler(weights).hold_out(self.validation_fraction, seed)
            if not (fold.train.any() and fold.test.any()):
                return self.grow(ranked, growth, weights, seed)
            validation, weights, held_out = ranked.table, fold.train, fold.test
        tree = self.grow(ranked, growth, weights, seed)
        return (pre_prune if self.pruning == "pre" else reduce_error)(tree, held_out_loss(tree, validation, held_out))

    def choose_size(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> Tree:
        """Cost-complexity pruning at the price with the lowest cross-validated loss."""
        sampler = ranked.sampler(weights)
        if sampler.n_units < _FEWEST_ROWS_TO_VALIDATE:
            return self.grow(ranked, growth, weights, seed)
        folds = sampler.folds(self.n_folds, seed)

        def grow_without(number: int | None) -> Any:
            fold = None if number is None else folds[number]
            tree = self.grow(ranked, growth, weights if fold is None else fold.train, seed)
            alphas = collapse_alphas(tree, training_loss(tree))
            advance()
            if fold is None:
                return tree, alphas
            return loss_curve(tree, alphas, held_out_loss(tree, ranked.table, fold.test))

        # The whole tree is grown beside the folds' trees, so that no thread waits for it.
        jobs = [None, *range(len(folds))]
        with progress("Growing and cross-validating", len(jobs)) as advance:
            (tree, alphas), *curves = thread_map(grow_without, jobs, self.fold_threads(ranked.table))
        alpha = cross_validated_alpha(alphas, curves)
        if report := observer("priced"):
            report(tree, training_loss(tree), alphas, alpha, curves)
        return prune_at(tree, alphas, alpha)
