"""Whether a model has seen some rows, so that a score on its own rows is never called its accuracy."""

from treewright.data.table import Table
from treewright.evaluation.out_of_bag import in_bag_counts
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.row_sketch import Verdict


def recognise(model: Model, table: Table) -> Verdict:
    """What the model's provenance says of the rows. Without one, a forest's bootstraps may still prove them its own."""
    verdict = model.provenance.recognise(table)
    if verdict is Verdict.UNKNOWN:
        forests = (layer for layer in model.layers if isinstance(layer, Forest))
        if any(in_bag_counts(forest, table) is not None for forest in forests):
            return Verdict.ALL
    return verdict
