"""The command line from start to exit, beside the script that a user would otherwise write."""

import compileall
import contextlib
import os
import shutil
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


def whole_process(command, **variables):
    """Seconds until the process exits."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    # An installed package has its bytecode, as the peers do; a checkout must be let write it.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    started = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def stop_background_compiler(cache):
    """It would slow the next timing. No other process has been given this cache."""
    import psutil

    for process in psutil.process_iter(["cmdline"]):
        with contextlib.suppress(psutil.Error):
            is_compiler = "treewright._runtime.background" in (process.info["cmdline"] or ())
            if is_compiler and process.environ().get("NUMBA_CACHE_DIR") == str(cache):
                process.kill()


@benchmark("Start-up of the command line")
def startup():
    """The table times `treewright fit FILE` from start to exit. Beside it is a three-line script that grows and
    prints one unpruned tree with pandas and scikit-learn; `fit` also prunes its tree and cross-validates it. A first
    run has no compiled code, and is timed once. Later runs follow `treewright compile`. They and the script are the
    best of two. A ratio is our time divided by the script's, so lower is better."""
    import pandas as pd

    import treewright

    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder, X, y = Path(name), *continuous_table(5000, 10)
        # A copy, since code that was compiled ahead of time is found inside the package.
        shutil.copytree(treewright.__path__[0], folder / "treewright", ignore=shutil.ignore_patterns("__pycache__"))
        compileall.compile_dir(folder, quiet=1)
        file = folder / "table.csv"

        def ours(cache, *arguments):
            seconds = whole_process([*TREEWRIGHT, *arguments], PYTHONPATH=folder, NUMBA_CACHE_DIR=folder / cache)
            stop_background_compiler(folder / cache)
            return seconds

        everything = ours("filled", "compile")
        pd.DataFrame(X).add_prefix("x").assign(answer=y).to_csv(file, index=False)
        first_large, later_large = ours("large", "fit", file), ours("large", "fit", file)
        for index, (table, frame, tree) in enumerate(small_tables()):
            frame.to_csv(file, index=False)
            script = min(whole_process([sys.executable, "-c", SCRIPT.format(tree=tree), file]) for _ in range(2))
            later = min(ours("filled", "fit", file) for _ in range(2))
            first = ours(f"empty{index}", "fit", file)
            times = [text for seconds in (later, first) for text in (duration(seconds), f"{seconds / script:.2f}")]
            rows.append([table, f"{len(frame)} x {frame.shape[1] - 1}", duration(script), *times])
    header = ["table", "size", "script", "later run", "ratio", "first run", "ratio"]
    return (
        f"{markdown(header, rows)}\n\nA generated table of 5,000 x 10 is too large to fit uncompiled. Its first run"
        f" takes {duration(first_large)}, and a later one {duration(later_large)}."
        f" `treewright compile` takes {duration(everything)}."
    )
