"""Single trees: fitting beside scikit-learn and C5.0, and memory."""

import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import treewright as tw
from benchmarks.harness import (
    benchmark,
    continuous_table,
    duration,
    geometric_mean,
    markdown,
    one_hot,
    seconds,
    seconds_in_turn,
)
from tests.shared import INDEX, shared_table

LARGE = [name for name, entry in INDEX.items() if entry["rows"] > 10_000]


def time_beside_sklearn(X, y, encoded, regression, ours):
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    theirs = (DecisionTreeRegressor if regression else DecisionTreeClassifier)(random_state=0)
    labels = y if regression or not hasattr(y, "factorize") else y.factorize()[0]
    repeats = 5 if len(y) > 10_000 else 40
    return seconds(lambda: ours.fit(X, y), repeats), seconds(lambda: theirs.fit(encoded, labels), repeats, 1.0)


@benchmark("Fitting one tree")
def fit_tree():
    """The whole `fit`, grown until pure, and the whole default `fit` with its search for the best size. We are given
    the raw pandas frame with its text; scikit-learn is given a one-hot array and integer labels, made beforehand.
    """
    cases = {
        f"100,000 x 30, {f'{n_classes} classes' if n_classes else 'regression'}": (
            *continuous_table(100_000, 30, n_classes),
            not n_classes,
        )
        for n_classes in (2, 3, 0)
    }
    cases |= {name: (*shared_table(name), entry["task"] == "regression") for name, entry in INDEX.items()}
    rows, ratios = [], {}
    for name, (X, y, regression) in cases.items():
        cart = (tw.CARTRegressor if regression else tw.CARTClassifier)(pruning=None)
        ours, theirs = time_beside_sklearn(X, y, one_hot(X) if name in INDEX else X, regression, cart)
        ratios[name] = theirs / ours
        if len(y) > 10_000:
            default = seconds(
                lambda X=X, y=y, r=regression: (tw.TreeRegressor if r else tw.TreeClassifier)().fit(X, y), 1
            )
            speeds = f"{ratios[name]:.1f}", duration(default), f"{default / theirs:.2f}"
            rows.append([name, duration(theirs), duration(ours), *speeds])
    small = sorted((ratio, name) for name, ratio in ratios.items() if name in INDEX and name not in LARGE)
    header = ["Table", "scikit-learn", "CART", "Times as fast", "Default tree", "Over scikit-learn's time"]
    return (
        f"{markdown(header, rows)}\n\nOver the {len(LARGE)} public tables above 10,000 rows, CART is"
        f" {geometric_mean(ratios[name] for name in LARGE):.1f} times as fast in geometric mean, and over the"
        f" {len(small)} smaller ones {geometric_mean(ratio for ratio, _ in small):.1f} times. The lowest ratios are "
        + ", ".join(f"{ratio:.2f} on {name}" for ratio, name in small[:5])
        + "."
    )


C50_SCRIPT = """
suppressMessages(library(C50))
table <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "", check.names = FALSE)
for (run in 1:3) cat(C5.0(table[-ncol(table)], factor(table[[ncol(table)]]))$output)
"""


def census_answers(n_rows=250_000):
    import pandas as pd

    rng = np.random.default_rng(1)
    shares = {"first": 0.5, "second": 0.5, "rural": 0.05, "renting": 0.07, "moved": 0.05}
    X = pd.DataFrame({name: np.where(rng.random(n_rows) < share, "yes", "no") for name, share in shares.items()})
    X["age"] = 35 - rng.exponential(5, n_rows).clip(max=14).astype(int)
    X["weeks"] = rng.integers(-60, 70, n_rows).clip(0, 52)
    score = 0.07 * X["age"] - 0.013 * X["weeks"] + 0.3 * (X["first"] == X["second"]) + 0.5 * (X["renting"] == "yes")
    return X, pd.Series(np.where(score + rng.logistic(size=n_rows) > 2.5, "yes", "no"))


def uniform_codes(n_rows=250_000):
    import pandas as pd

    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.integers(0, [2, 3, 4, 5, 7, 10, 12], (n_rows, 7)), columns=list("abcdefg"))
    return X, (X.a + np.sin(X.f) + X.c * X.d / 6 - X.g / 5 + rng.normal(size=n_rows) > 1).astype(int)


@benchmark("C4.5 beside C5.0")
def fit_c45():
    """Our whole pruned `fit` from a pandas frame, beside the time that C5.0 prints for itself, which is rounded to a
    tenth of a second and leaves out R's share. Needs `Rscript` with the C50 package on the path. The last two tables
    are generated: five yes-or-no columns with an age and weeks worked, and whole numbers with 2 to 12 values.
    """
    if not shutil.which("Rscript"):
        return "Rscript was not found."
    rows = []
    tables = {name: shared_table(name) for name in ("adult", "bank-marketing", "letter", "magic")}
    tables |= {"250,000 x 7, census answers": census_answers(), "250,000 x 7, uniform codes": uniform_codes()}
    for name, (X, y) in tables.items():
        with tempfile.TemporaryDirectory() as folder:
            X.assign(label=y).to_csv(Path(folder, "table.csv"), index=False)
            command = ["Rscript", "-e", C50_SCRIPT, str(Path(folder, "table.csv"))]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        theirs = sorted(map(float, re.findall(r"Time: ([\d.]+) secs", printed)))[1]
        ours = seconds(lambda X=X, y=y: tw.C45Classifier().fit(X, y), 5)
        rows.append([name, duration(theirs), duration(ours), f"{theirs / ours:.1f}"])
    return markdown(["Table", "C5.0", "C4.5", "Times as fast"], rows)


@benchmark("One thread and two")
def threads():
    """The whole `fit` of generated tables of 30 columns, on one thread and on two, in turn. The last column is what the
    machine allows: two whole one-thread fits at once, against one after the other.
    """
    rows = []
    for name, make, n_rows, n_classes in (
        ("unpruned CART", partial(tw.CARTClassifier, pruning=None), 500_000, 2),
        ("unpruned CART, regression", partial(tw.CARTRegressor, pruning=None), 500_000, 0),
        ("C4.5", tw.C45Classifier, 300_000, 2),
        ("forest of 50 trees", partial(tw.ForestClassifier, 50), 100_000, 2),
    ):
        X, y = continuous_table(n_rows, 30, n_classes)

        def fit(n_jobs, make=make, X=X, y=y):
            make(n_jobs=n_jobs).fit(X, y)

        with ThreadPoolExecutor(2) as pool:
            calls = partial(fit, 1), partial(fit, 2), lambda fit=fit: list(pool.map(fit, (1, 1)))
            one, two, both = seconds_in_turn(*calls, rounds=3)
        rows.append([name, f"{n_rows:,}", duration(one), duration(two), f"{one / two:.2f}", f"{2 * one / both:.2f}"])
    return markdown(["Learner", "Rows", "One thread", "Two threads", "Ratio", "Two separate fits"], rows)


MEMORY_SCRIPT = """
import re, time, numpy as np, treewright as tw
def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
generator = np.random.default_rng(0)
estimator = tw.{estimator}
estimator.fit(generator.normal(size=(500, 30)), generator.integers(2, size=500))
before = megabytes("VmRSS")
X = generator.normal(size=(1_000_000, 30))
y = X[:, :5].sum(axis=1) + X[:, 5] * X[:, 6] + generator.normal(size=len(X))
started = time.perf_counter()
estimator.fit(X, y if "Regressor" in type(estimator).__name__ else y > 0)
print(time.perf_counter() - started, (megabytes("VmHWM") - before) / (X.nbytes / 2**20), estimator.model_.n_leaves)
"""


@benchmark("A million rows")
def memory():
    """1,000,000 x 30 noisy continuous columns, 240 MB. Memory is the process's peak beyond the interpreter's, and
    includes the table itself. Linux only.
    """
    rows = []
    for estimator in (
        "CARTClassifier(pruning=None)",
        "CARTRegressor(pruning=None)",
        "C45Classifier()",
        "TreeClassifier()",
    ):
        script = MEMORY_SCRIPT.format(estimator=estimator)
        printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        taken, ratio, n_leaves = map(float, printed.split())
        rows.append([f"`{estimator}`", duration(taken), f"{ratio:.2f}", f"{n_leaves:,.0f}"])
    return markdown(["Estimator", "Fit", "Memory over the table's size", "Leaves"], rows)
