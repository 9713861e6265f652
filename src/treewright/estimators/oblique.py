"""Oblique trees."""

from treewright.estimators.base import Classifier
from treewright.learners.oblique import ObliqueTree


class ObliqueTreeClassifier(Classifier, learner=ObliqueTree):
    """A tree whose splits may test a weighted sum of a few columns, printed in the columns' own units."""
