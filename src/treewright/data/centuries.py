"""Which hundred years the two-digit years of a column stand for."""

import datetime as dt
from collections.abc import Sequence

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.cells import CellError
from treewright.data.naming import names_a_birth
from treewright.data.parse_dates import DateOrTime, read_date
from treewright.data.schema import FIRST_YEAR

# A date further ahead than this may as well be from the last century.
_YEARS_AHEAD = 10


def first_year_by_name(name: str) -> int:
    """For a table to fit. Nobody was born in the future."""
    return dt.date.today().year - 99 if names_a_birth(name) else FIRST_YEAR


def refuse_unclear_century(
    name: str, texts: Sequence[str], dates: Sequence[DateOrTime | None], date_format: str
) -> None:
    latest = dt.date.today().year + _YEARS_AHEAD
    for text, date in zip(texts, dates, strict=True):
        if isinstance(date, dt.date) and date.year > latest and read_date(text, date_format, 1900) != date:
            raise CellError(
                name,
                text,
                f"could be in {date.year - 100} or {date.year}. Write years in full, or give the earliest year that two"
                " digits can mean, such as --first-year 1930 (first_year= in read_table).",
            )


def first_year_around(name: str, microseconds: Array) -> int:
    """For rows to predict: the hundred years around the training dates, or 0 if those span more."""
    ends = np.array([np.fmin.reduce(microseconds, initial=np.nan), np.fmax.reduce(microseconds, initial=np.nan)])
    if np.isnan(ends[0]):
        return FIRST_YEAR
    low, high = (ends.astype("M8[us]").astype("M8[Y]").astype(int) + 1970).tolist()
    if high - low > 99:
        return 0
    # People go on being born after the fit.
    preferred = first_year_by_name(name) + 5 if names_a_birth(name) else (low + high - 99) // 2
    return min(max(preferred, high - 99, 1), low, dt.MAXYEAR - 99)
