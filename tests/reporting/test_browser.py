"""The report in headless Chromium, and its layout in Firefox too. Each is started once, for this file."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import treewright as tw
from tests.random_models import (
    awkward_rows,
    deep_tree,
    drawn_table,
    random_boosted,
    random_forest,
    random_model,
    random_schema,
    random_sum_or_costs,
)
from tests.reporting import browsers, pages
from treewright.attribution.tree_shap import tree_shap
from treewright.data.cells import encode_value
from treewright.data.encoding import encode_row
from treewright.data.schema import Column, Kind, Schema
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.splits import THRESHOLD

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH"),
    pytest.mark.filterwarnings("ignore::treewright.Note"),
]

FILL_AND_READ = """rows => rows.map(row => {
    const form = document.getElementById("row");
    for (const field of form.elements) field.value = row[field.name];
    form.dispatchEvent(new Event("input"));
    const output = document.getElementById("answer");
    return output.dataset.answer ?? output.value;
})"""


@pytest.fixture(scope="module")
def page():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


@pytest.fixture
def show(page, tmp_path):
    """Open a report from its file; afterwards, check that it made no request and raised no error."""
    path, events = tmp_path / "report.html", []
    listeners = {
        "request": lambda request: request.url == path.as_uri() or events.append(request.url),
        "pageerror": events.append,
        "console": lambda message: events.append(message.text),
    }
    for name, listener in listeners.items():
        page.on(name, listener)

    def show(*arguments, width=1280, **options):
        tw.report(*arguments, path=path, **options)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield show
    for name, listener in listeners.items():
        page.remove_listener(name, listener)
    assert events == []


def typed(schema, row):
    """What a person would enter in each field."""
    codes = encode_row(schema, row)
    return [
        "" if np.isnan(code) else str(int(code) if column.categories else row[column.name])
        for column, code in zip(schema.columns, codes, strict=True)
    ]


@pytest.mark.parametrize("make", [random_model, random_sum_or_costs])
@pytest.mark.parametrize("seed", range(20))
def test_the_form_answers_as_predict_does(show, seed, make):
    rng = np.random.default_rng(seed)
    model = make(rng)
    rows = awkward_rows(rng, model, 40)
    page = show(model)
    answers = page.evaluate(FILL_AND_READ, [typed(model.schema, row) for row in rows])
    expected = [model.predict_one(row) for row in rows]
    if model.schema.is_classification:
        assert [model.schema.target.categories[int(answer)] for answer in answers] == expected
    else:
        assert list(map(float, answers)) == pytest.approx(expected, rel=1e-12, abs=1e-12)


def test_scores_within_the_tolerance_tie(show):
    schema = Schema((Column("x"),), Column("y", Kind.CATEGORY, ("first", "second")))
    leaves = [Node(counts=[1, 1 + 1e-10]), Node(counts=[1, 1 + 1e-7])]
    tree = tree_from_nodes(schema, Node(THRESHOLD, 0, 0.5, 0, leaves))
    assert tree.predict([[0], [1]]).tolist() == ["first", "second"]
    assert show(tree).evaluate(FILL_AND_READ, [["0"], ["1"]]) == ["0", "1"]


def test_a_person_tries_a_row_and_folds_the_tree(show):
    iris = load_iris(as_frame=True)
    y = pd.Series(iris.target_names[iris.target], name="species")
    page = show(tw.CARTClassifier(pruning=None, max_depth=2).fit(iris.data, y), iris.data, y)
    assert all(
        page.locator(part).is_visible() for part in ("#confusion", "#curve", "#segments", "#importances", "#table")
    )
    assert sum(map(int, page.locator("#confusion .cell", has_not_text="·").all_inner_texts())) == 150

    page.click("#outline summary")
    page.get_by_role("button", name="Fold all").click()
    assert page.locator(".branch").count() == 3
    page.get_by_label("petal length (cm)").fill("5")
    page.get_by_label("petal width (cm)").fill("2")
    assert page.inner_text("#answer") == "virginica"
    assert page.locator("#path li").last.inner_text() == "petal width (cm) > 1.75 → virginica"
    assert page.locator(".branch").count() == 5 and page.locator(".branch.taken").count() == 3
    page.locator("button.name").last.click()
    assert page.locator(".branch").count() == 3

    page.get_by_label("petal width (cm)").fill("")
    assert "the value is missing" in page.inner_text("#path")
    page.get_by_label("petal width (cm)").fill("1,5,0")
    assert "needs a number" in page.inner_text("#answer") and page.inner_text("#path") == ""


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (tw.C45Classifier, "classification"),
        (tw.RuleClassifier, "classification"),
        (tw.CaseClassifier, "classification"),
        (tw.CARTRegressor, "regression"),
        (lambda: tw.ForestRegressor(n_estimators=4), "regression"),
    ],
)
def test_hostile_names_stay_text(show, estimator, task):
    X, y = drawn_table(np.random.default_rng(2), task)
    X = X.rename(dict(zip(X.columns, ["<img src=x>", "</script><!--", "{{ 1 + 1 }}"], strict=False)))
    page = show(estimator().fit(X, y), X, y, title="<i>Title</i>")
    assert page.inner_text("h1") == page.title() == "<i>Title</i>" and page.locator("img").count() == 0
    assert all(name in page.inner_text("#table") for name in X.columns[:3])
    assert page.locator("#answer.problem").count() == 0
    assert page.evaluate(browsers.LAYOUT_FAULTS) == []


def test_a_large_forest_is_compressed_and_still_answers(show):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 3)).round(3), rng.integers(3, size=4000)
    forest = tw.ForestClassifier(n_estimators=25).fit(X, y).model_
    page = show(forest)
    assert forest.n_nodes > 50_000 and len(page.inner_text("#model-data")) < 8 * forest.n_nodes
    page.wait_for_selector("#answer[data-answer]")
    rows = rng.normal(size=(30, 3))
    assert list(map(int, page.evaluate(FILL_AND_READ, rows.astype(str).tolist()))) == forest.predict(rows).tolist()


def test_a_very_deep_tree(show):
    page = show(deep_tree(1500))
    assert page.evaluate(FILL_AND_READ, [["1499"], ["1500"]]) == ["1", "0"]


@pytest.mark.parametrize("decimal", [".", ","])
def test_the_form_reads_numbers_as_the_command_does(show, decimal):
    column = Column("x", decimal=decimal)
    schema = Schema((column,), Column("y", Kind.CATEGORY, ("a", "b")))
    page = show(tree_from_nodes(schema, Node(THRESHOLD, 0, 0.5, 0, [Node(counts=[1, 0]), Node(counts=[0, 1])])))
    texts = [
        "10,000",
        "$40,000",
        "12%",
        "12 %",
        "1.250",
        "1,5",
        "1.5",
        "1.250,5",
        "1,250.5",
        "(300)",
        "−4",
        "-$5",
        "5.25-",
    ]
    texts += [
        "１２",
        "1 000",
        "1'000",
        "12,34,567",
        "1e3",
        ".5",
        "€ 7,50",
        "1,2,3",
        "1.2.3",
        "$",
        "12 kg",
        "$$5",
        "0x10",
    ]

    def as_the_command(text):
        try:
            return encode_value(column, text)
        except tw.TreewrightError:
            return None

    read = "texts => texts.map(text => { try { return encode(model.columns[0], text) } catch { return null } })"
    assert dict(zip(texts, page.evaluate(read, texts), strict=True)) == {text: as_the_command(text) for text in texts}
    assert as_the_command("$40,000") == (40_000 if decimal == "." else 40)


def test_the_form_warns_of_a_value_that_training_never_saw(show):
    X, y = pages.loans()
    tree = tw.CARTClassifier(pruning=None, max_leaf_nodes=8).fit(X, y)
    for rows, words in (((X, y), "in training: 1 to 59"), ((), "in training, mostly")):
        page = show(tree, *rows)
        assert words in page.inner_text("#row") and page.inner_text("#unusual") == ""
        page.get_by_label(pages.LONG_NAME).fill("-5")
        assert pages.LONG_NAME in page.inner_text("#unusual") and page.inner_text("#rate").endswith("% bad")


@pytest.mark.parametrize("make", [random_forest, random_boosted])
@pytest.mark.parametrize("seed", range(8))
def test_the_contributions_are_the_shap_values(show, make, seed):
    rng = np.random.default_rng(seed)
    model = make(rng, random_schema(rng))
    page = show(model)
    for row in awkward_rows(rng, model, 6):
        page.evaluate(FILL_AND_READ, [typed(model.schema, row)])
        shown = json.loads(page.get_attribute("#contributions", "data-values"))
        base, values = tree_shap(model, encode_row(model.schema, row)[np.newaxis], shown["output"])
        added = [shown["added"].get(str(index), 0) for index in range(values.shape[1])]
        assert [shown["base"], *added] == pytest.approx([base, *values[0]], rel=1e-9, abs=1e-9 * (1 + abs(base)))
    assert page.inner_text("#path") == ""


def test_a_fitted_forest_names_what_adds_most_to_the_positive_class(show):
    X, y = pages.loans()
    forest = tw.ForestClassifier(n_estimators=5, max_depth=5).fit(X, y)
    row = X[:1].assign(rate=30.0)
    for positive in ("bad", "good"):
        page = show(forest, positive=positive)
        page.evaluate(FILL_AND_READ, [typed(forest.model_.schema, row.iloc[0].to_dict())])
        value = tw.shap_values(forest, row, positive=positive).values[0, 2]
        lines = page.inner_text("#contributions").replace("−", "-").splitlines()
        assert lines[:3] == [
            f"What each column adds to the probability of {positive}",
            "rate",
            f"{100 * value:+.1f} points",
        ]


def test_segments_sort(show):
    X, y = pages.loans()
    tree = tw.CARTClassifier(pruning=None, max_leaf_nodes=24, min_samples_leaf=20).fit(X, y)
    page, frame = show(tree, *pages.loans(seed=1)), tw.segments(tree, *pages.loans(seed=1))
    assert page.locator("#segments tbody tr:visible").count() == 16
    page.click("#all-segments")
    for expected in (frame["rows_now"].sort(descending=True), frame["rows_now"].sort()):
        page.get_by_role("button", name="rows now").click()
        cells = page.locator('[data-label="rows now"]:visible').all_inner_texts()
        assert cells == [f"{rows:,.0f}" for rows in expected]


@pytest.mark.parametrize("width", [390, 1280])
def test_the_path_comes_into_view_and_nothing_jumps(show, width):
    X, y = pages.loans()
    page = show(tw.CARTClassifier(pruning=None).fit(X, y), width=width)
    page.click("#unfold")
    last = page.locator("button.name[aria-expanded=true]").last
    last.scroll_into_view_if_needed()
    name, top = last.element_handle(), last.bounding_box()["y"]
    name.click()
    assert name.get_attribute("aria-expanded") == "false" and name.bounding_box()["y"] == pytest.approx(top, abs=1)

    page.click("#fold")
    field = page.get_by_label("rate")
    field.focus()
    top = field.bounding_box()["y"]
    field.fill("31")
    assert field.bounding_box()["y"] == pytest.approx(top, abs=1)
    leaf, box = page.locator(".branch.taken").last.bounding_box(), page.locator("#branches").bounding_box()
    assert box["y"] <= leaf["y"] <= box["y"] + box["height"] - leaf["height"]


def test_on_a_phone_the_answer_stays_beside_a_long_form(show):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((300, 30))).add_prefix("x")
    page = show(tw.ForestRegressor(n_estimators=5).fit(X, X.sum(axis=1)), width=390)
    page.locator("#row input").last.fill("0.5")
    assert page.locator("#row").bounding_box()["height"] > 1600
    assert 0 <= page.locator("#answer").bounding_box()["y"] < page.locator("#row input").last.bounding_box()["y"] < 800


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, page, tmp_path_factory):
    if request.param == "chromium":
        yield browsers.Chromium(page)
    elif program := shutil.which("firefox-esr") or shutil.which("firefox"):
        with browsers.firefox(program, tmp_path_factory.mktemp("profile")) as firefox:
            yield firefox
    else:
        pytest.skip("Firefox is not on PATH")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, make in pages.MAKERS.items():
        (folder / f"{name}.html").write_text(make(), "utf-8")
    return {name: folder / f"{name}.html" for name in pages.MAKERS}


@pytest.mark.parametrize("width", [390, 700, 900, 1280])
@pytest.mark.parametrize("name", pages.MAKERS)
def test_nothing_is_clipped_or_overflows(browser, files, name, width):
    assert browser.faults(files[name], width) == []


def test_the_layout_check_finds_a_cropped_table(browser, files, tmp_path):
    path = tmp_path / "cropped.html"
    path.write_text(files["regression"].read_text("utf-8") + "<style>#scores { width: 500px }</style>", "utf-8")
    assert any("outside its frame" in fault for fault in browser.faults(path, 390))


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on PATH")
@pytest.mark.parametrize("name", pages.MAKERS)
def test_all_of_it_is_printed_on_a4(browser, files, name):
    sheets, html = browsers.printed_pages(browser.pdf(files[name])), files[name].read_text("utf-8")
    headings = set(re.findall(r"<h[23]>(.*?)</h[23]>", html))
    for width, words in sheets:
        assert width == pytest.approx(595, abs=2)
        assert [word for word, left, right, *_ in words if left < 25 or right > width - 25] == []
        lowest = max(top for *_, top, _ in words)
        assert " ".join(word for word, *_, top, _ in words if top > lowest - 2) not in headings
    printed = Counter(word for _, words in sheets for word, *_ in words)
    figures = Counter(re.findall(r'<td class="(?:number|cell)"[^>]*>([\d.,%]+)</td>', html[: html.index('id="try"')]))
    if name == "many classes":
        # The list of mistakes stands in for the matrix only on a narrow screen.
        figures -= Counter(re.findall(r'"number">([\d,]+)<', html.split('id="mistakes"')[1].split("</table>")[0]))
    assert figures.total() > 20 and figures - printed == Counter()
    if name == "regression":
        assert printed["mostly"] + printed["sd"] >= 45
        # The segments run over several sheets, each of which has the whole heading.
        sheet_words = [{word for word, *_ in words} for _, words in sheets]
        assert ["lift" in words for words in sheet_words] == ["AND" in words for words in sheet_words]
