"""Any model's answers from a small sum of trees."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import note
from treewright._runtime.progress import progress
from treewright.ensemble.checks import SEED, check
from treewright.ensemble.sizing import Size, smallest_size
from treewright.ensemble.stand_ins import needs_stand_in
from treewright.ensemble.student import Student
from treewright.ensemble.teacher import Teacher, model_or_none, teacher_of
from treewright.learners.base import number, whole
from treewright.learners.monotone import monotone_directions
from treewright.learners.recording import recorded_learner
from treewright.model.forest import Forest

DEFAULT_LOSS = 0.005


@dataclass(frozen=True)
class Goal:
    """What the user asked for."""

    max_nodes: int | None
    max_loss: float | None
    monotonic_cst: Any
    seed: int

    @classmethod
    def checked(
        cls, max_nodes: int | None, max_loss: float | None, monotonic_cst: Any, random_state: int | None
    ) -> Self:
        check(whole(1), max_nodes=max_nodes)
        check(number(0, 1), max_loss=max_loss)
        check(SEED, random_state=random_state)
        return cls(max_nodes, max_loss, monotonic_cst, int(np.random.default_rng(random_state).integers(1 << 30)))

    @property
    def chooses_size(self) -> bool:
        return self.max_nodes is None or self.max_loss is not None

    def directions(self, teacher: Teacher) -> Array | None:
        """The constraints asked for, or else those that a model of ours was fitted with."""
        recorded = getattr(recorded_learner(teacher.provenance), "monotonic_cst", None)
        return monotone_directions(recorded if self.monotonic_cst is None else self.monotonic_cst, teacher.table.schema)

    def size(self, teacher: Teacher, directions: Array | None, most_nodes: int | None) -> Size:
        if self.max_nodes is not None and self.max_loss is None:
            return Size(self.max_nodes, True)
        max_loss = DEFAULT_LOSS if self.max_loss is None else self.max_loss
        size = smallest_size(teacher, max_loss, self.max_nodes or most_nodes, directions, self.seed)
        return size if size.is_enough or self.max_nodes is None else Size(self.max_nodes, False)


def shrink(
    forest: Any,
    X: Any,
    y: Any,
    max_nodes: int | None = None,
    max_loss: float | None = None,
    *,
    sample_weight: Any = None,
    monotonic_cst: Any = None,
    new_rows: bool = False,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Forest:
    """Distil a model into a small sum of trees with nearly the same predictions.

    The model may be anything that `import_model` accepts, or any object with `predict_proba` (or `predict`, for a
    regression). The result is the smallest sum found that loses at most `max_loss` of accuracy or R squared (0.005 by
    default) and also preserves AUC, average precision, log loss and the mean prediction. With `max_nodes` alone, it is
    the best sum within that size. With both, `max_nodes` is an upper limit.

    `X` and `y` may be the training rows or new ones. Pass `new_rows=True` if the model has seen none of them. Use
    `shrink_report` to measure the result as well.
    """
    goal = Goal.checked(max_nodes, max_loss, monotonic_cst, random_state)
    teacher = teacher_of(forest, model_or_none(forest), X, y, sample_weight, n_jobs)
    teacher = (teacher.told_rows_are_new() if new_rows else teacher).sampled(goal.seed)
    small = shrink_teacher(teacher, goal)
    if goal.chooses_size and not teacher.is_average and needs_stand_in(teacher):
        note(
            "The model seems to have seen these rows, so the size was chosen by shrinking a stand-in. To judge your own"
            " model, give shrink_report new rows as X_test and y_test."
        )
    return small


def shrink_teacher(teacher: Teacher, goal: Goal) -> Forest:
    """The small sum, or the teacher's own forest where that cannot be bettered."""
    forest, directions = teacher.forest, goal.directions(teacher)
    # A forest may break constraints that are only now asked for.
    unchanged = forest if goal.monotonic_cst is None or directions is None else None
    if forest is not None and not forest.used_columns:
        size = Size(1, True)
    else:
        size = goal.size(teacher, directions, max(forest.n_nodes // 2, 1) if forest else None)
    if unchanged is not None and size.n_nodes >= unchanged.n_nodes:
        return unchanged
    if not size.is_enough and goal.max_nodes is None:
        if unchanged is not None:
            note(
                "No smaller model was shown to stay within max_loss, so this one is unchanged."
                " Raise it, or set max_nodes."
            )
            return unchanged
        note("No sum of trees was shown to stay within max_loss. This is about the closest; measure it on new rows.")
    with progress("Shrinking", 1) as advance:
        small = Student(teacher, directions, goal.seed).of_size(size.n_nodes)
        advance(1)
    return replace(small, provenance=teacher.provenance.after("shrunk", teacher.given))
