"""Binary trees whose nodes come in any order."""

import numpy as np

from treewright._runtime.arrays import Array


def breadth_first(children: Array) -> Array:
    """The nodes in the order of `Splits`. `children` is (nodes, 2), 0 or less for a leaf, and the root is 0."""
    levels = [np.zeros(1, np.intp)]
    while len(levels[-1]):
        below = children.take(levels[-1], axis=0).ravel()
        levels.append(below[below > 0])
    return np.concatenate(levels)
