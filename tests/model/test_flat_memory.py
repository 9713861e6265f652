"""A server may see a new category in every row, and must keep nothing for it."""

import gc
import sys
import warnings

import pytest

import treewright as tw


@pytest.mark.parametrize(
    "kind", [tw.CARTClassifier, tw.IncrementalTreeClassifier, tw.RuleClassifier, tw.CaseClassifier]
)
def test_unseen_categories_leave_nothing_behind(kind, monkeypatch):
    monkeypatch.setattr("treewright._runtime.errors._MOST_REMEMBERED", 10)
    estimator, n_notes = kind().fit({"colour": ["red", "blue"] * 20}, ["a", "b"] * 20), [0]

    def objects_after(rows):
        for row in rows:
            estimator.predict_one({"colour": f"shade {row}"})
        gc.collect()
        return sys.getallocatedblocks()

    def count(*_):
        n_notes[0] += 1

    with warnings.catch_warnings(action="default"):
        warnings.showwarning = count
        before = objects_after(range(1000))
        assert objects_after(range(1000, 2000)) - before < 1000
    assert n_notes == [2000]
