import json

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.importers.tables import assert_agrees, at_thresholds, customers, numbers, target
from treewright.importers import folding

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

SMALL = {"n_estimators": 8, "num_leaves": 12, "min_child_samples": 5, "min_data_per_group": 5, "n_jobs": 1}
BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}
CASES = [
    (2, {}),
    (2, {"sigmoid": 0.4, "is_unbalance": True}),
    (2, {"boosting_type": "dart", "drop_rate": 0.6, "skip_drop": 0}),
    (2, {"zero_as_missing": True}),
    (2, {"objective": "cross_entropy"}),
    (2, BAGGED),
    (3, BAGGED),
    (4, {}),
    (3, {"use_missing": False, "extra_trees": True}),
    ("number", BAGGED),
    ("number", {"zero_as_missing": True, "num_leaves": 31}),
    ("number", {"min_split_gain": 1e9}),
    *(("number", {"objective": name}) for name in ("regression_l1", "huber", "fair", "quantile", "mape")),
    *(("positive", {"objective": name}) for name in ("poisson", "gamma", "tweedie")),
    ("share", {"objective": "cross_entropy"}),
    ("number", {"objective": lambda y, raw: (raw - y, np.ones(len(y)))}),
]


def estimator(kind, **settings):
    return (lgb.LGBMClassifier if isinstance(kind, int) else lgb.LGBMRegressor)(**SMALL | settings, verbose=-1)


def assert_files_agree(booster, X, folder, raw=None):
    booster.save_model(folder / "model.txt")
    (folder / "model.json").write_text(json.dumps(booster.dump_model(), default=int))
    expected = booster.predict(X).reshape(len(X), -1)
    for given in (booster, folder / "model.txt", folder / "model.json"):
        model = tw.import_model(given)
        scores = (model.predict if model.classes is None else model.predict_proba)(X if raw is None else raw)
        np.testing.assert_allclose(scores.reshape(len(X), -1)[:, -expected.shape[1] :], expected, 1e-9, 1e-9)


@pytest.mark.parametrize("case", range(len(CASES)))
def test_same_answers_from_the_objects_and_the_files(case, tmp_path):
    (kind, settings), rng = CASES[case], np.random.default_rng(case)
    X = numbers(rng)
    y = target(rng, X, kind)
    source = estimator(kind, **settings).fit(X, np.array(list("dbca"))[y] if isinstance(kind, int) else y)
    model = tw.import_model(source)
    tiny = np.float32(1e-35).item()
    odd = rng.choice([np.nan, np.nan, 0, tiny, -tiny, -1e-36, 2e-35, np.inf, -np.inf], X.shape)
    rows = at_thresholds(rng, model, np.vstack((X, np.where(rng.random(X.shape) < 0.3, odd, X))))
    assert_agrees(model, source, rows)
    assert_files_agree(source.booster_, rows, tmp_path)


def test_early_stopping(tmp_path):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    y = target(rng, X, 3)
    settings = {"objective": "multiclass", "num_class": 3, "learning_rate": 0.9, "verbose": -1, "num_threads": 1}
    stop = {"valid_sets": [lgb.Dataset(X[200:], y[200:])], "callbacks": [lgb.early_stopping(3, verbose=False)]}
    booster = lgb.train(settings, lgb.Dataset(X[:200], y[:200]), 99, keep_training_booster=True, **stop)
    assert len(tw.import_model(booster).trees) == 3 * booster.best_iteration < booster.num_trees()
    assert_files_agree(booster, X, tmp_path)


@pytest.mark.parametrize("settings", [{}, {"max_cat_to_onehot": 99}, {"zero_as_missing": True}])
@pytest.mark.parametrize("ordered", [False, True])
def test_categories_by_name(settings, ordered, tmp_path):
    rng = np.random.default_rng(0)

    def typed(raw):
        frame = raw.assign(lone="a").astype(dict.fromkeys(["plan", "town", "floor", "lone"], "category"))
        return frame.assign(plan=frame["plan"].cat.reorder_categories(frame["plan"].cat.categories[::-1], ordered))

    raw, new = (customers(rng, unseen).rename(columns={"age": "age in years"}) for unseen in (False, True))
    source = estimator(2, **settings).fit(typed(raw), target(rng, raw, 2))
    assert_files_agree(source.booster_, typed(new), tmp_path, new)


def test_categories_by_code(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2, 3, 4, 6, 40, 77, np.nan], (400, 2))
    source = estimator("number").fit(X, target(rng, X, "number"), categorical_feature=[0, 1])
    assert_files_agree(source.booster_, rng.choice([0, 1, 2, 5, 6, 40, 77, 999, -1, np.nan], (400, 2)), tmp_path)


def test_an_ordered_column_that_cannot_be_told_from_numbers_is_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.integers(2, size=99), "size": pd.Categorical(rng.choice([5, 9], 99), ordered=True)})
    with pytest.raises(tw.TreewrightError, match="which columns its lists of pandas categories belong to"):
        tw.import_model(estimator(2).fit(X, X["flag"]))


def test_leaves_count_the_rows():
    rng = np.random.default_rng(0)
    X = numbers(rng)
    for tree in tw.import_model(estimator(2).fit(X, target(rng, X, 2))).trees:
        assert tree.leaves.totals.tolist() == np.bincount(tree.leaf_number[tree.arrivals(X).leaves]).tolist()


def test_zero_as_missing_may_add_only_so_many_nodes(monkeypatch):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    source = estimator(2, zero_as_missing=True).fit(X, target(rng, X, 2))
    with pytest.warns(tw.Note, match="leaves for the source's 96"):
        tw.import_model(source)
    monkeypatch.setattr(folding, "MOST_ADDED_NODES", 10)
    with pytest.raises(tw.TreewrightError, match="would add over 10 nodes"):
        tw.import_model(source)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("number", {"linear_tree": True}, "linear_tree"),
        ("number", {"reg_sqrt": True}, "regression sqrt"),
        ("share", {"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        (2, {"pred_early_stop": True}, "pred_early_stop"),
        (3, {"objective": "multiclassova"}, "multiclassova"),
        (2, {"objective": lambda y, raw: (raw - y, np.ones(len(y)))}, "custom"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(kind, settings, message):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    with pytest.raises(tw.TreewrightError, match=f"Cannot import LGBM.*{message}"):
        tw.import_model(estimator(kind, **settings).fit(X, target(rng, X, kind)))
