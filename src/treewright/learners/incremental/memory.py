"""Rows, and a model of them that is brought up to date whenever it is asked for."""

import threading
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any, Protocol, cast

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.learners.base import Learner
from treewright.learners.incremental.cells import AMOUNTS, Cells, SavedCells
from treewright.learners.incremental.rows import Origin, Rows
from treewright.learners.recording import provenance_of
from treewright.model.base import Model
from treewright.model.provenance import UNKNOWN, Deferred, Provenance, TableRecord
from treewright.model.storage import LearningState
from treewright.model.storage.archive import Shelf
from treewright.model.storage.records import Damage, demand, from_data, to_data
from treewright.model.storage.schemas import check_inputs

# Asking for a model looks like reading, so several threads may do it at once.
_updating = threading.RLock()


class Follower(Protocol):
    """A model of a table that can follow the table as it grows."""

    schema: Schema

    @property
    def model(self) -> Model: ...

    def update(self, table: Table) -> None: ...


class RowAnswerer(Follower, Protocol):
    def class_counts(self, row: Array, places: Mapping[int, Array]) -> list[float]:
        """What the model's probabilities for an encoded row would be in proportion to. `places` is a `Reading`'s."""


class KeepsLearning(Learner):
    @abstractmethod
    def follower(self, table: Table) -> Follower: ...

    @property
    def answers_without_model(self) -> bool:
        """Whether its follower is a `RowAnswerer`."""
        return False

    def _learn(self, table: Table, validation: Table | None) -> Model:
        return self.follower(table).model

    def own_settings(self) -> dict[str, Any]:
        """The settings that shape the model, as against those that say how to read rows or how many threads to use."""
        common = {field.name for field in fields(Learner)}
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name not in common}


class Memory:
    def __init__(
        self, learner: KeepsLearning, rows: Rows, model: Model | None = None, before: Provenance = UNKNOWN
    ) -> None:
        """`model`, if given, is that of these rows. `before` has the steps and tables that the rows do not show."""
        self.learner, self.rows, self.before = learner, rows, before
        self._model, self._modelled = model, None if model is None else rows.table()
        self._follower: Follower | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.learner, self.rows, self.model, self.before)

    @property
    def model(self) -> Model:
        with _updating:
            table = self.rows.table()
            if self._model is None or table is not self._modelled:
                follower = self._take_follower(table)
                self._model, self._modelled = self._recorded(follower.model, table), table
                self._follower = follower
            return self._model

    def class_counts(self, row: Any) -> tuple[Schema, list[float]] | None:
        """One row's answer, where that is quicker than bringing the whole model up to date. Else None."""
        if not self.learner.answers_without_model:
            return None
        with _updating:
            reading = self.rows.reading()
            if reading.table is self._modelled or (values := reading.encode_row(row)) is None:
                return None
            follower = cast(RowAnswerer, self._take_follower(reading.table))
            counts, self._follower = follower.class_counts(values, reading.places), follower
            return follower.schema, counts

    def _take_follower(self, table: Table) -> Follower:
        """The caller puts it back when done. So an interrupted update leaves none, and the next starts afresh."""
        follower, self._follower = self._follower, None
        if follower is None or follower.schema is not table.schema:
            return self.learner.follower(table)
        follower.update(table)
        return follower

    def add(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> None:
        is_one_row = type(X) is list and type(y) is list and len(X) == len(y) == 1
        weight = sample_weight[0] if type(sample_weight) is list and len(sample_weight) == 1 else sample_weight
        if not (is_one_row and classes is None and self.rows.add_familiar(X[0], y[0], weight)):
            self.rows.add(X, y, sample_weight, classes)

    def with_learner(self, learner: KeepsLearning) -> "Memory":
        return Memory(learner, self.rows)

    def _recorded(self, model: Model, table: Table) -> Model:
        # Rows are only ever added, so the table needs no copy, and a model after every row costs no pass over them.
        fitted = Deferred(partial(TableRecord.of, table, summarised=True), (len(table), table))
        provenance = provenance_of(self.learner, fitted)
        provenance = replace(provenance, steps=self.before.steps, tuned=self.before.tuned)
        return replace(model, provenance=provenance)

    def state(self) -> LearningState:
        rows = self.rows
        data = {
            "settings": {name: to_data(value) for name, value in self.learner.own_settings().items()},
            "origin": to_data(rows.origin),
            "cells": to_data([column.saved() for column in rows.cells]),
            "declared": to_data(rows.declared),
        }
        columns = {str(index): column for index, column in enumerate(rows.stored[: rows.n_rows].T)}
        return LearningState(self.model, data, columns)


def unpack_rows(state: LearningState) -> Rows:
    """The rows of a saved state, checked as far as inferring a table from them relies on."""
    data, shelf = state.data, Shelf(state.arrays, "")
    saved = from_data(tuple[SavedCells, ...], data.get("cells"), "the record of its columns")
    demand(len(saved) >= 2 and saved[-1].kind is None, "its rows have no columns or no classes")
    weights = shelf.numbers(str(len(saved)), -1, low=np.finfo(float).tiny)
    demand(len(weights) and weights.max() < 1e300 / len(weights), "its rows have impossible weights")
    cells, columns = [], []
    for index, (name, kind, labels, decimal, date_format) in enumerate(saved):
        values = shelf.numbers(str(index), len(weights), gaps=True)
        known = values[~np.isnan(values)]
        codes = {label: code for code, label in enumerate(labels)}
        if kind in AMOUNTS:
            sound = not labels and np.isfinite(known).all()
        else:
            sound = len(codes) == len(labels) and np.isin(known, np.arange(len(labels))).all()
        demand(sound and decimal in ("", ".", ","), f"its rows have impossible values in {name[:60]!r}")
        cells.append(Cells(name, kind, codes, decimal, date_format))
        columns.append(values)
    declared = from_data(tuple[str | int | float | bool, ...], data.get("declared"), "the list of its classes")
    origin = from_data(Origin, data.get("origin"), "the record of its rows")
    rows = Rows(origin, cells, np.stack([*columns, weights], axis=1), declared)
    rows.read_under = state.model.schema
    check_inputs(rows.inputs)
    demand(origin.keep_identifiers or not origin.left_out, "the record of its rows is malformed")
    return checked(rows)


def checked(rows: Rows) -> Rows:
    try:
        rows.table()
    except TreewrightError as error:
        raise Damage("its rows do not make a table") from error
    return rows
