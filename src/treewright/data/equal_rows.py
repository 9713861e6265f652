"""A table's equal rows, found by hashing their ranks, and put in an order that depends only on content."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.factorize import number_keys
from treewright.data.ranks import category_counts, rank_columns
from treewright.data.row_hashes import ODD, mix
from treewright.data.table import Table

_BLOCK_ROWS = 1 << 14
_WEIGHT_STEPS = 1 << 20


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """Rows are equal if their values, target, group and time are. Scales and the names of classes change no order."""

    # For each of the table's rows, which distinct row it is.
    of_row: Array
    # For each distinct row: one of its rows, how many it has, and their total weight.
    rows: Array
    sizes: Array
    weights: Array
    # Its hash, in ascending order; a hash that leaves out the target; and its class's place or its target's rank.
    keys: Array
    value_keys: Array
    strata: Array

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def has_repeats(self) -> bool:
        return len(self.rows) < len(self.of_row)


def distinct_rows(table: Table, ranks: Array) -> DistinctRows:
    """`ranks` is (columns, rows)."""
    content = mix(rank_hashes(ranks) + np.uint64(1))
    if table.times is not None:
        content = mix(content + rank_of(table.times))
    groups = None if table.groups is None else np.unique(table.groups, return_inverse=True)[1].astype(np.uint32)
    value_keys = content if groups is None else mix(content + groups)
    # Rows of an unknown class, -1, come after the others.
    n_classes = table.schema.n_outputs + 1
    targets = (table.target % n_classes).astype(np.uint32) if table.schema.is_classification else rank_of(table.target)
    rows, of_row = _first_of_equals(value_keys + targets * ODD)
    weights = _total_weights(table.weights, of_row, len(rows))

    strata = targets[rows]
    if table.schema.is_classification:
        strata = _places(strata, n_classes, content[rows], weights)[strata]
    keys = mix(content[rows] + strata)
    if groups is not None:
        keys = mix(keys + _places(groups[rows], int(groups.max()) + 1, keys, weights)[groups[rows]])
    order = keys.argsort()
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    of_row, rows = places[of_row], rows[order]
    return DistinctRows(of_row, rows, np.bincount(of_row), weights[order], keys[order], value_keys[rows], strata[order])


def class_places(table: Table) -> Array:
    """For each class, its place in an order that comes from its rows, and not from its name."""
    distinct = distinct_rows(table, rank_columns(table.values, category_counts(table.schema))[0])
    # Classes without rows come last.
    places = np.full(table.schema.n_outputs + 1, table.schema.n_outputs + 1)
    places[table.target[distinct.rows]] = distinct.strata
    return places[:-1].argsort(kind="stable").argsort().astype(np.int32)


def rank_hashes(ranks: Array) -> Array:
    """A number for each row, from (columns, rows) of ranks."""
    factors = mix(np.arange(1, len(ranks) + 1, dtype=np.uint64))
    blocks = range(0, ranks.shape[1], _BLOCK_ROWS)
    return np.concatenate([np.einsum("i,ij->j", factors, ranks[:, at : at + _BLOCK_ROWS]) for at in blocks])


def rank_of(numbers: Array) -> Array:
    return rank_columns(numbers[:, np.newaxis], np.zeros(1, np.int64))[0][0]


def summed_hashes(keys: Array, owners: Array, n_owners: int) -> Array:
    """A hash for each set of rows."""
    sums = np.zeros(n_owners, np.uint64)
    np.add.at(sums, owners, keys)
    return sums


def _first_of_equals(keys: Array) -> tuple[Array, Array]:
    """The first row with each key, and each row's place among those."""
    ordered, rows = np.sort(keys), np.arange(len(keys))
    if (ordered[1:] != ordered[:-1]).all():
        return rows, rows
    of_row, first = number_keys(keys)
    return first, of_row


def _total_weights(weights: Array, of_row: Array, n_distinct: int) -> Array:
    """Added from the least up, so that the order of the rows cannot change the rounding."""
    order = weights.argsort() if n_distinct < len(weights) and np.ptp(weights) else slice(None)
    return np.bincount(of_row[order], weights[order])


def _places(owners: Array, n_owners: int, keys: Array, weights: Array) -> Array:
    """A number for each class or group that comes from its rows, and not from its name. Empty ones come last."""
    steps = np.rint(weights / weights.max() * _WEIGHT_STEPS).astype(np.uint64)
    order = np.lexsort((summed_hashes(keys * steps, owners, n_owners), ~summed_hashes(keys, owners, n_owners)))
    return order.argsort().astype(np.min_scalar_type(n_owners))
