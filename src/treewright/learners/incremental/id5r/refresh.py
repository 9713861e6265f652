"""Bringing one node up to date with the rows that wait at it.

A new row never lowers the cost of any way of dividing the old ones, so what a column cost when it was last searched
is a lower bound ever after. Only columns whose bound does not rule them out are searched again.
"""

import math

from treewright._runtime.arrays import Array
from treewright._runtime.jit import helper, inline_helper, unsigned
from treewright.growth.exact.best_split import TOLERANCE, most_branches
from treewright.growth.exact.criteria import x_log_x
from treewright.growth.exact.sorting import POSITION_BITS, POSITION_MASK, sort_entries
from treewright.growth.thresholds import short_threshold
from treewright.learners.incremental.id5r.costs import search_column, sum_terms
from treewright.learners.incremental.id5r.links import add_child, add_waiting, drop_children, list_subtree
from treewright.learners.incremental.id5r.records import (
    BRANCH,
    COLUMN,
    CUT,
    DEPTH,
    FIRST_CHILD,
    FIRST_ROW,
    HAS_MISSING,
    HIGH,
    KIND,
    LABEL,
    LATEST,
    LOW,
    MAX_DEPTH,
    N_FIGURES,
    N_ROWS,
    N_WAITING,
    NONE,
    RECORD,
    RECORD_SIZE,
    REVISION,
    ROUTE,
    RUNNER_UP,
    SIBLING,
    WORK_LEFT,
    Keys,
    Nodes,
    Scratch,
    Split,
)
from treewright.learners.incremental.id5r.subsets import search_two_sets
from treewright.model.splits import LEAF, MULTIWAY, SUBSET, THRESHOLD

# A node keeps a column's table if that has no more than this many cells for each of its rows.
CELLS_FOR_A_ROW = 2


@helper
def refresh(data: Keys, tree: Nodes, scratch: Scratch, node: int) -> bool:
    """Says whether it was done. If not, nothing has changed: `figures` is full, or the call's work is used up."""
    fields, state, n_new, n_rows = tree.fields, tree.state, tree.fields[node, N_WAITING], tree.fields[node, N_ROWS]
    may_split = fields[node, LABEL] == NONE and fields[node, DEPTH] != state[MAX_DEPTH]
    size = _record_size(data, n_rows) if may_split else data.n_classes
    is_outgrown = size > fields[node, RECORD_SIZE]
    if state[WORK_LEFT] <= 0 or (is_outgrown and state[N_FIGURES] + size > len(tree.figures)):
        return False

    # Either way, the waiting rows come first in `scratch.rows`.
    n_listed = 0
    if is_outgrown:
        n_listed = list_subtree(tree, scratch, node)
        fields[node, RECORD], fields[node, RECORD_SIZE], tree.cuts[node, RUNNER_UP] = state[N_FIGURES], size, 0.0
        state[N_FIGURES] += size
        for figure in range(fields[node, RECORD], state[N_FIGURES]):
            tree.figures[unsigned(figure)] = 0.0
    else:
        row = fields[node, FIRST_ROW]
        for position in range(n_new):
            scratch.rows[position], row = row, tree.next_row[row] + 0
    record = tree.figures[fields[node, RECORD] : fields[node, RECORD] + fields[node, RECORD_SIZE]]
    _count(data, scratch, record, scratch.rows[: n_rows if is_outgrown else n_new])
    fields[node, N_WAITING], fields[node, REVISION] = 0, state[LATEST]
    state[WORK_LEFT] -= (n_new + 16) * len(data.n_keys)
    if not may_split:
        return True

    split, n_listed = _best_split(data, tree, scratch, node, record, n_new, n_listed)
    if not _divides_as_before(tree, node, split):
        drop_children(tree, scratch, n_listed if n_listed else list_subtree(tree, scratch, node))
        n_new = n_rows
        # The root has every row. In their own order, it and its children read memory in sequence.
        for row in range(n_rows if node == 0 else 0):
            scratch.rows[row] = row
    elif split.kind == LEAF:
        return True
    _adopt(data, tree, node, split)
    _send(data, tree, scratch, node, scratch.rows[:n_new])
    if split.kind == THRESHOLD and n_listed:
        _count_left(data, tree, node, record, scratch.rows[:n_rows], True)
    return True


@inline_helper
def _record_size(data: Keys, n_rows: int) -> int:
    size = 2 * data.n_classes + len(data.n_keys)
    for column in range(len(data.n_keys)):
        if 0 < data.table_size[column] <= CELLS_FOR_A_ROW * n_rows:
            size = max(size, data.table_start[column] + data.table_size[column])
    return size


@inline_helper
def _has_table(data: Keys, record: Array, column: int) -> bool:
    return data.table_size[column] > 0 and data.table_start[column] < len(record)


@inline_helper
def _count(data: Keys, scratch: Scratch, record: Array, rows: Array) -> None:
    labels, weights = scratch.labels, scratch.weights
    for at in range(len(rows)):
        labels[at], weights[at] = data.labels[unsigned(rows[at])], data.weights[unsigned(rows[at])]
        record[unsigned(labels[at])] += weights[at]
    for column in range(len(data.n_keys)):
        if _has_table(data, record, column):
            table = record[data.table_start[column] :]
            for at in range(len(rows)):
                table[unsigned(data.keys[column, unsigned(rows[at])] * data.n_classes + labels[at])] += weights[at]


@inline_helper
def _best_split(
    data: Keys, tree: Nodes, scratch: Scratch, node: int, record: Array, n_new: int, n_listed: int
) -> tuple[Split, int]:
    """Also returns what `list_subtree` gave, or 0 if it has not been needed. A tie goes to the first column."""
    counts, bounds, weight = record[: data.n_classes], record[2 * data.n_classes :], 0.0
    for amount in counts:
        weight += amount
    tolerance, widest = weight * TOLERANCE, most_branches(weight / data.row_weight[0], tree.fields[node, N_ROWS])
    best, own = Split(LEAF, 0, math.inf, 0, False, 0.0, 0.0, 0.0), tree.fields[node, COLUMN]
    # The present column goes first, since its cost rules out most others.
    for turn in range(len(data.n_keys)):
        column = own if turn == 0 else turn - (turn <= own)
        if bounds[column] > best.cost + (2 * tolerance if column < best.column else -tolerance / 2):
            continue
        if _has_table(data, record, column):
            n_entries = _entries_of_table(data, scratch, column, record[data.table_start[column] :])
        else:
            if turn == 0 and tree.fields[node, KIND] == THRESHOLD:
                kept = _kept_threshold(data, tree, scratch, node, record, n_new)
                if kept.cost + 4 * tolerance < kept.runner_up:
                    best, bounds[column] = kept, kept.cost
                    continue
            n_listed = n_listed if n_listed else list_subtree(tree, scratch, node)
            n_entries = _entries_of_rows(data, scratch, column, scratch.rows[: tree.fields[node, N_ROWS]])
        tree.state[WORK_LEFT] -= n_entries
        split, bounds[column] = search_column(data, scratch, column, n_entries, counts, tolerance)
        if data.is_nominal[column] and data.n_keys[column] > widest and bounds[column] <= best.cost + 2 * tolerance:
            split = search_two_sets(data, scratch, column, n_entries, counts, tolerance)
        if split.cost < best.cost + (tolerance if column < best.column else -tolerance):
            best = split
    return best, n_listed


@helper
def _kept_threshold(data: Keys, tree: Nodes, scratch: Scratch, node: int, record: Array, n_new: int) -> Split:
    """The node's threshold with the new rows counted. Its cost is infinite if they bring a rival with no bound."""
    fields, cuts, logs, cost = tree.fields, tree.cuts, scratch.logs, math.inf
    left, route, has_missing = record[data.n_classes :], fields[node, ROUTE], fields[node, HAS_MISSING] != 0
    if _count_left(data, tree, node, record, scratch.rows[:n_new], False):
        left_terms, left_weight = sum_terms(left[: data.n_classes], scratch.part, logs)
        right_terms, right_weight = sum_terms(record[: data.n_classes], left, logs)
        cost = x_log_x(left_weight, logs) - left_terms + x_log_x(right_weight, logs) - right_terms
        route = route if has_missing else int(left_weight < right_weight)
    low, high = cuts[node, LOW], cuts[node, HIGH]
    return Split(THRESHOLD, fields[node, COLUMN], cost, route, has_missing, low, high, cuts[node, RUNNER_UP])


@helper
def _count_left(data: Keys, tree: Nodes, node: int, record: Array, rows: Array, afresh: bool) -> bool:
    """Count the rows that go left. Says whether none lies in the threshold's gap, or is the first to be missing."""
    column, left, is_clear = tree.fields[node, COLUMN], record[data.n_classes :], True
    levels = data.levels[data.first_level[column] :]
    for label in range(data.n_classes if afresh else 0):
        left[label] = 0.0
    for row in rows:
        key = data.keys[column, row]
        left[data.labels[row]] += data.weights[row] * (_branch_of_key(tree, node, levels, key) == 0)
        if key:
            is_clear &= not tree.cuts[node, LOW] < levels[key] < tree.cuts[node, HIGH]
        else:
            is_clear &= tree.fields[node, HAS_MISSING] != 0
    return is_clear


@inline_helper
def _entries_of_table(data: Keys, scratch: Scratch, column: int, table: Array) -> int:
    n_entries = 0
    for key in range(data.n_keys[column] + 1):
        for label in range(data.n_classes):
            at, weight = unsigned(n_entries), table[unsigned(key * data.n_classes + label)]
            scratch.keys[at], scratch.labels[at], scratch.weights[at] = key, label, weight
            n_entries += weight > 0
    return n_entries


@inline_helper
def _entries_of_rows(data: Keys, scratch: Scratch, column: int, rows: Array) -> int:
    for position in range(len(rows)):
        scratch.entries[position] = (data.keys[column, rows[position]] + 0) << POSITION_BITS | position
    ordered = scratch.entries[sort_entries(scratch.entries, len(rows), data.n_keys[column]) :]
    for at in range(len(rows)):
        row = rows[unsigned(ordered[at] & POSITION_MASK)]
        scratch.keys[at] = ordered[at] >> POSITION_BITS
        scratch.labels[at], scratch.weights[at] = data.labels[row], data.weights[row]
    return len(rows)


@inline_helper
def _divides_as_before(tree: Nodes, node: int, split: Split) -> bool:
    """Whether every row that the node has sent on would take the same branch. Sets are not kept, and seldom stay."""
    fields = tree.fields
    if split.kind == SUBSET or split.kind != fields[node, KIND] or split.column != fields[node, COLUMN]:
        return False
    if fields[node, HAS_MISSING] and split.route != fields[node, ROUTE]:
        return False
    return split.kind != THRESHOLD or tree.cuts[node, LOW] <= split.low < tree.cuts[node, HIGH]


@inline_helper
def _adopt(data: Keys, tree: Nodes, node: int, split: Split) -> None:
    fields, cuts = tree.fields, tree.cuts
    fields[node, KIND], fields[node, COLUMN] = split.kind, split.column
    fields[node, ROUTE], fields[node, HAS_MISSING] = split.route, int(split.has_missing)
    cuts[node, LOW], cuts[node, HIGH], cuts[node, RUNNER_UP] = split.low, split.high, split.runner_up
    if split.kind == THRESHOLD:
        cuts[node, CUT] = short_threshold(split.low, split.high, data.rounding[split.column])


@inline_helper
def _branch_of_key(tree: Nodes, node: int, levels: Array, key: int) -> int:
    if key == 0:
        return tree.fields[node, ROUTE]
    if tree.fields[node, KIND] == THRESHOLD:
        return int(levels[key] > tree.cuts[node, CUT])
    return key - 1 if tree.fields[node, KIND] == MULTIWAY else 0


@inline_helper
def _send(data: Keys, tree: Nodes, scratch: Scratch, node: int, rows: Array) -> None:
    """Have the rows wait at the node's children; or, if it is a leaf, make them its list."""
    fields, column = tree.fields, tree.fields[node, COLUMN]
    fields[node, FIRST_ROW], levels = NONE, data.levels[data.first_level[column] :]
    if fields[node, KIND] == LEAF:
        for row in rows:
            tree.next_row[row], fields[node, FIRST_ROW] = fields[node, FIRST_ROW], row
        return
    child = fields[node, FIRST_CHILD]
    while child != NONE:
        scratch.children[fields[child, BRANCH]], child = child, fields[child, SIBLING]
    for row in rows:
        key = data.keys[column, row] + 0
        if key and fields[node, KIND] == SUBSET:
            branch = 0 if scratch.is_listed[data.first_level[column] + key] else 1
        else:
            branch = _branch_of_key(tree, node, levels, key)
        if scratch.children[branch] == NONE:
            scratch.children[branch] = add_child(tree, node, branch)
        add_waiting(data, tree, scratch.children[branch], row)
    child = fields[node, FIRST_CHILD]
    while child != NONE:
        scratch.children[fields[child, BRANCH]], child = NONE, fields[child, SIBLING]
