"""What a SQL engine must say about itself: how it spells names and values, reads columns, and what it limits."""

import math
import re
from collections.abc import Mapping
from typing import ClassVar

from treewright._runtime.errors import TreewrightError
from treewright.data.parse_dates import DAY
from treewright.data.schema import Column, Kind, Label
from treewright.data.values import ABSENT_WORDS, BLANKS

# What Python strips from the ends of text.
SPACES = (
    *range(9, 14),
    *range(28, 33),
    0x85,
    0xA0,
    0x1680,
    *range(0x2000, 0x200B),
    0x2028,
    0x2029,
    0x202F,
    0x205F,
    0x3000,
)
ABSENT = ", ".join(f"'{word}'" for word in sorted(BLANKS | ABSENT_WORDS))


def escaped(text: str, characters: str) -> str:
    """Text with these characters, and control characters, as \\uXXXX."""
    return re.sub(f"[\\x00-\\x1f{re.escape(characters)}]", lambda found: f"\\u{ord(found[0]):04x}", text)


class Dialect:
    title: str
    quote = '"'
    double = "DOUBLE"
    # Holds any 64-bit integer, signed or not, and their differences.
    whole = "DECIMAL(38, 0)"
    greatest = "GREATEST"
    # Ends a subquery, so that the planner does not paste its expressions into every place that uses them.
    fence = ""
    # Ends the query.
    settings = ""
    # Whether steps are joined by CROSS APPLY, where a subquery cannot begin with WITH.
    applies_steps = False
    # Whether a result column's name would hide an input of the same name.
    aliases_hide_inputs = False
    always, never = "TRUE", "FALSE"
    # What a column of single bits reads as, for false and for true, if that is not 0 and 1.
    bit_texts: tuple[str, ...] = ()
    max_columns = 10_000
    max_characters = math.inf
    # Whether the column {x} has a type of numbers, and not of text.
    is_numeric: str
    # Whether it has single precision, in an engine that has such a type.
    is_single = ""
    # Days or microseconds, as `Kind` says.
    moments: ClassVar[Mapping[Kind, str]]
    # Where casting to TIME would drop a zone: a test for one, and the microseconds from a midnight in UTC.
    zoned_time: ClassVar[tuple[str, str] | None] = None

    def name(self, name: str) -> str:
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def name_key(self, name: str) -> str:
        """Names with one key are one name to the engine."""
        return name.lower()

    def output_name(self, name: str) -> str:
        """The nearest name that a result column may have."""
        return name

    def string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        """A double. Without an exponent, most engines read a decimal, which may convert inexactly."""
        text = repr(float(value))
        return text if "e" in text else text.removesuffix(".0") + "e0"

    def bound(self, value: float) -> str:
        """A number to compare with a double."""
        return self.number(value)

    def literal(self, value: Label) -> str:
        if isinstance(value, str):
            return self.string(value)
        return self.number(value) if isinstance(value, float) else str(value).upper()

    def without_nan(self, number: str) -> str:
        return f"NULLIF({number}, CAST('NaN' AS {self.double}))"

    def product(self, factor: float, number: str) -> str:
        return f"{self.number(factor)} * {number}"

    def exp(self, number: str) -> str:
        return f"EXP({number})"

    def one_if(self, test: str) -> str:
        """1, 0 or NULL."""
        return f"CAST({test} AS INTEGER)"

    def first_rows(self, table: str, limit: int) -> str:
        return f"SELECT * FROM {table} LIMIT {limit:d}"

    def remark(self, query: str) -> str:
        """What must be known to use a query as long as this, if anything."""
        return ""

    def read_number(self, cell: str, widen: bool = False) -> str:
        """A double. Single precision is read as the engine prints it, so that 0.1 is 0.1, unless it is to `widen`."""
        if self.is_single and not widen:
            printed = f"WHEN {self.is_single.format(x=cell)}\n  THEN {self.as_double(self.read_text(cell))}"
            return self.without_nan(f"CASE {printed}\n  ELSE {self.as_double(cell)} END")
        return self.without_nan(self.as_double(cell))

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def read_flag(self, cell: str) -> str:
        """`read_number` for a column that may be boolean."""
        return self.read_number(cell)

    def read_whole(self, cell: str) -> str:
        return f"CAST({cell} AS {self.whole})"

    def read_text(self, cell: str) -> str:
        """Text that compares byte for byte, whatever the column's collation."""
        return f'CAST({cell} AS TEXT) COLLATE "C"'

    def trim(self, text: str) -> str:
        return f"TRIM({text})"

    def read_moment(self, column: Column, cell: str) -> str:
        if column.kind not in self.moments:
            raise TreewrightError(
                f"{self.title} has no type for a time of day, which the model tests in {column.name!r}."
                " Fit on seconds since midnight instead."
            )
        moment = self.moments[column.kind]
        if column.kind is Kind.TIME and self.zoned_time and not column.legacy:
            has_zone, in_utc = self.zoned_time
            moment = f"CASE WHEN {has_zone}\n  THEN MOD({in_utc} + {DAY}, {DAY})\n  ELSE {moment} END"
        return f"CAST({moment.format(x=cell)} AS {self.double})"
