"""Where the table is among the rows of a text file or sheet: its header, and the rows that are not data."""

from collections.abc import Collection, Sequence
from itertools import compress, count, islice
from typing import NamedTuple

from treewright._runtime.errors import TreewrightError, note
from treewright.data.naming import names_an_index
from treewright.data.parse_numbers import read_number
from treewright.data.values import ABSENT_WORDS, BLANKS

# How many rows at the top are looked at.
TOP = 100


class Header(NamedTuple):
    names: list[str]
    # The number of rows before the first row of data.
    n_above: int
    named: bool = True


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def find_header(rows: Sequence[Sequence[str]], header_row: int | None, expected: Collection[str] = ()) -> Header:
    """`expected` holds the names that a model knows, which are the surest sign of the header."""
    top = [index for index, row in enumerate(rows[: TOP + (header_row or 0)]) if not is_blank(row)]
    if not top:
        raise TreewrightError("The file is empty.")
    if header_row == 0:
        return Header([f"x{position}" for position in range(len(rows[min(top)]))], 0, named=False)
    if header_row is None:
        filled = {index: set(compress(count(), map(str.strip, rows[index]))) for index in top}
        index = _guess_header(rows, filled, expected)
        if index != min(top):
            note(f"The header was found in row {index + 1}, and the rows above it were skipped. See --header-row.")
    elif (index := header_row - 1) not in top:
        raise TreewrightError(f"Row {header_row} is empty, so it cannot be the header. Check --header-row.")
    names = [" ".join(cell.strip().splitlines()) for cell in rows[index]]
    below = [later for later in top if later > index]
    if below and _holds_units(rows[below[0]], [rows[later] for later in below[1:6]]):
        note(f"Row {below[0] + 1} holds the units of the columns, and was skipped.")
        index = below[0]
    elif _lacks_row_names(names, [rows[later] for later in below]):
        note("The header is one name short, so the first column was read as row names, as R writes them.")
        names.insert(0, "")
    return Header(names, index + 1)


def _holds_units(row: Sequence[str], below: list[Sequence[str]]) -> bool:
    """Whether it has a short word, such as kg or $, above some column of numbers, and no value anywhere."""
    if len(below) < 3 or len(row) < 2:
        return False
    found = False
    for cell, *cells in zip(map(str.strip, row), *below, strict=False):
        if cell in BLANKS or cell.lower() in ABSENT_WORDS:
            continue
        is_above_numbers = any(_number(other) is not None for other in cells)
        if _number(cell) is not None or len(cell) > 12 or not (is_above_numbers or cell[0] in "[("):
            return False
        found = True
    return found


def _lacks_row_names(names: list[str], below: list[Sequence[str]]) -> bool:
    """Whether every row has one more cell than the header, and starts with a label of its own."""
    if len(below) < 2 or any(len(row) != len(names) + 1 for row in below) or names_an_index(names[0]):
        return False
    return len({row[0] for row in below}) == len(below) and not is_blank([row[-1] for row in below])


def _guess_header(rows: Sequence[Sequence[str]], filled: dict[int, set[int]], expected: Collection[str]) -> int:
    """The first row that is more than a title or a `key, value` pair."""
    indices = list(filled)
    body = indices[len(indices) // 2 :]
    used = sorted(set().union(*(filled[index] for index in body)))
    width = sorted(len(rows[index]) for index in body)[len(body) // 2]
    # The first column may be an index without a name.
    full, most = set(used[1:] or used), max(2, min(len(used), width) / 2)
    full_rows = (index for index in indices if filled[index] >= full or len(filled[index]) > most)
    candidates = list(islice(full_rows, 1))
    for index in [*candidates, *indices] if expected else ():
        if any(cell.strip() in expected for cell in rows[index]):
            return index
    index = (candidates or indices)[0]
    below = [rows[later] for later in indices if later > index][:20]
    if _is_data(rows[index], below):
        # R gives the row names no cell in the header.
        if len(filled.get(index - 1, ())) == len(rows[index - 1]) == width - 1:
            return index - 1
        raise TreewrightError(
            f"Row {index + 1} looks like data, not like the names of columns."
            " Give the header's row with --header-row, or --header-row 0 if there is none."
        )
    return index


def _number(cell: str) -> float | None:
    text = cell.strip()
    return None if text.isalpha() else read_number(text.replace(",", "."))


def _is_data(row: Sequence[str], below: list[Sequence[str]]) -> bool:
    """Names do not return in their own columns. Nor are they numbers over all the numbers, unless rising like years."""
    columns = list(zip(row, *(other for other in below if other != row and len(other) >= len(row)), strict=False))
    named = [(name, cells) for name, *cells in columns[:TOP] if name.strip()]
    heads = [_number(name) for name, cells in named if any(_number(cell) is not None for cell in cells[:3])]
    numbers = [head for head in heads if head is not None]
    if heads and numbers == heads:
        return not (len(numbers) > 1 and all(isinstance(n, int) for n in numbers) and numbers == sorted(set(numbers)))
    return sum(name in cells for name, cells in named) > max(1, len(named) // 2)
