"""The schema of an imported model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treewright.data.schema import Column, Kind, Label, Schema
from treewright.importers.refusal import Refusal
from treewright.model.storage.records import demand

MOST_COLUMNS = 1 << 20
OTHER = "(other)"


def is_missing_marker(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value


def as_label(value: Any) -> Any:
    """A NumPy scalar as Python's. The float32 category 0.1 is 0.1, as in any input."""
    if isinstance(value, np.float32):
        return float(str(value))
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) and value.dtype.kind != "m" else value


def labels_of(values: Iterable[Any], what: str) -> tuple[Label, ...]:
    """Categories or classes in their given order, without the missing ones."""
    labels = tuple(as_label(value) for value in values if not is_missing_marker(value))
    for label in labels:
        if not isinstance(label, str | int | float) or isinstance(label, str) != isinstance(labels[0], str):
            raise Refusal(f"{what} include {label!r:.60}", "Use either text or numbers, with NaN for missing")
    return labels


def nominal_column(name: str, labels: Sequence[Label], has_other: bool = False) -> Column:
    if [*map(repr, labels)] == ["False", "True"]:
        return Column(name, Kind.BOOLEAN, (False, True))
    if has_other:
        labels = (*labels, unused_label(labels))
    return Column(name, Kind.CATEGORY, tuple(labels), has_other=has_other)


def named_categories(column: Column) -> tuple[Label, ...]:
    """Without the one that stands for every unseen value."""
    return column.categories[: len(column.categories) - column.has_other]


def with_categories(column: Column, labels: Iterable[Label]) -> Column:
    """With these named categories, sorted. One that stands for every unseen value stays last."""
    named = sorted(set(labels))
    return replace(column, categories=(*named, unused_label(named)) if column.has_other else tuple(named))


def unused_label(labels: Sequence[Any]) -> Label:
    """One of the same type as these, so that exports can hold them in one array."""
    taken = set(labels)
    if labels and isinstance(labels[0], str):
        return next(label for n in range(len(taken) + 1) if (label := "(" * n + OTHER + ")" * n) not in taken)
    spare = next(number for number in range(-1, -len(taken) - 2, -1) if number not in taken)
    return float(spare) if labels and isinstance(labels[0], float) else spare


def number_schema(n_columns: int, names: Sequence[Any] | None, classes: Iterable[Any] | None) -> Schema:
    """Every column is a number until the importer says otherwise. No classes means a regression."""
    demand(0 < n_columns <= MOST_COLUMNS, f"it has {n_columns:,} columns, and may have 1 to {MOST_COLUMNS:,}")
    numbers = [str(position) for position in range(n_columns)]
    given = numbers if names is None else [str(name) for name in names]
    demand(len(given) == len(set(given)) == n_columns, "its columns do not each have a name of their own")
    # A frame's columns 0, 1, 2 are called x0, x1, x2 wherever we read one.
    prefix = "x" if set(given) == set(numbers) else ""
    target = Column("y") if classes is None else nominal_column("y", labels_of(classes, "its classes"))
    return Schema(tuple(Column(prefix + name) for name in given), target, named=given != numbers, imported=True)
