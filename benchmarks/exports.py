"""Writing exports, and running them."""

from dataclasses import replace

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds


@benchmark("Exporting a large tree")
def exporting_a_large_tree():
    """The trees are unpruned and have about 10,000 leaves. The first is fitted on a table with a real signal. The
    others are fitted on noise, which gives such a tree from few rows and so makes the fit as quick as it can be. Each
    export gets a fresh copy of the tree, and its time is also given as a multiple of the fit's."""
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(45_000, 10)), rng.integers(2, size=45_000)
    words = rng.choice(["low", "middle", "high"], noise.shape).astype(object)
    cases = {
        "CART, 205,000 × 30": (tw.CARTClassifier, *continuous_table(205_000)),
        "CART, 45,000 × 10 of noise": (tw.CARTClassifier, noise, labels),
        "CART regression, 10,000 × 10 of noise": (tw.CARTRegressor, noise[:10_000], rng.normal(size=10_000)),
        "C4.5, 45,000 × 10 of random categories": (tw.C45Classifier, words, labels),
    }
    rows = []
    for name, (learner, X, y) in cases.items():
        estimator = learner(pruning=None)
        fit = seconds(lambda estimator=estimator, X=X, y=y: estimator.fit(X, y), repeats=1)
        tree = estimator.model_
        exports = (tw.to_sql, tw.to_python, tw.to_onnx)
        times = [seconds(lambda export=export, tree=tree: export(replace(tree)), repeats=1) for export in exports]
        rows.append([name, f"{tree.n_leaves:,}", duration(fit), *(f"{duration(t)} ({t / fit:.2g}×)" for t in times)])
    return markdown(["Tree", "Leaves", "Fit", "to_sql", "to_python", "to_onnx"], rows)


@benchmark("Running the exports")
def running_the_exports():
    """Models fitted on the adult table score its 48,842 rows. The times include planning the query and fetching the
    results, but not loading the table, the module or the graph. The forest has 20 trees of depth 10."""
    import sqlite3

    import duckdb
    import onnxruntime

    from tests.shared import shared_table
    from treewright.export.onnx import onnx_inputs

    X, y = shared_table("adult")
    rows, lite, duck = X.to_dict("records"), sqlite3.connect(":memory:"), duckdb.connect()
    X.to_sql("data", lite)
    duck.from_df(X).create("data")

    def times(model):
        module, queries = {}, [tw.to_sql(model, dialect) for dialect in ("sqlite", "duckdb")]
        exec(tw.to_python(model), module)
        session, feed = onnxruntime.InferenceSession(tw.to_onnx(model).SerializeToString()), onnx_inputs(model, X)
        calls = (
            lambda: model.predict(X),
            lambda: lite.execute(queries[0]).fetchall(),
            lambda: duck.execute(queries[1]).fetchall(),
            lambda: list(map(module["predict"], rows)),
            lambda: session.run(None, feed),
        )
        return [duration(seconds(call, repeats=1)) for call in calls]

    models = {"CART": tw.CARTClassifier(), "Forest": tw.ForestClassifier(n_estimators=20, max_depth=10)}
    header = ["Model", "predict", "SQLite", "DuckDB", "Python", "ONNX Runtime"]
    return markdown(header, [[name, *times(model.fit(X, y))] for name, model in models.items()])
