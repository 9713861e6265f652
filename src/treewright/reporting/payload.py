"""A model as the data that the report's script runs: the evaluator's, and what the form needs."""

import base64
import json
import zlib
from typing import Any

from treewright.attribution.tree_shap import quadrature
from treewright.data.parse_numbers import NUMBER, SYMBOL
from treewright.data.schema import Column
from treewright.export.javascript.payload import model_data
from treewright.model.base import Model
from treewright.model.rules import RuleSet
from treewright.views.captions import class_names, digits_for
from treewright.views.phrases import printable

# About 15 MB of page.
MOST_NODES = 3_000_000
# Beyond this, trees are compressed, so that the page can still be sent by email.
_MOST_PLAIN_NODES = 50_000


def payload(model: Model) -> dict[str, Any] | None:
    """None for a model that is too large, or that answers from cases."""
    if model.n_nodes > MOST_NODES or model.layers[-1].kind == "cases":
        return None
    schema, data = model.schema, model_data(model)
    last = data["layers"][-1]
    if model.layers[-1].kind == "forest":
        trees = model.layers[-1].members[0]
        for tree, fields in zip(trees, last["trees"], strict=True):
            weights = tree.weight[tree.is_leaf]
            # Whole numbers are shorter as text.
            fields["leaf_weights"] = [int(weight) if weight.is_integer() else weight for weight in weights.tolist()]
        data["quadrature"] = [part.tolist() for part in quadrature(max(tree.depth for tree in trees))]
    if "trees" in last and model.layers[-1].n_nodes > _MOST_PLAIN_NODES:
        last["trees"] = list(map(_compressed, last["trees"]))
    return data | {
        "classes": class_names(schema),
        "number_patterns": {mark: pattern.pattern for mark, pattern in NUMBER.items()},
        "symbol_pattern": SYMBOL.pattern,
        "digits": digits_for([answer for layer in model.layers for answer in _sample_answers(layer)]),
        "columns": {str(index): _column(schema.columns[index]) for index in model.used_columns},
    }


def _sample_answers(layer: Model) -> list[float]:
    """Some of a regression's answers, from which to choose how many digits to show. Terms are no answers."""
    if layer.schema.is_classification or layer.adds_terms:
        return []
    if isinstance(layer, RuleSet):
        return [rule.value[0] for rule in layer.rules]
    answers = layer.members[0][0].value
    return [answers.min(), answers.max()]


def _column(column: Column) -> dict[str, Any]:
    # The offset is text, since a script's numbers cannot hold it.
    return {
        "name": printable(column.name),
        "kind": column.kind.value,
        "offset": str(column.offset),
        "decimal": column.decimal,
        "legacy": column.legacy,
    }


def _compressed(tree: dict[str, Any]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(tree, separators=(",", ":")).encode(), 4)).decode()
