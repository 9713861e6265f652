"""The GA, the classifier system and the evolved tree."""

import array
import random
import time

import numpy as np

import treewright as tw
from benchmarks.harness import benchmark, duration, geometric_mean, markdown, reference_folds, seconds
from tests.genetic.problems import blocked_maze, multiplexer, suttons_maze, winding_maze

TABLES = "iris breast-cancer vote labor soybean credit-g diabetes glass breast-w credit-a colic car sick segment"
LARGER_TABLES = "kr-vs-kp splice spambase nursery magic letter adult"


def _ours_one_max(selection, seed):
    def ones(bits):
        return bits.sum(axis=1)

    return tw.genetic.evolve(ones, 200, 200, 50, 0.8, 0.005, selection=selection, random_state=seed).best_fitness


def _deap_one_max(selection, seed, container=array.array):
    from deap import algorithms, base, creator, tools

    if not hasattr(creator, "Ones"):
        creator.create("Ones", base.Fitness, weights=(1.0,))
        creator.create("Packed", array.array, typecode="b", fitness=creator.Ones)
        creator.create("Listed", list, fitness=creator.Ones)
    random.seed(seed)
    toolbox, scores = base.Toolbox(), []

    def ones(bits):
        scores.append(sum(bits))
        return (scores[-1],)

    toolbox.register("evaluate", ones)
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.005)
    if selection == "tournament":
        toolbox.register("select", tools.selTournament, tournsize=3)
    else:
        toolbox.register("select", tools.selRoulette)
    individual = creator.Listed if container is list else creator.Packed
    population = [individual(random.choices((0, 1), k=200)) for _ in range(200)]
    algorithms.eaSimple(population, toolbox, cxpb=0.8, mutpb=1.0, ngen=50, verbose=False)
    return max(scores)


@benchmark("The genetic algorithm: speed")
def genetic_speed():
    """`evolve` and DEAP's `eaSimple` both solve OneMax with 200 individuals of 200 bits, for 50 generations. The
    crossover rate is 0.8, and the mutation rate is 0.005 for each bit. DEAP's individuals are stored as `array.array`
    or as lists."""
    rows = []
    for selection, container in (("roulette", array.array), ("tournament", array.array), ("tournament", list)):
        ours = seconds(lambda: _ours_one_max(selection, 0), repeats=20)  # noqa: B023
        theirs = seconds(lambda: _deap_one_max(selection, 0, container), budget=0.5)  # noqa: B023
        rows.append([f"{selection}, {container.__name__}", duration(ours), duration(theirs), f"{theirs / ours:.0f}×"])
    return markdown(["Selection, DEAP's individuals", "treewright", "DEAP", "Speed-up"], rows)


@benchmark("The genetic algorithm: results")
def genetic_quality():
    """This is the best fitness found with the same settings, out of a possible 200, as the mean and standard error over
    30 seeds."""
    rows = []
    for selection in ("roulette", "tournament"):
        found = [[run(selection, seed) for seed in range(30)] for run in (_ours_one_max, _deap_one_max)]
        rows.append([selection, *(f"{np.mean(each):.1f} ± {np.std(each, ddof=1) / 30**0.5:.1f}" for each in found)])
    return markdown(["Selection", "treewright", "DEAP"], rows)


def _ours(X, y, seed, n_trials):
    return tw.ClassifierSystem(random_state=seed, n_trials=n_trials).fit(X, y).predict


def _scikit_xcs(X, y, seed, n_trials):
    from skXCS import XCS

    system = XCS(learning_iterations=n_trials, N=400 if X.shape[1] == 6 else 800, random_state=seed)
    return system.fit(X.astype(float), y.astype(float)).predict


def _xcsf(X, y, seed, n_trials):
    from xcsf import XCS

    system = XCS(
        x_dim=X.shape[1],
        y_dim=2,
        n_actions=1,
        omp_num_threads=1,
        random_state=seed,
        pop_init=False,
        pop_size=400 if X.shape[1] == 6 else 800,
        max_trials=n_trials,
        perf_trials=n_trials,
        ea={"theta_ea": 25, "subsumption": True},
        condition={"type": "ternary", "args": {"bits": 1}},
        prediction={"type": "constant"},
    )
    system.fit(X.astype(float), np.eye(2)[y], verbose=False)
    return lambda rows: system.predict(rows.astype(float)).argmax(axis=1)


# Trials for 6 and 11 bits: for the peers, the fewest of 250, 500, 1,000 and so on that reach 95% on most seeds.
SYSTEMS = {"treewright": (_ours, None, None), "scikit-XCS": (_scikit_xcs, 2000, 8000), "xcsf": (_xcsf, 2000, 8000)}


def _multiplexer_run(system, address_bits, seed, n_trials):
    """Seconds to fit, and accuracy."""
    X, y = multiplexer(address_bits)
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = (order, order) if address_bits == 2 else np.split(order, 2)
    started = time.perf_counter()
    predict = system(X[train], y[train], seed, n_trials)
    return time.perf_counter() - started, np.mean(predict(X[test]) == y[test])


@benchmark("The classifier system: multiplexers")
def multiplexers():
    """The table gives the median time of a whole fit, and how many of three seeds reach 95% accuracy. With 6 bits, each
    system is trained and scored on the whole truth table. With 11 bits, it learns from one half and is scored on the
    other. treewright uses its defaults. Each peer gets the fewest trials, doubling from 250, with which it reaches 95%
    on most seeds."""
    rows = []
    for name, (system, *budgets) in SYSTEMS.items():
        _multiplexer_run(system, 2, 0, 100)
        for address_bits, n_trials in zip((2, 3), budgets, strict=True):
            times, scores = np.transpose([_multiplexer_run(system, address_bits, seed, n_trials) for seed in range(3)])
            rows.append((address_bits + 2**address_bits, name, np.median(times), (scores >= 0.95).sum()))
    ours = {bits: taken for bits, name, taken, _ in rows if name == "treewright"}
    return markdown(
        ["System", "Bits", "Seeds at 95%", "Fit", "Times ours"],
        [
            [name, bits, f"{good} of 3", duration(taken), f"{taken / ours[bits]:.1f}×"]
            for bits, name, taken, good in rows
        ],
    )


MAZES = {
    "Sutton's, 6 × 9": lambda seed: suttons_maze(),
    "Blocked cells, 10 × 10": lambda seed: blocked_maze(10, 100 + seed),
    "Winding, 10 × 10": lambda seed: winding_maze(10, 100 + seed),
    "Winding, 5 to 10 a side, each step costs 1": lambda seed: winding_maze(5 + seed % 6, 200 + seed, -1.0),
}


@benchmark("The classifier system: mazes")
def mazes():
    """The system is trained with default settings on 20 seeds, each with a new random maze except for Sutton's. The
    observation is the number of the current cell. The learnt policy is then followed from the start. The time is the
    median of a whole fit. No setting was chosen on these mazes."""
    rows = []
    for name, make in MAZES.items():
        runs = []
        for seed in range(20):
            maze, started = make(seed), time.process_time()
            system = tw.ClassifierSystem(random_state=seed).fit_environment(maze)
            runs.append((time.process_time() - started, maze.steps_taken_by(system), maze.distances()[maze.goal]))
        times, taken, shortest = np.transpose(runs)
        counts = [f"{passed.sum()} of 20" for passed in (np.isfinite(taken), taken == shortest)]
        rows.append([name, f"{shortest.mean():.0f}", *counts, duration(np.median(times))])
    return markdown(["Maze", "Shortest path", "Reach the goal", "By a shortest path", "Fit"], rows)


def _against_c45(estimator, names, unit, size_of):
    from tests.shared import shared_table

    rows, figures = [], []
    for name in names.split():
        X, y = shared_table(name)
        folds, found = reference_folds(len(y)) % 5, []
        for fold in range(5):
            train, test = folds != fold, folds == fold
            ours, c45 = (each.fit(X[train], y[train]) for each in (estimator, tw.C45Classifier()))
            scores = [100 * each.score(X[test], y[test]) for each in (ours, c45)]
            found.append([*scores, size_of(ours.model_), c45.model_.n_leaves])
        figures.append(np.mean(found, axis=0))
        rows.append([name, *figures[-1]])
    columns = np.transpose(figures)
    rows.append(["**Mean**", *columns[:2].mean(axis=1), *map(geometric_mean, columns[2:])])
    header = ["Table", "Accuracy, %", "C4.5's", unit, "C4.5's leaves"]
    return markdown(header, [[name, *(f"{figure:.1f}" for figure in row)] for name, *row in rows])


@benchmark("The classifier system beside C4.5")
def classifier_system_accuracy():
    """Both learners are scored by five-fold cross-validation with default settings. Sizes are averaged by their
    geometric mean."""
    return _against_c45(tw.ClassifierSystem(), f"{TABLES} {LARGER_TABLES}", "Rules", lambda model: len(model.rules))


@benchmark("The evolved tree beside C4.5")
def evolved_tree_accuracy():
    """Both learners are scored by five-fold cross-validation with default settings, and the whole search runs again
    inside each training fold. Sizes are averaged by their geometric mean."""
    return _against_c45(tw.EvolvedTreeClassifier(), TABLES, "Leaves", lambda model: model.n_leaves)
