"""A scikit-learn pipeline's steps, traced from each input of its model back to a raw column."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import KBinsDiscretizer

from treewright.importers import scikit_learn_internals as internals
from treewright.importers.columns import number_schema
from treewright.importers.features import Feature, missing_between
from treewright.importers.folding import fold
from treewright.importers.precision import in_own_precision
from treewright.importers.refusal import Refusal, refuse_own_methods
from treewright.importers.transformers import in_common_precision, rising, transformed
from treewright.model.base import Model
from treewright.model.forest import Forest
from treewright.model.tree import Tree

# To XGBoost, the zeros that a sparse matrix leaves out are missing.
_ABSENT_ZERO = missing_between(math.nextafter(0, -1), 0)


class _Matrix(NamedTuple):
    """What passes from one step to the next."""

    features: list[Feature]
    is_sparse: bool = False
    # Whether it is sparse, and yet may hold zeros of its own.
    stores_zeros: bool = False


def fold_pipeline(
    transformers: list[Any], model: Model, packages: set[str], is_float32: bool | None, clip: bool
) -> Model:
    """`model` was imported from the last step, a class of these `packages`, and `transformers` are those before it."""
    if not isinstance(model, Tree | Forest):
        raise Refusal("only trees can be folded back to the raw columns", "Fit its last step on the raw table")
    first = _first_step(transformers)
    if first is None:
        return model
    if not hasattr(first, "n_features_in_"):
        raise Refusal(f"its step {type(first).__name__} is not fitted, or does not say what columns it takes")
    raw = number_schema(first.n_features_in_, getattr(first, "feature_names_in_", None), None)
    matrix = _Matrix([Feature(position, (), is_float32) for position in range(raw.n_inputs)])
    for transformer in transformers:
        matrix = _through(transformer, matrix)
    if len(matrix.features) != model.schema.n_inputs:
        raise Refusal(f"its steps make {len(matrix.features)} columns, and its model takes {model.schema.n_inputs}")
    features, is_xgboost = matrix.features, "xgboost" in packages
    if clip:
        features = [one._replace(steps=tuple(step for step in one.steps if not step.checks_domain)) for one in features]
    features = in_own_precision(features, model, is_xgboost)
    if is_xgboost and matrix.is_sparse:
        if matrix.stores_zeros:
            reason = "it imputes 0 into a sparse matrix, and XGBoost tells those zeros from the absent ones"
            raise Refusal(reason, "Impute before the matrix becomes sparse, and fit again")
        features = [feature.then(_ABSENT_ZERO) for feature in features]
    return fold(model, raw, features, _xgboost_code if is_xgboost else np.trunc if "lightgbm" in packages else None)


def _xgboost_code(number: float) -> float:
    return float(np.floor(np.float32(number)))


def _first_step(steps: list[Any]) -> Any:
    """The first that does something, or None."""
    for step in steps:
        step = _first_step([inner for _, inner in step.steps]) if isinstance(step, Pipeline) else step
        if step is not None and not isinstance(step, str):
            return step
    return None


def _through(step: Any, matrix: _Matrix) -> _Matrix:
    if step is None or isinstance(step, str):
        return _Matrix([]) if step == "drop" else matrix
    refuse_own_methods(step, "sklearn", "transform")
    if isinstance(step, FrozenEstimator):
        return _through(step.estimator, matrix)
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            matrix = _through(inner, matrix)
        return matrix
    if isinstance(step, FeatureUnion):
        parts = {name: _through(inner, matrix) for name, inner in step.transformer_list}
        return _joined(step, parts, any(part.is_sparse for part in parts.values()))
    if isinstance(step, ColumnTransformer):
        return _by_column(step, matrix)
    if isinstance(step, SelectorMixin):
        return matrix._replace(features=[matrix.features[index] for index in step.get_support(indices=True)])
    features = transformed(step, matrix.features, matrix.is_sparse)
    if isinstance(step, KBinsDiscretizer):
        return _Matrix(features, step.encode == "onehot")
    is_sparse = getattr(step, "sparse_output", matrix.is_sparse or getattr(step, "sparse", 0) is True)
    fills_zeros = matrix.is_sparse and isinstance(step, SimpleImputer) and bool((step.statistics_ == 0).any())
    return _Matrix(features, is_sparse, matrix.stores_zeros or fills_zeros)


def _by_column(step: Any, matrix: _Matrix) -> _Matrix:
    if (chosen := internals.chosen_columns(step)) is None:
        raise Refusal("this release of scikit-learn keeps a ColumnTransformer in an unknown way", "Upgrade treewright")
    parts = {
        name: _through(inner, matrix._replace(features=[matrix.features[index] for index in chosen[name]]))
        for name, inner, _ in step.transformers_
        if len(chosen[name])
    }
    return _joined(step, parts, bool(step.sparse_output_))


def _joined(step: Any, parts: dict[str, _Matrix], is_sparse: bool) -> _Matrix:
    features = []
    for name, part in parts.items():
        weight = (step.transformer_weights or {}).get(name, 1)
        if weight < 0:
            raise Refusal(f"its transformer {name!r} has a negative weight")
        scaled = rising(partial(np.multiply, weight))
        features += part.features if weight == 1 else [one.then(scaled) for one in in_common_precision(part.features)]
    return _Matrix(features, is_sparse, is_sparse and any(part.stores_zeros for part in parts.values()))
