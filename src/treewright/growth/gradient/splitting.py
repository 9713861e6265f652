"""A node's best split, from its histograms.

A split's gain is twice the fall in loss that a Newton step on each side would bring, beyond one step for the node.
"""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.gradient.binning import MOST_BINS, Binned
from treewright.growth.gradient.records import (
    BY_SETS,
    COLUMN,
    CUT,
    GAIN,
    HIGH,
    LOW,
    MIDDLE,
    MISSING_LEFT,
    SLOT,
    Limits,
    Workspace,
    curvature_of,
    slope_of,
)


@inline_helper
def try_column(data: Binned, work: Workspace, limits: Limits, size: int, node: int, index: int) -> None:
    """Make the best split on `work.columns[index]` the node's, if it beats the best so far."""
    column, order, n_planes = work.columns[index], work.order, work.totals.shape[1]
    bins = work.histograms[work.nodes[node, SLOT] * n_planes * size + work.starts[index] :]
    missing, n_filled = data.n_bins[column] - 1, 0
    for place in range(missing + 1):
        order[unsigned(n_filled)] = place
        n_filled += bins[place] != 0
    if n_filled < 2:
        return
    by_sets, charge, total = data.nominal[column] and not work.directions[column], 0.0, 0.0
    if by_sets:
        _sort_categories(work, bins, size, node, n_filled, limits.l2 + limits.least_weight)
        charge = limits.category_charge * (n_filled - 2)
    for plane in range(n_planes):
        total += curvature_of(work.totals[node, plane])
    bounded = work.directions[column] != 0 or work.figures[node, HIGH] - work.figures[node, LOW] < 1e300

    # Missing values come last in the order. A second round puts them first.
    has_missing = bins[missing] != 0
    for missing_first in range(2 if has_missing and not by_sets else 1):
        n_cuts = n_filled - 1 - missing_first
        _score_cuts(work, bins, size, node, n_cuts, missing if missing_first else -1, limits.l2)
        best, best_cut, middle = max(work.figures[node, GAIN], limits.least_gain) + charge, -1, 0.0
        # Most columns have no better cut, and counting them takes vector instructions where searching cannot.
        n_better = 0
        for cut in range(n_cuts):
            n_better += work.gains[cut] > best
        for cut in range(n_cuts if n_better else 0):
            gain = work.gains[cut]
            if gain > best and limits.least_weight <= work.curvatures[cut] <= total - limits.least_weight:
                border = 0.0
                if bounded:
                    direction = 0 if order[cut + 1] == missing else work.directions[column]
                    gain, border = _within_bounds(work, node, cut, direction, limits.l2)
                if gain > best:
                    best, best_cut, middle = gain, cut, border
        if best_cut < 0:
            continue
        work.figures[node, GAIN], work.figures[node, MIDDLE], work.nodes[node, COLUMN] = best - charge, middle, column
        # What none of the node's rows shows the way for follows the heavier side.
        heavier = 2 * work.curvatures[best_cut] >= total
        work.nodes[node, MISSING_LEFT] = missing_first if has_missing else heavier
        if by_sets:
            work.nodes[node, CUT], sides = BY_SETS, work.sides[node * MOST_BINS :]
            for place in range(missing + 1):
                sides[place] = heavier
            for rank in range(n_filled):
                sides[order[rank]] = rank <= best_cut
        elif order[best_cut + 1] == missing:
            work.nodes[node, CUT] = missing - 1
        else:
            work.nodes[node, CUT] = (order[best_cut] + order[best_cut + 1] - 1) // 2


@inline_helper
def _score_cuts(work: Workspace, bins: Array, size: int, node: int, n_cuts: int, first: int, l2: float) -> None:
    """The gain and the left side's curvature after each bin of the order. Bin `first`, unless -1, is on the left."""
    for plane in range(work.totals.shape[1]):
        sums = bins[plane * size :]
        running = sums[first] if first >= 0 else 0
        for cut in range(n_cuts):
            running += sums[unsigned(work.order[cut])]
            work.left[cut] = running
        total = curvature_of(work.totals[node, plane])
        mean = slope_of(work.totals[node, plane]) / total
        for cut in range(n_cuts):
            left = curvature_of(work.left[cut])
            excess = slope_of(work.left[cut]) - mean * left
            gain = excess * excess * (total + 2 * l2) / ((left + l2) * (total - left + l2))
            work.gains[cut] = work.gains[cut] + gain if plane else gain
            work.curvatures[cut] = work.curvatures[cut] + left if plane else left


@inline_helper
def _within_bounds(work: Workspace, node: int, cut: int, direction: int, l2: float) -> tuple[float, float]:
    """For one plane: the gain once both sides' values keep the node's bounds, and the value halfway between them."""
    low, high, right = work.figures[node, LOW], work.figures[node, HIGH], work.totals[node, 0] - work.left[cut]
    left_weight, right_weight = curvature_of(work.left[cut]) + l2, curvature_of(right) + l2
    left_value = min(max(slope_of(work.left[cut]) / left_weight, low), high)
    rise = min(max(slope_of(right) / right_weight, low), high) - left_value
    gain = min(work.gains[cut], rise * rise * left_weight * right_weight / (left_weight + right_weight))
    return 0.0 if rise * direction < 0 else gain, min(max(left_value + rise / 2, low), high)


@helper
def _sort_categories(work: Workspace, bins: Array, size: int, node: int, n_filled: int, smoothing: float) -> None:
    """Order the bins by their smoothed step, in the plane that tells them apart best."""
    order, keys, widest, chosen = work.order, work.gains, -1.0, 0
    for plane in range(work.totals.shape[1] if work.totals.shape[1] > 1 else 0):
        mean, spread = slope_of(work.totals[node, plane]) / curvature_of(work.totals[node, plane]), 0.0
        for rank in range(n_filled):
            amount = bins[plane * size + order[rank]]
            excess = slope_of(amount) - mean * curvature_of(amount)
            spread += excess * excess / (curvature_of(amount) + smoothing)
        if spread > widest:
            widest, chosen = spread, plane
    mean = slope_of(work.totals[node, chosen]) / curvature_of(work.totals[node, chosen])
    for rank in range(n_filled):
        place, position = order[rank], rank
        amount = bins[unsigned(chosen * size + place)]
        key = (slope_of(amount) - mean * curvature_of(amount)) / (curvature_of(amount) + smoothing)
        while position and keys[unsigned(position - 1)] > key:
            order[unsigned(position)] = order[unsigned(position - 1)]
            keys[unsigned(position)] = keys[unsigned(position - 1)]
            position -= 1
        order[unsigned(position)], keys[unsigned(position)] = place, key
