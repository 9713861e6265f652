"""Plots for teaching. Each function returns a matplotlib figure, and needs the `plot` extra."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.lazy import require
from treewright._runtime.observers import observing
from treewright.data.make_table import make_table, table_for
from treewright.data.schema import Column, Kind, Schema
from treewright.data.table import Table
from treewright.genetic.evolution import Evolution
from treewright.importers.any_model import as_model
from treewright.learners.base import learner_of
from treewright.learners.catalogue import learner_name
from treewright.tracing.subtrees import Subtrees, subtrees_of
from treewright.tracing.trace import TREE_LEARNERS
from treewright.views.captions import class_names, counted
from treewright.views.palette import INK, class_colour, tint
from treewright.views.phrases import format_value

__all__ = ["decision_regions", "fitness_curve", "pruning_curve"]

_GRID, _MOST_DOTS, _MOST_TICKS, _MOST_CLASSES_NAMED = 300, 3_000, 20, 15
_MARKERS = "os^Dv"


def _axes(title: str, across: str, up: str) -> Any:
    axes = require("matplotlib.figure", "plot").Figure(figsize=(6.8, 4.8), layout="constrained").add_subplot()
    axes.set_title(title, parse_math=False)
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    return axes


def decision_regions(model: Any, X: Any, y: Any, columns: Sequence[str] | None = None) -> Any:
    """Plot a model's predictions over two columns, with a dot for each row.

    By default the columns are the two that the model tests. Any other tested column is held at its median or commonest
    category in `X`, and the figure says so.
    """
    model = as_model(model)
    schema, plane = model.schema, _two_columns(model.schema, model.used_columns, columns)
    table = table_for(schema, X, y, needed=sorted({*model.used_columns, *plane}))
    dots = np.flatnonzero(~np.isnan(table.values[:, plane]).any(axis=1))
    if not len(dots):
        raise TreewrightError("No row has a value in both columns, so there is nothing to draw.")
    dots = np.random.default_rng(0).permutation(dots)[:_MOST_DOTS]
    held = [at for at in model.used_columns if at not in plane]
    edges = [_edges(schema.columns[at], table.values[dots, at]) for at in plane]
    answers = _answers_on_grid(model, table, plane, edges, held)

    axes = _axes(f"Decision regions for {schema.target.name}", *(schema.names[at] for at in plane))
    points = [_spread(schema.columns[at], table.values[dots, at], at) for at in plane]
    (_draw_classes if schema.is_classification else _draw_numbers)(
        axes, schema, edges, answers, points, table.target[dots]
    )
    for axis, at, own in zip((axes.xaxis, axes.yaxis), plane, edges, strict=True):
        _name_ticks(axis, schema.columns[at], own)
    remarks = [f"{len(dots):,} of {len(table):,} rows are drawn."] * (len(dots) < len(table))
    if held:
        remarks.append(f"With {counted(len(held), 'other column')} at a typical value, a dot's answer may differ.")
    if remarks:
        axes.figure.supxlabel(" ".join(remarks), fontsize="small")
    return axes.figure


def _two_columns(schema: Schema, used: Sequence[int], names: Sequence[str] | None) -> list[int]:
    if names is None:
        plane = list(range(2) if len(schema.columns) == 2 else used)
    else:
        plane = [schema.index_of(name) for name in ([names] if isinstance(names, str) else names)]
    if len(plane) != 2 or plane[0] == plane[1]:
        raise TreewrightError("Name the two columns to draw, with columns= (--column on the command line).")
    return plane


def _edges(column: Column, values: Array) -> Array:
    """The borders of the grid's cells. A category has a cell of its own."""
    if column.categories:
        return np.arange(len(column.categories) + 1) - 0.5
    margin = 0.05 * np.ptp(values) or 0.05 * abs(values[0]) or 0.5
    return np.linspace(values.min() - margin, values.max() + margin, _GRID + 1)


def _answers_on_grid(model: Any, table: Table, plane: list[int], edges: list[Array], held: list[int]) -> Array:
    """A line of the grid at a time, since a table may be very wide."""
    across, up = ((own[:-1] + own[1:]) / 2 for own in edges)
    line = np.zeros((len(across), len(table.schema.columns)))
    for at in held:
        line[:, at] = _typical(table.schema.columns[at], table.values[:, at])
    line[:, plane[0]] = across
    answers = []
    for height in up:
        line[:, plane[1]] = height
        answers.append(model.answers(line.copy()))
    return np.array(answers)


def _typical(column: Column, values: Array) -> float:
    known = values[~np.isnan(values)]
    if not len(known):
        return np.nan
    if column.is_nominal:
        return float(np.bincount(known.astype(np.intp)).argmax())
    return float(np.quantile(known, 0.5, method="lower"))


def _spread(column: Column, values: Array, seed: int) -> Array:
    """Rows of one category would hide each other."""
    return values + np.random.default_rng(seed).uniform(-0.3, 0.3, len(values)) if column.categories else values


def _draw_classes(axes: Any, schema: Schema, edges: list[Array], answers: Array, points: list[Array], y: Array) -> None:
    names = class_names(schema)
    shades = require("matplotlib.colors", "plot").ListedColormap(
        [tint(class_colour(at), 0.25) for at in range(len(names))]
    )
    axes.pcolormesh(*edges, answers, cmap=shades, vmin=-0.5, vmax=len(names) - 0.5, rasterized=True)
    style = {"s": 26 if len(y) < 500 else 9, "edgecolors": "white", "linewidths": 0.4}
    marks = [
        axes.scatter(
            *(own[y == at] for own in points), color=class_colour(at), marker=_MARKERS[at % len(_MARKERS)], **style
        )
        for at in range(len(names))
    ]
    if len(names) <= _MOST_CLASSES_NAMED:
        for text in axes.legend(marks, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
            text.set_parse_math(False)


def _draw_numbers(axes: Any, schema: Schema, edges: list[Array], answers: Array, points: list[Array], y: Array) -> None:
    # A long tail would leave every region one colour.
    low, high = np.quantile(y, (0.02, 0.98))
    scale = {"vmin": min(low, answers.min()), "vmax": max(high, answers.max())}
    regions = axes.pcolormesh(*edges, answers, rasterized=True, **scale)
    axes.scatter(*points, c=y, s=22 if len(y) < 500 else 9, edgecolors="white", linewidths=0.4, **scale)
    axes.figure.colorbar(regions, extend="both").set_label(schema.target.name, parse_math=False)


def _name_ticks(axis: Any, column: Column, edges: Array) -> None:
    if column.kind is Kind.NUMBER:
        return
    if column.categories:
        ticks = np.arange(0, len(column.categories), 1 + len(column.categories) // _MOST_TICKS)
    else:
        ticks = np.linspace(edges[0], edges[-1], 6)[1:-1].round()
    labels = [format_value(column, float(tick)) for tick in ticks]
    slanted = {"rotation": 30, "ha": "right"} if axis.axis_name == "x" and sum(map(len, labels)) > 50 else {}
    axis.set_ticks(ticks, labels, parse_math=False, **slanted)


def pruning_curve(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    """Plot training and cross-validated error against the number of leaves, along the cost-complexity sequence.

    The estimator may be ID3, C4.5 or CART. A copy of it is fitted with cost-complexity pruning.
    """
    learner = _tree_learner(estimator)
    task = getattr(estimator, "_task", None)
    return pruning_curve_of(
        learner, make_table(X, y, task=task, sample_weight=sample_weight, **learner.table_settings())
    )


def pruning_curve_of(estimator: Any, table: Table) -> Any:
    """`pruning_curve`, on encoded rows."""
    found: list[Subtrees] = []
    with observing(priced=lambda *priced: found.append(subtrees_of(*priced))):
        replace(_tree_learner(estimator), pruning="cost-complexity", ccp_alpha=None).learn(table)
    if not found:
        raise TreewrightError(
            "There are too few rows to cross-validate, so there is no pruning curve. Give 10 or more."
        )
    _, leaves, training, held_out, chosen = found[0]
    axes = _axes("Pruning curve", "Leaves", "Errors" if table.schema.is_classification else "Squared error")
    marker = "." if len(leaves) < 60 else None
    axes.plot(leaves, training, marker=marker, color=class_colour(0), label="On the training rows")
    axes.plot(leaves, held_out, marker=marker, color=class_colour(1), label="Cross-validated")
    label = f"Chosen: {counted(leaves[chosen], 'leaf', 'leaves')}"
    axes.plot(leaves[chosen], held_out[chosen], "*", markersize=13, color=INK, label=label)
    if leaves[0] > 40:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        axes.locator_params(axis="x", integer=True)
    axes.set_ylim(bottom=0)
    axes.legend()
    return axes.figure


def _tree_learner(estimator: Any) -> Any:
    learner = learner_of(estimator)
    if learner is None or learner_name(type(learner)) not in TREE_LEARNERS:
        raise TreewrightError(f"{type(estimator).__name__} has no pruning curve. Use ID3, C4.5 or CART.")
    return learner


def fitness_curve(evolution: Evolution) -> Any:
    """Plot each generation's best and mean fitness, from the result of `genetic.evolve`."""
    if not isinstance(evolution, Evolution):
        raise TreewrightError(f"A fitness curve needs the result of genetic.evolve, not a {type(evolution).__name__}.")
    axes = _axes("Fitness curve", "Generation", "Fitness")
    marker = "." if len(evolution.history) < 60 else None
    axes.plot(evolution.history, marker=marker, color=class_colour(0), label="Best")
    axes.plot(evolution.mean_history, marker=marker, color=class_colour(1), label="Mean")
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="lower right")
    return axes.figure
