"""A sheet of a workbook as columns of text."""

import datetime as dt
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright._runtime.lazy import require
from treewright.data.factorize import factorize_objects
from treewright.data.formats.footer import footer_start
from treewright.data.formats.header import find_header, is_blank
from treewright.data.formats.options import ReadOptions
from treewright.data.parse_numbers import read_number, reads_either_way
from treewright.data.sources import Source

# A date this soon after a workbook's first day is a length of time. Dates before 1900 cannot be stored.
_LONGEST_DURATION = dt.timedelta(days=365)
_EARLY_DATE = re.compile(r"(?:1899|190[034])-\d\d-\d\d \d\d:")


def read_sheet(content: bytes, options: ReadOptions, expected: Collection[str] | None) -> Source:
    fastexcel = require("fastexcel", "excel")

    def cells_as(dtype: str) -> list[tuple[Any, ...]]:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars().rows()

    try:
        book = fastexcel.read_excel(content)
        name = _choose_sheet(book, options.sheet)
        rows = [list(map(_cell, *pair)) for pair in zip(cells_as("string"), cells_as("float"), strict=True)]
        if reads_either_way(cell for row in rows for cell in row if "." in cell):
            # Asked for booleans, the reader gives one for a number and none for text.
            flags = zip(rows, cells_as("boolean"), strict=True)
            rows = [
                [cell if flag is None else _Stored(cell) for cell, flag in zip(*pair, strict=True)] for pair in flags
            ]
        if options.legacy:
            rows = [[cell[11:] if cell.startswith("1899-12-31 ") else cell for cell in row] for row in rows]
        elif any(_EARLY_DATE.match(cell) for row in rows for cell in row):
            rows = [list(map(_as_clock, *pair)) for pair in zip(rows, cells_as("duration"), strict=True)]
    except fastexcel.FastExcelError as error:
        raise TreewrightError("This is not a readable workbook. Save it again as .xlsx or CSV.") from error
    header = find_header(rows, options.header_row, expected or ())
    rows = rows[header.n_above :]
    rows = [row for row in rows[: footer_start(rows, is_whole=True)] if not is_blank(row)]
    columns = list(map(_column, zip(*rows, strict=True))) or [()] * len(header.names)
    return Source(header.names, len(rows), columns.__getitem__, header.named, is_whole=True)


class _Stored(str):
    """The digits of a cell that is stored as a number, in which a point can only be the decimal mark."""


def _cell(text: str | None, number: float | None) -> str:
    """The reader rounds numbers to nine decimals when it gives them as text, so those are spelt again."""
    if text is None:
        return ""
    if number is not None and not number.is_integer() and read_number(text) is not None:
        return text if float(text) == number else repr(number)
    return text


def _as_clock(text: str, length: dt.timedelta | None) -> str:
    """A time of day or a duration, as a CSV file of the sheet would have it."""
    if length is None or abs(length) >= _LONGEST_DURATION:
        return text
    minutes, seconds = divmod(abs(length).total_seconds(), 60)
    clock = f"{int(minutes) // 60:02}:{int(minutes) % 60:02}:{seconds:06.3f}".removesuffix(".000")
    return "-" * (length.days < 0) + clock


def _column(cells: tuple[str, ...]) -> Any:
    """Beside text that may have other marks, a stored 1.234 gets a fourth decimal, which nothing can misread."""
    if not any(type(cell) is _Stored for cell in cells):
        return cells
    if any(type(cell) is str and ("," in cell or "." in cell) for cell in cells):
        return tuple(cell + "0" if type(cell) is _Stored and reads_either_way([cell]) else str(cell) for cell in cells)
    return replace(factorize_objects(list(map(str, cells))), decimal=".")


def _choose_sheet(book: Any, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        if wanted in names:
            return str(wanted)
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
            return names[int(wanted) - 1]
        hint = suggestion(wanted, names) or f" The sheets are {', '.join(map(repr, names))}."
        raise TreewrightError(f"There is no sheet {wanted!r}.{hint}")
    if len(names) == 1:
        return names[0]
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    sizes = {sheet.name: (sheet.visible == "visible", sheet.width * sheet.height) for sheet in sheets}
    name = max(sizes, key=sizes.__getitem__)
    if sum(n_cells > 0 for _, n_cells in sizes.values()) > 1:
        note(f"Read {name!r}, the largest of {len(names)} sheets. Choose another with --sheet.")
    return name
