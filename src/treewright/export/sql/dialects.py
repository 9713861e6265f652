"""How each SQL engine spells names and values, reads each kind of column, and what it limits."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import ClassVar

from treewright._runtime.errors import TreewrightError, suggestion
from treewright.data.schema import Column, Kind, Label
from treewright.data.values import ABSENT_WORDS, BLANKS

# What Python strips from the ends of text.
_SPACES = (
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


class Dialect:
    title: str
    quote = '"'
    double = "DOUBLE"
    # Holds any 64-bit integer, signed or not, and their differences.
    whole = "DECIMAL(38, 0)"
    greatest = "GREATEST"
    # Ends a subquery, so that the planner does not paste its expressions into every place that uses them.
    fence = ""
    max_columns = 10_000
    max_characters = math.inf
    # Days or microseconds, as `Kind` says.
    moments: ClassVar[Mapping[Kind, str]]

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

    def one_if(self, test: str) -> str:
        """1, 0 or NULL."""
        return f"CAST({test} AS INTEGER)"

    def read_number(self, cell: str) -> str:
        return self.without_nan(f"CAST({cell} AS {self.double})")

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
        return f"CAST({self.moments[column.kind].format(x=cell)} AS {self.double})"


def _sqlite_seconds(length: int) -> str:
    """SQLite's date functions round to milliseconds, so the fraction after `length` characters is cut out."""
    tail = f"SUBSTR({{x}}, {length + 1})"
    whole = f"SUBSTR({{x}}, 1, {length}) || LTRIM({tail}, '.0123456789')"
    return f"STRFTIME('%s', CASE WHEN {tail} LIKE '.%' THEN {whole} ELSE {{x}} END)"


def _sqlite_microseconds(length: int) -> str:
    fraction = f"SUBSTR({{x}}, {length + 1}, 7)"
    return f"CASE WHEN {fraction} LIKE '.%' THEN CAST(ROUND({fraction} * 1000000) AS INTEGER) ELSE 0 END"


class SQLite(Dialect):
    title, double, whole, greatest = "SQLite", "REAL", "INTEGER", "MAX"
    fence, max_columns = "LIMIT -1 OFFSET 0", 2000
    moments: ClassVar = {
        # Division rounds toward zero, so days are counted from before the year 1.
        Kind.DATE: f"({_sqlite_seconds(19)} + 800000 * 86400) / 86400 - 800000",
        Kind.DATETIME: f"{_sqlite_seconds(19)} * 1000000\n  + {_sqlite_microseconds(19)}",
        Kind.TIME: f"{_sqlite_seconds(8)} % 86400 * 1000000\n  + {_sqlite_microseconds(8)}",
    }

    def name_key(self, name: str) -> str:
        return name.encode().lower().decode()

    def number(self, value: float) -> str:
        """SQLite's parser can round wrongly near the middle of two doubles, so such a number gets more digits."""
        text = repr(float(value))
        is_safe = abs(float(Decimal(text) - Decimal(value))) <= 0.4 * math.ulp(value)
        return text if is_safe else f"{value:.17e}"

    def without_nan(self, number: str) -> str:
        return number

    def one_if(self, test: str) -> str:
        return test

    def read_number(self, cell: str) -> str:
        return self._cast(cell, "REAL")

    def read_whole(self, cell: str) -> str:
        return self._cast(cell, "INTEGER")

    def _cast(self, cell: str, type_name: str) -> str:
        # Any column may hold text, and a bare CAST reads '', 'NA' and '$5' as 0.
        number = f"WHEN CAST({cell} AS NUMERIC) = {cell} THEN CAST({cell} AS {type_name})"
        return f"CASE {number}\n  {self._refuse_unless_absent(cell, 'a number')} END"

    def read_moment(self, column: Column, cell: str) -> str:
        refusal = self._refuse_unless_absent(cell, f"an ISO {column.kind}")
        return f"COALESCE({super().read_moment(column, cell)},\n  CASE {refusal} END)"

    def _refuse_unless_absent(self, cell: str, expected: str) -> str:
        """A SELECT cannot raise an error, but a bad JSON path does, and the message quotes the path."""
        absent = ", ".join(map(self.string, sorted(BLANKS | ABSENT_WORDS)))
        return f"WHEN LOWER(TRIM({cell})) NOT IN ({absent})\n  THEN JSON_EXTRACT('{{}}', 'not {expected}: ' || {cell})"

    def read_text(self, cell: str) -> str:
        return f"({cell} || '')"

    def trim(self, text: str) -> str:
        return f"TRIM({text}, CHAR({','.join(map(str, _SPACES))}))"


# Casting a value with a zone to a type without one would use the session's zone.
_DUCKDB_MICROSECONDS = (
    "CASE WHEN TYPEOF({x}) = 'TIMESTAMP WITH TIME ZONE' OR (TYPEOF({x}) = 'VARCHAR'"
    " AND REGEXP_MATCHES(CAST({x} AS TEXT), ':.*[-+Z]'))\n"
    "  THEN EPOCH_US(CAST({x} AS TIMESTAMPTZ)) ELSE EPOCH_US(CAST({x} AS TIMESTAMP)) END"
)


class DuckDB(Dialect):
    title, whole = "DuckDB", "HUGEINT"
    moments: ClassVar = {
        Kind.DATE: f"CAST(MAKE_TIMESTAMP({_DUCKDB_MICROSECONDS}) AS DATE) - DATE '1970-01-01'",
        Kind.DATETIME: _DUCKDB_MICROSECONDS,
        Kind.TIME: "EPOCH_US(DATE '1970-01-01' + CAST({x} AS TIME))",
    }
    name_key = SQLite.name_key

    def trim(self, text: str) -> str:
        spaces = r"[\pZ\t-\r\x1c-\x1f\x85]+"
        return f"REGEXP_REPLACE({text}, '^{spaces}|{spaces}$', '', 'g')"


def _escaped(text: str, characters: str) -> str:
    """Text with these characters, and control characters, as \\uXXXX."""
    return re.sub(f"[\\x00-\\x1f{re.escape(characters)}]", lambda found: f"\\u{ord(found[0]):04x}", text)


class PostgreSQL(Dialect):
    title, double = "PostgreSQL", "DOUBLE PRECISION"
    fence, max_columns = "OFFSET 0", 1664
    # Before version 14, EXTRACT gives a double that is only near the microsecond.
    moments: ClassVar = {
        Kind.DATE: "FLOOR(EXTRACT(EPOCH FROM {x}) / 86400)",
        Kind.DATETIME: "ROUND(EXTRACT(EPOCH FROM {x}) * 1000000)",
        Kind.TIME: "ROUND(EXTRACT(EPOCH FROM CAST({x} AS TIME)) * 1000000)",
    }

    def name_key(self, name: str) -> str:
        return name.encode()[:63].decode(errors="ignore")

    output_name = name_key

    def string(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is.
        return "E" + super().string(text.replace("\\", "\\\\")) if "\\" in text else super().string(text)

    def number(self, value: float) -> str:
        return f"{float(value)!r}::float8"

    def bound(self, value: float) -> str:
        return repr(float(value))

    def product(self, factor: float, number: str) -> str:
        """Here it is an error for a product to round to zero, so the numbers for which it would are set apart."""
        if not 0 < abs(factor) <= 0.5:
            return super().product(factor, number)
        tiny = math.nextafter(math.ulp(0) / abs(2 * factor), 1)
        while tiny * factor:
            tiny = math.nextafter(tiny, 0)
        return super().product(factor, f"CASE WHEN ABS({number}) <= {tiny!r} THEN 0 ELSE {number} END")

    def trim(self, text: str) -> str:
        # A server in another encoding refuses to parse most of these characters.
        spaces = "".join(map(chr, _SPACES)).encode().hex()
        every = f"CONVERT_FROM(DECODE('{spaces}', 'hex'), 'UTF8')"
        return f"BTRIM({text}, CASE GETDATABASEENCODING() WHEN 'UTF8' THEN {every} ELSE E' \\t\\n\\r' END)"


class MySQL(Dialect):
    title, quote = "MySQL", "`"
    fence, max_columns = "LIMIT 18446744073709551615", 1000
    moments: ClassVar = {
        Kind.DATE: "DATEDIFF({x}, '1970-01-01')",
        Kind.DATETIME: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', {x})",
        Kind.TIME: "FLOOR(TIME_TO_SEC({x})) * 1000000 + MICROSECOND({x})",
    }

    def output_name(self, name: str) -> str:
        return re.sub("[\U00010000-\U0010ffff]", "_", name)[:64].rstrip()

    def string(self, text: str) -> str:
        # Hexadecimal means the same whatever NO_BACKSLASH_ESCAPES and the connection's character set are.
        if "\\" in text or max(text, default="") > "\uffff":
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return super().string(text)

    def without_nan(self, number: str) -> str:
        return number

    def one_if(self, test: str) -> str:
        return test

    def read_number(self, cell: str) -> str:
        # CAST reads '' and 'NA' as 0.
        return f"CASE WHEN CAST({cell} AS CHAR) REGEXP '[0-9]' THEN CAST({cell} AS DOUBLE) END"

    def read_text(self, cell: str) -> str:
        return f"CONVERT({cell} USING utf8mb4) COLLATE utf8mb4_bin"

    def trim(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, '^[[:space:]]+|[[:space:]]+$', '')"


class BigQuery(Dialect):
    title, double, whole = "BigQuery", "FLOAT64", "NUMERIC"
    max_characters = 1_024_000
    moments: ClassVar = {
        Kind.DATE: "UNIX_DATE(CAST({x} AS DATE))",
        Kind.DATETIME: "UNIX_MICROS(CAST({x} AS TIMESTAMP))",
        Kind.TIME: "TIME_DIFF(CAST({x} AS TIME), TIME '00:00:00', MICROSECOND)",
    }

    def name(self, name: str) -> str:
        return "`" + _escaped(name, "\\`") + "`"

    def output_name(self, name: str) -> str:
        return re.sub(r"\W", "_", name)[:300]

    def string(self, text: str) -> str:
        return "'" + _escaped(text, "\\$").replace("'", "\\'") + "'"

    def number(self, value: float) -> str:
        return repr(float(value))

    def without_nan(self, number: str) -> str:
        # NaN equals nothing here, not even itself.
        return f"IF(IS_NAN({number}), NULL, {number})"

    def read_text(self, cell: str) -> str:
        return f"COLLATE(CAST({cell} AS STRING), '')"


class Spark(Dialect):
    title, quote = "Spark", "`"
    moments: ClassVar = {
        Kind.DATE: "UNIX_DATE(CAST({x} AS DATE))",
        Kind.DATETIME: "UNIX_MICROS(CAST({x} AS TIMESTAMP))",
    }
    # Spark would replace ${name} even inside a string, hence the escaped dollar.
    string = BigQuery.string

    def read_text(self, cell: str) -> str:
        # The trip through bytes drops a collation in Spark 4, and also parses in Spark 3.
        return f"CAST(CAST(CAST({cell} AS STRING) AS BINARY) AS STRING)"

    def trim(self, text: str) -> str:
        spaces = r"[\\p{Z}\\t-\\r\\x1c-\\x1f\\x85]+"
        return f"REGEXP_REPLACE({text}, '^{spaces}|{spaces}\\\\z', '')"


DIALECTS = {
    "sqlite": SQLite(),
    "duckdb": DuckDB(),
    "postgres": PostgreSQL(),
    "mysql": MySQL(),
    "bigquery": BigQuery(),
    "spark": Spark(),
}


def dialect_key(name: str) -> str:
    key = str(name).lower()
    key = {"postgresql": "postgres", "mariadb": "mysql"}.get(key, key)
    if key not in DIALECTS:
        raise TreewrightError(f"There is no dialect {name!r}.{suggestion(name, DIALECTS)} Use {', '.join(DIALECTS)}.")
    return key
