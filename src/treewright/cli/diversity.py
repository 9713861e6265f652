"""treewright diversity"""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from treewright._runtime.errors import TreewrightError, note
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import Json, ModelFile, check_output
from treewright.cli.printing import aligned, emit, emit_json, tell
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model
from treewright.diversity.behaviour import ambiguity_of, kappa_error_of, measures_of
from treewright.diversity.multi_information import information_of
from treewright.diversity.structure import structural_diversity
from treewright.diversity.votes import FittedRowsError, TooFewRowsError, Votes, need_classes, votes_on
from treewright.ensemble.plots import check_plot, distance_map, kappa_error_diagram, save_plot
from treewright.importers.any_model import as_forest
from treewright.views.captions import amount

_NAMES = {"tmd": "TMD", "q_statistic": "Q statistic", "kohavi_wolpert": "Kohavi-Wolpert variance"}


def command(
    model_file: ModelFile,
    reading: Reading,
    data: Annotated[
        Path | None, Argument(metavar="DATA", help="Labelled rows to compare the trees' answers on.")
    ] = None,
    max_depth: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Compare the trees' shapes down to this depth. By default, the greatest depth that is quick to"
            " compute.",
        ),
    ] = None,
    method: Annotated[
        Literal["auto", "exact", "junction-tree", "order"],
        Option(help="How to compute or estimate the multi-information of the trees' answers."),
    ] = "auto",
    width: Annotated[
        int,
        Option(
            min=1,
            metavar="N",
            help="For an estimated multi-information, the number of other trees that each tree is conditioned on.",
        ),
    ] = 1,
    heat_map: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the distances between the trees in a .png, .svg or .pdf file.")
    ] = None,
    kappa_error: Annotated[Path | None, Option(metavar="FILE", help="Draw the kappa-error diagram.")] = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    n_jobs: Annotated[int | None, Option(metavar="N", help="Threads to use; every core by default.")] = None,
    as_json: Json = False,
) -> None:
    """Measure how a forest's trees differ: in shape and, given DATA, in their answers.

    On the rows that the forest was fitted on, only out-of-bag votes count.
    """
    for path in filter(None, (heat_map, kappa_error)):
        check_plot(path)
        check_output(path, *filter(None, (model_file, data)))
    forest = as_forest(load_model(model_file))
    if len(forest.trees) < 2:
        raise TreewrightError(f"{model_file} has one tree. Diversity needs two or more.")
    if kappa_error is not None:
        need_classes(forest, "The kappa-error diagram", "Leave out --kappa-error.")
        if data is None:
            raise TreewrightError("The kappa-error diagram needs labelled rows. Give DATA after the model.")
    end_short_job()
    votes = None
    if data is not None:
        try:
            votes = votes_on(forest, reading.table(data, forest, target, weight), n_jobs).honest()
        except FittedRowsError as error:
            if kappa_error is not None:
                raise
            note(f"Only shapes are compared. {error}")
    if votes is not None and votes.out_of_bag is None and votes.verdict.doubt:
        note(votes.verdict.doubt)

    structure = structural_diversity(forest, max_depth or "auto", n_jobs=n_jobs)
    distances, n_trees = structure.distances, len(forest.trees)
    shapes = {"tmd": structure.tmd, "mean_distance": distances.sum() / (n_trees * (n_trees - 1))}
    shapes |= {"largest_distance": distances.max(), "max_depth": structure.max_depth}
    figures = {"n_trees": n_trees, "structure": shapes} | ({} if votes is None else _answers(votes, method, width))
    if as_json:
        emit_json(figures | {"structure": shapes | {"distances": distances}})
    else:
        emit(_text(figures, forest.schema.is_classification))
    if heat_map is not None:
        save_plot(distance_map(structure), heat_map)
        tell(f"Saved the heat map to {heat_map}")
    if kappa_error is not None and votes is not None:
        save_plot(kappa_error_diagram(kappa_error_of(votes)), kappa_error)
        tell(f"Saved the kappa-error diagram to {kappa_error}")


def _answers(votes: Votes, method: str, width: int) -> dict[str, Any]:
    figures = {"measured_on": votes.source, "rows": len(votes.table), "ambiguity": ambiguity_of(votes)._asdict()}
    if votes.forest.schema.is_classification:
        figures["behaviour"] = measures_of(votes)._asdict()
        try:
            figures["information"] = information_of(votes, method, width)._asdict()
        except TooFewRowsError as error:
            note(f"Multi-information is left out. {error}")
    return figures


def _text(figures: dict[str, Any], classifies: bool) -> str:
    depth = figures["structure"]["max_depth"]
    headings = {
        "structure": f"Shapes of {figures['n_trees']:,} trees, " + (f"down to depth {depth}" if depth else "whole"),
        "behaviour": "Right and wrong answers",
        "ambiguity": "Brier score" if classifies else "Mean squared error",
    }
    if found := figures.get("information"):
        how = "exact" if found["width"] is None else f"{found['method']} estimate of width {found['width']}"
        headings["information"] = f"Multi-information in bits, {how}"
    parts = []
    for key, heading in headings.items():
        rows = [
            ["  " + _NAMES.get(name, name.replace("_", " ")), "-" if math.isnan(value) else amount(value)]
            for name, value in figures.get(key, {}).items()
            if name not in ("max_depth", "method", "width")
        ]
        parts += [f"{heading}\n{aligned([], rows)}"] if rows else []
    if found and found["width"] and not 0 <= found["information"] <= found["class_entropy"]:
        parts.append("The true information lies between 0 and the class entropy. This estimate is too coarse for it.")
    if "rows" in figures:
        parts.append(f"Answers were measured on {figures['measured_on']} ({figures['rows']:,} rows).")
    return "\n\n".join(parts)
