import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import mutual_info_score

from treewright import TreewrightError
from treewright.diversity import decompose_information, information_diversity


def noisy_copies(size):
    """Every outcome of a fair bit and copies flipped with chance 0.2, with its probability."""
    outcomes = np.array(list(itertools.product((0, 1), repeat=size + 1)))
    labels, y = outcomes[:, 1:], outcomes[:, 0]
    return labels, y, np.where(labels == y[:, np.newaxis], 0.8, 0.2).prod(axis=1) / 2


def bits(member, others):
    return mutual_info_score(member, np.unique(others, axis=0, return_inverse=True)[1].ravel()) / np.log(2)


@pytest.mark.parametrize(
    ("size", "relevance", "redundancies", "informations"),
    [
        (3, 0.834216, [0.240372, 0.191237, 0.240372], [0.593843, 0.642979, 0.593843]),
        (5, 1.390360, [0.626540, 0.382474, 0.529880], [0.763820, 1.007885, 0.860479]),
        (15, 4.171079, [3.189906, 1.338660, 1.977420], [0.981173, 2.832419, 2.193659]),
    ],
)
def test_the_junction_tree_table(size, relevance, redundancies, informations):
    rows, ways = noisy_copies(size), [("exact", 1), ("junction-tree", 1), ("junction-tree", 2)]
    for (method, width), redundancy, information in zip(ways, redundancies, informations, strict=True):
        found = decompose_information(*rows, method=method, width=width)
        # One bit is all that there is to know.
        expected = relevance, redundancy, 0, -redundancy, information if information <= 1 else np.nan, 1
        assert found[:6] == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_exclusive_or_and_copies():
    assert decompose_information([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])[:3] == pytest.approx((0, 0, 1))
    copies = np.array(list("abcd"))[:, np.newaxis].repeat(6, axis=1)
    for method, width in itertools.product(("junction-tree", "order"), (1, 2, 3, 9)):
        assert decompose_information(copies, [0, 0, 1, 1], method=method, width=width).redundancy == pytest.approx(10)


@pytest.mark.parametrize("seed", range(3))
def test_estimates_against_their_definitions(seed):
    rng = np.random.default_rng(seed)
    labels = (rng.random((300, 6)) < 0.25).cumsum(axis=1)[:, rng.permutation(6)] % 4
    y = (labels[:, 0] + labels[:, 1] + (rng.random(300) < 0.1)) % 3
    exact = decompose_information(labels, y, method="exact")
    assert exact.information == pytest.approx(bits(y, labels))

    pairs = np.triu([[bits(one, other) for one in labels.T] for other in labels.T], 1)
    trees = [decompose_information(labels, y, method="junction-tree", width=width) for width in range(1, 6)]
    assert trees[0].redundancy == pytest.approx(-minimum_spanning_tree(-pairs).sum())
    assert all(tree.conditional_redundancy <= exact.conditional_redundancy + 1e-9 for tree in trees)
    assert trees[-1][:6] == pytest.approx(exact[:6])

    by_order = sum(
        max(bits(labels[:, at], labels[:, others]) for others in itertools.combinations(range(at), min(at, 2)))
        for at in range(1, 6)
    )
    assert decompose_information(labels, y, method="order", width=2).redundancy == pytest.approx(by_order)


def test_out_of_bag_votes_stand_for_new_rows():
    X, y = make_classification(4000, 6, flip_y=0.2, random_state=0)
    forest = RandomForestClassifier(20, random_state=0).fit(X[:2000], y[:2000])
    training, new = (information_diversity(forest, X[rows], y[rows]) for rows in (slice(2000), slice(2000, None)))
    assert (training.method, training.width) == ("junction-tree", 1)
    assert training.relevance == pytest.approx(new.relevance, rel=0.2)
    with pytest.raises(TreewrightError, match="Too few rows are out of bag"):
        information_diversity(forest, X[:2000], y[:2000], method="exact")


def test_hopeless_work_is_refused():
    with pytest.raises(TreewrightError, match="too much work"):
        decompose_information(np.zeros((10, 200)), np.zeros(10), method="order", width=5)
