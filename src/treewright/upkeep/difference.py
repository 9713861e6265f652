"""Where two models disagree."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.forks import require_polars_threads
from treewright.data.encoding import encode
from treewright.data.schema import Schema
from treewright.importers.any_model import as_model
from treewright.model.base import Model, positive_class
from treewright.upkeep.regions import Overlay, Regions, common_schema, regions_of_change
from treewright.upkeep.segment_table import with_rules
from treewright.upkeep.segments import complete_columns, rule_writer
from treewright.views.captions import amount, count, counted, digits_for, listed, rate_text, summary
from treewright.views.phrases import printable
from treewright.views.positive import name_after_rate
from treewright.views.rules import original
from treewright.views.tables import aligned, html_table

if TYPE_CHECKING:
    import polars as pl

# A change of less than this, in a probability or as a share of the largest answer, is rounding.
_TOLERANCE = 1e-9
_MOST_LISTED = 15


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """Print it, or read `regions`. Figures that need rows are None without them."""

    schema: Schema
    # The position of the class whose probability is compared. Without one, it is each region's class under `a`.
    positive: int | None
    # What kind of model each is, and the columns that only it tests.
    models: tuple[str, str]
    only_in_a: list[str]
    only_in_b: list[str]
    # A row for each region in which the models differ, the most important first.
    regions: "pl.DataFrame"
    n_rows: int | None = None
    # The share of rows that get another class or number.
    disagreement: float | None = None
    # The mean and the greatest size of a row's change, in its number or its probabilities.
    mean_change: float | None = None
    largest_change: float | None = None

    def to_dict(self) -> dict[str, Any]:
        labels = self.schema.target.categories
        return {
            "a": self.models[0],
            "b": self.models[1],
            "positive": None if self.positive is None else labels[self.positive],
            "only_in_a": self.only_in_a,
            "only_in_b": self.only_in_b,
            "rows": self.n_rows,
            "disagreement": self.disagreement,
            "mean_change": self.mean_change,
            "largest_change": self.largest_change,
            "regions": self.regions.to_dicts(),
        }

    def _sentences(self) -> list[str]:
        lines = [f"Model a is {self.models[0]}, and model b is {self.models[1]}."]
        for name, only in (("a", self.only_in_a), ("b", self.only_in_b)):
            if only:
                more = [f"{len(only) - _MOST_LISTED:,} more"] if len(only) > _MOST_LISTED else []
                lines.append(f"Only {name} tests {listed([*map(printable, only[:_MOST_LISTED]), *more])}.")
        if self.n_rows is None or self.disagreement is None or not self.mean_change or not self.largest_change:
            rows = "every row" if self.n_rows is None else f"these {counted(self.n_rows, 'row')}"
            is_same = self.regions.is_empty() and not self.disagreement
            lines.append(
                f"They give the same answer for {rows}." if is_same else f"They differ in {self._n_regions()}."
            )
        elif self.schema.is_classification:
            lines.append(
                f"Of {counted(self.n_rows, 'row')}, {rate_text(self.disagreement)} get another class. Probabilities"
                f" move by {100 * self.mean_change:.2g} points on average, and by {100 * self.largest_change:.3g}"
                " at most."
            )
        else:
            lines.append(
                f"Of {counted(self.n_rows, 'row')}, {rate_text(self.disagreement)} get another answer. Answers move by"
                f" {amount(self.mean_change, 3)} on average, and by {amount(self.largest_change, 3)} at most."
            )
        if self.regions.height > _MOST_LISTED:
            lines.append(f"These are the {_MOST_LISTED} that matter most of {self._n_regions()}.")
        return lines

    def _n_regions(self) -> str:
        return counted(self.regions.height, "region")

    def _cells(self) -> tuple[list[str], list[list[str]], list[str]]:
        shown, columns = self.regions.head(_MOST_LISTED), {}
        if self.n_rows is not None:
            columns["rows"] = list(map(count, shown["rows"]))
        digits = digits_for([*shown["a"], *shown["b"]])
        for side in "ab":
            if f"segment_{side}" in shown.columns:
                columns[f"leaf in {side}"] = list(map(str, shown[f"segment_{side}"]))
        if not self.schema.is_classification:
            columns |= {side: [amount(value, digits) for value in shown[side]] for side in "ab"}
        else:
            if self.positive is None or (shown["prediction_a"] != shown["prediction_b"]).any():
                columns |= {f"{side} answers": list(map(str, shown[f"prediction_{side}"])) for side in "ab"}
            name = "a's class" if self.positive is None else name_after_rate(self.schema, self.positive)
            columns |= {f"{name} in {side}": list(map(rate_text, shown[side])) for side in "ab"}
        return list(columns), [list(row) for row in zip(*columns.values(), strict=True)], shown["rule"].to_list()

    def __str__(self) -> str:
        text = "\n".join(self._sentences())
        if self.regions.is_empty():
            return text
        header, cells, rules = self._cells()
        return f"{text}\n\n{with_rules(aligned(header, cells, left=0), rules, 'where')}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        text = f"<p>{escape(' '.join(self._sentences()))}</p>"
        if self.regions.is_empty():
            return text
        header, cells, rules = self._cells()
        return text + html_table([*header, "where"], [[*row, rule] for row, rule in zip(cells, rules, strict=True)])


def difference(a: Any, b: Any, X: Any = None, *, positive: Any = None) -> Difference:
    """Find the regions in which two models give different predictions or probabilities.

    Two trees are compared exactly, leaf against leaf, and need no rows. Other models need `X`: a small tree is fitted
    to the change in their predictions, and its leaves are the regions. With `X`, the result also counts the rows that
    are affected.
    """
    require_polars_threads("difference")
    a, b = original(as_model(a)), original(as_model(b))
    schema = common_schema(a, b)
    default = a.positive_class()
    if positive is None and default is not None and schema.n_outputs == 2:
        positive = a.schema.target.categories[default]
    code = positive_class(schema, positive, None)
    tested = [[model.schema.names[column] for column in model.used_columns] for model in (a, b)]
    only = [[name for name in own if name not in other] for own, other in (tested, tested[::-1])]
    described = schema, code, (summary(a), summary(b)), only[0], only[1]
    overlay = Overlay.of(a, b, schema)
    if X is None:
        if overlay is None:
            raise TreewrightError("Only two single trees can be compared without rows. Give some rows.")
        regions, scores = overlay.every_region()
        complete = _complete(schema, a, b)
        return Difference(*described, _frame(schema, code, regions, _widened(schema, (a, b), scores), complete, a, b))

    encoded = [encode(model.schema, X, model.used_columns) for model in (a, b)]
    if not len(encoded[0]):
        raise TreewrightError("There are no rows to compare the models on.")
    scores = _widened(schema, (a, b), [a.scores(encoded[0]), b.scores(encoded[1])])
    sizes, moves = _size_of_change(schema, *scores), scores[1] - scores[0]
    if overlay is not None:
        regions, places = overlay.regions_of_rows(*encoded)
    else:
        change = moves[:, code or 0] if code is not None or not schema.is_classification else sizes
        regions, places = regions_of_change(schema, X, sorted(map(schema.index_of, {*tested[0], *tested[1]})), change)
    rows = regions.figures["rows"] = np.bincount(places, minlength=len(regions.conditions))
    regions.figures["share"] = rows / len(places)
    means = [
        np.column_stack([np.bincount(places, part, len(rows)) for part in each.T]) / rows[:, None] for each in scores
    ]
    frame = _frame(schema, code, regions, means, _complete(schema, a, b, encoded), a, b)
    differs = (
        _answers(schema, a, scores[0]) != _answers(schema, b, scores[1]) if schema.is_classification else sizes > 0
    )
    return Difference(*described, frame, len(places), float(differs.mean()), float(sizes.mean()), float(sizes.max()))


def _widened(schema: Schema, models: tuple[Model, Model], scores: list[Array]) -> list[Array]:
    """Each model's scores, with a column for every class of either."""
    wide = [np.zeros((len(each), schema.n_outputs)) for each in scores]
    for model, own, result in zip(models, scores, wide, strict=True):
        result[:, _classes(schema, model)] = own
    return wide


def _classes(schema: Schema, model: Model) -> Array:
    return np.array([schema.target.codes[label] for label in model.schema.target.categories] or [0])


def _answers(schema: Schema, model: Model, scores: Array) -> Array:
    classes = _classes(schema, model)
    return classes[model.decide(scores[:, classes])]


def _size_of_change(schema: Schema, before: Array, after: Array) -> Array:
    """Of a number, or the probability that moves from some classes to others."""
    sizes = np.abs(after - before).sum(axis=1) / (2 if schema.is_classification else 1)
    return sizes * (sizes > _TOLERANCE * (1 if schema.is_classification else np.abs(before).max(initial=0)))


def _complete(schema: Schema, a: Model, b: Model, encoded: list[Array] | None = None) -> set[int]:
    """The columns on whose missing values the rules may be silent."""
    gappy = {
        model.schema.names[column]
        for model, values in zip((a, b), encoded or (None, None), strict=True)
        for column in set(model.used_columns) - complete_columns(model, values)
    }
    return {index for index, name in enumerate(schema.names) if name not in gappy}


def _frame(
    schema: Schema, code: int | None, regions: Regions, scores: list[Array], complete: set[int], a: Model, b: Model
) -> "pl.DataFrame":
    import polars as pl

    sizes, columns = _size_of_change(schema, *scores), dict(regions.figures)
    spoken, other_class = np.full(len(sizes), code or 0), np.zeros(len(sizes), bool)
    if schema.is_classification:
        answers = _answers(schema, a, scores[0]), _answers(schema, b, scores[1])
        spoken, other_class = answers[0] if code is None else spoken, answers[0] != answers[1]
        labels = pl.Series(schema.target.categories)
        columns |= {"prediction_a": labels.gather(answers[0]), "prediction_b": labels.gather(answers[1])}
    before, after = (each[np.arange(len(sizes)), spoken] for each in scores)
    columns |= {"a": before, "b": after, "change": after - before}
    order = np.lexsort((-sizes * columns.get("rows", 1), ~other_class))
    order = order[(sizes[order] > 0) | other_class[order]]
    write = rule_writer(schema, complete)
    rules = [write(regions.conditions[at]) for at in order]
    return pl.DataFrame(columns)[order].insert_column(0, pl.Series("rule", rules, pl.String))
