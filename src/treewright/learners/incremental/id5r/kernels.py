"""What Python asks of an ID5R tree: to take rows, and to bring one path or all nodes up to date."""

from treewright._runtime.arrays import Array
from treewright._runtime.jit import inline_helper, kernel
from treewright.learners.incremental.id5r.links import add_waiting, list_subtree
from treewright.learners.incremental.id5r.records import (
    BRANCH,
    COLUMN,
    CUT,
    FIRST_CHILD,
    KIND,
    LATEST,
    N_GIVEN,
    N_QUEUED,
    N_ROWS,
    N_VISITED,
    N_WAITING,
    NONE,
    REVISION,
    ROUTE,
    SIBLING,
    Keys,
    Nodes,
    Scratch,
)
from treewright.learners.incremental.id5r.refresh import refresh
from treewright.model.splits import LEAF, MULTIWAY, SUBSET, THRESHOLD


@kernel
def take_rows(data: Keys, tree: Nodes, values: Array) -> bool:
    """Have new encoded rows wait at the root. False if a new number has made some tables wrong."""
    first = tree.fields[0, N_ROWS]
    for row in range(first, tree.state[N_GIVEN]):
        for column in range(len(data.n_keys)):
            x, key = values[row - first, column], 0
            if x == x:
                key = int(x) + 1 if data.is_nominal[column] else _key_of_number(data, column, x, row)
            if key == NONE:
                return False
            data.keys[column, row] = key
        add_waiting(data, tree, 0, row)
    return True


@inline_helper
def _key_of_number(data: Keys, column: int, x: float, n_rows: int) -> int:
    """A new number moves the keys above it up by one."""
    levels, key, above = data.levels[data.first_level[column] :], 1, data.n_keys[column] + 1
    while key < above:
        middle = (key + above) >> 1
        key, above = (middle + 1, above) if levels[middle] < x else (key, middle)
    if key <= data.n_keys[column] and levels[key] == x:
        return key
    if data.table_size[column]:
        return NONE
    for level in range(data.n_keys[column], key - 1, -1):
        levels[level + 1] = levels[level]
    for row in range(n_rows):
        data.keys[column, row] += data.keys[column, row] >= key
    levels[key] = x
    data.n_keys[column] += 1
    return key


@kernel
def visit(data: Keys, tree: Nodes, scratch: Scratch, row: Array, queue: Array) -> int:
    """Refresh the nodes on an encoded row's path, and return the last that has rows. With no row, refresh them all.

    `queue` then gets the nodes, a level at a time. NONE means that the call must be made again, with room and time.
    """
    fields, state = tree.fields, tree.state
    while state[N_VISITED] < state[N_QUEUED]:
        node = queue[state[N_VISITED]]
        is_stale = fields[node, N_WAITING] or fields[node, REVISION] != state[LATEST]
        if is_stale and not refresh(data, tree, scratch, node):
            return NONE
        state[N_VISITED] += 1
        branch = _branch_of_row(data, tree, scratch, node, row) if len(row) and fields[node, KIND] != LEAF else NONE
        child = fields[node, FIRST_CHILD]
        while child != NONE:
            if branch == NONE or branch == fields[child, BRANCH]:
                queue[state[N_QUEUED]] = child
                state[N_QUEUED] += 1
            child = fields[child, SIBLING]
    return queue[state[N_QUEUED] - 1]


@inline_helper
def _branch_of_row(data: Keys, tree: Nodes, scratch: Scratch, node: int, row: Array) -> int:
    x, kind = row[tree.fields[node, COLUMN]], tree.fields[node, KIND]
    if x != x:
        return tree.fields[node, ROUTE]
    if kind == SUBSET:
        # The set is the categories of the first child's rows.
        child = tree.fields[node, FIRST_CHILD]
        child = tree.fields[child, SIBLING] if tree.fields[child, BRANCH] else child
        list_subtree(tree, scratch, child)
        for listed in scratch.rows[: tree.fields[child, N_ROWS]]:
            if data.keys[tree.fields[node, COLUMN], listed] == x + 1:
                return 0
        return 1
    return int(x) if kind == MULTIWAY else int(kind == THRESHOLD and x > tree.cuts[node, CUT])


@kernel
def order_nodes(fields: Array, n_branches: Array, order: Array) -> None:
    """Fill `order` with the nodes as `Splits` has them, leaving its NONE for a branch with no rows."""
    order[0], first_child = 0, 1
    for node in order:
        child = fields[node, FIRST_CHILD] if node != NONE else NONE
        while child != NONE:
            order[first_child + fields[child, BRANCH]], child = child, fields[child, SIBLING]
        first_child += n_branches[node]
