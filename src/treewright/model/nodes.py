"""Trees as linked Python objects, for code that builds or edits one node at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Schema
from treewright.model.splits import LEAF, make_splits
from treewright.model.tree import Tree


@dataclass(eq=False, slots=True)
class Node:
    """One node, in the terms of `Splits`. Only leaves need `counts`, `value` and `variance`."""

    kind: int = LEAF
    column: int = 0
    threshold: float = 0.0
    missing: int = 0
    children: list["Node"] = field(default_factory=list, repr=False)
    items: Sequence[int] = ()
    coefficients: Sequence[float] = ()
    counts: Sequence[float] | Array = ()
    value: Sequence[float] | Array | None = None
    variance: float = 0.0


def tree_from_nodes(schema: Schema, root: Node, class_weight: Array | None = None) -> Tree:
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children)
    leaves = [node for node in nodes if not node.children]
    splits = make_splits(
        [node.kind for node in nodes],
        [node.column for node in nodes],
        [node.threshold for node in nodes],
        [node.missing for node in nodes],
        [len(node.children) for node in nodes],
        [len(node.items) for node in nodes],
        [item for node in nodes for item in node.items],
        [factor for node in nodes for factor in node.coefficients or [0.0] * len(node.items)],
    )
    return Tree(
        schema,
        splits,
        np.array([leaf.counts for leaf in leaves]),
        None if leaves[0].value is None else np.array([leaf.value for leaf in leaves]),
        None if schema.is_classification else np.array([leaf.variance for leaf in leaves]),
        class_weight,
    )


def node_of(tree: Tree, number: int) -> Node:
    """One node's test, without its children."""
    splits = tree.splits
    part = slice(splits.first_item[number], splits.first_item[number + 1])
    kind, column, threshold, missing = (array.item(number) for array in splits[:4])
    return Node(kind, column, threshold, missing, [], splits.items[part].tolist(), splits.coefficients[part].tolist())


def nodes_of(tree: Tree) -> list[Node]:
    """The tree's nodes, linked, with the root first."""
    nodes = [Node() if leaf else node_of(tree, number) for number, leaf in enumerate(tree.is_leaf.tolist())]
    for node, (start, end) in zip(nodes, pairwise(tree.splits.first_child.tolist()), strict=True):
        node.children = nodes[start:end]
    for index, leaf in enumerate(node for node in nodes if not node.children):
        leaf.counts = tree.leaf_counts[index]
        leaf.value = None if tree.leaf_values is None else tree.leaf_values[index]
        leaf.variance = 0.0 if tree.leaf_variance is None else tree.leaf_variance[index]
    return nodes
