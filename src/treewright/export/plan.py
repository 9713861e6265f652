"""Any model as the few shallow forms that SQL, Python and ONNX are written from.

A tree becomes a list of branches that follows its bushiest path, with the lesser subtrees nested inside. Nesting
then grows with the logarithm of the leaves whatever the depth, so whatever reads a plan may recurse on it. The base
score, the link and the choice of a class are stated here too, so that no export needs to know the kind of model.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column
from treewright.model.base import Model
from treewright.model.conditions import Among, Condition, Hyperplane, Interval, merge, presence
from treewright.model.forest import Forest
from treewright.model.links import Link
from treewright.model.rules import Rule, RuleSet
from treewright.model.splits import SPREAD
from treewright.model.tree import Tree
from treewright.views.captions import summary
from treewright.views.repeated_rows import distinct_rows

NO_ANSWER = -1

_GROUP_LEVELS = 6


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
    rest: "Scoring | None" = None

    @property
    def width(self) -> int:
        return self.values.shape[1]


@dataclass(frozen=True)
class Blend:
    """The sum of terms, in which a row with a missing value can take part by fractions."""

    terms: list[Term]
    # How many scores each term has.
    width: int


class Member(NamedTuple):
    """A part of a sum. It has scores only for the outputs that it adds to, so that the others cost no code."""

    scoring: Lookup | Blend
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Total:
    """The inverse link of the raw scores, which are the base plus the members' scores."""

    members: list[Member]
    base: list[float]
    link: Link

    @property
    def width(self) -> int:
        return len(self.base)


Scoring: TypeAlias = Lookup | Blend | Total


@dataclass(frozen=True)
class Plan:
    """How a row's scores are found, and how its class follows from them."""

    scoring: Scoring
    # (actual, answered): if given, the class answered is the best by scores @ savings, and not by the scores.
    savings: Array | None
    # The same choice for scores that are known as the export is written, such as a leaf's.
    decide: Callable[[Array], Array]


def refuse_cases(model: Model, target: str) -> None:
    """`target` names the export."""
    if model.layers[-1].kind == "cases":
        raise TreewrightError(
            f"This model is {summary(model)}, and has no exact form in {target}: it does not answer by testing columns."
            " Export a tree, a forest or a rule set."
        )


def plan_of(model: Model, target: str) -> Plan:
    refuse_cases(model, target)
    listed = [rule for layer in model.layers if layer.is_rule_list for rule in cast(RuleSet, layer).rules]
    last = model.layers[-1]
    rest = None if last.is_rule_list else _scoring(last)
    scoring = rest if rest is not None and not listed else _first_match(listed, rest)
    return Plan(scoring, model.schema.savings if model.schema.costs else None, model.decide)


def segment_choices(model: Model) -> list[tuple[Outcome, list[int]]]:
    """For each column of `Model.apply`, a choice and the number that each of its outcomes stands for."""
    if model.is_rule_list:
        rules = cast(RuleSet, model).rules
        numbered = [Rule(rule.conditions, (number,)) for number, rule in enumerate(rules, 1)]
        lookups = [_first_match(numbered + [Rule((), (len(rules) + 1,))] * (len(model.layers) > 1), None)]
    elif trees := [tree.numbered for tree in model.members[0]]:
        lookups = [_TreePlanner(tree, tree.leaf_answers().dense()).lookup() for tree in trees]
    else:
        raise TreewrightError("This model has no leaves to number. Use a tree, a forest or a rule list.")
    return [(lookup.outcome, lookup.values[:, 0].astype(int).tolist()) for lookup in lookups]


def _scoring(model: Model) -> Scoring:
    """For a tree, a forest or a sum of rules."""
    every = tuple(range(model.schema.n_outputs))
    if isinstance(model, Tree):
        return _TreePlanner(model, model.leaf_answers().dense()).lookup()
    if isinstance(model, Forest):
        members = []
        for tree, weight in zip(*model.members, strict=True):
            scores = tree.leaf_answers().dense() * weight
            outputs = every if model.is_average else _added_to(scores)
            members.append(Member(_TreePlanner(tree, scores.take(outputs, axis=1)).lookup(), outputs))
        return Total(members, [0.0] * len(every) if model.base is None else model.base.tolist(), model.link)
    groups: dict[tuple[int, ...], list[Term]] = {}
    for rule in cast(RuleSet, model).rules:
        outputs = every if model.link is Link.IDENTITY else _added_to(np.array([rule.value]))
        term = Term(rule.conditions, [rule.weight * rule.value[output] for output in outputs], [])
        groups.setdefault(outputs, []).append(term)
    if model.link is Link.IDENTITY:
        return Blend(groups.get(every, []), len(every))
    members = [Member(Blend(terms, len(outputs)), outputs) for outputs, terms in groups.items()]
    return Total(members, [0.0] * len(every), model.link)


def _added_to(scores: Array) -> tuple[int, ...]:
    """The outputs for which some row is not zero. The last stands in for none, so that every member has a width."""
    return tuple(np.flatnonzero(scores.any(axis=0)).tolist()) or (scores.shape[1] - 1,)


def _first_match(rules: list[Rule], rest: Scoring | None) -> Lookup:
    values, rows = distinct_rows(np.array([rule.value for rule in rules], float))
    branches: list[tuple[tuple[Condition, ...], Outcome]] = []
    for rule, row in zip(rules, rows, strict=True):
        if not rule.conditions or (rest is None and len(branches) == len(rows) - 1):
            return Lookup(Choice(branches, row) if branches else row, values)
        branches.append((rule.conditions, row))
    return Lookup(Choice(branches, NO_ANSWER), values, rest)


class _TreePlanner:
    """One tree, with these scores at its leaves."""

    def __init__(self, tree: Tree, leaf_scores: Array) -> None:
        self.tree, self.first = tree, tree.splits.first_child.tolist()
        self.values, rows = distinct_rows(leaf_scores)
        row_of = np.full(tree.n_nodes, NO_ANSWER)
        row_of[tree.is_leaf] = rows
        self.row_of, self.routes = row_of.tolist(), tree.splits.missing.tolist()
        # For each inner node, the child below which choices nest most deeply, or the last of several.
        nesting, self.main = [0] * tree.n_nodes, [0] * tree.n_nodes
        for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            below = nesting[self.first[node] : self.first[node + 1]]
            deepest = max(below)
            self.main[node] = self.first[node + 1] - 1 - below[::-1].index(deepest)
            nesting[node] = deepest + (below.count(deepest) > 1)

    def lookup(self) -> Lookup:
        # Most rows meet no missing value on their path, and are spared the blend.
        rest = Blend(self._terms(0, _GROUP_LEVELS), self.values.shape[1]) if self.tree.spreads else None
        return Lookup(self._choice(0, frozenset()), self.values, rest)

    def _branches(self, node: int, main_too: bool) -> list[tuple[Condition, int]]:
        """Children with their conditions. Of many categories, those whose leaves answer alike are joined.

        Without the main child they are a choice's branches, which a row that would be shared out does not take.
        """
        first, end, route = self.first[node], self.first[node + 1], self.routes[node]
        children = [child for child in range(first, end) if main_too or child != self.main[node]]
        if end - first <= 2:
            pairs = [(self.tree.condition(child), child) for child in children]
            return pairs if main_too or route != SPREAD else [(replace(c, missing=0.0), child) for c, child in pairs]
        alike: dict[int, list[int]] = {}
        for child in children:
            alike.setdefault(-child if self.main[child] else self.row_of[child], []).append(child - first)
        column, branches = int(self.tree.splits.column[node]), list[tuple[Condition, int]]()
        for codes in alike.values():
            missing = float(route in codes)
            if route == SPREAD and main_too:
                missing = min(1.0, sum([self._shares[first + code] for code in codes]))
            branches.append((Among(column, frozenset(codes), False, missing), first + codes[0]))
        return branches

    def _choice(self, node: int, known: frozenset[int]) -> Outcome:
        """`known` holds the columns that cannot be missing here."""
        branches: list[tuple[tuple[Condition, ...], Outcome]] = []
        while self.main[node]:
            for condition, child in self._branches(node, main_too=False):
                # Infinities can make a sum missing although its columns are known.
                if self.routes[node] == SPREAD and (isinstance(condition, Hyperplane) or condition.column not in known):
                    branches.append(((_absence(condition),), NO_ANSWER))
                    known = known.union(condition.columns)
                branches.append(((condition,), self._choice(child, known) if self.main[child] else self.row_of[child]))
            node = self.main[node]
        return Choice(branches, self.row_of[node]) if branches else self.row_of[node]

    @cached_property
    def _shares(self) -> list[float]:
        return self.tree.share.tolist()

    @cached_property
    def _sizes(self) -> list[float]:
        return self.tree.sum_up(np.ones(self.tree.n_leaves)).tolist()

    def _terms(self, root: int, levels: int) -> list[Term]:
        """A term for each leaf. Subtrees are grouped, at most `levels` deep, to state shared conditions once."""
        largest = self._sizes[root] ** (levels / (levels + 1))
        terms: list[Term] = []
        waiting: list[tuple[int, tuple[Condition, ...]]] = [(root, ())]
        while waiting:
            node, path = waiting.pop()
            if not self.main[node]:
                terms.append(Term(path, self.values[self.row_of[node]].tolist(), []))
            elif levels and path and (self._sizes[node] <= largest or self.first[node + 1] - self.first[node] > 4):
                terms.append(Term(path, [], self._terms(node, levels - 1)))
            else:
                for condition, child in reversed(self._branches(node, main_too=True)):
                    waiting.append((child, merge((*path, condition)) if path else (condition,)))
        return terms


def _absence(condition: Condition) -> Condition:
    if isinstance(condition, Hyperplane):
        return replace(condition, threshold=math.inf, above=True, missing=1.0)
    return presence(condition.column, isinstance(condition, Among), missing=True)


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
