"""What a tree is grown towards, and how its nodes then answer: class labels, numbers, or a teacher's answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright.data.resampling import Fold
from treewright.data.schema import Column
from treewright.data.table import Table
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.growth.gradient.losses import Loss
from treewright.learners.default_tree import constants
from treewright.model.links import Link
from treewright.model.tree import Tree
from treewright.pruning.losses import training_loss
from treewright.pruning.shrinkage import brier_losses, pull_of, shrunk, shrunk_numbers

Grower: TypeAlias = Callable[[Ranked, Growth, Array], Tree]


@dataclass(frozen=True)
class Target(ABC):
    """Trees are grown on `ranked`, whose target may stand in for that of `table`."""

    table: Table
    ranked: Ranked
    growth: Growth
    grower: Grower

    def grow(self, weights: Array) -> Tree:
        return self.grower(self.ranked, self.growth, weights)

    @property
    @abstractmethod
    def strengths(self) -> Array:
        """The strengths of shrinkage to choose among."""

    @abstractmethod
    def pruning_losses(self, tree: Tree) -> Array:
        """Each node's loss as a leaf, by which splits are put in order for pruning."""

    @abstractmethod
    def held_out_losses(self, tree: Tree, fold: Fold) -> Array:
        """(strengths, nodes): the loss of the fold's test rows at each node, were it a leaf.

        A last row may follow, of their loss had they the teacher's answers as targets.
        """

    @abstractmethod
    def estimate(self, tree: Tree, weights: Array, strength: float) -> Tree:
        """A grown tree as a model of `table`, with its answers estimated under the weights that it was grown on."""

    @abstractmethod
    def row_losses(self, answers: Array, leaves: Array, rows: Array) -> Array:
        """The loss of each of `rows`, given the answers of all the leaves and the leaf that each row reaches."""


class Labels(Target):
    """Classes, judged by the Brier score."""

    @property
    def strengths(self) -> Array:
        return np.array(constants.STRENGTHS)

    def pruning_losses(self, tree: Tree) -> Array:
        return training_loss(tree, self.growth.criterion)

    def held_out_losses(self, tree: Tree, fold: Fold) -> Array:
        counts = tree.count(self.table, fold.test).count_matrix.times(self.table.class_weight)
        return brier_losses(tree, self.strengths, tree.sum_up_classes(counts))

    def estimate(self, tree: Tree, weights: Array, strength: float) -> Tree:
        return shrunk(tree, strength)

    def row_losses(self, answers: Array, leaves: Array, rows: Array) -> Array:
        return 1 + (answers**2).sum(axis=1)[leaves] - 2 * answers[leaves, self.table.target[rows]]


@dataclass(frozen=True)
class Numbers(Target):
    """A regression under its loss, or the probability of the second of two classes under the Brier score.

    Each node's answer is pulled towards its parent's or, given a `teacher`, towards the mean of the teacher's answers.
    """

    loss: Loss
    teacher: Array | None = None

    @property
    def strengths(self) -> Array:
        """Without shrinkage, a rate or a probability could be 0."""
        return np.array(constants.STRENGTHS[self.loss.link is not Link.IDENTITY :])

    def pruning_losses(self, tree: Tree) -> Array:
        if self.teacher is not None:
            return tree.squared_error
        steps = tree.value[:, 0] - tree.value[tree.parent, 0]
        return tree.sum_below((tree.weight * steps) ** 2 / (tree.weight + constants.OUTLIER_ROWS))

    def held_out_losses(self, tree: Tree, fold: Fold) -> Array:
        nodes = tree.arrivals(self.table.values).leaves
        answers, test = self._answers(tree, nodes, fold.train, self.strengths), self._weighted(fold.test)
        # The teacher's quantiles are no sample from the target, and say nothing of a quantile's loss.
        teacher = None if self.loss.is_quantile else self.teacher
        losses = np.zeros((len(answers) + (teacher is not None), tree.n_nodes))
        for level, rows, at in _by_level(tree, nodes, np.flatnonzero(test)):
            by_row = list(self._loss(self.table.target[rows], answers[:, at]))
            by_row += [] if teacher is None else [self._loss(teacher[rows], answers[-1, at])]
            weights, places = test[rows], at - level.start
            losses[:, level] = [np.bincount(places, weights * each, level.stop - level.start) for each in by_row]
        return losses

    def estimate(self, tree: Tree, weights: Array, strength: float) -> Tree:
        table, nodes = self.table, tree.arrivals(self.table.values).leaves
        values = self._answers(tree, nodes, weights, np.array([strength])).T[tree.is_leaf]
        if table.schema.is_classification:
            values = np.column_stack((1 - values, values))
        leaves = tree.leaves.of_rows(table, np.arange(len(table)), tree.leaf_number[nodes], weights, tree.n_leaves)
        return Tree(table.schema, tree.splits, leaves.with_values(values), table.class_weight)

    def row_losses(self, answers: Array, leaves: Array, rows: Array) -> Array:
        return self._loss(self.table.target[rows], answers[leaves, -1])

    def _weighted(self, weights: Array) -> Array:
        return replace(self.table, weights=weights).learning_weights

    def _loss(self, target: Array, answers: Array) -> Array:
        if self.table.schema.is_classification:
            return 2 * (target - answers) ** 2
        raw = np.log(np.maximum(answers, 1e-300)) if self.loss.link is Link.LOG else answers
        return self.loss.deviance(target, raw[np.newaxis])

    def _answers(self, tree: Tree, nodes: Array, weights: Array, strengths: Array) -> Array:
        """(strengths, nodes), given the leaf that each row reaches."""
        weights, leaves, target = self._weighted(weights), tree.leaf_number[nodes], self.table.target
        totals = tree.sum_up(np.bincount(leaves, weights, tree.n_leaves))

        def means(values: Array) -> Array:
            # Measured from one of them, equal values have exactly their own mean.
            sums = tree.sum_up(np.bincount(leaves, weights * (values - values[0]), tree.n_leaves))
            return values[0] + sums / np.where(totals > 0, totals, 1)

        centres = means(target)
        if self.loss.is_quantile:
            for level, rows, at in _by_level(tree, nodes, np.flatnonzero(weights)):
                size = level.stop - level.start
                centres[level] = self.loss.leaf_quantiles(target[rows], weights[rows], at - level.start, size)
        # A mean of the teacher's quantiles is not the node's quantile.
        if self.teacher is None or self.loss.is_quantile:
            return shrunk_numbers(tree, centres, totals, strengths)
        return centres + (means(self.teacher) - centres) * pull_of(totals, strengths)


def _by_level(tree: Tree, nodes: Array, rows: Array) -> list[tuple[slice, Array, Array]]:
    """Each level, from the deepest, with those of `rows` that reach it and their nodes there."""
    found, nodes = [], nodes[rows]
    for level in reversed(tree.levels):
        here = nodes >= level.start
        found.append((level, rows[here], nodes[here]))
        nodes = np.where(here, tree.parent[nodes], nodes)
    return found


def with_numbers(ranked: Ranked, numbers: Array) -> Ranked:
    """The same columns, with these numbers as the target."""
    schema = replace(ranked.table.schema, target=Column("target"))
    table = replace(ranked.table, schema=schema, target=numbers, class_weight=None)
    data = ranked.data._replace(labels=frozen((), np.uint32), numbers=frozen(numbers), class_weight=frozen([1.0]))
    return replace(ranked, table=table, data=data)
