"""Columns of polars text that hold only plainly written numbers or dates, which polars reads far faster than we can.

Each function gives None for any other column, which is then read cell by cell to the same values.
"""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.forks import polars_can_run
from treewright.data.parse_dates import DAY_FIRST, MONTH_FIRST
from treewright.data.schema import Column, Kind
from treewright.data.values import ABSENT_WORDS, numbers_among, plain
from treewright.data.vectors import in_units

# A call into polars takes as long as a few hundred cells do.
_FEW = 200
_DATE = re.compile(r"(?:\d{4}([-/])\d\d\1\d\d|\d\d?([-/.])\d\d?\2\d{4})(?:([T ])\d\d?:\d\d(:\d\d(\.\d+)?)?(Z)?)?")
_PARTS = {DAY_FIRST: ("%d", "%m", "%Y"), MONTH_FIRST: ("%m", "%d", "%Y")}
# Polars takes 50 for a year, where a century is missing.
_YEAR_1000 = np.datetime64("1000", "us").astype(np.int64)


def encode_plain_text(column: Column, cells: Any) -> Array | None:
    if len(cells) < _FEW or str(cells.dtype) != "String" or column.offset or numbers_among(column.missing):
        return None
    if not polars_can_run():
        return None
    if column.kind is Kind.NUMBER:
        numbers = as_numbers(cells, column.decimal, column.missing)
        return None if numbers is None else numbers.to_numpy()
    is_date = column.kind in (Kind.DATE, Kind.DATETIME)
    microseconds = as_microseconds(cells, column.date_format, column.missing) if is_date else None
    return None if microseconds is None else in_units(column.kind, microseconds)


def as_numbers(cells: Any, decimal: str, missing: Collection[str] = (), form: type = float) -> Any:
    """A series of `form`, which is int or float."""
    texts = cells
    if decimal == "," and form is float:
        # A point becomes something that is no number.
        texts = cells.str.replace_many([",", "."], [".", "?"])
    numbers = texts.cast(form, strict=False)
    if _only_missing_are_lost(cells, numbers, missing):
        return numbers
    numbers = texts.str.strip_chars().cast(form, strict=False)
    return numbers if _only_missing_are_lost(cells, numbers, missing) else None


def as_microseconds(cells: Any, order: str, missing: Collection[str] = ()) -> Array | None:
    """Dates that are all written like the first."""
    shape = next(filter(None, (_DATE.fullmatch(text or "") for text in cells.head(20).to_list())), None)
    if shape is None or "%" in order or (shape[2] and order not in (DAY_FIRST, MONTH_FIRST)):
        return None
    pattern = shape[1].join(("%Y", "%m", "%d")) if shape[1] else shape[2].join(_PARTS[order])
    pattern += f"{shape[3]}%H:%M" * bool(shape[3]) + ":%S" * bool(shape[4]) + "%.f" * bool(shape[5]) + (shape[6] or "")
    dates = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_physical()
    if not _only_missing_are_lost(cells, dates, missing) or dates.min() < _YEAR_1000:
        return None
    return dates.to_numpy().astype(np.float64, copy=False)


def _only_missing_are_lost(cells: Any, read: Any, missing: Collection[str]) -> bool:
    if read.null_count() == cells.null_count():
        return True
    lost = cells.filter(read.is_null())
    return all(
        text is None or text.lower() in ABSENT_WORDS or text in missing
        for part in (lost.head(10), lost)
        for text in map(plain, part.unique())
    )
