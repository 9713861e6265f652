"""Growing a tree again one node at a time, to see what the search finds in each column."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.threads import checkpoint
from treewright.growth.exact import records
from treewright.growth.exact.assembly import Pieces, assemble
from treewright.growth.exact.builder import Builder
from treewright.growth.exact.frontier import Frontier, roots_of
from treewright.growth.exact.policy import Growth
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.records import COLUMN, DEPTH, END, GAIN, KIND, NEXT_FORCED, NODE_KIND, START, Scratch
from treewright.model.splits import LEAF
from treewright.model.tree import Tree


class Candidate(NamedTuple):
    """A column's best split in one node. Its figures are multiplied by the node's weight."""

    column: int
    # None if the column has no split that is allowed.
    gain: float | None
    # C4.5's alone: the gain less the charge for a threshold's cuts, and what that is divided by.
    charged_gain: float | None = None
    split_information: float | None = None


class NodeSearch(NamedTuple):
    node: int
    rows: Frontier
    # Those of the columns that the node drew. None was searched if the list is empty.
    candidates: list[Candidate]
    winner: int | None
    forced: bool


class Replay(Builder):
    """The builder's own search, stopped after each node. A node's seed depends only on its path, so all is as it was.

    That search drops a column as soon as it cannot win, so each is also searched alone, to the end.
    """

    def __init__(self, ranked: Ranked, growth: Growth, weights: Array | None, seed: int) -> None:
        super().__init__(ranked, growth, roots_of(ranked.table, [weights], [seed]), by_level=False)
        self.policy = self.policy._replace(traced=True, most_sorted=0)
        self._whole = self.ranked, self.policy, self.forced
        self._report = lambda amount: None

    def searches(self, tree: Tree) -> Iterator[NodeSearch]:
        """One for each node of the tree that these settings grew, in its order."""
        waiting = deque([self.root])
        for node in range(tree.n_nodes):
            rows = waiting.popleft()
            self.ranked, self.policy, self.forced = self._whole
            children, found = self._split(rows), self._found
            winner, forced = None, False
            if len(children.waiting):
                winner = int(self.pieces.joined().nodes[0, COLUMN])
                forced = winner in self.forced[rows.waiting[0, NEXT_FORCED] : children.waiting[0, NEXT_FORCED]]
            drawn = np.flatnonzero(~np.isnan(found[:, KIND])).tolist()
            is_scored_by_ratio = self.policy.gain_ratio and not forced
            candidates = [self._candidate(rows, at, found[at] if is_scored_by_ratio else None) for at in drawn]
            yield NodeSearch(node, rows, candidates, winner, forced)
            waiting.extend(_one_of(children, branch) for branch in range(len(tree.children(node))))

    def stump(self, rows: Frontier, column: int) -> Tree:
        """The tree that splits these rows once, on a column that has a split."""
        children = self._split_on(rows, column)
        while len(children.waiting):
            children = self.advance(children, 1)[0]
        grown = self.pieces.joined()
        grown.nodes[0, COLUMN] = column
        observed_rows = self.root.rows if self.policy.gain_ratio else None
        return assemble(self.pieces, grown, self._whole[0], observed_rows)[0][0]

    def _candidate(self, rows: Frontier, column: int, scored: Array | None) -> Candidate:
        self._split_on(rows, column)
        grown = self.pieces.joined()
        if grown.nodes[0, NODE_KIND] == LEAF:
            return Candidate(column, None)
        if scored is None:
            return Candidate(column, float(grown.gains[0]))
        return Candidate(column, float(grown.gains[0]), float(scored[GAIN]), float(scored[records.BRANCH_TERMS]))

    def _split_on(self, rows: Frontier, column: int) -> Frontier:
        """Force a split on the column, with the others out of sight."""
        ranked, policy, _ = self._whole
        data, own = ranked.data, slice(column, column + 1)
        alone = data._replace(
            ranks=data.ranks[column * data.n_rows : (column + 1) * data.n_rows],
            n_ranks=data.n_ranks[own],
            first_category=frozen(data.first_category[column : column + 2] - data.first_category[column], np.int64),
        )
        self.ranked, self.forced = replace(ranked, data=alone), frozen((0,), np.int64)
        self.policy = policy._replace(
            n_candidates=1, draws_columns=False, max_depth=1, directions=policy.directions[own]
        )
        waiting = rows.waiting.copy()
        waiting[0, [DEPTH, records.CONSTANT, NEXT_FORCED]] = 0
        return self._split(rows._replace(waiting=waiting))

    def _split(self, rows: Frontier) -> Frontier:
        """Grow one node into fresh `pieces`, and return its children. Growth moves rows, so it is given copies."""
        checkpoint()
        left = rows._replace(rows=rows.rows.copy(), weights=rows.weights.copy())
        while True:
            self.pieces = Pieces()
            left = self.advance(left, 1)[0]
            if not left.lacking:
                return left

    def _scratch(self, n_rows: int) -> Scratch:
        scratch = super()._scratch(n_rows)
        scratch.found[:] = np.nan
        self._found = scratch.found.reshape(-1, records.FOUND_SIZE)
        return scratch


def _one_of(frontier: Frontier, place: int) -> Frontier:
    waiting = frontier.waiting[place : place + 1].copy()
    run = slice(waiting[0, START], waiting[0, END])
    waiting[0, START : END + 1] -= run.start
    return Frontier(waiting, frontier.reach[place : place + 1], frontier.rows[run], frontier.weights[run])
