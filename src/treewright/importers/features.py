"""What a model's input is, as a function of one raw column."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, run_indices
from treewright.importers.columns import as_label, is_missing_marker

_LARGEST = float(np.finfo(np.float64).max)
_VALUES_PER_CALL = 2048
_MAGNITUDE = np.int64(0x7FFF_FFFF_FFFF_FFFF)


@dataclass(frozen=True, eq=False)
class Step:
    """A function of each value. Between its `edges` it never falls, or is NaN throughout, or follows a `lookup`."""

    apply: Callable[[Array], Array]
    # Each belongs to the piece below it.
    edges: Sequence[float] = ()
    # The values that it knows by name. None if it does arithmetic, and so needs numbers.
    labels: tuple[Any, ...] | None = None
    # Whether it makes its input a column of categories, as an encoder does and an imputer does not.
    encodes: bool = False
    # Whether it gives numbers whatever it takes.
    gives_numbers: bool = True
    # Whether it only sets the precision of the arithmetic that follows, and whether that is float32, if it is known.
    is_cast: bool = False
    is_float32: bool | None = None
    # Whether it only makes NaN of the numbers below the domain of a function that follows.
    checks_domain: bool = False


class Feature(NamedTuple):
    column: int
    steps: tuple[Step, ...] = ()
    # Whether the pipeline holds it as float32, if that is known.
    is_float32: bool | None = None

    def then(self, *steps: Step) -> "Feature":
        return Feature(self.column, self.steps + steps, self.is_float32)


def evaluate(steps: Sequence[Step], values: Array) -> Array:
    with np.errstate(all="ignore"):
        for step in steps if len(values) else ():  # scikit-learn refuses to transform no rows.
            values = step.apply(values)
    return values


def edges_around(labels: Sequence[Any]) -> list[float]:
    """Those that give each number among the labels a piece of its own."""
    numbers = np.array([x for x in labels if isinstance(x, int | float) and abs(x) < _LARGEST], np.float64)
    return [*np.nextafter(numbers, -np.inf).tolist(), *numbers.tolist()]


def lookup(categories: Sequence[Any]) -> Step:
    """Each value's position among the categories, which may include NaN and None; after them for any other."""
    labels = tuple(map(as_label, categories))
    places = {_key(label): place for place, label in enumerate(labels)}
    # The float32 category 0.1 may come as 0.1, or with all its digits.
    singles = {float(one): place for place, one in enumerate(categories) if isinstance(one, np.float32) and one == one}
    places |= singles

    def positions(values: Array) -> Array:
        return np.array([places.get(_key(value), len(labels)) for value in values.tolist()], np.float64)

    return Step(positions, edges_around([*labels, *singles]), labels, encodes=True)


def _key(value: Any) -> Any:
    return np.nan if value is not None and is_missing_marker(value) else value


def table(entries: Sequence[float] | Array) -> Step:
    """An entry for each position that a `lookup` gives."""
    numbers = np.asarray(entries, np.float64)
    return Step(lambda positions: numbers[positions.astype(np.intp)])


def code_of(categories: Sequence[Any]) -> tuple[Step, Step]:
    """A category's position, with NaN for one that is missing or unseen."""
    return lookup(categories), table([*range(len(categories)), np.nan])


def missing_between(low: float, high: float) -> Step:
    """Numbers with low < x <= high are missing."""
    bounds = np.array([low, high])  # Python's own floats would be rounded to the precision of the values.
    return Step(lambda values: np.where((bounds[0] < values) & (values <= bounds[1]), np.nan, values), (low, high))


def missing_below(least: float) -> Step:
    """For a function whose domain starts at `least`."""
    edges = (math.nextafter(least, -math.inf),)
    return Step(lambda values: np.where(values < least, np.nan, values), edges, checks_domain=True)


class Pieces(NamedTuple):
    """The number line cut so that some steps, together, never fall within a piece."""

    steps: tuple[Step, ...]
    edges: Array

    @classmethod
    def of(cls, steps: tuple[Step, ...]) -> "Pieces":
        pieces = cls((), np.empty(0))
        for step in steps:
            crossings = pieces.crossings(np.unique(step.edges))[2] if len(step.edges) else ()
            pieces = cls((*pieces.steps, step), np.union1d(pieces.edges, crossings))
        return pieces

    def ends(self) -> tuple[Array, Array]:
        """The least and the greatest number of each piece."""
        return np.append(-_LARGEST, np.nextafter(self.edges, np.inf)), np.append(self.edges, _LARGEST)

    def crossings(self, thresholds: Array) -> tuple[Array, Array, Array]:
        """Wherever a piece rises past one of the sorted thresholds: the piece, the threshold, the last x up to it.

        They are found by searching the floats themselves, so that every rounding on the way is accounted for.
        """
        low, high = self.ends()
        first, last = (thresholds.searchsorted(evaluate(self.steps, ends)) for ends in (low, high))
        sizes = np.maximum(last - first, 0)
        piece, passed = np.repeat(np.arange(len(low)), sizes), thresholds[run_indices(first, sizes)]
        below, above = _ranks(low[piece]), _ranks(high[piece])
        # A call of scikit-learn costs as much as a few thousand values, so each tries several for every threshold.
        n_tried, each = max(_VALUES_PER_CALL // max(len(passed), 1), 1), np.arange(len(passed))
        while (below + 1 < above).any():
            marks = _spaced(below, above, n_tried)
            stays = evaluate(self.steps, _floats(marks[1:-1]).reshape(-1)).reshape(n_tried, -1) <= passed
            n_staying = np.logical_and.accumulate(stays).sum(axis=0)
            below, above = marks[n_staying, each], marks[n_staying + 1, each]
        return piece, passed, _floats(below)


def _spaced(below: Array, above: Array, n_between: int) -> Array:
    """(n_between + 2, pairs): whole numbers from each `below` to its `above`, about evenly spaced."""
    widths = (above - below).view(np.uint64)  # The difference may pass 2**63.
    strides = np.maximum(widths // np.uint64(n_between + 1), np.uint64(1))
    offsets = np.minimum(np.arange(n_between + 2, dtype=np.uint64)[:, np.newaxis] * strides, widths)
    offsets[-1] = widths
    return below + offsets.view(np.int64)


def _ranks(numbers: Array) -> Array:
    """Integers that count the floats in order."""
    bits = numbers.view(np.int64)
    return np.where(bits < 0, -(bits & _MAGNITUDE), bits)


def _floats(ranks: Array) -> Array:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
