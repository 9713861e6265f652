"""Columns that were read from a file, as polars frames."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from treewright.data.adapters import is_polars_period, vector_of
from treewright.data.inference import parse_columns
from treewright.data.parse_dates import DAY, DURATION
from treewright.data.parse_numbers import EXACT, is_whole
from treewright.data.schema import Kind
from treewright.data.sources import Source
from treewright.data.values import numbers_among
from treewright.data.vectors import Coded, Numbers, Vector


def inferred_frame(source: Source, categorical: Collection[int]) -> pl.DataFrame:
    """Typed so that fitting on the frame gives the same model as fitting on the file."""
    found: dict[int, pl.Series] = {}
    declared = set(categorical)
    if source.typed:
        # Parquet keeps its own types; only its text needs reading.
        cells = [source.cells(position) for position in range(len(source.names))]
        found = {
            position: without_missing_cells(series, source.missing)
            for position, series in enumerate(cells)
            if series.dtype != pl.String and position not in declared and not is_polars_period(series)
        }

    def noting_declared(position: int) -> Vector:
        vector = vector_of(cells[position] if source.typed else source.cells(position))
        if vector.kind is Kind.CATEGORY:
            declared.add(position)
        return vector

    positions = range(len(source.names))
    for position, vector in parse_columns(replace(source, cells=noting_declared), categorical):
        if position not in found:
            series = series_of_vector(vector)
            is_declared = position in declared and vector.kind is Kind.CATEGORY
            found[position] = series.cast(pl.String).cast(pl.Categorical) if is_declared else series
    return pl.DataFrame({source.names[position]: found[position] for position in positions})


def series_of_vector(vector: Vector) -> pl.Series:
    if isinstance(vector, Coded):
        known = [value for value in vector.distinct if value is not None]
        if vector.kind is Kind.NUMBER and not _are_large_integers(known):
            return series_of_vector(Numbers(vector.spread(vector.distinct)))
        if vector.kind is Kind.NUMBER:
            dtype = pl.Int64 if max(map(abs, known)) < 2**63 else pl.Int128
            return pl.Series([None if x is None else int(x) for x in vector.distinct], dtype=dtype).gather(vector.codes)
        return pl.Series(vector.distinct, dtype=None if known else pl.String, strict=False).gather(vector.codes)
    values = vector.values
    series = pl.Series(values, nan_to_null=True)
    if vector.date_format == DURATION:
        return (series * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
    if vector.kind is Kind.NUMBER:
        with np.errstate(invalid="ignore"):
            fractional = ((values % 1 > 0) | (np.abs(values) >= EXACT)).any()
        return series if fractional or series.null_count() == len(series) else series.cast(pl.Int64)
    datetimes = series.cast(pl.Int64).cast(pl.Datetime("us"))
    return (
        datetimes.dt.time()
        if vector.kind is Kind.TIME
        else datetimes
        if (values % DAY > 0).any()
        else datetimes.dt.date()
    )


def _are_large_integers(numbers: list[Any]) -> bool:
    exact = any(isinstance(number, int) and abs(number) >= EXACT for number in numbers)
    return exact and all(map(is_whole, numbers)) and max(map(abs, numbers)) < 2**127


def without_missing_cells(cells: pl.Series, spellings: tuple[str, ...]) -> pl.Series:
    """`without_missing` for a series, which keeps its type."""
    numbers = numbers_among(spellings)
    if spellings and cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        texts = cells.cast(pl.String).str.strip_chars()
        absent = texts.is_in(spellings)
        if numbers:
            # As -999.0 and -999,0 are.
            absent |= texts.str.replace(r"[.,]0{1,2}$", "").is_in(spellings)
    elif numbers and cells.dtype.is_numeric():
        floats = cells if cells.dtype.is_float() else cells.cast(pl.Float64)
        absent = floats.is_in(pl.Series(numbers, dtype=floats.dtype, strict=False).implode())
    else:
        return cells
    return pl.select(pl.when(~absent).then(cells).alias(cells.name)).to_series()


def joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")
