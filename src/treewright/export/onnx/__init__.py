"""A model as an ONNX graph."""

from typing import Any

import numpy as np

from treewright import __version__
from treewright._runtime.collector import collector_paused
from treewright._runtime.errors import TreewrightError
from treewright.export.onnx.ensembles import Features
from treewright.export.onnx.graph import ML, Graph, element_type, onnx
from treewright.export.onnx.inputs import MATRIX, PREDICTION, PROBABILITIES, add_encoding, inputs_of, takes_matrix
from treewright.export.onnx.inputs import onnx_inputs as onnx_inputs
from treewright.export.onnx.scores import add_scores
from treewright.export.plan import plan_of
from treewright.importers.any_model import as_model
from treewright.model.base import TIE_TOLERANCE

_OPSETS = {"": 19, ML: 4}
_IR_VERSION = 9


@collector_paused()
def to_onnx(model: Any) -> Any:
    """Export a model as an `onnx.ModelProto`, with the outputs `prediction` and, for a classifier, `probabilities`.

    The graph takes one named vector for each column that the model tests. A model that was fitted on a plain array of
    numbers takes one matrix `X` instead. `onnx_inputs` builds these inputs from a table.
    """
    model = as_model(model)
    plan, schema = plan_of(model, "ONNX"), model.schema
    if takes_matrix(model):
        inputs, width = [_tensor(MATRIX, np.float64, schema.n_inputs)], schema.n_inputs
    else:
        inputs = [_tensor(entry.name, entry.dtype) for entry in inputs_of(model)]
        width = len(inputs)
    graph = Graph([entry.name for entry in inputs])
    scores = add_scores(graph, Features(schema, *add_encoding(graph, model), width), plan.scoring)
    if schema.is_classification:
        merits = scores if plan.savings is None else graph.add("MatMul", scores, plan.savings)
        floor = graph.add("Sub", graph.add("ReduceMax", merits, [1]), TIE_TOLERANCE)
        tied = graph.cast(graph.add("GreaterOrEqual", merits, floor), np.int32)
        graph.add("Gather", schema.classes, graph.add("ArgMax", tied, axis=1, keepdims=0), output=PREDICTION)
        graph.add("Identity", scores, output=PROBABILITIES)
        outputs = [_tensor(PREDICTION, schema.classes.dtype), _tensor(PROBABILITIES, np.float64, schema.n_outputs)]
    else:
        outputs = [_tensor(graph.add("Squeeze", scores, [1], output=PREDICTION), np.float64)]
    if sum(part.ByteSize() for part in (*graph.nodes, *graph.constants)) > onnx.checker.MAXIMUM_PROTOBUF:
        raise TreewrightError("This graph would pass ONNX's limit of 2 GB. Prune or shrink the model.")
    return onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "treewright", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="treewright",
        producer_version=__version__,
    )


def _tensor(name: str, dtype: Any, *width: int) -> Any:
    return onnx.helper.make_tensor_value_info(name, element_type(dtype), ["rows", *width])
