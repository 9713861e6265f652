"""Text, SVG and DOT."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.cells import cell_len

import treewright as tw
from tests.random_models import deep_tree, random_forest, random_model, random_rule_set, random_schema, random_tree
from treewright.data.schema import Column, Kind, Schema
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.splits import IS_MISSING, MULTIWAY, SPREAD, SUBSET, THRESHOLD
from treewright.views.canvas import text_width, wrap
from treewright.views.captions import amount, count, digits_for, percent
from treewright.views.outline import MARK, outline

SVG = "{http://www.w3.org/2000/svg}"
CHURN = Schema(
    (Column("age"), Column("城市", Kind.CATEGORY, ("Xi'an", "北京"))), Column("stays", Kind.CATEGORY, ("no", "yes"))
)


def churn_tree(missing=1, class_weight=None):
    cities = Node(MULTIWAY, 1, missing=missing, children=[Node(counts=[9, 1]), Node(counts=[0, 1200])])
    root = Node(THRESHOLD, 0, 30.5, missing, [Node(counts=[7, 0]), cities])
    return tree_from_nodes(CHURN, root, class_weight)


def texts_of(svg):
    return [text.text or "" for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_text_of_a_small_tree():
    assert tw.to_text(churn_tree()) == (
        "stays: a tree with 3 leaves, from 1,217 rows\n"
        "├─ age <= 30.5       leaf 1 →  100% no  7 of 7 rows, lift 76.1\n"
        "└─ age > 30.5 *\n"
        "   ├─ 城市 = Xi'an   leaf 2 → 90.0% no  9 of 10 rows, lift 68.5\n"
        "   └─ 城市 = 北京 *  leaf 3 →    0% no  0 of 1,200 rows, lift 0.00\n"
        "\n"
        "A leaf predicts no if its probability is over 50%, and otherwise yes.\n"
        "* Missing values and unseen categories go this way.\n"
        "Lift is the rate divided by the overall training rate, 1.3% no."
    )


def test_wide_characters_line_up():
    assert len({cell_len(line.partition("→")[0]) for line in str(churn_tree()).splitlines() if "→" in line}) == 1


def test_real_counts_stand_beside_the_weighted_decision():
    tree = churn_tree(class_weight=np.array([1.0, 27.0]))
    assert "→ yes  90.0% no  75% weighted; rows no: 9, yes: 1" in tw.to_text(tree)
    assert "no: 9, yes: 1" in "".join(texts_of(tw.to_svg(tree)))
    assert "no: 9, yes: 1" in tw.to_dot(tree)


def test_shared_rows_get_a_note_and_no_marks():
    text = tw.to_text(churn_tree(SPREAD))
    assert "*" not in text and "follows every branch" in text


def test_a_test_that_no_missing_value_can_reach_has_no_mark():
    known = Node(THRESHOLD, 0, 2.0, 0, [Node(counts=[1, 0]), Node(counts=[1, 0])])
    text = tw.to_text(tree_from_nodes(CHURN, Node(IS_MISSING, 0, missing=1, children=[known, Node(counts=[0, 2])])))
    assert "age is missing" in text and "*" not in text and "inf" not in text


def test_a_single_leaf():
    tree = tree_from_nodes(CHURN, Node(counts=[3, 1]))
    assert tw.to_text(tree).splitlines()[1] == "all rows  leaf 1 → no  25.0% yes  1 of 4 rows, lift 1.00"
    assert "no (25.0% yes)" in texts_of(tw.to_svg(tree))


def test_folding_says_what_is_hidden():
    for limit in ({"max_depth": 1}, {"max_leaves": 2}):
        text = tw.to_text(churn_tree(), **limit)
        assert "0.7% no  9 of 1,210 rows" in text and "(2 leaves not shown)" in text and "城市" not in text


@pytest.mark.parametrize("view", [tw.to_text, tw.to_svg, tw.to_dot])
def test_bad_limits_are_refused(view):
    with pytest.raises(tw.TreewrightError, match="max_depth must be a whole number"):
        view(churn_tree(), max_depth=-1)


@pytest.mark.parametrize("view", [tw.to_text, tw.to_dot, lambda tree: tw.to_svg(tree, max_leaves=None)])
def test_output_grows_in_step_with_depth(view):
    short, long = view(deep_tree(500)), view(deep_tree(1500))
    assert "1499.5" in long and len(long) < 3.3 * len(short)


def test_the_parts_of_a_deep_tree_hold_every_leaf_once():
    text = tw.to_text(deep_tree(200, zigzag=True))
    assert text.count("1 of 1 row") == 201
    assert sorted(re.findall(r"see part (\d+)", text)) == sorted(re.findall(r"^part (\d+):", text, re.MULTILINE)) != []


@pytest.mark.parametrize("seed", range(20))
def test_an_outline_shows_each_leaf_with_its_answer_and_marks_the_missing_route(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, random_schema(rng, "classification"), spread=False)
    entries = outline(tree).entries
    assert {entry.index: entry.value for entry in entries if entry.is_end} == {
        leaf: tree.label[leaf] for leaf in np.flatnonzero(tree.is_leaf)
    }
    tests, node = {entry.index: entry.test for entry in entries}, 0
    while not tree.is_leaf[node]:
        node = tree.children(node)[tree.splits.missing[node]]
        assert tests[node].endswith((MARK, " is missing"))
    for limit in (1, 3, 6):
        assert sum(entry.is_end for entry in outline(tree, max_leaves=limit).entries) <= limit


def test_a_large_forest_is_sampled_unless_asked():
    rng = np.random.default_rng(0)
    forest = random_forest(rng, random_schema(rng), 30, n_splits=12)
    assert "Showing 3 of 30 trees" in tw.to_text(forest)
    assert tw.to_text(forest, max_trees=30).count("→") == forest.n_leaves


def test_rules_print_as_rules_and_then_the_model_behind_them():
    schema = random_schema(np.random.default_rng(0), "classification", hostile=False)
    rules = random_rule_set(np.random.default_rng(1), schema, "first", fallback=False)
    tree = random_tree(np.random.default_rng(1), schema)
    text = tw.to_text(tw.RuleSet(rules.schema, rules.rules[:-1], fallback=tree))
    assert text.splitlines()[1].startswith("IF ") and text.endswith(tw.to_text(tree))


@pytest.mark.parametrize("seed", range(25))
def test_hostile_names_stay_text_in_svg(seed):
    model = random_model(np.random.default_rng(seed))
    assert all(line.isprintable() for line in tw.to_text(model).split("\n"))
    for layout in ("boxes", "rows"):
        picture = tw.to_svg(model, layout=layout)
        tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(picture).iter()}
        assert tags <= {"svg", "title", "g", "rect", "path", "text"}
        written = "".join(texts_of(picture))
        assert all(entry.test in written for entry in outline(model).entries)


@pytest.mark.parametrize("seed", range(15))
def test_boxes_stay_apart_and_inside_the_picture(seed):
    rng = np.random.default_rng(seed)
    root = ElementTree.fromstring(tw.to_svg(random_tree(rng, random_schema(rng), 12), layout="boxes"))
    boxes = [
        [float(g.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width", "height")] for g in root.iter(f"{SVG}g")
    ]
    for position, (x, y, width, height) in enumerate(boxes):
        assert 0 <= x <= float(root.get("width")) - width and y + height <= float(root.get("height"))
        assert not any(x < u + w and u < x + width and y < v + h and v < y + height for u, v, w, h in boxes[:position])


def test_two_hundred_leaves_still_fit_a_page_across():
    rng = np.random.default_rng(0)
    tree = tw.CARTClassifier(pruning=None, max_leaf_nodes=200).fit(
        rng.random((2000, 4)).round(3), rng.random(2000) < 0.5
    )
    picture = tw.to_svg(tree)
    assert picture.width < 1100 and sum(", lift " in text for text in texts_of(picture)) == 200


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("seed", range(8))
def test_graphviz_draws_the_very_words(seed):
    model = random_model(np.random.default_rng(seed))
    done = subprocess.run(["dot", "-Tjson"], input=tw.to_dot(model).encode(), capture_output=True, check=True)
    assert b"rror" not in done.stderr and b"color" not in done.stderr
    edges = sorted(json.loads(done.stdout).get("edges", []), key=lambda edge: edge["head"])
    drawn = ["".join(step["text"] for step in edge["_ldraw_"] if step["op"] == "T") for edge in edges]
    assert drawn == [entry.test for entry in outline(model).entries[1:]]


def test_pictures_are_written_and_shown_in_notebooks(tmp_path):
    estimator = tw.CARTClassifier(pruning=None).fit([[1.0], [2.0]], ["a", "b"])
    picture = tw.to_svg(estimator, tmp_path / "tree.svg")
    assert (
        (tmp_path / "tree.svg").read_text("utf-8") == picture == picture._repr_svg_() == estimator.model_._repr_svg_()
    )
    shown = estimator._repr_mimebundle_()
    assert shown["image/svg+xml"] == picture and picture in shown["text/html"]


def test_cases_have_a_summary_and_no_picture():
    cases = tw.CaseClassifier().fit([[1.0], [2.0]], ["a", "b"])
    assert "2 remembered cases" in tw.to_text(cases) and "2 remembered cases" in cases._repr_mimebundle_()["text/html"]
    with pytest.raises(tw.TreewrightError, match="no branches to draw"):
        tw.to_svg(cases)


def test_figures_do_not_mislead():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [count(rows) for rows in (0.004, 2.0, 2.25, 12345.6)] == ["0.004", "2", "2.2", "12,346"]
    assert [amount(value) for value in (0.000123456, 12.3456, 1234567.8)] == ["0.0001235", "12.35", "1,234,568"]
    latitudes = [51.50012, 51.50047]
    assert len({amount(value, digits_for(latitudes)) for value in latitudes}) == 2


def test_wrapping_loses_nothing():
    for text in ("one two three " * 20, "城市" * 60, "x" * 200 + " *"):
        lines = wrap(text, 150)
        assert "".join(lines) == text and max(text_width(line.rstrip()) for line in lines) <= 150


def test_an_imported_sum_shows_short_thresholds_and_cover():
    schema = Schema((Column("gain"), Column("job", Kind.CATEGORY, ("a", "b", "(other)"), has_other=True)), Column("y"))
    leaves = [Node(counts=[23.6], value=[value]) for value in (1.0, 2.0, 3.0)]
    root = Node(THRESHOLD, 0, 5177.999755859374, 0, [leaves[0], Node(SUBSET, 1, items=[2], children=leaves[1:])])
    tree = replace(tree_from_nodes(replace(schema, imported=True), root), additive=True)
    model = tw.Forest(tree.schema, (tree,), np.ones(1))
    text, rules = tw.to_text(model, max_trees=1), str(tw.to_rules(model))
    assert all(words in text for words in ("gain < 5178", "rounded here", "cover 23.6", "job is neither a nor b"))
    assert "(other)" not in text and "unseen" not in text and "cover 47.2" in texts_of(tw.to_svg(model))
    assert "5177.999755859374" in rules and "23.6 rows" not in rules
