"""The simple genetic algorithm, on whole populations."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treewright._runtime.arrays import Array
from treewright._runtime.errors import TreewrightError
from treewright._runtime.observers import observer
from treewright._runtime.progress import progress
from treewright._runtime.threads import checkpoint
from treewright.genetic.checks import check_rate, check_whole
from treewright.genetic.operators import SELECTIONS, breed
from treewright.genetic.random import new_stream

MAX_POPULATION_BITS = 1 << 30


@dataclass(frozen=True, eq=False)
class Evolution:
    """The result of `evolve`: the best individual, each generation's best and mean fitness, and the last population."""

    # The fittest individual of any generation, and the earliest of equals.
    best: Array = field(repr=False)
    best_fitness: float
    # Each generation's best and mean fitness, starting with the first population.
    history: Array = field(repr=False)
    mean_history: Array = field(repr=False)
    # The last generation.
    population: Array = field(repr=False)
    fitness: Array = field(repr=False)
    stopped_by: Literal["generations", "target", "patience"]


class Breeding(NamedTuple):
    """One generation's stages, for a trace. Neighbours in `chosen` are mates."""

    parents: Array
    fitness: Array
    chosen: Array
    points: Array
    crossed: Array
    children: Array
    # The parents that then take the first children's places.
    elite: Array


def evolve(
    fitness: Callable[[Array], ArrayLike],
    n_bits: int,
    population_size: int = 100,
    generations: int = 100,
    crossover_rate: float = 0.8,
    mutation_rate: float | None = None,
    *,
    selection: str = "roulette",
    tournament_size: int = 3,
    elitism: int = 0,
    target: float | None = None,
    patience: int | None = None,
    initial: ArrayLike | None = None,
    random_state: Any = 0,
) -> Evolution:
    """Search for the string of `n_bits` bits with the highest fitness.

    `fitness` receives a read-only (individuals, bits) array of booleans, and returns a number for each individual.
    `crossover_rate` is the probability that a pair is crossed. `mutation_rate` is the probability that each bit flips,
    which by default is 1 / `n_bits` and at most 0.05.

    `selection` is "roulette", "remainder" or "tournament", which takes the best of `tournament_size` individuals. The
    `elitism` fittest individuals pass to the next generation unchanged. Rows of `initial` replace random individuals in
    the first population.

    The run ends after `generations`, or when a fitness reaches `target`, or after `patience` generations without a new
    best.

    >>> evolve(lambda bits: bits.sum(axis=1), n_bits=20, selection="tournament").best_fitness
    20.0
    """
    check_whole("n_bits", n_bits, 1, MAX_POPULATION_BITS // 2)
    check_whole("population_size", population_size, 2, MAX_POPULATION_BITS // int(n_bits))
    check_whole("generations", generations, 0)
    check_whole("tournament_size", tournament_size, 1, max(population_size, 3))
    check_whole("elitism", elitism, 0, population_size - 1)
    check_rate("crossover_rate", crossover_rate)
    mutation_rate = min(1 / n_bits, 0.05) if mutation_rate is None else mutation_rate
    check_rate("mutation_rate", mutation_rate)
    if patience is not None:
        check_whole("patience", patience, 1)
    if target is not None and (not isinstance(target, Real) or math.isnan(target)):
        raise TreewrightError(f"target must be a number, not {target!r}.")
    if selection not in SELECTIONS:
        raise TreewrightError(f"selection must be one of {', '.join(map(repr, SELECTIONS))}, not {selection!r}.")
    try:
        generator = np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise TreewrightError(f"random_state must be a whole number, 0 or more, not {random_state!r}.") from None

    population = _first_population(population_size, n_bits, initial, generator)
    options = SELECTIONS.index(selection), int(tournament_size), float(crossover_rate), float(mutation_rate)
    work = (
        new_stream(generator),
        np.empty(population_size),
        np.arange(population_size),
        np.empty(population_size, np.int64),
        np.empty(population_size, np.int64),
    )
    history: list[float] = []
    means: list[float] = []
    best, record, stopped_by = population[0], 0, "generations"
    with progress("Evolving", generations + 1) as advance:
        for generation in range(generations + 1):
            checkpoint()
            scores, leader = _score(fitness, population, generation)
            history.append(scores[leader])
            means.append((scores / population_size).sum())
            if history[-1] > history[record] or not generation:
                best, record = population[leader].copy(), generation
            advance()
            if target is not None and history[-1] >= target:
                stopped_by = "target"
                break
            if patience is not None and generation - record >= patience:
                stopped_by = "patience"
                break
            if generation < generations:
                population = _next_generation(population, scores, options, work, elitism)
    return Evolution(best, float(history[record]), np.array(history), np.array(means), population, scores, stopped_by)  # type: ignore[arg-type]


def _next_generation(
    parents: Array, scores: Array, options: tuple[Any, ...], work: tuple[Array, ...], elitism: int
) -> Array:
    elite = np.argsort(-scores, kind="stable")[:elitism] if elitism else np.empty(0, np.int64)
    if report := observer("bred"):
        # Mutation draws last, so from a copy of the stream all that comes before it happens alike.
        crossed = _bred(parents, scores, *options[:-1], 0.0, *(array.copy() for array in work))
    children = _bred(parents, scores, *options, *work)
    if report:
        *_, chosen, points = work
        report(Breeding(parents, scores, chosen, points, crossed, children, elite))
    if elitism:
        children[:elitism] = parents[elite]
    return children


def _bred(parents: Array, scores: Array, *arguments: Any) -> Array:
    # A new array each time, as the fitness function may keep the one it was given.
    children = np.empty_like(parents)
    breed(parents.view(np.uint8).ravel(), scores, *arguments, children.view(np.uint8).ravel())
    return children


def _first_population(size: int, n_bits: int, initial: ArrayLike | None, generator: np.random.Generator) -> Array:
    population = generator.integers(0, 2, (size, n_bits), dtype=bool)
    if initial is not None:
        given = np.atleast_2d(initial)
        if given.shape[1:] != (n_bits,) or len(given) > size or not np.isin(given, (0, 1)).all():
            raise TreewrightError(f"initial must be at most {size} rows of {n_bits} zeros and ones.")
        population[: len(given)] = given
    return population


def _score(fitness: Callable[[Array], ArrayLike], population: Array, generation: int) -> tuple[Array, int]:
    """Each individual's fitness, and the position of the fittest."""
    population.setflags(write=False)
    returned = fitness(population)
    try:
        scores = np.array(returned, np.float64)
    except (TypeError, ValueError):
        raise TreewrightError("fitness must return numbers, one for each individual.") from None
    if scores.shape != (len(population),):
        raise TreewrightError(
            f"fitness is given all {len(population)} individuals at once and must return a number for each,"
            f" but its result has shape {scores.shape}. Work along axis 1, as in bits.sum(axis=1)."
        )
    leader = int(scores.argmax())  # The first NaN, if there is one.
    if not scores[leader] < math.inf:
        raise TreewrightError(
            f"fitness gave {'NaN' if math.isnan(scores[leader]) else 'infinity'} for individual {leader} of generation"
            f" {generation}. Return a finite number, or -inf for an individual that must not breed."
        )
    return scores, leader
