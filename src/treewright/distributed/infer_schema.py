"""One schema for all partitions. Workers tally their columns, and the rules of a local fit are applied to the sums."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.cells import encode_values
from treewright.data.columns import refuse_infinity
from treewright.data.make_table import (
    check_shape,
    infer_columns,
    may_be_identifier,
    note_if_in_table,
    report_unlabelled,
    table_for,
)
from treewright.data.schema import Column, Schema
from treewright.data.sources import Source, choose_columns, source_of
from treewright.data.targets import NO_WEIGHT, REGRESSION, class_factors, infer_target, read_weights, target_series
from treewright.data.values import plain
from treewright.data.vectors import Numbers, Vector
from treewright.distributed.cluster import Delayed, current_client, results, shared, task
from treewright.distributed.partitions import Partition, placing_errors
from treewright.distributed.tallies import Tally
from treewright.learners.base import ClassWeighted

_MERGED_AT_ONCE = 8


class _Counts(NamedTuple):
    """About a run of partitions."""

    columns: list[Tally]
    target: Tally
    weight_of_labels: Tally
    # For each partition: its rows, those with a positive weight, and those that also have a target.
    sizes: list[tuple[int, int, int]]
    weight: float


@dataclass(frozen=True)
class InferredSchema:
    schema: Schema
    class_weight: Array | None
    # Words that mean a missing target, as NA does among numbers.
    absent: frozenset[str]
    # For each partition: its rows, and those to learn from.
    n_given: Array
    n_kept: Array
    weight: float

    def encode(self, partition: Partition, index: int) -> tuple[Array, Array, Array]:
        """The values, target and weights of the rows to learn from, for a partition that has some."""
        rows, weights, _ = _kept_rows(partition, self.absent)
        X, y = (data if len(rows) == len(data) else data.iloc[rows] for data in partition[:2])
        with placing_errors(self.n_given[:index].sum() + rows):
            table = table_for(self.schema, X, y, weights[rows])
            refuse_infinity(table.values, list(self.schema.names), None)
        if len(table) != self.n_kept[index] or (self.schema.is_classification and (table.target < 0).any()):
            raise TreewrightError("The Dask data gave other rows when it was read again. Call its persist() first.")
        return table.values, table.target, table.weights


def infer_schema(learner: ClassWeighted, goal: str, partitions: list[Delayed], empty: Partition) -> InferredSchema:
    """`empty` has the columns of every partition, and no rows."""
    source, name = source_of(empty.X), target_series(empty.y, 0)[0]
    wanted = learner.table_settings()
    if any(wanted[role] is not None and wanted[role] is not False for role in ("group", "time")):
        raise TreewrightError(
            "A forest on Dask data takes no group or time. Drop that setting and the group column, or call compute()"
            " and fit locally."
        )
    categorical = choose_columns(source.names, wanted["categorical_features"])
    counts = _count_partitions(partitions, _PartitionCounter(source.names, name, goal, categorical))
    source.n_rows, n_weighted, _ = np.sum(counts.sizes, axis=0).tolist()
    check_shape(source)
    if not n_weighted:
        raise TreewrightError(NO_WEIGHT)
    if name == getattr(empty.y, "name", None):
        note_if_in_table(name, source)

    with placing_errors():
        labels = counts.target.vector()
        target, encoded = infer_target(source, name, labels, goal, None)
    unread = map(plain, labels.take(np.flatnonzero(np.isnan(encoded))).coded().distinct)
    absent = frozenset(label.lower() for label in unread if isinstance(label, str))
    if absent:
        # Only now is it known that these rows have no target, and so no say in the schema.
        counts = _count_partitions(partitions, _PartitionCounter(source.names, name, goal, categorical, absent))
    n_given, _, n_kept = np.transpose(counts.sizes)
    if n_unlabelled := int(n_weighted - n_kept.sum()):
        report_unlabelled(name, n_unlabelled, n_weighted)

    tallied = Source(source.names, source.n_rows, lambda position: counts.columns[position].vector(), source.named)
    with placing_errors():
        seek_identifiers = not wanted["keep_identifiers"]
        columns, left_out = infer_columns(tallied, None, categorical, seek_identifiers, may_group=False)
    factors = None
    if wanted["class_weight"] is not None:
        factors = class_factors(wanted["class_weight"], target, _class_totals(target, counts.weight_of_labels))
    schema = Schema(tuple(columns.values()), target, left_out, source.named)
    return InferredSchema(schema, factors, absent, n_given, n_kept, counts.weight)


def _class_totals(target: Column, weights: Tally) -> Array:
    totals = np.zeros(len(target.categories))
    codes = encode_values(target, list(map(plain, weights.counts))) if target.categories else []
    for code, weight in zip(codes, weights.counts.values(), strict=False):
        if not math.isnan(code):
            totals[int(code)] += weight
    return totals


def _kept_rows(partition: Partition, absent: frozenset[str]) -> tuple[Array, Array, Vector]:
    """The rows with a target and a positive weight; and every row's weight and label."""
    n_rows = len(partition.X)
    with placing_errors():
        weights = np.ones(n_rows) if partition.weights is None else read_weights(partition.weights, n_rows)
    labels = target_series(partition.y, n_rows)[1]
    if isinstance(labels, Numbers):
        missing = np.isnan(labels.values)
    else:
        values = map(plain, labels.distinct)
        missing = labels.spread([v is None or (isinstance(v, str) and v.lower() in absent) for v in values], bool)
    return np.flatnonzero((weights > 0) & ~missing), weights, labels


@dataclass(frozen=True)
class _PartitionCounter:
    names: list[str]
    target: str
    goal: str
    categorical: set[int]
    absent: frozenset[str] = frozenset()

    def count(self, partition: Partition) -> _Counts:
        source, columns, nothing = source_of(partition.X), [], Tally({})
        if source.names != self.names:
            raise TreewrightError(
                "A partition's columns differ from those that the Dask DataFrame lists. Correct meta=."
            )
        rows, weights, labels = _kept_rows(partition, self.absent)
        sizes = [(source.n_rows, int(np.count_nonzero(weights)), len(rows))]
        if not len(rows):
            return _Counts([nothing] * len(self.names), nothing, nothing, sizes, 0.0)
        for position, vector in enumerate(source.vectors(range(len(self.names)))):
            # Numbers among objects may be categories, if another partition has words.
            name = self.names[position]
            are_objects = partition.X.dtypes.iloc[position].kind == "O"
            every_value = are_objects or position in self.categorical or may_be_identifier(name)
            columns.append(_tally(vector if len(rows) == len(vector) else vector.take(rows), every_value))
        labels, weights, of_classes = labels.take(rows), weights[rows], self.goal != REGRESSION
        by_label = Tally.of(labels, weights) if of_classes else nothing
        return _Counts(columns, _tally(labels, of_classes), by_label, sizes, float(weights.sum()))

    def merge(self, *parts: _Counts) -> _Counts:
        columns, targets, by_label, sizes, weights = zip(*parts, strict=True)
        return _Counts(
            [Tally.merged(name, tallies) for name, *tallies in zip(self.names, *columns, strict=True)],
            Tally.merged(self.target, targets),
            Tally.merged(self.target, by_label),
            [size for run in sizes for size in run],
            sum(weights),
        )


def _tally(vector: Vector, every_value: bool) -> Tally:
    return Tally.of_numbers(vector) if isinstance(vector, Numbers) and not every_value else Tally.of(vector)


def _count_partitions(partitions: list[Delayed], counter: _PartitionCounter) -> _Counts:
    node = shared(counter)
    runs = [task(_PartitionCounter.count, node, partition) for partition in partitions]
    while len(runs) > 1:
        starts = range(0, len(runs), _MERGED_AT_ONCE)
        runs = [task(_PartitionCounter.merge, node, *runs[start : start + _MERGED_AT_ONCE]) for start in starts]
    return results(current_client(), runs)[0]
