"""Where rows go in one tree, for pruning, explanation and refitting. `batch` is the fast route to scores."""

from typing import NamedTuple, Protocol

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.jit import kernel
from treewright._runtime.threads import checkpoint
from treewright.model.class_matrix import ClassMatrix
from treewright.model.splits import LEAF, SPREAD, Splits, branch_of

_BLOCK_ROWS = 1 << 15


class Routable(Protocol):
    """What routing needs of a tree."""

    @property
    def splits(self) -> Splits: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def spreads(self) -> bool: ...
    @property
    def share(self) -> Array: ...


class Arrivals(NamedTuple):
    """Row `rows[i]` brings the part `shares[i]` of itself to node `leaves[i]`. Sorted by row."""

    rows: Array
    leaves: Array
    shares: Array


class Member(Routable, Protocol):
    """What prediction needs of a tree."""

    @property
    def leaf_number(self) -> Array: ...
    def leaf_answers(self) -> ClassMatrix: ...
    def arrivals(self, values: Array) -> Arrivals: ...


def arrivals(tree: Routable, values: Array) -> Arrivals:
    """The body of `Tree.arrivals`, which is the one to call."""
    spare = tree.n_leaves if tree.spreads else 1
    share = tree.share if tree.spreads else frozen(())
    stack = np.empty(spare, np.int32), np.empty(spare)
    parts: list[list[Array]] = []
    start = 0
    while start < len(values) or not parts:
        checkpoint()
        block = frozen(values[start : start + _BLOCK_ROWS])
        size = len(block) * (4 if tree.spreads else 1) + spare
        found = Arrivals(np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size))
        n_rows, n_found = _route(tree.splits, share, block, start, *stack, *found)
        parts.append([array[:n_found] for array in found])
        start += n_rows
    return Arrivals(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))


@kernel
def _route(
    splits: Splits,
    share: Array,
    values: Array,
    first_row: int,
    stack_nodes: Array,
    stack_shares: Array,
    rows: Array,
    leaves: Array,
    shares: Array,
) -> tuple[int, int]:
    n_found = 0
    for row in range(len(values)):
        if n_found + len(stack_nodes) > len(rows):
            return row, n_found
        stack_nodes[0], stack_shares[0], height = 0, 1.0, 1
        while height:
            height -= 1
            node, part, branch = stack_nodes[height] + 0, stack_shares[height], 0
            while splits.kind[node] != LEAF:
                branch = branch_of(splits, node, values, row)
                if branch == SPREAD:
                    break
                node = splits.first_child[node] + branch
            if branch != SPREAD:
                rows[n_found], leaves[n_found], shares[n_found] = first_row + row, node, part
                n_found += 1
                continue
            for child in range(splits.first_child[node + 1] - 1, splits.first_child[node] - 1, -1):
                if share[child] > 0:
                    stack_nodes[height], stack_shares[height] = child, part * share[child]
                    height += 1
    return len(values), n_found
