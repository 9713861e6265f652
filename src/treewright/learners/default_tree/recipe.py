"""The default tree's steps, in order: grow in folds, choose a size, look ahead, and estimate the leaves."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.evidence import Evidence, evidence_of
from treewright.data.ranks import category_counts
from treewright.data.resampling import Folds
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked, rank_evidence
from treewright.growth.gradient.losses import Loss
from treewright.learners.default_tree import constants
from treewright.learners.default_tree.lookahead import Budget, Lookahead
from treewright.learners.default_tree.size import Choice, Grown, cross_validate, tells_rows_apart
from treewright.learners.default_tree.targets import Grower, Labels, Numbers, Target, with_numbers
from treewright.learners.default_tree.teacher import taught_targets
from treewright.learners.default_tree.thresholds import refine_thresholds
from treewright.learners.trees import PrunedTreeLearner, charged, class_weight_inflation
from treewright.model.leaf_ranges import with_ranges
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import prune_at
from treewright.pruning.shrinkage import short_probabilities


def fit_priced(learner: PrunedTreeLearner, ranked: Ranked, weights: Array | None, **options: Any) -> Tree:
    """A tree from the learner's grower, by the recipe. `weights` replace the table's; `options` are `_Recipe`'s."""
    table, seed = ranked.table, learner.seed()
    if weights is None:
        evidence = evidence_of(table, ranks=(ranked.data.ranks, ranked.data.n_ranks))
    else:
        table = replace(table, weights=weights).take(weights > 0)
        evidence = evidence_of(table, learner.n_jobs)
    if table.class_weight is not None:
        # Class weights are no evidence either.
        factors = table.class_weight / class_weight_inflation(table)
        evidence = replace(evidence, table=replace(evidence.table, class_weight=factors))
    limits = learner.limits(table)
    min_leaf, min_split = limits.min_leaf / evidence.scale, limits.min_split / evidence.scale
    tree = _Recipe(
        evidence=evidence,
        ranked=rank_evidence(evidence),
        growth=replace(learner.growth(evidence.table), min_leaf=min_leaf, min_split=min_split),
        grower=lambda ranked, growth, weights: learner.grow(ranked, growth, weights, seed),
        seed=seed,
        n_jobs=learner.fold_threads(table),
        **options,
    ).tree()
    counted, values = tree.leaves if evidence.scale == 1 else tree.count(table), tree.leaf_answers().dense()
    leaves = counted.with_values(short_probabilities(values) if table.schema.is_classification else values)
    return with_ranges(replace(tree, leaves=leaves, class_weight=table.class_weight), table)


@dataclass(frozen=True, kw_only=True)
class _Recipe:
    """One fit. `ranked` holds the evidence's table, and `growth` has the user's limits on that scale."""

    evidence: Evidence
    ranked: Ranked
    growth: Growth
    grower: Grower
    loss: Loss
    seed: int
    n_jobs: int | None
    n_folds: int = constants.N_FOLDS
    leaf_price: float = 1.0
    may_teach: bool = True
    may_look_ahead: bool = True

    @property
    def budget(self) -> Budget:
        return Budget(self.growth.max_depth, self.growth.max_leaves)

    def tree(self) -> Tree:
        plain, weights = self._plain_target(), self.ranked.table.weights
        if _is_learnt_whole(self.evidence):
            whole = _without_row_names(self._search(Grown.of(plain, weights), 0.0), len(weights))
            return plain.estimate(whole, weights, float(plain.strengths[0]))
        choice, folds = self._choose(plain)
        if choice.n_leaves == 1 or not tells_rows_apart(choice, folds, self.evidence.n_units):
            root = plain.grower(plain.ranked, replace(plain.growth, max_depth=0), weights)
            return plain.estimate(root, weights, float(plain.strengths[0]))
        target, tree = choice.whole.target, self._search(choice.whole, choice.alpha)
        if target is not plain and not self.loss.is_quantile:
            # A teacher knows a step only to within one of its bins, and the rows may place it better.
            tree = target.estimate(tree, weights, choice.strength)
            tree = refine_thresholds(tree, plain.table, plain.growth, constants.BUDGET_LEVELS, constants.STEP_MARGIN)
        # Held-out rows miss a step by chance, which is no reason to shrink a regression that has no noise.
        is_exact = target is plain and tree.leaves.variance is not None and not tree.leaves.variance.any()
        return target.estimate(tree, weights, float(plain.strengths[0]) if is_exact else choice.strength)

    def _plain_target(self) -> Target:
        """Sizes are compared without the budget, within which greedy growth might miss what a search can find."""
        table, growth = self.ranked.table, self.growth
        least = constants.LEAST_LEAF_SHARE * table.weights.sum()
        growth = replace(growth, max_depth=None, max_leaves=None, min_leaf=max(growth.min_leaf, least * (least > 1)))
        if table.schema.is_classification:
            if self.budget.most_depth is not None and growth.min_gain == -math.inf:
                # Entropy invests in splits that pay further down, which a budget may not allow.
                growth = charged(replace(growth, criterion="gini"), table)
            return Labels(table, self.ranked, growth, self.grower)
        if not self.loss.is_quantile:
            return Numbers(table, self.ranked, growth, self.grower, self.loss)
        # A quantile depends on the order of the targets alone, so outliers must have no more say than that.
        ranks = np.unique(table.target, return_inverse=True)[1].astype(np.float64)
        return Numbers(table, with_numbers(self.ranked, ranks), growth, self.grower, self.loss)

    def _choose(self, plain: Target) -> tuple[Choice, Folds]:
        n_units, folds = self.evidence.n_units, self.evidence.folds(self.n_folds, self.seed)
        folds = folds.last(math.ceil(self.n_folds * constants.ROWS_TO_HOLD_OUT / n_units))
        many_classes = plain.table.schema.n_outputs > 2
        doubling_price = constants.MANY_CLASSES_DOUBLING_PRICE if many_classes else constants.DOUBLING_PRICE
        doubling_price *= self.leaf_price * (1 if self.budget.most_depth is None else constants.BUDGET_DISCOUNT)
        choice = cross_validate([plain] * (len(folds) + 1), folds, doubling_price, self.n_jobs)
        if self._has_teacher():
            targets = taught_targets(plain, self.loss, folds, self.seed, self.n_jobs)
            taught = cross_validate(targets, folds, doubling_price, self.n_jobs)
            price = max(taught.price, choice.price)
            choice = taught if taught.cost(price) * (1 - constants.TAUGHT_PREFERENCE) < choice.cost(price) else choice
        return choice, folds

    def _has_teacher(self) -> bool:
        """No other growth finds where a spread changes, so a quantile has a teacher in a table of any size."""
        table = self.ranked.table
        if not self.may_teach or (table.schema.is_classification and table.schema.n_outputs != 2):
            return False
        return self.loss.is_quantile or constants.FEWEST_TAUGHT_ROWS <= len(table) <= constants.MOST_TAUGHT_ROWS

    def _search(self, greedy: Grown, alpha: float) -> Tree:
        """The best pruned tree that can be found at this price of a leaf, within the budget."""
        target, budget, table = greedy.target, self.budget, greedy.target.ranked.table
        n_levels, n_splits = constants.BUDGET_LEVELS, constants.BUDGET_SPLITS
        binds = budget.most_depth is not None and not budget.allows(prune_at(greedy.tree, greedy.alphas, alpha))
        if not binds:
            # With room to spare, a wide search would only fit the training rows better.
            n_levels, n_splits = constants.LOOKAHEAD_LEVELS, constants.LOOKAHEAD_SPLITS
        search = Lookahead(target, alpha * greedy.tree.weight[0], n_levels, n_splits, self.n_jobs)
        if not self.may_look_ahead or self.growth.forced or table.values.size > constants.MOST_LOOKAHEAD_CELLS:
            return search.judge(greedy.tree, budget).pruned
        improved = search.improve(greedy.tree, table.weights, budget if binds else Budget(None, None))
        tree = search.judge(improved, budget).pruned
        if improved is greedy.tree:
            return tree
        # A split that was moved up got its threshold from only some of the rows that now reach it.
        return search.judge(refine_thresholds(tree, table, target.growth, n_levels), budget).pruned


def _without_row_names(tree: Tree, n_rows: int) -> Tree:
    """A column with a category for every row is growth's last resort, and says nothing about any other row."""
    names_rows = category_counts(tree.schema) >= max(n_rows, 3)
    return tree if names_rows.all() else tree.collapse(names_rows[tree.splits.column])


def _is_learnt_whole(evidence: Evidence) -> bool:
    """Whether no row could be answered from the others, or there are no other rows to expect."""
    table = evidence.table
    n_rows = max(evidence.n_units, len(table))
    if n_rows <= constants.EXAMPLE_ROWS or n_rows < 2 * table.schema.n_outputs:
        return True
    if len(table) > constants.DEFINITION_ROWS or not table.schema.is_classification:
        return False
    n_values = [len(np.unique(column)) for column in table.values.T]
    n_distinct = len(np.unique(table.values, axis=0))
    return math.prod(n_values) == n_distinct == len(table) and 2 * max(n_values) <= len(table)
