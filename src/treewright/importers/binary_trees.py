"""Trees as other libraries number them, put in our order, and sums of them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, offsets
from treewright._runtime.threads import checkpoint
from treewright.data.schema import Column, Schema
from treewright.importers.refusal import Refusal
from treewright.model.class_matrix import ClassMatrix
from treewright.model.forest import Forest
from treewright.model.leaves import LeafStatistics
from treewright.model.links import Link
from treewright.model.splits import IS_MISSING, SPREAD, SUBSET, THRESHOLD, Splits, make_splits
from treewright.model.storage.records import demand
from treewright.model.tree import Tree


class BinaryTree(NamedTuple):
    """Node 0 is the root, and the others stand in any order. Some may be out of reach."""

    children: Array  # (nodes, 2); a leaf's first is negative
    column: Array
    threshold: Array  # a number takes branch 0 if it is at most this. Infinities send every number one way
    missing: Array  # the branch of a missing value
    subsets: dict[int, Array]  # for each node that tests a nominal column, the sorted codes that take branch 0


class Term(NamedTuple):
    """One tree of a boosted sum."""

    tree: BinaryTree
    values: Array  # (nodes,), added to `output`; or (nodes, outputs), added to them all
    cover: Array  # (nodes,): the rows, or the hessian, by which the source weighs a branch
    output: int = 0


def widen(thresholds: Array) -> Array:
    """The largest float64 whose float32 rounding is at most each threshold. Infinities stay as they are."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        widest = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(np.isfinite(middle), widest, middle)


def widen_below(thresholds: Array) -> Array:
    """The largest float64 whose float32 rounding is less than each threshold's."""
    with np.errstate(over="ignore"):
        return widen(np.nextafter(thresholds.astype(np.float32), np.float32(-np.inf)))


def codes_in_bitset(words: Array) -> Array:
    """The positions of the set bits, counted from the lowest of the first 32-bit word."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def splits_of(columns: Sequence[Column], tree: BinaryTree) -> tuple[Splits, Array]:
    """The splits, without tests that send every row one way, and the source's node for each leaf."""
    return _splits_of_each(columns, tree, np.zeros(1, np.int64))[0]


def _splits_of_each(columns: Sequence[Column], tree: BinaryTree, roots: Array) -> list[tuple[Splits, Array]]:
    """`splits_of` for trees that stand end to end, each starting at its root."""
    inner = tree.children[:, 0] >= 0
    kind = np.where(np.isfinite(tree.threshold), THRESHOLD, IS_MISSING)
    swapped, subsets = tree.threshold == -np.inf, {}
    for node, codes in tree.subsets.items():
        subsets[node], swapped[node] = _named_side(columns[tree.column[node]], codes)
        kind[node] = SUBSET if len(subsets[node]) else IS_MISSING
    children, missing, swaps = tree.children.copy(), tree.missing.copy(), np.flatnonzero(swapped)
    children[swaps] = children[swaps, ::-1]
    missing[swaps] = np.where(missing[swaps] == SPREAD, SPREAD, 1 - missing[swaps])

    idle = inner & (kind == IS_MISSING) & (missing != 1)
    stand_ins = np.where(idle, children[:, 0], np.arange(len(inner)))
    for _ in range(int(idle.sum()).bit_length()):
        stand_ins = stand_ins[stand_ins]
    # With two children to a node, this takes a third of the time of the general `breadth_first`.
    children, levels = stand_ins.take(children, mode="clip"), [stand_ins[roots]]
    while len(level := levels[-1]):
        levels.append(children.take(level[inner[level]], axis=0).reshape(-1))
    order = np.concatenate(levels)
    owners = roots.searchsorted(order, "right") - 1
    order = order[owners.argsort(kind="stable")]

    inner, kind = inner[order], (kind * inner)[order]
    listed, n_items = [subsets[node] for node in order[kind == SUBSET].tolist()], np.zeros(len(order), np.int32)
    n_items[kind == SUBSET] = list(map(len, listed))
    tests = tree.column[order] * inner, np.where(kind == THRESHOLD, tree.threshold[order], 0.0), missing[order] * inner
    nodes, items, first_item = (
        (kind, *tests, 2 * inner, n_items),
        np.concatenate([order[:0], *listed]),
        offsets(n_items),
    )
    made = []
    for start, end in pairwise(offsets(np.bincount(owners)).tolist()):
        own = (*(array[start:end] for array in nodes), items[first_item[start] : first_item[end]])
        made.append((make_splits(*own), order[start:end][~inner[start:end]]))
    return made


def _named_side(column: Column, codes: Array) -> tuple[Array, bool]:
    """The categories to list, and whether the branches swap. None are listed where they all take branch 0."""
    size = len(column.categories)
    if len(codes) in (0, size):
        return codes[:0], not len(codes)
    if codes[-1] == size - 1 if column.has_other else 2 * len(codes) > size:
        return np.flatnonzero(np.bincount(codes, minlength=size) == 0), True
    return codes, False


def _end_to_end(trees: Sequence[BinaryTree]) -> tuple[BinaryTree, Array]:
    """Many small trees are quicker to check and order together. Returns them as one, and each root."""
    sizes = np.array([len(tree.children) for tree in trees])
    roots, subsets = offsets(sizes)[:-1], {}
    for tree, size, root in zip(trees, sizes.tolist(), roots.tolist(), strict=True):
        same_sizes = tree.column.shape == tree.threshold.shape == tree.missing.shape == (size,)
        demand(size and same_sizes and tree.children.shape == (size, 2), "a tree's arrays differ in length")
        demand(all(0 <= node < size for node in tree.subsets), "categories are listed for a node that is no split")
        subsets.update({root + node: codes for node, codes in tree.subsets.items()})
    children, column, threshold, missing = map(np.concatenate, zip(*(tree[:4] for tree in trees), strict=True))
    inner = children[:, :1] >= 0
    in_tree = (children > 0) & (children < sizes.repeat(sizes)[:, np.newaxis])
    demand((in_tree | ~inner).all(), "its nodes do not form a tree")
    children = np.where(inner, children + roots.repeat(sizes)[:, np.newaxis], -1)
    return BinaryTree(children, column, threshold, missing, subsets), roots


def _check(columns: Sequence[Column], tree: BinaryTree) -> None:
    """Kernels check no bounds, so this does."""
    inner = tree.children[:, 0] >= 0
    below, tested = tree.children[inner].reshape(-1), tree.column[inner]
    # No node has two parents and no root has one, so the way down from a root has no loop.
    demand(np.bincount(below).max(initial=0) <= 1, "its nodes do not form a tree")
    demand(((tested >= 0) & (tested < len(columns))).all(), "a split names a column that does not exist")
    demand((np.abs(tree.missing[inner]) <= 1).all(), "a split sends missing values nowhere")
    numeric = inner.copy()
    for node, codes in tree.subsets.items():
        demand(inner[node], "categories are listed for a node that is no split")
        size, numeric[node] = len(columns[tree.column[node]].categories), False
        demand(not len(codes) or 0 <= codes[0] <= codes[-1] < size, "a split names a category that does not exist")
    demand(not np.isnan(tree.threshold[numeric]).any(), "a threshold is not a number")
    cut = np.unique(tree.column[numeric & np.isfinite(tree.threshold)])
    demand(not any(columns[index].is_nominal for index in cut), "a threshold is set on a column of categories")


def boosted_sum(schema: Schema, terms: Sequence[Term], base: Array, link: Link) -> Forest:
    """The terms may come from a file, and are checked.

    Where there are two classes and `base` has one score, it and every term are the second class's.
    """
    if not terms:
        raise Refusal("it has no trees", "Fit it for at least one round")
    if schema.is_classification and schema.n_outputs == 1:
        raise Refusal("it was fitted on one class", "Fit it on two or more")
    first = schema.n_outputs - len(base)
    demand(first == 0 or (first, len(base)) == (1, 1), "its scores do not suit its classes")
    demand(np.isfinite(base).all(), "its base score is out of range")
    trees, (joined, roots) = [], _end_to_end([term.tree for term in terms])
    _check(schema.columns, joined)
    for term, root, (splits, ends) in zip(terms, roots, _splits_of_each(schema.columns, joined, roots), strict=True):
        checkpoint()
        leaves = ends - root
        demand(len(term.values) == len(term.cover) == len(term.tree.children), "a tree's arrays differ in length")
        values, cover, shape = term.values[leaves], term.cover[leaves], (len(leaves), schema.n_outputs)
        demand(np.isfinite(values).all() and np.isfinite(cover).all(), "a leaf is not a number")
        demand(0 <= term.output < len(base) and values.shape in (shape, shape[:1]), "a tree adds to no class")
        places = np.arange(len(leaves)), np.full(len(leaves), first + term.output)
        matrix = ClassMatrix.of_entries(*places, values, shape) if values.ndim == 1 else ClassMatrix(values)
        figures = LeafStatistics(np.maximum(cover, 0)[:, np.newaxis], matrix)
        trees.append(Tree(schema, splits, figures, additive=True))
    base = np.append(np.zeros(first), base)
    return Forest(schema, tuple(trees), np.ones(len(trees)), base=base if base.any() else None, link=link)
