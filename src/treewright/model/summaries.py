"""How a column's values were spread at fit: enough to notice drift, and too coarse to show one row's value."""

import math
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Column

_LEVELS = (0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
_LEVELS_OF_OTHERS = (0.1, 0.3, 0.5, 0.7, 0.9)
# No figure rests on fewer rows than this, and no cut has fewer on either side.
_FEWEST_ROWS = 5
_MOST_CATEGORIES = 50
_SHARE_DECIMALS = 4
# Past this, sums may overflow.
_LARGEST = 1e300


class ColumnSummary(NamedTuple):
    """Shares are by weight: `missing` of all the rows, and `shares` of those that have a value."""

    missing: float
    # Encoded and ascending. For a column with categories, the common ones; otherwise, cuts near the quantiles.
    values: tuple[float, ...]
    # The share of each of those categories, or the share at or below each cut.
    shares: tuple[float, ...]
    # Of plain numbers: the share that are not 0, and the mean and deviation of their sizes' logarithms to base 2.
    scale: tuple[float, ...] = ()
    # Where weights differ: `missing`, `shares` and `scale` end to end, with every row counted once.
    by_rows: tuple[float, ...] = ()

    @property
    def unweighted(self) -> "ColumnSummary":
        return _of_figures(self.values, self.by_rows) if self.by_rows else self


def _of_figures(values: tuple[float, ...], figures: tuple[float, ...]) -> ColumnSummary:
    return ColumnSummary(figures[0], values, figures[1 : len(values) + 1], figures[len(values) + 1 :])


def summarise(column: Column, values: Array, weights: Array) -> ColumnSummary:
    present, is_weighted = np.sort(values).astype(np.float64, copy=False), weights.min() < weights.max()
    present = present[: present.searchsorted(np.nan)]
    order = values.argsort()[: len(present)] if is_weighted else slice(len(present))
    marks = present[:0] if len(present) < _FEWEST_ROWS else _common(present) if column.categories else _cuts(present)
    ends = present.searchsorted(marks, "right")
    starts = present.searchsorted(marks) if column.categories else np.zeros_like(ends)

    sized = slice(0) if column.is_discrete else (present != 0) & np.isfinite(present)
    logarithms = np.log2(np.abs(present[sized]))

    def figures_by(sizes: Array) -> tuple[float, ...]:
        running = np.concatenate(([0.0], sizes[order].cumsum()))
        missing = max(0.0, 1 - running[-1] / sizes.sum())
        shares = (running[ends] - running[starts]) / (running[-1] or 1)
        scale = _scale(logarithms, sizes[order][sized], running[-1]) if len(logarithms) >= _FEWEST_ROWS else ()
        return (*np.concatenate(([missing], shares)).round(_SHARE_DECIMALS).tolist(), *scale)

    summary = _of_figures(tuple(marks.tolist()), figures_by(weights))
    return summary._replace(by_rows=figures_by(np.ones(len(weights)))) if is_weighted else summary


def _scale(logarithms: Array, weights: Array, whole: float) -> tuple[float, float, float]:
    """A change of units adds to the mean, and leaves the rest."""
    total = float(weights.sum())
    mean = float(weights @ logarithms) / total
    deviation = math.sqrt(weights @ (logarithms - mean) ** 2 / total)
    return round(total / float(whole), _SHARE_DECIMALS), round(mean, 2), round(deviation, 2)


def _common(codes: Array) -> Array:
    distinct, counts = np.unique(codes, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return np.sort(distinct[commonest[counts[commonest] >= _FEWEST_ROWS]])


def _cuts(ascending: Array) -> Array:
    """Where most rows share one value, such as 0, the others get cuts of their own."""
    cuts, middle = _cuts_at(ascending, _LEVELS), ascending[len(ascending) // 2]
    others = ascending[ascending != middle]
    if 0 < len(others) < len(ascending) / 2:
        cuts |= _cuts_at(others, _LEVELS_OF_OTHERS)
    return np.array(sorted(cuts), np.float64)


def _cuts_at(ascending: Array, levels: tuple[float, ...]) -> set[float]:
    """The mean of the few values at each quantile, rounded to the leading digit of the range of many more."""
    last, reach = len(ascending) - 1, max(_FEWEST_ROWS, len(ascending) // 200)
    cuts = set()
    for level in levels:
        if not reach <= (rank := round(level * last)) <= last - reach:
            continue
        low, high = ascending.item(rank - reach), ascending.item(rank + reach)
        if low == high:
            cuts.add(low)
        elif max(-low, high) < _LARGEST:
            few = ascending[rank - _FEWEST_ROWS // 2 :][:_FEWEST_ROWS].tolist()
            cuts.add(round(reduce(add, few) / _FEWEST_ROWS, -math.floor(math.log10(high - low))))
    return cuts
