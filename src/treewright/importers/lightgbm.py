"""LightGBM's models. LightGBM itself is never imported."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from treewright.data.schema import Schema
from treewright.importers.binary_trees import BinaryTree, Term, boosted_sum
from treewright.importers.columns import labels_of, nominal_column, number_schema
from treewright.importers.features import Feature, code_of, missing_between
from treewright.importers.folding import fold
from treewright.importers.lightgbm_categories import columns_of_categories
from treewright.importers.lightgbm_formats import NAN, NOTHING, ZERO, Saved, SavedTree, read_text
from treewright.importers.refusal import Refusal, refuse_own_methods
from treewright.model.forest import Forest
from treewright.model.links import Link
from treewright.model.storage.records import demand
from treewright.model.tree import Tree

_PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "lambdarank", "rank_xendcg")
_LINKS = (
    dict.fromkeys((*_PLAIN, "custom", ""), Link.IDENTITY)
    | dict.fromkeys(("binary", "multiclass", "cross_entropy"), Link.LOGIT)
    | dict.fromkeys(("poisson", "gamma", "tweedie"), Link.LOG)
)
# LightGBM reads every number with _BELOW_ZERO < x <= _TINY as 0.
_TINY = float(np.float32(1e-35))
_BELOW_ZERO = math.nextafter(-_TINY, -math.inf)


def from_object(given: Any) -> Tree | Forest:
    """A `Booster`, or one of the scikit-learn wrappers. Its text ends at the best round, as its predictions do."""
    refuse_own_methods(given, "lightgbm", "predict", "predict_proba")
    if hasattr(type(given), "model_to_string") and hasattr(type(given), "predict"):
        return from_saved(read_text(given.model_to_string()))
    if not hasattr(type(given), "booster_"):
        raise Refusal("it is not one model", "Pass a Booster, or an estimator such as LGBMClassifier")
    if not given.__sklearn_is_fitted__():
        raise Refusal("it is not fitted", "Call fit first")
    if given.get_params().get("pred_early_stop"):
        reason = "it stops adding trees once a row's answer is clear (pred_early_stop)"
        raise Refusal(reason, "To import the sum of all its trees, pass its booster_")
    saved = read_text(given.booster_.model_to_string())
    return _convert(saved, given.classes_ if hasattr(given, "predict_proba") else None)


def from_saved(saved: Saved) -> Tree | Forest:
    """A file does not name its classes, so they are 0, 1, ..."""
    demand(0 < saved.n_scores <= max(len(saved.trees), 1), "it has more classes than its trees can score")
    has_classes = saved.objective.partition(" ")[0] in ("binary", "multiclass")
    return _convert(saved, range(max(saved.n_scores, 2)) if has_classes else None)


def _convert(saved: Saved, classes: Any) -> Tree | Forest:
    link, scale = _link_and_scale(saved, classes is not None)
    if any(tree.is_linear for tree in saved.trees):
        raise Refusal("its leaves are linear models (linear_tree)")
    unnamed = saved.names == [f"Column_{index}" for index in range(len(saved.names))]
    schema = number_schema(len(saved.names), None if unnamed else saved.names, classes)
    demand(len(saved.spans) == schema.n_inputs, "it does not describe each of its columns")
    demand(len(saved.trees) % saved.n_scores == 0, "it lacks some of its trees")
    coded = _with_categories(schema, saved)
    terms = [
        Term(_binary_tree(coded, tree), tree.values * scale, tree.counts, index % saved.n_scores)
        for index, tree in enumerate(saved.trees)
    ]
    forest = boosted_sum(coded, terms, np.zeros(saved.n_scores), link)

    named, zeroed = _category_names(saved, schema), _columns_where(ZERO, saved)
    if zeroed & _columns_where(NAN, saved):
        raise Refusal("only some of its trees take 0 for missing")
    if not named and not zeroed:
        return forest
    features = [Feature(index, code_of(named[index]) if index in named else ()) for index in range(schema.n_inputs)]
    for index in zeroed:
        features[index] = features[index].then(missing_between(_BELOW_ZERO, _TINY))
    return fold(forest, schema, features)


def _link_and_scale(saved: Saved, has_classes: bool) -> tuple[Link, float]:
    name, *words = saved.objective.split(" ")
    link = _LINKS.get(name)
    if link is None or "sqrt" in words:
        raise Refusal(f"its objective is {saved.objective:.40}, whose link is not the identity, logit or log")
    if (has_classes and link is not Link.LOGIT) or (saved.n_scores > 1 and not has_classes):
        raise Refusal(f"its objective is {name or 'custom'}, which gives neither probabilities nor one number")
    steepness = next((float(word.removeprefix("sigmoid:")) for word in words if word.startswith("sigmoid:")), 1.0)
    n_rounds = max(len(saved.trees) // saved.n_scores, 1)
    return link, steepness / n_rounds if saved.averages else steepness


def _with_categories(schema: Schema, saved: Saved) -> Schema:
    """A column's categories are its codes in training. Any other goes right, as a missing one does."""
    known = {index: set(span.codes) for index, span in enumerate(saved.spans) if span and span.codes}
    for tree in saved.trees:
        for node, codes in tree.left_codes.items():
            known.setdefault(int(tree.column[node]), {0}).update(codes.tolist())
    columns = (
        nominal_column(column.name, sorted(known[index])) if index in known else column
        for index, column in enumerate(schema.columns)
    )
    return replace(schema, columns=tuple(columns))


def _binary_tree(schema: Schema, tree: SavedTree) -> BinaryTree:
    threshold = tree.threshold
    threshold = np.where(np.abs(threshold) <= _TINY, np.where(threshold < 0, _BELOW_ZERO, _TINY), threshold)
    # Where nothing was missing in training, a missing number is taken for 0.
    missing = np.where(tree.missing_type == NOTHING, threshold < 0, ~tree.default_left).astype(np.int64)
    subsets = {}
    for node, codes in tree.left_codes.items():
        places = schema.columns[tree.column[node]].codes
        subsets[node], missing[node] = np.array([places[code] for code in codes.tolist()], np.int64), 1
    return BinaryTree(tree.children, tree.column, threshold, missing, subsets)


def _columns_where(missing_type: int, saved: Saved) -> set[int]:
    """Those with a threshold that takes this for missing."""
    return {
        int(tree.column[node])
        for tree in saved.trees
        for node in np.flatnonzero(tree.missing_type == missing_type).tolist()
        if node not in tree.left_codes
    }


def _category_names(saved: Saved, schema: Schema) -> dict[int, tuple[Any, ...]]:
    """pandas's categories for each column that had them."""
    named = {}
    for index, categories in columns_of_categories(saved).items():
        named[index] = labels_of(categories, f"the categories of {schema.names[index]!r}")
        demand(len(set(named[index])) == len(categories), "a category is named twice")
    return named
