"""The minimum description length charge, which keeps a column of many values from winning by chance."""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import inline_helper
from treewright.growth.exact.records import ENTROPY, GAIN, KIND, SQUARED_ERROR, Policy
from treewright.model.splits import IS_MISSING, LEAF

_MANY_CATEGORIES = 16


@inline_helper
def charge_split(
    policy: Policy, record: Array, n_values: int, n_categories: int, hyperplane_bits: int, size: float, impurity: float
) -> None:
    """Take the charge from the gain in a column's record."""
    if hyperplane_bits and record[KIND] == IS_MISSING:
        record[KIND] = LEAF  # No condition says that a hyperplane's sum is missing.
    record[GAIN] -= policy.cut_cost * hyperplane_bits
    record[GAIN] -= policy.cut_cost * description_length(policy, n_values, n_categories, size, impurity)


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
