"""The one ensemble type, for random forests, shrunk forests and boosted sums."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.errors import TreewrightError
from treewright.data.schema import Column, Kind, Schema
from treewright.model.base import Model
from treewright.model.links import Link
from treewright.model.predict.batch import Predictor
from treewright.model.tree import Tree

# Trees whose leaves are found in one pass. Each of their leaves holds this many numbers.
_NUMBERED_TOGETHER = 16


class Bagging(NamedTuple):
    """Enough to draw each tree's rows again."""

    # `Sampler.fingerprint` of the training table, to recognise it later; empty for scikit-learn's forests.
    fingerprint: str
    seeds: tuple[int, ...]
    # Rows drawn for each tree, as a share of the table's weight.
    fraction: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Forest(Model):
    """An immutable ensemble of trees: a random forest, a boosted model or a shrunk model.

    Its raw score is `base` plus the weighted sum of the scores of its `trees`. The inverse of its `link` turns that
    into probabilities or a number. A random forest has the identity link, no base, and `weights` that add up to 1. The
    weights of trees that give class probabilities are always scaled to add up to 1.
    """

    kind = "forest"

    schema: Schema
    trees: tuple[Tree, ...]
    weights: Array
    # None where the trees' rows are unknown, or were not drawn.
    bagging: Bagging | None = None
    # (outputs,), or None for 0.
    base: Array | None = None
    link: Link = Link.IDENTITY

    def __post_init__(self) -> None:
        weights, link = frozen(self.weights), Link(self.link)
        if len(weights) != len(self.trees) or not 0 < weights.sum() < math.inf or weights.min() < 0:
            raise TreewrightError("A forest needs a weight, 0 or more, for each tree, and some weight above 0.")
        if self.base is not None and np.size(self.base) != self.schema.n_outputs:
            raise TreewrightError("A forest's base needs a score for each class, or one for a regression.")
        if self.schema.is_classification and link is not Link.LOGIT:
            if self.base is not None or link is Link.LOG:
                raise TreewrightError("Classes need the logit link, or else a plain average with no base score.")
            weights = weights if _add_up_to_one(weights) else frozen(weights / weights.sum())
        object.__setattr__(self, "trees", tuple(self.trees))
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "base", None if self.base is None else frozen(self.base))
        object.__setattr__(self, "link", link)

    @classmethod
    def of(cls, trees: list[Tree] | tuple[Tree, ...], bagging: Bagging | None = None) -> "Forest":
        """The plain average of trees that share a schema."""
        return cls(trees[0].schema, tuple(trees), np.full(len(trees), 1 / len(trees)), bagging)

    def __repr__(self) -> str:
        return f"Forest(n_trees={len(self.trees)}, n_nodes={self.n_nodes})"

    @property
    def members(self) -> tuple[tuple[Tree, ...], Array]:
        return self.trees, self.weights

    @cached_property
    def is_average(self) -> bool:
        """Whether the scores are simply a weighted average of the trees' own answers."""
        plain = self.link is Link.IDENTITY and self.base is None and _add_up_to_one(self.weights)
        return plain and not any(tree.additive for tree in self.trees)

    @property
    def adds_terms(self) -> bool:
        return not self.is_average

    @property
    def n_nodes(self) -> int:
        return sum(tree.n_nodes for tree in self.trees)

    @property
    def n_leaves(self) -> int:
        """The number of leaves in all the trees."""
        return sum(tree.n_leaves for tree in self.trees)

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        return tuple(sorted({column for tree in self.trees for column in tree.used_columns}))

    @cached_property
    def _predictor(self) -> Predictor:
        gain = 1.0 if self.is_average else float(self.weights.sum())
        return Predictor(self.schema, self.trees, self.weights, self.used_columns, gain, self.base, self.link)

    def raw_scores(self, values: Array, n_jobs: int | None = None, skipped: Array | None = None) -> Array:
        """`scores` before the inverse link."""
        return self._predictor.raw_scores(values, n_jobs, skipped)

    def scores(self, values: Array, n_jobs: int | None = None, skipped: Array | None = None) -> Array:
        """`skipped`, as (trees, rows), flags an average's votes to leave out. A row with no vote left scores 0."""
        return self._predictor.scores(values, n_jobs, skipped)

    def answers(self, values: Array, n_jobs: int | None = None) -> Array:
        if self.schema.is_classification and not self.schema.costs:
            return self._predictor.winners(values, n_jobs)
        return super().answers(values, n_jobs)

    def segments_of(self, values: Array, n_jobs: int | None = None) -> Array:
        numbers = np.empty((len(values), len(self.trees)), np.int64, order="F")
        for start, predictor in zip(range(0, len(self.trees), _NUMBERED_TOGETHER), self._numberers, strict=True):
            numbers[:, start : start + _NUMBERED_TOGETHER] = np.rint(predictor.raw_scores(values, n_jobs))
        return numbers

    @cached_property
    def _numberers(self) -> list[Predictor]:
        starts = range(0, len(self.trees), _NUMBERED_TOGETHER)
        return [_numberer(self.trees[start : start + _NUMBERED_TOGETHER]) for start in starts]

    def answer_one(self, values: Array) -> int | float:
        predictor = self._predictor
        return super().answer_one(values) if predictor.spreads or self.schema.costs else predictor.one_row(values)


def _numberer(trees: tuple[Tree, ...]) -> Predictor:
    """A sum in which each tree adds its leaf's number to an output of its own, so that rows are read once for all."""
    outputs = Column("tree", Kind.CATEGORY, tuple(range(len(trees))))
    schema, terms = replace(trees[0].schema, target=outputs, costs=()), []
    for own, tree in zip(np.eye(len(trees)), trees, strict=True):
        leaves = tree.numbered.leaves.with_values(np.outer(tree.segment[tree.is_leaf], own))
        terms.append(Tree(schema, tree.numbered.splits, leaves, additive=True))
    used = tuple(sorted({column for tree in trees for column in tree.used_columns}))
    return Predictor(schema, terms, np.ones(len(trees)), used, gain=len(trees))


def _add_up_to_one(weights: Array) -> bool:
    return abs(weights.sum() - 1) < 1e-12
