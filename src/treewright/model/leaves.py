"""What a tree records about its leaves."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright.data.table import Table
from treewright.model.class_matrix import ClassMatrix

Matrix: TypeAlias = Array | ClassMatrix


def _as_matrix(given: Matrix) -> ClassMatrix:
    return given if isinstance(given, ClassMatrix) else ClassMatrix(given)


class LeafStatistics:
    """Immutable figures for each leaf, in node order.

    `counts` is (leaves, outputs): training rows of each class, without class weights. A regression has one column,
    and so has a term of a boosted sum.
    `values` is (leaves, outputs): a regression's answers, a boosted sum's terms, or probabilities where they are not
    simply the class shares.
    `variance` is (leaves,): that of a regression's target.
    `means` is (leaves,): the target's plain mean, which `values` is not once it is shrunk or aims at a quantile.
    `quantiles` is (leaves, 2): the range that `leaf_ranges` finds for the target, or NaN where rows are too few.
    """

    __slots__ = ("count_matrix", "means", "quantiles", "value_matrix", "variance")

    def __init__(
        self,
        counts: Matrix,
        values: Matrix | None = None,
        variance: Array | None = None,
        means: Array | None = None,
        quantiles: Array | None = None,
    ) -> None:
        self.count_matrix = _as_matrix(counts)
        self.value_matrix = None if values is None else _as_matrix(values)
        self.variance = None if variance is None else frozen(variance)
        self.means = None if means is None else frozen(means)
        self.quantiles = None if quantiles is None else frozen(quantiles)

    @property
    def _of_target(self) -> tuple[Array | None, Array | None, Array | None]:
        """The optional figures of a regression's target, in the constructor's order."""
        return self.variance, self.means, self.quantiles

    @classmethod
    def of_rows(cls, table: Table, rows: Array, leaves: Array, weights: Array, n_leaves: int) -> "LeafStatistics":
        """Row `rows[i]` brings `weights[i]` to leaf `leaves[i]`. Rows of a class that the schema lacks are left out."""
        target = table.target[rows]
        if table.schema.is_classification:
            shape = (n_leaves, table.schema.n_outputs)
            return cls(ClassMatrix.of_entries(leaves, np.maximum(target, 0), weights * (target >= 0), shape))
        counts = np.bincount(leaves, weights, n_leaves)
        shares = weights / np.where(counts > 0, counts, 1)[leaves]
        means = np.bincount(leaves, shares * target, n_leaves)
        variance = np.bincount(leaves, shares * (target - means[leaves]) ** 2, n_leaves)
        return cls(counts[:, np.newaxis], means[:, np.newaxis], variance)

    @classmethod
    def join(cls, parts: Sequence["LeafStatistics"]) -> "LeafStatistics":
        """End to end. A figure that some part lacks is left out."""
        values = [part.value_matrix for part in parts if part.value_matrix is not None]
        figures = zip(*(part._of_target for part in parts), strict=True)
        return cls(
            ClassMatrix.stack([part.count_matrix for part in parts]),
            ClassMatrix.stack(values) if len(values) == len(parts) else None,
            *(None if any(one is None for one in figure) else np.concatenate(figure) for figure in figures),
        )

    def __reduce__(self) -> tuple[object, ...]:
        return LeafStatistics, (self.count_matrix, self.value_matrix, *self._of_target)

    def __len__(self) -> int:
        return len(self.count_matrix)

    @property
    def counts(self) -> Array:
        return self.count_matrix.dense()

    @property
    def values(self) -> Array | None:
        return None if self.value_matrix is None else self.value_matrix.dense()

    @property
    def totals(self) -> Array:
        """The training rows in each leaf."""
        return self.count_matrix.totals()

    def take(self, leaves: Array | slice) -> "LeafStatistics":
        return LeafStatistics(
            self.count_matrix.take(leaves),
            None if self.value_matrix is None else self.value_matrix.take(leaves),
            *(None if figure is None else figure[leaves] for figure in self._of_target),
        )

    def with_counts(self, counts: Matrix) -> "LeafStatistics":
        return LeafStatistics(counts, self.value_matrix, *self._of_target)

    def with_values(self, values: Matrix | None) -> "LeafStatistics":
        return LeafStatistics(self.count_matrix, values, *self._of_target)

    def scaled(self, factor: float) -> "LeafStatistics":
        """As if every row had weighed so many times as much."""
        return self.with_counts(self.count_matrix.times(np.full(self.count_matrix.width, factor)))
