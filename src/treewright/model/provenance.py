"""What a model records of how it was made and of the rows that it has seen."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.row_hashes import row_digests, table_digest
from treewright.data.schema import Column, Schema
from treewright.data.table import Table
from treewright.model.row_sketch import MOST_ROWS, Hashed, RowSketch, Verdict, share_to_sample
from treewright.model.summaries import ColumnSummary, summarise

STEPS = ("pruned", "shrunk", "selected", "advised", "updated", "refitted", "edited")
# Up to this many cells are copied, and only described when that is first needed. Most fits never need it.
_CELLS_TO_DEFER = 1 << 19


@dataclass(frozen=True, eq=False)
class TableRecord:
    """All that a model keeps of one table."""

    # The columns that were read and the target, as they were then. Advice may have widened the model's since.
    schema: Schema
    n_rows: int
    weight: float
    # `table_digest`, in hexadecimal.
    digest: str
    sketch: RowSketch
    # One for each column and then the target. Only kept of the table that the model was fitted on.
    summaries: tuple[ColumnSummary, ...] = ()

    @classmethod
    def of(cls, table: Table, summarised: bool = False) -> "TableRecord":
        return cls.of_parts(*_parts(table), summarised)

    @classmethod
    def of_parts(cls, hashed: Hashed, n_rows: int, weight: float, sample: Table, summarised: bool) -> "TableRecord":
        """For a table that need not be in memory, given `sample_of` it."""
        schema = sample.schema
        columns = zip((*schema.columns, schema.target), (*sample.values.T, sample.target), strict=True)
        summaries = tuple(summarise(*pair, sample.weights) for pair in columns) if summarised else ()
        sketch = RowSketch.of(hashed, n_rows, sample)
        return cls(schema, n_rows, float(f"{weight:.6g}"), f"{hashed.digest:016x}", sketch, summaries)

    def recognise(self, table: Table) -> Verdict:
        read = {name for at, name in enumerate(table.schema.names) if at not in table.unread}
        if not read.issuperset(self.schema.names):
            return Verdict.LACKING_COLUMNS
        hashed = Hashed.of(_under(table, self.schema), self.sketch.share)
        return Verdict.ALL if f"{hashed.digest:016x}" == self.digest else self.sketch.judge(hashed.hashes)


class Deferred:
    """A record that is made when first asked for. A pickle or a copy holds the record, and never the rows."""

    def __init__(self, source: TableRecord | Callable[[], TableRecord], rows: tuple[int, Table] | None = None) -> None:
        """`rows` are the table's length and the table or a sample of it, from which a column is summarised sooner."""
        self._source, self._rows = source, rows

    @classmethod
    def of(cls, table: Table, summarised: bool = False, n_jobs: int | None = 1) -> "Deferred":
        if table.values.size <= _CELLS_TO_DEFER:
            # The table may be the user's own memory.
            arrays = table.values.copy("K"), table.target.copy(), table.weights.copy()
            copy = Table(table.schema, *arrays, unread=table.unread)
            return cls(partial(TableRecord.of, copy, summarised), (len(copy), copy))
        parts = _parts(table, n_jobs)
        record = partial(TableRecord.of_parts, *parts, summarised)
        is_light = len(table) > MOST_ROWS and parts[-1].values.size <= _CELLS_TO_DEFER
        return cls(record, (len(table), parts[-1])) if is_light else cls(record())

    def get(self) -> TableRecord:
        source = self._source
        self._source = record = source if isinstance(source, TableRecord) else source()
        self._rows = None
        return record

    def summaries_of(self, names: Collection[str]) -> tuple[int, dict[str, tuple[Column, ColumnSummary]]]:
        """The number of rows, and those of these columns that were read, each with its summary."""
        if (rows := self._rows) is None:
            record = self.get()
            pairs = zip(record.schema.columns, record.summaries, strict=False)
            return record.n_rows, {column.name: (column, summary) for column, summary in pairs if column.name in names}
        sample = sample_of(rows[1])
        return rows[0], {
            column.name: (column, summarise(column, sample.values[:, at], sample.weights))
            for at, column in enumerate(sample.schema.columns)
            if column.name in names and at not in sample.unread
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self.get(),)


@dataclass(frozen=True, eq=False, repr=False)
class Provenance:
    """How a model was made. An imported model, or one from a file of format 1, has an unknown learner and no rows."""

    # The learner's name on the command line.
    learner: str = "unknown"
    # As JSON data, from which `learners.recording` makes the learner again. None where that cannot be done.
    settings: dict[str, Any] | None = None
    # What was done to the model after it was fitted, in order. Each is one of `STEPS`.
    steps: tuple[str, ...] = ()
    fitted: Deferred | None = None
    # The tables that it was pruned, tuned or shrunk on.
    tuned: tuple[Deferred, ...] = ()
    # All that a file of format 1 may hold: the `TableRecord.digest` of the training table.
    digest: str = ""

    def __repr__(self) -> str:
        return f"Provenance(learner={self.learner!r}, steps={self.steps})"

    @property
    def training(self) -> TableRecord | None:
        """The record of the table that the model was fitted on."""
        return self.fitted.get() if self.fitted else None

    @cached_property
    def summaries(self) -> dict[str, ColumnSummary]:
        """How each training column, and the target, was spread. Empty where that is unknown."""
        if (record := self.training) is None:
            return {}
        return dict(zip((*record.schema.names, record.schema.target.name), record.summaries, strict=False))

    def summaries_of(self, names: Collection[str]) -> tuple[int, dict[str, tuple[Column, ColumnSummary]]]:
        """`Deferred.summaries_of` the training table, which spares hashing its rows."""
        return self.fitted.summaries_of(set(names)) if self.fitted else (0, {})

    def refitted(self, table: Table) -> "Provenance":
        """For a model whose leaves now describe this table. It has still seen the earlier ones."""
        earlier = (*self.tuned, self.fitted) if self.fitted else self.tuned
        return replace(self.after("refitted"), fitted=Deferred.of(table, summarised=True), tuned=earlier)

    def after(self, step: str, table: Table | None = None) -> "Provenance":
        """The provenance of a model made from this one by one of `STEPS`, which may have looked at a table."""
        tuned = (*self.tuned, Deferred.of(table)) if table is not None and len(table) else self.tuned
        return replace(self, steps=(*self.steps, step), tuned=tuned)

    def recognise(self, table: Table) -> Verdict:
        """Whether the model has seen these rows. They are only new if they are new to every table that it saw."""
        if (record := self.training) is not None:
            verdict = record.recognise(table)
        else:
            is_same = self.digest and self.digest == f"{table_digest(row_digests(table)):016x}"
            verdict = Verdict.ALL if is_same else Verdict.UNKNOWN
        if verdict.is_seen:
            return verdict
        verdicts = [verdict, *(tuned.get().recognise(table) for tuned in self.tuned)]
        if any(one.is_seen for one in verdicts):
            return Verdict.SEEN
        return next((one for one in verdicts if one.is_unsure), Verdict.NEW)


UNKNOWN = Provenance()


def pooled(provenances: Sequence[Provenance]) -> Provenance:
    """For a model put together from others, which has seen whatever any of them has."""
    if len(provenances) == 1:
        return provenances[0]
    records = [record for one in provenances for record in (one.fitted, *one.tuned) if record is not None]
    if all(one.fitted for one in provenances):
        return Provenance(fitted=records[0], tuned=tuple(records[1:]))
    return Provenance(tuned=tuple(records))


def sample_of(table: Table) -> Table:
    """Enough rows to describe the columns by."""
    if len(table) <= MOST_ROWS:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), MOST_ROWS, replace=False, shuffle=False)))


def _parts(table: Table, n_jobs: int | None = 1) -> tuple[Hashed, int, float, Table]:
    """What `TableRecord.of_parts` needs, from the columns that were read."""
    if table.unread:
        columns = tuple(column for at, column in enumerate(table.schema.columns) if at not in table.unread)
        table = _under(table, Schema(columns, table.schema.target))
    hashed = Hashed.of(table, share_to_sample(len(table)), n_jobs)
    return hashed, len(table), float(table.weights.sum()), sample_of(table)


def _under(table: Table, schema: Schema) -> Table:
    """The table under a schema of some of its columns, categories and classes."""
    own = table.schema
    if (own.columns, own.target) == (schema.columns, schema.target):
        return table
    values, places = np.empty((len(table), len(schema.columns)), order="F"), {n: at for at, n in enumerate(own.names)}
    for index, column in enumerate(schema.columns):
        at = places[column.name]
        values[:, index] = _recoded(table.values[:, at], own.columns[at], column, np.nan)
    return Table(schema, values, _recoded(table.target, own.target, schema.target, -1), table.weights)


def _recoded(codes: Array, old: Column, new: Column, absent: float) -> Array:
    if old.categories == new.categories:
        return codes
    lookup = np.array([*(new.codes.get(label, absent) for label in old.categories), absent])
    return lookup[np.nan_to_num(codes, nan=-1).astype(np.intp)]
