"""The default boosted model beside LightGBM and FIGS, and the speed of plain boosting."""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, geometric_mean, markdown, one_hot, seconds
from tests.shared import FOLDER, MORE, shared_table

SCORING = [
    *("attrition", "caravan", "cells", "email", "health-cover"),
    *("lending-club", "mortgages", "smoke-ban", "telco-churn"),
]
REGRESSIONS = [
    *("ames", "check-times", "compactiv", "computers"),
    *("concrete", "diamonds", "doctor-visits", "medical-spending"),
]
MANY_CLASSES = [
    *("contraceptive", "dermatology", "election-panel", "hpc-jobs"),
    *("kr-vs-k", "movement-libras", "page-blocks", "tae"),
]
SET_ASIDE = {"cells", "lending-club", "telco-churn", "diamonds", "election-panel", "page-blocks", "tae"}


def folds_of(name):
    """Masks of the test rows, as the reference results have them."""
    n_rows = len(shared_table(name)[1])
    folds = np.empty(n_rows, int)
    folds[np.random.default_rng(0).permutation(n_rows)] = np.arange(n_rows) % 5
    return [folds == number for number in range(5)]


def ours(name, **settings):
    return (tw.BoostedRegressor if MORE[name]["task"] == "regression" else tw.BoostedClassifier)(**settings)


def score(model, X, y):
    return (
        roc_auc_score(y, model.predict_proba(X)[:, 1]) if hasattr(model, "classes_") else r2_score(y, model.predict(X))
    )


@benchmark("The default boosted model")
def boosted_default():
    """The default `BoostedClassifier` and `BoostedRegressor` beside LightGBM 4.7. Scores (AUC or R squared) and leaves
    are means over the five folds of the reference results. On each table, LightGBM has the better of two settings: its
    defaults, or 200 slow steps of 8 leaves. The tables marked * were not used to choose our constants.
    """
    reference = pd.read_csv(FOLDER / "reference/more.csv")
    reference = reference[reference["learner"].str.startswith("LightGBM")]
    reference = reference.assign(score=reference["auc"].fillna(reference["r2"])).sort_values("score")
    rows = []
    for title, names in (("AUC", SCORING), ("R squared", REGRESSIONS)):
        results = {}
        for name in names:
            X, y = shared_table(name)
            fits = [(ours(name).fit(X[~test], y[~test]), test) for test in folds_of(name)]
            found = np.mean([(score(fit, X[test], y[test]), fit.model_.n_leaves) for fit, test in fits], axis=0)
            results[name] = (*found, *reference[reference["table"] == name].iloc[-1][["score", "leaves"]])
        lines = {name + "*" * (name in SET_ASIDE): [result] for name, result in results.items()}
        lines[f"**Mean {title}**"] = list(results.values())
        lines[f"**Mean {title}, of those marked**"] = [results[name] for name in names if name in SET_ASIDE]
        for label, figures in lines.items():
            own, leaves, peer, peer_leaves = np.array(figures).T
            sizes = [f"{geometric_mean(each):,.0f}" for each in (leaves, peer_leaves)]
            rows.append([label, f"{own.mean():.4f}", f"{peer.mean():.4f}", f"{(own - peer).mean():+.4f}", *sizes])
    return markdown(["Table", "Ours", "LightGBM", "Difference", "Our leaves", "Its leaves"], rows)


@benchmark("Many classes")
def boosted_classes():
    """The log loss of the default `BoostedClassifier` on tables of three or more classes, measured as above. Lower is
    better. Each of our leaves holds a term for every class, and each of LightGBM's holds one term.
    """
    reference = pd.read_csv(FOLDER / "reference/more.csv").sort_values("log_loss")
    reference = reference[reference["learner"].str.startswith("LightGBM")]
    rows, differences = [], []
    for name in MANY_CLASSES:
        (X, y), found = shared_table(name), []
        for test in folds_of(name):
            fit = ours(name).fit(X[~test], y[~test])
            found.append((log_loss(y[test], fit.predict_proba(X[test]), labels=fit.classes_), fit.model_.n_leaves))
        own, leaves = np.mean(found, axis=0)
        peer, peer_leaves = reference[reference["table"] == name].iloc[0][["log_loss", "leaves"]]
        differences.append(own - peer)
        figures = f"{own:.3f}", f"{peer:.3f}", f"{own - peer:+.3f}", f"{leaves:,.0f}", f"{peer_leaves:,.0f}"
        rows.append([name + "*" * (name in SET_ASIDE), y.nunique(), *figures])
    rows.append(["**Mean**", "", "", "", f"**{np.mean(differences):+.3f}**", "", ""])
    return markdown(["Table", "Classes", "Ours", "LightGBM", "Difference", "Our leaves", "Its leaves"], rows)


@benchmark("Time to choose the size")
def boosted_default_time():
    """The whole default `fit` on every core, timed once after a warm-up, on generated tables of 30 columns. The log
    loss is that of 25,000 other rows. Plain boosting is `n_estimators=100`, which has 3,100 leaves.
    """
    for n_estimators in (None, 5):
        tw.BoostedClassifier(n_estimators=n_estimators).fit(*continuous_table(500))
    rows = []
    for n_rows in (10_000, 100_000, 1_000_000):
        X, y = continuous_table(n_rows + 25_000)
        started = time.perf_counter()
        small = tw.BoostedClassifier().fit(X[:n_rows], y[:n_rows])
        taken, plain = time.perf_counter() - started, tw.BoostedClassifier(n_estimators=100).fit(X[:n_rows], y[:n_rows])
        losses = [f"{log_loss(y[n_rows:], fit.predict_proba(X[n_rows:])):.4f}" for fit in (small, plain)]
        rows.append([f"{n_rows:,}", duration(taken), f"{small.model_.n_leaves:,}", *losses])
    return markdown(["Rows", "Time", "Leaves", "Log loss", "Log loss of plain boosting"], rows)


def figs_leaves(node):
    return 1 if node.left is None else figs_leaves(node.left) + figs_leaves(node.right)


def within_leaves(name, X, y, most_leaves):
    budget = 2 * most_leaves - 1 - most_leaves // 3
    while (excess := (fit := ours(name, max_nodes=budget).fit(X, y)).model_.n_leaves - most_leaves) > 0:
        budget -= 2 * excess
    return fit


def beside_figs(name, n_splits):
    """Our score and its, and our leaves and its."""
    from imodels import FIGSClassifier, FIGSRegressor

    X, y = shared_table(name)
    numbers, test = one_hot(X.fillna(X.median(numeric_only=True))), folds_of(name)[0]
    train = np.random.default_rng(0).permutation(np.flatnonzero(~test))[:5000]
    y = np.unique(y, return_inverse=True)[1] if name in SCORING else y.to_numpy(float)
    figs = (FIGSClassifier if name in SCORING else FIGSRegressor)(max_rules=n_splits, random_state=0)
    n_leaves = sum(map(figs_leaves, figs.fit(numbers[train], y[train]).trees_))
    fit = within_leaves(name, X.iloc[train], y[train], n_leaves)
    return score(fit, X[test], y[test]), score(figs, numbers[test], y[test]), fit.model_.n_leaves, n_leaves


@benchmark("Small sums beside FIGS")
def boosted_figs():
    """Mean AUC on the nine two-class tables and mean R squared on the eight regressions, on the first reference fold,
    with at most 5,000 training rows. FIGS (`imodels` 3.0) is allowed 12 splits (its default) or 40. It is given one-hot
    columns, with medians in place of missing numbers. Our `max_nodes` is lowered until we have no more leaves than it.
    """
    rows = []
    for title, names in (("AUC", SCORING), ("R squared", REGRESSIONS)):
        for n_splits in (12, 40):
            own, other, leaves, other_leaves = np.array([beside_figs(name, n_splits) for name in names]).T
            sizes = [f"{geometric_mean(each):.1f}" for each in (leaves, other_leaves)]
            wins = f"{(own > other).sum()} of {len(names)}"
            rows.append([f"{title}, {n_splits} splits", f"{own.mean():.4f}", f"{other.mean():.4f}", *sizes, wins])
    return markdown(["Measure", "Ours", "FIGS", "Our leaves", "Its leaves", "Tables won"], rows)


def speed_tables():
    """Each with 80% of its rows to fit and 20% to test."""
    for n_classes in (2, 3):
        X, y = continuous_table(125_000, 30, n_classes)
        yield f"100,000 x 30, {n_classes} classes", X[:100_000], y[:100_000], X[100_000:], y[100_000:]
    for name in ("adult", "diamonds"):
        X, y = shared_table(name)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        y = y.to_numpy(float) if name == "diamonds" else np.unique(y, return_inverse=True)[1]
        test = folds_of(name)[0]
        yield name, X[~test], y[~test], X[test], y[test]


def plain_learners(regression):
    import lightgbm
    import xgboost
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    own = tw.BoostedRegressor if regression else tw.BoostedClassifier
    equal = {"learning_rate": 0.1, "max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    return {
        "Ours": own(n_estimators=100),
        "Ours, subsample=1": own(n_estimators=100, subsample=1),
        "LightGBM": (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1),
        f"XGBoost {xgboost.__version__}": (xgboost.XGBRegressor if regression else xgboost.XGBClassifier)(
            n_estimators=100, enable_categorical=True, **equal
        ),
        "scikit-learn": (HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier)(
            early_stopping=False
        ),
    }


@benchmark("Plain boosting")
def boosted_speed():
    """The time of the whole `fit`, for 100 rounds of 31 leaves at a learning rate of 0.1, on every core. The figure in
    brackets is the log loss (for diamonds, R squared) on a held-out fifth of the rows. Other settings are each
    library's defaults, under which we search for splits on a sample of the rows and the others search all of them.
    The ratios say how many times as fast we are as the fastest other library.
    """
    rows, ratios = [], []
    for title, X, y, new, truth in speed_tables():
        learners, times, cells = plain_learners(title == "diamonds"), [], []
        for learner in learners.values():
            times.append(seconds(partial(learner.fit, X, y), budget=1.0))
            quality = score(learner, new, truth) if title == "diamonds" else log_loss(truth, learner.predict_proba(new))
            cells.append(f"{duration(times[-1])} ({quality:.4f})")
        ratios.append([min(times[2:]) / own for own in times[:2]])
        rows.append([title, *cells, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    means = [f"**{geometric_mean(each):.2f}**" for each in zip(*ratios, strict=True)]
    rows.append(["**Geometric mean**", *[""] * len(learners), *means])
    return markdown(["Table", *learners, "Ratio", "Ratio, subsample=1"], rows)
