"""The one tree builder. It hands bounded pieces of work to the kernel, on as many threads as will help."""

import heapq
import math
from collections.abc import Sequence

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.errors import TreewrightError
from treewright._runtime.jit import interpreting
from treewright._runtime.progress import progress
from treewright._runtime.threads import checkpoint, run_tasks, thread_count, thread_map
from treewright.growth.exact import records
from treewright.growth.exact.assembly import Pieces, assemble
from treewright.growth.exact.frontier import Frontier, roots_of
from treewright.growth.exact.grow_nodes import grow_nodes
from treewright.growth.exact.policy import NO_LIMIT, Growth, resolve
from treewright.growth.exact.ranking import Ranked
from treewright.growth.exact.records import (
    DEPTH,
    END,
    NODE,
    NODE_SIZE,
    PENDING_SIZE,
    Fragment,
    Scratch,
)
from treewright.growth.exact.workspace import make_scratch
from treewright.model.tree import Tree

# Nodes times classes: the memory that a tree's counts take.
MOST_FIGURES = 100_000_000
# Copies of rows that one C4.5 split may make by spreading missing values.
MOST_SPREAD_ROWS = 200_000_000

# Work in one call, in rows times columns: under a tenth of a second, but long enough to pay for the call.
_LONG_CALL, _SHORT_CALL = 20_000_000, 200_000
# From this many cells on, threads share a node's columns, and their last calls are shortened to this much work.
_LARGE_TABLE = 1_000_000
_UNCOMPILED_CALL = 30_000
_NODES_IN_A_CALL, _FIGURES_IN_A_CALL = 1 << 15, 1 << 22
# A node is large with this many times one thread's share of the rows. A deep, narrow tree would have thousands of them.
_LARGE_SHARE, _MOST_SHARED_NODES = 1.5, 8


def grow(ranked: Ranked, growth: Growth, weights: Array | None = None, seed: int = 0, n_jobs: int | None = 1) -> Tree:
    """Grow one tree. `weights` replaces the table's own, and a row of weight 0 takes no part."""
    root = roots_of(ranked.table, [weights], [seed])
    return Builder(ranked, growth, root, by_level=growth.max_leaves is not None).run(n_jobs)[0]


def grow_many(ranked: Ranked, growth: Growth, samples: Sequence[Array], seeds: Sequence[int]) -> list[Tree]:
    """What `grow` gives for each sample of weights. Small trees that grow together share the cost of each call."""
    if growth.max_leaves is not None or growth.criterion == "gain_ratio":
        return [grow(ranked, growth, weights, seed) for weights, seed in zip(samples, seeds, strict=True)]
    return Builder(ranked, growth, roots_of(ranked.table, samples, seeds), by_level=False).run(1)


class Builder:
    """The growth of a tree from each root: depth first, or a level at a time."""

    def __init__(self, ranked: Ranked, growth: Growth, root: Frontier, by_level: bool) -> None:
        table = ranked.table
        self.ranked, self.root, self.pieces, self.forced = ranked, root, Pieces(), frozen(growth.forced, np.int64)
        self.total_weight, self._finished_weight = float(self.root.weights.sum()), 0.0
        self.n_figures = table.schema.n_outputs if table.schema.is_classification else 3
        self.policy, self.max_leaves = resolve(growth, ranked, self.total_weight, by_level), growth.max_leaves

    def run(self, n_jobs: int | None) -> list[Tree]:
        # Growth reorders the root's rows in place, but never changes which they are.
        observed_rows = self.root.rows if self.policy.gain_ratio else None
        with progress("Growing", self.total_weight) as self._report:
            if self.policy.by_level:
                self._grow_by_level()
            else:
                self._grow_depth_first(n_jobs)
        grown, trees = self.pieces.joined(), []
        for tree, order in assemble(self.pieces, grown, self.ranked, observed_rows, n_jobs):
            tree = self.finish(tree, grown.nodes, order)
            trees.append(tree if self.max_leaves is None else _best_first(tree, grown.gains[order], self.max_leaves))
        return trees

    def finish(self, tree: Tree, nodes: Array, order: Array) -> Tree:
        """For builders that add to the tree. Its node i was grown as `nodes[order[i]]`."""
        return tree

    def _grow_depth_first(self, n_jobs: int | None) -> None:
        cells = len(self.root.rows) * self.policy.n_candidates
        n_threads = thread_count(n_jobs) if cells > _SHORT_CALL // 3 else 1
        if n_threads == 1:
            run_tasks(lambda frontier: self.advance(frontier, _LONG_CALL)[0].halves(), [self.root], 1)
            return

        def work(frontier: Frontier) -> list[Frontier]:
            # Calls shorten as the rows run out, so that threads finish together.
            budget = cells * (1 - self._finished_weight / self.total_weight) / n_threads
            budget = max(budget, min(cells, _LARGE_TABLE), _SHORT_CALL)
            return self.advance(frontier, int(min(budget, _LONG_CALL)))[0].halves()

        if cells < _LARGE_TABLE or self.policy.draws_columns or len(self.forced):
            run_tasks(work, self.advance(self.root, 1)[0].halves(), n_threads)
        else:
            run_tasks(work, self._split_large_nodes(n_threads), n_threads)

    def _split_large_nodes(self, n_threads: int) -> list[Frontier]:
        """While one node has too many of the rows to leave to one thread, threads share its columns instead."""
        frontiers = [self.root]
        for _ in range(_MOST_SHARED_NODES * n_threads):
            frontiers.sort(key=lambda frontier: len(frontier.rows))
            if not frontiers or len(frontiers[-1].rows) * n_threads < _LARGE_SHARE * len(self.root.rows):
                break
            largest = frontiers.pop()
            if len(largest.waiting) == 1:
                is_sorted = len(largest.rows) <= self.policy.most_sorted
                largest = self.advance(largest, 1, None if is_sorted else self._search_columns(largest, n_threads))[0]
            frontiers += largest.halves()
        return frontiers

    def _search_columns(self, frontier: Frontier, n_threads: int) -> Scratch:
        """Scratch that holds every column's best split of the frontier's one node."""
        shared, columns = self._scratch(len(frontier.rows)), np.arange(len(self.ranked.data.n_ranks))
        # Each thread sums up the rows again, in memory of its own, which a single column would not repay.
        n_parts = min(n_threads, math.ceil(len(columns) / 3))
        parts = [columns[first::n_parts] for first in range(n_parts)]

        def search(part: Array) -> None:
            own = self._scratch(len(frontier.rows)) if part[0] else shared
            self._call(frontier, 1, own._replace(found=shared.found, subsets=shared.subsets), part, records.SEARCH_ONLY)

        thread_map(search, parts, n_threads)
        return shared

    def _grow_by_level(self) -> None:
        """Grow only what best-first growth might reach: it takes splits in order of the least gain on the way."""
        frontier, highest, max_leaves = self.root, np.empty(0), self.max_leaves or 2 * NO_LIMIT
        frontier.waiting[:, DEPTH] = max(0, self.policy.max_depth - (max_leaves - 1))
        while len(frontier.waiting):
            checkpoint()
            frontier, fragment = self.advance(frontier, _LONG_CALL)
            reached = np.minimum(fragment.reach, fragment.gains)[fragment.nodes[:, records.N_CHILDREN] > 0]
            highest = np.sort(np.concatenate((highest, reached)))[-max_leaves:]
            if len(highest) == max_leaves:
                frontier.waiting[frontier.reach < highest[0], DEPTH] = NO_LIMIT

    def advance(self, frontier: Frontier, budget: int, searched: Scratch | None = None) -> tuple[Frontier, Fragment]:
        """Grow for a while. Returns what still waits, and the nodes that were made."""
        columns = np.arange(len(self.ranked.data.n_ranks))
        stage = records.AFTER_SEARCH if searched else records.WHOLE_NODE
        left, fragment = self._call(frontier, budget, searched or self._scratch(frontier.most_rows), columns, stage)
        first, fragment = self.pieces.add(fragment, frontier.waiting[:, NODE])
        if self.pieces.n_nodes * self.n_figures > MOST_FIGURES:
            raise TreewrightError(
                f"The tree has more than {MOST_FIGURES:,} nodes times classes. Set max_depth or min_samples_leaf."
            )
        if len(left.waiting):
            left.waiting[:, NODE] += first
            weight = float((fragment.figures if len(self.ranked.data.labels) else fragment.figures[:, 0]).sum())
            self._finished_weight += weight
            self._report(weight)
        return left, fragment

    def _call(
        self, frontier: Frontier, budget: int, scratch: Scratch, columns: Array, stage: int
    ) -> tuple[Frontier, Fragment]:
        """One call of the kernel, with arrays for what it makes."""
        n_roots, n_figures = len(frontier.waiting), self.n_figures
        rows, weights, top = frontier.rows, frontier.weights, len(frontier.rows)
        if self.policy.fractional and self.ranked.has_missing and stage != records.SEARCH_ONLY:
            if frontier.lacking > MOST_SPREAD_ROWS:
                raise TreewrightError(
                    "A column has too many missing values and categories to spread each such row over every branch."
                    " Group its rare categories, or use the default learner."
                )
            room = top + max(top, frontier.lacking)
            rows, weights = np.empty(room, np.uint32), np.empty(room)
            rows[:top], weights[:top] = frontier.rows, frontier.weights

        most_branches = max(self.ranked.most_categories, 2)
        room = n_roots + min(4 * top, _NODES_IN_A_CALL, _FIGURES_IN_A_CALL // n_figures) + 4 * most_branches
        nodes, figures = np.empty((room, NODE_SIZE), np.int32), np.empty((room, n_figures))
        gains, reach, items = np.empty(room), np.empty(room), np.empty(room + top // 4, np.int32)
        waiting = np.empty((room + 1, PENDING_SIZE), np.int64)
        waiting[:n_roots], reach[:n_roots] = frontier.waiting, frontier.reach
        waiting[:n_roots, NODE] = np.arange(n_roots)
        head, tail, n_nodes, n_leaves, n_items, top, lacking = grow_nodes(
            self.ranked.data,
            self.policy,
            scratch,
            Fragment(nodes.reshape(-1), gains, reach, figures.reshape(-1), items),
            self.forced,
            np.concatenate((columns, columns)),
            waiting.reshape(-1),
            n_roots,
            rows,
            weights,
            top,
            np.empty(most_branches, np.int64),
            min(budget, _UNCOMPILED_CALL) if interpreting() else budget,
            stage,
        )

        fragment = Fragment(nodes[:n_nodes], gains[:n_nodes], reach[:n_nodes], figures[:n_leaves], items[:n_items])
        waiting = waiting[head:tail].copy()
        if tail > head:
            nodes[waiting[:, NODE]] = 0
            top = top if self.policy.by_level else waiting[-1, END]
        return Frontier(waiting, reach[waiting[:, NODE]], rows[:top], weights[:top], lacking), fragment

    def _scratch(self, n_rows: int) -> Scratch:
        return make_scratch(self.ranked, self.policy, self.n_figures, n_rows)


def _best_first(tree: Tree, gains: Array, max_leaves: int) -> Tree:
    stop, n_leaves, queue = np.ones(tree.n_nodes, bool), 1, [(0.0, 0)]
    while queue and n_leaves < max_leaves:
        node = heapq.heappop(queue)[1]
        children = tree.children(node)
        if children and n_leaves + len(children) - 1 <= max_leaves:
            stop[node], n_leaves = False, n_leaves + len(children) - 1
            for child in children:
                heapq.heappush(queue, (-gains[child], child))
    return tree.collapse(stop)
