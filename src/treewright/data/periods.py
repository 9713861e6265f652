"""The periods of pandas, as the text that it writes for them, so that a frame and its CSV file read alike."""

import datetime as dt

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import EPOCH
from treewright.data.vectors import Coded, Numbers

# The name of their type in Arrow and Parquet.
PERIOD = "pandas.period"

_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_STEPS = {"D": ("days", 10), "h": ("hours", 16), "min": ("minutes", 16), "s": ("seconds", 19)}


def from_stored_periods(ordinals: Array, frequency: str) -> Coded:
    """Ordinals count periods from 1970, and NaN is missing."""
    coded, (unit, _, end) = Numbers(ordinals).coded(), frequency.lstrip("0123456789").partition("-")
    texts = [_text(int(ordinal), unit, end) if ordinal == ordinal else None for ordinal in coded.distinct]
    return Coded(texts, coded.codes, date_format="%Y" if unit in ("Y", "A") else "")


def _text(ordinal: int, unit: str, end: str) -> str:
    if unit in ("Y", "A"):
        return str(1970 + ordinal)
    if unit == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "M":
        return f"{1970 + ordinal // 12}-{ordinal % 12 + 1:02}"
    if unit == "W":
        last = EPOCH.date() + dt.timedelta(days=7 * ordinal - 4 + _WEEKDAYS.index(end))
        return f"{last - dt.timedelta(days=6)}/{last}"
    if unit not in _STEPS:
        raise TreewrightError(f"Periods of {unit!r} cannot be read. Turn them into dates with .dt.to_timestamp().")
    step, length = _STEPS[unit]
    return str(EPOCH + dt.timedelta(**{step: ordinal}))[:length]
