"""Whether a model or its target depends on time, so that only later rows can show how the model will do."""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.grouping import as_times
from treewright.data.naming import names_a_birth, time_unit
from treewright.data.resampling import units_of
from treewright.data.schema import Column, Kind
from treewright.data.table import Table
from treewright.model.base import Model
from treewright.model.provenance import sample_of

_FEWEST_ROWS, _FEWEST_TIMES = 50, 4
# A column with more gaps dates an event, such as a cancellation, and not the row.
_MOST_MISSING = 0.1
# The share of the variance of the model's scores that must go with time.
_LEAST_LEANING = 0.05
_PERIODS = 10
# Without drift, Nyblom's statistic exceeds this in one table of a hundred.
_LEAST_DRIFT = 0.743
# A number that is named after a unit counts time only if it runs past that unit's cycle.
_CYCLES = {"day": 31, "week": 53, "month": 12, "quarter": 4, "period": 0, "year": 1000, "date": 0, "time": 1e8}


class TimeColumn(NamedTuple):
    name: str
    times: Array


def time_columns(table: Table) -> list[int]:
    """The columns that may say when each row arose."""
    if len(table) < _FEWEST_ROWS:
        return []
    return [
        index
        for index, column in enumerate(table.schema.columns)
        if index not in table.unread and _may_date_rows(column, table.values[:, index])
    ]


def time_leant_on(model: Model, table: Table) -> TimeColumn | None:
    """The column of times with which the model's scores vary most or, failing that, along which its errors drift."""
    candidates = time_columns(table)
    if not candidates or (model.provenance.settings or {}).get("time") is False:
        return None
    sample = sample_of(table)
    values, scores = sample.values, model.scores(sample.values)
    strengths = [_leaning(model, values, index, scores) / _LEAST_LEANING for index in candidates]
    if max(strengths) < 1:
        strengths = [_drift(sample, index, scores) / _LEAST_DRIFT for index in candidates]
    if max(strengths) < 1:
        return None
    index = candidates[int(np.argmax(strengths))]
    return TimeColumn(table.schema.names[index], as_times(table.values[:, index]))


def _may_date_rows(column: Column, cells: Array) -> bool:
    unit = time_unit(column.name) if column.kind is Kind.NUMBER else None
    if not (unit or (column.kind in (Kind.DATE, Kind.DATETIME) and not names_a_birth(column.name))):
        return False
    known = np.unique(cells[~np.isnan(cells)])
    if np.isnan(cells).mean() > _MOST_MISSING or len(known) < _FEWEST_TIMES:
        return False
    return not unit or known[-1] + column.offset > _CYCLES[unit]


def _leaning(model: Model, values: Array, index: int, scores: Array) -> float:
    centred = scores - scores.mean(axis=0)
    if not np.ptp(centred, axis=0).any():
        return 0.0
    return max(_trend(centred, values[:, index]), _reliance(model, values, index, centred))


def _drift(table: Table, index: int, scores: Array) -> float:
    """Nyblom's statistic for the residuals in order of time: the mean square of their running sum, over its variance.

    It shows a target that drifts where the model is too small to follow it.
    """
    target = table.target[:, np.newaxis]
    residuals = (target == np.arange(scores.shape[1]) if table.schema.is_classification else target) - scores
    if not np.ptp(residuals, axis=0).any():
        return 0.0
    residuals /= np.abs(residuals).max()
    residuals -= np.average(residuals, axis=0, weights=table.weights)
    residuals *= (table.weights / table.weights.max())[:, np.newaxis]
    _, moments, counts = np.unique(as_times(table.values[:, index]), return_inverse=True, return_counts=True)
    running = _totals(residuals, moments).cumsum(axis=0)
    # The residuals of one group, or of the copies of a row, are one draw.
    units = units_of(table)
    variance = ((residuals if units is None else _totals(residuals, units)) ** 2).sum()
    return float(counts @ (running**2).sum(axis=1) / (len(table) * variance)) if variance else 0.0


def _totals(rows: Array, keys: Array) -> Array:
    return np.column_stack([np.bincount(keys, column) for column in rows.T])


def _trend(scores: Array, cells: Array) -> float:
    """The share of the variance of the scores that lies between periods, beyond what chance could put there.

    It shows a model that follows time through other columns.
    """
    times = as_times(cells)
    periods = np.sort(times).searchsorted(times) * _PERIODS // len(times)
    totals = np.array([scores[periods == period].sum(axis=0) for period in range(_PERIODS)])
    between = (totals**2 / np.maximum(np.bincount(periods, minlength=_PERIODS), 1)[:, np.newaxis]).sum()
    # Chance exceeds three times its mean about once in a thousand tables.
    return float(between / (scores**2).sum()) - 3 * (_PERIODS - 1) / len(times)


def _reliance(model: Model, values: Array, index: int, scores: Array) -> float:
    """The share of the variance of the scores that is lost when the column is shuffled."""
    if index not in model.used_columns:
        return 0.0
    shuffled = values.copy()
    shuffled[:, index] = np.random.default_rng(0).permutation(shuffled[:, index])
    change = model.scores(shuffled) - scores
    return float(change.var(axis=0).sum() / (2 * scores.var(axis=0).sum()))
