"""The fitness of a set of columns: how well C4.5 does with them on rows that it did not learn from."""

import math
from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import thread_map
from treewright.data.table import Table
from treewright.growth.ranking import rank_table
from treewright.growth.sampling import Sampler
from treewright.learners.classic import C45
from treewright.model.tree import Tree

_USUAL_COLUMNS = 16


def narrowed(table: Table, columns: Array) -> Table:
    """The table with only these columns."""
    schema = replace(table.schema, columns=tuple(table.schema.columns[column] for column in columns), left_out=())
    return replace(table, schema=schema, values=table.values[:, columns])


def weight_right(tree: Tree, table: Table, held_out: Array) -> float:
    """How much of the held-out weight the tree answers rightly, class weights included."""
    part = replace(table, weights=held_out).take(held_out > 0)
    return float(part.learning_weights[tree.answers(part.values, 1) == part.target].sum())


class ColumnFitness:
    """Cross-validated accuracy, less a price for each column. A set of columns is judged only once."""

    def __init__(self, table: Table, learner: C45, n_folds: int, seed: int, n_jobs: int | None) -> None:
        self.table, self.learner, self.n_jobs = table, learner, n_jobs
        self.folds = list(Sampler(rank_table(table), seed).folds(n_folds))
        self.price = 0.0
        self._known: dict[bytes, float] = {}

    def __call__(self, population: Array) -> Array:
        fresh = {mask.tobytes(): mask for mask in population if mask.tobytes() not in self._known}
        self._known.update(zip(fresh, thread_map(self.accuracy, list(fresh.values()), self.n_jobs), strict=True))
        return np.array([self._known[mask.tobytes()] for mask in population]) - self.price * population.sum(axis=1)

    def accuracy(self, mask: Array) -> float:
        weights = self.table.learning_weights
        if not mask.any():
            return float(np.bincount(self.table.target, weights).max() / weights.sum())
        ranked = rank_table(narrowed(self.table, np.flatnonzero(mask)), 1)
        trees = (self.learner.learn_ranked(ranked, self.table.weights - held_out) for held_out in self.folds)
        right = sum(weight_right(tree, ranked.table, fold) for tree, fold in zip(trees, self.folds, strict=True))
        return right / float(weights.sum())

    def standard_error(self, mask: Array) -> float:
        """Of an accuracy: the scale of what a useless column can gain by luck."""
        n_rows, accuracy = float(self.table.weights.sum()), min(self.accuracy(mask), 1.0)
        return math.sqrt((accuracy * (1 - accuracy) + 1 / n_rows) / n_rows)

    def polish(self, mask: Array) -> Array:
        """Drop columns, one at a time, while that does not lower fitness. A short run leaves some passengers."""
        mask = mask.copy()
        for _ in range(2):
            for column in np.flatnonzero(mask)[::-1]:
                pair = np.array([mask, mask])
                pair[1, column] = False
                with_it, without = self(pair)
                mask[column] = with_it > without
        return mask


def first_population(tree: Tree, size: int, generator: np.random.Generator) -> Array:
    """The columns that a tree of them all tests, to each depth; then random sets that lean towards those columns."""
    n_columns = len(tree.schema.columns)
    mask, nested = np.zeros(n_columns, bool), []
    for level in tree.levels:
        tested = tree.splits.column[level][~tree.is_leaf[level]]
        if not mask[tested].all():
            mask[tested] = True
            nested.append(mask.copy())
    population = generator.random((size, n_columns)) < np.where(mask, 0.6, min(0.4, _USUAL_COLUMNS / n_columns))
    for place, seeded in enumerate((nested[-1:] + nested[:-1])[: size // 2]):
        population[place] = seeded
    return population
