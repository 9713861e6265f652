"""Whether a float32 stands for its exact value, 0.30000001, or for the decimal that it prints as, 0.3."""

import math
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import kernel

# NumPy prints this many in less time than a kernel takes to call.
_FEW = 16
_SAMPLE = 64
# Up to 1e22, a power of ten is exact, so that scaling by one rounds only once.
_POWERS = frozen([float(10**exponent) for exponent in range(23)])
# For each biased exponent of a float32, the decimal places that give its values six significant digits, or seven.
_PLACES = frozen([5 - math.floor((exponent - 127) * math.log10(2)) for exponent in range(256)], np.int64)


def as_printed(singles: Array) -> Array:
    """Each float32 of a vector as the double of its shortest decimal."""
    if len(singles) <= _FEW:
        return singles.astype(str).astype(np.float64)
    singles, doubles = frozen(singles, np.float32), np.empty(len(singles))
    if _shorten(singles, singles.view(np.int32), _PLACES, _POWERS, doubles):
        left = np.isnan(doubles)
        doubles[left] = singles[left].astype(str).astype(np.float64)
    return doubles


@kernel
def _shorten(singles: Array, bits: Array, places: Array, powers: Array, doubles: Array) -> int:
    """Returns how many were left as NaN because they are too large or small for the exact powers."""
    n_left = 0
    for index in range(len(singles)):
        single, first = singles[index], places[(bits[index] >> 23) & 255] - 1
        exact = found = np.float64(single)
        if -len(powers) < first < len(powers) - 4:
            for place in range(first, first + 5):
                power = powers[abs(place)]
                found = np.rint(exact / power) * power if place < 0 else np.rint(exact * power) / power
                if np.float32(found) == single:
                    break
        elif exact != 0 and math.isfinite(exact):
            found, n_left = np.float64(math.nan), n_left + 1
        doubles[index] = found
    return n_left


def in_either_reading(thresholds: Array) -> Array:
    """Float32 values that serve as thresholds, raised so that each is at most its own also when read from its text."""
    return np.maximum(thresholds, thresholds.astype(np.float32).astype(str).astype(np.float64))


def are_single(values: Array) -> Array:
    """For each column of a matrix, whether it holds float32 values, even if they have been widened since."""
    if values.dtype == np.float32:
        return np.ones(values.shape[1], bool)
    sample = values[:: len(values) // _SAMPLE + 1]
    # A float32 leaves the last 29 bits of a double empty. Whole numbers and halves are alike in either precision.
    fits: Any = ~((sample.view(np.int64) & (2**29 - 1)).any(axis=0))
    return fits & (np.abs(np.modf(np.modf(sample)[0] * 256)[0]) > 0).any(axis=0) if fits.any() else fits
