import numpy as np
import pytest

import treewright as tw
from tests.learners import test_weights
from tests.random_models import drawn_table
from treewright.data.evidence import evidence_of
from treewright.data.make_table import make_table
from treewright.learners.c45 import C45
from treewright.learners.evolved import EvolvedTree
from treewright.learners.evolved.columns import ColumnFitness

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def planted(n_rows, seed, flipped=0.1):
    """Columns 2, 7 and 11 decide the class, and twelve are noise."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 15))
    return X, (X[:, 2] + X[:, 7] > X[:, 11]) ^ (generator.random(n_rows) < flipped)


@pytest.fixture
def always_taught(monkeypatch):
    monkeypatch.setattr(EvolvedTree, "_network_helps", lambda *arguments: True)


@pytest.mark.parametrize("seed", range(2))
def test_drops_planted_noise_that_c45_keeps(seed):
    X, y = planted(600, seed)
    tree, plain = tw.EvolvedTreeClassifier().fit(X, y), tw.C45Classifier().fit(X, y)
    assert tree.model_.used_columns == (2, 7, 11)
    assert len(plain.model_.used_columns) > 6
    assert tree.score(*planted(4000, 99)) > plain.score(*planted(4000, 99))


def test_fitness_does_not_reward_memorising():
    X, y = planted(400, 0, flipped=0.5)
    table = make_table(X > 0, y)
    assert (C45().learn(table).answers(table.values) == table.target).mean() > 0.8
    assert ColumnFitness(evidence_of(table), C45(), 5, 0, 1).accuracy(np.ones(15, bool)) < 0.58


def test_the_networks_rows_teach_the_tree_but_are_not_counted(always_taught):
    X, y = planted(150, 0, flipped=0)
    X, (new, truth) = X[:, [2, 7, 11]], planted(4000, 1, flipped=0)
    taught, untaught = (tw.EvolvedTreeClassifier(generated_ratio=ratio, generations=2).fit(X, y) for ratio in (3, 0))
    assert taught.score(new[:, [2, 7, 11]], truth) > untaught.score(new[:, [2, 7, 11]], truth)
    assert taught.model_.counts[0] == pytest.approx(np.bincount(y))


def test_the_network_is_left_out_where_a_tree_is_exact():
    X = np.random.default_rng(0).integers(10, size=(300, 3))
    tree = tw.EvolvedTreeClassifier(generations=2).fit(X, X[:, 1] > 3).model_
    untaught = tw.EvolvedTreeClassifier(generations=2, generated_ratio=0).fit(X, X[:, 1] > 3).model_
    assert (tree.n_leaves, tree.used_columns) == (2, (1,))
    assert np.array_equal(tree.value, untaught.value)


def test_more_rows_bring_back_a_column_that_the_sample_cannot_justify():
    X, y = planted(800, 0, flipped=0)
    tree = tw.EvolvedTreeClassifier(search_rows=100, generated_ratio=0, generations=3).fit(X, y).model_
    assert tree.used_columns == (2, 7, 11)
    assert tree.counts[0].sum() == 800


GENETIC = pytest.mark.parametrize(
    "estimator", [tw.EvolvedTreeClassifier(generations=1, population_size=6), tw.ClassifierSystem()], ids=repr
)


def flipped(n_rows, seed=0):
    """The first column gives the class, but for a fifth of the rows."""
    generator = np.random.default_rng(seed)
    X = generator.random((n_rows, 5))
    return X, (X[:, 0] > 0.5) ^ (generator.random(n_rows) < 0.2)


@GENETIC
def test_copying_every_row_gives_the_model_of_the_table(estimator):
    X, y = flipped(400)
    expected = estimator.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(estimator.fit(np.tile(X, (3, 1)), np.tile(y, 3)).predict_proba(X), expected)


@GENETIC
@pytest.mark.parametrize("limits", [(1, 5), (500, 3000)])
def test_survey_weights_give_a_small_model_that_shows_the_users_counts(estimator, limits):
    (X, y), weights = flipped(1000), np.random.default_rng(0).integers(*limits, 1000)
    estimator.fit(X, y, weights)
    assert estimator.model_.n_nodes <= 13
    assert estimator.score(*flipped(4000, 1)) > 0.77
    assert sum(rule["rows"] for rule in tw.to_rules(estimator).records()) == weights.sum()


@GENETIC
def test_a_table_of_counts_gives_the_model_of_its_rows(estimator):
    test_weights.test_a_table_of_counts_gives_the_model_of_its_rows(estimator)


@GENETIC
def test_no_probability_is_0_or_1(estimator):
    X = np.random.default_rng(0).random((200, 2))
    probabilities = estimator.fit(X, (3 * X[:, 0]).astype(int)).predict_proba(X)
    assert 0 < probabilities.min() < 0.01 and 0.9 < probabilities.max() < 1


def test_weights_order_and_threads_change_nothing(always_taught, monkeypatch):
    monkeypatch.setattr("treewright.learners.evolved.columns._CELLS_WORTH_THREADS", 0)
    generator, (X, y) = np.random.default_rng(0), planted(150, 0)
    weights = generator.integers(0, 4, 150)
    copies = generator.permutation(np.repeat(np.arange(150), weights))
    weighted = tw.EvolvedTreeClassifier(generations=2, n_jobs=1).fit(X, y, sample_weight=weights)
    repeated = tw.EvolvedTreeClassifier(generations=2, n_jobs=2).fit(X[copies], y[copies])
    assert tw.to_text(weighted) == tw.to_text(repeated)


@pytest.mark.parametrize("seed", range(5))
def test_any_table_gives_an_ordinary_tree(seed, always_taught, tmp_path):
    X, y = drawn_table(np.random.default_rng(seed), "classification")
    fitted = tw.EvolvedTreeClassifier(generations=1, population_size=4, class_weight="balanced").fit(X, y)
    tw.save(fitted, tmp_path / "tree.tw")
    assert np.array_equal(tw.load(tmp_path / "tree.tw").predict_proba(X), fitted.predict_proba(X))
    assert fitted.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_ctrl_c_in_the_network_is_not_swallowed(always_taught, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", interrupt)
    with pytest.warns(UserWarning, match="interrupted"), pytest.raises(KeyboardInterrupt):
        tw.EvolvedTreeClassifier(generations=0).fit(*planted(100, 0, 0))


@pytest.mark.parametrize("estimator", ["EvolvedTreeClassifier", "ClassifierSystem"])
def test_weights_that_add_up_to_one_are_ratios(estimator):
    generator = np.random.default_rng(0)
    X, weights = generator.integers(10, size=(300, 3)), generator.dirichlet(np.ones(300))
    fitted = getattr(tw, estimator)().fit(X, X[:, 1] > 3, sample_weight=weights)
    assert fitted.model_.used_columns == (1,)
    assert fitted.score(X, X[:, 1] > 3) == 1
