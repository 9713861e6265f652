"""What a user who has read only the interface would try."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV

import treewright as tw
from tests.cli.running import figures, run

X, y = load_iris(return_X_y=True, as_frame=True)


def noise(n_rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde")).assign(y=rng.choice(["p", "q"], n_rows))


@pytest.mark.parametrize("learner", ["id3", "forest"])
def test_copies_of_a_row_do_not_flatter_the_estimate(learner, tmp_path):
    pd.concat([noise(200)] * 3).to_csv(tmp_path / "copies.csv", index=False)
    assert figures("fit", tmp_path / "copies.csv", "--learner", learner)["estimate"]["accuracy"] < 0.62


def test_rows_that_are_equal_by_chance_are_ordinary_rows(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).choice(list("wxyz"), (2000, 3)), columns=list("abc"))
    rows.assign(y=rows.sum(axis=1).map(lambda text: sum(map(ord, text)) % 3 == 0)).to_csv(
        tmp_path / "grid.csv", index=False
    )
    assert figures("fit", tmp_path / "grid.csv", "--learner", "id3")["estimate"]["accuracy"] == 1


def test_part_of_the_training_rows_is_not_called_an_accuracy(tmp_path):
    for name, rows in (("all", slice(300)), ("part", slice(100)), ("new", slice(300, None))):
        noise(2000)[rows].to_csv(tmp_path / f"{name}.csv", index=False)
    run("fit", tmp_path / "all.csv", "--learner", "id3", "--output", tmp_path / "tree.tw")
    bases = [figures("evaluate", tmp_path / "tree.tw", tmp_path / f"{name}.csv")["basis"] for name in ("part", "new")]
    assert bases == ["training rows", "given rows"]


@pytest.mark.parametrize("name", ["Order No", "EmployeeNumber", "S.No", "case_no", "key", "订单号"])
def test_serial_numbers_are_left_out(name):
    with pytest.warns(tw.Note, match="identifier"):
        tree = tw.TreeClassifier().fit(X.assign(**{name: np.arange(150) + 10_000}), y)
    assert name not in tree.model_.schema.names


def test_a_short_table_is_not_split_on_its_row_names():
    rows = {"day": [f"D{day}" for day in range(14)], "wind": list("aaaaaaabbbbbbb"), "sky": list("ccdccdcddcdcdd")}
    assert 0 not in tw.TreeClassifier().fit(rows, list("ppqppppqqpqpqq")).model_.used_columns


@pytest.mark.parametrize("estimator", [tw.TreeClassifier, tw.CARTClassifier, tw.ObliqueTreeClassifier])
def test_three_rows_are_learnt(estimator):
    rows = {"colour": ["red", "green", "blue"]}
    assert estimator().fit(rows, list("abc")).predict(rows).tolist() == list("abc")


def test_a_bagged_trees_settings_and_the_forests_both_count():
    tree = tw.CARTClassifier(pruning=None, class_weight={2: 1000}, categorical_features=[X.columns[1]])
    forest = tw.ForestClassifier(3, estimator=tree, max_depth=0).fit(X, y)
    assert forest.model_.n_nodes == 3
    assert set(forest.predict(X)) == {2}
    assert forest.model_.schema.columns[1].is_nominal


def test_incremental_trees_can_be_bagged_and_rule_lists_cannot():
    assert tw.ForestClassifier(5, estimator=tw.IncrementalTreeClassifier()).fit(X, y).score(X, y) > 0.97
    with pytest.raises(tw.TreewrightError, match="must learn a tree"):
        tw.ForestClassifier(2, estimator=tw.RuleClassifier()).fit(X, y)


def test_functions_take_what_holds_a_model():
    search = GridSearchCV(tw.TreeClassifier(), {"max_depth": [1, 2]}, cv=2).fit(X, y)
    tree, stump = search.best_estimator_, tw.TreeClassifier(max_depth=1).fit(X, y)
    assert tw.to_text(search) == tw.to_text(tree)
    assert tw.from_sklearn(tree) is tree.model_
    assert tw.diversity.tree_distances([tree, stump]).tolist() == [[0, 1], [1, 0]]
    assert tw.shrink(tree, X, y, max_nodes=3).n_nodes <= 3
    assert "IF" in tw.to_rules(tree)
    assert len(list(tw.to_rules(tree))) == 3


def test_labels_that_match_no_class_are_refused():
    tree = tw.TreeClassifier().fit(X, y)
    for call in (tw.prune, tw.importances):
        with pytest.raises(tw.TreewrightError, match="No row has one of the model's classes"):
            call(tree, X, y + 10)


def test_a_duration_runs_in_exported_python():
    spans = pd.to_timedelta([1, 3], unit="D")
    module = {}
    exec(tw.to_python(tw.ID3Classifier().fit(pd.DataFrame({"span": spans}), ["a", "b"])), module)
    assert [module["predict"]({"span": span}) for span in spans] == ["a", "b"]


def test_learning_a_file_twice_gives_no_accuracy(tmp_path):
    noise(60).to_csv(tmp_path / "rows.csv", index=False)
    run("fit", tmp_path / "rows.csv", "--learner", "incremental", "--output", tmp_path / "tree.tw")
    assert figures("fit", tmp_path / "rows.csv", "--update", tmp_path / "tree.tw")["accuracy_before"] is None


def test_a_row_of_a_new_class_scores_nothing():
    assert tw.TreeClassifier().fit(X, y).score(X[:1], [7]) == 0


def test_a_tree_of_many_classes_predicts_its_most_probable():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 3))
    tree = tw.CARTClassifier(pruning=None, max_depth=5).fit(rows, rng.integers(40, size=600))
    assert (tree.predict(rows) == tree.classes_[tree.predict_proba(rows).argmax(axis=1)]).all()


def test_copies_of_a_row_are_out_of_bag_only_together():
    rows = pd.concat([noise(300)] * 2)
    assert tw.ForestClassifier(oob_score=True).fit(rows.drop(columns="y"), rows["y"]).oob_score_ < 0.6


@pytest.mark.parametrize("other", ["STAY", "stay.", "ｓｔａｙ"])
def test_a_label_spelt_in_two_ways_is_pointed_out(other):
    with pytest.warns(tw.Note, match="has both"):
        tw.TreeClassifier().fit([[1], [2], [3]], ["stay", other, "leave"])


def test_a_concept_is_learnt_from_all_rows_and_not_only_the_trial():
    colours = ["red", "blue"] * 4500 + ["green"]
    concept = tw.concepts.generalize({"colour": colours}, [colour != "blue" for colour in colours])
    assert list(concept.predict({"colour": ["red", "green", "blue"]})) == [True, True, False]
