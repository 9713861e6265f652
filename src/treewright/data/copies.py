"""Telling copies of a row, as from oversampling, a bad join or a weight, from a row that was observed again.

Independent draws repeat where the columns have few values, and then repeat the common rows most. Copies repeat rare
rows as well. So in each class, the rarer half of the rows is compared with what chance would give.
"""

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.equal_rows import DistinctRows
from treewright.data.table import Table

# Chance is worked out as if columns were independent, and real ones agree up to this many times as often. They agree
# far more often where a few rows take most of the repeats, which copying seldom brings about.
_DEPENDENCE, _DEPENDENCE_IF_UNEVEN = 3, 30
# Counts are even while their effective size is this share of the rows.
_EVEN = 0.6
# Fewer repeats than this for each row do no harm, and those of only a few rows are no pattern.
_HARMLESS_REPEATS, _FEWEST_REPEATED, _LEAST_SHARE_REPEATED = 0.1, 3, 0.02
# A column of numbers is taken for a measurement, which need never repeat, if it has more values than this, and they
# are more than this share of the distinct rows.
_FEW_VALUES, _SHARE_OF_A_MEASUREMENT = 20, 0.75
# The values settle the class if equal values differ in class at most this often, against chance.
_CONFLICTS_IF_SETTLED = 0.2
_ROWS_SAMPLED_BY_CLASS, _ROWS_SAMPLED = 2000, 40_000


def are_copied(table: Table, ranks: Array, distinct: DistinctRows, counts: Array) -> Array:
    """For each distinct row, whether its class repeats more than independent draws would, given these `counts`."""
    classes = distinct.strata if table.schema.is_classification else np.zeros(len(distinct), np.uint8)
    n_rows, n_draws = np.bincount(classes), np.bincount(classes, counts)
    if _few_repeats(n_rows, n_draws):
        return np.zeros(len(distinct), bool)
    most = min(_ROWS_SAMPLED_BY_CLASS, _ROWS_SAMPLED // len(n_rows) + 2)
    sample = _leading(classes.argsort(kind="stable"), classes, np.minimum(n_rows, most))
    chance, commonness = _chance_of_equal_rows(table, ranks, distinct, sample, classes[sample].astype(np.int64))

    n_rare = (np.bincount(classes[sample]) + 1) // 2
    rare = _leading(sample[np.lexsort((commonness, classes[sample]))], classes, n_rare)
    repeats, n_repeated = np.bincount(classes[rare], counts[rare] - 1), np.bincount(classes[rare], counts[rare] > 1)
    is_even = n_draws**2 >= _EVEN * n_rows * np.bincount(classes, np.square(counts, dtype=np.float64))

    def verdicts(least_rate: float) -> Array:
        # The mean of a Poisson count, given that the row was drawn at all.
        rate = np.maximum(n_draws * chance, max(least_rate, 1e-9))
        plausible = n_rare * (rate / -np.expm1(-rate) - 1) * np.where(is_even, _DEPENDENCE, _DEPENDENCE_IF_UNEVEN)
        figures = np.array([n_rare, n_repeated, repeats, plausible])
        # A class may be too small to judge alone, so each follows a verdict on the whole table.
        return _too_many(*figures) | _too_many(*figures.sum(axis=1))

    # A higher rate can only acquit, and is costly to find.
    copied = verdicts(0.0)
    return (verdicts(_rate_if_settled(table, ranks, distinct, counts, sample)) if copied.any() else copied)[classes]


def may_be_copied(table: Table, digests: Array) -> bool:
    """Whether, by a hash of each row with its target, enough rows repeat for `are_copied` to be worth asking."""
    ordered = np.sort(digests)
    if (ordered[1:] != ordered[:-1]).all():
        return False
    classes = table.target + 1 if table.schema.is_classification else np.zeros(len(table), np.uint8)
    n_rows = np.bincount(classes[np.unique(digests, return_index=True)[1]])
    return not _few_repeats(n_rows, np.bincount(classes))


def _few_repeats(n_rows: Array, n_draws: Array) -> bool:
    """Whether every class has too few to matter, even if all are in its rarer half."""
    return bool((n_draws - n_rows <= _HARMLESS_REPEATS * n_rows / 2).all())


def _too_many(n_rows: Array, n_repeated: Array, repeats: Array, plausible: Array) -> Array:
    is_pattern = n_repeated >= np.maximum(_FEWEST_REPEATED, _LEAST_SHARE_REPEATED * n_rows)
    return is_pattern & (repeats > np.maximum(_HARMLESS_REPEATS * n_rows, plausible))


def _leading(rows: Array, classes: Array, n_wanted: Array) -> Array:
    """The first few of each class, from rows that are in order of class."""
    own = classes[rows]
    return rows[np.arange(len(rows)) - own.searchsorted(np.arange(len(n_wanted)))[own] < n_wanted[own]]


def _chance_of_equal_rows(
    table: Table, ranks: Array, distinct: DistinctRows, sample: Array, classes: Array
) -> tuple[Array, Array]:
    """For each class, the chance that two draws are equal; and for each sampled row, how common its values are."""
    rows, n_pairs = distinct.rows[sample], np.maximum(np.bincount(classes), 1) ** 2
    commonness = np.zeros(len(sample))

    def chance_in(values: Array, is_nominal: bool = False) -> Array:
        codes, level_sizes = _numbered(values)
        cells, sizes = _numbered(classes * len(level_sizes) + codes)
        commonness[:] += np.log(sizes)[cells]
        is_measured = not is_nominal and len(level_sizes) > max(_FEW_VALUES, _SHARE_OF_A_MEASUREMENT * len(values))
        return np.bincount(classes, sizes[cells] - is_measured) / n_pairs

    chance = np.ones(len(n_pairs))
    for column, described in zip(ranks, table.schema.columns, strict=True):
        chance *= chance_in(column[rows], described.is_nominal)
    for labels in table.groups, table.times:
        if labels is not None:
            chance *= chance_in(labels[rows])
    # Rows that differ in target alone are no copies, so they show how often dependent columns agree.
    if n_conflicts := _n_equal_pairs(distinct.value_keys):
        chance = np.maximum(
            chance, n_conflicts / (len(distinct) * (len(distinct) - 1) - _n_equal_pairs(distinct.strata))
        )
        if not table.schema.is_classification:
            chance *= chance_in(distinct.strata[sample])
    return chance, commonness


def _numbered(values: Array) -> tuple[Array, Array]:
    """Each value's place among the distinct ones, and how many there are of each. Counting is quicker than sorting."""
    if values.dtype.kind not in "iu" or values.min() < 0 or values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True, return_counts=True)[1:]
    sizes = np.bincount(values)
    return (np.cumsum(sizes > 0) - 1).take(values), sizes[sizes > 0]


def _rate_if_settled(table: Table, ranks: Array, distinct: DistinctRows, counts: Array, sample: Array) -> float:
    """The draws that a combination of values expects, if those settle the class, which then gets them all; else 0."""
    if not table.schema.is_classification:
        return 0.0
    chance = float(_chance_of_equal_rows(table, ranks, distinct, sample, np.zeros(len(sample), np.int64))[0][0])
    draws, cells = counts.astype(np.float64), np.unique(distinct.value_keys, return_inverse=True)[1]
    n_conflicts = (np.bincount(cells, draws) ** 2).sum() - (draws**2).sum()
    n_unlike = draws.sum() ** 2 - (np.bincount(distinct.strata, draws) ** 2).sum()
    return float(draws.sum() * chance) if n_conflicts <= _CONFLICTS_IF_SETTLED * n_unlike * chance else 0.0


def _n_equal_pairs(keys: Array) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int(sizes @ (sizes - 1))
