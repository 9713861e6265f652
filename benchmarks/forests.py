"""Forests: fitting, predicting and accuracy, beside scikit-learn, oneDAL, YDF and ONNX Runtime."""

import math
import os
from collections import defaultdict
from functools import partial
from timeit import timeit

import numpy as np

import treewright as tw
from benchmarks.harness import (
    benchmark,
    continuous_table,
    duration,
    markdown,
    one_hot,
    seconds,
    seconds_in_turn,
)
from tests.shared import INDEX, shared_table

THREADS = os.cpu_count()


def speed_tables():
    """Each as (name, raw X, raw y, one-hot X, integer y)."""
    for name in ("adult", "bank-marketing", "letter", "magic"):
        X, y = shared_table(name)
        yield name, X, y, one_hot(X), y.factorize(sort=True)[0]
    X, y = continuous_table(100_000)
    yield "100,000 x 30", X, y, X.astype(np.float32), y


def fit_ydf(X, y, n_trees):
    import pandas as pd
    import ydf

    regression = y.dtype.kind == "f"
    frame = pd.DataFrame(X).rename(columns=str).assign(label=y)
    frame = frame.astype({name: object for name in frame if frame[name].dtype == "str"}).fillna("")
    learner = ydf.RandomForestLearner(
        label="label",
        task=ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
        num_trees=n_trees,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=X.shape[1] if regression else int(math.sqrt(X.shape[1])),
        compute_oob_performances=False,
        num_threads=THREADS,
    )
    return lambda: learner.train(frame, verbose=0)


# Rows, columns, classes (none for a regression) and trees.
GENERATED = (
    (100_000, 30, 2, 20),
    (100_000, 30, 6, 20),
    (100_000, 30, 26, 10),
    (300_000, 8, 2, 20),
    (30_000, 12, 6, 50),
    (10_000, 200, 2, 50),
    (30_000, 20, 0, 10),
    (3_000, 10, 2, 100),
    (500, 10, 2, 100),
)


def fitting_tables():
    """Each as (name, raw X, raw y, one-hot X, numeric y, trees)."""
    for table in speed_tables():
        if table[0] in INDEX:
            yield *table, 100
    for n_rows, n_columns, n_classes, n_trees in GENERATED:
        X, y = continuous_table(n_rows, n_columns, n_classes, seed=2)
        name = f"{n_rows:,} x {n_columns}, {f'{n_classes} classes' if n_classes else 'regression'}"
        yield name, X, y, X.astype(np.float32), y, n_trees


@benchmark("Fitting a forest")
def fit_forest():
    """The whole `fit` of full-depth trees, with default settings, on every core. Our time includes reading the raw
    frame. scikit-learn and oneDAL get a one-hot array made beforehand, and YDF gets the frame. oneDAL and treewright
    run in turn, three times; the two slower peers run once. Tables that are named by their size are generated.
    """
    from sklearn import ensemble as scikit_learn
    from sklearnex import ensemble as one_dal

    rows = []
    for name, X, y, encoded, target, n_trees in fitting_tables():
        kind = "Regressor" if target.dtype.kind == "f" else "Classifier"
        by_scikit_learn, by_one_dal = (
            partial(getattr(peer, f"RandomForest{kind}")(n_trees, n_jobs=THREADS, random_state=0).fit, encoded, target)
            for peer in (scikit_learn, one_dal)
        )
        ours = partial(getattr(tw, f"Forest{kind}")(n_trees).fit, X, y)
        one_dal_time, our_time = seconds_in_turn(by_one_dal, ours, rounds=3)
        theirs = timeit(by_scikit_learn, number=1), one_dal_time, timeit(fit_ydf(X, target, n_trees), number=1)
        rows.append([name, n_trees, *map(duration, (*theirs, our_time)), f"{min(theirs) / our_time:.1f}"])
    return markdown(["Table", "Trees", "scikit-learn", "oneDAL", "YDF", "treewright", "Times the fastest peer"], rows)


def as_onnx(forest):
    """A scikit-learn forest as ONNX Runtime's float32 operator. skl2onnx does not import under scikit-learn 1.10."""
    from onnx import TensorProto, helper

    parts, n_classes = defaultdict(list), forest.n_classes_
    for number, tree in enumerate(member.tree_ for member in forest.estimators_):
        leaf, shares = tree.children_left < 0, tree.value[:, 0] / len(forest.estimators_)
        # With two classes the operator takes one score for each leaf, which is its quickest form.
        nodes, labels = np.nonzero(leaf[:, None] & ((shares > 0) if n_classes > 2 else [False, True]))
        for name, values in {
            "nodes_treeids": np.full(len(leaf), number),
            "nodes_nodeids": np.arange(len(leaf)),
            "nodes_featureids": tree.feature * ~leaf,
            "nodes_values": tree.threshold,
            "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_truenodeids": tree.children_left * ~leaf,
            "nodes_falsenodeids": tree.children_right * ~leaf,
            "class_treeids": np.full(len(nodes), number),
            "class_nodeids": nodes,
            "class_ids": labels * (n_classes > 2),
            "class_weights": shares[nodes, labels],
        }.items():
            parts[name] += values.tolist()
    parts["classlabels_int64s"] = list(range(n_classes))
    node = helper.make_node("TreeEnsembleClassifier", ["X"], ["label", "shares"], domain="ai.onnx.ml", **parts)
    given, *made = (
        helper.make_tensor_value_info(*declared)
        for declared in (
            ("X", TensorProto.FLOAT, [None, forest.n_features_in_]),
            ("label", TensorProto.INT64, [None]),
            ("shares", TensorProto.FLOAT, [None, n_classes]),
        )
    )
    graph, opsets = helper.make_graph([node], "forest", [given], made), [helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(
        graph, opset_imports=[*opsets, helper.make_opsetid("", 17)], ir_version=9
    ).SerializeToString()


@benchmark("Predicting with a forest")
def predict_forest():
    """`predict_proba` of the table's own rows with 100 trees (20 on the generated table), on every core. scikit-learn,
    ONNX Runtime and treewright run the same scikit-learn forest on the same array; oneDAL runs its own forest of equal
    settings. One row is `predict_one` beside ONNX Runtime's call, as a mean over 500 different rows.
    """
    import onnxruntime
    from sklearn.ensemble import RandomForestClassifier
    from sklearnex.ensemble import RandomForestClassifier as OneDal

    rows = []
    for name, _, _, X, y in speed_tables():
        if name == "bank-marketing":
            continue
        n_trees = 100 if name in INDEX else 20
        forests = [peer(n_trees, n_jobs=THREADS, random_state=0).fit(X, y) for peer in (RandomForestClassifier, OneDal)]
        session, model = onnxruntime.InferenceSession(as_onnx(forests[0])), tw.from_sklearn(forests[0])
        calls = [*(forest.predict_proba for forest in forests), lambda X, s=session: s.run(None, {"X": X})]
        assert np.abs(calls[2](X[:500])[1] - model.predict_proba(X[:500])).mean() < 1e-3
        *theirs, ours = [seconds(lambda call=call, X=X: call(X), 5, 1.0) for call in (*calls, model.predict_proba)]
        their_row = seconds(lambda X=X, run=session.run: [run(None, {"X": X[at : at + 1]}) for at in range(500)]) / 500
        our_row = seconds(lambda X=X, one=model.predict_one: [one(X[at]) for at in range(500)]) / 500
        rows.append(
            [name, *map(duration, (*theirs, ours)), f"{min(theirs) / ours:.1f}", *map(duration, (their_row, our_row))]
        )
    peers = ["scikit-learn", "oneDAL", "ONNX Runtime"]
    return markdown(["Table", *peers, "treewright", "Times the fastest peer", "One row, ONNX", "One row, ours"], rows)


@benchmark("Forest accuracy")
def forest_accuracy():
    """Default forests of 100 trees on each public table of more than 50 rows, over five seeded splits (two above 10,000
    rows) that keep 30% for testing. scikit-learn gets one-hot columns.
    """
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    scores = {"classification": {}, "regression": {}}
    for name, entry in INDEX.items():
        if entry["rows"] <= 50:
            continue
        (X, y), regression, pairs = shared_table(name), entry["task"] == "regression", []
        encoded = one_hot(X)
        for seed in range(5 if len(y) <= 10_000 else 2):
            test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [int(0.3 * len(y))])
            theirs = (RandomForestRegressor if regression else RandomForestClassifier)(
                random_state=seed, n_jobs=THREADS
            )
            ours = (tw.ForestRegressor if regression else tw.ForestClassifier)(random_state=seed)
            pairs.append(
                (
                    theirs.fit(encoded[train], y.iloc[train]).score(encoded[test], y.iloc[test]),
                    ours.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test]),
                )
            )
        scores[entry["task"]][name] = np.mean(pairs, axis=0)
    rows = []
    for by_table, measure, style in zip(scores.values(), ("Accuracy", "R squared"), (".2%", ".4f"), strict=True):
        worst = min(by_table, key=lambda name, by_table=by_table: by_table[name][1] - by_table[name][0])
        means = [format(mean, style) for mean in np.mean(list(by_table.values()), axis=0)]
        gap = format(by_table[worst][1] - by_table[worst][0], "+" + style)
        rows.append([f"{measure}, {len(by_table)} tables", *means, f"{worst}, {gap}"])
    return markdown(["Mean", "scikit-learn", "treewright", "Our worst table"], rows)
