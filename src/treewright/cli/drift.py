"""treewright drift"""

from treewright.cli.options import DataFile, Json, ModelFile, Output
from treewright.cli.printing import emit, emit_json
from treewright.cli.reading import Reading, load_model
from treewright.data.files import naming_file
from treewright.upkeep.drift import drift


def command(
    model_file: ModelFile, data: DataFile, reading: Reading, output: Output = None, as_json: Json = False
) -> None:
    """Show how far a file differs from the training rows, in each column that the model uses and in each leaf.

    The rows need not be labelled.
    """
    model = load_model(model_file)
    X = reading.unlabelled(data, model)
    with naming_file(str(data)):
        found = drift(model, X)
    emit_json(found.to_dict(), output) if as_json else emit(str(found), output)
