"""Rule lists beside the C4.5 trees that they are drawn from."""

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, duration, geometric_mean, markdown, reference_folds, seconds
from tests.shared import INDEX, shared_table


@benchmark("Rule lists: accuracy and size")
def rule_list_accuracy():
    """Both learners are scored by 10-fold cross-validation with default settings, on each of the main public
    classification tables of more than 50 rows. The count of rules includes the default rule, and the count of leaves
    includes empty ones. The rule list's constants were chosen on these tables, with different folds."""
    figures = {}
    for name, entry in INDEX.items():
        if entry["task"] == "classification" and entry["rows"] > 50:
            (X, y), folds, totals = shared_table(name), reference_folds(entry["rows"]), np.zeros(4)
            for held_out in (folds == fold for fold in range(10)):
                tree, rules = (
                    learner(categorical_features=entry["categorical"]).fit(X[~held_out], y[~held_out])
                    for learner in (tw.C45Classifier, tw.RuleClassifier)
                )
                right = [model.score(X[held_out], y[held_out]) * held_out.mean() for model in (tree, rules)]
                totals += [*right, tree.model_.n_leaves / 10, len(rules.model_.rules) / 10]
            figures[name] = [*totals, totals[3] / totals[2]]
    columns = np.array(list(figures.values())).T
    figures["**Mean**"] = columns.mean(axis=1)
    figures["**Geometric mean**"] = list(map(geometric_mean, columns))
    rows = [
        [name, f"{a:.2%}", f"{b:.2%}", f"{c:.1f}", f"{d:.1f}", f"{e:.2f}"] for name, (a, b, c, d, e) in figures.items()
    ]
    return markdown(["Table", "C4.5", "Rule list", "Leaves", "Rules", "Rules for each leaf"], rows)


@benchmark("Rule lists: time to fit")
def rule_list_speed():
    """The whole `fit` is timed on a pandas frame. The rule list's time includes growing its C4.5 tree."""
    rows = []
    for name in ("credit-g", "spambase", "adult", "letter"):
        X, y = shared_table(name)
        tree, rules = (
            seconds(lambda model=model, X=X, y=y: model.fit(X, y), budget=1)
            for model in (tw.C45Classifier(), tw.RuleClassifier())
        )
        rows.append([name, duration(tree), duration(rules), f"{rules / tree:.1f}"])
    return markdown(["Table", "C4.5", "Rule list", "Times as long"], rows)
