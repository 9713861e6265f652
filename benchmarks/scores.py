"""How quickly rows are scored, and whether the intervals and notes can be trusted."""

import json
import warnings

import numpy as np

from benchmarks import simulated_rows
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds


def their_scores(model, X, y):
    from sklearn import calibration, metrics

    chances = model.predict_proba(X)[:, 1]
    answers = (chances > 0.5).astype(int)
    return (
        metrics.accuracy_score(y, answers),
        metrics.confusion_matrix(y, answers),
        metrics.roc_auc_score(y, chances),
        metrics.average_precision_score(y, chances),
        metrics.log_loss(y, chances),
        metrics.brier_score_loss(y, chances),
        calibration.calibration_curve(y, chances, n_bins=10, strategy="quantile"),
    )


@benchmark("Scoring a million rows")
def scoring():
    """`evaluate(model, X, y).to_dict()` is timed on a million generated rows of ten columns. It is compared with the
    same model's `predict_proba` followed by scikit-learn's functions for accuracy, the confusion matrix, AUC, average
    precision, log loss, the Brier score and calibration. treewright also computes intervals and lift, and checks for
    training rows, copies and leaking columns. A ratio is treewright's time over scikit-learn's, and the last one leaves
    prediction out of both."""
    import treewright as tw

    X, y = continuous_table(1_020_000, 10)
    train, X, y = (X[:20_000], y[:20_000]), X[20_000:], y[20_000:]
    rows = []
    for name, estimator in (
        ("tree of 32 leaves", tw.CARTClassifier(pruning=None, max_leaf_nodes=32)),
        ("forest of 10 trees, depth 8", tw.ForestClassifier(n_estimators=10, max_depth=8)),
    ):
        model = estimator.fit(*train).model_
        answering = seconds(lambda model=model: model.predict_proba(X))
        ours = seconds(lambda model=model: tw.evaluate(model, X, y, positive=1).to_dict())
        theirs = seconds(lambda model=model: their_scores(model, X, y))
        alone = (ours - answering) / (theirs - answering)
        rows.append(
            [name, duration(ours), duration(theirs), f"{ours / theirs:.2f}", duration(answering), f"{alone:.2f}"]
        )
    return markdown(["Model", "treewright", "scikit-learn", "Ratio", "Prediction", "Ratio without it"], rows)


@benchmark("Coverage of the 95% intervals")
def coverage():
    """Each figure is the share of 100 simulated tables for which the interval that `fit` prints, with default settings,
    contains the fitted model's true score. The true score is measured on 10,000 or more new rows.
    `benchmarks/simulated_rows.py` describes the tables. Each share has a standard error of 2 or 3 points."""
    import pandas as pd

    from treewright.evaluation.wording import SCORES
    from treewright.learners.catalogue import learner_class

    worlds = "independent", "grouped", "oversampled", "time_ordered", "rare_class"
    cases = [("tree", world, 600, "classification") for world in worlds]
    cases += [("tree", world, 600, "regression") for world in ("independent", "time_ordered")]
    cases += [("forest", "independent", 300, "classification")]
    names = ("accuracy", "auc", "average_precision", "top_lift", "log_loss", "brier", "r_squared", "rmse", "mae")
    rows = []
    for learner, world, n_rows, task in cases:
        setting = getattr(simulated_rows, world), learner_class(learner)(n_jobs=1), n_rows
        found = pd.DataFrame([simulated_rows.covered(*setting, seed, task) for seed in range(100)]).astype(float).mean()
        shares = [f"{found[name]:.0%}" if name in found else "" for name in names]
        rows.append([f"{world.replace('_', ' ')}, {n_rows:,} rows, {learner}", *shares])
    return markdown(["rows", *(SCORES[name][0] for name in names)], rows)


@benchmark("False alarms of the give-away note")
def give_away():
    """treewright writes a note when one column gives the answer away, which suggests target leakage. This counts such
    notes on every public table, taken whole and as ten random halves, with every column examined. None of the tables is
    known to leak."""
    from tests.shared import FOLDER
    from treewright.data.make_table import table_from_file
    from treewright.evaluation.leakage import leak_notes

    raised, n_splits = {}, 0
    for folder in (FOLDER / "data", FOLDER / "data" / "more"):
        for name, entry in json.loads((folder / "index.json").read_text()).items():
            with warnings.catch_warnings(action="ignore"):
                table = table_from_file(folder / entry["file"], entry["target"], task=entry["task"])
            halves = np.random.default_rng(0).random((10, len(table))) < 0.5
            found = [leak_notes(part) for part in (table, *map(table.take, halves))]
            n_splits += len(found)
            if any(found):
                raised[name] = sum(map(bool, found)), next(filter(None, found))[0].split("'")[1]
    total = sum(count for count, _ in raised.values())
    rows = [[name, count, column] for name, (count, column) in raised.items()]
    return f"A note was raised on {total} of {n_splits} splits.\n\n{markdown(['table', 'splits', 'column'], rows)}"
