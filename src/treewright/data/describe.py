"""How a table was read, for `fit` and the report."""

from collections import Counter
from typing import Any

import numpy as np

from treewright.data.schema import Kind
from treewright.data.table import Table

_PLURALS = {
    Kind.NUMBER: ("number", "numbers"),
    Kind.CATEGORY: ("category", "categories"),
    Kind.BOOLEAN: ("boolean", "booleans"),
    Kind.ORDERED: ("ordered category", "ordered categories"),
    Kind.DATE: ("date", "dates"),
    Kind.DATETIME: ("date with time", "dates with times"),
    Kind.TIME: ("time", "times"),
}


def describe(table: Table) -> dict[str, Any]:
    """Plain data, ready for JSON. Classes are counted in rows, whatever their weights."""
    schema = table.schema
    counts: Any = (
        np.bincount(table.target[table.target >= 0], minlength=schema.n_outputs) if schema.is_classification else []
    )
    return {
        "rows": len(table),
        "unlabelled": table.n_unlabelled,
        "task": "classification" if schema.is_classification else "regression",
        "target": schema.target.name,
        "classes": dict(zip(schema.target.categories, map(int, counts), strict=True)),
        "columns": [
            {
                "name": column.name,
                "kind": column.kind.value,
                "missing": int(np.count_nonzero(np.isnan(table.values[:, index]))),
                "categories": len(column.categories),
            }
            for index, column in enumerate(schema.columns)
        ],
        "left_out": [{"name": column.name, "reason": column.reason} for column in schema.left_out],
    }


def summary(table: Table) -> list[str]:
    """`describe` in a few lines. Users' text is quoted, so that it holds no control characters."""
    facts, target = describe(table), table.schema.target
    kinds = Counter(column.kind for column in table.schema.columns)
    listed = ", ".join(_counted(kinds[kind], *nouns) for kind, nouns in _PLURALS.items() if kinds[kind])
    n_missing = sum(column["missing"] for column in facts["columns"])
    missing = f"; {_counted(n_missing, 'missing cell', 'missing cells')}" if n_missing else ""
    size = f"{_counted(len(table), 'row', 'rows')} and {_counted(kinds.total(), 'column', 'columns')}"
    lines = [f"Read {size}: {listed}{missing}."]
    if target.categories:
        commonest = Counter(facts["classes"]).most_common(5)
        shown = ", ".join(f"{label!r} {n_rows:,}" for label, n_rows in commonest) + ", ..." * (
            len(facts["classes"]) > 5
        )
        classes = _counted(len(target.categories), "class", "classes")
        lines.append(f"Target {target.name!r}: classification, {classes} ({shown}).")
        if len(target.categories) > 2 and not isinstance(target.categories[0], str):
            lines[-1] += " If these are amounts, use --task regression."
    else:
        lines.append(f"Target {target.name!r}: regression, from {table.target.min():g} to {table.target.max():g}.")
    if table.n_unlabelled:
        lines.append(f"Left out {_counted(table.n_unlabelled, 'row', 'rows')} with no target.")
    return lines + [f"Left out {column['name']!r} as {column['reason']}." for column in facts["left_out"]]


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
