"""The cases of a case base, searchable, and extended without indexing them all again."""

import copy
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets
from treewright.data.schema import Schema
from treewright.model.forest import Forest
from treewright.model.predict.nearest_cases.gower_index import GowerIndex
from treewright.model.predict.nearest_cases.leaf_index import LeafIndex
from treewright.model.predict.nearest_cases.neighbours import TIED, Neighbours
from treewright.model.predict.nearest_cases.rote_memory import RoteMemory

_LARGEST = np.finfo(float).max
_MOST_FOUND = 1 << 20


@dataclass(frozen=True, eq=False)
class Measure:
    """How rows are compared: by Gower's distance, or by the leaves that they reach in a forest."""

    schema: Schema
    ranges: Array
    forest: Forest | None
    skips_missing: bool

    def is_same(self, other: "Measure") -> bool:
        same_parts = self.schema is other.schema and self.ranges is other.ranges and self.forest is other.forest
        return same_parts and self.skips_missing == other.skips_missing

    @cached_property
    def n_categories(self) -> Array:
        return np.array([len(column.categories) * column.is_nominal for column in self.schema.columns], np.int64)

    def scaled(self, rows: Array, columns: int | slice = slice(None)) -> Array:
        """Numbers with their range as 0 to 1, and categories as their codes."""
        # Halves, since the difference of two finite numbers can overflow. A constant column never differs.
        low, high = np.where(self.n_categories > 0, [[0.0], [1.0]], self.ranges)[:, columns] / 2
        scaled = rows[:, columns].clip(-_LARGEST, _LARGEST)
        with np.errstate(over="ignore"):
            scaled *= 0.5
            scaled -= low
            scaled /= np.where(high > low, high - low, np.inf)
        return scaled

    def coordinates(self, rows: Array) -> Array:
        """Rows as an index compares them."""
        if self.forest is None:
            return self.scaled(rows)
        firsts = offsets([tree.n_nodes for tree in self.forest.trees], np.int32)
        return np.stack([tree.arrivals(rows).leaves for tree in self.forest.trees], axis=1) + firsts[:-1]


class _Run:
    """Consecutive cases, with indexes that are made when first needed."""

    def __init__(self, values: Array, measure: Measure) -> None:
        self.values, self.measure = values, measure

    @cached_property
    def rote(self) -> RoteMemory:
        return RoteMemory(self.values)

    @cached_property
    def index(self) -> GowerIndex | LeafIndex:
        coordinates = self.measure.coordinates(self.values)
        if self.measure.forest is None:
            return GowerIndex(coordinates, self.measure.n_categories)
        return LeafIndex(coordinates, self.measure.forest.n_nodes)

    def nearest(self, coordinates: Array, k: int, usual: Array, most_found: float) -> Neighbours:
        if isinstance(self.index, GowerIndex):
            return self.index.nearest(coordinates, k, usual, most_found)
        return self.index.nearest(coordinates, k, most_found)


class CaseSearch:
    """`values` are distinct `comparable` rows. Recent ones have an index of their own, so that the main one stays."""

    def __init__(self, values: Array, measure: Measure) -> None:
        self.values, self.measure = values, measure
        is_missing = np.isnan(values)
        self.n_missing = is_missing.sum(axis=0) if is_missing.any() else np.zeros(values.shape[1], np.int64)
        self._main, self._recent = _Run(values, measure), _Run(values[:0], measure)
        self._usual = np.full(values.shape[1], np.nan)

    @classmethod
    def of_rows(cls, rows: Array, measure: Measure) -> tuple["CaseSearch", Array]:
        """The search among the distinct ones of some `comparable` rows, and the case that each row is."""
        search = cls(rows, measure)
        first = search._main.rote.first
        is_case = first == np.arange(len(rows))
        return search if is_case.all() else cls(frozen(rows[is_case]), measure), (is_case.cumsum() - 1)[first]

    def extended(self, rows: Array) -> "CaseSearch":
        """With further cases, none of which is here already."""
        values, n_main = frozen(np.concatenate((self.values, rows))), len(self._main.values)
        # Each addition indexes the recent cases again, and each merger all of them; this evens the two costs.
        if len(values) - n_main > 4 * math.sqrt(n_main):
            return CaseSearch(values, self.measure)
        search = copy.copy(self)
        search.values, search.n_missing = values, self.n_missing + np.isnan(rows).sum(axis=0)
        search._recent, search._usual = _Run(values[n_main:], self.measure), np.full(values.shape[1], np.nan)
        return search

    def repeats(self, rows: Array) -> Array:
        """The case that equals each row, or -1."""
        found = self._main.rote.find(rows)
        if len(self._recent.values):
            recent = self._recent.rote.find(rows)
            found = np.where(recent < 0, found, recent + len(self._main.values))
        return found

    def prepare(self) -> None:
        """Make the indexes now, so that threads do not each make them."""
        for run in (self._main, self._recent):
            _ = len(run.values) and run.index

    def nearest(self, rows: Array, k: int) -> Neighbours:
        """The `k` nearest cases to each row, and all that are tied with the last.

        Where ties would take much memory, only the first of the rows are done.
        """
        coordinates, usual = self.measure.coordinates(rows), self._usual_differences(rows)
        found = self._main.nearest(coordinates, k, usual, _MOST_FOUND)
        if not len(self._recent.values):
            return found
        recent = self._recent.nearest(coordinates[: len(found.ends)], k, usual, math.inf)
        cases = np.concatenate((found.cases, recent.cases + len(self._main.values)))
        distances, owners = np.concatenate((found.distances, recent.distances)), np.append(found.rows, recent.rows)
        order = np.lexsort((distances, owners))
        both = Neighbours(found.ends + recent.ends, cases[order], distances[order])
        limits = both.distances[np.minimum(both.starts + min(k, len(self.values)), both.ends) - 1] + TIED
        if self.measure.forest is not None:
            # A case that shares no leaf has a say only if none does.
            limits = np.where(both.distances[both.starts] < 1, np.minimum(limits, 1 - TIED), limits)
        return both.only(both.distances <= limits[both.rows])

    def _usual_differences(self, rows: Array) -> Array:
        """How far apart two cases usually are, in each column where a value is missing."""
        if self.measure.skips_missing or self.measure.forest is not None:
            return np.empty(0)
        wanted = (self.n_missing > 0) | np.isnan(rows).any(axis=0)
        for column in np.flatnonzero(wanted & np.isnan(self._usual)).tolist():
            known = self.measure.scaled(self.values, column)
            known = known[~np.isnan(known)]
            if not len(known):
                self._usual[column] = 0.0
            elif self.measure.n_categories[column]:
                self._usual[column] = 1 - np.square(np.bincount(known.astype(np.intp)) / len(known)).sum()
            else:
                # The mean difference, if the column is normal; it spares a sort.
                self._usual[column] = math.sqrt(2) * np.abs(known - known.mean()).mean()
        return np.nan_to_num(self._usual)
