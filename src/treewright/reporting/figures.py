"""The report's tables as plain data."""

import math
from typing import Any, NamedTuple

import numpy as np

from treewright._runtime.arrays import offsets
from treewright.data.table import Table
from treewright.evaluation import wording
from treewright.evaluation.scores import Performance
from treewright.model.base import Model
from treewright.model.conditions import Condition, merge
from treewright.upkeep.segment_table import segment_cells
from treewright.upkeep.segments import count_segments, has_segments, segment_frame, segmented
from treewright.views.captions import class_names, count
from treewright.views.entries import node_entries
from treewright.views.phrases import describe_test
from treewright.views.positive import Positive

_MOST_CLASSES_IN_A_MATRIX = 26
_MOST_CONFUSIONS = 15
_MOST_RULES, _MOST_FOREST_RULES = 100, 10
_MOST_SEGMENTS, _MOST_SEGMENTS_SHOWN = 5000, 200
# The style sheet hides later ones until the reader asks for them.
_SEGMENTS_AT_FIRST = 16
_MEANINGS = {
    "accuracy": "the share of rows answered correctly",
    "auc": "how well rows are ranked: 0.5 is chance, and 1 is perfect",
    "top_lift": "the rate in the highest-ranked tenth, over that of all rows",
    "mean_cost": "what a row costs on average, under the model's costs",
    "r_squared": "1 is perfect, and 0 is no better than the average",
    "mae": "the average size of an error",
    "rmse": "like MAE, but large errors count for more",
    "mean_loss": "the loss that the model aimed at",
}


class Tile(NamedTuple):
    name: str
    label: str
    value: str
    interval: str
    baseline: str
    meaning: str


def tiles(performance: Performance, is_rare: bool) -> list[Tile]:
    """The three scores that suit the task best. The accuracy of a rare class says little, so it comes last."""
    of_classes = ["auc", "top_lift", "accuracy"] if is_rare else ["accuracy", "auc", "top_lift"]
    names = ["mean_cost", *of_classes, "mean_loss", "r_squared", "mae", "rmse"]
    return [
        Tile(
            name,
            wording.label_of(performance, name),
            wording.value_text(performance, name),
            wording.interval_text(name, performance.scores[name]),
            wording.SCORES[name][1](performance.baselines[name]),
            _MEANINGS[name],
        )
        for name in names
        if not math.isnan(performance.value(name))
    ][:3]


def confusion(performance: Performance) -> dict[str, Any]:
    """The matrix, unless there are very many classes, and its largest errors for where it does not fit."""
    matrix, names = performance.confusion, class_names(performance.schema)
    actual, answered = matrix.nonzero()
    wrong = np.flatnonzero(actual != answered)
    worst = wrong[np.argsort(-matrix[actual[wrong], answered[wrong]], kind="stable")[:_MOST_CONFUSIONS]]
    errors = [(names[actual[at]], names[answered[at]], matrix[actual[at], answered[at]]) for at in worst]
    if len(names) > _MOST_CLASSES_IN_A_MATRIX:
        return {"cells": None, "errors": errors}
    strengths = np.sqrt(matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)).round(2)
    cells = [list(zip(*row, strict=True)) for row in zip(matrix.tolist(), strengths.tolist(), strict=True)]
    # The characters across the matrix, from which its type is sized to fit.
    width = 20 + len(names) * (1 + max(2, *(len(count(rows)) for rows in matrix.ravel().tolist())))
    return {"names": names, "cells": cells, "errors": errors, "width": width}


def error_sizes(performance: Performance) -> list[tuple[float, float]]:
    """Shares of the rows, each with the error that so many are within."""
    shares, errors = (0.25, 0.5, 0.75, 0.9, 0.99), np.abs(performance.answers - performance.target)
    sizes = np.quantile(errors, shares, weights=performance.weights, method="inverted_cdf")
    return list(zip(shares, sizes.tolist(), strict=True))


def segment_table(model: Model, positive: Any, new_rows: Table | None, training: Table | None) -> dict[str, Any] | None:
    """The cells that `treewright segments` prints. Of many segments, those with most training rows come first."""
    if not has_segments(model) or not 1 < count_segments(segmented(model)) <= _MOST_SEGMENTS:
        return None
    frame = segment_frame(segmented(model), positive, new_rows, training=training)
    total = frame.height
    if total > _SEGMENTS_AT_FIRST:
        # Sorted outside polars, whose queries hang in a forked process.
        order = np.argsort(-frame["rows"].to_numpy(), kind="stable")[:_MOST_SEGMENTS_SHOWN].tolist()
        frame = type(frame)([frame.row(place) for place in order], frame.schema, orient="row")
    schema = model.schema
    shows_class = schema.is_classification and (
        model.positive_class(positive) is None or len(set(frame["prediction"])) > 1
    )
    header, cells = segment_cells(frame, shows_class)
    header = ["answer" if name == "class" else name for name in header]
    rows = [[rule, *row] for rule, row in zip(frame["rule"], cells, strict=True)]
    return {"header": ["rule", *header], "rows": rows, "total": total, "is_long": total > _SEGMENTS_AT_FIRST}


def leading_rules(model: Model, positive: Positive | None) -> dict[str, Any] | None:
    """The rules of the leaves with most training rows. None for a rule set, whose outline is its rules already."""
    trees, weights = model.members
    if not trees:
        return None
    rows = np.concatenate([tree.leaves.totals for tree in trees])
    starts = offsets([tree.n_leaves for tree in trees])
    largest = np.argsort(-rows, kind="stable")[: _MOST_RULES if len(trees) == 1 else _MOST_FOREST_RULES]
    paths: dict[tuple[int, int], tuple[Condition, ...]] = {}
    rules = []
    for place in largest[rows[largest] > 0]:
        number = int(starts.searchsorted(place, side="right")) - 1
        tree = trees[number]
        leaf = np.flatnonzero(tree.is_leaf)[[place - starts[number]]]
        line = [int(leaf[0])]
        while line[-1] and (number, line[-1]) not in paths:
            line.append(int(tree.parent[line[-1]]))
        path = paths.get((number, line.pop()), ())
        for node in reversed(line):
            path = paths[number, node] = merge((*path, tree.condition(node)))
        (entry,) = node_entries(tree, leaf, weights[number] if model.adds_terms else None, positive=positive)
        tests = [describe_test(model.schema, condition, words=True) for condition in path]
        rules.append(
            {"tests": tests, "entry": entry, "share": rows[place] / tree.leaves.totals.sum(), "tree": number + 1}
        )
    return {"shown": rules, "total": int((rows > 0).sum()), "are_terms": model.adds_terms}
