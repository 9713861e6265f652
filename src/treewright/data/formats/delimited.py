"""CSV and TSV text as blocks of columns, whatever the size of the file.

Python's `csv` splits a short file, which spares it the import of polars, and the top of a long one. Polars splits the
blocks of a long file, except those with a row that must be left out or refused, since it does not say which line a row
came from.
"""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice, zip_longest
from typing import IO, Any, AnyStr, NamedTuple

from treewright._runtime.errors import TreewrightError
from treewright._runtime.forks import polars_can_run
from treewright._runtime.threads import map_ahead
from treewright.data.formats.footer import LONGEST, footer_start
from treewright.data.formats.header import TOP, find_header, is_blank
from treewright.data.formats.options import NumberPlanner, ReadOptions
from treewright.data.parse_numbers import evident_decimal
from treewright.data.sources import Source

# In bytes. Python reads a short file in less time than polars takes to import.
SHORT_FILE = 1 << 21
FIRST_BLOCK = 1 << 16
BLOCK = 1 << 22
LONGEST_LINE = 1 << 24
# The top of a wide file is cut to this many lines.
_FEWEST_TOP = 16
# Polars splits a block of this size on one thread.
_THREADS = 2


class _Rows(NamedTuple):
    cells: list[list[str]]
    # The line of the file that each row ends on.
    lines: list[int]


def read_blocks(
    stream: IO[Any], size: int, options: ReadOptions, expected: Collection[str] | None, plan: NumberPlanner
) -> Iterator[Source]:
    """At least one block, from a stream of text or of UTF-8 that is roughly `size` long.

    With `expected` names the rows are to be predicted, so a row of empty cells stays.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE // 4))
    is_short = size < (4 * FIRST_BLOCK if "polars" in sys.modules else SHORT_FILE)
    # In a forked child Python reads it all, since polars would hang.
    top_size = -1 if not polars_can_run() else SHORT_FILE if is_short else FIRST_BLOCK
    lines = _lines_of(_read_piece(stream, top_size).decode("utf-8-sig"))
    further = map(bytes.decode, iter(lambda: _read_piece(stream, 0), b""))
    lines += islice(further, max(0, (options.header_row or 0) + _FEWEST_TOP - len(lines)))
    if lines and "\0" in lines[0]:
        raise UnicodeError("No column has a null character in its name.")
    delimiter = options.delimiter
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        delimiter, lines[0] = delimiter or declared[1], "\n"
    delimiter = delimiter or _find_delimiter(lines, options.header_row)

    following = _read_piece(stream, 0)
    runs_on = ([line] for line in chain(filter(None, [following.decode()]), further))
    top_lines = lines[: (options.header_row or 0) + TOP] if following else lines
    top, read = _split(top_lines, chain([lines[len(top_lines) :]], runs_on), delimiter, 0)
    header = find_header(top.cells, options.header_row, expected or ())
    cells = top.cells[header.n_above :]
    marks = set(map(evident_decimal, islice(zip_longest(*cells[:TOP], fillvalue=""), 1000))) - {""}
    width, keep_empty = len(header.names), expected is not None
    if following:
        # Only a sample, whose rows are checked when their block is split.
        columns = list(zip(*(row for row in cells if len(row) == width), strict=True)) or [()] * width
    else:
        cells = cells[: footer_start(cells, is_whole=True)]
        columns = _columns(_Rows(cells, top.lines[header.n_above :]), width, keep_empty)
    hint = marks.pop() if len(marks) == 1 else ""
    first = Source(header.names, len(columns[0]), columns.__getitem__, header.named, typed=False, decimal_hint=hint)
    first = options.told(replace(first, delimiter=delimiter, is_whole=not following))
    if first.is_whole:
        yield first
        return
    n_lines = top.lines[header.n_above - 1] if header.n_above else 0
    # A quoted cell may have taken the top past the lines that were read for it.
    start = "".join(read[n_lines:] if len(read) > len(lines) else [*lines[n_lines:], following.decode()]).encode()
    pieces = _without_footer(_read_pieces(start, stream, width), delimiter)
    n_rows = 0
    for frame in _split_long(pieces, first, n_lines, keep_empty, plan):
        yield replace(first, n_rows=frame.height, cells=frame.to_series, rows_before=n_rows, frame=frame)
        n_rows += frame.height


def _split_long(
    pieces: Iterator[bytes], top: Source, n_lines: int, keep_empty: bool, plan: NumberPlanner
) -> Iterator[Any]:
    """A polars frame for each block."""
    from treewright.data.formats.regular_block import BlockSplitter

    splitter = BlockSplitter(top, plan(top))
    attempts = map_ahead(lambda piece: (piece, splitter.split(piece)), pieces, _THREADS)
    for piece, frame in attempts:
        if frame is not None:
            n_lines += frame.height
            yield frame
            continue
        lines = _lines_of(piece.decode())
        while lines:
            rows, read = _split(lines, (_lines_of(later.decode()) for later, _ in attempts), top.delimiter, n_lines)
            lines, n_lines = read[rows.lines[-1] - n_lines :], rows.lines[-1]
            yield splitter.of_columns(_columns(rows, len(top.names), keep_empty))


def _read_piece(stream: IO[Any], size: int, start: bytes = b"") -> bytes:
    """So much of the stream and the rest of a line, as UTF-8."""
    if size > 0 and isinstance(stream, io.BufferedReader):
        # Finding the end first spares a copy.
        place = stream.seek(size, io.SEEK_CUR) - size
        size += len(_rest_of_line(stream))
        stream.seek(place)
        return start + stream.read(size)
    parts = stream.read(size), _rest_of_line(stream)
    return b"".join([start, *(part.encode() if isinstance(part, str) else part for part in parts)])


def _rest_of_line(stream: IO[AnyStr]) -> AnyStr:
    if len(line := stream.readline(LONGEST_LINE)) == LONGEST_LINE:
        raise TreewrightError(f"A line has over {LONGEST_LINE:,} characters. Check that the file is a table.")
    return line


def _read_pieces(start: bytes, stream: IO[Any], width: int) -> Iterator[bytes]:
    # Each column of a block has a fixed cost, so a wide file takes larger blocks.
    size = BLOCK * min(1 + width // 512, 4)
    while piece := _read_piece(stream, size, start):
        yield piece
        start = b""


def _without_footer(pieces: Iterator[bytes], delimiter: str) -> Iterator[bytes]:
    last = next(pieces)
    for piece in pieces:
        # The footer is judged beside the rows above it, so the last piece must not be short.
        if 16 * len(piece) < len(last):
            last += piece
        else:
            yield last
            last = piece
    end, line_end = len(last), b"\n" if b"\n" in last else b"\r"
    for _ in range(3 * LONGEST):
        end = max(0, last.rfind(line_end, 0, end))
    lines = _lines_of(last[end + bool(end) :].decode())
    rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    # The last line of a quoted cell is no remark.
    footer = "".join(lines[footer_start(rows, is_whole=False) :]) if lines[-1].count('"') % 2 == 0 else ""
    yield last.removesuffix(footer.encode())


def _lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _pads_quotes(text: str, delimiter: str) -> bool:
    """Whether spaces stand before opening quotes. Otherwise they are kept, so that cells can be echoed as typed."""
    if delimiter == " " or '"' not in text or ' "' not in text:
        return delimiter == " "
    return re.search(rf'[\n{re.escape(delimiter)}] +"', "\n" + text) is not None


def _find_delimiter(top: list[str], header_row: int | None) -> str:
    """The one that gives the most rows of one width. Commas come late, since they may be decimal marks."""
    lines = top[(header_row or 1) - 1 : (header_row or 0) + TOP]
    present = [delimiter for delimiter in "\t;,|" if any(delimiter in line for line in lines)]
    if present == [","]:
        return ","

    def agreement(delimiter: str) -> int:
        widths = Counter(
            len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if not is_blank(row)
        )
        best = max((n_rows for width, n_rows in widths.items() if width > 1), default=0)
        return best if 2 * widths[1] <= widths.total() + 2 else 0

    scores = {delimiter: agreement(delimiter) for delimiter in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _split(lines: list[str], later: Iterator[list[str]], delimiter: str, n_lines: int) -> tuple[_Rows, list[str]]:
    """The rows that start in `lines`, which follow `n_lines` others.

    A quoted cell may run on into the `later` runs of lines. Every line that was taken is returned too.
    """
    read = lines.copy()

    def run_on() -> Iterator[str]:
        for more in later:
            read.extend(more)
            yield from more
        raise csv.Error("The file ends inside quotes.")

    padded = _pads_quotes("".join(lines), delimiter)
    reader = csv.reader(chain(lines, run_on()), delimiter=delimiter, skipinitialspace=padded)
    rows = _Rows([], [])
    while (start := reader.line_num) < len(lines):
        try:
            rows.cells.append(next(reader))
            if reader.line_num > start + 1:
                # A stray quote would swallow the rows up to the next quote, which is then seldom followed properly.
                next(csv.reader(read[start : reader.line_num], reader.dialect, strict=True))
        except csv.Error:
            line = n_lines + start + 1
            raise TreewrightError(f"Line {line} opens a quote that is not properly closed. Correct it.") from None
        rows.lines.append(n_lines + reader.line_num)
    return rows, read


def _columns(rows: _Rows, width: int, keep_empty: bool) -> list[Any]:
    kept = []
    for row, line in zip(rows.cells, rows.lines, strict=False):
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
    return list(zip(*kept, strict=True)) or [()] * width
