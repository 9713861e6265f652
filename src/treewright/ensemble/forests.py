"""Random forests, and bagging of any tree learner."""

import copy
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.data.table import Table
from treewright.growth.builder import grow
from treewright.growth.ranking import rank_table
from treewright.growth.sampling import Sampler
from treewright.learners.base import FRACTION, either, number, one_of, setting, settings, whole
from treewright.learners.classic import CRITERION, criterion_of
from treewright.learners.trees import COLUMN_COUNT, Limited, TreeLearner
from treewright.model.forest import Bagging, Forest
from treewright.model.tree import Tree


@settings
class RandomForest(Limited):
    """Trees grown on bootstrap samples, each node choosing among a few columns drawn at random."""

    tasks = ("classification", "regression")

    n_estimators: int = setting(default=100, help="The number of trees.", allowed=whole(1))
    estimator: Any = setting(
        default=None, help="A tree learner to bag, with its own settings, in place of random trees."
    )
    criterion: str = setting(
        default="gini", help="gini or entropy. A regression always uses squared error.", allowed=CRITERION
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

    def _learn(self, table: Table, validation: Table | None) -> Forest:
        return self.grow_forest(table, None)

    def grow_forest(self, table: Table, in_bag: Array | None, seeds: list[int] | None = None) -> Forest:
        """`in_bag`, as (trees, rows), is filled with which rows each tree drew."""
        if self.estimator is not None:
            if not isinstance(self.estimator, TreeLearner):
                raise TreewrightError(
                    f"estimator must be one of treewright's trees, not {type(self.estimator).__name__}."
                )
            self.estimator.check_table(table)
        seeds = self.tree_seeds() if seeds is None else seeds
        ranked = rank_table(table, self.n_jobs)
        sampler = Sampler(ranked)
        growth = self.limits(ranked.table, criterion=criterion_of(self.criterion), exact=False)
        given = self.max_samples
        fraction = 1.0 if given is None else given / sampler.n_places if isinstance(given, int | np.integer) else given

        def grow_member(index: int) -> Tree:
            weights = sampler.bootstrap(seeds[index], fraction) if self.bootstrap else sampler.weights
            if in_bag is not None:
                np.greater(weights, 0, out=in_bag[index])
            if self.estimator is None:
                tree = grow(ranked, growth, weights, seeds[index])
            else:
                learner = copy.copy(self.estimator)
                learner.random_state, learner.n_jobs = seeds[index], 1
                tree = learner.learn_ranked(ranked, weights)
            advance()
            return tree

        with progress("Growing trees", len(seeds)) as advance:
            trees = thread_map(grow_member, range(len(seeds)), self.n_jobs)
        return Forest.of(trees, Bagging(sampler.fingerprint, tuple(seeds), float(fraction)) if self.bootstrap else None)

    def tree_seeds(self) -> list[int]:
        return self.generator().integers(1 << 31, size=self.n_estimators).tolist()
