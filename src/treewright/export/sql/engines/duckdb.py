"""DuckDB."""

from typing import ClassVar

from treewright.data.schema import Kind
from treewright.export.sql.dialect import ABSENT, Dialect
from treewright.export.sql.engines.sqlite import SQLite

# Casting a value with a zone to a type without one would use the session's zone.
_DUCKDB_MICROSECONDS = (
    "CASE WHEN TYPEOF({x}) = 'TIMESTAMP WITH TIME ZONE' OR (TYPEOF({x}) = 'VARCHAR'"
    " AND REGEXP_MATCHES(CAST({x} AS TEXT), ':.*[-+Z]'))\n"
    "  THEN EPOCH_US(CAST({x} AS TIMESTAMPTZ)) ELSE EPOCH_US(CAST({x} AS TIMESTAMP)) END"
)


class DuckDB(Dialect):
    title, whole = "DuckDB", "HUGEINT"
    is_numeric = "REGEXP_MATCHES(TYPEOF({x}), '^([A-Z]*INT(EGER)?$|FLOAT|DOUBLE|DECIMAL)')"
    is_single = "TYPEOF({x}) = 'FLOAT'"
    moments: ClassVar = {
        Kind.DATE: f"CAST(MAKE_TIMESTAMP({_DUCKDB_MICROSECONDS}) AS DATE) - DATE '1970-01-01'",
        Kind.DATETIME: _DUCKDB_MICROSECONDS,
        Kind.TIME: "EPOCH_US(DATE '1970-01-01' + CAST({x} AS TIME))",
    }
    zoned_time = (
        "REGEXP_MATCHES(CAST({x} AS TEXT), '^ *[0-9]+:[0-9:. ]+[-+Z]')",
        "EPOCH_US(CAST('1970-01-01 ' || CAST(CAST(CAST({x} AS TEXT) AS TIMETZ) AS TEXT) AS TIMESTAMPTZ))",
    )
    name_key = SQLite.name_key

    def read_number(self, cell: str, widen: bool = False) -> str:
        # The CSV reader makes text of a column of numbers with one NA in it.
        present = f"TYPEOF({cell}) <> 'VARCHAR'\n  OR LOWER(TRIM(CAST({cell} AS TEXT))) NOT IN ({ABSENT})"
        return f"CASE WHEN {present}\n  THEN {super().read_number(cell, widen)} END"

    def trim(self, text: str) -> str:
        spaces = r"[\pZ\t-\r\x1c-\x1f\x85]+"
        return f"REGEXP_REPLACE({text}, '^{spaces}|{spaces}$', '', 'g')"
