import io
import json
import pickle
import subprocess
import sys

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import treewright as tw
from tests.importers.tables import customers, target

FILES = ("xgboost.json", "lightgbm.txt", "lightgbm.json")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    X = customers(rng).astype({"plan": "category", "town": "category"})
    X["plan"] = X["plan"].cat.remove_categories(["?", " gold"])
    y, small = target(rng, X, 3), {"n_estimators": 1, "max_depth": 3, "n_jobs": 1}
    sources = xgb.XGBClassifier(enable_categorical=True, **small), lgb.LGBMClassifier(verbose=-1, cat_smooth=1, **small)
    sources[0].fit(X, y).save_model(folder / FILES[0])
    sources[1].set_params(min_data_per_group=5).fit(X, y).booster_.save_model(folder / FILES[1])
    (folder / FILES[2]).write_text(json.dumps(sources[1].booster_.dump_model()))
    X.assign(y=y).to_csv(folder / "rows.csv", index=False)
    return folder, X, dict(zip(FILES, (*sources, sources[1]), strict=True))


@pytest.mark.parametrize("name", FILES)
def test_the_command_line_reads_a_file_without_its_library(saved, name):
    folder, X, sources = saved
    absent = "import sys; sys.modules.update(dict.fromkeys(['xgboost', 'lightgbm', 'sklearn']))"
    command = [sys.executable, "-c", f"{absent}; from treewright.cli import main; main()", "predict", name, "rows.csv"]
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.splitlines()
    place = lines[0].split(",").index("prediction")
    assert [int(line.split(",")[place]) for line in lines[1:]] == sources[name].predict(X).tolist()


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \n"])
@pytest.mark.parametrize("name", FILES)
def test_a_file_that_an_editor_saved_again(saved, name, line_end, tmp_path):
    folder, X, _ = saved
    text = (folder / name).read_text()
    text = json.dumps(json.loads(text), indent=2) if name.endswith("json") else text
    (tmp_path / "model").write_text(text.replace("\n", line_end), "utf-8-sig", newline="")
    assert (
        tw.import_model(tmp_path / "model").predict_proba(X) == tw.import_model(folder / name).predict_proba(X)
    ).all()


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short_is_refused(saved, name, tmp_path):
    text = (saved[0] / name).read_text().rstrip()
    ends = [*range(20, len(text), len(text) // 40), len(text) - 1, text.rfind("_categorical")]
    for end in filter((0).__lt__, ends):
        (tmp_path / name).write_text(text[:end])
        with pytest.raises(tw.TreewrightError, match="damaged"):
            tw.import_model(tmp_path / name)


@pytest.mark.parametrize(("field", "child"), [("left_children", 0), ("right_children", 1), ("right_children", 99)])
def test_nodes_that_form_no_tree_are_refused(saved, field, child, tmp_path):
    document = json.loads((saved[0] / FILES[0]).read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][0][field][1] = child
    (tmp_path / "loop.json").write_text(json.dumps(document))
    with pytest.raises(tw.TreewrightError, match="do not form a tree"):
        tw.import_model(tmp_path / "loop.json")


def test_columns_of_booleans_are_read_from_a_file():
    X = pd.get_dummies(pd.DataFrame({"plan": ["gold", "tin", "lead"] * 9}))
    source = xgb.XGBRegressor(n_estimators=3).fit(X, np.arange(27) % 3)
    for text in (X.to_csv(index=False), X.to_csv(index=False).upper()):
        rows = pd.read_csv(io.StringIO(text), dtype=str)
        np.testing.assert_allclose(tw.import_model(source).predict(rows), source.predict(X), atol=1e-5)


def test_other_files_are_refused_with_the_remedy(saved, tmp_path):
    source = saved[2][FILES[0]]
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(source))
    (tmp_path / "other.json").write_text('{"a": 1}')
    (tmp_path / "old.bin").write_bytes(b"binf" + bytes(200))
    source.get_booster().dump_model(tmp_path / "dump.json", dump_format="json")
    source.get_booster().dump_model(tmp_path / "dump.txt")
    remedies = {"model.pkl": "is a pickle", "other.json": "no model of XGBoost", "old.bin": "binary.*model.json"}
    for name, message in (remedies | dict.fromkeys(("dump.json", "dump.txt"), "dump.*save_model")).items():
        with pytest.raises(tw.TreewrightError, match=message):
            tw.import_model(tmp_path / name)


def test_a_small_file_cannot_ask_for_much_work(saved, tmp_path):
    wide, vague = (json.loads((saved[0] / name).read_text()) for name in (FILES[0], FILES[2]))
    wide["learner"]["feature_names"], wide["learner"]["learner_model_param"]["num_feature"] = [], str(2**20)
    vague["feature_names"] += [f"constant{number}" for number in range(3000)]
    vague["pandas_categorical"] += [[0]] * 1500
    for document, message in ((wide, "over 50,000 unnamed columns"), (vague, "which columns its lists")):
        (tmp_path / "model.json").write_text(json.dumps(document))
        with pytest.raises(tw.TreewrightError, match=message):
            tw.import_model(tmp_path / "model.json")
