"""Behavioural diversity: how the members' answers differ."""

import math
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.threads import checkpoint
from treewright.diversity.structure import check_pairs
from treewright.diversity.votes import Votes, need_classes, votes_of


class Measures(NamedTuple):
    """The ten measures of Kuncheva and Whitaker (2003). One that comes to 0 / 0 is NaN."""

    q_statistic: float
    correlation: float
    disagreement: float
    double_fault: float
    entropy: float
    kohavi_wolpert: float
    interrater_kappa: float
    difficulty: float
    generalised_diversity: float
    coincident_failure: float


class Ambiguity(NamedTuple):
    """The forest's `loss` is `member_loss` less `ambiguity`. Losses are Brier scores, or mean squared errors."""

    loss: float
    member_loss: float
    ambiguity: float


class KappaError(NamedTuple):
    """Square arrays: Cohen's kappa between two members' labels, and the mean of their error rates."""

    kappa: Array
    error: Array


def behavioural_diversity(forest: Any, X: Any, y: Any, sample_weight: Any = None) -> Measures:
    """Compute Kuncheva and Whitaker's ten diversity measures for a forest."""
    return measures_of(votes_of(forest, X, y, sample_weight).honest())


def ambiguity(forest: Any, X: Any, y: Any, sample_weight: Any = None) -> Ambiguity:
    """Decompose a forest's squared error into its trees' mean error and the gain from averaging them."""
    return ambiguity_of(votes_of(forest, X, y, sample_weight).honest())


def kappa_error(forest: Any, X: Any, y: Any, sample_weight: Any = None) -> KappaError:
    """Compute Cohen's kappa and the mean error rate for each pair of trees, as a kappa-error diagram plots them."""
    return kappa_error_of(votes_of(forest, X, y, sample_weight).honest())


def measures_of(votes: Votes) -> Measures:
    need_classes(votes.forest, "Counting right and wrong votes", "Use ambiguity.")
    return kuncheva_whitaker((votes.answers == votes.table.target).T, votes.table.weights, votes.counted.T)


def kuncheva_whitaker(right: Any, weights: Any = None, counted: Any = None) -> Measures:
    """Compute the ten measures for any ensemble, from a (rows, members) array that is true where a member is right.

    If you pass `counted`, only the votes that it flags are used. A pairwise measure is averaged over the pairs for
    which it is defined.
    """
    right = np.asarray(right)
    if right.ndim != 2 or not len(right) or right.shape[1] < 2 or not np.isin(right, (0, 1)).all():
        raise TreewrightError("Diversity needs two members or more, as a (rows, members) array of 0 and 1.")
    size = right.shape[1]
    check_pairs(size)
    weights = np.ones(len(right)) if weights is None else np.asarray(weights, np.float64)
    counted = np.ones(right.shape) if counted is None else np.asarray(counted, np.float64)
    hits = right * counted
    misses, pairs = counted - hits, np.triu_indices(size, 1)
    both, mixed, neither = (hits.T * weights) @ hits, (hits.T * weights) @ misses, (misses.T * weights) @ misses
    with np.errstate(invalid="ignore", divide="ignore"):
        cells = np.array([both[pairs], mixed[pairs], mixed.T[pairs], neither[pairs]])
        a, b, c, d = cells / cells.sum(axis=0)
        disagreement, double_fault = _defined_mean(b + c), _defined_mean(d)
        # The pairs give the first two moments of the number of failures, which is all that four measures need.
        error = np.float64(double_fault + disagreement / 2)
        voted = counted.any(axis=1)
        failures, weights = size * misses.sum(axis=1)[voted] / counted.sum(axis=1)[voted], weights[voted]
        failing = weights * (failures > 0)
        return Measures(
            q_statistic=_defined_mean((a * d - b * c) / (a * d + b * c)),
            correlation=_defined_mean((a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d))),
            disagreement=disagreement,
            double_fault=double_fault,
            entropy=min(float(np.average(np.minimum(failures, size - failures), weights=weights)) / (size // 2), 1.0),
            kohavi_wolpert=(size - 1) / (2 * size) * disagreement,
            interrater_kappa=float(1 - disagreement / (2 * error * (1 - error))),
            difficulty=float((error + (size - 1) * double_fault) / size - error**2),
            generalised_diversity=float(1 - double_fault / error),
            coincident_failure=float(np.average(size - failures, weights=failing)) / (size - 1)
            if failing.any()
            else 0.0,
        )


def _defined_mean(values: Array) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan


def target_scores(votes: Votes) -> Array:
    """(rows, outputs): the scores of a perfect model. A class that the forest lacks has none."""
    target, schema = votes.table.target[:, np.newaxis], votes.table.schema
    return (target == np.arange(schema.n_outputs)).astype(np.float64) if schema.is_classification else target


def ambiguity_of(votes: Votes) -> Ambiguity:
    target, values = target_scores(votes), np.ascontiguousarray(votes.table.values, np.float64)
    residuals, squares, totals = np.zeros(target.shape), np.zeros(len(target)), np.zeros(len(target))
    for tree, weight, counted in zip(votes.forest.trees, votes.forest.weights, votes.counted, strict=True):
        checkpoint()
        residual, share = tree.scores(values, votes.n_jobs) - target, weight * counted
        residuals += share[:, np.newaxis] * residual
        squares += share * np.einsum("ij,ij->i", residual, residual)
        totals += share
    weights, totals = votes.table.weights * (totals > 0), np.where(totals > 0, totals, 1)
    unknown = (votes.table.target < 0) * votes.table.schema.is_classification
    member_loss = float(np.average(squares / totals + unknown, weights=weights))
    loss = float(np.average((residuals**2).sum(axis=1) / totals**2 + unknown, weights=weights))
    return Ambiguity(loss, member_loss, member_loss - loss)


def error_rates(votes: Votes) -> Array:
    """Each member's. NaN for one with no vote."""
    with np.errstate(invalid="ignore"):
        wrong = (votes.answers != votes.table.target) & votes.counted
        return (wrong @ votes.table.weights) / (votes.counted @ votes.table.weights)


def kappa_error_of(votes: Votes) -> KappaError:
    need_classes(votes.forest, "Kappa", "Use ambiguity.")
    check_pairs(len(votes.forest.trees))
    counted, weights = votes.counted.astype(np.float64), votes.table.weights
    shared = (counted * weights) @ counted.T
    agreed, by_chance = np.zeros((2, *shared.shape))
    for label in range(votes.forest.schema.n_outputs):
        checkpoint()
        says = (votes.answers == label) & votes.counted
        rows = np.flatnonzero(says.any(axis=0))
        weighted = says[:, rows] * weights[rows]
        agreed += weighted @ says[:, rows].T
        totals = weighted @ counted[:, rows].T
        by_chance += totals * totals.T
    with np.errstate(invalid="ignore", divide="ignore"):
        kappa = (agreed * shared - by_chance) / (shared**2 - by_chance)
    errors = error_rates(votes)
    return KappaError(kappa, (errors[:, np.newaxis] + errors) / 2)
