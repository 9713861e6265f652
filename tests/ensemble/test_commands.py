import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification

import treewright as tw
from tests.cli.running import figures, refusal, run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forest")
    X, y = make_classification(1000, 5, flip_y=0.2, random_state=0)
    frame = pd.DataFrame(X.round(3), columns=list("abcde")).assign(answer=np.array(["no", "yes"])[y])
    frame[:500].to_csv(folder / "training.csv", index=False)
    frame[500:].to_csv(folder / "new.csv", index=False)
    run("fit", folder / "training.csv", "--learner", "forest", "--n-estimators", 20, "--output", folder / "forest.tw")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_diversity_figures():
    shapes = figures("diversity", "forest.tw", "--max-depth", 3)["structure"]
    assert shapes["distances"] == tw.diversity.tree_distances(tw.load("forest.tw"), 3).tolist()
    assert shapes["max_depth"] == 3
    training, new = (figures("diversity", "forest.tw", data) for data in ("training.csv", "new.csv"))
    assert (training["measured_on"], new["measured_on"]) == ("out-of-bag votes", "the rows given")
    assert training["behaviour"]["double_fault"] == pytest.approx(new["behaviour"]["double_fault"], abs=0.05)


def test_diversity_text_and_plots(folder):
    text = run("diversity", "forest.tw", "training.csv", "--heat-map", "map.png", "--kappa-error", "kappa.svg").out
    assert all(words in text for words in ("TMD", "Q statistic", "relevance", "out-of-bag votes"))
    assert (folder / "map.png").read_bytes().startswith(b"\x89PNG")
    assert "Kappa-error diagram" in (folder / "kappa.svg").read_text()


def test_shrink_saves_what_it_reports(folder):
    found = figures("shrink", "forest.tw", "training.csv", "--max-nodes", 99, "--test", "new.csv", "-o", "small.tw")
    assert found["after"]["n_nodes"] == tw.load("small.tw").n_nodes <= 99
    assert found["after"]["n_bytes"] == (folder / "small.tw").stat().st_size
    new = pd.read_csv("new.csv")
    assert found["after"]["score"] == pytest.approx(np.mean(tw.load("small.tw").predict(new) == new["answer"]))


def test_shrink_text_and_plot(folder):
    result = run("shrink", "forest.tw", "training.csv", "--max-nodes", 99, "--plot", "curve.pdf")
    assert "held-out rows" in result.out
    assert "Not saved" in result.err
    assert (folder / "curve.pdf").read_bytes().startswith(b"%PDF")


def test_mistakes():
    tw.save(tw.load("forest.tw").trees[0], "tree.tw")
    assert "has one tree" in refusal("diversity", "tree.tw")
    assert "used for fitting" in refusal("shrink", "forest.tw", "new.csv", "--test", "training.csv")
    assert ".png" in refusal("shrink", "forest.tw", "training.csv", "--plot", "curve.txt")
    assert "Give DATA" in refusal("diversity", "forest.tw", "--kappa-error", "kappa.png")
