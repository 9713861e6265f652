"""A forked process has none of the threads of polars, and must not wait for them."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal
import numpy as np, polars as pl, treewright as tw

rng = np.random.default_rng(0)
frame = pl.DataFrame({"x": rng.random(150_000), "kind": rng.choice(["a", "bb"], 150_000)})
frame = frame.with_columns(y=pl.col("x") > 0.5)
frame.write_csv("long.csv")
frame.write_parquet("long.parquet")
table = tw.read_table("long.csv")
X, y = table.drop("y"), table["y"]
tree = tw.CARTClassifier(pruning=None).fit(X, y)
answers = tree.predict(X)
few = {"x": rng.random(600), "kind": rng.choice(["a", "bb"], 600)}
noise = rng.random(600) > 0.5
large = tw.CARTClassifier(pruning=None).fit(few, noise)
tasks = {
    "csv": lambda: tw.read_table("long.csv").rows() == frame.rows(),
    "schema": lambda: (tree.predict(tw.read_table("long.csv", schema=tree.model_.schema)) == answers).all(),
    "fit": lambda: (tw.CARTClassifier(pruning=None).fit(X, y).predict(X) == answers).all(),
    "report": lambda: "segment" in str(tw.report(large, few, noise)).lower(),
    "segments": lambda: tw.segments(large, few, noise).height == large.model_.n_leaves,
    "shap": lambda: tw.shap_values(large, few).to_frame().height == 600,
    "reasons": lambda: tw.reasons(large, few).height == 600,
    "parquet": lambda: tw.read_table("long.parquet").height,
}
for name, task in tasks.items():
    if not os.fork():
        signal.alarm(120)
        try:
            print(name, task(), flush=True)
        except tw.TreewrightError as error:
            print(name, "refused" if "spawn" in str(error) else error, flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_works_or_is_refused(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    working = "csv", "schema", "fit", "report", "segments", "shap", "reasons"
    assert printed.splitlines() == [*(f"{name} True" for name in working), "parquet refused"]
