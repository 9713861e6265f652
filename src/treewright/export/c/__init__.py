"""A model as one C99 file: a table of bits, and the few functions that read it."""

import re
from functools import cache
from typing import Any, NamedTuple

import jinja2

from treewright._runtime.collector import collector_paused
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column, Kind, Label
from treewright.export.c.bits import SKIP_ORDER, width_for
from treewright.export.c.table import Table
from treewright.export.plan import plan_of
from treewright.importers.any_model import as_model
from treewright.model.base import TIE_TOLERANCE

_UNITS = {
    Kind.BOOLEAN: "0 for false, 1 for true",
    Kind.DATE: "days since 1970",
    Kind.DATETIME: "microseconds since 1970, in UTC",
    Kind.TIME: "microseconds since midnight",
}
# A vote in fixed point is as fine as a double, unless there are so many that their sum would overflow.
_VOTE_BITS = 52
_SHOWN_CATEGORIES = 12


class Program(NamedTuple):
    source: str
    # A sentence on the flash that it takes.
    flash: str


def to_c(model: Any, name: str = "model") -> str:
    """Export a model as the source of one C99 file.

    The file defines `NAME_predict(row)` and, for a classifier, `NAME_predict_proba(row, out)`. A row is an array with
    one double for each of the model's columns, and NaN for a missing value. The file's first comment lists the columns.
    """
    return program_of(model, name).source


@collector_paused()
def program_of(model: Any, name: str = "model") -> Program:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        raise TreewrightError(f"{name!r} cannot begin a name in C. Use a letter, then letters, digits or underscores.")
    model = as_model(model)
    schema, used = model.schema, set(model.used_columns)
    table = Table(model, plan_of(model, "C"))
    one_vote = 1 if table.has_whole_votes else 1 << min(_VOTE_BITS, 63 - len(table.members).bit_length())
    all_votes = one_vote * len(table.members)
    flash = f"The model's table takes {len(table.data):,} bytes of flash, and its code about 1 kB more on a Cortex-M."
    if table.has_planes or not table.counts_votes:
        flash += " The compiler's routines for doubles add 1 to 9 kB, unless your program already has them."
    source = _template().render(
        flash=flash,
        N=name,
        table=table,
        n_columns=len(schema.columns),
        n_tested=len(used),
        n_outputs=schema.n_outputs,
        column_lines=[_described(index, column, index in used) for index, column in enumerate(schema.columns)],
        classes=list(map(_string, schema.target.categories)),
        categories=[
            (index, list(map(_string, column.categories)), column.has_other)
            for index, column in enumerate(schema.columns)
            if index in used and column.categories and column.kind is not Kind.BOOLEAN
        ],
        scales={bins.scale.name for bins in table.columns.bins.values()},
        has_costs=bool(schema.costs),
        skip_order=SKIP_ORDER,
        level_width=width_for(table.n_levels),
        one_vote=one_vote,
        all_votes=all_votes,
        tolerance=f"{round(TIE_TOLERANCE * all_votes)}u" if table.counts_votes else repr(TIE_TOLERANCE),
    )
    return Program(source, flash)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("model.c.jinja")


def _string(label: Label) -> str:
    """A literal in ASCII, in which no trigraph can form."""
    if "\0" in (text := str(label)):
        raise TreewrightError(f"Text in C cannot hold the NUL character in {text!r}. Remove it, or export to Python.")
    return '"' + re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], text.encode()).decode() + '"'


def _in_comment(label: Label) -> str:
    """Quoted, on one line, and unable to open or close a comment."""
    return repr(label).replace("*", "\\x2a").replace("??", "?\\x3f")


def _described(index: int, column: Column, is_used: bool) -> str:
    meaning = _UNITS.get(column.kind, f"the number less {column.offset}" if column.offset else "")
    if column.categories and not meaning:
        shown = enumerate(column.categories[:_SHOWN_CATEGORIES])
        meaning = ", ".join(f"{code} for {_in_comment(category)}" for code, category in shown)
        meaning += ", ..." * (len(column.categories) > _SHOWN_CATEGORIES)
    meaning = meaning if is_used else "not read"
    return f"row[{index}]  {_in_comment(column.name)}" + f": {meaning}" * bool(meaning)
