"""A model as a JavaScript module that needs nothing installed."""

import json
from importlib.resources import files
from typing import Any

from treewright._runtime.collector import collector_paused
from treewright.data.schema import Column, Kind, Label
from treewright.data.values import ABSENT_WORDS, BLANKS, numbers_among
from treewright.export.javascript.payload import model_data
from treewright.export.plan import refuse_cases
from treewright.export.spellings import missing_spellings, number_spellings, other_spellings
from treewright.importers.any_model import as_model

_HEADER = """// Written by treewright. An ES module that needs nothing else, for a browser or a server.
//
// A row is an object by column name, or an array of all the columns in their order. null, undefined, NaN, blank
// text and categories that the model never saw are missing. Dates are Date objects or ISO text.
"""


@collector_paused()
def to_javascript(model: Any) -> str:
    """Export a model as the source of an ES module.

    The module exports `predict(row)`, `predictProba(row)`, `CLASSES` and `COLUMNS`.
    """
    model = as_model(model)
    refuse_cases(model, "JavaScript")
    schema = model.schema
    tested = (_column(schema.columns[index], index, schema.positions[index]) for index in model.used_columns)
    constants = [
        f"export const CLASSES = Object.freeze([{', '.join(map(_label, schema.target.categories))}]);",
        f"export const COLUMNS = Object.freeze({_literal(schema.input_names)});",
        f"const ABSENT = new Set({_literal(sorted(BLANKS | ABSENT_WORDS))});",
        "const TESTED = [\n" + "".join(f"  {_literal(column)},\n" for column in tested) + "];",
        f"const MODEL = {_literal(model_data(model))};\n",
    ]
    return "\n".join([_HEADER, *constants, script("evaluator.js"), script("module.js")])


def script(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _literal(value: Any) -> str:
    """ASCII, and safe inside a page's script element too."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _label(label: Label) -> str:
    return f"{label}n" if _is_large(label) else _literal(label)


def _column(column: Column, index: int, position: int) -> dict[str, Any]:
    found: dict[str, Any] = {"name": column.name, "index": index, "position": position, "kind": column.kind.value}
    if column.missing:
        found["absent"] = [*column.missing, *map(float, numbers_among(column.missing))]
    if column.kind is Kind.TIME and column.legacy:
        found["legacy"] = True
    if not column.categories:
        # As text, since a number cannot hold it.
        return found | {"offset": str(column.offset)} if column.offset else found
    if column.has_other:
        found |= {"unseen": len(column.categories) - 1, "missing": missing_spellings(column)}
    if not isinstance(column.categories[0], str):
        return found | {"kind": "code", "numbers": _by_number(column.codes)}
    texts = column.codes | {other: column.codes[category] for other, category in other_spellings(column).items()}
    numbers = {number: column.codes[category] for number, category in number_spellings(column).items()}
    return found | {"kind": "text", "texts": list(texts.items()), "numbers": _by_number(numbers)}


def _by_number(codes: dict[Any, int]) -> list[tuple[str | float, int]]:
    """Pairs for a Map. An integer that a double cannot hold is its text."""
    return [(str(key) if _is_large(key) else float(key), code) for key, code in codes.items()]


def _is_large(value: Label) -> bool:
    return isinstance(value, int) and abs(value) > 2**53
