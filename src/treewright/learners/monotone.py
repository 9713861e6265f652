"""The `monotonic_cst` setting."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Schema
from treewright.learners.base import Learner, setting, settings


@settings
class Monotone(Learner):
    """A learner that can keep its answer from rising, or from falling, with a column."""

    monotonic_cst: Any = setting(
        default=None,
        help="Monotonic constraints by column: 1 if the prediction, or the second class's probability, must never "
        "fall as the column rises, and -1 if it must never rise.",
    )


def monotone_directions(constraints: Any, schema: Schema) -> Array | None:
    """-1, 0 or 1 for each of the schema's columns, or None if none is constrained.

    `constraints` is None, a dict by name or position, or one entry for each column of the input, as in scikit-learn.
    """
    if constraints is None:
        return None
    directions = np.zeros(len(schema.columns), np.int64)
    left_out = {column.name for column in schema.left_out}
    for name, direction in _by_name(constraints, schema.input_names):
        if not isinstance(direction, Real) or direction not in (-1, 0, 1):
            raise TreewrightError(f"monotonic_cst must be -1, 0 or 1 for each column, not {direction!r} for {name!r}.")
        if name in left_out:
            continue
        index = schema.index_of(name)
        column, directions[index] = schema.columns[index], float(direction)
        if direction and column.is_nominal and not _has_order(column.categories):
            raise TreewrightError(
                f"monotonic_cst names {name!r}, whose categories have no order. Give it as numbers, or as an ordered"
                " category."
            )
    if directions.any() and schema.n_outputs > 2:
        raise TreewrightError(f"monotonic_cst needs a regression or two classes, and there are {schema.n_outputs}.")
    return directions if directions.any() else None


def _by_name(constraints: Any, names: tuple[str, ...]) -> list[tuple[str, Any]]:
    if isinstance(constraints, Mapping):
        positions = range(len(names))
        return [
            (names[key] if str(key) not in names and key in positions else str(key), constraints[key])
            for key in constraints
        ]
    if np.ndim(constraints) != 1 or len(constraints) != len(names):
        raise TreewrightError(
            f"monotonic_cst must be a dict by column name, or have an entry for each of the {len(names)} columns."
        )
    return list(zip(names, constraints, strict=True))


def _has_order(categories: tuple[Any, ...]) -> bool:
    """False comes before True. Such a column still splits by sets, with its categories in that order."""
    return len(categories) <= 2 and not any(isinstance(category, str) for category in categories)
