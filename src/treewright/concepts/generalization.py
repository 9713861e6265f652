"""From examples to a rule, by four operators: variables, dropping conditions, alternatives and curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright._runtime.progress import progress
from treewright.advice.vocabulary import with_others
from treewright.concepts.curves import Curve, fit_curve
from treewright.concepts.examples import ContradictionError, Examples
from treewright.concepts.separation import best_condition, best_equality
from treewright.data.encoding import encode, find_columns
from treewright.data.make_table import make_table
from treewright.data.schema import Kind, Schema
from treewright.data.sources import Source, source_of
from treewright.data.targets import target_series
from treewright.data.values import meaning, plain
from treewright.model.conditions import Among, Condition, Interval, merge, presence, value_before
from treewright.views.phrases import describe_term, format_name

VARIABLES, DROP, ALTERNATIVES, CURVE = OPERATORS = ("variables", "drop", "alternatives", "curve")
MAX_RULES = 200
_TRIAL_ROWS = 4000


class Same(NamedTuple):
    """The columns all hold one value, whatever it is."""

    columns: tuple[int, ...]


Part: TypeAlias = Condition | Same


@dataclass(frozen=True, repr=False)
class Concept:
    """The result of `generalize` for classes: a row is an example if it meets any rule. It prints as the rules."""

    schema: Schema
    rules: tuple[tuple[Part, ...], ...]
    conclusion: str
    # The operators that made a difference.
    operators: tuple[str, ...]

    def predict(self, X: Any) -> Array:
        """Whether each row is an example. A variable takes values that no example had, too."""
        source, parts = source_of(X), [part for rule in self.rules for part in rule]
        needed = sorted({column for part in parts if not isinstance(part, Same) for column in part.columns})
        shared = sorted({column for part in parts if isinstance(part, Same) for column in part.columns})
        rows = _Rows(encode(self.schema, source, needed), _meanings(self.schema, source, shared))
        return np.any([rows.meet(rule) for rule in self.rules], axis=0)

    def conditions(self) -> list[str]:
        """Each rule's conditions."""
        columns = (with_others(one) if one.kind is Kind.CATEGORY else one for one in self.schema.columns)
        schema = replace(self.schema, columns=tuple(columns))
        return [" AND ".join(_worded(schema, part) for part in rule) or "always" for rule in self.rules]

    def __str__(self) -> str:
        starts = [
            f"IF {text} THEN" if rule else "ALWAYS" for text, rule in zip(self.conditions(), self.rules, strict=True)
        ]
        return "\n".join(f"{start} {self.conclusion}" for start in starts)

    def __repr__(self) -> str:
        return f"Concept({str(self)!r})"


def generalize(
    X: Any,
    y: Any = None,
    *,
    positive: Any = None,
    operators: str | Sequence[str] | None = None,
    degree: int = 1,
    categorical_features: Sequence[str | int] | None = None,
) -> Concept | Curve:
    """Find rules that cover every positive example and no negative one, or fit a curve if `y` is numeric.

    Without `y`, every row is a positive example. `operators` restricts the ways to generalise: "variables" (columns
    that agree within each example), "drop" (leave out a condition), "alternatives" (a set or range of values, or a
    further rule) and "curve".
    """
    allowed = {operators} if isinstance(operators, str) else set(operators or OPERATORS)
    for name in allowed.difference(OPERATORS):
        raise TreewrightError(
            f"There is no operator {name!r}.{suggestion(name, OPERATORS)} Use {', '.join(OPERATORS)}."
        )
    source = source_of(X)
    if allowed == {CURVE} or (
        CURVE in allowed and y is not None and positive is None and _are_amounts(y, source.n_rows)
    ):
        return fit_curve(make_table(source, y, task="regression", categorical_features=categorical_features), degree)
    examples = Examples(source, y, positive, categorical_features)
    meanings = _meanings(examples.schema, source, range(len(examples.schema.columns)) if VARIABLES in allowed else ())
    rows = _Rows(examples.values, {column: found[examples.rows - 1] for column, found in meanings.items()})
    if len(rows.values) > 2 * _TRIAL_ROWS and examples.is_positive[:_TRIAL_ROWS].any():
        # Noise is refused in seconds on the first rows, where on all it would take minutes.
        first = _Rows(rows.values[:_TRIAL_ROWS], {column: own[:_TRIAL_ROWS] for column, own in rows.meanings.items()})
        _Generalizer(examples, first, allowed, bool(operators)).concept()
    return _Generalizer(examples, rows, allowed, bool(operators)).concept()


def _are_amounts(y: Any, n_rows: int) -> bool:
    """Whether labels are numbers, other than the 0, 1 and -1 that stand for no and yes."""
    labels = {meaning(label) for label in map(plain, target_series(y, n_rows)[1].coded().distinct) if label is not None}
    return all(isinstance(label, int | float) for label in labels) and not (labels <= {0, 1} or labels <= {-1, 1})


def _meanings(schema: Schema, source: Source, columns: Sequence[int]) -> dict[int, Array]:
    """Columns coded alike, so that equal values in different columns are equal numbers. Missing is NaN."""
    codes: dict[Any, int] = {}
    found = {}
    for column, position in zip(columns, find_columns(schema, source, columns), strict=True):
        coded = source.vector(position).coded()
        values = map(plain, coded.distinct)
        found[column] = coded.spread([None if v is None else codes.setdefault(meaning(v), len(codes)) for v in values])
    return found


def _worded(schema: Schema, part: Part) -> str:
    if isinstance(part, Same):
        return " = ".join(format_name(schema.names[column]) for column in part.columns)
    return describe_term(schema, part)


class _Rows(NamedTuple):
    values: Array
    meanings: dict[int, Array]

    def meet(self, parts: Sequence[Part]) -> Array:
        met = np.ones(len(self.values), bool)
        for part in parts:
            if isinstance(part, Same):
                for column in part.columns[1:]:
                    met &= self.meanings[column] == self.meanings[part.columns[0]]
            else:
                met &= part.degree(self.values) > 0
        return met


class _Generalizer:
    def __init__(self, examples: Examples, rows: _Rows, allowed: set[str], were_named: bool) -> None:
        self.examples, self.schema, self.rows, self.allowed = examples, examples.schema, rows, allowed
        self.positive = examples.is_positive[: len(rows.values)]
        self.negative = ~self.positive
        self.is_single = self.positive.sum() == 1
        # How many columns must hold one value in every example for that, too, to become a variable.
        self.fewest_constants = 2 if were_named else 3 if len(rows.values) == 1 else math.inf

    def concept(self) -> Concept:
        if not self.positive.any():
            raise TreewrightError("There is no positive example to generalise from. Check --positive (positive=).")
        rules: list[list[Part]] = []
        left = self.positive
        with progress("Generalising", left.sum()) as advance:
            while left.any():
                if len(rules) == MAX_RULES:
                    raise TreewrightError(
                        f"The examples need over {MAX_RULES} rules, so they are noisy or follow no short concept."
                        " Use RuleClassifier (--learner rules), which allows exceptions."
                    )
                rule = self._shared(left, math.inf if rules else self.fewest_constants)
                if (wrong := self.rows.meet(rule) & self.negative).any():
                    rule = self._shared(self._separable(left, int(wrong.argmax())))
                rules.append(self._widened(self._trimmed(rule), left))
                covered = self.rows.meet(rules[-1]) & left
                left = left & ~covered
                advance(covered.sum())
        rules = self._without_needless(rules)
        return Concept(self.schema, tuple(map(tuple, rules)), self.examples.conclusion, self._operators(rules))

    def _without_needless(self, rules: list[list[Part]]) -> list[list[Part]]:
        """An early rule may fit its few examples by chance, and later ones cover them all. The narrowest go first."""
        covers = np.array([self.rows.meet(rule)[self.positive] for rule in rules])
        n_covering, needless = covers.sum(axis=0), set()
        for at in sorted(range(len(rules)), key=lambda at: (covers[at].sum(), -len(rules[at]))):
            if (n_covering > covers[at]).all():
                n_covering -= covers[at]
                needless.add(at)
        return [rule for at, rule in enumerate(rules) if at not in needless]

    def _operators(self, rules: list[list[Part]]) -> tuple[str, ...]:
        parts = [part for rule in rules for part in rule]
        used = {
            VARIABLES: any(isinstance(part, Same) for part in parts),
            DROP: any(len({at for part in rule for at in part.columns}) < len(self.schema.columns) for rule in rules),
            ALTERNATIVES: len(rules) > 1 or any(self._has_choice(part) for part in parts),
        }
        return tuple(name for name, is_used in used.items() if is_used)

    def _has_choice(self, part: Part) -> bool:
        if isinstance(part, Among):
            return len(part.codes) + part.missing > 1
        if not isinstance(part, Interval) or part.is_empty:
            return False
        return bool(part.missing) or part.low < value_before(self.schema.columns[part.column], part.high)

    def _shared(self, chosen: Array, fewest_constants: float = math.inf) -> list[Part]:
        """The most specific rule that the allowed operators give for some examples."""
        alike: dict[bytes, list[int]] = {}
        for column, codes in self.rows.meanings.items():
            if not np.isnan(codes[chosen]).any():
                alike.setdefault(codes[chosen].tobytes(), []).append(column)
        rule: list[Part] = [
            Same(tuple(columns))
            for columns in alike.values()
            if len(columns) >= (2 if np.ptp(self.rows.meanings[columns[0]][chosen]) else fewest_constants)
        ]
        bound = {column for part in rule for column in part.columns}
        for index, x in enumerate(self.rows.values[chosen].T):
            span = _span(self.schema, index, x)
            if index in bound and not self.negative.any():
                continue
            if not self._has_choice(span) or ALTERNATIVES in self.allowed:
                rule.append(span)
            elif index not in bound and DROP not in self.allowed:
                name = self.schema.names[index]
                raise TreewrightError(f"The examples differ in {name!r}. Allow the operator drop or alternatives.")
        return rule

    def _trimmed(self, rule: list[Part]) -> list[Part]:
        """Without the conditions that no negative example needs or, if there are none, on which examples differ."""
        if not self.negative.any():
            # One example says nothing of which constants matter, so its variables stand alone.
            kept = [part for part in rule if (isinstance(part, Same) if self.is_single else not self._has_choice(part))]
            return kept if kept and DROP in self.allowed else rule
        if DROP not in self.allowed:
            return rule
        rule = [half for part in rule for half in (_halves(part) if self._has_choice(part) else [part])]
        shuts_out = np.array([~self.rows.meet([part])[self.negative] for part in rule])
        reasons, kept_at = shuts_out.sum(axis=0), set(range(len(rule)))
        for at in sorted(kept_at, key=lambda at: (isinstance(rule[at], Same), shuts_out[at].sum(), -at)):
            if (reasons > shuts_out[at]).all():
                reasons -= shuts_out[at]
                kept_at.remove(at)
        kept = [rule[at] for at in sorted(kept_at)]
        conditions = merge(part for part in kept if not isinstance(part, Same))
        return [*(part for part in kept if isinstance(part, Same)), *conditions]

    def _widened(self, rule: list[Part], left: Array) -> list[Part]:
        """With each further category that brings in positive examples and no negative one."""
        for at, part in enumerate(rule):
            if isinstance(part, Among) and ALTERNATIVES in self.allowed:
                x = self.rows.values[:, part.column]
                rest = self.rows.meet(rule[:at] + rule[at + 1 :]) & ~np.isnan(x)
                further = np.setdiff1d(x[rest & left], x[rest & self.negative])
                rule[at] = replace(part, codes=part.codes.union(further.astype(int).tolist()))
        return rule

    def _separable(self, left: Array, wrong: int) -> Array:
        """Some of the positives left, the first among them, that one rule covers without any negative."""
        numbers, seed = self.examples.rows.tolist(), int(left.argmax())
        if ALTERNATIVES not in self.allowed:
            raise ContradictionError(
                f"Row {numbers[wrong]} is negative, but has all that the positive examples have in common."
                " Correct a label, or allow the operator alternatives.",
                (numbers[wrong],),
            )
        values, positives, negatives = self.rows.values, np.flatnonzero(left), np.flatnonzero(self.negative)
        while len(negatives):
            gain, condition = best_condition(self.schema, values[seed], values[positives], values[negatives])
            if gain == -math.inf:
                pair = numbers[seed], numbers[negatives[0]]
                message = "Rows {} and {} are the same, but only the first is positive. Correct one, or add a column."
                raise ContradictionError(message.format(*pair), pair)
            gain_of_pair, pair_of_columns = best_equality(self.rows.meanings, seed, positives, negatives)
            met = self.rows.meet([Same(pair_of_columns) if gain_of_pair > gain else condition])
            positives, negatives = (rows[met[rows]] for rows in (positives, negatives))
        return np.isin(np.arange(len(left)), positives)


def _span(schema: Schema, index: int, x: Array) -> Condition:
    """The narrowest condition that all of a column's values meet."""
    column, known = schema.columns[index], x[~np.isnan(x)]
    missing = float(len(known) < len(x))
    if column.is_nominal:
        return Among(index, frozenset(np.unique(known).astype(int).tolist()), False, missing)
    if not len(known):
        return presence(index, nominal=False, missing=True)
    return Interval(index, value_before(column, float(known.min())), float(known.max()), missing)


def _halves(part: Part) -> list[Part]:
    return [replace(part, high=math.inf), replace(part, low=-math.inf)] if isinstance(part, Interval) else [part]
