import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

import treewright as tw
from tests.importers.tables import assert_agrees, at_thresholds, customers, numbers, target

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

NUMBERS, WORDS = ["income", "age", "claims"], ["plan", "town", "floor"]
MODELS = [
    ensemble.RandomForestClassifier(4, max_depth=6, random_state=0),
    xgb.XGBClassifier(n_estimators=6, max_depth=4, n_jobs=1),
    lgb.LGBMClassifier(n_estimators=6, num_leaves=12, min_child_samples=3, n_jobs=1, verbose=-1),
]
FOR_NUMBERS = [
    ["passthrough"],
    [pre.StandardScaler()],
    [SimpleImputer(strategy="median", add_indicator=True), pre.RobustScaler()],
    [pre.MinMaxScaler(clip=True), SimpleImputer()],
    [SimpleImputer(), SimpleImputer(missing_values=0, strategy="most_frequent"), pre.MaxAbsScaler()],
    [pre.PowerTransformer()],
    [pre.QuantileTransformer(n_quantiles=20, output_distribution="normal")],
    [pre.FunctionTransformer(np.sqrt), pre.StandardScaler()],
    [SimpleImputer(), pre.KBinsDiscretizer(4, strategy="uniform")],
    [SimpleImputer(), pre.StandardScaler(), pre.KBinsDiscretizer(6, encode="ordinal", strategy="uniform")],
    [make_union(MissingIndicator(features="all"), make_pipeline(SimpleImputer(), pre.Binarizer(threshold=25)))],
]
UNKNOWN = {"handle_unknown": "use_encoded_value"}
FOR_WORDS = [
    [pre.OneHotEncoder(handle_unknown="ignore")],
    [SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore", drop="first")],
    [pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=30, drop="first", sparse_output=False)],
    [
        pre.OneHotEncoder(handle_unknown="ignore", max_categories=3, drop="if_binary"),
        pre.StandardScaler(with_mean=False),
    ],
    [pre.OrdinalEncoder(**UNKNOWN, unknown_value=-1)],
    [pre.OrdinalEncoder(**UNKNOWN, unknown_value=np.nan, encoded_missing_value=99, min_frequency=30), SimpleImputer()],
    [pre.TargetEncoder()],
]


def assert_folded(source, rng, X):
    model = tw.import_model(source)
    assert_agrees(model, source, at_thresholds(rng, model, X, most=150), 1e-5 if "XGB" in repr(source[-1]) else 1e-9)
    return model


@pytest.mark.parametrize("case", range(3 * len(FOR_NUMBERS)))
def test_same_answers_from_the_raw_table(case, tmp_path):
    rng = np.random.default_rng(case)
    steps = make_column_transformer(
        (make_pipeline(*FOR_WORDS[case % len(FOR_WORDS)]), WORDS),
        (make_pipeline(*FOR_NUMBERS[case % len(FOR_NUMBERS)]), NUMBERS),
        sparse_threshold=float(case % 3 == 1 and case % 2),
    )
    X = customers(rng)
    source = clone(make_pipeline(steps, MODELS[case % 3])).fit(X, target(rng, X, 2 + case % 2))
    model = assert_folded(source, rng, pd.concat([X, customers(rng, unseen=True)]))
    assert model.schema.names == tuple(X.columns)
    tw.save(model, tmp_path / "model.tw")
    assert tw.load(tmp_path / "model.tw").schema == model.schema


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("last", [MODELS[1], ensemble.HistGradientBoostingClassifier(max_iter=4, max_bins=30)])
@pytest.mark.parametrize(
    "steps",
    [
        [pre.StandardScaler()],
        [SimpleImputer(), pre.StandardScaler()],
        [pre.MinMaxScaler()],
        [pre.PowerTransformer()],
        [pre.FunctionTransformer(np.arcsinh)],
    ],
)
def test_rows_that_lie_on_cuts_in_either_precision(steps, last, dtype):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=400), rng.integers(18, 80, 400), rng.gamma(2, 3, 400).round(1)].astype(dtype)
    source = clone(make_pipeline(*steps, last)).fit(X, np.sin(X).sum(axis=1) > 0)
    assert_agrees(tw.import_model(source), source, X, 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("last", [ensemble.RandomForestClassifier(4, random_state=0), *MODELS[1:]], ids=type)
def test_the_precision_of_a_scaler_is_inferred_or_stated(last, dtype):
    rng = np.random.default_rng(0)
    wholes, fractions, y = rng.integers(60, size=(1000, 4)), rng.normal(50, 9, (1000, 4)), rng.integers(2, size=1000)
    for X, stated in ((wholes.astype(dtype), None), (fractions.astype(dtype), dtype)):
        source = clone(make_pipeline(pre.StandardScaler(), last)).fit(X, y)
        model = tw.import_model(source, dtype=stated)
        assert_agrees(model, source, at_thresholds(rng, model, X).astype(dtype), 1e-5)


@pytest.mark.parametrize("last", MODELS, ids=type)
@pytest.mark.parametrize(
    "steps",
    [
        [pre.FunctionTransformer(np.log1p)],
        [pre.FunctionTransformer(np.sqrt), SimpleImputer()],
        [SimpleImputer(), pre.FunctionTransformer(np.log1p), pre.StandardScaler()],
    ],
)
def test_a_number_outside_a_domain_is_missing_unless_clipped(steps, last):
    rng = np.random.default_rng(0)
    X = customers(rng)[NUMBERS]
    source, below = clone(make_pipeline(*steps, last)).fit(X, target(rng, X, 2)), X - [30_000.5, 0, 2.5]
    exact, clipped = tw.import_model(source), tw.import_model(source, clip=True)
    assert_agrees(exact, source, pd.concat([X, below]), 1e-5)
    assert_agrees(clipped, source, X, 1e-5)
    assert clipped.n_leaves <= tw.import_model(source[-1]).n_leaves < exact.n_leaves
    # The added leaves hold no rows, so they change no attribution.
    np.testing.assert_allclose(tw.shap_values(exact, X[:50]).values, tw.shap_values(clipped, X[:50]).values, atol=1e-9)


def test_a_column_that_only_an_indicator_reads_may_hold_anything():
    rng = np.random.default_rng(0)
    X = customers(rng)
    steps = make_column_transformer((MissingIndicator(), ["plan"]), (MissingIndicator(), ["income"]))
    source = make_pipeline(steps, DecisionTreeClassifier()).fit(X, X["plan"].isna() ^ X["income"].isna())
    model = assert_folded(source, rng, customers(rng, unseen=True))
    assert model.predict({"plan": ["gold", "gold"], "income": ["52000", "NA"]}).tolist() == [False, True]


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(), pre.KBinsDiscretizer(3, encode="ordinal", dtype=np.float32), pre.StandardScaler()],
        [SimpleImputer(), pre.OrdinalEncoder(**UNKNOWN, unknown_value=-1, dtype=np.float32), pre.StandardScaler()],
        [make_pipeline("passthrough", SimpleImputer()), pre.Binarizer(threshold=1)],
    ],
)
def test_steps_that_change_the_precision_or_start_late(steps):
    rng = np.random.default_rng(0)
    X = customers(rng)[["age", "claims"]]
    assert_folded(clone(make_pipeline(*steps, MODELS[1])).fit(X, target(rng, X, 2)), rng, X)


def test_only_zero_is_absent_from_a_sparse_matrix():
    rng = np.random.default_rng(0)
    X = customers(rng)
    steps = make_column_transformer((FOR_WORDS[0][0], WORDS), ("passthrough", NUMBERS), sparse_threshold=1)
    source = clone(make_pipeline(steps, pre.MaxAbsScaler(), MODELS[1])).fit(X, target(rng, X, 2))
    assert_folded(source, rng, X.assign(claims=rng.choice([0, 5e-324, -1e-60, 1], len(X))))
    source.set_params(maxabsscaler=SimpleImputer(strategy="constant")).fit(X, target(rng, X, 2))
    with pytest.raises(tw.TreewrightError, match="imputes 0 into a sparse matrix"):
        tw.import_model(source)


@pytest.mark.parametrize(
    ("step", "last"),
    [
        (SimpleImputer(), MODELS[2]),
        (pre.StandardScaler(), MODELS[2]),
        (pre.MinMaxScaler((0, 7.5)), clone(MODELS[1]).set_params(enable_categorical=True, feature_types=["c", "q"])),
    ],
    ids=type,
)
def test_a_fraction_is_cut_to_the_code_of_a_category(step, last):
    rng = np.random.default_rng(0)
    X = customers(rng, unseen=True)[["claims", "age"]]
    settings = {"lgbmclassifier__categorical_feature": [0]} if last is MODELS[2] else {}
    assert_folded(clone(make_pipeline(step, last)).fit(X, target(rng, X, 2), **settings), rng, X)


def test_splits_read_as_the_raw_columns():
    X = pd.DataFrame({"id": range(60), "plan": ["gold", "tin", "lead"] * 20, "income": [50_000, 54_000] * 30})
    steps = make_column_transformer((pre.OneHotEncoder(), ["plan"]), (pre.StandardScaler(), ["income"]))
    y = (X["plan"] == "gold") & (X["income"] < 52_000)
    tree = tw.import_model(make_pipeline(steps, DecisionTreeClassifier()).fit(X, y))
    assert [column.name for column in tree.schema.left_out] == ["id"]
    assert tree.schema.columns[0].categories == ("gold", "lead", "tin")
    assert (tree.splits.items.tolist(), tree.n_leaves) == ([0], 3)
    assert tree.splits.threshold.max() == pytest.approx(52_000)
    assert tree.predict_one({"plan": "gold", "income": 51_999})


def test_columns_chosen_in_every_way_and_frames_between_steps():
    rng = np.random.default_rng(0)
    X = customers(rng).assign(constant=1.0, paid=lambda frame: frame["age"] > 30)
    parts = [
        ("text", pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["plan", "floor", "paid"]),
        ("none", pre.StandardScaler(), []),
        ("gone", "drop", ["town"]),
        ("numbers", pre.StandardScaler(), make_column_selector("income|floor")),
    ]
    first = ColumnTransformer(parts, remainder="passthrough", transformer_weights={"numbers": 0.3})
    steps = first, "passthrough", VarianceThreshold(), SimpleImputer(), SelectKBest(k=12)
    source = make_pipeline(*steps, clone(MODELS[1])).set_output(transform="pandas").fit(X, target(rng, X, 2))
    assert_folded(source, rng, customers(rng, unseen=True).assign(constant=1.0, paid=X["paid"]))
    assert isinstance(source[:-1].transform(X), pd.DataFrame)


def test_an_encoder_before_a_model_that_takes_categories():
    rng = np.random.default_rng(0)
    X = customers(rng)
    steps = make_column_transformer((pre.OrdinalEncoder(**UNKNOWN, unknown_value=-1), WORDS), remainder="passthrough")
    boosted = ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=[0, 1, 2])
    assert_folded(make_pipeline(steps, boosted).fit(X, target(rng, X, "number")), rng, customers(rng, unseen=True))


@pytest.mark.parametrize("settings", [{"max_depth": 1}, {"gamma": 1e9}])
def test_a_model_with_few_cuts_or_none(settings):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    search = GridSearchCV(xgb.XGBClassifier(n_estimators=2, **settings), {"n_jobs": [1]}, cv=2)
    source = make_pipeline(pre.StandardScaler(), search).fit(X, target(rng, X, 2))
    assert_agrees(tw.import_model(source), source, X, 1e-5)


def test_none_is_a_category_to_an_encoder():
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    X = np.array([["a"], ["b"], [None], [np.nan], ["new"]], object)
    source = make_pipeline(encoder, DecisionTreeClassifier()).fit(X[:3], [0, 0, 1])
    assert tw.import_model(source).predict(X[[0, 2, 4]]).tolist() == [0, 1, 0]
    with pytest.raises(tw.TreewrightError, match="tells None from NaN"):
        tw.import_model(source.fit(X[:4], [0, 0, 1, 0]))
    imputing = make_pipeline(SimpleImputer(strategy="constant"), encoder, DecisionTreeClassifier())
    with pytest.raises(tw.TreewrightError, match="tells None from NaN"):
        tw.import_model(imputing.fit(X[:4], [0, 0, 1, 0]))


@pytest.mark.parametrize("last", [tw.TreeClassifier(), tw.C45Classifier(), tw.ForestClassifier(n_estimators=3)])
def test_our_own_estimators_in_pipelines_and_searches(last):
    rng = np.random.default_rng(0)
    X = numbers(rng)
    y = target(rng, X, 2)
    alone = make_pipeline(clone(last)).fit(X, y)
    assert tw.import_model(alone) is alone[-1].model_
    assert_folded(make_pipeline(pre.StandardScaler(), clone(last)).fit(X, y), rng, X)


def test_a_search_over_a_pipeline():
    rng = np.random.default_rng(0)
    X = customers(rng)
    steps = make_column_transformer((pre.StandardScaler(), NUMBERS), remainder="passthrough")
    for pipeline in (make_pipeline(tw.TreeClassifier()), make_pipeline(steps, tw.TreeClassifier())):
        search = GridSearchCV(pipeline, {"treeclassifier__max_depth": [1, 4]}, cv=2).fit(X, target(rng, X, 2))
        assert_agrees(tw.import_model(search), search, customers(rng, unseen=True))
        assert tw.to_text(search) == tw.to_text(tw.import_model(search))


class Doubler(pre.StandardScaler):
    def transform(self, X):
        return X * 2


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (PCA(2), "PCA"),
        (KNNImputer(), "KNNImputer"),
        (pre.Normalizer(), "Normalizer"),
        (pre.FunctionTransformer(np.sin), "applies sin"),
        (Doubler(), "Doubler has its own transform"),
    ],
)
def test_a_step_that_cannot_be_folded_is_refused_by_name(step, message):
    rng = np.random.default_rng(0)
    X = numbers(rng, gaps=False)
    with pytest.raises(tw.TreewrightError, match=f"Cannot import Pipeline: .*{message}"):
        tw.import_model(make_pipeline(step, DecisionTreeClassifier(max_depth=2)).fit(X, target(rng, X, 2)))
