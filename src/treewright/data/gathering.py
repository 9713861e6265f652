"""The blocks of a long file joined into whole columns, in little more memory than their numbers need."""

import mmap
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import Note, TreewrightError
from treewright.data.inference import FEW, settle
from treewright.data.libraries import text_as_floats, vector_of
from treewright.data.numerals import EXACT, PADDED
from treewright.data.schema import Kind
from treewright.data.sources import Source
from treewright.data.vectors import Coded, Numbers, Vector


class _Store:
    """A growing array in pages of its own, which go back to the system when it is taken; the heap would keep them."""

    _PIECE = 1 << 17

    def __init__(self, dtype: type) -> None:
        self.dtype = np.dtype(dtype)
        self.pieces: list[Array] = []
        self.length = 0

    def extend(self, values: Array) -> None:
        while len(values):
            start = self.length % self._PIECE
            if not start:
                self.pieces.append(np.frombuffer(mmap.mmap(-1, self._PIECE * self.dtype.itemsize), self.dtype))
            part, values = values[: self._PIECE - start], values[self._PIECE - start :]
            self.pieces[-1][start : start + len(part)] = part
            self.length += len(part)

    def joined(self) -> Array:
        parts = [piece[: self.length - index * self._PIECE] for index, piece in enumerate(self.pieces)]
        return np.concatenate(parts) if parts else np.empty(0, self.dtype)


class _Text:
    """Keeps every spelling, so that inference later sees what it would in a short file."""

    def __init__(self) -> None:
        self.codes: dict[Any, int] = defaultdict(count().__next__)
        self.rows = _Store(np.int32)
        self.kind: Kind | None = None

    def add(self, cells: Any) -> bool:
        coded = vector_of(cells).coded()
        self.rows.extend(coded.spread(list(map(self.codes.__getitem__, coded.distinct)), np.int32))
        self.kind = coded.kind
        return True

    def vector(self) -> Vector:
        return Coded(list(self.codes), self.rows.joined(), self.kind)


class _Amounts:
    """Keeps only the numbers, for as long as that loses nothing."""

    def __init__(self, decimal: str) -> None:
        self.decimal = decimal
        self.rows = _Store(np.float64)

    def add(self, cells: Any) -> bool:
        values = _quick_numbers(cells, self.decimal or ".")
        if values is None or (not self.decimal and (values > np.floor(values)).any()):
            values, decimal = _careful_numbers(cells, self.decimal)
            self.decimal = self.decimal or decimal
        if values is not None:
            self.rows.extend(values)
        return values is not None

    def vector(self) -> Vector:
        return Numbers(self.rows.joined(), decimal=self.decimal)


def _quick_numbers(cells: Any, decimal: str) -> Array | None:
    """`text_as_floats`, if also no value would lose digits or leading zeros."""
    values = text_as_floats(cells, decimal)
    if values is None or (np.abs(values) >= EXACT).any():
        return None
    whole = np.floor(values) == values
    return None if whole.any() and cells.str.contains(r"^\s*0[0-9]+\s*$").any() else values


def _careful_numbers(cells: Any, decimal: str, date_format: str = "") -> tuple[Array | None, str]:
    coded = vector_of(cells).coded()
    if any(isinstance(text, str) and PADDED.fullmatch(text.strip()) for text in coded.distinct):
        return None, ""
    try:
        with warnings.catch_warnings(action="ignore", category=Note):
            settled = settle("", coded, decimal, date_format)
    except TreewrightError:
        return None, ""
    if settled.kind is not Kind.NUMBER or not isinstance(settled, Coded):
        return None, ""
    values = settled.spread(settled.distinct)
    return None if (np.abs(values) >= EXACT).any() else values, settled.decimal


def gather(
    open_blocks: Callable[[], Generator[Source, None, None]], as_text: Callable[[list[str]], Collection[int]]
) -> Source:
    """One source, each column of which can be taken once. `as_text` picks the columns whose spelling must be kept."""
    with closing(open_blocks()) as blocks:
        first, second = next(blocks), next(blocks, None)
        if second is None:
            return first
        columns = _collectors(first, as_text(first.names))
        n_rows, failed = _fill(columns, chain((first, second), blocks))
    if failed:
        again: dict[int, _Text | _Amounts] = {position: _Text() for position in failed}
        with closing(open_blocks()) as blocks:
            _fill(again, blocks)
        columns |= again
    return replace(first, n_rows=n_rows, cells=lambda position: columns.pop(position).vector())


def _collectors(first: Source, forced: Collection[int]) -> dict[int, _Text | _Amounts]:
    columns: dict[int, _Text | _Amounts] = {}
    for position in range(len(first.names)):
        values, decimal = _careful_numbers(first.cells(position), first.decimal, first.date_format)
        # A column of few values may be the classes, which keep their spelling.
        numeric = position not in forced and values is not None and len(np.unique(values)) > FEW + 1
        columns[position] = _Amounts(decimal) if numeric else _Text()
    return columns


def _fill(columns: dict[int, _Text | _Amounts], blocks: Iterator[Source]) -> tuple[int, list[int]]:
    """Returns the number of rows, and the columns that began as numbers but did not go on so."""
    n_rows, failed = 0, []
    for block in blocks:
        n_rows += block.n_rows
        for position in [position for position, column in columns.items() if not column.add(block.cells(position))]:
            failed.append(position)
            del columns[position]
    return n_rows, failed
