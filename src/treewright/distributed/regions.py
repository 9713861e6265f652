"""Trees that learn from every row although no worker can hold them all.

The top of a tree is grown on a random share of the rows, until each of its leaves is a region that a worker can hold.
All rows then go to their regions, where the rest of the tree is grown.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.table import Table
from treewright.distributed.shuffle import Rows, shares_of, split_rows
from treewright.growth.exact.builder import grow
from treewright.learners.forest import Grower, RandomForest
from treewright.model.tree import Tree


class Top(NamedTuple):
    tree: Tree
    # For each leaf, by node: the part that takes its rows, and how many rows one stands for if they are too many.
    parts: Array
    thinning: Array


def suits_regions(learner: RandomForest) -> bool:
    """Not if limits, constraints or pruning concern a whole tree. A share of the rows then serves for each."""
    by_share = min(learner.min_samples_leaf or 1, learner.min_samples_split) < 1 or learner.min_weight_fraction_leaf
    is_plain = learner.estimator is None and learner.monotonic_cst is None
    return is_plain and not (by_share or learner.max_leaf_nodes or learner.min_impurity_decrease)


def leaves_of(tree: Tree, values: Array) -> Array:
    rows, reached, _ = tree.arrivals(values)
    leaves = np.empty(len(values), np.int32)
    leaves[rows] = reached
    return leaves


def grow_top(share: Grower, n_shares: int, seed: int) -> Top:
    whole, values = share.grow([seed])[0], share.ranked.table.values
    # As parts of what a worker can hold.
    sizes = whole.sum_up(np.bincount(leaves_of(whole, values), minlength=whole.n_nodes)[whole.is_leaf])
    sizes = sizes * n_shares / len(values)
    tree = whole.collapse(sizes <= 1)
    sizes = sizes[whole.reachable(sizes <= 1)] * tree.is_leaf
    # A leaf stays large if the share's rows gave no reason to split it.
    thinning = np.maximum(np.ceil(sizes), 1).astype(np.int64)
    sizes /= thinning
    parts, loads = np.zeros(tree.n_nodes, np.int64), np.zeros(tree.n_nodes)
    for leaf in np.argsort(-sizes, kind="stable"):
        parts[leaf] = (loads + sizes[leaf] <= 1).argmax()
        loads[parts[leaf]] += sizes[leaf]
    return Top(tree, parts, thinning)


def split_by_region(rows: Rows, first: int, top: Top, seed: int) -> list[Rows]:
    values, target, weights = rows
    leaves, n_parts = leaves_of(top.tree, values), top.parts.max() + 1
    destinations, thinning = top.parts[leaves], top.thinning[leaves]
    for step in np.unique(thinning[thinning > 1]).tolist():
        destinations[(thinning == step) & (shares_of(first, len(leaves), step, seed) > 0)] = n_parts
    return split_rows((values, target, weights * thinning, leaves), destinations, n_parts)


class RegionGrower(Grower):
    """The rows of some of a top's leaves."""

    def __init__(self, forest: RandomForest, table: Table, leaves: Array, top: Top) -> None:
        super().__init__(forest, table)
        self.leaves = leaves
        # Ranking scales up weights that average under 1, which would put the regions of a tree on different scales.
        self.unit = table.weights.sum() / self.ranked.table.weights.sum()
        self.depths = {
            leaf: sum(level.stop <= leaf for level in top.tree.levels) for leaf in np.unique(leaves).tolist()
        }

    def grow_regions(self, seed: int) -> dict[int, Tree]:
        """By the leaf that each takes the place of, and without their schema."""
        drawn, table, most, trees = self.samples([seed])[0], self.ranked.table, self.growth.max_depth, {}
        for leaf, depth in self.depths.items():
            weights = drawn * (self.leaves == leaf)
            if replace(table, weights=weights).learning_weights.any():
                growth = replace(self.growth, max_depth=None if most is None else most - depth)
                tree = grow(self.ranked, growth, weights, seed + leaf)
                trees[leaf] = replace(tree, schema=None, leaves=tree.leaves.scaled(self.unit))  # type: ignore[arg-type]
        return trees
