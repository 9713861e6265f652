"""Files of earlier formats, rewritten in memory as the present one. The usual checks then apply."""

from typing import Any

from treewright._runtime.arrays import Array
from treewright.model.class_matrix import ClassMatrix
from treewright.model.storage.archive import Shelf
from treewright.model.storage.leaves import pack_matrix
from treewright.model.storage.records import demand


def migrate(document: dict[str, Any], arrays: dict[str, Array]) -> None:
    if document["format"] == 1:
        _from_format_1(document, arrays)
    if document["format"] <= 2:
        _from_format_2(document)


def _from_format_2(document: dict[str, Any]) -> None:
    """Formats 1 and 2 read some cells in another way, which their columns keep."""
    others = document.get("other_answers")
    for part in (document, *(others if isinstance(others, list) else ())):
        schema = part.get("schema") if isinstance(part, dict) else None
        if isinstance(schema, dict) and isinstance(schema.get("columns"), list):
            for column in (*schema["columns"], schema.get("target")):
                if isinstance(column, dict):
                    column.setdefault("legacy", True)


def _from_format_1(document: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Format 1 had dense leaves, only averages of trees, and for provenance at most a digest of the training table."""
    layers, schema = document.get("layers"), document.get("schema")
    document.pop("other_answers", None)
    digest = schema.pop("fitted_on", "") if isinstance(schema, dict) else ""
    for position, layer in enumerate(layers if isinstance(layers, list) else ()):
        demand(isinstance(layer, dict), "it holds no model")
        layer.update(link="identity", additive=False, provenance={"digest": digest} if digest else None)
        shelf = Shelf(arrays, f"{position}/")
        for name in ("leaf_counts", "leaf_values"):
            if (dense := arrays.get(shelf.prefix + name)) is not None and dense.ndim == 2:
                pack_matrix(name, ClassMatrix(dense), shelf)
        if layer.get("type") == "cases":
            layer["skips_missing"] = True
        if layer.get("type") == "forest":
            weights = shelf.numbers("weights", -1, low=0.0)
            demand(weights.max(initial=0) < 2 and abs(weights.sum() - 1) < 1e-6, "its weights do not add up to 1")
            if abs(weights.sum() - 1) >= 1e-12:
                shelf.put(weights=weights / weights.sum())
