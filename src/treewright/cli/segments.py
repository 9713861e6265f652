"""treewright segments"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from treewright.cli.options import Json, ModelFile, Output, Positive
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model, weight_column
from treewright.cli.spreadsheets import as_text
from treewright.data.files import naming_file
from treewright.upkeep.segment_table import segment_cells, with_rules
from treewright.upkeep.segments import segmented, segments
from treewright.views.phrases import printable
from treewright.views.positive import positive_of
from treewright.views.tables import aligned


def command(
    model_file: ModelFile,
    reading: Reading,
    data: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="New rows to compare with the training rows. They need not be labelled."),
    ] = None,
    positive: Positive = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """List a tree's leaves, or a rule list's rules, each with its row count, rate or mean, interval and lift.

    With DATA, the figures on those rows are shown beside the training figures. For every figure, give --output a
    name that ends in .csv.
    """
    model = segmented(load_model(model_file))
    spoken = positive_of(model, positive)
    if data is None:
        frame = segments(model, positive=positive)
    else:
        X, y = reading.maybe_labelled(data, model, target)
        with naming_file(str(data)):
            frame = segments(model, X, y, sample_weight=weight_column(data, X, weight), positive=positive)

    if as_json:
        label = None if spoken is None else model.schema.target.categories[spoken.code]
        emit_json({"target": model.schema.target.name, "positive": label, "segments": frame.to_dicts()}, output)
    elif output is not None and output.suffix.lower() == ".csv":
        import polars as pl

        emit(frame.with_columns(as_text(pl.col(pl.String))).write_csv(), output)
    else:
        shows_class = model.schema.is_classification and spoken is None
        subject = "mean" if "mean" in frame.columns else f"rate of {spoken.name if spoken else 'its own class'}"
        lines = [
            f"{printable(model.schema.target.name)}: each segment's {subject}",
            with_rules(aligned(*segment_cells(frame, shows_class), left=0), frame["rule"].to_list()),
        ]
        if "lift_now" not in frame.columns:
            lines.append(
                "\nThese figures come from the training rows, so they are optimistic. Give new, labelled rows as DATA."
            )
        if model.is_rule_list:
            lines.append("\nA row belongs to the first rule that it meets.")
        emit("\n".join(lines), output)
