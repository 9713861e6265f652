"""Words of a rule read as numbers, dates and labels."""

import datetime as dt
import math
from collections.abc import Callable, Sequence
from decimal import Decimal

from treewright._runtime.errors import suggestion
from treewright.advice.syntax import Word
from treewright.data.cells import CellError, encode_value
from treewright.data.parse_dates import DateOrTime, encode_date
from treewright.data.parse_numbers import PADDED
from treewright.data.schema import Column, Kind, Label
from treewright.data.values import TRUTHS
from treewright.importers.columns import named_categories
from treewright.views.phrases import LITERAL, format_label, format_name

_DATE_FORMS: dict[Kind, tuple[Callable[[str], DateOrTime], str]] = {
    Kind.DATE: (dt.date.fromisoformat, "a date, written like 2026-04-30"),
    Kind.DATETIME: (dt.datetime.fromisoformat, "a date and time, written like 2026-04-30 14:30"),
    Kind.TIME: (dt.time.fromisoformat, "a time of day, written like 14:30"),
}
_YES_NO = {"yes": True, "no": False, "是": True, "否": False, **TRUTHS}


def is_literal(word: Word) -> bool:
    """Whether a word is a number, date or time, and so no column's name."""
    return not word.quoted and LITERAL.fullmatch(word.text) is not None


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def number(word: Word) -> float:
    found = as_number(word.text)
    if found is None:
        raise word.error(f"{word.text!r} is not a number. Write it like 1250.5.")
    return found


def share(word: Word) -> float:
    """A number that is not negative, or a fraction."""
    top, slash, bottom = word.text.partition("/")
    above, below = as_number(top), as_number(bottom) if slash else 1.0
    if above is None or not below or not 0 <= above / below < math.inf:
        raise word.error(f"{word.text!r} is not a share. Write it like 0.25 or 1/4.")
    return above / below


def _date(kind: Kind, text: str) -> float | None:
    try:
        return encode_date(kind, _DATE_FORMS[kind][0](text)) if "-" in text or ":" in text else None
    except (ValueError, OverflowError):
        return None


def kind_of(word: Word) -> Kind:
    """The kind of column that a value by itself suggests."""
    if is_literal(word) and not PADDED.fullmatch(word.text):
        if as_number(word.text) is not None:
            return Kind.NUMBER
        return next((kind for kind in _DATE_FORMS if _date(kind, word.text) is not None), Kind.CATEGORY)
    return Kind.BOOLEAN if not word.quoted and word.text.lower() in TRUTHS else Kind.CATEGORY


def labels_of(words: Sequence[Word]) -> list[Label]:
    """Labels of one type: numbers or truth values if every word is one, and otherwise text."""
    kinds = {kind_of(word) for word in words}
    if kinds == {Kind.BOOLEAN}:
        return [TRUTHS[word.text.lower()] for word in words]
    if kinds == {Kind.NUMBER}:
        whole = all(word.text.lstrip("+-").isdecimal() for word in words)
        return [int(word.text) if whole else float(word.text) for word in words]
    return [word.text for word in words]


def code_of(column: Column, word: Word) -> int | None:
    """The position of the category that a word names, if any."""
    code = column.codes.get(word.text)
    if code is None and column.kind is Kind.BOOLEAN and word.text.lower() in _YES_NO:
        return int(_YES_NO[word.text.lower()])
    if code is None:
        try:
            found = encode_value(column, word.text)
        except CellError:
            return None
        code = None if math.isnan(found) else int(found)
    # No word names the category that stands for every unseen value.
    return None if column.has_other and code == len(column.categories) - 1 else code


def true_code(column: Column) -> int | None:
    """For a column of yes and no, or true and false, the position of the first of these."""
    truths = [_YES_NO.get(str(label).lower()) for label in column.categories]
    return truths.index(True) if truths.count(True) == 1 and None not in truths else None


def encoded(column: Column, word: Word) -> float:
    """A value of a column as models hold it, or an error that says what the column takes."""
    if column.categories:
        code = code_of(column, word)
        if code is None:
            raise _unknown_label(column, word)
        return code
    found = as_number(word.text) if column.kind is Kind.NUMBER else _date(column.kind, word.text)
    if found is None:
        wanted = "a number, written like 1250.5" if column.kind is Kind.NUMBER else _DATE_FORMS[column.kind][1]
        raise word.error(f"{column.name!r} needs {wanted}, not {word.text!r}.")
    return float(Decimal(word.text) - column.offset) if column.offset else found


def _unknown_label(column: Column, word: Word) -> Exception:
    labels = named_categories(column)
    shown = ", ".join(map(format_label, labels[:8])) + ", ..." * (len(labels) > 8)
    problem = f"{column.name!r} has no value {word.text!r}, only {shown}.{suggestion(word.text, labels)}"
    if column.kind is Kind.CATEGORY:
        problem += f" If it is a new one, add the line: NEW {format_name(column.name)} = {format_label(word.text)}"
    return word.error(problem)
