import pytest

import treewright as tw
from tests.cli.running import attempt, figures, refusal, run

ROWS = [(age, owner) for age in range(14, 44) for owner in ("no", "yes")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [
        f"{age},{owner},{'deny' if age < 18 or (age < 25 and owner == 'no') else 'approve'}" for age, owner in ROWS
    ]
    (tmp_path / "loans.csv").write_text("\n".join(["age,owner,decision", *lines]))
    run("fit", "loans.csv", "--learner", "cart", "--max-depth", "1", "--output", "stump.tw")
    return tmp_path


def test_rules_print_and_read_back(folder):
    run("rules", "stump.tw", "--output", "stump.rules")
    run("advise", "stump.rules", "loans.csv", "--strict", "--output", "again.tw")
    assert run("predict", "again.tw", "loans.csv").out == run("predict", "stump.tw", "loans.csv").out
    assert [rule["rows"] for rule in figures("rules", "stump.tw", "loans.csv")["rules"]] == [22, 38]
    assert "missing" not in run("rules", "stump.tw", "--no-missing").out
    assert "owner = yes" in figures("rules", "stump.tw", "loans.csv", "--weakest")["weak_spots"][0]["conditions"]


def test_advice_saved_by_windows_is_reported_and_saved(folder):
    text = "IF age >= 18 THEN adult\r\nIF adult AND owner THEN decision = approve\r\n"
    (folder / "advice.txt").write_bytes(text.encode("utf-8-sig"))
    found = figures("advise", "advice.txt", "loans.csv", "--model", "stump.tw", "--output", "advised.tw")
    assert (found["model_score"], found["advised_score"]) == (pytest.approx(53 / 60), 1)
    assert found["training_rows"] and found["rules"][0]["rows_decided"] == 26
    assert tw.load("advised.tw").predict_one({"age": 20, "owner": "yes"}) == "approve"


def test_faults_in_rules_are_placed_and_can_fail_the_command(folder):
    (folder / "bad.txt").write_text("# policy\nIF agee < 18 THEN decision = deny")
    assert refusal("advise", "bad.txt", "loans.csv").startswith("treewright: bad.txt, line 2, column 4: There is no")
    (folder / "clash.txt").write_text("IF age < 18 THEN decision = deny\nIF owner = yes THEN decision = approve")
    result = attempt("advise", "clash.txt", "--model", "stump.tw", "--strict", "--output", "out.tw")
    assert result.status == 1 and "1 conflict" in result.out and not (folder / "out.tw").exists()
    assert "UTF-8" in refusal("advise", "stump.tw")


def test_concepts(folder):
    (folder / "few.csv").write_text("colour,size,ripe\nred,3,yes\nred,5,yes\ngreen,9,no\n")
    (folder / "new.csv").write_text("colour,size\nred,4\ngreen,4\ngreen,12\n")
    space = figures("concepts", "few.csv", "--new", "new.csv")
    assert (space["specific"], space["general"]) == ("colour = red AND 3 <= size <= 5", ["colour = red", "size < 9"])
    assert space["answers"] == ["yes", "undecided", "no"]
    assert "rows" in refusal("concepts", "loans.csv", "--positive", "deny")
    assert run("concepts", "few.csv", "--generalize").out.startswith("IF colour = red THEN ripe = yes")

    (folder / "points.csv").write_text("x,y,z\n0,2,7\n6,-1,10\n-1,-5,-16\n")
    assert figures("concepts", "points.csv", "--generalize")["text"] == "z = 2 * x + 3 * y + 1"
    (folder / "theory.txt").write_text("IF size < 8 OR colour = green THEN small")
    assert (
        figures("concepts", "few.csv", "--theory", "theory.txt", "--goal", "small")["rule"] == "IF size < 8 THEN small"
    )
