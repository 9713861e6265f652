"""Any model as IF-THEN rules that answer as it does, with the figures of each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright.data.make_table import table_for
from treewright.data.table import Table
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.conditions import Condition, Hyperplane, admits_known, intersect
from treewright.model.links import Link
from treewright.model.rules import Rule, RuleSet, winner
from treewright.model.tree import Tree
from treewright.views.captions import summary
from treewright.views.entries import counts_cover
from treewright.views.positive import Positive, positive_of
from treewright.views.repeated_rows import as_lists
from treewright.views.rule_statistics import Statistics, remark, table_statistics, training_statistics
from treewright.views.rule_text import RuleWriter, declarations
from treewright.views.terms import meaning_of_sum, term_of

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Rules(RuleSet):
    """A model's rules: a list, a sum, or a list ahead of a sum. Print them, or call `to_frame` or `predict`."""

    # Whether the text says where missing values go.
    missing: bool = True
    # Not passed to the constructor, so that `dataclasses.replace` cannot leave them stale.
    _source: Model | None = field(default=None, init=False)
    _statistics: list[Statistics] | None = field(default=None, init=False)
    _positive: Positive | None = field(default=None, init=False)
    # For each rule that is a leaf: its tree's number and its own.
    _leaves: list[tuple[int, int] | None] | None = field(default=None, init=False)

    def __len__(self) -> int:
        return sum(len(part.rules) for part in self._parts)

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines())

    def __contains__(self, text: str) -> bool:
        return text in str(self)

    @property
    def _parts(self) -> tuple[RuleSet, ...]:
        return cast(tuple[RuleSet, ...], self.layers)

    @property
    def _origin(self) -> Model:
        """The last layer of the model that these rules were made from."""
        last = self.layers[-1] if self._source is None else self._source.layers[-1]
        return last._origin if isinstance(last, Rules) and last is not self else last

    @property
    def adds_terms(self) -> bool:
        return super().adds_terms or (self._source is not None and not self.is_rule_list and self._origin.adds_terms)

    def _is_term(self, part: RuleSet) -> bool:
        return not part.is_rule_list and self._origin.adds_terms

    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        # The model gives the same scores, and a tree finds a row's rule sooner than a list can.
        return super().scores(values, n_jobs) if self._source is None else self._source.scores(values, n_jobs)

    def answer_one(self, values: Array) -> int | float:
        return super().answer_one(values) if self._source is None else self._source.answer_one(values)

    def segments_of(self, values: Array, n_jobs: int | None = None) -> Array:
        return super().segments_of(values, n_jobs) if self._source is None else self._source.segments_of(values, n_jobs)

    def _rows(self) -> Iterator[tuple[RuleSet, Rule, Statistics, tuple[int, int] | None]]:
        figures, leaves = iter(self._statistics or ()), iter(self._leaves or ())
        return ((part, rule, next(figures, {}), next(leaves, None)) for part in self._parts for rule in part.rules)

    @property
    def _is_one_tree(self) -> bool:
        return self._source is not None and self._source.kind == "tree"

    def records(self) -> list[dict[str, Any]]:
        """One dict for each rule: its conditions, its answer and its figures, which are None where unknown."""
        writer, summed = RuleWriter(self.schema, self.missing), not self._parts[-1].is_rule_list
        names_leaves = any(self._leaves or ()) and not self._is_one_tree
        return [
            {
                "rule": leaf[1] if leaf and self._is_one_tree else number,
                "conditions": writer.conditions(rule) or "always",
                "prediction": self._prediction(part, rule),
                **figures,
                **({"weight": None if part.is_rule_list else rule.weight} if summed else {}),
                **(dict(zip(("tree", "leaf"), leaf or (None, None), strict=True)) if names_leaves else {}),
            }
            for number, (part, rule, figures, leaf) in enumerate(self._rows(), 1)
        ]

    def _prediction(self, part: RuleSet, rule: Rule) -> Any:
        labels = self.schema.target.categories
        if not labels:
            return rule.value[0]
        if self._is_term(part):
            return term_of(self.schema, rule.value).words
        label = labels[winner(self.schema, rule.value)]
        # A frame's column has one type, and terms are text.
        return str(label) if self._origin.adds_terms else label

    def to_frame(self) -> "pl.DataFrame":
        """`records` as a polars frame."""
        import polars as pl

        return pl.DataFrame(self.records(), infer_schema_length=None).cast({pl.Null: pl.Float64})

    def lines(self) -> list[str]:
        """The rules alone, without the lines on the columns that follow them in the text."""
        writer = RuleWriter(self.schema, self.missing, self._positive.code if self._positive else -1)
        origin, lines = self._origin, []
        # Where no value is missing, one tree's rules never overlap, and so are a plain list.
        listed = not self.missing and origin.kind == "tree" and not origin.adds_terms
        figures, leaves = iter(self._statistics or ()), iter(self._leaves or ())
        for part in self._parts:
            summed, is_term = not part.is_rule_list and not listed, self._is_term(part)
            if summed:
                lines.append(_heading(origin))
            for rule in part.rules:
                line = writer.line(rule, summed, bool(lines) and not summed, is_term)
                place = f"rule {len(lines) + 1}" if part.is_rule_list else ""
                if leaf := next(leaves, None):
                    place = f"leaf {leaf[1]}" if origin.kind == "tree" else f"tree {leaf[0]}, leaf {leaf[1]}"
                lines.append(line + remark(next(figures, {}), self._positive, place))
        return lines

    def __str__(self) -> str:
        return "\n".join([*self.lines(), "", *declarations(self.schema, self.used_columns)])

    def __repr__(self) -> str:
        return f"Rules(n_rules={len(self)})"


def original(model: Model) -> Model:
    """The model that `to_rules` made these rules from; any other model as it is."""
    return original(model._source) if isinstance(model, Rules) and model._source is not None else model


def _heading(origin: Model) -> str:
    if origin.adds_terms:
        link = "" if origin.link is Link.IDENTITY else f" [link {origin.link}]"
        return f"SUM{link}  # of all the rules below that a row meets. {meaning_of_sum(origin.schema, origin.link)}"
    if origin.kind == "rules":
        return "SUM  # of all the rules below that a row meets"
    return "AVERAGE  # of all the rules below that a row meets. Rules of your own go above this line."


def to_rules(
    model: Any, X: Any = None, y: Any = None, *, sample_weight: Any = None, missing: bool = True, positive: Any = None
) -> Rules:
    """Convert a tree, forest or rule set to IF-THEN rules that predict exactly as it does.

    The result is a `RuleSet`, and `advise` reads its text back. Each rule has its support (the share of rows that it
    answers) and its confidence and lift or, in a regression, its root mean squared error. These figures come from the
    training counts, or from `X` and `y` if you pass them. Where there is a `positive` class, which with two classes is
    by default the rarer, the text gives that class's rate and lift instead.

    With `missing=False` the text does not say where missing values go, so it describes complete rows only.
    """
    model = as_model(model)
    if (X is None) != (y is None):
        raise TreewrightError("The rules' figures need both X and y. Pass both, or neither for the training counts.")
    table = None if X is None else table_for(model.schema, X, y, sample_weight, model.used_columns)
    return rules_of(model, table, missing, positive)


def rules_of(model: Model, table: Table | None = None, missing: bool = True, positive: Any = None) -> Rules:
    """`to_rules` for an encoded table."""
    listed: list[Rule] = []
    figures: list[Statistics] = []
    leaves: list[tuple[int, int] | None] = []
    summed, spoken = None, positive_of(model, positive)
    code = spoken.code if spoken else None
    for layer in model.layers:
        places: list[tuple[int, int]] = []
        if isinstance(layer, RuleSet):
            part, variances = replace(layer, fallback=None), None
        else:
            part, variances, places = _leaf_rules(layer)
        leaves += [*[None] * (len(part.rules) - len(places)), *places]
        figures += training_statistics(part, variances, layer.adds_terms, code) if table is None else []
        if part.is_rule_list:
            listed += part.rules
        else:
            summed = part
    if counts_cover(model):
        figures[len(listed) :] = [figure | {"rows": None} for figure in figures[len(listed) :]]
    if listed:
        rules = Rules(model.schema, tuple(listed), "first", summed, missing=missing, provenance=model.provenance)
    else:
        assert summed is not None
        rules = Rules(model.schema, summed.rules, "sum", link=summed.link, missing=missing, provenance=model.provenance)
    object.__setattr__(rules, "_source", model)
    object.__setattr__(rules, "_statistics", figures if table is None else _measured(rules, table, code))
    object.__setattr__(rules, "_positive", spoken)
    object.__setattr__(rules, "_leaves", leaves)
    return rules


def _leaf_rules(model: Model) -> tuple[RuleSet, list[float], list[tuple[int, int]]]:
    """A rule for each leaf of a tree or forest, its variance (NaN where unknown), and its tree's and leaf's numbers.

    A base score comes first, and has no numbers.
    """
    if model.kind == "cases":
        raise TreewrightError(
            f"This model is {summary(model)}, which has no rules. Use a tree, a forest or a rule set."
        )
    trees, weights = model.members
    rules, variances, places = [], [], []
    if model.base is not None and model.base.any():
        rules, variances = [Rule((), tuple(model.base.tolist()))], [math.nan]
    with progress("Listing rules", len(trees)) as advance:
        for number, (tree, weight) in enumerate(zip(trees, weights.tolist(), strict=True), 1):
            values, counts = tree.leaf_answers().dense(), tree.leaves.counts
            if model.adds_terms:
                # A term is written as it is added, and its rows have no class.
                values, counts, weight = values * weight, counts.sum(axis=1, keepdims=True), 1.0
            value_of, counts_of = as_lists(values), as_lists(counts)
            variance = [math.nan] * tree.n_leaves if tree.leaves.variance is None else tree.leaves.variance.tolist()
            segments = tree.segment[tree.is_leaf].tolist()
            for leaf, conditions in leaf_conditions(tree):
                places.append((number, segments[leaf]))
                rules.append(Rule(conditions, tuple(value_of[leaf]), tuple(counts_of[leaf]), weight))
                variances.append(variance[leaf])
            advance()
    one_answer = model.kind == "tree" and not trees[0].spreads and not model.adds_terms
    return RuleSet(model.schema, tuple(rules), "first" if one_answer else "sum", link=model.link), variances, places


def leaf_conditions(tree: Tree) -> Iterator[tuple[int, tuple[Condition, ...]]]:
    """From left to right, each leaf that a row can reach: its place among the leaves, and its merged conditions."""
    first_child, leaf_number = tree.splits.first_child.tolist(), tree.leaf_number.tolist()
    stack: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while stack:
        node, path = stack.pop()
        children = range(first_child[node], first_child[node + 1])
        if not children:
            yield leaf_number[node], tuple(path.values())
        for child in reversed(children):
            condition = tree.condition(child)
            key = -child if isinstance(condition, Hyperplane) else condition.column
            if key in path:
                condition = intersect(path[key], condition)
            if condition.missing or admits_known(tree.schema, condition):
                stack.append((child, {**path, key: condition}))


def _measured(rules: Rules, table: Table, positive: int | None) -> list[Statistics]:
    statistics, left = [], table
    for part in rules._parts:
        statistics += table_statistics(part, left, table, rules._is_term(part), positive)
        if part.fallback is not None:
            left = left.take(part.first_match(left.values) < 0)
    return statistics
