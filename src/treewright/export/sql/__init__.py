"""A model as one SELECT."""

from collections.abc import Sequence
from typing import Any

from treewright._runtime.errors import note
from treewright.export.sql.engines import DIALECTS, dialect_key
from treewright.export.sql.select import Outputs, select
from treewright.importers.any_model import as_model


def to_sql(
    model: Any,
    dialect: str = "sqlite",
    table: str | Sequence[str] = "data",
    *,
    proba: bool = False,
    keep: str | Sequence[str] = (),
    prediction: str = "prediction",
    segment: bool = False,
    reasons: int = 0,
    positive: Any = None,
) -> str:
    """Export a model as a SELECT statement that returns a prediction for each row of `table`.

    `dialect` is sqlite, duckdb, postgres, mysql, clickhouse, sqlserver, snowflake, bigquery or spark. `table` may be
    qualified, as "sales.customers" or ("sales", "customers").

    `prediction` names the result's column, and `keep` names columns to pass through, such as a key. `proba` adds a
    column `probability_LABEL` for each class. `segment` adds the leaf's number, as `apply` gives it. `reasons` adds
    that many columns `reason_1`, `reason_2` and so on, equal to those of `treewright.reasons` with the same `positive`.
    """
    engine, kept = DIALECTS[dialect_key(dialect)], tuple(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    query = select(as_model(model), engine, table, Outputs(kept, prediction, proba, segment, reasons, positive))
    if remark := engine.remark(query):
        note(remark)
    return query
