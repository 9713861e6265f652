"""The smallest change to a row that makes a tree answer otherwise: fewest columns first, then the shortest moves.

The search goes down the tree, cheapest first, moving the row just enough to pass each test that it fails. That is
exact for tests on one column. A hyperplane is crossed by moving one column at a time, and a row shared among
branches is tried against single changes first, so for those the answer flips but a smaller change may exist.
One-hot columns change together, and count as one.
"""

import heapq
import math
import sys
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Column, Kind
from treewright.explanation.one_hot import OneHotGroups
from treewright.model.conditions import Among, Condition, Hyperplane, Interval, merge, presence, value_range
from treewright.model.splits import THRESHOLD
from treewright.model.tree import Tree

# Only hyperplanes make the search visit a node twice.
_SPARE_VISITS = 2000
_MOST_ARRIVALS = 2_000_000
# Distances between known values are below 1. Filling a gap or changing a category is 1; emptying a cell comes last.
_UNRELATED, _EMPTIED = 1.0, 2.0
_TIME_STEPS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)


class _Candidate(NamedTuple):
    values: Array
    # For each changed column, or the first of a one-hot group, how far it had to go.
    distances: dict[int, float]


def smallest_change(tree: Tree, values: Array) -> dict[int, float] | None:
    """New encoded values, by column, with which the row gets another answer. None if none was found."""
    answers = tree.label if tree.schema.is_classification else tree.value[:, 0]
    if (answers[tree.is_leaf] == answers[-1]).all():
        return None
    search = _Search(tree, values)
    with np.errstate(all="ignore"):
        moved = search.single_change() if search.is_shared else None
        moved = moved or search.nearest_leaf(answers)
    if moved is None:
        return None
    changed = moved.values
    # Where the search is not exact, a change may turn out not to be needed.
    for column in moved.distances if len(moved.distances) > 1 else ():
        fewer, together = changed.copy(), list(search.one_hot.group_of.get(column, (column,)))
        fewer[together] = values[together]
        if search.flips(fewer[np.newaxis])[0]:
            changed = fewer
    differs = (changed != values) & ~(np.isnan(changed) & np.isnan(values))
    return {column: float(changed[column]) for column in np.flatnonzero(differs).tolist()}


class _Search:
    def __init__(self, tree: Tree, values: Array) -> None:
        self.tree, self.values, self.answer = tree, values, tree.answer_one(values)
        self.reached = tree.visits(values)
        self.is_shared = tree.is_leaf[list(self.reached)].sum() > 1
        self.thresholds, self.one_hot = cache(self._thresholds), OneHotGroups(tree, values)

    def _thresholds(self, column: int) -> Array:
        splits = self.tree.splits
        return np.unique(splits.threshold[(splits.kind == THRESHOLD) & (splits.column == column)])

    def differs(self, answers: Array) -> Array:
        if self.tree.schema.is_classification:
            return answers != self.answer
        return ~np.isclose(answers, self.answer, rtol=1e-12, atol=0)

    def flips(self, rows: Array) -> Array:
        return self.differs(self.tree.answers(rows))

    def nearest_leaf(self, answers: Array) -> _Candidate | None:
        tree, order = self.tree, count()
        wanted = tree.sum_up(self.differs(answers[tree.is_leaf]).astype(float)) > 0
        waiting: list[tuple[int, float, int, int, _Candidate, tuple[Condition, ...]]]
        waiting = [(0, 0.0, 0, 0, _Candidate(self.values, {}), ())]
        for _ in range(tree.n_nodes + _SPARE_VISITS):
            if not waiting:
                break
            *_, node, moved, path = heapq.heappop(waiting)
            if tree.is_leaf[node]:
                if self.flips(moved.values[np.newaxis])[0]:
                    return moved
                continue
            taken = tree.branch(node, moved.values)
            for branch, child in enumerate(tree.children(node)):
                if wanted[child]:
                    condition = tree.condition(child)
                    longer = merge((*path, condition))
                    for option in [moved] if branch == taken else self._ways_to_pass(moved, longer, condition):
                        cost = len(option.distances), sum(option.distances.values())
                        heapq.heappush(waiting, (*cost, -next(order), child, option, longer))
        return None

    def _ways_to_pass(self, moved: _Candidate, path: tuple[Condition, ...], failed: Condition) -> Iterator[_Candidate]:
        """The row made to follow the whole path, by moving each of the failed test's columns in turn."""
        for column in failed.columns:
            option: _Candidate | None = moved
            gaps = [other for other in failed.columns if other != column and math.isnan(moved.values[other])]
            for one in (*gaps, column):
                option = option and self._move(option, one, path)
            row = None if option is None else option.values[np.newaxis]
            planes = (condition for condition in path if isinstance(condition, Hyperplane))
            if option and row is not None and all(plane.degree(row)[0] == 1 for plane in planes):
                yield option

    def _move(self, moved: _Candidate, index: int, path: tuple[Condition, ...]) -> _Candidate | None:
        """The row with one column as near to its first value as the path allows."""
        if index in self.one_hot.group_of:
            return self._switch(moved, index, path)
        column = self.tree.schema.columns[index]
        limits = [_on_column(condition, index, moved.values) for condition in path if index in condition.columns]
        anything = Among(index, frozenset(), True, 1.0) if column.is_nominal else Interval(index, missing=1.0)
        (allowed,) = merge((anything, *limits))
        found = self._nearest(column, allowed)
        if found is None and allowed.missing != 1:
            return None
        values = moved.values.copy()
        values[index], distance = found or (math.nan, _EMPTIED)
        return _Candidate(values, moved.distances | {index: distance})

    def _switch(self, moved: _Candidate, index: int, path: tuple[Condition, ...]) -> _Candidate | None:
        """The row with whichever column of a one-hot group on that the path allows."""
        group = self.one_hot.group_of[index]
        limits = [condition for condition in path if set(group).intersection(condition.columns)]
        for values in self.one_hot.settings(index, moved.values):
            if all(condition.degree(values[np.newaxis])[0] == 1 for condition in limits):
                return _Candidate(values, moved.distances | {group[0]: _UNRELATED})
        return None

    def _nearest(self, column: Column, allowed: Condition) -> tuple[float, float] | None:
        """A known value that is allowed, close to the row's and short to write, and the distance to go."""
        assert not isinstance(allowed, Hyperplane)
        if isinstance(allowed, Among):
            codes = (code for code in range(len(column.categories)) if code not in allowed.codes)
            code = next(codes, None) if allowed.negated else min(allowed.codes, default=None)
            return None if code is None else (float(code), _UNRELATED)
        start, cuts = float(self.values[allowed.column]), self.thresholds(allowed.column)
        least, greatest = value_range(column)
        low, high = max(allowed.low, least - 1), min(allowed.high, greatest)
        if low >= high:
            return None
        if low < start <= high:
            return start, 0.0
        upwards = start <= low or (math.isnan(start) and allowed.low > -math.inf)
        edge = low if upwards else high
        if not math.isfinite(edge) or allowed == presence(allowed.column, False, False):
            edge = min(high, 0.0)
        finite = cuts[np.isfinite(cuts)]
        scale = min(float(np.ptp(finite)) if len(finite) else 0.0, sys.float_info.max) or abs(edge) or 1.0
        gap = abs(edge - start)
        distance = gap / 2 / (gap / 2 + scale / 2 or 1.0) if gap < math.inf else _UNRELATED
        # An imported model's thresholds lie a single-precision step from the half.
        halves = np.isclose((finite + 0.25) % 0.5, 0.25, rtol=0, atol=np.abs(finite) * 1e-7)
        whole = start.is_integer() and len(finite) > 0 and bool(halves.all())
        # However far out the row starts, it should end near the threshold.
        reach = min(gap, max(scale, abs(edge))) if 0 < gap < math.inf else scale / 10
        for step in _steps(column, reach, whole):
            for value in _rounded(edge, step, upwards):
                if low < value <= high and math.isfinite(value):
                    return value, distance
        value = math.nextafter(low, math.inf) if upwards else high
        return None if column.is_discrete or not math.isfinite(value) else (value, distance)

    def single_change(self) -> _Candidate | None:
        """A shared row's answer is a mixture, which a change may tip without leading to any one leaf."""
        tree, groups = self.tree, self.one_hot.group_of
        tested = {column for node in self.reached if node for column in tree.condition(node).columns}
        firsts = sorted({groups.get(index, (index,))[0] for index in tested})
        options = sorted((option for index in firsts for option in self._options(index)), key=lambda option: option[:2])
        options = options[: _MOST_ARRIVALS // len(self.reached)]
        rows = np.tile(self.values, (len(options), 1))
        for row, (_, columns, values) in zip(rows, options, strict=True):
            row[columns] = values
        for position in np.flatnonzero(self.flips(rows))[:1] if options else ():
            distance, columns, _ = options[position]
            return _Candidate(rows[position], {columns[0]: distance})
        return None

    def _options(self, index: int) -> list[tuple[float, list[int], Array | float]]:
        """A value from each range of one column, or each setting of a one-hot group, after its distance and columns."""
        if group := list(self.one_hot.group_of.get(index, ())):
            return [(_UNRELATED, group, row[group]) for row in self.one_hot.settings(index, self.values)]
        column = self.tree.schema.columns[index]
        cells: list[Condition] = [Among(index, frozenset((code,))) for code in range(len(column.categories))]
        if not column.is_nominal:
            bounds = [-math.inf, *self.thresholds(index).tolist(), math.inf]
            cells = [Interval(index, *bounds[start : start + 2]) for start in range(len(bounds) - 1)]
        found = filter(None, (self._nearest(column, cell) for cell in cells))
        return [(distance, [index], value) for value, distance in found if value != self.values[index]]


def _on_column(condition: Condition, index: int, values: Array) -> Condition:
    """What a condition asks of one column while the others stay as they are."""
    if not isinstance(condition, Hyperplane):
        return condition
    terms = list(zip(condition.columns, condition.coefficients, strict=True))
    factor = sum(coefficient for column, coefficient in terms if column == index)
    rest = sum(coefficient * float(values[column]) for column, coefficient in terms if column != index)
    if not factor or not math.isfinite(rest):
        return Interval(index, missing=condition.missing)
    # A margin, since the tree adds the same terms in another order.
    bound, margin = (condition.threshold - rest) / factor, 1e-12 * (abs(condition.threshold) + abs(rest)) / abs(factor)
    if condition.above == (factor > 0):
        return Interval(index, low=bound + margin, missing=condition.missing)
    return Interval(index, high=bound - margin, missing=condition.missing)


def _steps(column: Column, gap: float, whole: bool) -> list[float]:
    """Units to round to, coarsest first, none of which adds more than a tenth to the move."""
    if column.kind in (Kind.DATETIME, Kind.TIME):
        return [step for step in _TIME_STEPS if step <= max(gap / 10, 1)]
    if column.is_discrete:
        return [1.0]
    power = math.floor(math.log10(max(gap, 1e-280))) - 1
    powers = range(max(power, 0) if whole else power, power - 17, -1)
    return [float(f"1e{exponent}") for exponent in powers]


def _rounded(edge: float, step: float, upwards: bool) -> list[float]:
    """The multiples of a step next to an edge, the nearest first. Division may be off by one."""
    if not math.isfinite(edge / step):
        return []
    nearest, digits = round(edge / step), max(0, -round(math.log10(step)))
    multiples = (nearest, nearest + 1) if upwards else (nearest, nearest - 1)
    return [round(multiple * step, digits) for multiple in multiples]
