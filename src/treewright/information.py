"""Entropy and related measures of raw columns, in bits.

A column may be a list, an array, or a pandas, polars or pyarrow series. Each distinct value is one outcome, even in a
column of numbers, and so is a missing value. A row of weight 5 counts as five rows. To get the gain of the best
threshold on a column of numbers, use `best_cut`.
"""

from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.cells import CellError, encode_vector
from treewright.data.schema import Column
from treewright.data.sources import series_of
from treewright.data.targets import row_weights
from treewright.data.values import plain

__all__ = ["best_cut", "conditional_entropy", "entropy", "gain_ratio", "gini", "mutual_information"]


class Cut(NamedTuple):
    """A threshold midway between two values, and what the test `given <= threshold` tells of the target."""

    threshold: float
    gain: float
    gain_ratio: float


def entropy(column: Any, *, sample_weight: Any = None) -> float:
    """H(column): the Shannon entropy of the column's values."""
    codes = _codes(column)
    return _entropy(codes, row_weights(sample_weight, len(codes)))


def gini(column: Any, *, sample_weight: Any = None) -> float:
    """The Gini impurity: the chance that two rows drawn with replacement have different values."""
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
    """C4.5's gain ratio: the mutual information divided by H(given). It is 0 if `given` has only one value."""
    of_target, of_given, of_both = _entropies(target, given, sample_weight)
    return min(1.0, max(0.0, of_target + of_given - of_both) / of_given) if of_given else 0.0


def best_cut(target: Any, given: Any, *, sample_weight: Any = None) -> Cut:
    """Find the threshold on a column of numbers with the greatest information gain. Ties go to the lowest.

    Missing values form a third branch. If `given` has fewer than two distinct values, the threshold is NaN.

    >>> best_cut(["no", "no", "yes", "yes"], [1, 2, 4, 8])
    Cut(threshold=3.0, gain=1.0, gain_ratio=1.0)
    """
    classes, numbers = _codes(target), _numbers(given)
    _check_lengths(classes, numbers)
    weights = row_weights(sample_weight, len(classes))
    known = np.flatnonzero(~np.isnan(numbers) & (weights > 0))
    order = known[np.argsort(numbers[known], kind="stable")]
    cuts, threshold = np.flatnonzero(numbers[order][1:] > numbers[order][:-1]), np.nan
    if len(cuts):
        shares = weights[order] / weights[order].sum()
        below, above = _running_entropy(classes[order], shares), _running_entropy(classes[order][::-1], shares[::-1])
        left = below[cuts] + above[::-1][cuts + 1]
        cut = cuts[(left <= left.min() + 1e-12).argmax()]
        low, high = numbers[order[cut : cut + 2]].tolist()
        # Rounding gives 2.45, and not 2.4499999999999997.
        middle = float(f"{low / 2 + high / 2:.15g}")
        threshold = middle if low <= middle < high else low
    sides = np.where(np.isnan(numbers), 2, numbers > threshold)
    figures = (measure(classes, sides, sample_weight=weights) for measure in (mutual_information, gain_ratio))
    return Cut(threshold, *figures)


def _running_entropy(classes: Array, shares: Array) -> Array:
    """The entropy of the first row, the first two and so on, times their weight. It takes no room for each class."""

    def weighted_log(weight: Array) -> Array:
        return weight * np.log2(np.maximum(weight, 1e-300))

    by_class, of_own_class = np.argsort(classes, kind="stable"), np.empty(len(classes))
    totals = np.bincount(classes, shares)
    of_own_class[by_class] = shares[by_class].cumsum() - (totals.cumsum() - totals)[classes[by_class]]
    return weighted_log(shares.cumsum()) - (weighted_log(of_own_class) - weighted_log(of_own_class - shares)).cumsum()


def _numbers(column: Any) -> Array:
    _check_filled(column)
    name, vector = series_of(column, "A column", len(column))
    numbers = np.empty(len(column))
    try:
        encode_vector(Column(name or "given"), vector, numbers)
    except CellError as error:
        raise CellError(error.name, error.value, "is not a number, so it has no cut. Use mutual_information.") from None
    return numbers


def _check_filled(column: Any) -> None:
    if not hasattr(column, "__len__") or not len(column):
        raise TreewrightError("A column must hold at least one value. Pass a list, an array or a series.")


def _check_lengths(first: Array, second: Array) -> None:
    if len(first) != len(second):
        raise TreewrightError(f"The columns have {len(first)} and {len(second)} rows. Give two of the same length.")


def _entropies(target: Any, given: Any, sample_weight: Any) -> tuple[float, float, float]:
    """Of each column, and of the two together."""
    first, second = _codes(target), _codes(given)
    _check_lengths(first, second)
    weights = row_weights(sample_weight, len(first))
    pairs = first * (second.max() + 1) + second
    if pairs.max() > 4 * len(pairs):
        pairs = np.unique(pairs, return_inverse=True)[1]
    return _entropy(first, weights), _entropy(second, weights), _entropy(pairs, weights)


def _codes(column: Any) -> Array:
    """A number for each row, equal where the values mean the same."""
    _check_filled(column)
    coded = series_of(column, "A column", len(column))[1].coded()
    numbers: dict[Any, int] = {}
    return coded.spread([numbers.setdefault(plain(value), len(numbers)) for value in coded.distinct], np.int64)


def _shares(codes: Array, weights: Array) -> Array:
    totals = np.bincount(codes, weights)
    return totals[totals > 0] / totals.sum()


def _entropy(codes: Array, weights: Array) -> float:
    shares = _shares(codes, weights)
    return max(0.0, -float(shares @ np.log2(shares)))
