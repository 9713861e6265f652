"""The arrays that the gradient grower's kernels share.

A row's *slope* is minus the gradient of its loss, and its *curvature* is the second derivative. For the split search
both are scaled to whole numbers and packed into one 64-bit *amount*, the slope above the curvature. So one addition
counts a row into a bin, and sums are exact in any order. A tree for several outputs has several *planes* of amounts.
"""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import inline_helper, uncompiled_as
from treewright.growth.gradient.binning import MOST_BINS, Binned

# Columns of `Workspace.nodes`. A leaf's CHILD is 0; the second child follows the first. Bins up to CUT go left.
COLUMN, CUT, MISSING_LEFT, CHILD, DEPTH, SLOT = range(6)
# A node's searched rows, and then its other rows, are runs of `Workspace.rows`.
START, END, OTHER_START, OTHER_END = range(6, 10)
# Columns of `Workspace.figures`: the best split's gain, the bounds on a node's value, and its children's border.
GAIN, LOW, HIGH, MIDDLE = range(4)
# The CUT of a split by sets of categories, which `Workspace.sides` holds.
BY_SETS = -1

_MODULUS = 2**31 - 1


class Limits(NamedTuple):
    """What one tree may do. Inside the grower, the last four are in the units of the amounts."""

    most_leaves: int
    most_depth: int
    node_share: float  # the chance that a node tries a column
    l2: float  # curvature added to each side of a split
    least_weight: float  # a leaf needs the curvature that this weight of average rows has
    least_gain: float
    # Taken from a split's gain for each category beyond two, in units of what a split at a random place gains.
    # By chance alone, the best split of m categories gains about 0.64 m.
    category_charge: float


class Workspace(NamedTuple):
    """Nodes in order of growth, and memory to work in. Later trees use it again."""

    nodes: Array
    figures: Array
    totals: Array  # (nodes, planes) of amounts
    sides: Array  # (nodes, bins), flat: 1 for the bins that go left
    directions: Array  # each column's monotone constraint: -1, 0 or 1
    columns: Array  # those that this tree may test
    starts: Array  # where each of them starts in a histogram
    amounts: Array  # (planes, rows), flat
    node_amounts: Array  # one plane's, in the order of a node's rows
    histograms: Array  # (leaves, planes, bins), flat
    rows: Array
    spare_rows: Array
    ends: Array  # the node that each row ends in, counted from the tree's root
    # For the cuts of one column.
    order: Array
    left: Array
    gains: Array
    curvatures: Array
    random: Array  # the generator's state


def make_workspace(
    data: Binned, most_leaves: int, n_planes: int, seed: int, n_trees: int = 1, directions: Array | None = None
) -> Workspace:
    n_nodes, n_columns = n_trees * (2 * most_leaves - 1), len(data.n_bins)
    return Workspace(
        np.zeros((n_nodes, 10), np.int64),
        np.zeros((n_nodes, 4)),
        np.zeros((n_nodes, n_planes), np.int64),
        np.zeros(n_nodes * MOST_BINS, np.uint8),
        frozen(np.zeros(n_columns) if directions is None else directions, np.int64),
        np.zeros(n_columns, np.int64),
        np.zeros(n_columns + 1, np.int64),
        np.empty(n_planes * data.n_rows, np.int64),
        np.empty(data.n_rows, np.int64),
        np.empty(most_leaves * n_planes * int(data.n_bins.sum()), np.int64),
        np.empty(data.n_rows, np.uint32),
        np.empty(data.n_rows, np.uint32),
        np.empty(data.n_rows, np.uint16),
        np.empty(MOST_BINS, np.int64),
        np.empty(MOST_BINS, np.int64),
        np.empty(MOST_BINS),
        np.empty(MOST_BINS),
        # Cubed, since neighbouring states give nearly equal first draws.
        np.array([pow(int(seed) + 12_345, 3, _MODULUS) or 1], np.int64),
    )


@inline_helper
def draw(random: Array) -> float:
    """A number between 0 and 1, from Lehmer's generator, whose products fit 64 bits."""
    random[0] = random[0] * 48271 % _MODULUS
    return random[0] / _MODULUS


@uncompiled_as(lambda value: int(value))
def as_int32(value: float) -> int:
    """Processors convert several numbers at once to 32 bits, but seldom to 64."""
    return np.int64(np.int32(value))  # type: ignore[return-value]


@inline_helper
def slope_of(amount: int) -> float:
    return float(as_int32(amount >> 32))


@inline_helper
def curvature_of(amount: int) -> float:
    return float(as_int32(amount & 0xFFFFFFFF))
