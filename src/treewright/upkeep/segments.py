"""A tree's leaves, or a list's rules, as segments of the rows: each with its size, rate and lift, then and now."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.encoding import encode
from treewright.data.grouping import group_column
from treewright.data.make_table import table_for
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.data.targets import row_weights
from treewright.evaluation.holding_out import dependence_of
from treewright.evaluation.intervals import student, wilson
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.conditions import Condition, admits_known
from treewright.model.feed_check import note_broken_columns
from treewright.model.leaves import LeafStatistics
from treewright.model.predict.routing import Arrivals
from treewright.model.rules import RuleSet
from treewright.model.tree import Tree
from treewright.views.captions import summary
from treewright.views.phrases import describe_conditions, describe_term
from treewright.views.rules import leaf_conditions, original

if TYPE_CHECKING:
    import polars as pl


class Segments(NamedTuple):
    """What a model knows of its segments, in the order of their numbers. What it does not know is NaN."""

    # None for a leaf that no row can reach.
    conditions: Sequence[tuple[Condition, ...] | None]
    scores: Array
    training: LeafStatistics


def segments(
    tree: Any, X: Any = None, y: Any = None, *, sample_weight: Any = None, positive: Any = None
) -> "pl.DataFrame":
    """Describe each leaf of a tree, or each rule of a list, in one row of a frame, numbered as `apply` numbers them.

    The columns are the segment's `rule`, its training `rows`, its `rate` of the `positive` class or its `mean`, a 95%
    interval (`low` and `high`) and its `lift`. Passing `X` adds `rows_now` and `share_now` for those rows, and passing
    `y` as well adds their other figures.
    """
    model = segmented(as_model(tree))
    if X is None and (y is not None or sample_weight is not None):
        raise TreewrightError("y and sample_weight belong to some rows. Pass those as X.")
    if X is None:
        return segment_frame(model, positive)
    if y is None:
        values = encode(model.schema, X, model.used_columns)
        table = Table(model.schema, values, np.zeros(len(values)), row_weights(sample_weight, len(values)))
    else:
        table = table_for(model.schema, X, y, sample_weight, model.used_columns)
    note_broken_columns(model, table.values)
    return segment_frame(model, positive, table, labelled=y is not None)


def has_segments(model: Model) -> bool:
    model = original(model)
    return model.is_rule_list or (model.kind == "tree" and not model.adds_terms)


def segmented(model: Model) -> Model:
    """The model, if it puts each row in one segment."""
    if not has_segments(model):
        raise TreewrightError(
            f"Segments are the leaves of one tree or the rules of a list, and this is {summary(model)}."
            " Fit one tree, or shrink this model to one."
        )
    return original(model)


def segment_frame(
    model: Model, positive: Any = None, table: Table | None = None, labelled: bool = True, training: Table | None = None
) -> "pl.DataFrame":
    """`segments` for encoded rows. Unless `labelled`, the table's target means nothing.

    `training` is the model's own table, which shows how far the rows of one group resemble each other.
    """
    import polars as pl

    schema, known, code = model.schema, segments_of(model), model.positive_class(positive)
    columns: dict[str, Any] = {
        "segment": np.arange(1, len(known.scores) + 1),
        "rule": rules_in_words(model, known, None if table is None else table.values),
    }
    answers = model.decide(known.scores) if schema.is_classification else None
    spoken = answers if code is None else np.full(len(known.scores), code)
    columns |= _figures(known.training, _training_sizes(model, known, training, spoken), spoken)
    is_known = ~np.isnan(known.scores[:, 0])
    if answers is None or spoken is None:
        columns["prediction"] = known.scores[:, 0]
    else:
        labels = schema.target.categories
        columns["prediction"] = [labels[at] if sure else None for at, sure in zip(answers, is_known, strict=True)]
        columns["probability"] = known.scores[np.arange(len(spoken)), spoken]
    if table is not None:
        columns |= {f"{name}_now": column for name, column in _now(model, table, labelled, spoken).items()}
    return pl.DataFrame(columns, nan_to_null=True)


def segments_of(model: Model) -> Segments:
    if isinstance(model, Tree):
        nodes = np.flatnonzero(model.is_leaf)
        order = model.segment[nodes].argsort()
        paths, leaves = dict(leaf_conditions(model.numbered)), model.leaves.take(order)
        if not model.schema.is_classification:
            leaves = leaves.with_values(model.target_means[nodes[order], np.newaxis])
        return Segments([paths.get(leaf) for leaf in order.tolist()], model.value_at(nodes[order]), leaves)
    assert isinstance(model, RuleSet)
    unknown = (math.nan,) * model.schema.n_outputs
    rules = [(rule.conditions, rule.value, rule.counts) for rule in model.rules]
    rules += [((), unknown, ())] if model.fallback else []
    scores = np.array([value for _, value, _ in rules])
    counts = np.array([counts if len(counts) == len(unknown) else unknown for _, _, counts in rules])
    return Segments([conditions for conditions, _, _ in rules], scores, LeafStatistics(counts, scores))


def rules_in_words(model: Model, known: Segments, values: Array | None = None) -> list[str]:
    """Each segment's rule. It is silent on missing values of a column that has none, in training or in `values`."""
    write = rule_writer(model.schema, complete_columns(model, values))
    unconditional = "all rows" if len(known.conditions) == 1 else "otherwise"
    return ["no row" if path is None else write(path) if path else unconditional for path in known.conditions]


def complete_columns(model: Model, values: Array | None = None) -> set[int]:
    """The tested columns in which no value is known to have been missing."""
    summaries, names = model.provenance.summaries, model.schema.names
    return {
        index
        for index in model.used_columns
        if not (names[index] in summaries and summaries[names[index]].missing)
        and (values is None or not np.isnan(values[:, index]).any())
    }


def rule_writer(schema: Schema, complete: Collection[int]) -> Callable[[Sequence[Condition]], str]:
    """A function that puts conditions in words. The leaves of a tree share most of theirs, so each is worded once."""

    def plain(condition: Condition) -> Condition:
        is_complete = all(column in complete for column in condition.columns)
        return replace(condition, missing=0.0) if is_complete and admits_known(schema, condition) else condition

    term = cache(lambda condition: describe_term(schema, plain(condition), words=True))

    def write(conditions: Sequence[Condition]) -> str:
        if len(conditions) > 1:
            return " AND ".join(map(term, conditions))
        return describe_conditions(schema, map(plain, conditions), words=True)

    return write


def arrivals_by_segment(model: Model, values: Array) -> Arrivals:
    """Segments are counted from 0 here. A tree that shared its training rows among leaves shares these too."""
    if isinstance(model, Tree) and model.spreads:
        rows, nodes, shares = model.arrivals(values)
        return Arrivals(rows, model.segment[nodes] - 1, shares)
    return Arrivals(np.arange(len(values)), model.segments_of(values) - 1, np.ones(len(values)))


def count_segments(model: Model) -> int:
    return len(model.rules) + bool(model.fallback) if isinstance(model, RuleSet) else model.members[0][0].n_leaves


def _now(model: Model, table: Table, labelled: bool, spoken: Array | None) -> dict[str, Array]:
    rows, places, shares = arrivals = arrivals_by_segment(model, table.values)
    weights, n_segments = table.weights[rows] * shares, count_segments(model)
    totals = np.bincount(places, weights, n_segments)
    sizes = {"rows": totals, "share": _ratio(totals, totals.sum())}
    if not labelled:
        return sizes
    counted = LeafStatistics.of_rows(table, rows, places, weights, n_segments)
    return _figures(counted, _effective_sizes(table, arrivals, n_segments, spoken), spoken, totals)


def _training_sizes(model: Model, known: Segments, training: Table | None, spoken: Array | None) -> Array:
    """NaN for grouped rows that are not at hand, since the leaves do not record which rows were related."""
    if training is not None and (training.groups is not None or not group_column(model.schema)):
        return _effective_sizes(training, arrivals_by_segment(model, training.values), len(known.scores), spoken)
    if group_column(model.schema):
        return np.full(len(known.scores), np.nan)
    record = model.provenance.training
    return known.training.totals * (record.n_rows / record.weight if record and record.weight else 1.0)


def _effective_sizes(table: Table, arrivals: Arrivals, n_segments: int, spoken: Array | None) -> Array:
    """For each segment, the number of equal, independent rows that would give its rate or mean as precisely."""
    (rows, places, shares), (units, count_weight) = arrivals, dependence_of(table)
    weights = table.weights[rows] * shares

    def total(amounts: Array, at: Array = places) -> Array:
        return np.bincount(at, amounts, n_segments)

    totals = total(weights)
    by_rows = totals / count_weight if count_weight else _ratio(totals**2, total(weights * table.weights[rows]))
    if units is None:
        return by_rows
    outcomes = table.target[rows] if spoken is None else table.target[rows] == spoken[places]
    residuals = outcomes - _ratio(total(weights * outcomes), totals)[places]
    # A cluster is the rows of one group, or the copies of one row, in one segment.
    keys, clusters = np.unique(units[rows].astype(np.int64) * n_segments + places, return_inverse=True)
    n_clusters = _ratio(totals**2, total(np.bincount(clusters, weights) ** 2, keys % n_segments))
    of_row = _ratio(total(weights * residuals**2), totals)
    of_mean = _ratio(total(np.bincount(clusters, weights * residuals) ** 2, keys % n_segments), totals**2)
    # As in `Sample.bounded`, one more cluster is imagined to differ, so that a pure segment has an interval too.
    imagined = (of_row if spoken is None else 1) / n_clusters
    return np.fmin(by_rows, _ratio(of_row + imagined, of_mean + imagined / n_clusters))


def _figures(leaves: LeafStatistics, sizes: Array, spoken: Array | None, rows: Array | None = None) -> dict[str, Array]:
    """`spoken` is the class of each segment's rate. `rows` also counts those of a class that the model lacks."""
    rows = leaves.totals if rows is None else rows
    whole = np.nansum(rows)
    if spoken is not None:
        name, value = "rate", _ratio(leaves.count_matrix.at(spoken), rows)
        overall = _ratio(np.nansum(leaves.counts, axis=0)[spoken], whole)
        bounds = [
            wilson(min(rate, 1.0), size) if size > 0 else (math.nan, math.nan)
            for rate, size in zip(value.tolist(), sizes.tolist(), strict=True)
        ]
        low, high = np.array(bounds).T
    else:
        assert leaves.values is not None
        name, value = "mean", np.where(rows > 0, leaves.values[:, 0], np.nan)
        mean = _ratio(np.nansum(value * rows), whole)
        # A ratio of means says nothing where they may be of either sign.
        overall = np.full(len(rows), mean if not (value < 0).any() else np.nan)
        variance = np.full(len(rows), np.nan) if leaves.variance is None else leaves.variance
        factors = [student(size - 1) / math.sqrt(size - 1) if size >= 2 else math.nan for size in sizes.tolist()]
        half = np.sqrt(variance) * factors
        low, high = value - half, value + half
    figures = {"rows": rows, "share": _ratio(rows, whole), name: value, "low": low, "high": high}
    figures["lift"] = _ratio(value, overall)
    if leaves.quantiles is not None:
        figures["range_low"], figures["range_high"] = leaves.quantiles.T
    return figures


def _ratio(top: Any, bottom: Any) -> Array:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(np.asarray(bottom) > 0, bottom, np.nan))
