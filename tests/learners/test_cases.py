"""Case retrieval against brute force."""

import datetime
from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score

import treewright as tw
from tests.random_models import drawn_table
from tests.shared import needs_shared, shared_table
from treewright._runtime.jit import Kernel
from treewright.data.encoding import encode

pytestmark = pytest.mark.filterwarnings("ignore::treewright.Note")


def gower(model, row):
    spans = np.nanmax(model.values, axis=0) - np.nanmin(model.values, axis=0)
    gaps = np.abs(model.values - row)
    nominal = np.array([column.is_nominal for column in model.schema.columns])
    parts = np.minimum(np.where(nominal, gaps, gaps / np.where(spans > 0, spans, np.inf)), 1)
    if model.skips_missing:
        compared = (~np.isnan(parts)).sum(axis=1)
        return np.where(compared > 0, np.nansum(parts, axis=1) / np.maximum(compared, 1), 1)
    for column, values in enumerate(model.values.T):
        known = values[~np.isnan(values)]
        if nominal[column]:
            usual = 1 - ((np.unique(known, return_counts=True)[1] / len(known)) ** 2).sum()
        else:
            usual = 2**0.5 * np.abs(known - known.mean()).mean() / (spans[column] or np.inf)
        parts[np.isnan(values) != np.isnan(row[column]), column] = usual
    return np.nansum(parts, axis=1) / len(row)


def proximity(model, row):
    rows = np.vstack((row, model.values))
    leaves = np.array([tree.arrivals(rows).leaves for tree in model.forest.trees])
    return (leaves[:, 1:] != leaves[:, :1]).mean(axis=0)


def check_against_brute_force(model, X):
    rows = encode(model.schema, X)
    for row, probabilities in zip(rows, model.predict_proba(X), strict=True):
        distances = gower(model, row) if model.forest is None else proximity(model, row)
        nearest = distances <= np.sort(distances)[: model.n_neighbors][-1] + 1e-12
        if model.forest is not None and distances.min() < 1:
            nearest &= distances < 1
        same = ((model.values == row) | (np.isnan(model.values) & np.isnan(row))).all(axis=1)
        nearest, distances = (same, 0 * distances) if same.any() else (nearest, distances)
        found = model.precedents(row)
        assert sorted(precedent.case for precedent in found) == np.flatnonzero(nearest).tolist()
        assert [1 - precedent.similarity for precedent in found] == pytest.approx(np.sort(distances[nearest]))
        votes = (model.counts[nearest] / (distances[nearest, np.newaxis] + 1e-6)).sum(axis=0)
        assert probabilities == pytest.approx(votes / votes.sum())


@pytest.mark.parametrize("seed", range(12))
def test_retrieval_equals_brute_force_on_every_kind_of_column(seed):
    rng = np.random.default_rng(seed)
    X, y = drawn_table(rng, n_rows=400, missing=rng.choice([0, 0.1, 0.8]))
    X = X.select(X.columns[: rng.choice([2, 4, 12])])
    settings = {"n_neighbors": rng.choice([1, 5, 1000]), "similarity": ["gower", "gower", "forest"][seed % 3]}
    model = tw.CaseClassifier(n_estimators=6, **settings).fit(X[:360], y[:360]).model_
    check_against_brute_force(model, X[355:])
    check_against_brute_force(replace(model, skips_missing=True), X[355:])


@needs_shared
@pytest.mark.parametrize("name", ["adult", "nursery", "magic"])
def test_retrieval_equals_brute_force_on_large_tables(name):
    X, y = shared_table(name)
    held_out = np.arange(len(y)) % (len(y) // 25) == 0
    check_against_brute_force(tw.CaseClassifier().fit(X[~held_out], y[~held_out]).model_, X[held_out])


def test_a_row_that_ties_with_every_case_gets_the_class_shares():
    estimator = tw.CaseClassifier().fit(np.arange(3000.0).reshape(-1, 1), np.arange(3000) % 3 == 0)
    assert estimator.predict_proba(np.full((50, 1), np.nan)) == pytest.approx(np.tile([2 / 3, 1 / 3], (50, 1)))


def test_a_repeat_is_answered_by_its_own_case_alone():
    X = [[0.0, None], [0.0, None], [0.0, None], [0.0, "a"], [0.01, "a"]]
    model = tw.CaseClassifier().fit(X, ["p", "p", "q", "r", "r"]).model_
    assert model.n_cases == 3
    assert model.predict_proba([[-0.0, np.nan]]).tolist() == [[2 / 3, 1 / 3, 0]]
    assert "index" not in vars(model.search._main)


@pytest.mark.parametrize("empty", [[None, None, 5.0], ["red", None, None]])
def test_a_case_that_is_mostly_missing_is_not_close_to_everything(empty):
    X = [["red", 1.0, 5.0], ["red", 2.0, 4.0], ["blue", 9.0, 0.0], ["blue", 8.0, 1.0], empty]
    assert tw.CaseClassifier(n_neighbors=1).fit(X, list("aabbc")).predict_one(["red", 1.2, 5.0]) == "a"


@needs_shared
@pytest.mark.parametrize(("name", "least"), [("colic", 0.8), ("soybean", 0.89)])
def test_tables_with_many_missing_values(name, least):
    assert (
        cross_val_score(tw.CaseClassifier(), *shared_table(name), cv=KFold(5, shuffle=True, random_state=0)).mean()
        > least
    )


@pytest.mark.parametrize("kind", [tw.CaseClassifier, tw.CaseRegressor])
@pytest.mark.parametrize("later", [datetime.time(14, 30), "14:30", "2024-06-01", "text", 7.5])
def test_a_column_that_was_empty_may_hold_anything(kind, later):
    cases = kind().fit({"size": [0.5, 1.5, 9.5], "seen": [None] * 3}, [1, 2, 3])
    assert cases.predict({"size": [1.5], "seen": [later]}).tolist() == [2]
    assert cases.predict_one({"size": 3.0, "seen": later}) == cases.predict_one({"size": 3.0})


def test_precedents_name_the_columns_that_differ():
    model = tw.CaseClassifier(n_neighbors=2).fit([["red", 0], ["red", 10], ["blue", 4]], list("abc")).model_
    found = model.precedents(encode(model.schema, [["red", 4]])[0])
    assert [(each.label, each.similarity, each.differing) for each in found] == [(0, 0.8, (1,)), (1, 0.7, (1,))]
    assert [each.share for each in found] == pytest.approx([0.6, 0.4], abs=1e-5)


@pytest.mark.parametrize("similarity", ["gower", "forest"])
def test_retaining_cases_across_a_file_equals_one_fit(similarity, tmp_path):
    X, y = drawn_table(np.random.default_rng(1), n_rows=200)
    settings = {"similarity": similarity, "n_neighbors": 3, "n_estimators": 5}
    estimator = tw.CaseClassifier(**settings).partial_fit(X[:3], y[:3]).partial_fit(X[3:60], y[3:60])
    tw.save(estimator, tmp_path / "cases.tw")
    assert np.array_equal(tw.load(tmp_path / "cases.tw").predict_proba(X), estimator.predict_proba(X))
    estimator = tw.CaseClassifier.load(tmp_path / "cases.tw").partial_fit(X[60:150], y[60:150])
    assert estimator.predict_proba(X) == pytest.approx(
        tw.CaseClassifier(**settings).fit(X[:150], y[:150]).predict_proba(X)
    )


@pytest.mark.parametrize("similarity", ["gower", "forest"])
def test_a_condensed_base_is_small_and_answers_the_training_rows_as_before(similarity):
    X = np.random.default_rng(0).random((1500, 2))
    y = X[:, 0] > X[:, 1]
    model = tw.CaseClassifier(condense=True, similarity=similarity, n_estimators=20).fit(X, y).model_
    assert model.n_cases < 300
    assert np.array_equal(model.predict(X), y)


def test_threads_and_the_order_of_rows_change_nothing():
    rng = np.random.default_rng(0)
    X, y, order = rng.integers(6, size=(9000, 6)), rng.integers(3, size=6000), rng.permutation(6000)
    first = tw.CaseClassifier(n_jobs=1).fit(X[:6000], y).predict_proba(X[6000:])
    assert tw.CaseClassifier(n_jobs=2).fit(X[order], y[order]).predict_proba(X[6000:]) == pytest.approx(first)


@pytest.mark.parametrize("named", [True, False])
def test_a_loaded_base_takes_rows_that_still_have_their_identifier(named, tmp_path):
    rows = [{"name": f"n{index}", "size": index / 2} for index in range(70)]
    X, y = rows if named else [list(row.values()) for row in rows], [index > 30 for index in range(70)]
    tw.save(tw.CaseClassifier().fit(X[:60], y[:60]), tmp_path / "cases.tw")
    estimator = (
        tw.CaseClassifier.load(tmp_path / "cases.tw").partial_fit(X[60:69], y[60:69]).partial_fit(X[69:], y[69:])
    )
    assert estimator.model_.schema == tw.CaseClassifier().fit(X, y).model_.schema
    assert estimator.predict(X).tolist() == y


@pytest.mark.parametrize("similarity", ["gower", "forest"])
def test_the_uncompiled_search_gives_the_same_figures(similarity, monkeypatch):
    X, y = drawn_table(np.random.default_rng(2), n_rows=90)
    model = tw.CaseClassifier(similarity=similarity, n_estimators=3).fit(X[:80], y[:80]).model_
    compiled = model.predict_proba(X[75:])
    monkeypatch.setattr(Kernel, "__call__", Kernel.uncompiled)
    assert np.array_equal(model.predict_proba(X[75:]), compiled)


def test_answers_do_not_depend_on_how_many_scores_are_held_at_once(monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, 2))
    cases = tw.CaseClassifier().fit(X[:50], np.arange(50) % 7).model_
    expected, sizes, scores = cases.predict(X), [], type(cases).scores
    monkeypatch.setattr("treewright.model.base.MOST_SCORES", 70)
    monkeypatch.setattr(type(cases), "scores", lambda *given: sizes.append(len(given[1])) or scores(*given))
    assert cases.predict(X).tolist() == expected.tolist()
    assert max(sizes) == 10


def awkward_table(rng, shape, n_rows):
    n_columns = {"narrow": 2, "wide": 200}.get(shape, 19)
    X = rng.normal(size=(n_rows, n_columns))
    if shape == "long tails":
        return np.exp(3 * X)
    if shape == "few values":
        return (X > 1).astype(float)
    if shape == "clusters":
        # The sample that chooses the steps sees only near cases, so totals overflow.
        return X / 1000 + (rng.random((n_rows, 1)) < 0.005) * rng.random(X.shape)
    return np.where(rng.random(X.shape) < (shape == "gaps") * 0.2 * (np.arange(n_columns) < 4), np.nan, X)


@pytest.mark.parametrize("shape", ["narrow", "wide", "long tails", "few values", "clusters", "gaps"])
def test_screening_loses_no_neighbour_in_several_groups_of_blocks(shape):
    rng = np.random.default_rng(0)
    X, rows = np.split(awkward_table(rng, shape, 9040), [9000])
    rows[:5] = 3 * rows[:5] + 1
    rows[5:10, -1] = rows[10] = np.nan
    check_against_brute_force(tw.CaseClassifier().fit(X, rng.integers(3, size=len(X))).model_, rows)


def test_rows_with_very_many_ties_are_answered_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr("treewright.model.case_search._MOST_FOUND", 1000)
    X, rows = np.arange(3000.0).reshape(-1, 1), np.array([[0.4], [np.nan], [np.nan], [7.2], [np.nan], [2998.7]])
    estimator = tw.CaseClassifier().fit(X, np.arange(3000) % 3 == 0).partial_fit([[5.5]], [True])
    assert estimator.predict_proba(rows).tolist() == [estimator.predict_proba([row])[0].tolist() for row in rows]
