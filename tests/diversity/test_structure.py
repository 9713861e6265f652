import itertools

import numpy as np
import pytest
from edist.ted import standard_ted

from benchmarks.selection import adjacency
from tests.random_models import deep_tree, random_forest, random_schema
from treewright import Forest, TreewrightError, diversity
from treewright.data.schema import Column, Kind, Schema
from treewright.diversity import edit_distance, structure
from treewright.model.nodes import Node, tree_from_nodes
from treewright.model.splits import THRESHOLD

PLANE = Schema((Column("X"), Column("Y"), Column("Z")), Column("sign", Kind.CATEGORY, ("+", "-")))


def build(shape):
    def node(part):
        if isinstance(part, str):
            return Node(counts=[part == "+", part == "-"])
        return Node(THRESHOLD, "XYZ".index(part[0]), part[1], children=[node(part[2]), node(part[3])])

    return tree_from_nodes(PLANE, node(shape))


def random_shape(rng, n_tests):
    if not n_tests:
        return "+"
    left = rng.integers(n_tests)
    return rng.choice(list("XYZ")), rng.random(), random_shape(rng, left), random_shape(rng, n_tests - 1 - left)


def by_edist(forest, max_depth=None):
    known = {}
    shapes = [adjacency(tree, edit_distance.labels_of(tree, known), max_depth) for tree in forest.trees]
    return [[standard_ted(*a, *b) if a[0] and b[0] else len(a[0]) + len(b[0]) for a in shapes] for b in shapes]


def test_figure_2_3_of_the_thesis():
    first = build(("X", 3, "+", ("Y", 7, "-", "+")))
    second = build(("X", 3, "+", ("Y", 3, "-", ("X", 7, "+", ("Y", 7, "-", "+")))))
    third = build(("X", 5, "+", "-"))
    # Each unit square is cut in two along the diagonal, so the mean over these points is an exact area.
    points = np.array([(x + dx, y + 1 - dx, 0) for x, y, dx in itertools.product(range(10), range(10), (0.25, 0.75))])
    truth = np.where(points[:, 1] >= points[:, 0], "+", "-")
    repeated, varied = Forest.of([first, third, first]), Forest.of([first, third, second])
    assert [np.mean(forest.predict(points) != truth) for forest in (repeated, varied)] == [0.17, 0.13]

    assert diversity.tree_distances(Forest.of([first, second, third])).tolist() == [[0, 2, 1], [2, 0, 3], [1, 3, 0]]
    distances = [diversity.tree_distances(forest) for forest in (repeated, varied)]
    assert [diversity.tree_matching_diversity(one) for one in distances] == pytest.approx([2 / 3, 2 / 3])
    assert [diversity.tree_matching_diversity(one, scale=3) for one in distances] == pytest.approx([2 / 9, 2 / 3])


@pytest.mark.parametrize("max_depth", [None, 1, 3])
def test_binary_trees_against_edist(max_depth, monkeypatch):
    monkeypatch.setattr(edit_distance, "_STEPS_IN_A_CALL", 900)
    monkeypatch.setattr(structure, "_ROW_LENGTH", 100)
    rng = np.random.default_rng(0)
    forest = Forest.of([build(random_shape(rng, size)) for size in (0, 1, 2, 0, *rng.integers(40, size=14), 0)])
    assert diversity.tree_distances(forest, max_depth).tolist() == by_edist(forest, max_depth)


@pytest.mark.parametrize("seed", range(12))
def test_every_kind_of_split_against_edist(seed):
    rng = np.random.default_rng(seed)
    forest = random_forest(rng, random_schema(rng))
    assert diversity.tree_distances(forest).tolist() == by_edist(forest)


def test_nothing_to_compare_has_no_diversity():
    for trees in ([build("+")] * 3, [build(("X", 1, "+", "-"))]):
        result = diversity.structural_diversity(Forest.of(trees))
        assert (result.tmd, result.distances.any(), result.max_depth) == (0, False, None)


def test_a_chain_of_1500_tests():
    tree = deep_tree(1500)
    top = tree.collapse(np.arange(tree.n_nodes) >= tree.levels[1000].start)
    assert diversity.tree_distances(Forest.of([tree, top]))[0, 1] == tree.n_leaves - top.n_leaves


def test_too_much_work_names_a_depth_that_fits(monkeypatch):
    rng = np.random.default_rng(0)
    forest = Forest.of([build(random_shape(rng, 200)) for _ in range(4)])
    monkeypatch.setattr(structure, "QUICK_STEPS", 1e5)
    capped = diversity.structural_diversity(forest)
    assert capped.distances.tolist() == by_edist(forest, capped.max_depth)
    with pytest.raises(TreewrightError, match=f"max_depth={capped.max_depth} "):
        diversity.tree_distances(forest, capped.max_depth + 1, max_steps=1e5)
    with pytest.raises(TreewrightError, match="max_depth must be"):
        diversity.tree_distances(forest, 0)
