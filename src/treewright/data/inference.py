"""What the cells of a new table mean. Files and frames both come through here."""

import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import note
from treewright.data.cells import AMBIGUOUS_DATE, AMBIGUOUS_NUMBER, AS_MISSING, CellError
from treewright.data.centuries import first_year_by_name, refuse_unclear_century
from treewright.data.naming import names_a_code, names_a_date
from treewright.data.parse_dates import (
    DURATION,
    DateOrderError,
    is_serial_date,
    looks_like_date,
    microseconds,
    read_date,
    read_dates,
    read_duration,
)
from treewright.data.parse_numbers import (
    PADDED,
    PERCENT,
    SYMBOL,
    evident_decimal,
    is_whole,
    read_numbers,
    reads_either_way,
)
from treewright.data.schema import Kind
from treewright.data.sources import Source
from treewright.data.values import ABSENT_WORDS, TRUTHS, as_text, loosely, plain
from treewright.data.vectors import Coded, Numbers, Vector, without_missing

# Up to this many distinct whole numbers may be labels and not amounts.
FEW = 20

_AS_CATEGORIES = "name the column in --categorical (categorical_features= in Python)"
_WORDS = re.compile(r"(?:(?:[a-z][a-z_ -]*[a-z]|[A-Za-z])\n)++")
_END_OF_SCALE = re.compile(r"(?i)[<>≤≥]=? ?\d+|\d+ ?\+|(?:\d+ ?(?:or )?)?more")
_WORD_OR_BOUND = re.compile(r"\D*|[<>≤≥~≈]=? ?\S+|\S+\+")
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_DIGIT = re.compile(r"\d")
_QUANTITY = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s*([^\d\s.,-]\D{0,11})")


class _UndecidedError(CellError):
    """A column that reads in two ways, unless the rest of its table shows which."""


def parse_columns(
    source: Source, categorical: Collection[int] = (), rows: Array | None = None, skipped: Collection[int] = ()
) -> Iterator[tuple[int, Vector]]:
    """Each column with its kind inferred and its text parsed. Columns that depend on the others come last."""
    undecided, digits = [], []
    decimals, date_formats, has_numbers, n_read_as_numbers = set(), set(), False, 0
    positions = [position for position in range(len(source.names)) if position not in skipped]
    for position, given in zip(positions, source.vectors(positions), strict=True):
        vector = given if rows is None else given.take(rows)
        if isinstance(vector, Coded) and vector.kind is None and _is_words(vector.distinct):
            yield position, Coded(vector.distinct, vector.codes, Kind.CATEGORY)
            continue
        if source.typed and vector.kind is None and position not in categorical and _is_few_digits(vector):
            digits.append((position, vector))
            continue
        try:
            parsed = _parse_as_told(source, source.names[position], vector, categorical=position in categorical)
        except _UndecidedError:
            undecided.append((position, vector))
            continue
        except CellError as error:
            raise error.located(vector, rows) from None
        if isinstance(parsed, Coded) and parsed.kind is Kind.CATEGORY and vector.kind is None:
            _note_spellings(source.names[position], parsed.distinct if position not in categorical else [])
        if source.from_file and parsed.kind is Kind.NUMBER:
            _note_serial_dates(source.names[position], parsed)
        if parsed.kind is not Kind.CATEGORY:
            decimals.add(parsed.decimal)
            date_formats.add(parsed.date_format if parsed.kind is Kind.DATETIME else "")
            has_numbers |= vector.kind is Kind.NUMBER
            n_read_as_numbers += parsed.kind is Kind.NUMBER
        yield position, parsed
    # No reader of files leaves clean numbers as text beside typed ones, so there the user has made them text.
    if has_numbers or len(digits) + n_read_as_numbers == 1:
        yield from ((position, parse_column("", vector, categorical=True)) for position, vector in digits)
    else:
        undecided += digits
    for position, vector in undecided:
        try:
            yield position, parse_with_hints(source, source.names[position], vector, decimals, date_formats)
        except CellError as error:
            raise error.located(vector, rows) from None


def _parse_as_told(
    source: Source, name: str, vector: Vector, decimal: str = "", date_format: str = "", categorical: bool = False
) -> Vector:
    """What the user said about the source comes before the conventions given here."""
    decimal, date_format = source.decimal or decimal, source.date_format or date_format
    parsed = parse_column(name, vector, decimal, date_format, categorical, source.first_year)
    return without_missing(parsed, source.missing)


def _is_words(distinct: list[Any]) -> bool:
    """Whether `parse_column` would leave these as they are: a quick answer for the commonest kind of text."""
    words = "\n".join([value if type(value) is str else "?" for value in distinct if value is not None]) + "\n"
    return _WORDS.fullmatch(words) is not None and "true" not in words and "false" not in words


def _is_few_digits(vector: Vector) -> bool:
    if vector.date_format:
        return False
    n_found = 0
    for value in vector.coded().distinct:
        if isinstance(value, str):
            n_found += 1
            if n_found > FEW or not value.isdigit():
                return False
        elif plain(value) is not None:
            return False
    return n_found > 0


def parse_with_hints(source: Source, name: str, vector: Vector, decimals: set[str], date_formats: set[str]) -> Vector:
    """`parse_column`, with the conventions that other columns of the table showed, where they agree."""
    decimal, date_format = (min(shown - {""}) if len(shown - {""}) == 1 else "" for shown in (decimals, date_formats))
    decimal = source.decimal or decimal or source.decimal_hint
    try:
        return _parse_as_told(source, name, vector, decimal, date_format)
    except _UndecidedError as error:
        if decimal or source.delimiter == ";" or error.problem == AMBIGUOUS_DATE:
            raise
        if "," in error.value:
            note(f"Column {name!r}: the comma in {error.value!r} was read as a thousands mark. See --decimal.")
        return _parse_as_told(source, name, vector, ".", date_format)


def parse_column(
    name: str, vector: Vector, decimal: str = "", date_format: str = "", categorical: bool = False, first_year: int = 0
) -> Vector:
    """The column with a kind. Coded entries are then None or plain values of one type, and may repeat."""
    if isinstance(vector, Numbers) and not categorical:
        return vector
    coded = vector.coded()
    values = list(map(plain, coded.distinct))
    types = set(map(type, values))
    types.discard(type(None))
    kind = Kind.CATEGORY if categorical else coded.kind
    if types == {bool}:
        return Coded(values, coded.codes, kind if kind is Kind.ORDERED else Kind.BOOLEAN)
    if types <= {int, float}:
        if kind is None or not types:
            return Coded(values, coded.codes, Kind.NUMBER)
        whole = all(value is None or is_whole(value) for value in values)
        return Coded([None if v is None else int(v) if whole else float(v) for v in values], coded.codes, kind)
    if types != {str}:
        if kind is None and (types == {dt.time} or all(issubclass(form, dt.date) for form in types)):
            return _as_dates(coded, values)
        values = [None if value is None else as_text(value) for value in values]
    # A workbook or a type knows how its own cells were turned into text.
    decimal, date_format = coded.decimal or decimal, coded.date_format or date_format
    if kind is None and (typed := _read_text(name, Coded(values, coded.codes), decimal, date_format, first_year)):
        return typed
    return Coded(_composed(values), coded.codes, kind or Kind.CATEGORY)


def _note_spellings(name: str, texts: list[Any]) -> None:
    spellings: dict[str, str] = {}
    # Codes of one or two letters often differ by case on purpose.
    joined = "\n".join(filter(None, texts)) if len(texts) <= 1000 else ""
    if not joined or (joined.isascii() and joined.islower() and "." not in joined):
        return
    for text in texts:
        plain_text = loosely(text or "")
        if len(plain_text) > 2 and spellings.setdefault(plain_text, text) != text:
            both = " and ".join(map(repr, sorted((text, spellings[plain_text]))))
            return note(
                f"Column {name!r} has both {both}, which count as different. If they are one, spell them alike."
            )


def _note_serial_dates(name: str, numbers: Vector) -> None:
    top = numbers.values[:5].tolist() if isinstance(numbers, Numbers) else numbers.distinct[:20]
    known = (number for number in top if number is not None and number == number)
    if is_serial_date(next(known, 0)) and all(map(is_serial_date, known)) and names_a_date(name):
        note(f"Column {name!r} was read as numbers. If they are a spreadsheet's serial dates, format them as dates.")


def _composed(texts: list[Any]) -> list[Any]:
    """With one spelling for text whose accents are stored in two ways."""
    if "".join(filter(None, texts)).isascii():
        return texts
    present = set(texts)
    return [text and (one if (one := unicodedata.normalize("NFC", text)) in present else text) for text in texts]


def _as_dates(coded: Coded, dates: list[Any], date_format: str = "") -> Numbers:
    ticks = [None if date is None else microseconds(date) for date in dates]
    kind = Kind.TIME if any(isinstance(date, dt.time) for date in dates) else Kind.DATETIME
    return Numbers(coded.spread(ticks), kind, date_format=date_format)


def _read_text(name: str, coded: Coded, decimal: str, date_format: str, first_year: int) -> Vector | None:
    """A column of trimmed text as booleans, numbers or dates, or None if it is categories."""
    texts = [text for text in coded.distinct if text is not None and text.lower() not in ABSENT_WORDS]
    if not texts:
        return None
    if texts[0].lower() in TRUTHS and all(text.lower() in TRUTHS for text in texts):
        return Coded([text and TRUTHS.get(text.lower()) for text in coded.distinct], coded.codes, Kind.BOOLEAN)
    # A sample spares reading a million names as numbers. It only rules out what is far from being numbers or dates.
    sample = texts[:: len(texts) // 1000 + 1]
    if not _DIGIT.search("".join(sample)):
        return None
    if not ("%" in date_format and all(read_date(text, date_format) for text in sample)):
        mark = decimal or evident_decimal(texts)
        if 2 * read_numbers(sample, mark or ".").count(None) < len(sample):
            return _read_numbers(name, coded, texts, mark)
        if 2 * sum(read_duration(text) is not None for text in sample) > len(sample) and (
            date_format == DURATION or _outlast_a_day(texts)
        ):
            return _read_durations(name, coded, texts)
        if 2 * sum(map(looks_like_date, sample)) <= len(sample) or all(map(_is_season, sample)):
            _note_units(name, sample, decimal)
            return None
    return _read_dates(name, coded, texts, date_format, first_year)


def _is_season(text: str) -> bool:
    """Such as 2011-12, where it stands beside 2012-13."""
    return (match := _SEASON.fullmatch(text)) is not None and (int(match[1]) + 1) % 100 == int(match[2])


def _outlast_a_day(texts: list[str]) -> bool:
    return any(not 0 <= (read_duration(text) or 0) < 86_400 for text in texts)


def _read_durations(name: str, coded: Coded, texts: list[str]) -> Vector | None:
    seconds = list(map(read_duration, texts))
    if None in seconds:
        _refuse_stray_text(name, coded, texts, seconds, "duration")
        return None
    if len({text.count(":") for text in texts}) > 1:
        short = min(text for text in texts if text.count(":") == 1)
        raise CellError(name, short, "could be hours or minutes, since others have seconds. Write it like 0:59:30.")
    meant = dict(zip(texts, seconds, strict=True))
    return Numbers(coded.spread(list(map(meant.get, coded.distinct))), date_format=DURATION)


def _read_dates(name: str, coded: Coded, texts: list[str], date_format: str, first_year: int) -> Vector | None:
    try:
        dates, date_format = read_dates(texts, date_format, first_year or first_year_by_name(name))
    except DateOrderError as error:
        raise _UndecidedError(name, str(error), AMBIGUOUS_DATE) from None
    if not first_year:
        refuse_unclear_century(name, texts, dates, date_format)
    times = 2 * sum(isinstance(date, dt.time) for date in dates) > len(dates)
    dates = [date if isinstance(date, dt.time) == times else None for date in dates]
    if None in dates:
        _refuse_stray_text(name, coded, texts, dates, "time" if times else f"{date_format} date".strip())
        if not times and any(dates) and all(map(looks_like_date, texts)):
            problem = f"is not a {date_format or 'real'} date, unlike others. Correct it, or {_AS_CATEGORIES}."
            raise CellError(name, texts[dates.index(None)], problem)
        return None
    return _as_dates(coded, list(map(dict(zip(texts, dates, strict=True)).get, coded.distinct)), date_format)


def _read_numbers(name: str, coded: Coded, texts: list[str], mark: str) -> Vector | None:
    numbers = read_numbers(texts, mark or ".")
    padded = next(filter(PADDED.fullmatch, texts), None) if "\n0" in "\n" + "\n".join(texts) else None
    if padded and _are_codes(name, texts, numbers):
        return None
    if None in numbers:
        _refuse_stray_text(name, coded, texts, numbers, "number")
        if len(texts) > FEW and not names_a_code(name):
            word = min(_unread(texts, numbers))[:40]
            note(f"Column {name!r} was read as categories, since cells such as {word!r} are not numbers.")
        return None
    if len(symbols := set(SYMBOL.findall("".join(texts)))) > 1:
        note(f"Column {name!r} mixes {' and '.join(sorted(symbols))}, so it was read as categories.")
        return None
    if "%" in symbols:
        # Beside percentages, 0.15 can only be a share, but 15 may have lost its sign.
        pairs = zip(texts, numbers, strict=True)
        if bare := [text for text, number in pairs if abs(number or 0) > 1 and not PERCENT.search(text)]:
            raise CellError(name, min(bare), "has no percent sign, unlike others. Write every cell with one, or none.")
    if not mark and (example := reads_either_way(texts)):
        raise _UndecidedError(name, example, AMBIGUOUS_NUMBER)
    if padded and all(number is not None and is_whole(number) for number in numbers):
        note(
            f"Column {name!r} has zero-padded values such as {padded!r}, read as numbers. For codes, {_AS_CATEGORIES}."
        )
    return Coded(list(map(dict(zip(texts, numbers, strict=True)).get, coded.distinct)), coded.codes, Kind.NUMBER, mark)


def _are_codes(name: str, texts: list[str], numbers: Sequence[Any]) -> bool:
    """Leading zeros mark codes, unless they only pad amounts: many, of very different sizes, each spelt one way."""
    known = [number for number in numbers if number is not None]
    if not all(map(is_whole, known)):
        return False
    if names_a_code(name) or len(set(known)) < len(
        {text for text, n in zip(texts, numbers, strict=True) if n is not None}
    ):
        return True
    return len(known) <= 10 or max(known) < 1000 * min(known)


def _unread(texts: list[str], read: Sequence[Any]) -> set[str]:
    return {text for text, value in zip(texts, read, strict=True) if value is None}


def _refuse_stray_text(name: str, coded: Coded, texts: list[str], read: Sequence[Any], noun: str) -> None:
    """Words among many numbers or dates are mistakes. 2, 3, 4 and 5more are categories, and so are 250, V57, E888."""
    unread, n_read = _unread(texts, read), len(set(read)) - 1
    if n_read > 10:
        are_stray = sum(not _WORD_OR_BOUND.fullmatch(text) for text in unread) <= max(3, n_read // 50)
    else:
        counts = coded.counts()[np.array([text in unread for text in coded.distinct])]
        are_rare = counts.max() <= max(1, len(coded) // 100) and counts.sum() <= max(1, len(coded) // 20)
        are_stray = n_read >= 3 and are_rare and not all(map(_END_OF_SCALE.fullmatch, unread))
    if are_stray:
        first, *others = sorted(unread)
        listed = ", ".join(repr(text[:30]) for text in others[:5]) + ", ..." * (len(others) > 5)
        unlike = f"nor {'are' if len(others) > 1 else 'is'} {listed}" if others else "unlike the rest"
        raise CellError(
            name, first, f"is not a {noun}, {unlike}. Correct or empty the cell, {AS_MISSING}, or {_AS_CATEGORIES}."
        )


def _note_units(name: str, texts: list[str], decimal: str) -> None:
    if len(texts) < 5:
        return
    units = Counter(match[1] for match in (_QUANTITY.fullmatch(text[:80]) for text in texts) if match)
    if units and (unit := units.most_common(1)[0])[1] > 0.9 * len(texts):
        note(f"Column {name!r} was read as text because its numbers are followed by {unit[0]!r}. Remove the unit.")
    elif decimal and evident_decimal(texts) not in ("", decimal):
        note(f"Column {name!r} was read as text because its decimal mark is not {decimal!r}.")
