"""The members' residual products G, for which w'Gw is the squared error of the forest that weighs them by w."""

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import thread_map
from treewright.diversity.behaviour import target_scores
from treewright.diversity.votes import Votes

_CELLS_IN_A_BLOCK = 16_000_000


def residual_products(votes: Votes) -> Array:
    """G. Each residual is its row's mean residual plus a deviation, and each of the three products is averaged apart.

    Out of bag, a pair has few rows in common. This way only the product of their deviations depends on which.
    """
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
    own /= common.diagonal()
    return shared / total + own + own[:, np.newaxis] + spread / common


def _member_scores(votes: Votes, rows: slice, centre: float, scale: float) -> Array:
    trees, values = votes.forest.trees, np.ascontiguousarray(votes.table.values[rows], np.float64)
    scores = np.empty((len(trees), len(values), votes.forest.schema.n_outputs), np.float32)

    def score(index: int) -> None:
        own = trees[index].scores(values)
        scores[index] = own if (centre, scale) == (0, 1) else (own - centre) / scale

    thread_map(score, range(len(trees)), votes.n_jobs)
    return scores
