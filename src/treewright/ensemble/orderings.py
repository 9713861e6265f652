"""Ways to put a forest's members in order, best first. Each yields members for as long as it is asked."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.diversity.behaviour import error_rates, kappa_error_of
from treewright.diversity.votes import Votes
from treewright.model.base import decide

_AIMED_MARGIN = 0.075
_DREP_SHORTLIST = 0.3


class _Tally:
    """The plurality vote of the members chosen so far. A tie is worth a guess among the tied classes."""

    def __init__(self, votes: Votes) -> None:
        self.votes, self.rows = votes, np.arange(len(votes.table))
        self.counts = np.zeros((len(self.rows), votes.forest.schema.n_outputs), np.int32)
        self.unused = np.ones(len(votes.forest.trees), bool)

    def add(self, member: int) -> int:
        checkpoint()
        self.counts[self.rows, self.votes.answers[member]] += self.votes.counted[member]
        self.unused[member] = False
        return member

    def add_least(self, costs: Array) -> int:
        candidates = np.flatnonzero(self.unused)
        return self.add(int(candidates[np.nan_to_num(costs[candidates], nan=np.inf).argmin()]))

    def _standing(self) -> tuple[Array, Array, Array]:
        """For each row: the most votes of any class, how many classes have them, and the right class's."""
        top, target = self.counts.max(axis=1), self.votes.table.target
        n_top = (self.counts == top[:, np.newaxis]).sum(axis=1)
        return top, n_top, np.where(target >= 0, self.counts[self.rows, target], -2)

    def credit(self) -> Array:
        top, n_top, right = self._standing()
        return (right == top) / n_top

    def gains(self) -> Array:
        """How much each member would add to the accuracy."""
        votes, (top, n_top, right) = self.votes, self._standing()
        open_rows = np.flatnonzero((right >= top - 1) & ((self.counts >= top[:, np.newaxis] - 1).sum(axis=1) > 1))
        top, n_top, right, answers = top[open_rows], n_top[open_rows], right[open_rows], votes.answers[:, open_rows]
        raised, is_right = self.counts[open_rows, answers] + 1, answers == votes.table.target[open_rows]
        before = (right == top) / n_top
        after = np.where(
            raised > top, is_right, np.where(raised == top, ((right == top) | is_right) / (n_top + 1), before)
        )
        return self.mean(after - before, open_rows)

    def mean(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """Each member's mean over all the rows that it votes on, of values that are 0 outside `rows`."""
        counted, weights = self.votes.counted, self.votes.table.weights
        return ((values * counted[:, rows]) @ weights[rows]) / np.maximum(counted @ weights, 1e-300)


def reduce_error(votes: Votes) -> Iterator[int]:
    tally = _Tally(votes)
    while True:
        yield tally.add_least(-tally.gains())


def complementarity(votes: Votes) -> Iterator[int]:
    tally, right = _Tally(votes), votes.answers == votes.table.target
    while True:
        yield tally.add_least(-tally.mean(right * (1 - tally.credit())))


def _signatures(votes: Votes) -> Array:
    """+1 where a member is right and -1 where wrong. A vote that does not count is taken as its row's mean."""
    signs = np.where(votes.answers == votes.table.target, 1.0, -1.0)
    return np.where(votes.counted, signs, signs.mean(axis=0, where=votes.counted))


def margin_distance(votes: Votes) -> Iterator[int]:
    signs, weights, tally = _signatures(votes), votes.table.weights, _Tally(votes)
    lengths, gap = signs**2 @ weights, np.full(signs.shape[1], -_AIMED_MARGIN * len(signs))
    while True:
        member = tally.add_least(lengths + 2 * signs @ (gap * weights))
        gap += signs[member]
        yield member


def orientation(votes: Votes) -> Iterator[int]:
    signs, weights = _signatures(votes), votes.table.weights
    mean = signs.mean(axis=0)
    reference = 1 - mean * (weights @ mean) / (weights @ mean**2 or 1.0)
    cosines = signs @ (reference * weights) / np.sqrt(np.maximum(signs**2 @ weights, 1e-300))
    return iter(np.argsort(-cosines, kind="stable").tolist())


def kappa(votes: Votes) -> Iterator[int]:
    """Both members of each pair, from the pair that agrees least."""
    agreement = np.nan_to_num(kappa_error_of(votes).kappa, nan=1.0)
    np.fill_diagonal(agreement, np.inf)
    partner, members = agreement.argmin(axis=1), np.arange(len(agreement))
    return iter(np.lexsort((np.minimum(members, partner), agreement.min(axis=1))).tolist())


def drep(votes: Votes) -> Iterator[int]:
    """Among the members that agree least with the vote so far, the one that helps it most."""
    tally = _Tally(votes)
    yield tally.add_least(error_rates(votes))
    while True:
        agreement = tally.mean((votes.answers == decide(tally.counts)) & tally.counts.any(axis=1))
        candidates = np.flatnonzero(tally.unused)
        shortlist = candidates[np.argsort(agreement[candidates], kind="stable")]
        shortlist = shortlist[: math.ceil(_DREP_SHORTLIST * len(candidates))]
        yield tally.add(int(shortlist[tally.gains()[shortlist].argmax()]))


def structural(distances: Array, first: int) -> Iterator[int]:
    """From the first member on, the one farthest in sum from those chosen."""
    totals, member = np.zeros(len(distances)), first
    while True:
        yield member
        totals += distances[member]
        totals[member] = -np.inf
        member = int(totals.argmax())


BY_VOTES: dict[str, Callable[[Votes], Iterator[int]]] = {
    "reduce-error": reduce_error,
    "complementarity": complementarity,
    "margin-distance": margin_distance,
    "orientation": orientation,
    "kappa": kappa,
    "drep": drep,
}
