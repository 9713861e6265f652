"""An imported model's printed rules give its answers, also where it tells an unseen category from a missing one."""

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import treewright as tw
from tests.importers.tables import customers, target

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def folded(last):
    rng = np.random.default_rng(0)
    X = customers(rng)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, ["plan", "town"]), remainder="passthrough")
    y = target(rng, X, 2) ^ X["plan"].isna()
    model = tw.import_model(make_pipeline(steps, last).fit(X, y.astype(int)))
    assert model.schema.columns[1].has_other
    return model, customers(rng, unseen=True)


def coded():
    rng = np.random.default_rng(0)
    X = rng.choice([0, 1, 2, 3, 40, np.nan], (400, 2))
    source = xgb.XGBClassifier(n_estimators=3, max_depth=3, enable_categorical=True, feature_types=["c", "c"])
    rows = pd.DataFrame(rng.choice([0, 1, 2, 3, 5, 40, 41, -1, np.nan], (400, 2)), columns=["x0", "x1"])
    return tw.import_model(source.fit(X, target(rng, X, 2))), rows


@pytest.fixture(scope="module", params=["tree", "forest", "coded"])
def imported(request):
    """A model, rows for it, and a column with two of its unseen values."""
    if request.param == "coded":
        return *coded(), "x0", (-1, 41)
    last = DecisionTreeClassifier() if request.param == "tree" else RandomForestClassifier(3)
    return *folded(last.set_params(max_depth=5, random_state=0)), "plan", ("platinum", "zinc")


def test_printed_rules_read_back_alone_or_with_the_model(imported):
    model, rows, *_ = imported
    text = str(tw.to_rules(model))
    assert "(other)" not in text
    for behind in (None, model):
        np.testing.assert_allclose(tw.advise(behind, text).predict_proba(rows), model.predict_proba(rows), atol=1e-9)


def test_advice_on_one_unseen_category_leaves_the_others_to_the_model(imported, tmp_path):
    model, rows, name, (named, other) = imported
    rule = f"IF {name} = {named} THEN y = 1"
    with pytest.raises(tw.TreewrightError, match="has no value"):
        tw.advise(model, rule)
    rows = pd.concat([rows, rows.assign(**{name: other})])
    expected = np.where(rows[name] == named, 1, model.predict_proba(rows)[:, 1])
    tw.save(tw.advise(model, f"NEW {name} = {named}\n{rule}"), tmp_path / "advised.tw")
    advised = tw.load(tmp_path / "advised.tw")
    assert advised.schema.imported
    np.testing.assert_allclose(advised.predict_proba(rows)[:, 1], expected, atol=1e-9)
