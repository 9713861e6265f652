"""The model that is to be shrunk, beside the rows on which it is asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.optional_columns import table_with_all
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.diversity.votes import training_weight
from treewright.ensemble.black_box import black_box_and_table, can_predict
from treewright.ensemble.synthetic_rows import Recombination
from treewright.evaluation.measuring import loss_of
from treewright.evaluation.out_of_bag import in_bag_counts, out_of_bag_scores
from treewright.evaluation.recognition import recognise
from treewright.growth.gradient.losses import Loss
from treewright.importers.any_model import as_forest, as_model
from treewright.importers.bootstraps import loses_a_class
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.links import Link
from treewright.model.provenance import UNKNOWN, Provenance
from treewright.model.row_sketch import Verdict
from treewright.model.tree import Tree

# These keep memory, and the time of one tree, bounded. Larger tables are sampled.
_MOST_ROWS, _MOST_CELLS, _MOST_VOTES = 300_000, 40_000_000, 60_000_000
# A probability of 0 has no logarithm, so each gains this share of its class's mean.
_FLOOR = 0.002


@dataclass(frozen=True, eq=False)
class Teacher:
    # None for an object that can only be asked.
    model: Model | None
    # Gives (rows, outputs) of scores for rows made from those of `given`.
    ask: Callable[[Recombination], Array]
    given: Table
    # The rows in use, and where each stands in `given`.
    table: Table
    rows: Array
    verdict: Verdict
    # Each row's scores from the trees that did not draw it, or NaN. None unless these are a forest's own rows.
    out_of_bag: Array | None = None
    n_jobs: int | None = None

    @classmethod
    def of(cls, model: Model, table: Table, n_jobs: int | None) -> Self:
        def ask(made: Recombination) -> Array:
            return model.scores(made.rows(table.values), n_jobs)

        model, in_bag, out_of_bag = as_forest(model) if isinstance(model, Tree) else model, None, None
        if isinstance(model, Forest) and len(model.trees) * len(table) <= _MOST_VOTES:
            in_bag = in_bag_counts(model, table)
            if in_bag is not None and not in_bag.all() and not loses_a_class(table, (in_bag == 0).any(axis=0)):
                out_of_bag = out_of_bag_scores(model, table, in_bag > 0, n_jobs)[0]
        verdict = recognise(model, table) if in_bag is None else Verdict.ALL
        return cls(model, ask, table, table, np.arange(len(table)), verdict, out_of_bag, n_jobs)

    @property
    def forest(self) -> Forest | None:
        return self.model if isinstance(self.model, Forest) else None

    @property
    def is_average(self) -> bool:
        """Whether it is a random forest, or another plain average of trees."""
        return self.forest is not None and self.forest.is_average

    @property
    def provenance(self) -> Provenance:
        return self.model.provenance if self.model else UNKNOWN

    @property
    def loss(self) -> Loss:
        """What the model aimed at, as far as can be told. Its link is also the small sum's."""
        if self.table.schema.is_classification:
            return Loss("log_loss", n_classes=self.table.schema.n_outputs)
        own = loss_of(self.provenance.settings or {})
        has_log_link = self.model is not None and self.model.link is Link.LOG and self.table.target.min() >= 0
        return Loss("poisson") if has_log_link and own == Loss() else own

    @property
    def most_rows(self) -> int:
        schema = self.table.schema
        return max(min(_MOST_ROWS, _MOST_CELLS // (len(schema.columns) + 8 * schema.n_outputs)), 2_000)

    @property
    def share_given(self) -> float:
        """About what share of the model's training rows these could be: 1 if as many, or if that is unknown."""
        if self.forest is None:
            return 1.0
        # A leaf's cover may be a sum of curvatures. With the log link, that is no count of rows.
        record, has_counts = self.provenance.training, self.forest.link is not Link.LOG
        trained = record.weight if record else training_weight(self.forest) * has_counts
        return min(max(float(self.given.weights.sum()), len(self.given)) / (trained or 1e-9), 1.0)

    @cached_property
    def scores(self) -> Array:
        """Of the table's rows."""
        return self.ask(Recombination(self.rows, self.rows, np.zeros(self.table.values.shape, bool)))

    @property
    def mean_scores(self) -> Array:
        """The mean answer on new rows. A forest's votes for the rows that it drew would misstate it."""
        scores = self.scores
        if self.out_of_bag is not None:
            scores = np.where(np.isnan(self.out_of_bag), scores, self.out_of_bag)
        return np.average(scores, axis=0, weights=self.table.weights)

    def scores_of(self, made: Recombination) -> Array:
        """Of rows made from the table's."""
        return self.ask(made._replace(bases=self.rows[made.bases], donors=self.rows[made.donors]))

    def raw(self, scores: Array) -> Array:
        """Scores as (width, rows), before the link."""
        if self.loss.link is Link.IDENTITY:
            return np.ascontiguousarray(scores.T)
        means = self.mean_scores
        logs = np.log(scores + _FLOOR * (means + 1e-6 * means.max()) + 1e-300).T
        if self.loss.link is Link.LOGIT:
            logs = logs[1:] - logs[0] if len(logs) == 2 else logs - logs.mean(axis=0)
        return np.ascontiguousarray(logs)

    def part(self, weights: Array) -> Self:
        """On the rows to which a fold or a sample gives some weight."""
        out_of_bag = None if self.out_of_bag is None else self.out_of_bag[weights > 0]
        return replace(self, table=self.table.part(weights), rows=self.rows[weights > 0], out_of_bag=out_of_bag)

    def sampled(self, seed: int) -> Self:
        """On no more rows than memory and time allow."""
        if len(self.table) <= self.most_rows:
            return self
        chosen = np.random.default_rng(seed).permutation(len(self.table)) < self.most_rows
        return self.part(self.table.weights * chosen)

    def told_rows_are_new(self) -> Self:
        if self.verdict.is_seen:
            raise TreewrightError(f"These rows are not new: {self.verdict.value}. Do not declare them new.")
        return replace(self, verdict=Verdict.NEW)


def model_or_none(given: Any) -> Model | None:
    """The model as one of ours. None if it cannot be imported, and yet predicts."""
    try:
        return as_forest(given) if isinstance(given, list | tuple) else as_model(given)
    except TreewrightError:
        if not can_predict(given):
            raise
        return None


def teacher_of(
    given: Any,
    model: Model | None,
    X: Any,
    y: Any,
    sample_weight: Any,
    n_jobs: int | None,
    schema: Schema | None = None,
) -> Teacher:
    """From what a user passes, and its `model_or_none`. Without a model or a `schema`, one is inferred."""
    if X is None or y is None:
        raise TreewrightError("This needs both rows and their right answers. Give the two together.")
    if model is None:
        box, table = black_box_and_table(given, X, y, sample_weight, schema)
        return Teacher(None, box.scores, table, table, np.arange(len(table)), Verdict.UNKNOWN, None, n_jobs)
    table = table_with_all(model.schema, model.used_columns, X, y, sample_weight)
    if not len(table):
        raise TreewrightError("No row has a right answer to compare the model's with. Give labelled rows.")
    return Teacher.of(model, table, n_jobs)
