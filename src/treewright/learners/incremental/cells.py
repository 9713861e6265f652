"""One column of a table that is still growing, kept as it was given so that its kind can be inferred again."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.cells import CellError, encode_value, encode_vector
from treewright.data.columns import INFINITE, MAX_CATEGORIES
from treewright.data.parse_dates import DAY
from treewright.data.parse_numbers import EXACT
from treewright.data.schema import Column, Kind, Label
from treewright.data.values import as_text, meaning, plain
from treewright.data.vectors import Coded, Numbers, Vector

# A column of up to this many numbers, given as text, may turn out to be categories: 2, 3, 4 and then 5more.
FEW_NUMBERS = 10
AMOUNTS = (Kind.NUMBER, Kind.DATETIME, Kind.TIME)
_PLAIN_NUMBERS = (float, int, np.float64, np.int64)


class SavedCells(NamedTuple):
    name: str
    kind: Kind | None
    labels: tuple[Label, ...]
    decimal: str
    date_format: str


@dataclass(eq=False, slots=True)
class Cells:
    """How a column's cells are stored as floats: as amounts, or as the codes of labels in order of arrival."""

    name: str
    # One of AMOUNTS; or, for labels, the kind that the input declared, if any.
    kind: Kind | None = None
    codes: dict[Any, int] = field(default_factory=dict)
    decimal: str = ""
    date_format: str = ""

    @classmethod
    def of_encoded(cls, column: Column, values: Array) -> tuple["Cells", Array]:
        """The cells that encoded values stand for."""
        if column.kind in (Kind.CATEGORY, Kind.BOOLEAN, Kind.ORDERED):
            return cls(column.name, column.kind if column.categories else None, dict(column.codes)), values
        few = len(np.unique(values[:1000])) <= FEW_NUMBERS and len(np.unique(values)) <= FEW_NUMBERS
        if column.offset or (column.kind is Kind.NUMBER and few and not (values % 1 > 0).any()):
            coded, cells = Numbers(values).coded(), cls(column.name)
            labels = [None if x != x else column.decode(x) for x in coded.distinct]
            labels = labels if column.offset else [None if x is None else as_text(x) for x in labels]
            return cells, cells.encode_labels(replace(coded, distinct=labels))
        kind, unit = (Kind.DATETIME, DAY) if column.kind is Kind.DATE else (column.kind, 1)
        return cls(column.name, kind, {}, column.decimal, column.date_format), values * np.float64(unit)

    def saved(self) -> SavedCells:
        labels = tuple(label if isinstance(label, str | int | float) else as_text(label) for label in self.codes)
        return SavedCells(self.name, self.kind, labels, self.decimal, self.date_format)

    def vector(self, stored: Array) -> Vector:
        if self.kind in AMOUNTS:
            return Numbers(stored, self.kind, decimal=self.decimal, date_format=self.date_format)
        return Coded([None, *self.codes], np.fmax(stored + 1, 0).astype(np.int32), self.kind).compacted()

    def familiar(self, cell: Any) -> float | None:
        """How a cell is stored, if it is a known label, a plain number among numbers, or plainly missing."""
        if cell is None or (isinstance(cell, float) and cell != cell):
            return math.nan if self.codes or self.kind in AMOUNTS else None
        if self.kind is Kind.NUMBER:
            return cell if type(cell) in _PLAIN_NUMBERS and -EXACT < cell < EXACT else None
        return self.codes.get(cell) if type(cell) in (str, int, bool) else None

    def takes_word(self, cell: Any, read_as: Column | None) -> bool:
        """Whether a cell is new text that `store` would give the next code without a question."""
        is_open = read_as is None or read_as.kind is Kind.CATEGORY
        return is_open and type(cell) is str and plain(cell) is not None and 0 < len(self.codes) != MAX_CATEGORIES

    def store(self, vector: Vector, read_as: Column | None) -> "tuple[Cells, Array]":
        """New cells as floats, and this column or, if its form had to change, another. `read_as` is its kind so far."""
        if self.kind in AMOUNTS:
            return self, self._encode_amounts(vector, read_as)
        if self.kind is None and not self.codes and isinstance(vector, Numbers):
            if np.isnan(vector.values).all():
                return self, vector.values
            return Cells(self.name, vector.kind, {}, vector.decimal, vector.date_format).store(vector, None)
        coded, cells = vector.coded(), self
        if self.kind is None and coded.kind in (Kind.CATEGORY, Kind.ORDERED):
            cells = replace(self, kind=Kind.CATEGORY if self.codes else coded.kind, codes=dict(self.codes))
        n_known = len(cells.codes)
        stored = cells.encode_labels(coded)
        if read_as is not None and n_known and len(cells.codes) > n_known:
            for label in coded.distinct:
                if cells.codes.get(_key(label), -1) >= n_known:
                    cells._check_new(label, read_as, n_known)
        return cells, stored

    def encode_labels(self, coded: Coded) -> Array:
        codes, keys = self.codes, map(_key, coded.distinct)
        return coded.spread([math.nan if key is None else codes.setdefault(key, len(codes)) for key in keys])

    def _encode_amounts(self, vector: Vector, read_as: Column | None) -> Array:
        assert self.kind is not None
        values = np.empty(len(vector))
        column = Column(self.name, self.kind, (), 0, self.decimal or ".", self.date_format)
        if read_as is not None:
            column = replace(column, missing=read_as.missing, first_year=read_as.first_year, legacy=read_as.legacy)
        encode_vector(column, vector, values)
        if np.isinf(values).any():
            raise CellError(self.name, float(values[np.isinf(values)][0]), INFINITE)
        return values

    def _check_new(self, label: Any, read_as: Column, n_known: int) -> None:
        """Refuse a label that shows the column to be another one than before."""
        if read_as.kind is Kind.ORDERED:
            if math.isnan(encode_value(read_as, label)):
                raise CellError(
                    self.name, label, "has no place in the column's order. Declare every category at first."
                )
        elif not read_as.categories:
            if n_known > FEW_NUMBERS and math.isinf(encode_value(read_as, label)):
                raise CellError(self.name, label, INFINITE)
        elif not isinstance(label, str) and all(isinstance(meaning(known), str) for known in read_as.categories):
            raise CellError(self.name, label, "is not text, as the earlier values are. Check the column.")


def _key(label: Any) -> Any:
    """Text stays as it was spelt, since a class keeps its spelling."""
    value = plain(label)
    return label if type(label) is str and value is not None else value


def holds_large_integers(vector: Vector) -> bool:
    return isinstance(vector, Coded) and any(type(x) is int and abs(x) >= EXACT for x in vector.distinct)


def first_cell(cells: Any) -> Any:
    """By the quickest way for each library. NumPy's dates are left as they are."""
    if type(cells) is list or type(cells) is tuple:
        return cells[0]
    if type(cells) is np.ndarray:
        return cells.item(0) if cells.dtype.kind not in "Mm" and cells.dtype != np.float32 else cells[0]
    if hasattr(cells, "iloc"):
        return cells.array[0]
    cell = (
        cells.__arrow_array__()[0] if getattr(getattr(cells, "dtype", None), "storage", "") == "pyarrow" else cells[0]
    )
    return cell.as_py() if hasattr(cell, "as_py") else cell
