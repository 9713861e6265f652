"""Any table that users pass, as names and columns that are converted only when they are needed."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright._runtime.forks import require_polars_threads
from treewright._runtime.threads import map_ahead
from treewright.data.adapters import library_of, vector_of
from treewright.data.vectors import Vector, without_missing

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_MANY_ROWS = 20_000

Result = TypeVar("Result")


@dataclass(slots=True)
class Source:
    names: list[str]
    n_rows: int
    # The column at a position, in any form that `vector_of` takes.
    cells: Callable[[int], Any]
    # False where the names were made up: x0, x1, ...
    named: bool = True
    # Whether the names were made from whole numbers that label a frame's columns.
    numbered: bool = field(default=False, kw_only=True)
    # The whole table, where it already is one matrix of floats.
    matrix: Array | None = None
    # False where everything is text of necessity, as in a file, so that text is no sign of a category.
    typed: bool = True
    # Whether labels, too, are text of necessity.
    from_file: bool = False
    # What the user said about text cells.
    decimal: str = ""
    date_format: str = ""
    first_year: int = 0
    missing: tuple[str, ...] = ()
    # The decimal mark that the top of a text file shows, and what separates its cells.
    decimal_hint: str = ""
    delimiter: str = ""
    # Rows of the same file that came before these, for messages.
    rows_before: int = 0
    # True for a block that is known to be all of its file.
    is_whole: bool = False
    # The polars frame that a block of a long file came as.
    frame: Any = None
    # Takes columns of a long file as one matrix of floats, or gives None if they are not all plain numbers.
    take_matrix: Callable[[Sequence[int]], Array | None] | None = None
    # The names of columns in which nearly every row is known to have its own text.
    unique_text: Collection[str] = ()
    # A pandas frame's row labels.
    index: Any = None

    def select(self, positions: Sequence[int]) -> "Source":
        names = [self.names[position] for position in positions]
        own = self.take_matrix
        take_matrix = None if own is None else lambda indices: own([positions[index] for index in indices])
        return replace(
            self, names=names, cells=lambda index: self.cells(positions[index]), matrix=None, take_matrix=take_matrix
        )

    def mapped(self, function: Callable[[Any], Result], columns: Iterable[Any]) -> Iterator[Result]:
        """`map`, which for the columns of a long file works on threads, a little ahead of their use."""
        return (
            map_ahead(function, columns, 2) if self.from_file and self.n_rows > _MANY_ROWS else map(function, columns)
        )

    def vectors(self, positions: Iterable[int]) -> Iterator[Vector]:
        return self.mapped(self.vector, positions)

    def vector(self, position: int) -> Vector:
        try:
            vector = vector_of(self.cells(position))
            return without_missing(vector, self.missing) if self.missing else vector
        except TreewrightError as error:
            raise type(error)(f"Column {self.names[position]!r}: {error}") from None


def source_of(X: Any) -> Source:
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if isinstance(X, Source):
        return X
    library = library_of(X)
    if library == "pandas" and getattr(X, "ndim", 0) == 2:
        return _from_pandas(X)
    if library == "polars" and hasattr(X, "collect_schema"):
        if hasattr(X, "collect"):
            require_polars_threads("Collecting a LazyFrame")
            X = X.collect()
        return _from_polars(X)
    if library == "pyarrow" and hasattr(X, "column_names"):
        return Source(X.column_names, X.num_rows, X.column)
    if library == "dask":
        return source_of(X.compute())
    if library == "scipy":
        raise TreewrightError("Sparse input is not supported. Pass X.toarray(), or the table before it was encoded.")
    if isinstance(X, Mapping):
        return _from_columns(X)
    if isinstance(X, str | os.PathLike):
        raise TreewrightError(f"X must be a table, not {X!r}. To read a file, use treewright.read_table.")
    if isinstance(X, Sequence | Iterator):
        return _from_rows(list(X))
    return _from_array(np.asarray(X))


def _positional_names(width: int) -> list[str]:
    return [f"x{position}" for position in range(width)]


def _not_a_table(n_dimensions: int) -> TreewrightError:
    return TreewrightError(
        f"X must be a table of rows and columns, but has {n_dimensions} dimension(s). Reshape your data:"
        " X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
    )


def _from_array(X: Array) -> Source:
    if X.dtype.names and X.ndim == 1:
        fields = list(X.dtype.names)
        return Source(fields, len(X), lambda position: X[fields[position]])
    if X.ndim != 2:
        raise _not_a_table(X.ndim)
    array = X if np.ma.is_masked(X) else np.asarray(X)
    matrix = array if array.dtype in _FLOATS and type(array) is np.ndarray else None
    typed = X.dtype.kind not in "SUT"
    return Source(_positional_names(X.shape[1]), len(X), array.T.__getitem__, False, matrix, typed)


def _pandas_columns(X: Any) -> list[Any]:
    """A Series for each column costs more than the rest of a small fit, so a private method is used if it exists."""
    arrays = getattr(type(X), "_iter_column_arrays", None)
    return list(arrays(X)) if arrays else [column for _, column in X.items()]


def _from_pandas(X: Any) -> Source:
    labels, columns = X.columns.tolist(), _pandas_columns(X)
    is_float = columns and columns[0].dtype in _FLOATS and all(column.dtype == columns[0].dtype for column in columns)
    if is_float:
        source = replace(_from_array(X.to_numpy()), names=list(map(str, labels)), named=True)
    else:
        source = Source(list(map(str, labels)), len(X), columns.__getitem__)
    if labels and type(labels[0]) is int and set(labels) == set(range(len(labels))):
        source.names, source.named = [f"x{label}" for label in labels], labels != sorted(labels)
        source.numbered = True
    source.index = X.index
    return source


def _from_polars(X: Any) -> Source:
    return Source(X.columns, X.height, X.get_columns().__getitem__, rows_before=getattr(X, "rows_before", 0))


def _from_columns(X: Mapping[Any, Any]) -> Source:
    for name, cells in X.items():
        if isinstance(cells, str) or not hasattr(cells, "__len__") or getattr(cells, "ndim", 1) != 1:
            raise TreewrightError(f"Column {name!r} must be a list of values. For a single row, use predict_one.")
    lengths = {len(cells): name for name, cells in X.items()}
    if len(lengths) > 1:
        found = " and ".join(f"{name!r} has {length}" for length, name in list(lengths.items())[:2])
        raise TreewrightError(f"Every column must have the same number of values, but {found}.")
    return Source(list(map(str, X)), next(iter(lengths), 0), list(X.values()).__getitem__)


def _from_rows(rows: list[Any]) -> Source:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(chain.from_iterable(rows)))
        return Source(list(map(str, keys)), len(rows), lambda position: [row.get(keys[position]) for row in rows])
    if not rows:
        raise TreewrightError("X has no rows.")
    if any(isinstance(row, str | Mapping) or not hasattr(row, "__len__") for row in rows):
        raise _not_a_table(1)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise TreewrightError(
                f"Row {number} has {len(row)} values but row 1 has {len(rows[0])}. Fill it with None."
            )
    columns = list(zip(*rows, strict=True))
    fields = getattr(rows[0], "_fields", None)
    return Source(list(fields or _positional_names(len(columns))), len(rows), columns.__getitem__, bool(fields))


def series_of(data: Any, role: str, n_rows: int) -> tuple[str | None, Vector]:
    """The name and cells of a single column, such as the target, given alone or as a table of one column."""
    if isinstance(data, Source):
        return data.names[0], data.vector(0)
    data = data.compute() if library_of(data) == "dask" else data
    name = getattr(data, "name", None)
    if not hasattr(data, "__len__") or isinstance(data, str | Mapping | set) or getattr(data, "ndim", 1) == 0:
        given, data = data, np.asarray(data)
        if data.ndim == 0:
            raise TreewrightError(f"{role} must hold one value for each row, not {given!r:.40}.")
    if len(getattr(data, "shape", ())) > 1 or (isinstance(data, list | tuple) and data and np.ndim(data[0]) > 0):
        source = source_of(data)
        if len(source.names) != 1:
            raise TreewrightError(f"{role} must be a single column, but has {len(source.names)}. Pass one of them.")
        name, data = source.names[0] if source.named else None, source.cells(0)
    vector = vector_of(data)
    if len(vector) != n_rows:
        raise TreewrightError(f"X has {n_rows} rows but {role} has {len(vector)}. Give one value for each row.")
    return None if name is None or name == "" else str(name), vector


def refuse_other_order(source: Source, **columns: Any) -> None:
    """Rows are paired by position, which is a mistake if pandas labels show the same rows in another order."""
    for role, data in columns.items() if source.index is not None else ():
        if library_of(data) != "pandas" or (index := getattr(data, "index", None)) is None:
            continue
        if len(index) == source.n_rows and not index.equals(source.index) and index.isin(source.index).all():
            raise TreewrightError(
                f"X and {role} have the same index labels in different orders. To pair rows by the index, pass"
                f" {role}.loc[X.index]; to pair them by position, pass {role}.to_numpy()."
            )


def choose_columns(names: Sequence[str], choice: Any) -> set[int]:
    """The positions of columns given by name, by position or by a mask."""
    # scikit-learn's "from_dtype" asks for what is always done.
    if choice is None or (isinstance(choice, str) and choice == "from_dtype" and choice not in names):
        return set()
    wanted = [choice] if isinstance(choice, str) or not hasattr(choice, "__iter__") else list(choice)
    if len(wanted) == len(names) and all(isinstance(entry, bool | np.bool_) for entry in wanted):
        return set(np.flatnonzero(wanted).tolist())
    positions = set()
    for entry in wanted:
        if isinstance(entry, int | np.integer) and not isinstance(entry, bool) and -len(names) <= entry < len(names):
            positions.add(int(entry) % len(names))
        elif str(entry) in names:
            positions.add(names.index(str(entry)))
        elif isinstance(entry, str) and "," in entry:
            positions |= choose_columns(names, [part.strip() for part in entry.split(",") if part.strip()])
        else:
            listed = ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)
            hint = suggestion(entry, names) or f" The columns are {listed}."
            raise TreewrightError(f"There is no column {entry!r}.{hint}")
    return positions
