"""Rows to predict, encoded as a schema says."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note, suggestion
from treewright.data.adapters import library_of
from treewright.data.cells import CellError, encode_value, encode_vector, is_missing
from treewright.data.naming import folded
from treewright.data.plain_text import encode_plain_text
from treewright.data.schema import Column, Schema
from treewright.data.sources import Source, source_of
from treewright.data.values import as_text, plain

_FLOAT_TYPES = {float, np.float64}


class UnseenCategories(str):
    """The text of a note that keeps its figures, so that the notes of many batches can be added up."""

    name: str
    counts: dict[Any, int]

    def __new__(cls, name: str, counts: dict[Any, int]) -> "UnseenCategories":
        shown = ", ".join(repr(text[:40]) for text in sorted(map(as_text, counts))[:3]) + ", ..." * (len(counts) > 3)
        total = sum(counts.values())
        rows = "1 row has" if total == 1 else f"{total:,} rows have"
        text = super().__new__(cls, f"Column {name!r}: {rows} an unseen category ({shown}), treated as missing.")
        text.name, text.counts = name, counts
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return UnseenCategories, (self.name, self.counts)


def encode(
    schema: Schema, X: Any, needed: Sequence[int] | None = None, zeros: Callable[[int], Array] | None = None
) -> Array:
    """A (rows, columns) float matrix. Only the `needed` columns are required or meaningful. May be X's own memory.

    Otherwise it is a new matrix, or the one that `zeros` gives for the number of rows.
    """
    source = source_of(X)
    indices = range(len(schema.columns)) if needed is None else needed
    positions = find_columns(schema, source, indices)
    if (
        source.matrix is not None
        and source.matrix.shape[1] >= len(schema.columns)
        and positions == list(indices)
        and all(schema.plain_numbers[index] for index in indices)
        and (source.matrix.dtype != np.float32 or all(schema.exact_singles[index] for index in indices))
    ):
        return source.matrix[:, : len(schema.columns)]
    values = zeros(source.n_rows) if zeros else np.zeros((source.n_rows, len(schema.columns)), order="F")
    in_polars = library_of(X) == "polars"
    for index, position in zip(indices, positions, strict=True):
        column = schema.columns[index]
        if in_polars and (numbers := encode_plain_text(column, source.cells(position))) is not None:
            values[:, index] = numbers
            continue
        if schema.imported and schema.plain_numbers[index] and _holds_times(cells := source.cells(position)):
            values[:, index] = np.asarray(cells).astype(np.float64)
            continue
        vector = source.vector(position)
        try:
            if unseen := encode_vector(column, vector, values[:, index], schema.exact_singles[index]):
                note(UnseenCategories(column.name, unseen))
        except CellError as error:
            raise error.located(vector, range(source.rows_before, source.rows_before + source.n_rows)) from None
    return values


def _holds_times(cells: Any) -> bool:
    """Whether a column has a type of durations or moments, which NumPy casts to counts of that type's unit."""
    if library_of(cells) == "polars":
        return str(cells.dtype).startswith(("Duration", "Datetime"))
    dtype = getattr(cells, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "mM"


def find_columns(schema: Schema, source: Source, indices: Sequence[int]) -> list[int]:
    """Where columns of the schema stand in a table: by name if both have names, else by position."""
    named = source.named and not (source.numbered and schema.imported and not schema.named)
    if not (named and (schema.named or _uses_made_up_names(schema, source.names))):
        layout = _layout(schema, len(source.names))
        return [layout[index] for index in indices]
    names = [schema.names[index] for index in indices]
    places = {name: position for position, name in enumerate(source.names)}
    if len(places) < len(source.names):
        refuse_repeated_names([name for name in source.names if name in names])
    if not all(name in places for name in names):
        known = {*schema.input_names, schema.target.name}
        others = [name for name in source.names if name not in known]
        # LightGBM writes the spaces in a name as underscores.
        key = {name: folded(name.replace(" ", "_") if schema.imported else name) for name in [*known, *others]}
        spellings = Counter(key.values())
        # Only where one name of the model and one of the table are alike, and no third.
        alike = {key[name]: places[name] for name in others if spellings[key[name]] == 2}
        places |= {name: alike[key[name]] for name in names if name not in places and key[name] in alike}
        if absent := [name for name in names if name not in places]:
            raise _absent_error(absent, others)
    return [places[name] for name in names]


def _uses_made_up_names(schema: Schema, names: Collection[Any]) -> bool:
    """Whether names refer to the x0, x1, ... of a model fitted without any. Names from x1 on are the user's own."""
    shared = sum(name in names for name in schema.input_names)
    if len(names) == schema.n_inputs:
        return shared == len(names)
    return shared > 0 and f"x{schema.n_inputs}" not in names


def refuse_repeated_names(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise TreewrightError(f"Two columns are named {name!r}. Rename or remove one of them.")


def _absent_error(absent: list[str], present: Sequence[Any]) -> TreewrightError:
    listed = ", ".join(map(repr, absent[:10])) + f" and {len(absent) - 10} more" * (len(absent) > 10)
    hint = suggestion(absent[0], present).replace("Did you mean", "Was it renamed to") or " An empty column will do."
    return TreewrightError(f"The model needs the column{'s' * (len(absent) > 1)} {listed}, not found here.{hint}")


def _layout(schema: Schema, width: int) -> Sequence[int]:
    if width == schema.n_inputs:
        return schema.positions
    if width == len(schema.columns):
        return range(width)
    raise TreewrightError(
        f"X has {width} features, but treewright is expecting {schema.n_inputs} features as input."
        " Without names, columns match by position: give the same ones as at fit."
    )


def encode_row(schema: Schema, row: Any, needed: Sequence[int] | None = None) -> Array:
    """One row, a dict or a sequence in column order, as a vector. Only the `needed` columns are meaningful."""
    if (
        type(row) is np.ndarray
        and row.dtype.kind == "f"
        and schema.all_plain_numbers
        and row.shape == (len(schema.columns),)
        and (row.dtype != np.float32 or all(schema.exact_singles))
    ):
        return row.astype(np.float64)
    columns, plain_numbers = schema.columns, schema.plain_numbers
    keys: Sequence[Any]
    if type(row) is dict or (type(row) not in (list, np.ndarray) and isinstance(row, Mapping)):
        if not schema.named and f"x{schema.n_inputs}" in row:
            return encode(schema, [row], needed)[0]
        keys = schema.names
    elif isinstance(row, list | tuple) and not hasattr(row, "_fields") and not (row and isinstance(row[0], dict)):
        keys = _layout(schema, len(row))
    elif type(row) is np.ndarray and row.ndim == 1:
        keys = _layout(schema, len(row))
        row = row if row.dtype.kind in "Mm" or row.dtype == np.float32 else row.tolist()
    else:
        return _encode_other_row(schema, row, needed)
    if schema.all_plain_numbers and len(row) == len(columns) and not schema.left_out:
        cells = list(map(row.get, keys)) if type(row) is dict else row
        if type(cells) is list and _FLOAT_TYPES.issuperset(map(type, cells)):
            return np.fromiter(cells, np.float64, len(cells))
    values = [0.0] * len(columns)
    for index in range(len(columns)) if needed is None else needed:
        try:
            value = row[keys[index]]
        except KeyError:
            return encode(schema, [row], needed)[0]
        form = type(value)
        if plain_numbers[index] and (form is float or (form is int and abs(value) < 1e300)):
            values[index] = value
        elif form is np.float32 and plain_numbers[index]:
            values[index] = float(value if schema.exact_singles[index] else str(value))
        elif form is str and (code := columns[index].codes.get(value)) is not None:
            values[index] = code
        elif schema.imported and plain_numbers[index] and (hasattr(value, "asm8") or _holds_times(value)):
            values[index] = getattr(value, "asm8", value).astype(np.float64)
        else:
            values[index] = _encode_cell(columns[index], value)
    return np.array(values, np.float64)


def _encode_cell(column: Column, value: Any) -> float:
    if value is None:
        return math.nan
    if isinstance(value, np.float32) and column.categories:
        value = float(str(value))
    encoded = encode_value(column, value)
    if encoded != encoded and column.categories and not is_missing(column, plain(value)):
        note(UnseenCategories(column.name, {plain(value): 1}))
    return encoded


def _encode_other_row(schema: Schema, row: Any, needed: Sequence[int] | None) -> Array:
    if hasattr(row, "_asdict"):
        return encode_row(schema, row._asdict(), needed)
    if isinstance(row, str) or not hasattr(row, "__len__"):
        raise TreewrightError(f"A row must be a dict, or a sequence in column order, not {row!r:.40}.")
    if len(getattr(row, "shape", ())) == 1:
        # A row of a pandas frame has the column names as its index.
        named = hasattr(row, "iloc") and any(isinstance(key, str) for key in row.index)
        cells = list(row.to_numpy() if str(getattr(row, "dtype", "")).lower() == "float32" else row)
        return encode_row(schema, dict(zip(row.index, cells, strict=True)) if named else cells, needed)
    values = encode(schema, row, needed)
    if len(values) != 1:
        raise TreewrightError(f"One row is needed here, but there are {len(values)}. For many rows, use predict.")
    return values[0].astype(np.float64)
