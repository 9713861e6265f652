"""Rows as messages: each bit is the outcome of a yes-or-no test of one column."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.genetic.classifiers import pack
from treewright.growth.thresholds import rounding_of, short_threshold
from treewright.learners.rule_list.coverage import Test
from treewright.model.conditions import Among, Interval, opposites, presence

MAX_BITS = 255
_BEST_CUTS = 6
_EVEN_CUTS = 3
_CANDIDATE_CUTS = 1024


def literal_conditions(tests: Sequence[Test]) -> list[Test]:
    """The condition that each literal stands for. A missing value is neither a yes nor a no to a comparison."""
    return cast(list[Test], [condition for test in tests for condition in (*opposites(test), test)])


def literals_met(tests: Sequence[Test], values: Array) -> Array:
    """(literals, rows): which encoded rows meet each."""
    met = np.empty((2 * len(tests), len(values)), bool)
    for literal, condition in enumerate(literal_conditions(tests)):
        met[literal] = condition.degree(values)
    return met


def messages_of(met: Array) -> Array:
    """Packed messages, from `literals_met`."""
    return pack(met[1::2].T, met[::2].T)


def choose_tests(table: Table) -> list[Test]:
    """The tests that say most about the class, with each column's together."""
    found: list[tuple[float, Test]] = []
    weights, n_classes = table.learning_weights, table.schema.n_outputs
    totals = np.bincount(table.target, weights, n_classes)
    for index, column in enumerate(table.schema.columns):
        checkpoint()
        x = table.values[:, index].astype(np.float64)
        known = ~np.isnan(x)
        distinct, codes = np.unique(x[known], return_inverse=True)
        step = 1 if column.is_nominal else 1 + len(distinct) // _CANDIDATE_CUTS
        n_bins = -(-len(distinct) // step)
        cells = codes // step * n_classes + table.target[known]
        counts = np.bincount(cells, weights[known], n_bins * n_classes).reshape(n_bins, n_classes)
        if known.any() and not known.all():
            found.append((float(_gains(counts.sum(axis=0), totals)), presence(index, column.is_nominal, True)))  # type: ignore[arg-type]
        if n_bins < 2:
            continue
        if column.is_nominal:
            gains = _gains(counts, counts.sum(axis=0))
            for code in [1] if n_bins == 2 else sorted(np.argsort(-gains, kind="stable")[:MAX_BITS]):
                found.append((gains[code], Among(index, frozenset([int(distinct[code])]))))
        else:
            for cut, gain in sorted(dict(_cuts(counts)).items()):
                low, high = distinct[cut * step - 1 : cut * step + 1].tolist()
                threshold = float(short_threshold(low, high, rounding_of(column)))
                found.append((gain, Interval(index, high=threshold)))
    kept = heapq.nlargest(MAX_BITS, range(len(found)), key=lambda place: found[place][0])
    return [found[place][1] for place in sorted(kept)]


def _information(counts: Array) -> Array:
    """Entropy times weight, along the last axis."""
    totals = np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
    return -(counts * np.log2(np.maximum(counts / totals, 1e-300))).sum(axis=-1)


def _gains(parts: Array, whole: Array) -> Array:
    return _information(whole) - _information(parts) - _information(np.maximum(whole - parts, 0))


def _cuts(counts: Array) -> Iterator[tuple[int, float]]:
    """Bins to cut before, with their gains: the best, and quartiles for columns that matter only together."""
    below = np.vstack((np.zeros(counts.shape[1]), counts.cumsum(axis=0)))
    weight = below.sum(axis=1)
    marks = weight[-1] * np.arange(1, _EVEN_CUTS + 1) / (_EVEN_CUTS + 1)
    even = 1 + np.abs(weight[1:-1] - marks[:, np.newaxis]).argmin(axis=1)
    # Marked down, so that in a wide table one column's quartiles do not crowd out another's best cut.
    yield from zip(even.tolist(), (_gains(below[even], below[-1]) / 8).tolist(), strict=True)
    waiting: list[tuple[float, int, int, int]] = []
    spans = [(0, len(counts))]
    for _ in range(_BEST_CUTS):
        for start, end in spans:
            if end - start > 1:
                gains = _gains(below[start + 1 : end] - below[start], below[end] - below[start])
                heapq.heappush(waiting, (-gains.max(), start, start + 1 + int(gains.argmax()), end))
        if not waiting or -waiting[0][0] < math.log2(len(counts)):
            return
        loss, start, cut, end = heapq.heappop(waiting)
        spans = [(start, cut), (cut, end)]
        yield cut, -loss
