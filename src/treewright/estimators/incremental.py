"""Estimators that take more rows at any time."""

from operator import is_not
from typing import Any, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import PathLike
from treewright._runtime.shared_files import FileVersion
from treewright.data.make_table import make_table
from treewright.data.schema import Schema
from treewright.data.sources import source_of
from treewright.data.targets import CLASSIFICATION
from treewright.data.values import plain
from treewright.estimators.base import Classifier, Estimator, warn_of_column_vector
from treewright.learners.incremental import IncrementalTree
from treewright.learners.incremental.memory import KeepsLearning, Memory
from treewright.learners.incremental.rows import Rows
from treewright.learners.several_answers import SeveralMemories
from treewright.learners.updating import resume
from treewright.model.base import TIE_TOLERANCE, Model
from treewright.model.cases import each_answer
from treewright.model.storage import LearningState


class Growing(Estimator):
    """Keeps its rows. `model_` is brought up to date when it is next used."""

    _memory: Memory | SeveralMemories
    # Of the file that it was loaded from, so that `save` cannot overwrite another process's update.
    _file_version: FileVersion

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Forget any earlier rows, and learn from these."""
        memory = self._start(X, y, sample_weight, None)
        _ = memory.model
        self._memory = memory
        self.__dict__.pop("_file_version", None)
        return self

    def _add(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        if type(X) is dict and (_is_cell(y) or self._is_one_row(X, y)):
            X, y = [X], [y]
        if not self.__sklearn_is_fitted__():
            self._memory = self._start(X, y, sample_weight, classes)
            return self
        memory = self._memory
        settings = vars(memory.learner)
        changed = any(map(is_not, settings.values(), map(vars(self).get, settings)))
        learner = self._checked_learner() if changed else None
        memory.add(X, y, sample_weight, classes)
        if learner is not None:
            self._memory = memory.with_learner(learner)
        return self

    def _is_one_row(self, X: dict[Any, Any], y: Any) -> bool:
        """Whether a `y` with several entries is one row's answers."""
        return len(y) > 1 and all(map(_is_cell, X.values()))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved estimator from a file, ready for `partial_fit`."""
        version = FileVersion(path)
        memory = resume(path)
        suits = all(
            each.schema.is_classification == (cls._task == CLASSIFICATION) for each in each_answer(memory.model)
        )
        if not (suits and isinstance(memory.learner, cls._learner_class)):
            raise TreewrightError(f"{path} was not saved from a {cls.__name__}. Load it with the class that saved it.")
        estimator = cls(**vars(memory.learner))
        estimator._memory, estimator._file_version = memory, version
        return estimator

    @property
    def model_(self) -> Model:  # type: ignore[override]
        return self._memory.model

    def __sklearn_is_fitted__(self) -> bool:
        return "_memory" in vars(self)

    def _checked_learner(self) -> KeepsLearning:
        learner: KeepsLearning = self._make_learner()
        learner.check_settings()
        return learner

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Memory | SeveralMemories:
        return self._start_one(X, y, sample_weight, classes)

    def _start_one(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Memory:
        learner, source = self._checked_learner(), source_of(X)
        warn_of_column_vector(y)
        if learner.group is not None:
            table = make_table(source, y, task=self._task, sample_weight=sample_weight, **learner.table_settings())
            rows = Rows.of_table(table)
            rows.declared += tuple({*map(plain, () if classes is None else classes)} - {None, *rows.declared})
            return Memory(learner, rows)
        rows = Rows.empty(source, learner.categorical_features, learner.keep_identifiers, self._task)
        rows.add(source, y, sample_weight, classes)
        return Memory(learner, rows)


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


class GrowingClassifier(Growing, Classifier):
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, which may bring new categories and classes.

        `X` is a table, or one row as a dict with `y` as its label. `classes` may name classes that have not appeared
        yet. If any row is refused, none is learnt.
        """
        return self._add(X, y, classes, sample_weight)


class IncrementalTreeClassifier(GrowingClassifier, learner=IncrementalTree):
    """A tree that `partial_fit` updates with new rows, by ID5R or ID4.

    Saving the estimator also writes its training rows to the file.
    """

    def predict_one(self, row: Any) -> Any:
        """Predict one row, given as a dict or as a sequence in column order."""
        if (found := self._class_counts(row)) is None:
            return super().predict_one(row)
        schema, counts = found
        enough = max(counts) - TIE_TOLERANCE * sum(counts)
        return schema.target.categories[[count >= enough for count in counts].index(True)]

    def predict_proba(self, X: Any) -> Array:
        """Return each row's class probabilities, in the order of `classes_`."""
        is_one_row = type(X) is list and len(X) == 1 and type(X[0]) in (dict, list, tuple)
        if not is_one_row or (found := self._class_counts(X[0])) is None:
            return super().predict_proba(X)
        counts = np.array([found[1]])
        return counts / counts.sum()

    def _class_counts(self, row: Any) -> tuple[Schema, list[float]] | None:
        memory = vars(self).get("_memory")
        return None if memory is None else memory.class_counts(row)

    @property
    def learning_state_(self) -> LearningState:
        assert isinstance(self._memory, Memory)
        return self._memory.state()
