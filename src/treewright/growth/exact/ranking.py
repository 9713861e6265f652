"""Ranking each column once, so that growth compares small integers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets
from treewright._runtime.errors import TreewrightError
from treewright.data.evidence import Evidence, counting_rows
from treewright.data.ranks import category_counts, rank_columns
from treewright.data.resampling import Sampler
from treewright.data.sampling_units import Observations, observations_of
from treewright.data.table import Table
from treewright.growth.exact.records import Data
from treewright.growth.thresholds import rounding_of

MOST_ROWS = 1_000_000_000
# A node's counts of categories by classes are held in memory, on each thread.
MOST_CATEGORIES_BY_CLASSES = 50_000_000

_NO_NUMBERS = frozen(())
_NO_LABELS = frozen((), np.uint32)


@dataclass(frozen=True, eq=False)
class Ranked:
    """A table that is ready to grow any number of trees."""

    table: Table
    data: Data
    most_categories: int

    @cached_property
    def observations(self) -> Observations:
        return observations_of(self.table, self.data.ranks.reshape(len(self.data.n_ranks), len(self.table)))

    @cached_property
    def total_weight(self) -> float:
        return float(self.table.weights.sum())

    @property
    def has_distinct_column(self) -> bool:
        """Whether some column of numbers has another value in every row, so that no two rows are equal."""
        return bool((self.data.n_ranks[np.diff(self.data.first_category) == 0] == len(self.table)).any())

    @cached_property
    def has_missing(self) -> bool:
        return not self.data.ranks.min(initial=1)

    @cached_property
    def roundings(self) -> Array:
        """How each column's thresholds are rounded."""
        return np.array([rounding_of(column) for column in self.table.schema.columns], np.int64)

    def narrowed(self) -> "Ranked":
        """With a copy of the ranks in fewer bits, of which more stay in the processor's cache."""
        data, highest = self.data, self.data.n_ranks.max(initial=0)
        if highest < 1 << 8:
            return replace(self, data=data._replace(byte_ranks=frozen(data.ranks, np.uint8)))
        if highest < 1 << 16:
            return replace(self, data=data._replace(short_ranks=frozen(data.ranks, np.uint16)))
        return self

    def on_scale_of_evidence(self) -> "Ranked":
        """The same rows, with weights that add up to the table's effective size."""
        return replace(self, table=replace(self.table, weights=self.table.weights / self.observations.scale))

    def sampler(self, weights: Array | None = None) -> Sampler:
        return Sampler(self.table, weights=weights, observations=self.observations)


def rank_table(table: Table, n_jobs: int | None = None) -> Ranked:
    return _ranked(counting_rows(table), None, n_jobs)


def rank_evidence(evidence: Evidence) -> Ranked:
    """Its table, with the ranks that it has already. Draw from it with the evidence's own sampler."""
    return _ranked(evidence.table, evidence.ranks, None)


def _ranked(table: Table, known: tuple[Array, Array] | None, n_jobs: int | None) -> Ranked:
    schema = table.schema
    n_categories = category_counts(schema)
    most_categories = int(n_categories.max(initial=0))
    if len(table) > MOST_ROWS:
        raise TreewrightError(f"A table may have at most {MOST_ROWS:,} rows. Fit a sample.")
    if most_categories * schema.n_outputs > MOST_CATEGORIES_BY_CLASSES:
        raise TreewrightError(
            f"Column {schema.names[n_categories.argmax()]!r} has too many categories for so many classes:"
            f" the limit on their product is {MOST_CATEGORIES_BY_CLASSES:,}. Group the rare ones, or leave it out."
        )
    if not schema.is_classification and len(table) and (span := np.ptp(table.target)) and not 1e-100 < span < 1e100:
        raise TreewrightError(
            f"The target's range, {span:.0e}, cannot be squared. Rescale it to between 1e-100 and 1e100."
        )
    ranks, n_ranks = known or rank_columns(table.values, n_categories, n_jobs)
    data = Data(
        frozen(ranks.reshape(-1), np.uint32),
        frozen((), np.uint8),
        frozen((), np.uint16),
        len(table),
        frozen(n_ranks, np.int64),
        frozen(offsets(n_categories), np.int64),
        frozen(table.target, np.uint32) if schema.is_classification else _NO_LABELS,
        _NO_NUMBERS if schema.is_classification else frozen(table.target),
        frozen(np.ones(schema.n_outputs) if table.class_weight is None else table.class_weight),
    )
    return Ranked(table, data, most_categories)
