"""Single trees."""

from treewright.estimators.base import Classifier, Regressor
from treewright.learners.c45 import C45
from treewright.learners.cart import CART
from treewright.learners.default_tree import DefaultTree
from treewright.learners.id3 import ID3


class TreeClassifier(Classifier, learner=DefaultTree):
    """The default learner, which looks for the smallest tree that is accurate on new rows."""


class TreeRegressor(Regressor, learner=DefaultTree):
    """The default learner for regression, which looks for the smallest tree that is accurate on new rows."""


class ID3Classifier(Classifier, learner=ID3):
    """Quinlan's ID3, which splits by information gain with one branch for each category. It is unpruned by default."""


class C45Classifier(Classifier, learner=C45):
    """Quinlan's C4.5, release 8, as implemented by Weka's J48."""


class CARTClassifier(Classifier, learner=CART):
    """CART, with cost-complexity pruning chosen by cross-validation. With `pruning=None`, it is grown until pure."""


class CARTRegressor(Regressor, learner=CART):
    """CART for regression, with cost-complexity pruning chosen by cross-validation."""
