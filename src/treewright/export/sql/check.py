"""Checking a query in the user's own database, since only there do the columns' real types show."""

import datetime
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column, Kind
from treewright.export.sql.connections import address_of, connect
from treewright.export.sql.engines import DIALECTS, dialect_key
from treewright.export.sql.reading import thresholds_of, were_single
from treewright.export.sql.run import result_differences
from treewright.export.sql.select import Outputs, select
from treewright.importers.any_model import as_model

USUAL_ROWS = 100_000
# How each driver describes a column in single precision.
_SINGLE_TYPES = {"duckdb": "FLOAT", "postgres": "700", "mysql": "4"}


def check_sql(
    model: Any,
    connection: Any,
    dialect: str | None = None,
    table: str | Sequence[str] = "data",
    *,
    n_rows: int = USUAL_ROWS,
    **options: Any,
) -> int:
    """Check that the query from `to_sql` agrees with the model on the first `n_rows` of a database table.

    `connection` is an address such as "postgresql://user@host/database", or any open DB-API connection together with
    its `dialect`. `options` are passed to `to_sql`. Only a SELECT is sent. Returns the number of rows that were
    compared, and raises an error if any row differs.
    """
    model, address = as_model(model), address_of(connection) if isinstance(connection, str) else None
    if dialect is None and address is None:
        raise TreewrightError("Say which dialect the connection speaks, as in dialect='snowflake'.")
    key = address.dialect if address and dialect is None else dialect_key(str(dialect))
    if address and key != address.dialect:
        raise TreewrightError(f"The address is that of a {address.dialect} database, but the dialect is {key}.")
    if n_rows < 1:
        raise TreewrightError(f"At least one row must be checked, not {n_rows}.")
    tested = [model.schema.columns[index] for index in model.used_columns]
    keep = options.pop("keep", ())
    outputs = Outputs((keep,) if isinstance(keep, str) else tuple(keep), **options)
    query = select(model, DIALECTS[key], table, outputs, checked_rows=n_rows)
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(closing(connect(address))) if address else connection
            cursor = stack.enter_context(closing(opened.cursor()))
            cursor.execute(query)
            rows, types = cursor.fetchall(), [str(described[1]) for described in cursor.description]
        except TreewrightError:
            raise
        except Exception as error:  # Drivers share no class of errors.
            reason = address.without_password(str(error)) if address else str(error)
            reason = reason.strip().partition("\n")[0][:500]
            raise TreewrightError(f"{DIALECTS[key].title} failed: {reason}") from None
    if not len(rows):
        raise TreewrightError("There are no rows to check the export on. Name a table with rows.")
    X, thresholds = {}, thresholds_of(model)
    for place, (index, column) in enumerate(zip(model.used_columns, tested, strict=True)):
        X[column.name] = [_plain(column, row[place]) for row in rows]
        if types[place] == _SINGLE_TYPES.get(key):
            # Some drivers widen these, and others give what the engine prints.
            singles = np.array(X[column.name], np.float32)
            X[column.name] = (
                (singles if were_single(thresholds[index], column) else singles.astype(str)).astype(float).tolist()
            )
    results = [row[len(tested) :] for row in rows]
    if found := result_differences(model, X or np.zeros((len(rows), model.schema.n_inputs)), results, outputs):
        n_wrong = len({difference.row for difference in found})
        cells = ", ".join(f"{name} = {column[found[0].row]!r}" for name, column in X.items())
        raise TreewrightError(
            f"{found[0]} That row has {cells}. Rows that differ: {n_wrong:,} of {len(rows):,}."
            " Cast the columns in a view to the types that the model was fitted on."
        )
    return len(rows)


def _plain(column: Column, cell: Any) -> Any:
    """What a driver's value stands for."""
    if isinstance(cell, datetime.timedelta) and column.kind is Kind.TIME:
        return (datetime.datetime.min + cell % datetime.timedelta(days=1)).time()
    # MySQL's single bits.
    return cell[0] if isinstance(cell, bytes) and cell in (b"\0", b"\1") else cell
