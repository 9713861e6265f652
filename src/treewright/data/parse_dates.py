"""Dates and times as people write them, and as the numbers that models work on."""

import datetime as dt
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TypeAlias

from treewright.data.schema import EPOCH, FIRST_YEAR, Kind

DateOrTime: TypeAlias = dt.date | dt.datetime | dt.time

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
# The format of a column of seconds that were written as hours and minutes.
DURATION = "duration"
DAY = 86_400_000_000

_MICROSECOND = dt.timedelta(microseconds=1)
_EPOCH_UTC = EPOCH.replace(tzinfo=dt.UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3], name[:4])
}

_TIME = (
    r"(?i)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?P<half>[ap]m)?"
    r"\s*(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)?"
)
_DATES = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    # Short years need slashes: 1.2.10 is a version and 10-20-30 a code.
    r"(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark)(?P<year>\d{4}|(?<=/)\d\d)",
    r"(?P<year>\d{4})\s*[年년]\s*(?P<month>\d\d?)\s*[月월]\s*(?P<day>\d\d?)\s*[日号일]?",
    r"(?:[a-z]+,\s*)?(?P<day>\d\d?)(?:st|nd|rd|th)?[-\s/.]*(?P<name>[a-z]{3,9})[-\s/.,]*(?P<year>\d{4}|\d\d)",
    r"(?:[a-z]+,\s*)?(?P<name>[a-z]{3,9})[-\s/.]+(?P<day>\d\d?)(?:st|nd|rd|th)?[-\s/,]+(?P<year>\d{4})",
)
# A month, quarter or week is read as its first day. The years are limited, since 1234-05 is more likely a code.
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_PERIODS = (
    rf"{_YEAR}(?:[-/]|-?m)(?P<month>0[1-9]|1[0-2])",
    rf"(?P<month>0[1-9]|1[0-2])[-/]{_YEAR}",
    rf"{_YEAR}\s*[年년]\s*(?P<month>\d\d?)\s*[月월]",
    rf"(?P<name>[a-z]{{3,9}})[-\s/.,]*{_YEAR}",
    rf"{_YEAR}[-\s/](?P<name>[a-z]{{3,9}})",
    rf"{_YEAR}[-\s/]?q(?P<quarter>[1-4])",
    rf"q(?P<quarter>[1-4])[-\s/]?{_YEAR}",
    rf"{_YEAR}-?w(?P<week>\d\d)",
    rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)/\d{{4}}-\d\d-\d\d",
)
_DURATION = re.compile(r"(-?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:|$)")
_DATE_HINT = re.compile(r"\d{4}|\d[-/.]\d\d?[-/.]\d|\d\D*[A-Za-z]{3}.*\d\d")
_LONGEST = 80


class DateOrderError(ValueError):
    """Every date of a column can be read both day first and month first."""


def _split_date_and_time(text: str) -> tuple[str, str]:
    """Each part repeats far more often than the whole does, so each is worth caching."""
    colon = text.find(":")
    if colon < 1:
        return text, ""
    start = colon - 2 if colon > 1 and text[colon - 2].isdigit() else colon - 1
    return text[:start].rstrip(" ,Tt"), text[start:]


@cache
def _spellings() -> list[re.Pattern[str]]:
    """Compiled on first use, since most tables have no dates."""
    return list(map(re.compile, (*_DATES, *_PERIODS)))


def _date_parts(text: str) -> dict[str, str] | None:
    if len(text) <= _LONGEST and _DATE_HINT.search(text):
        for spelling in _spellings():
            match = spelling.fullmatch(text.lower())
            if match and match.groupdict().get("name", "may") in _MONTHS:
                return match.groupdict()
    return None


@lru_cache(1 << 14)
def _date(text: str, order: str, first_year: int) -> dt.date | None:
    parts = _date_parts(text)
    if parts is None or ("one" in parts and order not in (DAY_FIRST, MONTH_FIRST)):
        return None
    year = int(parts["year"]) if len(parts["year"]) == 4 else _full_year(int(parts["year"]), first_year)
    if "one" in parts:
        day, month = map(int, (parts["one"], parts["two"]) if order == DAY_FIRST else (parts["two"], parts["one"]))
    elif "quarter" in parts:
        day, month = 1, 3 * int(parts["quarter"]) - 2
    else:
        day, month = int(parts.get("day", 1)), _MONTHS[parts["name"]] if "name" in parts else int(parts.get("month", 1))
    try:
        return dt.date.fromisocalendar(year, int(parts["week"]), 1) if "week" in parts else dt.date(year, month, day)
    except ValueError:
        return None


def _full_year(year: int, first_year: int) -> int:
    """The year from `first_year` on that ends in the same two digits; 0, which no date has, if that is unknown."""
    return first_year and first_year + (year - first_year) % 100


@lru_cache(1 << 12)
def _time(text: str) -> dt.time | None:
    if not (match := re.fullmatch(_TIME, text)):
        return None
    parts = match.groupdict("")
    hour, microsecond = int(parts["hour"]), int(parts["fraction"][:6].ljust(6, "0"))
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    shift = dt.timedelta(hours=int(parts["zone_hours"] or 0), minutes=int(parts["zone_minutes"] or 0))
    try:
        zone = dt.timezone(shift if parts["sign"] == "+" else -shift) if parts["sign"] else None
        return dt.time(hour, int(parts["minute"]), int(parts["second"] or 0), microsecond, zone)
    except ValueError:
        return None


def looks_like_date(text: str) -> bool:
    """Whether text has the shape of a date or time, although it may name no real day."""
    date, time = _split_date_and_time(text)
    return (not date or _date_parts(date) is not None) and (not time or re.fullmatch(_TIME, time) is not None)


def is_serial_date(number: float) -> bool:
    """Whether a spreadsheet stores a date from 1970 to 2060 as this number."""
    return 25_569 <= number < 58_441


def read_duration(text: str) -> float | None:
    """The seconds in hours and minutes such as 25:30 or 25:30:15."""
    if not (match := _DURATION.fullmatch(text)):
        return None
    return (int(match[2]) * 3600 + int(match[3]) * 60 + float(match[4] or 0)) * (-1 if match[1] else 1)


def _read_by_format(text: str, date_format: str, first_year: int) -> DateOrTime:
    if re.search("%[YyGcxF]", date_format):
        value = dt.datetime.strptime(text, date_format)
        return value.replace(year=_full_year(value.year, first_year)) if "%y" in date_format else value
    # Days without a year are put in a leap year.
    value = dt.datetime.strptime(f"1972 {text}", f"%Y {date_format}")
    return value if re.search("%[djmbB]", date_format) else value.timetz()


def read_date(text: str, date_format: str, first_year: int = FIRST_YEAR) -> DateOrTime | None:
    """The date or time that trimmed text spells, or None. Spellings that cannot be mistaken need no format."""
    if "%" in date_format:
        try:
            return _read_by_format(text, date_format, first_year)
        except (ValueError, re.error):
            pass
    if _ISO.match(text):
        try:
            return dt.datetime.fromisoformat(text)
        except ValueError:
            pass
    if not 0 < len(text) <= _LONGEST:
        return None
    date_text, time_text = _split_date_and_time(text)
    if not date_text:
        return _time(text)
    date = _date(date_text, date_format, first_year)
    if date is None:
        return None
    time = _time(time_text) if time_text else dt.time()
    return None if time is None else dt.datetime.combine(date, time)


def read_dates(
    texts: Sequence[str], date_format: str, first_year: int = FIRST_YEAR
) -> tuple[list[DateOrTime | None], str]:
    """A column's dates and the format that they were read by. Without one, the column must show its own order."""
    values = [read_date(text, date_format, first_year) for text in texts]
    if date_format:
        return values, date_format
    unread = [text for text, value in zip(texts, values, strict=True) if value is None]
    days, months = ([read_date(text, order, first_year) for text in unread] for order in (DAY_FIRST, MONTH_FIRST))
    if days.count(None) == months.count(None) and days != months and None not in days:
        example = next(text for text, day, month in zip(unread, days, months, strict=True) if day != month)
        # Nobody writes the month first with points.
        if "." not in example[:3]:
            raise DateOrderError(example)
    order, found = (DAY_FIRST, iter(days)) if days.count(None) <= months.count(None) else (MONTH_FIRST, iter(months))
    return [next(found) if value is None else value for value in values], "" if days == months else order


def microseconds(value: DateOrTime) -> int:
    """Since 1970 or, for a time, since midnight. In UTC where there is a zone."""
    if isinstance(value, dt.datetime):
        return (value - (EPOCH if value.tzinfo is None else _EPOCH_UTC)) // _MICROSECOND
    if isinstance(value, dt.time):
        local = ((value.hour * 60 + value.minute) * 60 + value.second) * 1_000_000 + value.microsecond
        return (local - (value.utcoffset() or dt.timedelta()) // _MICROSECOND) % DAY
    return (value - EPOCH.date()).days * DAY


def encode_date(kind: Kind, value: DateOrTime) -> float | None:
    """None if a time of day is given for a date, or the reverse."""
    if isinstance(value, dt.time) != (kind is Kind.TIME):
        return None
    return float(microseconds(value) // DAY if kind is Kind.DATE else microseconds(value))
