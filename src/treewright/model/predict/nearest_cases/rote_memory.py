"""Exact repeats, through a hash table."""

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import kernel, unsigned


def comparable(values: Array) -> Array:
    """Rows in which equal values have equal bits."""
    rows = np.add(values, 0.0, dtype=np.float64, order="C")
    rows[np.isnan(rows)] = np.nan
    return frozen(rows)


class RoteMemory:
    """A hash table of `comparable` rows. `first` holds, for each row, the first one that equals it."""

    def __init__(self, rows: Array) -> None:
        self.bits = rows.view(np.uint64)
        # Fresh factors, on which no answer depends, so that no file can be built to collide.
        self.factors = np.random.default_rng().integers(1 << 63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
        self.slot_bits = (2 * len(rows)).bit_length()
        self.slots = np.full(1 << self.slot_bits, -1, np.int32)
        self.first = self._probe(rows, insert=True)

    def find(self, rows: Array) -> Array:
        """The position of each `comparable` row, or -1."""
        return self._probe(rows, insert=False)

    def _probe(self, rows: Array, insert: bool) -> Array:
        found = np.empty(len(rows), np.int64)
        _probe(self.slots, self.slot_bits, self.factors, self.bits, rows.view(np.uint64), found, insert)
        return found


@kernel
def _probe(
    slots: Array, slot_bits: int, factors: Array, stored: Array, rows: Array, found: Array, insert: bool
) -> None:
    for row in range(len(found)):
        mixed = unsigned(0)
        for column in range(rows.shape[1]):
            # Round numbers differ only in their high bits, which a product alone would push out.
            mixed += (rows[row, column] ^ rows[row, column] >> unsigned(32)) * factors[column]
        found[row] = mixed >> unsigned(64 - slot_bits) & unsigned(len(slots) - 1)
    for row in range(len(found)):
        slot = found[row]
        while slots[slot] >= 0:
            column = 0
            while column < rows.shape[1] and stored[slots[slot], column] == rows[row, column]:
                column += 1
            if column == rows.shape[1]:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if insert and slots[slot] < 0:
            slots[slot] = row
        found[row] = slots[slot]
