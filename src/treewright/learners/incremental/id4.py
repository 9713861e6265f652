"""ID4: a node judges only by the rows that reach it, and drops its subtrees when its best column changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array, offsets
from treewright._runtime.progress import progress
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.splits import IS_MISSING, LEAF, MULTIWAY, SUBSET
from treewright.model.tree import Tree

# A node looks at its split again whenever its rows have grown by this part, which keeps the total work linear.
_GROWTH_BETWEEN_REVIEWS = 10


@dataclass(eq=False, slots=True)
class _Learning(Node):
    """A node with the rows that have reached it since it was made."""

    parts: list[Array] = field(default_factory=list)
    n_rows: int = 0
    next_review: int = 2

    def kind_and_column(self) -> tuple[int, int]:
        return self.kind, self.column

    def test(self) -> tuple[int, int, float, int, Sequence[int]]:
        return self.kind, self.column, self.threshold, self.missing, self.items


class ID4:
    """The tree depends on the order of the rows, but not on how they are cut into batches."""

    def __init__(self, grow: Callable[[Table, int | None], Tree], max_depth: int | None, table: Table) -> None:
        self.grow, self.max_depth = grow, max_depth
        self.root = _Learning(counts=np.zeros(table.schema.n_outputs))
        self.tree = tree_from_nodes(table.schema, self.root)
        self.update(table)

    def update(self, table: Table) -> None:
        first = self.root.n_rows
        if self._pass_down(table, np.arange(first, len(table))):
            first, self.tree = 0, tree_from_nodes(table.schema, self.root)
        # Leaves count every row that the tree now sends to them, so that what they show is true.
        counts = self.tree.leaves.counts + self.tree.count(table.take(np.arange(first, len(table)))).counts
        self.tree = replace(self.tree, leaves=self.tree.leaves.with_counts(counts))

    def _pass_down(self, table: Table, new_rows: Array) -> bool:
        """Says whether any split has changed."""
        waiting: list[tuple[Any, Array, int]] = [(self.root, new_rows, 0)]
        changed = False
        with progress("Learning", len(new_rows)) as advance:
            while waiting:
                checkpoint()
                node, rows, depth = waiting.pop()
                test, children = node.test(), node.children
                seen, branches = self._receive(table, node, rows, may_split=depth != self.max_depth)
                changed |= node.test() != test or node.children is not children
                waiting += [
                    (node.children[branch], own, depth + 1) for branch, own in _rows_by_branch(seen, branches).items()
                ]
                advance(len(rows) - len(seen))
        return changed

    def _receive(self, table: Table, node: _Learning, rows: Array, may_split: bool) -> tuple[Array, Array]:
        """Review the node as its new rows arrive. Returns those that its present children see, with their branches."""
        n_old, reviews = node.n_rows, []
        node.parts.append(rows)
        node.n_rows += len(rows)
        while may_split and node.next_review <= node.n_rows:
            reviews.append(node.next_review)
            node.next_review += max(1, node.next_review // _GROWTH_BETWEEN_REVIEWS)
        if reviews:
            node.parts = [np.concatenate(node.parts)]
        # Only reviews since the kind or column last changed have any effect, so they are made from the last backwards.
        spells: list[tuple[int, _Learning]] = []
        for size in [*reversed(reviews), None]:
            split = node if size is None else self._best_split(table, node.parts[0][:size])
            if spells and split.kind_and_column() != spells[0][1].kind_and_column():
                node.children = spells[0][1].children
                break
            spells.append((n_old if size is None else size, split))
            if split.kind == LEAF:
                break
        seen = rows[spells[-1][0] - n_old :] if spells[0][1].kind != LEAF else rows[:0]
        branches, end = np.empty(len(seen), np.intp), len(seen)
        for start, split in spells:
            part = slice(start - spells[-1][0], end)
            x, end = table.values[seen[part], split.column], part.start
            branches[part] = _branches_of(split, x)
        node.kind, node.column, node.threshold, node.missing, node.items = spells[0][1].test()
        return seen, branches

    def _best_split(self, table: Table, rows: Array) -> _Learning:
        labels = table.target[rows]
        if (labels == labels[0]).all():
            return _Learning()
        stump = self.grow(table.take(rows), 1)
        kind, column, threshold, missing = (array.item(0) for array in stump.splits[:4])
        children: list[Node] = [_Learning(counts=self.root.counts) for _ in stump.children(0)]
        return _Learning(kind, column, threshold, missing, children, tuple(stump.splits.items.tolist()))


def _branches_of(split: Node, x: Array) -> Array:
    """The branch that each value takes at one of ID3's splits."""
    if split.kind == SUBSET:
        known: Any = ~np.isin(x, split.items)
    else:
        known = x if split.kind == MULTIWAY else 0 if split.kind == IS_MISSING else x > split.threshold
    return np.where(x == x, known, split.missing).astype(np.intp)


def _rows_by_branch(rows: Array, branches: Array) -> dict[int, Array]:
    """The rows of each branch that has any, in their order."""
    sizes = np.bincount(branches)
    ordered, bounds = rows[branches.argsort(kind="stable")], offsets(sizes).tolist()
    return {branch: ordered[bounds[branch] : bounds[branch + 1]] for branch in np.flatnonzero(sizes).tolist()}
