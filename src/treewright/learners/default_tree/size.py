"""Choosing a tree's size, and how far its answers are shrunk, by a proper score on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.data.resampling import Folds
from treewright.learners.default_tree import constants
from treewright.learners.default_tree.targets import Target
from treewright.model.tree import Tree
from treewright.pruning.cost_complexity import collapse_alphas, loss_curve, prune_at, typical_alphas

_STEP = 0.01


class Grown(NamedTuple):
    """An unpruned tree, and the price of a leaf at which each of its nodes collapses."""

    target: Target
    tree: Tree
    alphas: Array

    @classmethod
    def of(cls, target: Target, weights: Array) -> "Grown":
        tree = target.grow(weights)
        return cls(target, tree, collapse_alphas(tree, target.pruning_losses(tree)))


@dataclass(frozen=True)
class Choice:
    """One subtree of a grown tree, with its cross-validated figures."""

    whole: Grown
    by_fold: Sequence[Grown]
    alpha: float
    strength: float
    n_leaves: int
    # The held-out loss as a share of one leaf's, and what doubling the leaves must take off it.
    loss: float
    price: float

    def cost(self, price: float) -> float:
        return self.loss + price * math.log2(self.n_leaves)


def cross_validate(targets: Sequence[Target], folds: Folds, doubling_price: float, n_jobs: int | None) -> Choice:
    """The best subtree for its size. The first of `targets` is the whole table's, and the rest are the folds'."""

    def grow(number: int) -> tuple[Grown, Array | None]:
        target, losses = targets[number], None
        if number:
            # A fold only judges sizes, for which thresholds at the edges of bins are near enough.
            fold = folds[number - 1]
            grown = Grown.of(replace(target, growth=replace(target.growth, exact=False)), fold.train)
            losses = grown.target.held_out_losses(grown.tree, fold)
        else:
            grown = Grown.of(target, target.table.weights)
        advance()
        return grown, losses

    with progress("Growing and cross-validating", len(targets)) as advance:
        outcomes = thread_map(grow, range(len(targets)), n_jobs)
    whole, results = outcomes[0][0], [(grown, losses) for grown, losses in outcomes if losses is not None]
    alphas = typical_alphas(whole.alphas)
    n_leaves = loss_curve(whole.tree, whole.alphas, np.ones(whole.tree.n_nodes)).at(alphas)
    totals = np.sum([loss_curve(grown.tree, grown.alphas, losses).at(alphas) for grown, losses in results], axis=0)
    by_strength, by_teacher = np.split(totals, [len(whole.target.strengths)])
    one_leaf = by_strength[:, -1].min() or 1
    losses = judged = by_strength.min(axis=0) / one_leaf
    if len(by_teacher):
        judged = losses + constants.TEACHER_SHARE * (by_teacher[0] / one_leaf - losses)
    price = doubling_price * math.sqrt(max(1 - losses.min(), 0) * (losses.min() + constants.LEAST_LOSS_LEFT))
    # Of equal subtrees, the last is the smallest.
    best = len(alphas) - 1 - int((judged + price * np.log2(n_leaves))[::-1].argmin())
    strength = float(whole.target.strengths[by_strength[:, best].argmin()])
    by_fold = [grown for grown, _ in results]
    return Choice(whole, by_fold, float(alphas[best]), strength, int(n_leaves[best]), float(losses[best]), price)


def tells_rows_apart(choice: Choice, folds: Folds, n_units: int) -> bool:
    """Whether the tree's answers follow the held-out targets more than the best of many subtrees would by chance.

    This is a score test: a small step from the mean of the tree's answers towards each row's own must lower the loss.
    A lower loss than one leaf's is not enough, since setting a training outlier aside gives that too.
    """
    table = choice.whole.target.table
    gains, tested = np.zeros(len(table)), np.zeros(len(table))
    for (target, tree, alphas), fold in zip(choice.by_fold, folds, strict=True):
        rows = np.flatnonzero(fold.test)
        weights = replace(table, weights=fold.test).learning_weights[rows]
        pruned = target.estimate(prune_at(tree, alphas, choice.alpha), fold.train, choice.strength)
        leaves, answers = pruned.leaf_number[pruned.arrivals(table.values[rows]).leaves], pruned.leaf_answers().dense()
        if np.ptp(leaves) and weights.any():
            mean = np.bincount(leaves, weights / weights.sum(), len(answers)) @ answers
            before, after = (target.row_losses(mean + step * (answers - mean), leaves, rows) for step in (0, _STEP))
            gains[rows] += weights * (before - after)
        tested[rows] += fold.test[rows]
    squares = gains**2 / np.maximum(tested, 1) if folds.units is None else np.bincount(folds.units, gains) ** 2
    needed = np.clip(math.log(n_units / constants.EXAMPLE_ROWS), 1, constants.STANDARD_ERRORS)
    return bool(gains.sum() > needed * math.sqrt(squares.sum()))
