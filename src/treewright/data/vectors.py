"""One column of any library in one of two forms, so that the rules of reading are written once."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.moments import DAY
from treewright.data.numerals import EXACT
from treewright.data.schema import Kind
from treewright.data.values import plain

# Below this many rows, Python numbers the distinct values sooner than polars starts to.
_FEW_ROWS = 1500


@dataclass(slots=True)
class Numbers:
    """Numbers that floats hold exactly, or microseconds for DATETIME and TIME. NaN is missing."""

    values: Array
    kind: Kind = Kind.NUMBER
    # Whether these are integers, although missing values may have made them floats.
    whole: bool = False
    decimal: str = ""
    date_format: str = ""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Self:
        return replace(self, values=self.values[rows])

    def coded(self) -> "Coded":
        values = self.values
        if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < 1 << 16:
            present = np.bincount(values.astype(np.intp, copy=False)) > 0
            return Coded(np.flatnonzero(present).tolist(), (present.cumsum() - 1).take(values))
        distinct = np.unique(values)
        codes = distinct.searchsorted(values)
        if self.kind is not Kind.NUMBER:
            moments = distinct.astype("M8[us]").tolist()
            return Coded([moment and moment.time() for moment in moments] if self.kind is Kind.TIME else moments, codes)
        if distinct.dtype == np.float32:
            # The category 0.1 is not 0.10000000149.
            distinct = distinct.astype(str).astype(np.float64)
        return Coded([int(x) if self.whole and x == x else x for x in distinct.tolist()], codes)


@dataclass(slots=True)
class Coded:
    """Row i holds `distinct[codes[i]]`. Every entry occurs, except in an ORDERED column."""

    distinct: list[Any]
    codes: Array
    # None until the input declares it or inference settles it.
    kind: Kind | None = None
    decimal: str = ""
    date_format: str = ""

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array) -> Self:
        return replace(self, codes=self.codes[rows]).compacted()

    def compacted(self) -> Self:
        """Without the values that no row holds."""
        present = self.counts() > 0
        if self.kind is Kind.ORDERED or present.all():
            return self
        distinct = [self.distinct[code] for code in np.flatnonzero(present).tolist()]
        return replace(self, distinct=distinct, codes=(present.cumsum() - 1).take(self.codes))

    def coded(self) -> Self:
        return self

    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.distinct))

    def spread(self, figures: Sequence[Any], dtype: Any = np.float64, out: Array | None = None) -> Array:
        """For each row, the figure of its value. None becomes NaN."""
        return np.array(figures, dtype).take(self.codes, out=out, mode="clip")

    def first_row(self, value: Any) -> int:
        return int(self.spread([plain(entry) == value for entry in self.distinct], bool).argmax())


Vector: TypeAlias = Numbers | Coded


def vector_of(cells: Any) -> Vector:
    """A column of pandas, polars, pyarrow, NumPy or Python. Nothing is imported that the column did not come from."""
    if isinstance(cells, np.ndarray):
        return _from_numpy(cells)
    if isinstance(cells, list | tuple):
        return _from_python(cells)
    if isinstance(cells, Numbers | Coded):
        return cells
    if hasattr(cells, "iloc"):
        return vector_of(cells._values)
    library = library_of(cells)
    if library == "pandas":
        return _from_pandas(cells)
    if library == "polars":
        return _from_polars(cells)
    if library == "pyarrow":
        return _from_arrow(cells)
    return _from_numpy(np.asarray(cells))


def library_of(data: Any) -> str:
    """The top package of the type, or of the type that it was derived from."""
    for parent in type(data).__mro__:
        package = parent.__module__.partition(".")[0]
        if package in ("pandas", "polars", "pyarrow", "scipy"):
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
    codes: dict[Any, int] = defaultdict(count().__next__)
    try:
        found = np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
    except TypeError:
        return _from_python([plain(cell) for cell in cells])
    return Coded(list(codes), found)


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
        return Numbers(values, Kind.DATETIME) if letter == "M" else Numbers(values / 1e6)
    if letter == "f" or (letter in "iu" and not beyond_floats(cells)):
        return Numbers(cells if missing is None else np.where(missing, np.nan, cells), whole=letter != "f")
    return _from_python((cells if missing is None else np.where(missing, None, cells.astype(object))).tolist())


def beyond_floats(integers: Array) -> bool:
    return integers.itemsize == 8 and integers.size > 0 and (integers.max() >= EXACT or integers.min() <= -EXACT)


def _declared(categories: list[Any], codes: Array, ordered: bool) -> Coded:
    """A library's own categorical column, in which -1 is missing."""
    kind = Kind.ORDERED if ordered else Kind.CATEGORY
    return Coded([None, *categories], np.add(codes, 1, dtype=np.int32), kind).compacted()


def _from_pandas(cells: Any) -> Vector:
    dtype = cells.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(cells.__arrow_array__())
    if dtype.name == "category":
        return _declared(dtype.categories.tolist(), cells.codes, dtype.ordered)
    if dtype.kind == "M":
        return _from_numpy(cells.to_numpy("M8[us]"))
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        return _from_numpy(cells.to_numpy(dtype.numpy_dtype, na_value=0), np.asarray(cells.isna()))
    return _from_numpy(np.asarray(cells))


def _from_polars(cells: Any) -> Vector:
    polars, dtype = sys.modules["polars"], cells.dtype
    if dtype == polars.String and len(cells) > _FEW_ROWS:
        categories = polars.Categories.random()
        coded = cells.cast(polars.Categorical(categories))
        distinct = categories.to_series().to_list()
        codes = coded.to_physical().cast(polars.Int32)
        if not cells.null_count():
            return Coded(distinct, codes.to_numpy())
        return Coded([*distinct, None], codes.fill_null(len(distinct)).to_numpy())
    if dtype == polars.String:
        return _from_python(cells.to_list())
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
    if hasattr(cells, "chunks"):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if len(cells) and (arrow.types.is_large_string(dtype) or arrow.types.is_string(dtype)):
        if len(cells) < 50:
            return _from_python(cells.to_pylist())
        coded = cells.dictionary_encode("encode")
        return Coded(coded.dictionary.to_pylist(), coded.indices.to_numpy())
    if arrow.types.is_dictionary(dtype):
        codes = cells.indices.cast("int32").fill_null(-1).to_numpy()
        return _declared(cells.dictionary.to_pylist(), codes, dtype.ordered)
    if arrow.types.is_integer(dtype) or arrow.types.is_boolean(dtype):
        filled = cells.fill_null(False if arrow.types.is_boolean(dtype) else 0)
        return _from_numpy(filled.to_numpy(zero_copy_only=False), cells.is_null().to_numpy(zero_copy_only=False))
    if arrow.types.is_floating(dtype) or arrow.types.is_timestamp(dtype) or arrow.types.is_date(dtype):
        return _from_numpy(cells.to_numpy(zero_copy_only=False))
    return _from_python(cells.to_pylist())


def in_units(kind: Kind, microseconds: Array) -> Array:
    """Microseconds as a column of this kind encodes them."""
    return microseconds // DAY if kind is Kind.DATE else microseconds
