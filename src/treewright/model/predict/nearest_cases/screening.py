"""Lower bounds on a row's Gower distance to many cases at once, in 16-bit whole numbers.

A number is *coded* as one of `n_levels` equal steps over its range, and a category as its own code. A *tile* holds the
codes of `LANES` cases, a column at a time, so that the compiler can compare many with one instruction. A *total* is a
sum of differences in steps. It exceeds the true sum by at most one step for each number. One that overflows only gets
smaller, and so is still a lower bound.
"""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, uncompiled_as, unsigned

LANES = 64
MOST_LEVELS, MISSING, LARGEST_TOTAL = (1 << 14) - 1, (1 << 15) - 1, (1 << 16) - 1
# Complete columns are compared this many at a time.
UNROLLED = 8
# A query has four runs, of one entry for each column. After the row's codes comes how a gap between codes counts: up to
# REACH, and times FACTOR. A case's missing value counts as IF_MISSING.
CODE, REACH, FACTOR, IF_MISSING, QUERY_SIZE = range(5)


class Coding(NamedTuple):
    """The columns of a tile. First come the complete ones: numbers that every case has."""

    # Each one's place among the table's columns, or -1 for the zeros that pad the complete ones.
    columns: Array
    is_category: Array
    n_complete: int
    n_levels: int


@uncompiled_as(lambda value: value)
def _short(value: int) -> int:
    """Tell the compiler that a value has 16 bits, where Numba would make it 64."""
    return np.int16(value)  # type: ignore[return-value]


@uncompiled_as(lambda value: value)
def _unsigned_short(value: int) -> int:
    return np.uint16(value)  # type: ignore[return-value]


@inline_helper
def code_of(x: float, is_category: bool, n_levels: int) -> int:
    """Clipping a number to its range, or giving two categories one code, can only lower a total."""
    if x != x:
        return MISSING
    return int(x) & MOST_LEVELS if is_category else int(min(max(x, 0.0), 1.0) * n_levels)


@helper
def prepare_query(coding: Coding, rows: Array, row: int, usual: Array, query: Array) -> int:
    """Fill `query` for a scaled row. Returns the sum of its codes in the complete columns, or -1 if it lacks one."""
    width, total, is_complete = len(coding.columns), 0, True
    for place in range(width):
        column, is_category = coding.columns[place], coding.is_category[place]
        code = code_of(rows[row, column], is_category, coding.n_levels) if column >= 0 else 0
        steps = int(min(usual[column], 1.0) * coding.n_levels) if len(usual) else 0
        if code == MISSING:
            reach, factor, steps = 1, steps, 0
        else:
            reach, factor = (1, coding.n_levels) if is_category else (coding.n_levels, 1)
        query[place], query[REACH * width + place] = code, reach
        query[FACTOR * width + place], query[IF_MISSING * width + place] = factor, steps
        if place < coding.n_complete:
            total, is_complete = total + code, is_complete and code != MISSING
    return total if is_complete else -1


@inline_helper
def _add_gaps(lows: Array, highs: Array, query: Array, first: int, totals: Array) -> None:
    """Add the least difference to any code from low to high, for each column from `first` on."""
    width = len(query) // QUERY_SIZE
    for place in range(first, width):
        code, reach = query[unsigned(place)], query[unsigned(REACH * width + place)]
        factor, if_missing = query[unsigned(FACTOR * width + place)], query[unsigned(IF_MISSING * width + place)]
        for lane in range(LANES):
            low, high = lows[unsigned(place * LANES + lane)], highs[unsigned(place * LANES + lane)]
            gap = _short(min(_short(max(low, code) - min(high, code)), reach) * factor)
            totals[lane] = (totals[lane] + (min(gap, if_missing) if high == MISSING else gap)) & LARGEST_TOTAL


@helper
def bound_boxes(lows: Array, highs: Array, tile: int, query: Array, totals: Array) -> None:
    """For each lane of a tile of boxes, a total that no case in the box is below."""
    for lane in range(LANES):
        totals[lane] = 0
    start = tile * (len(query) // QUERY_SIZE) * LANES
    _add_gaps(lows[start:], highs[start:], query, 0, totals)


@inline_helper
def screen_cases(tile: Array, sums: Array, query: Array, query_sum: int, n_complete: int, totals: Array) -> None:
    """Find each case's total. `sums` are those of the cases' complete columns."""
    if query_sum < 0:
        n_complete = 0
    for lane in range(LANES):
        totals[lane] = (sums[lane] + query_sum) & LARGEST_TOTAL if n_complete else 0
    # |a - b| is a + b - 2 min(a, b), which leaves two instructions for each difference.
    for turn in range(n_complete // UNROLLED):
        at = turn * UNROLLED
        a, b, c, d = query[unsigned(at)], query[unsigned(at + 1)], query[unsigned(at + 2)], query[unsigned(at + 3)]
        e, f, g, h = query[unsigned(at + 4)], query[unsigned(at + 5)], query[unsigned(at + 6)], query[unsigned(at + 7)]
        for lane in range(LANES):
            cell = at * LANES + lane
            shared = min(tile[unsigned(cell)], a) + min(tile[unsigned(cell + LANES)], b)
            shared += min(tile[unsigned(cell + 2 * LANES)], c) + min(tile[unsigned(cell + 3 * LANES)], d)
            shared += min(tile[unsigned(cell + 4 * LANES)], e) + min(tile[unsigned(cell + 5 * LANES)], f)
            shared += min(tile[unsigned(cell + 6 * LANES)], g) + min(tile[unsigned(cell + 7 * LANES)], h)
            totals[lane] = (totals[lane] - 2 * shared) & LARGEST_TOTAL
    _add_gaps(tile, tile, query, n_complete, totals)


@inline_helper
def least_from(totals: Array, floor: int) -> int:
    """The least total that is at least `floor`, or else more than LARGEST_TOTAL. Lower ones wrap around."""
    least = _unsigned_short(LARGEST_TOTAL)
    for lane in range(LANES):
        excess = _unsigned_short((totals[lane] - floor) & LARGEST_TOTAL)
        least = excess if excess < least else least
    return floor + least
