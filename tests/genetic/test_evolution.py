import numpy as np
import pytest

from treewright import TreewrightError
from treewright.genetic import Genome, Integer, Real, evolve, operators


def ones(bits):
    return bits.sum(axis=1)


@pytest.mark.parametrize("selection", operators.SELECTIONS)
@pytest.mark.parametrize("shift", [0, -100])
def test_finds_the_optimum_and_stops_there(selection, shift):
    found = evolve(
        lambda bits: ones(bits) + shift, 24, generations=500, selection=selection, elitism=1, target=24 + shift
    )
    assert found.best.all()
    assert (found.best_fitness, found.stopped_by) == (24 + shift, "target")
    assert (np.diff(found.history) >= 0).all()
    assert found.history[-2] < found.history[-1]


def test_history_and_best_cover_every_generation():
    seen = []
    found = evolve(lambda bits: seen.append(bits) or ones(bits), 40, 11, 30, mutation_rate=0.3)
    scores = np.sum(seen, axis=2)
    assert scores.shape == (31, 11)
    assert found.history.tolist() == scores.max(axis=1).tolist()
    assert found.mean_history == pytest.approx(scores.mean(axis=1))
    assert found.best.sum() == found.best_fitness == scores.max() > found.history[-1]


def test_patience():
    found = evolve(lambda bits: np.zeros(len(bits)), 1, patience=4)
    assert (len(found.history), found.stopped_by) == (5, "patience")


@pytest.mark.parametrize("selection", operators.SELECTIONS)
def test_a_seed_gives_one_run_compiled_or_not(selection, monkeypatch):
    first, other = (evolve(ones, 30, 9, 10, selection=selection, random_state=seed).population for seed in (1, 2))
    monkeypatch.setattr("treewright.genetic.evolution.breed", operators.breed.uncompiled)
    assert evolve(ones, 30, 9, 10, selection=selection, random_state=1).population.tolist() == first.tolist()
    assert first.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fitness": lambda bits: np.where(np.arange(100) == 7, np.nan, 1)}, "NaN for individual 7 of generation 0"),
        ({"fitness": lambda bits: ones(bits) + np.inf}, "infinity"),
        ({"fitness": np.sum}, "axis=1"),
        ({"fitness": lambda bits: ["good"] * 100}, "must return numbers"),
        ({"n_bits": 0}, "n_bits"),
        ({"n_bits": 10**6, "population_size": 10**6}, "population_size"),
        ({"population_size": 10.5}, "population_size"),
        ({"mutation_rate": np.nan}, "mutation_rate"),
        ({"crossover_rate": 80}, "crossover_rate"),
        ({"elitism": 100}, "elitism"),
        ({"selection": "rank"}, "'roulette'"),
        ({"initial": [1, 2, 0]}, "zeros and ones"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(TreewrightError, match=message):
        evolve(**{"fitness": ones, "n_bits": 3} | options)


@pytest.mark.parametrize("gray", [False, True])
@pytest.mark.parametrize(("low", "high"), [(0, 7), (-3, 2), (5, 5), (1, 100), (2**60, 2**60 + 9)])
def test_every_integer_has_a_code_and_every_code_an_integer(low, high, gray):
    genome = Genome(Integer(low, high), gray=gray)
    (values,) = genome.decode(np.arange(2**genome.n_bits)[:, np.newaxis] >> np.arange(genome.n_bits) & 1)
    assert set(values.tolist()) == set(range(low, high + 1))
    assert np.bincount(values - low).max() <= 2
    assert genome.decode(genome.encode(values))[0].tolist() == values.tolist()


def test_fields_join_with_the_highest_bit_first():
    genome = Genome(Integer(0, 7), Real(-1, 0.3, n_bits=2))
    assert genome.decode([1, 1, 0, 1, 1]) == (6, 0.3)
    assert genome.encode(1, -0.9).tolist() == [0, 0, 1, 0, 0]


def test_gray_neighbours_differ_in_one_bit():
    bits = Genome(Integer(0, 63), gray=True).encode(np.arange(64))
    assert (np.diff(bits, axis=0).sum(axis=1) == 1).all()


def test_minimises_over_joined_fields():
    genome = Genome(Real(-5, 5), Integer(0, 20), gray=True)

    def fitness(bits):
        x, n = genome.decode(bits)
        return -((x - 1.234) ** 2) - abs(n - 13)

    best = evolve(fitness, genome.n_bits, selection="tournament").best
    assert genome.decode(best) == pytest.approx((1.234, 13), abs=1e-3)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Integer(3, 2),
        lambda: Real(0, np.inf),
        lambda: Real(0, 1, 64),
        lambda: Genome(),
        lambda: Genome(Integer(0, 3)).decode([1, 0, 1]),
        lambda: Genome(Integer(0, 3)).encode(4),
    ],
)
def test_bad_fields_are_refused(mistake):
    with pytest.raises(TreewrightError):
        mistake()
