"""A parsed column as a `Column` of the schema and its encoded values, or as a reason to leave it out."""

import math

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note
from treewright.data.cells import CellError
from treewright.data.centuries import first_year_around
from treewright.data.grouping import REPEATING, is_repeating_identifier
from treewright.data.naming import may_name_a_counter, names_an_identifier, names_an_index, names_row_labels
from treewright.data.parse_dates import DAY
from treewright.data.parse_numbers import EXACT, is_whole
from treewright.data.schema import FIRST_YEAR, Column, Kind
from treewright.data.vectors import Coded, Numbers, Vector, in_units

MAX_CATEGORIES = 100_000
# In a table no longer than this, every value may well be different without naming its row.
SHORT_TABLE = 40
# Fewer numbers than this may run 1, 2, 3 by chance.
_FEWEST_COUNTED = 5
_INDEX = "an identifier: a different whole number in each row, and named like an index"
UNIQUE_TEXT = "an identifier: nearly every row has its own text"

INFINITE = "is infinite. Replace it with a number, or leave it missing."


def identifier_reason(name: str, vector: Vector) -> str | None:
    """Why a parsed column names its rows and does not describe them, or None."""
    is_short = len(vector) <= SHORT_TABLE
    reason = None if is_short else _row_identifier_reason(name, vector)
    may_count = reason is None and len(vector) >= _FEWEST_COUNTED and may_name_a_counter(name, is_short)
    if may_count and _labels_rows(name, vector):
        return "an identifier: it numbers or names the rows"
    # Text that nearly never repeats is a group only if it is called an identifier.
    may_repeat = not is_short and (reason is None or (reason == UNIQUE_TEXT and names_an_identifier(name)))
    return REPEATING if may_repeat and is_repeating_identifier(name, vector) else reason


def _labels_rows(name: str, vector: Vector) -> bool:
    """Whether it is a run of whole numbers in any order or, under a name for row labels, any that all differ."""
    if vector.kind is Kind.CATEGORY and isinstance(vector, Coded):
        return names_row_labels(name) and len(set(vector.distinct) - {None}) == len(vector)
    if vector.kind is not Kind.NUMBER:
        return False
    values = vector.values if isinstance(vector, Numbers) else vector.spread(vector.distinct)
    if (steps := np.diff(values.astype(np.float64, copy=False))).min() < 0:
        steps = np.diff(values := np.sort(values))
    if names_row_labels(name):
        return bool((steps > 0).all() and (values == np.floor(values)).all())
    return bool((steps == 1).all() and (values[0] in (0, 1) or (names_an_index(name) and values[0] % 1 == 0)))


def _row_identifier_reason(name: str, vector: Vector) -> str | None:
    if len(vector.distinct) <= SHORT_TABLE if isinstance(vector, Coded) else not names_an_index(name):
        return None
    if isinstance(vector, Coded) and vector.kind is Kind.CATEGORY:
        known = np.array([value is not None for value in vector.distinct])
        texts = {value for value in vector.distinct if isinstance(value, str)}
        if len(texts) > SHORT_TABLE and len(texts) >= 0.9 * vector.counts()[known].sum():
            return UNIQUE_TEXT
    if isinstance(vector, Numbers) and vector.kind is Kind.NUMBER and _are_different_wholes(vector.values):
        return _INDEX
    if vector.kind in (Kind.NUMBER, Kind.CATEGORY) and isinstance(vector, Coded) and names_an_index(name):
        known = np.array([value is not None and value == value for value in vector.distinct])
        numbers = {value for value in vector.distinct if isinstance(value, int | float) and is_whole(value)}
        if SHORT_TABLE < len(numbers) == vector.counts()[known].sum():
            return _INDEX
    return None


def _are_different_wholes(values: Array) -> bool:
    known = np.sort(values[values == values])
    return len(known) > SHORT_TABLE and bool((known[1:] > known[:-1]).all() and (known == np.floor(known)).all())


def fill_column(name: str, vector: Vector, out: Array) -> Column:
    """Write a parsed column's encoded values to `out`."""
    if isinstance(vector, Numbers):
        kind = vector.kind
        if kind is Kind.DATETIME and _are_days(vector.values[:100]) and _are_days(vector.values):
            kind = Kind.DATE
        out[:] = in_units(kind, vector.values)
        first_year = first_year_around(name, vector.values) if vector.kind is Kind.DATETIME else FIRST_YEAR
        is_single = vector.values.dtype == np.float32
        return Column(
            name, kind, (), 0, vector.decimal or ".", vector.date_format, first_year=first_year, single=is_single
        )
    if vector.kind is Kind.NUMBER:
        offset = _offset(name, vector.distinct)
        shifted = [None if x is None else int(x) - offset for x in vector.distinct] if offset else vector.distinct
        vector.spread(shifted, np.float64, out)
        return Column(name, Kind.NUMBER, (), offset, vector.decimal or ".")
    present = dict.fromkeys(vector.distinct)
    present.pop(None, None)
    if len(present) > MAX_CATEGORIES:
        raise TreewrightError(
            f"Column {name!r} has {len(present):,} categories, and the limit is {MAX_CATEGORIES:,}."
            " Leave it out, or merge its rare values."
        )
    if math.inf in present or -math.inf in present:
        raise CellError(name, math.inf if math.inf in present else -math.inf, INFINITE)
    kind = vector.kind or Kind.CATEGORY
    categories = (False, True) if kind is Kind.BOOLEAN else tuple(present if kind is Kind.ORDERED else sorted(present))
    codes = {category: float(code) for code, category in enumerate(categories)}
    vector.spread([codes.get(value, math.nan) for value in vector.distinct], np.float64, out)
    return Column(name, kind, categories)


def _are_days(microseconds: Array) -> bool:
    return not (in_units(Kind.DATE, microseconds) * DAY < microseconds).any()


def _offset(name: str, numbers: list[float | None]) -> int:
    known = [number for number in numbers if number is not None]
    if not known or max(map(abs, known)) < EXACT or not all(map(is_whole, known)):
        return 0
    if not any(isinstance(number, int) and abs(number) >= EXACT for number in known):
        return 0
    ordered = sorted(set(map(int, known)))
    if ordered[-1] - ordered[0] <= EXACT:
        return ordered[0]
    n_kept = {offset: len({float(n - offset) for n in ordered}) for offset in (0, ordered[len(ordered) // 2])}
    if max(n_kept.values()) < len(ordered):
        note(f"Column {name!r} spans more than 2**53, so some neighbouring values cannot be told apart.")
    return max(n_kept, key=n_kept.__getitem__)


def refuse_infinity(values: Array, names: list[str], rows: Array | None) -> None:
    """`rows` gives each row's place in the input."""
    step = max(1, (1 << 20) // values.shape[1])
    for start in range(0, len(values), step):
        infinite = np.isinf(values[start : start + step])
        if infinite.any():
            row, column = np.argwhere(infinite)[0].tolist()
            row += start
            raise CellError(names[column], float(values[row, column]), INFINITE, row if rows is None else rows[row])
