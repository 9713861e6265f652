"""A model before and after shrinking: size, speed, and scores on rows that had no part in either."""

import math
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.resampling import Fold, whole_rows
from treewright.data.table import Table
from treewright.ensemble.shrinking import Goal, shrink_teacher
from treewright.ensemble.sizing import N_FOLDS, held_out_folds, performance_of, tested_rows
from treewright.ensemble.stand_ins import ENOUGH_ROWS, needs_stand_in, stand_in
from treewright.ensemble.student import Student
from treewright.ensemble.teacher import Teacher, model_or_none, teacher_of
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.provenance import TableRecord
from treewright.model.row_sketch import Verdict
from treewright.saving import save

_ROWS_TO_TIME = 10_000
_CURVE_POINTS = 8


class Figures(NamedTuple):
    """A score is NaN where it does not apply, or where there were no rows to measure it on."""

    # These four are None for a model that could not be imported. Bytes are those of the saved model.
    n_trees: int | None = None
    n_nodes: int | None = None
    n_bytes: int | None = None
    # In a batch, on one thread.
    seconds_per_row: float | None = None
    # Accuracy, or R squared.
    score: float = math.nan
    # The Brier score, summed over the classes, or a regression's mean squared error.
    squared_error: float = math.nan
    auc: float = math.nan
    average_precision: float = math.nan
    log_loss: float = math.nan
    # The mean probability of the rarer of two classes, or a regression's mean answer.
    mean: float = math.nan


@dataclass(frozen=True, eq=False)
class ShrinkReport:
    forest: Forest
    before: Figures
    after: Figures
    # Completes "measured ...". None if there were no rows to measure on.
    method: str | None
    # Nodes and score at other sizes, if asked for.
    curve: tuple[tuple[int, float], ...] = ()
    # The scores of the model that was shrunk in place of the user's, if one was. `after` is to be compared with these.
    stand_in: Figures | None = None


def shrink_report(
    forest: Any,
    X: Any,
    y: Any,
    max_nodes: int | None = None,
    max_loss: float | None = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    sample_weight: Any = None,
    test_weight: Any = None,
    monotonic_cst: Any = None,
    new_rows: bool = False,
    curve: bool = False,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ShrinkReport:
    """Shrink a model as `shrink` does, and measure what was lost.

    The result has the small model as `forest`, and the figures of both models as `before` and `after`. Scores come from
    the test rows. Without test rows, the whole procedure is repeated on three quarters of the rows and scored on the
    rest. If the original model was trained on those rows, a stand-in is shrunk in its place for that estimate, and the
    result's `method` says so.
    """
    goal, model, test = Goal.checked(max_nodes, max_loss, monotonic_cst, random_state), model_or_none(forest), None
    teacher = teacher_of(forest, model, X, y, sample_weight, n_jobs)
    if X_test is not None:
        test = teacher_of(forest, model, X_test, y_test, test_weight, n_jobs, teacher.table.schema)
    return shrink_and_compare(teacher.told_rows_are_new() if new_rows else teacher, test, goal, curve)


def shrink_and_compare(teacher: Teacher, test: Teacher | None, goal: Goal, curve: bool) -> ShrinkReport:
    """`test` is the same model beside the test rows."""
    if test is not None and (test.verdict.is_seen or TableRecord.of(teacher.given).recognise(test.given).is_seen):
        raise TreewrightError("The test rows were used for fitting. Give rows that are new, or no test rows.")
    teacher = teacher.sampled(goal.seed)
    small, forest = shrink_teacher(teacher, goal), teacher.forest
    largest = forest.n_nodes / 4 + 3 if forest else 10 * small.n_nodes
    sizes = np.unique(np.geomspace(3, largest, _CURVE_POINTS * curve, dtype=int)).tolist()
    if test is not None:
        report = _on_test_rows(teacher, test, small, goal, sizes)
    elif _can_rehearse(teacher):
        report = _on_held_out_rows(teacher, small, goal, sizes)
    else:
        report = ShrinkReport(small, Figures(), Figures(), None)
    before = report.before._replace(**_costs(teacher.model, teacher.table)) if teacher.model else report.before
    return replace(report, before=before, after=report.after._replace(**_costs(small, teacher.table)))


def _on_test_rows(teacher: Teacher, test: Teacher, small: Forest, goal: Goal, sizes: list[int]) -> ShrinkReport:
    table, method = test.table, f"on {len(test.table):,} test rows"
    if test.verdict.is_unsure:
        method += f", which are taken to be new ({test.verdict.value})"
    student = Student(teacher, goal.directions(teacher), goal.seed) if sizes else None
    models = [small, *(student.of_size(size) for size in sizes if student)]
    after, *others = (_scores(teacher, table, model.scores(table.values, teacher.n_jobs)) for model in models)
    return ShrinkReport(small, _scores(teacher, table, test.scores), after, method, _curve(sizes, others))


def _can_rehearse(teacher: Teacher) -> bool:
    """Whether the rows are known to be new, or a stand-in would be like the model."""
    if len(teacher.table) < 2 * N_FOLDS:
        return False
    has_like = teacher.forest is not None and teacher.share_given >= ENOUGH_ROWS
    return teacher.verdict is Verdict.NEW or (has_like and needs_stand_in(teacher))


def _on_held_out_rows(teacher: Teacher, small: Forest, goal: Goal, sizes: list[int]) -> ShrinkReport:
    table, is_own, directions = teacher.table, teacher.verdict is Verdict.NEW, goal.directions(teacher)
    most_nodes = max(teacher.forest.n_nodes // 2, 1) if teacher.forest else None

    def rehearse(fold: Fold) -> list[Array]:
        held_out = table.values[fold.test > 0]
        taught_by = teacher.part(fold.train) if is_own else stand_in(teacher, fold.train, goal.seed)
        before = teacher.scores[fold.test > 0] if is_own or not taught_by.model else taught_by.model.scores(held_out, 1)
        student = Student(taught_by, directions, goal.seed)
        others = [student.of_size(size).scores(held_out, 1) for size in sizes]
        if small is teacher.forest:
            return [before, before, *others]
        return [
            before,
            student.of_size(goal.size(taught_by, directions, most_nodes).n_nodes).scores(held_out, 1),
            *others,
        ]

    folds = held_out_folds(whole_rows(table), goal.seed + 1)
    by_fold, tested = (
        folds.map(rehearse, teacher.n_jobs if teacher.model else 1, "Measuring"),
        tested_rows(table, list(folds)),
    )
    before, after, *others = (_scores(teacher, tested, np.concatenate(parts)) for parts in zip(*by_fold, strict=True))
    report = ShrinkReport(small, before, after, f"on {len(tested):,} held-out rows, ", _curve(sizes, others))
    if is_own:
        return replace(report, method=f"{report.method}which are new to the model, by shrinking it without them")
    report = replace(report, method=f"{report.method}by shrinking a stand-in grown without them", stand_in=before)
    if teacher.out_of_bag is not None:
        votes = np.concatenate([teacher.out_of_bag[fold.test > 0] for fold in folds])
        if (voted := ~np.isnan(votes[:, 0])).mean() > 0.8:
            own = _scores(teacher, tested.take(voted), votes[voted])
            return replace(report, before=own, method=f"{report.method}; before is your forest's own out-of-bag votes")
    return replace(report, method=f"{report.method}; your own model cannot be judged on rows that it may have seen")


def _curve(sizes: list[int], figures: list[Figures]) -> tuple[tuple[int, float], ...]:
    return tuple((size, each.score) for size, each in zip(sizes, figures, strict=True))


def _scores(teacher: Teacher, table: Table, scores: Array) -> Figures:
    found, means = performance_of(teacher, table, scores), np.average(scores, axis=0, weights=table.weights)
    if not table.schema.is_classification:
        return Figures(score=found.score, squared_error=found.rmse**2, mean=float(means[0]))
    return Figures(
        score=found.score,
        squared_error=found.value("brier") * (2 if table.schema.n_outputs == 2 else 1),
        auc=found.value("auc"),
        average_precision=found.value("average_precision"),
        log_loss=found.value("log_loss"),
        mean=math.nan if found.positive is None else float(means[found.positive]),
    )


def _costs(model: Model, table: Table) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        save(model, path := Path(folder, "model.tw"))
        n_bytes = path.stat().st_size
    values, times = table.values[:_ROWS_TO_TIME], []
    for _ in range(3):
        started = time.perf_counter()
        model.answers(values, 1)
        times.append(time.perf_counter() - started)
    sizes = {"n_trees": len(model.members[0]), "n_nodes": model.n_nodes, "n_bytes": n_bytes}
    return sizes | {"seconds_per_row": min(times) / len(values)}
