"""Write api.md from the code: python docs/make_api.py"""

import inspect
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import treewright as tw
from treewright.estimators.base import Classifier, Estimator, Regressor
from treewright.learners.base import Learner
from treewright.learners.trees import Limited, PrunedTreeLearner
from treewright.model.base import Model

PATH = Path(__file__).with_name("api.md")
SHARED = {"Common settings": Learner, "Growth settings": Limited, "Tree settings": PrunedTreeLearner}
# The other members of a model work on encoded rows, and serve the package itself.
MODEL_MEMBERS = {"predict", "predict_proba", "predict_one", "classes", "n_nodes", "n_leaves", "depth"}
# A function is listed under the package that defines it.
TOPICS = {
    "Reading, saving and importing": {"data", "model", "saving", "importers"},
    "Viewing a model": {"views", "reporting", "tracing"},
    "Scoring and explaining": {"evaluation", "explanation", "attribution"},
    "Making a model smaller": {"pruning", "ensemble"},
    "Changing and monitoring a model": {"advice", "upkeep"},
    "Exporting": {"export"},
    "Compiling ahead of time": {"_runtime"},
}
OPENING = """\
# API reference

This page lists every public name of `import treewright as tw`. `python docs/make_api.py` writes it from the docstrings.

An argument named `model`, `tree` or `forest` may be a treewright model, a fitted estimator, or a fitted scikit-learn
tree or forest. No function changes the model that it is given. `X` is a [raw table](input.md#tables-in-python), and `y`
is its target column."""


def summary(thing: Any) -> str:
    """The docstring's paragraphs, each on one line, without its examples or list of settings."""
    text = re.split(r"\n\s*(?:>>>|Parameters\n)", inspect.getdoc(thing) or "")[0]
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in text.split("\n\n"))


def call(name: str, thing: Any) -> str:
    """The signature without annotations, whose spelling varies with the version of Python."""
    parameters = [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]
    return name + str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def item(name: str, thing: Any) -> str:
    """A bullet, for a member or an error."""
    is_called = callable(thing) and not is_error(thing)
    return f"- `{call(name, thing) if is_called else name}`: {' '.join(summary(thing).split())}"


def is_error(thing: Any) -> bool:
    return inspect.isclass(thing) and issubclass(thing, Exception)


def members(cls: type) -> dict[str, str]:
    """The documented members that the class itself declares. scikit-learn adds the `set_` methods."""
    names = [name for name in vars(cls) if not name.startswith(("_", "set_"))]
    found = {name: getattr(cls, name) for name in names if not issubclass(cls, Model) or name in MODEL_MEMBERS}
    return {
        name: item(name, member)
        for name, member in found.items()
        if (callable(member) or isinstance(member, property | cached_property)) and member.__doc__
    }


def member_list(*classes: type) -> str:
    """Where several classes declare a member, the first one's is shown."""
    return "\n".join(line for _, line in sorted(ChainMap(*map(members, classes)).items()))


def links(names: Iterable[str]) -> str:
    return ", ".join(f"[`{name}`](#{name.lower().replace('.', '')})" for name in names)


def brief(default: Any) -> str:
    return repr(round(default, 3) if isinstance(default, float) else default)


def settings_table(cls: type, shown: Iterable[type]) -> str:
    """The settings of a class, less those that it inherits unchanged from the classes already shown."""
    inherited = [each for base in shown for each in fields(base)]
    own = [each for each in fields(cls) if each not in inherited]
    rows = [f"| `{each.name}` | `{brief(each.default)}` | {each.metadata['help']} |" for each in own]
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows]) if rows else ""


def families_of(classes: list[type]) -> dict[type, list[type]]:
    """The estimators of each learner, with the default tree's first."""
    families: dict[type, list[type]] = {}
    for cls in sorted(classes, key=lambda cls: not cls.__name__.startswith("Tree")):
        families.setdefault(cls._settings_class, []).append(cls)
    return families


def estimators(families: dict[type, list[type]]) -> Iterator[str]:
    yield "## Estimators"
    yield "These are scikit-learn estimators. After `fit`, `model_` holds the [model](#models). Every estimator has:"
    yield member_list(Estimator)
    for kind in (Classifier, Regressor):
        yield f"A {kind.__name__.lower()} also has:"
        yield member_list(kind)
    for position, (title, learner) in enumerate(SHARED.items()):
        yield f"### {title}"
        yield settings_table(learner, list(SHARED.values())[:position])
    for learner, family in families.items():
        shared = {title.split()[0].lower(): base for title, base in SHARED.items() if issubclass(learner, base)}
        *others, last = (f"[{word}](#{word}-settings)" for word in shared)
        table = settings_table(learner, shared.values())
        yield "### " + ", ".join(cls.__name__ for cls in family)
        yield summary(family[0])
        kinds = f"{', '.join(others)} and {last}" if others else last
        yield f"It takes the {kinds} settings{', and these:' if table else '.'}"
        yield table
        bases = [base for cls in family for base in cls.__mro__ if base.__module__.startswith("treewright.estimators")]
        yield member_list(*(base for base in bases if base.__module__ != Estimator.__module__))


def models(classes: list[type]) -> Iterator[str]:
    yield "## Models"
    yield "A model is immutable, and its `schema` describes its columns and target. Every model has:"
    yield member_list(Model)
    for cls in classes:
        yield from (f"### {cls.__name__}", summary(cls), member_list(cls))


def entry(name: str, thing: Any) -> Iterator[str]:
    """A function, or a class with its members."""
    yield from (f"### {name}", f"`{call(name, thing)}`", summary(thing))
    if inspect.isclass(thing):
        yield member_list(thing)


def package_entries(name: str, package: Any) -> Iterator[str]:
    named = {each: getattr(package, each) for each in package.__all__}
    yield from (f"## tw.{name}", summary(package))
    for each, thing in named.items():
        if thing is getattr(tw, each, None):
            yield from (f"### {name}.{each}", f"This is the same function as [`tw.{each}`](#{each}).")
        elif not is_error(thing):
            yield from entry(f"{name}.{each}", thing)
    if errors := [item(each, thing) for each, thing in named.items() if is_error(thing)]:
        yield from (f"### Errors of tw.{name}", "\n".join(errors))


def topic_of(function: Any) -> str:
    package = function.__module__.split(".")[1]
    return next((title for title, packages in TOPICS.items() if package in packages), "Other functions")


def contents(families: dict[type, list[type]], topics: dict[str, list[str]], packages: Iterable[str]) -> str:
    learners = [[cls.__name__ for cls in family] for family in families.values()]
    rows = {
        "[Estimators](#estimators)": ", ".join(
            f"[`{name}`](#{'-'.join(family).lower()})" for family in learners for name in family
        ),
        "[Models](#models)": links(["Tree", "Forest", "RuleSet"]),
        **{title: links(names) for title, names in topics.items()},
        "Packages": links(f"tw.{name}" for name in packages),
    }
    return "\n".join(["| Topic | Names |", "|---|---|", *(f"| {title} | {names} |" for title, names in rows.items())])


def blocks() -> Iterator[str]:
    named = {name: getattr(tw, name) for name in tw.__all__}
    classes = [thing for thing in named.values() if inspect.isclass(thing)]
    packages = {name: thing for name, thing in named.items() if inspect.ismodule(thing)}
    families = families_of([cls for cls in classes if issubclass(cls, Estimator)])
    topics: dict[str, list[str]] = {title: [] for title in TOPICS}
    for name, thing in named.items():
        if callable(thing) and thing not in classes:
            topics.setdefault(topic_of(thing), []).append(name)

    yield OPENING
    yield contents(families, topics, packages)
    yield from estimators(families)
    yield from models([cls for cls in classes if issubclass(cls, Model)])
    for title, names in topics.items():
        yield f"## {title}"
        for name in names:
            yield from entry(name, named[name])
    yield "## Errors and notes"
    yield "\n".join(item(cls.__name__, cls) for cls in classes if is_error(cls))
    for name, package in packages.items():
        yield from package_entries(name, package)


def page() -> str:
    return "\n\n".join(filter(None, blocks())) + "\n"


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
