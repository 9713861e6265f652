import warnings

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tests.cli.running import run
from tests.shared import INDEX, needs_shared, shared_table
from treewright.data.make_table import make_table
from treewright.evaluation.leakage import leak_notes

RNG = np.random.default_rng(0)
LEFT, NOISE, AMOUNT = RNG.random(600) < 0.15, RNG.random(600), RNG.lognormal(size=600)
LABELS, DATES = np.where(LEFT, "left", "stayed"), pd.Series(pd.date_range("2024-01-01", periods=600))


@pytest.mark.parametrize(
    ("cells", "y", "reason"),
    [
        (DATES.where(LEFT), LABELS, "filled only where 'y' is 'left'"),
        (DATES.where(LEFT & (NOISE < 0.7)), LABELS, "filled only where 'y' is 'left'"),
        (pd.Series(NOISE).where(~LEFT), LABELS, "only where"),
        (np.where(LEFT, np.where(NOISE < 0.5, "moved", "price"), "active"), LABELS, "by itself"),
        (LEFT * AMOUNT, LABELS, "by itself"),
        ((AMOUNT * 1.2).round(2), AMOUNT, "by itself"),
    ],
)
def test_a_column_that_gives_the_answer_away_is_named(cells, y, reason):
    [text] = leak_notes(make_table(pd.DataFrame({"age": NOISE, "late": cells}), y))
    assert text.startswith("Column 'late' gives the answer away")
    assert reason in text


@pytest.mark.parametrize(
    "cells",
    [LEFT * 2 + RNG.normal(size=600), DATES.where(np.where(LEFT, 0.9, 0.1) > NOISE), np.arange(600).astype(str)],
)
def test_a_strong_predictor_or_a_row_name_is_not(cells):
    assert leak_notes(make_table(pd.DataFrame({"x": cells}), LABELS)) == []


def test_every_front_raises_the_note(tmp_path):
    X = pd.DataFrame({"age": NOISE, "cancel_date": DATES.where(LEFT)})
    X.assign(y=LABELS).to_csv(tmp_path / "rows.csv", index=False)
    assert "'cancel_date' gives the answer away" in run("fit", tmp_path / "rows.csv").err
    assert "'cancel_date' gives the answer away" in run("compare", tmp_path / "rows.csv", "--learner", "tree").err
    for learner in (tw.TreeClassifier(), tw.ForestClassifier(n_estimators=5), tw.BoostedClassifier(n_estimators=5)):
        with pytest.warns(tw.Note, match="'cancel_date' gives the answer away"):
            model = learner.fit(X[:300], LABELS[:300])
    with pytest.warns(tw.Note, match="'cancel_date' gives the answer away"):
        tw.evaluate(model, X[300:], LABELS[300:])


@needs_shared
def test_clean_tables_seldom_get_the_note():
    raised = []
    for name, entry in INDEX.items():
        with warnings.catch_warnings(action="ignore"):
            table = make_table(*shared_table(name), task=entry["task"])
        halves = np.random.default_rng(1).random((3, len(table))) < 0.5
        raised += [bool(leak_notes(table.take(half))) for half in halves]
    assert np.mean(raised) < 0.05
