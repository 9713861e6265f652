"""Random forests, and bagging of any tree learner."""

import copy
import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_count, thread_map
from treewright.data.table import Table
from treewright.growth.exact.builder import grow_many
from treewright.growth.exact.ranking import rank_table
from treewright.growth.monotone import keep_order
from treewright.learners.base import FRACTION, ClassWeighted, Learner, either, number, one_of, setting, settings, whole
from treewright.learners.cart import CRITERION, criterion_of
from treewright.learners.monotone import Monotone, monotone_directions
from treewright.learners.trees import COLUMN_COUNT, Limited, TreeLearner, charged
from treewright.model.forest import Bagging, Forest
from treewright.model.tree import Tree

# Leaves times classes in all the trees: 8 GB.
MOST_COUNTS = 1_000_000_000
# Past these, for a regression and for classes, a column of noise does more harm than charging splits does.
_MANY_CATEGORIES = 10, 100
# Below this many cells, threads spend longer waiting for the GIL than they save.
_CELLS_WORTH_THREADS = 1_500
# Trees grow together up to this many rows, and rows times classes, in all.
_ROWS_IN_A_BATCH, _FIGURES_IN_A_BATCH = 100_000, 3_000_000
# Pooling leaves of one noisy row each gives rates that are too extreme. From 5,000 rows on, leaves have this many.
_MONOTONE_LEAF = 20


@settings
class RandomForest(Monotone, Limited):
    """Trees grown on bootstrap samples, each node choosing among a few columns drawn at random."""

    tasks = ("classification", "regression")

    n_estimators: int = setting(default=100, help="The number of trees.", allowed=whole(1), kw_only=False)
    estimator: Any = setting(
        default=None, help="A tree learner to bag, with its own settings, in place of random trees."
    )
    criterion: str = setting(
        default="gini", help="gini or entropy. A regression always uses squared error.", allowed=CRITERION
    )
    min_samples_leaf: float | None = setting(  # type: ignore[assignment]
        default=None,
        help="The fewest rows in a leaf, or their share of all rows. The default is 1, or up to 20 for a monotone"
        " classifier.",
        allowed=either(whole(1), FRACTION),
    )
    max_features: float | str | None = setting(
        default="auto",
        help='Columns drawn at each node: a number, a share, "sqrt" or "log2". "auto" is "sqrt" for classes, else all.',
        allowed=either(COLUMN_COUNT, one_of("auto")),
    )
    bootstrap: bool = setting(
        default=True, help="Grow each tree on its own sample of rows.", allowed=one_of(False, True)
    )
    max_samples: float | None = setting(
        default=None,
        help="Rows drawn for each tree: a number or a share. By default, as many as there are.",
        allowed=either(FRACTION, number(1)),
    )

    def table_settings(self) -> dict[str, Any]:
        own = super().table_settings()
        bagged = self.estimator.table_settings() if isinstance(self.estimator, Learner) else own
        return {name: bagged[name] if value is None or value is False else value for name, value in own.items()}

    def _learn(self, table: Table, validation: Table | None) -> Forest:
        return self.grow_forest(table, None)

    def grow_forest(self, table: Table, in_bag: Array | None) -> Forest:
        """`in_bag`, as (trees, rows), is filled with which rows each tree drew."""
        grower, seeds = Grower(self, table), self.tree_seeds()

        def grow_batch(batch: slice) -> list[Tree]:
            trees = grower.grow(seeds[batch], None if in_bag is None else in_bag[batch])
            if max(tree.leaves.count_matrix.size for tree in trees) * len(seeds) > MOST_COUNTS:
                raise TreewrightError(
                    f"The forest would have more than {MOST_COUNTS:,} leaves times classes."
                    " Set max_depth or min_samples_leaf, or use fewer trees."
                )
            advance(len(trees))
            return trees

        n_threads = thread_count(self.n_jobs) if table.values.size > _CELLS_WORTH_THREADS else 1
        with progress("Growing trees", len(seeds)) as advance:
            batches = thread_map(grow_batch, _batches(len(seeds), grower.batch_size, n_threads), n_threads)
        trees = [tree for batch in batches for tree in batch]
        return Forest.of(trees, grower.bagging(seeds))

    def tree_seeds(self) -> list[int]:
        return self.generator().integers(1 << 31, size=self.n_estimators).tolist()


class Grower:
    """One table, ready to grow a forest's trees. A tree depends only on its seed, in this process or in another."""

    def __init__(self, forest: RandomForest, table: Table) -> None:
        self.learner, self.bootstrap = _bagged_learner(forest), forest.bootstrap
        if self.learner is not None:
            self.learner.check_table(table)
        self.ranked = rank_table(table, forest.n_jobs)
        if self.learner is None:
            self.ranked = self.ranked.narrowed()
        self.sampler = self.ranked.sampler()
        self.directions = monotone_directions(forest.monotonic_cst, table.schema)
        self.growth = replace(
            forest.limits(self.ranked.table, criterion=criterion_of(forest.criterion)),
            exact=False,
            random_ties=True,
            scale=self.ranked.observations.scale,
            directions=() if self.directions is None else tuple(self.directions),
        )
        if self.directions is not None and table.schema.is_classification and forest.min_samples_leaf is None:
            n_rows = self.ranked.total_weight / self.growth.scale
            least = int(_MONOTONE_LEAF * min(1.0, math.sqrt(n_rows / 5_000)))
            self.growth = replace(self.growth, min_leaf=least * self.growth.scale)
        if self.ranked.most_categories > _MANY_CATEGORIES[table.schema.is_classification]:
            self.growth = charged(self.growth, self.ranked.table)
        self.fraction = drawn_share(forest.max_samples, self.sampler.n_rows)

    def __sizeof__(self) -> int:
        """Dask asks this, to decide what to move between workers and what to put on disk."""
        table = self.ranked.table
        return table.values.nbytes + self.ranked.data.ranks.nbytes + 6 * table.weights.nbytes

    def samples(self, seeds: list[int]) -> Array:
        """Each tree's weight for each row."""
        if self.bootstrap:
            return self.sampler.bootstraps(seeds, self.fraction)
        return np.tile(self.sampler.weights, (len(seeds), 1))

    @property
    def batch_size(self) -> int:
        """The most trees to ask of `grow` at once."""
        table = self.ranked.table
        n_rows = min(_ROWS_IN_A_BATCH, _FIGURES_IN_A_BATCH // table.schema.n_outputs)
        return max(1, n_rows // len(table)) if self.learner is None else 1

    def grow(self, seeds: list[int], in_bag: Array | None = None) -> list[Tree]:
        samples = self.samples(seeds)
        if in_bag is not None:
            np.greater(samples, 0, out=in_bag)
        if self.learner is not None:
            return [self._learn(self.learner, *pair) for pair in zip(samples, seeds, strict=True)]
        trees = grow_many(self.ranked, self.growth, list(samples), seeds)
        return trees if self.directions is None else [keep_order(tree, self.directions) for tree in trees]

    def _learn(self, bagged: Learner, weights: Array, seed: int) -> Tree:
        learner = copy.copy(bagged)
        learner.random_state, learner.n_jobs = seed, 1
        if isinstance(learner, TreeLearner):
            return learner.learn_ranked(self.ranked, weights)
        model = learner.learn(self.ranked.table.part(weights))
        if not isinstance(model, Tree):
            raise TreewrightError("estimator must learn a tree, and this one does not.")
        return model

    def bagging(self, seeds: list[int]) -> Bagging | None:
        return Bagging(self.sampler.fingerprint, tuple(seeds), self.fraction) if self.bootstrap else None


def _batches(n_trees: int, most: int, n_threads: int) -> list[slice]:
    """Batches get smaller towards the end, so that threads finish together."""
    batches, start = [], 0
    while start < n_trees:
        size = min(most, max(math.ceil((n_trees - start) / (2 * n_threads - 1)), most // 16))
        batches.append(slice(start, start + size))
        start += size
    return batches


def _bagged_learner(forest: RandomForest) -> Learner | None:
    """The forest's `estimator`, under any limit on growth that was set on the forest."""
    if forest.estimator is None:
        return None
    if not isinstance(forest.estimator, Learner):
        raise TreewrightError(f"estimator must be one of treewright's trees, not {type(forest.estimator).__name__}.")
    learner = copy.copy(forest.estimator)
    limits = {each.name for each in fields(Limited)} - {each.name for each in fields(ClassWeighted)}
    for declared in fields(forest):
        value = getattr(forest, declared.name)
        if declared.name in limits | {"criterion", "monotonic_cst"} and np.any(value != declared.default):
            if not hasattr(learner, declared.name):
                raise TreewrightError(f"The estimator has no {declared.name}. Leave it unset on the forest.")
            setattr(learner, declared.name, value)
    return learner


def drawn_share(max_samples: float | None, n_rows: float) -> float:
    if isinstance(max_samples, int | np.integer):
        return float(max_samples / n_rows)
    return 1.0 if max_samples is None else float(max_samples)
