"""Small jobs that between them call every kernel. A test fails if one is missed."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

import treewright as tw
from treewright._runtime.progress import progress

_N_ROWS = 300
# Enough rows for the kernels that serve only long tables.
_N_COPIES = 100


class _Table:
    """Numbers, gaps and categories, with a class and an amount to learn."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        a, b, noise = rng.normal(size=(3, _N_ROWS))
        colour = rng.choice(["red", "green", "blue"], _N_ROWS)
        self.X = {"a": a, "b": b, "gaps": np.where(noise > 1, np.nan, a * b), "colour": colour}
        self.long_X = {name: np.tile(cells, _N_COPIES) for name, cells in self.X.items()}
        self.long_X["a"] = self.long_X["a"] + 0.01
        self.weights = rng.uniform(0.5, 2, _N_ROWS)
        self.amounts = a + b + (colour == "red") + noise / 2
        self.labels = np.where(self.amounts > 0, "yes", "no")

    def classifier(self, estimator: Any) -> Any:
        return self._used(estimator.fit(self.X, self.labels))

    def regressor(self, estimator: Any) -> Any:
        return self._used(estimator.fit(self.X, self.amounts))

    def _used(self, estimator: Any) -> Any:
        estimator.predict(self.long_X)
        estimator.predict_one({name: cells[0] for name, cells in self.X.items()})
        return estimator


class _Corridor:
    """An environment in which three steps forward earn a reward."""

    observation_space, action_space = SimpleNamespace(n=4), SimpleNamespace(n=2)

    def reset(self, **options: Any) -> tuple[int, dict[str, Any]]:
        self.place = 0
        return self.place, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.place = self.place + 1 if action else 0
        return self.place, float(self.place == 3), self.place == 3, False, {}


def _long_tables(table: _Table) -> None:
    """A file of repeated rows, unseen categories, and numbers in single precision."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        rows = "".join(f"{row},{colour},{row % 2}\n" for row, colour in enumerate(table.X["colour"]))
        path.write_text("number,colour,odd\n" + rows * 2 * _N_COPIES)
        frame = tw.read_table(path)
    tw.CARTClassifier(max_depth=2).fit(frame.drop("odd"), frame["odd"]).predict(frame)
    seen = np.where(table.X["colour"] == "red", "red", "black")
    tw.CARTClassifier().fit({"colour": seen}, seen == "red").predict(frame)
    doubles = np.column_stack([table.X["a"], table.X["b"]])
    tw.C45Classifier().fit(doubles, table.labels).predict(doubles.astype(np.float32))


def _trees(table: _Table) -> None:
    tree = table.classifier(tw.TreeClassifier())
    table.classifier(tw.C45Classifier())
    table.classifier(tw.CARTClassifier())
    table.regressor(tw.TreeRegressor(monotonic_cst={"a": 1}))
    tw.refit(tree, table.X, table.labels)


def _oblique_trees(table: _Table) -> None:
    table.classifier(tw.ObliqueTreeClassifier())


def _forests(table: _Table) -> None:
    forest = table.classifier(tw.ForestClassifier(20, max_depth=4))
    tw.shap_values(forest, table.X)
    tw.diversity.structural_diversity(forest)
    tw.diversity.information_diversity(forest, table.X, table.labels)


def _boosting(table: _Table) -> None:
    table.classifier(tw.BoostedClassifier())
    large = table.regressor(tw.BoostedRegressor(n_estimators=20, monotonic_cst={"a": 1}))
    tw.shrink(large, table.X, table.amounts, max_nodes=30)


def _rules(table: _Table) -> None:
    table.classifier(tw.RuleClassifier())
    tw.RuleClassifier().fit(table.X, table.labels, table.weights)


def _cases(table: _Table) -> None:
    table.classifier(tw.CaseClassifier())
    table.regressor(tw.CaseRegressor(similarity="forest", n_estimators=5))


def _streams(table: _Table) -> None:
    tree = table.classifier(tw.IncrementalTreeClassifier())
    for row in range(20):
        cells = {name: column[row] for name, column in table.X.items()}
        tree.partial_fit(cells, table.labels[row + 1]).predict_one(cells)
        tw.to_text(tree)


def _genetic_learners(table: _Table) -> None:
    table.classifier(tw.EvolvedTreeClassifier(population_size=4, generations=2))
    table.classifier(tw.ClassifierSystem(n_trials=500))
    tw.ClassifierSystem(n_trials=200).fit_environment(_Corridor(), max_steps=20)


def run_all() -> None:
    jobs = _long_tables, _trees, _oblique_trees, _forests, _boosting, _rules, _cases, _streams, _genetic_learners
    table = _Table()
    with warnings.catch_warnings(action="ignore", category=tw.Note), progress("Compiling", len(jobs)) as advance:
        for job in jobs:
            job(table)
            advance()
