"""The default learner."""

from treewright.learners.base import settings
from treewright.learners.classic import CART


@settings
class SmallTree(CART):
    """The most accuracy for each leaf."""
