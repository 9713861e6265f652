"""An inferred table, and how to extend it with new rows without inferring its schema again."""

import math
from itertools import islice
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, offsets
from treewright._runtime.errors import TreewrightError
from treewright._runtime.jit import kernel
from treewright.data.columns import SHORT_TABLE
from treewright.data.encoding import encode_row
from treewright.data.make_table import may_be_identifier
from treewright.data.naming import may_name_a_counter, names_an_identifier, names_an_index
from treewright.data.parse_dates import DAY
from treewright.data.schema import Kind
from treewright.data.table import Table
from treewright.data.values import numbers_among
from treewright.learners.incremental.cells import AMOUNTS, Cells
from treewright.learners.incremental.new_categories import NewCategories

# In place of where a column's meanings start: it is encoded as it is stored, or in days.
_AS_STORED, _IN_DAYS = -1, -2
_NO_LABELS, _NO_NUMBERS = np.empty(0, np.int32), np.empty(0)


def with_room(array: Array, n_kept: int, n_wanted: int) -> Array:
    if n_wanted <= len(array):
        return array
    larger = np.zeros((max(n_wanted, n_kept + n_kept // 2), *array.shape[1:]), array.dtype)
    larger[:n_kept] = array[:n_kept]
    return larger


class Reading:
    """`stored` is the rows as `Rows` keeps them: a column for each of `cells`, and then the weights.

    Once `is_provisional`, the table can answer rows but make no model: it holds categories that its schema lacks, or
    the schema's reason for leaving a column out may have changed.
    """

    def __init__(self, table: Table, cells: list[Cells], stored: Array) -> None:
        schema, self.table, self.values, self.target = table.schema, table, table.values, table.target
        names, columns = set(schema.names), (*schema.columns, schema.target)
        kept = [*(at for at, column in enumerate(cells[:-1]) if column.name in names), len(cells) - 1]
        self.kept, self.read_as = (
            np.array(kept),
            list(map(dict(zip(kept, columns, strict=True)).get, range(len(cells)))),
        )
        self.identifiers = {at: _Identifier(cells[at], stored[:, at]) for at in set(range(len(cells))).difference(kept)}
        self.cells, self.n_labels, self.revision = cells.copy(), [len(cells[at].codes) for at in kept], -1
        self.is_provisional = False
        # Whether a number such as -999 stands for a missing value, so that none can be stored as it is.
        self.has_missing_codes = any(numbers_among(column.missing) for column in columns)
        self.new_categories: dict[int, NewCategories] = {}
        self.places: dict[int, Array] = {}
        # A column of numbers can come to look like an identifier without bringing a new label.
        is_doubtful = any(not column.is_nominal or may_be_identifier(column.name) for column in schema.columns)
        self.most_rows = (
            0 if (is_doubtful or self.identifiers) and len(table) <= SHORT_TABLE else 4 * max(len(table), SHORT_TABLE)
        )
        # For each column of labels, what a missing value and then each code is encoded as.
        bounds = offsets(np.add(self.n_labels, 1))
        self.starts, self.meanings = bounds[:-1], np.full(bounds[-1], np.nan)
        for at, position in enumerate(kept):
            if cells[position].kind in AMOUNTS:
                self.starts[at] = _IN_DAYS if columns[at].kind is Kind.DATE else _AS_STORED
            else:
                encoded = table.values[:, at] if at < len(schema.columns) else table.target
                self.meanings[self.starts[at] + np.fmax(stored[:, position] + 1, 0).astype(np.intp)] = encoded

    def extend(self, cells: list[Cells], stored: Array, revision: int) -> bool:
        """Take in the rows that were added since, unless the schema needs inferring again.

        `revision` differs from the last one if any of `cells` may have changed.
        """
        start, end = len(self.table), len(stored)
        if start == end:
            return True
        if end > self.most_rows or (revision != self.revision and not self._take_labels(cells)):
            return False
        for position, identifier in self.identifiers.items():
            if not identifier.take(stored[start:, position].tolist()):
                return False
            self.is_provisional |= identifier.has_repeated
        self.values, self.target = with_room(self.values, start, end), with_room(self.target, start, end)
        targets = (self.target, _NO_NUMBERS) if self.table.schema.is_classification else (_NO_LABELS, self.target)
        if not _encode_rows(stored, start, self.kept, self.starts, self.meanings, self.values, *targets):
            return False
        self.table, self.revision = (
            Table(self.table.schema, self.values[:end], self.target[:end], stored[:, -1]),
            revision,
        )
        return True

    def encode_row(self, row: Any) -> Array | None:
        """A row to answer, in the table's codes. None where a model must be made to read it, or to refuse it."""
        schema, found = self.table.schema, {}
        try:
            if not self.places:
                return encode_row(schema, row)
            if type(row) is dict and schema.named:
                keys: Any = schema.names
            elif type(row) in (list, tuple, np.ndarray) and len(row) == schema.n_inputs:
                keys = schema.positions
            else:
                return None
            for at, new in self.new_categories.items():
                cell = row[keys[at]]
                if cell in new.codes:
                    found[at] = new.codes[cell]
                elif cell not in new.column.codes and new.could_change(cell):
                    return None
            values = encode_row(schema, row, [at for at in range(len(keys)) if at not in found] if found else None)
        except (KeyError, TypeError, TreewrightError):
            return None
        for at, code in found.items():
            values[at] = code
        return values

    def _take_labels(self, cells: list[Cells]) -> bool:
        """Give codes to the labels that have come since. False if one could change the schema in any other way."""
        if cells != self.cells or len(cells[-1].codes) != self.n_labels[-1]:
            return False
        for at, position in enumerate(self.kept.tolist()):
            labels, n_known = cells[position].codes, self.n_labels[at]
            if len(labels) == n_known:
                continue
            if at not in self.new_categories:
                column, declared = self.table.schema.columns[at], cells[position].kind is Kind.CATEGORY
                self.new_categories[at] = NewCategories(column, self.table.values[:, at], declared)
            new, self.is_provisional = self.new_categories[at], True
            codes = list(map(new.add, reversed(list(islice(reversed(labels), len(labels) - n_known)))))
            if None in codes:
                return False
            end = self.starts[at] + 1 + n_known
            self.meanings = np.concatenate((self.meanings[:end], np.array(codes), self.meanings[end:]))
            self.starts[self.starts >= end] += len(codes)
            self.n_labels[at], self.places = len(labels), self.places | {at: new.places}
        return True


class _Identifier:
    """A column that is left out. It stays so while its cells are all different, or if it is named as an identifier."""

    def __init__(self, cells: Cells, stored: Array) -> None:
        self.may_repeat = names_an_identifier(cells.name) and (names_an_index(cells.name) or cells.kind not in AMOUNTS)
        # Under a name such as X, numbers are left out only while they count the rows.
        self.must_count = not names_an_index(cells.name) and may_name_a_counter(cells.name, False)
        self.has_repeated, self.earlier, self.seen = False, stored, set[float]()

    def take(self, new: list[float]) -> bool:
        """Says whether the column certainly stays out."""
        if not self.seen:
            self.seen.update(self.earlier[~np.isnan(self.earlier)].tolist())
        for cell in new:
            if self.must_count and cell - 1 not in self.seen:
                return False
            if math.isnan(cell):
                continue
            self.has_repeated |= cell in self.seen
            if cell % 1 or (self.has_repeated and not self.may_repeat):
                return False
            self.seen.add(cell)
        return True


@kernel
def _encode_rows(
    stored: Array, start: int, kept: Array, starts: Array, meanings: Array, values: Array, labels: Array, numbers: Array
) -> bool:
    """False at a time of day among dates, or a declared label that no earlier row held."""
    for row in range(start, len(stored)):
        for at in range(len(kept)):
            x = stored[row, kept[at]]
            if x == x and starts[at] != _AS_STORED:
                if starts[at] == _IN_DAYS and x % DAY > 0:
                    return False
                x = x // DAY if starts[at] == _IN_DAYS else meanings[starts[at] + int(x) + 1]
                if x != x:
                    return False
            if at < len(kept) - 1:
                values[row, at] = x
            elif len(labels):
                labels[row] = int(x)
            else:
                numbers[row] = x
    return True
