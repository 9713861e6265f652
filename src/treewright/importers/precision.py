"""Whether a pipeline did its arithmetic in float32, as scikit-learn does when it is given float32.

It matters wherever rows lie on a threshold, since one rounding then decides their branch. XGBoost and histogram
boosting cut at training values, and whole numbers often lie halfway between two others. `StandardScaler` and functions
do not record their precision, so the thresholds are examined for it.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.importers.binary_trees import widen, widen_below
from treewright.importers.features import Feature, Pieces, Step, evaluate
from treewright.model.base import Model
from treewright.model.splits import THRESHOLD

# The midpoint of two float32 leaves the lowest 24 bits of a float64 empty. A short fraction leaves the next 12 too.
_EMPTY_BITS, _USED_BITS = (1 << 24) - 1, ((1 << 12) - 1) << 24
# Short decimals have up to two places.
_SCALES = np.array([[1.0], [10.0], [100.0]])
# Of the columns that one transformer takes, and which therefore share their precision.
_MOST_EXAMINED = 20
_LEAST_DEVIATIONS = 3


class _Unsure(NamedTuple):
    """An input of the model whose precision no step has recorded."""

    place: int
    # Its steps before any arithmetic, and the others.
    before: tuple[Step, ...]
    after: tuple[Step, ...]
    thresholds: Array


def cast(is_float32: bool | None) -> Step:
    """Precedes arithmetic. An unknown precision is float64 unless `in_own_precision` finds otherwise."""
    dtype = np.float32 if is_float32 else np.float64
    return Step(lambda values: values.astype(dtype), is_cast=True, is_float32=is_float32)


def common_precision(features: Iterable[Feature]) -> bool | None:
    """Whether an array of these columns is float32, if that is known."""
    known = {feature.is_float32 for feature in features}
    return False if False in known else True if known == {True} else None


def in_own_precision(features: Sequence[Feature], model: Model, is_xgboost: bool) -> list[Feature]:
    """The features, with their arithmetic in float32 where there is evidence of it."""
    thresholds, settled = _thresholds(model), list(features)
    by_transformer: dict[Step, list[_Unsure]] = {}
    for place, feature in enumerate(features):
        casts = [step for step in feature.steps if step.is_cast]
        if casts and feature.is_float32:
            settled[place] = feature._replace(steps=_in_float32(feature.steps))
        elif casts and feature.is_float32 is None and place in thresholds:
            first = feature.steps.index(casts[0])
            unsure = _Unsure(place, feature.steps[:first], feature.steps[first:], thresholds[place])
            by_transformer.setdefault(casts[0], []).append(unsure)
    for group in by_transformer.values():
        for one, after in _settle_by_cuts(group) if is_xgboost else _settle_by_midpoints(group):
            settled[one.place] = features[one.place]._replace(steps=one.before + after)
    return settled


def _in_float32(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple(cast(True) if step.is_cast and step.is_float32 is None else step for step in steps)


def _thresholds(model: Model) -> dict[int, Array]:
    """By the position of the model's input."""
    all_splits = [tree.splits for tree in model.members[0]]
    columns = np.concatenate([splits.column[splits.kind == THRESHOLD] for splits in all_splits])
    numbers = np.concatenate([splits.threshold[splits.kind == THRESHOLD] for splits in all_splits])
    order = np.argsort(columns)
    used, firsts = np.unique(columns[order], return_index=True)
    parts = zip(used, np.split(numbers[order], firsts[1:]), strict=False)
    return {model.schema.positions[column]: np.unique(own) for column, own in parts}


def _settle_by_midpoints(group: list[_Unsure]) -> list[tuple[_Unsure, tuple[Step, ...]]]:
    """The inputs that were float32, with their steps, for a model that cuts halfway between training values."""
    if all(np.array_equal(widen(one.thresholds), one.thresholds) for one in group):
        # scikit-learn's trees round to float32 in any case, so only the last bit of a threshold can tell.
        chosen = group if _is_decisive(*_count_matches(group, halfway=True)) else []
    else:
        chosen = [one for one in group if _lie_between_float32(one.thresholds)]
    return [(one, _in_float32(one.after)) for one in chosen]


def _lie_between_float32(thresholds: Array) -> bool:
    # LightGBM marks off 0 with a tiny float32, and moves each other threshold to the next float64.
    bits = thresholds[(np.abs(thresholds) > 1e-30) & (np.abs(thresholds) < 1e30)].view(np.int64) + 1
    return 10 * int(np.count_nonzero((bits & _EMPTY_BITS <= 2) & (bits & _USED_BITS > 0))) > len(bits)


def _settle_by_cuts(group: list[_Unsure]) -> list[tuple[_Unsure, tuple[Step, ...]]]:
    """The inputs that may have been float32, with their steps, for XGBoost, which cuts at training values."""
    n_gaps, matters = 0, False
    for one in group[:_MOST_EXAMINED]:
        # The first and last cuts may lie outside the data.
        cuts = np.nextafter(one.thresholds[1:-1], np.inf).astype(np.float32)
        n_missed, differs = _reach_in_float32(one, cuts)
        if n_missed:
            return []
        matters |= differs
        # Reaching every cut is evidence only if float32 arithmetic skips other numbers nearby.
        n_gaps += _reach_in_float32(one, np.nextafter(cuts, np.float32(np.inf)))[0]
    if not matters:
        return []
    for_32, for_64 = _count_matches(group, halfway=False)
    if _is_decisive(for_32 + n_gaps, for_64):
        return [(one, _in_float32(one.after)) for one in group]
    if for_32 + n_gaps and not for_64:
        return [(one, _greater_of_both(one.after)) for one in group]
    return []


def _reach_in_float32(one: _Unsure, results: Array) -> tuple[int, bool]:
    """How many of these sorted numbers float32 arithmetic steps over, and whether float64 differs from it there."""
    steps = _in_float32(one.after)
    _, passed, last_below = Pieces.of(steps).crossings(widen_below(results))
    inputs = np.nextafter(last_below, np.inf).astype(np.float32)
    in_32, in_64 = (widen_below(evaluate(each, inputs)) for each in (steps, one.after))
    return int(np.count_nonzero(in_32 != passed)), bool((in_32 != in_64).any())


def _greater_of_both(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """A training value reaches its own cut under these, in whichever precision it was computed."""
    if any(len(step.edges) for step in steps):
        return steps
    single = _in_float32(steps)
    return (Step(lambda values: np.maximum(evaluate(steps, values), evaluate(single, values))),)


def _is_decisive(for_32: int, for_64: int) -> bool:
    """A sign test."""
    return for_32 - for_64 > _LEAST_DEVIATIONS * math.sqrt(for_32 + for_64)


def _count_matches(group: list[_Unsure], halfway: bool) -> tuple[int, int]:
    """How many thresholds only float32 puts at a short decimal, or halfway between two, and how many only float64."""
    for_32 = for_64 = 0
    for one in group[:_MOST_EXAMINED]:
        _, passed, raw = Pieces.of(one.after).crossings(one.thresholds)
        with np.errstate(all="ignore"):
            decimals = np.floor(raw * _SCALES + np.reshape([0, 1] if halfway else [0.5], (-1, 1, 1))) / _SCALES
            in_32 = _give(_in_float32(one.after), decimals, passed)
            # Float32 columns become float64 beside wider ones.
            in_64 = _give(one.after, decimals, passed) | _give(one.after, decimals.astype(np.float32), passed)
        for_32, for_64 = for_32 + int((in_32 & ~in_64).sum()), for_64 + int((in_64 & ~in_32).sum())
    return for_32, for_64


def _give(steps: tuple[Step, ...], decimals: Array, thresholds: Array) -> Array:
    """`decimals` is (1 or 2, scales, thresholds): a value to cut at, or two to cut between, at each scale."""
    results = evaluate(steps, decimals.reshape(-1)).astype(np.float32).reshape(decimals.shape)
    made = widen(results.mean(axis=0, dtype=np.float64)) if len(results) == 2 else widen_below(results[0])
    return (made == thresholds).any(axis=0)
