"""Choosing, on held-out rows, the large sum that teaches the small one."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.resampling import Fold
from treewright.growth.gradient.boosting import Boosted, Boosting, boost_folds, held_out_loss
from treewright.learners.boosted.task import Advance, Task, part_of

_LEAVES = (4, 12, 36, 108)
_USUAL = Boosting(rounds=400, most_leaves=_LEAVES[-1], shared_planes=4)
# The search for the trees' size starts with the largest that leaves this many rows to a leaf.
_ROWS_PER_LEAF = 800
# Noise passes this test about one time in twenty.
_STANDARD_ERRORS = 1.65


class Teacher(NamedTuple):
    raw: Array  # from all the rows
    of_fold: list[Boosted]


def teacher_settings(task: Task) -> Boosting:
    # Among many classes each has little curvature, which the usual penalty would swamp.
    how = replace(_USUAL, l2=_USUAL.l2 / task.loss.width)
    # Short steps guard against noise, of which a large table's leaves have little.
    return replace(how, rounds=how.rounds // 2, learning_rate=0.2) if task.is_large(len(task.table)) else how


def choose_teacher(task: Task, folds: list[Fold], how: Boosting, advance: Advance) -> Teacher:
    """Try larger trees, or else smaller ones, for as long as that lowers the held-out loss."""
    most_leaves = min(how.most_leaves, 2 ** min(how.most_depth or 16, 16))
    sizes = sorted({min(size, most_leaves) for size in _LEAVES})
    advance_part = part_of(advance, 1 / (len(sizes) + 1))

    @cache
    def boosted(at: int) -> list[Boosted]:
        return _boost(task, folds, replace(how, most_leaves=sizes[at]), advance_part) if folds else []

    at = first = sum(size * _ROWS_PER_LEAF <= len(task.table) for size in sizes[1:-1])
    for step in (1, -1):
        while 0 <= at + step < len(sizes) and held_out_loss(boosted(at + step)) < held_out_loss(boosted(at)):
            at += step
        if at != first:
            break
    best = boosted(at)
    advance_part(len(sizes) - boosted.cache_info().currsize * bool(folds))
    if folds and np.any([fold.train for fold in folds], axis=0).all():
        advance_part(1)
        return Teacher(np.mean([each.raw for each in best], axis=0), best)
    # Some rows, such as the latest, were only ever held out.
    how = replace(how, most_leaves=sizes[at], rounds=best[0].rounds if best else 0)
    return Teacher(_boost(task, [Fold(task.weights, np.zeros(len(task.table)))], how, advance_part)[0].raw, best)


def beats_chance(task: Task, folds: list[Fold], teacher: Teacher) -> bool:
    """Whether the teachers' lead over a constant, on held-out rows, stands clear of its standard error."""
    lead = variance = 0.0
    for fold, taught in zip(folds, teacher.of_fold, strict=True):
        rows = np.flatnonzero(fold.test)
        raw = taught.raw.take(rows, axis=1)
        constant = np.zeros_like(raw) + task.loss.best_constant(task.table.target, fold.train)[:, np.newaxis]
        leads = task.held_out_losses(fold, constant) - task.held_out_losses(fold, raw)
        # A row that counts several observations adds each one's variance, and a lighter row is one observation.
        counts = np.maximum(fold.test[rows] / task.factors[rows], 1)
        lead += leads.sum()
        variance += ((leads - leads.sum() * counts / counts.sum()) ** 2 / counts).sum()
    return lead > _STANDARD_ERRORS * math.sqrt(variance)


def _boost(task: Task, folds: list[Fold], how: Boosting, advance: Advance) -> list[Boosted]:
    return boost_folds(
        task.data,
        task.loss,
        task.table.target,
        folds,
        how,
        seed=task.seed,
        directions=task.limits.directions,
        advance=advance,
        n_jobs=task.n_jobs,
    )
