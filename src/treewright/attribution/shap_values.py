"""SHAP values of a table, as users get them."""

import warnings
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import Note, TreewrightError
from treewright._runtime.lazy import require
from treewright._runtime.progress import progress
from treewright.attribution import plots
from treewright.attribution.tree_shap import encoded_rows, explainer_of
from treewright.importers.any_model import as_model
from treewright.model.base import Model
from treewright.model.links import Link
from treewright.views.captions import amount, class_names, counted, pad, width
from treewright.views.phrases import format_value, printable
from treewright.views.terms import raw_score_name

if TYPE_CHECKING:
    import polars

# For every class at once, at 8 bytes each.
MOST_VALUES = 1 << 30
_COLUMNS_PRINTED = 12


def shap_values(model: Any, X: Any, *, positive: Any = None, n_jobs: int | None = None) -> "ShapValues":
    """Compute exact path-dependent TreeSHAP values of a tree, forest or boosted model, for each row and column.

    The values explain the class that `positive` names. By default they explain `classes[1]` if there are two classes,
    and every class if there are more.
    """
    model = as_model(model)
    output = output_of(model, positive)
    X = list(X) if isinstance(X, Iterator) else X
    result = cache(partial(_zeros, model, output))

    def zeros(n_rows: int) -> Array:
        """A frame is encoded into the part of the result that is written last, so it takes no further memory."""
        last = result(n_rows)[..., -1] if output is None else result(n_rows)
        return last[:, : len(model.schema.columns)]

    rows = encoded_rows(model, X, zeros)
    return ShapValues(model, output, _fill(model, rows, output, result(len(rows)), n_jobs), X=X)


def output_of(model: Model, positive: Any) -> int | None:
    """The one output that is explained, or None for every class. Refuses a model that has no SHAP values."""
    explainer_of(model)
    if positive is not None:
        return model.positive_class(positive)
    return model.schema.n_outputs - 1 if model.schema.n_outputs <= 2 else None


def values_of(model: Model, rows: Array, output: int | None) -> Array:
    """`ShapValues.values` for encoded rows."""
    return _fill(model, rows, output, _zeros(model, output, len(rows)), None)


def _zeros(model: Model, output: int | None, n_rows: int) -> Array:
    schema = model.schema
    if output is not None:
        return np.zeros((n_rows, schema.n_inputs), order="F")
    if (size := n_rows * schema.n_inputs * schema.n_outputs) > MOST_VALUES:
        raise TreewrightError(
            f"The values of {schema.n_outputs:,} classes for these rows would take {size * 8 / 1e9:,.0f} GB."
            " Name one class with positive=, or give fewer rows at a time."
        )
    return np.zeros((n_rows, schema.n_inputs, schema.n_outputs), order="F")


def _fill(model: Model, rows: Array, output: int | None, found: Array, n_jobs: int | None) -> Array:
    schema, explainer, places = model.schema, explainer_of(model), np.array(model.schema.positions, np.intp)
    if output is not None:
        explainer.fill(rows, output, found, n_jobs, places)
    else:
        with progress("Finding SHAP values", schema.n_outputs) as advance:
            for each in range(schema.n_outputs):
                explainer.fill(rows, each, found[..., each], n_jobs, places)
                advance()
    # Encoded rows may have been kept here.
    for column in schema.left_out:
        found[:, column.position] = 0
    return found


class ShapValues:
    """`base` and a row's `values` add up to its raw score: the probability or answer, or else that before the link.

    `values` is (rows, columns), or (rows, columns, classes) with a `base` for each class. The columns are those given
    at fit, as `feature_names` lists them.
    """

    def __init__(
        self, model: Model, output: int | None, values: Array, X: Any = None, rows: Array | None = None
    ) -> None:
        self._model, self._output, self._X, self._given_rows = model, output, X, rows
        self.values, bases = values, explainer_of(model).bases
        self.base: Any = bases.copy() if output is None else float(bases[output])
        self.feature_names, labels = list(model.schema.input_names), model.schema.target.categories
        # The classes that the values are of: every one, or one, or none for a regression.
        self.classes = list(labels if output is None else labels[output : output + 1])

    @property
    def score_name(self) -> str:
        """What the values add up to, such as "the log-odds of bad"."""
        schema, link = self._model.schema, self._model.link
        if self._output is None:
            return f"each class's {'probability' if link is Link.IDENTITY else 'raw score'}"
        if schema.is_classification and link is Link.IDENTITY:
            return f"the probability of {class_names(schema)[self._output]}"
        name = raw_score_name(schema, link, self._output)
        return name if schema.is_classification else name.replace("the answer", printable(schema.target.name))

    @cached_property
    def data(self) -> Array:
        """(rows, columns): the table as numbers. A category is its position; NaN is missing, unseen or never tested."""
        schema, used, rows = self._model.schema, list(self._model.used_columns), self._given_rows
        if rows is None:
            with warnings.catch_warnings(action="ignore", category=Note):
                rows = encoded_rows(self._model, self._X)
        data = np.full(self.values.shape[:2], np.nan)
        data[:, np.array(schema.positions, np.intp)[used]] = rows[:, used]
        return data

    def of_class(self, label: Any) -> "ShapValues":
        """One class's values, out of those of every class."""
        output = self._model.positive_class(label)
        if self._output is not None:
            raise TreewrightError(f"These values are of {self.score_name} alone. Give shap_values positive= instead.")
        return ShapValues(self._model, output, self.values[..., output], self._X, self._given_rows)

    def mean_absolute(self) -> dict[str, float]:
        """Each column's mean absolute value, added up over the classes, the largest first."""
        sizes = [float(np.abs(column).sum()) / max(len(column), 1) for column in self.values.swapaxes(0, 1)]
        return dict(sorted(zip(self.feature_names, sizes, strict=True), key=lambda item: -item[1]))

    def to_frame(self) -> "polars.DataFrame":
        """`base`, and `shap_NAME` for each column. With every class, a row has a line for each, named in `class`."""
        import polars

        n_rows, n_columns = self.values.shape[:2]
        columns = {"base": np.tile(self.base, n_rows)}
        if self._output is None:
            labels = polars.Series(self._model.schema.target.categories)
            columns = {"class": labels.gather(np.tile(np.arange(len(labels)), n_rows))} | columns  # type: ignore[assignment]
        parts = {f"shap_{self.feature_names[place]}": self.values[:, place].ravel() for place in range(n_columns)}
        return polars.DataFrame(columns | parts)

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's own plots."""
        shap = require("shap", "shap")
        shown = np.array([self._cells(row) for row in range(len(self.values))], object).reshape(self.data.shape)
        return shap.Explanation(
            self.values,
            np.broadcast_to(self.base, (len(self.values), *self.values.shape[2:])).copy(),
            self.data,
            shown,
            feature_names=self.feature_names,
            output_names=class_names(self._model.schema) if self._output is None else None,
        )

    def plot_summary(self, max_columns: int = 12) -> Any:
        """A matplotlib figure with a dot for each row and column or, for every class, bars of the mean sizes."""
        if not len(self.values):
            raise TreewrightError("There are no rows to draw.")
        schema, names = self._model.schema, list(map(printable, self.feature_names))
        if self._output is None:
            sizes = np.array([np.abs(column).mean(axis=0) for column in self.values.swapaxes(0, 1)])
            return plots.class_bars(sizes, names, class_names(schema), self.score_name, max_columns)
        categories = {
            position: list(map(printable, column.categories))
            for position, column in zip(schema.positions, schema.columns, strict=True)
            if column.is_nominal and not isinstance(column.categories[0], bool)
        }
        return plots.beeswarm(self.values, self.data, names, categories, self.score_name, max_columns)

    def plot_waterfall(self, row: int = 0, max_columns: int = 10) -> Any:
        """A matplotlib figure of one row's way from the base to its score. Of every class, the likeliest is drawn."""
        if not -len(self.values) <= row < len(self.values):
            raise TreewrightError(f"There is no row {row} among {counted(len(self.values), 'row')}, counted from 0.")
        if self._output is None:
            likeliest = self._model.schema.target.categories[(self.base + self.values[row].sum(axis=0)).argmax()]
            return self.of_class(likeliest).plot_waterfall(row, max_columns)
        labels = [
            f"{printable(name)} = {cell}" for name, cell in zip(self.feature_names, self._cells(row), strict=True)
        ]
        return plots.waterfall(self.base, self.values[row], labels, self.score_name, max_columns)

    def _cells(self, row: int) -> list[str]:
        schema, cells = self._model.schema, ["not used"] * len(self.feature_names)
        for index in self._model.used_columns:
            column, value = schema.columns[index], float(self.data[row, schema.positions[index]])
            is_exact = column.is_discrete or not np.isfinite(value)
            cells[schema.positions[index]] = format_value(column, value) if is_exact else amount(value)
        return cells

    def __repr__(self) -> str:
        sizes = [(printable(name), size) for name, size in self.mean_absolute().items() if size]
        shown = sizes[:_COLUMNS_PRINTED]
        cells = max(width(name) for name in ("column", *dict(shown)))
        base = "" if self._output is None else f", from a base of {amount(self.base, 3)}"
        lines = [f"SHAP values of {counted(len(self.values), 'row')}, in {self.score_name}{base}"]
        lines += [f"{pad('column', cells)}  mean size", *(f"{pad(n, cells)}  {amount(s, 3):>9}" for n, s in shown)]
        return "\n".join(lines + [f"({counted(len(sizes) - len(shown), 'more column')})"] * (len(sizes) > len(shown)))
