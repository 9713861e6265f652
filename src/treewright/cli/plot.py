"""treewright plot"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.jit_policy import end_short_job
from treewright.cli.options import DataFile, split_names
from treewright.cli.printing import tell
from treewright.cli.reading import Reading, Training, load_model
from treewright.cli.settings import LearnerName, Settings
from treewright.data.files import naming_file
from treewright.ensemble.plots import check_plot, save_plot
from treewright.plots import decision_regions, pruning_curve_of


def command(
    kind: Annotated[Literal["regions", "pruning"], Argument(metavar="KIND", help="The plot to draw.")],
    data: DataFile,
    training: Training,
    reading: Reading,
    settings: Settings,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The picture: .png, .svg or .pdf.")],
    model_file: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="The model whose regions to draw.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="COL",
            help="Give this twice: the column for the x axis, then the column for the y axis.",
        ),
    ] = None,
    learner: LearnerName = "cart",
) -> None:
    """Draw a model's decision regions under the rows of a table, or the table's pruning curve."""
    check_plot(output)
    if kind == "pruning":
        if model_file is not None or column:
            raise TreewrightError("--model and --column are for regions. The pruning curve comes from the table alone.")
        chosen = settings.learner(learner)
        figure = pruning_curve_of(chosen, training.table(data, reading, chosen))
    else:
        if model_file is None or settings.typed:
            raise TreewrightError("Regions are those of a saved model. Give --model, and no learner settings.")
        model = load_model(model_file)
        X, y = reading.labelled(data, model, training.target)
        end_short_job()
        with naming_file(str(data)):
            figure = decision_regions(model, X, y, split_names(column, X.columns) or None)
    save_plot(figure, output)
    tell(f"Saved the picture to {output}")
