"""Forests."""

import sys
from typing import Any, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.adapters import library_of
from treewright.data.make_table import table_for
from treewright.data.table import Table
from treewright.estimators.base import Classifier, Estimator, Regressor
from treewright.evaluation.out_of_bag import in_bag_counts, out_of_bag_scores
from treewright.evaluation.scores import Performance
from treewright.learners.base import one_of, setting, settings
from treewright.learners.forest import RandomForest
from treewright.model.base import decide
from treewright.model.forest import Forest


def _score(table: Table, scores: Array) -> float:
    rows = np.flatnonzero(~np.isnan(scores[:, 0]))
    answers = decide(scores[rows]) if table.schema.is_classification else scores[rows, 0]
    return Performance(table.schema, table.target[rows], answers, table.weights[rows]).score if len(rows) else np.nan


def _grow(learner: RandomForest, table: Table, in_bag: Array | None) -> Forest:
    # Whoever uses joblib's Dask backend has imported this.
    if "distributed" in sys.modules:
        from treewright.distributed import cluster, growing

        if client := cluster.joblib_client():
            return growing.grow_forest(client, learner, table, in_bag)
    return learner.grow_forest(table, in_bag)


@settings
class _ForestSettings(RandomForest):
    oob_score: bool = setting(
        default=False, help="Compute out-of-bag predictions and their score.", allowed=one_of(False, True)
    )


class _Bagged(Estimator, learner=RandomForest, settings=_ForestSettings):
    oob_score: bool
    _out_of_bag: tuple[Array, float] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn from a frame, array or list of rows, or from Dask data, which stays on the workers."""
        if library_of(X) != "dask":
            return super().fit(X, y, sample_weight, X_val, y_val)
        from treewright.distributed.fitting import fit_partitions

        if self.oob_score:
            raise TreewrightError("oob_score needs a table in memory. For Dask data, call score on held-out rows.")
        self.model_ = fit_partitions(self._make_learner(), self._task, X, y, sample_weight)
        self._out_of_bag = None
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or R squared on the rows that have a target. Dask data is scored on the workers."""
        if library_of(X) != "dask":
            return super().score(X, y, sample_weight)
        from treewright.distributed.scoring import score

        return score(self._model, X, y, sample_weight)

    def _fit_table(self, learner: RandomForest, table: Table, validation: Table | None) -> None:
        _ForestSettings(oob_score=self.oob_score).check_settings()
        learner.check_table(table)
        in_bag = np.empty((learner.n_estimators, len(table)), bool) if self.oob_score and learner.bootstrap else None
        self.model_ = forest = _grow(learner, table, in_bag)
        self._out_of_bag = None
        if in_bag is not None:
            scores, _ = out_of_bag_scores(forest, table, in_bag, self.n_jobs)
            self._out_of_bag = scores, _score(table, scores)

    def _out_of_bag_figures(self) -> tuple[Array, float]:
        if self._out_of_bag is None:
            raise AttributeError("Out-of-bag figures need a fit with bootstrap=True and oob_score=True.")
        return self._out_of_bag

    @property
    def oob_score_(self) -> float:
        """The out-of-bag accuracy or R squared, over the rows that at least one tree did not draw."""
        return self._out_of_bag_figures()[1]

    def in_bag_counts(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """Given the training rows, return a (trees, rows) array of how often each tree drew each row."""
        counts = in_bag_counts(self._model, table_for(self._model.schema, X, y, sample_weight))
        if counts is None:
            raise TreewrightError("In-bag rows need a forest of bootstrap samples, and its own training rows.")
        return counts


class ForestClassifier(_Bagged, Classifier):
    """A random forest. With `estimator`, it bags any of treewright's tree learners instead."""

    @property
    def oob_decision_function_(self) -> Array:
        """Each training row's out-of-bag probabilities. They are NaN for a row that every tree drew."""
        return self._out_of_bag_figures()[0]


class ForestRegressor(_Bagged, Regressor):
    """A random forest for regression. With `estimator`, it bags any of treewright's regression trees instead."""

    @property
    def oob_prediction_(self) -> Array:
        """Each training row's out-of-bag prediction. It is NaN for a row that every tree drew."""
        return self._out_of_bag_figures()[0][:, 0]
