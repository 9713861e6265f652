"""From a command's function and the words typed to a call, by way of Typer."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer
from typer.core import TyperCommand

from treewright.cli.jit_policy import small_until_shown_large
from treewright.cli.options import Group, check_output


class _Command(TyperCommand):
    """Plain help, with each group's options under its own heading."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [piece.strip("{}").replace("[[", "[").replace("]]", "]") for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
                sections.setdefault(heading, []).append(_in_words(*record))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


def _in_words(usage: str, description: str) -> tuple[str, str]:
    """Without Python's names for types, and with ranges such as x>=1 spelt out."""
    description = re.sub(r"\bx>=([\d.]+)(?=[];])", r"at least \1", description)
    description = re.sub(r"([\d.]+)<=x<=([\d.]+)(?=[];])", r"from \1 to \2", description)
    return re.sub(r" <(path|list\[str\])>$", "", usage), description


def run(name: str, function: Callable[..., None], arguments: list[str]) -> None:
    """Call a command. A parameter annotated with a `Group` stands for all of the group's options."""
    hints = get_type_hints(function, include_extras=True)
    groups = {key: hint for key, hint in hints.items() if isinstance(hint, type) and issubclass(hint, Group)}
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints.get(key, parameter.annotation))
        for key, parameter in inspect.signature(function).parameters.items()
        if key not in groups
    ]
    members: dict[str, list[str]] = {}
    for key, group in sorted(groups.items(), key=lambda item: item[1].order):
        options = group.options(arguments, taken=_flags(parameters))
        members[key] = [option.name for option in options]
        parameters += [option.replace(name=f"{key}__{option.name}") for option in options]

    def call(**values: Any) -> None:
        _check_paths(values)
        for key, group in groups.items():
            values[key] = group(**{member: values.pop(f"{key}__{member}") for member in members[key]})
        function(**values)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    application = typer.Typer(add_completion=False, rich_markup_mode=None)
    application.command(name, cls=_Command, help=function.__doc__)(call)
    command = typer.main.get_command(application)
    context = command.make_context(f"treewright {name}", list(arguments), help_option_names=["--help", "-h"])
    with context, small_until_shown_large():
        command.invoke(context)


def _flags(parameters: list[inspect.Parameter]) -> set[str]:
    """The long options that these parameters declare."""
    flags = set()
    for parameter in parameters:
        flags.add("--" + parameter.name.rpartition("__")[2].replace("_", "-"))
        if getattr(parameter.annotation, "__metadata__", None):
            option = get_args(parameter.annotation)[1]
            flags.update(map(str, (getattr(option, "default", ""), *(getattr(option, "param_decls", None) or ()))))
    return flags


def _check_paths(values: dict[str, Any]) -> None:
    """Refuse a bad `--output` before the work, not after it."""
    if values.get("output") is not None:
        # The model that `fit --update` goes on from is meant to be replaced.
        inputs = [value for key, value in values.items() if key not in ("output", "update") and isinstance(value, Path)]
        check_output(Path(values["output"]), *inputs)
