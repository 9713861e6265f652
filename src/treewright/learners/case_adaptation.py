"""Learning how to adapt a case, from how the answers of neighbouring cases differ.

Each case is answered from its nearest others. The columns' effects are those that make the errors least, by ridge
regression, with the penalty and the trust in precedents chosen by generalised cross-validation.
"""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.model.adaptation import LARGEST_FIGURE, Adaptation, Effect
from treewright.model.cases import NumericCases
from treewright.model.predict.nearest_cases.neighbours import Neighbours

_MOST_CASES = 5000
_MOST_TERMS = 600
_MOST_CATEGORIES, _MOST_PIECES, _CASES_FOR_A_PIECE = 100, 8, 10
_MOST_TIED = 20
# In standard deviations.
_REACH = 2.0
_PENALTIES = np.geomspace(1e-7, 1e4, 23)
# Never 0, at which the precedents would count for nothing. Less trust must earn this share of the error.
_TRUSTS, _CLEAR_GAIN = (1.0, 0.75, 0.5, 0.25, 0.1), 0.002
# Plain generalised cross-validation is known to penalise too little at times.
_PRICE_OF_FREEDOM = 1.4


class _Terms(NamedTuple):
    """The shapes that a column's effect is a sum of: the height of each at every knot, and for a missing value."""

    knots: Array
    heights: Array  # (terms, knots)
    missing: Array
    # How far the effect goes on beyond the cases. Not far, or one mistyped value would ruin an answer.
    reach: float = 0.0

    def at(self, scaled: Array) -> Array:
        """(rows, terms)."""
        places = np.interp(np.nan_to_num(scaled), self.knots, np.arange(len(self.knots)))
        below = places.astype(np.intp)
        lower, upper = self.heights.T[below], self.heights.T[np.minimum(below + 1, len(self.knots) - 1)]
        known = lower + (upper - lower) * (places - below)[:, np.newaxis]
        return np.where(np.isnan(scaled)[:, np.newaxis], self.missing, known)

    def effect(self, coefficients: Array) -> Effect:
        knots, heights = self.knots, coefficients @ self.heights
        if self.reach:
            # The slope across the middle pieces, which no outlier sets.
            first, last = (1, -2) if len(knots) > 3 else (0, -1)
            rise = self.reach * (heights[last] - heights[first]) / (knots[last] - knots[first])
            rise = np.clip(rise, -2 * np.ptp(heights), 2 * np.ptp(heights))
            knots = np.concatenate(([knots[0] - self.reach], knots, [knots[-1] + self.reach]))
            heights = np.concatenate(([heights[0] - rise], heights, [heights[-1] + rise]))
        return Effect(tuple(knots.tolist()), tuple(heights.tolist()), float(coefficients @ self.missing))


def learn_adaptation(cases: NumericCases, generator: np.random.Generator, n_jobs: int | None) -> Adaptation:
    """It adjusts nothing if the cases are too few to learn from, or their answers too large to add."""
    scale = float(np.abs(cases.solutions).max())
    if cases.n_cases < 3 or not 0 < scale < LARGEST_FIGURE * 1e-20:
        return Adaptation(0.0, (Effect((0.0,), (0.0,), 0.0),) * cases.values.shape[1], 1.0)
    sample = np.sort(generator.permutation(cases.n_cases)[:_MOST_CASES])
    weights, answers = cases.counts[sample, 0] / cases.counts[sample, 0].mean(), cases.solutions / scale
    centre = float(np.average(answers[sample], weights=weights))
    scaled = cases.search.measure.scaled(cases.values)
    terms = _choose_terms(scaled[sample], answers[sample] - centre, cases.search.measure.n_categories)

    def described(chosen: Array) -> Array:
        """The cases' terms, and last their answers."""
        parts = (each.at(scaled[chosen, column]) for column, each in enumerate(terms))
        return np.column_stack((*parts, answers[chosen] - centre))

    def mean_of_others(piece: slice, rows: Array, found: Neighbours) -> Array:
        others = _without_itself(found, sample[piece], cases.n_neighbors)
        distinct, places = np.unique(others.cases, return_inverse=True)
        means = np.zeros((len(rows), sum(len(each.missing) for each in terms) + 1))
        if len(places):
            weighted = described(distinct)[places] * cases.shares(others)[:, np.newaxis]
            means[:] = np.add.reduceat(weighted, others.starts)
        return means

    roots = np.sqrt(weights)[:, np.newaxis]
    own = described(sample) * roots
    theirs = cases.for_nearest(mean_of_others, cases.values[sample], cases.n_neighbors + 1, n_jobs) * roots
    own_own, own_theirs, theirs_theirs = own.T @ own, own.T @ theirs, theirs.T @ theirs
    least, coefficients, trust = np.inf, np.zeros(own.shape[1] - 1), 1.0
    for tried in _TRUSTS:
        checkpoint()
        error, found = _ridge(own_own - tried * (own_theirs + own_theirs.T) + tried**2 * theirs_theirs, len(sample))
        if error < least * (1 - _CLEAR_GAIN) - 1e-12:
            least, coefficients, trust = error, found, tried
    parts = np.split(coefficients * scale, np.cumsum([len(each.missing) for each in terms])[:-1])
    return Adaptation(centre * scale, tuple(map(_Terms.effect, terms, parts)), trust)


def _without_itself(found: Neighbours, itself: Array, k: int) -> Neighbours:
    """The nearest other cases, with a limit on ties. A case that is near no other keeps itself."""
    order = np.lexsort((found.cases, found.distances, found.rows))
    found = Neighbours(found.ends, found.cases[order], found.distances[order])
    rows, alone = found.rows, found.ends - found.starts == 1
    is_early = np.arange(len(rows)) - found.starts[rows] <= k + _MOST_TIED
    return found.only(is_early & ((found.cases != itself[rows]) | alone[rows]))


def _choose_terms(scaled: Array, answers: Array, n_categories: Array) -> list[_Terms]:
    """An equal number for each column or, in a very wide table, one for each that goes most with the answer."""
    budgets = np.full(scaled.shape[1], _MOST_TERMS // scaled.shape[1])
    if not budgets.any():
        filled = np.nan_to_num(scaled)
        budgets[np.argsort(-np.abs(answers @ filled) / (filled.std(axis=0) + 1e-12))[:_MOST_TERMS]] = 1
    return list(map(_terms_of, scaled.T, n_categories.tolist(), budgets.tolist()))


def _terms_of(scaled: Array, n_categories: int, budget: int) -> _Terms:
    known = scaled[~np.isnan(scaled)]
    if not budget or not len(known):
        return _Terms(np.zeros(1), np.zeros((0, 1)), np.zeros(0))
    if n_categories:
        counts, knots = np.bincount(known.astype(np.intp), minlength=n_categories), np.arange(float(n_categories))
        commonest = np.argsort(-counts, kind="stable")[: min(budget, _MOST_CATEGORIES)]
        heights, reach = (commonest[:, np.newaxis] == knots).astype(float), 0.0
    else:
        n_pieces = max(min(budget - 1, _MOST_PIECES, len(known) // _CASES_FOR_A_PIECE), 1)
        knots = np.unique(np.quantile(known, np.linspace(0, 1, n_pieces + 1), method="nearest").round(8))
        spread = max(float(known.std()), 1e-6)
        steps = [knots > knot for knot in knots[:-1]] if len(knots) > 2 else []
        heights, reach = np.array([knots / spread, *steps]), _REACH * spread * (len(knots) > 1)
    terms = _Terms(knots, heights, np.zeros(len(heights)), reach)
    # Centred, so that a missing value is adjusted as an average one is, apart from its own term.
    heights = heights - terms.at(known).mean(axis=0)[:, np.newaxis]
    share = 1 - len(known) / len(scaled)
    if not share:
        return terms._replace(heights=heights)
    heights = np.vstack((heights, np.full(len(knots), -share)))
    return terms._replace(heights=heights, missing=np.append(terms.missing, 1 - share))


def _ridge(products: Array, n_cases: int) -> tuple[float, Array]:
    """The estimated error on new cases and the coefficients, from the products of the terms and, last, the answers."""
    spreads, axes = np.linalg.eigh(products[:-1, :-1])
    spreads, along = np.maximum(spreads, 0), axes.T @ products[:-1, -1]
    damped = spreads + _PENALTIES[:, np.newaxis]
    squares = np.maximum(products[-1, -1] - (along**2 * (2 * damped - spreads) / damped**2).sum(axis=1), 0)
    left = 1 - _PRICE_OF_FREEDOM * (spreads / damped).sum(axis=1) / n_cases
    errors = np.where(left > 0, squares / np.maximum(left, 1e-9) ** 2 / n_cases, np.inf)
    best = int(errors.argmin())
    return float(errors[best]), axes @ (along / damped[best])
