"""Remembered cases as a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from treewright._runtime.arrays import Array, frozen
from treewright._runtime.errors import TreewrightError
from treewright._runtime.progress import progress
from treewright._runtime.threads import thread_count, thread_map
from treewright.data.schema import Schema
from treewright.model.adaptation import Adaptation
from treewright.model.base import Model, decide
from treewright.model.case_search import CaseSearch, Measure
from treewright.model.forest import Forest
from treewright.model.predict.nearest_cases.neighbours import Neighbours
from treewright.model.predict.nearest_cases.rote_memory import comparable

# Added to a distance before dividing by it: a case that is no repeat can still be at distance 0.
_LEAST_DISTANCE = 1e-6
# A thread takes at most so many rows at a time, and at least enough to make so many pairs of a row and a case.
_MOST_ROWS, _FEWEST_PAIRS = 2048, 1 << 19


class Precedent(NamedTuple):
    case: int  # position in the case base
    values: Array  # its encoded row
    counts: Array  # how often it was seen with each class
    label: int  # its commonest class, as a position in `classes`
    similarity: float  # from 0 to 1
    share: float  # its part of the vote
    differing: tuple[int, ...]  # the columns in which it is not as the row is


class Adjustment(NamedTuple):
    """From a precedent's own answer to the one that it suggests for a row. The three add up to that."""

    solution: float
    by_column: Array
    # Takes off the part of its answer that its columns do not account for, as far as such parts do not carry over.
    for_chance: float


@dataclass(frozen=True, eq=False, repr=False)
class CaseBase(Model):
    """Immutable cases. An exact repeat gets that case's answer, and any other row a vote of the nearest."""

    kind = "cases"

    schema: Schema
    # (cases, columns): distinct encoded rows.
    values: Array
    # (cases, classes): how often each was seen with each class. One column where the answers are numbers.
    counts: Array
    # (2, columns): the least and greatest training value, which scale Gower's differences.
    ranges: Array
    n_neighbors: int = 5
    # With a forest, similarity is the share of its trees in which two rows reach the same leaf.
    forest: Forest | None = None
    # Whether distance leaves out a column that either row lacks, as it does in files of format 1.
    skips_missing: bool = False
    # The case bases of further answer columns. Only `predict` and `predict_one` include them.
    others: tuple["CaseBase", ...] = field(default=(), kw_only=True)
    # Derived, but a field so that a copy with another provenance or one more case keeps its indexes.
    search: CaseSearch = field(default=None, kw_only=True)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        object.__setattr__(self, "counts", frozen(self.counts))
        measure = Measure(self.schema, self.ranges, self.forest, self.skips_missing)
        if self.search is None or self.search.values is not self.values or not self.search.measure.is_same(measure):
            object.__setattr__(self, "values", comparable(self.values))
            object.__setattr__(self, "ranges", frozen(self.ranges))
            object.__setattr__(self, "search", CaseSearch(self.values, replace(measure, ranges=self.ranges)))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"search": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_cases={self.n_cases}, similarity={self.similarity!r})"

    def __str__(self) -> str:
        if self.others:
            return "\n\n".join(f"{each.schema.target.name}: {each}" for each in each_answer(self))
        measure = "Gower distance" if self.forest is None else f"proximity in {len(self.forest.trees)} trees"
        return (
            f"{self.n_cases:,} remembered cases.\nA repeat gets its case's answer;"
            f" any other row, {self._how_combined} of the {self.n_neighbors} nearest by {measure}."
        )

    @property
    def _how_combined(self) -> str:
        return "a vote"

    def _repr_svg_(self) -> None:  # type: ignore[override]
        """Cases have no picture."""

    @property
    def n_cases(self) -> int:
        return len(self.values)

    @property
    def n_nodes(self) -> int:
        """One for each case."""
        return self.n_cases

    @property
    def similarity(self) -> str:
        return "gower" if self.forest is None else "forest"

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """All but those in which no case has a value."""
        used = (self.search.n_missing < self.n_cases) | self.skips_missing
        used[list(self.forest.used_columns) if self.forest else []] = True
        return tuple(np.flatnonzero(used).tolist())

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """A label or number for each row, or a column of them for each of several answers."""
        if not self.others:
            return super().predict(X, n_jobs)
        columns = [np.asarray(each.predict(X, n_jobs)) for each in each_answer(self)]
        return np.stack(columns, axis=1, dtype=None if len({each.dtype for each in columns}) == 1 else object)

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Any:
        """Each row's class probabilities; for several answers, a list with those of each."""
        if not self.others:
            return super().predict_proba(X, n_jobs)
        return [each.predict_proba(X, n_jobs) for each in each_answer(self)]

    def predict_one(self, row: Any) -> Any:
        """The label or number for one row; for several answers, a dict of them."""
        if not self.others:
            return super().predict_one(row)
        return {each.schema.target.name: each.predict_one(row) for each in each_answer(self)}

    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        rows = self._comparable(values)
        repeats = self.search.repeats(rows)
        scores, new = self._remembered(repeats), np.flatnonzero(repeats < 0)
        if len(new):
            rows = rows[new] if len(new) < len(rows) else rows
            scores[new] = self.for_nearest(self._combined, rows, self.n_neighbors, n_jobs)
        return scores

    def precedents(self, values: Array) -> list[Precedent]:
        """The cases that answer one encoded row, the most similar first."""
        row = self._comparable(values[np.newaxis])
        found = Neighbours(np.ones(1, int), self.search.repeats(row), np.zeros(1))
        if found.cases[0] < 0:
            found = self.search.nearest(row, self.n_neighbors)
        _, cases, distances = found
        shares, labels = self.shares(found), decide(self.counts[cases])
        differs = self.values[cases].view(np.int64) != row.view(np.int64)
        return [
            Precedent(
                int(cases[place]),
                self.values[cases[place]],
                self.counts[cases[place]],
                int(labels[place]),
                float(1 - distances[place]),
                float(shares[place]),
                tuple(np.flatnonzero(differs[place]).tolist()),
            )
            for place in np.lexsort((cases, distances))
        ]

    def shares(self, found: Neighbours) -> Array:
        """Each case's part in its row's answer."""
        say = self.counts[found.cases].sum(axis=1) / (found.distances + _LEAST_DISTANCE)
        return say / np.add.reduceat(say, found.starts)[found.rows]

    def for_nearest(
        self, use: Callable[[slice, Array, Neighbours], Array], rows: Array, k: int, n_jobs: int | None
    ) -> Array:
        """Find the nearest cases to a piece of the rows at a time, and join what `use` makes of them."""
        step = min(max(math.ceil(len(rows) / thread_count(n_jobs)), _FEWEST_PAIRS // self.n_cases), _MOST_ROWS)
        self.search.prepare()
        with progress("Finding similar cases", len(rows)) as advance:

            def find(start: int) -> Array:
                results, end = [], min(start + step, len(rows))
                while start < end:
                    found = self.search.nearest(rows[start:end], k)
                    piece = slice(start, start + len(found.ends))
                    results.append(use(piece, rows[piece], found))
                    advance(len(found.ends))
                    start = piece.stop
                return np.concatenate(results)

            return np.concatenate(thread_map(find, range(0, len(rows), step), n_jobs))

    def retained(self, added: Self) -> Self:
        """With the cases of another base too. The ranges, forest and adaptation stay as they are here."""
        cases = self.search.repeats(added.values)
        is_new = cases < 0
        cases[is_new] = self.n_cases + np.arange(np.count_nonzero(is_new))
        search = self.search.extended(added.values[is_new]) if is_new.any() else self.search
        return replace(self, values=search.values, search=search, **self._merged(added, cases, len(search.values)))

    def _merged(self, added: Self, cases: Array, n_cases: int) -> dict[str, Any]:
        counts = np.concatenate((self.counts, np.zeros((n_cases - self.n_cases, self.counts.shape[1]))))
        counts[cases] += added.counts
        return {"counts": counts}

    def _comparable(self, values: Array) -> Array:
        if len(self.used_columns) < len(self.schema.columns):
            values = np.where(np.isin(np.arange(values.shape[1]), self.used_columns), values, np.nan)
        return comparable(values)

    def _remembered(self, cases: Array) -> Array:
        counts = self.counts[cases]
        return counts / counts.sum(axis=1, keepdims=True)

    def _combined(self, piece: slice, rows: Array, found: Neighbours) -> Array:
        say, starts = 1 / (found.distances + _LEAST_DISTANCE), found.starts
        votes = np.stack([np.add.reduceat(counts[found.cases] * say, starts) for counts in self.counts.T], axis=1)
        return votes / votes.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False)
class NumericCases(CaseBase):
    """Cases whose answers are numbers. A new row gets a mean of the nearest cases' answers, each adapted to it."""

    # Each case's mean answer.
    solutions: Array = field(kw_only=True)
    adaptation: Adaptation | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "solutions", frozen(self.solutions))

    @property
    def _how_combined(self) -> str:
        return "a weighted mean" if self.adaptation is None else "a weighted mean of the adapted answers"

    @cached_property
    def least_answer(self) -> float:
        """No adjustment makes an answer negative where no case's is."""
        return 0.0 if self.solutions.min() >= 0 else -np.inf

    def adjustments(self, values: Array, precedents: list[Precedent]) -> list[Adjustment]:
        """How each precedent's answer is adapted to one encoded row."""
        row, cases = self._comparable(values[np.newaxis]), [precedent.case for precedent in precedents]
        solutions, adaptation = self.solutions[cases], self.adaptation
        by_column, for_chance = np.zeros((len(cases), row.shape[1])), np.zeros(len(cases))
        if adaptation is not None and precedents[0].differing:
            row, theirs = self.search.measure.scaled(row), self.search.measure.scaled(self.values[cases])
            by_column = adaptation.of_columns(row) - adaptation.of_columns(theirs)
            for_chance = (adaptation.trust - 1) * (solutions - adaptation.expected(theirs))
        return list(map(Adjustment, solutions.tolist(), by_column, for_chance.tolist()))

    def _merged(self, added: Self, cases: Array, n_cases: int) -> dict[str, Any]:
        merged = super()._merged(added, cases, n_cases)
        solutions = np.concatenate((self.solutions, np.zeros(n_cases - self.n_cases)))
        solutions[cases] += (added.solutions - solutions[cases]) * (added.counts / merged["counts"][cases])[:, 0]
        return merged | {"solutions": solutions}

    def _remembered(self, cases: Array) -> Array:
        return self.solutions[cases, np.newaxis]

    def _combined(self, piece: slice, rows: Array, found: Neighbours) -> Array:
        suggested, adaptation, scaled = self.solutions[found.cases], self.adaptation, self.search.measure.scaled
        if adaptation is not None:
            cases, places = np.unique(found.cases, return_inverse=True)
            expected = adaptation.expected(scaled(np.concatenate((self.values[cases], rows))))
            suggested = expected[len(cases) + found.rows] + adaptation.trust * (suggested - expected[places])
        answers = np.add.reduceat(suggested * self.shares(found), found.starts)
        return np.maximum(answers, self.least_answer)[:, np.newaxis]


def each_answer(model: Model) -> tuple[Model, ...]:
    """A model for each answer column. Only a case base can have several."""
    if isinstance(model, CaseBase) and model.others:
        return (replace(model, others=()), *model.others)
    return (model,)


def one_answer(model: Model, name: str | None) -> Model:
    """The model, or that of the named column if it has several answers."""
    answers = {each.schema.target.name: each for each in each_answer(model)}
    if len(answers) > 1 and name not in answers:
        raise TreewrightError(
            f"This model has several answers ({', '.join(map(repr, answers))}), and this needs one."
            " Choose it with --target or the name of y where there is one, or else fit it alone."
        )
    return answers.get(name or "", model)
