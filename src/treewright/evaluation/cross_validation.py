"""Estimating a learner's scores on new rows, from rows that had no part in fitting or tuning."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright.data.equal_rows import class_places
from treewright.data.resampling import Fold, Folds
from treewright.data.table import Table
from treewright.evaluation.holding_out import Periods, ScoringFolds, dependence_of, guards
from treewright.evaluation.holding_out import usual_folds as usual_folds
from treewright.evaluation.measuring import joined, loss_of, measure, measure_scores
from treewright.evaluation.out_of_bag import in_bag_counts, out_of_bag_scores
from treewright.evaluation.scores import Performance
from treewright.evaluation.time_order import time_leant_on
from treewright.importers.bootstraps import loses_a_class
from treewright.learners.base import Learner
from treewright.model.base import Model, positive_class
from treewright.model.forest import Forest

_FEWEST_VOTERS = 3


class Fit(NamedTuple):
    """What one fold's model cost. Only trees and forests have leaves."""

    n_nodes: int
    n_leaves: int | None
    seconds: float


class Trial(NamedTuple):
    """A model and rows that it has not seen. A fold's may both have the classes in another order than their names."""

    model: Model
    table: Table
    positive: int | None


@dataclass(frozen=True, eq=False)
class Estimate:
    performance: Performance
    # Completes "measured by ...".
    method: str
    # The table's rows that were scored, in the order of `performance`.
    rows: Array
    fits: tuple[Fit, ...] = ()
    # None for out-of-bag votes.
    folds: Folds | None = None
    # Those of the folds that the figure is of, if they were kept.
    trials: tuple[Trial, ...] = ()


def positive_of(table: Table, positive: object = None) -> int | None:
    """`Model.positive_class` for the models of a table. Folds may differ on which class is the rarer."""
    return positive_class(table.schema, positive, table.class_totals() if table.schema.n_outputs == 2 else None)


def cross_validate(
    learner: Learner,
    table: Table,
    folds: Folds,
    validation: Table | None = None,
    *,
    positive: int | None = None,
    one_at_a_time: bool = False,
    keep_trials: bool = False,
) -> Estimate:
    """Answer each fold's test rows by a model that the whole learner, tuning included, makes from its training rows.

    Folds share the threads, unless they are run `one_at_a_time` so that their times mean something.
    """
    positive, loss = positive_of(table) if positive is None else positive, loss_of(vars(learner))

    # Ties go to the first class, so classes are put in an order that their names have no part in.
    places = class_places(table) if table.schema.is_classification and not _names_classes(learner) else None
    learnt, validation = _reordered(table, places), validation and _reordered(validation, places)

    def run(fold: Fold) -> tuple[Performance, Fit, Trial | None]:
        training, started = learnt.part(fold.train), time.perf_counter()
        model = learner.learn(training, validation)
        fit = Fit(model.n_nodes, getattr(model, "n_leaves", None), time.perf_counter() - started)
        performance = measure(model, table.part(fold.test), positive, n_jobs=learner.n_jobs, places=places)
        place = positive if places is None or positive is None else int(places[positive])
        trial = Trial(model, learnt.part(fold.test), place) if keep_trials else None
        return replace(performance, loss=loss), fit, trial

    parts, fits, trials = zip(*folds.map(run, 1 if one_at_a_time else learner.n_jobs), strict=True)
    kept = trials[-folds.n_latest :] if isinstance(folds, Periods) else trials
    return replace(pooled(folds, list(parts)), fits=fits, trials=kept if keep_trials else ())


def _names_classes(learner: object) -> bool:
    """Whether a setting of the learner, or of one inside it, would mean something else with the classes reordered."""
    inner = getattr(learner, "estimator", None)
    is_set = any(getattr(learner, name, None) is not None for name in ("costs", "monotonic_cst"))
    return is_set or hasattr(learner, "names_classes") or (inner is not None and _names_classes(inner))


def _reordered(table: Table, places: Array | None) -> Table:
    if places is None:
        return table
    factors = None if table.class_weight is None else table.class_weight[places.argsort()]
    return replace(table, target=np.where(table.target < 0, table.target, places[table.target]), class_weight=factors)


def pooled(folds: Folds, parts: list[Performance]) -> Estimate:
    """One estimate, from the performance on each fold's test rows in the table's order."""
    tested = [np.flatnonzero(fold.test) for fold in folds]
    count_weight = folds.count_weight if isinstance(folds, ScoringFolds) else None

    def with_units(performance: Performance, rows: Array) -> Performance:
        units = None if folds.units is None else folds.units[rows]
        # One fold of a large table measures its model so loosely that the final one's difference is lost in that.
        refitted = len(folds) > 1 or isinstance(folds, Periods)
        return replace(performance, units=units, count_weight=count_weight, refitted=refitted)

    n_earlier = len(folds) - folds.n_latest if isinstance(folds, Periods) else 0
    earlier = tuple(replace(with_units(parts[at], tested[at]), refitted=False) for at in range(n_earlier))
    rows = np.concatenate(tested[n_earlier:])
    order = rows.argsort()
    performance = with_units(joined(parts[n_earlier:]).take(order), rows[order])
    return Estimate(replace(performance, earlier=earlier), folds.method, rows[order], folds=folds)


def out_of_bag(model: Model, table: Table, n_jobs: int | None = None, positive: int | None = None) -> Estimate | None:
    """Answer each training row by the trees that did not draw it.

    None unless this is a forest's own table, and None where time matters, since those trees have seen later rows.
    """
    if not isinstance(model, Forest) or table.times is not None:
        return None
    counts = in_bag_counts(model, table)
    if counts is None or time_leant_on(model, table):
        return None
    scores, n_voters = out_of_bag_scores(model, table, counts > 0, n_jobs)
    # In a small forest, or for heavy rows that nearly every tree draws, too few trees are left to stand for it.
    if np.average(n_voters >= _FEWEST_VOTERS, weights=table.weights) < 0.95 or loses_a_class(table, n_voters > 0):
        return None
    rows, (units, count_weight) = np.flatnonzero(n_voters), dependence_of(table)
    positive = positive_of(table) if positive is None else positive
    performance = measure_scores(model, table.take(rows), scores[rows], positive)
    performance = replace(
        performance, units=None if units is None else units[rows], count_weight=count_weight, refitted=True
    )
    return Estimate(performance, ", with ".join(("out-of-bag votes", *guards(table, units))), rows)


def estimate(
    learner: Learner,
    table: Table,
    model: Model | None = None,
    validation: Table | None = None,
    positive: int | None = None,
    keep_trials: bool = False,
) -> Estimate | None:
    """What to expect on new rows from the learner's `model` of the whole table. None for one row, or one group.

    Out-of-bag votes have no trials, so with `keep_trials` a forest too is fitted in folds.
    """
    if len(table) < 2 or (table.groups is not None and not np.ptp(table.groups)):
        return None
    if model is not None and not keep_trials and (by_votes := out_of_bag(model, table, learner.n_jobs, positive)):
        return by_votes
    folds = usual_folds(table, learner.generator(), model, time_name=learner.time)
    return cross_validate(learner, table, folds, validation, positive=positive, keep_trials=keep_trials)
