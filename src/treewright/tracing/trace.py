"""Choosing the trace that suits a learner. Each kind is imported only when it is asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from treewright._runtime.errors import TreewrightError
from treewright._runtime.observers import observing
from treewright.data.make_table import make_table, validation_table
from treewright.data.table import Table
from treewright.genetic.checks import check_whole
from treewright.learners.base import Learner, learner_of
from treewright.learners.catalogue import learner_name
from treewright.learners.recording import recorded
from treewright.tracing.steps import DEFAULT_LIMIT, DEFAULT_LINES, Bounds, Trace

TREE_LEARNERS = ("id3", "c45", "cart")
TRACED_LEARNERS = (*TREE_LEARNERS, "incremental", "evolved", "classifier-system")


def trace(
    estimator: Any, X: Any, y: Any = None, *, limit: int = DEFAULT_LIMIT, max_lines: int = DEFAULT_LINES, **options: Any
) -> Trace:
    """Fit a copy of an estimator, and return its working step by step.

    The estimator may be ID3, C4.5, CART, the incremental tree, the evolved tree, the classifier system or a
    `VersionSpace`, and `options` are passed to its `fit`. For the classifier system, `X` may be an environment, with
    the options of `fit_environment`. `trace(genetic.evolve, fitness, n_bits, **options)` traces the genetic algorithm.

    The trace shows at most `limit` nodes, rows, generations or turns, and at most `max_lines` lines in each of their
    tables.
    """
    bounds, learner = checked_bounds(limit, max_lines), learner_of(estimator)
    if learner is None:
        return _trace_other(estimator, X, y, bounds, options)
    if learner_name(type(learner)) not in TRACED_LEARNERS:
        raise _refusal(type(estimator).__name__)
    if learner_name(type(learner)) == "classifier-system" and y is None and hasattr(X, "action_space"):
        from treewright.tracing.classifier_system import trace_environment

        return trace_environment(learner, X, bounds, options)  # type: ignore[arg-type]
    return trace_learner(learner, *_tables(learner, getattr(estimator, "_task", None), X, y, **options), bounds)


def checked_bounds(limit: int, max_lines: int) -> Bounds:
    check_whole("limit", limit, 1)
    check_whole("max_lines", max_lines, 1)
    return Bounds(int(limit), int(max_lines))


def trace_learner(learner: Any, table: Table, validation: Table | None, bounds: Bounds) -> Trace:
    """`trace`, of one of `TRACED_LEARNERS` on encoded rows."""
    name = learner_name(type(learner))
    if name in TREE_LEARNERS:
        from treewright.tracing.trees import trace_tree

        found = trace_tree(learner, table, validation, bounds)
    elif name == "incremental":
        from treewright.tracing.incremental import trace_incremental

        found = trace_incremental(learner, table, bounds)
    elif name == "evolved":
        from treewright.tracing.evolution import watch_evolution

        steps, left_out, tree = watch_evolution(partial(learner.learn, table), bounds)
        scope = "This is the search for columns, with a bit for each. The network and the trees are left out."
        found = Trace(name, steps, [*left_out, scope], tree)
    else:
        from treewright.tracing.classifier_system import trace_table

        found = trace_table(learner, table, bounds)
    return replace(found, result=recorded(found.result, learner, table, validation))


def _tables(
    learner: Learner, task: str | None, X: Any, y: Any, sample_weight: Any = None, X_val: Any = None, y_val: Any = None
) -> tuple[Table, Table | None]:
    if (X_val is None) != (y_val is None):
        raise TreewrightError("X_val and y_val go together. Pass both, or neither.")
    table = make_table(X, y, task=task, sample_weight=sample_weight, **learner.table_settings())
    return table, None if X_val is None else validation_table(table, X_val, y_val)


def _trace_other(given: Any, X: Any, y: Any, bounds: Bounds, options: dict[str, Any]) -> Trace:
    from treewright.concepts.version_space import VersionSpace
    from treewright.genetic.evolution import evolve
    from treewright.tracing.evolution import watch_evolution
    from treewright.tracing.version_spaces import trace_version_space

    if isinstance(given, VersionSpace):
        return trace_version_space(given, X, y, bounds, **options)
    if given is evolve:
        run = partial(evolve, _unobserved(X), *(() if y is None else (y,)), **options)
        return Trace("genetic", *watch_evolution(run, bounds))
    if isinstance(given, type):
        raise TreewrightError(f"{given.__name__} is a class. Trace an estimator, such as {given.__name__}().")
    raise _refusal(type(given).__name__)


def _unobserved(fitness: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A fitness function may run a search of its own."""

    def quietly(bits: Any) -> Any:
        with observing():
            return fitness(bits)

    return quietly


def _refusal(name: str) -> TreewrightError:
    return TreewrightError(
        f"{name} has no trace. Trace ID3Classifier, C45Classifier, CARTClassifier, CARTRegressor,"
        " IncrementalTreeClassifier, EvolvedTreeClassifier, ClassifierSystem, concepts.VersionSpace or genetic.evolve."
    )
