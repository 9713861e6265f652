"""The minimum description length charge, which keeps a column of many values from winning by chance."""

import math

from treewright._runtime.jit import inline_helper
from treewright.growth.exact.records import ENTROPY, SQUARED_ERROR, Policy

_MANY_CATEGORIES = 16


@inline_helper
def description_length(policy: Policy, n_values: int, n_categories: int, size: float, impurity: float) -> float:
    """The bits that name a split among its column's candidates; in a regression, times the node's variance."""
    bits = n_values - 2.0 if n_categories else math.log2(max(min(float(n_values), size / policy.scale) - 1, 1.0))
    if policy.criterion != ENTROPY and n_categories:
        # Sorting many categories of noise gains more, in squares, than their bits would pay for.
        bits += max(n_values - _MANY_CATEGORIES, 0)
    if policy.criterion == SQUARED_ERROR:
        bits *= impurity / size
    if n_categories >= policy.total_weight:
        bits += 100 * impurity  # A category for every row tells nothing about new rows: the last resort.
    return bits
