"""A column with too many categories for a node's rows, which ID3 splits into two sets by the builder's own search."""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper
from treewright.growth.exact.categories import search_subsets
from treewright.growth.exact.criteria import purity
from treewright.growth.exact.histograms import copy_sums, note_missing
from treewright.growth.exact.records import (
    CUT,
    ENTROPY,
    FIRST_EDGE,
    GAIN,
    KIND,
    N_CUTS,
    ROUTE,
    SUBSET_SIZE,
    TOTAL,
    ZERO,
    Context,
)
from treewright.growth.exact.sorting import POSITION_BITS, POSITION_MASK, sort_entries
from treewright.learners.incremental.id5r.records import Keys, Scratch, Split
from treewright.model.splits import LEAF, SUBSET


@helper
def search_two_sets(
    data: Keys, scratch: Scratch, column: int, n_entries: int, counts: Array, tolerance: float
) -> Split:
    """Also says in `scratch.is_listed` which of the node's keys take the first branch."""
    work, is_listed = scratch.subsets, scratch.is_listed[data.first_level[column] :]
    width, last = _sum_categories(data, scratch, column, n_entries, counts)
    n_routes = 2 if note_missing(work.sums, FIRST_EDGE, width) else 1
    context = Context(
        criterion=ENTROPY,
        width=width,
        tolerance=tolerance,
        min_leaf=tolerance,
        min_weight=tolerance,
        class_weighted=False,
        fractional=False,
        multiway=False,
        every_value=False,
        resolution=0,
        record=0,
        direction=0,
    )
    found = work.found
    found[KIND], found[GAIN], found[CUT], found[N_CUTS] = LEAF, -4 * tolerance, -1, 0
    if last - FIRST_EDGE + n_routes > 2:
        search_subsets(work, context, FIRST_EDGE + 0, last, last + 1, n_routes, work.listed, True)  # type: ignore[arg-type]
    if found[KIND] == LEAF:
        return Split(LEAF, column, math.inf, 0, n_routes == 2, 0.0, 0.0, 0.0)
    for edge in range(FIRST_EDGE + 1, last + 1):
        is_listed[work.cuts[edge]] = False
    for place in range(int(found[SUBSET_SIZE]) if found[KIND] == SUBSET else 0):
        is_listed[work.listed[place] + 1] = True
    cost = -purity(work.sums, TOTAL, ZERO, ENTROPY, width, work.logs)[0] - found[GAIN]
    return Split(int(found[KIND]), column, cost, int(found[ROUTE]), n_routes == 2, 0.0, 0.0, 0.0)


@helper
def _sum_categories(data: Keys, scratch: Scratch, column: int, n_entries: int, counts: Array) -> tuple[int, int]:
    """Make the builder's cumulative histogram, with the categories in sorted order. Returns its width and last edge."""
    sums, slots, keys, width, n_runs = scratch.subsets.sums, scratch.subsets.marks, scratch.keys, 0, 0
    for label in range(len(counts)):
        slots[label] = width
        width += counts[label] > 0
    for label in range(len(counts)):
        if counts[label] > 0:
            sums[TOTAL * width + slots[label]] = counts[label]
            sums[ZERO * width + slots[label]] = sums[FIRST_EDGE * width + slots[label]] = 0.0
    for entry in range(n_entries):
        if keys[entry] == 0:
            sums[FIRST_EDGE * width + slots[scratch.labels[entry]]] += scratch.weights[entry]
        elif entry == 0 or keys[entry] != keys[entry - 1]:
            scratch.entries[n_runs] = int(data.levels[data.first_level[column] + keys[entry]]) << POSITION_BITS | entry
            n_runs += 1
    runs, edge = scratch.entries[sort_entries(scratch.entries, n_runs, data.n_keys[column]) :], FIRST_EDGE + 0
    for run in runs[:n_runs]:
        entry, edge = run & POSITION_MASK, edge + 1
        scratch.subsets.cuts[edge] = keys[entry]
        copy_sums(sums, edge, edge - 1, width)
        while entry < n_entries and keys[entry] == scratch.subsets.cuts[edge]:
            sums[edge * width + slots[scratch.labels[entry]]] += scratch.weights[entry]
            entry += 1
    return width, edge
