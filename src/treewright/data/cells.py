"""Cells read as a column of an existing schema says, never by a new inference."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright.data.parse_dates import DURATION, DateOrderError, encode_date, is_serial_date, read_dates, read_duration
from treewright.data.parse_numbers import OTHER_MARK, PADDED, PERCENT, read_number, read_numbers, reads_either_way
from treewright.data.schema import Column, Kind
from treewright.data.single_precision import as_printed
from treewright.data.values import ABSENT_WORDS, TRUTHS, as_text, loosely, meaning, numbers_among, plain
from treewright.data.vectors import Numbers, Vector, in_units, without_missing


class CellError(TreewrightError):
    """A value that its column cannot hold. Whoever knows the rows adds the place."""

    def __init__(self, name: str, value: Any, problem: str, row: int | None = None) -> None:
        super().__init__(name, value, problem, row)
        self.name, self.value, self.problem, self.row = name, value, problem, row

    def __str__(self) -> str:
        place = "" if self.row is None else f", row {self.row + 1}"
        return f"Column {self.name!r}{place}: {as_text(self.value)[:60]!r} {self.problem}"

    def located(self, vector: Vector, rows: Sequence[int] | Array | None = None) -> "CellError":
        """With the first row that holds the value. `rows` gives each row's place in the input."""
        row = vector.coded().first_row(self.value) if self.row is None else self.row
        return CellError(self.name, self.value, self.problem, row if rows is None else int(rows[row]))


AMBIGUOUS_NUMBER = (
    "could hold a decimal mark or a thousands mark. Read the file with --decimal . or --decimal ,"
    " (decimal= in read_table)."
)
_SERIAL = "is not a date, but may be a spreadsheet's serial number for one. Format the column as dates there."
AS_MISSING = "list it in --missing (missing= in read_table)"
AMBIGUOUS_DATE = (
    "could have the day or the month first. Read the file with --date-format day-first or month-first"
    " (date_format= in read_table)."
)


def encode_value(column: Column, value: Any) -> float:
    """One cell, typed or as text, as the number that models work on. An unseen category is NaN, like a missing one."""
    return encode_values(column, [_plain_or_category(column, value)])[0]


def _plain_or_category(column: Column, value: Any) -> Any:
    """An imported model may have categories that are blank, such as "?", or that differ only by spaces."""
    return value if isinstance(value, str) and value in column.codes else plain(value)


def parse_value(column: Column, value: Any) -> float:
    """`encode_value` for what a person typed, where an unknown category is a mistake."""
    encoded = encode_value(column, value)
    if column.categories and math.isnan(encoded) and not is_missing(column, plain(value)):
        shown = ", ".join(map(repr, column.categories[:10])) + ", ..." * (len(column.categories) > 10)
        raise CellError(column.name, value, f"is not among {shown}.{suggestion(value, column.categories)}")
    return encoded


def is_missing(column: Column, value: Any) -> bool:
    """For a plain value that is none of the column's categories: whether it is missing, and not merely unseen."""
    if column.missing and (value in column.missing or value in numbers_among(column.missing)):
        return True
    if isinstance(value, str) and value.lower() in ABSENT_WORDS:
        return not all(isinstance(meaning(category), str) for category in column.categories[:100])
    return value is None


def encode_values(column: Column, values: list[Any]) -> list[float]:
    """Plain values, encoded."""
    if column.categories:
        return [math.nan if value is None else _code(column, value) for value in values]
    takes_numbers = column.kind is Kind.NUMBER
    typed = (int, float) if takes_numbers else (dt.date, dt.time)
    cells = [cell if cell is None or isinstance(cell, (str, typed)) else as_text(cell) for cell in values]
    texts = [cell for cell in cells if type(cell) is str and cell.lower() not in ABSENT_WORDS]
    texts = [text for text in texts if text not in column.missing] if column.missing else texts
    read = _read(column, texts) if texts else []
    if None in read:
        text = texts[read.index(None)]
        is_serial = not takes_numbers and is_serial_date(read_number(text) or 0)
        raise CellError(column.name, values[cells.index(text)], _SERIAL if is_serial else _expectation(column))
    meant = dict(zip(texts, read, strict=True))
    found: list[Any] = [meant.get(cell) if type(cell) is str else cell for cell in cells]
    if takes_numbers:
        absent = {None, *numbers_among(column.missing)}
        return [math.nan if number in absent else _less_offset(number, column.offset) for number in found]
    if column.legacy:
        found = [date.replace(tzinfo=None) if isinstance(date, dt.time) else date for date in found]
    encoded: list[Any] = [math.nan if date is None else encode_date(column.kind, date) for date in found]
    if None in encoded:
        raise CellError(column.name, values[encoded.index(None)], _expectation(column))
    return encoded


def _read(column: Column, texts: list[str]) -> Sequence[Any]:
    if column.kind is not Kind.NUMBER:
        try:
            return read_dates(texts, column.date_format, column.first_year)[0]
        except DateOrderError as error:
            raise CellError(column.name, str(error), AMBIGUOUS_DATE) from None
    texts = [PERCENT.sub("", text).strip() for text in texts] if column.legacy else texts
    numbers = list(read_numbers(texts, column.decimal))
    if None not in numbers:
        return numbers
    # A cell that is impossible under the column's decimal mark, such as 1.5 for commas, has only one reading.
    other = OTHER_MARK[column.decimal]
    others = {text: read_number(text, other) for text, number in zip(texts, numbers, strict=True) if number is None}
    if any(number is not None for number in others.values()) and (example := reads_either_way(texts)):
        if column.legacy:
            return read_numbers(texts, other)
        raise CellError(column.name, example, AMBIGUOUS_NUMBER)
    for text in others:
        if column.date_format == DURATION and ":" in text:
            others[text] = read_duration(text)
        # A frame's booleans count as 0 and 1 among numbers, and so does its CSV file.
        elif text.lower() in TRUTHS:
            others[text] = int(TRUTHS[text.lower()])
    return [others.get(text, number) for text, number in zip(texts, numbers, strict=True)]


def _less_offset(number: float, offset: int) -> float:
    try:
        return float(int(number) - offset if offset and math.isfinite(number) else number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _expectation(column: Column) -> str:
    if column.kind is Kind.NUMBER:
        return f"is not a number, which the model needs here. Correct or empty the cell, or {AS_MISSING}."
    if column.kind is Kind.TIME:
        return "is not a time of day, which the model needs here. Write it like 14:30:00."
    how = f" written {column.date_format}, as at fit" if column.date_format else ""
    return f"is not a date{how}. Write it like 2026-04-30, or read the file with --date-format."


def _code(column: Column, value: Any) -> float:
    code = column.codes.get(value)
    if code is None:
        alike = column.codes_by_meaning.get(meaning(value), [])
        if len(alike) > 1 or (alike and isinstance(value, str) and isinstance(column.categories[alike[0]], str)):
            # The number 1001 may be 01001 with its zero lost, but the text 1001 is another code.
            alike = [code for code in alike if _padding(column.categories[code]) == _padding(value)]
        code = alike[0] if alike else None
    if code is None and column.any_case and isinstance(value, str):
        code = column.codes_in_any_case.get(loosely(value))
    if code is None and column.has_other and not is_missing(column, value):
        if isinstance(meaning(value), str) and not isinstance(column.categories[0], str):
            raise CellError(column.name, value, "is not a number, and the model knows these categories by number.")
        code = len(column.categories) - 1
    return math.nan if code is None else float(code)


def _padding(value: Any) -> str:
    return value if isinstance(value, str) and PADDED.fullmatch(value) else ""


def encode_vector(column: Column, vector: Vector, out: Array, exact_singles: bool = True) -> dict[Any, int]:
    """Fill `out` with a whole column. Returns the number of rows of each unseen category."""
    same_kind = vector.kind is (Kind.DATETIME if column.kind is Kind.DATE else column.kind)
    if isinstance(vector, Numbers) and same_kind and not column.offset:
        if not exact_singles and vector.values.dtype == np.float32:
            vector = Numbers(as_printed(vector.values))
        out[:] = in_units(column.kind, without_missing(vector, column.missing).values)
        return {}
    coded = vector.coded()
    values = [_plain_or_category(column, value) for value in coded.distinct]
    encoded = encode_values(replace(column, date_format=coded.date_format) if coded.date_format else column, values)
    coded.spread(encoded, np.float64, out)
    if not column.categories:
        return {}
    unseen = [code for code, found in enumerate(encoded) if found != found and not is_missing(column, values[code])]
    counts = coded.counts().tolist() if unseen else []
    totals: dict[Any, int] = {}
    for code in unseen:
        if counts[code]:
            totals[values[code]] = totals.get(values[code], 0) + counts[code]
    return totals
