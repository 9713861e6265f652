"""How often a drift note is false or missing, and what the check costs."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds
from treewright.model.provenance import UNKNOWN

_FACTORS = (1000, 100, 12, 2.54, 1 / 2.54, 1 / 12, 1 / 100, 1 / 1000)
_MOST_ROWS, _SPLITS = 6000, 5


def _tables():
    """Each shared table of 100 rows or more, cut to a size that fits quickly."""
    from tests.shared import FOLDER

    for folder in (FOLDER / "data", FOLDER / "data" / "more"):
        for entry in json.loads((folder / "index.json").read_text()).values():
            text = entry["categorical"] + [entry["target"]] * (entry["task"] == "classification")
            frame = pd.read_csv(
                folder / entry["file"], dtype=dict.fromkeys(text, "str"), keep_default_na=False, na_values=[""]
            )
            if len(frame) >= 100:
                yield frame.sample(min(len(frame), _MOST_ROWS), random_state=0), entry["target"], entry["task"]


def _notes(model, X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(X)
    return [str(each.message) for each in caught]


def _plants(model, X):
    """Each kind of break, with the column and its broken values."""
    for index in model.used_columns:
        name, column = model.schema.names[index], model.schema.columns[index]
        yield "emptied", name, np.nan
        if column.categories:
            values = X[name].astype(object)
            yield "commonest category renamed", name, values.replace(values.mode()[0], "renamed")
            yield "rarest category renamed", name, values.replace(values.value_counts().index[-1], "renamed")
        elif column.kind == "number" and (values := pd.to_numeric(X[name])).any():
            for factor in _FACTORS:
                yield f"units changed {max(factor, 1 / factor):g} times", name, values * factor


@benchmark("Notes on drift")
def drift_notes():
    """This counts false alarms and missed faults. Each public table of 100 rows or more, cut to at most 6,000, is split
    at random five times. A CART tree of 12 leaves is fitted on 70% and predicts the other 30%, from which the small
    batches are also drawn. On the first split, each tested column is then corrupted in turn. Changes of units both
    multiply and divide. A fault counts as caught if a note names its column, and for a renamed category the note on
    unseen categories counts."""
    tallies = {}

    def tally(case, noted):
        tallies.setdefault(case, []).append(noted)

    for frame, target, task in _tables():
        learner = tw.CARTClassifier if task == "classification" else tw.CARTRegressor
        for seed in range(_SPLITS):
            old = frame.sample(frac=0.7, random_state=seed)
            new = frame.drop(old.index).drop(columns=target)
            model = learner(pruning=None, max_leaf_nodes=12).fit(old.drop(columns=target), old[target]).model_
            for case, rows in (("clean split", new), ("clean batch of 20 rows", new.sample(20, random_state=seed))):
                tally(case, any("drifted" in text for text in _notes(model, rows)))
            for case, name, values in _plants(model, new) if seed == 0 else ():
                tally(case, any(repr(name) in text for text in _notes(model, new.assign(**{name: values}))))
    rows = [[case, f"{len(noted):,}", f"{sum(noted):,}", f"{np.mean(noted):.1%}"] for case, noted in tallies.items()]
    return markdown(["Rows", "Trials", "Noted", "Share"], sorted(rows))


@benchmark("The cost of the drift check")
def drift_cost():
    """The whole `predict` call is timed with and without the model's record of its training columns. Without that
    record nothing is checked. The rows are generated and have 30 columns. The tree has 16 leaves, and the forest has 30
    trees of depth 8."""
    X, y = continuous_table(1_010_000)
    names = [f"c{column}" for column in range(X.shape[1])]
    old = pd.DataFrame(X[:10_000], columns=names), y[:10_000]
    tree = tw.CARTClassifier(pruning=None, max_leaf_nodes=16).fit(*old).model_
    forest = tw.ForestClassifier(n_estimators=30, max_depth=8, random_state=0).fit(*old).model_
    rows = []
    for label, model in (("tree", tree), ("forest", forest)):
        bare = replace(model, provenance=UNKNOWN)
        for n_rows in (10, 100, 1000, 10_000, 100_000, 1_000_000):
            array, cells = X[10_000:][:n_rows], []
            for new in (array, pd.DataFrame(array, columns=names)):
                repeats = max(3, min(200, 500_000 // n_rows))
                checked, plain = (seconds(lambda m=m, new=new: m.predict(new), repeats) for m in (model, bare))
                cells += [duration(plain), f"{checked / plain - 1:+.0%}"]
            rows.append([label, f"{n_rows:,}", *cells])
    return markdown(["Model", "Rows", "Array, unchecked", "Check adds", "Frame, unchecked", "Check adds"], rows)
