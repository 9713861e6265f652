"""SHAP values and reason codes, against XGBoost, LightGBM, shap and Woodelf."""

import contextlib
import io
import time
import tracemalloc
from importlib.metadata import version

import numpy as np
import pandas as pd

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds

N_ROWS = 10_000


def versions(*packages):
    return "Timed with " + ", ".join(f"{package} {version(package)}" for package in packages) + "."


def by_woodelf(booster, frame):
    from woodelf import WoodelfExplainer

    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        return WoodelfExplainer(booster).shap_values(frame)


def timed(call):
    """For calls that take seconds, and have nothing to warm up."""
    started = time.perf_counter()
    return call(), time.perf_counter() - started


@benchmark("SHAP values of boosted models")
def shap_boosted():
    """Each library fits its default 100 trees on 100,000 generated rows of 30 numbers and two classes. The times are
    for one call that explains 10,000 rows on every core. treewright starts from the library's own object, so its time
    includes the import. `shap` hands these models to their own libraries, so it takes as long as they do. "One row" is
    treewright's time for a model that has already been imported and explained."""
    import lightgbm
    import shap
    import xgboost

    X, y = continuous_table(100_000)
    X = pd.DataFrame(X.astype(np.float32), columns=[f"x{index}" for index in range(30)])
    rows, lines = X[:N_ROWS], []
    by_xgboost, by_lightgbm = xgboost.XGBClassifier().fit(X, y), lightgbm.LGBMClassifier(verbose=-1).fit(X, y)
    for name, peer, own in [
        ("XGBoost", by_xgboost, lambda: by_xgboost.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True)),
        ("LightGBM", by_lightgbm, lambda: by_lightgbm.predict(rows, pred_contrib=True)),
    ]:
        peers = [
            seconds(own, 2),
            timed(lambda peer=peer: shap.TreeExplainer(peer).shap_values(rows))[1],
            seconds(lambda peer=peer: by_woodelf(peer, rows), 1),
        ]
        ours = seconds(lambda peer=peer: tw.shap_values(peer, rows))
        model, row = tw.import_model(peer), rows[:1].to_numpy()
        one = seconds(lambda model=model, row=row: tw.shap_values(model, row), 50)
        error = np.abs(tw.shap_values(model, rows).values - own()[:, :-1]).max()
        times = map(duration, (*peers, ours))
        lines.append([name, f"{model.n_nodes:,}", *times, f"{min(peers) / ours:.1f}", duration(one), f"{error:.0e}"])
    header = ["Model", "Nodes", "Its library", "shap", "Woodelf", "treewright", "Times as fast", "One row", "Differ by"]
    return markdown(header, lines) + "\n\n" + versions("xgboost-cpu", "lightgbm", "shap", "woodelf-explainer")


@benchmark("SHAP values of forests")
def shap_forests():
    """A scikit-learn random forest of 50 full-depth trees is fitted on 5,000 generated rows of 30 numbers. The times
    are for one call that explains 200 rows, starting from scikit-learn's object. `shap` uses one core, and treewright
    uses every core."""
    import shap
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    lines = []
    for name, n_classes in [("2 classes", 2), ("10 classes", 10), ("regression", 0)]:
        X, y = continuous_table(5_000, n_classes=n_classes)
        learner = RandomForestClassifier if n_classes else RandomForestRegressor
        peer, rows = learner(50, max_features="sqrt", random_state=0, n_jobs=-1).fit(X, y), X[:200]
        expected, theirs = timed(lambda peer=peer, rows=rows: shap.TreeExplainer(peer).shap_values(rows))
        ours = seconds(lambda peer=peer, rows=rows: tw.shap_values(peer, rows), 2)
        error = np.abs(tw.shap_values(peer, rows).values - (expected[..., 1] if n_classes == 2 else expected)).max()
        n_nodes = sum(tree.tree_.node_count for tree in peer.estimators_)
        lines.append([name, f"{n_nodes:,}", duration(theirs), duration(ours), f"{theirs / ours:.0f}", f"{error:.0e}"])
    header = ["Forest", "Nodes", "shap", "treewright", "Times as fast", "Differ by"]
    return markdown(header, lines) + "\n\n" + versions("shap", "scikit-learn")


@benchmark("SHAP values and reasons for many rows")
def shap_memory():
    """A tree of 32 leaves is explained on a pandas frame of 30 generated numbers. Further memory is the peak that
    `tracemalloc` records during `shap_values`, not counting the result."""
    X, y = continuous_table(10_000)
    tree, lines = tw.CARTClassifier(pruning=None, max_leaf_nodes=32).fit(pd.DataFrame(X).add_prefix("c"), y), []
    for n_rows in (10_000, 100_000, 1_000_000):
        rows = pd.DataFrame(np.tile(X, (n_rows // len(X), 1))).add_prefix("c")
        times = [seconds(lambda call=call, rows=rows: call(tree, rows), 2) for call in (tw.shap_values, tw.reasons)]
        tracemalloc.start()
        size = tw.shap_values(tree, rows).values.nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        lines.append([f"{n_rows:,}", *map(duration, times), f"{size / 1e6:.1f} MB", f"{(peak - size) / 1e6:.1f} MB"])
    return markdown(["Rows", "`shap_values`", "`reasons`", "Result", "Further memory"], lines)
