"""A case base, one array for each column so that each is narrowed by itself."""

from typing import Any

import numpy as np

from treewright.data.schema import Schema
from treewright.model.base import Model
from treewright.model.cases import CaseBase
from treewright.model.forest import Forest
from treewright.model.storage.archive import Shelf
from treewright.model.storage.records import Damage, demand, from_data
from treewright.model.storage.schemas import spans


def pack_cases(model: CaseBase, shelf: Shelf) -> dict[str, Any]:
    shelf.put(counts=model.counts, ranges=model.ranges, **{str(at): column for at, column in enumerate(model.values.T)})
    return {"n_neighbors": model.n_neighbors}


def unpack_cases(schema: Schema, data: dict[str, Any], shelf: Shelf, forest: Model | None) -> CaseBase:
    n_neighbors = from_data(int, data.get("n_neighbors"), "the number of neighbours")
    demand(n_neighbors > 0 and schema.is_classification and schema.columns, "its cases do not suit its schema")
    if forest is not None and (not isinstance(forest, Forest) or any(tree.spreads for tree in forest.trees)):
        raise Damage("its cases are compared by an unsuitable model")
    counts = shelf.numbers("counts", -1, schema.n_outputs, low=0.0)
    demand(len(counts) and counts.any(axis=1).all(), "it has no cases, or a case without a class")
    demand(counts.max() < 1e300 / counts.size, "its figures are too large to add up")
    ranges = shelf.numbers("ranges", 2, len(schema.columns))
    columns = [shelf.numbers(str(index), len(counts), gaps=True) for index in range(len(schema.columns))]
    for column, values, low, high in zip(schema.columns, columns, *spans(schema), strict=True):
        known = values[~np.isnan(values)]
        in_range = np.isfinite(known).all() and ((low <= known) & (known < high)).all()
        demand(in_range and not (column.categories and (known % 1).any()), "a case has an impossible value")
    return CaseBase(schema, np.stack(columns, axis=1), counts, ranges, n_neighbors, forest)
