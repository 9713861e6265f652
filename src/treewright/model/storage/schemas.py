"""Checks on a stored schema, and on values encoded under it."""

import datetime
import math
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import EPOCH, Column, Kind, Schema
from treewright.model.storage.records import demand, from_data

_DAY = 86_400_000_000
_FIRST_DAY, _LAST_DAY = (datetime.datetime.min - EPOCH).days, (datetime.datetime.max - EPOCH).days
_SPANS = {Kind.DATE: (_FIRST_DAY, _LAST_DAY + 1), Kind.DATETIME: (_FIRST_DAY * _DAY, (_LAST_DAY + 1) * _DAY)}
_SPANS[Kind.TIME] = (0, _DAY)
_LISTED = (Kind.CATEGORY, Kind.BOOLEAN, Kind.ORDERED)


def unpack_schema(data: Any) -> Schema:
    schema: Schema = from_data(Schema, data, "the schema")
    for column in (*schema.columns, schema.target):
        _check_column(column)
    check_inputs(schema)
    demand(schema.is_classification or schema.target.kind is Kind.NUMBER, "the target has no classes")
    if schema.costs:
        square = {len(schema.costs), *map(len, schema.costs)} == {len(schema.target.categories)}
        demand(square and all(0 <= cost < math.inf for row in schema.costs for cost in row), "its costs are malformed")
    return schema


def check_inputs(schema: Schema) -> None:
    demand(len(set(schema.names)) == len(schema.columns), "two columns have the same name")
    positions = {column.position for column in schema.left_out if 0 <= column.position < schema.n_inputs}
    demand(len(positions) == len(schema.left_out), "a column that was left out has an impossible position")


def _check_column(column: Column) -> None:
    labels, problem = column.categories, f"the column {column.name[:60]!r} is malformed"
    demand(column.kind in _LISTED or not labels, problem)
    demand(len(set(labels)) == len(labels) and all(label == label for label in labels), problem)
    demand(len({isinstance(label, str) for label in labels}) <= 1, problem)
    demand(column.kind is not Kind.BOOLEAN or repr(labels) == "(False, True)", problem)
    demand(not column.offset or (column.kind is Kind.NUMBER and abs(column.offset) < 1 << 127), problem)
    demand(not column.has_other or (column.kind is Kind.CATEGORY and len(labels) > 1), problem)
    demand(column.decimal in (".", ",") and 0 <= column.first_year <= datetime.MAXYEAR, problem)


def category_counts(schema: Schema) -> Array:
    """How many categories each nominal column has; 0 for the others."""
    return np.array([len(column.categories) * column.is_nominal for column in schema.columns], np.int64)


def is_nominal(schema: Schema) -> Array:
    return np.array([column.is_nominal for column in schema.columns], bool)


def spans(schema: Schema) -> tuple[Array, Array]:
    """For each column, low <= value < high holds for the encoded values that can be decoded."""
    bounds = [
        (0, len(column.categories)) if column.kind in _LISTED else _SPANS.get(column.kind, (-math.inf, math.inf))
        for column in schema.columns
    ]
    low, high = np.array(bounds, float).reshape(-1, 2).T
    return low, high
