"""What an installed copy needs: its files, its dependencies, and no folder to write to."""

import ast
import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OPTIONAL = ["dask", "distributed", "duckdb", "fastexcel", "matplotlib", "onnx", "onnxruntime", "pandas", "pyarrow"]

WITHOUT_EXTRAS = f"""
import contextlib, inspect, io, json, sys

class Absent:
    def find_spec(name, path=None, target=None):
        if name.partition(".")[0] in {OPTIONAL}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
import treewright as tw
from treewright.cli import main

def run(line):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        status = main(line.split())
    return errors.getvalue() if status else ""

inspect.getmembers(tw)
messages = {{line: run(line) for line in json.load(sys.stdin)}}
try:
    tw.distributed.predict
except ImportError as error:
    messages["dask"] = str(error)
print(json.dumps(messages))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, unpacked."""
    folder = tmp_path_factory.mktemp("installed")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def run_script(script, installed, folder, stdin="", **variables):
    variables = os.environ | {"PYTHONPATH": str(installed), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, input=stdin, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_wheel_holds_every_file_of_the_package(installed):
    files = files_under(installed / "treewright")
    assert files == files_under(ROOT / "src" / "treewright")
    assert {Path("py.typed"), Path("reporting/templates/report.html")} <= files
    [entry_points] = installed.glob("*.dist-info/entry_points.txt")
    assert "treewright = treewright.cli:main" in entry_points.read_text()


def test_the_dependencies_are_what_the_package_imports():
    imported = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    # llvmlite is Numba's own; pyarrow is imported only to read its users' tables.
    imported -= {*sys.stdlib_module_names, "treewright", "llvmlite", "pyarrow"}
    required = {re.match(r"[\w-]+", dependency)[0] for dependency in PROJECT["dependencies"]}
    assert {name.replace("sklearn", "scikit-learn") for name in imported} == required


def test_the_main_job_needs_no_extra_and_a_missing_one_names_its_command(installed, tmp_path):
    working = [
        "example iris",
        "fit iris.csv --output tree.tw",
        "predict tree.tw iris.csv",
        "report tree.tw iris.csv --output report.html",
        "export tree.tw --check iris.csv",
        "fit iris.csv --learner forest --n-estimators 3 --output forest.tw",
    ]
    refused = {
        "fit book.xlsx": "excel",
        "export tree.tw --output tree.onnx": "onnx",
        "export tree.tw --dialect duckdb --check iris.csv": "sql",
        "shrink forest.tw iris.csv --output small.tw --plot curve.png": "plot",
    }
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "")
    lines = json.dumps([*working, *refused])
    messages = json.loads(
        run_script(WITHOUT_EXTRAS, installed, tmp_path, lines, NUMBA_DISABLE_JIT="1").splitlines()[-1]
    )
    assert [messages[line] for line in working] == [""] * len(working)
    for line, extra in (refused | {"dask": "dask"}).items():
        assert extra in PROJECT["optional-dependencies"]
        assert messages[line].rstrip().endswith(f' -m pip install "treewright[{extra}]"')


def test_kernels_compile_where_no_cache_can_be_written(installed, tmp_path):
    # Nobody can make a folder where a file stands, whereas root would ignore permissions.
    (installed / "treewright" / "__pycache__").touch()
    blocked = tmp_path / "blocked"
    blocked.touch()
    script = (
        "import numpy as np; from treewright.data import ranks;"
        "print(ranks.rank_columns(np.array([[7.0], [3.0]]), np.zeros(1, np.int64))[0].tolist());"
        "from treewright._runtime import code_cache, jit;"
        "print(any(kernel.compiled.signatures for kernel in jit.KERNELS), code_cache.writable_folder())"
    )
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    assert run_script(script, installed, tmp_path, NUMBA_DISABLE_JIT="0", **folders) == "[[2, 1]]\nTrue None\n"
