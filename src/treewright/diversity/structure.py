"""Structural diversity: how many node operations turn one tree into another."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import checkpoint, thread_map
from treewright.diversity.edit_distance import Skeleton, best_scores, labels_of, lay_row, skeleton_of
from treewright.importers.any_model import as_forest
from treewright.learners.base import whole
from treewright.model.forest import Forest

# About a minute, and a few seconds, on two cores.
MOST_STEPS, QUICK_STEPS = 1e11, 5e9
MOST_TREES = 5_000
# In one tree. These keep the table of scores and the saved rows near 500 MB each, and the scores exact in float32.
_MOST_TESTS, _MOST_SAVED, _LONGEST_ROW = 12_000, 100_000_000, 8_000_000
# Small trees are matched several at a time, in a row about this long.
_ROW_LENGTH = 1024


@dataclass(frozen=True, eq=False)
class StructuralDiversity:
    # The mean distance between two trees, over the largest.
    tmd: float
    distances: Array
    # Only tests above this depth were compared. None where the trees were compared whole.
    max_depth: int | None


def tree_distances(
    forest: Any, max_depth: int | None = None, *, max_steps: float = MOST_STEPS, n_jobs: int | None = None
) -> Array:
    """Compute the tree matching distance between each pair of trees, as a square array.

    The distance is the fewest insertions, deletions and changes of column that turn one tree into the other. Leaves and
    thresholds are ignored. With `max_depth`, only the tests above that depth are compared. If the work would exceed
    `max_steps`, it is refused at once with a message that names a depth that fits.
    """
    if max_depth is not None and not whole(1).test(max_depth):
        raise TreewrightError(f"max_depth must be {whole(1).description}, not {max_depth!r}.")
    skeletons = _Skeletons(as_forest(forest))
    depth = skeletons.depth if max_depth is None else min(max_depth, skeletons.depth)
    cut = skeletons.cut(depth)
    if _steps(cut) > max_steps:
        raise TreewrightError(
            f"These trees are too large to match down to depth {depth}."
            f" Compare their tops, with max_depth={skeletons.deepest(max_steps)} or less."
        )
    return _distances(cut, n_jobs)


def structural_diversity(
    forest: Any, max_depth: int | Literal["auto"] | None = "auto", *, n_jobs: int | None = None
) -> StructuralDiversity:
    """Compute the distances between a forest's trees, and their tree matching diversity.

    By default the trees are compared down to the greatest depth that takes a few seconds.
    """
    forest = as_forest(forest)
    skeletons = _Skeletons(forest)
    depth = max(skeletons.deepest(QUICK_STEPS), 1) if max_depth == "auto" else max_depth
    distances = tree_distances(forest, depth, n_jobs=n_jobs)
    capped = depth is not None and depth < skeletons.depth
    return StructuralDiversity(tree_matching_diversity(distances), distances, depth if capped else None)


def tree_matching_diversity(distances: Array, scale: float | None = None) -> float:
    """Compute the tree matching diversity (TMD): the mean distance between two trees, divided by the largest.

    To compare ensembles drawn from one pool, pass the pool's largest distance as the `scale` of each.
    """
    distances = np.asarray(distances)
    n_members, total = len(distances), float(distances.sum())
    return total / (n_members * (n_members - 1)) / float(scale or distances.max()) if total else 0.0


def check_pairs(n_trees: int) -> None:
    if n_trees > MOST_TREES:
        raise TreewrightError(
            f"At most {MOST_TREES:,} trees can be compared in pairs. Use Forest.of(forest.trees[:n])."
        )


class _Skeletons:
    def __init__(self, forest: Forest) -> None:
        check_pairs(len(forest.trees))
        known: dict[tuple[int, ...], int] = {}
        self.members = [(tree, labels_of(tree, known)) for tree in forest.trees]
        self.depth = max(tree.depth for tree in forest.trees)

    def cut(self, depth: int) -> list[list[Skeleton]]:
        """Each tree's skeleton, plain and mirrored."""
        pairs = []
        for tree, labels in self.members:
            checkpoint()
            pairs.append([skeleton_of(tree, labels, depth, mirrored) for mirrored in (False, True)])
        return pairs

    def deepest(self, max_steps: float) -> int:
        # Shallow cuts are cheap to try, so the bound is found by doubling.
        bound = 4
        while bound < self.depth and _steps(self.cut(bound)) <= max_steps:
            bound *= 2
        depths = range(1, min(bound, self.depth) + 1)
        return bisect_right(depths, max_steps, key=lambda depth: _steps(self.cut(depth)))


def _lengths(skeletons: list[list[Skeleton]]) -> Array:
    lengths = np.array([[skeleton.n_steps for skeleton in pair] for pair in skeletons], float)
    return np.where(lengths > _LONGEST_ROW, np.inf, lengths)


def _steps(skeletons: list[list[Skeleton]]) -> float:
    steps = _lengths(skeletons)
    levels = np.array([[skeleton.level.max() + 1 for skeleton in pair] for pair in skeletons])
    too_large = max(len(pair[0].size) for pair in skeletons) - 1 > _MOST_TESTS
    if too_large or (steps.max(axis=0) * levels.max(axis=0)).min() > _MOST_SAVED:
        return np.inf
    return sum(float((steps[:index] * own).min(axis=1).sum()) for index, own in enumerate(steps))


def _distances(skeletons: list[list[Skeleton]], n_jobs: int | None) -> Array:
    steps = _lengths(skeletons)
    sizes = np.array([len(pair[0].size) - 1 for pair in skeletons])
    shared = np.zeros((len(sizes), len(sizes)), np.int64)
    blocks, length = [[0]], steps[0].min()
    for index in range(1, len(sizes)):
        length += steps[index].min()
        if length > _ROW_LENGTH:
            blocks.append([])
            length = steps[index].min()
        blocks[-1].append(index)

    def match_earlier_trees(block: list[int]) -> None:
        row = cache(lambda side: lay_row([skeletons[index][side] for index in block]))
        roots, block_steps = (sizes[block] + 1).cumsum() - 1, steps[block].sum(axis=0)
        for index in range(block[-1]):
            side = int((steps[index] * block_steps).argmin())
            shared[index, block] = best_scores(skeletons[index][side], row(side))[roots]
            advance(len(block))

    with progress("Matching trees", sum(block[-1] * len(block) for block in blocks)) as advance:
        thread_map(match_earlier_trees, blocks[::-1], n_jobs)
    upper = np.triu(sizes[:, np.newaxis] + sizes - shared, 1)
    return upper + upper.T
