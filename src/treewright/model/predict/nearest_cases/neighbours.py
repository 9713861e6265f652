"""The nearest cases to some rows, and how a kernel collects them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper
from treewright._runtime.threads import checkpoint

# Distances this close are tied: the same differences added in another order round differently.
TIED = 1e-12


class Neighbours(NamedTuple):
    """Row i's nearest are `cases[ends[i - 1]:ends[i]]`, in no order."""

    ends: Array
    cases: Array
    distances: Array

    @property
    def starts(self) -> Array:
        return np.concatenate(([0], self.ends[:-1]))

    @property
    def rows(self) -> Array:
        """The row that each case was found for."""
        return np.repeat(np.arange(len(self.ends)), self.ends - self.starts)

    def only(self, kept: Array) -> "Neighbours":
        ends = np.concatenate(([0], kept.cumsum()))[self.ends]
        return Neighbours(ends, self.cases[kept], self.distances[kept])


def collect(fill: Callable[[int, Neighbours], int], n_rows: int, n_cases: int, k: int, most_found: float) -> Neighbours:
    """Have `fill` do as many rows as it will from a given one on, until all are done or ties pass `most_found`."""
    parts, done, n_found = [], 0, 0
    while done < n_rows and n_found <= most_found:
        checkpoint()
        room = n_cases + 4 * k * (n_rows - done)
        part = Neighbours(np.empty(n_rows - done, np.int64), np.empty(room, np.int32), np.empty(room))
        n_filled = fill(done, part)
        size = part.ends[n_filled - 1]
        parts.append(Neighbours(part.ends[:n_filled] + n_found, part.cases[:size], part.distances[:size]))
        done, n_found = done + n_filled, n_found + size
    return Neighbours(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


@inline_helper
def offer(case: int, distance: float, nearest: Array, cases: Array, distances: Array, end: int) -> int:
    """Note a case that is within the k-th distance so far. `nearest` holds the k least distances, largest first."""
    cases[end], distances[end] = case, distance
    if distance < nearest[0]:
        place = 0
        while place + 1 < len(nearest) and nearest[place + 1] > distance:
            nearest[place] = nearest[place + 1]
            place += 1
        nearest[place] = distance
    return end + 1


@helper
def drop_displaced(cases: Array, distances: Array, start: int, end: int, farthest: float) -> int:
    """Drop the cases that nearer ones have since displaced. Returns the new end."""
    for place in range(start, end):
        if distances[place] <= farthest + TIED:
            cases[start], distances[start] = cases[place], distances[place]
            start += 1
    return start
