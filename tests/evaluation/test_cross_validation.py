import math

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

import treewright as tw
from tests.importers.test_bootstraps import rare_class_forest
from treewright.data.make_table import make_table, table_for
from treewright.data.schema import Column, Kind, Schema
from treewright.evaluation.cross_validation import cross_validate, estimate, usual_folds
from treewright.evaluation.recognition import recognise
from treewright.evaluation.scores import Performance
from treewright.learners.c45 import C45
from treewright.learners.cart import CART
from treewright.learners.forest import RandomForest
from treewright.learners.id3 import ID3
from treewright.learners.recording import recorded

CLASSES = Schema((), Column("y", Kind.CATEGORY, tuple("abcd")))
NUMBERS = Schema((), Column("y"))


def noise(n_rows, seed=0, task="classification"):
    rng = np.random.default_rng(seed)
    return make_table(rng.normal(size=(n_rows, 4)), rng.integers(2, size=n_rows), task=task)


def test_class_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    target, answers, weights = rng.integers(4, size=90), rng.integers(3, size=90), rng.random(90)
    found = Performance(CLASSES, target, answers, weights)
    pair, weighted = (target, answers), {"sample_weight": weights}
    precision, recall, f1, rows = metrics.precision_recall_fscore_support(
        *pair, average=None, zero_division=np.nan, **weighted
    )
    assert found.accuracy == pytest.approx(metrics.accuracy_score(*pair, **weighted))
    assert found.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pair, **weighted))
    assert found.baseline == pytest.approx(rows.max() / rows.sum())
    np.testing.assert_allclose(found.confusion, metrics.confusion_matrix(*pair, **weighted))
    np.testing.assert_allclose([one[1:] for one in found.classes], np.column_stack((rows, precision, recall, f1)))


@pytest.mark.parametrize("right", [0, 13, 20])
def test_the_interval_is_wilsons(right):
    found = Performance(CLASSES, np.zeros(20, int), (np.arange(20) >= right).astype(int), np.ones(20))
    assert found.interval == pytest.approx(tuple(binomtest(right, 20).proportion_ci(method="wilson")), abs=1e-4)


def test_an_unknown_class_is_an_error_outside_the_matrix():
    found = Performance(CLASSES, np.array([0, -1, -1, 3]), np.array([0, 0, 3, 3]), np.ones(4))
    assert (found.accuracy, found.unknown_rows, found.confusion.sum()) == (0.5, 2, 2)
    assert found.classes[3].precision == 0.5


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_regression_figures_agree_with_scikit_learn_at_any_scale(scale):
    target, error, weights = np.random.default_rng(0).random((3, 50))
    found = Performance(NUMBERS, target * scale, (target + error / 3) * scale, weights)
    pair, weighted = (target, target + error / 3), {"sample_weight": weights}
    assert found.r_squared == pytest.approx(metrics.r2_score(*pair, **weighted))
    assert found.rmse / scale == pytest.approx(metrics.root_mean_squared_error(*pair, **weighted))
    assert found.mae / scale == pytest.approx(metrics.mean_absolute_error(*pair, **weighted))


def test_a_constant_target_has_no_r_squared():
    assert math.isnan(Performance(NUMBERS, np.full(3, 0.1), np.zeros(3), np.ones(3)).r_squared)


def test_cross_validation_equals_a_plain_loop_on_any_number_of_threads():
    table = noise(80)
    folds, expected = usual_folds(table), np.empty(80)
    for train, test in folds:
        expected[test > 0] = C45().learn(table.take(train > 0)).answers(table.values[test > 0])
    for n_jobs in (1, 2):
        assert (cross_validate(C45(n_jobs=n_jobs), table, folds).performance.answers == expected).all()


@pytest.mark.parametrize(
    ("learner", "n_rows", "method"),
    [
        (ID3(), 600, "5-fold cross-validation"),
        (CART(pruning="reduced-error"), 600, "5-fold cross-validation"),
        (ID3(), 10_000, "holding out 2,000 rows"),
        (RandomForest(n_estimators=25), 600, "out-of-bag votes"),
        (RandomForest(n_estimators=3), 600, "5-fold cross-validation"),
        (RandomForest(n_estimators=25, bootstrap=False), 600, "5-fold cross-validation"),
    ],
)
def test_a_model_that_memorises_noise_is_estimated_at_chance(learner, n_rows, method):
    table = noise(n_rows)
    found = estimate(learner, table, learner.learn(table))
    assert found.method == method
    assert found.performance.accuracy == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("labels", ["ab", "aab", "abc", "aaaaaab", "aaaa"])
def test_tiny_tables_and_classes_of_one_row_get_an_estimate(labels):
    table = make_table(np.arange(len(labels))[:, np.newaxis], list(labels))
    found = estimate(CART(), table).performance
    assert found.rows == len(labels)
    # A class of one row is absent from the model that answers it.
    assert all(one.recall == 0 for one in found.classes if one.rows == 1)


def test_one_row_gets_no_estimate():
    assert estimate(CART(), make_table([[1.0]], ["a"])) is None


@pytest.mark.parametrize(
    ("learner", "task"),
    [
        (ID3(), "classification"),
        (C45(), "classification"),
        (CART(pruning=None, max_depth=4), "regression"),
        (RandomForest(n_estimators=3), "classification"),
        (RandomForest(n_estimators=3, bootstrap=False), "classification"),
    ],
)
def test_training_rows_are_recognised_in_any_order(learner, task):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((400, 3)) < 0.1, np.nan, rng.normal(size=(400, 3)))
    y = (np.nansum(X, axis=1) + rng.normal(size=400) > 0).astype(int)
    table = make_table(X[:200], y[:200], task=task)
    model = recorded(learner.learn(table), learner, table)
    assert recognise(model, table_for(model.schema, X[199::-1], y[199::-1])).is_seen
    assert not recognise(model, table_for(model.schema, X[200:], y[200:])).is_seen


def test_out_of_bag_votes_that_lack_the_rare_class_are_no_estimate():
    assert tw.evaluate(*rare_class_forest(30, None)).basis == "out-of-bag votes"
    assert tw.evaluate(*rare_class_forest(30, "balanced")).basis == "training rows"
