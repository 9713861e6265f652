"""XGBoost's models, from its JSON document. XGBoost itself is never imported."""

import json
import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from treewright._runtime.arrays import Array
from treewright._runtime.errors import note
from treewright.data.schema import Column, Schema
from treewright.importers.binary_trees import BinaryTree, Term, boosted_sum, widen, widen_below
from treewright.importers.columns import labels_of, nominal_column, number_schema
from treewright.importers.features import Feature, Step, code_of, missing_between
from treewright.importers.folding import fold
from treewright.importers.refusal import Refusal, refuse_own_methods
from treewright.model.forest import Forest
from treewright.model.links import Link
from treewright.model.storage.records import demand
from treewright.model.tree import Tree

_PLAIN = ("squarederror", "linear", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror")
_LINKS = (
    {f"reg:{name}": Link.IDENTITY for name in (*_PLAIN, "expectileerror")}
    | dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), Link.IDENTITY)
    | dict.fromkeys(("reg:logistic", "binary:logistic", "multi:softprob", "multi:softmax"), Link.LOGIT)
    | dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"), Link.LOG)
)
# Before this release, the names of categories were cut short unless they were ASCII.
_WHOLE_NAMES = [3, 4]
# UBJSON has no wide unsigned integers, so categories of these types are saved as signed ones, modulo these numbers.
_UNSIGNED = {12: 1 << 16, 14: 1 << 32}
# A file can claim any number of columns in a few bytes, and each takes memory.
_MOST_UNNAMED = 50_000
# A bound on the base probability, which keeps its logit finite.
_LEAST_CHANCE = 1e-6


def from_object(given: Any) -> Tree | Forest:
    """A `Booster`, or one of the scikit-learn wrappers."""
    refuse_own_methods(given, "xgboost", "predict", "predict_proba")
    if hasattr(given, "save_raw"):
        return _convert(json.loads(given.save_raw("json")))
    if not hasattr(given, "get_booster"):
        raise Refusal("it is not a model", "Pass a Booster, or an estimator such as XGBClassifier")
    if not given.__sklearn_is_fitted__():
        raise Refusal("it is not fitted", "Call fit first")
    document = json.loads(given.get_booster().save_raw("json"))
    missing = math.nan if given.missing is None else float(given.missing)
    return _convert(document, "classifier" if hasattr(given, "predict_proba") else "regressor", missing)


def from_document(document: Any) -> Tree | Forest:
    """A saved model answers as the kind of object that saved it."""
    learner = document["learner"]
    if not learner.get("feature_names") and int(learner["learner_model_param"]["num_feature"]) > _MOST_UNNAMED:
        raise Refusal(f"it claims over {_MOST_UNNAMED:,} unnamed columns", "Load it with XGBoost, and pass the object")
    wrapper = learner.get("attributes", {}).get("scikit_learn")
    if wrapper is None:
        return _convert(document)
    stated = json.loads(wrapper)
    return _convert(document, stated.get("_estimator_type", "regressor"), classes=stated.get("classes_"))


def _sentinel(value: float) -> Step:
    """XGBoost takes a number for missing if it is this one in float32."""
    exact = np.array([value], np.float32)
    return missing_between(widen_below(exact).item(), widen(exact).item())


def _convert(document: Any, wrapper: str = "", missing: float = math.nan, classes: Any = None) -> Tree | Forest:
    learner = document["learner"]
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    objective = learner["objective"]["name"]
    if booster["name"] not in ("gbtree", "dart"):
        raise Refusal(f"its booster is {booster['name']:.40}, which has no trees")
    if objective not in _LINKS or (wrapper == "classifier" and _LINKS[objective] is not Link.LOGIT):
        raise Refusal(f"its objective is {objective:.40}, which gives neither probabilities nor a plain number")
    if int(sizes.get("num_target", 1)) > 1:
        raise Refusal("it has several targets or quantiles", "Fit one model for each")
    model = booster.get("gbtree", booster)["model"]
    n_scores = int(sizes["num_class"]) if objective.startswith("multi:") else 1
    trees = model["trees"]
    widths = [len(tree["base_weights"]) for tree in trees[:1]]
    demand(not trees or 0 < n_scores <= max(len(trees), *widths), "it has more classes than its trees can score")
    if int(sizes["num_class"]) > n_scores:
        raise Refusal(f"it has several classes, and the objective {objective}")
    if n_scores > 1 or wrapper == "classifier" or (objective == "binary:logistic" and not wrapper):
        classes = classes or range(max(n_scores, 2) if trees else 2)
    schema = number_schema(int(sizes["num_feature"]), learner.get("feature_names") or None, classes)

    weights = model.get("weight_drop") or booster.get("weight_drop") or [1.0] * len(trees)
    members = list(zip(trees, model["tree_info"], weights, strict=True))
    members = members[: _n_trees_used(learner, model, n_scores, bool(wrapper))]
    terms = [_term(tree, int(output), float(np.float32(weight))) for tree, output, weight in members]
    types = learner.get("feature_types") or ()
    coded, terms = _with_categories(schema, terms, [index for index, name in enumerate(types) if name == "c"])
    link = _LINKS[objective]
    forest = boosted_sum(coded, terms, _base(sizes["base_score"], link, n_scores if trees else 1), link)

    named = _category_names(model, document["version"], schema)
    if not named and math.isnan(missing):
        return forest
    last = () if math.isnan(missing) else (_sentinel(missing),)
    features = [Feature(at, code_of(named[at]) if at in named else ()).then(*last) for at in range(schema.n_inputs)]
    return fold(forest, schema, features)


def _n_trees_used(learner: Any, model: Any, n_scores: int, is_wrapper: bool) -> int:
    """After early stopping the wrappers predict with the best round, and a `Booster` with every round."""
    best, n_trees = learner.get("attributes", {}).get("best_iteration"), len(model["trees"])
    if best is None:
        return n_trees
    demand(int(best) >= 0, "its best round is negative")
    if "iteration_indptr" in model:
        n_best = int(model["iteration_indptr"][int(best) + 1])
    else:
        n_best = (int(best) + 1) * n_scores * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    if not is_wrapper and n_best < n_trees:
        note(
            f"This Booster did best after {int(best) + 1} rounds. Like its own predict, the import uses them all."
            f" For the best alone, import booster[:{int(best) + 1}]."
        )
    return n_best if is_wrapper else n_trees


def _floats(numbers: Any) -> Array:
    """The document has the shortest digits of each float32."""
    return np.array(numbers, np.float32).astype(np.float64)


def _base(text: str, link: Link, n_scores: int) -> Array:
    """It is stated as an answer, before the link, except among many classes."""
    stated = np.broadcast_to(_floats(text.strip("[]").split(",")), n_scores)
    if link is Link.IDENTITY or n_scores > 1:
        return stated
    if link is Link.LOG:
        return np.log(stated)
    chance = np.clip(stated.astype(np.float32), _LEAST_CHANCE, np.float32(1) - np.float32(_LEAST_CHANCE))
    return -np.log(1 / chance - 1)


def _term(tree: Any, output: int, weight: float) -> Term:
    """Its subsets hold XGBoost's own codes."""
    children = np.array([tree["left_children"], tree["right_children"]], np.int64).T
    conditions, missing = _floats(tree["split_conditions"]), 1 - np.array(tree["default_left"], bool)
    values, width = conditions, int(tree["tree_param"].get("size_leaf_vector", 1))
    if width > 1 and "leaf_weights" in tree:
        vectors = _floats(tree["leaf_weights"]).reshape(-1, width)
        demand(len(children) < 2 * len(vectors), "a tree lacks some of its leaves")
        values = vectors[np.where(children[:, 0] < 0, children[:, 1], 0)]
    elif width > 1:
        raise Refusal("its trees have a vector in each leaf, in a layout before XGBoost 3.2", "Fit it with a later one")

    subsets, codes = {}, np.array(tree.get("categories", ()), np.int64)
    demand(sum(tree.get("categories_sizes", ())) <= len(codes), "a split's categories are out of range")
    parts = (tree.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*parts, strict=True):
        demand(node >= 0 and 0 <= start <= start + size <= len(codes), "a split's categories are out of range")
        if children[node, 0] >= 0:
            # The listed categories go right.
            children[node], missing[node] = children[node, ::-1].copy(), 1 - missing[node]
            subsets[node] = np.unique(codes[start : start + size])
    by_sets = np.flatnonzero(np.array(tree.get("split_type", [0]), bool) & (children[:, 0] >= 0))
    demand(set(by_sets.tolist()) == set(subsets), "a split on categories does not list them")
    binary = BinaryTree(children, np.array(tree["split_indices"], np.int64), widen_below(conditions), missing, subsets)
    return Term(binary, values * weight, _floats(tree["sum_hessian"]), output)


def _with_categories(schema: Schema, terms: list[Term], declared: list[int]) -> tuple[Schema, list[Term]]:
    """A column's categories are the codes that some split lists. Any other goes left, which a missing one may not."""
    listed: dict[int, set[int]] = {index: set() for index in declared}
    for term in terms:
        for node, codes in term.tree.subsets.items():
            listed.setdefault(int(term.tree.column[node]), set()).update(codes.tolist())
    known = {index: np.array(sorted(codes or {0})) for index, codes in listed.items()}
    columns: list[Column] = [
        nominal_column(column.name, known[index].tolist(), has_other=True) if index in known else column
        for index, column in enumerate(schema.columns)
    ]
    for tree in (term.tree for term in terms):
        tree.subsets.update({node: known[tree.column[node]].searchsorted(own) for node, own in tree.subsets.items()})
    return replace(schema, columns=tuple(columns)), terms


def _category_names(model: Any, version: list[int], schema: Schema) -> dict[int, tuple[Any, ...]]:
    """For each column whose categories the model knows by name, as it does from XGBoost 3.1 on."""
    named = {}
    for index, entry in enumerate(model.get("cats", {}).get("enc", ())):
        names, name = entry["values"], schema.names[index]
        if names and "offsets" in entry:
            text = np.array(names, np.int64).astype(np.uint8).tobytes()
            if not text.isascii() and version[:2] < _WHOLE_NAMES:
                reason = f"this release of XGBoost cut short the categories of {name!r}, which are not ASCII"
                raise Refusal(reason, "Fit it with XGBoost 3.4 or later")
            names = [text[start:end].decode() for start, end in pairwise(entry["offsets"])]
        elif entry.get("type") in _UNSIGNED:
            names = [number % _UNSIGNED[entry["type"]] for number in names]
        if names:
            named[index] = labels_of(names, f"the categories of {name!r}")
            demand(len(set(named[index])) == len(names), "a category is named twice")
    return named
