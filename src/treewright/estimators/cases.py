"""Remembered cases."""

from treewright.ensemble.cases import Cases
from treewright.estimators.incremental import GrowingClassifier


class CaseClassifier(GrowingClassifier, Cases):
    """Answers a repeat from memory, and any other row from the most similar cases. Its model holds training rows."""

    _learner = Cases
