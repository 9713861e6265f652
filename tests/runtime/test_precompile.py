"""`treewright compile` must leave nothing to compile. To cover a kernel, reach it from warm_up/jobs.py."""

import importlib
import json
import os
import pkgutil
import subprocess
import sys

import pytest

import treewright as tw
from tests.cli.running import refusal, run
from treewright._runtime import code_cache
from treewright._runtime.jit import KERNELS
from treewright._runtime.numba_internals import describe

WARM_UP = """
import json
from treewright._runtime.jit import KERNELS
from treewright._runtime.numba_internals import describe
from treewright.warm_up.jobs import run_all

run_all()
signatures = {kernel.cache_name: list(map(describe, kernel.compiled.signatures)) for kernel in KERNELS}
print(json.dumps([signatures, [kernel.cache_name for kernel in KERNELS if kernel.compiled.stats.cache_misses]]))
"""


def warm_up():
    """The argument types with which a new process calls each kernel, and the kernels that it had to compile."""
    variables = os.environ | {"NUMBA_DISABLE_JIT": "0"}
    return json.loads(subprocess.check_output([sys.executable, "-c", WARM_UP], env=variables))


@pytest.fixture(scope="session")
def covered():
    return warm_up()[0]


@pytest.fixture(scope="session")
def kernels():
    for module in pkgutil.walk_packages(tw.__path__, "treewright."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    return [kernel for kernel in KERNELS if kernel.__module__.startswith("treewright.")]


def test_every_kernel_is_reached(kernels, covered):
    assert len(kernels) > 30
    assert [f"{each.__module__}.{each.__name__}" for each in kernels if not covered.get(each.cache_name)] == []


@pytest.mark.last
def test_no_other_test_called_a_kernel_with_other_types(kernels, covered):
    """An array's type includes whether it is read-only, so pass it through `frozen` always or never."""
    used = {each.cache_name: set(map(describe, getattr(each.compiled, "signatures", ()))) for each in kernels}
    assert {name: more for name, types in used.items() if (more := types - {*covered.get(name, ())})} == {}


def test_nothing_compiles_after_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert str(tmp_path) in run("compile").out
    assert warm_up()[1] == []


def test_compile_needs_a_folder_to_write_to(monkeypatch):
    monkeypatch.setattr(code_cache, "folders", list)
    assert "NUMBA_CACHE_DIR" in refusal("compile")
