"""Every conjunction of categories and ranges that fits the examples so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.concepts import queries
from treewright.concepts.boundaries import Direction, Scale, directions_of, general_boundary, nearest, reaches_past
from treewright.concepts.examples import ContradictionError, Examples
from treewright.data.encoding import encode
from treewright.data.schema import Column, Schema
from treewright.data.sources import source_of
from treewright.data.targets import target_series
from treewright.data.values import plain
from treewright.model.conditions import Among, Condition, Interval, merge, value_before
from treewright.model.rules import Rule
from treewright.views.captions import counted
from treewright.views.phrases import describe_conditions, describe_test, format_name, format_value

_ANSWERS = np.array(["undecided", "yes", "no"], object)


@dataclass(frozen=True, repr=False)
class Hypothesis:
    """A conjunction. It prints in the syntax of rules."""

    schema: Schema = field(compare=False)
    conditions: tuple[Condition, ...]

    def as_tuple(self) -> tuple[Any, ...]:
        """One entry for each column, as textbooks write it: the category, the range as text, or "?"."""
        entries: list[Any] = ["?"] * len(self.schema.columns)
        for condition in self.conditions:
            column = condition.columns[0]
            if isinstance(condition, Among):
                entries[column] = self.schema.columns[column].categories[min(condition.codes)]
            else:
                entries[column] = describe_test(self.schema, condition)
        return tuple(entries)

    def covers(self, X: Any) -> Array:
        """Which rows of a table meet it."""
        columns = [condition.columns[0] for condition in self.conditions]
        return Rule(self.conditions, ()).degree(encode(self.schema, X, columns)) > 0

    def __str__(self) -> str:
        return describe_conditions(self.schema, self.conditions)

    def __repr__(self) -> str:
        return f"Hypothesis({str(self)!r})"


class Question(NamedTuple):
    """An example to ask about, and the share of the remaining hypotheses that say yes to it."""

    example: dict[str, Any]
    share: float
    # Its position among the candidates, from 0; None if it was made up.
    row: int | None
    text: str


class _State:
    """The boundaries for one set of examples."""

    def __init__(self, examples: Examples, max_general: int) -> None:
        self.examples, self.schema, self.max_general = examples, examples.schema, max_general
        self.positives, self.negatives = examples.values[examples.is_positive], examples.values[~examples.is_positive]
        self.directions = directions_of(self.schema, self.positives) if len(self.positives) else []
        self.scale = Scale(self.directions, self.negatives)
        self.distances = self.scale.distances(self.negatives)
        inside = ~self.distances.any(axis=1)
        if len(self.positives) and inside.any():
            raise self._contradiction(int(inside.argmax()))

    @cached_property
    def nearest(self) -> Array:
        return nearest(self.distances)

    @cached_property
    def general(self) -> tuple[Hypothesis, ...]:
        reaches = general_boundary(self.directions, self.nearest, self.max_general)
        order = np.lexsort(reaches.T[::-1]) if self.directions else [0]
        return tuple(Hypothesis(self.schema, self.scale.conditions(self.schema, reach)) for reach in reaches[order])

    def _contradiction(self, negative: int) -> ContradictionError:
        """The first negative inside the box, and a few positives whose own box already holds it."""
        row, needs = self.negatives[negative], []
        for x, column, values in zip(row, self.schema.columns, self.positives.T, strict=True):
            absent = np.isnan(values)
            if not column.is_nominal:
                needs += [absent | (values <= x), absent | (values >= x)]
            elif (same := absent | (values == x)).any():
                needs.append(same)
            else:
                needs += [values == values[0], values != values[0]]
        met, chosen = np.array(needs), []
        while len(met):
            chosen.append(int(met.sum(axis=0).argmax()))
            met = met[~met[:, chosen[-1]]]
        rows, is_positive = self.examples.rows, self.examples.is_positive
        at, others = int(rows[~is_positive][negative]), sorted(rows[is_positive][chosen].tolist())
        named = f"row {others[0]}" if len(others) == 1 else f"rows {', '.join(map(str, others[:-1]))} and {others[-1]}"
        return ContradictionError(
            f"Row {at} is negative, but every conjunction that covers positive {named} covers it too."
            " Correct a label, or allow alternatives with generalize.",
            (at, *others),
        )


class VersionSpace:
    """The conjunctions that fit a set of examples, found by candidate elimination.

    A hypothesis allows one value or any value in each category column, and a range in each other column.
    `VersionSpace(X, y)` is short for `VersionSpace().fit(X, y)`. `positive` is the label of the positive examples, if
    that is not yes, true or 1. Messages number the rows from 1, in the order given.
    """

    def __init__(
        self,
        X: Any = None,
        y: Any = None,
        *,
        positive: Any = None,
        categorical_features: Sequence[str | int] | None = None,
        max_general: int = 10_000,
    ) -> None:
        self.positive, self.categorical_features, self.max_general = positive, categorical_features, max_general
        self._given: list[tuple[Any, Any]] = []
        self._fitted: _State | None = None
        if X is not None:
            self.fit(X, y)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from these examples alone. If no conjunction fits them, the error names the conflicting rows."""
        source = source_of(X)
        self._fitted = _State(Examples(source, y, self.positive, self.categorical_features), self.max_general)
        self._given = [(source, y)]
        return self

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Add examples. If they contradict the others, an error is raised and the space is left as it was."""
        if self._fitted is None:
            return self.fit(X, y)
        given = [*self._given, (source_of(X), y)]
        examples = Examples(*_stacked(given, self._fitted.schema), self.positive, self.categorical_features)
        self._fitted, self._given = _State(examples, self.max_general), given
        return self

    def _of_examples(self, examples: Examples) -> "VersionSpace":
        """For a trace: the boundaries of rows that are encoded already. No more can be added to them."""
        space = VersionSpace(max_general=self.max_general)
        space._fitted = _State(examples, self.max_general)
        return space

    @property
    def _state(self) -> _State:
        if self._fitted is None or not len(self._fitted.positives):
            raise TreewrightError("The version space needs a positive example. Give it one with fit or partial_fit.")
        return self._fitted

    @property
    def schema(self) -> Schema:
        return self._state.schema

    @property
    def specific(self) -> Hypothesis:
        """The most specific hypothesis that fits the examples. There is only one."""
        state = self._state
        return Hypothesis(state.schema, merge(_edge(state.schema, direction) for direction in state.directions))

    @property
    def general(self) -> tuple[Hypothesis, ...]:
        """The most general hypotheses that fit. It is an error if there are more than `max_general` at any stage."""
        return self._state.general

    def predict(self, X: Any) -> Array:
        """Answer each row with "yes" if every hypothesis covers it, "no" if none does, and otherwise "undecided"."""
        state = self._state
        distances = state.scale.distances(self._encoded(X))
        return _ANSWERS[~distances.any(axis=1) + 2 * reaches_past(distances, state.nearest)]

    def predict_one(self, row: Any) -> str:
        """Answer one row, given as a dict or as a sequence in column order."""
        return self.predict([row])[0]

    def _encoded(self, X: Any) -> Array:
        state = self._state
        return np.asarray(encode(state.schema, X, sorted({one.column for one in state.directions})), np.float64)

    def next_example(self, candidates: Any = None) -> Question | None:
        """Find the undecided example that splits the hypotheses most evenly, or None if there is none.

        It is chosen from the rows of `candidates` if you pass them, and is otherwise made up.
        """
        state = self._state
        schema, positive = state.schema, state.positives[0]
        if candidates is None:
            rows = queries.made_up_rows(schema, state.directions, positive, state.negatives)
        else:
            rows = np.asarray(encode(schema, candidates), np.float64)
        scale = Scale(state.directions, np.concatenate((state.negatives, rows)))
        negatives = nearest(scale.distances(state.negatives))
        reaches = queries.hypotheses(negatives, scale.distances(rows))
        if candidates is None:
            rows = queries.combined(positive, rows, scale, reaches)
        distances = scale.distances(rows)
        undecided = np.flatnonzero(distances.any(axis=1) & ~reaches_past(distances, negatives))
        if not len(undecided):
            return None
        shares = queries.shares_covering(reaches, distances[undecided])
        best = np.abs(shares - 0.5).argmin()
        cells = list(zip(schema.columns, rows[undecided[best]].tolist(), strict=True))
        return Question(
            {column.name: column.decode(value) for column, value in cells},
            float(shares[best]),
            None if candidates is None else int(undecided[best]),
            ", ".join(_cell(column, value, made_up=candidates is None) for column, value in cells),
        )

    def text(self, limit: int | None = 20) -> str:
        """Show both boundaries as text, with at most `limit` of the general hypotheses."""
        state = self._state
        counts = f"{len(state.positives):,} positive and {counted(len(state.negatives), 'negative example')}"
        lines = [
            f"{counts} of {state.examples.conclusion}",
            "",
            "Most specific",
            f"  {self.specific}",
            "",
            "Most general",
        ]
        lines += [f"  {hypothesis}" for hypothesis in self.general[:limit]]
        hidden = len(self.general) - len(self.general[:limit])
        return "\n".join(lines + [f"  ... and {hidden:,} more"] * (hidden > 0))

    def __str__(self) -> str:
        return self.text() if self._fitted is not None and len(self._fitted.positives) else repr(self)

    def __repr__(self) -> str:
        return f"VersionSpace(n_examples={0 if self._fitted is None else len(self._fitted.examples.rows)})"


def _cell(column: Column, value: float, made_up: bool) -> str:
    if value == value:
        return f"{format_name(column.name)} = {format_value(column, value)}"
    # A made-up row has no other way to differ on a column of which one category has been seen.
    is_other = made_up and len(column.categories) == 1
    return f"{format_name(column.name)} {f'!= {format_value(column, 0)}' if is_other else 'is missing'}"


def _edge(schema: Schema, direction: Direction) -> Condition:
    column, side, edge = direction
    if not side:
        return Among(column, frozenset((int(edge),)))
    if side > 0:
        return Interval(column, high=edge)
    return Interval(column, low=value_before(schema.columns[column], edge))


def _stacked(given: list[tuple[Any, Any]], schema: Schema) -> tuple[Any, Any]:
    """All the examples as one table, since a later one may bring a new category."""
    import polars as pl

    def cells(vector: Any) -> list[Any]:
        coded = vector.coded()
        return coded.spread([plain(value) for value in coded.distinct], object).tolist()

    columns: dict[str, Any] = {name: [] for name in given[0][0].names}
    labels: list[Any] = []
    for source, y in given:
        names = source.names if source.named and given[0][0].named else list(columns)[: len(source.names)]
        if absent := [name for name in columns if name not in names]:
            raise TreewrightError(f"The new examples lack the column {absent[0]!r}. Add it; it may be empty.")
        for name, found in columns.items():
            found += cells(source.vector(names.index(name)))
        labels += [True] * source.n_rows if y is None else cells(target_series(y, source.n_rows)[1])
    for column in schema.columns:
        if column.categories and not column.is_nominal:
            order = [str(label) for label in column.categories]
            texts = [None if cell is None else str(cell) for cell in columns[column.name]]
            if strays := set(texts) - {None, *order}:
                raise TreewrightError(f"{min(strays)!r} has no place in the order of {column.name!r}. Fit again.")  # type: ignore[type-var]
            columns[column.name] = pl.Series(texts, dtype=pl.Enum(order))
    return columns, source_of({schema.target.name: labels})
