"""The helpers that a generated module carries. Each is copied in as source, and only if the module needs it."""

import datetime
import math
from typing import Any


class _Missing:
    """A missing or unseen value, which is neither above nor below any threshold."""

    def __le__(self, other: object) -> bool:
        return False

    __gt__ = __le__


MISSING: Any = _Missing()


def _is_absent(value: Any) -> bool:
    """None, NaN, pandas' NA and NaT, and the ways in which files spell them."""
    text = str(value).strip().lower()
    return text in {
        "",
        "?",
        "-",
        "--",
        "\u2013",
        "\u2014",
        ".",
        "na",
        "n/a",
        "null",
        "none",
        "nan",
        "nat",
        "<na>",
        "#n/a",
    }


def _unless(value: Any, missing: set[Any]) -> Any:
    """None for the further spellings of a missing value that the model was fitted with."""
    text = str(value).strip()
    try:
        return None if text in missing or float(text) in missing else value
    except ValueError:
        return value


def _number(value: Any, offset: int = 0, decimal: str = ".", exact: bool = False) -> Any:
    """A float. Very large integers have an offset taken off first, so that neighbours stay distinct."""
    if isinstance(value, float) and not offset:
        return float(value) if value == value else MISSING
    if _is_absent(value):
        return MISSING
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if type(value).__name__ == "float32" and not exact:
        # Its 0.3 is 0.3, unless the model was fitted on such values.
        return float(str(value))
    if isinstance(value, str) and decimal == ",":
        if "." in value:
            raise ValueError(f"{value!r} has a point, but this column has decimal commas. Pass a number.")
        value = value.replace(",", ".")
    if not offset:
        return float(value)
    try:
        return float(int(value) - offset)
    except (OverflowError, ValueError):
        return float(value) - offset


def _text(value: Any, known: set[str], others: Any = None, unseen: Any = None, missing: Any = ()) -> Any:
    """One of the categories, which `others` may spell differently. Some models have one for all that is `unseen`."""
    is_text, text = isinstance(value, str), str(value).strip()
    if is_text and value in known:
        return value
    if text in ("", "?") or (not is_text and _is_absent(value)):
        return MISSING
    if text in known:
        return text
    found = (others or {}).get(text if is_text else value, None if text.lower() in missing else unseen)
    return MISSING if found is None else found


def _code(value: Any, known: set[Any], unseen: Any = None) -> Any:
    """One of the categories, which are numbers or booleans. Some models have one for all that is `unseen`."""
    text = str(value).strip().lower()
    text = {"false": "0", "true": "1"}.get(text, text)
    try:
        number = int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        return MISSING
    return number if number in known else MISSING if unseen is None or number != number else unseen


def _moment(value: Any, unit: int = 1, form: str = "") -> Any:
    """Whole units of microseconds since 1970, in UTC where there is a zone."""
    if _is_absent(value):
        return MISSING
    text = str(getattr(value, "start_time", value)).strip()
    if form and isinstance(value, str):
        moment = datetime.datetime.strptime(text, form)
    else:
        moment = datetime.datetime.fromisoformat(text)
    origin = datetime.datetime(1970, 1, 1, tzinfo=moment.tzinfo and datetime.UTC)
    return float((moment - origin) // datetime.timedelta(microseconds=unit))


def _time(value: Any, in_utc: bool = True) -> Any:
    """Microseconds since midnight."""
    if _is_absent(value):
        return MISSING
    time = datetime.time.fromisoformat(str(value).strip())
    shift = (time.utcoffset() or datetime.timedelta()).total_seconds() if in_utc else 0
    return ((time.hour * 60 + time.minute) * 60 + time.second - shift) % 86_400 * 1e6 + time.microsecond


def _sum(x: dict[str, Any], terms: tuple[tuple[float, str], ...]) -> Any:
    """Coefficients times columns, added from the left."""
    total = 0.0
    for coefficient, name in terms:
        if x[name] is MISSING:
            return MISSING
        total += coefficient * x[name]
    return total if total == total else MISSING


def _add(total: list[float], share: float, scores: tuple[float, ...]) -> None:
    for position, score in enumerate(scores):
        total[position] += share * score


def _softmax(raw: list[float]) -> list[float]:
    """The greatest raw score is taken from each, so that no power overflows."""
    best = max(raw)
    powers = [math.exp(score - best) for score in raw]
    total = sum(powers)
    return [power / total for power in powers]


def _exp(raw: list[float]) -> list[float]:
    try:
        return [math.exp(raw[0])]
    except OverflowError:
        return [math.inf]
