"""What counts as one observation: a row, each count of a row, all its copies, or its group.

This is the one place that decides how much evidence a table holds. Weights say how much a row matters. They count
observations only where the table could be one of frequencies.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.copies import are_copied, may_be_copied
from treewright.data.equal_rows import DistinctRows, distinct_rows, summed_hashes
from treewright.data.row_hashes import row_digests
from treewright.data.table import Table

# A table of frequencies lists a row once. One that repeats this share of its rows is a list of cases.
_REPEATS_OF_A_SURVEY = 0.02
# While a row has fewer equals than this on average, itself included, merging them loses little.
_EQUALS_WORTH_COUNTING = 1.5
# A few counts may all be round numbers. A factor is a copying if this many rows share it, or so many for each copy.
_ROWS_TO_TRUST_A_FACTOR, _ROWS_BY_FACTOR = 50, 4
# Joined groups must still leave folds of about one size.
_MOST_GROUPS_JOINED = 0.2


@dataclass(frozen=True, eq=False)
class Units:
    """The things that are drawn. Each is a row, unless `of_row` joins several."""

    # For each unit, a hash of its content; the units in order of those; and each one's class or rank of target.
    keys: Array
    order: Array
    strata: Array
    # How many observations each unit stands for.
    counts: Array
    # Each row's weight, which its unit's observations share evenly.
    weights: Array
    of_row: Array | None = None

    @cached_property
    def n_draws(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def sorted_counts(self) -> Array:
        return self.counts[self.order]

    @cached_property
    def expanded(self) -> Array:
        """The units in order, each as often as it counts."""
        return np.repeat(self.order, self.sorted_counts)

    @cached_property
    def _row_counts(self) -> Array | None:
        return None if self.counts.max() <= 1 else self.by_row(self.counts)

    def by_row(self, by_unit: Array) -> Array:
        return by_unit if self.of_row is None else by_unit.take(self.of_row, axis=-1)

    def of_units(self, by_row: Array) -> Array:
        """What each unit's rows have in common."""
        shared = np.empty(len(self.keys), by_row.dtype)
        shared[slice(None) if self.of_row is None else self.of_row] = by_row
        return shared

    def unsorted(self, in_order: Array) -> Array:
        by_unit = np.empty_like(in_order)
        by_unit[self.order] = in_order
        return by_unit

    def row_weights(self, n_drawn: Array) -> Array:
        """Each row's weight, given how often each unit was drawn. A row that is drawn whole has exactly its own."""
        n_drawn, counts = self.by_row(n_drawn), self._row_counts
        if counts is None:
            return n_drawn * self.weights
        return np.where(n_drawn == counts, self.weights, n_drawn * self.weights / counts)

    def drawn(self, units: Array) -> Array:
        """Each row's weight, given the units that were drawn."""
        return self.row_weights(np.bincount(units, minlength=len(self.order)))

    def whole(self, weights: Array) -> Self:
        """Under other weights, with each unit that has any as one observation."""
        totals = weights if self.of_row is None else np.bincount(self.of_row, weights)
        return replace(self, counts=(totals > 0).astype(np.int64), weights=weights)

    def in_groups(self, groups: Array | None) -> "Units":
        """With each group as one observation. It goes in the stratum of one of its rows, picked by their hashes."""
        if groups is None:
            return self
        of_row = np.unique(groups, return_inverse=True)[1]
        owners = self.of_units(of_row)
        members = self.order[np.unique(owners[self.order], return_index=True)[1]]
        keys = summed_hashes(self.keys * self.counts.astype(np.uint64), owners, len(members))
        return Units(keys, keys.argsort(), self.strata[members], self.counts, self.weights, of_row).whole(self.weights)


class Observations(NamedTuple):
    """A table's independent observations, before any groups join them."""

    distinct: DistinctRows
    # How many observations each distinct row stands for.
    counts: Array
    units: Units
    # The weight that is worth one row of evidence: the total weight over Kish's effective size.
    scale: float
    # The table's groups, with those that hold copies of one row made one.
    groups: Array | None


def observations_of(table: Table, ranks: Array, *, join_copies: bool = True) -> Observations:
    """`ranks` is (columns, rows)."""
    distinct = distinct_rows(table, ranks)
    by_weight = join_copies and _weights_may_count(table.weights, distinct)
    counts = distinct.weights.astype(np.int64) if by_weight else distinct.sizes
    if join_copies and counts.max() > 1:
        counts = counts // _copying_factor(counts)
        if not by_weight and np.ptp(table.weights) and counts @ counts < _EQUALS_WORTH_COUNTING * counts.sum():
            counts = np.ones_like(counts)
        counts = np.where(are_copied(table, ranks, distinct, counts), 1, counts)
    units = _units(table.weights, distinct, counts, by_weight)
    groups = _joined_groups(table, ranks) if join_copies else table.groups
    return Observations(distinct, counts, units, _scale(units), groups)


def are_whole(weights: Array) -> bool:
    return bool((weights == np.floor(weights)).all() and weights.sum() < 2**50)


def _weights_may_count(weights: Array, distinct: DistinctRows) -> bool:
    """Whether these could be frequencies. If not, the rows are the observations and the weights their importance."""
    if weights.max() == 1 or not are_whole(weights):
        return False
    if len(distinct) >= (1 - _REPEATS_OF_A_SURVEY) * len(weights):
        return True
    # Frequencies from which a column was left out list most rows once for each of its values.
    return bool(np.ptp(weights) and np.median(distinct.sizes) == distinct.sizes.max())


def _copying_factor(counts: Array) -> int:
    factor = int(np.gcd.reduce(counts))
    return factor if len(counts) >= min(_ROWS_BY_FACTOR * factor, _ROWS_TO_TRUST_A_FACTOR) else 1


def _units(weights: Array, distinct: DistinctRows, counts: Array, by_weight: bool) -> Units:
    """A unit for each distinct row if its weight counts, and otherwise one for each of its observations."""
    if not distinct.has_repeats:
        keys, strata, counts = (each[distinct.of_row] for each in (distinct.keys, distinct.strata, counts))
        return Units(keys, distinct.rows, strata, counts, weights)
    if by_weight:
        return Units(distinct.keys, np.arange(len(counts)), distinct.strata, counts, weights, distinct.of_row)
    rows = np.lexsort((weights, distinct.of_row)) if np.ptp(weights) else _in_order_of(distinct.of_row)
    owners, ones = distinct.of_row[rows], np.ones(counts.sum(), np.int64)
    if len(ones) == len(rows):
        return Units(distinct.keys[distinct.of_row], rows, distinct.strata[distinct.of_row], ones, weights)
    place = np.arange(len(rows)) - (distinct.sizes.cumsum() - distinct.sizes)[owners]
    of_row = np.empty_like(rows)
    of_row[rows] = (counts.cumsum() - counts)[owners] + place // (distinct.sizes // counts)[owners]
    keys, strata = np.repeat(distinct.keys, counts), np.repeat(distinct.strata, counts)
    return Units(keys, np.arange(len(ones)), strata, ones, weights, of_row)


def _in_order_of(owners: Array) -> Array:
    """A stable argsort, as a plain sort of (owner, row) pairs, which is several times quicker."""
    return np.sort(owners << 32 | np.arange(len(owners))) & (1 << 32) - 1


def _joined_groups(table: Table, ranks: Array) -> Array | None:
    """A copy may have been given a new identifier. But rows that link most groups are not taken for copies."""
    if table.groups is None or not may_be_copied(table, row_digests(table)):
        return table.groups
    plain, groups = replace(table, groups=None), np.unique(table.groups, return_inverse=True)[1]
    distinct, n_groups = distinct_rows(plain, ranks), int(groups.max()) + 1
    rows, owners = np.divmod(np.unique(distinct.of_row * n_groups + groups), n_groups)
    copied = are_copied(plain, ranks, distinct, np.bincount(rows))[rows]
    rows, owners, joined = rows[copied], owners[copied], np.arange(n_groups)
    while True:
        least = np.full(len(distinct), n_groups)
        np.minimum.at(least, rows, joined[owners])
        if (least[rows] == joined[owners]).all():
            return joined[groups] if np.bincount(joined).max() <= _MOST_GROUPS_JOINED * n_groups else groups
        np.minimum.at(joined, joined[owners], least[rows])
        joined = joined[joined]


def _scale(units: Units) -> float:
    if units.of_row is None and units.counts.max() == 1 and not np.ptp(units.weights):
        return float(units.weights[0])
    # A power of two keeps squares in range, and whole numbers exact.
    power = 2.0 ** np.frexp(units.weights.max())[1]
    order = slice(None) if units.of_row is None else units.weights.argsort()
    joined = units.weights if units.of_row is None else np.bincount(units.of_row[order], units.weights[order])
    totals = joined[units.order] / power
    return float((totals * (totals / units.sorted_counts)).sum() / totals.sum() * power)
