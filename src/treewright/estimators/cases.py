"""Remembered cases."""

import copy
from typing import Any, Self

import numpy as np

from treewright.data.sources import source_of
from treewright.estimators.base import Regressor
from treewright.estimators.incremental import Growing, GrowingClassifier
from treewright.learners.cases import Cases
from treewright.learners.incremental.memory import Memory
from treewright.learners.several_answers import SeveralMemories, answer_columns, for_each


class _SeveralAnswers(Growing):
    """Lets `y` be a table."""

    def _start(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Memory | SeveralMemories:
        answers = answer_columns(y)
        if answers is None:
            return self._start_one(X, y, sample_weight, classes)
        source, each_classes = source_of(X), for_each(classes, len(answers.names))
        return SeveralMemories(
            [self._start_one(source, answers.select([at]), sample_weight, own) for at, own in enumerate(each_classes)]
        )

    def _for_each_answer(self) -> list[Self]:
        """An estimator for each answer column if there are several, else none."""
        memory = vars(self).get("_memory")
        estimators = []
        for own in memory.memories if isinstance(memory, SeveralMemories) else ():
            estimators.append(copy.copy(self))
            estimators[-1]._memory = own
        return estimators

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy or R squared on the rows that have a target, averaged over the target columns."""
        memory = vars(self).get("_memory")
        if not isinstance(memory, SeveralMemories):
            return super().score(X, y, sample_weight)
        pairs = zip(self._for_each_answer(), memory.columns_of(y), strict=True)
        return float(np.mean([estimator.score(X, column, sample_weight) for estimator, column in pairs]))


class CaseClassifier(_SeveralAnswers, GrowingClassifier, learner=Cases):
    """A case-based classifier. A row seen in training is answered from memory, and any other by its nearest cases.

    The model holds the training rows.
    """

    @property
    def classes_(self) -> Any:
        """The class labels in sorted order. With several target columns, it is a list with the labels of each."""
        return [estimator.classes_ for estimator in self._for_each_answer()] or super().classes_

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return [each.predict_log_proba(X) for each in self._for_each_answer()] or super().predict_log_proba(X)


class CaseRegressor(_SeveralAnswers, Regressor, learner=Cases):
    """Answers with those of the most similar cases, each adapted to the row. Its model holds training rows."""

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add cases, given as a table or as one row in a dict. If any case is refused, none is added."""
        return self._add(X, y, None, sample_weight)
