"""The boosted learner, as its users meet it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import treewright as tw
from tests.cli.running import attempt
from tests.random_models import drawn_table
from treewright import BoostedClassifier, BoostedRegressor
from treewright.learners.boosted import sizing

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")
small_and_plain = pytest.mark.parametrize("size", [{}, {"n_estimators": 30}], ids=["small", "plain"])


def customers(n_rows, seed=0):
    """A raw frame, and the score that its targets follow."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, n_rows).round(),
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(18, 80, n_rows)),
            "plan": rng.choice(["free", "gold", "silver"], n_rows),
            "owner": rng.random(n_rows) < 0.4,
            "noise": rng.normal(size=n_rows),
        }
    )
    score = 1.5 * (X.plan == "free") - np.log(X.income / 22_000) + (X.age < 30) * ~X.owner + X.age.isna() - 1
    return rng, X, score.to_numpy()


def labelled(n_rows, seed=0):
    rng, X, score = customers(n_rows, seed)
    return X, rng.logistic(size=n_rows) < score, score


def test_the_default_is_small_and_ranks_nearly_as_well_as_the_truth():
    (X, y, _), (new, labels, truth) = labelled(4000), labelled(20_000, 1)
    model = BoostedClassifier().fit(X, y).model_
    assert model.n_leaves < 60
    assert roc_auc_score(labels, model.predict_proba(new)[:, 1]) > roc_auc_score(labels, truth) - 0.01
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.003)
    assert all(tree.additive and tree.leaves.totals.sum() == pytest.approx(4000) for tree in model.trees)


@pytest.mark.parametrize("n_columns", [2, 3, 8])
def test_an_interaction_with_no_main_effect_is_found(n_columns):
    X = np.random.default_rng(0).normal(size=(4000, n_columns))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    assert BoostedClassifier().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.97


def test_the_latest_rows_are_learnt_from_although_they_chose_the_size():
    rng, X, score = customers(2000)
    X["day"], X["offer"] = np.arange(2000) // 10, (np.arange(2000) >= 1800) & (rng.random(2000) < 0.5)
    model = BoostedRegressor(time="day", max_nodes=60).fit(X, score + 5 * X.offer)
    assert np.mean(model.predict(X.assign(offer=True)[1800:]) - model.predict(X.assign(offer=False)[1800:])) > 4


def test_many_classes():
    (rng, X, score), (_, new, truth) = customers(2000), customers(2000, 1)
    edges = [-1, 0, 1]
    model = BoostedClassifier().fit(X, np.digitize(score + rng.normal(size=2000) / 10, edges))
    assert model.score(new, np.digitize(truth, edges)) > 0.93


def test_many_classes_with_few_rows_each_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    y = np.arange(2300) % 12
    X = rng.normal(size=(12, 8))[y] * 1.5 + rng.normal(size=(2300, 8))
    small, plain = (BoostedClassifier(n_estimators=n).fit(X[:300], y[:300]) for n in (None, 100))
    assert log_loss(y[300:], small.predict_proba(X[300:])) < log_loss(y[300:], plain.predict_proba(X[300:]))
    assert small.model_.n_leaves < plain.model_.n_leaves / 10


def test_a_sum_grown_on_a_sample_keeps_a_rare_class_and_counts_every_row(monkeypatch):
    monkeypatch.setattr(sizing, "_MOST_ROWS", 1000)
    rng, X, score = customers(12_000)
    y = rng.logistic(size=12_000) < 2 * score - 6
    model = BoostedClassifier(max_nodes=30).fit(X, y).model_
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > roc_auc_score(y, score) - 0.01
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.01)
    assert all(tree.leaves.totals.sum() == pytest.approx(12_000) for tree in model.trees)


@pytest.mark.parametrize("noise", ["normal", "lognormal", "labels"])
def test_noise_nearly_always_gives_one_leaf(noise):
    sizes = []
    for seed in range(10):
        rng, X, _ = customers(600, seed)
        estimator = BoostedClassifier() if noise == "labels" else BoostedRegressor()
        sizes.append(
            estimator.fit(
                X, rng.random(600) < 0.2 if noise == "labels" else getattr(rng, noise)(size=600)
            ).model_.n_leaves
        )
    assert sizes.count(1) >= 9


@pytest.mark.parametrize("budget", [1, 2, 3, 10, 40])
@small_and_plain
def test_a_budget_is_kept_and_used(budget, size):
    X, y, _ = labelled(1000)
    assert budget - 2 <= BoostedClassifier(max_nodes=budget, **size).fit(X, y).model_.n_nodes <= budget


def test_plain_boosting_has_the_size_that_is_asked_for():
    _, X, score = customers(2000)
    model = BoostedRegressor(n_estimators=7, max_leaf_nodes=5).fit(X, score).model_
    assert [tree.n_leaves for tree in model.trees] == [5] * 7
    model = BoostedClassifier(n_estimators=7, max_depth=2).fit(X, np.digitize(score, [-1, 0])).model_
    assert [tree.depth for tree in model.trees] == [2] * 21
    assert {tree.depth for tree in BoostedRegressor(max_depth=1, max_nodes=60).fit(X, score).model_.trees} == {1}


@small_and_plain
def test_threads_row_order_and_the_scale_of_weights_change_nothing(size):
    X, y, _ = labelled(1500)
    weights, order = np.random.default_rng(0).random(1500) + 0.5, np.random.default_rng(1).permutation(1500)
    first = BoostedClassifier(n_jobs=1, **size).fit(X, y, weights).predict_proba(X)
    assert np.array_equal(BoostedClassifier(n_jobs=3, **size).fit(X, y, weights).predict_proba(X), first)
    other = BoostedClassifier(**size).fit(X.iloc[order], y[order], weights[order] * 1024)
    assert other.predict_proba(X) == pytest.approx(first)


def test_classes_that_grow_side_by_side_give_one_model():
    _, X, score = customers(25_000)
    fits = [BoostedClassifier(n_estimators=4, n_jobs=n).fit(X, np.digitize(score, [-1, 0])) for n in (1, 3)]
    assert np.array_equal(fits[0].predict_proba(X), fits[1].predict_proba(X))
    assert fits[0].score(X, np.digitize(score, [-1, 0])) > 0.9


def test_costs_move_the_answer_and_not_the_probabilities():
    X, y, _ = labelled(1000)
    plain, costly = (BoostedClassifier(costs=costs).fit(X, y) for costs in (None, {(True, False): 4}))
    assert np.array_equal(costly.predict_proba(X), plain.predict_proba(X))
    assert np.array_equal(costly.predict(X), plain.predict_proba(X)[:, 1] > 0.2)


def test_doubled_rows_are_no_new_evidence():
    X, y, _ = labelled(800)
    once, twice = BoostedClassifier().fit(X, y), BoostedClassifier().fit(pd.concat([X, X]), np.tile(y, 2))
    assert twice.predict_proba(X) == pytest.approx(once.predict_proba(X))


@small_and_plain
@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "poisson", "absolute_error"])
def test_constraints_hold_for_rows_unlike_any_seen(size, loss):
    rng, X, score = customers(1500)
    y = np.exp(score + np.sin(X.age.fillna(0) / 5) + np.sin(X.income / 4000) + rng.normal(size=1500) / 2)
    constraints = {"income": -1, "age": 1, "owner": 1}
    if loss == "log_loss":
        model = BoostedClassifier(monotonic_cst=constraints, **size).fit(X, y > 1)
        answer = lambda rows: model.predict_proba(rows)[:, 1]  # noqa: E731
    else:
        answer = BoostedRegressor(loss=loss, monotonic_cst=constraints, **size).fit(X, y).predict
    rows = X.apply(lambda column: rng.permutation(column)).astype(X.dtypes).iloc[:150]
    rows.loc[::7, "income"] = np.nan
    for name, values in {"income": np.linspace(1e5, 0, 60), "age": range(10, 90, 2), "owner": [False, True]}.items():
        answers = answer(pd.concat([rows.assign(**{name: value}) for value in values])).reshape(len(values), -1)
        assert np.diff(answers, axis=0).min() >= -1e-12
        assert name != "income" or np.ptp(answers, axis=0).max() > 0.1


def test_constraints_by_position_count_columns_that_were_left_out():
    _, X, score = customers(500)
    X.insert(0, "id", range(500))
    by_name = BoostedRegressor(n_estimators=5, monotonic_cst={"income": 1}).fit(X, score).predict(X)
    for constraints in ([1, 1, 0, 0, 0, 0], {1: 1}):
        assert np.array_equal(
            BoostedRegressor(n_estimators=5, monotonic_cst=constraints).fit(X, score).predict(X), by_name
        )
    assert not np.array_equal(BoostedRegressor(n_estimators=5).fit(X, score).predict(X), by_name)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_counts_with_exposure_recover_the_rate_in_any_unit(loss):
    rng, X, score = customers(6000)
    exposure, rate = rng.uniform(0.1, 2, 6000), np.exp(score) / 2
    observed = rng.poisson(rate * exposure) / exposure
    answers = BoostedRegressor(loss=loss).fit(X, observed, exposure).predict(X)
    assert r2_score(np.log(rate), np.log(answers)) > 0.93
    assert answers @ exposure == pytest.approx(observed @ exposure, rel=0.03)
    assert BoostedRegressor(loss=loss).fit(X, observed * 4096, exposure).predict(X) == pytest.approx(answers * 4096)


@pytest.mark.parametrize(
    ("settings", "share"), [({"loss": "absolute_error"}, 0.5), ({"loss": "quantile", "quantile": 0.9}, 0.9)]
)
def test_quantiles_cover_their_share_of_new_rows(settings, share):
    (rng, X, score), (_, new, truth) = customers(3000), customers(10_000, 1)
    answers = BoostedRegressor(**settings).fit(X, 3 * score + rng.lognormal(size=3000)).predict(new)
    covered = 3 * truth + rng.lognormal(size=10_000) <= answers
    assert covered.mean() == pytest.approx(share, abs=0.03)
    assert covered[truth > 0].mean() == pytest.approx(share, abs=0.07)


def test_class_weights_move_the_probabilities_and_not_the_counts():
    X, y, _ = labelled(2000)
    model = BoostedClassifier(class_weight={True: 5, False: 1}).fit(X, y).model_
    assert model.predict_proba(X)[:, 1].mean() > y.mean() + 0.2
    assert model.trees[0].leaves.totals.sum() == pytest.approx(2000)


@small_and_plain
@pytest.mark.parametrize("seed", range(4))
def test_any_kind_of_column_survives_saving(size, seed, tmp_path):
    task = ("classification", "regression")[seed % 2]
    X, y = drawn_table(np.random.default_rng(seed), task)
    model = (BoostedRegressor if seed % 2 else BoostedClassifier)(**size).fit(X, y).model_
    tw.save(model, tmp_path / "model.tw")
    assert np.array_equal(tw.load(tmp_path / "model.tw").predict(X), model.predict(X))


@small_and_plain
@pytest.mark.parametrize(
    ("X", "y"), [([[1.0]], [3.0]), ([[1.0], [2.0]], [3.0, 3.0]), ([[np.nan, 1]] * 4, [2.0, 4.0] * 2)]
)
def test_tables_with_nothing_to_learn(size, X, y):
    assert BoostedRegressor(**size).fit(X, y).predict(X) == pytest.approx(3)
    assert set(BoostedClassifier(**size).fit(X, ["a"] * len(y)).predict(X)) == {"a"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"incme": 1}}, "Did you mean 'income'"),
        ({"monotonic_cst": {"income": 2}}, "must be -1, 0 or 1"),
        ({"monotonic_cst": {"plan": 1}}, "categories have no order"),
        ({"monotonic_cst": [1, 0]}, "each of the 5 columns"),
        ({"loss": "poisson"}, "needs a target of 0 or more"),
        ({"loss": "quantile"}, "Give both"),
        ({"quantile": 0.9}, "Give both"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"max_leaf_nodes": 10**6}, "from 2 to 4096"),
    ],
)
def test_mistakes(settings, message):
    _, X, score = customers(100)
    with pytest.raises(tw.TreewrightError, match=message):
        BoostedRegressor(**settings).fit(X, score)


def test_too_many_rows_by_classes_are_refused():
    with pytest.raises(tw.TreewrightError, match="past the limit"):
        BoostedClassifier().fit(np.random.default_rng(0).random((40_000, 1)), np.arange(40_000) % 1000)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [BoostedClassifier(max_nodes=30), BoostedRegressor(max_nodes=30)], ids=str)
def test_a_small_sum_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert not {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


def test_the_command_line_takes_repeated_constraints(tmp_path):
    X, y, _ = labelled(600)
    X.assign(leaves=y).to_csv(tmp_path / "customers.csv", index=False)
    constraints = ["--monotonic-cst", "income=1", "--monotonic-cst", "noise=-1,age=-1"]
    options = ["--learner", "boosted", "--n-estimators", "3", "--output", str(tmp_path / "sum.tw"), *constraints]
    assert attempt("fit", str(tmp_path / "customers.csv"), "--target", "leaves", *options).status == 0
    expected = BoostedClassifier(n_estimators=3, monotonic_cst={"income": 1, "noise": -1, "age": -1}).fit(X, y)
    assert tw.load(tmp_path / "sum.tw").predict_proba(X) == pytest.approx(expected.predict_proba(X))


def test_a_handful_of_clear_rows_is_learnt():
    X, y = np.arange(12.0)[:, np.newaxis] / 7, np.arange(12) > 5
    assert BoostedClassifier().fit(X, y).score(X, y) == 1
