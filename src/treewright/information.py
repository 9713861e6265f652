"""Measures of raw columns, in bits.

A column is a list, an array, or a series of pandas, polars or pyarrow. Each distinct value is one outcome, numbers
included, and so is "missing". A row of weight 5 counts as five rows.
"""

from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.sources import series_of
from treewright.data.targets import row_weights
from treewright.data.values import plain

__all__ = ["conditional_entropy", "entropy", "gain_ratio", "gini", "mutual_information"]


def entropy(column: Any, *, sample_weight: Any = None) -> float:
    """H(column): how many bits a row's value takes to tell, on average."""
    codes = _codes(column)
    return _entropy(codes, row_weights(sample_weight, len(codes)))


def gini(column: Any, *, sample_weight: Any = None) -> float:
    """The chance that two rows drawn with replacement have different values."""
    codes = _codes(column)
    shares = _shares(codes, row_weights(sample_weight, len(codes)))
    return float(shares @ (1 - shares))


def conditional_entropy(target: Any, given: Any, *, sample_weight: Any = None) -> float:
    """H(target | given): the entropy that is left in `target` once `given` is known."""
    _, of_given, of_both = _entropies(target, given, sample_weight)
    return max(0.0, of_both - of_given)


def mutual_information(target: Any, given: Any, *, sample_weight: Any = None) -> float:
    """H(target) - H(target | given), which is ID3's information gain. The order of the two does not matter."""
    of_target, of_given, of_both = _entropies(target, given, sample_weight)
    return max(0.0, of_target + of_given - of_both)


def gain_ratio(target: Any, given: Any, *, sample_weight: Any = None) -> float:
    """The mutual information as a share of H(given), as in C4.5; 0 where `given` has one value."""
    of_target, of_given, of_both = _entropies(target, given, sample_weight)
    return min(1.0, max(0.0, of_target + of_given - of_both) / of_given) if of_given else 0.0


def _entropies(target: Any, given: Any, sample_weight: Any) -> tuple[float, float, float]:
    """Of each column, and of the two together."""
    first, second = _codes(target), _codes(given)
    if len(first) != len(second):
        raise TreewrightError(f"The columns have {len(first)} and {len(second)} rows. Give two of the same length.")
    weights = row_weights(sample_weight, len(first))
    pairs = first * (second.max() + 1) + second
    if pairs.max() > 4 * len(pairs):
        pairs = np.unique(pairs, return_inverse=True)[1]
    return _entropy(first, weights), _entropy(second, weights), _entropy(pairs, weights)


def _codes(column: Any) -> Array:
    """A number for each row, equal where the values mean the same."""
    if not hasattr(column, "__len__") or not len(column):
        raise TreewrightError("A column must hold at least one value. Pass a list, an array or a series.")
    coded = series_of(column, "A column", len(column))[1].coded()
    numbers: dict[Any, int] = {}
    return coded.spread([numbers.setdefault(plain(value), len(numbers)) for value in coded.distinct], np.int64)


def _shares(codes: Array, weights: Array) -> Array:
    totals = np.bincount(codes, weights)
    return totals[totals > 0] / totals.sum()


def _entropy(codes: Array, weights: Array) -> float:
    shares = _shares(codes, weights)
    return max(0.0, -float(shares @ np.log2(shares)))
