"""Choosing the column that splits a node."""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import inline_helper
from treewright.growth.exact.charges import charge_split
from treewright.growth.exact.column_draws import draw_column, undo_draws
from treewright.growth.exact.criteria import purity
from treewright.growth.exact.gain_ratio import C45_TOLERANCE, c45_min_leaf, highest_ratio, note_gain_ratio
from treewright.growth.exact.keys import gather_keys
from treewright.growth.exact.records import (
    AFTER_SEARCH,
    CHARGE,
    CONSTANT,
    CUT,
    FOUND_SIZE,
    GAIN,
    KIND,
    N_CUTS,
    NEXT_FORCED,
    SQUARED_ERROR,
    TOTAL,
    ZERO,
    Context,
    Data,
    Policy,
    Scratch,
)
from treewright.growth.exact.search import search_column
from treewright.growth.exact.sorted_runs import find_ceilings
from treewright.model.splits import LEAF

# Gains this close, as a share of the node's weight or squared error, are tied. C4.5 has its own, wider, margin.
TOLERANCE = 1e-11

# A column with at most this many categories gets a branch for each, however few rows a node has.
ALWAYS_MULTIWAY = 256

_CONSTANT_BITS = 62


@inline_helper
def choose_column(
    data: Data,
    policy: Policy,
    scratch: Scratch,
    forced: Array,
    order: Array,
    pending: Array,
    rows: Array,
    weights: Array,
    width: int,
    size: float,
    impurity: float,
    runs: Array,
    stage: int,
) -> tuple[int, int]:
    """The column whose record in `found` is the node's split, or -1; and where in `keys` its ranks are, or -1.

    Updates `pending` for the children to inherit. `runs` are the node's `sorted_runs`, if it has any.
    """
    found, n_columns, n_rows = scratch.found, len(order) // 2, len(rows)
    amounts, scale, weight = scratch.amounts, impurity, size
    if policy.criterion != SQUARED_ERROR:
        scale = weight = purity(scratch.sums, TOTAL, ZERO, policy.criterion, width, scratch.logs)[1]
        _number_classes(data, policy, scratch, weights, width)
        amounts = scratch.amounts if policy.class_weighted else weights
    tolerance = scale * (C45_TOLERANCE if policy.gain_ratio else TOLERANCE)
    best, best_gain, best_keys = -1, policy.min_gain - 4 * tolerance, -1
    highest_ceiling = -math.inf
    if len(runs):
        min_weight = _least_sizes(policy, size, policy.min_leaf)[1]
        highest_ceiling = find_ceilings(data, policy, scratch, runs, weights, size, impurity, min_weight)

    n_taken = n_searched = n_deferred = 0
    while n_taken < n_columns + n_deferred:
        if n_searched >= policy.n_candidates and (best >= 0 or policy.gain_ratio):
            break
        is_forced = pending[NEXT_FORCED] < len(forced)
        column = _next_column(policy, scratch, forced, order, pending, n_taken)
        n_taken += not is_forced
        if len(runs) and not is_forced:
            if scratch.ceilings[column] <= best_gain + tolerance / 2:
                continue
            # Bins, or a monotone constraint, may keep the column with the highest ceiling from reaching it.
            if scratch.ceilings[column] < highest_ceiling - 2 * tolerance and n_taken <= n_columns:
                scratch.deferred[n_deferred] = column
                n_deferred += 1
                continue

        record, first_key = column * FOUND_SIZE, -1
        if stage != AFTER_SEARCH:
            found[record + KIND] = LEAF
            if column < _CONSTANT_BITS and pending[CONSTANT] >> column & 1:
                continue
            first_key = n_rows if best_keys == 0 else 0
            keys = scratch.keys[first_key : first_key + n_rows]
            gather_keys(data, column, rows, keys)
            subset = scratch.subsets[data.first_category[column] : data.first_category[column + 1]]
            context = _context(data, policy, column, keys, weights, width, size, tolerance, is_forced)
            found[record + GAIN] = -scale if is_forced or policy.gain_ratio else best_gain
            found[record + CUT], found[record + N_CUTS] = -1, 0
            n_values = search_column(keys, data.n_ranks[column], subset, weights, amounts, policy, context, scratch)
            if n_values <= 1:
                pending[CONSTANT] |= 1 << column if column < _CONSTANT_BITS else 0
                continue
            n_searched += not is_forced
            if found[record + KIND] == LEAF:
                continue
            if is_forced:
                return column, first_key
            if policy.gain_ratio:
                note_gain_ratio(scratch, context, weight)
            elif policy.cut_cost > 0:
                hyperplane_bits = pending[CHARGE] * (column == n_columns - 1)
                charge_split(policy, found[record:], n_values, len(subset), hyperplane_bits, size, impurity)
        if not policy.gain_ratio and found[record + KIND] != LEAF and found[record + GAIN] > best_gain + tolerance:
            best, best_gain, best_keys = column, found[record + GAIN], first_key
    if policy.gain_ratio:
        best = highest_ratio(data, policy, found, order[:n_taken], weight)
    if policy.draws_columns:
        undo_draws(order, min(n_taken, n_columns))
    return best, best_keys


@inline_helper
def _next_column(policy: Policy, scratch: Scratch, forced: Array, order: Array, pending: Array, n_taken: int) -> int:
    """Forced columns come first, then all of them in order or as drawn, and then those that were deferred."""
    if pending[NEXT_FORCED] < len(forced):
        pending[NEXT_FORCED] += 1
        return forced[pending[NEXT_FORCED] - 1]
    if n_taken >= len(order) // 2:
        return scratch.deferred[n_taken - len(order) // 2]
    return draw_column(order, n_taken, pending) if policy.draws_columns else order[n_taken]


@inline_helper
def _number_classes(data: Data, policy: Policy, scratch: Scratch, weights: Array, width: int) -> None:
    """Apply any class weights, and make each row's slot its class's place among those in the node."""
    if policy.class_weighted:
        for position in range(len(weights)):
            scratch.amounts[position] = weights[position] * data.class_weight[scratch.slots[position]]
    if width < len(data.class_weight):
        for position in range(len(weights)):
            scratch.slots[position] = scratch.marks[scratch.slots[position]]


@inline_helper
def _least_sizes(policy: Policy, size: float, min_leaf: float) -> tuple[float, float]:
    """The least real weight of a side, and the least in the sums. Both are eased, to allow for rounding."""
    min_leaf = max(min_leaf - (C45_TOLERANCE if policy.gain_ratio else TOLERANCE * size), TOLERANCE * size)
    return min_leaf, max(policy.min_leaf_weight * (1 - TOLERANCE), 0.0 if policy.class_weighted else min_leaf)


@inline_helper
def most_branches(size: float, n_rows: int) -> float:
    """A branch for every category in each of many small nodes would make the tree grow with the square of the rows."""
    return max(ALWAYS_MULTIWAY, 4 * min(size, 32.0 * n_rows))


@inline_helper
def _context(
    data: Data,
    policy: Policy,
    column: int,
    keys: Array,
    weights: Array,
    width: int,
    size: float,
    tolerance: float,
    forced: bool,
) -> Context:
    n_rows, n_categories = len(keys), data.first_category[column + 1] - data.first_category[column]
    min_leaf = policy.min_leaf
    if policy.gain_ratio and n_categories == 0:
        min_leaf = max(min_leaf, c45_min_leaf(keys, weights, len(data.class_weight)))
    min_leaf, min_weight = _least_sizes(policy, size, min_leaf)
    # Where bins are final they go by weight, so that repeating a row equals weighting it.
    resolution = n_rows if policy.exact else int(min(0.7 * size / policy.scale + 1e-6, 32.0 * n_rows))
    return Context(
        policy.criterion,
        width,
        tolerance,
        min_leaf,
        min_weight,
        policy.class_weighted,
        policy.fractional,
        policy.multiway and n_categories <= most_branches(size, n_rows),
        policy.gain_ratio and (forced or policy.traced or not policy.fractional),
        resolution,
        column * FOUND_SIZE,
        policy.directions[column],
    )
