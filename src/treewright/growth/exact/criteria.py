"""Purity, the scan of a cumulative histogram for its best cut, and the bound that spares most sorting."""

import math

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.records import (
    CUT,
    ENTROPY,
    GAIN,
    GINI,
    KIND,
    LEFT_WEIGHT,
    MISSING,
    N_CUTS,
    RIGHT_WEIGHT,
    ROUTE,
    SQUARED_ERROR,
    TOTAL,
    TOTAL_AND_MISSING,
    UNIT,
    ZERO,
    Context,
)
from treewright.model.splits import IS_MISSING, SPREAD, THRESHOLD

_WHOLE_NUMBERS = np.arange(1 << 14)
LOGS = frozen(_WHOLE_NUMBERS * np.log2(np.maximum(_WHOLE_NUMBERS, 1)))


@inline_helper
def x_log_x(x: float, logs: Array) -> float:
    if x < len(logs) and int(x) == x:
        return logs[unsigned(int(x))]
    return x * math.log2(x)


@inline_helper
def purity_of(terms: float, weight: float, criterion: int, logs: Array) -> float:
    if criterion == ENTROPY:
        return terms - x_log_x(weight, logs)
    return terms / weight if weight > 0 else 0.0


@inline_helper
def measure(sums: Array, upper: int, lower: int, criterion: int, width: int, logs: Array) -> tuple[float, float]:
    """The criterion's sum of terms, and the weight, of one row of `sums` less another."""
    upper, lower = upper * width, lower * width
    if criterion == SQUARED_ERROR:
        above = sums[unsigned(upper + 1)] - sums[unsigned(lower + 1)]
        below = sums[unsigned(upper + 2)] - sums[unsigned(lower + 2)]
        return (above - below) * (above - below), sums[unsigned(upper)] - sums[unsigned(lower)]
    terms = weight = 0.0
    for slot in range(width):
        # Rounding can leave a difference just below zero.
        amount = abs(sums[unsigned(upper + slot)] - sums[unsigned(lower + slot)])
        terms += amount * amount if criterion == GINI else x_log_x(amount, logs)
        weight += amount
    return terms, weight


@helper
def purity(sums: Array, upper: int, lower: int, criterion: int, width: int, logs: Array) -> tuple[float, float]:
    """The purity and the weight of one row of `sums` less another."""
    terms, weight = measure(sums, upper, lower, criterion, width, logs)
    return purity_of(terms, weight, criterion, logs), weight


@helper
def real_weight(sums: Array, upper: int, lower: int, width: int) -> float:
    """Weight without the class weights, which is what size limits count."""
    weight = 0.0
    for slot in range(width):
        weight += (sums[upper * width + slot] - sums[lower * width + slot]) * sums[UNIT * width + slot]
    return weight


@inline_helper
def _ends(route: int, n_routes: int) -> tuple[int, int]:
    """The rows that give a cut's sides as (edge - first) and (second - edge), with missing rows sent down `route`."""
    if n_routes == 1:
        return MISSING, TOTAL
    return (MISSING, TOTAL_AND_MISSING) if route else (ZERO, TOTAL)


@helper
def scan_edges(
    sums: Array, cuts: Array, found: Array, logs: Array, context: Context, base: int, last: int, n_routes: int
) -> bool:
    """Try the cut at each edge up to `last`, and record one that beats the column's best. Says if any did."""
    if context.criterion == GINI and context.width == 2:
        # Constant arguments let the compiler unroll the commonest cases.
        return _scan(sums, cuts, found, logs, context, base, last, n_routes, GINI, 2)
    if context.criterion == SQUARED_ERROR:
        return _scan(sums, cuts, found, logs, context, base, last, n_routes, SQUARED_ERROR, 3)
    if context.criterion == GINI:
        return _scan(sums, cuts, found, logs, context, base, last, n_routes, GINI, context.width)
    return _scan(sums, cuts, found, logs, context, base, last, n_routes, ENTROPY, context.width)


@inline_helper
def _scan(
    sums: Array,
    cuts: Array,
    found: Array,
    logs: Array,
    context: Context,
    base: int,
    last: int,
    n_routes: int,
    criterion: int,
    width: int,
) -> bool:
    record, tolerance = context.record, context.tolerance
    best_gain, best_cut = found[record + GAIN], found[record + CUT]
    best_route, best_left, best_right, n_cuts = -1, 0.0, 0.0, 0
    for route in range(n_routes):
        start, end = _ends(route, n_routes)
        terms, weight = measure(sums, end, start, criterion, width, logs)
        before = purity_of(terms, weight, criterion, logs)
        # With the missing rows on the left, edge 0 is the split into missing and known.
        for edge in range(base + (start != ZERO), last + 1):
            left_terms, left = measure(sums, edge, start, criterion, width, logs)
            right_terms, right = measure(sums, end, edge, criterion, width, logs)
            if not is_allowed(sums, context, edge, start, end, left, right):
                continue
            n_cuts += 1
            gain = (
                purity_of(left_terms, left, criterion, logs) + purity_of(right_terms, right, criterion, logs) - before
            )
            if is_better(gain, cuts[edge], best_gain, best_cut, tolerance):
                if context.direction and cuts[edge] and context.direction * _rise(sums, edge, start, end, width) < 0:
                    continue
                best_gain, best_cut, best_route, best_left, best_right = gain, float(cuts[edge]), route, left, right
    found[record + N_CUTS] += n_cuts
    if best_route >= 0:
        record_cut(found, context, n_routes, best_gain, best_cut, best_route, best_left, best_right)
    return best_route >= 0


@inline_helper
def is_allowed(sums: Array, context: Context, edge: int, start: int, end: int, left: float, right: float) -> bool:
    """Whether both sides of a cut, which have these weights, are large enough."""
    if left < context.min_weight or right < context.min_weight:
        return False
    return not context.class_weighted or (
        min(real_weight(sums, edge, start, context.width), real_weight(sums, end, edge, context.width))
        >= context.min_leaf
    )


@inline_helper
def is_better(gain: float, cut: int, best_gain: float, best_cut: float, tolerance: float) -> bool:
    """A tie goes to the lower cut."""
    return gain >= best_gain - tolerance and (gain > best_gain + tolerance or cut < best_cut)


@inline_helper
def record_cut(
    found: Array, context: Context, n_routes: int, gain: float, cut: float, route: int, left: float, right: float
) -> None:
    record = context.record
    if context.fractional:
        route = SPREAD
    elif n_routes == 1:
        route = 0 if left >= right else 1
    found[record + GAIN], found[record + CUT] = gain, cut
    found[record + KIND] = THRESHOLD if cut > 0 else IS_MISSING
    found[record + ROUTE] = route if cut > 0 else 1
    found[record + LEFT_WEIGHT], found[record + RIGHT_WEIGHT] = left, right


@helper
def _rise(sums: Array, edge: int, start: int, end: int, width: int) -> float:
    """Positive if the right side has the higher mean, or share of the second of two classes."""
    edge, start, end = edge * width, start * width, end * width
    left, right = sums[edge + 1] - sums[start + 1], sums[end + 1] - sums[edge + 1]
    if width == 3:
        left, right = left - sums[edge + 2] + sums[start + 2], right - sums[end + 2] + sums[edge + 2]
    return right * (sums[edge] - sums[start]) - left * (sums[end] - sums[edge])


@inline_helper
def may_hide_gain(
    sums: Array, logs: Array, context: Context, edge: int, n_routes: int, wanted: float, criterion: int, width: int
) -> bool:
    """Whether some cut among the rows that `edge` adds could reach the purity `wanted`."""
    for route in range(n_routes):
        start, end = _ends(route, n_routes)
        left_terms, left = measure(sums, edge - 1, start, criterion, width, logs)
        right_terms, right = measure(sums, end, edge, criterion, width, logs)
        if criterion == SQUARED_ERROR:
            bound = _regression_bound(sums, edge, start, end, left, right)
        else:
            bound = _class_bound(sums, logs, edge, start, end, left_terms, left, right_terms, right, criterion, width)
        if bound >= wanted - context.tolerance:
            return True
    return False


@inline_helper
def _class_bound(
    sums: Array,
    logs: Array,
    edge: int,
    start: int,
    end: int,
    left_terms: float,
    left: float,
    right_terms: float,
    right: float,
    criterion: int,
    width: int,
) -> float:
    """Purity is convex, so adding m classes at once gives at most the mean of adding each alone, m times over.

    Each class then goes to whichever side gains more from it.
    """
    here, below = edge * width, (edge - 1) * width
    n_present = 0
    for slot in range(width):
        n_present += sums[unsigned(here + slot)] > sums[unsigned(below + slot)]
    left_alone, right_alone = (
        purity_of(left_terms, left, criterion, logs),
        purity_of(right_terms, right, criterion, logs),
    )
    rise = 0.0
    for slot in range(width):
        added = n_present * (sums[unsigned(here + slot)] - sums[unsigned(below + slot)])
        on_left = abs(sums[unsigned(below + slot)] - sums[unsigned(start * width + slot)])
        on_right = abs(sums[unsigned(end * width + slot)] - sums[unsigned(here + slot)])
        if criterion == GINI:
            more_left, more_right = added * (2 * on_left + added), added * (2 * on_right + added)
        else:
            more_left = x_log_x(on_left + added, logs) - x_log_x(on_left, logs)
            more_right = x_log_x(on_right + added, logs) - x_log_x(on_right, logs)
        rise += max(
            purity_of(left_terms + more_left, left + added, criterion, logs) - left_alone,
            purity_of(right_terms + more_right, right + added, criterion, logs) - right_alone,
        )
    return left_alone + right_alone + rise / max(n_present, 1)


@inline_helper
def _regression_bound(sums: Array, edge: int, start: int, end: int, left: float, right: float) -> float:
    """The left side's sum lies between taking every low residual and every high one, its weight between the edges.

    Purity is convex in both, so a corner of that box bounds it.
    """
    if left <= 0 or right <= 0:
        return math.inf
    here, below, start, end = 3 * edge, 3 * edge - 3, 3 * start, 3 * end
    inside = sums[here] - sums[below]
    whole = sums[end + 1] - sums[start + 1] - sums[end + 2] + sums[start + 2]
    bound = 0.0
    for high in range(2):
        total = sums[below + 3 * high + 1] - sums[start + 1] - sums[here - 3 * high + 2] + sums[start + 2]
        rest = whole - total
        bound = max(bound, total * total / left + rest * rest / (right + inside))
        bound = max(bound, total * total / (left + inside) + rest * rest / right)
    return bound
