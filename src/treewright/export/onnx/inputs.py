"""The graph's inputs: raw columns by name, and their encoding as one matrix of doubles."""

from itertools import count
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.encoding import encode
from treewright.data.schema import Column, Kind
from treewright.export.onnx.graph import ML, Graph
from treewright.export.spellings import other_spellings
from treewright.importers.any_model import as_model
from treewright.model.base import Model

MATRIX = "X"
PREDICTION, PROBABILITIES = "prediction", "probabilities"
# An integer tensor has no NaN. This is also how NumPy stores NaT.
MISSING_INTEGER = np.iinfo(np.int64).min


class Input(NamedTuple):
    name: str
    column: int
    dtype: type


def takes_matrix(model: Model) -> bool:
    """Whether the model was fitted on a plain array of numbers, and so is given one."""
    return not model.schema.named and not any(column.is_discrete for column in model.schema.columns)


def inputs_of(model: Model) -> list[Input]:
    """One for each tested column. A model that tests none still needs one, to count the rows."""
    schema, inputs = model.schema, []
    if not schema.columns:
        raise TreewrightError("An ONNX graph needs an input, and this model has no columns. Export to SQL or Python.")
    for index in model.used_columns or (0,):
        column = schema.columns[index]
        name = column.name
        while name in ("", PREDICTION, PROBABILITIES) or (name != column.name and name in schema.names):
            name += "_input"
        inputs.append(Input(name, index, _dtype(column)))
    return inputs


def _dtype(column: Column) -> type:
    if column.categories and isinstance(column.categories[0], str):
        return object
    largest = max(abs(value) for value in (column.offset, *column.categories) if isinstance(value, int))
    if largest >= 2**63:
        raise TreewrightError(f"{column.name!r} holds integers beyond ONNX's int64. Export to SQL or Python.")
    if column.categories:
        return np.int64 if largest > 2**53 else np.float64
    return np.int64 if column.is_discrete else np.float64


def add_encoding(graph: Graph, model: Model) -> tuple[str, dict[int, int]]:
    """The encoded matrix, and each tested column's place in it. A missing category's code follows the last."""
    if takes_matrix(model):
        return MATRIX, dict(enumerate(model.schema.positions))
    inputs = inputs_of(model)
    columns = [graph.add("Unsqueeze", _encoded(graph, model.schema.columns[i.column], i), [1]) for i in inputs]
    return graph.add("Concat", *columns, axis=1), {entry.column: place for place, entry in enumerate(inputs)}


def _encoded(graph: Graph, column: Column, entry: Input) -> str:
    if column.categories:
        return _category(graph, column, entry)
    if entry.dtype is np.float64:
        return entry.name
    number = graph.cast(graph.add("Sub", entry.name, column.offset) if column.offset else entry.name, np.float64)
    return graph.add("Where", graph.add("Equal", entry.name, MISSING_INTEGER), np.nan, number)


def _category(graph: Graph, column: Column, entry: Input) -> str:
    size, codes = len(column.categories), dict(column.codes)
    if entry.dtype is object:
        codes |= {other: codes[category] for other, category in other_spellings(column).items()}
    if column.has_other and entry.dtype is not np.float64:
        codes[_blank(column, entry.dtype)] = size
    found = graph.add(
        "LabelEncoder",
        entry.name,
        domain=ML,
        keys_tensor=np.array(list(codes), entry.dtype),
        values_tensor=np.array(list(codes.values()), float),
        default_tensor=np.array([size - column.has_other], float),
    )
    if column.has_other and entry.dtype is np.float64:
        return graph.add("Where", graph.add("IsNaN", entry.name), float(size), found)
    return found


def _blank(column: Column, dtype: type) -> Any:
    """What is fed for a missing category. Empty text can be a category of an imported model."""
    if dtype is object:
        return next(blank for size in count() if (blank := " " * size) not in column.codes)
    return np.nan if dtype is np.float64 else MISSING_INTEGER


def onnx_inputs(model: Any, X: Any) -> dict[str, Array]:
    """Convert any table that `predict` accepts to the inputs of the graph from `to_onnx(model)`."""
    model = as_model(model)
    schema, values = model.schema, encode(model.schema, X, model.used_columns)
    if takes_matrix(model):
        matrix = np.zeros((len(values), schema.n_inputs))
        matrix[:, schema.positions] = values
        return {MATRIX: matrix}
    if not model.used_columns:
        values = np.full((len(values), 1), np.nan)
    return {i.name: _decoded(schema.columns[i.column], values[:, i.column], i.dtype) for i in inputs_of(model)}


def _decoded(column: Column, values: Array, dtype: type) -> Array:
    if column.kind is Kind.NUMBER and not column.offset:
        return np.ascontiguousarray(values, np.float64)
    missing = np.isnan(values)
    whole = np.where(missing, len(column.categories), values).astype(np.int64)
    if not column.categories:
        return np.where(missing, MISSING_INTEGER, whole + column.offset)
    return np.array([*column.categories, _blank(column, dtype)], dtype)[whole]
