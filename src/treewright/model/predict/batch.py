"""The scores of trees together, for many rows or for one, by whichever kernel suits them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import interpreting
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_count, thread_map
from treewright.data.schema import Schema
from treewright.model.base import decide
from treewright.model.class_matrix import ClassMatrix
from treewright.model.links import Link
from treewright.model.predict.finishing import LINK_CODES
from treewright.model.predict.kernel import LANES, walk
from treewright.model.predict.layout import Packed, pack
from treewright.model.predict.routing import Member
from treewright.model.predict.shallow_kernel import BLOCK_ROWS, Workspace, evaluate
from treewright.model.predict.shallow_layout import Ranking, Shallow, lay_out
from treewright.model.splits import Splits

_WALKS_WORTH_THREADS = 40_000
_WALKS_IN_A_TASK, _WALKS_IN_A_CALL = 100_000, 4_000_000
_UNCOMPILED_WALKS = 500
_BATCH_FOR_VECTORS, _TREES_FOR_VECTORS, _ROWS_FOR_VECTORS = 128, 4, 10_000
_CELLS_IN_A_TASK = 1 << 18
_NONE_SKIPPED, _NO_WINNERS = frozen((), np.uint8), np.empty(0, np.int64)

# Where a row is put, the call that walks it, and where its scores and its answer then are.
_RowWalk: TypeAlias = tuple[Array, Callable[[], None], Array, Array]
# The rows in a task, and what fills in the result from one row up to another.
_Tasks: TypeAlias = tuple[int, Callable[[int, int], None]]


class Predictor:
    """Trees and their weights, laid out for a kernel when it is first needed.

    Raw scores are `base` plus `gain` times the weighted average of the trees. Both kernels add in the same order, so a
    row's answer does not depend on the size of its batch.
    """

    def __init__(
        self,
        schema: Schema,
        trees: Sequence[Member],
        weights: Array,
        used_columns: tuple[int, ...],
        gain: float = 1.0,
        base: Array | None = None,
        link: Link = Link.IDENTITY,
    ) -> None:
        self.schema, self.trees, self.weights, self.used_columns = schema, trees, weights, used_columns
        self.gain, self.link = float(gain), link
        self.base = np.zeros(schema.n_outputs) if base is None else np.array(base)
        self.spreads = any(tree.spreads for tree in trees)
        # So that equal weights add without rounding.
        self._scales = weights / weights.max()
        self._rows_in_batches = 0
        self._idle_walks: list[_RowWalk] = []

    def raw_scores(self, values: Array, n_jobs: int | None, skipped: Array | None = None) -> Array:
        """`skipped`, as (trees, rows), flags votes to leave out. A row with no vote left averages 0."""
        return self._predict(values, n_jobs, skipped, Link.IDENTITY, want_winners=False)

    def scores(self, values: Array, n_jobs: int | None, skipped: Array | None = None) -> Array:
        """`raw_scores` after the inverse link."""
        if len(values) == 1 and skipped is None and not self.spreads:
            return self.one_row(values[0], want_scores=True)[np.newaxis]
        return self._predict(values, n_jobs, skipped, self.link, want_winners=False)

    def winners(self, values: Array, n_jobs: int | None) -> Array:
        """Each row's likeliest class, without holding every row's scores."""
        if len(values) == 1 and not self.spreads:
            return np.array([self.one_row(values[0])])
        return self._predict(values, n_jobs, None, self.link, want_winners=True)

    def one_row(self, values: Array, want_scores: bool = False) -> Any:
        """A row's likeliest class or its number, or else its scores, where no tree spreads it."""
        # Making the arrays would take as long as the walk. Each caller holds its own until it is done.
        try:
            own = self._idle_walks.pop()
        except IndexError:
            own = self._new_walk()
        row, run, scores, answer = own
        row[...] = values
        run()
        found = scores.copy() if want_scores else answer.item()
        self._idle_walks.append(own)
        return found

    def _new_walk(self) -> _RowWalk:
        row, scores, winner = np.empty(len(self.schema.columns)), np.empty(self.schema.n_outputs), np.empty(1, np.int64)
        block, ending = frozen(row[np.newaxis]), (self.gain, self.base, LINK_CODES[self.link])
        inputs = block, block.view(np.int64), _NONE_SKIPPED
        run = walk.bound(*self._packed, *inputs, *ending, scores, winner, self._scratch(1))
        return row, run, scores, winner if self.schema.is_classification else scores

    @cached_property
    def _packed(self) -> tuple[Packed, Splits | None]:
        answers = [tree.leaf_answers() for tree in self.trees]
        return pack(self.schema, [tree.splits for tree in self.trees], answers, self._scales, self.used_columns)

    @cached_property
    def _shallow(self) -> tuple[Ranking, Shallow] | None:
        return None if self.spreads else lay_out(self.schema, self.trees, self._scales)

    def _predict(
        self, values: Array, n_jobs: int | None, skipped: Array | None, link: Link, want_winners: bool
    ) -> Array:
        n_rows, n_walks = len(values), len(values) * len(self.trees)
        result = np.empty(n_rows, np.int64) if want_winners else np.empty((n_rows, self.schema.n_outputs))
        n_threads = thread_count(n_jobs) if n_walks > _WALKS_WORTH_THREADS else 1
        if skipped is None and self._repays_vectors(n_rows) and self._shallow is not None:
            task_rows, fill = self._by_vectors(self._shallow, values, link, result)
        else:
            task_rows, fill = self._by_walking(values, skipped, link, result, n_threads)

        def predict_rows(first: int) -> None:
            last = min(first + task_rows, n_rows)
            fill(first, last)
            advance(last - first)

        with progress("Predicting", n_rows) as advance:
            thread_map(predict_rows, range(0, n_rows, task_rows), n_threads)
        return result

    def _repays_vectors(self, n_rows: int) -> bool:
        """Their layout takes as long to make as some thousands of rows take to walk, so it waits for that many."""
        if n_rows < _BATCH_FOR_VECTORS or len(self.trees) < _TREES_FOR_VECTORS or interpreting():
            return False
        self._rows_in_batches += n_rows
        return self._rows_in_batches >= _ROWS_FOR_VECTORS

    def _outputs(self, result: Array) -> tuple[Array, Array]:
        """A kernel's flat scores and its winners, given the rows of the result that it is to fill."""
        if result.ndim == 1:
            return np.empty(len(result) * self.schema.n_outputs), result
        return result.reshape(-1), _NO_WINNERS

    def _by_vectors(self, layout: tuple[Ranking, Shallow], values: Array, link: Link, result: Array) -> _Tasks:
        ending = self._scales.cumsum()[-1] / self.gain, self.base, LINK_CODES[link]

        def fill(first: int, last: int) -> None:
            block = values[first:last]
            if block.strides[0] < block.strides[1]:
                cells, steps = frozen(block.T), (1, len(block))
            else:
                cells, steps = frozen(block), (block.shape[1], 1)
            work = Workspace.of(layout[0], self.schema.n_outputs)
            evaluate(*layout, cells.reshape(-1), *steps, *ending, *self._outputs(result[first:last]), work)

        cells_in_a_row = values.shape[1] + self.schema.n_outputs + len(self.trees) // 4
        return BLOCK_ROWS * max(1, _CELLS_IN_A_TASK // (BLOCK_ROWS * cells_in_a_row)), fill

    def _scratch(self, n_rows: int) -> Array:
        packed = self._packed[0]
        return np.empty(
            3 * min(LANES, n_rows * len(packed.roots)) + packed.bank + n_rows * len(packed.columns), np.int64
        )

    def _by_walking(self, values: Array, skipped: Array | None, link: Link, result: Array, n_threads: int) -> _Tasks:
        (packed, slow), n_rows, ending = self._packed, len(values), (self.gain, self.base, LINK_CODES[link])
        most_walks = _UNCOMPILED_WALKS if interpreting() else _WALKS_IN_A_CALL
        # Each block reads every tree from memory, so blocks are as large as they may be, and even among the threads.
        most_rows = min(LANES, packed.bank // max(len(packed.columns), 1), most_walks // len(packed.roots) + 1)
        step = math.ceil(n_rows / (n_threads * math.ceil(n_rows / (n_threads * most_rows)))) if n_rows else 1

        def fill(first: int, last: int) -> None:
            scratch = self._scratch(step)
            for start in range(first, last, step):
                part = slice(start, start + step)
                block = frozen(values[part])
                flags = _NONE_SKIPPED if skipped is None else frozen(skipped[:, part], np.uint8).reshape(-1)
                walk(packed, slow, block, block.view(np.int64), flags, *ending, *self._outputs(result[part]), scratch)
            if self.spreads:
                rows = first + np.flatnonzero(np.isnan(values[first:last, list(self.used_columns)]).any(axis=1))
                if len(rows):
                    averages = self._spread_averages(values[rows], None if skipped is None else skipped[:, rows])
                    scores = link.inverse(averages * self.gain + self.base)
                    result[rows] = decide(scores) if result.ndim == 1 else scores

        return step * max(1, _WALKS_IN_A_TASK // (step * (len(packed.roots) + 8))), fill

    @cached_property
    def _leaf_answers(self) -> list[ClassMatrix]:
        return [tree.leaf_answers() for tree in self.trees]

    def _spread_averages(self, values: Array, skipped: Array | None) -> Array:
        """For rows that may each reach several leaves of a tree."""
        scores, totals = np.zeros((len(values), self.schema.n_outputs)), np.zeros(len(values))
        for index, (tree, weight) in enumerate(zip(self.trees, self.weights, strict=True)):
            votes = np.full(len(values), weight) if skipped is None else weight * ~skipped[index]
            rows, leaves, shares = tree.arrivals(values)
            answers, leaves = self._leaf_answers[index].dense(), tree.leaf_number[leaves]
            for output in range(scores.shape[1]):
                scores[:, output] += votes * np.bincount(rows, shares * answers[leaves, output], len(values))
            totals += votes
        return scores / np.where(totals > 0, totals, 1)[:, np.newaxis]
