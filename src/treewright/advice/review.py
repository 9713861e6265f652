"""Advice checked for faults and tried on labelled rows, in one report."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.advice.advise import advised
from treewright.advice.assessment import Effect, effects, losses, score
from treewright.advice.checks import Findings, check
from treewright.advice.parser import parse
from treewright.advice.rulebook import Rulebook, read_rules
from treewright.advice.syntax import Document, RuleError
from treewright.advice.weak_spots import WeakSpot, find_weak_spots
from treewright.advice.widening import joined, widened
from treewright.data.make_table import make_table
from treewright.data.optional_columns import table_with_all
from treewright.data.schema import Schema
from treewright.data.table import Table
from treewright.evaluation.recognition import recognise
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.rules import RuleSet
from treewright.views.captions import amount, count, counted, pad, width
from treewright.views.phrases import format_label, format_number


@dataclass(frozen=True)
class Review:
    """The result of `review`. Print it. A score is an accuracy, or a regression's root mean squared error."""

    findings: Findings
    effects: list[Effect]
    rows: float
    # The rows that some rule answers, and the rules' score on them.
    rows_covered: float
    rules_score: float | None
    # On every row: the model alone, and with the advice. None without a model.
    model_score: float | None
    advised_score: float | None
    # Whether the rows were recognised as those that the model was fitted or tuned on.
    training_rows: bool
    # Where the advised model is still weakest.
    weak_spots: list[WeakSpot]
    _book: Rulebook = field(repr=False)
    _base: Model | None = field(repr=False)

    @cached_property
    def model(self) -> RuleSet:
        """The advised model."""
        return advised(self._base, self._book)

    def to_dict(self) -> dict[str, Any]:
        names = ("rows", "rows_covered", "rules_score", "model_score", "advised_score", "training_rows")
        return {
            "score": "accuracy" if self._book.schema.is_classification else "rmse",
            **{name: getattr(self, name) for name in names},
            "rules": [asdict(effect) for effect in self.effects],
            "findings": self.findings.to_dict(),
            "weak_spots": [asdict(spot) for spot in self.weak_spots],
        }

    def text(self, limit: int | None = 40) -> str:
        """The findings, each of the first `limit` rules on the rows, and the change overall."""
        blocks = [self.findings.text(limit and min(limit, 10))]
        if self._base is not None and self.findings.gaps:
            blocks[0] += "\n\nThe model answers the rows in the gaps."
        if self.effects:
            blocks.append(self._table(limit))
        blocks.append("\n".join(self._overall()))
        if self.weak_spots:
            blocks.append("\n".join(["Still weakest on", *(f"  {spot}" for spot in self.weak_spots)]))
        return "\n\n".join(blocks)

    def __str__(self) -> str:
        return self.text()

    def _shown(self, value: float | None) -> str:
        if value is None:
            return "-"
        return f"{min(value, 0.999) if value < 1 else 1:.1%}" if self._book.schema.is_classification else amount(value)

    def _table(self, limit: int | None) -> str:
        is_classification = self._book.schema.is_classification
        name, word = ("right", format_label) if is_classification else ("rmse", format_number)
        lines = [["line", "answer", "rows met", "decided", name, f"model {name}"]]
        for one in self.effects[:limit]:
            figures = count(one.rows_met), count(one.rows_decided), self._shown(one.score), self._shown(one.model_score)
            lines.append([str(one.line), word(one.answer), *figures])  # type: ignore[arg-type]
        widths = [max(map(width, column)) for column in zip(*lines, strict=True)][: 5 if self._base is None else 6]
        text = [
            "  ".join(pad(cell, size) if at == 1 else cell.rjust(size) for at, (cell, size) in enumerate(cells))
            for cells in (zip(line, widths, strict=False) for line in lines)
        ]
        hidden = len(self.effects) - len(lines) + 1
        return "\n".join(text + [f"... and {counted(hidden, 'more rule')}"] * (hidden > 0))

    def _overall(self) -> list[str]:
        name = "accuracy" if self._book.schema.is_classification else "rmse"
        lines = [f"The rules answer {count(self.rows_covered)} of {counted(self.rows, 'row')}"]
        lines[0] += f", with {name} {self._shown(self.rules_score)}." if self.rows_covered else "."
        if self._base is None:
            return lines
        change = f"{self._shown(self.model_score)} alone, {self._shown(self.advised_score)} with the advice."
        if self.training_rows:
            return [
                *lines,
                f"The model's fit to its own training rows: {change}",
                "These rows flatter the model, so this is no estimate of accuracy. For that, use other rows.",
            ]
        caveat = "This holds for new rows only if neither the model nor the rules were drawn from these."
        return [*lines, f"The model's {name}: {change}", caveat]


def review(
    model: Any, rules: str | Document, X: Any, y: Any, *, sample_weight: Any = None, limit: int | None = 100
) -> Review:
    """Check advice, and measure each rule and the overall change on labelled rows.

    `model` may be None. The rules may name columns, categories and classes that are in `X` and `y` but not in the
    model.
    """
    model = None if model is None else as_model(model)
    book = _read(parse(rules, model and model.schema), model, X, y)
    if not book.listed and not book.summed:
        advised(model, book)
    schema = book.schema if model is None else joined(book.schema, model.schema)
    base = None if model is None else widened(model, schema)
    tested = RuleSet(schema, book.rules() + book.rules(summed=True), fallback=base).used_columns
    table = table_with_all(schema, tested, X, y, sample_weight)
    if not len(table):
        raise TreewrightError(f"No row has a value of {schema.target.name!r} to check the answers against.")

    before = None if base is None else losses(table, base.answers(table.values))
    found, own = effects(book, table, before)
    if book.summed:
        own = losses(table, advised(model, book).answers(table.values))
    covered, rows = ~np.isnan(own), float(table.weights.sum())
    rows_covered = float(table.weights[covered].sum())
    after = None if before is None else np.where(covered, own, before)
    return Review(
        check(book, limit),
        found,
        rows,
        rows_covered,
        score(table, own[covered] @ table.weights[covered], rows_covered),
        None if before is None else score(table, before @ table.weights, rows),
        None if after is None else score(table, after @ table.weights, rows),
        model is not None and recognise(model, _as_fitted(model, table, X, y, sample_weight)).is_seen,
        [] if model is None else _still_weak(advised(model, book), table),
        book,
        model,
    )


def _still_weak(model: Model, table: Table) -> list[WeakSpot]:
    return [spot for spot in find_weak_spots(model, table, model.positive_class(), 3) if not spot.may_be_chance]


def _as_fitted(model: Model, table: Table, X: Any, y: Any, sample_weight: Any) -> Table:
    same = table.schema == model.schema
    return table if same else table_with_all(model.schema, model.used_columns, X, y, sample_weight)


def _read(rules: Document, model: Model | None, X: Any, y: Any) -> Rulebook:
    def seen() -> Schema:
        task = None if model is None else "classification" if model.schema.is_classification else "regression"
        return make_table(X, y, task=task, keep_identifiers=True).schema

    if model is None:
        return read_rules(rules, None, seen())
    with suppress(RuleError):
        if not (book := read_rules(rules, model.schema)).open_ended:
            return book
    # Only now is it worth inferring the table's own columns, some of which may be unreadable and of no concern.
    schema = None
    with suppress(TreewrightError):
        schema = seen()
    return read_rules(rules, model.schema, schema)
