"""Multi-information diversity (Zhou and Li, 2010): what the members' labels say about the class, in bits.

Every estimate is a sum of terms I(member; some others), taken once as they are and once given the class.
"""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.errors import TreewrightError
from treewright._runtime.jit import kernel
from treewright._runtime.progress import progress
from treewright._runtime.threads import checkpoint, thread_map
from treewright.diversity.structure import check_pairs
from treewright.diversity.votes import TooFewRowsError, Votes, need_classes, votes_of
from treewright.learners.base import whole

METHODS = ("auto", "exact", "junction-tree", "order")
_MOST_STEPS = 2e10
_LEAST_SHARED_ROWS = 30
_ROUNDING = 1e-9


class Information(NamedTuple):
    """`information` is relevance plus `diversity`, which is conditional redundancy less redundancy.

    An estimate bounds both redundancies from below, so it bounds neither their difference nor the information.
    Where it would put the information outside its possible range, from 0 to `class_entropy`, that is NaN.
    """

    relevance: float
    redundancy: float
    conditional_redundancy: float
    diversity: float
    information: float
    class_entropy: float
    method: str
    # None if exact.
    width: int | None


def information_diversity(
    forest: Any, X: Any, y: Any, sample_weight: Any = None, *, method: str = "auto", width: int = 1
) -> Information:
    """Decompose the information in a forest's votes into relevance, redundancy and conditional redundancy.

    `method` is "exact", "junction-tree" or "order". The default, "auto", is exact if there are more rows than possible
    combinations of labels, and otherwise uses a junction tree. `width` is the number of other trees that an estimate
    relates each tree to.
    """
    return information_of(votes_of(forest, X, y, sample_weight).honest(), method, width)


def information_of(votes: Votes, method: str = "auto", width: int = 1) -> Information:
    need_classes(votes.forest, "Multi-information", "Use ambiguity.")
    labels = np.where(votes.counted, votes.answers, -1)
    return _decompose(labels, votes.table.target + 1, votes.table.weights, method, width, votes.n_jobs)


def decompose_information(
    labels: Any, y: Any, weights: Any = None, *, method: str = "auto", width: int = 1
) -> Information:
    """Compute `information_diversity` for any ensemble, from a (rows, members) array of its predicted labels."""
    labels, y = np.asarray(labels), np.asarray(y)
    weights = np.ones(y.shape) if weights is None else np.asarray(weights, np.float64)
    if labels.ndim != 2 or not labels.size or not y.shape == weights.shape == labels.shape[:1]:
        raise TreewrightError("Give the labels as a (rows, members) array, with one class and weight for each row.")
    codes, target = (np.unique(values, return_inverse=True)[1].reshape(values.shape) for values in (labels, y))
    return _decompose(codes[weights > 0].T, target[weights > 0], weights[weights > 0], method, width, None)


def _decompose(
    labels: Array, target: Array, weights: Array, method: str, width: int, n_jobs: int | None
) -> Information:
    """`labels` is (members, rows), with -1 for a vote that does not count."""
    if method not in METHODS or not whole(1).test(width):
        raise TreewrightError(f"Use a method among {', '.join(METHODS)} and a whole width, not {method!r}, {width!r}.")
    (size, n_rows), voting = labels.shape, float((labels >= 0).mean())
    check_pairs(size)
    if method == "auto":
        method = "exact" if size * math.log((labels.max() + 1) / voting) <= math.log(n_rows) else "junction-tree"
    width = size - 1 if method == "exact" else min(width, size - 1)
    if voting < 1 and n_rows * voting ** (width + 1) < _LEAST_SHARED_ROWS:
        raise TooFewRowsError(
            f"Too few rows are out of bag for {width + 1} trees at once. Give unseen rows, or estimate with less width."
        )
    n_terms = {"exact": size, "order": math.comb(size, width + 1)}.get(method, (width + 1) * size**2 // 2)
    if n_terms > _MOST_STEPS / (n_rows + 1000 / size):
        raise TreewrightError(f"Width {width} is too much work for {size} members. Use less, or fewer rows.")

    estimate = {"exact": _by_chain, "order": _by_order}.get(method, _by_junction_tree)
    with progress("Measuring information", 2 * n_terms) as advance:
        plain, given_class = (_Terms(labels, given, weights, advance) for given in (np.zeros_like(target), target))
        redundancy, conditional = thread_map(lambda terms: estimate(terms, size, width), (plain, given_class), n_jobs)
    everyone, rows = np.arange(size), np.arange(n_rows)
    relevance = float((plain.entropies(everyone, plain.given, rows) - plain.entropies(everyone, target, rows)).sum())
    class_entropy = _Terms(target[np.newaxis], plain.given, weights, advance).entropies(everyone[:1], plain.given, rows)
    diversity, shown_width = conditional - redundancy, None if method == "exact" else width
    is_possible = method == "exact" or -_ROUNDING <= relevance + diversity <= class_entropy[0] + _ROUNDING
    information = relevance + diversity if is_possible else math.nan
    parts = relevance, redundancy, conditional, diversity, information, float(class_entropy[0])
    return Information(*parts, method, shown_width)


class _Terms:
    """Mutual information between members, given a grouping of the rows."""

    def __init__(self, labels: Array, given: Array, weights: Array, advance: Callable[[int], None]) -> None:
        self.labels, self.given, self.weights, self.advance = frozen(labels, np.int32), given, weights, advance
        self.n_labels = int(labels.max()) + 1

    def __call__(self, members: Array, others: tuple[int, ...]) -> Array:
        """I(member; others) for each member, on the rows where all of them vote."""
        checkpoint()
        rows = np.flatnonzero((self.labels[list(others)] >= 0).all(axis=0))
        groups = given = self.given[rows].astype(np.int64)
        for other in others:
            groups = np.unique(groups * self.n_labels + self.labels[other, rows], return_inverse=True)[1]
        self.advance(len(members))
        return self.entropies(members, given, rows) - self.entropies(members, groups, rows)

    def entropies(self, members: Array, groups: Array, rows: Array) -> Array:
        """H(member | group) on these rows."""
        order = np.argsort(groups, kind="stable")
        ends = np.append(np.flatnonzero(np.diff(groups[order])) + 1, len(rows))
        indices = (frozen(array, np.int64) for array in (members, rows[order], ends))
        found, tally = np.empty(len(members)), np.zeros(self.n_labels + 1)
        _entropies(self.labels, frozen(self.weights[rows[order]]), *indices, tally, found)
        return found


@kernel
def _entropies(
    labels: Array, weights: Array, members: Array, rows: Array, ends: Array, tally: Array, found: Array
) -> None:
    for index in range(len(members)):
        member, start, total, bits = members[index], 0, 0.0, 0.0
        for end in ends:
            for place in range(start, end):
                tally[labels[member, rows[place]] + 1] += weights[place]
            whole_group = tally[0] = 0.0
            # Whichever is shorter is walked to empty the tally: the labels, or the group's rows.
            few_rows = end - start < len(tally)
            for step in range(end - start if few_rows else len(tally)):
                label = labels[member, rows[start + step]] + 1 if few_rows else step
                if tally[label] > 0:
                    bits -= tally[label] * math.log2(tally[label])
                    whole_group += tally[label]
                    tally[label] = 0.0
            if whole_group > 0:
                bits += whole_group * math.log2(whole_group)
            start, total = end, total + whole_group
        found[index] = bits / total if total > 0 else 0.0


def _by_chain(terms: _Terms, size: int, width: int) -> float:
    return sum(float(terms(np.array([member]), tuple(range(member)))[0]) for member in range(1, size))


def _by_order(terms: _Terms, size: int, width: int) -> float:
    """The chain rule, with each member's earlier ones replaced by the `width` of them that tell most about it."""
    best = np.zeros(size)
    for others in combinations(range(size - 1), width):
        later = np.arange(max(others, default=0) + 1, size)
        best[later] = np.maximum(best[later], terms(later, others))
    return _by_chain(terms, width, width) + float(best.sum())


def _by_junction_tree(terms: _Terms, size: int, width: int) -> float:
    """Grow a t-cherry tree greedily. At width 1 this is Prim's algorithm, and finds the best tree of Chow and Liu."""
    if size < 2:
        return 0.0
    first = int(np.argmax([terms(np.arange(one + 1, size), (one,)).max() for one in range(size - 1)]))
    clique, unused, total = (first,), np.delete(np.arange(size), first), 0.0
    while len(clique) <= width:
        gains = terms(unused, clique)
        clique, total = (*clique, int(unused[gains.argmax()])), total + float(gains.max())  # type: ignore[assignment]
        unused = np.delete(unused, gains.argmax())

    best, attach_to = np.full(size, -np.inf), np.zeros((size, width), np.intp)
    separators = list(combinations(clique, width))
    while len(unused):
        for separator in separators:
            gains = terms(unused, separator)
            better = gains > best[unused]
            best[unused[better]], attach_to[unused[better]] = gains[better], separator
        member = int(unused[best[unused].argmax()])
        total, unused = total + float(best[member]), unused[unused != member]
        separators = [(*kept, member) for kept in combinations(attach_to[member].tolist(), width - 1)]
    return total
