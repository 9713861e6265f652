"""Where the table is among the rows of a text file or sheet: its header, and the rows that are not data."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from treewright._runtime.errors import TreewrightError, note
from treewright.data.numerals import read_number

# How many rows at the top are looked at.
TOP = 100

TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum|合计|总计|合計")


class Header(NamedTuple):
    names: list[str]
    # The number of rows before the first row of data.
    n_above: int
    named: bool = True


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def find_header(rows: Sequence[Sequence[str]], header_row: int | None, expected: Collection[str] = ()) -> Header:
    """`expected` holds the names that a model knows, which are the surest sign of the header."""
    top = {
        index: {position for position, cell in enumerate(row) if cell.strip()}
        for index, row in enumerate(rows[: TOP + (header_row or 0)])
        if not is_blank(row)
    }
    if not top:
        raise TreewrightError("The file is empty.")
    if header_row == 0:
        return Header([f"x{position}" for position in range(len(rows[min(top)]))], 0, named=False)
    if header_row is None:
        known = {index: sum(cell.strip() in expected for cell in rows[index]) for index in top} if expected else {}
        index = max(known, key=known.__getitem__) if any(known.values()) else _guess_header(rows, top)
        if index != min(top):
            note(f"The header was found in row {index + 1}, and the rows above it were skipped. See --header-row.")
    elif (index := header_row - 1) not in top:
        raise TreewrightError(f"Row {header_row} is empty, so it cannot be the header. Check --header-row.")
    return Header([" ".join(cell.strip().splitlines()) for cell in rows[index]], index + 1)


def _guess_header(rows: Sequence[Sequence[str]], filled: dict[int, set[int]]) -> int:
    """The first row that is more than a title or a `key, value` pair, and does not stand apart from the table."""
    indices = list(filled)
    body = indices[len(indices) // 2 :]
    used = sorted(set().union(*(filled[index] for index in body)))
    width = sorted(len(rows[index]) for index in body)[len(body) // 2]

    def could_be(index: int) -> bool:
        # The first column may be an index without a name.
        if filled[index] >= set(used[1:] or used):
            return True
        return len(filled[index]) > max(2, min(len(used), width) / 2)

    index = next(filter(could_be, indices), indices[0])
    numbers = [cell.strip() for cell in rows[index] if read_number(cell.strip().replace(",", ".")) is not None]
    if numbers and index != indices[0] and len(numbers) == len(filled[index]) - (len(filled[index]) > 2):
        # What follows a short first row is data, so that row was a header that lacks some names.
        index, numbers = indices[0], []
    if _is_data(rows[index], numbers, [rows[below] for below in indices if below > index]):
        raise TreewrightError(
            f"Row {index + 1} looks like data, not like the names of columns."
            f" Use --header-row 0 if there is no header, or --header-row {index + 1} if this is it."
        )
    return index


def _is_data(row: Sequence[str], numbers: list[str], below: list[Sequence[str]]) -> bool:
    """Names may be whole numbers, such as years, but do not repeat, nor return in their own column."""
    if len(set(numbers)) < len(numbers) or not all(number.lstrip("-").isdecimal() for number in numbers):
        return True
    if len(numbers) > 1 and list(map(int, numbers)) == list(range(int(numbers[0]), int(numbers[0]) + len(numbers))):
        return False
    returning = {
        position
        for other in below
        if other != row
        for position, (name, cell) in enumerate(zip(row, other, strict=False))
        if name == cell and name.strip()
    }
    return len(numbers) == len(row) > 1 or len(returning) > max(1, len(row) // 2)


def without_total(rows: list[list[str]]) -> list[list[str]]:
    """Without a last row that a spreadsheet user added to sum the others."""
    filled = [position for position, cell in enumerate(rows[-1]) if cell.strip()] if len(rows) > 2 else []
    if not filled or not TOTAL.fullmatch(word := rows[-1][filled[0]].strip()):
        return rows
    if any(row[filled[0]].strip() == word for row in rows[:-1]) or not _adds_up(rows, filled[0] + 1):
        return rows
    note(f"Left out the last row, {word!r}, which sums the others.")
    return rows[:-1]


def _adds_up(rows: list[list[str]], start: int) -> bool:
    """Whether some figure of the last row exceeds all above it. The rows of earlier blocks are not at hand."""
    for position in range(start, len(rows[-1])):
        for decimal in ".,":
            *above, last = (read_number(row[position].strip(), decimal) for row in rows[-TOP:])
            if last is not None and all(number is None or abs(number) < abs(last) for number in above):
                return True
    return False
