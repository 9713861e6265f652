import numpy as np
import pytest
from sklearn import ensemble

import treewright as tw
from tests.importers.tables import assert_agrees, at_thresholds, customers, numbers, target
from treewright.importers import scikit_learn_internals

STOPS = {"n_iter_no_change": 2, "learning_rate": 0.9}


def gradient(kind, **settings):
    make = ensemble.GradientBoostingClassifier if isinstance(kind, int) else ensemble.GradientBoostingRegressor
    return make(n_estimators=12, random_state=0, **settings)


def histogram(kind, **settings):
    make = ensemble.HistGradientBoostingClassifier if isinstance(kind, int) else ensemble.HistGradientBoostingRegressor
    return make(max_iter=12, min_samples_leaf=5, max_leaf_nodes=12, random_state=0, **settings)


@pytest.mark.parametrize(
    ("make", "kind", "settings"),
    [
        (gradient, 2, {"subsample": 0.5}),
        (gradient, 2, {"loss": "exponential"}),
        (gradient, 3, STOPS),
        (gradient, 3, {"init": "zero"}),
        *((gradient, "number", {"loss": loss}) for loss in ("squared_error", "absolute_error", "huber", "quantile")),
        (histogram, 2, {"class_weight": {0: 1, 1: 4}}),
        (histogram, 4, {"early_stopping": True, **STOPS}),
        (histogram, "number", {"loss": "quantile", "quantile": 0.7}),
        *((histogram, "positive", {"loss": loss}) for loss in ("squared_error", "poisson", "gamma")),
    ],
)
def test_same_answers_at_thresholds_and_on_missing_values(make, kind, settings):
    rng = np.random.default_rng(0)
    X = numbers(rng, gaps=make is histogram)
    source = make(kind, **settings).fit(X, target(rng, X, kind))
    model = tw.import_model(source)
    if make is histogram:
        X = np.vstack((X, np.where(rng.random(X.shape) < 0.3, np.nan, X)))
    assert_agrees(model, source, at_thresholds(rng, model, X))


@pytest.mark.parametrize("kind", [2, 3, "number"])
def test_categories_seen_unseen_and_missing(kind):
    rng = np.random.default_rng(0)
    X = customers(rng)
    source = histogram(kind, categorical_features=["plan", "town", "floor"]).fit(X, target(rng, X, kind))
    assert_agrees(tw.import_model(source), source, customers(rng, unseen=True))


def test_one_class_is_refused():
    with pytest.raises(tw.TreewrightError, match="one class"):
        tw.import_model(histogram(2).fit([[0], [1]] * 9, [1] * 18))


@pytest.mark.parametrize("make", [gradient, histogram])
def test_boosting_is_refused_without_the_internals_of_scikit_learn(make, monkeypatch):
    monkeypatch.setattr(scikit_learn_internals, "_private", lambda owner, name: None)
    with pytest.raises(tw.TreewrightError, match="Upgrade treewright"):
        tw.import_model(make(2).fit([[0], [1]] * 9, [0, 1] * 9))


def test_minus_infinity_is_split_from_other_numbers():
    X = np.repeat([-np.inf, 1, 2], 30)[:, np.newaxis]
    source = ensemble.HistGradientBoostingClassifier(max_iter=2).fit(X, X[:, 0] > 0)
    assert_agrees(tw.import_model(source), source, X)
