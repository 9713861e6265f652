import itertools

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor

import treewright as tw
from treewright.data.resampling import whole_rows
from treewright.diversity.votes import votes_of
from treewright.ensemble.dca import best_subset, dca, project
from treewright.ensemble.residuals import residual_products
from treewright.ensemble.selection import METHODS, error_curve, select_by

X, y = make_classification(2400, 10, n_informative=5, n_classes=3, flip_y=0.05, random_state=0)
TRAINING, CHOOSING, TEST = (X[:600], y[:600]), (X[600:900], y[600:900]), (X[900:], y[900:])


def grown(n_trees, **options):
    return tw.from_sklearn(RandomForestClassifier(n_trees, random_state=0, **options).fit(*TRAINING))


@pytest.fixture(scope="module")
def forest():
    return grown(40, max_features=1)


def positions(forest, chosen):
    return [forest.trees.index(tree) for tree in chosen.trees]


def error(forest, rows=TEST):
    return np.mean(forest.predict(rows[0]) != rows[1])


@pytest.mark.parametrize(("behaviour", "structure"), [(0, 0), (0.3, 0), (0, 0.3), (1, 1)])
@pytest.mark.parametrize("size", [1, 4, 9])
def test_drse_matches_brute_force(size, behaviour, structure):
    pool = grown(12, max_leaf_nodes=24)
    scores = np.array([tree.predict_proba(CHOOSING[0]) for tree in pool.trees])
    apart = ((scores[:, np.newaxis] - scores) ** 2).sum(axis=3).mean(axis=2)
    distances = tw.diversity.tree_distances(pool)
    reward = (behaviour * apart + structure * distances * apart.sum() / distances.sum()) / 2

    def objective(members):
        brier = ((scores[members].mean(axis=0) - np.eye(3)[CHOOSING[1]]) ** 2).sum(axis=1).mean()
        return brier - reward[np.ix_(members, members)].mean()

    chosen = tw.select(pool, *CHOOSING, size, behaviour=behaviour, structure=structure)
    assert positions(pool, chosen) == min(map(list, itertools.combinations(range(12), size)), key=objective)


@pytest.mark.parametrize("term", ["behaviour", "structure"])
def test_an_automatic_weight_is_the_best_on_rows_that_did_not_choose_the_trees(term):
    pool, (rows, labels) = grown(12, max_leaf_nodes=24), CHOOSING
    votes = votes_of(pool, rows, labels)

    def held_out_brier(weight):
        total = 0
        for train, test in whole_rows(votes.table).folds(5, 0):
            chosen = tw.select(pool, rows[train > 0], labels[train > 0], 4, **{term: weight})
            total += ((chosen.predict_proba(rows[test > 0]) - np.eye(3)[labels[test > 0]]) ** 2).sum()
        return total

    best = min((0, 0.03, 0.1, 0.3, 1), key=held_out_brier)
    found = select_by(votes, 4, "drse", **{"behaviour": 0, "structure": 0, term: "auto"}, random_state=0)
    assert getattr(found.weights, term) == best
    assert found.forest.trees == tw.select(pool, rows, labels, 4, **{term: best}).trees


@pytest.mark.parametrize("estimator", [tw.BoostedClassifier, tw.BoostedRegressor])
@pytest.mark.parametrize("job", [tw.select, tw.diversity.ambiguity])
def test_the_terms_of_a_sum_are_not_taken_for_votes(estimator, job):
    with pytest.raises(tw.TreewrightError, match="adds its trees up"):
        job(estimator(n_estimators=3).fit(*TRAINING), *CHOOSING)


def test_solver_on_matrices_that_are_not_positive_definite():
    subsets, n_best = np.array(list(itertools.combinations(range(11), 4))), 0
    for seed in range(20):
        costs = np.random.default_rng(seed).normal(size=(11, 11))
        costs += costs.T
        assert len(set(dca(costs, 4))) == 4
        best = subsets[costs[subsets[:, :, np.newaxis], subsets[:, np.newaxis]].sum(axis=(1, 2)).argmin()]
        n_best += np.array_equal(best_subset(costs, 4), best)
    assert n_best >= 18
    assert len(best_subset(np.ones((6, 6)), 2)) == 2


def test_projection():
    assert project(np.array([3.0, 0.4, 0.2, -1]), 2) == pytest.approx([1, 0.6, 0.4, 0])


def test_out_of_bag_products_estimate_those_of_new_rows(forest):
    training, new = (residual_products(votes_of(forest, *rows)) for rows in (TRAINING, TEST))
    assert training.mean() == pytest.approx(new.mean(), rel=0.1)
    assert training.trace() == pytest.approx(new.trace(), rel=0.1)


@pytest.mark.parametrize("rows", [TRAINING, CHOOSING], ids=["training", "new"])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_that_many_of_the_same_trees(forest, method, rows):
    chosen = tw.select(forest, *rows, 7, method)
    assert len(set(positions(forest, chosen))) == 7
    assert positions(forest, tw.select(forest, *rows, 7, method, n_jobs=1)) == positions(forest, chosen)


@pytest.mark.parametrize("rows", [TRAINING, CHOOSING, (X[599::-1], y[599::-1])], ids=["training", "new", "shuffled"])
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"kappa", "structural", "drep", "margin-distance"}))
def test_useless_members_are_left_out(method, rows):
    mixed = RandomForestClassifier(6, max_depth=1, max_features=1, warm_start=True, random_state=0).fit(*TRAINING)
    mixed = tw.from_sklearn(mixed.set_params(n_estimators=24, max_depth=None, max_features=4).fit(*TRAINING))
    assert sum(position < 6 for position in positions(mixed, tw.select(mixed, *rows, 5, method))) <= 1


def test_reduce_error_against_its_definition(forest):
    answers, order = np.array([tree.predict(CHOOSING[0]) for tree in forest.trees]), []

    def credit(members):
        counts = np.eye(3)[answers[members]].sum(axis=0)
        tied = counts == counts.max(axis=1, keepdims=True)
        return (tied[np.arange(300), CHOOSING[1]] / tied.sum(axis=1)).sum()

    for member in positions(forest, tw.select(forest, *CHOOSING, 8, "reduce-error")):
        best = max(credit([*order, other]) for other in set(range(40)) - set(order))
        order.append(member)
        assert credit(order) == pytest.approx(best)


def test_margin_distance_against_its_definition(forest):
    signs = np.array([np.where(tree.predict(CHOOSING[0]) == CHOOSING[1], 1, -1) for tree in forest.trees])
    order = positions(forest, tw.select(forest, *CHOOSING, 8, "margin-distance"))
    for step, member in enumerate(order):
        distances = np.linalg.norm((signs + signs[order[:step]].sum(axis=0)) / 40 - 0.075, axis=1)
        assert distances[member] == pytest.approx(np.delete(distances, order[:step]).min())


def test_without_bootstrap_the_choice_is_still_informed():
    whole = ExtraTreesClassifier(10, max_features=1, warm_start=True, random_state=0).fit(*TRAINING)
    whole = tw.from_sklearn(whole.set_params(n_estimators=40, max_features=None).fit(*TRAINING))
    assert error(tw.select(whole, *TRAINING, 5)) < error(tw.Forest.of(whole.trees[:5])) - 0.03


def test_regression():
    X, y = make_friedman1(1200, random_state=0)
    forest = tw.from_sklearn(RandomForestRegressor(40, max_features=1, random_state=0).fit(X[:400], y[:400]))

    def loss(model):
        return np.mean((model.predict(X[400:]) - y[400:]) ** 2)

    arbitrary = np.mean([loss(tw.Forest.of(forest.trees[at : at + 5])) for at in range(0, 40, 5)])
    for method in ("drse", "gasen", "reduce-error"):
        assert loss(tw.select(forest, X[:400], y[:400], 5, method)) < arbitrary
    with pytest.raises(tw.TreewrightError, match="needs classes"):
        tw.select(forest, X, y, 5, "drep")


def test_the_curve_is_measured_on_other_rows(forest):
    curve = error_curve(forest, *CHOOSING, X_test=TEST[0], y_test=TEST[1])
    assert sorted(curve.order) == list(range(40))
    assert curve.errors[[4, -1]] == pytest.approx(
        [error(tw.select(forest, *CHOOSING, 5, "reduce-error")), error(forest)]
    )
    assert error_curve(forest, *TRAINING).errors.min() > error(forest) - 0.05
    with pytest.raises(tw.TreewrightError, match="Give X_test"):
        error_curve(forest, *CHOOSING)
    for rows in (TRAINING, CHOOSING):
        with pytest.raises(tw.TreewrightError, match="used for fitting"):
            error_curve(forest, *CHOOSING, X_test=rows[0], y_test=rows[1])


def test_the_curve_without_test_rows_is_about_the_curve_with_them():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    forest = RandomForestRegressor(30, max_features=0.5, random_state=0).fit(X[:2000], y[:2000])
    own, tested = (
        error_curve(forest, X[:2000], y[:2000], **test) for test in ({}, {"X_test": X[2000:], "y_test": y[2000:]})
    )
    assert np.array_equal(own.order, tested.order)
    assert own.errors[[2, 4, 9]] == pytest.approx(tested.errors[[2, 4, 9]], rel=0.25)


def test_a_selected_forest_gives_no_figures_from_the_rows_that_chose_it(forest, tmp_path):
    tw.save(tw.select(forest, *TRAINING, 30), tmp_path / "chosen.tw")
    with pytest.raises(tw.TreewrightError, match="has not seen"):
        tw.diversity.ambiguity(tw.load(tmp_path / "chosen.tw"), *TRAINING)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n_trees": 41}, "has 40"), ({"n_trees": 0}, "n_trees must"), ({"method": "DRSE"}, "Did you mean 'drse'")],
)
def test_mistakes(forest, options, message):
    with pytest.raises(tw.TreewrightError, match=message):
        tw.select(forest, *TRAINING, **options)
