"""The blocks of a long CSV file as polars frames, with numbers where those lose nothing and text elsewhere."""

import re
from typing import Any

import numpy as np
import polars as pl

from treewright._runtime.arrays import Array
from treewright._runtime.jit import kernel
from treewright.data.formats.header import is_blank
from treewright.data.formats.options import NumberPlan
from treewright.data.parse_numbers import PADDED
from treewright.data.plain_text import as_numbers
from treewright.data.sources import Source

_TEXT, _DTYPES = pl.String(), {float: pl.Float64(), int: pl.Int64()}
_HASH, _HYPHEN, _ZERO, _NINE, _COLON = b"#-09:"
_PLAIN = re.compile(r"[-+0-9eE.,]*")


class BlockSplitter:
    def __init__(self, top: Source, plan: NumberPlan) -> None:
        self.delimiter, self.missing, self.plan = top.delimiter, top.missing, plan
        self.names = list(map(str, range(len(top.names))))
        # Polars reads these as numbers while it splits. The others hold words such as NA, and are converted afterwards.
        self.direct = {position for position in plan.types if _PLAIN.fullmatch("".join(top.cells(position)))}

    def split(self, piece: bytes) -> pl.DataFrame | None:
        """None unless every line is one whole row."""
        has_quotes, line_end = b'"' in piece, "\n" if b"\n" in piece else "\r"
        if not self.delimiter.isascii() or self.delimiter == " " or (has_quotes and self._pads_quotes(piece)):
            return None
        characters, types = np.frombuffer(piece, np.uint8), {p: self.plan.types[p] for p in self.direct}
        if int in types.values() and _may_be_padded(characters, ord(self.delimiter)):
            types = {position: form for position, form in types.items() if form is float}
        # With decimal commas, polars would read points too.
        if self.plan.decimal == "," and (b"." in piece or self.delimiter == ","):
            types = {position: form for position, form in types.items() if form is int}
        frame = self._read(piece, line_end, types)
        if failed := frame is None and bool(types):
            frame, types = self._read(piece, line_end, {}), {}
        if frame is None or _has_short_line(frame, characters, self.delimiter) or _has_blank_row(frame):
            return None
        if has_quotes and frame.height != np.count_nonzero(characters == ord(line_end)) + (piece[-1] != ord(line_end)):
            return None
        if failed:
            # Most likely a word for a missing value, which will come again.
            self.direct = {p for p in self.direct if self._is_plain(frame.to_series(p), self.plan.types[p])}
        return self._with_numbers(frame, self.plan.types.keys() - types.keys())

    def of_columns(self, columns: list[Any]) -> pl.DataFrame:
        """The same frame, of columns that Python has split."""
        texts = {name: [cell or None for cell in cells] for name, cells in zip(self.names, columns, strict=True)}
        return self._with_numbers(pl.DataFrame(texts, dict.fromkeys(self.names, _TEXT)), set(self.plan.types))

    def _pads_quotes(self, piece: bytes) -> bool:
        return (
            b' "' in piece and re.search(rb'[\n%b] +"' % re.escape(self.delimiter).encode(), b"\n" + piece) is not None
        )

    def _read(self, piece: bytes, line_end: str, types: dict[int, type]) -> pl.DataFrame | None:
        schema = {name: _DTYPES[types[p]] if p in types else _TEXT for p, name in enumerate(self.names)}
        commas = self.plan.decimal == "," and float in types.values()
        try:
            return pl.read_csv(
                piece,
                has_header=False,
                separator=self.delimiter,
                eol_char=line_end,
                schema=schema,
                decimal_comma=commas,
            )
        except pl.exceptions.PolarsError:
            return None

    def _is_plain(self, cells: pl.Series, form: type) -> bool:
        texts = cells.str.replace(",", ".", literal=True) if self.plan.decimal == "," else cells
        return texts.cast(form, strict=False).null_count() == cells.null_count()

    def _with_numbers(self, frame: pl.DataFrame, positions: set[int]) -> pl.DataFrame:
        found = [self._numbers(frame.to_series(position), self.plan.types[position]) for position in positions]
        return frame.with_columns([numbers for numbers in found if numbers is not None]) if found else frame

    def _numbers(self, cells: pl.Series, form: type) -> pl.Series | None:
        if form is int:
            if cells.str.contains(rf"^\s*{PADDED.pattern}\s*$").any():
                return None
            if (wholes := as_numbers(cells, ".", self.missing, int)) is not None:
                return wholes
            if not self.plan.decimal or cells.str.contains(r"\d{16}").any():
                return None
        return as_numbers(cells, self.plan.decimal, self.missing)


def _has_short_line(frame: pl.DataFrame, characters: Array, delimiter: str) -> bool:
    """Polars refuses a line of too many cells, but fills up a short one with nulls."""
    if not frame.to_series(-1).has_nulls():
        return False
    n_extra = np.count_nonzero(characters == ord(delimiter)) - frame.height * (frame.width - 1)
    if not (characters == ord('"')).any() or pl.String not in frame.dtypes:
        return bool(n_extra)
    in_quotes = frame.select(pl.col(pl.String).str.count_matches(delimiter, literal=True).sum())
    return n_extra != sum(in_quotes.row(0))


def _has_blank_row(frame: pl.DataFrame) -> bool:
    """Rows of nothing but spaces around the delimiters are found only if the last cell is empty."""
    if not (last := frame.to_series(-1)).has_nulls() and frame.width > 1:
        return False
    first = frame.to_series(0)
    suspects = (first.str.strip_chars().replace("", None) if first.dtype == _TEXT else first).is_null()
    rows = frame.filter(suspects & last.is_null() if frame.width > 1 else suspects).iter_rows()
    return any(is_blank(["" if cell is None else str(cell) for cell in row]) for row in rows)


@kernel
def _may_be_padded(characters: Array, delimiter: int) -> bool:
    """Whether a cell may start with a zero and another digit, which reading it as a number would hide."""
    found = len(characters) < 4 or (characters[0] == _ZERO and _ZERO <= characters[1] <= _NINE)
    last = len(characters) - 1
    for place in range(last - 2):
        before, digit, after = characters[place], characters[place + 2], characters[place + 3]
        # Quotes, spaces and line ends all come before "#". Days and hours are followed by one of - . / :
        starts = ((before < _HASH) | (before == delimiter)) & (characters[place + 1] == _ZERO)
        is_date = ((after >= _HYPHEN) & (after < _ZERO)) | (after == _COLON)
        found |= starts & (digit >= _ZERO) & (digit <= _NINE) & (is_date == 0)
    return found or (characters[last - 1] == _ZERO and _ZERO <= characters[last] <= _NINE)
