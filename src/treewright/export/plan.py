"""Any model as the few shallow forms that SQL, Python and ONNX are written from.

A tree becomes a list of branches that follows its bushiest path, with the lesser subtrees nested inside. Nesting
then grows with the logarithm of the leaves whatever the depth, so whatever reads a plan may recurse on it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column
from treewright.model.base import Model
from treewright.model.conditions import Among, Condition, Hyperplane, Interval, merge, presence
from treewright.model.forest import Forest
from treewright.model.rules import RuleSet
from treewright.model.splits import SPREAD
from treewright.model.tree import Tree

NO_ANSWER = -1

_SMALLEST_GROUP = 8


class Choice(NamedTuple):
    """The outcome of the first branch whose conditions all hold. Each condition's `missing` is 0 or 1."""

    branches: list[tuple[tuple[Condition, ...], "Outcome"]]
    otherwise: "Outcome"


# A further choice, a row of `Lookup.values`, or NO_ANSWER.
Outcome: TypeAlias = Choice | int


class Term(NamedTuple):
    """The product of the conditions' degrees, times the scores or times the sum of further terms."""

    conditions: tuple[Condition, ...]
    scores: list[float]
    terms: list["Term"]


@dataclass(frozen=True)
class Lookup:
    """The row of `values` that is chosen or, for NO_ANSWER, the scores of `rest`."""

    outcome: Outcome
    values: Array
    rest: "Plan | None" = None


@dataclass(frozen=True)
class Blend:
    """The sum of terms, in which a row with a missing value can take part by fractions."""

    terms: list[Term]


@dataclass(frozen=True)
class Total:
    """The sum of the members' scores."""

    members: list["Plan"]


Plan: TypeAlias = Lookup | Blend | Total


def plan_of(model: Model, target: str) -> Plan:
    """`target` names the export, for a refusal."""
    if isinstance(model, Tree):
        return _tree_plan(model, 1.0)
    if isinstance(model, Forest):
        return Total([_tree_plan(tree, weight) for tree, weight in zip(*model.members, strict=True)])
    if not isinstance(model, RuleSet):
        raise TreewrightError(
            f"A {type(model).__name__} has no exact form in {target}: it does not answer by testing columns."
            " Export a tree, a forest or a rule set."
        )
    if model.combine == "sum":
        return Blend([Term(rule.conditions, [rule.weight * part for part in rule.value], []) for rule in model.rules])
    rest = None if model.fallback is None else plan_of(model.fallback, target)
    if rest is not None and not model.rules:
        return rest
    values, rows = np.unique([rule.value for rule in model.rules], axis=0, return_inverse=True)
    branches: list[tuple[tuple[Condition, ...], Outcome]] = []
    for rule, row in zip(model.rules, rows.tolist(), strict=True):
        if not rule.conditions or (rest is None and len(branches) == len(rows) - 1):
            return Lookup(Choice(branches, row) if branches else row, values)
        branches.append((rule.conditions, row))
    return Lookup(Choice(branches, NO_ANSWER), values, rest)


def _tree_plan(tree: Tree, weight: float) -> Lookup:
    values, rows = np.unique(tree.value[tree.is_leaf] * weight, axis=0, return_inverse=True)
    row_of = np.zeros(tree.n_nodes, int)
    row_of[tree.is_leaf] = rows
    # Most rows meet no missing value on their path, and are spared the blend.
    rest = Blend(_spread_terms(tree, weight)) if tree.spreads else None
    return Lookup(_tree_choice(tree, row_of.tolist()), values, rest)


def _tree_choice(tree: Tree, row_of: list[int]) -> Outcome:
    first, routes = tree.splits.first_child.tolist(), tree.splits.missing.tolist()
    nesting, main = [0] * tree.n_nodes, [0] * tree.n_nodes
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        below = nesting[first[node] : first[node + 1]]
        deepest = max(below)
        main[node] = first[node + 1] - 1 - below[::-1].index(deepest)
        nesting[node] = deepest + (below.count(deepest) > 1)

    def follow(node: int, known: frozenset[int]) -> Outcome:
        branches: list[tuple[tuple[Condition, ...], Outcome]] = []
        while main[node]:
            for child in range(first[node], first[node + 1]):
                if child == main[node]:
                    continue
                condition = tree.condition(child)
                if routes[node] == SPREAD:
                    condition = replace(condition, missing=0.0)
                    # Infinities can make a sum missing although its columns are known.
                    if isinstance(condition, Hyperplane) or condition.column not in known:
                        branches.append(((_absence(condition),), NO_ANSWER))
                        known = known.union(condition.columns)
                branches.append(((condition,), follow(child, known)))
            node = main[node]
        return Choice(branches, row_of[node]) if branches else row_of[node]

    return follow(0, frozenset())


def _absence(condition: Condition) -> Condition:
    if isinstance(condition, Hyperplane):
        return replace(condition, threshold=math.inf, above=True, missing=1.0)
    return presence(condition.column, isinstance(condition, Among), missing=True)


def _spread_terms(tree: Tree, weight: float) -> list[Term]:
    """A term for each leaf, in at most two levels of groups, so that a row skips the groups that it cannot reach."""
    first, values = tree.splits.first_child.tolist(), tree.value * weight
    sizes = tree.sum_up(np.ones(tree.n_leaves)).tolist()
    fan = max(_SMALLEST_GROUP, tree.n_leaves ** (1 / 3))

    def group(root: int) -> list[Term]:
        largest = fan**2 if sizes[root] > fan**2 else fan if sizes[root] > fan else 0
        terms: list[Term] = []
        waiting: list[tuple[int, tuple[Condition, ...]]] = [(root, ())]
        while waiting:
            node, path = waiting.pop()
            if first[node] == first[node + 1]:
                terms.append(Term(path, values[node].tolist(), []))
            elif 2 < sizes[node] <= largest:
                terms.append(Term(path, [], group(node)))
            else:
                children = reversed(range(first[node], first[node + 1]))
                waiting += [(child, merge((*path, tree.condition(child)))) for child in children]
        return terms

    return group(0)


def bounds(condition: Interval | Hyperplane) -> tuple[float, float]:
    """A known value or sum passes if low < it <= high. An infinite end is no bound."""
    if isinstance(condition, Interval):
        return condition.low, condition.high
    return (condition.threshold, math.inf) if condition.above else (-math.inf, condition.threshold)


def passing_codes(column: Column, condition: Interval | Among) -> tuple[list[int], bool]:
    """The known categories that pass or, if the flag is set because they are fewer, those that fail."""
    size = len(column.categories)
    if isinstance(condition, Among):
        codes, negated = condition.codes, condition.negated
    else:
        codes, negated = frozenset(code for code in range(size) if condition.low < code <= condition.high), False
    if 2 * len(codes) > size or (negated and 2 * len(codes) == size):
        return [code for code in range(size) if code not in codes], not negated
    return sorted(codes), negated
