"""The command line from start to exit, beside the script that a user would otherwise write."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import benchmark, continuous_table, duration, markdown

SCRIPT = """import sys, pandas as pd; from sklearn.tree import {tree} as Tree, export_text
table = pd.read_csv(sys.argv[1])
print(export_text(Tree().fit(pd.get_dummies(table.iloc[:, :-1]), table.iloc[:, -1])))"""
TREEWRIGHT = [sys.executable, "-m", "treewright"]


def small_tables():
    """Each table's name, frame, and scikit-learn's learner for it."""
    import pandas as pd
    from sklearn import datasets

    rng = np.random.default_rng(0)
    mixed = pd.DataFrame(rng.normal(size=(500, 6)).round(2)).add_prefix("x").mask(rng.random((500, 6)) < 0.05)
    mixed[[f"c{index}" for index in range(6)]] = rng.choice(list("abcde"), size=(500, 6))
    mixed["answer"] = np.where((mixed.x0 + (mixed.c0 < "c") + rng.normal(size=500) / 2) > 0.5, "yes", "no")
    return [
        ("iris", datasets.load_iris(as_frame=True).frame, "DecisionTreeClassifier"),
        ("breast cancer", datasets.load_breast_cancer(as_frame=True).frame, "DecisionTreeClassifier"),
        ("diabetes (regression)", datasets.load_diabetes(as_frame=True, scaled=False).frame, "DecisionTreeRegressor"),
        ("generated, with text and gaps", mixed, "DecisionTreeClassifier"),
    ]


def whole_process(command, cache=None, compiler=None):
    """Seconds until the process exits. `compiler` is "wait" or "kill", for one that the process leaves running."""
    import psutil

    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    # An installed package has its bytecode, as the peers do; a checkout must be let write it.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    started, children = time.perf_counter(), set()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while compiler and process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            children.update(psutil.Process(process.pid).children())
        time.sleep(0.05)
    if process.wait():
        raise RuntimeError(f"{command} failed")
    seconds = time.perf_counter() - started
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            getattr(child, compiler)()
    return seconds


@benchmark("Start-up of the command line")
def startup():
    """`treewright fit FILE` from start to exit, beside a three-line pandas and scikit-learn script that grows and
    prints one unpruned tree. `fit` also prunes its tree and estimates its accuracy in five folds. The script
    and later runs are the best of two. A first run has an empty cache of compiled code, and is timed once. The last
    line is a first run on a generated table too large to fit uncompiled, less a later run on it."""
    import pandas as pd

    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder, X, y = Path(name), *continuous_table(5000, 10)
        file, filled = folder / "table.csv", folder / "filled"
        fit = [*TREEWRIGHT, "fit", file]
        pd.DataFrame(X).add_prefix("x").assign(answer=y).to_csv(file, index=False)
        compiling = whole_process(fit, filled) - whole_process(fit, filled)
        for index, (table, frame, tree) in enumerate(small_tables()):
            frame.to_csv(file, index=False)
            script = min(whole_process([sys.executable, "-c", SCRIPT.format(tree=tree), file]) for _ in range(2))
            whole_process(fit, filled, compiler="wait")
            later = min(whole_process(fit, filled) for _ in range(2))
            first = whole_process(fit, folder / f"empty{index}", compiler="kill")
            ours = [text for seconds in (later, first) for text in (duration(seconds), f"{seconds / script:.2f}")]
            rows.append([table, f"{len(frame)} x {frame.shape[1] - 1}", duration(script), *ours])
    header = ["table", "size", "script", "later run", "share of script", "first run", "share of script"]
    return f"{markdown(header, rows)}\n\nCompiling in the foreground takes {duration(compiling)}, once."
