"""From the user's X and y, or a file, to the table that learners read."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, note
from treewright._runtime.files import PathLike
from treewright.data.cells import CellError, encode_vector
from treewright.data.columns import SHORT_TABLE, UNIQUE_TEXT, fill_column, identifier_reason, refuse_infinity
from treewright.data.encoding import encode, refuse_repeated_names
from treewright.data.files import ReadOptions, naming_file, read_source
from treewright.data.grouping import (
    FEWEST_IDENTIFIERS,
    IGNORED_TIME,
    NAMED_GROUP,
    as_groups,
    as_times,
    choose_group,
    find_group,
    group_column,
    one_column,
)
from treewright.data.inference import parse_columns
from treewright.data.naming import may_name_a_counter, names_an_identifier, names_an_index
from treewright.data.schema import Column, Kind, LeftOut, Schema
from treewright.data.single_precision import are_single
from treewright.data.sources import Source, choose_columns, refuse_other_order, source_of
from treewright.data.table import Table
from treewright.data.targets import (
    CLASSIFICATION,
    as_lenient,
    class_factors,
    infer_target,
    row_weights,
    target_series,
    with_unweighted_classes,
)
from treewright.data.values import plain
from treewright.data.vectors import Coded, Vector


def make_table(
    X: Any,
    y: Any,
    *,
    task: str | None = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    categorical_features: Sequence[str | int] | None = None,
    keep_identifiers: bool = False,
    group: str | int | None = None,
    time: str | int | None = None,
    ignore_time: bool = False,
) -> Table:
    """Infer a schema from the rows that have a target and a positive weight, and encode them under it.

    The `group` column is no predictor. The `time` column is one, unless `ignore_time`.
    """
    source = source_of(X)
    check_shape(source)
    refuse_other_order(source, y=y, sample_weight=sample_weight)
    name, labels = target_series(y, source.n_rows)
    if name == getattr(y, "name", None):
        note_if_in_table(name, source)
    weights = row_weights(sample_weight, source.n_rows)
    rows = None if sample_weight is None or weights.all() else np.flatnonzero(weights)
    target_column, target = infer_target(source, name, labels, task, rows)
    if rows is not None and target_column.categories:
        target_column, target = with_unweighted_classes(source, labels, rows, target_column, target)
    unlabelled = np.isnan(target)
    n_unlabelled = int(np.count_nonzero(unlabelled))
    if n_unlabelled:
        report_unlabelled(name, n_unlabelled, len(target))
        rows, target = np.flatnonzero(~unlabelled) if rows is None else rows[~unlabelled], target[~unlabelled]
    categorical = choose_columns(source.names, categorical_features)
    group_at, time_at = one_column(source.names, group, "group"), one_column(source.names, time, "time")
    roles = {time_at if ignore_time else None: IGNORED_TIME, group_at: NAMED_GROUP}
    set_aside = {position: reason for position, reason in roles.items() if position is not None}
    columns, left_out, values = _features(source, rows, categorical, keep_identifiers, set_aside)
    table = Table(
        _with_form_of(source, Schema(columns, target_column, left_out, source.named), values),
        values,
        target.astype(np.int32) if target_column.categories else target,
        weights if rows is None else weights[rows],
        None,
        n_unlabelled,
    )
    if grouping := group_column(table.schema):
        table = replace(table, groups=_groups(source, grouping.position, rows))
    if time_at is not None:
        table = replace(table, times=_times(table, source, time_at, rows))
    if class_weight is None:
        return table
    totals = table.class_totals() if target_column.categories else np.empty(0)
    return replace(table, class_weight=class_factors(class_weight, target_column, totals))


def _with_form_of(source: Source, schema: Schema, values: Array) -> Schema:
    """With what later rows must be read by, beyond what each column has shown for itself."""
    singles = are_single(values).tolist()
    if not (source.missing or source.delimiter or any(singles)):
        return schema
    columns = [
        replace(column, single=True) if is_single and not column.single else column
        for column, is_single in zip(schema.columns, singles, strict=True)
    ]
    *columns, target = (
        replace(column, missing=(*source.missing, *column.missing)) if source.missing else column
        for column in (*columns, schema.target)
    )
    knows_mark = source.decimal or source.decimal_hint or any(column.decimal == "," for column in columns)
    return replace(schema, columns=tuple(columns), target=target, delimiter=source.delimiter if knows_mark else "")


def _groups(source: Source, position: int, rows: Array | None) -> Array:
    groups = as_groups(source.vector(position))
    return groups if rows is None else groups[rows]


def _times(table: Table, source: Source, position: int, rows: Array | None) -> Array:
    name, schema = source.names[position], table.schema
    if position in schema.positions:
        index = schema.positions.index(position)
        column, cells = schema.columns[index], table.values[:, index]
    else:
        values = np.empty((len(table), 1))
        column, cells = infer_columns(source.select([position]), rows, set(), False, values)[0][0], values[:, 0]
    n_missing = int(np.count_nonzero(np.isnan(cells)))
    if column.is_nominal or n_missing == len(cells) or np.fmin.reduce(cells) == np.fmax.reduce(cells):
        problem = "was read as categories" if column.is_nominal else "has fewer than two different values"
        raise TreewrightError(f"The time {name!r} {problem}. Name a column of dates or numbers that orders the rows.")
    if n_missing:
        note(f"The time {name!r} is missing in {n_missing:,} row{'s' * (n_missing > 1)}, counted as the earliest.")
    return as_times(cells)


def check_shape(source: Source) -> None:
    if not source.names:
        raise TreewrightError(f"X has 0 feature(s) (shape=({source.n_rows}, 0)) while a minimum of 1 is required.")
    if not source.n_rows:
        raise TreewrightError("There are no rows to learn from.")
    if source.named:
        refuse_repeated_names(source.names)


def note_if_in_table(target: str, source: Source) -> None:
    if target in source.names:
        note(f"X has a column named {target!r}, like the target. If it is the target, leave it out of X.")


def report_unlabelled(target: str, n_unlabelled: int, n_rows: int) -> None:
    if n_unlabelled == n_rows:
        raise TreewrightError(f"No row has a value for the target {target!r}. Check that it is the right column.")
    note(f"Left out {n_unlabelled:,} row{'s' * (n_unlabelled > 1)} with no value for the target {target!r}.")


def may_be_identifier(name: str) -> bool:
    """Whether a column of numbers could be one, going by its name."""
    return names_an_index(name) or names_an_identifier(name) or may_name_a_counter(name, False)


def _features(
    source: Source, rows: Array | None, categorical: set[int], keep_identifiers: bool, set_aside: dict[int, str]
) -> tuple[tuple[Column, ...], tuple[LeftOut, ...], Array]:
    names, n_rows = source.names, source.n_rows if rows is None else len(rows)
    seek_identifiers = not keep_identifiers
    if source.matrix is not None and rows is None and not categorical and not set_aside:
        named = enumerate(names if seek_identifiers and source.named else ())
        suspects = [position for position, name in named if may_be_identifier(name)]
        if not any(identifier_reason(names[position], source.vector(position)) for position in suspects):
            refuse_infinity(source.matrix, names, None)
            is_single = source.matrix.dtype == np.float32
            return tuple(Column(name, single=is_single) for name in names), (), source.matrix

    values = np.empty((n_rows, len(names)), order="F")
    found, left_out = infer_columns(source, rows, categorical, seek_identifiers, values, set_aside)
    if left_out:
        first = min(found)
        for index, position in enumerate(found, first):
            if index != position:
                values[:, index] = values[:, position]
        values = values[:, first : first + len(found)]
    columns = tuple(found.values())
    if not all(column.categories for column in columns):
        refuse_infinity(values, [column.name for column in columns], rows)
    return columns, left_out, values


def infer_columns(
    source: Source,
    rows: Array | None,
    categorical: set[int],
    seek_identifiers: bool,
    values: Array | None = None,
    set_aside: dict[int, str] | None = None,
    may_group: bool = True,
) -> tuple[dict[int, Column], tuple[LeftOut, ...]]:
    """The columns to keep, by position, and those to leave out. `values` gets each kept one, encoded, in its place.

    `set_aside` gives the reason for each column that the user has left out.
    """
    found: dict[int, Column] = {}
    set_aside = set_aside or {}
    declared = categorical | set_aside.keys()
    known = enumerate(source.names if seek_identifiers and source.unique_text and rows is None else ())
    unique = [position for position, name in known if name in source.unique_text and position not in declared]
    left_out = [LeftOut(source.names[position], position, UNIQUE_TEXT) for position in unique]

    def settle(parsed: tuple[int, Vector]) -> tuple[int, Column | LeftOut]:
        position, vector = parsed
        name = source.names[position]
        if seek_identifiers and position not in categorical and (reason := identifier_reason(name, vector)):
            return position, LeftOut(name, position, reason)
        try:
            return position, fill_column(name, vector, np.empty(len(vector)) if values is None else values[:, position])
        except CellError as error:
            raise error.located(vector, rows) from None

    parsed = (pair for pair in parse_columns(source, declared, rows, unique) if pair[0] not in set_aside)
    for position, column in source.mapped(settle, parsed):
        if isinstance(column, LeftOut):
            left_out.append(column)
        else:
            found[position] = column
    if not found and left_out and source.n_rows <= SHORT_TABLE:
        # A short table with nothing but a counter is an exercise.
        return infer_columns(source, rows, categorical, False, values, set_aside, may_group)
    left_out.sort(key=lambda column: column.position)
    left_out += [LeftOut(source.names[position], position, reason) for position, reason in set_aside.items()]
    left_out = choose_group(source, left_out) if may_group else left_out
    if identifiers := [column for column in left_out if column.position not in set_aside]:
        _report_identifiers(identifiers, nothing_kept=not found)
    if not found:
        raise TreewrightError(f"Nothing is left to learn from: {left_out[0].name!r} is {left_out[0].reason}.")
    if not source.typed and any(column.decimal == "," for column in found.values()):
        # A column of whole numbers shows no mark, but later files will write it as its neighbours are written.
        found = {
            p: replace(column, decimal=",") if column.kind is Kind.NUMBER else column for p, column in found.items()
        }
    return dict(sorted(found.items())), tuple(sorted(left_out, key=lambda column: column.position))


def _report_identifiers(left_out: list[LeftOut], nothing_kept: bool) -> None:
    remedy = "To keep it, use --keep-identifiers (keep_identifiers=True in Python)."
    if nothing_kept:
        raise TreewrightError(f"Nothing is left to learn from: {left_out[0].name!r} is {left_out[0].reason}. {remedy}")
    for column in left_out:
        note(f"Left out {column.name!r} as {column.reason}. {remedy}")


def table_for(
    schema: Schema,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    needed: Sequence[int] | None = None,
    strict: bool = True,
    group: str | int | None = None,
) -> Table:
    """Rows encoded under an existing schema, less those with no target or weight.

    An unknown label is target -1. If `strict`, a table in which every label is unknown is refused. Rows are grouped
    by the column `group`, or else by the schema's own if X has it.
    """
    values, source = encode(schema, X, needed), source_of(X)
    refuse_other_order(source, y=y, sample_weight=sample_weight)
    group_at = find_group(schema, source, group)
    weights = row_weights(sample_weight, len(values))
    labels, target = target_series(y, len(values))[1], np.empty(len(values))
    try:
        unseen = encode_vector(as_lenient(schema.target), labels, target)
    except CellError as error:
        raise error.located(labels) from None
    if unseen:
        coded = labels.coded()
        target[coded.spread([plain(label) in unseen for label in coded.distinct], bool)] = -1
    present, unlabelled = weights > 0, np.isnan(target)
    refuse_infinity(np.where(present, target, 0)[:, np.newaxis], [schema.target.name], None)
    kept = present & ~unlabelled
    if not kept.all():
        values, target, weights = values[kept], target[kept], weights[kept]
    target = target.astype(np.int32) if schema.is_classification else target
    if strict and unseen and len(target) and target.max() < 0:
        classes = ", ".join(map(repr, schema.target.categories[:5]))
        raise TreewrightError(f"No row has one of the model's classes ({classes}). Give the labels it was fitted on.")
    groups = None if group_at is None else _groups(source, group_at, kept)
    return Table(schema, values, target, weights, None, int(np.count_nonzero(present & unlabelled)), groups)


def validation_table(table: Table, X: Any, y: Any) -> Table:
    """Further rows for a learner of `table`."""
    return table_for(table.schema, X, y, needed=filled_columns(table))


def filled_columns(table: Table) -> list[int]:
    """Those with some value. An empty column has no kind, so further rows may hold anything there."""
    return np.flatnonzero(~np.isnan(table.values).all(axis=0)).tolist()


def table_from_file(
    path: PathLike,
    target: str | None = None,
    *,
    weight: str | None = None,
    ignore: Sequence[str] = (),
    task: str | None = None,
    class_weight: Any = None,
    categorical_features: Sequence[str | int] | None = None,
    keep_identifiers: bool = False,
    group: str | int | None = None,
    time: str | int | None = None,
    **options: Any,
) -> Table:
    """`make_table` of a file, without a frame in between. The target defaults to the last column."""

    def possible_targets(names: list[str]) -> Collection[int]:
        if target in names:
            return [names.index(target)]
        last_is_plain = (
            target is None
            and not ignore
            and not weight
            and not group
            and not time
            and not names[-1].startswith("Unnamed: ")
        )
        return [len(names) - 1] if last_is_plain else range(len(names))

    with naming_file(path):
        whole = read_source(path, ReadOptions(**options), categorical_features, possible_targets)
        names = whole.names
        ignored = choose_columns(names, ignore)
        weighing = choose_columns(names, weight)
        group_at, time_at = one_column(names, group, "group"), one_column(names, time, "time")
        roles = {group_at, time_at}
        features = [position for position in range(len(names)) if position not in (ignored - roles) | weighing]
        chosen = choose_columns(names, target) or set([position for position in features if position not in roles][-1:])
        if roles & (chosen | weighing):
            raise TreewrightError("Neither the target nor the weight can also be the group or the time.")
        if len(chosen) > 1 or len(weighing) > 1:
            raise TreewrightError("The target and the weight are one column each. Name only one.")
        features = [position for position in features if position not in chosen]
        if not features:
            raise TreewrightError("There is no column to learn from besides the target. Check --delimiter.")
        categorical = choose_columns(names, categorical_features)
        X = _keeping_roles(whole, roles).select(features)
        is_plain = not categorical and roles == {None}
        if is_plain and whole.take_matrix and (matrix := whole.take_matrix(features)) is not None:
            X = replace(X, matrix=matrix, cells=matrix.T.__getitem__)
        return make_table(
            X,
            whole.select(list(chosen)),
            task=task or (CLASSIFICATION if chosen & categorical else None),
            sample_weight=whole.select(list(weighing)) if weighing else None,
            class_weight=class_weight,
            categorical_features=[index for index, position in enumerate(features) if position in categorical],
            keep_identifiers=keep_identifiers,
            group=None if group_at is None else features.index(group_at),
            time=None if time_at is None else features.index(time_at),
            ignore_time=time_at in ignored,
        )


def _keeping_roles(source: Source, named: set[int | None]) -> Source:
    """A large file gives each column once, but one that may be the group or the time is needed twice."""
    kept: dict[int, Vector] = {}

    def cells(position: int) -> Any:
        if position in kept:
            return kept[position]
        given = source.cells(position)
        is_varied_text = isinstance(given, Coded) and len(given.distinct) >= FEWEST_IDENTIFIERS
        if is_varied_text or position in named or names_an_identifier(source.names[position]):
            kept[position] = given
        return given

    return replace(source, cells=cells)
