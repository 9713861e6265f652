"""A learner's settings as options, generated from its fields."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import Field, fields
from inspect import Parameter
from itertools import pairwise
from typing import Annotated, Any

from typer import Option

from treewright._runtime.errors import TreewrightError
from treewright.cli.options import Group, split_names
from treewright.learners.base import ClassWeighted, Learner
from treewright.learners.catalogue import LEARNER_NAMES, learner_class

DEFAULT_LEARNER = "tree"

LearnerName = Annotated[
    str,
    Option(
        "--learner",
        metavar="NAME",
        help=f"One of {', '.join(LEARNER_NAMES)}. Add --help to list that learner's settings.",
    ),
]

_SHORTER_FLAGS = {"categorical_features": "--categorical", "max_leaf_nodes": "--max-leaves", "random_state": "--seed"}
_SETTINGS_OF_A_WHOLE_FIT = {field.name for field in fields(ClassWeighted)}
# Each names a column, which may be called 2024 or none.
_COLUMN_SETTINGS = ("group", "time")
_EXAMPLES = {
    "class_weight": "no=1,yes=5",
    "costs": '"actual>answered=5,good>bad=1"',
    "estimator": "a name, such as c45",
    "monotonic_cst": "income=-1,age=1",
}
_PAIR = re.compile(r"(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)", re.DOTALL)
_WORDS = {"none": None, "true": True, "false": False}


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def settings_of(learner: str) -> dict[str, Field[Any]]:
    return {field.name: field for field in fields(learner_class(learner))}


class Settings(Group):
    """The settings that were typed, as text until a learner is chosen."""

    heading = "Learner settings"
    order = 3

    def __init__(self, **typed: Any) -> None:
        self.typed = {name: text for name, text in typed.items() if text is not None and text != []}

    @classmethod
    def options(cls, arguments: list[str], taken: set[str]) -> list[Parameter]:
        words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
        chosen = split_names([name for word, name in pairwise(words) if word == "--learner"])
        declared = _declared([name.partition(":")[0] for name in chosen] or [DEFAULT_LEARNER])
        known = {"--help", *taken, *map(flag, declared), *_SHORTER_FLAGS.values()}
        # Importing every learner is slow, so it waits for an option that the chosen ones lack.
        if any(word.startswith("--") and {word, word.replace("--no-", "--")}.isdisjoint(known) for word in words):
            declared = _declared(LEARNER_NAMES) | declared
        return [cls._option(field, taken) for field in declared.values() if flag(field.name) not in taken]

    @classmethod
    def _option(cls, field: Field[Any], taken: set[str]) -> Parameter:
        name, help = field.name, field.metadata["help"]
        if field.type is bool:
            both = f"{flag(name)}/{flag('no_' + name)}" if field.default else flag(name)
            return cls.option(name, bool | None, Option(both, help=help))
        kind: Any
        if _is_list(field):
            kind, metavar, help = list[str] | None, "COL", f"{help} Repeatable."
        elif name == "monotonic_cst":
            kind, metavar, help = list[str] | None, "COL=N", f"{help} Write it as {_EXAMPLES[name]}. Repeatable."
        else:
            kind, metavar = str | None, "COL" if name in _COLUMN_SETTINGS else "VALUE"
            help += f" Write it as {_EXAMPLES[name]}." if name in _EXAMPLES else ""
            default = f"{field.default:.4g}" if isinstance(field.default, float) else field.default
            help += "" if default is None else f"  [default: {default}]"
        flags = [_SHORTER_FLAGS[name]] if name in _SHORTER_FLAGS and _SHORTER_FLAGS[name] not in taken else []
        return cls.option(name, kind, Option(*flags, flag(name), metavar=metavar, help=help))

    def learner(self, name: str, *, strict: bool = True) -> Learner:
        """The named learner with the typed settings. Unless `strict`, those that it lacks are passed over."""
        declared = settings_of(name)
        values: dict[str, Any] = {}
        typed = dict(self.typed)
        if "estimator" in declared and (bagged := typed.pop("estimator", None)):
            # Settings for one tree go to the learner that is bagged.
            own = (settings_of(bagged).keys() - _SETTINGS_OF_A_WHOLE_FIT) & typed.keys()
            values["estimator"] = Settings(**{setting: typed.pop(setting) for setting in own}).learner(bagged)
        for setting, text in typed.items():
            if setting in declared:
                values[setting] = _value(declared[setting], text)
            elif strict:
                raise TreewrightError(f"The learner {name} has no setting {flag(setting)}. {_remedy(setting)}")
        learner = learner_class(name)(**values)
        try:
            learner.check_settings()
            learner.generator()
        except TreewrightError as error:
            setting, _, rest = str(error).partition(" ")
            raise TreewrightError(f"{flag(setting) if setting in declared else setting} {rest}") from None
        return learner


def _declared(learners: Iterable[str]) -> dict[str, Field[Any]]:
    return {name: field for learner in learners for name, field in settings_of(learner).items()}


def _remedy(setting: str) -> str:
    owners = [learner for learner in LEARNER_NAMES if setting in settings_of(learner)]
    return f"Leave it out, or use --learner {' or '.join(owners)}."


def _is_list(field: Field[Any]) -> bool:
    return "Sequence[str" in str(field.type)


def _value(field: Field[Any], text: Any) -> Any:
    """A typed setting as Python would be given it."""
    if isinstance(text, bool):
        return text
    if _is_list(field):
        # Commas in these are read against the file's own column names.
        return text if field.name == "categorical_features" else split_names(text)
    if field.name == "class_weight" and "=" in text:
        return pairs(field.name, text)
    if field.name in _COLUMN_SETTINGS:
        return False if text.casefold() == "false" else text
    if field.name == "monotonic_cst":
        return pairs(field.name, ",".join(text))
    if field.name == "costs":
        return {_mistake(pair): cost for pair, cost in pairs(field.name, text).items()}
    return _literal(text)


def pairs(setting: str, text: str) -> dict[str, Any]:
    """a=1,b=2 as a dict. A label may itself hold commas and equals signs, as <=50K does."""
    found = list(_PAIR.finditer(text))
    if not found or found[-1].end() < len(text):
        raise TreewrightError(f"Cannot read {flag(setting)} {text!r}. Write it as {_EXAMPLES[setting]}.")
    return {pair[1].strip(): float(pair[2]) for pair in found}


def _mistake(text: str) -> tuple[str, str]:
    """actual>answered as a pair. Either class may itself begin with >."""
    actual, _, answered = text[1:].partition(">")
    if not answered:
        raise TreewrightError(f"Cannot read {text!r} in --costs. Write it as {_EXAMPLES['costs']}.")
    return (text[0] + actual).strip(), answered.strip()


def _literal(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return _WORDS.get(text.casefold(), text)
