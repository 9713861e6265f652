"""Columns cut into a few bins: of equal counts for boosting, or finest where a forest splits most."""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets
from treewright._runtime.jit import kernel
from treewright._runtime.threads import thread_map
from treewright.data.schema import Column
from treewright.data.table import Table
from treewright.growth.thresholds import rounding_of, short_thresholds
from treewright.model.forest import Forest
from treewright.model.splits import THRESHOLD

MOST_BINS = 256
_NODES_TO_CONSULT = 50_000
_ROWS_TO_CONSULT = 20_000
_BLOCK_CELLS = 1 << 15
_LEAST_CELLS_FOR_THREADS = 200_000
# A table is sparse if at most this share of its cells is outside their columns' commonest bins.
_SPARSE_SHARE, _ROWS_TO_JUDGE_SPARSITY = 0.3, 256


class Binning(NamedTuple):
    """One column's bins. The last of the `n_bins` holds missing values."""

    column: int
    n_bins: int
    # Bin i of a column that splits by thresholds ends at `edges[i]`.
    edges: Array
    # A nominal column's bin for each category. Where they are too many, the rarest share one.
    of_category: Array


class Binned(NamedTuple):
    """Binned rows, as kernels read them."""

    n_rows: int
    by_column: Array
    n_bins: Array
    nominal: Array
    # For a sparse table, such as a one-hot one: each column's commonest bin, and by row the cells that are in other
    # bins, as places in a histogram of all the columns. All three are empty for a dense table.
    commonest: Array
    entries: Array
    first_entry: Array

    @property
    def codes(self) -> Array:
        """As (columns, rows)."""
        return self.by_column.reshape(len(self.n_bins), self.n_rows)


def bin_table(table: Table, most_bins: int = 64, n_jobs: int | None = None) -> tuple[list[Binning], Binned]:
    """Every column of the table. Numbers with many values go in `most_bins` bins of about equal counts."""
    consulted, columns = table.values, table.schema.columns
    if len(table) > _ROWS_TO_CONSULT:
        consulted = consulted[np.sort(np.random.default_rng(0).choice(len(table), _ROWS_TO_CONSULT, replace=False))]
    n_jobs = n_jobs if table.values.size > _LEAST_CELLS_FOR_THREADS else 1

    def bin_column(index: int) -> Binning:
        if columns[index].is_nominal:
            return _by_category(index, columns[index], table.values[:, index])
        return _by_edges(index, _even_edges(columns[index], frozen(consulted[:, index]), min(most_bins, MOST_BINS - 1)))

    binnings = thread_map(bin_column, range(len(columns)), n_jobs)
    return binnings, bin_rows(binnings, table.values, n_jobs)


def cut_columns(forest: Forest, values: Array) -> tuple[list[Binning], Array]:
    """Bins for the columns that the forest tests, and the rows' bins as (columns, rows)."""
    columns, thresholds, weights = _forest_cuts(forest)
    most_edges = int(np.clip(min(len(values) // 64, 32_768 // len(forest.used_columns)), 48, MOST_BINS - 2))

    def bin_column(index: int) -> Binning:
        column, cells, mine = forest.schema.columns[index], frozen(values[:, index]), columns == index
        if column.is_nominal:
            return _by_category(index, column, cells)
        return _by_edges(index, _used_edges(column, cells, thresholds[mine], weights[mine], most_edges))

    binnings = thread_map(bin_column, forest.used_columns, 1)
    return binnings, _codes(binnings, values, 1)


def bin_rows(binnings: list[Binning], values: Array, n_jobs: int | None = 1) -> Binned:
    return index_rows(binnings, _codes(binnings, values, n_jobs))


def index_rows(binnings: list[Binning], codes: Array) -> Binned:
    """From the rows' bins as (columns, rows)."""
    codes, n_bins = frozen(codes, np.uint8), frozen([binning.n_bins for binning in binnings], np.int64)
    commonest, entries, first_entry = _sparse_rows(codes.T, n_bins)
    return Binned(
        codes.shape[1],
        codes.reshape(-1),
        n_bins,
        frozen([len(binning.of_category) > 0 for binning in binnings], np.uint8),
        frozen(commonest, np.int64),
        frozen(entries, np.uint32),
        frozen(first_entry, np.int64),
    )


def _sparse_rows(by_row: Array, n_bins: Array) -> tuple[Array, Array, Array]:
    sample = by_row[:: len(by_row) // _ROWS_TO_JUDGE_SPARSITY + 1]
    commonest = np.array([np.bincount(column, minlength=1).argmax() for column in sample.T], np.uint8)
    if np.count_nonzero(sample != commonest) >= _SPARSE_SHARE * sample.size:
        return np.empty(0), np.empty(0), np.empty(0)
    by_row = np.ascontiguousarray(by_row)
    cells = np.flatnonzero(by_row != commonest)
    entries = offsets(n_bins)[cells % len(n_bins)] + by_row.reshape(-1)[cells]
    return commonest, entries, cells.searchsorted(np.arange(len(by_row) + 1) * len(n_bins))


def _by_edges(index: int, edges: Array) -> Binning:
    return Binning(index, len(edges) + 2, edges, np.empty(0, np.intp))


def _by_category(index: int, column: Column, cells: Array) -> Binning:
    of_category = np.arange(len(column.categories))
    if len(of_category) >= MOST_BINS:
        counts = np.bincount(cells[~np.isnan(cells)].astype(np.intp), minlength=len(of_category))
        of_category = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MOST_BINS - 2)
    return Binning(index, max(min(len(of_category) + 1, MOST_BINS), 2), np.empty(0), of_category)


def _codes(binnings: list[Binning], values: Array, n_jobs: int | None) -> Array:
    """The rows' bins, as (columns, rows)."""
    codes, edges = np.empty((len(binnings), len(values)), np.uint8), np.full((len(binnings), MOST_BINS), np.inf)
    for place, binning in enumerate(binnings):
        edges[place, : len(binning.edges)] = binning.edges
    columns, n_bins = [binning.column for binning in binnings], np.array([each.n_bins for each in binnings], np.int64)
    of_category = np.concatenate([np.empty(0, np.intp), *(binning.of_category for binning in binnings)])
    first_category = offsets([len(binning.of_category) for binning in binnings])
    step = max(_BLOCK_CELLS // max(len(binnings), 1), 64)

    def code_block(start: int) -> None:
        block = frozen(values[start : start + step].T[columns]).reshape(-1)
        _find_bins(block, edges.reshape(-1), n_bins, of_category, first_category, codes.reshape(-1), start)

    thread_map(code_block, range(0, len(values) if binnings else 0, step), n_jobs)
    return codes


@kernel
def _find_bins(
    block: Array, edges: Array, n_bins: Array, of_category: Array, first_category: Array, all_codes: Array, start: int
) -> None:
    """A binary search without branches. Each step is taken for all rows, so that none waits for the one before."""
    size, n_rows = len(block) // len(n_bins), len(all_codes) // len(n_bins)
    for column in range(len(n_bins)):
        cells, codes, missing = block[column * size :], all_codes[column * n_rows + start :], n_bins[column] - 1
        if first_category[column + 1] > first_category[column]:
            bins = of_category[first_category[column] :]
            for row in range(size):
                codes[row] = bins[int(cells[row])] if cells[row] == cells[row] else missing
            continue
        for row in range(size):
            codes[row] = 0
        for power in range(7, -1, -1):
            step = 1 << power
            borders = edges[column * MOST_BINS + step - 1 :]
            for row in range(size if step < missing else 0):
                codes[row] += (cells[row] > borders[codes[row]]) << power
        for row in range(size):
            codes[row] = codes[row] if cells[row] == cells[row] else missing


def _even_edges(column: Column, cells: Array, most_bins: int) -> Array:
    ordered = np.sort(cells)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    lasts = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(lasts) < min(2 * most_bins, MOST_BINS - 1):
        return _short_edges(column, ordered[lasts], ordered[lasts + 1])
    lasts = np.append(lasts, len(ordered) - 1)
    distinct, counts = ordered[lasts], np.diff(lasts, prepend=-1)
    # A very common value, such as 0, counts for two bins: it gets an edge on each side, and leaves the rest to others.
    for _ in range(4):
        counts = np.minimum(counts, 2 * counts.sum() // most_bins + 1)
    ends = counts.cumsum()
    step = ends[-1] / most_bins
    gaps = ((ends[:-1] + ends[1:]) / 2).searchsorted(np.arange(1, most_bins) * step).clip(max=len(ends) - 2)
    # An edge may move past a few rare values to be a rounder number.
    below = gaps - ends.searchsorted(ends[gaps] - 0.45 * step)
    slack = np.minimum(below, ends.searchsorted(ends[gaps] + 0.45 * step).clip(max=len(ends) - 1) - gaps - 1)
    return np.unique(_short_edges(column, distinct[gaps - slack], distinct[gaps + 1 + slack]))


def _forest_cuts(forest: Forest) -> list[Array]:
    """The column, threshold and weight of the first trees' thresholds."""
    parts, n_nodes = [], 0
    for tree in forest.trees:
        cuts = tree.splits.kind == THRESHOLD
        parts.append((tree.splits.column[cuts], tree.splits.threshold[cuts], tree.weight[cuts]))
        n_nodes += tree.n_nodes
        if n_nodes > _NODES_TO_CONSULT:
            break
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def _used_edges(column: Column, cells: Array, thresholds: Array, weights: Array, most_edges: int) -> Array:
    distinct = np.unique(cells[~np.isnan(cells)])
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > most_edges:
        use = np.bincount(distinct.searchsorted(thresholds, side="right"), weights, len(distinct) + 1)[1:-1]
        mass = np.cumsum(use + (use.mean() or 1.0) / 2)
        gaps = np.unique(mass.searchsorted((np.arange(most_edges) + 0.5) * mass[-1] / most_edges))
    return _short_edges(column, distinct[gaps], distinct[gaps + 1])


def _short_edges(column: Column, low: Array, high: Array) -> Array:
    return short_thresholds(low, high, np.full(len(low), rounding_of(column), np.int64))
