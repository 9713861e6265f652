"""--missing is remembered by the model."""

import treewright as tw
from tests.cli.running import figures, refusal, run


def test_a_model_fitted_with_missing_reads_a_like_file(tmp_path):
    rows = [f"{number}.5,low" for number in range(20)] + [f"{number}.5,high" for number in range(20, 30)]
    (path := tmp_path / "t.csv").write_text("\n".join(["x,y", *rows, *["ND,high", "-999,high"] * 3]))
    assert "--missing" in refusal("fit", path)
    run(
        "fit",
        path,
        "--learner",
        "cart",
        "--missing",
        "ND,-999",
        "--no-estimate",
        "--output",
        model := tmp_path / "m.tw",
    )
    assert run("predict", model, path).out.split()[-2:] == ["high", "high"]
    path.write_text("x,y\nlost,high\n-999,high\n")
    assert "--missing" in refusal("predict", model, path)
    assert figures("evaluate", model, path, "--missing", "lost")["accuracy"] == 1


def test_an_updated_model_still_knows_its_missing_values(tmp_path):
    rows = [f"{number}.5,{'low' if number < 15 else 'high'}" for number in range(25)]
    (path := tmp_path / "t.csv").write_text("\n".join(["x,y", *rows, "ND,high", "-999,high"]))
    for learner in ("incremental", "cases"):
        model = tmp_path / f"{learner}.tw"
        run("fit", path, "--learner", learner, "--missing", "ND,-999", "--no-estimate", "--output", model)
        run("fit", path, "--update", model)
        assert tw.load(model).schema.columns[0].missing == ("-999", "ND")
        assert len(run("predict", model, path).out.split()) == 28
