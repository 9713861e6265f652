"""The page gives the figures and words of the commands."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import treewright as tw
from tests.cli.running import attempt
from tests.reporting.pages import loans

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")
OLD, NEW = loans(), loans(seed=1)


def part(page, name):
    """The text of the section, table or paragraph with this id."""
    found = re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", found[0])).split())


def small_tree(n_leaves=6, **settings):
    return tw.CARTClassifier(pruning=None, max_leaf_nodes=n_leaves, min_samples_leaf=40, **settings).fit(*OLD)


def assert_same_scores(page, figures):
    for key, label in (("auc", "AUC"), ("average_precision", "average precision")):
        low, high = figures["intervals"][key]
        assert f"{label} {figures[key]:.3f} {low:.3f} to {high:.3f}" in part(page, "scores")
    assert part(page, "verdict") == figures["conclusion"]


@pytest.mark.parametrize("positive", [None, "good"])
def test_new_rows_get_the_figures_of_evaluate_segments_and_importances(positive):
    tree = small_tree()
    page = tw.report(tree, *NEW, positive=positive)
    assert_same_scores(page, tw.evaluate(tree, *NEW, positive=positive).to_dict())
    assert f"How soon is {positive or 'bad'} found?" in page and 'id="calibration"' in page
    for one in tw.segments(tree, *NEW, positive=positive).to_dicts():
        assert one["rule"] in part(page, "segments")
        assert f"{one['rate']:.1%} {one['rate_now']:.1%} {one['low_now']:.1%} to" in part(page, "segments")
    ranking = " ".join(f"{name} {lost:.4f}" for name, lost in tw.importances(tree, *NEW).items() if lost)
    assert ranking in part(page, "importances")
    assert not re.search(r"!=|in \{", unescape(page[: page.index('id="model-data"')]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "with the rows of each 'customer_id' kept together"),
        (["--time", "day"], "holding out the latest"),
        (["--class-weight", "balanced"], "class weights"),
    ],
)
def test_its_own_rows_get_the_figures_of_fit(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = loans(900)
    X.assign(customer_id=np.arange(900) // 3, day=np.arange(900) % 300, status=y).to_csv("loans.csv", index=False)
    settings = ["--learner", "cart", "--pruning", "none", "--max-depth", "3", *options]
    fit = attempt("fit", "loans.csv", *settings, "--positive", "good", "--json", "--output", "loans.tw")
    figures = json.loads(fit.out)["estimate"]
    for arguments in (["loans.csv", *settings], ["loans.tw", "loans.csv"]):
        page = attempt("report", *arguments, "--positive", "good").out
        assert_same_scores(page, figures)
        assert figures["method"] in part(page, "method") and words in part(page, "method")
        assert 'id="drift"' not in page and "rate now" not in page


def test_a_table_of_counts_is_scored_as_its_expansion():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.choice(list("abcd"), (4000, 3)), columns=list("xzy"))
    counts = rows.value_counts().reset_index()
    X, y, weights = counts[["x", "z"]], counts.y, counts["count"]
    page = tw.report(tw.CARTClassifier(pruning=None).fit(X, y, sample_weight=weights), X, y, sample_weight=weights)
    assert "Measured on 4,000 rows" in part(page, "method") and 'data-verdict="better"' not in part(page, "verdict")
    assert float(re.search(r'id="score">([\d.]+)', page)[1]) == pytest.approx(25, abs=2.5)


def test_another_librarys_class_weights_stay_with_their_classes():
    X, y = OLD[0].drop(columns="purpose"), OLD[1]
    for labels in ({"bad": "a", "good": "b"}, {"bad": "b", "good": "a"}):
        theirs = DecisionTreeClassifier(max_depth=1, class_weight={labels["bad"]: 1000, labels["good"]: 1})
        page = tw.report(theirs.fit(X, y.map(labels)), X, y.map(labels))
        assert float(re.search(r'id="score">([\d.]+)', page)[1]) < 20


def test_costs_give_the_mean_cost():
    tree = tw.TreeClassifier(costs=[[0, 10], [1, 0]]).fit(*OLD)
    cost = tw.evaluate(tree, *NEW).mean_cost
    assert f"mean cost {cost:.4g}" in part(tw.report(tree, *NEW), "scores")


def test_class_weights_leave_the_rates_real():
    tree = small_tree(class_weight="balanced")
    page = tw.report(tree, *NEW)
    rates = (OLD[1] == "bad").groupby(tree.apply(OLD[0])).mean()
    assert all(f"{rate:.1%}" in part(page, "segments") for rate in rates)
    assert "not true probabilities" in part(page, "try") and "Weighted score given" in page


def test_a_leak_and_a_broken_column_are_named_at_the_top():
    X, y = OLD
    leaky = X.assign(written_off=np.where(y == "bad", X.income, np.nan))
    top = tw.report(tw.CARTClassifier(pruning=None).fit(leaky, y), leaky, y).split("<main>")[0]
    assert "Column 'written_off' gives the answer away" in unescape(top)
    page = tw.report(small_tree(), NEW[0].assign(rate=NEW[0].rate / 100), NEW[1])
    assert "rate looks broken" in page.split("<main>")[0] and "100 times smaller" in part(page, "drift")
    assert 'class="notice"' not in tw.report(small_tree(), *NEW)


@pytest.mark.parametrize("n_leaves", [10, 16])
def test_a_small_tree_is_drawn_whole(n_leaves):
    picture = part(tw.report(small_tree(n_leaves)), "picture")
    assert sorted(map(int, re.findall(r"leaf (\d+)", picture))) == list(range(1, n_leaves + 1))


def test_an_unknown_positive_class_is_refused():
    with pytest.raises(tw.TreewrightError, match="ugly"):
        tw.report(small_tree(), positive="ugly")
