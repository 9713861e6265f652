"""treewright compare-selection"""

from inspect import Parameter
from pathlib import Path
from typing import Annotated

from typer import Option

from treewright._runtime.errors import TreewrightError, note
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import DataFile, Json, check_output, split_names
from treewright.cli.printing import emit, emit_json, tell
from treewright.cli.reading import Reading, Training
from treewright.cli.settings import Settings
from treewright.cli.wording import how_read
from treewright.data.describe import describe
from treewright.ensemble.plots import check_plot, save_plot, selection_curves
from treewright.ensemble.selection_comparison import COMPARED, compare_on
from treewright.evaluation.leakage import leak_notes
from treewright.learners.forest import RandomForest


class _ForestSettings(Settings):
    heading = "Forest settings"

    @classmethod
    def options(cls, arguments: list[str], taken: set[str]) -> list[Parameter]:
        return super().options(["--learner", "forest", *arguments], taken | {"--learner"})


def command(
    data: DataFile,
    training: Training,
    reading: Reading,
    settings: _ForestSettings,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"One of {', '.join(COMPARED)}; all by default. Repeatable.")
    ] = None,
    sizes: Annotated[
        list[str] | None, Option(metavar="N,N", help="The numbers of trees to keep; 1, 3, 5, 10, 20, ... by default.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(
            min=2,
            metavar="N",
            help="The number of folds. By default there are five, and a large table is tested on only one of them.",
        ),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the error curves: PNG, SVG or PDF.")] = None,
    as_json: Json = False,
) -> None:
    """Cross-validate ways of selecting a forest's trees against an arbitrary choice of the same number.

    Each fold grows a random forest. For bagged trees, add --max-features none, or --estimator and a learner's name.
    """
    if plot is not None:
        check_plot(plot)
        check_output(plot, data)
    try:
        numbers = [int(size) for size in split_names(sizes)]
    except ValueError:
        raise TreewrightError("--sizes takes whole numbers, such as 5,10,20.") from None
    learner = settings.learner("forest")
    assert isinstance(learner, RandomForest)
    table = training.table(data, reading, learner)
    end_short_job()
    for text in leak_notes(table):
        note(text)
    comparison = compare_on(learner, table, split_names(method), numbers, folds)
    if as_json:
        emit_json({"table": describe(table), **comparison.to_dict()})
    else:
        emit(f"{how_read(table)}\n\n{comparison}")
    if plot is not None:
        save_plot(selection_curves(comparison), plot)
        tell(f"Saved the plot to {plot}")
