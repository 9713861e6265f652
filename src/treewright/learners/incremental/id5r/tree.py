"""An ID5R tree as Python sees it. A node is brought up to date only when an answer or the whole tree needs it."""

from collections.abc import Callable, Mapping

import numpy as np

from treewright._runtime.arrays import Array, offsets, run_indices
from treewright._runtime.threads import checkpoint
from treewright.data.ranks import category_counts, rank_columns
from treewright.data.table import Table
from treewright.growth.exact.criteria import LOGS
from treewright.growth.exact.sorting import DIGITS
from treewright.growth.thresholds import rounding_of
from treewright.learners.incremental.id5r import records
from treewright.learners.incremental.id5r.kernels import order_nodes, take_rows, visit
from treewright.learners.incremental.id5r.records import (
    COLUMN,
    CUT,
    KIND,
    N_FIGURES,
    N_NODES,
    N_QUEUED,
    N_VISITED,
    NONE,
    RECORD,
    RECORD_SIZE,
    ROUTE,
    WORK_LEFT,
    Keys,
    Nodes,
    Scratch,
)
from treewright.learners.incremental.id5r.refresh import CELLS_FOR_A_ROW
from treewright.model.leaves import LeafStatistics
from treewright.model.splits import LEAF, MULTIWAY, THRESHOLD, make_splits
from treewright.model.tree import Tree

# Taking a row into a tree costs about as much as growing from this many.
_ROWS_GROWN_PER_ROW_TAKEN, _ALWAYS_TAKEN = 400, 8
# A number has tables, as a category has, if its values are as few as this and have so many rows each.
_FEW_VALUES, _ROWS_FOR_A_VALUE = 32, 16
# Rows times columns in one call, which bounds the wait for Ctrl-C.
_WORK_IN_A_CALL = 4_000_000
_SPARE_FIGURES = 1 << 18
_NO_ROW = np.empty(0)


class ID5R:
    """`grow(table, max_depth)` is batch ID3. Each table given to `update` must extend the one before."""

    def __init__(self, grow: Callable[[Table, int | None], Tree], max_depth: int | None, table: Table) -> None:
        self.grow, self.max_depth, self.table = grow, max_depth, table
        self._nodes: _LazyTree | None = None
        self._tree: Tree | None = None
        self._n_in_tree = 0

    def update(self, table: Table) -> None:
        self.table = table

    @property
    def tree(self) -> Tree:
        table, n_old = self.table, self._n_in_tree
        if self._tree is None or len(table) - n_old > _most_taken(n_old):
            self._tree = self.grow(table, self.max_depth)
        elif len(table) > n_old:
            self._tree = self._current({}).as_tree()
        self._n_in_tree = len(table)
        return self._tree

    def class_counts(self, row: Array, places: Mapping[int, Array]) -> list[float]:
        """The weight of each class in the leaf that answers an encoded row.

        The table may hold categories that its schema lacks, coded after the others. For each such column, `places`
        gives every code's place in sorted order.
        """
        return self._current(places).class_counts(row)

    def _current(self, places: Mapping[int, Array]) -> "_LazyTree":
        if self._nodes is None or not self._nodes.take(self.table, places):
            # Let the old arrays go first.
            self._nodes = None
            self._nodes = _LazyTree(self.table, places, self.max_depth)
        return self._nodes


def _most_taken(n_rows: int) -> int:
    return _ALWAYS_TAKEN + n_rows // _ROWS_GROWN_PER_ROW_TAKEN


class _LazyTree:
    """Starts as a root at which all the rows wait. It has room for as many rows again, and some more categories."""

    def __init__(self, table: Table, places: Mapping[int, Array], max_depth: int | None) -> None:
        self.schema, self.n_rows, self.places = table.schema, len(table), places
        n_columns, room = table.values.shape[1], 2 * len(table) + 256
        self.data = _keys_of(table, places, room)
        self.nodes = _root(self.data, len(table), max_depth)
        # Every split has two children with rows, so there are fewer nodes than twice the rows.
        self.queue, n_entries = np.empty(2 * room, np.int64), CELLS_FOR_A_ROW * room
        self.scratch = Scratch(
            rows=np.empty(room, np.int32),
            nodes=np.empty(2 * room, np.int32),
            children=np.full(np.diff(self.data.first_level)[self.data.is_nominal].max(initial=2), NONE),
            entries=np.empty(2 * room + DIGITS, np.int64),
            keys=np.empty(n_entries, np.int32),
            labels=np.empty(n_entries, np.int32),
            weights=np.empty(n_entries),
            part=np.zeros(self.data.n_classes),
            missing=np.zeros(self.data.n_classes),
            logs=LOGS,
        )
        self.row, self.new_rows = np.empty(n_columns), np.empty((_most_taken(room), n_columns))
        self.queue[0], self.state = 0, self.nodes.state.data
        self._bind()

    def _bind(self) -> None:
        self._visit_path = visit.bound(self.data, self.nodes, self.scratch, self.row, self.queue)
        self._take_rows = take_rows.bound(self.data, self.nodes, self.new_rows)

    def take(self, table: Table, places: Mapping[int, Array]) -> bool:
        """Have the table's further rows wait at the root. False if the tree must be started again instead."""
        data, start, end = self.data, self.n_rows, len(table)
        if end > len(data.labels) or end - start > len(self.new_rows):
            return False
        if places is not self.places:
            if any(len(own) >= data.first_level[at + 1] - data.first_level[at] for at, own in places.items()):
                return False
            self.places = places
            _set_places(data, places)
        data.labels[start:end], data.weights[start:end] = table.target[start:], table.weights[start:]
        self.new_rows[: end - start], self.state[records.N_GIVEN], self.n_rows = table.values[start:], end, end
        return self._take_rows()

    def class_counts(self, row: Array) -> list[float]:
        self.row[:] = row
        record = self.nodes.fields.item(self._visit(self.row), RECORD)
        return self.nodes.figures[record : record + self.data.n_classes].tolist()

    def as_tree(self) -> Tree:
        self._visit(_NO_ROW)
        data, (fields, cuts, _, figures, state) = self.data, self.nodes
        nodes, n_branches = self.queue[: state[N_QUEUED]], np.zeros(state[N_NODES] + 1, np.int64)
        kinds = fields[nodes, KIND]
        n_branches[nodes] = np.where(kinds == MULTIWAY, data.n_keys[fields[nodes, COLUMN]], 2 * (kinds != LEAF))
        order = np.full(1 + n_branches.sum(), NONE)
        order_nodes(fields, n_branches, order)
        kinds = fields[order, KIND]
        thresholds = np.where(kinds == THRESHOLD, cuts[order, CUT], 0.0)
        splits = make_splits(kinds, fields[order, COLUMN], thresholds, fields[order, ROUTE], n_branches[order])
        counts = figures[fields[order[kinds == LEAF], RECORD, np.newaxis] + np.arange(data.n_classes)]
        return Tree(self.schema, splits, LeafStatistics(counts))

    def _visit(self, row: Array) -> int:
        state = self.state
        state[N_VISITED], state[N_QUEUED] = 0, 1
        while True:
            state[WORK_LEFT] = _WORK_IN_A_CALL
            node = self._visit_path() if len(row) else visit(self.data, self.nodes, self.scratch, row, self.queue)
            if node != NONE:
                return node
            checkpoint()
            if state[WORK_LEFT] > 0:
                self._make_room()

    def _make_room(self) -> None:
        """Move the records that are in use to a new array, and leave those of dropped nodes behind."""
        fields, n_classes = self.nodes.fields[: self.state[N_NODES]], self.data.n_classes
        kept = self.nodes.figures[run_indices(fields[:, RECORD], fields[:, RECORD_SIZE])]
        figures = _empty_figures(self.data, len(kept))
        figures[n_classes : n_classes + len(kept)] = kept
        fields[:, RECORD] = offsets(fields[:, RECORD_SIZE], first=n_classes)[:-1]
        self.state[N_FIGURES], self.nodes = n_classes + len(kept), self.nodes._replace(figures=figures)
        self._bind()


def _keys_of(table: Table, places: Mapping[int, Array], room: int) -> Keys:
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
        n_classes=n_classes,
    )
    data.keys[:, :n_rows], data.labels[:n_rows], data.weights[:n_rows] = keys, table.target, table.weights
    for column in np.flatnonzero(~is_nominal):
        data.levels[first_level[column] + keys[column]] = table.values[:, column]
    data.levels[run_indices(first_level[:-1] + 1, n_categories)] = run_indices(0 * n_categories, n_categories)
    _set_places(data, places)
    return data


def _set_places(data: Keys, places: Mapping[int, Array]) -> None:
    for column, own in places.items():
        data.n_keys[column], first = len(own), data.first_level[column] + 1
        data.levels[first : first + len(own)] = own


def _root(data: Keys, n_rows: int, max_depth: int | None) -> Nodes:
    """The last node stays all zeros, as do the first figures, so that NONE reads as a leaf with no rows."""
    room, labels = len(data.labels), data.labels[:n_rows]
    fields, state = np.zeros((2 * room, records.NODE_SIZE), np.int64), np.zeros(records.STATE_SIZE, np.int64)
    fields[0, [records.FIRST_CHILD, records.FIRST_ROW, records.N_WAITING, records.N_ROWS]] = NONE, 0, n_rows, n_rows
    fields[0, records.LABEL] = labels[0] if (labels == labels[0]).all() else NONE
    state[[N_NODES, N_FIGURES, records.FIRST_FREE]] = 1, data.n_classes, NONE
    state[records.MAX_DEPTH] = NONE if max_depth is None else min(max_depth, room)
    next_row = np.arange(1, room + 1, dtype=np.int32)
    next_row[n_rows - 1] = NONE
    return Nodes(fields, np.zeros((2 * room, records.CUT_SIZE)), next_row, _empty_figures(data, 0), state)


def _empty_figures(data: Keys, n_used: int) -> Array:
    """With room for the largest record, and for enough others that moving them all is rare."""
    largest = int((data.table_start + data.table_size).max())
    return np.zeros(2 * (n_used + largest) + 4 * len(data.labels) + _SPARE_FIGURES)
