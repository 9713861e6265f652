"""Summing up a node's rows, before its columns are searched."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import inline_helper, unsigned
from treewright.growth.exact.histograms import merge_copies
from treewright.growth.exact.records import (
    TOTAL,
    UNIT,
    ZERO,
    Data,
    Scratch,
)


@inline_helper
def sum_up_classes(
    data: Data, rows: Array, weights: Array, counts: Array, scratch: Scratch
) -> tuple[int, float, float]:
    """Count the classes, and set up sums of those present. Returns (width, real weight, weight of the others)."""
    slots, sums, n_classes = scratch.slots, scratch.sums, len(counts)
    totals = scratch.histogram
    for position in range(len(rows)):
        slots[position] = data.labels[rows[position]]
    if n_classes == 2:
        _total_two_classes(slots, weights, totals)
    else:
        spread = 3 if len(rows) > 4 * n_classes else 0
        for position in range(len(rows)):
            totals[unsigned((position & spread) * n_classes + slots[position])] += weights[position]
        if spread:
            merge_copies(totals, n_classes)
    width, size, largest = 0, 0.0, 0.0
    for label in range(n_classes):
        count = counts[label] = totals[label]
        totals[label], scratch.marks[label], scratch.cuts[unsigned(width)] = 0.0, width, label
        width, size, largest = width + (count > 0), size + count, max(largest, count)
    for slot in range(width):
        factor = data.class_weight[scratch.cuts[slot]]
        sums[ZERO * width + slot] = 0.0
        sums[TOTAL * width + slot] = counts[scratch.cuts[slot]] * factor
        sums[UNIT * width + slot] = 1 / factor
    return width, size, size - largest


@inline_helper
def _total_two_classes(labels: Array, weights: Array, totals: Array) -> None:
    """Sums that are kept in registers do not wait for memory."""
    first = second = 0.0
    for position in range(0, len(weights) - 1, 2):
        # Rows are added in pairs, which halves the wait for each sum.
        one, other = weights[unsigned(position)], weights[unsigned(position + 1)]
        one_second, other_second = one * labels[unsigned(position)], other * labels[unsigned(position + 1)]
        first, second = first + ((one - one_second) + (other - other_second)), second + (one_second + other_second)
    totals[0], totals[1] = first, second
    if len(weights) & 1:
        totals[labels[len(weights) - 1]] += weights[len(weights) - 1]


@inline_helper
def sum_up_numbers(
    data: Data, rows: Array, weights: Array, figures: Array, scratch: Scratch
) -> tuple[int, float, float]:
    """Find weight, mean and variance, and set up sums of residuals. Returns (width, weight, squared error)."""
    amounts, sums = scratch.amounts, scratch.sums
    # Measured from one of the values, equal values have exactly their own mean and no error.
    origin = data.numbers[rows[0]] if len(rows) else 0.0
    size = total = 0.0
    for position in range(len(rows)):
        amounts[position] = data.numbers[rows[position]] - origin
        size, total = size + weights[position], total + weights[position] * amounts[position]
    mean = total / size if size > 0 else 0.0
    error = above = below = 0.0
    for position in range(len(rows)):
        residual = amounts[position] - mean
        amount = residual * weights[position]
        scratch.slots[position], amounts[position] = 1 + (amount < 0), abs(amount)
        error, above, below = error + amount * residual, above + max(amount, 0.0), below - min(amount, 0.0)
    figures[0], figures[1], figures[2] = size, origin + mean, error / size if size > 0 else 0.0
    for slot in range(3):
        sums[ZERO * 3 + slot], sums[UNIT * 3 + slot] = 0.0, 1.0 if slot == 0 else 0.0
    sums[TOTAL * 3], sums[TOTAL * 3 + 1], sums[TOTAL * 3 + 2] = size, above, below
    return 3, size, error
