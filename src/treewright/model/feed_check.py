"""Noticing that a tested column is plainly unlike what the model was fitted on: in other units, emptied or renamed.

Each share that a column's summary gives is set beside the same share in a sample of the rows. A difference counts
if it is large, and also beyond chance by the likelihood-ratio (G) test of the two samples. The mean logarithm
of the values that are not 0 is compared likewise, since it shows a change of units in very few rows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from treewright._runtime.arrays import Array, frozen, offsets
from treewright._runtime.errors import note
from treewright._runtime.jit import helper, kernel
from treewright.data.schema import Column, Kind, Schema
from treewright.model.provenance import Provenance
from treewright.model.row_sketch import MOST_ROWS
from treewright.model.summaries import ColumnSummary

FEWEST_ROWS = 20
# A large difference is one of 20 points, or of a factor of 4 in a share that is not negligible.
_GAP, _FACTOR, _LEAST_SHARE = 0.2, 4.0, 0.005
# Missing values in under a tenth of the rows are no sign of a broken feed.
_LEAST_MISSING = 0.1
# A change of scale is large if it is half a deviation, and a factor of 1.5. Both are in logarithms to base 2.
_LEAST_RESCALING, _LEAST_DEVIATION, _FEWEST_SIZES = math.log2(1.5), 0.25, 4
# The bound on the chance that a batch like the training rows gets any note.
_FALSE_ALARMS = 1e-4
# Most batches are cleared by a small sample, in which no G reaches this.
_SCREEN_ROWS, _SCREEN_SIZES, _SCREEN_G = 256, 64, 12.0
_MOST_NOTES = 5

# How a column is compared. Later dates are always new, so only their missing share is.
_CUTS, _CATEGORIES, _ONLY_MISSING = range(3)
# What is found for a column: its strongest large difference in a share, and the strength of a large change of scale.
_STRENGTH, _LOW, _HIGH, _THEN, _NOW, _RESCALED = range(6)
# In place of the mark at the low end of a range.
_MISSING = -2
_SIGN_CLEARED, _INFINITY_BITS = (1 << 63) - 1, 2047 << 52
# Multiples of the golden ratio cover the rows evenly, and fall in step with no repeating pattern of rows.
_PLACES = np.arange(MOST_ROWS) * (math.sqrt(5) - 1) / 2 % 1


class Expected(NamedTuple):
    """The summaries of some columns, end to end. Column i has the marks from `first[i]` to `first[i + 1]`."""

    method: Array
    missing: Array
    first: Array
    marks: Array
    shares: Array
    # (columns, 3), or zeros.
    scale: Array


class FeedCheck:
    """Laid out once for a model."""

    def __init__(self, schema: Schema, provenance: Provenance, used_columns: Sequence[int]) -> None:
        n_rows, known = provenance.summaries_of([schema.names[index] for index in used_columns])
        indices = [index for index in used_columns if schema.names[index] in known]
        self.indices, self.columns = np.array(indices, np.intp), [schema.columns[index] for index in indices]
        self.summaries = [_recoded(*known[column.name], column) for column in self.columns]
        self.n_training = float(min(n_rows, MOST_ROWS))
        # New rows may be like the weighted training rows or like the plain ones, and predict is given no weights.
        plain = [summary.unweighted for summary in self.summaries]
        self._expected = [_laid_out(self.columns, self.summaries)]
        self._expected += [_laid_out(self.columns, plain)] if plain != self.summaries else []
        sizes = np.diff(self._expected[0].first)
        self._enough = 2 * math.log((1 + ((sizes + 2) ** 2).sum() / 2) / _FALSE_ALARMS)
        self._most_marks = int(sizes.max(initial=0))
        self._screen_rows = max(map(_rows_to_screen, self.summaries), default=_SCREEN_ROWS)

    def sample(self, values: Array, most: int = MOST_ROWS) -> Array:
        """The tested columns of at most so many rows, as (columns, rows)."""
        if len(values) <= most:
            return frozen(values.T[self.indices])
        rows = (_PLACES[:most] * len(values)).astype(np.intp)
        if values.flags.c_contiguous:
            return frozen(values.take(rows, axis=0).T[self.indices])
        return frozen(values.T[self.indices[:, np.newaxis], rows])

    def faults(self, values: Array) -> dict[str, str]:
        """For each broken column of these encoded rows, what is wrong with it. The plainest come first."""
        if len(values) < FEWEST_ROWS or not self.columns:
            return {}
        if self._compare(self._expected[0], self.sample(values, self._screen_rows))[0] < _SCREEN_G:
            return {}
        sample = self.sample(values)
        found = [self._compare(expected, sample)[1] for expected in self._expected]
        strengths = np.min([each[:, [_STRENGTH, _RESCALED]] for each in found], axis=0)
        if strengths.max() >= self._enough:
            strengths /= _repetition(sample)
        faults = {}
        for at in np.argsort(-strengths.max(axis=1), kind="stable").tolist():
            column, summary = self.columns[at], self.summaries[at]
            if strengths[at, 1] >= self._enough:
                faults[column.name] = _rescaling(summary, sample[at])
            elif strengths[at, 0] >= self._enough:
                faults[column.name] = _described(column, summary, *found[0][at, _LOW:_RESCALED].tolist())
        return faults

    def _compare(self, expected: Expected, sample: Array) -> tuple[float, Array]:
        found, scratch = np.zeros((len(sample), _RESCALED + 1)), np.empty(self._most_marks)
        return _compare(expected, self.n_training, sample, sample.view(np.int64), scratch, found), found


class Checked(Protocol):
    """What the check needs of a model."""

    @property
    def feed_check(self) -> FeedCheck: ...


def note_broken_columns(model: Checked, values: Array) -> None:
    """Raise a note for each tested column of these encoded rows that is plainly broken."""
    if len(values) < FEWEST_ROWS or not (faults := list(model.feed_check.faults(values).items())):
        return
    for name, fault in faults[:_MOST_NOTES]:
        note(f"Column {name!r} has drifted far from training: {fault}. Check its source; drift shows more.")
    if others := [repr(name) for name, _ in faults[_MOST_NOTES:]]:
        shown = ", ".join(others[:20]) + f" and {len(others) - 20:,} more" * (len(others) > 20)
        note(f"These columns have also drifted far from training: {shown}.")


class RowSample:
    """A random sample of rows that come in batches, so that a sorted file is judged as a whole."""

    def __init__(self, width: int) -> None:
        self.values, self._keys = np.empty((0, width)), np.empty(0)
        # With a seed that users choose too, the keys would be the values of their first column.
        self._random = np.random.default_rng(list(b"row sample"))

    def add(self, values: Array) -> None:
        """Each row draws a key, and those with the least keys are kept."""
        keys = self._random.random(len(values))
        joined = np.concatenate((self._keys, keys))
        limit = np.partition(joined, MOST_ROWS)[MOST_ROWS] if len(joined) > MOST_ROWS else 1.0
        self.values = np.concatenate((self.values[self._keys < limit], values[np.flatnonzero(keys < limit)]))
        self._keys = joined[joined < limit]


def _recoded(fitted: Column, summary: ColumnSummary, column: Column) -> ColumnSummary:
    """Advice may have added categories since the fit."""
    if fitted.categories == column.categories:
        return summary
    return summary._replace(values=tuple(column.codes[fitted.categories[int(code)]] for code in summary.values))


def _laid_out(columns: list[Column], summaries: list[ColumnSummary]) -> Expected:
    methods = [
        _CATEGORIES if column.categories else _ONLY_MISSING if column.kind in (Kind.DATE, Kind.DATETIME) else _CUTS
        for column in columns
    ]
    return Expected(
        frozen(methods, np.int64),
        frozen([summary.missing for summary in summaries]),
        frozen(offsets([len(summary.values) for summary in summaries]), np.int64),
        frozen([mark for pair in zip(columns, summaries, strict=True) for mark in tolerant_marks(*pair)]),
        frozen([share for summary in summaries for share in summary.shares]),
        frozen(np.reshape([summary.scale or (0, 0, 0) for summary in summaries], (-1, 3))),
    )


def tolerant_marks(column: Column, summary: ColumnSummary) -> list[float]:
    """Cuts are raised by a hair, since many rows may lie on one, and 0.1 in single precision is above 0.1."""
    cuts = summary.values
    if column.is_discrete:
        return list(cuts)
    gaps = (above - cut for cut, above in zip(cuts, (*cuts[1:], math.inf), strict=False))
    return [cut + min(2e-7 * abs(cut), gap / 1000) for cut, gap in zip(cuts, gaps, strict=True)]


def _rows_to_screen(summary: ColumnSummary) -> int:
    """A column that is mostly zero or missing shows its units in few rows."""
    telling = (1 - summary.missing) * (summary.scale[0] if summary.scale else 1)
    return max(_SCREEN_ROWS, round(_SCREEN_SIZES / max(telling, _SCREEN_SIZES / MOST_ROWS)))


def _repetition(sample: Array) -> float:
    """How many rows count as one, as a customer's do: the distinct rows of shuffled columns, over those found."""
    random = np.random.default_rng(0)
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in sample])
    factors = random.integers(1 << 62, size=len(sample))
    found, unrelated = (len(np.unique(factors @ rows)) for rows in (ranks, random.permuted(ranks, axis=1)))
    is_one_row = found == 1 and len(sample) > 1 and not np.isnan(sample).all()
    return math.inf if is_one_row else max(1.0, unrelated / found)


def _rescaling(summary: ColumnSummary, values: Array) -> str:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    factor = 2 ** min(abs(change := np.log2(sizes).mean() - summary.scale[1]), 1000)
    return f"its values are about {float(f'{factor:.2g}'):,g} times {'larger' if change > 0 else 'smaller'}"


def _described(column: Column, summary: ColumnSummary, low: float, high: float, then: float, now: float) -> str:
    def value(mark: float) -> str:
        found = column.decode(summary.values[int(mark)])
        return f"{found:,.12g}" if isinstance(found, float) else repr(found) if isinstance(found, str) else str(found)

    if low == _MISSING:
        what = "rows have no value" + " or an unseen category" * bool(column.categories)
    elif column.categories:
        what = f"values are {value(high)}"
    else:
        ends = [f"above {value(low)}"] if low >= 0 else []
        ends += [f"at most {value(high)}"] if high < len(summary.values) else []
        what = f"values are {' and '.join(ends)}"
    return f"{100 * now:.3g}% of {what}, against {100 * then:.3g}% then"


@kernel
def _compare(expected: Expected, n_training: float, sample: Array, bits: Array, shares: Array, found: Array) -> float:
    """Fill each column's row of `found`, and return the greatest G. `bits` is the sample read as integers."""
    n_rows, greatest = sample.shape[1], 0.0
    for column in range(len(sample)):
        first, n_marks = expected.first[column], expected.first[column + 1] - expected.first[column]
        method, n_known = expected.method[column], 0
        for row in range(n_rows):
            n_known += sample[column, row] == sample[column, row]
        then, now = expected.missing[column], 1 - n_known / n_rows
        if _is_large(1 - then, 1 - now) or (_is_large(then, now) and max(then, now) >= _LEAST_MISSING):
            _keep_stronger(found, column, _MISSING, 0, then, n_training, now, n_rows)
        n_then = n_training * (1 - then)
        for mark in range(n_marks if n_known and n_then > 0 and method != _ONLY_MISSING else 0):
            most, count = expected.marks[first + mark], 0
            least = most if method == _CATEGORIES else -math.inf
            for row in range(n_rows):
                count += (sample[column, row] >= least) & (sample[column, row] <= most)
            shares[mark] = count / n_known
            # The range up to this mark from the start or from each earlier cut, and then the one above it.
            for low in range(-1, mark + 1 if method == _CUTS else 0):
                then, now, high = expected.shares[first + mark], shares[mark], mark
                if low == mark:
                    then, now, high = 1 - then, 1 - now, n_marks
                elif low >= 0:
                    then, now = then - expected.shares[first + low], now - shares[low]
                if _is_large(then, now):
                    _keep_stronger(found, column, low, high, then, n_then, now, n_known)
        n_sized = n_then * expected.scale[column, 0]
        if n_sized > 0:
            mean, deviation = expected.scale[column, 1], expected.scale[column, 2]
            found[column, _RESCALED] = _rescaled(bits, column, n_sized, mean, deviation)
        greatest = max(greatest, found[column, _STRENGTH], found[column, _RESCALED])
    return greatest


@helper
def _rescaled(bits: Array, column: int, n_then: float, mean: float, deviation: float) -> float:
    """G for two normal means of the logarithm, with the greater of the two variances; 0 unless the change is large."""
    n_now = total = squares = 0
    for row in range(bits.shape[1]):
        size = bits[column, row] & _SIGN_CLEARED
        counts = (size > 0) & (size < _INFINITY_BITS)
        # A float's leading bits are its logarithm in 256ths, to within a tenth, and sums of integers are vectorised.
        logarithm = (size >> 44) * counts
        n_now, total, squares = n_now + counts, total + logarithm, squares + logarithm * logarithm
    if n_now < _FEWEST_SIZES:
        return 0.0
    change = abs(total / n_now / 256 - 1023 + 0.05 - mean)
    variance = max((squares / n_now - (total / n_now) ** 2) / 256**2, deviation**2, _LEAST_DEVIATION**2)
    if change < _LEAST_RESCALING or change**2 < variance / 4:
        return 0.0
    return (n_then + n_now) * math.log1p(change**2 / variance * n_then * n_now / (n_then + n_now) ** 2)


@helper
def _is_large(then: float, now: float) -> bool:
    less, more = min(then, now), max(then, now)
    return more - less >= _GAP or (more >= _FACTOR * less and more >= _LEAST_SHARE)


@helper
def _keep_stronger(
    found: Array, column: int, low: int, high: int, then: float, n_then: float, now: float, n_now: int
) -> None:
    pooled = (then * n_then + now * n_now) / (n_then + n_now)
    strength = 2 * ((n_then + n_now) * _entropy(pooled) - n_then * _entropy(then) - n_now * _entropy(now))
    if strength > found[column, _STRENGTH]:
        found[column, _STRENGTH], found[column, _LOW], found[column, _HIGH] = strength, low, high
        found[column, _THEN], found[column, _NOW] = then, now


@helper
def _entropy(share: float) -> float:
    return -share * math.log(share) - (1 - share) * math.log(1 - share) if 0 < share < 1 else 0.0
