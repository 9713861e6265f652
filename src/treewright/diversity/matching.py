"""Zhang and Shasha's ordered tree edit distance between skeletons: trees without their leaves.

The kernel maximises a score instead: 2 for each pair of matched nodes with one label, 1 for any other pair. The
distance is the two sizes less that score. A keyroot is a node that is not a first child. The usual algorithm fills a
small table for each pair of keyroots. Here all of one side's tables lie end to end, as one long row with no branches.
"""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets, run_indices
from treewright._runtime.jit import kernel, unsigned
from treewright._runtime.threads import checkpoint
from treewright.model.splits import HYPERPLANE, LEAF
from treewright.model.tree import Tree

_STEPS_IN_A_CALL = 100_000_000


class Skeleton(NamedTuple):
    """Inner nodes in post-order."""

    label: Array
    size: Array  # of the node's subtree
    level: Array  # how many keyroots it has above it, itself included
    keyroots: Array

    @property
    def n_steps(self) -> int:
        """Matching two skeletons takes the product of their steps."""
        return int(self.size[self.keyroots].sum()) + len(self.keyroots)


class Row(NamedTuple):
    """The keyroots' subtrees of several skeletons, end to end. Each starts with a place for the empty forest."""

    label: Array
    node: Array
    # The place just before the node's subtree.
    before: Array
    on_path: Array  # whether the node is a first descendant of its keyroot
    # Each subtree's scores are raised above all earlier ones, so one running maximum serves the whole row.
    floor: Array


def labels_of(tree: Tree, known: dict[tuple[int, ...], int]) -> Array:
    """Each node's column. Hyperplanes over the same columns share a label, which is entered in `known`."""
    splits, labels = tree.splits, tree.splits.column.astype(np.int64)
    for node in np.flatnonzero(splits.kind == HYPERPLANE):
        columns = tuple(sorted(splits.items[splits.first_item[node] : splits.first_item[node + 1]].tolist()))
        labels[node] = columns[0] if len(columns) == 1 else known.setdefault(columns, -1 - len(known))
    return labels


def skeleton_of(tree: Tree, labels: Array, max_depth: int, mirrored: bool) -> Skeleton:
    """The tests above `max_depth`. Mirroring both of two trees keeps their distance, but changes its cost."""
    end = tree.levels[min(max_depth, tree.depth)].start
    inner = np.flatnonzero(tree.splits.kind[:end] != LEAF)
    size, level, place, is_keyroot = np.empty((4, len(inner)), np.int64)
    _number_nodes(frozen(inner.searchsorted(tree.parent[inner]), np.int64), mirrored, size, level, place, is_keyroot)
    order = np.empty_like(place)
    order[place] = np.arange(len(place))
    fields = labels[inner][order], size[order], level[order], np.flatnonzero(is_keyroot[order])
    return Skeleton(*(frozen(field, np.int64) for field in fields))


@kernel
def _number_nodes(parent: Array, mirrored: bool, size: Array, level: Array, place: Array, is_keyroot: Array) -> None:
    n_nodes, taken = len(parent), 0
    for node in range(n_nodes):
        size[node] = 1
    for node in range(n_nodes - 1, 0, -1):
        size[parent[node]] += size[node]
    for node in range(n_nodes):
        above = parent[node]
        if node == 0:
            place[0], level[0], is_keyroot[0] = size[0] - 1, 0, 1
            continue
        if node == 1 or parent[node - 1] != above:
            taken = 0
        earlier = size[above] - 1 - taken - size[node] if mirrored else taken
        place[node] = place[above] - size[above] + earlier + size[node]
        is_keyroot[node] = 1 if earlier else 0
        level[node] = level[above] + is_keyroot[node]
        taken += size[node]


def lay_row(skeletons: list[Skeleton]) -> Row:
    starts = offsets([len(skeleton.size) for skeleton in skeletons])
    label, size = (np.concatenate([skeleton[field] for skeleton in skeletons] + [[0]]) for field in (0, 1))
    keyroots = np.concatenate([skeleton.keyroots + start for skeleton, start in zip(skeletons, starts, strict=False)])
    lengths = size[keyroots] + 1
    empty = offsets(lengths)[:-1]
    node = run_indices(keyroots - size[keyroots], lengths)
    node[empty] = starts[-1]
    before, own_empty = np.arange(len(node)) - size[node], np.repeat(empty, lengths)
    on_path = (before == own_empty) & (size[node] > 0)
    node, before = frozen(node, np.uint32), frozen(before, np.uint32)
    return Row(frozen(label, np.int64), node, before, frozen(on_path, np.uint8), frozen(2 * own_empty, np.int32))


def best_scores(skeleton: Skeleton, row: Row) -> Array:
    """The best score of the skeleton against the subtree at each of the row's nodes."""
    scores = np.zeros((max(len(skeleton.size), 1), len(row.label)), np.uint16)
    current = np.empty(len(row.node), np.int32)
    saved = np.empty((skeleton.level.max(initial=0) + 1) * len(current), np.int32)
    keyroot = done = 0
    while keyroot < len(skeleton.keyroots):
        checkpoint()
        n_passes = 1 + _STEPS_IN_A_CALL // max(len(current), 1)
        keyroot, done = _match(skeleton, row, scores.reshape(-1), current, saved, keyroot, done, n_passes)
    return scores[-1]


@kernel
def _match(
    skeleton: Skeleton, row: Row, scores: Array, current: Array, saved: Array, keyroot: int, done: int, n_passes: int
) -> tuple[int, int]:
    """Go on from `done` nodes into a keyroot's subtree, one pass along the row for each node."""
    length, nodes, before = len(current), row.node, row.before
    while keyroot < len(skeleton.keyroots) and n_passes:
        root = skeleton.keyroots[keyroot]
        node = root - skeleton.size[root] + 1 + done
        subtrees = scores[node * len(row.label) :]
        # The row as it was before the node's subtree. Subtrees of one level never overlap, so they share a place.
        earlier = saved[skeleton.level[node] * length :]
        if done == 0:
            for place in range(length):
                current[place] = row.floor[place]
        if skeleton.size[node] == 1:
            for place in range(length):
                earlier[place] = current[place]
        best = diagonal = 0
        if skeleton.level[node] != skeleton.level[root]:
            for place in range(length):
                best = max(best, max(current[place], earlier[before[place]] + subtrees[nodes[place]]))
                current[place] = best
        else:
            label = skeleton.label[node]
            for place in range(length):
                above, other, floor = current[place], unsigned(nodes[place]), row.floor[place]
                paired, apart = diagonal + 1 + (row.label[other] == label), floor + subtrees[other]
                best = max(best, max(above, paired if row.on_path[place] else apart))
                if row.on_path[place]:
                    subtrees[other] = best - floor
                current[place], diagonal = best, above
        keyroot, done = (keyroot + 1, 0) if node == root else (keyroot, done + 1)
        n_passes -= 1
    return keyroot, done
