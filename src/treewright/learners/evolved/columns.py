"""The fitness of a set of columns: how well C4.5 does with them on rows that it did not learn from."""

import math
from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.data.evidence import Evidence
from treewright.data.table import Table
from treewright.growth.exact.ranking import rank_table
from treewright.learners.c45 import C45
from treewright.model.tree import Tree

# These bound the work on a wide table.
_USUAL_COLUMNS = 16
_MOST_SEEDED = 64
_MOST_POLISHED = 40
# Below this many cells, a candidate's time goes to Python, which threads do not share.
_CELLS_WORTH_THREADS = 20_000


def narrowed(table: Table, columns: Array) -> Table:
    """The table with only these columns."""
    schema = replace(table.schema, columns=tuple(table.schema.columns[column] for column in columns), left_out=())
    return replace(table, schema=schema, values=table.values[:, columns])


def weight_right(tree: Tree, table: Table, held_out: Array) -> float:
    """How much of the held-out weight the tree answers rightly, class weights included."""
    part = table.part(held_out)
    return float(part.learning_weights[tree.answers(part.values, 1) == part.target].sum())


class ColumnFitness:
    """Cross-validated accuracy, less a price for each column. A set of columns is judged only once."""

    def __init__(self, evidence: Evidence, learner: C45, n_folds: int, seed: int, n_jobs: int | None) -> None:
        self.table, self.learner = evidence.table, learner
        self.n_jobs = n_jobs if self.table.values.size > _CELLS_WORTH_THREADS else 1
        self.folds = list(evidence.folds(n_folds, seed))
        self.tested_weight = sum(float(self.table.part(fold.test).learning_weights.sum()) for fold in self.folds)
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
        trees = (self.learner.learn_ranked(ranked, fold.train) for fold in self.folds)
        right = sum(weight_right(tree, ranked.table, fold.test) for tree, fold in zip(trees, self.folds, strict=True))
        return right / self.tested_weight

    def set_price(self, mask: Array, standard_errors: float) -> None:
        """The standard error of an accuracy is the scale of what a useless column can gain by chance."""
        n_rows, accuracy = float(self.table.weights.sum()), min(self.accuracy(mask), 1.0)
        self.price = standard_errors * math.sqrt((accuracy * (1 - accuracy) + 1 / n_rows) / n_rows)

    def polish(self, mask: Array, columns: Array) -> Array:
        """Try each of the columns the other way, in or out, twice over. Of equally fit sets, the smaller wins."""
        columns = columns[:_MOST_POLISHED]
        with progress("Refining the columns", 2 * len(columns)) as advance:
            for column in np.tile(columns, 2):
                pair = np.array([mask, mask])
                pair[:, column] = False, True
                mask = pair[self(pair).argmax()]
                advance()
        return mask


def tested_columns(tree: Tree) -> Array:
    """The columns that a tree tests, from the one that most rows meet."""
    inner = ~tree.is_leaf
    traffic = np.bincount(tree.splits.column[inner], tree.weight[inner])
    return np.argsort(-traffic, kind="stable")[: np.count_nonzero(traffic)]


def first_population(tested: Array, n_columns: int, size: int, generator: np.random.Generator) -> Array:
    """Ever fewer of the columns that a tree of them all tests; then random sets that lean towards those columns."""
    chances = np.full(n_columns, min(0.4, _USUAL_COLUMNS / n_columns))
    chances[tested[: 2 * _USUAL_COLUMNS]] = 0.6
    population = generator.random((size, n_columns)) < chances
    lengths = np.unique(np.geomspace(min(max(len(tested), 1), _MOST_SEEDED), 1, size // 2).round().astype(int))
    for place, length in enumerate(lengths[::-1]):
        population[place] = np.isin(np.arange(n_columns), tested[:length])
    return population
