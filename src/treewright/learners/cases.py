"""Rote and case-based learning."""

from dataclasses import replace

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import checkpoint
from treewright.data.table import Table
from treewright.learners.base import one_of, setting, settings, whole
from treewright.learners.case_adaptation import learn_adaptation
from treewright.learners.incremental.memory import KeepsLearning
from treewright.model.base import decide
from treewright.model.case_search import CaseSearch, Measure
from treewright.model.cases import CaseBase, NumericCases
from treewright.model.predict.nearest_cases.rote_memory import comparable

_USUAL_PASSES = 8
# The share by which the rows, or a large base's ranges, may grow before the base is made again.
_LEEWAY, _LARGE = 0.05, 1000


@settings
class Cases(KeepsLearning):
    """Remember the rows, and answer from the most similar."""

    tasks = ("classification", "regression")

    n_neighbors: int = setting(default=5, help="The number of nearest cases that answer a row.", allowed=whole(1))
    similarity: str = setting(
        default="gower",
        help="How rows are compared: gower compares their columns, and forest counts the trees in which they share"
        " a leaf.",
        allowed=one_of("gower", "forest"),
    )
    n_estimators: int = setting(default=100, help="The number of trees used for forest similarity.", allowed=whole(1))
    condense: bool = setting(
        default=False,
        help="Keep only enough cases to answer every training row as before.",
        allowed=one_of(False, True),
    )
    adapt: bool = setting(
        default=True,
        help="For a numeric target, adjust each case's value for the differences between the case and the row.",
        allowed=one_of(False, True),
    )

    def follower(self, table: Table) -> "_Retainer":
        return _Retainer(self, table)

    def case_base(self, table: Table) -> CaseBase:
        if self.condense and not table.schema.is_classification:
            raise TreewrightError("condense keeps the cases that decide a class, but these answers are numbers.")
        cases = replace(distinct_cases(table), n_neighbors=int(self.n_neighbors))
        if self.similarity == "forest":
            from treewright.learners.forest import RandomForest

            learner = RandomForest(n_estimators=self.n_estimators, random_state=self.random_state, n_jobs=self.n_jobs)
            cases = replace(cases, forest=learner.learn(table))  # type: ignore[arg-type]
        if isinstance(cases, NumericCases) and self.adapt:
            return replace(cases, adaptation=learn_adaptation(cases, self.generator(), self.n_jobs))
        return condensed(cases, self.generator(), self.n_jobs) if self.condense else cases


def distinct_cases(table: Table) -> CaseBase:
    """Equal rows make one case, with the count of each class or the mean answer."""
    schema, rows = table.schema, comparable(table.values)
    ranges = frozen(np.nan_to_num(np.stack((np.fmin.reduce(rows), np.fmax.reduce(rows)))))
    search, case = CaseSearch.of_rows(rows, Measure(schema, ranges, None, False))
    if schema.is_classification:
        counts = np.bincount(
            case * schema.n_outputs + table.target, table.weights, len(search.values) * schema.n_outputs
        )
        return CaseBase(schema, search.values, counts.reshape(-1, schema.n_outputs), ranges, search=search)
    counts = np.bincount(case, table.weights)
    solutions = np.bincount(case, table.target * (table.weights / counts[case]))
    return NumericCases(schema, search.values, counts[:, np.newaxis], ranges, solutions=solutions, search=search)


class _Retainer:
    """Adds new rows to the case base as it is, until what was learnt from the old ones is out of date."""

    model: CaseBase
    # The rows that the model holds, and those that it was last made from.
    _n_rows: int
    _n_learnt: int

    def __init__(self, learner: Cases, table: Table) -> None:
        self.learner, self.schema = learner, table.schema
        self._learn(table)

    def update(self, table: Table) -> None:
        added = distinct_cases(table.take(np.arange(self._n_rows, len(table))))
        if self.learner.condense or len(table) > self._n_learnt * (1 + _LEEWAY) or not self._are_in_range(added.values):
            self._learn(table)
        else:
            self.model, self._n_rows = self.model.retained(added), len(table)

    def _learn(self, table: Table) -> None:
        self.model = self.learner.case_base(table)
        self._n_rows = self._n_learnt = len(table)

    def _are_in_range(self, rows: Array) -> bool:
        """A large base allows a little more, or else a column of dates would have every new case outside it."""
        low, high = self.model.ranges
        margin = (high * _LEEWAY - low * _LEEWAY) * (self._n_learnt >= _LARGE)
        return not ((rows < low - margin) | (rows > high + margin)).any()


def condensed(cases: CaseBase, generator: np.random.Generator, n_jobs: int | None = None) -> CaseBase:
    """Hart's rule, a group at a time: keep each case that those kept so far get wrong, until they get none wrong."""
    labels, order = decide(cases.counts), generator.permutation(cases.n_cases)
    kept = np.zeros(cases.n_cases, bool)
    kept[order[0]] = True

    def only(chosen: Array) -> CaseBase:
        return replace(cases, values=cases.values[chosen], counts=cases.counts[chosen])

    # A case is settled if it was answered rightly since the last one was added.
    smaller, n_settled, start = only(kept), 0, 0
    with progress("Condensing", cases.n_cases) as advance:
        while n_settled < cases.n_cases:
            checkpoint()
            size = smaller.n_cases // 2 + 1
            group = order.take(np.arange(start, start + size), mode="wrap")
            group = group[~kept[group]]
            wrong = group[smaller.answers(cases.values[group], n_jobs) != labels[group]]
            start, n_settled = (start + size) % cases.n_cases, n_settled + size
            advance(size / _USUAL_PASSES)
            if len(wrong):
                kept[wrong] = True
                smaller, n_settled = only(kept), 0
    return smaller
