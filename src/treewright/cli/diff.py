"""treewright diff"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument

from treewright.cli.options import Json, Output, Positive
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import Reading, load_model
from treewright.data.files import naming_file
from treewright.upkeep.difference import difference


def command(
    first: Annotated[Path, Argument(metavar="A", help="A model file, such as the one in use.")],
    second: Annotated[Path, Argument(metavar="B", help="A second model file, such as its proposed replacement.")],
    reading: Reading,
    data: Annotated[
        Path | None,
        Argument(metavar="[DATA]", help="Rows on which to compare the models. Optional if both are single trees."),
    ] = None,
    positive: Positive = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Show where two models disagree, and on how many rows."""
    a, b = load_model(first), load_model(second)
    X = None if data is None else reading.unlabelled(data, a, as_typed=True)
    with nullcontext() if data is None else naming_file(str(data)):
        found = difference(a, b, X, positive=positive)
    emit_json(found.to_dict(), output) if as_json else emit(str(found), output)
