"""Sets of training rows as bits, 64 to a word."""

import math
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import kernel, unsigned
from treewright.data.table import Table
from treewright.model.conditions import Among, Interval

Test = Interval | Among


class Coverage:
    """Weights are summed as they are, which is exact for whole numbers, and then divided by `scale`."""

    def __init__(self, table: Table, scale: float = 1.0) -> None:
        self.table, self.scale, self.n_words = table, scale, -(-len(table) // 64)
        self.everything = self._pack(np.ones(len(table), bool))
        self.of_class = np.array([self._pack(table.target == code) for code in range(table.schema.n_outputs)])
        weights = table.learning_weights
        self._unit = float(weights[0]) if (weights == weights[0]).all() else None
        self._weights = np.pad(weights, (0, self.n_words * 64 - len(table)))
        self._columns: dict[int, Array] = {}
        self._tests: dict[Test, Array] = {}

    @cached_property
    def _nibbles(self) -> Array:
        """For every four rows, the weight of each of their 16 subsets."""
        subsets = np.unpackbits(np.arange(16, dtype=np.uint8)[:, np.newaxis], axis=1)[:, 4:]
        return np.einsum("ij,kj->ik", self._weights.reshape(-1, 4), subsets).ravel()

    def _pack(self, mask: Array) -> Array:
        packed = np.zeros(self.n_words * 8, np.uint8)
        packed[: -(-len(mask) // 8)] = np.packbits(mask)
        return packed.view(np.uint64)

    def _column(self, column: int) -> Array:
        if column not in self._columns:
            self._columns[column] = np.ascontiguousarray(self.table.values[:, column], np.float64)
        return self._columns[column]

    def passing(self, test: Test) -> Array:
        if (rows := self._tests.get(test)) is None:
            passes = replace(test, column=0).degree(self._column(test.column)[:, np.newaxis]) > 0
            rows = self._tests[test] = self._pack(passes)
        return rows

    def missing(self, column: int) -> Array:
        return self.passing(Among(column, frozenset(), missing=1.0))

    def weigh_by_category(self, rows: Array, column: int) -> Array:
        """The weight of a set's rows in each category of a column."""
        rows = rows & ~self.missing(column)
        words = np.flatnonzero(rows != 0)
        places = np.flatnonzero(np.unpackbits(rows[words].view(np.uint8)).view(bool))
        members = words[places >> 6] * 64 + (places & 63)
        size = len(self.table.schema.columns[column].categories)
        return (
            np.bincount(self._column(column)[members].astype(int), self._weights[members], size).round(6) / self.scale
        )

    def passing_all(self, tests: tuple[Test, ...]) -> Array:
        return reduce(np.bitwise_and, map(self.passing, tests)) if tests else self.everything

    def weigh(self, sets: Array, words: Array | slice = slice(None)) -> Array:
        """The weight of each set along the last axis, which holds the given words."""
        if self._unit is not None:
            return np.bitwise_count(sets).sum(axis=-1, dtype=np.uint32) * self._unit / self.scale
        flat = frozen(sets.reshape(math.prod(sets.shape[:-1]), sets.shape[-1]), np.uint64)
        totals = np.zeros(len(flat))
        _weigh_bits(flat, flat.view(np.uint8), np.arange(self.n_words)[words], self._nibbles, totals)
        # The order of the rows must not break a tie.
        return totals.round(6).reshape(sets.shape[:-1]) / self.scale


@kernel
def _weigh_bits(sets: Array, octets: Array, words: Array, nibbles: Array, totals: Array) -> None:
    for index in range(len(totals)):
        total = 0.0
        for word in range(len(words)):
            if sets[index, word]:
                part = 0.0
                for place in range(8):
                    octet, start = int(octets[index, unsigned(8 * word + place)]), 256 * words[word] + 32 * place
                    part += nibbles[unsigned(start + (octet >> 4))] + nibbles[unsigned(start + 16 + (octet & 15))]
                total += part
        totals[index] = total


def contains(rows: Array, row: int) -> Array:
    """Whether each set along the last axis holds the row."""
    return rows.view(np.uint8)[..., row >> 3] & (128 >> (row & 7)) > 0


def all_but_each(sets: Array) -> Array:
    """For each of several sets, the rows that are in all the others."""
    others = np.full_like(sets, np.iinfo(np.uint64).max)
    for position in range(1, len(sets)):
        np.bitwise_and(others[position - 1], sets[position - 1], out=others[position])
    later = sets[-1].copy()
    for position in range(len(sets) - 2, -1, -1):
        others[position] &= later
        later &= sets[position]
    return others
