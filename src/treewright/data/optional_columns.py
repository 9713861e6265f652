"""Labelled rows for a model, which must have the columns that it tests and may have the others."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from treewright._runtime.errors import Note, TreewrightError
from treewright.data.make_table import table_for
from treewright.data.schema import Schema
from treewright.data.sources import source_of
from treewright.data.table import Table


def table_with_all(
    schema: Schema, needed: Sequence[int], X: Any, y: Any, sample_weight: Any = None, group: str | int | None = None
) -> Table:
    """The rows with the needed columns and the others that X has, if those can be read. The rest are `unread`.

    A model's own rows are recognised by all their columns, tested or not.
    """
    source, read = source_of(X), set(needed)
    given = {name.strip() for name in (source.names if source.named and schema.named else schema.names)}
    offered = read | {index for index, name in enumerate(schema.names) if name.strip() in given}
    table = table_for(schema, source, y, sample_weight, needed, group=group)
    if offered != read:
        with suppress(TreewrightError), warnings.catch_warnings(action="ignore", category=Note):
            wider = table_for(schema, source, y, sample_weight, sorted(offered), group=False)
            table, read = replace(table, values=wider.values), offered
    return replace(table, unread=tuple(index for index in range(len(schema.columns)) if index not in read))
