"""The `costs` setting."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright.data.schema import Schema
from treewright.learners.base import Learner, setting, settings


@settings
class WithCosts(Learner):
    costs: Any = setting(
        default=None,
        help="Misclassification costs: a matrix, or {(actual, predicted): cost}, in which any other mistake costs 1.",
    )


def cost_matrix(costs: Any, schema: Schema) -> Array:
    """`[actual, answered]`, less the cost of each right answer, which no decision depends on."""
    labels = schema.target.categories
    size = len(labels)
    if not size:
        raise TreewrightError("Costs are for classes, but the target was read as numbers.")
    if isinstance(costs, Mapping):
        codes = {str(label): code for code, label in enumerate(labels)} | schema.target.codes
        given, costs = costs, (1 - np.eye(size)).tolist()
        for pair, cost in given.items():
            if not (isinstance(pair, tuple) and len(pair) == 2):
                raise TreewrightError(f"Each key of costs must be (actual, answered), not {pair!r}.")
            for label in pair:
                if label not in codes:
                    raise TreewrightError(f"costs names {label!r}, which is no class.{suggestion(label, labels)}")
            costs[codes[pair[0]]][codes[pair[1]]] = cost
    try:
        matrix = np.array(costs, float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape != (size, size) or not np.isfinite(matrix).all():
        raise TreewrightError(
            f"costs must be {size} by {size} numbers: actual classes down, answers across, both sorted."
        )
    matrix -= matrix.diagonal().copy()[:, np.newaxis]
    if matrix.min() < 0 or (size > 1 and not matrix.any()):
        raise TreewrightError("In costs, no mistake may cost less than the right answer, and some must cost more.")
    return matrix


def with_costs(schema: Schema, costs: Any) -> Schema:
    """The schema of a model that gives the cheapest answer under these costs, or the likeliest if there are none."""
    return schema if costs is None else replace(schema, costs=tuple(map(tuple, cost_matrix(costs, schema).tolist())))
