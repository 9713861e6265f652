import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import r2_score

import treewright as tw
from tests.importers.test_bootstraps import rare_class_forest
from treewright.data.make_table import make_table
from treewright.ensemble.shrink_report import shrink_report
from treewright.ensemble.synthetic_rows import recombine, recombine_neighbours
from treewright.ensemble.teacher import teacher_of
from treewright.growth.gradient.binning import bin_table

X, y = make_classification(6000, 8, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)
TRAINING, NEW, TEST = (X[:1500], y[:1500]), (X[1500:2000], y[1500:2000]), (X[2000:], y[2000:])


@pytest.fixture(scope="module")
def forest():
    return tw.from_sklearn(RandomForestClassifier(60, random_state=0).fit(*TRAINING))


def accuracy(model):
    return np.mean(model.predict(TEST[0]) == TEST[1])


@pytest.mark.parametrize("max_nodes", [1, 2, 3, 24, 301, 2500])
def test_the_result_is_an_ordinary_forest_within_the_budget(forest, max_nodes, tmp_path):
    small = tw.shrink(forest, *TRAINING, max_nodes=max_nodes)
    assert 0.95 * max_nodes - 2 <= small.n_nodes <= max_nodes
    np.testing.assert_allclose(small.predict_proba(X).sum(axis=1), 1)
    assert all(tree.leaves.totals.sum() == len(TRAINING[1]) for tree in small.trees)
    tw.save(small, tmp_path / "small.tw")
    assert np.array_equal(tw.load(tmp_path / "small.tw").predict_proba(X), small.predict_proba(X))


def test_the_file_shrinks_too(forest):
    report = shrink_report(forest, *TRAINING, forest.n_nodes // 10, X_test=TEST[0], y_test=TEST[1])
    assert report.after.n_bytes < report.before.n_bytes / 3


def test_it_beats_a_forest_trained_to_the_size(forest):
    small = tw.shrink(forest, *TRAINING, max_nodes=forest.n_nodes // 20)
    direct = RandomForestClassifier(12, max_leaf_nodes=small.n_nodes // 24, random_state=0).fit(*TRAINING)
    assert accuracy(small) > max(accuracy(direct), accuracy(forest) - 0.015)


@pytest.mark.parametrize("rows", [TRAINING, (X[1499::-1], y[1499::-1]), NEW], ids=["training", "shuffled", "new"])
def test_a_looser_loss_gives_a_smaller_forest(forest, rows):
    # The loss is met in an estimate, which 500 rows get wrong on about one seed in seven.
    tight = [tw.shrink(forest, *rows, max_loss=0.03, random_state=seed) for seed in range(3)]
    loose = tw.shrink(forest, *rows, max_loss=0.1)
    assert all(loose.n_nodes < each.n_nodes < forest.n_nodes / 3 for each in tight)
    assert np.median([accuracy(each) for each in tight]) > accuracy(forest) - 0.04
    assert accuracy(loose) > accuracy(forest) - 0.11


def test_a_part_of_the_training_rows_measures_nothing(forest):
    report = shrink_report(forest, X[:600], y[:600], max_loss=0.03)
    assert report.method is None
    assert np.isnan(report.after.score)
    assert report.after.n_nodes < report.before.n_nodes
    # 600 rows measure a loss to about 0.02.
    assert accuracy(report.forest) > accuracy(forest) - 0.05


def test_remembering_repeated_rows_counts_towards_the_size():
    rng = np.random.default_rng(0)
    X, y = rng.random((150, 3)).repeat(6, axis=0), rng.integers(2, size=150).repeat(6)
    small = tw.shrink(RandomForestClassifier(40, random_state=0).fit(X, y), X, y, max_loss=0.05)
    assert np.mean(small.predict(X) == y) >= 0.95


def test_limits_that_need_no_work_or_bind(forest):
    assert tw.shrink(forest, *TRAINING, max_nodes=10**9) is forest
    assert tw.shrink(forest, *TRAINING, max_nodes=40, max_loss=0.03).n_nodes <= 40
    with pytest.warns(tw.Note, match="unchanged"):
        assert tw.shrink(forest, X[:5], y[:5]) is forest
    constant = RandomForestClassifier(5).fit(X[:20], ["a"] * 20)
    assert tw.shrink(constant, X[:20], ["a"] * 20).n_nodes == 1


def test_threads_change_nothing(forest):
    one, two = (tw.shrink(forest, *TRAINING, max_loss=0.05, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert np.array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize("make", [RandomForestClassifier, ExtraTreesClassifier])
def test_labels_that_are_noise_are_reported_as_such(make):
    rng = np.random.default_rng(0)
    X, y = rng.integers(4, size=(600, 6)), rng.integers(2, size=600)
    report = shrink_report(make(20, random_state=0).fit(X, y), X[::-1], y[::-1], max_nodes=4000)
    assert np.mean(report.forest.predict(X) == y) > 0.75
    assert (report.before.score, report.after.score) == pytest.approx((0.5, 0.5), abs=0.07)


def test_report_on_test_rows(forest):
    report = shrink_report(forest, *TRAINING, max_nodes=300, X_test=TEST[0], y_test=TEST[1], curve=True)
    assert np.array_equal(report.forest.predict_proba(X), tw.shrink(forest, *TRAINING, 300).predict_proba(X))
    assert (report.before.score, report.after.score) == pytest.approx((accuracy(forest), accuracy(report.forest)))
    brier = ((forest.predict_proba(TEST[0]) - np.eye(3)[TEST[1]]) ** 2).sum(axis=1).mean()
    assert report.before.squared_error == pytest.approx(brier)
    assert report.after.n_bytes < report.before.n_bytes
    assert report.curve[0][1] < report.curve[-1][1]
    assert "no record of its training rows" in report.method
    with pytest.raises(tw.TreewrightError, match="used for fitting"):
        shrink_report(forest, *NEW, 300, X_test=TRAINING[0], y_test=TRAINING[1])
    with pytest.raises(tw.TreewrightError, match="used for fitting"):
        shrink_report(tw.ForestClassifier(5).fit(*TRAINING), *NEW, 300, X_test=X[:1000], y_test=y[:1000])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-5, 0), (1e3, 1e9)])
def test_regression_keeps_its_fit_and_mean(scale, shift):
    X, y = make_friedman1(2000, noise=1, random_state=0)
    forest = tw.ForestRegressor(n_estimators=30).fit(X[:800], y[:800] * scale + shift)
    size = forest.model_.n_nodes // 20
    # The error of one sum varies by about 3% with its seed.
    sums = [tw.shrink(forest, X[:800], y[:800] * scale + shift, size, random_state=seed) for seed in range(3)]
    before, *after = ((model.predict(X[800:]) - shift) / scale for model in (forest, *sums))
    assert np.mean((after - y[800:]) ** 2) < 1.02 * np.mean((before - y[800:]) ** 2)
    assert np.mean(after, axis=1) == pytest.approx(before.mean(), abs=0.15)


def test_class_weights_are_kept():
    X, y = make_classification(3000, 6, weights=[0.9], class_sep=0.5, random_state=0)
    forest = RandomForestClassifier(30, max_depth=5, class_weight="balanced", random_state=0).fit(X, y)
    assert tw.shrink(forest, X, y, max_nodes=400).predict(X).mean() == pytest.approx(forest.predict(X).mean(), abs=0.03)


def test_many_classes_and_many_categories():
    rng = np.random.default_rng(0)
    town = (rng.random(3000) ** 3 * 400).astype(int)
    X, y = pd.DataFrame({"town": [f"t{code}" for code in town], "x": rng.random(3000)}), town % 12
    forest = tw.ForestClassifier(n_estimators=10).fit(X, y)
    assert np.mean(tw.shrink(forest, X, y, max_nodes=300).predict(X) == y) > 0.9


def test_columns_that_the_forest_never_tests_are_not_needed():
    frame = pd.DataFrame({"same": 1.0, "x": X[:300, 0], "z": X[:300, 1]})
    forest = tw.ForestClassifier(n_estimators=10).fit(frame, y[:300])
    assert set(tw.shrink(forest, frame[["z", "x"]], y[:300], max_loss=0.2).used_columns) <= {1, 2}


def test_recombined_rows_keep_one_hot_groups_valid():
    rng = np.random.default_rng(0)
    rows = np.hstack((np.eye(3)[rng.integers(3, size=200)], np.eye(4)[rng.integers(4, size=200), 1:], X[:200, :1]))
    table = make_table(rows, y[:200])
    made = recombine(table, 1000, rng).rows(table.values)
    assert set(made[:, :3].sum(axis=1)) == {1}
    assert set(made[:, 3:6].sum(axis=1)) == {0, 1}
    assert len(np.unique(made, axis=0)) > 400


def test_rows_made_from_neighbours_keep_columns_correlated():
    rng = np.random.default_rng(0)
    table = make_table(rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)) / 10, y[:500])
    near = recombine_neighbours(table, bin_table(table)[1].codes, 2000, rng)
    assert np.corrcoef(near.rows(table.values).T).min() > 0.9
    assert np.corrcoef(recombine(table, 2000, rng).rows(table.values).T).min() < 0.7
    assert len(np.unique(near.rows(table.values), axis=0)) > 1200


def test_a_large_sum_remembers_rows_that_come_again():
    rng = np.random.default_rng(0)
    cells, amounts = rng.random((1500, 6)), rng.normal(size=1500)
    training, test = rng.integers(1500, size=(2, 1200))
    forest = tw.ForestRegressor(n_estimators=50).fit(cells[training], amounts[training])
    small = tw.shrink(forest, cells[training], amounts[training], forest.model_.n_nodes // 10)
    before, after = (r2_score(amounts[test], model.predict(cells[test])) for model in (forest, small))
    assert after > before - 0.04 > 0.3


def test_every_row_has_out_of_bag_votes(forest):
    votes = teacher_of(forest, forest, *TRAINING, None, 1).out_of_bag
    np.testing.assert_allclose(votes.sum(axis=1), 1)


def test_a_row_with_many_copies_costs_the_others_no_votes():
    rows = np.concatenate((np.arange(600), np.zeros(60, int)))
    forest = tw.from_sklearn(RandomForestClassifier(40, random_state=0).fit(X[rows], y[rows]))
    votes = teacher_of(forest, forest, X[rows], y[rows], None, 1).out_of_bag
    np.testing.assert_allclose(votes[1:600].sum(axis=1), 1)


def test_out_of_bag_votes_that_lack_a_class_judge_nothing():
    forest, X, y = rare_class_forest(30, "balanced")
    report = shrink_report(forest, X, y, max_nodes=30)
    assert "out-of-bag" not in report.method
    assert report.before.auc > 0.7


@pytest.mark.parametrize("options", [{"max_nodes": 0}, {"max_nodes": 0.1}, {"max_loss": 5}, {"random_state": "a"}])
def test_mistakes(forest, options):
    with pytest.raises(tw.TreewrightError, match=f"{next(iter(options))} must be"):
        tw.shrink(forest, *TRAINING, **options)


def test_a_class_of_a_few_rows_does_not_decide_the_size():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(1500, 7))
    y = np.where(X[:, :4].sum(axis=1) == 0, 3, (X[:, 0] > 1) * 1 + (X[:, 1] > X[:, 2]))
    assert 0 < np.sum(y == 3) < 10
    assert tw.shrink(RandomForestClassifier(30, random_state=0).fit(X, y), X, y).n_nodes < 100
