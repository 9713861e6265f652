"""A model as a Python module that needs nothing installed."""

import inspect
import re
from functools import cache
from typing import Any

from treewright._runtime.collector import collector_paused
from treewright.data.parse_dates import DAY
from treewright.data.schema import Column, Kind
from treewright.data.values import numbers_among
from treewright.export.plan import plan_of
from treewright.export.python import prelude
from treewright.export.python.functions import INDENT, Functions
from treewright.export.spellings import missing_spellings, number_spellings, other_spellings
from treewright.importers.any_model import as_model
from treewright.model.base import TIE_TOLERANCE, Model

_HEADER = '''"""Written by treewright. It needs only Python 3.11 or later.

A row is a dict by column name, or a sequence of all the columns in their order. None, NaN, blank text and
categories that the model never saw are missing. Dates and times are objects or ISO text.
"""'''

_MOST_PROBABLE = f'''def predict(row):
    """The most probable class; the first of several that tie."""
    scores = predict_proba(row)
    least = max(scores) - {TIE_TOLERANCE!r}
    return next(label for label, score in zip(CLASSES, scores) if score >= least)'''

_LEAST_COST = f'''def predict(row):
    """The class of least expected cost, which is that of the greatest saving; the first of several that tie."""
    scores = predict_proba(row)
    savings = [sum(score * saving for score, saving in zip(scores, answer)) for answer in _SAVINGS]
    least = max(savings) - {TIE_TOLERANCE!r}
    return next(label for label, saving in zip(CLASSES, savings) if saving >= least)'''

_PROBABILITIES = '''def predict_proba(row):
    """The probability of each class, in the order of CLASSES."""
    return list(_scores(_read(row)))'''

_REGRESSOR = '''def predict(row):
    """The predicted number."""
    return _scores(_read(row))[0]'''

_HELPERS = ("_unless", "_number", "_text", "_code", "_moment", "_time", "_sum", "_add", "_softmax", "_exp")


@collector_paused()
def to_python(model: Any) -> str:
    """Export a model as the source of a Python module.

    The module defines `predict(row)` and, for a classifier, `predict_proba(row)` and `CLASSES`.
    """
    model = as_model(model)
    schema, plan = model.schema, plan_of(model, "Python")
    functions = Functions(schema, plan)
    functions.write(plan.scoring, "_scores")
    constants, entry_points = [f"TARGET = {schema.target.name!r}"], [_REGRESSOR]
    if schema.is_classification:
        constants.append(f"CLASSES = {schema.target.categories!r}")
        entry_points = [_MOST_PROBABLE if plan.savings is None else _LEAST_COST, _PROBABILITIES]
    if plan.savings is not None:
        constants.append(f"_SAVINGS = {plan.savings.T.tolist()!r}  # by the class answered, then by the actual class")
    reader, tables = _reader(model, functions.ranked)
    body = "\n\n\n".join([*entry_points, *functions.sources, reader])
    helpers = [_source("_Missing"), "MISSING = _Missing()", _source("_is_absent")]
    helpers += [_source(name) for name in _HELPERS if f"{name}(" in body]
    imports = [f"import {name}" for name in ("datetime", "math") if any(f"{name}." in helper for helper in helpers)]
    opening = "\n\n".join(filter(None, [_HEADER, "\n".join(imports), "\n".join(constants)]))
    return "\n\n\n".join([opening, body, tables, *helpers]) + "\n"


@cache
def _source(name: str) -> str:
    """A helper without its annotations, which would need imports."""
    source = inspect.getsource(getattr(prelude, name)).rstrip()
    if inspect.isclass(getattr(prelude, name)):
        return source
    parameters = inspect.signature(getattr(prelude, name)).parameters.values()
    bare = ", ".join(str(parameter.replace(annotation=parameter.empty)) for parameter in parameters)
    return re.sub(r"\(.*", lambda _: f"({bare}):", source, count=1)


def _reader(model: Model, ranked: dict[int, str]) -> tuple[str, str]:
    """The function that reads a row, and the tables of categories that it uses."""
    schema = model.schema
    tables = [f"_COLUMNS = {schema.input_names!r}"]
    lines = ["def _read(row):", 'if not hasattr(row, "keys"):', f"{INDENT}row = dict(zip(_COLUMNS, row, strict=True))"]
    lines.append("x = {}")
    for index in model.used_columns:
        column = schema.columns[index]
        helper, arguments = _reading(column, schema.exact_singles[index])
        if column.categories:
            tables.append(f"_CATEGORIES_{index} = {{{', '.join(map(repr, column.categories))}}}")
            arguments = [f"_CATEGORIES_{index}"]
            if helper == "_text" and (others := other_spellings(column) | number_spellings(column)):
                tables.append(f"_SPELLINGS_{index} = {others!r}")
                arguments.append(f"_SPELLINGS_{index}")
            if column.has_other:
                arguments.append(f"unseen={column.categories[-1]!r}")
                arguments += [f"missing={tuple(missing_spellings(column))!r}"] * (helper == "_text")
        cell = f"row[{column.name!r}]"
        if column.missing:
            cell = f"_unless({cell}, {{{', '.join(map(repr, (*column.missing, *numbers_among(column.missing))))}}})"
        lines.append(f"x[{column.name!r}] = {helper}({', '.join([cell, *arguments])})")
        if index in ranked:
            tables.append(f"_RANKS_{index} = {column.codes!r}")
            lines.append(f"x[{ranked[index]!r}] = _RANKS_{index}.get(x[{column.name!r}], MISSING)")
    return f"\n{INDENT}".join([*lines, "return x"]), "\n".join(tables)


def _reading(column: Column, exact_singles: bool) -> tuple[str, list[str]]:
    """The helper that reads a column, and its further arguments."""
    if column.categories:
        return "_text" if isinstance(column.categories[0], str) else "_code", []
    if column.kind is Kind.TIME:
        return "_time", ["in_utc=False"] * column.legacy
    if column.kind is Kind.NUMBER:
        arguments = [f"offset={column.offset}"] * bool(column.offset) + ["decimal=','"] * (column.decimal == ",")
        return "_number", arguments + ["exact=True"] * exact_singles
    form = [f"form={column.date_format!r}"] * ("%" in column.date_format)
    return "_moment", [f"unit={DAY:_}"] * (column.kind is Kind.DATE) + form
