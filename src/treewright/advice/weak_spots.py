"""Where a model is weakest, and so where advice would help most."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.optional_columns import table_with_all
from treewright.data.schema import Column
from treewright.data.table import Table
from treewright.evaluation.holding_out import Dependence, dependence_of
from treewright.evaluation.measuring import measure_scores
from treewright.evaluation.surprises import Surprise, surprises
from treewright.importers.any_model import as_model
from treewright.learners.cart import CART
from treewright.model.base import Model
from treewright.model.conditions import Condition
from treewright.model.tree import Tree
from treewright.views.captions import amount, counted, percent
from treewright.views.phrases import describe_conditions, format_label
from treewright.views.rules import leaf_conditions

_DEPTH = 3
_FEWEST_ROWS, _SMALLEST_SHARE = 5, 0.01
# Each of the two searches may take chance for a real region this often.
_FALSE_ALARMS = 0.02
# Neighbouring cuts of a column pick nearly the same rows. Both sides of all of them are worth this many tries.
_TRIES_OF_A_CUT = 20


@dataclass(frozen=True)
class WeakSpot:
    """Rows on which a model does worse than it should."""

    # In the syntax of rules, ready to follow IF.
    conditions: str
    rows: float
    # The model's accuracy here, or a regression's root mean squared error.
    score: float | None
    # The commonest right answer here and its share of the rows, or the mean and None.
    usual: Any
    usual_share: float | None
    # Whether errors could well have gathered so by chance, given how many regions were tried.
    may_be_chance: bool
    # The positive class and its share of these rows, where there is one.
    positive: Any = None
    rate: float | None = None
    # The mean probability that the model gives to that class here, or a regression's mean answer.
    predicted: float | None = None
    brier: float | None = None

    def __str__(self) -> str:
        start = f"{self.conditions}: {counted(self.rows, 'row')}"
        end = " (may be chance)" * self.may_be_chance
        if self.usual_share is None:
            means = f"their mean is {amount(self.usual)}, and the model's {amount(self.predicted or 0)}"
            return f"{start}, rmse {amount(self.score or 0)}; {means}{end}"
        usual = f"{percent(self.usual_share)} are {format_label(self.usual)}"
        if self.rate is not None:
            usual = f"{percent(self.rate)} are {format_label(self.positive)}"
            usual += f", where the model expects {percent(self.predicted or 0)}"
        return f"{start}, {percent(self.score or 0)} right; {usual}{end}"


class _Region(NamedTuple):
    conditions: list[Condition]
    inside: Array
    # The evidence that it is real, less what the search calls for.
    margin: float
    # How much of the model's Brier score or squared error is at stake.
    excess: float

    @property
    def may_be_chance(self) -> bool:
        return self.margin < 0


def weak_spots(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, limit: int = 5, positive: Any = None
) -> list[WeakSpot]:
    """Find the regions in which a model's probabilities or predicted numbers are furthest off, worst first.

    Each region has at most three conditions. The regions come from small trees fitted to the model's errors, so they
    may use columns that the model never tests.
    """
    model = as_model(model)
    table = table_with_all(model.schema, model.used_columns, X, y, sample_weight)
    return find_weak_spots(model, table, model.positive_class(positive), limit)


def find_weak_spots(model: Model, table: Table, positive: int | None, limit: int = 5) -> list[WeakSpot]:
    """`weak_spots`, on encoded rows."""
    if not len(table):
        return []
    scores, dependence = model.scores(table.values), dependence_of(table)
    regions = [one for kind in surprises(table, scores, positive) for one in _regions(table, kind, dependence)]
    chosen: list[_Region] = []
    # Of regions that are much the same rows, as a node and its child are, the best attested one stands for them.
    for region in sorted(regions, key=lambda one: -one.margin):
        if not any(_overlap(region.inside, other.inside) for other in chosen):
            chosen.append(region)
    chosen.sort(key=lambda one: (one.may_be_chance, -one.excess))
    return [_describe(model, table.take(one.inside), scores[one.inside], positive, one) for one in chosen[:limit]]


def _overlap(first: Array, second: Array) -> bool:
    return bool(2 * np.count_nonzero(first & second) > min(np.count_nonzero(first), np.count_nonzero(second)))


def _regions(table: Table, surprise: Surprise, dependence: Dependence) -> Iterator[_Region]:
    """One for each node of a small tree of the surprises, if the model loses something there."""
    errors = Table(replace(table.schema, target=Column("error")), table.values, surprise.size, table.weights)
    smallest = max(_FEWEST_ROWS, int(_SMALLEST_SHARE * table.weights.sum()))
    whole = CART(pruning=None, max_depth=_DEPTH, min_samples_leaf=smallest).learn(errors)
    assert isinstance(whole, Tree)
    for level in whole.levels[1:]:
        tree = whole.collapse(np.arange(whole.n_nodes) >= level.start)
        node_of_row, nodes = tree.arrivals(table.values).leaves, np.flatnonzero(tree.is_leaf)
        node_of_leaf = dict(zip(tree.leaf_number[nodes].tolist(), nodes.tolist(), strict=True))
        for leaf, conditions in leaf_conditions(tree):
            node = node_of_leaf[leaf]
            inside = node_of_row == node
            if node >= level.start and inside.any() and (excess := surprise.excess(inside, table.weights)) > 0:
                needed = _log_tries(tree, node) - math.log(_FALSE_ALARMS)
                margin = surprise.evidence(inside, table.weights, dependence) - needed
                yield _Region(list(conditions), inside, margin, excess)


def _log_tries(tree: Tree, node: int) -> float:
    """The logarithm of the number of regions from which the search could have picked this one."""
    columns, total = tree.schema.columns, 0.0
    while node:
        column = columns[tree.condition(node).columns[0]]
        ways = len(column.categories) * math.log(2) if column.is_nominal else math.log(_TRIES_OF_A_CUT)
        node, total = int(tree.parent[node]), total + math.log(len(columns)) + ways
    return total


def _describe(model: Model, rows: Table, scores: Array, positive: int | None, region: _Region) -> WeakSpot:
    # Where missing values go matters only if some of these rows have them.
    gaps = np.isnan(rows.values).sum(axis=0)
    plain = [one if gaps[one.columns[0]] else replace(one, missing=0.0) for one in region.conditions]
    found, conditions = measure_scores(model, rows, scores, positive), describe_conditions(rows.schema, plain)
    predicted = found.sample.mean(scores[:, positive or 0])
    if not rows.schema.is_classification:
        return WeakSpot(conditions, found.rows, found.rmse, found.mean, None, region.may_be_chance, predicted=predicted)
    counts = np.bincount(rows.target + 1, rows.weights)
    usual = ("other classes", *rows.schema.target.categories)[counts.argmax()], float(counts.max() / counts.sum())
    spot = WeakSpot(conditions, found.rows, found.accuracy, *usual, region.may_be_chance, brier=found.value("brier"))
    if positive is None:
        return spot
    return replace(spot, positive=found.positive_label, rate=found.positive_rate, predicted=predicted)
