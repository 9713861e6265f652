"""The command line. Each command is the function `command` of the module named after it."""

import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from treewright import __version__
from treewright._runtime.errors import Note, TreewrightError, suggestion
from treewright._runtime.progress import log_progress
from treewright._runtime.streams import EscapingStream, is_closed_pipe
from treewright.cli.watchdog import exit_at_ctrl_c

COMMANDS = {
    "fit": "Learn a model from a table, print it, and estimate its accuracy.",
    "predict": "Predict each row of a file, and write CSV.",
    "evaluate": "Score a model on labelled rows.",
    "compare": "Cross-validate learners and prunings on the same folds.",
    "show": "Print or draw a model.",
    "prune": "Make a fitted tree smaller.",
    "rules": "Print a model as rules.",
    "segments": "List a tree's leaves with their rates and lift.",
    "drift": "Show how new rows differ from the training rows.",
    "refit": "Keep a model's splits, and estimate its leaves from new rows.",
    "edit": "Move, replace or remove one test of a tree.",
    "diff": "Show where two models disagree.",
    "explain": "Show why a model answers as it does.",
    "report": "Write a model's report as one HTML page.",
    "export": "Turn a model into SQL, Python, C, JavaScript or ONNX.",
    "diversity": "Measure how a forest's trees differ.",
    "select": "Keep the few trees of a forest that work best together.",
    "compare-selection": "Cross-validate ways of selecting trees against an arbitrary choice.",
    "shrink": "Make a model smaller, keeping its accuracy and ranking.",
    "advise": "Put your own rules in front of a model.",
    "concepts": "Learn a concept from positive and negative examples.",
    "teach": "Correct a tree by answering its questions.",
    "plot": "Draw decision regions, or the pruning curve.",
    "example": "Write an example table to try.",
    "compile": "Compile every feature ahead of time, as for a container image.",
}

_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if arguments is None:
        # The process is ours, and mostly imports: searching them for garbage, again at exit, would add a quarter.
        gc.set_threshold(100_000, 50, 50)
        atexit.register(gc.freeze)
        exit_at_ctrl_c("treewright: interrupted.", _INTERRUPTED)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows would otherwise rewrite a line end inside a label of an exported model.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        with _plain_notes(), _escaping_on_a_terminal():
            status = _dispatch(sys.argv[1:] if arguments is None else list(arguments))
            sys.stdout.flush()
            return status
    except KeyboardInterrupt:
        return _stop("interrupted.", _INTERRUPTED)
    except TreewrightError as error:
        return _stop(str(error), _FAILED)
    except OSError as error:
        if error.filename is None:
            _discard_output()
        if is_closed_pipe(error):
            return _PIPE_CLOSED
        return _stop(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.", _FAILED)
    except MemoryError:
        return _stop("There is not enough memory. Use fewer rows or columns, or a smaller model.", _FAILED)


def _dispatch(arguments: list[str]) -> int:
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("--help", "-h", "help"):
        print(_overview())
        return 0
    if name == "--version":
        print(f"treewright {__version__}")
        return 0
    if name not in COMMANDS:
        return _stop(f"There is no command {name!r}.{suggestion(name, COMMANDS)} See treewright --help.", _MISUSED)

    import typer

    from treewright.cli import invocation

    log_progress()
    try:
        invocation.run(name, importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command, rest)
    except typer.Exit as finished:
        return finished.exit_code
    except (typer.Abort, EOFError):
        return _stop("interrupted.", _INTERRUPTED)
    except typer.TyperException as error:
        message = getattr(error, "format_message", error.__str__)().replace("Value error, ", "").rstrip(".")
        return _stop(f"{message}. See treewright {name} --help.", _MISUSED)
    return 0


def _overview() -> str:
    commands = "\n".join(f"  {name:19}{purpose}" for name, purpose in COMMANDS.items())
    return (
        "Usage: treewright COMMAND [ARGUMENTS]\n\n"
        "From a raw table to the smallest tree model that is accurate.\n\n"
        f"Commands:\n{commands}\n\n"
        "treewright COMMAND --help describes a command, and treewright --version gives the version.\n"
        "To start: treewright example iris, then treewright fit iris.csv"
    )


def _tell(message: str) -> None:
    """One line on standard error, whatever file names and cells the message quotes."""
    line = " ".join(part.strip() for part in message.splitlines())
    print("".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in line), file=sys.stderr)


def _stop(message: str, status: int) -> int:
    _tell(f"treewright: {message}")
    return status


def _discard_output() -> None:
    """Python flushes standard output again as it exits, which would fail again and print a traceback."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@contextmanager
def _escaping_on_a_terminal() -> Iterator[None]:
    """Exports and CSV hold labels as they are, and a terminal would obey a control character in one."""
    if not (isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.isatty()):
        yield
        return
    terminal = EscapingStream(sys.stdout.buffer)
    with redirect_stdout(io.TextIOWrapper(terminal, "utf-8", "backslashreplace", write_through=True)):
        yield
    if terminal.has_escaped:
        _tell("Control characters in names or labels are shown escaped. To keep them as they are, use --output.")


@contextmanager
def _plain_notes() -> Iterator[None]:
    """Show each note once, although every fold or batch may raise it."""
    said: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _tell(f"{'Note' if issubclass(category, Note) else category.__name__}: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", Note)
        warnings.showwarning = show
        yield
