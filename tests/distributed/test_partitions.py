"""What does not depend on the scheduler runs in this process, against a local fit."""

import warnings
from dataclasses import replace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_classification

import treewright as tw
from tests.distributed.clusters import saved
from treewright.data.encoding import encode
from treewright.data.make_table import table_for
from treewright.distributed import fitting, regions, shuffle, tallies

pytestmark = pytest.mark.usefixtures("in_process")

N = 600


def awkward_frame():
    """Most columns show what they are in only the last of four partitions."""
    rng, last = np.random.default_rng(0), np.arange(N) >= N - 20
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=N), "D")
    frame = pd.DataFrame(
        {
            "id": np.arange(N),
            "batch": np.arange(N) % 150,
            "name": [f"person {number}" for number in range(N)],
            "shop": [f"shop {number % 150}" for number in range(N)],
            "amount": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
            "colour": np.where(last, "ultraviolet", rng.choice(["red", "green", "?"], N)),
            "late": pd.Series(np.where(last, "here", None), dtype="str"),
            "flag": pd.array(np.where(last, None, rng.random(N) < 0.5), dtype="boolean"),
            "day": days,
            "moment": days + pd.to_timedelta(last * 1, "h"),
            "written": np.where(last, "25/03/2021", rng.choice(["01/02/2021", "03/04/2021"], N)),
            "price": np.where(last, "1,5", rng.choice(["1,234", "2,500"], N)),
            "grade": np.where(last, "5more", rng.choice(["2", "3", "4"], N)),
            "digits": rng.choice(["1", "2"], N),
            "large": 2**60 + np.where(last, 0, rng.integers(1, 9, N)),
            "size": pd.Categorical(rng.choice(["small", "large"], N), ["small", "medium", "large"], ordered=True),
            "code": pd.Categorical(np.where(last, 7, rng.integers(3, size=N))),
            "zone": rng.integers(5, size=N),
        }
    )
    return frame, pd.Series(np.where(last, "rare", np.where(frame["amount"] > 0, "up", "down")), name="trend")


def in_dask(*data, npartitions=4):
    return [dd.from_pandas(one, npartitions=npartitions, sort=False) for one in data]


def fit_both(estimator, *data, **options):
    """Fitted on pandas and on Dask, each with its notes."""
    results = []
    for given in (data, in_dask(*data)):
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            fitted = estimator(**{"n_estimators": 4} | options).fit(*given)
        results.append((fitted, sorted(str(note.message) for note in notes)))
    return results


def assert_as_local(estimator, *data, **options):
    (local, local_notes), (spread, notes) = fit_both(estimator, *data, **options)
    assert spread.model_.schema == local.model_.schema
    # Only a table in memory is searched for a column that gives the answer away.
    assert notes == [text for text in local_notes if "gives the answer away" not in text]
    assert saved(spread) == saved(local)
    return spread.model_.schema


@pytest.mark.parametrize(
    "options",
    [{}, {"categorical_features": ["zone"], "keep_identifiers": True}, {"class_weight": "balanced"}],
    ids=str,
)
def test_a_table_that_fits_a_worker_gives_the_local_forest(options):
    schema = assert_as_local(tw.ForestClassifier, *awkward_frame(), **options)
    assert [column.name for column in schema.left_out] == ([] if "keep_identifiers" in options else ["id", "name"])
    assert "rare" in schema.target.categories


def test_a_repeating_identifier_is_left_out_and_not_called_the_group():
    X, y = awkward_frame()
    with pytest.warns(tw.Note, match="'batch_id' as an identifier that repeats[.]"):
        forest = tw.ForestClassifier(2).fit(*in_dask(X.rename(columns={"batch": "batch_id"}), y))
    assert "batch_id" not in forest.model_.schema.names


def test_regression_with_missing_targets():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    assert_as_local(tw.ForestRegressor, X, y.where(y.index > 120))


@pytest.mark.parametrize("labels", [["1", "2", "NA"], ["yes", "no", None], [1.0, 2.0, np.nan], [True, False, None]])
def test_rows_without_a_target_or_weight_have_no_say(labels):
    X = awkward_frame()[0][["amount", "colour"]]
    y = pd.Series(labels[:2] * (N // 2 - 10) + labels[2:] * 20)
    y = y.astype("boolean") if labels[0] is True else y
    weights = pd.Series(np.where(np.arange(N) < 150, 0, 1 + np.arange(N) % 3))
    schema = assert_as_local(tw.ForestClassifier, X, y, weights, class_weight="balanced")
    assert schema.columns[1].categories == ("green", "red")


def test_a_sample_of_many_values_still_shows_what_a_column_is(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_VALUES", 160)
    monkeypatch.setattr(tallies, "_MOST_ROWS", 400)
    X, y = awkward_frame()
    X["text"] = [f"{number / 7:.2f}" for number in range(N)]
    assert len(tallies.Tally.merged("", [tallies.Tally({f"{n}": 1}) for n in range(N)]).counts) == 160
    assert_as_local(tw.ForestClassifier, X, y)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_files_with_empty_partitions_and_unknown_categories(form, tmp_path):
    X, y = awkward_frame()
    frame = X[["id", "amount", "colour", "zone"]].assign(trend=y)
    if form == "csv":
        frame.to_csv(tmp_path / "table.csv", index=False)
        read = dd.read_csv(tmp_path / "table.csv", blocksize=3000, dtype={"colour": "category"})
    else:
        in_dask(frame, npartitions=8)[0].to_parquet(tmp_path)
        read = dd.read_parquet(tmp_path)
    read, frame = read[read["id"] > 200], frame[frame["id"] > 200]
    names = ["amount", "colour", "zone"]
    forest = tw.ForestClassifier(n_estimators=3).fit(read[names], read["trend"])
    assert forest.model_.schema == tw.ForestClassifier(n_estimators=1).fit(frame[names], frame["trend"]).model_.schema
    assert forest.predict(read).compute().tolist() == forest.predict(frame).tolist()
    assert forest.score(read, read["trend"]) == pytest.approx(forest.score(frame, frame["trend"]))


@pytest.mark.parametrize("n_shares", [1, 2, 7])
def test_shares_are_even_and_ignore_partitions_and_periods(n_shares):
    whole = shuffle.shares_of(0, 70_000, n_shares, 5)
    parts = [shuffle.shares_of(first, size, n_shares, 5) for first, size in [(0, 3), (3, 40_000), (40_003, 29_997)]]
    np.testing.assert_array_equal(np.concatenate(parts), whole)
    assert np.bincount(whole).tolist() == [70_000 // n_shares] * n_shares
    np.testing.assert_allclose(np.bincount(whole[::14]), 5000 / n_shares, rtol=0.15)


@pytest.fixture(scope="module")
def sorted_rows():
    X, y = make_classification(9000, 8, n_informative=5, n_classes=3, class_sep=2, random_state=0)
    order = y[:6000].argsort()
    return pd.DataFrame(X[order]), pd.Series(y[order]), X[6000:], y[6000:]


@pytest.fixture
def small_workers(monkeypatch):
    """They hold a third of `sorted_rows`."""
    monkeypatch.setattr(fitting, "bytes_for_a_task", lambda client: 1_000_000)


def test_a_large_table_sorted_by_class_is_learnt_as_well_as_locally(sorted_rows, small_workers):
    X, y, *held_out = sorted_rows
    forest, local = (tw.ForestClassifier(n_estimators=24).fit(*data) for data in (in_dask(X, y), (X, y)))
    assert forest.score(*held_out) == pytest.approx(local.score(*held_out), abs=0.01)
    assert forest.model_.n_nodes == pytest.approx(local.model_.n_nodes, rel=0.1)
    small = tw.shrink(forest, X, y, max_nodes=600)
    assert small.n_nodes <= 600
    assert (small.predict(held_out[0]) == held_out[1]).mean() > forest.score(*held_out) - 0.02


@pytest.mark.parametrize("estimator", [tw.ForestClassifier, tw.ForestRegressor])
def test_a_tree_by_regions_holds_every_row_in_its_leaf(estimator, sorted_rows, small_workers):
    X, y = sorted_rows[0].copy(), sorted_rows[1].sample(frac=1, random_state=0, ignore_index=True)
    X[0], X[1], weights = X[0].where(X[2] > 0), (X[1] // 1).astype("category"), pd.Series(0.1 + 0.2 * (X[3] > 0))
    forests = [
        estimator(n_estimators=2, bootstrap=False, max_depth=7).fit(*in_dask(X, y, weights, npartitions=count)).model_
        for count in (2, 5)
    ]
    assert saved(forests[0]) == saved(forests[1])
    for tree in forests[0].trees:
        assert tree.depth == 7
    tree = estimator(n_estimators=1, bootstrap=False).fit(*in_dask(X, y, weights)).model_.trees[0]
    np.testing.assert_allclose(tree.predict(X), y, atol=1e-9)
    reached = np.bincount(regions.leaves_of(tree, encode(tree.schema, X)), weights / weights.mean())
    np.testing.assert_allclose(tree.leaves.counts.sum(axis=1), reached[tree.is_leaf], rtol=1e-5)


def test_a_region_that_no_split_makes_small_is_thinned(small_workers, monkeypatch):
    X, sizes = pd.DataFrame({"x": np.arange(9000.0)}), []
    monkeypatch.setattr(fitting, "joined", lambda parts: sizes.append(len((rows := shuffle.joined(parts))[0])) or rows)
    forest = tw.ForestClassifier(n_estimators=1, bootstrap=False).fit(*in_dask(X, X["x"].rename("y") >= 8000))
    assert max(sizes) <= 3000
    np.testing.assert_allclose(forest.model_.trees[0].counts[0], [8000, 1000], rtol=0.01)


def test_limits_on_a_whole_tree_use_even_shares(sorted_rows, small_workers):
    X, y = sorted_rows[:2]
    with pytest.warns(tw.Note, match="each tree learns from 2,000"):
        forest = tw.ForestClassifier(n_estimators=4, max_leaf_nodes=9).fit(*in_dask(X, y, npartitions=6))
    for tree in forest.model_.trees:
        assert tree.n_leaves == 9
        np.testing.assert_allclose(tree.counts[0], np.bincount(y) / 3, rtol=0.15)


def test_max_samples_fixes_the_shares_and_the_seed_the_forest(sorted_rows):
    def fit(npartitions, **options):
        data = in_dask(*sorted_rows[:2], npartitions=npartitions)
        return tw.ForestClassifier(n_estimators=5, **options).fit(*data).model_

    forest = fit(3, max_samples=1500)
    assert [tree.weight[0] for tree in forest.trees] == [1500] * 5
    assert forest.bagging is None
    assert saved(forest) == saved(fit(11, max_samples=1500))
    # The settings are in the provenance, as they were given.
    by_share, reseeded = (fit(11, max_samples=0.25, random_state=seed) for seed in (0, 1))
    files = [saved(replace(one, provenance=forest.provenance)) for one in (by_share, reseeded)]
    assert saved(forest) == files[0] != files[1]


def test_a_forest_knows_the_rows_of_every_partition(sorted_rows, small_workers):
    X, y, X_new, y_new = sorted_rows
    forest = tw.ForestClassifier(n_estimators=2, max_depth=4).fit(*in_dask(X, y)).model_
    given = (X, y), (X[-1200:], y[-1200:]), (X_new, y_new)
    verdicts = [forest.provenance.recognise(table_for(forest.schema, *rows)).name for rows in given]
    assert verdicts == ["ALL", "SEEN", "NEW"]
    assert forest.provenance.learner == "forest"


def test_predictions_are_lazy_and_keep_the_index():
    X, y = awkward_frame()
    X = X.drop(columns=["id", "name"]).set_axis(np.arange(N) * 2)
    forest, reads = tw.ForestClassifier(n_estimators=5).fit(X, y), []
    frame = dd.from_pandas(X, npartitions=3).map_partitions(lambda part: reads.append(1) or part, meta=X[:0])
    answers, probabilities = forest.predict(frame), forest.model_.predict_proba(frame)
    assert (reads, answers.npartitions, answers.name) == ([], 3, "trend")
    assert answers.compute().to_dict() == dict(zip(X.index, forest.predict(X), strict=True))
    expected = pd.DataFrame(forest.predict_proba(X), X.index, list(forest.classes_))
    pd.testing.assert_frame_equal(probabilities.compute(), expected)
    assert frame.assign(answer=answers)["answer"].compute().tolist() == forest.predict(X).tolist()
    with pytest.raises(tw.TreewrightError, match="needs the column 'amount'"):
        forest.predict(frame.drop(columns="amount"))


@pytest.mark.parametrize("name", ["chunks", "shape"])
def test_a_column_may_be_named_like_an_attribute_of_arrays(name):
    X = pd.DataFrame({name: np.arange(40.0)})
    model = tw.CARTClassifier().fit(X, X[name] > 9).model_
    assert model.predict(dd.from_pandas(X, 2)).compute().tolist() == (X[name] > 9).tolist()


def test_a_partition_of_unknown_labels_scores_as_wrong():
    forest = tw.ForestClassifier(n_estimators=1, bootstrap=False).fit(NUMBERS, LABELS)
    assert forest.score(*in_dask(NUMBERS, LABELS.where(LABELS.index >= 25, 9))) == 0.75


def test_arrays():
    X, y = load_diabetes(return_X_y=True)
    lazy = da.from_array(X, (100, 4)), da.from_array(y, 100)
    local, forest = (tw.ForestRegressor(n_estimators=3).fit(*data) for data in [(X, y), lazy])
    assert saved(forest) == saved(local)
    np.testing.assert_array_equal(forest.predict(lazy[0]).compute(), local.predict(X))
    assert forest.score(*lazy, da.from_array(y // 200, 100)) == pytest.approx(local.score(X, y, y // 200))


def test_other_learners_gather_the_table_with_its_names():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    assert saved(tw.CARTRegressor(pruning=None).fit(*in_dask(X, y))) == saved(tw.CARTRegressor(pruning=None).fit(X, y))


NUMBERS = pd.DataFrame({"x": np.arange(100.0)})
LABELS = pd.Series([0, 1] * 50)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (NUMBERS.replace(77, np.inf), LABELS),
        (NUMBERS, LABELS * np.nan),
        (NUMBERS, NUMBERS["x"].rename("y") / 7),
        (NUMBERS[:0], LABELS[:0]),
    ],
)
def test_mistakes_get_the_message_of_a_local_fit(X, y):
    with pytest.raises(tw.TreewrightError) as local:
        tw.ForestClassifier().fit(X, y)
    with pytest.raises(tw.TreewrightError) as spread:
        tw.ForestClassifier().fit(*in_dask(X, y))
    assert str(spread.value) == str(local.value)


def test_labels_that_do_not_line_up_are_refused():
    X, y = in_dask(NUMBERS, LABELS)
    for labels, message in [(LABELS, "must be too"), (y.repartition(npartitions=2), "partitions"), (y[y > 0], "rows")]:
        with pytest.raises(tw.TreewrightError, match=message):
            tw.ForestClassifier().fit(X, labels)
    with pytest.raises(tw.TreewrightError, match="held-out"):
        tw.ForestClassifier(oob_score=True).fit(X, y)


@pytest.mark.parametrize("setting", [{"group": 0}, {"time": 0}])
def test_a_group_or_time_is_refused(setting):
    with pytest.raises(tw.TreewrightError, match="takes no group or time"):
        tw.ForestClassifier(**setting).fit(*in_dask(NUMBERS, LABELS))
