"""An ID5R tree as Python sees it. A node is brought up to date only when an answer or the whole tree needs it."""

from collections.abc import Callable, Mapping

import numpy as np

from treewright._runtime.arrays import Array, offsets, run_indices
from treewright._runtime.threads import checkpoint
from treewright.data.ranks import category_counts
from treewright.data.table import Table
from treewright.growth.exact.best_split import ALWAYS_MULTIWAY
from treewright.learners.incremental.id5r import records
from treewright.learners.incremental.id5r.allocation import empty_figures, keys_of, root_of, scratch_for, set_places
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
)
from treewright.model.leaves import LeafStatistics
from treewright.model.splits import LEAF, MULTIWAY, THRESHOLD, make_splits
from treewright.model.tree import Tree

# Taking a row into a tree costs about as much as growing from this many.
_ROWS_GROWN_PER_ROW_TAKEN, _ALWAYS_TAKEN = 400, 8
# Rows times columns in one call, which bounds the wait for Ctrl-C.
_WORK_IN_A_CALL = 4_000_000
_NO_ROW = np.empty(0)


class ID5R:
    """`grow(table, max_depth)` is batch ID3. Each table given to `update` must extend the one before."""

    def __init__(self, grow: Callable[[Table, int | None], Tree], max_depth: int | None, table: Table) -> None:
        self.grow, self.max_depth, self.table = grow, max_depth, table
        self._nodes: _LazyTree | None = None
        self._tree: Tree | None = None
        self._n_in_tree = 0
        # Only the builder lays out the splits into two sets that such a column can bring.
        self._has_wide_column = category_counts(table.schema).max() > ALWAYS_MULTIWAY

    def update(self, table: Table) -> None:
        self.table = table

    @property
    def tree(self) -> Tree:
        table, n_old = self.table, self._n_in_tree
        if self._tree is None or len(table) - n_old > (0 if self._has_wide_column else _most_taken(n_old)):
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
        self.data = keys_of(table, places, room)
        self.nodes = root_of(self.data, len(table), max_depth)
        # Every split has two children with rows, so there are fewer nodes than twice the rows.
        self.queue, self.scratch = np.empty(2 * room, np.int64), scratch_for(self.data)
        self.row, self.new_rows = np.empty(n_columns), np.empty((_most_taken(room), n_columns))
        self.queue[0], self.state = 0, self.nodes.state.data
        self.n_weighed, self.weight = 0, 0.0
        self._note_width()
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
            set_places(data, places)
            self._note_width()
        # An index is quicker than a slice.
        old, new = (start, 0) if end - start == 1 else (slice(start, end), slice(end - start))
        data.labels[old], data.weights[old], self.new_rows[new] = (
            table.target[old],
            table.weights[old],
            table.values[old],
        )
        self.state[records.N_GIVEN] = self.n_rows = end
        if self.is_wide:
            self._weigh()
        return self._take_rows()

    def _note_width(self) -> None:
        """Whether a node splits a wide column into two sets depends on the number of its categories."""
        self.is_wide = self.data.n_keys.max(where=self.data.is_nominal, initial=0) > ALWAYS_MULTIWAY
        if self.is_wide:
            self.state[records.LATEST] += 1
            self._weigh()

    def _weigh(self) -> None:
        """It also depends on the node's weight, which ID3 scales up if the rows' mean weight is under 1."""
        self.weight += self.data.weights[self.n_weighed : self.n_rows].sum()
        self.n_weighed, row_weight = self.n_rows, min(self.weight / self.n_rows, 1.0)
        if row_weight != self.data.row_weight[0]:
            self.data.row_weight[0] = row_weight
            self.state[records.LATEST] += 1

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
        figures = empty_figures(self.data, len(kept))
        figures[n_classes : n_classes + len(kept)] = kept
        fields[:, RECORD] = offsets(fields[:, RECORD_SIZE], first=n_classes)[:-1]
        self.state[N_FIGURES], self.nodes = n_classes + len(kept), self.nodes._replace(figures=figures)
        self._bind()
