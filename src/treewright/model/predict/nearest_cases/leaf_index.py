"""The nearest cases by the leaves that they share with a row."""

import math

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets
from treewright._runtime.jit import kernel, unsigned
from treewright.model.predict.nearest_cases.neighbours import TIED, Neighbours, collect, drop_displaced, offer

# Rows times cases, which bounds the wait for Ctrl-C.
_PAIRS_IN_A_CALL = 1 << 23


class LeafIndex:
    """The cases in each leaf of a forest. Distance is the share of trees in which two rows reach different leaves."""

    def __init__(self, leaves: Array, n_nodes: int) -> None:
        """`leaves` is (cases, trees), with nodes numbered through the whole forest."""
        self.n_cases = len(leaves)
        self.first_member = frozen(offsets(np.bincount(leaves.ravel(), minlength=n_nodes)), np.int64)
        self.members = frozen(np.concatenate([np.argsort(tree) for tree in leaves.T]), np.int32)

    def nearest(self, leaves: Array, k: int, most_found: float) -> Neighbours:
        scratch = np.zeros(self.n_cases, np.int32), np.empty(self.n_cases + 1, np.int32)
        rows, nearest = frozen(leaves, np.int32), np.empty(min(k, self.n_cases))

        def fill(first: int, found: Neighbours) -> int:
            part = rows[first : first + _PAIRS_IN_A_CALL // self.n_cases + 1]
            return _nearest_by_leaves(self.first_member, self.members, *scratch, part, nearest, found)

        return collect(fill, len(rows), self.n_cases, len(nearest), most_found)


@kernel
def _nearest_by_leaves(
    first_member: Array, members: Array, shared: Array, met: Array, rows: Array, nearest: Array, found: Neighbours
) -> int:
    end, n_trees = 0, rows.shape[1]
    for row in range(len(rows)):
        start, n_met = end, 0
        if start + len(shared) > len(found.cases):
            return row
        for tree in range(n_trees):
            for place in range(first_member[rows[row, tree]], first_member[rows[row, tree] + 1]):
                case = members[unsigned(place)]
                met[unsigned(n_met)] = case
                n_met += shared[unsigned(case)] == 0
                shared[unsigned(case)] += 1
        if n_met == 0:
            n_met = len(shared)
            for case in range(n_met):
                met[case] = case
        for place in range(len(nearest)):
            nearest[place] = math.inf
        for place in range(n_met):
            distance = 1 - shared[met[place]] / n_trees
            shared[met[place]] = 0
            if distance <= nearest[0] + TIED:
                end = offer(met[place], distance, nearest, found.cases, found.distances, end)
        end = found.ends[row] = drop_displaced(found.cases, found.distances, start, end, nearest[0])
    return len(rows)
