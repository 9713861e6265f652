"""A binned table and its loss, as the stages of a boosted fit share them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.evidence import Evidence
from treewright.data.resampling import Fold
from treewright.data.table import Table
from treewright.growth.gradient.binning import Binned, Binning, index_rows
from treewright.growth.gradient.losses import Loss
from treewright.growth.gradient.small_sum import TreeLimits

Advance: TypeAlias = Callable[[float], None]

_N_FOLDS = 4
_LARGE_TABLE = 30_000


@dataclass(frozen=True, eq=False)
class Task:
    table: Table
    scale: float  # the user's weights over the table's
    binnings: list[Binning]
    data: Binned
    loss: Loss
    factors: Array  # each row's class weight
    limits: TreeLimits
    seed: int
    n_jobs: int | None

    @property
    def weights(self) -> Array:
        return self.table.weights * self.factors

    @property
    def shown(self) -> Table:
        """The table with the weights that leaves show."""
        return replace(self.table, weights=self.table.weights * self.scale)

    def is_large(self, n_rows: int) -> bool:
        """Whether one fold is enough to judge by. With many classes, each row tells more and costs more."""
        return n_rows * math.sqrt(self.loss.width) >= _LARGE_TABLE

    def binned(self, rows: Array) -> Binned:
        return index_rows(self.binnings, self.data.codes.take(rows, axis=1))

    def folds(self, evidence: Evidence) -> list[Fold]:
        """With class weights. There are none if there is only one row, or one group."""
        if evidence.n_units < 2:
            return []
        folds = evidence.folds(_N_FOLDS, self.seed)
        chosen = folds.last(1) if self.is_large(evidence.n_units) else folds
        return [Fold(fold.train * self.factors, fold.test * self.factors) for fold in chosen]

    def held_out_losses(self, fold: Fold, raw: Array) -> Array:
        """The weighted loss of each of the fold's test rows, given their raw scores."""
        rows = np.flatnonzero(fold.test)
        return self.loss.deviance(self.table.target[rows], raw) * fold.test[rows]


def part_of(advance: Advance, share: float) -> Advance:
    """For a stage that is this share of the work."""
    return lambda part: advance(share * part)
