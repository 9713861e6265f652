"""The two forms that a column of any library is given, so that the rules of reading are written once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import kernel, unsigned
from treewright.data.parse_dates import DAY
from treewright.data.schema import Kind
from treewright.data.values import numbers_among, plain

_MANY = 40_000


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
            datetimes = distinct.astype("M8[us]").tolist()
            return Coded(
                [value and value.time() for value in datetimes] if self.kind is Kind.TIME else datetimes, codes
            )
        if distinct.dtype == np.float32:
            # The category 0.1 is not 0.10000000149.
            distinct = distinct.astype(str).astype(np.float64)
        return Coded([int(x) if self.whole and x == x else x for x in distinct.tolist()], codes)


@dataclass(slots=True)
class Coded:
    """Row i holds `distinct[codes[i]]`. Every entry occurs, except in an ORDERED column."""

    distinct: list[Any]
    codes: Array
    # None until the input declares it or inference decides it.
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
        if not self._suits_kernels():
            return np.bincount(self.codes, minlength=len(self.distinct))
        counts = np.zeros(len(self.distinct), np.int64)
        _count(frozen(self.codes, np.int32), counts)
        return counts

    def _suits_kernels(self) -> bool:
        """NumPy would first widen the codes, which takes longer than using them."""
        return len(self.codes) > _MANY and self.codes.dtype == np.int32

    def spread(self, values: Sequence[Any], dtype: Any = np.float64, out: Array | None = None) -> Array:
        """For each row, the entry of `values` at its code. None becomes NaN."""
        if out is not None and self._suits_kernels() and out.dtype == np.float64 and out.flags.c_contiguous:
            _spread(frozen(self.codes, np.int32), frozen(np.array(values, dtype)), out)
            return out
        return np.array(values, dtype).take(self.codes, out=out, mode="clip")

    def first_row(self, value: Any) -> int:
        return int(self.spread([plain(entry) == value for entry in self.distinct], bool).argmax())


@kernel
def _count(codes: Array, counts: Array) -> None:
    for row in range(len(codes)):
        counts[unsigned(codes[row])] += 1


@kernel
def _spread(codes: Array, values: Array, out: Array) -> None:
    for row in range(len(codes)):
        out[row] = values[unsigned(codes[row])]


Vector: TypeAlias = Numbers | Coded
Form = TypeVar("Form", bound=Vector)


def without_missing(vector: Form, spellings: tuple[str, ...]) -> Form:
    """With a missing value wherever a cell is one of the user's spellings of one, or the number that it spells."""
    numbers = numbers_among(spellings)
    if isinstance(vector, Numbers):
        if not numbers or vector.kind is not Kind.NUMBER:
            return vector
        absent = np.isin(vector.values, np.array(numbers, np.result_type(vector.values, np.float32)))
        return replace(vector, values=np.where(absent, np.nan, vector.values))
    if not spellings:
        return vector
    listed = {*spellings, *numbers}
    return replace(vector, distinct=[None if plain(value) in listed else value for value in vector.distinct])


def in_units(kind: Kind, microseconds: Array) -> Array:
    """Microseconds as a column of this kind encodes them."""
    if kind is not Kind.DATE:
        return microseconds
    # Floor division of floats is several times slower than this.
    days = np.floor(microseconds / DAY)
    days -= days * DAY > microseconds
    return days
