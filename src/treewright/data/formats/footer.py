"""The rows that a spreadsheet user adds below a table: totals, averages and notes."""

import math
import re
from collections.abc import Sequence
from itertools import filterfalse, islice, pairwise

from treewright._runtime.errors import note
from treewright.data.formats.header import is_blank
from treewright.data.parse_numbers import evident_decimal, read_number, read_numbers

# How many rows at the end may be a footer.
LONGEST = 12

_TOTAL = r"(?:grand |sub ?)?totals?|sum|summe|gesamt\w*|totale|totaal|somme|suma|合计|总计|合計|総計|总和|小计"
_MEAN = r"average|avg|mean|mittelwert|durchschnitt|moyenne|media|promedio|平均值?"
_OTHER = r"median|min(?:imum)?|max(?:imum)?|count|n|std\.? ?(?:dev)?|stdev|sd|standard deviation|最大值|最小值"
_LABEL = re.compile(rf"(?i)(?:(?P<total>{_TOTAL})|(?P<mean>{_MEAN})|{_OTHER})(?: ?\(.*\))?[.:：]?")
_REMARK = re.compile(
    r"(?i)(?:sources?|notes?|quelle|generated|exported|printed|注|来源|数据来源)\b|[*#©]|```|\(?\d+ rows?\b"
)
# Enough columns to judge a row by.
_MOST_FIGURES = 20

_Row = Sequence[str]


def footer_start(rows: Sequence[_Row], is_whole: bool) -> int:
    """How many of a file's last rows come before its footer. `is_whole` says that they are all of its rows."""
    filled = list(islice((index for index in reversed(range(len(rows))) if not is_blank(rows[index])), LONGEST + 1))[
        ::-1
    ]
    start = len(rows)
    # The first row of a footer is evidently one, and any others need only look the part.
    for previous, index in reversed(list(pairwise(filled))):
        row = rows[index]
        if _is_remark(row, rows[previous], set_apart=index > previous + 1) or _is_summary(row, rows[:index], is_whole):
            start = previous + 1
        elif not (_label(row) or _is_lone(row, rows[0])):
            break
    if start < len(rows):
        first, *others = (row for row in rows[start:] if not is_blank(row))
        shown = repr(next(cell.strip() for cell in first if cell.strip())[:40])
        which = f"{len(others) + 1} rows, from {shown} on" if others else f"row, {shown}"
        note(f"Left out the last {which}, as a total or remark below the table.")
    elif filled and sum(len(row) > 2 for row in rows[filled[-1] + 1 :]) > 1:
        # One such row may be a row of missing values, but a run of them is what a spreadsheet leaves.
        note("Left out the empty rows below the table.")
        return filled[-1] + 1
    return start


def _label(row: _Row) -> re.Match[str] | None:
    return _LABEL.fullmatch(next(cell.strip() for cell in row if cell.strip()))


def _is_lone(row: _Row, full: _Row) -> bool:
    return len(full) > 1 and is_blank(row[1:])


def _is_remark(row: _Row, previous: _Row, set_apart: bool) -> bool:
    if not _is_lone(row, previous):
        return False
    return _REMARK.match(row[0].strip()) is not None or (set_apart and len(row[0].split()) > 2)


def _is_summary(row: _Row, above: Sequence[_Row], is_whole: bool) -> bool:
    """Whether its figures are the sums of the columns, or else what its label says."""
    label = _label(row)
    filled = [position for position, cell in enumerate(row) if cell.strip()]
    figures = filled[bool(label) :][:_MOST_FIGURES]
    if label is None and any(_number(row[position]) is None for position in figures):
        return False
    above = [other for other in above if len(other) >= len(row) and not is_blank(other)]
    if len(above) < (2 if label else 4) or (label and any(other[filled[0]].strip() == label[0] for other in above)):
        return False
    if label and all(_number(other[filled[0]]) is not None for other in above[-20:]):
        return True
    if label and not (label["total"] or label["mean"]):
        return False
    columns = ((row[position].strip(), [other[position].strip() for other in above]) for position in figures)
    checks = (_sums_up(cell, texts, label, is_whole) for cell, texts in columns)
    if label and label["total"]:
        return any(checks)
    # One figure of several may be something else, such as a rate.
    return bool(figures) and len(list(islice(filterfalse(None, checks), 2))) <= (len(figures) > 2)


def _sums_up(cell: str, texts: list[str], label: re.Match[str] | None, is_whole: bool) -> bool:
    mark = evident_decimal([*texts, cell]) or "."
    figure = read_number(cell, mark)
    numbers = [number for number in read_numbers([text for text in texts if text], mark) if number is not None]
    if figure is None or sum(map(bool, numbers)) < 2:
        return False
    if label and label["mean"]:
        rounding = 0.5 * 10.0 ** -len(cell.partition(mark)[2])
        return is_whole and math.isclose(figure, sum(numbers) / len(numbers), rel_tol=1e-3, abs_tol=rounding)
    if is_whole and math.isclose(figure, sum(numbers), rel_tol=1e-3):
        return True
    # Of a long file only the last rows are at hand, and a sum is far beyond all of them.
    return bool(label or not is_whole) and abs(figure) > (1 if label else 10) * max(map(abs, numbers))


def _number(cell: str) -> float | None:
    number = read_number(cell.strip())
    return read_number(cell.strip(), ",") if number is None else number
