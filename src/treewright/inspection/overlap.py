"""Recognising some of an estimator's training rows among others, from a small sample of digests taken at fit.

A model's counts show only whether a table is the whole training table. The sample also catches a part of it, a mix
of old and new rows, and the rows that pruning was tuned on. It stays with the estimator, out of the model file.
"""

import math

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.table import Table

_MOST_ROWS, _MOST_COLUMNS = 2048, 32
# A few rows of any table have an identical twin.
_TWINS_ALLOWED = 2


def _digests(table: Table, rows: Array | slice) -> Array:
    columns = slice(None, None, -(-table.values.shape[1] // _MOST_COLUMNS) or 1)
    # As float32, so that rows keep their digests whichever float they are passed as.
    with np.errstate(over="ignore"):
        cells = np.column_stack((table.values[:, columns][rows], table.target[rows])).astype(np.float32) + 0.0
    bits = np.where(np.isnan(cells), np.float32(np.nan), cells).view(np.uint32).astype(np.uint64)
    return bits @ np.cumprod(np.full(bits.shape[1], 0x9E3779B97F4A7C15, np.uint64))


def sample_rows(table: Table) -> Array:
    """Digests of rows spread over the whole table."""
    if len(table) <= _MOST_ROWS:
        return _digests(table, slice(None))
    return _digests(table, np.random.default_rng(0).choice(len(table), _MOST_ROWS, replace=False))


def overlaps(sample: Array, table: Table) -> bool:
    """Whether the table may hold sampled rows: more match than would by chance, or chance explains nearly any match.

    The chance that a new row matches is how often a sampled row matches another.
    """
    if not len(sample) or not len(table):
        return False
    _, repeats = np.unique(sample, return_counts=True)
    chance = repeats[repeats > 1].sum() / len(sample)
    matches = int(np.isin(_digests(table, slice(None)), sample).sum())
    deviation = math.sqrt(len(table) * chance * (1 - chance) * (1 + 2 * len(table) / len(sample)))
    return matches == len(table) or matches > len(table) * chance + 3 * deviation + _TWINS_ALLOWED
