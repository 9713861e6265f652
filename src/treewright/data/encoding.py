"""Rows to predict, encoded as a schema says."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column, Kind, Schema


def columns_of(X: Any) -> tuple[list[str] | None, list[Array]]:
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        X = {name: [row.get(name) for row in X] for name in X[0]}
    if isinstance(X, Mapping) or hasattr(X, "columns"):
        names = list(X if isinstance(X, Mapping) else X.columns)
        return [str(name) for name in names], [vector(X[name]) for name in names]
    return None, list(vector(X).T)


def vector(values: Any) -> Array:
    if isinstance(values, list):
        return np.array(values, dtype=object)
    array = np.asarray(values)
    return array.astype("M8[us]").astype(object) if array.dtype.kind == "M" else array


def encode_value(column: Column, value: Any) -> float:
    """One cell, typed or as text, as the number that models work on."""
    if value is None or value != value:
        return math.nan
    if column.categories:
        return float(column.codes.get(value, math.nan))
    if column.kind is Kind.NUMBER:
        return float(value - column.offset if column.offset else value)
    if column.kind is Kind.TIME:
        return ((value.hour * 60 + value.minute) * 60 + value.second) * 1e6 + value.microsecond
    return float(np.datetime64(value, "D" if column.kind is Kind.DATE else "us").astype(np.int64))


def encode_column(column: Column, cells: Array) -> Array:
    if cells.dtype.kind in "fiu" and not column.is_discrete:
        return cells
    return np.array([encode_value(column, cell) for cell in cells.tolist()], float)


def encode(schema: Schema, X: Any, needed: Sequence[int] | None = None) -> Array:
    """A (rows, columns) float matrix. Only the `needed` columns are required or meaningful."""
    names, cells = columns_of(X)
    values = np.zeros((len(cells[0]), len(schema.columns)), order="F")
    for index in range(len(schema.columns)) if needed is None else needed:
        column, position = schema.columns[index], schema.positions[index]
        if names and schema.named:
            if column.name not in names:
                raise TreewrightError(f"The model needs the column {column.name!r}.")
            position = names.index(column.name)
        values[:, index] = encode_column(column, cells[position])
    return values


def encode_row(schema: Schema, row: Any, needed: Sequence[int] | None = None) -> Array:
    """One row, a dict or a sequence in column order."""
    return encode(schema, [row if isinstance(row, Mapping) else list(row)], needed)[0]
