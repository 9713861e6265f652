"""How every operation grows on awkward tables. `python -m benchmarks.scale --help` runs a part, in full detail."""

import argparse
import contextlib
import gc
import io
import multiprocessing
import os
import re
import signal
import tempfile
import textwrap
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, markdown

SECONDS_ALLOWED = 20


def noisy(n_rows, n_columns=20, n_classes=2):
    """Columns of numbers, one of words, and a class that depends on a few of them, with noise."""
    rng = np.random.default_rng(n_rows + n_columns)
    X = {f"v{column}": rng.normal(size=n_rows).round(5) for column in range(n_columns - 1)}
    kinds = rng.integers(6, size=n_rows)
    score = X["v0"] * X["v1"] + np.sin(2 * X["v2"]) + X["v3"] + kinds % 2 + rng.normal(0, 0.5, n_rows)
    X["kind"] = np.array(["ash", "birch", "cedar", "elm", "fir", "oak"])[kinds]
    return X, score.argsort().argsort() * n_classes // n_rows


def many_categories(size):
    X, y = noisy(2000 * size, 5)
    codes = np.random.default_rng(0).permutation(len(y)) % (1000 * size)
    return X | {"shop": np.char.add("shop ", codes.astype(str))}, y ^ (codes % 4 == 0)


def mostly_missing(size):
    X, y = noisy(1000 * size)
    rng = np.random.default_rng(0)
    return {name: np.where(rng.random(len(y)) < 0.9, None if name == "kind" else np.nan, X[name]) for name in X}, y


def sorted_rows(size):
    X, y = noisy(1000 * size)
    order = np.lexsort((X["v0"], y))
    return {name: cells[order] for name, cells in X.items()}, y[order]


SHAPES = {
    "small": lambda size: noisy(200 * size),
    "large": lambda size: noisy(6000 * size, 10),
    "columns": lambda size: noisy(200, 500 * size),
    "categories": many_categories,
    "classes": lambda size: noisy(2000, 10, 50 * size),
    "missing": mostly_missing,
    "sorted": sorted_rows,
    # Classes that alternate along the only column: each level of a tree peels off one run.
    "deep": lambda size: ({"v0": np.arange(400.0 * size)}, np.arange(400 * size) // 2 % 2),
}


class Case:
    """A table, the models that operations take, and their files."""

    def __init__(self, shape, size, folder):
        import pandas as pd

        columns, classes = SHAPES[shape](size)
        self.X, self.y = pd.DataFrame(columns), np.char.add("c", classes.astype(str))
        self.numbers = classes + np.random.default_rng(0).normal(0, 0.1, len(classes))
        self.row, self.folder = self.X.iloc[-1].to_dict(), folder
        self.X.assign(y=self.y).to_csv(folder / "data.csv", index=False)
        self.grown = tw.CARTClassifier(pruning=None).fit(self.X, self.y).model_
        tw.save(self.grown, folder / "tree.tw")
        tw.save(tw.ForestClassifier(n_estimators=10).fit(self.X, self.y), folder / "forest.tw")
        self.forest = tw.load(folder / "forest.tw")
        self.advice = "IF v0 > 1 THEN y = c0\nIF v0 < -1 THEN y = c1\n"
        (folder / "advice.txt").write_text(self.advice)

    @property
    def tree(self):
        """With nothing cached."""
        return replace(self.grown)

    @cached_property
    def peer(self):
        from sklearn.tree import ExtraTreeClassifier

        return ExtraTreeClassifier(random_state=0).fit(self.X.select_dtypes("number"), self.y)


def fitting(name, **settings):
    return lambda c: getattr(tw, name)(**settings).fit(c.X, c.numbers if "Regressor" in name else c.y)


def command(line):
    def run(case):
        from treewright.cli import main

        with contextlib.redirect_stderr(io.StringIO()) as said:
            if main(line.split()) != 0:
                raise tw.TreewrightError(said.getvalue())

    return run


def _in_ten_batches(case):
    learner = tw.IncrementalTreeClassifier()
    for rows in np.array_split(np.arange(len(case.y)), 10):
        learner.partial_fit(case.X.iloc[rows], case.y[rows])
    return learner.model_


def _measures(case):
    for measure in (tw.information.conditional_entropy, tw.information.mutual_information, tw.information.gain_ratio):
        measure(case.y, case.X.iloc[:, -1])
    return tw.information.entropy(case.y), tw.information.gini(case.y)


def _behaviour(case):
    for name in ("behavioural_diversity", "kappa_error", "information_diversity"):
        getattr(tw.diversity, name)(case.forest, case.X, case.y)


LINES = [
    "fit data.csv -o out.tw",
    "predict tree.tw data.csv --keep-all",
    "evaluate tree.tw data.csv",
    "compare data.csv --learner tree,c45 --folds 2",
    "show tree.tw",
    "prune tree.tw",
    "rules tree.tw data.csv",
    "explain tree.tw data.csv",
    "report tree.tw data.csv -o out.html",
    "export tree.tw -o out.sql",
    "diversity forest.tw data.csv --max-depth 6",
    "shrink forest.tw data.csv --max-nodes 200",
    "advise advice.txt data.csv --model tree.tw",
    "concepts data.csv --generalize --all-positive",
]
OPERATIONS = {
    "read_table": lambda c: tw.read_table("data.csv"),
    **{
        name: fitting(name)
        for kind in ("Tree", "ID3", "C45", "CART", "ObliqueTree", "Rule")
        for name in (f"{kind}Classifier", f"{kind}Regressor")
        if name in tw.__all__
    },
    "ForestClassifier": fitting("ForestClassifier", n_estimators=10),
    "ForestRegressor": fitting("ForestRegressor", n_estimators=10),
    "EvolvedTreeClassifier": fitting("EvolvedTreeClassifier", population_size=4, generations=1),
    "ClassifierSystem": fitting("ClassifierSystem", n_trials=2000),
    "IncrementalTreeClassifier": _in_ten_batches,
    "CaseClassifier": lambda c: tw.CaseClassifier().fit(c.X, c.y).predict(c.X[:100]),
    "predict, predict_proba": lambda c: (c.tree.predict(c.X), c.forest.predict_proba(c.X)),
    "predict_one": lambda c: c.tree.predict_one(c.row),
    "save, load": lambda c: (tw.save(c.forest, "out.tw"), tw.load("out.tw")),
    "from_sklearn": lambda c: tw.from_sklearn(c.peer),
    "prune": lambda c: (tw.prune(c.tree, max_leaves=20), tw.prune(c.tree, alpha=1e-4), tw.prune(c.tree, c.X, c.y)),
    **{
        name: lambda c, name=name: str(getattr(tw, name)(c.tree))
        for name in ("to_text", "to_svg", "to_dot", "to_rules", "to_sql", "to_python")
    },
    "to_onnx": lambda c: tw.to_onnx(c.tree),
    "explain": lambda c: (str(tw.explain(c.tree, c.row)), str(tw.explain(c.forest, c.row))),
    "importances": lambda c: tw.importances(c.tree, c.X, c.y),
    "report": lambda c: tw.report(c.tree, c.X, c.y),
    "select, error_curve": lambda c: (tw.select(c.forest, c.X, c.y, 3), tw.error_curve(c.forest, c.X, c.y)),
    "shrink": lambda c: tw.shrink(c.forest, c.X, c.y, max_nodes=200),
    "tree_distances": lambda c: tw.diversity.tree_distances(c.forest, max_depth=6),
    "other diversity": _behaviour,
    "information": _measures,
    "advise": lambda c: tw.advise(c.tree, c.advice).predict(c.X),
    "review, weak_spots": lambda c: (
        tw.concepts.review(c.tree, c.advice, c.X, c.y),
        tw.concepts.weak_spots(c.forest, c.X, c.y),
    ),
    "generalize": lambda c: tw.concepts.generalize(c.X[c.y == "c1"]),
    "VersionSpace": lambda c: tw.concepts.VersionSpace(c.X, c.X["v0"].gt(0.5).to_numpy()).predict(c.X),
    "genetic.evolve": lambda c: tw.genetic.evolve(lambda bits: bits.sum(axis=1), c.X.size // 100, generations=10),
    **{f"treewright {line.split()[0]}": command(line) for line in LINES},
}


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _in_child(operation, case, pipe):
    os.chdir(case.folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_ALLOWED)
    signal.alarm(6 * SECONDS_ALLOWED)  # A process that hangs uses no CPU time.
    # Starts the record of the peak afresh.
    Path("/proc/self/clear_refs").write_text("5")
    before, started = _megabytes("VmRSS"), time.process_time()
    try:
        operation(case)
        pipe.send((time.process_time() - started, _megabytes("VmHWM") - before))
    except tw.TreewrightError as error:
        pipe.send(f"refused: {error}")


def measure(operation, case):
    """CPU seconds and added megabytes, or why there are none."""
    ours, theirs = multiprocessing.Pipe()
    gc.freeze()
    child = multiprocessing.get_context("fork").Process(target=_in_child, args=(operation, case, theirs))
    child.start()
    child.join()
    return ours.recv() if ours.poll() else "timed out" if child.exitcode == -signal.SIGPROF else "failed"


def _warm_up(names, folder):
    """Import and load kernels once for all children. Polars must not start its threads, which a fork would lose."""
    import polars  # noqa: F401

    with contextlib.chdir(folder):
        case = Case("small", 1, folder)
        for name in OPERATIONS if any(name.startswith("treewright") for name in names) else names:
            if not name.startswith(("treewright", "read_table", "report")):
                with contextlib.suppress(tw.TreewrightError):
                    OPERATIONS[name](case)


def sweep(names=tuple(OPERATIONS), shapes=tuple(SHAPES), verbose=False):
    """For each operation and shape, `measure` at one and ten times the size."""
    warnings.simplefilter("ignore")
    results = {}
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as ten:
        _warm_up(names, Path(one))
        for shape in shapes:
            cases = Case(shape, 1, Path(one)), Case(shape, 10, Path(ten))
            for name in names:
                if name == "from_sklearn":
                    [case.peer for case in cases]
                results[name, shape] = pair = [measure(OPERATIONS[name], case) for case in cases]
                if verbose:
                    shown = (f"{r[0]:7.3f} s {r[1]:5.0f} MB" if isinstance(r, tuple) else r[:90] for r in pair)
                    print(f"{shape:11}{name:26}", *shown, flush=True)
    return results


def _grown(one, ten, part, digits):
    """A figure at ten times the size, and how many times the smaller that is."""
    ratio = f" ×{ten[part] / one[part]:.0f}" if isinstance(one, tuple) and one[part] > 0 else ""
    return f"{ten[part]:.{digits}f}{ratio}"


def _cell(one, ten):
    return ten.partition(":")[0] if isinstance(ten, str) else _grown(one, ten, 0, 1) if ten[0] >= 0.25 else "·"


@benchmark("Growth on awkward tables")
def growth():
    """Each operation runs once on a generated table and once on one ten times its size, in a forked process on Linux.
    A cell has the CPU seconds of all threads on the larger table, and how many times the smaller's that is; `·` is
    under 0.25 s. The last column has the most memory that the operation added on any shape, and its growth.

    The larger tables are: *small*, 2,000 rows by 20 columns; *large*, 60,000 by 10; *columns*, 200 by 5,000;
    *categories*, 20,000 rows with 10,000 categories; *classes*, 2,000 rows with 500 classes; *missing*, 10,000 by 20
    with 90% missing; *sorted*, 10,000 by 20 in order of class; *deep*, 4,000 rows that make a tree 2,000 levels deep.
    Functions and commands are given a tree grown until pure, or a forest of ten. Forests, the genetic learners, tree
    distances and `shrink` have the small budgets that `benchmarks/scale.py` shows."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        results = fresh.submit(sweep).result()
    rows, quick = [], []
    for name in OPERATIONS:
        pairs = {shape: results[name, shape] for shape in SHAPES}
        worst = max(SHAPES, key=lambda shape: pairs[shape][1][1] if isinstance(pairs[shape][1], tuple) else 0)
        cells = [_cell(*pair) for pair in pairs.values()]
        if set(cells) == {"·"}:
            quick.append(f"`{name}` ({_grown(*pairs[worst], 1, 0)})")
        else:
            rows.append([f"`{name}`", *cells, f"{_grown(*pairs[worst], 1, 0)}, {worst}"])
    rest = textwrap.fill(f"Under 0.25 s on every shape, with their most MB: {', '.join(quick)}.", 120)
    return f"{markdown(['operation', *SHAPES, 'MB'], rows)}\n\n{rest}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="CPU seconds and peak memory at one and ten times the size.")
    parser.add_argument("operations", help="a regular expression")
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    options = parser.parse_args()
    sweep([name for name in OPERATIONS if re.search(options.operations, name)], options.shapes, verbose=True)
