"""CSV and TSV text as blocks of columns, whatever the size of the file."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest
from typing import Any, TextIO

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.data.layout import TOP, TOTAL, find_header, is_blank, without_total
from treewright.data.numerals import evident_decimal
from treewright.data.options import ReadOptions
from treewright.data.sources import Source

# In characters. Python reads a short file in less time than polars takes to import.
SHORT_FILE = 1 << 21
FIRST_BLOCK = 1 << 16
BLOCK = 1 << 22


def read_blocks(stream: TextIO, size: int, options: ReadOptions, expected: Collection[str] | None) -> Iterator[Source]:
    """At least one block, from text of roughly `size` characters.

    With `expected` names the rows are to be predicted, so a row of empty cells stays.
    """
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
    short = 8 * FIRST_BLOCK if "polars" in sys.modules else SHORT_FILE
    text = stream.read(short if size < short else FIRST_BLOCK)
    text += "".join(stream.readline() for _ in range(max(1, (options.header_row or 0) + TOP - text.count("\n"))))
    if 4 * text.count("\0", 0, 100) > min(len(text), 100):
        raise UnicodeError
    delimiter, n_lines = options.delimiter, 0
    if declared := re.match(r'"?sep=(.)"?[ \t]*(?:\r\n|\n|\r)', text):
        delimiter, text = delimiter or declared[1], "\n" + text[declared.end() :]
    delimiter = delimiter or _find_delimiter(text, options.header_row)
    rows, lines = _split(text, stream, delimiter, n_lines)
    header = find_header(rows, options.header_row, expected or ())
    width, n_rows = len(header.names), 0
    n_lines = lines[-1]
    rows, lines = rows[header.n_above :], lines[header.n_above :]
    marks = set(map(evident_decimal, zip_longest(*rows[:TOP], fillvalue=""))) - {""}
    decimal_hint = marks.pop() if len(marks) == 1 else ""
    columns: list[Any] | None = None
    while True:
        # Each column of a block has a fixed cost, so a wide file takes larger blocks.
        following = stream.read(BLOCK * min(1 + width // 256, 8)) + stream.readline()
        if columns is None:
            rows = _rectangular(rows, lines, width, keep_empty=expected is not None)
            rows = without_total(rows) if expected is None and not following else rows
            columns = list(zip(*rows, strict=True)) or [()] * width
        yield Source(
            header.names,
            len(columns[0]),
            columns.__getitem__,
            header.named,
            decimal_hint=decimal_hint,
            point_is_usual=delimiter != ";",
            rows_before=n_rows,
        )
        if not following:
            return
        n_rows += len(columns[0])
        columns = _split_regular(following, delimiter, width)
        if columns is None:
            rows, lines = _split(following, stream, delimiter, n_lines)
        n_lines = lines[-1] if columns is None else n_lines + len(columns[0])


def _pads_quotes(text: str, delimiter: str) -> bool:
    """Whether spaces stand before opening quotes. Otherwise they are kept, so that cells can be echoed as typed."""
    if delimiter == " " or '"' not in text:
        return delimiter == " "
    return re.search(rf'[\n{re.escape(delimiter)}] +"', "\n" + text) is not None


def _find_delimiter(text: str, header_row: int | None) -> str:
    """The one that gives the most rows of one width. Commas come late, since they may be decimal marks."""
    lines = list(islice(io.StringIO(text, newline=""), max((header_row or 1) - 1, 0), (header_row or 0) + TOP))

    def agreement(delimiter: str) -> int:
        widths = Counter(
            len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if not is_blank(row)
        )
        best = max((n_rows for width, n_rows in widths.items() if width > 1), default=0)
        return best if 2 * widths[1] <= widths.total() + 2 else 0

    best = max("\t;,|", key=agreement)
    return best if agreement(best) else ","


def _split(text: str, rest: TextIO, delimiter: str, n_lines: int) -> tuple[list[list[str]], list[int]]:
    """The rows that start in `text` and the line that each ends on. A quoted cell may run on into `rest`."""
    own = io.StringIO(text, newline="").readlines()
    # Only a quote that is never closed makes the reader ask for a line after the last.
    overrun = []
    feed = chain(own, iter(rest.readline, ""), iter(lambda: overrun.append(True), None))
    reader = csv.reader(feed, delimiter=delimiter, skipinitialspace=_pads_quotes(text, delimiter))
    rows, lines = [], [n_lines]
    try:
        while reader.line_num < len(own):
            start = reader.line_num
            rows.append(next(reader))
            if overrun:
                raise csv.Error
            if start + 1 < reader.line_num <= len(own):
                # A stray quote would swallow the rows up to the next quote, which is then seldom followed properly.
                next(csv.reader(own[start : reader.line_num], reader.dialect, strict=True))
            lines.append(n_lines + reader.line_num)
    except csv.Error:
        raise TreewrightError(f"Line {lines[-1] + 1} opens a quote that is not properly closed. Correct it.") from None
    return rows, lines[1:] or lines


def _rectangular(rows: list[list[str]], lines: list[int], width: int, keep_empty: bool) -> list[list[str]]:
    kept = []
    for row, line in zip(rows, lines, strict=True):
        if not (row and row[0].strip()) and is_blank(row):
            if keep_empty and (len(row) > 1 or width == 1):
                kept.append([""] * width)
        elif len(row) == width:
            kept.append(row)
        elif len(row) > width and is_blank(row[width:]):
            kept.append(row[:width])
        else:
            raise TreewrightError(
                f"Line {line} has {len(row)} cell{'s' * (len(row) > 1)} but the header has {width}."
                " Correct or remove the line, or check --delimiter and --header-row."
            )
    return kept


def _split_regular(text: str, delimiter: str, width: int) -> list[Any] | None:
    """The columns of a block in which every line is one whole row, split by polars; None for any other block."""
    quoted = '"' in text
    if not delimiter.isascii() or _pads_quotes(text, delimiter):
        return None
    if TOTAL.search(text.rstrip()[-10_000:].rpartition("\n")[2]):
        return None
    import polars as pl

    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        frame = pl.read_csv(encoded := text.encode(), has_header=False, separator=delimiter, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    n_delimiters, n_breaks = (np.count_nonzero(np.frombuffer(encoded, np.uint8) == ord(c)) for c in (delimiter, "\n"))
    if quoted:
        n_delimiters -= sum(frame.select(pl.all().str.count_matches(delimiter, literal=True).sum()).row(0))
    if frame.height != n_breaks + (not text.endswith("\n")) or n_delimiters != frame.height * (width - 1):
        return None
    unsure = frame.filter(pl.col("0").fill_null("").str.strip_chars() == "")
    if any(is_blank([cell or "" for cell in row]) for row in unsure.iter_rows()):
        return None
    return frame.get_columns()
