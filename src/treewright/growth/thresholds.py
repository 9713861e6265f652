"""Placing a threshold in the gap between two neighbouring values, so that it prints briefly."""

import math

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import helper, kernel
from treewright.data.schema import Column, Kind

# How a column's thresholds are rounded.
DECIMAL, WHOLE, CLOCK = range(3)

_CLOCK_STEPS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3)
_POWERS_OF_TEN = tuple(float(10**exponent) for exponent in range(23))


def rounding_of(column: Column) -> int:
    return CLOCK if column.kind in (Kind.DATETIME, Kind.TIME) else WHOLE if column.is_discrete else DECIMAL


@helper
def short_threshold(low: float, high: float, rounding: int) -> float:
    """A round number t near the middle, with low <= t < high."""
    middle, reach = low / 2 + high / 2, high / 8 - low / 8
    if rounding == CLOCK:
        for step in _CLOCK_STEPS:
            candidate = math.floor(middle / step + 0.5) * step
            if low <= candidate < high:
                return candidate
    if rounding != DECIMAL:
        return low + math.floor((high - low) / 2)
    if 1e-20 < reach < 1e20 and abs(middle) < 1e14 * reach:
        coarsest = math.floor(math.log10(reach)) + 2
        for exponent in range(coarsest, coarsest - 3, -1):
            # Dividing by an exact power of ten gives the float that the decimal would be read as.
            if exponent < 0:
                candidate = math.floor(middle * _POWERS_OF_TEN[-exponent] + 0.5) / _POWERS_OF_TEN[-exponent]
            else:
                candidate = math.floor(middle / _POWERS_OF_TEN[exponent] + 0.5) * _POWERS_OF_TEN[exponent]
            if abs(candidate - middle) <= reach * 0.99:
                return candidate
    return middle if low <= middle < high else low


def short_thresholds(low: Array, high: Array, roundings: Array) -> Array:
    thresholds = np.empty(len(low))
    _shorten(frozen(low), frozen(high), roundings, thresholds)
    return thresholds


@kernel
def _shorten(low: Array, high: Array, roundings: Array, thresholds: Array) -> None:
    for index in range(len(low)):
        thresholds[index] = short_threshold(low[index], high[index], roundings[index])


def observed_thresholds(column: Array, low: Array, high: Array) -> Array:
    """C4.5's thresholds: the largest value in the whole column that is not above the midpoint."""
    # The margin counts 0.2 as the midpoint of 0.1 and 0.3, whichever way the sum rounds.
    middle = low / 2 + high / 2 + (high * 1e-9 - low * 1e-9)
    middle = np.clip(middle, low, np.nextafter(high, -np.inf))
    ordered = np.sort(column).astype(np.float64, copy=False)
    return ordered[ordered.searchsorted(middle, side="right") - 1]
