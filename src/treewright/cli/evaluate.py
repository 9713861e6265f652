"""treewright evaluate"""

from typing import Annotated

from typer import Option

from treewright.cli.options import DataFile, Json, ModelFile, Positive
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model
from treewright.cli.wording import size
from treewright.evaluation.evaluate import evaluate_table
from treewright.model.cases import one_answer


def command(
    model_file: ModelFile,
    data: DataFile,
    reading: Reading,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    positive: Positive = None,
    group: Annotated[
        str | None,
        Option(
            "--group",
            metavar="COL",
            help="A column that marks related rows, such as a customer ID. By default, the model's own group column.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rows, with intervals: accuracy, AUC, lift and calibration, or a regression's errors.

    Give it rows that the model was neither fitted nor pruned on.
    """
    model = one_answer(load_model(model_file), target)
    found = evaluate_table(model, reading.table(data, model, target, weight, group=group), positive)
    if as_json:
        emit_json(found.to_dict() | {"model": size(model)})
    else:
        emit(str(found))
