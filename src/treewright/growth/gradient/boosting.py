"""Gradient boosting on binned rows. The loop over trees is inside a kernel, which does a bounded amount each call."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.threads import checkpoint, map_ahead, thread_count, thread_map
from treewright.data.resampling import Fold
from treewright.data.table import Table
from treewright.growth.gradient.assembly import as_sum, as_term
from treewright.growth.gradient.binning import Binned, Binning
from treewright.growth.gradient.losses import Loss
from treewright.growth.gradient.records import Limits, Workspace, make_workspace
from treewright.growth.gradient.sampling import Rows
from treewright.growth.gradient.shapes import Shape, in_order, shape_of
from treewright.growth.gradient.steps import GIVEN, Steps, take_steps
from treewright.model.forest import Forest
from treewright.model.links import Link

_MOST_ROUNDS_IN_A_CALL = 5
_CELLS_PER_CALL = 200_000_000
_LEAST_CELLS_FOR_THREADS = 100_000
# Newton steps overshoot where the curvature is tiny, as for a rare class. This bounds them, before the learning rate.
_MOST_STEP = {Link.IDENTITY: math.inf, Link.LOGIT: 10.0, Link.LOG: 3.0}


@dataclass(frozen=True)
class Boosting:
    """How to boost. Weights count rows."""

    rounds: int = 200
    learning_rate: float = 0.1
    most_leaves: int = 8
    most_depth: int | None = None
    # The share of the columns that each tree may test, and the fewest: one column alone shows no interaction.
    tree_share: float = 0.5
    least_columns: int = 3
    # About how many rows a tree's splits are searched on, or 0 for all. Its leaves are fitted on all.
    n_sampled: int = 0
    l2: float = 5.0
    # A leaf needs the curvature of this many average rows.
    least_rows: float = 10.0
    category_charge: float = 1.0
    # With many classes: 0 for a tree for each class in each round; else one tree for all, searched in so many planes.
    shared_planes: int = 0
    # Rounds without a better held-out loss after which to stop.
    patience: int = 20


class Boosted(NamedTuple):
    raw: Array  # (width, rows), for every row whatever its weight
    rounds: int
    held_out_loss: float  # weighted sum of deviances; 0 if no row was held out


class Booster:
    """One sum of trees as it grows. `directions` has each column's monotone constraint.

    The trees of each class form a series of their own, so that a round's trees can grow side by side.
    """

    def __init__(
        self,
        data: Binned,
        loss: Loss,
        target: Array,
        weights: Array,
        how: Boosting,
        seed: int = 0,
        directions: Array | None = None,
        counted: Array | None = None,
    ) -> None:
        self.data, self.loss, self.how, self.target, self.rounds = data, loss, how, frozen(target), 0
        self.base = loss.best_constant(target, weights)
        self.raw = np.repeat(self.base[:, np.newaxis], data.n_rows, axis=1)
        self.derivatives = np.empty((2, *self.raw.shape))
        n_series, most_leaves = 1 if how.shared_planes else loss.width, int(min(how.most_leaves, data.n_rows))
        self.most_rounds = int(
            np.clip(_CELLS_PER_CALL // (len(data.by_column) + 20 * self.raw.size), 1, _MOST_ROUNDS_IN_A_CALL)
        )
        if loss.is_quantile or n_series > 1:
            self.most_rounds = 1
        l2 = float(how.l2 * _dispersion(loss, target, weights, self.raw))
        most_depth = int(how.most_depth or most_leaves)
        self.limits = Limits(most_leaves, most_depth, 1.0, l2, float(how.least_rows), 0.0, float(how.category_charge))
        common = (
            loss.code if n_series == 1 else GIVEN,
            float(loss.quantile),
            0.0 if loss.is_quantile else float(how.learning_rate),
            _MOST_STEP[loss.link],
            max(math.ceil(how.tree_share * len(data.n_bins)), how.least_columns),
            Rows.of(weights, how.n_sampled),
            self.target,
            frozen(() if counted is None or (counted == 1).all() else counted),
        )
        outputs, self.series = loss.width // n_series, []
        for number in range(n_series):
            n_planes = min(outputs, how.shared_planes or 1)
            work = make_workspace(data, most_leaves, n_planes, seed + number, self.most_rounds, directions)
            raw, slopes, curvatures = (each.reshape(n_series, -1)[number] for each in (self.raw, *self.derivatives))
            sums, roots = np.zeros(8 * most_leaves), np.zeros(self.most_rounds + 1, np.int64)
            values, covers = np.zeros((len(work.nodes), outputs)), np.zeros(len(work.nodes))
            self.series.append((work, Steps(*common, raw, slopes, curvatures, sums, roots, values, covers)))

    def advance(self, most_rounds: int, n_jobs: int | None = 1) -> int:
        """Boost for at most so many rounds, and say how many."""
        checkpoint()
        rounds = int(min(most_rounds, self.most_rounds))

        def run(series: tuple[Workspace, Steps]) -> None:
            take_steps(self.data, series[0], self.limits, series[1], rounds)

        if len(self.series) > 1:
            self.loss.derivatives(self.target, self.raw, self.derivatives)
            thread_map(run, self.series, n_jobs if len(self.data.by_column) > _LEAST_CELLS_FOR_THREADS else 1)
        else:
            run(self.series[0])
        if self.loss.is_quantile:
            self._step_to_quantiles(*self.series[0])
        self.rounds += rounds
        return rounds

    def latest_trees(self, rounds: int) -> Iterator[tuple[Shape, Array, Array]]:
        """Those of the last `advance`, each with its values as (width, nodes) and its nodes' counts."""
        for number, (work, steps) in enumerate(self.series):
            for root, end in pairwise(steps.roots[: rounds + 1].tolist()):
                values = np.zeros((self.loss.width, end - root))
                values[number : number + steps.values.shape[1]] = steps.values[root:end].T
                yield shape_of(work, root, end), values, steps.covers[root:end].copy()

    def _step_to_quantiles(self, work: Workspace, steps: Steps) -> None:
        """Slopes of a quantile's loss have no size, so each leaf moves towards the quantile of its residuals."""
        ends, weights, n_nodes = work.ends.astype(np.intp), steps.rows.weights, steps.roots[1]
        values = self.how.learning_rate * self.loss.leaf_quantiles(steps.target - steps.raw, weights, ends, n_nodes)
        values = in_order(
            shape_of(work, 0, n_nodes), self.data, work.directions, values, np.bincount(ends, weights, n_nodes)
        )
        steps.values[:n_nodes, 0] = values
        self.raw += values[ends]


def _dispersion(loss: Loss, target: Array, weights: Array, raw: Array) -> float:
    """With a log link the curvature has the target's units, and a penalty must have them too."""
    if loss.link is not Link.LOG:
        return 1.0
    slopes, curvatures = loss.derivatives(target, raw)
    return float((weights * slopes**2).sum() / (weights * curvatures).sum())


def boost_folds(
    data: Binned,
    loss: Loss,
    target: Array,
    folds: Sequence[Fold],
    how: Boosting = Boosting(),
    *,
    seed: int = 0,
    directions: Array | None = None,
    advance: Callable[[float], None] | None = None,
    n_jobs: int | None = 1,
) -> list[Boosted]:
    """Each fold's raw scores, after the number of rounds that is best on all the held-out rows. No `Tree` is built.

    A fold that stopped where its own held-out rows liked best would flatter itself. `advance` is given parts of 1.
    """
    boosters = [Booster(data, loss, target, fold.train, how, seed + n, directions) for n, fold in enumerate(folds)]
    judged = [np.flatnonzero(fold.test) for fold in folds]

    def go_on(number: int) -> Boosted:
        booster, rows = boosters[number], judged[number]
        while booster.rounds < goal:
            booster.advance(goal - booster.rounds)
        deviances = loss.deviance(target[rows], booster.raw.take(rows, axis=1))
        return Boosted(booster.raw.copy(), goal, float((deviances * folds[number].test[rows]).sum()))

    goal = 0
    best = list(map(go_on, range(len(folds))))
    while goal < how.rounds and goal - best[0].rounds < how.patience:
        step = min(max(_MOST_ROUNDS_IN_A_CALL, goal // 16), how.rounds - goal)
        goal += step
        found = thread_map(go_on, range(len(folds)), n_jobs)
        if held_out_loss(found) < held_out_loss(best) or not any(map(len, judged)):
            best = found
        if advance:
            advance(step / how.rounds)
    if advance:
        advance(1 - goal / (how.rounds or 1))
    return best


def boost(data: Binned, loss: Loss, target: Array, weights: Array, held_out: Array | None, how: Boosting) -> Boosted:
    """`boost_folds` for one fold. With nothing held out, it takes all the rounds."""
    fold = Fold(weights, np.zeros(len(weights)) if held_out is None else held_out)
    return boost_folds(data, loss, target, [fold], how)[0]


def held_out_loss(of_fold: list[Boosted]) -> float:
    return sum(each.held_out_loss for each in of_fold)


def boosted_forest(
    table: Table, binnings: list[Binning], booster: Booster, advance: Callable[[float], None], n_jobs: int | None = 1
) -> Forest:
    """Boost for all the rounds, and keep the trees. Those that found no split go into the base."""
    loss, n_rounds, base, trees = booster.loss, booster.how.rounds, booster.base.copy(), []

    def grow_next(done: int) -> list[tuple[Shape, Array, Array]]:
        rounds = booster.advance(n_rounds - done, n_jobs)
        advance(rounds / n_rounds)
        return list(booster.latest_trees(rounds))

    # One thread grows the next trees while this one assembles the last.
    starts = range(0, n_rounds, booster.most_rounds)
    for grown in map_ahead(grow_next, starts, 1) if thread_count(n_jobs) > 1 else map(grow_next, starts):
        for shape, values, covers in grown:
            if shape.n_leaves == 1:
                base += values[:, 0]
            else:
                trees.append(as_term(table.schema, binnings, shape, loss.in_outputs(values), covers))
    return as_sum(table, loss, base, trees)
