"""Forests: fitting, predicting and accuracy, beside scikit-learn, oneDAL, YDF and ONNX Runtime."""

import math
import os
from collections import defaultdict

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, geometric_mean, markdown, one_hot, seconds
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

    frame = pd.DataFrame(X).rename(columns=str).assign(label=y)
    frame = frame.astype({name: object for name in frame if frame[name].dtype == "str"}).fillna("")
    learner = ydf.RandomForestLearner(
        label="label",
        num_trees=n_trees,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=int(math.sqrt(X.shape[1])),
        compute_oob_performances=False,
        num_threads=THREADS,
    )
    return lambda: learner.train(frame, verbose=0)


@benchmark("Fitting a forest")
def fit_forest():
    """The whole default `fit` of 100 full-depth trees (20 on the generated table) on every core. Ours includes reading
    the raw frame. scikit-learn and oneDAL get a one-hot array made beforehand; YDF gets the frame.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearnex.ensemble import RandomForestClassifier as OneDal

    rows, ratios = [], []
    for name, X, y, encoded, labels in speed_tables():
        n_trees = 100 if name in INDEX else 20
        fits = [
            lambda peer=peer, X=encoded, y=labels, n=n_trees: peer(n, n_jobs=THREADS, random_state=0).fit(X, y)
            for peer in (RandomForestClassifier, OneDal)
        ]
        theirs = [seconds(fit, 3, 1.5) for fit in (*fits, fit_ydf(X, labels, n_trees))]
        ours = seconds(lambda X=X, y=y, n=n_trees: tw.ForestClassifier(n_estimators=n).fit(X, y), 3, 1.5)
        ratios.append(min(theirs) / ours)
        rows.append([name, *map(duration, theirs), duration(ours), f"{ratios[-1]:.1f}"])
    rows.append(["geometric mean", "", "", "", "", f"{geometric_mean(ratios):.1f}"])
    return markdown(["Table", "scikit-learn", "oneDAL", "YDF", "treewright", "Times the fastest peer"], rows)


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
