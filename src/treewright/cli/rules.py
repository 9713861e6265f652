"""treewright rules"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.options import Json, ModelFile, Output, Positive
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model, weight_column
from treewright.views.rules import rules_of


def command(
    model_file: ModelFile,
    reading: Reading,
    data: Annotated[
        Path | None,
        Argument(
            metavar="[DATA]",
            help="Labelled rows on which to measure the rules. By default the training counts are used.",
        ),
    ] = None,
    missing: Annotated[
        bool,
        Option(
            "--missing/--no-missing", help="Whether the rules say where missing values go. They are shorter without."
        ),
    ] = True,
    weakest: Annotated[
        bool,
        Option(
            "--weakest", help="In place of the rules, list the regions of DATA where the model makes the most errors."
        ),
    ] = False,
    positive: Positive = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Print a model as IF-THEN rules, each with its support, confidence and lift.

    The text can be edited, and read back by treewright advise.
    """
    model = load_model(model_file)
    if not weakest:
        table = None if data is None else reading.table(data, model, target, weight)
        rules = rules_of(model, table, missing, positive)
        emit_json({"rules": rules.records()}, output) if as_json else emit(str(rules), output)
        return
    if data is None:
        raise TreewrightError("--weakest needs labelled rows: treewright rules MODEL DATA --weakest")
    from treewright.advice.weak_spots import weak_spots

    X, y = reading.labelled(data, model, target)
    spots = weak_spots(model, X, y, sample_weight=weight_column(data, X, weight), positive=positive)
    if as_json:
        emit_json({"weak_spots": [asdict(spot) for spot in spots]}, output)
    else:
        emit("\n".join(map(str, spots)) or "The model's errors on these rows gather nowhere in particular.", output)
