"""New rows made from real ones, on which to ask a model what it knows."""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.table import Table

_SWAP_CHANCE, _NEAR_SWAP_CHANCE = 1 / 4, 1 / 3
# A near donor is the nearest of this many random rows, which a block of new rows shares.
_CANDIDATES, _BLOCK_ROWS = 24, 128
_BLOCK_CELLS = 1 << 20


class Recombination(NamedTuple):
    """Each new row is its base row, with its donor's cells in the swapped columns. So every cell is a real value."""

    bases: Array
    donors: Array
    swapped: Array  # (rows, columns)

    def rows(self, values: Array) -> Array:
        made, step = values[self.bases], _BLOCK_CELLS // max(values.shape[1], 1) + 1
        for start in range(0, len(made), step):
            part = slice(start, start + step)
            np.copyto(made[part], values[self.donors[part]], where=self.swapped[part])
        return made


def recombine(table: Table, n_rows: int, generator: np.random.Generator) -> Recombination:
    """With donors drawn at random."""
    bases, donors = generator.choice(len(table), (2, n_rows), p=table.weights / table.weights.sum())
    return Recombination(bases, donors, _swapped(table, n_rows, _SWAP_CHANCE, generator))


def recombine_neighbours(table: Table, codes: Array, n_rows: int, generator: np.random.Generator) -> Recombination:
    """With near donors, so that the rows lie where real ones do. `codes` are the table's bins, as (columns, rows)."""
    chances, n_blocks = table.weights / table.weights.sum(), -(-n_rows // _BLOCK_ROWS)
    bases = generator.choice(len(table), (n_blocks, _BLOCK_ROWS), p=chances)
    candidates = generator.choice(len(table), (n_blocks, _CANDIDATES), p=chances)
    # Whole numbers make the distances exact, and so the same on any machine.
    places = np.array([(4 * (bins - bins.mean()) / (bins.std() or 1)).round().clip(-12, 12) for bins in codes], np.int8)
    places = np.ascontiguousarray(places.T)

    def nearest(rows: Array, others: Array) -> Array:
        own, theirs = places[rows].astype(np.float32), places[others].astype(np.float32)
        distances = (theirs**2).sum(axis=1) - 2 * own @ theirs.T
        return others[np.where(rows[:, np.newaxis] == others, np.inf, distances).argmin(axis=1)]

    donors = np.concatenate(list(map(nearest, bases, candidates)))[:n_rows]
    return Recombination(bases.reshape(-1)[:n_rows], donors, _swapped(table, n_rows, _NEAR_SWAP_CHANCE, generator))


def _swapped(table: Table, n_rows: int, chance: float, generator: np.random.Generator) -> Array:
    groups = one_hot_groups(table.values)
    return (generator.random((n_rows, groups[-1] + 1), np.float32) < chance)[:, groups]


def one_hot_groups(values: Array) -> Array:
    """A group number for each column. Neighbouring 0/1 columns that are never 1 together share one."""
    groups, group = np.empty(values.shape[1], np.intp), -1
    all_ones = np.ascontiguousarray((values == 1).T)
    are_flags = (values == 0).sum(axis=0) + all_ones.sum(axis=1) == len(values)
    taken = None
    for index, (ones, is_flag) in enumerate(zip(all_ones, are_flags, strict=True)):
        if is_flag and taken is not None and not (taken & ones).any():
            taken |= ones
        else:
            group, taken = group + 1, ones if is_flag else None
        groups[index] = group
    return groups
