"""Telling rows apart by a number each, to recognise them again."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import thread_map
from treewright.data.table import Table

# Multiplying by this spreads neighbouring numbers over all 64 bits, and keeps different ones apart.
ODD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_CELLS = 1 << 17


def mix(keys: Array) -> Array:
    """Spread each bit of 64-bit keys over all of them."""
    for _ in range(2):
        keys = (keys ^ (keys >> np.uint64(31))) * ODD
    return keys ^ (keys >> np.uint64(29))


def cell_digests(values: Array, first: int = 0, n_jobs: int | None = 1) -> Array:
    """For each row, a sum over its cells, which stand from column `first` on. Either kind of float gives the same."""
    factors = np.full(first + values.shape[1], ODD).cumprod()[first:]
    digests, step = np.empty(len(values), np.uint64), _BLOCK_CELLS // (len(factors) + 1) + 1

    @np.errstate(over="ignore")
    def digest_block(start: int) -> None:
        cells = values[start : start + step].astype(np.float32)
        # NaN and zero each have several forms in bits.
        cells += 0
        if np.isnan(cells.min(initial=0)):
            np.fmin(cells, np.inf, out=cells)
        digests[start : start + step] = np.einsum("ij,j->i", cells.view(np.uint32), factors)

    thread_map(digest_block, range(0, len(values), step), n_jobs if len(values) > 8 * step else 1)
    return digests


def target_digests(table: Table) -> Array:
    """What each row's target adds to the digest of its cells."""
    return cell_digests(table.target[:, np.newaxis], table.values.shape[1])


def row_digests(table: Table) -> Array:
    """Of each row with its target."""
    return cell_digests(table.values) + target_digests(table)


def table_digest(digests: Array) -> int:
    """From `row_digests`, in any order. The digests of a table's parts add up to that of the whole, modulo 2**64."""
    return int(mix(digests).sum())
