import json

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import treewright as tw
from tests.importers.tables import assert_agrees, at_thresholds, customers, numbers, target
from treewright.importers.ubjson import read_ubjson
from treewright.importers.xgboost import from_document

pytestmark = pytest.mark.filterwarnings("ignore:.*WARNING")

IS_3_4 = tuple(map(int, xgb.__version__.split(".")[:2])) >= (3, 4)
FLOAT32 = 1e-5
SMALL = {"n_estimators": 8, "max_depth": 4, "n_jobs": 1}
CASES = [
    (2, {}),
    (2, {"base_score": 0.2, "scale_pos_weight": 3}),
    (2, {"booster": "dart", "rate_drop": 0.5}),
    (2, {"objective": "reg:logistic"}),
    (2, {"missing": 0.0}),
    (4, {}),
    (3, {"base_score": 0.3, "num_parallel_tree": 2, "subsample": 0.6}),
    (3, {"objective": "multi:softmax", "grow_policy": "lossguide", "max_depth": 0, "max_leaves": 12}),
    (3, {"multi_strategy": "multi_output_tree"}),
    ("number", {"tree_method": "exact", "gamma": 2}),
    ("number", {"tree_method": "approx", "missing": -2}),
    ("number", {"objective": "reg:absoluteerror"}),
    ("number", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
    ("number", {"objective": "reg:pseudohubererror"}),
    ("number", {"gamma": 1e9}),
    *(("positive", {"objective": name}) for name in ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")),
    ("positive", {"objective": "reg:squaredlogerror"}),
    *(("share", {"objective": name}) for name in ("reg:logistic", "binary:logistic", "binary:logitraw")),
]


def estimator(kind, **settings):
    return (xgb.XGBClassifier if isinstance(kind, int) else xgb.XGBRegressor)(**SMALL | settings)


@pytest.mark.parametrize(("kind", "settings"), CASES, ids=str)
def test_same_answers_from_the_object_and_the_file(kind, settings, tmp_path):
    rng = np.random.default_rng(len(str(settings)))
    X = numbers(rng)
    source = estimator(kind, **settings).fit(X, target(rng, X, kind))
    model = tw.import_model(source)
    rows = at_thresholds(rng, model, np.vstack((X, np.where(rng.random(X.shape) < 0.3, np.nan, X))))
    assert_agrees(model, source, rows, FLOAT32)
    # A file does not say which number stood for missing.
    for name in ("model.json", "model.ubj"):
        source.set_params(missing=np.nan).save_model(tmp_path / name)
        assert_agrees(tw.import_model(tmp_path / name), source, rows, FLOAT32)


@pytest.mark.parametrize(("kind", "make"), [(3, xgb.XGBRFClassifier), ("number", xgb.XGBRFRegressor)])
def test_random_forests(kind, make):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    source = make(**SMALL).fit(X, target(rng, X, kind))
    assert_agrees(tw.import_model(source), source, X, FLOAT32)


@pytest.mark.parametrize("objective", ["rank:ndcg", "survival:aft", "binary:logistic"])
def test_a_booster(objective):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    y = target(rng, X, 2)
    data = xgb.DMatrix(X, y, label_lower_bound=y + 1, label_upper_bound=y + 2)
    booster = xgb.train({"objective": objective, "nthread": 1}, data, 5)
    np.testing.assert_allclose(tw.import_model(booster).scores(X)[:, -1], booster.predict(data), FLOAT32, FLOAT32)


@pytest.mark.parametrize("kind", [2, 3])
def test_early_stopping_is_as_each_object_has_it(kind, tmp_path):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    y = target(rng, X, kind)
    source = estimator(kind, n_estimators=99, learning_rate=0.9, early_stopping_rounds=3)
    source.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    source.save_model(tmp_path / "model.json")
    for given in (source, tmp_path / "model.json"):
        assert_agrees(tw.import_model(given), source, X, FLOAT32)
    with pytest.warns(tw.Note, match=f"best after {source.best_iteration + 1} rounds"):
        whole = tw.import_model(source.get_booster())
    expected = source.get_booster().inplace_predict(X).reshape(len(X), -1)
    np.testing.assert_allclose(whole.predict_proba(X)[:, -1], expected[:, -1], atol=FLOAT32)


@pytest.mark.parametrize("max_cat_to_onehot", [1, 99])
def test_categories_by_name(max_cat_to_onehot):
    rng = np.random.default_rng(0)
    raw = customers(rng).astype({"floor": int})
    X = raw.astype(dict.fromkeys(["plan", "town", "floor"], "category"))
    X["plan"] = X["plan"].cat.reorder_categories(X["plan"].cat.categories[::-1])
    source = estimator(2, enable_categorical=True, max_cat_to_onehot=max_cat_to_onehot).fit(X, target(rng, raw, 2))
    model = tw.import_model(source)
    X.loc[::5, "town"] = raw.loc[::5, "town"] = np.nan
    np.testing.assert_allclose(model.predict_proba(raw), source.predict_proba(X), atol=FLOAT32)
    assert model.schema.columns[5].categories == (3, 5, 9, 40)


@pytest.mark.parametrize("dtype", [str, "int8", "uint8", "int16", "int32", "int64", *["uint16", "uint32"] * IS_3_4])
def test_a_binary_file_holds_what_the_json_does(dtype):
    values = ["gold", "tin", "lead"] if dtype is str else [np.iinfo(dtype).min, 1, min(np.iinfo(dtype).max, 2**62)]
    X = pd.DataFrame({"plan": pd.Categorical(np.array(values * 9, dtype))})
    booster = estimator(2, enable_categorical=True).fit(X, np.arange(27) % 3 == 2).get_booster()
    binary, text = read_ubjson(bytes(booster.save_raw("ubj"))), json.loads(booster.save_raw("json"))
    assert from_document(binary).schema == from_document(text).schema
    np.testing.assert_allclose(from_document(binary).predict_proba(X)[:, 1], booster.inplace_predict(X), atol=FLOAT32)


def test_categories_that_are_not_ascii():
    X = pd.DataFrame({"city": pd.Categorical(["Zürich", "北京", "Lyon"] * 20)})
    source = estimator(2, enable_categorical=True).fit(X, X["city"] == "北京")
    if IS_3_4:
        assert_agrees(tw.import_model(source), source, X, FLOAT32)
    else:
        with pytest.raises(tw.TreewrightError, match="cut short the categories of 'city'"):
            tw.import_model(source)


def test_an_unseen_code_is_not_a_missing_one(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2, 3, 4, 6, 40, np.nan], (400, 2))
    source = estimator("number", enable_categorical=True, feature_types=["c", "c"]).fit(X, target(rng, X, "number"))
    rows = rng.choice([0, 1, 2, 3, 4, 5, 6, 40, 41, 999, -1, np.nan], (400, 2))
    tw.save(source, tmp_path / "model.tw")
    model = tw.load(tmp_path / "model.tw")
    assert_agrees(model, source, rows, FLOAT32)
    assert model.predict_one([999, 1]) != model.predict_one([None, 1])
    with pytest.raises(tw.TreewrightError, match="knows these categories by number"):
        model.predict_one(["gold", 1])


def test_leaves_count_the_cover():
    rng = np.random.default_rng(0)
    X = numbers(rng)
    source = estimator(2).fit(X, target(rng, X, 2))
    saved = json.loads(source.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    for ours, theirs in zip(tw.import_model(source).trees, saved, strict=True):
        np.testing.assert_allclose(np.sort(ours.weight), np.sort(theirs["sum_hessian"]), rtol=FLOAT32)


@pytest.mark.parametrize(
    ("source", "y", "message"),
    [
        (xgb.XGBRegressor(n_estimators=1, booster="gblinear"), np.arange(20), "gblinear"),
        (estimator(2, objective="binary:hinge"), np.arange(20) % 2, "binary:hinge"),
        (estimator(2, objective="binary:logitraw"), np.arange(20) % 2, "binary:logitraw"),
        (estimator("number"), np.arange(40).reshape(20, 2), "several targets"),
        (estimator("number"), None, "not fitted"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(source, y, message):
    with pytest.raises(tw.TreewrightError, match=f"Cannot import XGB.*{message}"):
        tw.import_model(source if y is None else source.fit(np.arange(40).reshape(20, 2), y))
