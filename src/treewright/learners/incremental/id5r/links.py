"""The linked lists of an ID5R tree: each node's rows, its children, and the free nodes."""

from treewright._runtime.jit import helper, inline_helper
from treewright.learners.incremental.id5r.records import (
    BRANCH,
    DEPTH,
    FIRST_CHILD,
    FIRST_FREE,
    FIRST_ROW,
    LABEL,
    N_NODES,
    N_ROWS,
    N_WAITING,
    NODE_SIZE,
    NONE,
    RECORD_SIZE,
    SIBLING,
    Keys,
    Nodes,
    Scratch,
)


@inline_helper
def add_waiting(data: Keys, tree: Nodes, node: int, row: int) -> None:
    fields = tree.fields
    tree.next_row[row], fields[node, FIRST_ROW] = fields[node, FIRST_ROW], row
    agrees = fields[node, N_ROWS] == 0 or fields[node, LABEL] == data.labels[row]
    fields[node, LABEL] = data.labels[row] + 0 if agrees else NONE
    fields[node, N_WAITING] += 1
    fields[node, N_ROWS] += 1


@helper
def add_child(tree: Nodes, parent: int, branch: int) -> int:
    """A new leaf with no rows."""
    fields, node = tree.fields, tree.state[FIRST_FREE]
    if node == NONE:
        node = tree.state[N_NODES]
        tree.state[N_NODES] += 1
    else:
        tree.state[FIRST_FREE] = fields[node, SIBLING]
    for field in range(NODE_SIZE):
        fields[node, field] = 0
    fields[node, FIRST_CHILD] = fields[node, FIRST_ROW] = NONE
    fields[node, BRANCH], fields[node, DEPTH] = branch, fields[parent, DEPTH] + 1
    fields[node, SIBLING], fields[parent, FIRST_CHILD] = fields[parent, FIRST_CHILD], node
    return node


@helper
def list_subtree(tree: Nodes, scratch: Scratch, node: int) -> int:
    """Put the node and those below it in `scratch.nodes`, and all their rows in `scratch.rows`. Counts the nodes."""
    scratch.nodes[0], n_visited, n_nodes, n_rows = node, 0, 1, 0
    while n_visited < n_nodes:
        row, child = (
            tree.fields[scratch.nodes[n_visited], FIRST_ROW],
            tree.fields[scratch.nodes[n_visited], FIRST_CHILD],
        )
        while row != NONE:
            scratch.rows[n_rows], row, n_rows = row, tree.next_row[row] + 0, n_rows + 1
        while child != NONE:
            scratch.nodes[n_nodes], child, n_nodes = child, tree.fields[child, SIBLING], n_nodes + 1
        n_visited += 1
    return n_nodes


@helper
def drop_children(tree: Nodes, scratch: Scratch, n_nodes: int) -> None:
    """Free all but the first of the nodes that `list_subtree` has listed."""
    tree.fields[scratch.nodes[0], FIRST_CHILD] = NONE
    for node in scratch.nodes[1:n_nodes]:
        tree.fields[node, SIBLING], tree.fields[node, RECORD_SIZE] = tree.state[FIRST_FREE], 0
        tree.state[FIRST_FREE] = node
