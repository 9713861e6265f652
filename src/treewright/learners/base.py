"""A learner is a dataclass of settings with a `learn` method. Estimators and commands are both made from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

import numpy as np

from treewright._runtime.errors import TreewrightError
from treewright.data.table import Table
from treewright.model.base import Model

Class = TypeVar("Class", bound=type)


class Allowed(NamedTuple):
    """The values that a setting takes, besides a default of None."""

    description: str
    test: Callable[[Any], bool]


def whole(least: int) -> Allowed:
    return Allowed(
        f"a whole number, {least} or more", lambda value: isinstance(value, Integral) and int(value) >= least
    )


def number(least: float, most: float = np.inf) -> Allowed:
    description = f"a number, {least} or more" if most == np.inf else f"a number from {least} to {most}"
    return Allowed(description, lambda value: isinstance(value, Real) and least <= float(value) <= most)


def one_of(*choices: str | bool | None) -> Allowed:
    return Allowed(
        "one of " + ", ".join(map(repr, choices)),
        lambda value: isinstance(value, str | bool | np.bool_ | None) and value in choices,
    )


def either(*options: Allowed) -> Allowed:
    return Allowed(
        "; or ".join(option.description for option in options),
        lambda value: any(option.test(value) for option in options),
    )


FRACTION = Allowed("a number between 0 and 1", lambda value: isinstance(value, Real) and 0 < float(value) < 1)


def setting(*, default: Any, help: str, allowed: Allowed | None = None, kw_only: bool = True) -> Any:
    """Declare a setting once, for the estimator, the command line and the reference."""
    return field(default=default, kw_only=kw_only, metadata={"help": help, "allowed": allowed})


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(setting,))
def settings(cls: Class) -> Class:
    """Give a learner the plain keyword `__init__` that scikit-learn inspects."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)  # type: ignore[return-value]


@settings
class Learner(ABC):
    tasks: ClassVar[tuple[str, ...]] = ("classification",)

    categorical_features: Sequence[str | int] | None = setting(
        default=None, help="Columns to read as categories although they look like numbers."
    )
    keep_identifiers: bool = setting(
        default=False, help="Keep columns that look like row identifiers.", allowed=one_of(False, True)
    )
    group: str | int | None = setting(
        default=None,
        help="A column, such as a customer ID, whose rows stay together when rows are held out. It is not used as "
        "a predictor. By default, an identifier that repeats is used.",
    )
    time: str | int | None = setting(
        default=None,
        help="A column of dates or numbers that orders the rows, so that the model is validated on later rows than"
        " it learns from. False holds out rows at random, even if the model relies on a date.",
    )
    random_state: int | None = setting(default=0, help="The seed of every random choice.")
    n_jobs: int | None = setting(
        default=None,
        help="The number of threads. By default, every core is used.",
        allowed=Allowed("a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0),
    )

    def learn(self, table: Table, validation: Table | None = None) -> Model:
        """A model of the table. Only pruning on held-out rows reads `validation`."""
        self.check_table(table)
        return self._learn(table, validation)

    def check_table(self, table: Table) -> None:
        self.check_settings()
        if not table.schema.is_classification and "regression" not in self.tasks:
            raise TreewrightError(
                f"{type(self).__name__} learns classes, but {table.schema.target.name!r} was read as numbers."
                " Choose a regression learner, or set the task to classification."
            )

    @abstractmethod
    def _learn(self, table: Table, validation: Table | None) -> Model: ...

    def table_settings(self) -> dict[str, Any]:
        """The settings that say how a table is made."""
        names = "class_weight", "categorical_features", "keep_identifiers", "group", "time"
        return {name: getattr(self, name, None) for name in names}

    def check_settings(self) -> None:
        for declared in fields(self):
            value, allowed = getattr(self, declared.name), declared.metadata["allowed"]
            if value is not declared.default and allowed and not allowed.test(value):
                raise TreewrightError(f"{declared.name} must be {allowed.description}, not {value!r}.")

    def generator(self) -> np.random.Generator:
        """A fresh stream from `random_state`, which may also be None or a NumPy generator."""
        try:
            return np.random.default_rng(self.random_state)
        except (TypeError, ValueError):
            raise TreewrightError(
                f"random_state must be a whole number, 0 or more, not {self.random_state!r}."
            ) from None


@settings
class ClassWeighted(Learner):
    """A learner that honours `Table.class_weight`, which the fronts fill from this setting."""

    class_weight: dict[Any, float] | str | None = setting(default=None, help='"balanced", or a weight for each class.')


def learner_of(given: Any) -> Learner | None:
    """A learner as it is, or a new one with the settings of one of our estimators. None for anything else."""
    if isinstance(given, Learner):
        return given
    return given._make_learner() if hasattr(type(given), "_make_learner") else None
