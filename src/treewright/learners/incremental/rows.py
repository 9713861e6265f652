"""The rows given so far, and the table that they make.

The table is what `make_table` would make of all the rows at once, however they were cut into batches. Its schema is
inferred again only when something has arrived that could change it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note
from treewright.data.cells import CellError, encode_value
from treewright.data.columns import MAX_CATEGORIES
from treewright.data.encoding import find_columns, refuse_repeated_names
from treewright.data.make_table import make_table
from treewright.data.parse_numbers import EXACT
from treewright.data.schema import Column, Kind, LeftOut, Schema
from treewright.data.sources import Source, choose_columns, refuse_other_order, source_of
from treewright.data.table import Table
from treewright.data.targets import CLASSIFICATION, REGRESSION, infer_target, row_weights, target_series
from treewright.data.values import plain
from treewright.data.vectors import Coded, Numbers, Vector
from treewright.learners.incremental.cells import Cells, first_cell, holds_large_integers
from treewright.learners.incremental.reading import Reading, with_room

_CODES = attrgetter("codes")


@dataclass(frozen=True)
class Origin:
    """What was known of the rows before any was read."""

    named: bool = True
    typed: bool = True
    keep_identifiers: bool = False
    # Columns that were left out before the rows came here, and so stay out.
    left_out: tuple[LeftOut, ...] = ()


class Rows:
    """`stored` has a column for each of `cells`, the last of which is the target, and then one for the weights."""

    def __init__(self, origin: Origin, cells: list[Cells], stored: Array, declared: tuple[Any, ...] = ()) -> None:
        self.origin, self.cells, self.stored, self.n_rows = origin, cells, stored, len(stored)
        # Classes that were announced, whether or not a row has them.
        self.declared = declared
        self.inputs = Schema(
            tuple(Column(column.name) for column in cells[:-1]), Column(""), origin.left_out, origin.named
        )
        self._reading: Reading | None = None
        # The schema that the stored cells were read under, if they came encoded.
        self.read_under: Schema | None = None
        # Counts the additions that may have changed `cells`.
        self._revision = 0

    @classmethod
    def empty(cls, source: Source, categorical_features: Any, keep_identifiers: bool, task: str) -> "Rows":
        refuse_repeated_names(source.names)
        categorical = choose_columns(source.names, categorical_features)
        cells = [Cells(name, Kind.CATEGORY if at in categorical else None) for at, name in enumerate(source.names)]
        origin = Origin(source.named, source.typed, keep_identifiers)
        return cls(
            origin, [*cells, Cells("", Kind.NUMBER if task == REGRESSION else None)], np.empty((0, len(cells) + 2))
        )

    @classmethod
    def of_table(cls, table: Table) -> "Rows":
        schema, stored = table.schema, np.empty((len(table), len(table.schema.columns) + 2))
        cells = []
        for index, column in enumerate(schema.columns):
            own, stored[:, index] = Cells.of_encoded(column, table.values[:, index].astype(np.float64))
            cells.append(own)
        stored[:, -2], stored[:, -1] = table.target, table.weights
        kind = None if schema.is_classification else Kind.NUMBER
        target = Cells(schema.target.name, kind, dict(schema.target.codes), schema.target.decimal if kind else "")
        origin = Origin(schema.named, False, True, schema.left_out)
        rows = cls(origin, [*cells, target], stored, schema.target.categories)
        rows.read_under = schema
        return rows

    @property
    def task(self) -> str:
        return REGRESSION if self.cells[-1].kind is Kind.NUMBER else CLASSIFICATION

    def with_column(self, name: str, labels: tuple[str, ...], codes: Array) -> "Rows":
        column = Cells(name, Kind.CATEGORY, {label: code for code, label in enumerate(labels)})
        stored = np.insert(self.stored[: self.n_rows], -2, codes, axis=1)
        return Rows(self.origin, [*self.cells[:-1], column, self.cells[-1]], stored, self.declared)

    def table(self) -> Table:
        reading = self.reading()
        return (self._read(strict=False) if reading.is_provisional else reading).table

    def reading(self) -> Reading:
        """Of all the rows, but perhaps provisional."""
        if self._reading is None or not self._reading.extend(self.cells, self.stored[: self.n_rows], self._revision):
            return self._read(strict=False)
        return self._reading

    def add_familiar(self, row: Any, y: Any, weight: Any) -> bool:
        """A shortcut to `add` for one row of known labels, new words and plain numbers. False if it is another."""
        names, columns, weight = self.inputs.names, self.cells, 1.0 if weight is None else weight
        if self._reading is None or type(row) not in (dict, list, tuple) or len(row) != len(names):
            return False
        if self._reading.has_missing_codes or not (isinstance(weight, int | float) and 0 < weight < EXACT):
            return False
        try:
            cells = [*(map(row.__getitem__, names) if type(row) is dict else row), y]
            values = list(map(dict.get, map(_CODES, columns), cells))
        except (KeyError, TypeError):
            return False
        new_words = []
        for index in [index for index, value in enumerate(values) if value is None] if None in values else ():
            column, cell, is_target = columns[index], cells[index], index == len(names)
            value = column.familiar(cell)
            if value is None and not is_target and column.takes_word(cell, self._reading.read_as[index]):
                value = len(column.codes)
                new_words.append(index)
            if value is None or (is_target and value != value):
                return False
            values[index] = value
        self._revision += len(new_words)
        for index in new_words:
            columns[index].codes[cells[index]] = len(columns[index].codes)
        values.append(weight)
        self.stored = with_room(self.stored, self.n_rows, self.n_rows + 1)
        self.stored[self.n_rows] = values
        self.n_rows += 1
        return True

    def add(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None, strict: bool = False) -> None:
        """Keep these rows, or else refuse them all. Unless `strict`, a doubtful column is read as categories."""
        n_rows, declared, sizes = self.n_rows, self.declared, [len(column.codes) for column in self.cells]
        with self.undone_on_error():
            self._revision += 1
            self._append(source_of(X), y, sample_weight)
            if classes is not None and not (announced := set(map(plain, classes))).issubset(self.declared):
                self.declared = tuple(sorted(announced.union(self.declared) - {None}, key=str))
            # Whatever could make inference fail is tried now, while the rows can still be refused.
            now = [len(column.codes) for column in self.cells]
            new_class = now[-1] > sizes[-1] or self.declared is not declared
            too_many = now != sizes and any(a <= MAX_CATEGORIES < b for a, b in zip(sizes, now, strict=True))
            if strict or new_class or too_many or self._reading is None:
                self._read(strict or not n_rows)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        before, sizes = vars(self) | {"cells": self.cells.copy()}, [len(column.codes) for column in self.cells]
        try:
            yield
        except BaseException:
            vars(self).update(before)
            for column, size in zip(self.cells, sizes, strict=True):
                while len(column.codes) > size:
                    column.codes.popitem()
            raise

    def _append(self, source: Source, y: Any, sample_weight: Any) -> None:
        name, labels = target_series(y, source.n_rows)
        refuse_other_order(source, y=y, sample_weight=sample_weight)
        if self.n_rows and sample_weight is not None and not np.asarray(sample_weight).any():
            return
        weights, kept = row_weights(sample_weight, source.n_rows), None
        self.cells[-1].name = self.cells[-1].name or name
        labels, absent = self._read_targets(labels)
        if absent.any() or (sample_weight is not None and not weights.all()):
            if n_unlabelled := int(np.count_nonzero(absent & (weights > 0))):
                note(f"Left out {n_unlabelled:,} row{'s' * (n_unlabelled > 1)} with no value for the target {name!r}.")
            kept = np.flatnonzero(~absent & (weights > 0))
            labels, weights = labels.take(kept), weights[kept]
        end = self.n_rows + len(weights)
        self.stored = with_room(self.stored, self.n_rows, end)
        new, positions = slice(self.n_rows, end), self._positions(source)
        waiting: Any = range(len(positions))
        is_plain = kept is None and not (self._reading and self._reading.has_missing_codes)
        if is_plain and source.n_rows == 1:
            self.stored[self.n_rows, :-2], waiting = self._familiar_cells(source, positions)
        elif is_plain and source.matrix is not None and positions == list(range(len(source.names))):
            self.stored[new, :-2], waiting = source.matrix, self._unfamiliar_columns(source.matrix)
        for index in waiting:
            if positions[index] < 0:
                self.stored[new, index] = math.nan
            else:
                vector = source.vector(positions[index])
                self._store(index, vector if kept is None else vector.take(kept), new, kept)
        self._store(len(positions), self._as_classes(labels) if isinstance(labels, Coded) else labels, new, kept)
        self.stored[new, -1], self.n_rows = weights, end

    def _read_targets(self, cells: Vector) -> tuple[Vector, Array]:
        """Labels or numbers, and which of them are missing."""
        if self.task == CLASSIFICATION:
            labels = cells.coded()
            return labels, labels.spread([plain(label) is None for label in labels.distinct], bool)
        source = Source([], len(cells), lambda _: cells, decimal=self.cells[-1].decimal)
        numbers = infer_target(source, self.cells[-1].name, cells, REGRESSION, None)[1]
        return Numbers(numbers), np.isnan(numbers)

    def _positions(self, source: Source) -> list[int]:
        """Where each column stands in new rows; -1 for an identifier that they lack."""
        names = self.inputs.names
        if tuple(source.names) == names:
            return list(range(len(names)))
        left_out = {column.name for column in self._reading.table.schema.left_out} if self._reading else set()
        needed = [
            at for at, name in enumerate(names) if not source.named or name in source.names or name not in left_out
        ]
        found = dict(zip(needed, find_columns(self.inputs, source, needed), strict=True))
        taken = set(found.values())
        extra = [name for at, name in enumerate(source.names) if at not in taken and name not in left_out]
        if extra and source.named:
            raise TreewrightError(f"The column {extra[0]!r} was not in the earlier rows. Leave it out, or fit again.")
        return [found.get(index, -1) for index in range(len(names))]

    def _familiar_cells(self, source: Source, positions: list[int]) -> tuple[list[float], list[int]]:
        """One row's known labels and plain numbers, without a vector for each. Also lists the other columns."""
        values, others = [], []
        for index, position in enumerate(positions):
            column, cell = self.cells[index], first_cell(source.cells(position)) if position >= 0 else None
            value = column.familiar(cell)
            if value is None:
                others.append(index)
            values.append(value or 0.0)
        return values, others

    def _unfamiliar_columns(self, matrix: Array) -> list[int]:
        """The columns of a matrix of floats that cannot be stored as they are. Any other that is new holds numbers."""
        is_finite, others = np.asarray(np.isfinite(matrix).all(axis=0)), []
        for index, column in enumerate(self.cells[:-1]):
            if not (is_finite[index] and len(matrix)) or column.codes or column.kind not in (None, Kind.NUMBER):
                others.append(index)
            elif column.kind is None:
                self.cells[index] = Cells(column.name, Kind.NUMBER)
        return others

    def _as_classes(self, labels: Coded) -> Coded:
        """A known class in another dress, such as "1" for 1, is that class."""
        known = self.cells[-1].codes
        if self._reading is None or all(label in known for label in labels.distinct):
            return Coded(labels.distinct, labels.codes)
        target = self._reading.table.schema.target
        found = [(label, encode_value(target, label)) for label in labels.distinct]
        return Coded([label if code != code else target.decode(code) for label, code in found], labels.codes)

    def _store(self, index: int, vector: Vector, new: slice, kept: Array | None) -> None:
        column = self.cells[index]
        if column.kind is Kind.NUMBER and holds_large_integers(vector):
            # Floats cannot tell these apart, so the column is kept as labels from now on.
            old, self.stored = column.vector(self.stored[: new.start, index]), self.stored.copy()
            column = Cells(column.name)
            self.stored[: new.start, index] = column.encode_labels(old.coded())
        try:
            read_as = self._reading.read_as[index] if self._reading else None
            self.cells[index], self.stored[new, index] = column.store(vector, read_as)
        except CellError as error:
            raise error.located(vector, kept) from None

    def _read(self, strict: bool) -> Reading:
        table = self._infer(strict)
        if table.n_unlabelled:
            # A word such as NA is missing, and no class, where the other classes are numbers.
            stored = self.stored[: self.n_rows]
            labels = self.cells[-1].vector(stored[:, -2])
            found = infer_target(Source([], len(stored), lambda _: labels), "", labels, CLASSIFICATION, None)[1]
            self.stored, self.n_rows = stored[~np.isnan(found)], len(table)
        table = replace(table, weights=self.stored[: self.n_rows, -1], n_unlabelled=0)
        if self.origin.left_out:
            table = replace(table, schema=replace(table.schema, left_out=self.origin.left_out))
        if self.read_under is not None:
            table = replace(table, schema=table.schema.reading_as(self.read_under))
        if self._reading is not None and self._reading.table.schema == table.schema:
            table = replace(table, schema=self._reading.table.schema)
        self._reading = Reading(table, self.cells, self.stored[: self.n_rows])
        return self._reading

    def _infer(self, strict: bool) -> Table:
        stored, origin = self.stored[: self.n_rows], self.origin
        are_numbers = all(column.kind is Kind.NUMBER and column.decimal != "," for column in self.cells[:-1])
        source = Source(
            list(self.inputs.names),
            self.n_rows,
            lambda at: self.cells[at].vector(stored[:, at]),
            origin.named,
            matrix=stored[:, :-2] if are_numbers else None,
            typed=origin.typed,
        )
        target = Source([self.cells[-1].name], self.n_rows, lambda _: self.cells[-1].vector(stored[:, -2]))
        categorical = [column.name for column in self.cells[:-1] if column.kind is Kind.CATEGORY]
        keep_identifiers = origin.keep_identifiers
        while True:
            try:
                table = make_table(
                    source,
                    target,
                    task=self.task,
                    categorical_features=categorical,
                    keep_identifiers=keep_identifiers,
                )
                return _with_classes(table, self.declared)
            except CellError as error:
                if strict or error.name in categorical or error.name not in source.names:
                    # After the first batch, a row's place among all the rows would mislead.
                    raise CellError(
                        error.name, error.value, error.problem, None if self._reading else error.row
                    ) from None
                categorical.append(error.name)
                note(f"Column {error.name!r} is read as categories while it holds {error.value!r}.")
            except TreewrightError:
                # Rows that were accepted must stay usable, even if every column has come to look like an identifier.
                if strict or keep_identifiers:
                    raise
                keep_identifiers = True


def _with_classes(table: Table, declared: tuple[Any, ...]) -> Table:
    target = table.schema.target
    absent = [label for label in declared if math.isnan(encode_value(target, label))]
    if not absent:
        return table
    if any(isinstance(label, str) != isinstance(target.categories[0], str) for label in absent):
        raise TreewrightError(f"The classes mix text and numbers: {absent[0]!r} and {target.categories[0]!r}. Use one.")
    classes = tuple(sorted([*target.categories, *absent]))
    wider = Column(target.name, Kind.BOOLEAN if repr(classes) == "(False, True)" else Kind.CATEGORY, classes)
    codes = np.array([wider.codes[label] for label in target.categories], np.int32)
    return replace(table, schema=replace(table.schema, target=wider), target=codes[table.target])
