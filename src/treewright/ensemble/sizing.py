"""How small a sum can be within a stated loss, found by shrinking without some rows and scoring on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_map
from treewright.data.resampling import Fold, Folds, Sampler
from treewright.data.table import Table
from treewright.ensemble.stand_ins import needs_stand_in, scores_as_if_unseen, stand_in
from treewright.ensemble.student import Student, budgets
from treewright.ensemble.teacher import Teacher
from treewright.evaluation.forecasts import Forecasts
from treewright.evaluation.scores import Performance
from treewright.growth.gradient.binning import bin_rows
from treewright.model.base import decide, positive_class

N_FOLDS = 4
_ROWS_TO_HOLD_OUT, _RARE_ROWS_TO_HOLD_OUT = 4_000, 500
# What each score may lose, in units of `max_loss`. The log loss is measured as a share of a constant's.
_ALLOWED = {"accuracy": 1.0, "auc": 0.5, "average_precision": 3.0, "log_loss": 2.0, "r_squared": 1.0, "skill": 1.0}
# A sum of all the rows has more to learn than a fold's. And the first size to pass may do so by luck.
_MARGIN, _MOST_FOR_LUCK = N_FOLDS / (N_FOLDS - 1), 2.5
# Fewer nodes would save nothing worth having, and give too few distinct answers to rank by.
_LEAST_NODES = 15
_LEAST_ROWS_TO_RANK = 10
# Past a thousand nodes, the search ends after this many sizes that are no better.
_PATIENCE = 4


class Size(NamedTuple):
    n_nodes: int
    # False where every size lost too much, by over a standard error. The size is then the one that lost least.
    is_enough: bool


def held_out_folds(sampler: Sampler, seed: int) -> Folds:
    """As many quarters of the rows as it takes to hold out a few thousand, and some hundreds of a rare class."""
    table = sampler.table
    share = _ROWS_TO_HOLD_OUT / len(table)
    if table.schema.n_outputs == 2:
        share = max(share, _RARE_ROWS_TO_HOLD_OUT / max(np.bincount(table.target.clip(0), minlength=2).min(), 1))
    return sampler.folds(N_FOLDS, seed).last(math.ceil(N_FOLDS * share))


def tested_rows(table: Table, folds: Sequence[Fold]) -> Table:
    """The rows that the folds hold out, end to end."""
    rows = np.concatenate([np.flatnonzero(fold.test) for fold in folds])
    return table.take(rows).part(np.concatenate([fold.test[fold.test > 0] for fold in folds]))


def performance_of(teacher: Teacher, table: Table, scores: Array) -> Performance:
    """Of any model's scores for these rows, judged as the teacher would be."""
    schema, own = table.schema, teacher.table
    if not schema.is_classification:
        return Performance(schema, table.target, scores[:, 0], table.weights, loss=teacher.loss)
    positive = positive_class(schema, None, np.bincount(own.target.clip(0), own.weights, schema.n_outputs))
    answers, forecasts = (
        teacher.model.decide(scores) if teacher.model else decide(scores),
        Forecasts.of(scores, table.target, positive),
    )
    return Performance(schema, table.target, answers, table.weights, forecasts=forecasts, positive=positive)


def worst_loss(before: Performance, after: Performance) -> float:
    """The least `max_loss` that allows the change in every score."""
    losses = {name: before.value(name) - after.value(name) for name in _ALLOWED}
    if before.schema.is_classification:
        del losses["skill"]
        losses["log_loss"] /= -(before.baselines["log_loss"] or 1.0)
    if before.schema.n_outputs > 2:
        # Each class counts alike in these means, so one of a few rows would swamp them with chance.
        rows = np.bincount(before.target + 1)[before.target + 1] >= _LEAST_ROWS_TO_RANK
        if rows.any() and not rows.all():
            before, after = before.take(rows), after.take(rows)
            losses |= {name: before.value(name) - after.value(name) for name in ("auc", "average_precision")}
    return max((loss / _ALLOWED[name] for name, loss in losses.items() if not math.isnan(loss)), default=0.0)


def _extra_error(before: Performance, after: Performance) -> tuple[float, float]:
    """The accuracy or R squared that is lost, and its standard error."""
    target, shares = before.target, before.weights / before.weights.sum()
    if before.schema.is_classification:
        extra = (after.answers != target) * 1.0 - (before.answers != target)
    else:
        extra = ((after.answers - target) ** 2 - (before.answers - target) ** 2) / (before.baseline_rmse**2 or 1.0)
    return float(shares @ extra), math.sqrt(shares**2 @ (extra - shares @ extra) ** 2)


def smallest_size(
    teacher: Teacher, max_loss: float, most_nodes: int | None, directions: Array | None, seed: int
) -> Size:
    """About the fewest nodes, up to `most_nodes`, that lose no more than `max_loss`."""
    table, n_jobs, stands_in = teacher.table, teacher.n_jobs, needs_stand_in(teacher)
    if len(table) < 2 * N_FOLDS:
        return Size(min(2 * len(table), most_nodes or math.inf), False)  # type: ignore[arg-type]
    with progress("Finding the smallest size", 1) as advance:
        # Copies of a row may fall in different folds: new rows will repeat old ones too, and remembering takes nodes.
        folds = list(held_out_folds(Sampler(table, weights=table.weights, join_copies=False), seed))
        held_out, tested = [table.values[fold.test > 0] for fold in folds], tested_rows(table, folds)
        if stands_in:
            teachers = thread_map(lambda fold: stand_in(teacher, fold.train, seed), folds, n_jobs)
            scores = [
                each.model.scores(rows, n_jobs) for each, rows in zip(teachers, held_out, strict=True) if each.model
            ]
        else:
            teachers, own = [teacher.part(fold.train) for fold in folds], scores_as_if_unseen(teacher)
            scores = [own[fold.test > 0] for fold in folds]
        before = performance_of(teacher, tested, np.concatenate(scores))
        # A user's object may not be safe in threads.
        n_jobs = n_jobs if teacher.model else 1
        students = thread_map(lambda each: Student(each, directions, seed), teachers, n_jobs)
        binned = [bin_rows(student.binnings, rows) for student, rows in zip(students, held_out, strict=True)]
        most = min(most_nodes or math.inf, students[0].most_nodes)
        sizes, losses = [*(size for size in budgets(int(most)) if size >= _LEAST_NODES), int(most)], []

        def performance_at(size: int) -> Performance:
            parts = thread_map(lambda at: students[at].scores(size, binned[at]), range(len(folds)), n_jobs)
            advance(1 / len(sizes))
            return performance_of(teacher, tested, np.concatenate(parts))

        for size in sizes:
            after = performance_at(size)
            losses.append(worst_loss(before, after))
            is_stalled = size > 1000 and min(losses[:-_PATIENCE]) < min(losses) + max_loss / 2
            if losses[-1] <= max_loss or is_stalled:
                break
        advance(1 - len(losses) / len(sizes))
    # A model that was fitted on more rows than its stand-in knows more.
    margin = _MARGIN / math.sqrt(max(teacher.share_given, 1 / 16) if stands_in else 1)
    lost, error = _extra_error(before, after)
    if losses[-1] <= max_loss:
        # This covers one standard error, if the loss falls as the square root of the size.
        margin *= np.clip((max(lost + error, 0) / (max_loss or 1e-9)) ** 2, 1, _MOST_FOR_LUCK)
    else:
        size = sizes[int(np.argmin(losses))]
    return Size(min(round(size * margin), sizes[-1]), min(losses) <= max_loss + error)
