"""Packing slopes and curvatures into amounts, and adding those up by bin."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.gradient.binning import Binned
from treewright.growth.gradient.records import END, SLOT, START, Workspace, as_int32, draw

# Slopes are scaled so that their sizes add up to this, and so are curvatures. No sum can then overflow its 32 bits.
FULL_SCALE = float(2**29)
_TINY = 1e-200


@helper
def pack(work: Workspace, slopes: Array, curvatures: Array, weights: Array) -> tuple[float, float, float]:
    """Fill `work.amounts` from (outputs, rows), flat. One row of curvatures may serve every output.

    More outputs than planes are folded together with random signs, which keeps each split's gain on average.
    Returns the factors that slopes and curvatures were scaled by, and what a split gains by chance.
    """
    n_rows, n_planes = len(weights), work.totals.shape[1]
    size, total, squares = _TINY, _TINY, 0.0
    for first in range(0, len(slopes), n_rows):
        slope, curvature = slopes[first:], curvatures[first % len(curvatures) :]
        for row in range(n_rows):
            weighted = weights[row] * slope[row]
            size += abs(weighted)
            squares += weighted * slope[row]
            total += weights[row] * curvature[row]
    slope_scale, curvature_scale = FULL_SCALE / size, FULL_SCALE / total
    for output in range(len(slopes) // n_rows):
        slope, curvature = slopes[output * n_rows :], curvatures[output * n_rows % len(curvatures) :]
        amounts, kept = work.amounts[output % n_planes * n_rows :], -1 if output >= n_planes else 0
        scale = -slope_scale if kept and draw(work.random) < 0.5 else slope_scale
        for row in range(n_rows):
            high = as_int32(weights[row] * slope[row] * scale + (FULL_SCALE + 0.5)) - int(FULL_SCALE)
            # At least 1, so that a bin with rows is never taken for empty.
            low = as_int32(weights[row] * curvature[row] * curvature_scale) + 1
            amounts[row] = (amounts[row] & kept) + (high << 32) + low
    return slope_scale, curvature_scale, squares / total


@helper
def count(data: Binned, work: Workspace, n_columns: int, node: int) -> None:
    """Make the node's histograms and totals from its searched rows."""
    n_planes, size = work.totals.shape[1], work.starts[n_columns]
    rows = work.rows[work.nodes[node, START] : work.nodes[node, END]]
    for plane in range(n_planes):
        histogram = work.histograms[(work.nodes[node, SLOT] * n_planes + plane) * size :]
        amounts, total = work.amounts[plane * data.n_rows :], 0
        for position in range(len(rows)):
            amount = work.node_amounts[position] = amounts[rows[position]]
            total += amount
        work.totals[node, plane] = total
        for place in range(size):
            histogram[place] = 0
        if len(data.commonest) == n_columns:
            _count_sparse(data, work, rows, total, histogram)
        else:
            _count_dense(data, work, n_columns, rows, histogram)


@inline_helper
def _count_dense(data: Binned, work: Workspace, n_columns: int, rows: Array, histogram: Array) -> None:
    """Three columns at a time: their bins stay in the fastest cache, and their additions need not wait in turn."""
    amounts = work.node_amounts
    for index in range(0, n_columns, 3):
        first_codes, first_bins = _column(data, work, histogram, n_columns, index)
        second_codes, second_bins = _column(data, work, histogram, n_columns, index + 1)
        third_codes, third_bins = _column(data, work, histogram, n_columns, index + 2)
        for position in range(len(rows)):
            row, amount = rows[position], amounts[position]
            first, second, third = first_codes[row], second_codes[row], third_codes[row]
            first_bins[first] += amount
            second_bins[second] += amount
            third_bins[third] += amount


@inline_helper
def _column(data: Binned, work: Workspace, histogram: Array, n_columns: int, index: int) -> tuple[Array, Array]:
    """A column's codes and bins. Past the last column, the bins are spare memory, which the split search overwrites."""
    if index >= n_columns:
        spare = work.left[:] if index == n_columns else work.order[:]
        # What is left there could overflow, which is an error where the kernel runs uncompiled.
        for place in range(len(spare)):
            spare[place] = 0
        return data.by_column[:], spare
    return data.by_column[work.columns[index] * data.n_rows :], histogram[work.starts[index] :]


@inline_helper
def _count_sparse(data: Binned, work: Workspace, rows: Array, total: int, histogram: Array) -> None:
    """Each column's commonest bin gets what the others leave of the total."""
    for position in range(len(rows)):
        row, amount = rows[position], work.node_amounts[position]
        for entry in range(data.first_entry[row], data.first_entry[row + 1]):
            histogram[data.entries[unsigned(entry)]] += amount
    for column in range(len(data.commonest)):
        rest = total
        for place in range(work.starts[column], work.starts[column + 1]):
            rest -= histogram[unsigned(place)]
        histogram[work.starts[column] + data.commonest[column]] = rest


@helper
def subtract(work: Workspace, n_columns: int, parent: int, small: int, large: int) -> None:
    """The larger child has its parent's slot, and keeps what the smaller leaves of the sums."""
    size = work.totals.shape[1] * work.starts[n_columns]
    whole, part = work.histograms[work.nodes[large, SLOT] * size :], work.histograms[work.nodes[small, SLOT] * size :]
    for place in range(size):
        whole[place] -= part[place]
    for plane in range(work.totals.shape[1]):
        work.totals[large, plane] = work.totals[parent, plane] - work.totals[small, plane]
