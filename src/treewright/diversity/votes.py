"""A forest beside labelled rows, and which of its trees may honestly vote on each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.threads import thread_map
from treewright.data.optional_columns import table_with_all
from treewright.data.table import Table
from treewright.evaluation.out_of_bag import in_bag_counts
from treewright.evaluation.recognition import recognise
from treewright.importers.any_model import as_forest
from treewright.importers.bootstraps import loses_a_class, proven_counts
from treewright.model.forest import Forest
from treewright.model.row_sketch import Verdict

# Trees times rows. More rows than this sharpen no figure enough to matter, and are sampled.
_MOST_VOTES = 20_000_000


class FittedRowsError(TreewrightError):
    """The forest was fitted on the rows, and has no out-of-bag votes to give in their place."""


class TooFewRowsError(TreewrightError):
    """Too few rows are out of bag for several trees at once."""


@dataclass(frozen=True, eq=False)
class Votes:
    forest: Forest
    table: Table
    # (trees, rows): whether the tree was grown without the row. None unless these are the recognised training rows.
    out_of_bag: Array | None
    n_jobs: int | None = None
    # The rows as they were given, before any were sampled, and with the columns that the forest does not test.
    given: Table | None = None

    @cached_property
    def verdict(self) -> Verdict:
        """Whether the forest has seen the rows given."""
        return recognise(self.forest, self.given or self.table)

    @property
    def source(self) -> str:
        """Completes "measured on ..."."""
        return "the rows given" if self.out_of_bag is None else "out-of-bag votes"

    @cached_property
    def counted(self) -> Array:
        """(trees, rows): the votes that count."""
        return np.ones((len(self.forest.trees), len(self.table)), bool) if self.out_of_bag is None else self.out_of_bag

    @cached_property
    def answers(self) -> Array:
        """(trees, rows): positions in the classes, or numbers."""
        values, kind = np.ascontiguousarray(self.table.values, np.float64), self.table.target.dtype
        return np.array(thread_map(lambda tree: tree.answers(values).astype(kind), self.forest.trees, self.n_jobs))

    def take(self, rows: Array) -> "Votes":
        out_of_bag = None if self.out_of_bag is None else self.out_of_bag[:, rows]
        return replace(self, table=self.table.take(rows), out_of_bag=out_of_bag)

    def sampled(self, most_votes: int = _MOST_VOTES) -> "Votes":
        """Enough of the rows on which some tree may vote."""
        rows, most = np.flatnonzero(self.counted.any(axis=0)), max(most_votes // len(self.forest.trees), 2_000)
        if not len(rows):
            raise FittedRowsError(
                "Every tree was fitted on every one of these rows. Give rows that they have not seen."
            )
        if self.out_of_bag is not None and loses_a_class(self.table, self.out_of_bag.max(axis=0)):
            raise FittedRowsError(
                "Nearly every tree drew the rows of one class, as class weights make them do, so out-of-bag votes"
                " would leave that class out. Give rows that the forest has not seen."
            )
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        return self if len(rows) == len(self.table) else self.take(rows)

    def honest(self) -> "Votes":
        """Votes to report figures from."""
        need_average(self.forest, "Comparing answers", "Only their shapes can be compared.")
        if self.out_of_bag is None and self.verdict.is_seen:
            raise FittedRowsError(
                "The forest was fitted or tuned on these rows, and has no out-of-bag votes on them that would be fair."
                " Give rows that it has not seen."
            )
        return self.sampled()


def votes_of(given: Any, X: Any, y: Any, sample_weight: Any = None, n_jobs: int | None = None) -> Votes:
    """From what a user passes, with out-of-bag votes if these are the training rows."""
    return votes_on(*forest_and_table(given, X, y, sample_weight), n_jobs, estimator=given)


def forest_and_table(given: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Forest, Table]:
    if X is None or y is None:
        raise TreewrightError("This needs both rows and their right answers. Give the two together.")
    forest = as_forest(given)
    return forest, table_with_all(forest.schema, forest.used_columns, X, y, sample_weight)


def all_votes(forest: Forest, table: Table, n_jobs: int | None = None) -> Votes:
    """Without looking for the trees' samples, which takes memory for every tree and row."""
    if not len(table):
        raise TreewrightError("No row has a right answer to compare the trees' with. Give labelled rows.")
    return Votes(forest, _tested_part(forest, table), None, n_jobs, table)


def votes_on(forest: Forest, table: Table, n_jobs: int | None = None, estimator: Any = None) -> Votes:
    votes, counts = all_votes(forest, table, n_jobs), in_bag_counts(forest, table)
    if counts is None and hasattr(type(estimator), "estimators_samples_"):
        # Draws with weights of their own, without replacement, or after a draw of columns.
        counts = proven_counts(forest, table, estimator.estimators_samples_)
    return votes if counts is None or counts.all() else replace(votes, out_of_bag=counts == 0)


def training_weight(forest: Forest) -> float:
    """About how many rows the forest was fitted on."""
    return float(forest.trees[0].leaves.counts.sum()) / (forest.bagging.fraction if forest.bagging else 1.0)


def _tested_part(forest: Forest, table: Table) -> Table:
    """The table with nothing in the columns that the forest never tests, which the caller need not have given."""
    if len(forest.used_columns) == len(table.schema.columns):
        return table
    tested = np.isin(np.arange(len(table.schema.columns)), forest.used_columns)
    return replace(table, values=np.where(tested, table.values, 0))


def need_classes(forest: Forest, job: str, remedy: str) -> None:
    if not forest.schema.is_classification:
        raise TreewrightError(f"{job} needs classes, but this forest predicts numbers. {remedy}")


def need_average(forest: Forest, job: str, remedy: str) -> None:
    if forest.adds_terms:
        raise TreewrightError(f"{job} needs trees that each give an answer, but this model adds its trees up. {remedy}")
