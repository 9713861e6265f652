"""Making the arrays of an ID5R tree."""

from collections.abc import Mapping

import numpy as np

from treewright._runtime.arrays import Array, offsets, run_indices
from treewright.data.ranks import category_counts, rank_columns
from treewright.data.table import Table
from treewright.growth.exact.best_split import ALWAYS_MULTIWAY
from treewright.growth.exact.categories import EXHAUSTIVE_CATEGORIES
from treewright.growth.exact.criteria import LOGS
from treewright.growth.exact.records import FIRST_EDGE, FOUND_SIZE
from treewright.growth.exact.sorting import DIGITS
from treewright.growth.thresholds import rounding_of
from treewright.learners.incremental.id5r import records
from treewright.learners.incremental.id5r.records import (
    N_FIGURES,
    N_NODES,
    NONE,
    Keys,
    Nodes,
    Scratch,
    SubsetScratch,
)
from treewright.learners.incremental.id5r.refresh import CELLS_FOR_A_ROW

# A number has tables, as a category has, if its values are as few as this and have so many rows each.
_FEW_VALUES, _ROWS_FOR_A_VALUE = 32, 16
_SPARE_FIGURES = 1 << 18


def keys_of(table: Table, places: Mapping[int, Array], room: int) -> Keys:
    schema, n_rows, n_classes = table.schema, len(table), table.schema.n_outputs
    n_categories = category_counts(schema)
    n_categories[list(places)] = [len(own) for own in places.values()]
    is_nominal, (keys, n_keys) = n_categories > 0, rank_columns(table.values, n_categories)
    most_keys = np.where(is_nominal, n_keys + n_keys // 4 + 2, n_keys)
    has_tables = is_nominal | (n_keys <= min(_FEW_VALUES, n_rows // _ROWS_FOR_A_VALUE))
    first_level, table_size = (
        offsets(np.where(has_tables, most_keys, room) + 1),
        has_tables * (most_keys + 1) * n_classes,
    )
    by_size, table_start = table_size.argsort(kind="stable"), np.empty_like(table_size)
    table_start[by_size] = offsets(table_size[by_size], first=2 * n_classes + len(n_keys))[:-1]
    data = Keys(
        keys=np.empty((len(keys), room), np.uint32),
        labels=np.empty(room, np.int32),
        weights=np.empty(room),
        n_keys=n_keys,
        is_nominal=is_nominal,
        rounding=np.array([rounding_of(column) for column in schema.columns], np.int64),
        first_level=first_level,
        levels=np.empty(first_level[-1]),
        table_start=table_start,
        table_size=table_size,
        row_weight=np.ones(1),
        n_classes=n_classes,
    )
    data.keys[:, :n_rows], data.labels[:n_rows], data.weights[:n_rows] = keys, table.target, table.weights
    for column in np.flatnonzero(~is_nominal):
        data.levels[first_level[column] + keys[column]] = table.values[:, column]
    data.levels[run_indices(first_level[:-1] + 1, n_categories)] = run_indices(0 * n_categories, n_categories)
    set_places(data, places)
    return data


def set_places(data: Keys, places: Mapping[int, Array]) -> None:
    for column, own in places.items():
        data.n_keys[column], first = len(own), data.first_level[column] + 1
        data.levels[first : first + len(own)] = own


def root_of(data: Keys, n_rows: int, max_depth: int | None) -> Nodes:
    """The last node stays all zeros, as do the first figures, so that NONE reads as a leaf with no rows."""
    room, labels = len(data.labels), data.labels[:n_rows]
    fields, state = np.zeros((2 * room, records.NODE_SIZE), np.int64), np.zeros(records.STATE_SIZE, np.int64)
    fields[0, [records.FIRST_CHILD, records.FIRST_ROW, records.N_WAITING, records.N_ROWS]] = NONE, 0, n_rows, n_rows
    fields[0, records.LABEL] = labels[0] if (labels == labels[0]).all() else NONE
    state[[N_NODES, N_FIGURES, records.FIRST_FREE]] = 1, data.n_classes, NONE
    state[records.MAX_DEPTH] = NONE if max_depth is None else min(max_depth, room)
    next_row = np.arange(1, room + 1, dtype=np.int32)
    next_row[n_rows - 1] = NONE
    return Nodes(fields, np.zeros((2 * room, records.CUT_SIZE)), next_row, empty_figures(data, 0), state)


def empty_figures(data: Keys, n_used: int) -> Array:
    """With room for the largest record, and for enough others that moving them all is rare."""
    largest = int((data.table_start + data.table_size).max())
    return np.zeros(2 * (n_used + largest) + 4 * len(data.labels) + _SPARE_FIGURES)


def scratch_for(data: Keys) -> Scratch:
    room, n_classes = len(data.labels), data.n_classes
    n_entries, most_keys = CELLS_FOR_A_ROW * room, int(np.diff(data.first_level)[data.is_nominal].max(initial=2))
    n_sums = FIRST_EDGE + 2 * most_keys + (1 << EXHAUSTIVE_CATEGORIES) if most_keys > ALWAYS_MULTIWAY else 0
    entries = np.empty(2 * max(room, most_keys) + DIGITS, np.int64)
    subsets = SubsetScratch(
        sums=np.empty(n_sums * n_classes),
        cuts=np.empty(n_sums, np.int64),
        found=np.empty(FOUND_SIZE),
        marks=np.empty(most_keys + n_classes, np.int32),
        entries=entries,
        logs=LOGS,
        listed=np.empty(most_keys, np.int32),
    )
    return Scratch(
        rows=np.empty(room, np.int32),
        nodes=np.empty(2 * room, np.int32),
        children=np.full(most_keys, NONE),
        entries=entries,
        keys=np.empty(n_entries, np.int32),
        labels=np.empty(n_entries, np.int32),
        weights=np.empty(n_entries),
        part=np.zeros(n_classes),
        missing=np.zeros(n_classes),
        logs=LOGS,
        subsets=subsets,
        is_listed=np.empty(len(data.levels), bool),
    )
