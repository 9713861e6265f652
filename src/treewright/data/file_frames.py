"""A file to predict, as frames of its own text, which `encode` then reads by the schema.

A frame cannot say that its file is written differently from the one at fit, so such columns are read here.
"""

import re
import warnings
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from treewright._runtime.errors import Note
from treewright.data.adapters import is_polars_period, vector_of
from treewright.data.cells import AMBIGUOUS_DATE, AMBIGUOUS_NUMBER, CellError, encode_vector
from treewright.data.encoding import refuse_repeated_names
from treewright.data.formats.options import NumberPlan, NumberPlanner
from treewright.data.frames import series_of_vector, without_missing_cells
from treewright.data.inference import parse_column
from treewright.data.naming import folded
from treewright.data.parse_dates import DAY, DateOrderError, looks_like_date, read_dates
from treewright.data.parse_numbers import EXACT, evident_decimal, reads_either_way
from treewright.data.plain_text import encode_plain_text
from treewright.data.schema import Column, Kind, Schema
from treewright.data.sources import Source
from treewright.data.vectors import Coded, Numbers

_DAY_AND_MONTH = r"^\s*\d\d?[-/.]\d\d?[-/.]"
_EITHER_WAY = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"


@dataclass
class _Form:
    """How one file writes its numbers and dates. What it has shown once holds for all of its rows."""

    schema: Schema
    # The decimal marks that the model's columns of numbers show.
    marks: set[str] = field(default_factory=set)
    # The order of day and month, in columns for which the model knows none.
    orders: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.columns = {folded(column.name): column for column in (*self.schema.columns, self.schema.target)}

    def known(self, block: Source) -> dict[int, Column]:
        return {p: self.columns[key] for p, name in enumerate(block.names) if (key := folded(name)) in self.columns}

    def learn(self, block: Source) -> None:
        seeks_mark = not self.marks
        for position, column in self.known(block).items():
            if column.kind is Kind.NUMBER and seeks_mark:
                self.marks |= {evident_decimal(_texts_like(block.cells(position), "[.,]"))} - {""}
            elif column.kind in (Kind.DATE, Kind.DATETIME) and not (column.date_format or column.name in self.orders):
                with suppress(DateOrderError):
                    if order := read_dates(
                        list(map(str.strip, _texts_like(block.cells(position), _DAY_AND_MONTH))), ""
                    )[1]:
                        self.orders[column.name] = order

    def decimal(self, block: Source, column: Column, cells: Any = ()) -> str:
        """The mark by which a cell such as 1.250 is read, or "" if it is in doubt."""
        if block.decimal or len(self.marks) > 1:
            return block.decimal
        shown, is_alike = "".join(self.marks), block.delimiter == self.schema.delimiter != ""
        if block.delimiter == "," and not (is_alike and column.decimal == ","):
            if (shown or column.decimal) == ".":
                return "."
            # Between commas a bare 1.250 is never a thousand, and only quoted cells can have decimal commas.
            doubtful = {"," in text for text in _texts_like(cells, _EITHER_WAY)}
            return "," if False not in doubtful else "" if shown or True in doubtful or column.legacy else "."
        if is_alike:
            return column.decimal if shown in ("", column.decimal) else ""
        return (
            shown or block.decimal_hint or ("" if (block.delimiter, column.decimal) == (";", ".") else column.decimal)
        )

    def date_format(self, block: Source, column: Column) -> str:
        shown = set(self.orders.values())
        others = shown.pop() if len(shown) == 1 and column.kind is not Kind.TIME else ""
        return block.date_format or column.date_format or self.orders.get(column.name, others)

    def read(self, block: Source, position: int, column: Column) -> pl.Series:
        given = block.cells(position)
        cells = without_missing_cells(_as_given(given, column), (*column.missing, *block.missing))
        if column.categories or cells.dtype != pl.String:
            return cells
        if column.kind is not Kind.NUMBER:
            date_format, first_year = self.date_format(block, column), block.first_year or column.first_year
            if not date_format:
                try:
                    read_dates(list(map(str.strip, _texts_like(cells, _DAY_AND_MONTH))), "")
                except DateOrderError as error:
                    raise CellError(column.name, str(error), AMBIGUOUS_DATE) from None
            is_alike = (date_format, first_year) == (column.date_format, column.first_year)
            return (
                cells if is_alike else _read_as(replace(column, date_format=date_format, first_year=first_year), cells)
            )
        decimal = getattr(given, "decimal", "") or self.decimal(block, column, cells)
        if not decimal and (example := reads_either_way(map(str.strip, _texts_like(cells, _EITHER_WAY)))):
            raise CellError(column.name, example, AMBIGUOUS_NUMBER)
        return cells if decimal in ("", column.decimal) else _read_as(replace(column, decimal=decimal), cells)


def frames_for(
    schema: Schema, open_blocks: Callable[[NumberPlanner], Generator[Source, None, None]], as_floats: Collection[str]
) -> Iterator[pl.DataFrame]:
    form, names, as_floats = _Form(schema), set(schema.names), set(as_floats)

    def plan(top: Source) -> NumberPlan:
        form.learn(top)
        plain = {p: c for p, c in form.known(top).items() if top.names[p] in as_floats and not c.is_discrete}
        marks = {position: form.decimal(top, column) for position, column in plain.items()}
        decimal = max(marks.values(), default="")
        return NumberPlan({position: float for position, mark in marks.items() if mark == decimal != ""}, decimal)

    def read(block: Source) -> dict[int, pl.Series]:
        form.learn(block)
        found = {}
        for position, column in form.known(block).items():
            try:
                found[position] = form.read(block, position, column)
            except CellError as error:
                rows = range(block.rows_before, block.rows_before + block.n_rows)
                raise error.located(block.vector(position), rows) from None
        return found

    def read_with_later_rows(block: Source) -> dict[int, pl.Series]:
        """A sorted file may show only much later which part of a date is the day."""
        with warnings.catch_warnings(action="ignore", category=Note), closing(open_blocks(_no_numbers)) as blocks:
            for later in blocks:
                form.learn(later)
                with suppress(CellError):
                    return read(block)
        return read(block)

    with closing(open_blocks(plan)) as blocks:
        for block in blocks:
            refuse_repeated_names([name for name in block.names if name in names])
            try:
                found = read(block)
            except CellError:
                if block.is_whole:
                    raise
                found = read_with_later_rows(block)
            # A name that the model does not use may repeat; the first column of that name is kept.
            series: dict[str, pl.Series] = {}
            for position, name in enumerate(block.names):
                if name not in series:
                    series[name] = found[position] if position in found else _as_given(block.cells(position))
            frame = pl.DataFrame(series)
            # So that a message about a cell can name its row in the file.
            frame.rows_before = block.rows_before  # type: ignore[attr-defined]
            yield frame


def _no_numbers(top: Source) -> NumberPlan:
    return NumberPlan({})


def _texts_like(cells: Any, pattern: str) -> Iterator[str]:
    """The different cells of text that match."""
    if type(cells) is tuple:
        return filter(re.compile(pattern).search, dict.fromkeys(cells))
    if not isinstance(cells, pl.Series) or cells.dtype != pl.String:
        return iter(())
    return iter(cells.filter(cells.str.contains(pattern)).unique(maintain_order=True))


def _as_given(cells: Any, column: Column | None = None) -> pl.Series:
    if isinstance(cells, pl.Series):
        if not is_polars_period(cells):
            return cells
        # Legacy models learnt from the numbers that Parquet stores for periods.
        if column is not None and column.legacy and column.kind is Kind.NUMBER:
            return cells.ext.storage()
        periods = vector_of(cells).coded()
        return pl.Series(periods.distinct, dtype=pl.String).gather(periods.codes)
    if isinstance(cells, Coded) and cells.decimal:
        return pl.Series([cell or None for cell in cells.distinct], dtype=pl.String).gather(cells.codes)
    if isinstance(cells, Coded | Numbers):
        series = series_of_vector(parse_column("", cells))
        return series.cast(pl.Float64) if series.dtype == pl.Int64 and (series.abs() < EXACT).all() else series
    return pl.Series([cell or None for cell in cells], dtype=pl.String)


def _read_as(column: Column, texts: pl.Series) -> pl.Series:
    """Typed, so that every schema reads it alike."""
    if column.offset:
        return texts
    if (values := encode_plain_text(column, texts)) is None:
        values = np.empty(len(texts))
        try:
            encode_vector(column, vector_of(texts), values)
        except CellError as error:
            # The model may not need this column. If it does, it will name the cell, unless it could misread it.
            if error.problem == AMBIGUOUS_NUMBER or looks_like_date(str(error.value)):
                raise
            return texts
    if column.kind is Kind.NUMBER:
        return pl.Series(values, nan_to_null=True)
    kind = Kind.TIME if column.kind is Kind.TIME else Kind.DATETIME
    series = series_of_vector(Numbers(values * DAY if column.kind is Kind.DATE else values, kind))
    return series.cast(pl.Datetime("us")) if column.kind is Kind.DATETIME else series
