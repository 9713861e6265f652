"""What every model offers, given its scores for encoded rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, cast

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError, suggestion
from treewright._runtime.lazy import provided
from treewright.data.adapters import library_of
from treewright.data.cells import encode_value
from treewright.data.encoding import encode, encode_row
from treewright.data.schema import Schema
from treewright.model.feed_check import FeedCheck, note_broken_columns
from treewright.model.links import Link
from treewright.model.provenance import UNKNOWN, Provenance

# Scores this close to the best are tied, and the first class wins. Exports add in other orders, and must agree.
TIE_TOLERANCE = 1e-9
# Rows are scored in pieces of about this many scores, so that many classes take no more memory than few.
MOST_SCORES = 1 << 22


def decide(scores: Array) -> Array:
    """The position of the winning class, along the last axis."""
    if scores.shape[-1] == 2:
        # NumPy is slow to reduce so short an axis.
        return (scores[..., 0] < scores[..., 1] - TIE_TOLERANCE).astype(np.intp)
    return (scores >= scores.max(axis=-1, keepdims=True) - TIE_TOLERANCE).argmax(axis=-1)


def positive_class(schema: Schema, positive: Any, totals: Array | None) -> int | None:
    """`Model.positive_class`, given the training rows of each class or their shares."""
    if positive is None:
        if schema.n_outputs != 2:
            return None
        return 0 if totals is not None and totals[0] < totals[1] * (1 - 1e-6) else 1
    if not schema.is_classification:
        raise TreewrightError(f"{schema.target.name!r} holds numbers, so it has no positive class. Leave that out.")
    labels, position = schema.target.categories, encode_value(schema.target, positive)
    if np.isnan(position):
        shown = ", ".join(map(repr, labels[:10])) + ", ..." * (len(labels) > 10)
        raise TreewrightError(f"The positive class {positive!r} is not among {shown}.{suggestion(positive, labels)}")
    return int(position)


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    kind: ClassVar[Literal["tree", "forest", "rules", "cases"]]
    # Without annotations, since they are fields only of the models that can have others.
    link = Link.IDENTITY
    base = cast(Array | None, None)

    schema: Schema
    provenance: Provenance = field(default=UNKNOWN, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived and cached, which may be far larger."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]

    @property
    def layers(self) -> tuple["Model", ...]:
        """The model, and then each one that answers the rows which the one before leaves."""
        return (self,)

    @property
    def members(self) -> tuple[tuple[Any, ...], Array]:
        """The trees whose scores are added up, and their weights. Rules and cases have none."""
        return (), np.empty(0)

    @property
    def is_rule_list(self) -> bool:
        """Whether it is rules that are tried in turn."""
        return False

    @property
    def adds_terms(self) -> bool:
        """Whether its leaves or rules are terms of a sum, as a boosted model's are, and not answers of their own."""
        return False

    @property
    @abstractmethod
    def used_columns(self) -> tuple[int, ...]:
        """The columns that the model tests, in order. Input need have no others."""

    @property
    @abstractmethod
    def n_nodes(self) -> int:
        """The number of tests and leaves in the model."""

    @abstractmethod
    def scores(self, values: Array, n_jobs: int | None = None) -> Array:
        """For encoded rows: class probabilities, or one column of numbers."""

    def segments_of(self, values: Array, n_jobs: int | None = None) -> Array:
        """`apply`, for encoded rows."""
        raise TreewrightError("This model has no leaves to number. Use a tree, a forest or a rule list.")

    def decide(self, scores: Array) -> Array:
        """The class to answer, along the last axis: the likeliest or, where mistakes have costs, the cheapest."""
        return decide(scores @ self.schema.savings if self.schema.costs else scores)

    def answers(self, values: Array, n_jobs: int | None = None) -> Array:
        """For encoded rows: positions in `classes`, or numbers. Comparable with `Table.target`."""
        if not self.schema.is_classification:
            return self.scores(values, n_jobs)[:, 0]
        blocks = np.array_split(values, 1 + len(values) * self.schema.n_outputs // MOST_SCORES)
        return np.concatenate([self.decide(self.scores(block, n_jobs)) for block in blocks])

    def answer_one(self, values: Array) -> int | float:
        """`answers` for one encoded row."""
        return self.answers(values[np.newaxis])[0].item()

    @property
    def classes(self) -> Array | None:
        """The class labels in sorted order, or None for a regression."""
        return self.schema.classes if self.schema.is_classification else None

    def positive_class(self, positive: Any = None) -> int | None:
        """The position of the class that scores, views and reasons speak of: the one named, or the rarer of two.

        None for a regression, and for more classes than two unless one is named. A tie goes to the second class.
        """
        return positive_class(self.schema, positive, self.class_shares if self.schema.n_outputs == 2 else None)

    @cached_property
    def class_shares(self) -> Array | None:
        """Each class's share of the training rows, as nearly as the model can tell. None if it cannot."""
        schema = self.schema
        if not schema.is_classification:
            return None
        totals = self._class_totals()
        summary = self.provenance.summaries.get(schema.target.name) if totals is None else None
        if summary and summary.values and (record := self.provenance.training):
            labels = record.schema.target.categories
            shares = {labels[int(code)]: share for code, share in zip(summary.values, summary.shares, strict=True)}
            totals = np.array([shares.get(label, 0.0) for label in schema.target.categories])
        if totals is None or not totals.any():
            totals = self._rough_class_totals()
        return totals / totals.sum() if totals is not None and totals.any() else None

    def _class_totals(self) -> Array | None:
        """The training rows of each class, where the model has counted each row once."""
        last = self.layers[-1]
        if last.kind == "cases":
            return cast(Any, last).counts.sum(axis=0)
        if last.kind == "rules":
            counts = [rule.counts for rule in cast(Any, last).rules if len(rule.counts) == self.schema.n_outputs]
            return np.sum(counts, axis=0) if counts and last.is_rule_list else None
        return _leaf_totals(last) if last.kind == "tree" else None

    def _rough_class_totals(self) -> Array | None:
        """In proportion to the rows that a forest drew, or to the probabilities at a boosted sum's mean score."""
        last = self.layers[-1]
        if last.link is Link.IDENTITY or last.kind != "forest":
            return _leaf_totals(last)
        # Some libraries put the starting score into the first tree.
        means = [weight * tree.value_at(np.array([0]))[0] for tree, weight in zip(*last.members, strict=True)]
        return last.link.inverse(np.sum(means, axis=0) + (0.0 if last.base is None else last.base))

    @cached_property
    def feed_check(self) -> FeedCheck:
        return FeedCheck(self.schema, self.provenance, self.used_columns)

    def _checked(self, X: Any) -> Array:
        """The rows encoded, with a note for any tested column that is plainly broken."""
        values = encode(self.schema, X, self.used_columns)
        note_broken_columns(self, values)
        return values

    def apply(self, X: Any, n_jobs: int | None = None) -> Array:
        """The number of each row's leaf, as views print it; for several trees, a column for each.

        Where C4.5 would share a row among branches, it takes the one with most training rows. A rule list gives the
        number of the rule that answers, or one more than its last where the model behind it does.
        """
        return self.segments_of(self._checked(X), n_jobs)

    def predict(self, X: Any, n_jobs: int | None = None) -> Array:
        """Predict a label or number for each row of a frame or array. For Dask data, the result is lazy."""
        if library_of(X) == "dask":
            return provided("dask_predict")(self, X)
        answers = self.answers(self._checked(X), n_jobs)
        return self.schema.classes[answers] if self.schema.is_classification else answers

    def predict_proba(self, X: Any, n_jobs: int | None = None) -> Array:
        """Predict each row's class probabilities, in the order of `classes`."""
        if not self.schema.is_classification:
            raise TreewrightError("A regression model has no class probabilities. Use predict.")
        if library_of(X) == "dask":
            return provided("dask_predict_proba")(self, X)
        return self.scores(self._checked(X), n_jobs)

    def predict_one(self, row: Any) -> Any:
        """Predict the label or number for one row, given as a dict or as a sequence in column order."""
        answer = self.answer_one(encode_row(self.schema, row, self.used_columns))
        return self.schema.target.categories[int(answer)] if self.schema.is_classification else answer

    def __str__(self) -> str:
        return provided("text")(self)

    def _repr_svg_(self) -> str:
        return provided("picture")(self)


def _leaf_totals(model: Model) -> Array | None:
    """The rows of each class in all the leaves of a model's trees. None if they count no classes."""
    width = model.schema.n_outputs
    entries = [tree.leaves.count_matrix.entries() for tree in model.members[0] if not tree.additive]
    return np.sum([np.bincount(classes, rows, width) for _, classes, rows in entries], axis=0) if entries else None
