"""treewright edit"""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from treewright.cli.changes import Full, finish
from treewright.cli.options import Json, ModelFile, ModelOutput, Positive
from treewright.cli.reading import Reading, TargetColumn, WeightColumn, load_model, weight_column
from treewright.upkeep.edit import edit

_NUMBERS = re.compile(r"\d+(?: *[-,] *\d+)*")


def command(
    model_file: ModelFile,
    reading: Reading,
    data: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="Labelled rows from which to estimate the leaves after the change."),
    ] = None,
    at: Annotated[
        str | None,
        Option(
            metavar="TEST",
            help="The test to change. Give it as show prints it, or name its column, or give the numbers of two"
            " leaves that it separates, such as 3,4. The default is the root.",
        ),
    ] = None,
    threshold: Annotated[str | None, Option(metavar="VALUE", help="Move the test's threshold.")] = None,
    split: Annotated[
        str | None, Option(metavar="TEST", help='Replace the test, or split one leaf: "income <= 40000". Needs DATA.')
    ] = None,
    close: Annotated[bool, Option("--close", help="Make the test and everything below it one leaf.")] = False,
    positive: Positive = None,
    target: TargetColumn = None,
    weight: WeightColumn = None,
    output: ModelOutput = None,
    full: Full = False,
    as_json: Json = False,
) -> None:
    """Change one test of a tree: move its threshold, replace it, or collapse its subtree into a leaf."""
    tree = load_model(model_file)
    place: Any = list(map(int, re.findall(r"\d+", at))) if at and _NUMBERS.fullmatch(at) else at
    X, y = (None, None) if data is None else reading.labelled(data, tree, target)
    weights = None if data is None else weight_column(data, X, weight)
    edited = edit(tree, place, threshold=threshold, split=split, close=close, X=X, y=y, sample_weight=weights)
    finish(tree, edited, X, positive, output, full, as_json)
