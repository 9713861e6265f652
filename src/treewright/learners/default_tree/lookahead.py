"""Choosing a node's split by the pruned subtree that follows it, and not by its own gain."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import thread_map
from treewright.learners.default_tree import constants
from treewright.learners.default_tree.targets import Target
from treewright.model.grafting import graft
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import collapse_alphas, prune_at
from treewright.pruning.losses import children_loss
from treewright.pruning.size import best_subtree


class Budget(NamedTuple):
    """What a subtree may use. None is no limit."""

    depth: int | None
    leaves: int | None

    @property
    def most_depth(self) -> int | None:
        limits = [limit for limit in (self.depth, self.leaves and self.leaves - 1) if limit is not None]
        return min(limits, default=None)

    def allows(self, tree: Tree) -> bool:
        return (self.depth is None or tree.depth <= self.depth) and tree.n_leaves <= (self.leaves or tree.n_leaves)


class _Trial(NamedTuple):
    cost: float  # of `pruned`, less the loss of its root
    grown: Tree
    pruned: Tree


@dataclass(frozen=True)
class Lookahead:
    """At each node of the first levels, try other splits, grow greedily below each, and keep the best pruned result.

    The splits that are tried come from a greedy tree of the node's rows: those further down that gain most, which finds
    columns that matter only together, and the best split of each column that gains most in all.
    """

    target: Target
    # Of a leaf, in the units of the target's pruning losses.
    price: float
    n_levels: int
    n_splits: int
    n_jobs: int | None

    def improve(self, greedy: Tree, weights: Array, budget: Budget, level: int = 0) -> Tree:
        """A tree that is yet to be pruned, given the greedy tree of these rows."""
        best = self.judge(greedy, budget)
        if greedy.n_nodes == 1 or (budget.most_depth or 2) <= 1:
            return best.grown
        other = min(self._trials(greedy, weights, budget, best), key=lambda trial: trial.cost, default=best)
        margin = constants.BUDGET_MARGIN if budget.most_depth else 1 + constants.LOOKAHEAD_MARGIN * best.pruned.n_leaves
        if other.cost < best.cost - margin * self.price:
            best = other
        sizes, branches = best.pruned.sum_up(np.ones(best.pruned.n_leaves)), {}
        for child in best.pruned.children(0):
            own = Budget(budget.depth and budget.depth - 1, budget.leaves and int(sizes[child]))
            if sizes[child] > 1 and level + 1 < self.n_levels and own.most_depth != 1:
                rows = weights * self._passing(best.grown, child)
                greedy = graft(best.grown, {}, child) if own.most_depth is None else self.target.grow(rows)
                branches[child] = self.improve(greedy, rows, own, level + 1)
        improved = self.judge(graft(best.grown, branches), budget) if branches else best
        return (improved if improved.cost < best.cost else best).grown

    def judge(self, grown: Tree, budget: Budget) -> _Trial:
        if budget.most_depth is not None and grown.depth > budget.most_depth:
            grown = grown.collapse(np.arange(grown.n_nodes) >= grown.levels[budget.most_depth].start)
        prices = collapse_alphas(grown, self.target.pruning_losses(grown)) * grown.weight[0]
        pruned = prune_at(grown, prices, self.price)
        if budget.leaves is not None and pruned.n_leaves > budget.leaves:
            # Splits far down the order of pruning have no part in a small subtree, and would slow the exact search.
            pruned = prune_at(grown, prices, max(self.price, np.sort(prices)[::-1][: 4 * budget.leaves][-1] * 0.999))
            pruned = best_subtree(pruned, self.target.pruning_losses(pruned), budget.leaves)
        losses = self.target.pruning_losses(pruned)
        return _Trial(float((losses + self.price)[pruned.is_leaf].sum() - losses[0]), grown, pruned)

    def _trials(self, greedy: Tree, weights: Array, budget: Budget, present: _Trial) -> list[_Trial]:
        target, depth = self.target, budget.most_depth or present.pruned.depth + 2

        def grow(rows: Array, max_depth: int, forced: tuple[int, ...] = ()) -> Tree:
            return target.grower(target.ranked, replace(target.growth, max_depth=max_depth, forced=forced), rows)

        def with_split_of(source: Tree, node: int) -> Tree:
            sides = {child: weights * self._passing(source, child) for child in source.children(node)}
            return graft(source, {child: grow(side, depth - 1) for child, side in sides.items()}, root=node)

        gains = self._gains(greedy)
        by_column = np.bincount(greedy.splits.column, gains)
        if not budget.most_depth:
            # Without a budget, only a split that gains more than the one above all of it shows that a start was missed.
            gains *= gains > gains[0]
        gains[0] = by_column[greedy.splits.column[0]] = 0
        jobs: list[Callable[[], Tree]] = [
            partial(with_split_of, greedy, node) for node in _largest(gains, self.n_splits)
        ]
        if budget.most_depth:
            jobs += [partial(grow, weights, depth, (column,)) for column in _largest(by_column, self.n_splits)]
        if budget.most_depth and target.ranked.table.schema.n_outputs > 2:
            # Gini takes off one class at a time, where a shallow tree may need to halve the classes.
            style = replace(target.growth, criterion="entropy", max_depth=depth)
            balanced = target.grower(target.ranked, style, weights)
            nodes = np.flatnonzero(~balanced.is_leaf)[: self.n_splits].tolist()
            jobs += [lambda: balanced, *(partial(with_split_of, balanced, node) for node in nodes)]
        return thread_map(lambda job: self.judge(job(), budget), jobs, self.n_jobs)

    def _gains(self, tree: Tree) -> Array:
        """Of each split by itself, where that pays for a leaf."""
        losses = self.target.pruning_losses(tree)
        gains = (losses - children_loss(tree, losses)) * ~tree.is_leaf
        return gains * (gains > self.price)

    def _passing(self, tree: Tree, node: int) -> Array:
        return tree.condition(node).degree(self.target.table.values)


def _largest(amounts: Array, count: int) -> list[int]:
    return np.argsort(-amounts, kind="stable")[: min(count, np.count_nonzero(amounts))].tolist()
