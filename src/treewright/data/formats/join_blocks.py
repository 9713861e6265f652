"""The blocks of a long file joined into whole columns."""

import re
import warnings
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from string import digits
from typing import Any, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import Note
from treewright.data.adapters import vector_of
from treewright.data.factorize import factorize_objects
from treewright.data.formats.options import NumberPlan, NumberPlanner
from treewright.data.inference import FEW
from treewright.data.naming import names_an_identifier
from treewright.data.parse_dates import DateOrderError, looks_like_date, read_date, read_dates
from treewright.data.parse_numbers import EXACT, read_number, undecorated_numbers
from treewright.data.plain_text import as_microseconds
from treewright.data.schema import Kind
from treewright.data.sources import Source
from treewright.data.values import ABSENT_WORDS, BLANKS
from treewright.data.vectors import Coded, Numbers, Vector

# Picks positions, given the names of a file's columns.
Chooser: TypeAlias = Callable[[list[str]], Collection[int]]

_WHOLE = re.compile(r"(?:[-+]?(?:0|[1-9]\d{0,17})\n)+")
_SAMPLE = 100


def join_blocks(
    open_blocks: Callable[[NumberPlanner], Generator[Source, None, None]], as_text: Chooser, targets: Chooser
) -> Source:
    """One source, each column of which can be taken once.

    `as_text` picks the columns whose spelling must be kept, and `targets` those whose spelling is kept if it could be
    that of classes.
    """
    tops: list[Source] = []
    plans: list[NumberPlan] = []

    def plan(top: Source) -> NumberPlan:
        tops.append(top)
        plans.append(_plan(top, as_text(top.names), targets(top.names)))
        return plans[0]

    with closing(open_blocks(plan)) as opened:
        blocks = list(opened)
    first = blocks[0]
    if first.is_whole:
        return first
    first = replace(first, n_rows=sum(block.n_rows for block in blocks), frame=None)
    if not plans:
        parts = [[vector_of(block.cells(position)) for block in blocks] for position in range(len(first.names))]
        return replace(first, cells=lambda position: _joined_vectors(parts[position]))
    columns = _joined_frames([block.frame for block in blocks], open_blocks)
    spelt = {*as_text(first.names), *targets(first.names)}
    texts = {p: tops[0].cells(p) for p in columns if p not in plans[0].types and p not in spelt}
    varied = (position for position, top in texts.items() if len(set(top)) == len(top))
    unique = {first.names[p] for p in varied if _is_unique_text(first.names[p], columns[p], first)}

    def take(position: int) -> Vector:
        cells = columns.pop(position)
        is_dated = looks_like_date(next(filter(None, texts.get(position, ())), "none"))
        if is_dated and (dates := _plain_dates(cells, first)) is not None:
            return dates
        vector = vector_of(cells)
        if isinstance(vector, Numbers) and not vector.whole:
            vector.decimal = plans[0].decimal
        return vector

    def take_matrix(positions: Sequence[int]) -> Array | None:
        if plans[0].decimal == "," or first.missing or not all(p in columns for p in positions):
            return None
        matrix = _as_matrix([columns[position] for position in positions])
        for position in positions if matrix is not None else ():
            del columns[position]
        return matrix

    return replace(first, cells=take, take_matrix=take_matrix, unique_text=unique)


def _as_matrix(columns: list[Any]) -> Array | None:
    """If floats hold all of them exactly. Polars copies them on every core."""
    import polars as pl

    forms = [type(cells.dtype) for cells in columns]
    if pl.String in forms:
        return None
    frame = pl.DataFrame(columns)
    matrix = (frame if pl.Float64 in forms else frame.cast({pl.Int64: pl.Float64})).to_numpy(
        order="fortran", writable=True
    )
    wholes = (matrix[:, index] for index, form in enumerate(forms) if form is pl.Int64)
    return None if any(max(np.fmax.reduce(cells), -np.fmin.reduce(cells)) >= EXACT for cells in wholes) else matrix


def _plan(top: Source, as_text: Collection[int], targets: Collection[int]) -> NumberPlan:
    """The columns whose top holds only plain numbers and missing values."""
    decimal = top.decimal or top.decimal_hint or ("" if top.delimiter == ";" else ".")
    absent, types = {*BLANKS, *top.missing}, dict[int, type]()
    for position in range(len(top.names)):
        different = set(map(str.strip, top.cells(position))) - absent
        texts = [text for text in different if text[-1] in digits or text.lower() not in ABSENT_WORDS]
        if not texts or position in as_text or (position in targets and len(texts) <= FEW + 1):
            continue
        if "%" in top.date_format and all(read_date(text, top.date_format) for text in texts):
            continue
        if _WHOLE.fullmatch(joined := "\n".join(texts) + "\n"):
            types[position] = int
        elif decimal and decimal in joined and undecorated_numbers(texts, decimal):
            types[position] = float
    return NumberPlan(types, decimal)


def _joined_frames(
    frames: list[Any], open_blocks: Callable[[NumberPlanner], Generator[Source, None, None]]
) -> dict[int, Any]:
    """Columns that began as numbers but did not go on so are read again, as text."""
    import polars as pl

    forms = zip(*{tuple(map(type, frame.dtypes)) for frame in frames}, strict=True)
    varied = {str(position): found for position, found in enumerate(map(set, forms)) if len(found) > 1}
    mixed = [name for name, found in varied.items() if pl.String in found]
    whole = pl.concat(frames, how="vertical_relaxed" if varied else "vertical")
    if mixed:
        with warnings.catch_warnings(action="ignore", category=Note):
            again = pl.concat([block.frame.select(mixed) for block in open_blocks(lambda top: NumberPlan({}))])
        whole = whole.with_columns(again.get_columns())
    return dict(enumerate(whole.get_columns()))


def _joined_vectors(parts: list[Vector]) -> Coded:
    coded = [part.coded() for part in parts]
    equal = factorize_objects([value for part in coded for value in part.distinct])
    starts = np.cumsum([0, *(len(part.distinct) for part in coded)])
    codes = np.concatenate([equal.codes[start:].take(part.codes) for start, part in zip(starts, coded, strict=False)])
    return Coded(equal.distinct, codes, coded[0].kind)


def _plain_dates(cells: Any, source: Source) -> Numbers | None:
    """A sample shows the order of day and month, and polars then checks it against every row."""
    texts = [text for text in cells.gather_every(len(cells) // _SAMPLE + 1).to_list() if text]
    try:
        order = read_dates(texts, source.date_format)[1]
    except DateOrderError:
        return None
    microseconds = as_microseconds(cells, order, source.missing)
    return None if microseconds is None else Numbers(microseconds, Kind.DATETIME, date_format=order)


def _is_unique_text(name: str, cells: Any, source: Source) -> bool:
    """Whether inference would find an identifier here, which spares making a Python string of each cell."""
    if len(set(cells.head(_SAMPLE).to_list())) < _SAMPLE:
        return False
    sample = cells.gather_every(len(cells) // 30 + 1).drop_nulls().to_list()
    if any(_may_be_typed(text.strip()) for text in sample):
        return False
    # An identifier that repeats may be the group.
    least = len(cells) if names_an_identifier(name) else 0.95 * len(cells)
    hashes = np.sort(cells.hash().to_numpy())
    return "%" not in source.date_format and 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1])) >= least


def _may_be_typed(text: str) -> bool:
    return looks_like_date(text) or any(read_number(text.replace(":", ""), mark) is not None for mark in ".,")
