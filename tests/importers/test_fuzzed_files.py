"""A changed file of XGBoost or LightGBM is refused in one line, or gives a model that can be used."""

import contextlib
import json
from functools import cache

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st

import treewright as tw
from tests.importers.tables import customers, target
from tests.model.test_storage_damage import use
from tests.mutations import SEEDED, changed_bytes, changed_data, changed_text
from treewright.model.splits import LEAF

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::treewright.Note")

FORMS = ("xgboost.json", "xgboost.ubj", "lightgbm.txt", "lightgbm.json")


@cache
def changed_files(form):
    """Of models with categories by name, many classes, vector leaves, dart, and zero as missing."""
    rng = np.random.default_rng(0)
    X = customers(rng).astype({"plan": "category", "town": "category"})
    two, three, number = (target(rng, X, kind) for kind in (2, 3, "positive"))
    small = {"n_estimators": 2, "max_depth": 3, "n_jobs": 1}
    if form.startswith("xgboost"):
        small["enable_categorical"] = True
        sources = (
            xgb.XGBClassifier(booster="dart", **small).fit(X, two),
            xgb.XGBClassifier(multi_strategy="multi_output_tree", **small).fit(X.select_dtypes("number"), three),
            xgb.XGBRegressor(objective="reg:gamma", early_stopping_rounds=1, **small).fit(
                X, number, eval_set=[(X, number)], verbose=False
            ),
        )
        contents = [bytes(source.get_booster().save_raw(form.partition(".")[2])) for source in sources]
        if form == "xgboost.ubj":
            return st.one_of(*map(changed_bytes, contents))
        documents = list(map(json.loads, contents))
    else:
        small |= {"verbose": -1, "cat_smooth": 1, "min_data_per_group": 5}
        boosters = (
            lgb.LGBMClassifier(**small).fit(X, three).booster_,
            lgb.LGBMRegressor(objective="poisson", zero_as_missing=True, **small).fit(X, number).booster_,
        )
        if form == "lightgbm.txt":
            parts = [booster.model_to_string().partition("end of trees") for booster in boosters]
            texts = [trees + end + tail[tail.index("\nend of parameters") :] for trees, end, tail in parts]
            return st.one_of(*map(changed_text, texts)).map(str.encode)
        documents = [booster.dump_model() for booster in boosters]
    return st.one_of(*map(changed_data, documents)).map(lambda document: json.dumps(document).encode())


def opens(content, path):
    """Whether the file gives a model, which is then put to use."""
    path.write_bytes(content)
    try:
        model = tw.import_model(path)
    except tw.TreewrightError as error:
        assert "\n" not in str(error) and len(str(error)) < 500
        return False
    for tree in model.trees:
        # Plain Python checks the bounds that the kernels do not.
        assert tree.splits.kind[list(tree.visits(np.zeros(len(model.schema.columns))))[-1]] == LEAF
    if len(model.schema.columns) < 100:
        use(np.random.default_rng(0), model)
        assert not np.isnan(model.scores(np.zeros((1, len(model.schema.columns))))).any()
        with contextlib.suppress(tw.TreewrightError):
            assert str(tw.to_rules(model)).encode()
    return True


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_file_is_refused_or_works(form, tmp_path):
    outcomes = set()

    @SEEDED
    @given(changed_files(form))
    def attempt(content):
        outcomes.add(opens(content, tmp_path / form))

    attempt()
    assert outcomes == {False, True}
