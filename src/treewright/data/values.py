"""One cell of any library's type as a plain Python value, and when two cells mean the same category."""

import datetime as dt
import math
import unicodedata
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.data.parse_numbers import EXACT, is_whole, read_number

BLANKS = frozenset(("", "?"))
# Missing among numbers, dates or booleans, but ordinary categories among text. Compared in lower case.
ABSENT_WORDS = frozenset(("na", "n/a", "null", "none", "nan", "nat", "<na>", "#n/a", "-", "--", "–", "—", "."))
_TYPEWRITER = str.maketrans("‘’“”–—", "''\"\"--")
TRUTHS = {"false": False, "true": True}


class CellTypeError(TreewrightError, TypeError):
    """A cell holds something that is not a single value."""


def plain(value: Any) -> Any:
    """None if missing; otherwise trimmed text, a bool, int, float, date, datetime or time."""
    if isinstance(value, str):
        text = str.strip(value)
        return None if text in BLANKS else text
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, np.datetime64):
        return value.astype("M8[us]").item()
    if isinstance(value, np.timedelta64):
        return plain(value.astype("m8[us]").item())
    if isinstance(value, np.generic) and not isinstance(value, np.longdouble | np.complexfloating):
        return plain(value.item())
    if value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, dt.date | dt.time):
        return value
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)
    if isinstance(value, Real | Decimal):
        return plain(float(value))
    if isinstance(value, bytes):
        return plain(value.decode(errors="backslashreplace"))
    if isinstance(value, complex | np.complexfloating) or hasattr(value, "__len__"):
        raise CellTypeError(
            f"Each cell of the argument must be a string, a number, a boolean or a date, not a {type(value).__name__}."
            " Leave its column out, or split it into several."
        )
    return plain(str(value))


@lru_cache(64)
def numbers_among(spellings: tuple[str, ...]) -> tuple[float, ...]:
    """The numbers that some of these spell, such as a -999 that stands for a missing value."""
    return tuple(number for number in map(read_number, spellings) if number is not None and math.isfinite(number))


def as_text(value: Any) -> str:
    """A plain value as a file would hold it."""
    if isinstance(value, float) and is_whole(value) and abs(value) < EXACT:
        return str(int(value))
    if isinstance(value, dt.datetime) and value.tzinfo is None and value.time() == dt.time():
        return value.date().isoformat()
    return str(value)


def loosely(text: str) -> str:
    """Equal for text that differs only in case, width, the shape of quotes and dashes, or a final point."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPEWRITER)
    return text.strip().casefold().removesuffix(".")


def meaning(value: Any) -> Any:
    """Equal for plain values that are one category in different forms, such as 1, 1.0 and "1", or True and "TRUE"."""
    if isinstance(value, int | float):
        return value
    text = unicodedata.normalize("NFC", as_text(value))
    number = TRUTHS.get(text.lower(), read_number(text) if text[-1:].isdigit() else None)
    return text if number is None else number


def truths_among(categories: dict[Any, list[int]]) -> dict[Any, list[int]]:
    """The codes of the words that databases and spreadsheets write for booleans, under False and True."""
    words = {text.lower(): codes for text, codes in categories.items() if isinstance(text, str)}
    for pair in (("no", "yes"), ("否", "是"), ("f", "t"), ("n", "y")):
        # Among other categories, a single letter is more likely to be a code.
        is_all = len(words) == len(categories) and words.keys() <= set(pair)
        if is_all or (pair[0] in ("no", "否") and words.keys() >= set(pair)):
            return {bool(truth): words[word] for truth, word in enumerate(pair) if word in words}
    return {}
