"""The kernel that finds the nearest cases by Gower's distance. Only cases that pass screening are measured."""

import math
from typing import NamedTuple

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, kernel, unsigned
from treewright.model.predict.nearest_cases.neighbours import TIED, Neighbours, drop_displaced, offer
from treewright.model.predict.nearest_cases.screening import (
    LANES,
    LARGEST_TOTAL,
    Coding,
    bound_boxes,
    least_from,
    prepare_query,
    screen_cases,
)

# What is kept for each row of a batch. LIMIT is the greatest total that a case among its nearest could have.
ROW, QUERY_SUM, LIMIT, HOME, N_OFFERED, N_COMPARED, STATE_SIZE = range(7)
_OVERFLOWED = -1


class Tiles(NamedTuple):
    """Similar cases make a block of one tile, and `LANES` blocks a group. A box is the range of each column in one."""

    scaled: Array  # (cases, columns)
    order: Array  # the case in each lane of each block
    blocks: Array
    sums: Array  # of each case's complete columns, in that order
    block_lows: Array  # a tile for each group
    block_highs: Array
    group_lows: Array
    group_highs: Array
    n_blocks: int
    n_groups: int
    n_numbers: int


class Batch(NamedTuple):
    """Rows that are searched together, so that each block is read from memory once for them all.

    The first arrays have a part for each row, of the size given below or in the comment.
    """

    state: Array  # (rows, STATE_SIZE)
    queries: Array
    group_bounds: Array
    block_bounds: Array  # LANES
    nearest: Array  # k
    cases: Array  # room
    distances: Array  # room
    totals: Array
    active: Array
    query_size: int
    n_group_lanes: int
    k: int
    room: int


@kernel
def nearest_by_gower(coding: Coding, tiles: Tiles, usual: Array, rows: Array, batch: Batch, found: Neighbours) -> int:
    """Returns the number of rows done. It stops at one whose ties do not fit in its part of `batch`, or in `found`."""
    end = 0
    for first in range(0, len(rows), len(batch.state)):
        n_rows = min(len(batch.state), len(rows) - first)
        for own in range(n_rows):
            batch.state[own, ROW] = first + own
            _search_home(coding, tiles, usual, rows, batch, own)
        for group in range(tiles.n_groups):
            _search_group(coding, tiles, usual, rows, batch, n_rows, group)
        for own in range(n_rows):
            cases, distances = batch.cases[own * batch.room :], batch.distances[own * batch.room :]
            count = drop_displaced(cases, distances, 0, batch.state[own, N_OFFERED], batch.nearest[own * batch.k])
            if batch.state[own, LIMIT] == _OVERFLOWED or end + count > len(found.cases):
                return first + own
            for place in range(count):
                found.cases[end + place], found.distances[end + place] = cases[place], distances[place]
            end = found.ends[first + own] = end + count
    return len(rows)


@helper
def _search_home(coding: Coding, tiles: Tiles, usual: Array, rows: Array, batch: Batch, own: int) -> None:
    """Start a row on its likeliest group, outwards from the likeliest block, so that the rest meet a tight limit."""
    state, row = batch.state, batch.state[own, ROW]
    query = batch.queries[own * batch.query_size : (own + 1) * batch.query_size]
    state[own, QUERY_SUM] = prepare_query(coding, rows, row, usual, query)
    state[own, LIMIT], state[own, N_OFFERED], state[own, N_COMPARED] = LARGEST_TOTAL, 0, len(usual)
    for column in range(0 if len(usual) else rows.shape[1]):
        state[own, N_COMPARED] += rows[row, column] == rows[row, column]
    for place in range(own * batch.k, (own + 1) * batch.k):
        batch.nearest[place] = math.inf

    bounds = batch.group_bounds[own * batch.n_group_lanes :]
    bounds[0] = 0
    for tile in range(batch.n_group_lanes // LANES if tiles.n_groups > 1 else 0):
        bound_boxes(tiles.group_lows, tiles.group_highs, tile, query, bounds[tile * LANES :])
    home = state[own, HOME] = _least(bounds[: tiles.n_groups])
    bound_boxes(tiles.block_lows, tiles.block_highs, home, query, batch.block_bounds)
    bounds = batch.block_bounds[: min(LANES, tiles.n_blocks - home * LANES)]
    likeliest = _least(bounds)
    for turn in range(LANES):
        lane = likeliest ^ turn
        if lane < len(bounds) and bounds[unsigned(lane)] <= state[own, LIMIT]:
            _search_block(coding, tiles, usual, rows, batch, own, home * LANES + lane)


@inline_helper
def _least(bounds: Array) -> int:
    best, least = 0, bounds[0]
    for place in range(len(bounds)):
        if bounds[place] < least:
            best, least = place, bounds[place]
    return best


@inline_helper
def _search_group(
    coding: Coding, tiles: Tiles, usual: Array, rows: Array, batch: Batch, n_rows: int, group: int
) -> None:
    state, n_active = batch.state, 0
    for own in range(n_rows):
        if batch.group_bounds[unsigned(own * batch.n_group_lanes + group)] <= state[own, LIMIT]:
            batch.active[n_active] = own
            n_active += group != state[own, HOME]
    for own in batch.active[:n_active]:
        query = batch.queries[own * batch.query_size : (own + 1) * batch.query_size]
        bound_boxes(tiles.block_lows, tiles.block_highs, group, query, batch.block_bounds[own * LANES :])
    for lane in range(min(LANES, tiles.n_blocks - group * LANES) if n_active else 0):
        for own in batch.active[:n_active]:
            if batch.block_bounds[unsigned(own * LANES + lane)] <= state[unsigned(own), LIMIT]:
                _search_block(coding, tiles, usual, rows, batch, own, group * LANES + lane)


@inline_helper
def _search_block(coding: Coding, tiles: Tiles, usual: Array, rows: Array, batch: Batch, own: int, block: int) -> None:
    query, query_sum = batch.queries[own * batch.query_size : (own + 1) * batch.query_size], batch.state[own, QUERY_SUM]
    tile, sums = tiles.blocks[block * len(coding.columns) * LANES :], tiles.sums[block * LANES :]
    screen_cases(tile, sums, query, query_sum, coding.n_complete, batch.totals)
    if least_from(batch.totals, 0) <= batch.state[own, LIMIT]:
        _measure_block(coding, tiles, usual, rows, batch, own, tiles.order[block * LANES : (block + 1) * LANES])


@helper
def _measure_block(
    coding: Coding, tiles: Tiles, usual: Array, rows: Array, batch: Batch, own: int, block: Array
) -> None:
    """Offer the cases whose totals are within the row's limit. Taking the least first tightens that soonest."""
    state, nearest = batch.state, batch.nearest[own * batch.k : (own + 1) * batch.k]
    cases, distances = batch.cases[own * batch.room :], batch.distances[own * batch.room :]
    limit, end, scale = state[own, LIMIT], state[own, N_OFFERED], max(state[own, N_COMPARED], 1) * coding.n_levels
    total = least_from(batch.totals, 0)
    while total <= limit:
        for lane in range(len(block)):
            if batch.totals[lane] != total:
                continue
            if end == batch.room:
                end = drop_displaced(cases, distances, 0, end, nearest[0])
                if 2 * end > batch.room:
                    limit = _OVERFLOWED
                    break
            distance = _gower(tiles.scaled, block[lane], rows, state[own, ROW], usual)
            if distance <= nearest[0] + TIED:
                end = offer(block[lane], distance, nearest, cases, distances, end)
                limit = int(min((nearest[0] + 2 * TIED) * scale + tiles.n_numbers, LARGEST_TOTAL))
        total = least_from(batch.totals, total + 1)
    state[own, LIMIT], state[own, N_OFFERED] = limit, end


@inline_helper
def _gower(cases: Array, case: int, rows: Array, row: int, usual: Array) -> float:
    """The mean difference over all columns or, without `usual`, over those that both know; 1 if there are none."""
    total, n_compared = 0.0, 0
    for column in range(rows.shape[1]):
        first, second = cases[unsigned(case), column], rows[row, column]
        gap = abs(first - second)
        if gap == gap:
            total, n_compared = total + min(gap, 1.0), n_compared + 1
        elif len(usual):
            total, n_compared = total + (usual[column] if first == first or second == second else 0.0), n_compared + 1
    return total / n_compared if n_compared else 1.0
