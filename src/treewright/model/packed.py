"""Scores for trees and forests."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from treewright._runtime.arrays import Array
from treewright.model.base import Model
from treewright.model.routing import arrivals

if TYPE_CHECKING:
    from treewright.model.tree import Tree


class PackedModel(Model):
    """A model whose scores are a weighted sum over trees."""

    @property
    @abstractmethod
    def members(self) -> tuple[tuple["Tree", ...], Array]:
        """The trees and their weights."""

    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        scores = np.zeros((len(values), self.schema.n_outputs))
        for tree, weight in zip(*self.members, strict=True):
            rows, leaves, shares = arrivals(tree, values)
            if tree.spreads:
                np.add.at(scores, rows, tree.value[leaves] * (weight * shares)[:, np.newaxis])
            else:
                scores += tree.value[leaves] * weight
        return scores
