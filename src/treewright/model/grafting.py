"""Making a tree from parts of others."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import offsets, run_indices
from treewright.model.splits import LEAF, join_splits, take_splits
from treewright.model.tree import Tree


def graft(top: Tree, below: dict[int, Tree], root: int = 0) -> Tree:
    """The part of `top` from `root` down, with other trees in place of some of its nodes."""
    trees = [top, *below.values()]
    starts, splits = offsets([tree.n_nodes for tree in trees]), join_splits([tree.splits for tree in trees])
    first_child = np.concatenate([tree.splits.first_child[:-1] + at for tree, at in zip(trees, starts, strict=False)])
    n_children, stand_ins = np.diff(splits.first_child), np.arange(starts[-1])
    stand_ins[list(below)] = starts[1:-1]
    levels = [stand_ins[root : root + 1]]
    while len(levels[-1]):
        levels.append(stand_ins[run_indices(first_child[levels[-1]], n_children[levels[-1]])])
    nodes, is_leaf = np.concatenate(levels), splits.kind == LEAF
    leaves = (is_leaf.cumsum() - 1)[nodes[is_leaf[nodes]]]
    figures = {
        name: np.concatenate([getattr(tree, name) for tree in trees])[leaves]
        for name in ("leaf_counts", "leaf_values", "leaf_variance")
        if getattr(top, name) is not None
    }
    return replace(top, splits=take_splits(splits, nodes, is_leaf[nodes]), **figures)
