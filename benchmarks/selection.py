"""Distances between a forest's trees, and selecting among them."""

import numpy as np

import treewright as tw
from benchmarks.ensembles import SEED, fitted, split, timed
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds
from tests.shared import shared_table
from treewright.ensemble.selection_comparison import COMPARED

CLASSES = ["credit-g", "diabetes", "credit-a", "soybean", "segment", "splice", "kr-vs-kp", "spambase", "car"]
CLASSES += ["cells", "hpc-jobs", "contraceptive"]
NUMBERS = ["concrete", "autoMpg"]
POOLS = {"Random forests": "sqrt", "Bagged trees": None}


def adjacency(tree, labels, max_depth=None):
    """A tree's tests as edist takes them: labels and lists of children, depth first."""
    names, children, waiting = [], [], [(0, None, 0)]
    while waiting:
        node, parent, depth = waiting.pop()
        if not tree.is_leaf[node] and depth != max_depth:
            if parent is not None:
                children[parent].append(len(names))
            waiting += [(child, len(names), depth + 1) for child in reversed(tree.children(node))]
            names.append(int(labels[node]))
            children.append([])
    return names, children


@benchmark("Tree distances")
def tree_distances():
    """The time to compute all 1,225 distances among 50 scikit-learn trees of 300 tests each. edist uses one thread. It
    is timed on every fifth pair and that time is multiplied by five. The two sets of distances are checked to be
    equal."""
    from edist.ted import standard_ted

    rows = []
    for name, (X, y) in {"generated": continuous_table(6000), "splice": split("splice", SEED)[:2]}.items():
        forest = tw.from_sklearn(fitted(X, y, SEED, 50, max_leaf_nodes=301))
        shapes = [adjacency(tree, tree.splits.column) for tree in forest.trees]
        pairs = np.transpose(np.triu_indices(50, 1))[::5]
        expected, peer = timed(lambda: [standard_ted(*shapes[i], *shapes[j]) for i, j in pairs])  # noqa: B023
        assert tw.diversity.tree_distances(forest)[*pairs.T].tolist() == expected
        one, every = (seconds(lambda: tw.diversity.tree_distances(forest, n_jobs=n), 1) for n in (1, None))  # noqa: B023
        rows.append([name, *map(duration, (5 * peer, one, every)), f"{5 * peer / every:.1f}"])
    return markdown(["Table", "edist", "One thread", "Every core", "Times as fast"], rows)


def trial(name, max_features):
    X, y = shared_table(name)
    rows = np.random.default_rng(0).permutation(len(y))[:1500]
    forest = (tw.ForestClassifier if name in CLASSES else tw.ForestRegressor)(50, max_features=max_features, n_jobs=1)
    return tw.compare_selection(forest, X.iloc[rows], y.iloc[rows], sizes=[5, 10], n_folds=3)


def mean_text(values):
    return f"{np.mean(values):+z.2f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2f}"


def pool_table(title, results):
    """Each table counts once, with its mean over the sizes."""
    errors = [result.curves["error_rate"] for result in results if "error_rate" in result.curves]
    squares = [result.curves.get("brier") or result.curves["mean_squared_error"] for result in results]
    rows = []
    for method in COMPARED:
        points = [100 * curves[method].gain.mean() for curves in errors]
        shares = [
            [100 * np.mean(curves[name].gain / curves["arbitrary"].error) for name in (method, "drse")]
            for curves in squares
            if method in curves
        ]
        own, plain = np.transpose(shares)
        lead = [mean_text(own - plain), f"{np.sum(own > plain)} of {len(own)}"] if method != "drse" else ["", ""]
        rows.append([method, mean_text(points), mean_text(own), *lead])
    header = [title, "Error rate, points", "Squared error, %", "Lead over DRSE, %", "Tables led"]
    chosen = np.concatenate([result.weights["drse+both"].reshape(-1, 2) for result in results])
    behaviour, structure = (chosen > 0).mean(axis=0)
    return (
        f"{markdown(header, rows)}\n\nWith both tuned, the weight of behaviour was above 0 in {behaviour:.0%} of the"
        f" selections, and that of structure in {structure:.0%}."
    )


@benchmark("Selection")
def selection():
    """`compare_selection` with three folds keeps 5 and 10 of 50 fully grown trees, on up to 1,500 rows of each of
    twelve public classification tables and two regression tables. Each figure is the gain over a random choice of
    trees, averaged over the two sizes, with its standard error across tables. Squared error is the Brier score, or the
    mean squared error in a regression, and the last two columns compare each method with DRSE by it. The regressions
    are left out of the error rates, and of the methods that need classes."""
    return "\n\n".join(
        pool_table(title, [trial(name, columns) for name in CLASSES + NUMBERS]) for title, columns in POOLS.items()
    )


@benchmark("Selection: standard errors")
def selection_errors():
    """This checks the standard errors that `compare_selection` reports. It keeps 5 of 20 trees on each of 40 separate
    samples of 300 rows from one generated table. A correct standard error equals the standard deviation of the gain
    across the samples."""
    X, y = continuous_table(40 * 300, n_columns=8)
    methods = ["orientation", "reduce-error", "kappa"]
    results = [
        tw.compare_selection(tw.ForestClassifier(20, random_state=seed), X[rows], y[rows], methods=methods, sizes=[5])
        for seed, rows in enumerate(np.split(np.arange(len(y)), 40))
    ]
    rows = []
    for measure in results[0].curves:
        for method in methods:
            _, _, gain, stated = np.concatenate([result.curves[measure][method] for result in results], axis=1)
            rows.append([f"{method}, {measure}", f"{gain.std(ddof=1):.4f}", f"{stated.mean():.4f}"])
    return markdown(["Method and measure", "Standard deviation", "Mean standard error"], rows)
