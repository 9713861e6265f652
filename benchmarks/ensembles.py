"""Shrinking."""

import time
from functools import cache

import numpy as np

import treewright as tw
from benchmarks.boosting import SCORING
from benchmarks.harness import benchmark, continuous_table, duration, markdown, one_hot
from tests.shared import INDEX, shared_table

NINE = ["kr-vs-kp", "splice", "spambase", "sick", "nursery", "magic", "letter", "adult", "bank-marketing"]
# The defaults were not tuned on these seeds' rows or forests.
SEED = 7


@cache
def split(name, seed):
    """X and y for training, then for testing: 60% and 40%."""
    X, y = shared_table(name)
    X, y = one_hot(X), y.to_numpy(str if INDEX[name]["task"] == "classification" else float)
    training, test = np.split(np.random.default_rng(seed).permutation(len(y)), [int(0.6 * len(y))])
    return X[training], y[training], X[test], y[test]


def fitted(X, y, seed, n_trees=200, **options):
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    make = RandomForestRegressor if y.dtype.kind == "f" else RandomForestClassifier
    return make(n_trees, random_state=seed, n_jobs=-1, **options).fit(X, y)


def points(model, X, y):
    """Accuracy or R squared, in hundredths."""
    answers = model.predict(X)
    return 100 * (1 - np.mean((answers - y) ** 2) / y.var() if y.dtype.kind == "f" else np.mean(answers == y))


def timed(call):
    started = time.perf_counter()
    return call(), time.perf_counter() - started


@benchmark("Shrinking: time")
def shrinking_time():
    """The time to shrink a 200-tree scikit-learn forest to a tenth of its nodes, to a hundredth, and with default
    settings. It includes importing the forest, and is a multiple of the time that scikit-learn took to fit it. Both may
    use every core. Each is timed once, after a warm-up on a small table."""
    X, y = continuous_table(500)
    tw.shrink(fitted(X, y, SEED, 10), X, y, max_loss=0.1)
    rows = []
    for name in NINE:
        X, y = split(name, SEED)[:2]
        forest, fit = timed(lambda: fitted(X, y, SEED))  # noqa: B023
        n_nodes = sum(tree.tree_.node_count for tree in forest)
        sizes = n_nodes // 10, n_nodes // 100, None
        times = [timed(lambda: tw.shrink(forest, X, y, size))[1] for size in sizes]  # noqa: B023
        rows.append([name, duration(fit), *(f"{one / fit:.2f}" for one in times)])
    return markdown(["Table", "scikit-learn's fit", "A tenth", "A hundredth", "Default loss"], rows)


def _shrinking_rows(names):
    rows, losses = [], []
    for name in names:
        X, y, *test = split(name, SEED)
        forest = tw.from_sklearn(fitted(X, y, SEED))
        before, found = points(forest, *test), []
        for size in (forest.n_nodes // 10, forest.n_nodes // 100):
            direct = [
                fitted(X, y, SEED, n, max_leaf_nodes=(size // n + 1) // 2) for n in (3, 10, 30, 100) if size >= 3 * n
            ]
            found += [
                before - points(tw.shrink(forest, X, y, size), *test),
                before - max(points(one, *test) for one in direct),
            ]
        default = tw.shrink(forest, X, y)
        losses.append([*found, before - points(default, *test)])
        shown = [f"{loss:.2f}" for loss in losses[-1]]
        rows.append([name, f"{forest.n_nodes:,}", f"{before:.2f}", *shown, f"{forest.n_nodes / default.n_nodes:,.0f}"])
    rows.append(
        ["Mean, a gain counted as 0", "", "", *(f"**{loss:.2f}**" for loss in np.maximum(losses, 0).mean(0)), ""]
    )
    header = ["Table", "Nodes", "Score", "A tenth", "Direct", "A hundredth", "Direct", "Default loss", "Times smaller"]
    return markdown(header, rows)


@benchmark("Shrinking: accuracy")
def shrinking_accuracy():
    """The percentage points of test accuracy that a 200-tree scikit-learn forest loses when it is shrunk on its
    training rows: to a tenth of its nodes, to a hundredth, and with default settings. A negative loss is a gain.
    "Direct" is the loss of a scikit-learn forest grown to the same size. It is the best on the test rows of 3, 10, 30
    and 100 trees, which favours it. Categories are one-hot encoded, and 40% of the rows are held out for testing. Our
    constants were chosen on other splits of these tables."""
    return _shrinking_rows(NINE)


@benchmark("Shrinking: other tables")
def shrinking_other_tables():
    """The same measurement on six smaller tables, and then on three regressions, where a point is 0.01 of R squared.
    Our constants were chosen on other splits of these tables, except hypothyroid and mushroom. On the smallest tables,
    one test row is worth 0.4 points."""
    classes = _shrinking_rows(["segment", "hypothyroid", "car", "soybean", "credit-g", "mushroom"])
    return f"{classes}\n\n{_shrinking_rows(['abalone', 'wine-quality', 'autoMpg'])}"


@benchmark("Shrinking: boosted models")
def shrinking_boosted():
    """XGBoost and LightGBM classifiers with default settings are shrunk on their training rows, also with default
    settings. A third of each table is held out for testing, and a negative loss is a gain. Our constants were chosen on
    other splits of these tables; lending-club and telco-churn influenced only the minimum size of 15 nodes."""
    from lightgbm import LGBMClassifier
    from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
    from xgboost import XGBClassifier

    rows, found = [], []
    for name in SCORING:
        X, y = shared_table(name)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")).set_axis(
            [f"x{at}" for at in range(X.shape[1])], axis=1
        )
        y, test = (
            (y == y.value_counts().idxmin()).to_numpy(int),
            np.random.default_rng(SEED).permutation(len(y)) % 3 == 0,
        )
        for source in (XGBClassifier(enable_categorical=True, n_jobs=1), LGBMClassifier(verbose=-1, n_jobs=1)):
            model = tw.import_model(source.fit(X[~test], y[~test]))
            small = tw.shrink(model, X[~test], y[~test])
            before, after = (one.predict_proba(X[test])[:, 1] for one in (model, small))
            lost = [
                score(y[test], before) - score(y[test], after) for score in (roc_auc_score, average_precision_score)
            ]
            lost.append(log_loss(y[test], after) - log_loss(y[test], before))
            found.append([np.log(model.n_nodes / small.n_nodes), *lost])
            sizes = f"{model.n_nodes:,}", f"{small.n_nodes:,}", f"{model.n_nodes / small.n_nodes:.0f}"
            rows.append([name, type(source).__name__.removesuffix("Classifier"), *sizes, *(f"{x:.4f}" for x in lost)])
    ratio, *means = np.mean(found, axis=0)
    rows.append(["Mean, geometric for sizes", "", "", "", f"**{np.exp(ratio):.0f}**", *(f"**{x:.4f}**" for x in means)])
    header = [
        "Table",
        "Model",
        "Nodes",
        "After",
        "Times smaller",
        "AUC lost",
        "Average precision lost",
        "Log loss added",
    ]
    return markdown(header, rows)
