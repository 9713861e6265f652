"""Draft rules made as general as their estimated error allows, and put in order, the most reliable first."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.learners.rule_list.coverage import Coverage, all_but_each
from treewright.learners.rule_list.drafts import Draft
from treewright.pruning.error_based import added_errors, normal_quantile


class Pessimist:
    """C4.5's upper confidence limit on a rule's error rate."""

    is_relative = False

    def __init__(self, confidence: float) -> None:
        self.confidence, self.quantile = confidence, normal_quantile(confidence)

    def rates(self, covered: Array, right: Array, shares: Array) -> Array:
        return np.array(list(map(self._rate, covered.tolist(), right.tolist())))

    def _rate(self, covered: float, right: float) -> float:
        if covered <= 0:
            return 1.0
        errors = max(covered - right, 0.0)
        return (errors + added_errors(covered, errors, self.confidence, self.quantile)) / covered


class MEstimate:
    """A rule's error rate with `m` imagined rows added, of which its class has its share among the unanswered rows."""

    is_relative = True

    def __init__(self, m: float) -> None:
        self.m = m

    def rates(self, covered: Array, right: Array, shares: Array) -> Array:
        """1 for a rule that does no better than its class's share."""
        precision = (right + self.m * shares) / (covered + self.m)
        return np.where(precision > shares + 1e-9, 1 - precision.round(12), 1.0)


def generalize(draft: Draft, coverage: Coverage, estimate: Pessimist | MEstimate, among: Array) -> Draft:
    """Drop tests one at a time, the least useful first, while the error rate on the rows `among` does not rise."""
    tests, of_class = list(draft.tests), coverage.of_class[draft.label]
    if len(tests) < 2:
        return draft
    sets = np.array([coverage.passing(test) & among for test in tests])
    share = _shares(coverage, among)[draft.label] if estimate.is_relative else np.zeros(1)

    def rates(covered: Array) -> list[float]:
        return estimate.rates(coverage.weigh(covered), coverage.weigh(covered & of_class), share).tolist()

    rate = rates(np.bitwise_and.reduce(sets, keepdims=True))[0]
    while len(tests) > 1:
        without = rates(all_but_each(sets))
        if min(without) > rate:
            break
        rate = min(without)
        del tests[position := without.index(rate)]
        sets = np.delete(sets, position, axis=0)
    return Draft(tuple(tests), draft.label)


def order(
    drafts: list[Draft], coverage: Coverage, estimate: Pessimist | MEstimate, sets: Array | None = None
) -> list[Draft]:
    """Each next rule has the lowest estimated error rate on the rows that no earlier rule answers. A default ends them.

    A relative estimate changes with those rows, so each rule that it takes is also generalised on them.
    Pass the `sets` of rows that the drafts cover if they are at hand.
    """
    labels = np.array([draft.label for draft in drafts], np.int64)
    if sets is None:
        sets = np.array([coverage.passing_all(each.tests) for each in drafts], np.uint64).reshape(-1, coverage.n_words)
    covered, right = coverage.weigh(sets), coverage.weigh(sets & coverage.of_class[labels])
    left, ordered, shares = coverage.everything.copy(), [], _shares(coverage, coverage.everything)
    rates, live = estimate.rates(covered, right, shares[labels]), np.arange(len(drafts))
    while left.any() and rates.min(initial=1) < 1:
        checkpoint()
        best = rates.argmin()
        ordered.append(generalize(drafts[best], coverage, estimate, left) if estimate.is_relative else drafts[best])
        words = np.flatnonzero(answered := coverage.passing_all(ordered[-1].tests) & left)
        left ^= answered
        rates[best], live = 1, live[(live != best) & (covered[live] > 1e-6)]
        lost = sets[live[:, np.newaxis], words] & answered[words]
        touched = lost.any(axis=1)
        changed, lost = live[touched], lost[touched]
        covered[changed] -= coverage.weigh(lost, words)
        right[changed] -= coverage.weigh(lost & coverage.of_class[:, words][labels[changed]], words)
        if estimate.is_relative:
            changed, shares = live, _shares(coverage, left)
        rates[changed] = estimate.rates(covered[changed].round(6), right[changed].round(6), shares[labels[changed]])
    return [*ordered, Draft((), int(shares.argmax()))]


def _shares(coverage: Coverage, rows: Array) -> Array:
    """Each class's share of a set of rows."""
    totals = coverage.weigh(coverage.of_class & rows)
    return totals / (totals.sum() or 1)
