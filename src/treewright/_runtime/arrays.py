"""The one place where arrays are put in the form that kernels are compiled for."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


def frozen(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """A read-only, C-ordered view, copied only if need be. Every other layout or flag would compile again."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.setflags(write=False)
    return view


def offsets(sizes: ArrayLike, dtype: DTypeLike = np.int64, first: int = 0) -> Array:
    """Where each of consecutive runs starts, and where the last ends."""
    return np.concatenate(([first], sizes), dtype=dtype, casting="unsafe").cumsum(dtype=dtype)


def run_indices(starts: Array, sizes: Array) -> Array:
    """The indices start, start + 1, ... of each run, joined."""
    bounds = offsets(sizes)
    return np.repeat(starts - bounds[:-1], sizes) + np.arange(bounds[-1])
