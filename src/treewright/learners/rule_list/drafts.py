"""A rule while its list is being made, and the finished list as a model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treewright.data.table import Table
from treewright.learners.rule_list.coverage import Test
from treewright.learners.rule_list.probabilities import smoothed_shares
from treewright.model.conditions import Among, Condition, merge
from treewright.model.rules import Rule, RuleSet


class Draft(NamedTuple):
    # Each is a list of categories or one bound, so that it can be dropped alone.
    tests: tuple[Test, ...]
    label: int


def rule_set(table: Table, drafts: list[Draft], n_observations: float | None = None) -> RuleSet:
    """Each rule answers with the class shares of the training rows that it is the first to meet.

    If the table is a sample, pass its effective size, and the shares are smoothed to suit it.
    """
    width = table.schema.n_outputs
    rules = [Rule(tuple(_plainest(table, test) for test in merge(draft.tests)), (0.0,) * width) for draft in drafts]
    matched = RuleSet(table.schema, tuple(rules)).first_match(table.values).astype(np.int64)
    counts = np.bincount(matched * width + table.target, table.weights, len(rules) * width).reshape(-1, width)
    weighted = counts if table.class_weight is None else counts * table.class_weight
    used = np.flatnonzero(weighted.any(axis=1))
    if n_observations is None:
        shares = weighted[used] / weighted[used].sum(axis=1, keepdims=True)
    else:
        shares = smoothed_shares(weighted[used] * (n_observations / weighted.sum()))
    rules = [
        replace(rules[at], value=tuple(value), counts=tuple(counts[at].tolist()))
        for at, value in zip(used, shares.tolist(), strict=True)
    ]
    return RuleSet(table.schema, (*rules[:-1], replace(rules[-1], conditions=())))


def _plainest(table: Table, condition: Condition) -> Condition:
    """Most of a column's categories are named by those that are left out."""
    if isinstance(condition, Among):
        others = frozenset(range(len(table.schema.columns[condition.column].categories))) - condition.codes
        if len(others) < len(condition.codes):
            return replace(condition, codes=others, negated=not condition.negated)
    return condition
