"""Running the command line inside the test's process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from treewright.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def attempt(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def run(*arguments):
    """The result of a command that must succeed."""
    result = attempt(*arguments)
    assert result.status == 0, result.err
    return result


def figures(*arguments):
    """What a command prints with --json, which must be strict JSON."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(*arguments, "--json").out, parse_constant=refuse)


def refusal(*arguments):
    """The one line with which a command must fail, having printed no result."""
    result = attempt(*arguments)
    errors = [line for line in result.err.splitlines() if not line.startswith("Note: ")]
    assert result.status != 0
    assert result.out == ""
    assert len(errors) == 1, result.err
    return errors[0]
