"""The rows that a small sum learns from: real ones and recombined ones, each with the teacher's answer."""

from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.row_hashes import cell_digests
from treewright.data.table import Table
from treewright.ensemble.synthetic_rows import recombine_neighbours
from treewright.ensemble.teacher import Teacher
from treewright.growth.gradient.binning import Binned, Binning, index_rows
from treewright.model.row_sketch import Verdict

# Recombined rows teach what a model knows between the real ones. They act as a prior of fixed weight.
_FOREST_PRIOR, _PRIOR = 1_000.0, 4_000.0
_LEAST_MADE, _MOST_MADE_PER_REAL = 4_000, 30
_POWERS = (1.0, 1.5, 2.0)


class Lessons(NamedTuple):
    """The real rows come first."""

    data: Binned
    raw: Array  # (width, rows)
    weights: Array


def lessons_of(teacher: Teacher, binnings: list[Binning], codes: Array, n_wanted: int, seed: int) -> Lessons:
    """About `n_wanted` rows in all, or more. `codes` are the real rows' bins, as (columns, rows)."""
    table, made_weight = teacher.table, _made_weight(teacher)
    n_made = max(_LEAST_MADE, 2 * made_weight, n_wanted - len(table))
    n_made = int(min(n_made, _MOST_MADE_PER_REAL * len(table), teacher.most_rows))
    made = recombine_neighbours(table, codes, n_made, np.random.default_rng(seed))
    made_codes = made._replace(swapped=made.swapped[:, [binning.column for binning in binnings]]).rows(codes.T).T
    return Lessons(
        index_rows(binnings, np.concatenate((codes, made_codes), axis=1)),
        _power(teacher) * teacher.raw(np.concatenate((teacher.scores, teacher.scores_of(made)))),
        np.concatenate((table.weights / table.weights.mean(), np.full(n_made, made_weight / n_made))),
    )


def repeat_chance(table: Table) -> float:
    """That a new row has the cells of one of these. It is the share of rows with a twin, as Good and Turing showed."""
    counts = np.unique(cell_digests(table.values), return_counts=True)[1]
    return 1 - np.count_nonzero(counts == 1) / len(table)


def _power(teacher: Teacher) -> float:
    """A forest's votes are often too timid, and copying that wastes nodes. This power suits its unseen rows best."""
    table, scores = teacher.table, teacher.scores if teacher.verdict is Verdict.NEW else teacher.out_of_bag
    if scores is None or not teacher.is_average or not table.schema.is_classification:
        return 1.0
    rows = ~np.isnan(scores[:, 0]) & (table.target >= 0)
    raw = teacher.raw(scores[rows])
    return min(_POWERS, key=lambda power: table.weights[rows] @ teacher.loss.deviance(table.target[rows], power * raw))


def _made_weight(teacher: Teacher) -> float:
    """Of all the made rows together, in real rows. A model that has seen more rows has more to teach."""
    n_real = len(teacher.table)
    prior = _FOREST_PRIOR if teacher.is_average and teacher.table.schema.is_classification else _PRIOR
    return max(min(prior, 3.0 * n_real), min(1 / teacher.share_given - 1, 3.0) * n_real)
