"""PostgreSQL."""

import math
from typing import ClassVar

from treewright.data.schema import Kind
from treewright.export.sql.dialect import SPACES, Dialect


class PostgreSQL(Dialect):
    title, double = "PostgreSQL", "DOUBLE PRECISION"
    fence, max_columns = "OFFSET 0", 1664
    is_numeric = "JSONB_TYPEOF(TO_JSONB({x})) = 'number'"
    is_single = "PG_TYPEOF({x}) = 'real'::regtype"
    # Before version 14, EXTRACT gives a double that is only near the microsecond.
    moments: ClassVar = {
        Kind.DATE: "FLOOR(EXTRACT(EPOCH FROM {x}) / 86400)",
        Kind.DATETIME: "ROUND(EXTRACT(EPOCH FROM {x}) * 1000000)",
        Kind.TIME: "ROUND(EXTRACT(EPOCH FROM CAST({x} AS TIME)) * 1000000)",
    }
    zoned_time = (
        "CAST({x} AS TEXT) ~ '^ *[0-9]+:[0-9:. ]+[-+Z]'",
        "ROUND(CAST(EXTRACT(EPOCH FROM CAST(CAST({x} AS TEXT) AS TIMETZ)) AS NUMERIC) * 1000000)",
    )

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

    def exp(self, number: str) -> str:
        """It is also an error for EXP to round to zero. Below this bound it is less than the least normal double."""
        return f"CASE WHEN {number} < -708.4 THEN 0 ELSE EXP({number}) END"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS float8)"

    def read_flag(self, cell: str) -> str:
        # A boolean has no cast to a double, even in a branch that is not taken.
        truth = f"WHEN PG_TYPEOF({cell}) = 'boolean'::regtype THEN ({cell}::text = 'true')::integer"
        return self.without_nan(f"CASE {truth} ELSE {cell}::text::float8 END")

    def trim(self, text: str) -> str:
        # A server in another encoding refuses to parse most of these characters.
        spaces = "".join(map(chr, SPACES)).encode().hex()
        every = f"CONVERT_FROM(DECODE('{spaces}', 'hex'), 'UTF8')"
        return f"BTRIM({text}, CASE GETDATABASEENCODING() WHEN 'UTF8' THEN {every} ELSE E' \\t\\n\\r' END)"
