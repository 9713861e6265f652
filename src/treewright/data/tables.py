"""From the user's X and y to the table that learners read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.encoding import columns_of, encode, encode_column, vector
from treewright.data.schema import Column, Kind, Schema
from treewright.data.table import Table


def _infer(name: str, cells: Array, categorical: bool) -> Column:
    if cells.dtype.kind in "fiu" and not categorical:
        return Column(name)
    known = {cell for cell in cells.tolist() if cell is not None and cell == cell}
    if known and all(isinstance(cell, bool) for cell in known):
        return Column(name, Kind.BOOLEAN, (False, True))
    if categorical or any(isinstance(cell, str) for cell in known):
        return Column(name, Kind.CATEGORY, tuple(sorted(known)))
    return Column(name)


def make_table(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    categorical_features: Sequence[str | int] | None = None,
    keep_identifiers: bool = False,
) -> Table:
    """Infer a schema and encode the rows under it."""
    names, cells = columns_of(X)
    chosen, labels = categorical_features or (), vector(y)
    columns = tuple(
        _infer(name, cells[index], name in chosen or index in chosen)
        for index, name in enumerate(names or [f"x{index}" for index in range(len(cells))])
    )
    classes = task == "classification" or (task is None and labels.dtype.kind != "f")
    schema = Schema(columns, _infer(str(getattr(y, "name", None) or "y"), labels, classes), named=names is not None)
    table = table_for(schema, X, y, sample_weight)
    if class_weight is None:
        return table
    totals = table.class_totals()
    if class_weight == "balanced":
        factors = totals.sum() / totals / len(totals)
    else:
        factors = np.array([class_weight.get(label, 1) for label in schema.target.categories], float)
    return Table(schema, table.values, table.target, table.weights, factors)


def table_for(schema: Schema, X: Any, y: Any, sample_weight: Any = None, needed: Sequence[int] | None = None) -> Table:
    """Rows encoded under an existing schema. A label that it lacks becomes target -1."""
    target = encode_column(schema.target, vector(y)).astype(float)
    if schema.is_classification:
        target = np.nan_to_num(target, nan=-1).astype(np.int32)
    weights = np.ones(len(target)) if sample_weight is None else np.asarray(sample_weight, float)
    table = Table(schema, encode(schema, X, needed), target, weights)
    return table if weights.all() else table.take(weights > 0)
