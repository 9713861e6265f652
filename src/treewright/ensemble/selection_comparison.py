"""Comparing selection methods on one table: each fold grows a forest, selects from it, and scores on other rows."""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.make_table import make_table
from treewright.data.resampling import Fold
from treewright.data.table import Table
from treewright.diversity.structure import check_pairs
from treewright.diversity.votes import all_votes, votes_on
from treewright.ensemble.checks import check
from treewright.ensemble.selection import ORDERINGS, Selector, Weight, check_method
from treewright.ensemble.selection_gains import RowLosses, SelectionComparison, joined, row_losses, summarise
from treewright.evaluation.holding_out import Periods, usual_folds
from treewright.evaluation.intervals import Sample
from treewright.evaluation.time_order import time_columns
from treewright.learners.base import learner_of, whole
from treewright.learners.forest import RandomForest

# The weights of behaviour and of structure.
_DRSE: dict[str, tuple[Weight, Weight]] = {
    "drse": (0.0, 0.0),
    "drse+behaviour": ("auto", 0.0),
    "drse+structure": (0.0, "auto"),
    "drse+both": ("auto", "auto"),
}
COMPARED = (*_DRSE, "gasen", *ORDERINGS)
_FOR_REGRESSION = (*_DRSE, "gasen", "structural", "reduce-error")


class _Trial(NamedTuple):
    losses: RowLosses
    weights: dict[str, Array]


def compare_selection(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    methods: Sequence[str] | None = None,
    sizes: Sequence[int] | None = None,
    n_folds: int | None = None,
    sample_weight: Any = None,
) -> SelectionComparison:
    """Cross-validate methods of selecting trees against a random choice of as many trees, at each of the `sizes`.

    `estimator` is a `ForestClassifier` or `ForestRegressor`, whose settings are used to grow a new forest in each fold.
    `methods` may name those of `select`, and also "drse+behaviour", "drse+structure" and "drse+both", which tune the
    weights of DRSE's diversity terms.
    """
    learner = learner_of(estimator)
    if not isinstance(learner, RandomForest):
        raise TreewrightError(
            f"Each fold grows a new forest, so give a ForestClassifier or ForestRegressor, not a"
            f" {type(estimator).__name__}. For a forest that is already fitted, use error_curve with test rows."
        )
    task = getattr(estimator, "_task", None)
    table = make_table(X, y, task=task, sample_weight=sample_weight, **learner.table_settings())
    return compare_on(learner, table, methods, sizes, n_folds)


def compare_on(
    learner: RandomForest, table: Table, methods: Sequence[str] | None, sizes: Sequence[int] | None, n_folds: int | None
) -> SelectionComparison:
    learner.check_table(table)
    check(whole(2), n_folds=n_folds, n_estimators=learner.n_estimators)
    check_pairs(learner.n_estimators)
    methods, sizes = _methods(methods, table), _sizes(sizes, learner.n_estimators)
    seed = int(learner.generator().integers(1 << 31))
    # Where a column may be the time, a forest of the whole table shows whether it matters.
    model = learner.learn(table) if learner.time is None and time_columns(table) else None
    folds = usual_folds(table, learner.generator(), model, n_folds, learner.time)
    scored = folds.last(folds.n_latest) if isinstance(folds, Periods) else folds

    def run(fold: Fold) -> _Trial:
        training = table.part(fold.train)
        forest = learner.grow_forest(training, None)
        selector = Selector.of(votes_on(forest, training, learner.n_jobs), seed)
        chosen, weights = _choose(selector, methods, sizes)
        return _Trial(row_losses(all_votes(forest, table.part(fold.test), learner.n_jobs), chosen, seed), weights)

    trials = scored.map(run, learner.n_jobs, "Comparing selections")
    rows = np.concatenate([np.flatnonzero(fold.test) for fold in scored])
    row_weights = np.concatenate([fold.test[fold.test > 0] for fold in scored])
    sample = Sample(row_weights, None if folds.units is None else folds.units[rows], True, folds.count_weight)
    weights = {method: np.array([trial.weights[method] for trial in trials]) for method in trials[0].weights}
    losses = joined([trial.losses for trial in trials])
    return summarise(losses, sample, learner.n_estimators, methods, sizes, f"by {folds.method}", weights)


def _choose(
    selector: Selector, methods: Sequence[str], sizes: Sequence[int]
) -> tuple[list[Sequence[Array]], dict[str, Array]]:
    """Each method's members at each size, and the weights that were tuned."""
    chosen: list[Sequence[Array]] = []
    tuned = {}
    for method in methods:
        if method in _DRSE:
            members, weights = zip(*(selector.drse(size, *_DRSE[method]) for size in sizes), strict=True)
            chosen.append(members)
            if "auto" in _DRSE[method]:
                tuned[method] = np.array(weights)
        elif method == "gasen":
            chosen.append([selector.gasen(size) for size in sizes])
        else:
            order = selector.order(method, max(sizes))
            chosen.append([order[:size] for size in sizes])
    return chosen, tuned


def _methods(given: Sequence[str] | None, table: Table) -> Sequence[str]:
    known = COMPARED if table.schema.is_classification else _FOR_REGRESSION
    methods = list(dict.fromkeys([given] if isinstance(given, str) else given or known))
    for method in methods:
        check_method(method, known)
    return methods


def _sizes(given: Sequence[int] | None, n_trees: int) -> list[int]:
    sizes = [] if given is None else np.atleast_1d(np.array(given, object)).tolist()
    if not sizes:
        usual = (step * 10**power for power in count() for step in (1, 2 if power else 3, 5))
        return list(takewhile(lambda size: size < n_trees, usual))
    for size in sizes:
        if not whole(1).test(size) or size > n_trees:
            raise TreewrightError(f"Each size must be a whole number from 1 to the forest's {n_trees}, not {size!r}.")
    return sorted(set(map(int, sizes)))
