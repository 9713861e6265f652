"""Arguments and options that several commands share."""

import os
from copy import copy
from dataclasses import fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, ClassVar, get_args

import typer

from treewright._runtime.errors import TreewrightError
from treewright._runtime.files import is_stream

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, as saved by fit --output.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A table: CSV, TSV, Parquet, xlsx or ARFF.")]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file, not to standard output.")
]
ModelOutput = Annotated[Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Save the model here.")]
Positive = Annotated[
    str | None,
    typer.Option(
        "--positive",
        metavar="CLASS",
        help="The class whose rates and scores are shown. With two classes, the rarer one by default.",
    ),
]
RandomState = Annotated[
    int, typer.Option("--random-state", min=0, metavar="N", help="The seed of every random choice.")
]
Jobs = Annotated[int | None, typer.Option("--n-jobs", metavar="N", help="Threads to use; every core by default.")]


class Group:
    """Options that go together, as a dataclass. A command asks for them with one parameter of that type."""

    heading: ClassVar[str]
    # Groups are expanded, and listed in the help, in this order.
    order: ClassVar[int]

    @classmethod
    def options(cls, arguments: list[str], taken: set[str]) -> list[Parameter]:
        """The group's options, given the words typed and the options that the command has so far."""
        return [cls.option(field.name, *get_args(field.type), default=field.default) for field in fields(cls)]  # type: ignore[arg-type]

    @classmethod
    def option(cls, name: str, kind: Any, declaration: Any, *, default: Any = None) -> Parameter:
        declaration = copy(declaration)
        declaration.rich_help_panel = cls.heading
        return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, declaration])


def split_names(given: list[str] | None, known: Any = ()) -> list[str]:
    """The names of a repeated option. Commas separate them too, except within a name that is `known`."""
    return [name.strip() for text in given or () for name in ([text] if text in known else text.split(","))]


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse a path that cannot be written, or that would overwrite one of the inputs."""
    given = output.expanduser()
    if given.is_dir():
        raise TreewrightError(f"Cannot write {output}: it is a folder. Give --output the name of a file.")
    for source in map(Path.expanduser, inputs):
        if given.is_file() and source.exists() and given.samefile(source):
            raise TreewrightError(f"{output} is an input of this command. Give --output another path.")
    if is_stream(given):
        return
    folder = given.resolve().parent
    if not folder.is_dir():
        raise TreewrightError(f"Cannot write {output}: there is no folder {folder}. Make it, or choose another path.")
    if not os.access(folder, os.W_OK) or (given.exists() and not os.access(given, os.W_OK)):
        raise TreewrightError(f"Cannot write {output}: permission denied. Choose another path.")
