"""Dealing a run of weighted rows among a node's branches. Growth and pruning both move rows this way."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.model.splits import SPREAD

# C4.5 does not send a row down a branch that would get less of it than this.
_LEAST_SHARE = 1e-6


@inline_helper
def side_of(left: int, right: int, branch: int) -> int:
    """The index `left` for branch 0 and `right` for branch 1, without a jump that would often be mispredicted."""
    return unsigned(left + ((right - left) & -branch))


@inline_helper
def partition_in_two(rows: Array, weights: Array, branches: Array, spare_rows: Array, spare_weights: Array) -> int:
    """Put branch 0's rows first, in order, and return their number."""
    n_left = len(rows)
    for position in range(len(rows)):
        n_left -= branches[position]
        spare_rows[position], spare_weights[position] = rows[position], weights[position]
    left, right = 0, n_left
    for position in range(len(rows)):
        branch = branches[position]
        place = side_of(left, right, branch)
        rows[place], weights[place] = spare_rows[position], spare_weights[position]
        left, right = left + 1 - branch, right + branch
    return n_left


@helper
def plan_partition(branches: Array, amounts: Array, bounds: Array, shares: Array) -> int:
    """Fill in where each branch's rows will start, and the share of a spread row that it gets. Returns the total."""
    n_branches, n_spread, known = len(shares), 0, 0.0
    for branch in range(n_branches):
        bounds[branch], shares[branch] = 0, 0.0
    for position in range(len(branches)):
        if branches[position] == SPREAD:
            n_spread += 1
        else:
            bounds[unsigned(branches[position])] += 1
            shares[unsigned(branches[position])] += amounts[position]
            known += amounts[position]
    total = 0
    for branch in range(n_branches):
        shares[branch] = shares[branch] / known if known > 0 else 1 / n_branches
        bounds[branch], total = total, total + bounds[branch] + n_spread * (shares[branch] > _LEAST_SHARE)
    return total


@helper
def partition(
    rows: Array,
    weights: Array,
    branches: Array,
    bounds: Array,
    shares: Array,
    spare_rows: Array,
    spare_weights: Array,
    new_rows: Array,
    new_weights: Array,
) -> None:
    """Carry out a plan. The new arrays may overlap the old. Afterwards `bounds` holds where each branch ends."""
    for position in range(len(rows)):
        spare_rows[position], spare_weights[position] = rows[position], weights[position]
    n_spread = 0
    for position in range(len(rows)):
        row, weight, branch = spare_rows[position], spare_weights[position], branches[position]
        if branch == SPREAD:
            spare_rows[n_spread], spare_weights[n_spread] = row, weight
            n_spread += 1
        else:
            place = unsigned(bounds[unsigned(branch)])
            new_rows[place], new_weights[place] = row, weight
            bounds[unsigned(branch)] += 1
    for branch in range(len(shares)):
        if shares[branch] > _LEAST_SHARE:
            for position in range(n_spread):
                place = unsigned(bounds[branch] + position)
                new_rows[place], new_weights[place] = spare_rows[position], spare_weights[position] * shares[branch]
            bounds[branch] += n_spread
