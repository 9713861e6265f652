"""In a regression's small subtrees, each column is sorted once and its order is handed down to the children.

One pass over such a run gives a ceiling on the column's gain, so only the few columns that can win are searched.
A run holds (key, position) entries. A node reads the runs of one of two tables, and writes its children's to the other.
"""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.charges import description_length
from treewright.growth.exact.records import Data, Policy, Scratch
from treewright.growth.exact.sorting import POSITION_BITS, POSITION_MASK, sort_entries
from treewright.model.partition import side_of


@inline_helper
def runs_start(data: Data, scratch: Scratch, depth: int, offset: int) -> int:
    """Where a node's runs lie, column after column. Its rows start at `offset` among those that were sorted."""
    return (depth & 1) * (len(scratch.runs) // 2) + offset * len(data.n_ranks)


@inline_helper
def _is_ordered(data: Data, column: int) -> bool:
    return data.first_category[column + 1] == data.first_category[column]


@helper
def sort_runs(data: Data, rows: Array, entries: Array, runs: Array) -> None:
    n_rows = len(rows)
    for column in range(len(data.n_ranks)):
        if _is_ordered(data, column):
            ranks, run = data.ranks[column * data.n_rows :], runs[column * n_rows :]
            for position in range(n_rows):
                entries[position] = (ranks[rows[position]] + 0) << POSITION_BITS | position
            ordered = entries[sort_entries(entries, n_rows, data.n_ranks[column]) :]
            for index in range(n_rows):
                run[index] = ordered[index]


@helper
def split_runs(data: Data, branches: Array, moves: Array, runs: Array, child_runs: Array) -> None:
    """Give each of two children its rows' runs, with positions that count from its own first row."""
    n_rows, n_columns, n_left, n_right = len(branches), len(data.n_ranks), 0, 0
    for position in range(n_rows):
        branch = branches[position]
        # The change in the row's position, and its branch in the last bit.
        moves[position] = (n_left + (n_right - n_left) * branch - position) * 2 + branch
        n_left, n_right = n_left + 1 - branch, n_right + branch
    for column in range(n_columns):
        if _is_ordered(data, column):
            run, left, right = runs[column * n_rows :], column * n_left, n_columns * n_left + column * n_right
            for index in range(n_rows):
                move = moves[unsigned(run[index] & POSITION_MASK)]
                child_runs[side_of(left, right, move & 1)] = run[index] + (move >> 1)
                left, right = left + 1 - (move & 1), right + (move & 1)


@inline_helper
def find_ceilings(
    data: Data,
    policy: Policy,
    scratch: Scratch,
    runs: Array,
    weights: Array,
    size: float,
    error: float,
    min_weight: float,
) -> float:
    """Set `ceilings` to the most that a threshold in each column gains, and return the highest of them."""
    n_rows, residuals, highest = len(weights), scratch.purities, -math.inf
    for position in range(n_rows):
        residuals[position] = scratch.amounts[position] * (3.0 - 2.0 * scratch.slots[position])
    for column in range(len(data.n_ranks)):
        ceiling = math.inf
        if _is_ordered(data, column):
            run, n_missing = runs[column * n_rows : (column + 1) * n_rows], 0
            ceiling = _highest_gain(run, residuals, weights, size, min_weight)
            while n_missing < n_rows - 1 and run[n_missing] <= POSITION_MASK:
                n_missing += 1
            if n_missing:
                # Missing values sort first, so leaving them out sends them right.
                ceiling = max(ceiling, _highest_gain(run[n_missing:], residuals, weights, size, min_weight))
            if policy.cut_cost > 0:
                span = (run[n_rows - 1] >> POSITION_BITS) - (run[n_missing] >> POSITION_BITS)
                ceiling -= policy.cut_cost * description_length(policy, span + 1 + (n_missing > 0), 0, size, error)
            highest = max(highest, ceiling)
        scratch.ceilings[column] = ceiling
    return highest


@inline_helper
def _highest_gain(run: Array, residuals: Array, weights: Array, size: float, min_weight: float) -> float:
    """Residuals add up to 0, so the left side's sum gives the gain."""
    total, left, highest = 0.0, 0.0, -math.inf
    for index in range(len(run) - 1):
        entry = run[index]
        total += residuals[unsigned(entry & POSITION_MASK)]
        left += weights[unsigned(entry & POSITION_MASK)]
        is_cut = (entry ^ run[index + 1] > POSITION_MASK) & (min(left, size - left) >= min_weight)
        highest = max(highest, total * total / (left * (size - left)) if is_cut else -math.inf)
    return highest * size
