"""treewright show"""

from collections.abc import Callable
from typing import Annotated, Literal

from typer import Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.options import Json, ModelFile, Output, Positive
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import load_model
from treewright.cli.wording import size
from treewright.model.base import Model
from treewright.views.dot import to_dot
from treewright.views.outline import MARK, has_outline, outline
from treewright.views.svg import to_svg
from treewright.views.text import to_text

_FORMATS = {".svg": "svg", ".dot": "dot", ".gv": "dot"}
_NOT_WRITTEN = (".png", ".jpg", ".jpeg", ".pdf", ".html")


def command(
    model_file: ModelFile,
    form: Annotated[
        Literal["text", "svg", "dot"] | None,
        Option("--format", help="The output format. By default it follows the extension of --output, or is text."),
    ] = None,
    max_depth: Annotated[
        int | None, Option(metavar="N", min=0, help="Show only this many levels of each tree.")
    ] = None,
    max_leaves: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Collapse each tree to at most this many leaves. The default for SVG is 500."),
    ] = None,
    max_trees: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            help="The number of trees to show. By default, a large forest shows the top levels of 3 trees.",
        ),
    ] = None,
    positive: Positive = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Print a model as text, or draw it as SVG or Graphviz DOT."""
    suffix = output.suffix.lower() if output else ""
    if form is None and suffix in _NOT_WRITTEN:
        remedy = "Use treewright report." if suffix == ".html" else "Write an .svg file, which any browser opens."
        raise TreewrightError(f"show does not write {suffix} files. {remedy}")
    if as_json and form is not None:
        raise TreewrightError("--json and --format each choose what to print. Give only one.")
    model = load_model(model_file)
    given = {"max_depth": max_depth, "max_leaves": max_leaves, "max_trees": max_trees}
    limits = {name: limit for name, limit in given.items() if limit is not None}
    if as_json:
        emit_json(size(model) | _contents(model, limits, positive), output)
        return
    views: dict[str, Callable[..., str]] = {"text": to_text, "svg": to_svg, "dot": to_dot}
    emit(views[form or _FORMATS.get(suffix, "text")](model, **limits, positive=positive), output)


def _contents(model: Model, limits: dict[str, int], positive: str | None) -> dict[str, object]:
    schema = model.schema
    labels = schema.target.categories
    entries = outline(model, **limits, positive=positive).entries if has_outline(model) else []
    branches = [
        {
            "depth": entry.depth,
            "test": entry.test.removesuffix(MARK),
            "takes_missing": entry.test.endswith(MARK),
            "prediction": labels[int(entry.value)] if labels and entry.value is not None else entry.value,
            "counts": entry.counts,
            "leaf": entry.leaf or None,
        }
        | ({} if entry.chance is None else {"probability": entry.chance})
        | ({"adds": entry.term.words} if entry.term else {})
        for entry in entries
    ]
    used = [schema.names[index] for index in model.used_columns]
    code = model.positive_class(positive)
    return {
        "target": schema.target.name,
        "classes": labels,
        "positive": None if code is None else labels[code],
        "columns_used": used,
        "branches": branches,
    }
