"""Scores against scikit-learn's functions, and their intervals against resampling."""

import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import calibration, metrics

import treewright as tw
from treewright.data.schema import Column, Kind, Schema
from treewright.evaluation.forecasts import Forecasts
from treewright.evaluation.intervals import student
from treewright.evaluation.scores import Performance
from treewright.evaluation.wording import verdict_sentence, width_sentence
from treewright.growth.gradient.losses import Loss

NUMBERS = Schema((), Column("y"))


def drawn(n_rows, n_classes=2, ties=False, seed=0):
    """Calibrated probabilities, the first class being rare, and classes drawn from them."""
    rng = np.random.default_rng(seed)
    shape = np.r_[0.6, np.full(n_classes - 1, 3.0)]
    chances = rng.dirichlet(shape, 7)[rng.integers(7, size=n_rows)] if ties else rng.dirichlet(shape, n_rows)
    return chances, (rng.random((n_rows, 1)) > chances.cumsum(axis=1)).sum(axis=1)


def scored(chances, target, weights=None, positive=0, **more):
    schema = Schema((), Column("y", Kind.CATEGORY, tuple("abcd"[: chances.shape[1]])))
    weights = np.ones(len(target)) if weights is None else weights
    forecasts = Forecasts.of(chances, target, positive)
    return Performance(schema, target, chances.argmax(axis=1), weights, forecasts=forecasts, positive=positive, **more)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_classes", "positive"), [(2, 0), (2, 1), (4, 2), (4, None)])
def test_scores_of_classes_equal_scikit_learns(n_classes, positive, weighted, ties):
    chances, target = drawn(400, n_classes, ties)
    chances[0] = np.arange(n_classes) == (target[0] + 1) % n_classes
    weights = np.random.default_rng(1).random(400) if weighted else None
    found, given = scored(chances, target, weights, positive).figures(), {"sample_weight": weights}
    kept = slice(None) if positive is None else positive
    ranked = (target[:, None] == np.arange(n_classes))[:, kept], chances[:, kept]
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(*ranked, **given))
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(*ranked, **given))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(target, chances, **given))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(target, chances, **given))
    assert all(low <= found[name] <= high for name, (low, high) in found["intervals"].items())


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("n_rows", [11, 101, 333])
def test_calibration_equals_scikit_learns_on_the_expanded_rows(n_rows, ties):
    chances, target = drawn(n_rows, ties=ties)
    for counts in (np.ones(n_rows, int), np.random.default_rng(0).integers(1, 4, n_rows)):
        pair = (target == 0).repeat(counts), chances[:, 0].repeat(counts)
        expected = calibration.calibration_curve(*pair, n_bins=10, strategy="quantile")
        found = [(one.observed, one.predicted) for one in scored(chances, target, counts * 1.0).calibration]
        np.testing.assert_allclose(found, np.column_stack(expected))


def test_lift_counts_tied_rows_in_part():
    chances = np.array([0.9] + [0.5] * 4 + [0.1] * 15)
    target = np.array([0, 0, 0, 1, 1, 0] + [1] * 14)
    found = scored(np.column_stack((chances, 1 - chances)), target)
    # The top two rows are the first, and a quarter of the four that tie, which hold two positives.
    assert found.lift[0] == pytest.approx((0.1, 0.75, 1.5 / 4, 3.75))
    assert found.lift[-1] == pytest.approx((1, 0.2, 1, 1))
    assert found.value("top_lift") == pytest.approx(3.75)


@pytest.mark.parametrize(
    ("loss", "peer", "options"),
    [
        (Loss("poisson"), metrics.mean_poisson_deviance, {}),
        (Loss("tweedie"), metrics.mean_tweedie_deviance, {"power": 1.5}),
        (Loss("quantile", 0.9), metrics.mean_pinball_loss, {"alpha": 0.9}),
        (Loss("absolute_error"), metrics.mean_absolute_error, {}),
    ],
)
def test_a_regression_is_scored_by_its_own_loss(loss, peer, options):
    rng = np.random.default_rng(0)
    answers, weights = rng.gamma(2, size=300), rng.random(300)
    target = rng.poisson(answers) * 1.0
    found = Performance(NUMBERS, target, answers, weights, loss=loss).figures()
    assert found["mean_loss"] == pytest.approx(peer(target, answers, sample_weight=weights, **options))
    assert found["skill"] == pytest.approx(1 - found["mean_loss"] / found["baselines"]["mean_loss"])
    assert found["loss"] == loss.name


@pytest.mark.parametrize("kind", ["plain", "ties", "weights", "groups", "classes", "numbers"])
def test_intervals_are_as_wide_as_the_bootstrap_finds(kind):
    rng = np.random.default_rng(0)
    chances, target = drawn(2000, 3 if kind == "classes" else 2, ties=kind == "ties")
    weights = rng.gamma(2, size=2000) if kind == "weights" else np.ones(2000)
    found = scored(chances, target, weights, None if kind == "classes" else 0)
    if kind == "numbers":
        found = Performance(NUMBERS, chances[:, 0] + rng.normal(0, 0.2, 2000), chances[:, 0], weights)
    units = np.arange(2000).repeat(3 if kind == "groups" else 1)
    found = replace(found.take(units), units=units if kind == "groups" else None)
    again = [found.take(rng.integers(2000, size=2000) * (len(units) // 2000)) for _ in range(150)]
    for name, (_, low, high) in found.scores.items():
        assert (high - low) / 3.92 == pytest.approx(np.std([one.value(name) for one in again]), rel=0.22), name


def test_a_table_of_counts_has_the_intervals_of_its_rows():
    chances, target = drawn(300, ties=True)
    counts = np.random.default_rng(0).integers(5, 40, 300)
    counted = scored(chances, target, counts * 1.0, count_weight=1.0)
    expanded = scored(chances.repeat(counts, axis=0), target.repeat(counts))
    np.testing.assert_allclose(list(counted.scores.values()), list(expanded.scores.values()))
    assert width_sentence(counted) == ""


def test_an_interval_wider_than_wilsons_says_why():
    plain = scored(*drawn(300))
    assert width_sentence(plain) == ""
    for change, reason in (
        ({"weights": np.arange(1.0, 301)}, "effective sample of 225 rows"),
        ({"units": np.arange(300) // 30}, "only 10 independent"),
        ({"refitted": True}, "only part of the table"),
    ):
        wider = replace(plain, **change)
        assert np.ptp(wider.interval) > np.ptp(plain.interval)
        assert reason in width_sentence(wider)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 10, 1000])
def test_students_t(freedom):
    assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.011)


def test_the_verdict_follows_the_probabilities_and_not_the_answers():
    chances, target = drawn(3000)
    chances = np.where(chances[:, :1] < 0.5, chances, [0.49, 0.51])
    useful = scored(chances, target)
    assert useful.accuracy == pytest.approx(useful.baseline)
    assert verdict_sentence(useful).startswith("The model is better than the baseline: its Brier score is")
    assert scored(chances, np.random.default_rng(0).permutation(target)).verdict == "worse"
    assert scored(np.tile(np.bincount(target) / 3000, (3000, 1)), target).verdict == "not clearly better"
    assert scored(np.eye(2)[[0, 1, 0, 1]], np.array([0, 1, 0, 1])).verdict == "not clearly better"


def churn(seed, n_rows=2000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 3)), columns=["a", "b", "c"])
    return X, pd.Series(np.where(rng.random(n_rows) < np.where(X.a > 0.7, 0.3, 0.02), "<left>", "stayed"), name="y")


STUMP = {"pruning": None, "max_depth": 1}


def test_evaluate_speaks_of_the_rarer_class_unless_one_is_named():
    estimator, (X, y) = tw.CARTClassifier(**STUMP).fit(*churn(0)), churn(1)
    found, chances = tw.evaluate(estimator, X, y), estimator.predict_proba(X)
    assert (found.positive, found.verdict, found.recognised) == ("<left>", "better", "new")
    assert found.average_precision == pytest.approx(metrics.average_precision_score(y == "<left>", chances[:, 0]))
    other = tw.evaluate(estimator, X, y, positive="stayed")
    assert other.average_precision == pytest.approx(metrics.average_precision_score(y == "stayed", chances[:, 1]))
    assert json.loads(json.dumps(found.to_dict()))["lift"][0]["lift"] > 2
    assert "&lt;left&gt;" in found._repr_html_()
    assert "<left>" not in found._repr_html_()
    assert "The model is better than the baseline" in str(found)
    with pytest.raises(tw.TreewrightError, match="Did you mean 'stayed'"):
        tw.evaluate(estimator, X, y, positive="stay")


def test_training_rows_get_no_verdict():
    found = tw.evaluate(tw.CARTClassifier(pruning=None).fit(*churn(0)), *churn(0))
    assert (found.basis, found.verdict) == ("training rows", None)
    assert "better" not in str(found)


def test_a_model_with_class_weights_is_judged_with_them():
    found = tw.evaluate(tw.CARTClassifier(**STUMP, class_weight="balanced").fit(*churn(0)), *churn(1))
    assert found.brier > found.baselines["brier"]
    assert "better than the baseline: its class-weighted Brier score" in found.conclusion


def test_mean_cost_prices_the_answers_given():
    model, (X, y) = tw.CARTClassifier(**STUMP).fit(*churn(0)).model_, churn(1)
    model = replace(model, schema=replace(model.schema, costs=((0.0, 10.0), (1.0, 0.0))))
    found, answers = tw.evaluate(model, X, y), model.predict(X)
    assert found.mean_cost == pytest.approx(np.where(answers == y, 0, np.where(y == "stayed", 1, 10)).mean())
    assert found.mean_cost < found.baseline_cost == pytest.approx((y == "stayed").mean())


@pytest.mark.parametrize("labels", [["stayed"], ["stayed"] * 30, ["<left>"] * 30, ["stayed", "other"] * 15])
def test_rows_of_one_known_class_have_no_auc(labels):
    found = tw.evaluate(tw.CARTClassifier(**STUMP).fit(*churn(0)), churn(1, len(labels))[0], labels)
    assert math.isnan(found.auc)
    assert found.verdict != "better"
    assert "Brier score" in str(found)


@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize(
    "estimator", [tw.C45Classifier(), tw.ForestClassifier(n_estimators=3), tw.RuleClassifier(), tw.CaseClassifier()]
)
def test_the_positive_class_of_every_kind_of_model(estimator, rare):
    X = np.random.default_rng(0).random((200, 2))
    model = estimator.fit(X, np.where(X[:, 0] > 0.7, rare, "m")).model_
    for each in (model, replace(model, provenance=type(model.provenance)())):
        assert each.classes[each.positive_class()] == rare
    assert model.classes[model.positive_class("m")] == "m"


def test_numbers_and_many_classes_have_no_positive_class():
    X = np.arange(30.0)[:, None]
    three, numbers = tw.C45Classifier().fit(X, X[:, 0] // 10).model_, tw.CARTRegressor().fit(X, X[:, 0]).model_
    assert (three.positive_class(), three.positive_class("2"), numbers.positive_class()) == (None, 2, None)
    with pytest.raises(tw.TreewrightError, match="no positive class"):
        numbers.positive_class(1)
