"""treewright shrink"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import DataFile, Jobs, Json, ModelFile, ModelOutput, RandomState, check_output
from treewright.cli.printing import accuracy_text, aligned, emit, emit_json, tell
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model
from treewright.cli.settings import pairs
from treewright.ensemble.plots import check_plot, save_plot, size_curve
from treewright.ensemble.shrink_report import Figures, ShrinkReport, shrink_and_compare
from treewright.ensemble.shrinking import Goal
from treewright.ensemble.teacher import Teacher
from treewright.saving import save
from treewright.views.captions import amount


def command(
    model_file: ModelFile,
    data: DataFile,
    reading: Reading,
    max_loss: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="SHARE",
            help="The most accuracy, or R squared, that may be lost; 0.005 by default. AUC may fall by half as much.",
        ),
    ] = None,
    max_nodes: Annotated[
        int | None, Option(min=1, metavar="N", help="Make the best model of at most this many nodes.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="New labelled rows to measure both models on.")] = None,
    new_rows: Annotated[
        bool, Option("--new-rows", help="State that the model was not fitted on any row of DATA.")
    ] = False,
    monotonic_cst: Annotated[
        list[str] | None,
        Option(
            metavar="COL=N",
            help="Use COL=1 if the answer may never fall as the column rises, and COL=-1 if it may never rise."
            " Repeatable.",
        ),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw accuracy against size: PNG, SVG or PDF.")] = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    random_state: RandomState = 0,
    n_jobs: Jobs = None,
    output: ModelOutput = None,
    as_json: Json = False,
) -> None:
    """Make a model smaller, keeping its accuracy and ranking. DATA may be the rows that it was fitted on."""
    if plot is not None:
        check_plot(plot)
        check_output(plot, *filter(None, (model_file, data, test)))
    constraints = pairs("monotonic_cst", ",".join(monotonic_cst)) if monotonic_cst else None
    goal, model = Goal.checked(max_nodes, max_loss, constraints, random_state), load_model(model_file)
    end_short_job()
    teacher = Teacher.of(model, reading.table(data, model, target, weight), n_jobs)
    on_test = None if test is None else Teacher.of(model, reading.table(test, model, target, weight), n_jobs)
    report = shrink_and_compare(teacher.told_rows_are_new() if new_rows else teacher, on_test, goal, plot is not None)
    if output is not None:
        save(report.forest, output)
    if as_json:
        curve = [{"n_nodes": n_nodes, "score": score} for n_nodes, score in report.curve]
        figures = {"before": report.before, "after": report.after, "stand_in": report.stand_in}
        emit_json(figures | {"method": report.method, "curve": curve})
    else:
        emit(_text(report))
    tell("Not saved: add --output MODEL to keep it." if output is None else f"Saved the model to {output}")
    if plot is not None:
        if report.method is None:
            raise TreewrightError("There are no accuracies to plot. Give new rows with --test.")
        save_plot(size_curve(report), plot)
        tell(f"Saved the plot to {plot}")


def _text(report: ShrinkReport) -> str:
    classifies, columns = report.forest.schema.is_classification, {"before": report.before, "after": report.after}
    if report.stand_in is not None:
        # Without out-of-bag votes, the scores before are the stand-in's, and are shown only as that.
        is_own = report.before[4:] != report.stand_in[4:]
        before = report.before if is_own else Figures(*report.before[:4])
        columns = {"before": before, "stand-in": report.stand_in, "after": report.after}
    count, decimals = "{:,}".format, "{:.3f}".format
    # With two classes, this is twice the Brier score that evaluate prints.
    error_name = "summed Brier score" if classifies else "mean squared error"
    lines: dict[str, tuple[str, Callable[[float], str]]] = {
        "n_trees": ("trees", count),
        "n_nodes": ("nodes", count),
        "n_bytes": ("bytes", count),
        "seconds_per_row": ("µs a row", lambda seconds: amount(seconds * 1e6, 2)),
        "score": ("accuracy", accuracy_text) if classifies else ("R squared", decimals),
        "auc": ("AUC", decimals),
        "average_precision": ("average precision", decimals),
        "log_loss": ("log loss", lambda value: amount(value, 3)),
        "squared_error": (error_name, lambda value: amount(value, 3)),
        "mean": ("mean probability", "{:.2%}".format)
        if classifies
        else ("mean answer", lambda value: amount(value, 4)),
    }
    rows = []
    for field, (name, shown) in lines.items():
        values = [getattr(figures, field) for figures in columns.values()]
        cells = ["" if value is None or math.isnan(value) else shown(value) for value in values]
        rows += [[name, *cells]] * any(cells)
    table = aligned(["", *columns], rows)
    if report.method is None:
        return (
            f"{table}\n\nThese rows cannot judge the model: they are too few, or it may have seen them."
            " Add --test FILE, or --new-rows if it has not."
        )
    return f"{table}\n\nMeasured {report.method}." + " For your own model, add --test FILE." * bool(report.stand_in)
