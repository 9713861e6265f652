"""Pruning on rows that the tree was not grown on."""

from itertools import pairwise

import numpy as np

from treewright._runtime.arrays import Array
from treewright.model.tree import Tree
from treewright.pruning.losses import children_loss, margin


def pre_prune(tree: Tree, losses: Array) -> Tree:
    """Keep a split only if it lowers the loss by itself. This is the tree that stopping early would have grown."""
    return tree.collapse(children_loss(tree, losses) >= losses - margin(losses))


def reduce_error(tree: Tree, losses: Array) -> Tree:
    """From the bottom, replace a subtree by a leaf unless that raises the loss."""
    least, stop, slack = losses.copy(), tree.is_leaf.copy(), margin(losses)
    for level, below in reversed(list(pairwise(tree.levels))):
        subtree = np.bincount(tree.parent[below] - level.start, least[below], level.stop - level.start)
        stop[level] |= losses[level] <= subtree + slack
        least[level] = np.where(stop[level], losses[level], subtree)
    return tree.collapse(stop)
