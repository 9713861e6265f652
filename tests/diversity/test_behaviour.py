import math

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import cohen_kappa_score

import treewright as tw
from tests.importers.test_bootstraps import rare_class_forest
from treewright import diversity
from treewright.diversity.votes import votes_of

# The example of Kuncheva and Whitaker (2003), as given in the tests of the brew library.
EXAMPLE = """1000001000 0100101000 1011010110 1001110011 1101110001 1111010000 1010001011 0000100001 0010011001
0100100000 0000010011 1011000001 0101100110 1011111010 1111001001"""
X, y = make_classification(3000, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
TRAINING, NEW = (X[:1000], y[:1000]), (X[1000:], y[1000:])


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(80, random_state=0).fit(*TRAINING)


def test_the_ten_published_values():
    measures = diversity.kuncheva_whitaker([[int(bit) for bit in row] for row in EXAMPLE.split()])
    expected = [0.023108, 0.015579, 0.488889, 0.315556, 0.72, 0.22, 0.007937, 0.0264, 0.436508, 0.488889]
    assert list(measures) == pytest.approx(expected, abs=1e-6)


def test_perfect_members_give_nan_and_not_a_number_made_up():
    measures = diversity.kuncheva_whitaker(np.ones((5, 3)))._asdict()
    undefined = {name for name, value in measures.items() if math.isnan(value)}
    assert undefined == {"q_statistic", "correlation", "interrater_kappa", "generalised_diversity"}
    assert not any(measures[name] for name in measures.keys() - undefined)


def test_a_weight_is_repeated_rows():
    rng = np.random.default_rng(0)
    right, weights = rng.random((30, 5)) < 0.7, rng.integers(1, 4, 30)
    repeated = diversity.kuncheva_whitaker(right.repeat(weights, axis=0))
    assert diversity.kuncheva_whitaker(right, weights) == pytest.approx(repeated)


def test_training_rows_give_the_figures_of_new_rows(forest):
    for measure in (diversity.behavioural_diversity, diversity.ambiguity):
        assert measure(forest, *TRAINING) == pytest.approx(measure(forest, *NEW), abs=0.06)


def test_ambiguity_splits_the_squared_error():
    X, y = make_friedman1(300, random_state=0)
    forest = RandomForestRegressor(6, random_state=0).fit(X[:200], y[:200])
    members = np.array([tree.predict(X[200:]) for tree in forest.estimators_])
    expected = np.mean((members.mean(0) - y[200:]) ** 2), np.mean((members - y[200:]) ** 2), members.var(0).mean()
    assert diversity.ambiguity(forest, X[200:], y[200:]) == pytest.approx(expected)
    with pytest.raises(tw.TreewrightError, match="Use ambiguity"):
        diversity.behavioural_diversity(forest, X, y)


def test_kappa_of_a_pair_on_the_rows_that_both_left_out(forest):
    points = diversity.kappa_error(forest, *TRAINING)
    rows = np.setdiff1d(np.arange(1000), np.concatenate(forest.estimators_samples_[:2]))
    assert points.kappa[0, 1] == pytest.approx(cohen_kappa_score(*(tree.predict(X[rows]) for tree in forest[:2])))


@pytest.mark.parametrize(
    ("estimator", "survives_saving"),
    [
        (RandomForestClassifier(6, max_samples=0.37), True),
        (RandomForestClassifier(6, class_weight="balanced", max_depth=2), True),
        (RandomForestClassifier(6, class_weight="balanced_subsample"), True),
        (RandomForestRegressor(6, max_depth=3), True),
        (BaggingClassifier(n_estimators=6), True),
        (RandomForestClassifier(6, class_weight={0: 9, 1: 1, 2: 2}), False),
        (BaggingClassifier(n_estimators=6, max_features=0.5, bootstrap=False, max_samples=0.5), False),
    ],
    ids=repr,
)
def test_imported_forests_recognise_their_rows(estimator, survives_saving, tmp_path):
    estimator.set_params(random_state=0).fit(*TRAINING)
    expected = [~np.isin(np.arange(1000), rows) for rows in estimator.estimators_samples_]
    tw.save(estimator, tmp_path / "forest.tw")
    for given in [estimator] + [tw.load(tmp_path / "forest.tw")] * survives_saving:
        assert np.array_equal(votes_of(given, *TRAINING).out_of_bag, expected)
        for rows in (slice(999, None, -1), slice(900), slice(1000, 2000)):
            assert votes_of(given, X[rows], y[rows]).out_of_bag is None


def test_fitted_rows_without_out_of_bag_votes_are_refused():
    deep = tw.ForestClassifier(5).fit(*TRAINING)
    shallow = tw.ForestClassifier(5, max_depth=3, bootstrap=False).fit(*TRAINING)
    shuffled, part = slice(999, None, -1), slice(200)
    for given, rows in [(deep, part), (shallow, shuffled), (shallow, part)]:
        with pytest.raises(tw.TreewrightError, match="has not seen"):
            diversity.ambiguity(given, X[rows], y[rows])
        assert diversity.ambiguity(given, X[1000:2000], y[1000:2000]).ambiguity > 0


def test_our_forests_recognise_their_rows_in_any_order():
    forest = tw.ForestClassifier(n_estimators=10).fit(*TRAINING)
    forwards, backwards = (votes_of(forest, X[rows], y[rows]) for rows in (slice(1000), slice(999, None, -1)))
    assert np.array_equal(forwards.out_of_bag, backwards.out_of_bag[:, ::-1])


@pytest.mark.parametrize("measure", [tw.diversity.ambiguity, tw.select])
def test_out_of_bag_votes_that_lack_a_class_are_refused(measure):
    with pytest.raises(tw.TreewrightError, match="leave that class out"):
        measure(*rare_class_forest(30, "balanced"))
