"""scikit-learn's gradient boosting and histogram gradient boosting."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.dummy import DummyClassifier, DummyRegressor

from treewright._runtime.arrays import Array
from treewright.importers import scikit_learn_internals as internals
from treewright.importers.binary_trees import BinaryTree, Term, boosted_sum, codes_in_bitset
from treewright.importers.refusal import Refusal
from treewright.importers.scikit_learn import binary_tree, schema_of
from treewright.model.forest import Forest
from treewright.model.links import Link

GRADIENT = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)

_LINKS = (
    dict.fromkeys(("squared_error", "absolute_error", "huber", "quantile"), Link.IDENTITY)
    | dict.fromkeys(("log_loss", "exponential"), Link.LOGIT)
    | dict.fromkeys(("poisson", "gamma"), Link.LOG)
)
_UNREADABLE = "this release of scikit-learn keeps it in an unknown way", "Upgrade treewright"


def from_gradient_boosting(estimator: Any) -> Forest:
    start = estimator.init_
    is_constant = type(start) is DummyRegressor or (type(start) is DummyClassifier and start.strategy != "stratified")
    if not (is_constant or isinstance(start, str)):
        raise Refusal(f"it starts from a {type(start).__name__}, and not from a constant")
    if (base := internals.initial_scores(estimator)) is None:
        raise Refusal(*_UNREADABLE)
    schema, every_column = schema_of(estimator), np.arange(estimator.n_features_in_)
    # The exponential loss fits half the log-odds.
    scale = 2.0 if estimator.loss == "exponential" else 1.0
    terms = [
        Term(
            binary_tree(schema, member, every_column),
            member.tree_.value[:, 0, 0] * (scale * estimator.learning_rate),
            member.tree_.weighted_n_node_samples,
            output,
        )
        for members in estimator.estimators_
        for output, member in enumerate(members)
    ]
    return boosted_sum(schema, terms, scale * base, _link(estimator))


def from_histogram_boosting(estimator: Any) -> Forest:
    rounds, base = internals.histogram_trees(estimator), internals.initial_scores(estimator)
    if rounds is None or base is None:
        raise Refusal(*_UNREADABLE)
    schema, columns = schema_of(estimator), np.arange(estimator.n_features_in_)
    if estimator.is_categorical_ is not None:
        # Its trees number the columns of categories first.
        columns = np.argsort(~estimator.is_categorical_, kind="stable")
    terms = [
        _histogram_term(nodes, bitsets, columns, output)
        for members in rounds
        for output, (nodes, bitsets) in enumerate(members)
    ]
    return boosted_sum(schema, terms, base, _link(estimator))


def _link(estimator: Any) -> Link:
    if not isinstance(estimator.loss, str) or estimator.loss not in _LINKS:
        raise Refusal(f"its loss is {estimator.loss!r:.60}, whose link is unknown", "Name one of scikit-learn's losses")
    return _LINKS[estimator.loss]


def _histogram_term(nodes: Array, bitsets: Array, columns: Array, output: int) -> Term:
    inner = nodes["is_leaf"] == 0
    children = np.where(inner, np.array([nodes["left"], nodes["right"]], np.int64), -1).T
    by_sets = np.flatnonzero(inner & (nodes["is_categorical"] != 0)).tolist()
    subsets = {node: codes_in_bitset(bitsets[nodes["bitset_idx"][node]]) for node in by_sets}
    missing = (nodes["missing_go_to_left"] == 0).astype(np.int64)
    # A threshold of minus infinity still sends that one value left.
    thresholds = np.maximum(nodes["num_threshold"], np.finfo(np.float64).min)
    tree = BinaryTree(children, columns[nodes["feature_idx"] * inner], thresholds, missing, subsets)
    return Term(tree, nodes["value"], nodes["count"].astype(np.float64), output)
