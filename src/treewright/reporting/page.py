"""Filling the report's template. Jinja escapes every name and value on its way into the page."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import jinja2
import numpy as np

from treewright import __version__
from treewright._runtime.collector import collector_paused
from treewright.data.describe import describe
from treewright.data.schema import Kind
from treewright.data.table import Table
from treewright.evaluation import wording
from treewright.evaluation.leakage import leak_notes
from treewright.evaluation.measuring import class_weight_of
from treewright.explanation.importance import by_impurity
from treewright.export.javascript import script
from treewright.model.base import Model
from treewright.model.row_sketch import Verdict
from treewright.model.tree import Tree
from treewright.reporting.assessment import Assessment
from treewright.reporting.charts import calibration_chart, gains_chart, size_chart
from treewright.reporting.figures import confusion, error_sizes, leading_rules, segment_table, tiles
from treewright.reporting.form import ends_in_words, fields
from treewright.reporting.payload import MOST_NODES, payload
from treewright.reporting.size_curve import size_unit
from treewright.upkeep.drift import drift_of
from treewright.views.captions import amount, count, counted, percent, rate_text, summary
from treewright.views.entries import Entry
from treewright.views.outline import has_outline, outline
from treewright.views.palette import Palette, class_colour, tint
from treewright.views.phrases import printable
from treewright.views.positive import Positive, positive_of
from treewright.views.svg import Svg, to_svg
from treewright.views.tables import accuracy_text

_MOST_LEAVES = 20_000
_FOREST_TREES, _FOREST_LEAVES = 3, 200
_LEAVES_DRAWN_WHOLE = 16
_PICTURE_LEAVES, _PICTURE_DEPTH, _PICTURE_WIDTH = (10, 7, 5), 5, 1120
_OPEN_ROWS = 25
_MOST_IMPORTANCES = 15
_KINDS = {Kind.BOOLEAN: "true or false", Kind.ORDERED: "ordered category", Kind.DATETIME: "date and time"}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("treewright.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        amount=amount, rows=count, counted=counted, percent=percent, printable=printable, colour=class_colour, tint=tint
    )
    environment.filters.update(rate=rate_text, accuracy=accuracy_text)
    return environment.get_template("report.html")


@collector_paused()
def render(
    model: Model, table: Table | None, verdict: Verdict, assessment: Assessment, title: str | None, label: Any
) -> str:
    """`label` is the positive class, if the user named one."""
    schema, engine, positive = model.schema, payload(model), positive_of(model, label)
    new_rows = None if verdict.is_seen else table
    segments = segment_table(model, label, new_rows, table if verdict is Verdict.ALL else None)
    importances = _importances(model, assessment, label)
    is_weighted = class_weight_of(model) is not None or bool((model.provenance.settings or {}).get("class_weight"))
    return _template().render(
        version=__version__,
        title=printable(title or f"Predicting {schema.target.name}"),
        schema=schema,
        summary=summary(model),
        n_used=len(model.used_columns),
        positive=positive,
        is_weighted=is_weighted,
        unit=size_unit(model),
        leaks=[] if table is None else leak_notes(table, model.used_columns),
        **_scores(model, assessment, positive),
        segments=segments,
        has_new_rows=new_rows is not None,
        drift=drift_of(model, new_rows.values) if new_rows is not None and model.feed_check.columns else None,
        picture=_picture(model, label),
        is_drawn_whole=_is_small_tree(model),
        branches=_branches(model, label) if has_outline(model) else None,
        engine=engine and engine | {"positive": positive and positive._asdict(), "is_weighted": is_weighted},
        leads_with_rate=bool(positive and positive.is_rare and not is_weighted and not schema.costs),
        evaluator=script("evaluator.js"),
        too_large=model.n_nodes > MOST_NODES and has_outline(model),
        fields=list(fields(model, table, verdict, list(importances or model.used_columns))) if engine else [],
        rules=None
        if (segments and isinstance(model, Tree)) or not model.used_columns
        else leading_rules(model, positive),
        importances=[(schema.names[index], figure) for index, figure in importances.items()][:_MOST_IMPORTANCES],
        facts=None if table is None else describe(table),
        columns=list(_columns(model, table)),
    )


def _scores(model: Model, assessment: Assessment, positive: Positive | None) -> dict[str, Any]:
    performance, is_classification = assessment.performance, model.schema.is_classification
    if performance is None:
        return {"assessment": assessment, "performance": None}
    return {
        "assessment": assessment,
        "performance": performance,
        **wording.remarks(performance),
        "tiles": tiles(performance, positive is not None and positive.is_rare),
        "scores": wording.score_table(performance),
        "gains": gains_chart(performance, positive.name) if positive else None,
        "calibration": calibration_chart(performance) if positive else None,
        "curve": size_chart(assessment.curve, size_unit(model) or ""),
        "confusion": confusion(performance) if is_classification else None,
        "errors": None if is_classification else error_sizes(performance),
    }


def _is_small_tree(model: Model) -> bool:
    return isinstance(model, Tree) and model.n_leaves <= _LEAVES_DRAWN_WHOLE


def _picture(model: Model, positive: Any) -> Svg | None:
    """A small tree whole, and the top of a larger one if that fits the page."""
    if not isinstance(model, Tree) or model.n_leaves == 1:
        return None
    if _is_small_tree(model):
        return to_svg(model, positive=positive)
    sizes = (size for size in _PICTURE_LEAVES if size >= len(model.children(0)))
    pictures = (
        to_svg(model, max_leaves=size, max_depth=_PICTURE_DEPTH, layout="boxes", positive=positive) for size in sizes
    )
    return next((picture for picture in pictures if picture.width <= _PICTURE_WIDTH), None)


def _branches(model: Model, positive: Any) -> dict[str, Any]:
    """The outline as plain lists, from which the script makes rows only when they are unfolded."""
    last = model.layers[-1]
    if last.kind == "forest":
        trees = last.members[0]
        is_small = sum(tree.n_leaves for tree in trees) <= _FOREST_TREES * _FOREST_LEAVES
        n_trees = len(trees) if is_small else _FOREST_TREES
        shown = outline(model, max_leaves=_FOREST_LEAVES, max_trees=n_trees, positive=positive)
    else:
        shown = outline(model, max_leaves=_MOST_LEAVES, positive=positive)
    palette, entries = Palette(shown), shown.entries
    rows_by_depth = np.bincount([entry.depth for entry in entries]).cumsum()

    def row(entry: Entry) -> tuple[Any, ...]:
        bar = [(colour, round(part, 3)) for colour, part in palette.bar(entry)]
        answer = entry.headline if entry.is_end else ""
        return entry.depth, entry.test, answer, entry.caption, bar, entry.member, entry.index

    return {
        "rows": list(map(row, entries)),
        "colours": palette.colours,
        "shows_shares": palette.shows_shares,
        "open_depth": len(entries) if _is_small_tree(model) else max(1, int((rows_by_depth <= _OPEN_ROWS).sum()) - 1),
        "notes": shown.footnotes + ([palette.scale] if palette.scale else []),
    }


def _importances(model: Model, assessment: Assessment, positive: Any) -> dict[int, float]:
    """Each tested column's, the largest first: by permutation where rows were held out, and otherwise by impurity."""
    figures = assessment.permutation
    if figures is None:
        figures = by_impurity(model, model.positive_class(positive) if model.schema.n_outputs > 2 else None)
    if figures is None:
        return {}
    return {index: float(figures[index]) for index in sorted(model.used_columns, key=lambda index: -figures[index])}


def _columns(model: Model, table: Table | None) -> Iterator[dict[str, Any]]:
    used = set(model.used_columns)
    for index, column in enumerate(model.schema.columns):
        cells = table.values[:, index] if table is not None and index not in table.unread else None
        known = np.empty(0) if cells is None else cells[~np.isnan(cells)]
        if column.categories:
            rest = len(column.categories) - 4
            values = ", ".join(map(printable, column.categories[:4])) + (f" and {rest:,} more" if rest > 0 else "")
        else:
            values = ends_in_words(column, known.min(), known.max()) if len(known) else ""
        yield {
            "name": column.name,
            "kind": _KINDS.get(column.kind, column.kind.value),
            "range": values,
            "missing": None if cells is None else len(cells) - len(known),
            "used": index in used,
        }
