"""The model file: versioned, data only, written atomically and checked when loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import PathLike
from treewright.data.schema import Schema
from treewright.model.base import Model
from treewright.model.cases import CaseBase, each_answer
from treewright.model.forest import Bagging, Forest
from treewright.model.links import Link
from treewright.model.rules import RuleSet
from treewright.model.storage.archive import Shelf, read_archive, write_archive
from treewright.model.storage.cases import pack_cases, unpack_cases
from treewright.model.storage.migrations import migrate
from treewright.model.storage.provenance import pack_provenance, unpack_provenance
from treewright.model.storage.records import Damage, demand, from_data, to_data
from treewright.model.storage.rules import pack_rules, unpack_rules
from treewright.model.storage.schemas import unpack_schema
from treewright.model.storage.trees import pack_trees, unpack_trees
from treewright.model.tree import Tree

MOST_LAYERS = 100
_LEARNING = "learning/"


class LearningState(NamedTuple):
    """A model, with what its learner needs in order to go on. The learner checks `data` and `arrays`."""

    model: Model
    data: dict[str, Any]
    arrays: dict[str, Array]


def write_model(state: LearningState, path: PathLike) -> None:
    """A failure leaves the old file as it was."""
    try:
        document, arrays = _pack(state.model)
        # A file that could not be loaded must never take the place of one that can.
        _unpack(document, arrays)
    except Damage as damage:
        raise TreewrightError(f"This model cannot be saved: {damage}. {path} is unchanged.") from damage
    if state.data:
        document["learning"] = state.data
        Shelf(arrays, _LEARNING).put(**state.arrays)
    write_archive(path, document, arrays)


def check_model(model: Model) -> None:
    """Put a model that was read some other way to the checks of `load`. Raises `Damage`."""
    _unpack(*_pack(model))


def load(path: PathLike) -> Model:
    """Read a model from a file. Nothing in the file is run as code, and a damaged file is refused."""
    return load_state(path).model


def load_state(path: PathLike) -> LearningState:
    """`load`, with the learning state, which is empty in most files."""
    with reporting_damage(path):
        document, arrays = read_archive(path)
        migrate(document, arrays)
        data = document.get("learning", {})
        demand(isinstance(data, dict), "its learning state is malformed")
        own = {name.removeprefix(_LEARNING): array for name, array in arrays.items() if name.startswith(_LEARNING)}
        return LearningState(_unpack(document, arrays), data, own)


@contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
        raise TreewrightError(f"{path} is damaged: {damage}. Restore it from a copy, or fit it again.") from damage
    except MemoryError:
        raise TreewrightError(f"{path} does not fit in memory. Load it on a larger machine, and shrink it.") from None


def _pack(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    arrays: dict[str, Array] = {}
    first, *others = (
        _pack_layers(each, arrays, f"answer{place}/" if place else "") for place, each in enumerate(each_answer(model))
    )
    return first | ({"other_answers": others} if others else {}), arrays


def _pack_layers(model: Model, arrays: dict[str, Array], prefix: str) -> dict[str, Any]:
    """A model is a list of layers: itself, then the model that it rests on, and so on."""
    layers: list[dict[str, Any]] = []
    layer: Model | None = model
    while layer is not None:
        demand(layer.schema == model.schema, "it falls back on a model of other columns")
        shelf = Shelf(arrays, f"{prefix}{len(layers)}/")
        layers.append(
            _pack_layer(layer, shelf) | {"provenance": pack_provenance(model.schema, layer.provenance, shelf)}
        )
        layer = layer.fallback if isinstance(layer, RuleSet) else layer.forest if isinstance(layer, CaseBase) else None
    return {"schema": to_data(model.schema), "layers": layers}


def _pack_layer(model: Model, shelf: Shelf) -> dict[str, Any]:
    if isinstance(model, RuleSet):
        return {"type": "rules", "link": model.link.value, **pack_rules(model)}
    if isinstance(model, CaseBase):
        demand(not model.others, "it rests on a case base with several answers")
        return {"type": "cases", **pack_cases(model, shelf)}
    trees = model.members[0]
    demand(len({tree.additive for tree in trees}) == 1, "only some of its trees are terms of a sum")
    pack_trees(trees, shelf)
    layer = {"type": model.kind, "additive": trees[0].additive}
    if not isinstance(model, Forest):
        return layer
    shelf.put(weights=model.weights, base=() if model.base is None else model.base)
    return layer | {"link": model.link.value, "bagging": to_data(model.bagging)}


def _unpack(document: dict[str, Any], arrays: dict[str, Array]) -> Model:
    model, listed = _unpack_layers(document, arrays, ""), document.get("other_answers", [])
    demand(isinstance(listed, list) and all(isinstance(each, dict) for each in listed), "its answers are malformed")
    if not listed:
        return model
    answers = [model, *(_unpack_layers(each, arrays, f"answer{place}/") for place, each in enumerate(listed, 1))]
    cases = [each for each in answers if isinstance(each, CaseBase)]
    demand(len({each.schema.target.name for each in cases}) == len(answers), "its answers are malformed")
    return replace(cases[0], others=tuple(cases[1:]))


def _unpack_layers(document: dict[str, Any], arrays: dict[str, Array], prefix: str) -> Model:
    schema, layers = unpack_schema(document.get("schema")), document.get("layers")
    if not isinstance(layers, list) or not layers or not all(isinstance(layer, dict) for layer in layers):
        raise Damage("it holds no model")
    demand(len(layers) <= MOST_LAYERS, f"it has more than {MOST_LAYERS} layers of advice")
    model = None
    for position in reversed(range(len(layers))):
        data, shelf = layers[position], Shelf(arrays, f"{prefix}{position}/")
        provenance = unpack_provenance(schema, data.get("provenance"), shelf)
        model = replace(_unpack_layer(schema, data, shelf, model), provenance=provenance)
    assert model is not None
    return model


def _unpack_layer(schema: Schema, data: dict[str, Any], shelf: Shelf, below: Model | None) -> Model:
    kind = data.get("type")
    if kind == "rules":
        rules, link = unpack_rules(schema, data, below), _unpack_link(schema, data)
        demand(link is Link.IDENTITY or rules.combine == "sum", "its list of rules has a link")
        return replace(rules, link=link)
    if kind == "cases":
        return unpack_cases(schema, data, shelf, below)
    demand(kind in ("tree", "forest") and below is None, "it holds an unknown type of model")
    additive = from_data(bool, data.get("additive"), "the kind of its leaves")
    trees = unpack_trees(schema, shelf, additive)
    if kind == "forest":
        return _unpack_forest(schema, data, shelf, trees)
    demand(len(trees) == 1, "it holds several trees in place of one")
    demand(not (additive and schema.is_classification), "it is one term of a boosted sum, with no answers of its own")
    return trees[0]


def _unpack_link(schema: Schema, data: dict[str, Any]) -> Link:
    link = from_data(Link, data.get("link"), "its link")
    demand(link is not Link.LOG or not schema.is_classification, "its link does not suit its target")
    return link


def _unpack_forest(schema: Schema, data: dict[str, Any], shelf: Shelf, trees: list[Tree]) -> Forest:
    weights, base = shelf.numbers("weights", len(trees), low=0.0), shelf.numbers("base", -1)
    link = _unpack_link(schema, data)
    demand(0 < weights.max() < 1e100, "the weights of its trees are out of range")
    demand(len(base) in (0, schema.n_outputs), "its base score does not suit its target")
    if schema.is_classification and link is Link.IDENTITY:
        demand(not len(base) and not trees[0].additive, "its link does not suit its leaves")
    bagging = from_data(Bagging | None, data.get("bagging"), "the record of its trees' rows")
    if bagging is not None:
        sound = len(bagging.seeds) == len(trees) and min(bagging.seeds) >= 0 and 0 < bagging.fraction < 1e6
        demand(sound, "the record of its trees' rows is malformed")
    return Forest(schema, tuple(trees), weights, bagging, base if len(base) else None, link)
