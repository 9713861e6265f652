"""Positive and negative examples of a concept."""

import copy
import math
from typing import Any, Self

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright.data.cells import encode_value, encode_vector, parse_value
from treewright.data.make_table import make_table
from treewright.data.schema import Column, Schema
from treewright.data.sources import source_of
from treewright.data.targets import target_series
from treewright.views.phrases import format_label, format_name

_AFFIRMATIVE = frozenset(("yes", "y", "true", "t", "1", "1.0", "+", "positive", "pos", "是"))
_NEGATIVE = frozenset(("no", "n", "false", "f", "0", "0.0", "-1", "-", "negative", "neg", "否"))


class ContradictionError(TreewrightError):
    """No concept of the kind sought fits the examples. `rows` lists the conflicting rows, counted from 1."""

    def __init__(self, message: str, rows: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.rows = rows


class Examples:
    """Encoded rows, which of them are positive, and where each stood in the input."""

    def __init__(self, X: Any, y: Any, positive: Any = None, categorical_features: Any = None) -> None:
        source = source_of(X)
        labels = [True] * source.n_rows if y is None else y
        table = make_table(source, labels, task="classification", categorical_features=categorical_features)
        self.schema: Schema = table.schema
        self.values: Array = np.asarray(table.values, np.float64)
        target = self.schema.target
        self.label = True if y is None else _positive_label(target, positive)
        self.is_positive: Array = table.target == target.codes.get(self.label, -1)
        self.conclusion = "concept" if y is None else f"{format_name(target.name)} = {format_label(self.label)}"
        self.rows = np.arange(len(table)) + 1
        if table.n_unlabelled:
            given = np.empty(source.n_rows)
            encode_vector(target, target_series(labels, source.n_rows)[1], given)
            self.rows = np.flatnonzero(~np.isnan(given)) + 1

    def first(self, n_examples: int) -> Self:
        part = copy.copy(self)
        part.values, part.is_positive = self.values[:n_examples], self.is_positive[:n_examples]
        part.rows = self.rows[:n_examples]
        return part


def _positive_label(target: Column, positive: Any) -> Any:
    labels = target.categories
    if positive is not None:
        # So far there may be negative examples only.
        if len(labels) == 1 and math.isnan(encode_value(target, positive)):
            return positive
        return labels[int(parse_value(target, positive))]
    words = [str(label).casefold() for label in labels]
    if len(labels) == 1 and words[0] in _NEGATIVE:
        return "yes"
    found = [label for label, word in zip(labels, words, strict=True) if word in _AFFIRMATIVE or len(labels) == 1]
    if len(found) != 1 or len(labels) > 2:
        shown = ", ".join(map(repr, labels[:8])) + ", ..." * (len(labels) > 8)
        raise TreewrightError(
            f"Which of {shown} marks a positive example? Say so with --positive (positive= in Python)."
        )
    return found[0]
