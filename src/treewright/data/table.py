"""The encoded table that every learner reads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.schema import Schema


@dataclass(frozen=True, eq=False)
class Table:
    schema: Schema
    # (rows, columns) of float64 or float32 in any layout, encoded as `Kind` says. May be the user's own memory.
    values: Array
    # int32 positions in `schema.classes`, or float64 for a regression. Never missing.
    target: Array
    # Positive float64. A row of weight 5 is five rows.
    weights: Array
    # One factor for each class. Learners use it; the counts that models show leave it out.
    class_weight: Array | None = None
    # Input rows left out because they had no target.
    n_unlabelled: int = 0

    def __len__(self) -> int:
        return len(self.target)

    @property
    def learning_weights(self) -> Array:
        """Row weights times class weights."""
        return self.weights if self.class_weight is None else self.weights * self.class_weight[self.target]

    def take(self, rows: Array) -> Self:
        """Some rows, by index or mask, under the same schema."""
        return replace(self, values=self.values[rows], target=self.target[rows], weights=self.weights[rows])

    def class_totals(self) -> Array:
        return np.bincount(self.target, self.weights, self.schema.n_outputs)
