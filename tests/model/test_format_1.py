"""Every release must open these files, and answer as they did when saved. Add files for a new format; change none."""

import json
from pathlib import Path

import numpy as np
import pytest

import treewright as tw
from treewright.data.encoding import encode_row

FOLDER = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_answers_as_it_did(name):
    model, expected = tw.load(FOLDER / f"{name}.tw"), EXPECTED[name]
    assert [model.predict_one(row) for row in expected["rows"]] == pytest.approx(expected["answers"])
    values = np.array([encode_row(model.schema, row) for row in expected["rows"]])
    assert model.scores(values) == pytest.approx(np.array(expected["scores"]), abs=1e-9)


@pytest.mark.parametrize(("name", "kind"), [("incremental", "IncrementalTreeClassifier"), ("cases", "CaseClassifier")])
def test_a_saved_learner_goes_on(name, kind):
    estimator, row = getattr(tw, kind).load(FOLDER / f"{name}.tw"), EXPECTED[name]["rows"][0]
    assert [estimator.predict_one(row) for row in EXPECTED[name]["rows"]] == EXPECTED[name]["answers"]
    other = next(label for label in estimator.classes_.tolist() if label != estimator.predict_one(row))
    blank = [None] * len(row)
    assert estimator.partial_fit([blank], [other]).predict_proba([blank]).max() == 1
    assert estimator.predict_one(blank) == other
