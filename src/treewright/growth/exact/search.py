"""The best split of one column in one node: exact, at about the cost of a histogram.

Rows are counted into bins over the node's own range of ranks, and the bins' edges are scored. Only bins that
could hide a better cut are then sorted. A column with few values needs no sorting, and a small node no bins.
"""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.categories import search_multiway, search_subsets
from treewright.growth.exact.criteria import may_hide_gain, purity, scan_edges
from treewright.growth.exact.gain_ratio import count_unmarked_values, mark_outer_bins
from treewright.growth.exact.histograms import (
    accumulate_histogram,
    accumulate_sorted,
    add_row,
    bin_of,
    copy_sums,
    count_by_bin,
    note_missing,
)
from treewright.growth.exact.keys import key_range
from treewright.growth.exact.many_classes import sweep_sorted
from treewright.growth.exact.records import (
    FIRST_EDGE,
    GAIN,
    GINI,
    MISSING,
    N_CUTS,
    SQUARED_ERROR,
    TOTAL,
    ZERO,
    Context,
    Policy,
    Scratch,
)
from treewright.growth.exact.sorting import POSITION_BITS, sort_entries

MOST_BINS = 1024
_FEW_ROWS = 24
_ONE_BIN = 32
# Sorting and sweeping a row costs about as much as this many classes at one edge of a histogram.
_SWEEP_COST, _MANY_CLASSES = 4, 8


@inline_helper
def search_column(
    keys: Array,
    n_ranks: int,
    subset: Array,
    weights: Array,
    amounts: Array,
    policy: Policy,
    context: Context,
    scratch: Scratch,
) -> int:
    """Record the column's best split in `found`, if it beats the gain there. `subset` has room for its categories.

    Returns the number of categories in the node, or the span of its ranks: 1 if the column is constant.
    """
    sums, cuts, slots, found = scratch.sums, scratch.cuts, scratch.slots, scratch.found
    n_rows, width, regression = len(keys), context.width, context.criterion == SQUARED_ERROR
    nominal = len(subset) > 0
    base, other = FIRST_EDGE + 0, FIRST_EDGE + scratch.n_edges
    lowest, highest = key_range(keys)
    if highest == 0:
        return 1
    sweeps = (
        width >= _MANY_CLASSES and not nominal and _sweep_is_quicker(n_ranks, width, context.resolution, policy.exact)
    )
    if sweeps:
        shift = _ONE_BIN + 0
    elif n_ranks < min(context.resolution + 16, scratch.n_edges - 1):
        shift = 0
    else:
        every_value = nominal or context.every_value
        shift = _bin_shift(highest - lowest, context.resolution, scratch.n_edges, every_value, policy.exact)

    n_entries = n_bin_cuts = 0
    if shift < _ONE_BIN:
        n_bins = bin_of(highest, lowest, shift)
        count_by_bin(scratch, keys, lowest, shift, n_bins, amounts, weights, width, regression)
        last = accumulate_histogram(scratch.histogram, sums, cuts, width, base, n_bins, lowest, shift)
    else:
        last, cuts[base], scratch.marks[1] = base, 0, base
        copy_sums(sums, base, ZERO, width)
        for position in range(n_rows):
            if keys[position]:
                scratch.entries[n_entries] = (keys[position] - lowest) << POSITION_BITS | position
                n_entries += 1
            else:
                add_row(sums, base * width, slots, amounts, weights, position, regression)
    n_routes = 2 if note_missing(sums, base, width) and not policy.fractional else 1
    n_values = highest - lowest + 1
    if shift == 0:
        n_values = cuts[last] - cuts[base + 1] + 1 if last > base else 0
    if (shift == 0 or sweeps) and n_values + n_routes <= 2:
        return 1

    if last > base and not nominal:
        scan_edges(sums, cuts, found, scratch.logs, context, base, last - 1, n_routes)
        if shift and policy.exact:
            wanted = found[context.record + GAIN]
            if policy.gain_ratio:
                # C4.5 drops a column that gains less than the logarithm of its cuts, which are at least these.
                n_bin_cuts, found[context.record + N_CUTS] = max(int(found[context.record + N_CUTS]), 1), 0
                wanted = max(wanted, math.log2(n_bin_cuts))
            marked = _mark_bins(sums, cuts, scratch.marks, scratch.logs, context, last, n_routes, wanted, lowest, shift)
            if policy.gain_ratio:
                mark_outer_bins(scratch, context, last, lowest, shift)
            if marked or policy.gain_ratio:
                for position in range(n_rows):
                    scratch.entries[unsigned(n_entries)] = (keys[position] - lowest) << POSITION_BITS | position
                    n_entries += scratch.marks[unsigned(bin_of(keys[position], lowest, shift))] >= 0

    if n_entries:
        first = sort_entries(scratch.entries, n_entries, highest - lowest)
        entries = scratch.entries[first : first + n_entries]
        if sweeps:
            sweep_sorted(entries, lowest, amounts, weights, n_routes, context, scratch)
            return n_values + n_routes - 1
        base, other, last = other, base, base
        # There is room for so many edges; more are scanned in parts, each starting where the last ended.
        while len(entries):
            copy_sums(sums, base, last, width)
            cuts[base] = cuts[last]
            last, n_used = accumulate_sorted(
                entries,
                slots,
                amounts,
                weights,
                regression,
                sums,
                cuts,
                scratch.marks,
                width,
                base,
                scratch.n_edges,
                lowest,
                shift,
            )
            entries = entries[n_used:]
            if not nominal:
                final = last - (cuts[last] == highest)
                scan_edges(sums, cuts, found, scratch.logs, context, base, final, n_routes)

    if n_bin_cuts and found[context.record + GAIN] > math.log2(n_bin_cuts):
        found[context.record + N_CUTS] += count_unmarked_values(scratch, keys, lowest, shift)
    elif n_bin_cuts:
        found[context.record + N_CUTS] = n_bin_cuts
    if nominal:
        n_values = last - base
        found[context.record + N_CUTS] = 0
        if context.multiway:
            search_multiway(sums, cuts, found, scratch.logs, context, base, last, n_routes)
        elif not (policy.multiway and policy.gain_ratio):
            search_subsets(scratch, context, base, last, other, n_routes, subset, policy.exact)
    return n_values + n_routes - 1


@inline_helper
def _sweep_is_quicker(n_ranks: int, width: int, n_rows: int, exact: bool) -> bool:
    n_edges = min(float(n_ranks), (8 if exact else 3) * math.sqrt(n_rows))
    return width * n_edges > _SWEEP_COST * n_rows


@inline_helper
def _bin_shift(span: int, n_rows: int, n_edges: int, every_value: bool, exact: bool) -> int:
    """How many low bits of a rank to ignore: none, some, or all, which leaves everything to the sort."""
    if span < min(n_rows + 8, n_edges - 2) and (every_value or span < MOST_BINS // 4):
        return 0
    if every_value or n_rows <= (_FEW_ROWS if exact else _FEW_ROWS // 3):
        return _ONE_BIN
    # This balances the cost of scoring bins against that of sorting the few that are marked.
    n_bins, shift = min(int((3 if exact else 5) * math.sqrt(n_rows)), MOST_BINS), 0
    while span >> shift >= n_bins:
        shift += 1
    return shift


@helper
def _mark_bins(
    sums: Array,
    cuts: Array,
    marks: Array,
    logs: Array,
    context: Context,
    last: int,
    n_routes: int,
    gain: float,
    lowest: int,
    shift: int,
) -> bool:
    """Mark each bin that could hide a cut with this gain by the edge before it, and the others by -1."""
    criterion, width = context.criterion, context.width
    wanted = gain + purity(sums, TOTAL, ZERO if n_routes == 2 else MISSING, criterion, width, logs)[0]
    marks[0], any_marked = -1, False
    for edge in range(FIRST_EDGE + 1, last + 1):
        if criterion == GINI and width == 2:
            marked = may_hide_gain(sums, logs, context, edge, n_routes, wanted, GINI, 2)
        elif criterion == SQUARED_ERROR:
            marked = may_hide_gain(sums, logs, context, edge, n_routes, wanted, SQUARED_ERROR, 3)
        else:
            marked = may_hide_gain(sums, logs, context, edge, n_routes, wanted, criterion, width)
        marks[unsigned(bin_of(cuts[edge], lowest, shift))] = edge - 1 if marked else -1
        any_marked |= marked
    return any_marked
