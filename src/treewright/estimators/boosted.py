"""Sums of trees."""

from treewright.estimators.base import Classifier, Regressor
from treewright.learners.boosted import BoostedTrees


class BoostedClassifier(Classifier, learner=BoostedTrees):
    """The smallest sum of trees that ranks rows about as well as a large boosted model.

    With `n_estimators`, it is plain gradient boosting instead.
    """


class BoostedRegressor(Regressor, learner=BoostedTrees):
    """The smallest sum of trees that is about as accurate as a large boosted model.

    With `n_estimators`, it is plain gradient boosting instead.
    """
