"""A node's ranks in one column, copied side by side so that later passes over them can use vector instructions."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, uncompiled_as
from treewright.growth.exact.records import Data

_NO_KEY = (1 << 31) - 1


@uncompiled_as(lambda number: number)
def int32(number: int) -> int:
    """Numba widens every result to 64 bits, which halves the lanes of a vector."""
    return np.int32(number)  # type: ignore[return-value]


@inline_helper
def gather_keys(data: Data, column: int, rows: Array, keys: Array) -> None:
    if len(data.byte_ranks):
        _gather(data.byte_ranks[column * data.n_rows :], rows, keys)
    elif len(data.short_ranks):
        _gather(data.short_ranks[column * data.n_rows :], rows, keys)
    else:
        _gather(data.ranks[column * data.n_rows :], rows, keys)


@inline_helper
def _gather(ranks: Array, rows: Array, keys: Array) -> None:
    for position in range(len(rows)):
        keys[position] = ranks[rows[position]]


@inline_helper
def key_range(keys: Array) -> tuple[int, int]:
    """The lowest key that is not missing, and the highest."""
    lowest, highest = int32(_NO_KEY), int32(0)
    for position in range(len(keys)):
        key = keys[position]
        lowest, highest = min(lowest, key if key else int32(_NO_KEY)), max(highest, key)
    return lowest + 0, highest + 0


@helper
def rows_beside(keys: Array, rows: Array, cut: int) -> tuple[int, int]:
    """A row with the highest key up to the cut, and one with the lowest key above it."""
    below, above, cut = int32(0), int32(_NO_KEY), int32(cut)
    for position in range(len(keys)):
        key = keys[position]
        below = max(below, key if key <= cut else int32(0))
        above = min(above, key if key > cut else int32(_NO_KEY))
    low_row, high_row = int32(0), int32(0)
    for position in range(len(keys)):
        key, row = keys[position], int32(rows[position])
        low_row = max(low_row, row if key == below else int32(0))
        high_row = max(high_row, row if key == above else int32(0))
    return low_row, high_row
