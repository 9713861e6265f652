"""From a population of overlapping rules to a short list in which the first match answers."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.genetic.classifiers import ACTION, COPIES, Population, literals_of
from treewright.learners.classifier_system.binarize import literal_conditions
from treewright.learners.rule_list.coverage import Coverage, Test, all_but_each, contains
from treewright.learners.rule_list.drafts import Draft
from treewright.learners.rule_list.ordering import MEstimate, order
from treewright.learners.rule_list.pruning import Prices, polish, prune

# Time and memory go with the rules times the rows.
MOST_RULES = 10_000
_PRIOR_ROWS = 4.0
# In training rows, for each rule and each test.
_PRICE, _PRICE_OF_NOISE = 0.4, 0.3
# A test that changes no answer is dropped, and none that does.
_LOSSLESS = Prices(rule=0.0, test=0.01, standard_errors=0.0)


def short_list(population: Population, tests: Sequence[Test], table: Table, penalty: float) -> list[Draft]:
    """The evolved rules, ordered, less the rules and tests that save too few errors on the table."""
    coverage = Coverage(table)

    def prices(price: float) -> Prices:
        return Prices(rule=penalty * price, test=penalty * price, standard_errors=0.0, by_length=True)

    first = prune(_ordered(population, tests, coverage), coverage, prices(_PRICE))
    # Chance alone saves errors in proportion to the root of their number, so noisy tables pay more.
    # It saves fewer where rows seldom share a class.
    totals = coverage.weigh(coverage.of_class)
    agreement = min(2 * float(((totals / totals.sum()) ** 2).sum()), 1.0)
    noise = agreement * math.sqrt(max(totals.sum() - first.right, 0.0))
    return polish(first.drafts, first.default, coverage, prices(_PRICE + _PRICE_OF_NOISE * noise)).with_default


def exact_list(population: Population, tests: Sequence[Test], table: Table) -> list[Draft]:
    """A list that gets every row right. Rows weigh 1, and those with the same message must have one label."""
    coverage = Coverage(table)
    ordered = _ordered(population, tests, coverage)
    drafts = [*_exceptions(ordered, literal_conditions(tests), coverage), *ordered[:-1]]
    return polish(drafts, ordered[-1].label, coverage, _LOSSLESS).with_default


def _ordered(population: Population, tests: Sequence[Test], coverage: Coverage) -> list[Draft]:
    conditions = literal_conditions(tests)
    literals = literals_of(population)[:, : len(conditions)]
    figures = population.figures[: len(literals)]
    kept = np.sort(np.argsort(-figures[:, COPIES], kind="stable")[:MOST_RULES])
    # Of equally good rules the first is taken, which should be the shortest.
    kept = kept[literals[kept].sum(axis=1).argsort(kind="stable")]
    literals, labels = literals[kept].astype(bool), figures[kept, ACTION].astype(int).tolist()
    drafts = [
        Draft(tuple(compress(conditions, has)), label) for has, label in zip(literals.tolist(), labels, strict=True)
    ]
    # There are far fewer literals than rules, so the rules' rows are found a literal at a time.
    sets = np.tile(coverage.everything, (len(drafts), 1))
    for literal in np.flatnonzero(literals.any(axis=0)):
        sets[literals[:, literal]] &= coverage.passing(conditions[literal])
    return order(drafts, coverage, MEstimate(_PRIOR_ROWS), sets)


def _exceptions(ordered: list[Draft], conditions: list[Test], coverage: Coverage) -> list[Draft]:
    """Rules to put first, for the rows that the list gets wrong. Each is as general as it can be without harm."""
    right = np.zeros_like(coverage.everything)
    for draft in reversed(ordered):
        rows = coverage.passing_all(draft.tests)
        right = (rows & coverage.of_class[draft.label]) | (right & ~rows)
    sets, exceptions = np.array([coverage.passing(condition) for condition in conditions]), []
    for row, label in enumerate(coverage.table.target.tolist()):
        if contains(right, row):
            continue
        checkpoint()
        met, of_class = np.flatnonzero(contains(sets, row)), coverage.of_class[label]
        while len(met) > 1:
            without = all_but_each(sets[met])
            harms = (without & right & ~of_class).any(axis=1)
            if harms.all():
                break
            met = np.delete(met, np.where(harms, -1, coverage.weigh(without & of_class & ~right)).argmax())
        exceptions.append(Draft(tuple(conditions[literal] for literal in met), label))
        right |= coverage.passing_all(exceptions[-1].tests) & of_class
    return exceptions[::-1]
