"""Any model's answers for a Dask DataFrame or array, a partition at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.lazy import require
from treewright.data.encoding import find_columns
from treewright.data.sources import source_of
from treewright.distributed.cluster import shared
from treewright.distributed.partitions import as_frame, placing_errors, without_rows
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.provenance import UNKNOWN

pandas = require("pandas", "dask")


def predict(model: Any, X: Any) -> Any:
    """Return a lazy Series of predictions with the index of `X`, or a lazy array if `X` is an array."""
    return _by_partition(_answers, as_model(model), X)


def predict_proba(model: Any, X: Any) -> Any:
    """Return a lazy DataFrame with the index of `X` and a column for each class, or a lazy array for an array."""
    return _by_partition(_probabilities, as_model(model), X)


def _by_partition(function: Any, model: Model, X: Any) -> Any:
    # A partition of a sorted table is unlike the training rows, and a note raised in a worker would reach no one.
    model, frame = replace(model, provenance=UNKNOWN), as_frame(X)
    # On no rows: this finds the type of the result, and any missing column, before the work begins.
    columns = without_rows(frame)
    empty, source = function(columns, model), source_of(columns)
    if model.schema.named and source.named and model.used_columns:
        # Dask then reads only these from a file.
        frame = frame.iloc[:, sorted(find_columns(model.schema, source, model.used_columns))]
    result = frame.map_partitions(function, shared(model), meta=empty, enforce_metadata=False)
    if hasattr(type(X), "chunks"):
        return result.to_dask_array(None if np.isnan(X.shape[0]) else X.chunks[0])
    return result


def _answers(X: Any, model: Model) -> Any:
    with placing_errors():
        answers = model.predict(X, n_jobs=1)
    return pandas.Series(answers, X.index, answers.dtype, model.schema.target.name)


def _probabilities(X: Any, model: Model) -> Any:
    with placing_errors():
        return pandas.DataFrame(model.predict_proba(X, n_jobs=1), X.index, list(model.schema.target.categories))
