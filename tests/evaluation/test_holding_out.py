"""Estimates that hold on new customers and later dates."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from benchmarks import simulated_rows
from tests.cli.running import figures, refusal, run
from treewright.data.make_table import make_table
from treewright.evaluation.cross_validation import estimate
from treewright.evaluation.holding_out import usual_folds
from treewright.learners.cart import CART
from treewright.learners.default_tree import DefaultTree

MEMORISING = "--learner", "cart", "--pruning", "none", "--no-boosted"


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="rows.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def customers(name, spell, n_customers=200, n_each=10, seed=0):
    """The label is a coin toss for each customer, whose age gives them away."""
    rng = np.random.default_rng(seed)
    owner = rng.permutation(np.arange(n_customers).repeat(n_each))
    columns = {"age": rng.random(n_customers)[owner], "spent": rng.random(len(owner))}
    return pd.DataFrame({name: list(map(spell, owner)), **columns, "y": rng.choice(["a", "b"], n_customers)[owner]})


@pytest.mark.parametrize(
    ("name", "spell"),
    [("customer_id", "C{}".format), ("PatientNo", int), ("who", "ACC-{:05}".format), ("客户编号", int), ("id", str)],
)
def test_a_repeating_identifier_is_no_predictor_and_is_the_group(saved, name, spell):
    found = figures("fit", saved(customers(name, spell)), *MEMORISING)
    assert [column["name"] for column in found["table"]["left_out"]] == [name]
    assert found["estimate"]["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert f"each {name!r} kept together" in found["estimate"]["method"]
    assert "only 200 independent" in found["estimate"]["interval_note"]


def test_the_default_tree_is_at_chance_on_new_customers(saved):
    found = figures("fit", saved(customers("customer_id", "C{}".format)))
    assert found["estimate"]["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert found["boosted"]["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert found["estimate"]["verdict"] != "better"


@pytest.mark.parametrize(
    ("name", "spell"),
    [("job", "title {}".format), ("region_id", int), ("customers", int), ("zip", "{:05}".format), ("call number", int)],
)
def test_a_column_that_describes_rows_is_no_group(name, spell):
    frame = customers(name, spell)
    table = make_table(frame.drop(columns="y"), frame.y)
    assert name in table.schema.names
    assert table.groups is None


def test_of_several_identifiers_the_customer_is_the_group_unless_another_is_named():
    X = customers("customer_id", int).assign(store_id=np.arange(2000) % 50)
    y = X.pop("y")
    assert len(set(make_table(X, y).groups)) == 200
    assert len(set(make_table(X, y, group="store_id").groups)) == 50
    assert make_table(X, y, group="store_id").schema.names == ("age", "spent")
    assert make_table(X, y, keep_identifiers=True).groups is None


@pytest.mark.parametrize("command", ["fit", "compare"])
@pytest.mark.parametrize("options", [(), ("--ignore", "site")])
def test_a_named_group_stays_together(saved, command, options):
    file = saved(customers("site", int, 150, 8))
    found = figures(command, file, "--learner", "cart", "--pruning", "none", "--group", "site", *options)
    assert (found.get("estimate") or found["results"][0])["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert [column["name"] for column in found["table"]["columns"]] == ["age", "spent"]


@pytest.mark.parametrize(
    "make", [tw.TreeClassifier, tw.ForestClassifier, tw.RuleClassifier, tw.IncrementalTreeClassifier, tw.CaseClassifier]
)
def test_the_group_is_no_predictor_of_any_estimator(make):
    X = customers("site", int, 20, 4)
    y = X.pop("y")
    estimator = make(group="site").fit(X, y)
    assert estimator.model_.schema.names == ("age", "spent")
    assert (estimator.predict(X) == estimator.predict(X.drop(columns="site"))).all()


def test_a_saved_model_remembers_its_group(saved, tmp_path):
    run("fit", saved(customers("site", int)), *MEMORISING, "--group", "site", "-o", tmp_path / "m.tw")
    new = customers("site", int, seed=1)
    grouped = figures("evaluate", tmp_path / "m.tw", saved(new))
    renamed = saved(new.rename(columns={"site": "shop"}))
    assert np.ptp(grouped["interval"]) > 2 * np.ptp(figures("evaluate", tmp_path / "m.tw", renamed)["interval"])
    assert figures("evaluate", tmp_path / "m.tw", renamed, "--group", "shop")["interval"] == pytest.approx(
        grouped["interval"]
    )


def test_a_forest_votes_out_of_bag_by_group(saved, tmp_path):
    file = saved(customers("customer_id", int, 100, 6))
    found = figures("fit", file, "--learner", "forest", "--n-estimators", 30, "-o", tmp_path / "m.tw")["estimate"]
    assert found["method"].startswith("out-of-bag")
    assert figures("evaluate", tmp_path / "m.tw", file)["accuracy"] == found["accuracy"] < 0.65


def test_rows_with_no_group_are_each_their_own():
    table = make_table({"g": ["a", None, "a", None, "NA"], "x": [1, 2, 3, 4, 5]}, list("ababa"), group="g")
    assert table.groups[0] == table.groups[2]
    assert len(set(table.groups)) == 4


def walk(name="date", times=None, seed=0):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2020-01-01", periods=900) if times is None else times
    frame = pd.DataFrame({name: times, "noise": rng.random(900), "y": rng.normal(size=900).cumsum()})
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (walk(), ()),
        (walk(seed=1), ("--learner", "forest", "--n-estimators", 20)),
        (walk("week", np.arange(900)), ()),
        (walk("step", np.arange(900)), ("--time", "step")),
    ],
)
def test_a_random_walk_is_scored_on_its_latest_rows(saved, frame, options):
    result = run("fit", saved(frame), *options)
    assert f"by holding out the latest 150 rows by {frame.columns[0]!r}" in result.out
    assert float(result.out.partition("R squared on later rows: ")[2].split()[0]) < 0.2
    assert "gives the answer away" not in result.err


def test_with_groups_too_every_latest_row_is_tested_on_earlier_rows_of_other_groups():
    frame = walk().assign(customer_id=np.arange(900) % 30)
    table = make_table(frame.drop(columns="y"), frame.y, time="date")
    folds = usual_folds(table)
    for train, test in folds:
        assert table.times[train > 0].max() < table.times[test > 0].min()
        assert not set(table.groups[train > 0]) & set(table.groups[test > 0])
    assert len(estimate(CART(pruning=None), table).rows) == pytest.approx(150, abs=3)


def test_compare_judges_every_learner_by_the_loss_that_was_named(saved):
    frame = pd.DataFrame({"x": np.arange(60), "y": np.random.default_rng(0).poisson(3, 60) + 0.5})
    found = figures("compare", saved(frame), "--learner", "cart:none,tree", "--loss", "absolute_error")
    assert [row["mean_loss"] for row in found["results"]] == pytest.approx([row["mae"] for row in found["results"]])


def test_time_is_followed_through_another_column(saved):
    frame = walk()
    frame["noise"] = frame.date.rank()
    found = figures("compare", saved(frame[["noise", "date", "y"]]), "--learner", "cart:none")
    assert "latest" in found["method"]
    assert found["results"][0]["r_squared"] < 0.2


@pytest.mark.parametrize(("name", "options"), [("birth_date", ()), ("date", ("--time", "false"))])
def test_a_date_that_is_not_the_time_leaves_the_folds_random(saved, name, options):
    assert figures("fit", saved(walk(name)), *options)["estimate"]["method"] == "5-fold cross-validation"


def test_a_date_that_does_not_matter_leaves_the_folds_random(saved):
    frame = walk().assign(y=lambda rows: rows.noise > 0.5)
    assert figures("fit", saved(frame))["estimate"]["method"] == "5-fold cross-validation"


def test_an_ignored_column_may_still_be_the_time(saved):
    found = figures("fit", saved(walk()), "--time", "date", "--ignore", "date")
    assert [column["name"] for column in found["table"]["columns"]] == ["noise"]
    assert "latest" in found["estimate"]["method"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group sight", "no column 'sight'"),
        ("--group site,age", "one column"),
        ("--group y --target y", "Neither the target"),
        ("--time site", "read as categories"),
        ("--positive c", "not among 'a', 'b'"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(saved, options, message):
    assert message in refusal("fit", saved(customers("site", "s{}".format, 8, 3)), *options.split())


@pytest.mark.parametrize("n_rows", [1000, 3000])
def test_oversampled_noise_is_at_chance_for_a_forest(saved, n_rows):
    rng = np.random.default_rng(n_rows)
    ranges = {"age": (18, 80), "region": (0, 4), "plan": (0, 3), "tenure": (0, 72)}
    frame = pd.DataFrame({name: rng.integers(*ends, n_rows) for name, ends in ranges.items()})
    frame["y"] = rng.random(n_rows) < 0.08
    frame = pd.concat([frame, frame[frame.y].sample(n_rows - 2 * frame.y.sum(), replace=True, random_state=0)])
    found = figures("fit", saved(frame), "--learner", "forest", "--n-estimators", 30, "--no-boosted")["estimate"]
    assert found["accuracy"] == pytest.approx(0.5, abs=0.08)
    assert "copies of a row kept together" in found["method"]


def test_a_table_of_counts_is_estimated_as_its_rows():
    X, y, counts = [["p"], ["p"], ["q"], ["q"]], np.array(list("abab")), np.array([400, 100, 150, 350])
    counted = estimate(CART(), make_table(X, y, sample_weight=counts)).performance
    expanded = estimate(CART(), make_table(np.repeat(X, counts, axis=0), y.repeat(counts))).performance
    assert counted.accuracy == expanded.accuracy == 0.75
    assert counted.interval == pytest.approx(expanded.interval)


@pytest.mark.parametrize("world", ["independent", "grouped", "oversampled", "time_ordered"])
def test_the_default_interval_covers_the_score_on_new_rows(world):
    setting = getattr(simulated_rows, world), DefaultTree(n_jobs=1), 400
    covered = pd.DataFrame([simulated_rows.covered(*setting, seed) for seed in range(20)])
    assert covered[["accuracy", "auc", "brier"]].to_numpy(float).mean() >= 0.9


def test_fit_shows_the_price_of_a_readable_tree(saved):
    frame = simulated_rows.independent(np.random.default_rng(0), 1500)[0]
    found = figures("fit", saved(frame), "--max-depth", 1)
    assert found["boosted"]["method"] == found["estimate"]["method"]
    assert found["boosted"]["auc"] > found["estimate"]["auc"] + 0.05
    small = saved(frame.head(300))
    assert "add --boosted" in run("fit", small).out
    assert "a large boosted model reaches accuracy" in run("fit", small, "--boosted").out


def test_a_target_that_drifts_is_held_out_by_time_even_if_the_model_ignores_the_date():
    def methods(drift):
        for seed in range(20):
            rng = np.random.default_rng(seed)
            X = pd.DataFrame({"x": rng.normal(size=600), "date": pd.date_range("2024-01-01", periods=600)})
            table = make_table(X, 3 * X.x + drift * np.linspace(-1, 1, 600) + rng.logistic(size=600) > 0)
            stump = CART(pruning=None, max_depth=1).learn(table)
            assert stump.used_columns == (0,)
            yield "latest" in usual_folds(table, model=stump).method

    assert sum(methods(drift=1.2)) >= 18
    assert sum(methods(drift=0)) <= 1
