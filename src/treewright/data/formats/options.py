"""What users can say about how a file is written."""

import codecs
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from treewright._runtime.errors import TreewrightError
from treewright.data.parse_dates import DAY_FIRST, MONTH_FIRST
from treewright.data.sources import Source
from treewright.data.values import as_text, plain

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


class NumberPlan(NamedTuple):
    """The columns of a long file whose spelling is not needed. A block gives them as numbers if they are plain ones."""

    # int or float, by position. Whole numbers with leading zeros stay text in a column of int.
    types: dict[int, type]
    # "" if it is not known, so that numbers with a point stay text too.
    decimal: str = "."


# Makes the plan from the top of the file.
NumberPlanner: TypeAlias = Callable[[Source], NumberPlan]


@dataclass
class ReadOptions:
    """Each is worked out from the file where it is None, except that text is then UTF-8."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    # A name, or a number from 1.
    sheet: str | int | None = None
    # Counted from 1, as editors and spreadsheets do; 0 if there is no header.
    header_row: int | None = None
    # One spelling or several, which become a tuple of trimmed text.
    missing: Any = ()
    first_year: int | None = None
    # For a model of format 1 or 2, to which a workbook's durations, and times in the 1904 system, are dates.
    legacy: bool = False

    def __post_init__(self) -> None:
        listed = (
            [self.missing] if isinstance(self.missing, str | Real) else () if self.missing is None else self.missing
        )
        if not isinstance(listed, Iterable) or isinstance(listed, Mapping):
            raise TreewrightError(f"missing must list the spellings of a missing value, not {self.missing!r}.")
        self.missing = tuple(sorted({as_text(value) for value in map(plain, listed) if value is not None}))
        if self.first_year is not None and not (isinstance(self.first_year, int) and 1000 <= self.first_year <= 9900):
            raise TreewrightError(f"The first year must have four digits, such as 1930, not {self.first_year!r}.")
        self.delimiter = _DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise TreewrightError(f"The delimiter must be one character, or 'tab', not {self.delimiter!r}.")
        if self.decimal not in (None, ".", ","):
            raise TreewrightError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.date_format not in (None, DAY_FIRST, MONTH_FIRST) and "%" not in str(self.date_format):
            raise TreewrightError(
                f"The date format must be day-first, month-first or like %d/%m/%Y, not {self.date_format!r}."
            )
        if self.header_row is not None and (not isinstance(self.header_row, int) or self.header_row < 0):
            raise TreewrightError(f"The header row must be a number from 1, or 0 for none, not {self.header_row!r}.")
        try:
            "".encode(self.encoding or "utf-8").decode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise TreewrightError(f"There is no encoding {self.encoding!r}. Try gbk, cp1252 or utf-16.") from None

    @property
    def codec(self) -> str:
        name = codecs.lookup(self.encoding or "utf-8").name
        return "utf-8-sig" if name == "utf-8" else name

    def told(self, source: Source) -> Source:
        """With what the user said about its cells."""
        return replace(
            source,
            from_file=not source.typed,
            decimal=self.decimal or "",
            date_format=self.date_format or "",
            missing=self.missing,
            first_year=self.first_year or 0,
        )
