"""A tree on bins, outside the kernels: routing rows, merging its equal leaves, and making them monotone."""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import kernel, unsigned
from treewright.growth.gradient.binning import MOST_BINS, Binned
from treewright.growth.gradient.records import BY_SETS, CHILD, COLUMN, Workspace
from treewright.growth.monotone import KNOWN_BITS, MISSING_BIT, Branches, ordered_values


class Shape(NamedTuple):
    """The first columns of `Workspace.nodes`, and `Workspace.sides` as (nodes, bins). Parents precede children."""

    nodes: Array
    sides: Array

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2


ONE_LEAF = Shape(np.zeros((1, CHILD + 1), np.int64), np.zeros((1, MOST_BINS), np.uint8))


def shape_of(work: Workspace, root: int, end: int) -> Shape:
    """A copy of the tree in those nodes, numbered from 0."""
    nodes = work.nodes[root:end, : CHILD + 1].copy()
    nodes[:, CHILD] = np.maximum(nodes[:, CHILD] - root, 0)
    return Shape(nodes, work.sides[root * MOST_BINS : end * MOST_BINS].reshape(-1, MOST_BINS).copy())


def route(shape: Shape, data: Binned) -> Array:
    """The node that each row ends in."""
    ends = np.empty(data.n_rows, np.uint16)
    _route(shape.nodes, shape.sides, data.by_column, ends)
    return ends


@kernel
def _route(nodes: Array, sides: Array, codes: Array, ends: Array) -> None:
    for row in range(len(ends)):
        node = unsigned(0)
        while nodes[node, CHILD]:
            node = unsigned(
                nodes[node, CHILD] + 1 - sides[node, codes[unsigned(nodes[node, COLUMN] * len(ends) + row)]]
            )
        ends[row] = node


def merge_equal_leaves(shape: Shape, values: Array) -> tuple[Shape, Array, Array]:
    """Without the splits whose sides have equal values. Also gives the new node that holds each old one."""
    nodes, values, holder = shape.nodes.copy(), values.copy(), np.arange(len(values))
    while True:
        inner = np.flatnonzero(nodes[:, CHILD])
        left, right = nodes[inner, CHILD], nodes[inner, CHILD] + 1
        merges = (nodes[left, CHILD] + nodes[right, CHILD] == 0) & (values[left] == values[right]).all(axis=1)
        if not merges.any():
            break
        inner, left, right, moved = inner[merges], left[merges], right[merges], np.arange(len(values))
        nodes[inner, CHILD], values[inner] = 0, values[left]
        moved[left] = moved[right] = inner
        holder = moved[holder]
    kept = holder == np.arange(len(values))
    numbers = kept.cumsum() - 1
    nodes[:, CHILD] = numbers[nodes[:, CHILD]]
    return Shape(nodes[kept], shape.sides[kept]), values[kept], numbers[holder]


def in_order(shape: Shape, data: Binned, directions: Array, values: Array, weights: Array) -> Array:
    """The nearest values, by node, that keep the monotone constraints for every possible row."""
    if not directions.any():
        return values
    column, cut, missing_left, left = shape.nodes.T
    # Sets of categories are taken to overlap, which is only stricter.
    splits_numbers = (cut != BY_SETS) & (cut < data.n_bins[column] - 2) & (left > 0)
    bits, inner = np.full(len(values), KNOWN_BITS), np.flatnonzero(left)
    bits[left[inner] + 1 - missing_left[inner]] |= MISSING_BIT
    branches = Branches(left, column, np.where(splits_numbers, cut, np.nan), bits, directions[column] * splits_numbers)
    return ordered_values(branches, values, weights)
