"""Learning from a stream, remembered cases, and the model file."""

import itertools
import pickle
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, one_hot, reference_folds, seconds
from tests.shared import shared_table


def shuffled(name):
    X, y = shared_table(name)
    order = np.random.default_rng(0).permutation(len(y))
    return X.iloc[order], y.iloc[order]


def per_call(call, items):
    started = time.perf_counter()
    for item in items:
        call(*item)
    return (time.perf_counter() - started) / len(items)


@benchmark("Adding one row to a tree")
def one_more_row():
    """The mean time of `partial_fit` for each of the last 300 rows of a shuffled table, given as a one-row pandas frame
    or as a dict, beside one `ID3Classifier` fit of the whole frame. The tree is brought up to date when it is next
    used, so "with the tree" also reads `model_` after every row. In brackets: times as fast as the refit."""
    lines = []
    for name in ("nursery", "mushroom", "adult", "magic"):
        X, y = shuffled(name)
        start = len(y) - 300
        frames = [(X.iloc[[row]], y.iloc[[row]]) for row in range(start, len(y))]
        dicts = list(zip(X[start:].to_dict("records"), y[start:], strict=True))
        refit = seconds(lambda X=X, y=y: tw.ID3Classifier().fit(X, y))
        line = [name, duration(refit)]
        for rows, with_tree in ((frames, False), (dicts, False), (frames, True), (dicts, True)):
            learner = tw.IncrementalTreeClassifier().fit(X[:start], y[:start])

            def add(row, label, learner=learner, with_tree=with_tree):
                learner.partial_fit(row, label)
                return with_tree and learner.model_

            each = per_call(add, rows)
            line.append(f"{duration(each)} ({refit / each:.0f})")
        lines.append(line)
    return markdown(["Table", "Refit", "Frame", "Dict", "Frame, with the tree", "Dict, with the tree"], lines)


def _prequential(predict, learn, rows):
    """Accuracy, and the seconds that each half of the stream took."""
    learn(*rows[0])
    n_right, halves = 0, []
    for part in (rows[1 : len(rows) // 2], rows[len(rows) // 2 :]):
        started = time.perf_counter()
        for row, label in part:
            n_right += predict(row) == label
            learn(row, label)
        halves.append(time.perf_counter() - started)
    return n_right / (len(rows) - 1), halves


def category_stream(n_rows, n_columns=10, n_classes=2, noise=0.1, long_tail=False):
    """Four categories in each column. The class follows from three columns, but is random in a share of the rows."""
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=(n_rows, n_columns))
    labels = rng.integers(n_classes, size=(4, 4, 4))[tuple(codes[:, 1:4].T)]
    labels = np.where(rng.random(n_rows) < noise, rng.integers(n_classes, size=n_rows), labels)
    if long_tail:
        codes[:, -1] = rng.zipf(1.5, n_rows)
    rows = [{f"c{column}": f"v{code}" for column, code in enumerate(row)} for row in codes.tolist()]
    return [(row, f"k{label}") for row, label in zip(rows, labels.tolist(), strict=True)]


def shared_stream(name, n_rows=None):
    X, y = shuffled(name)
    return list(zip(X.to_dict("records"), y, strict=True))[:n_rows]


def _beside_river(streams, algorithm="id5r"):
    from river.tree import HoeffdingTreeClassifier

    warming = tw.IncrementalTreeClassifier(algorithm=algorithm)
    _prequential(warming.predict_one, warming.partial_fit, category_stream(300))
    warming.fit([[0.5], [1.5]], [0, 1]).predict_one([1.0])
    lines = []
    for name, make in streams.items():
        rows, ours = make(), tw.IncrementalTreeClassifier(algorithm=algorithm)
        # River takes a missing value as an absent key.
        known = [({key: x for key, x in row.items() if x == x and x is not None}, label) for row, label in rows]
        nominal = {key for row, _ in known for key, x in row.items() if isinstance(x, str)}
        river = HoeffdingTreeClassifier(nominal_attributes=sorted(nominal) or None)
        accuracy, halves = _prequential(ours.predict_one, ours.partial_fit, rows)
        their_accuracy, theirs = _prequential(river.predict_one, river.learn_one, known)
        times = [duration(each / len(rows)) for each in (sum(halves), 2 * halves[1], sum(theirs))]
        ratio = f"{sum(halves) / sum(theirs):.2f}"
        lines.append([f"{name} ({len(rows):,})", *times, ratio, f"{accuracy:.1%}", f"{their_accuracy:.1%}"])
    header = ["Stream (rows)", "Each row", "In the second half", "river", "Ratio", "Our accuracy", "river's"]
    return markdown(header, lines)


CATEGORY_STREAMS = {
    "nursery": partial(shared_stream, "nursery"),
    "mushroom": partial(shared_stream, "mushroom"),
    "car": partial(shared_stream, "car"),
    "soybean": partial(shared_stream, "soybean"),
    "generated": partial(category_stream, 12_000),
    "generated, ten times as long": partial(category_stream, 120_000),
    "26 classes": partial(category_stream, 12_000, n_classes=26),
    "200 columns": partial(category_stream, 6_000, n_columns=200),
    "a column with a long tail": partial(category_stream, 12_000, long_tail=True),
    "random classes": partial(category_stream, 12_000, noise=1),
    "random classes, ten times as long": partial(category_stream, 120_000, noise=1),
}


@benchmark("Streams of categories beside river")
def streams():
    """Each row of a shuffled table is given as a dict to `predict_one` and then to `partial_fit`, from an empty tree.
    River's `HoeffdingTreeClassifier` has its defaults, and is told which columns are categories. The times are means
    for both calls together, and the ratio is our time over river's. The generated streams have ten columns of four
    categories, two classes that follow from three columns, and a random class in a tenth of the rows, except as named.
    The long tail is a Zipf distribution, which brings new categories throughout."""
    return _beside_river(CATEGORY_STREAMS)


@benchmark("Streams of numbers, and ID4")
def slow_streams():
    """The same method, for ID5R on tables with numbers and for ID4 on categories. Magic and adult are cut short."""
    numbers = {name: partial(shared_stream, name, 5000) for name in ("segment", "adult", "magic")}
    id4 = {f"{name}, ID4": partial(shared_stream, name) for name in ("nursery", "mushroom")}
    return _beside_river(numbers) + "\n" + _beside_river(id4, "id4").split("\n", 2)[2]


def _retrieval_times(learner, cases, labels, rows):
    """The seconds to fit and then predict, and to predict again."""
    both = seconds(lambda: learner.fit(cases, labels).predict(rows), 3, 0.5)
    return np.array([both, seconds(lambda: learner.predict(rows), 5, 0.5)])


def _beside_scikit_learn(ours, theirs, algorithms):
    """Each of `ours` and `theirs` is the cases, their labels and the rows to answer."""
    from sklearn.neighbors import KNeighborsClassifier

    own = _retrieval_times(tw.CaseClassifier(), *ours)
    best = np.min([_retrieval_times(KNeighborsClassifier(algorithm=way, n_jobs=-1), *theirs) for way in algorithms], 0)
    return [text for at in (1, 0) for text in (duration(own[at]), duration(best[at]), f"{best[at] / own[at]:.1f}")]


RETRIEVAL_HEADER = ["Predict", "scikit-learn", "Speed-up", "Fit and predict", "scikit-learn", "Speed-up"]


@benchmark("Finding similar cases")
def case_retrieval():
    """A tenth of the rows are answered from their five nearest among the others, on every core. "Predict" is the time
    of a model that has answered before, and "fit and predict" starts from the table. scikit-learn's
    `KNeighborsClassifier` gets the table already one-hot encoded and scaled to a range of 1. It uses Euclidean
    distance, which is its quickest, and the quicker of brute force and its own choice of algorithm. The last table is
    generated, with 30 numbers."""
    import pandas as pd
    from sklearn.preprocessing import minmax_scale

    tables = {name: shared_table(name) for name in ("adult", "nursery", "magic", "letter", "spambase")}
    X, y = continuous_table(20_000)
    lines = []
    for name, (X, y) in (tables | {"continuous": (pd.DataFrame(X), pd.Series(y))}).items():  # noqa: B020
        test, encoded, codes = reference_folds(len(y)) == 0, minmax_scale(one_hot(X)), pd.factorize(y)[0]
        ours, theirs = (X[~test], y[~test], X[test]), (encoded[~test], codes[~test], encoded[test])
        lines.append([name, *_beside_scikit_learn(ours, theirs, ("brute", "auto"))])
    return markdown(["Table", *RETRIEVAL_HEADER], lines)


@benchmark("Finding similar cases in tables of other shapes")
def case_shapes():
    """The same method on normal random numbers. Correlated columns are mixtures of four, with a little noise.
    scikit-learn has the quicker of brute force and, up to 15 columns, a k-d tree."""
    shapes = [(20_000, n_columns, 2000, False) for n_columns in (2, 5, 10, 30, 200)]
    shapes += [(20_000, 30, 2000, True), (20_000, 200, 2000, True), (200_000, 2, 2000, False)]
    shapes += [(200_000, 30, 2000, False), (20_000, 30, 100, False), (20_000, 2, 1, False), (20_000, 30, 1, False)]
    shapes += [(20_000, 200, 1, False), (500, 2, 2000, False), (500, 30, 100, False), (500, 200, 2000, False)]
    rng, lines = np.random.default_rng(0), []
    for n_cases, n_columns, n_rows, correlated in shapes:
        X = rng.normal(size=(n_cases + n_rows, n_columns))
        if correlated:
            X = rng.normal(size=(len(X), 4)) @ rng.normal(size=(4, n_columns)) + 0.1 * X
        X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
        job = X[:n_cases], (X[:n_cases, 0] > 0.5).astype(int), X[n_cases:]
        times = _beside_scikit_learn(job, job, ("brute", "kd_tree") if n_columns <= 15 else ("brute",))
        lines.append([f"{n_cases:,}", f"{n_columns}{', correlated' * correlated}", f"{n_rows:,}", *times])
    return markdown(["Cases", "Columns", "Rows", *RETRIEVAL_HEADER], lines)


@benchmark("Answering an exact repeat")
def exact_repeats():
    """Rows drawn from a case base of ten random numbers each: one by `predict_one`, and 20,000 by `predict`."""
    rng, lines = np.random.default_rng(0), []
    for n_cases in (1_000, 1_000_000):
        X = rng.random((n_cases, 10))
        model, rows = tw.CaseClassifier().fit(X, X[:, 0] > 0.5).model_, X[rng.integers(n_cases, size=20_000)]
        batch = seconds(lambda model=model, rows=rows: model.predict(rows))
        one = per_call(model.predict_one, rows[:5000, np.newaxis].tolist())
        lines.append([f"{n_cases:,}", duration(one), duration(batch / len(rows))])
    return markdown(["Cases", "One row", "Each row of a batch"], lines)


@benchmark("Accuracy of remembered cases")
def case_accuracy():
    """Accuracy over three folds, with the mean number of cases kept in brackets."""
    settings = {"Gower": {}, "Gower, condensed": {"condense": True}, "Forest": {"similarity": "forest"}}
    lines = []
    for name in ("breast-w", "car", "colic", "credit-g", "hypothyroid", "segment", "soybean", "spambase", "vote"):
        X, y = shared_table(name)
        folds, line = reference_folds(len(y)) % 3, [name]
        for chosen in settings.values():
            models = [tw.CaseClassifier(**chosen).fit(X[folds != fold], y[folds != fold]).model_ for fold in range(3)]
            n_right = sum(
                (model.predict(X[folds == fold]) == y[folds == fold]).sum() for fold, model in enumerate(models)
            )
            line.append(f"{n_right / len(y):.1%} ({np.mean([model.n_cases for model in models]):,.0f})")
        lines.append(line)
    return markdown(["Table", *settings], lines)


REGRESSIONS = "abalone ames autoMpg check-times compactiv computers concrete cpu diamonds doctor-visits"
REGRESSIONS += " medical-spending wine-quality"


@benchmark("Adapting numeric answers")
def case_adaptation():
    """Root mean squared error over three folds, of the five nearest cases with and without adaptation, and the ratio
    of their mean absolute errors too. The method was designed on the tables marked *, and not on the others, except
    that outliers in diamonds showed the need to limit how far an adjustment reaches."""
    lines, ratios = [], []
    for place, name in enumerate(REGRESSIONS.split()):
        X, y = shared_table(name)
        folds, errors = reference_folds(len(y)) % 3, np.zeros((2, len(y)))
        for fold, adapt in np.ndindex(3, 2):
            cases = tw.CaseRegressor(adapt=bool(adapt)).fit(X[folds != fold], y[folds != fold])
            errors[adapt, folds == fold] = cases.predict(X[folds == fold]) - y[folds == fold]
        squared, absolute = np.sqrt((errors**2).mean(axis=1)), np.abs(errors).mean(axis=1)
        ratios.append([squared[1] / squared[0], absolute[1] / absolute[0]])
        figures = [f"{each:,.0f}" if each >= 1000 else f"{each:.3g}" for each in (np.std(y), *squared)]
        lines.append([name + " *" * (place % 3 < 2), *figures, *(f"{ratio:.2f}" for ratio in ratios[-1])])
    for label, chosen in (("**Mean**", ratios), ("**Mean of the unmarked**", ratios[2::3])):
        lines.append([label, "", "", "", *(f"{ratio:.2f}" for ratio in np.mean(chosen, axis=0))])
    return markdown(["Table", "Always the mean", "Plain", "Adapted", "Ratio", "Ratio of absolute errors"], lines)


@benchmark("Retaining a case")
def case_retention():
    """One new case by `partial_fit` and then one answer by `predict_one`, averaged over 200, beside fitting the base
    again and answering. The cases have ten random numbers."""
    rng, lines = np.random.default_rng(0), []
    for kind, n_cases in itertools.product((tw.CaseClassifier, tw.CaseRegressor), (10_000, 100_000)):
        X = rng.random((n_cases + 201, 10))
        y = X[:, 0] > 0.5 if kind is tw.CaseClassifier else X[:, 0]
        cases = kind()
        afresh = seconds(lambda: cases.fit(X[:n_cases], y[:n_cases]).predict_one(X[-1]), 1)  # noqa: B023
        started = time.perf_counter()
        for row in range(n_cases, n_cases + 200):
            cases.partial_fit(X[row : row + 1], y[row : row + 1]).predict_one(X[-1])
        each = (time.perf_counter() - started) / 200
        lines.append([f"`{kind.__name__}`", f"{n_cases:,}", duration(each), duration(afresh), f"{afresh / each:.0f}"])
    return markdown(["Estimator", "Cases", "Retain and answer", "Fit and answer", "Ratio"], lines)


@benchmark("The size of a saved forest")
def saved_size():
    """A scikit-learn random forest of 20 trees as its pickle, and the same forest saved by `save`. Times include the
    file system, and `save` is timed from the imported forest. The regressions are generated, with 10 numbers."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    def shared(name):
        X, y = shared_table(name)
        return one_hot(X), y

    common, numbers = {"n_estimators": 20, "n_jobs": -1, "random_state": 0}, continuous_table(10_000, 10, 0)
    forests = {
        "iris": (RandomForestClassifier(**common), shared("iris")),
        "adult": (RandomForestClassifier(**common), shared("adult")),
        "letter, 26 classes": (RandomForestClassifier(**common), shared("letter")),
        "continuous": (RandomForestClassifier(**common), continuous_table(10_000, 10)),
        "regression": (RandomForestRegressor(max_features=3, **common), numbers),
        "regression, leaves of 5": (RandomForestRegressor(max_features=3, min_samples_leaf=5, **common), numbers),
    }
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forest.tw")
        for name, (forest, rows) in forests.items():
            model = tw.from_sklearn(forest.fit(*rows))
            times = seconds(lambda model=model: tw.save(model, path)), seconds(lambda: tw.load(path))
            theirs, ours = len(pickle.dumps(forest)), path.stat().st_size
            sizes = (f"{size / 1000:,.1f} kB" for size in (theirs, ours))
            lines.append([name, f"{model.n_nodes:,}", *sizes, f"{theirs / ours:.1f}", *map(duration, times)])
    return markdown(["Forest", "Nodes", "Pickle", "Model file", "Ratio", "Save", "Load"], lines)
