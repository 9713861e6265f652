"""The arrays that hold an ID5R tree and its rows.

A column's *key* for a row is as in `data.ranks`: 0 if missing, else the rank of a number or a category's code plus 1.
A split's *cost* is the entropy left in its branches times their weight, so ID3 chooses the split of least cost.

Each row is in the list of exactly one node. It *waits* there until somebody needs that node, and is then counted and
sent on to a child. A node's *record* in `figures` has, in this order:

- the weight of each class, which is all that a node has if it cannot be split;
- the weight of each class in the first branch of a threshold;
- for each column, a lower bound on the cost of its splits;
- for each column with few keys for so many rows, a table of the weight of each key and class.
"""

from typing import NamedTuple

from treewright._runtime.arrays import Array

NONE = -1

# The fields of a node. Only children that have rows exist, as a list in no order.
(
    KIND,
    COLUMN,
    ROUTE,  # the branch that a missing value takes
    HAS_MISSING,  # whether a row's key in that column is 0
    BRANCH,  # of its parent
    DEPTH,
    FIRST_CHILD,
    SIBLING,  # also links the nodes that are free
    FIRST_ROW,  # the waiting rows come first
    N_WAITING,
    N_ROWS,  # here and below
    LABEL,  # the class of all those rows, or NONE
    REVISION,  # that of the tree when its split was chosen
    RECORD,
    RECORD_SIZE,
    NODE_SIZE,
) = range(16)

# A threshold, the nearest values on either side, and a lower bound on the cost of its column's other splits.
CUT, LOW, HIGH, RUNNER_UP, CUT_SIZE = range(5)

# The fields of `Nodes.state`. LATEST counts the changes to what decides whether a column has too many categories.
N_GIVEN, N_NODES, FIRST_FREE, N_FIGURES, WORK_LEFT, MAX_DEPTH, N_VISITED, N_QUEUED, LATEST, STATE_SIZE = range(10)


class Keys(NamedTuple):
    """The rows, with room for more."""

    keys: Array  # (columns, rows)
    labels: Array
    weights: Array
    n_keys: Array  # each column's highest
    is_nominal: Array
    rounding: Array
    # At `first_level[column] + key` is a key's number, or its category's place in sorted order.
    first_level: Array
    levels: Array
    # Where each column's table lies in a record, the smallest first. A column of many numbers has none.
    table_start: Array
    table_size: Array
    # One entry: the weight that ID3 counts as a row.
    row_weight: Array
    n_classes: int


class Nodes(NamedTuple):
    fields: Array  # (nodes, NODE_SIZE)
    cuts: Array  # (nodes, CUT_SIZE)
    next_row: Array
    figures: Array
    state: Array


class SubsetScratch(NamedTuple):
    """The fields of the builder's `Scratch` that its search of subsets uses, and room for the result."""

    sums: Array
    cuts: Array
    found: Array
    marks: Array
    entries: Array
    logs: Array
    listed: Array


class Scratch(NamedTuple):
    rows: Array
    nodes: Array
    # NONE for each branch, between uses.
    children: Array
    entries: Array
    # One column of a node, sorted by key: a key, class and weight for each row or cell of its table.
    keys: Array
    labels: Array
    weights: Array
    # 0 for each class, between uses.
    part: Array
    missing: Array
    logs: Array
    subsets: SubsetScratch
    is_listed: Array  # beside `Keys.levels`


class Split(NamedTuple):
    kind: int
    column: int
    cost: float
    route: int
    has_missing: bool
    low: float
    high: float
    runner_up: float
