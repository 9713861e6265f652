"""Columns of pandas, polars, pyarrow, NumPy and Python as vectors. No library is imported that is not in use."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.factorize import factorize_arrow, factorize_by_identity, factorize_objects, factorize_polars
from treewright.data.parse_dates import DURATION
from treewright.data.parse_numbers import EXACT
from treewright.data.periods import PERIOD, from_stored_periods
from treewright.data.schema import Kind
from treewright.data.values import plain
from treewright.data.vectors import Coded, Numbers, Vector


def vector_of(cells: Any) -> Vector:
    if isinstance(cells, np.ndarray):
        return _from_numpy(cells)
    library = library_of(cells)
    if library == "pandas":
        return _from_pandas(cells)
    if library == "polars":
        return _from_polars(cells)
    if library == "pyarrow":
        return _from_arrow(cells)
    if isinstance(cells, Numbers | Coded):
        return cells
    return _from_python(cells) if isinstance(cells, list | tuple) else _from_numpy(np.asarray(cells))


def library_of(data: Any) -> str:
    """The top package of its type, or of a type that this was derived from."""
    return _library_of(data.__class__)


@cache
def _library_of(form: type) -> str:
    for parent in form.__mro__:
        package = parent.__module__.partition(".")[0]
        if package in ("pandas", "polars", "pyarrow", "scipy", "dask"):
            return package
    return ""


def _from_python(cells: Sequence[Any]) -> Vector:
    types = set() if cells and type(cells[0]) is str else set(map(type, cells))
    if types and types <= {int, float, np.float64, type(None)}:
        try:
            values = np.array(cells, np.float64)
            if int not in types or not (np.abs(values) >= EXACT).any():
                return Numbers(values, whole=types <= {int, type(None)})
        except OverflowError:
            raise TreewrightError("A whole number is too large for a float. Rescale its column.") from None
    # True and 1 are one key, so which of them stayed would depend on the order of the rows.
    if bool in types and (int in types or float in types):
        cells = [int(cell) if isinstance(cell, bool) else cell for cell in cells]
    try:
        return factorize_objects(cells)
    except TypeError:
        return _from_python([plain(cell) for cell in cells])


def _from_numpy(cells: Array, missing: Array | None = None) -> Vector:
    if type(cells) is not np.ndarray:
        cells, missing = np.asarray(cells), np.ma.getmaskarray(cells)
    if missing is not None and not missing.any():
        missing = None
    letter = cells.dtype.kind
    if letter == "c":
        raise TreewrightError("Complex data not supported. Give the real and imaginary parts as two columns.")
    if letter == "b":
        codes = cells.astype(np.int8) if missing is None else np.where(missing, 2, cells)
        return Coded([False, True, None], codes).compacted()
    if letter in "Mm":
        ticks = cells.astype(f"{letter}8[us]").view(np.int64)
        values = np.where(np.isnat(cells) if missing is None else np.isnat(cells) | missing, np.nan, ticks)
        return Numbers(values, Kind.DATETIME) if letter == "M" else Numbers(values / 1e6, date_format=DURATION)
    if letter == "f" or (letter in "iu" and not _beyond_floats(cells)):
        return Numbers(cells if missing is None else np.where(missing, np.nan, cells), whole=letter != "f")
    if letter == "O" and missing is None and (coded := factorize_by_identity(cells)) is not None:
        return coded
    return _from_python((cells if missing is None else np.ma.array(cells, mask=missing)).tolist())


def _beyond_floats(integers: Array) -> bool:
    if integers.itemsize < 8 or not integers.size:
        return False
    return integers[integers.argmax()] >= EXACT or integers[integers.argmin()] <= -EXACT


def _declared(categories: list[Any], codes: Array, ordered: bool) -> Coded:
    """A library's own categorical column, in which -1 is missing."""
    kind = Kind.ORDERED if ordered else Kind.CATEGORY
    return Coded([None, *categories], np.add(codes, 1, dtype=np.int32), kind).compacted()


def _from_pandas(cells: Any) -> Vector:
    """A Series, an Index or one of pandas's own arrays."""
    dtype = cells.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(cells.to_numpy())
    cells = getattr(cells, "array", cells)
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(sys.modules["pyarrow"].array(cells))
    if dtype.name == "category":
        return _declared(dtype.categories.to_numpy(object).tolist(), cells.codes, dtype.ordered)
    if dtype.name.startswith("period["):
        return from_stored_periods(np.where(cells.isna(), np.nan, cells.asi8), cells.freqstr)
    if dtype.kind == "M":
        return _from_numpy(cells.to_numpy("M8[us]"))
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        return _from_numpy(cells.to_numpy(dtype.numpy_dtype, na_value=0), np.asarray(cells.isna()))
    return _from_numpy(np.asarray(cells))


def is_polars_period(cells: Any) -> bool:
    return isinstance(cells.dtype, sys.modules["polars"].Extension) and cells.dtype.ext_name() == PERIOD


def _from_polars(cells: Any) -> Vector:
    polars, dtype = sys.modules["polars"], cells.dtype
    if type(dtype) is polars.String:
        return factorize_polars(cells)
    if type(dtype) is polars.Float64:
        return Numbers(cells.to_numpy())
    if is_polars_period(cells):
        return from_stored_periods(cells.ext.storage().to_numpy(), json.loads(dtype.ext_metadata())["freq"])
    if dtype == polars.Enum:
        return _declared(dtype.categories.to_list(), cells.to_physical().cast(int).fill_null(-1).to_numpy(), True)
    if dtype == polars.Categorical:
        return replace(_from_polars(cells.cast(polars.String)).coded(), kind=Kind.CATEGORY)
    if dtype == polars.Time:
        return Numbers((cells.to_physical() // 1000).to_numpy(), Kind.TIME)
    if dtype.is_float() or dtype.is_temporal():
        return _from_numpy(cells.to_numpy())
    if dtype == polars.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        if not cells.null_count():
            return _from_numpy(cells.to_numpy())
        return _from_numpy(cells.fill_null(strategy="zero").to_numpy(), cells.is_null().to_numpy())
    return _from_python(cells.to_list())


def _from_arrow(cells: Any) -> Vector:
    arrow, dtype = sys.modules["pyarrow"], cells.type
    if arrow.types.is_string(dtype) or arrow.types.is_large_string(dtype):
        return factorize_arrow(cells)
    if hasattr(cells, "num_chunks"):
        cells = cells.combine_chunks()
    if getattr(dtype, "extension_name", "") == PERIOD:
        return from_stored_periods(cells.storage.to_numpy(zero_copy_only=False), dtype.freq)
    if arrow.types.is_dictionary(dtype):
        codes = cells.indices.cast("int32").fill_null(-1).to_numpy()
        return _declared(cells.dictionary.to_pylist(), codes, dtype.ordered)
    if arrow.types.is_integer(dtype) or arrow.types.is_boolean(dtype):
        filled = cells.fill_null(False if arrow.types.is_boolean(dtype) else 0)
        return _from_numpy(filled.to_numpy(zero_copy_only=False), cells.is_null().to_numpy(zero_copy_only=False))
    if arrow.types.is_floating(dtype) or arrow.types.is_timestamp(dtype) or arrow.types.is_date(dtype):
        return _from_numpy(cells.to_numpy(zero_copy_only=False))
    return _from_python(cells.to_pylist())
