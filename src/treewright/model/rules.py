"""Rules as a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.threads import thread_map
from treewright.data.schema import Schema
from treewright.model.base import TIE_TOLERANCE, Model
from treewright.model.conditions import Condition
from treewright.model.links import Link
from treewright.model.predict.rule_matching import Program, compile_rules, match

# Rows and steps run at a time, so that a block stays in the cache and Ctrl-C is seen.
_BLOCK_ROWS = 1 << 12
_BLOCK_STEPS = 1 << 27


@dataclass(frozen=True, slots=True)
class Rule:
    conditions: tuple[Condition, ...]
    # Class probabilities, or a regression's one number.
    value: tuple[float, ...]
    # Training rows of each class that the rule answered (a regression: their number); empty if unknown.
    counts: tuple[float, ...] = ()
    # The rule's say where rules are summed.
    weight: float = 1.0

    def degree(self, values: Array) -> Array:
        """How much of each encoded row meets every condition."""
        degree = np.ones(len(values))
        for condition in self.conditions:
            degree *= condition.degree(values)
        return degree


@dataclass(frozen=True, eq=False, repr=False)
class RuleSet(Model):
    """An immutable set of IF-THEN rules.

    With `combine="first"`, the first rule that a row meets answers it, and every condition's `missing` is 0 or 1. The
    rows that are left go to the `fallback` model, as under advice, or else to the last rule.

    With `combine="sum"`, a row's score adds up every rule's value, times the rule's weight and the degree to which the
    row meets it. This is the form of a forest, of a boosted model, and of a tree that shares rows with missing values
    among branches. The inverse of the `link` is then applied.
    """

    kind = "rules"

    schema: Schema
    rules: tuple[Rule, ...]
    combine: Literal["first", "sum"] = "first"
    fallback: Model | None = None
    link: Link = field(default=Link.IDENTITY, kw_only=True)

    def __repr__(self) -> str:
        return f"RuleSet(n_rules={len(self.rules)})"

    @property
    def layers(self) -> tuple[Model, ...]:
        return (self, *(self.fallback.layers if self.fallback else ()))

    @property
    def is_rule_list(self) -> bool:
        return self.combine == "first"

    @property
    def adds_terms(self) -> bool:
        return self.link is not Link.IDENTITY

    @property
    def n_nodes(self) -> int:
        """The number of conditions and answers in the rules."""
        return sum(len(rule.conditions) + 1 for rule in self.rules) + (self.fallback.n_nodes if self.fallback else 0)

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        own = {column for rule in self.rules for condition in rule.conditions for column in condition.columns}
        return tuple(sorted(own.union(self.fallback.used_columns if self.fallback else ())))

    @cached_property
    def _program(self) -> Program:
        conjunctions = [rule.conditions for rule in self.rules]
        if self.combine == "first" and self.fallback is None:
            conjunctions[-1] = ()
        return compile_rules(self.schema, conjunctions)

    @cached_property
    def _outputs(self) -> Array:
        outputs = np.array([rule.value for rule in self.rules]).reshape(-1, self.schema.n_outputs)
        return frozen(outputs * [[rule.weight] for rule in self.rules] if self.combine == "sum" else outputs)

    def _blocks(self, n_rows: int) -> list[slice]:
        size = max(1, min(_BLOCK_ROWS, _BLOCK_STEPS // (len(self._program.steps) + 1)))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def _match(self, values: Array, n_jobs: int | None) -> tuple[Array, Array]:
        scores, matched = np.zeros((len(values), self.schema.n_outputs)), np.empty(len(values), np.int32)
        program, outputs, first_only = self._program, self._outputs, self.combine == "first"

        def run(block: slice) -> None:
            match(*program, frozen(values[block]), first_only, True, outputs, scores[block], matched[block])

        thread_map(run, self._blocks(len(values)), n_jobs)
        return scores, matched

    def first_match(self, values: Array) -> Array:
        """For a list of rules: the one that answers each encoded row, or -1 where the fallback does."""
        return self._match(values, None)[1]

    def segments_of(self, values: Array, n_jobs: int | None = None) -> Array:
        if not self.is_rule_list:
            return super().segments_of(values)
        matched = self._match(values, n_jobs)[1]
        return np.where(matched < 0, len(self.rules), matched).astype(np.int64) + 1

    def tally(self, values: Array, figures: Array, overlap: bool = False) -> Array:
        """For each rule, the sum of `figures` over the rows that it answers or, with `overlap`, that meet it."""
        totals, first_only = np.zeros((len(self.rules), figures.shape[1])), self.combine == "first" and not overlap
        matched = np.empty(_BLOCK_ROWS, np.int32)
        for block in self._blocks(len(values)):
            match(*self._program, frozen(values[block]), first_only, False, frozen(figures[block]), totals, matched)
        return totals

    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        scores, matched = self._match(values, n_jobs)
        if self.fallback is not None and self.combine == "first":
            left = matched < 0
            scores[left] = self.fallback.scores(values[left], n_jobs)
        return self.link.inverse(scores)

    def answer_one(self, values: Array) -> int | float:
        outputs, first_only = self._outputs, self.combine == "first"
        scores, matched = np.zeros((1, outputs.shape[1])), np.empty(1, np.int32)
        match(*self._program, frozen(values[np.newaxis]), first_only, True, outputs, scores, matched)
        if self.fallback is not None and first_only and matched[0] < 0:
            return self.fallback.answer_one(values)
        found = self.link.inverse(scores[0]).tolist()
        return winner(self.schema, found) if self.schema.is_classification else found[0]


def winner(schema: Schema, scores: Sequence[float]) -> int:
    """`Model.decide` for one row's scores. Unless there are costs, it is spared the time of a call to NumPy."""
    if schema.costs:
        scores = (np.array(scores) @ schema.savings).tolist()
    enough = max(scores) - TIE_TOLERANCE
    return next(position for position, score in enumerate(scores) if score >= enough)
