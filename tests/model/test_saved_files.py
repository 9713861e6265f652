"""Every release must open these files, and answer as they did when saved. Add files for a new format; change none."""

import json
from pathlib import Path

import numpy as np
import pytest

import treewright as tw
from treewright.data.encoding import encode, encode_row

FOLDERS = sorted(Path(__file__).parent.glob("format_*"))
EXPECTED = {
    folder / f"{name}.tw": expected
    for folder in FOLDERS
    for name, expected in json.loads((folder / "expected.json").read_text()).items()
}

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_answers_as_it_did(path):
    model, expected = tw.load(path), EXPECTED[path]
    assert [model.predict_one(row) for row in expected["rows"]] == pytest.approx(expected["answers"])
    values = np.array([encode_row(model.schema, row) for row in expected["rows"]])
    assert model.scores(values) == pytest.approx(np.array(expected["scores"]), abs=1e-9)


@pytest.mark.parametrize(("name", "kind"), [("incremental", "IncrementalTreeClassifier"), ("cases", "CaseClassifier")])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_saved_learner_goes_on(folder, name, kind):
    path = folder / f"{name}.tw"
    estimator, row = getattr(tw, kind).load(path), EXPECTED[path]["rows"][0]
    assert [estimator.predict_one(row) for row in EXPECTED[path]["rows"]] == EXPECTED[path]["answers"]
    other = next(label for label in estimator.classes_.tolist() if label != estimator.predict_one(row))
    blank = [None] * len(row)
    assert estimator.partial_fit([blank], [other]).predict_proba([blank]).max() == 1
    assert estimator.predict_one(blank) == other


@pytest.mark.parametrize("folder", FOLDERS[:2], ids=lambda folder: folder.name)
def test_a_model_of_format_1_or_2_reads_cells_as_it_did(folder, tmp_path):
    """The expected values are those that the release which saved the model encoded."""
    tw.save(tw.load(folder / "spellings.tw"), tmp_path / "again.tw")
    row = ["34%", "06/22/50", "15:30+05:00", "2024-03", "1.250", np.float32(0.3)]
    expected = [34, 29392, 55_800_000_000, 2, 1250, 0.30000001192092896]
    (tmp_path / "rows.csv").write_text("rate;born;at;month;pay;dose\n" + ";".join([*row[:5], "0,3"]))
    for model in map(tw.load, (folder / "spellings.tw", tmp_path / "again.tw")):
        assert model.schema.target.categories == ("NA", "No", "a", "no")
        assert encode_row(model.schema, row).tolist() == expected
        from_file = encode(model.schema, tw.read_table(tmp_path / "rows.csv", schema=model.schema))
        assert from_file.tolist() == [[*expected[:5], 0.3]]
