"""The nodes that wait to be grown, and their rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import kernel, unsigned
from treewright.data.table import Table
from treewright.growth.exact.records import END, PENDING_SIZE, SEED, START


class Frontier(NamedTuple):
    """Nodes that wait to be grown, each with its run of weighted rows."""

    waiting: Array
    reach: Array
    rows: Array
    weights: Array
    lacking: int = 0

    @property
    def most_rows(self) -> int:
        """The rows of the largest node."""
        return int((self.waiting[:, END] - self.waiting[:, START]).max())

    def halves(self) -> list["Frontier"]:
        """Depth-first growth leaves runs in order, so the stack can be cut in two for two threads."""
        if not len(self.waiting):
            return []
        ends = self.waiting[:, END]
        middle = min(int(ends.searchsorted(ends[-1] // 2)) + 1, len(ends) - 1)
        if middle == 0 or self.lacking:
            return [self]
        border = ends[middle - 1]
        self.waiting[middle:, START : END + 1] -= border
        return [
            Frontier(self.waiting[:middle], self.reach[:middle], self.rows[:border], self.weights[:border]),
            Frontier(self.waiting[middle:], self.reach[middle:], self.rows[border:], self.weights[border:]),
        ]


def roots_of(table: Table, samples: Sequence[Array | None], seeds: Sequence[int]) -> Frontier:
    """A root for each sample of weights, where None is the table's own. A row of weight 0 takes no part."""
    rows, weights = np.empty(len(samples) * len(table) + 1, np.uint32), np.empty(len(samples) * len(table) + 1)
    ends = [0]
    for sample in samples:
        given = table.weights if sample is None else sample
        if table.class_weight is not None:
            given = given * (table.class_weight > 0)[table.target]
        ends.append(_list_rows(frozen(given), rows, weights, ends[-1]))
    waiting = np.zeros((len(samples), PENDING_SIZE), np.int64)
    waiting[:, START], waiting[:, END], waiting[:, SEED] = ends[:-1], ends[1:], [seed % (1 << 31) for seed in seeds]
    return Frontier(waiting, np.full(len(samples), np.inf), rows[: ends[-1]], weights[: ends[-1]])


@kernel
def _list_rows(sample: Array, rows: Array, weights: Array, end: int) -> int:
    for row in range(len(sample)):
        rows[unsigned(end)], weights[unsigned(end)] = row, sample[row]
        end += sample[row] > 0
    return end
