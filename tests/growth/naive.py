"""A split search that tries everything, as the twin of the kernels."""

from itertools import combinations

import numpy as np

from treewright.data.schema import Column, Kind, Schema
from treewright.data.table import Table


def drawn_table(rng, n_rows, n_classes, weighted=True, missing=True):
    """Numbers with and without ties, and categories, with a target that depends on them weakly."""
    sizes = [0, 0, 0, int(rng.integers(2, 7)), 0]
    values = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(0, 6, n_rows),
            np.round(rng.exponential(size=n_rows), 2),
            rng.integers(0, sizes[3], n_rows),
            rng.integers(0, 3 * n_rows, n_rows),
        ]
    )
    signal = rng.choice([0, 0.3, 2]) * (np.sin(3 * values[:, 0]) + values[:, 3] % 2) + rng.normal(size=n_rows)
    if missing:
        values[rng.random(values.shape) < rng.choice([0, 0.05, 0.4], 5)] = np.nan
    edges = np.quantile(signal, np.sort(rng.random(max(n_classes - 1, 0))))
    columns = [
        Column(f"x{index}", Kind.CATEGORY if size else Kind.NUMBER, tuple("abcdef"[:size]))
        for index, size in enumerate(sizes)
    ]
    target = Column("y", Kind.CATEGORY if n_classes else Kind.NUMBER, tuple(range(n_classes)))
    weights = [np.ones(n_rows), rng.integers(1, 5, n_rows) * 1.0, 1 + rng.exponential(size=n_rows)]
    labels = np.searchsorted(edges, signal).astype(np.int32) if n_classes else signal
    return Table(Schema(tuple(columns), target), values, labels, weights[rng.integers(3) if weighted else 0])


def impurity(table, members, criterion):
    """Impurity times weight, for each row of the boolean array `members`."""
    weights = members * table.learning_weights
    total = weights.sum(axis=1)
    if not table.schema.is_classification:
        return weights @ table.target**2 - (weights @ table.target) ** 2 / total
    shares = weights @ np.eye(table.schema.n_outputs)[table.target] / total[:, None]
    if criterion == "gini":
        return total * (1 - (shares**2).sum(axis=1))
    return -total * (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)


def best_gains(table, criterion, min_leaf=0):
    """Each column's highest gain over every two-way split and route for missing values."""
    gains = []
    for x, column in zip(table.values.T, table.schema.columns, strict=True):
        missing, seen = np.isnan(x), np.unique(x[~np.isnan(x)])
        sides = [x <= value for value in seen]
        if column.is_nominal:
            sides = [np.isin(x, group) for size in range(1, len(seen) + 1) for group in combinations(seen, size)]
        left = np.array(sides + [side | missing for side in sides], bool).reshape(-1, len(x))
        left = left[np.minimum(left @ table.weights, ~left @ table.weights) >= max(min_leaf, 1e-9)]
        after = impurity(table, left, criterion) + impurity(table, ~left, criterion)
        gains.append(impurity(table, np.ones((1, len(x))), criterion)[0] - after.min(initial=np.inf))
    return np.array(gains)
