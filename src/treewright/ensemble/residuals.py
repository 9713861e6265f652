"""The members' residual products G, for which w'Gw is the squared error of the forest that weighs them by w."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import thread_map
from treewright.diversity.behaviour import target_scores
from treewright.diversity.votes import Votes
from treewright.ensemble.recombining import recombine

_CELLS_IN_A_BLOCK = 16_000_000
_MADE_ROWS = 10_000
# A row counts less once the winning class leads by about this much, but never for nothing.
_CLEAR_LEAD, _LEAST_FOCUS = 0.45, 0.02


def residual_products(votes: Votes) -> Array:
    """G. Out of bag, each pair has few rows in common, so the part that all members share is taken from every row."""
    shared, own, spread = _parts(votes, focus=False)
    return shared + own + own[:, np.newaxis] + spread


def refined_products(votes: Votes, generator: np.random.Generator) -> Array:
    """G with more weight on rows whose class is in doubt, and with the members' spread also seen on recombined rows.

    The spread needs no labels, and on new rows every member has a vote.
    """
    shared, own, spread = _parts(votes, focus=True)
    made = _parts(made_votes(votes, generator), focus=True)[2]
    if made.trace() > 0:
        spread = (spread + made * spread.trace() / made.trace()) / 2
    return shared + own + own[:, np.newaxis] + spread


def made_votes(votes: Votes, generator: np.random.Generator) -> Votes:
    """Recombined rows, with the whole forest's answers as the right ones."""
    table, n_rows = votes.table, min(_MADE_ROWS, 20 * len(votes.table))
    values = recombine(table, n_rows, generator).rows(table.values)
    target = votes.forest.answers(values, votes.n_jobs).astype(table.target.dtype)
    return replace(votes, table=replace(table, values=values, target=target, weights=np.ones(n_rows)), out_of_bag=None)


def _parts(votes: Votes, focus: bool) -> tuple[float, Array, Array]:
    """Write each residual as its row's mean residual m plus a deviation d. Returns the means of m m, m d and d d."""
    trees, schema, targets = votes.forest.trees, votes.forest.schema, target_scores(votes)
    # Squares of a regression's targets may leave the range of float32.
    centre, scale = (0.0, 1.0) if schema.is_classification else (targets.mean(), float(np.ptp(targets)) or 1.0)
    shared, total, own = 0.0, 0.0, np.zeros(len(trees))
    spread, common = np.zeros((2, len(trees), len(trees)))
    step = max(_CELLS_IN_A_BLOCK // (len(trees) * schema.n_outputs), 1)
    for start in range(0, len(targets), step):
        rows = slice(start, start + step)
        scores = _member_scores(votes, rows, centre, scale)
        counted = votes.counted[:, rows].astype(np.float32)
        mean = np.einsum("tr,tro->ro", counted, scores) / counted.sum(axis=0)[:, np.newaxis]
        weights = votes.table.weights[rows] / votes.table.weights.mean()
        if focus and schema.n_outputs > 1:
            lead = np.diff(np.sort(mean, axis=1)[:, -2:])[:, 0]
            weights = weights * (np.exp(-((lead / _CLEAR_LEAD) ** 2)) + _LEAST_FOCUS)
        residual, roots = mean - (targets[rows] - centre) / scale, np.sqrt(weights).astype(np.float32)
        # A class that no member gives to a row has no deviations, and most are such.
        row, output = np.nonzero(mean if schema.is_classification else np.ones_like(mean))
        counted *= roots
        deviations = (scores[:, row, output] - mean[row, output]) * counted[:, row]
        shared, total = shared + float(weights @ (residual**2).sum(axis=1)), total + float(weights.sum())
        own += deviations @ (residual[row, output] * roots[row]).astype(np.float32)
        spread += deviations @ deviations.T
        common += counted @ counted.T
    common[common == 0] = np.inf
    return shared / total, own / common.diagonal(), spread / common


def _member_scores(votes: Votes, rows: slice, centre: float, scale: float) -> Array:
    trees, values = votes.forest.trees, np.ascontiguousarray(votes.table.values[rows], np.float64)
    scores = np.empty((len(trees), len(values), votes.forest.schema.n_outputs), np.float32)

    def score(index: int) -> None:
        own = trees[index].scores(values)
        scores[index] = own if (centre, scale) == (0, 1) else (own - centre) / scale

    thread_map(score, range(len(trees)), votes.n_jobs)
    return scores
