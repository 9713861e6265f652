"""The small sum: choosing its size on held-out rows, and fitting it to the teacher."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.threads import thread_map
from treewright.data.resampling import Fold
from treewright.growth.gradient.boosting import held_out_loss
from treewright.growth.gradient.small_sum import SmallSum
from treewright.learners.boosted.task import Advance, Task
from treewright.learners.boosted.teacher import Teacher, beats_chance
from treewright.model.forest import Forest

_FIRST_BUDGET, _BUDGET_STEP, _MOST_NODES = 3, 1.25, 8000
# The search ends after this many budgets that bring no clear improvement.
_PATIENCE = 5
# A sum is about as good as the best if it gives up at most these shares of the teacher's gain, and of its loss.
_SHARE_OF_GAIN, _SHARE_OF_LOSS = 0.01, 0.04
# Trees are grown on a sample of about this many rows, and then their leaves are fitted on all.
_MOST_ROWS = 150_000
# A larger sum of two classes can learn more of its rows by heart, so its L2 penalty is multiplied with its size.
_NODES_PER_PENALTY, _MOST_PENALTY = 100, 10


def choose_size(task: Task, folds: list[Fold], teacher: Teacher, advance: Advance) -> int:
    """The least budget of nodes at which the folds' small sums are about as good as their teachers, or as any."""
    if not beats_chance(task, folds, teacher):
        return 1
    students = [_student(task, each.raw, fold.train) for each, fold in zip(teacher.of_fold, folds, strict=True)]
    held_out = [task.binned(np.flatnonzero(fold.test)) for fold in folds]

    def loss_at(number: int, budget: int) -> float:
        (student, rows), fold = students[number], folds[number]
        _grow(task, student, budget)
        raw = student.raw_scores(held_out[number])
        # A mean needs no shift, but a smoother model's quantile does.
        if task.loss.is_quantile:
            raw += task.loss.best_shift(task.table.target[rows], student.rows.weights, student.raw)
        return float(task.held_out_losses(fold, raw).sum())

    budgets, taught, losses = [1, *_budgets()], held_out_loss(teacher.of_fold), []
    for budget in budgets:
        losses.append(sum(thread_map(partial(loss_at, budget=budget), range(len(folds)), task.n_jobs)))
        advance(1 / len(budgets))
        slack = min(_SHARE_OF_GAIN * (losses[0] - taught), _SHARE_OF_LOSS * taught)
        stalled = len(losses) > 2 * _PATIENCE and min(losses[:-_PATIENCE]) - min(losses) < slack
        if losses[-1] <= taught or stalled:
            break
    advance(1 - len(losses) / len(budgets))
    return next(budget for budget, loss in zip(budgets, losses, strict=False) if loss <= min(losses) + max(slack, 0))


def fit_small_sum(task: Task, teacher: Array, max_nodes: int, advance: Advance) -> Forest:
    """The small sum of all the rows, grown through the same budgets as those of the folds."""
    student, rows = _student(task, teacher, task.weights)
    budgets = [budget for budget in _budgets() if budget < max_nodes] + [max_nodes]
    for budget in budgets:
        _grow(task, student, budget)
        advance(1 / len(budgets))
    if len(rows) < len(task.table):
        sampled, student = student, SmallSum(task.data, task.loss, teacher, task.weights, student.limits, task.seed)
        student.take_over(sampled)
    student.settle()
    student.recentre(task.loss, task.table.target)
    return student.as_forest(task.shown, task.binnings)


def _grow(task: Task, student: SmallSum, budget: int) -> None:
    if task.loss.n_classes == 2:
        factor = min(max(budget / _NODES_PER_PENALTY, 1), _MOST_PENALTY)
        student.limits = replace(task.limits, l2=task.limits.l2 * factor)
    student.grow_to(budget)


def _student(task: Task, teacher: Array, weights: Array) -> tuple[SmallSum, Array]:
    """An empty sum, and the rows that it learns from."""
    if np.count_nonzero(weights) > _MOST_ROWS:
        weights = _sampled(task, teacher, weights)
    rows = np.flatnonzero(weights)
    raw = teacher.take(rows, axis=1)
    return SmallSum(task.binned(rows), task.loss, raw, weights[rows], task.limits, task.seed), rows


def _sampled(task: Task, teacher: Array, weights: Array) -> Array:
    """Weights for a sample that favours rows where the teacher is in doubt or far from its mean, as in a rare class."""
    scores = task.loss.scores(teacher)
    doubt = task.loss.derivatives(task.table.target, teacher)[1].sum(axis=0)
    distance = np.abs(scores - np.average(scores, axis=0, weights=weights)).sum(axis=1)
    shares = sum(weights * each / (weights @ each or 1) for each in (doubt, distance, np.ones(len(weights))))
    chances = np.minimum(_MOST_ROWS * shares / np.sum(shares), 1)
    drawn = np.random.default_rng(task.seed).random(len(weights)) < chances
    return np.divide(weights, chances, out=np.zeros(len(weights)), where=drawn)


def _budgets() -> Iterator[int]:
    budget = _FIRST_BUDGET
    while budget < _MOST_NODES:
        yield budget
        budget = max(budget + 3, math.ceil(budget * _BUDGET_STEP))
