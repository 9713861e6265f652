"""scikit-learn's transformers of single columns, as steps. The arithmetic and the encoding are their own."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import config_context, impute, preprocessing

from treewright._runtime.arrays import Array
from treewright.importers import scikit_learn_internals as internals
from treewright.importers.columns import as_label, is_missing_marker, labels_of, unused_label
from treewright.importers.features import Feature, Step, edges_around, lookup, missing_below, table
from treewright.importers.precision import cast, common_precision
from treewright.importers.refusal import Refusal

# For each, the fitted attributes that have an entry for each column.
_SCALERS = {
    preprocessing.StandardScaler: ("mean_", "scale_"),
    preprocessing.MinMaxScaler: ("min_", "scale_"),
    preprocessing.MaxAbsScaler: ("scale_",),
    preprocessing.RobustScaler: ("center_", "scale_"),
    preprocessing.QuantileTransformer: ("quantiles_",),
}
# The attributes that keep the type of the input at fit.
_IN_INPUT_TYPE = ("data_min_", "max_abs_", "center_", "lambdas_")
# The functions that never fall, each with the least number of its domain.
_RISING: dict[Any, float | None] = (
    dict.fromkeys((np.cbrt, np.exp, np.expm1, np.arcsinh, np.arctan, np.tanh))
    | dict.fromkeys((np.log, np.log2, np.log10, np.sqrt), 0.0)
    | {np.log1p: -1.0}
)


def transformed(transformer: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    """What a fitted transformer makes of these features."""
    for kind, convert in _CONVERTERS.items():
        if isinstance(transformer, kind):
            return convert(transformer, features, is_sparse)
    raise Refusal(
        f"its step {type(transformer).__name__} is not an imputer, an encoder or a rising function of one column"
    )


def in_common_precision(features: list[Feature], recorded: bool | None = None) -> list[Feature]:
    """The features as one array, ready for arithmetic. `recorded` is whether that array was float32 at fit."""
    features = _as_one_array(features, recorded)
    step = cast(common_precision(features))
    return [feature.then(step) for feature in features]


def _as_one_array(features: list[Feature], recorded: bool | None) -> list[Feature]:
    known = common_precision(features)
    return [feature._replace(is_float32=recorded if known is None else known) for feature in features]


def _fitted_on_float32(transformer: Any) -> bool | None:
    arrays = (getattr(transformer, name, None) for name in _IN_INPUT_TYPE)
    return next((bool(array.dtype == np.float32) for array in arrays if array is not None), None)


def rising(function: Callable[[Array], Array]) -> Step:
    """A number that reaches the function from outside its domain counts as beyond all others on its side."""

    def apply(values: Array) -> Array:
        largest = np.finfo(values.dtype).max
        results = function(np.clip(values, -largest, largest))
        return np.where(np.isnan(results) & ~np.isnan(values), np.copysign(np.inf, values), results)

    return Step(apply)


def _unnamed(transformer: Any) -> Any:
    """A copy that takes and gives arrays."""
    own = copy.copy(transformer)
    vars(own).pop("feature_names_in_", None)
    internals.forget_output_container(own)
    return own


def _transform(transformer: Any, values: Any) -> Any:
    with config_context(assume_finite=True, transform_output="default"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return transformer.transform(values)


def _one_column(transformer: Any, index: int, attributes: tuple[str, ...], is_sparse: bool) -> Step:
    """`transform` for one of its columns. A sparse matrix is rounded differently."""
    own = _unnamed(transformer)
    own.n_features_in_ = 1
    fitted = {name: array for name in attributes if (array := getattr(own, name, None)) is not None}
    vars(own).update({name: array[..., index : index + 1] for name, array in fitted.items()})

    def apply(values: Array) -> Array:
        column = values[:, np.newaxis]
        result = _transform(own, scipy.sparse.csr_matrix(column) if is_sparse else column)
        if not is_sparse:
            return result[:, 0]
        # An entry that underflows stays in the matrix, and so must not be taken for an absent zero.
        least = np.copysign(np.finfo(result.dtype).smallest_subnormal, result.data)
        result.data = np.where(result.data == 0, least, result.data)
        return result.toarray()[:, 0]

    return rising(apply)


def _scaled(scaler: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    attributes = next(names for kind, names in _SCALERS.items() if isinstance(scaler, kind))
    if is_sparse and isinstance(scaler, preprocessing.QuantileTransformer):
        raise Refusal("its QuantileTransformer takes a sparse matrix, and so is not a rising function")
    features = in_common_precision(features, _fitted_on_float32(scaler))
    return [one.then(_one_column(scaler, index, attributes, is_sparse)) for index, one in enumerate(features)]


def _powered(transformer: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    bare = copy.copy(transformer)
    bare.standardize = False
    # Box-Cox refuses numbers that are not positive.
    least = np.finfo(np.float32).tiny if transformer.method == "box-cox" else -np.inf
    floor = Step(lambda values: np.maximum(values, least))
    features = in_common_precision(features, _fitted_on_float32(transformer))
    features = [one.then(floor, _one_column(bare, index, ("lambdas_",), False)) for index, one in enumerate(features)]
    if not transformer.standardize:
        return features
    if (scaler := internals.power_scaler(transformer)) is None:
        raise Refusal("this release of scikit-learn keeps a PowerTransformer in an unknown way", "Upgrade treewright")
    return _scaled(scaler, features, False)


def _applied(transformer: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    function = transformer.func
    if function is None:
        return features
    if transformer.kw_args or not any(function is known for known in _RISING):
        name = getattr(function, "__name__", type(function).__name__)
        raise Refusal(f"its FunctionTransformer applies {name}, which is not known to be a rising function")
    if (least := _RISING[function]) is not None:
        features = [feature.then(missing_below(least)) for feature in features]
    return [feature.then(rising(function)) for feature in in_common_precision(features)]


def _binarized(transformer: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    step = Step(lambda values: (values > transformer.threshold).astype(values.dtype))
    return [feature.then(step) for feature in in_common_precision(features)]


def _binned(transformer: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    if transformer.dtype is not None:
        step = cast(_gives_float32(transformer))
        features = [feature.then(step)._replace(is_float32=step.is_float32) for feature in features]
    made = []
    for feature, all_edges in zip(features, transformer.bin_edges_, strict=True):
        edges = np.asarray(all_edges[1:-1], np.float64)
        binned = feature.then(_bin_number(edges))
        if transformer.encode == "ordinal":
            made.append(binned)
        else:
            made += [binned.then(_equals(number)) for number in range(len(edges) + 1)]
    return made


def _gives_float32(transformer: Any) -> bool:
    return bool(np.dtype(getattr(transformer, "dtype", np.float64)) == np.float32)


def _bin_number(edges: Array) -> Step:
    """A number on an edge is in the bin above it."""
    below = np.nextafter(edges, -np.inf).tolist()
    return Step(lambda values: edges.searchsorted(values, "right").astype(np.float64), below)


def _equals(number: int) -> Step:
    """For values that are already constant in each piece."""
    return Step(lambda values: (values == number).astype(np.float64))


def _marked(values: Array, marker: Any) -> Array:
    """Where an imputer sees a missing value. In a column of objects, None is not NaN."""
    if not is_missing_marker(marker):
        return values == marker
    if values.dtype != object:
        return np.isnan(values)
    takes_none, takes_nan = not isinstance(marker, float), marker is not None
    return np.array([takes_none if value is None else takes_nan and is_missing_marker(value) for value in values], bool)


def _marker_step(marker: Any, apply: Callable[[Array], Array], gives_numbers: bool) -> Step:
    labels = () if marker is not None and is_missing_marker(marker) else (marker,)
    return Step(apply, edges_around(labels), labels, gives_numbers=gives_numbers)


def _filling(marker: Any, value: Any) -> Step:
    def apply(values: Array) -> Array:
        filled = values.astype(object if isinstance(value, str) else values.dtype)
        filled[_marked(values, marker)] = value
        return filled

    return _marker_step(marker, apply, gives_numbers=False)


def _imputed(imputer: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    marker, is_float32 = as_label(imputer.missing_values), internals.imputes_float32(imputer)
    features = _as_one_array(features, is_float32)
    # A column that was empty at fit has no statistic, and is dropped.
    filled = [
        feature.then(_filling(marker, float(np.float32(value)) if is_float32 else as_label(value)))
        for feature, value in zip(features, imputer.statistics_, strict=True)
        if imputer.keep_empty_features or not is_missing_marker(value)
    ]
    return filled + (_indicated(imputer.indicator_, features, is_sparse) if imputer.add_indicator else [])


def _indicated(indicator: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    marker = as_label(indicator.missing_values)
    step = _marker_step(marker, lambda values: _marked(values, marker).astype(np.float64), gives_numbers=True)
    return [features[index].then(step) for index in indicator.features_]


def _encodings(encoder: Any) -> tuple[Any, bool]:
    """Row i of the result is each column's i-th category, encoded; after its last comes one that was never seen.

    The flag is False where the encoder refuses those.
    """
    takes_unseen = getattr(encoder, "handle_unknown", "ignore") != "error"
    probes = np.empty((max(map(len, encoder.categories_)) + 1, len(encoder.categories_)), object)
    for index, categories in enumerate(encoder.categories_):
        known = labels_of(categories, f"the categories of its {type(encoder).__name__}")
        unseen = unused_label(known) if known or categories.dtype != object else "unseen"
        probes[:, index] = unseen if takes_unseen else categories[0]
        probes[: len(categories), index] = categories
    own = _unnamed(encoder)
    own.sparse_output = True
    return _transform(own, probes), takes_unseen


def _one_hot(encoder: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    encoded, takes_unseen = _encodings(encoder)
    encoded, made, first = encoded.tocsc(), [], 0
    infrequent = getattr(encoder, "infrequent_categories_", None) or [None] * len(features)
    dropped = [None] * len(features) if encoder.drop_idx_ is None else encoder.drop_idx_
    for feature, categories, rare, drop in zip(features, encoder.categories_, infrequent, dropped, strict=True):
        width = len(categories) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        rows, outputs = encoded[: len(categories) + takes_unseen, first : first + width].nonzero()
        hot = np.full(len(categories) + 1, -1)
        hot[rows] = outputs
        which = feature.then(lookup(categories), table(hot))._replace(is_float32=_gives_float32(encoder))
        made += [which.then(_equals(output)) for output in range(width)]
        first += width
    return made


def _numbered(encoder: Any, features: list[Feature], is_sparse: bool) -> list[Feature]:
    """An ordinal encoder, or a target encoder, which has an output for each of many classes."""
    encoded, takes_unseen = _encodings(encoder)
    made = []
    blocks = np.hsplit(encoded.astype(np.float64), len(features))
    for feature, categories, block in zip(features, encoder.categories_, blocks, strict=True):
        if not takes_unseen:
            block[len(categories)] = np.nan
        positions = feature.then(lookup(categories))._replace(is_float32=_gives_float32(encoder))
        made += [positions.then(table(entries)) for entries in block.T]
    return made


_CONVERTERS: dict[Any, Callable[[Any, list[Feature], bool], list[Feature]]] = {
    tuple(_SCALERS): _scaled,
    preprocessing.PowerTransformer: _powered,
    preprocessing.FunctionTransformer: _applied,
    preprocessing.Binarizer: _binarized,
    preprocessing.KBinsDiscretizer: _binned,
    impute.SimpleImputer: _imputed,
    impute.MissingIndicator: _indicated,
    preprocessing.OneHotEncoder: _one_hot,
    (preprocessing.OrdinalEncoder, preprocessing.TargetEncoder): _numbered,
}
