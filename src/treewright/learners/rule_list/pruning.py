"""An ordered list made shorter, by judging each rule against what the rules after it would answer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, TypeGuard

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.learners.rule_list.coverage import Coverage, Test, all_but_each
from treewright.learners.rule_list.drafts import Draft
from treewright.model.conditions import Among

# The price rises by steps, so that weak rules go before they can make better ones look needless.
_PASSES = ((0.0, False), (0.5, True), (1.0, True), (1.0, False))


class Prices(NamedTuple):
    """The weight of training rows that each part of a list must put right to be worth stating."""

    rule: float
    # A test, or a further category.
    test: float
    # A rule's gain is counted less this many of its standard errors.
    standard_errors: float
    # Whether a rule must also pay for its tests.
    by_length: bool = False


class Polished(NamedTuple):
    drafts: list[Draft]
    default: int
    # For each rule, the rows that it puts right less those that it puts wrong, less its standard errors.
    merits: list[float]
    # The weight of the training rows that the list gets right.
    right: float

    @property
    def worth(self) -> float:
        return round(self.right - len(self.drafts), 6)

    @property
    def with_default(self) -> list[Draft]:
        return [*self.drafts, Draft((), self.default)]


def prune(ordered: list[Draft], coverage: Coverage, prices: Prices, most: int | None = None) -> Polished:
    """At most `most` of the rules before the default, widened, ahead of the default class that serves them best."""
    *drafts, last = ordered
    commonest = int(coverage.weigh(coverage.of_class).argmax())
    # The default spares its class's rules, so the classes with the most rules are tried too.
    n_rules = np.bincount([draft.label for draft in drafts], minlength=len(coverage.of_class))
    defaults = dict.fromkeys([commonest, last.label, *np.argsort(-n_rules, kind="stable")[:2].tolist()])
    lists = (polish(drafts, default, coverage, prices, most) for default in defaults)
    return max(lists, key=lambda polished: polished.worth)


def polish(drafts: list[Draft], default: int, coverage: Coverage, prices: Prices, most: int | None = None) -> Polished:
    """As `prune`, for one default class."""
    for part, widen in _PASSES:
        polished = _review(drafts, default, coverage, prices, part, widen)
        drafts = _joined(polished.drafts, coverage)
    while most is not None and len(polished.drafts) > most:
        weakest = set(np.argsort(polished.merits, kind="stable")[: -((most - len(polished.drafts)) // 4)].tolist())
        drafts = [draft for position, draft in enumerate(polished.drafts) if position not in weakest]
        polished = _review(drafts, default, coverage, prices, 1.0, True)
    return polished


def _review(
    drafts: list[Draft], default: int, coverage: Coverage, prices: Prices, part: float, widen: bool
) -> Polished:
    """From the last rule to the first, keep those whose merit is above this part of their price."""
    sets = [coverage.passing_all(draft.tests) for draft in drafts]
    reach = accumulate(sets, lambda left, rows: left & ~rows, initial=coverage.everything)
    right, kept, merits = coverage.of_class[default], [], []
    for draft, rows, reaching in reversed(list(zip(drafts, sets, reach, strict=False))):
        checkpoint()
        of_class = coverage.of_class[draft.label]
        # The rows that the rule would put right if it took them, and those that it would put wrong.
        stakes = np.array([of_class & ~right, right & ~of_class]) & reaching
        while widen and (tests := _widened(draft.tests, stakes & ~rows, coverage, prices.test)):
            draft, rows = Draft(tests, draft.label), coverage.passing_all(tests)
        wins, losses = coverage.weigh(stakes & rows).tolist()
        merit = wins - losses - prices.standard_errors * math.sqrt(wins + losses)
        if merit > part * (prices.rule + prices.by_length * prices.test * len(draft.tests)):
            kept.append(draft)
            merits.append(merit)
            right = (rows & of_class) | (right & ~rows)
    return Polished(kept[::-1], default, merits[::-1], float(coverage.weigh(right)))


def _joined(drafts: list[Draft], coverage: Coverage) -> list[Draft]:
    """Rules that differ only in one list of categories become one, where no other answer stands between them."""
    if not any(_lists_categories(test) for draft in drafts for test in draft.tests):
        return drafts
    joined: list[Draft] = []
    sets: list[Array] = []
    places: dict[object, int] = {}
    left = coverage.everything
    for draft in drafts:
        rows = coverage.passing_all(draft.tests)
        keys = {
            (draft.label, test.column, frozenset(draft.tests) - {test}): test
            for test in draft.tests
            if _lists_categories(test)
        }
        for key, test in keys.items():
            if (place := places.get(key)) is None or not key[2] < set(joined[place].tests):
                continue
            pairs = zip(joined[place + 1 :], sets[place + 1 :], strict=True)
            if not any((rows & answered).any() for other, answered in pairs if other.label != draft.label):
                tests = [own if own in key[2] else _either(own, test) for own in joined[place].tests]
                joined[place] = Draft(tuple(tests), draft.label)
                sets[place] |= rows & left
                break
        else:
            places.update(dict.fromkeys(keys, len(joined)))
            joined.append(draft)
            sets.append(rows & left)
        left = left & ~rows
    return joined


def _lists_categories(test: Test) -> TypeGuard[Among]:
    return isinstance(test, Among) and not test.negated and bool(test.codes)


def _either(first: Test, second: Among) -> Among:
    assert isinstance(first, Among)
    return Among(first.column, first.codes | second.codes, False, max(first.missing, second.missing))


def _widened(tests: tuple[Test, ...], stakes: Array, coverage: Coverage, price: float) -> tuple[Test, ...]:
    """The tests with the one change that gains most, or nothing if none gains."""
    changes = _changes(tests, stakes, coverage, price)
    gain, position, wider = max(changes, key=lambda change: round(float(change[0]), 6), default=(0.0, 0, ()))
    return (*tests[:position], *wider, *tests[position + 1 :]) if gain > 1e-6 else ()


def _changes(
    tests: tuple[Test, ...], stakes: Array, coverage: Coverage, price: float
) -> Iterator[tuple[float, int, tuple[Test, ...]]]:
    """The gain from dropping a test, from letting missing values pass it, and from giving it more categories."""
    barred = stakes[:, np.newaxis] & all_but_each(np.array([coverage.passing(test) for test in tests]))
    wins, losses = coverage.weigh(barred).tolist()
    for position, test in enumerate(tests):
        if len(tests) > 1:
            yield wins[position] - losses[position] + price, position, ()
        if wins[position] <= price:
            continue
        if not test.missing:
            won, lost = coverage.weigh(barred[:, position] & coverage.missing(test.column))
            yield won - lost - price, position, (replace(test, missing=1.0),)
        if _lists_categories(test):
            won, lost = (coverage.weigh_by_category(rows, test.column) for rows in barred[:, position])
            codes = np.flatnonzero((gains := won - lost - price) > 0)
            yield gains[codes].sum(), position, (replace(test, codes=test.codes.union(codes.tolist())),)
