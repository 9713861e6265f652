"""Cases laid out for a search by Gower's distance: a k-d tree whose leaves are screened a tile at a time."""

import numpy as np
from numpy.typing import DTypeLike

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import inline_helper, kernel, unsigned
from treewright._runtime.threads import checkpoint
from treewright.model.predict.nearest_cases.gower_search import STATE_SIZE, Batch, Tiles, nearest_by_gower
from treewright.model.predict.nearest_cases.neighbours import Neighbours, collect
from treewright.model.predict.nearest_cases.screening import (
    LANES,
    LARGEST_TOTAL,
    MOST_LEVELS,
    QUERY_SIZE,
    UNROLLED,
    Coding,
    code_of,
)

_BATCH_ROWS = 32
# Rows times cases times columns in one call, which bounds the wait for Ctrl-C.
_CELLS_IN_A_CALL = 1 << 31
# The cases from which a table's greatest distances, and a node's widest column, are judged.
_SAMPLE, _NODE_SAMPLE = 64, 16
_CASE_BITS, _CACHE_LINE = 32, 64


class GowerIndex:
    """Numbers come scaled to a range of 1 and categories as their codes, so every column differs by min(|a - b|, 1)."""

    def __init__(self, scaled: Array, n_categories: Array) -> None:
        scaled = frozen(scaled)
        self.coding = coding = _choose_coding(scaled, n_categories > 0)
        codes, sums = np.zeros((len(scaled), len(coding.columns)), np.int16), np.empty(len(scaled), np.uint16)
        _encode(coding, scaled, codes, sums)
        order = _kd_order(coding, codes)
        blocks = _as_tiles(codes, order)
        lows, highs = _as_tiles(blocks.min(axis=2)), _as_tiles(blocks.max(axis=2))
        boxes = lows, highs, _as_tiles(lows.min(axis=2)), _as_tiles(highs.max(axis=2))
        flat = [tiles.reshape(-1) for tiles in (blocks, _as_tiles(sums[:, np.newaxis], order), *boxes)]
        self.tiles = Tiles._make((scaled, order, *flat, len(blocks), len(lows), int((n_categories == 0).sum())))

    def nearest(self, scaled: Array, k: int, usual: Array, most_found: float) -> Neighbours:
        """`usual` is how far a missing value is from a known one in each column. If empty, such columns are skipped."""
        rows, usual, n_cases = frozen(scaled), frozen(usual), len(self.tiles.order)
        k, step = min(int(k), n_cases), _CELLS_IN_A_CALL // len(self.tiles.blocks) + _BATCH_ROWS
        room = 4 * k + 256

        def fill(first: int, found: Neighbours) -> int:
            nonlocal room
            part = rows[first : first + step]
            while not (
                done := nearest_by_gower(self.coding, self.tiles, usual, part, self._batch(part, k, room), found)
            ):
                room *= 8
            return done

        return collect(fill, len(rows), n_cases, k, most_found)

    def _batch(self, rows: Array, k: int, room: int) -> Batch:
        """With room for so many cases for each row. Where ties need much room, the rows are fewer."""
        size, width = min(_BATCH_ROWS, len(rows), (1 << 20) // room + 1), len(self.coding.columns)
        n_group_lanes = len(self.tiles.group_lows) // width
        return Batch(
            state=np.empty((size, STATE_SIZE), np.int64),
            queries=np.empty(size * width * QUERY_SIZE, np.int16),
            group_bounds=np.empty(size * n_group_lanes, np.uint16),
            block_bounds=np.empty(size * LANES, np.uint16),
            nearest=np.empty(size * k),
            cases=np.empty(size * room, np.int32),
            distances=np.empty(size * room),
            totals=_aligned(LANES, np.uint16),
            active=np.empty(size, np.int64),
            query_size=width * QUERY_SIZE,
            n_group_lanes=n_group_lanes,
            k=k,
            room=room,
        )


def _choose_coding(scaled: Array, is_category: Array) -> Coding:
    """With steps as fine as they can be while few totals overflow."""
    is_complete = ~(is_category | np.isnan(scaled).any(axis=0))
    if np.count_nonzero(is_complete) <= UNROLLED // 4:
        is_complete[:] = False
    complete = np.flatnonzero(is_complete)
    padding = np.full(-len(complete) % UNROLLED, -1)
    columns = np.concatenate((complete, padding, np.flatnonzero(~is_complete)))
    sample = scaled[:: len(scaled) // _SAMPLE + 1]
    farthest = np.fmin(np.abs(np.diff(sample, axis=0)), 1).sum(axis=1).max(initial=1.0)
    n_levels = min(max(int(LARGEST_TOTAL / (1.25 * farthest)), 1), MOST_LEVELS)
    return Coding(columns, is_category[columns] & (columns >= 0), len(complete) + len(padding), n_levels)


def _as_tiles(rows: Array, order: Array | None = None) -> Array:
    """(tiles, columns, lanes) of these rows. The last row fills the spare lanes."""
    lanes = np.arange(-(-len(rows) // LANES) * LANES)
    filled = rows.take(lanes if order is None else order.take(lanes, mode="clip"), axis=0, mode="clip")
    tiles = _aligned(filled.size, rows.dtype).reshape(-1, rows.shape[1], LANES)
    tiles[...] = filled.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1)
    return tiles


def _aligned(size: int, dtype: DTypeLike) -> Array:
    """An empty array of 16-bit numbers that starts a cache line, so that no vector of them straddles two."""
    array = np.empty(size + _CACHE_LINE // 2, dtype)
    return array[-array.ctypes.data % _CACHE_LINE // 2 :][:size]


@kernel
def _encode(coding: Coding, scaled: Array, codes: Array, sums: Array) -> None:
    for case in range(len(scaled)):
        total = 0
        for place in range(len(coding.columns)):
            if coding.columns[place] >= 0:
                code = code_of(
                    scaled[case, unsigned(coding.columns[place])], coding.is_category[place], coding.n_levels
                )
                codes[case, place], total = code, total + code * (place < coding.n_complete)
        sums[case] = total & LARGEST_TOTAL


def _kd_order(coding: Coding, codes: Array) -> Array:
    """An order in which each aligned run of a power of two tiles holds similar cases. Any gives the same answers."""
    entries, spreads = np.arange(len(codes)), np.empty(codes.shape[1], np.int64)
    for level in reversed(range(((len(codes) - 1) // LANES).bit_length())):
        checkpoint()
        _halve_runs(coding, codes, entries, LANES << level, spreads)
    return entries.astype(np.int32)


@kernel
def _halve_runs(coding: Coding, codes: Array, entries: Array, half: int, spreads: Array) -> None:
    """Put the cases that are lowest in each run's widest column first. An entry's low bits are its case."""
    mask = (1 << _CASE_BITS) - 1
    for start in range(0, len(entries) - half, 2 * half):
        run = entries[start : start + 2 * half]
        for place in range(len(spreads)):
            spreads[place] = 0
        step, widest = len(run) // (2 * _NODE_SAMPLE), 0
        for pair in range(_NODE_SAMPLE):
            first, second = run[pair * step] & mask, run[(pair + _NODE_SAMPLE) * step] & mask
            for place in range(len(spreads)):
                gap = abs(codes[unsigned(first), place] - codes[unsigned(second), place])
                spreads[place] += min(gap * coding.n_levels if coding.is_category[place] else gap, coding.n_levels)
        for place in range(len(spreads)):
            widest = place if spreads[place] > spreads[widest] else widest
        for place in range(len(run)):
            run[place] = (codes[unsigned(run[place] & mask), unsigned(widest)] + 0) << _CASE_BITS | run[place] & mask
        _select(run, half)


@inline_helper
def _select(entries: Array, count: int) -> None:
    """Quickselect: put the `count` least of these distinct entries first."""
    low, high, chance = 0, len(entries), len(entries)
    while low < count < high:
        chance = (chance * 48271 + 1) % 2147483647
        at = low + chance % (high - low)
        pivot, entries[at], border = entries[at], entries[high - 1], low
        # Swapping every time leaves no branch to mispredict.
        for place in range(low, high - 1):
            entry = entries[unsigned(place)]
            entries[unsigned(place)], entries[unsigned(border)] = entries[unsigned(border)], entry
            border += entry < pivot
        entries[high - 1], entries[border] = entries[border], pivot
        low, high = (border + 1, high) if border < count else (low, border)
