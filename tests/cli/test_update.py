"""fit --update."""

import pytest

import treewright as tw
from tests.cli.running import figures, refusal, run

FIRST = "doors;price;sold;grade\n2;1,5;30.01.2026;low\n3;2,5;31.01.2026;low\n4;9,5;13.02.2026;high\n"
SECOND = "doors;price;sold;grade\n5more;9,25;01.03.2026;top\n5more;1,5;02.03.2026;top\n2;?;03.03.2026;low\n"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"first": FIRST, "second": SECOND, "both": FIRST + SECOND.partition("\n")[2]}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return tmp_path


@pytest.mark.parametrize(("learner", "batch"), [("incremental", "id3"), ("cases", "cases")])
def test_updating_gives_the_model_of_both_files(files, learner, batch):
    run("fit", "first.csv", "--learner", learner, "--output", "model.tw", "--no-estimate")
    old = tw.load("model.tw")
    done = figures("fit", "second.csv", "--update", "model.tw")
    run("fit", "both.csv", "--learner", batch, "--output", "batch.tw", "--no-estimate")
    assert (done["n_new_rows"], done["n_rows"]) == (3, 6)
    assert str(tw.load("model.tw")) == str(tw.load("batch.tw")) != str(old)
    assert (
        run("predict", "model.tw", "both.csv", "--proba").out == run("predict", "batch.tw", "both.csv", "--proba").out
    )


def test_accuracy_is_the_old_models_on_the_new_rows(files):
    run("fit", "first.csv", "--learner", "incremental", "--output", "model.tw", "--no-estimate")
    (files / "more.csv").write_text("grade,note,sold,price,doors\nlow,a,2026-01-01,1.25,2\ntop,b,2026-01-02,1.25,2\n")
    before = (files / "model.tw").read_bytes()
    assert figures("fit", "more.csv", "--update", "model.tw", "--output", "new.tw")["accuracy_before"] == 0.5
    assert (files / "model.tw").read_bytes() == before
    assert tw.load("new.tw").counts[0].tolist() == [1, 3, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("doors;sold;grade\n2;30.01.2026;low\n", "needs the column 'price'"),
        ("doors;price;sold\n2;1,5;30.01.2026\n", "no column 'grade'"),
        ("doors;price;sold;grade\n2;cheap;30.01.2026;low\n", "'price', row 1: 'cheap' is not a number"),
        ("doors;price;sold;grade\n2x;1,5;30.01.2026;low\n", "'2x' is not a number"),
        ("doors;price;sold;grade\n", "no rows"),
    ],
)
def test_a_changed_schema_is_refused_and_the_model_kept(files, text, message):
    run("fit", "first.csv", "--learner", "incremental", "--output", "model.tw", "--no-estimate")
    before = (files / "model.tw").read_bytes()
    (files / "bad.csv").write_text(text)
    said = refusal("fit", "bad.csv", "--update", "model.tw")
    assert "bad.csv" in said
    assert message in said
    assert (files / "model.tw").read_bytes() == before


def test_a_model_without_state_or_a_damaged_one_is_refused(files):
    run("fit", "first.csv", "--learner", "id3", "--output", "model.tw", "--no-estimate")
    assert "no learning state" in refusal("fit", "second.csv", "--update", "model.tw")
    (files / "model.tw").write_bytes((files / "model.tw").read_bytes()[:-30])
    assert "damaged" in refusal("fit", "second.csv", "--update", "model.tw")
