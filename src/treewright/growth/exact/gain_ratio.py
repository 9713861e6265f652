"""C4.5's rules for choosing a split."""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.criteria import is_allowed, purity, x_log_x
from treewright.growth.exact.histograms import bin_of
from treewright.growth.exact.records import (
    BRANCH_TERMS,
    FIRST_EDGE,
    FOUND_SIZE,
    GAIN,
    KIND,
    LEFT_WEIGHT,
    MISSING,
    N_CUTS,
    RIGHT_WEIGHT,
    TOTAL,
    ZERO,
    Context,
    Data,
    Policy,
    Scratch,
)
from treewright.model.splits import LEAF, MULTIWAY, THRESHOLD

# Gains and sizes this close are tied.
C45_TOLERANCE = 1e-6


@inline_helper
def c45_min_leaf(keys: Array, weights: Array, n_classes: int) -> float:
    """The least weight on either side of a threshold: a tenth of the known rows for each class, up to 25."""
    known = 0.0
    for position in range(len(keys)):
        known += weights[position] if keys[position] else 0.0
        if known >= 250.0 * n_classes:
            return 25.0
    return 0.1 * known / n_classes


@helper
def mark_outer_bins(scratch: Scratch, context: Context, last: int, lowest: int, shift: int) -> None:
    """Mark the bins at each end, where some cut leaves a side too small. Every cut in the others is allowed."""
    sums, criterion, width = scratch.sums, context.criterion, context.width
    for step in range(-1, 2, 2):
        for edge in range(FIRST_EDGE + 1, last + 1) if step > 0 else range(last, FIRST_EDGE, -1):
            scratch.marks[bin_of(scratch.cuts[edge], lowest, shift)] = edge - 1
            inner = edge if step > 0 else edge - 1
            left = purity(sums, inner, MISSING, criterion, width, scratch.logs)[1]
            right = purity(sums, TOTAL, inner, criterion, width, scratch.logs)[1]
            if is_allowed(sums, context, inner, MISSING, TOTAL, left, right):
                break


@helper
def count_unmarked_values(scratch: Scratch, keys: Array, lowest: int, shift: int) -> int:
    """The distinct values in bins that were not sorted. Each stands for a cut that C4.5 would have tried."""
    seen, count = scratch.seen, 0
    seen[0] = 1
    for position in range(len(keys)):
        key = keys[position]
        count += (seen[unsigned(key)] == 0) & (scratch.marks[unsigned(bin_of(key, lowest, shift))] < 0)
        seen[unsigned(key)] = 1
    for position in range(len(keys)):
        seen[unsigned(keys[position])] = 0
    return count


@inline_helper
def note_gain_ratio(scratch: Scratch, context: Context, weight: float) -> None:
    """Charge a threshold for the cuts that were tried, and turn the record's BRANCH_TERMS into split information."""
    found, record, logs = scratch.found, context.record, scratch.logs
    if found[record + KIND] != MULTIWAY:
        found[record + BRANCH_TERMS] = x_log_x(found[record + LEFT_WEIGHT], logs) + x_log_x(
            found[record + RIGHT_WEIGHT], logs
        )
    if found[record + KIND] == THRESHOLD:
        found[record + GAIN] -= math.log2(found[record + N_CUTS])
        if found[record + GAIN] <= context.tolerance:
            found[record + KIND] = LEAF
    missing = purity(scratch.sums, MISSING, ZERO, context.criterion, context.width, logs)[1]
    found[record + BRANCH_TERMS] = x_log_x(weight, logs) - found[record + BRANCH_TERMS] - x_log_x(missing, logs)


@inline_helper
def highest_ratio(data: Data, policy: Policy, found: Array, columns: Array, weight: float) -> int:
    """C4.5's choice: the highest gain ratio among the columns whose gain is at least about average."""
    total, n_averaged = 0.0, 0
    for column in columns:
        few_categories = data.first_category[column + 1] - data.first_category[column] < policy.many_categories
        if found[column * FOUND_SIZE + KIND] != LEAF and few_categories:
            total, n_averaged = total + found[column * FOUND_SIZE + GAIN], n_averaged + 1
    best, best_ratio = -1, 0.0
    for column in columns:
        record = column * FOUND_SIZE
        if n_averaged and found[record + KIND] != LEAF and found[record + BRANCH_TERMS] > C45_TOLERANCE:
            ratio = found[record + GAIN] / found[record + BRANCH_TERMS]
            enough = max(total / n_averaged - 1e-3 * weight, policy.min_gain)
            if found[record + GAIN] >= enough and ratio > best_ratio + C45_TOLERANCE:
                best, best_ratio = column, ratio
    return best
