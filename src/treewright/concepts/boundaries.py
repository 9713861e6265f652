"""Candidate elimination, on how far rows lie outside the smallest box around the positive examples.

Each way to leave that box is a direction: another value of a category, or below or above a range. A row has a
distance in each direction, 0 if it does not leave that way. A hypothesis has a reach in each, and covers the rows
whose every distance is less than it. Distances are ranks, so that they are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright.data.schema import Schema
from treewright.model.conditions import Among, Condition, Interval, merge, value_before

# The distance of a missing value, and so the reach of "any known value"; and the reach of no condition at all.
ABSENT, FREE = 2**30, 2**30 + 1

_BLOCK = 1 << 22


class Direction(NamedTuple):
    column: int
    # 0 for another category, -1 for below and 1 for above.
    side: int
    # The positives' category, or their last value on this side.
    edge: float

    def outside(self, values: Array) -> Array:
        x = values[:, self.column]
        return ~(self.side * x <= self.side * self.edge) if self.side else x != self.edge


def directions_of(schema: Schema, positives: Array) -> list[Direction]:
    """The specific boundary. A column on which some positive is missing has no condition."""
    found = []
    for index, (low, high) in enumerate(
        zip(positives.min(axis=0).tolist(), positives.max(axis=0).tolist(), strict=True)
    ):
        if schema.columns[index].is_nominal:
            found += [Direction(index, 0, low)] * (low == high)
        elif not math.isnan(low):
            found += [Direction(index, -1, low), Direction(index, 1, high)]
    return found


class Scale:
    """Ranks of the values that lie outside the box, in each direction, among some rows."""

    def __init__(self, directions: list[Direction], values: Array) -> None:
        self.directions = directions
        self.marks = []
        for direction in directions:
            x = direction.side * values[direction.outside(values), direction.column]
            self.marks.append(np.unique(x[~np.isnan(x)]))

    def distances(self, values: Array) -> Array:
        """(rows, directions). The marks are at 2, 4, 6..., and values between them at the odd numbers."""
        found = np.zeros((len(values), len(self.directions)), np.int32)
        for at, (direction, marks) in enumerate(zip(self.directions, self.marks, strict=True)):
            found[:, at] = outside = direction.outside(values)
            if direction.side:
                x = direction.side * values[outside, direction.column]
                ranks = np.searchsorted(marks, x) + np.searchsorted(marks, x, "right") + 1
                found[outside, at] = np.where(np.isnan(x), ABSENT, ranks)
        return found

    def conditions(self, schema: Schema, reach: Array) -> tuple[Condition, ...]:
        """The hypothesis whose reaches are at marks."""
        found: list[Condition] = []
        for at in np.flatnonzero(reach < FREE).tolist():
            column, side, edge = self.directions[at]
            if not side:
                found.append(Among(column, frozenset((int(edge),))))
            elif reach[at] == ABSENT:
                found.append(Interval(column))
            elif side < 0:
                found.append(Interval(column, low=-float(self.marks[at][reach[at] // 2 - 1])))
            else:
                mark = float(self.marks[at][reach[at] // 2 - 1])
                found.append(Interval(column, high=value_before(schema.columns[column], mark)))
        return merge(found)


def reaches_past(rows: Array, others: Array) -> Array:
    """For each row, whether it is at least as far as one of the others in every direction."""
    found, size = np.zeros(len(rows), bool), max(1, _BLOCK // max(len(others), 1))
    by_direction = np.ascontiguousarray(others.T)
    for start in range(0, len(rows), size):
        block = rows[start : start + size]
        past = np.ones((len(block), len(others)), bool)
        for at, distances in enumerate(by_direction):
            past &= block[:, at, np.newaxis] >= distances
        found[start : start + size] = past.any(axis=1)
    return found


def nearest(distances: Array) -> Array:
    """The rows that lie beyond no other, nearest first. Whatever shuts these out shuts out the rest."""
    left = distances[np.lexsort((distances.sum(axis=1, dtype=np.int64), np.count_nonzero(distances, axis=1)))]
    kept, size = [left[:0]], 16
    with progress("Comparing examples", len(left)) as advance:
        while len(left):
            # In this order a row can lie beyond only those before it.
            block, before = left[:size], len(left)
            beyond = (block[:, np.newaxis] >= block).all(axis=2)
            kept.append(block[~np.tril(beyond, -1).any(axis=1)])
            left = left[size:][~reaches_past(left[size:], kept[-1])]
            size = min(2 * size, 256)
            advance(before - len(left))
    return np.concatenate(kept)


def general_boundary(directions: list[Direction], negatives: Array, limit: int) -> Array:
    """The reaches of the hypotheses that cover no negative, and that no other such hypothesis exceeds."""
    boundary = np.full((1, len(directions)), FREE, np.int32)
    with progress("Finding the general boundary", len(negatives)) as advance:
        for negative in negatives:
            covering = (negative < boundary).all(axis=1)
            kept, parts, size = boundary[~covering], [], np.count_nonzero(~covering)
            for at in np.flatnonzero(negative).tolist() if covering.any() else ():
                side = directions[at].side
                if side > 0 and negative[at] == ABSENT:
                    continue
                narrowed = boundary[covering]
                narrowed[:, at] = negative[at]
                # A bound on either side shuts out missing values.
                narrowed[:, at - side] = np.minimum(narrowed[:, at - side], ABSENT)
                parts.append(_unsurpassed(narrowed, kept[kept[:, at] == negative[at]]))
                if (size := size + len(parts[-1])) > limit:
                    raise TreewrightError(
                        f"The general boundary grew past {limit:,} hypotheses. Add positive examples, leave out"
                        " columns, or raise max_general (--max-general)."
                    )
            boundary = np.concatenate((kept, *parts))
            advance()
    return boundary


def _unsurpassed(reaches: Array, rivals: Array) -> Array:
    reaches = reaches[~reaches_past(-reaches, -rivals)]
    return FREE - nearest(FREE - reaches) if len(reaches) > 1 else reaches
