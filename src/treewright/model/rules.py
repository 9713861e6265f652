"""Rules as a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Schema
from treewright.model.base import Model
from treewright.model.conditions import Condition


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
    """Immutable rules.

    With `combine="first"`, the first rule that a row meets answers it, and every condition's `missing` is 0 or 1.
    The last rule has no conditions, or else `fallback` answers the rows that are left, as under advice.
    With `"sum"`, scores are the sum of weight * degree * value: the rules of a forest, or of a tree that spreads.
    """

    schema: Schema
    rules: tuple[Rule, ...]
    combine: Literal["first", "sum"] = "first"
    fallback: Model | None = None

    def __repr__(self) -> str:
        return f"RuleSet(n_rules={len(self.rules)})"

    @property
    def n_nodes(self) -> int:
        """One for each condition and each answer."""
        return sum(len(rule.conditions) + 1 for rule in self.rules) + (self.fallback.n_nodes if self.fallback else 0)

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        own = {column for rule in self.rules for condition in rule.conditions for column in condition.columns}
        return tuple(sorted(own.union(self.fallback.used_columns if self.fallback else ())))

    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        scores = np.zeros((len(values), self.schema.n_outputs))
        left = np.ones(len(values), bool)
        for rule in self.rules:
            degree = rule.degree(values)
            if self.combine == "sum":
                scores += np.outer(degree * rule.weight, rule.value)
            else:
                scores[left & (degree > 0)] = rule.value
                left &= degree == 0
        if self.fallback is not None:
            scores[left] = self.fallback.scores(values[left], n_jobs)
        return scores
