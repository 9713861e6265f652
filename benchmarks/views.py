"""Viewing and explaining, against the time to fit and against scikit-learn."""

import treewright as tw
from benchmarks.harness import benchmark, continuous_table, duration, markdown, seconds


@benchmark("Viewing a large tree")
def views_of_a_large_tree():
    """A CART tree is grown until pure on 205,000 generated rows of 30 columns. Each call gets a fresh copy of the tree,
    so nothing is cached. The report is given 10,000 new rows. scikit-learn's times are for its `export_text` and
    `export_graphviz`, on a tree with as many leaves."""
    from dataclasses import replace

    from sklearn.tree import DecisionTreeClassifier, export_graphviz, export_text

    X, y = continuous_table(215_000)
    learner = tw.CARTClassifier(pruning=None)
    fit = seconds(lambda: learner.fit(X[10_000:], y[10_000:]), repeats=2)
    tree = learner.model_
    # Random cuts make a tree of the same size in a fraction of the time.
    peer = DecisionTreeClassifier(splitter="random", max_features=3, max_leaf_nodes=tree.n_leaves, random_state=0)
    peer.fit(X[:60_000], y[:60_000])
    calls = {
        "to_text": (tw.to_text, lambda: export_text(peer, max_depth=1000, show_weights=True)),
        "to_dot": (tw.to_dot, lambda: export_graphviz(peer, filled=True)),
        "to_svg": (tw.to_svg, None),
        "to_svg, every leaf": (lambda model: tw.to_svg(model, max_leaves=None), None),
        "explain": (lambda model: str(tw.explain(model, X[0])), None),
        "report": (lambda model: tw.report(model, X[:10_000], y[:10_000]), None),
    }
    rows = [[f"fit ({tree.n_leaves:,} leaves)", duration(fit), "1", ""]]
    for name, (view, theirs) in calls.items():
        taken = seconds(lambda view=view: view(replace(tree)), repeats=1)
        rows.append([name, duration(taken), f"{taken / fit:.2g}", duration(seconds(theirs, 1)) if theirs else ""])
    return markdown(["Call", "Time", "Times the fit", "scikit-learn"], rows)


@benchmark("Importances by permutation")
def permutation_importances():
    """Both libraries measure the same scikit-learn model, which is fitted on 3,000 generated rows of 30 columns. Each
    column is shuffled five times on 2,000 other rows. treewright's time includes importing the model."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.inspection import permutation_importance
    from sklearn.tree import DecisionTreeClassifier

    X, y = continuous_table(5000)
    rows = []
    for name, model in (("one tree", DecisionTreeClassifier()), ("30 trees", RandomForestClassifier(30))):
        arguments = model.set_params(random_state=0).fit(X[2000:], y[2000:]), X[:2000], y[:2000]
        ours = seconds(lambda arguments=arguments: tw.importances(*arguments), repeats=2)
        theirs = seconds(lambda arguments=arguments: permutation_importance(*arguments, random_state=0), repeats=1)
        rows.append([name, duration(ours), duration(theirs), f"{theirs / ours:.1f}"])
    return markdown(["Model", "treewright", "scikit-learn", "Ratio"], rows)
