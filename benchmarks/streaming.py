"""`treewright predict` on long files."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import benchmark, continuous_table, duration, markdown

SCRIPT = """import pickle, sys, pandas as pd
tree = pickle.load(open(sys.argv[1], "rb"))
pd.DataFrame({"prediction": tree.predict(pd.read_csv(sys.argv[2]))}).to_csv(sys.argv[3], index=False)
"""
COMMAND = """import sys; from treewright.cli import main
assert main() == 0
"""
# A child's own account of its peak: what the system tells the parent includes the parent's memory at the fork.
PEAK = "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"


def measured(code, *arguments):
    """Seconds from start to exit, and peak megabytes."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code + PEAK, *arguments], capture_output=True, check=True)
    return time.perf_counter() - started, int(done.stdout) / 1024


@benchmark("Predicting a long file")
def streaming():
    """`treewright predict` from start to exit, beside a pandas script with scikit-learn's pickle of the same tree, of
    depth 10. The generated CSV file has 10 columns of numbers. One run each, on Linux."""
    import pickle

    import polars as pl
    from sklearn.tree import DecisionTreeClassifier

    import treewright as tw

    X, y = continuous_table(20_000, 10)
    frame = pl.DataFrame(X.round(4), orient="row")
    tree = DecisionTreeClassifier(max_depth=10, random_state=0).fit(frame, y)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        model, pickled, data, ours, theirs = (Path(name, file) for file in ("m.tw", "m.pkl", "x.csv", "a.csv", "b.csv"))
        tw.save(tree, model)
        tw.load(model).predict(frame)
        pickled.write_bytes(pickle.dumps(tree))
        for n_rows in (300_000, 3_000_000):
            frame[np.arange(n_rows) % len(frame)].write_csv(data)
            figures = measured(COMMAND, "predict", model, data, "-o", ours), measured(SCRIPT, pickled, data, theirs)
            assert ours.read_bytes() == theirs.read_bytes()
            cells = [text for seconds, peak in figures for text in (duration(seconds), f"{peak:.0f} MB")]
            rows.append([f"{n_rows:,}", *cells, f"{figures[1][0] / figures[0][0]:.1f}"])
    return markdown(["rows", "treewright", "peak memory", "script", "peak memory", "times as fast"], rows)
