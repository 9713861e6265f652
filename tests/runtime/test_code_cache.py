"""Compiled code on disk. Each test runs a tiny kernel in processes of its own."""

import os
import subprocess
import sys
import time

import pytest

MAIN = """
import os, sys
from pathlib import Path
from treewright._runtime import code_cache
from parts import total

code_cache.PACKAGE_FOLDER = Path("package").absolute()
{before}
print(total(1), sum(total.compiled.stats.cache_hits.values()))
"""
KERNEL = """
from steps import step
from treewright._runtime.jit import kernel

@kernel
def total(x):
    return x + step()
"""
HELPER = (
    "import numpy as np\nfrom treewright._runtime.jit import helper\nSIZE = {}\n@helper\ndef step():\n    return {}\n"
)
COMPILED, LOADED = ["2", "0"], ["2", "1"]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "parts.py").write_text(KERNEL)
    (tmp_path / "steps.py").write_text(HELPER.format(1, "SIZE"))
    usual = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    usual |= dict.fromkeys(("XDG_CACHE_HOME", "LOCALAPPDATA"), str(tmp_path / "home"))
    usual["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])

    def run(before="", **variables):
        command = [sys.executable, "-B", "-c", MAIN.format(before=before)]
        return subprocess.check_output(command, cwd=tmp_path, env=usual | variables, text=True).split()

    return run


def test_the_cache_is_used_until_a_helper_or_constant_in_another_file_changes(run, tmp_path):
    printed = []
    for size, step in (("np.int64(1)", "SIZE"), ("np.int64(1)", "SIZE"), ("np.int64(5)", "SIZE"), (5, "-SIZE")):
        (tmp_path / "steps.py").write_text(HELPER.format(size, step))
        printed.append(run())
    assert printed == [COMPILED, LOADED, ["6", "0"], ["-4", "0"]]


def test_a_damaged_file_is_compiled_again_and_replaced(run, tmp_path):
    run()
    [entry] = tmp_path.rglob("*.nbc")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole[:1000] + bytes(500) + whole[1500:]):
        entry.write_bytes(damaged)
        assert run() == COMPILED
    assert run() == LOADED


FULL_DISK = """
def full(descriptor):
    raise OSError(28, "No space left on device")
os.fsync = full
"""


def test_a_full_disk_loses_only_the_cache(run, tmp_path):
    assert run(FULL_DISK) == COMPILED
    assert [path for path in tmp_path.rglob("*.*") if path.suffix != ".py"] == []


def test_code_beside_the_package_is_used_where_nothing_can_be_written(run):
    run()
    assert run("os.access = lambda *details: False\n" + FULL_DISK) == LOADED


def test_the_users_own_folder_serves_where_the_packages_cannot(run, tmp_path):
    (tmp_path / "package").touch()
    assert [run(), run()] == [COMPILED, LOADED]
    assert len(list(tmp_path.glob("home/treewright/*.nbc"))) == 1


def test_only_code_for_a_family_of_processors_is_used_on_another(run, tmp_path):
    from treewright._runtime.processors import portable_processors

    native = "from numba.core.codegen import JITCPUCodegen as C; C.magic_tuple = lambda c, old=C.magic_tuple: "
    another = native + "(old(c)[0], 'another', '+other')"
    assert [run(), run(another)] == [COMPILED, COMPILED]
    for family in portable_processors():
        for entry in tmp_path.rglob("*.nbc"):
            entry.unlink()
        assert run(NUMBA_CPU_NAME=family, NUMBA_CPU_FEATURES="") == COMPILED
        assert run(another, NUMBA_CACHE_DIR=str(tmp_path / "elsewhere")) == LOADED


def test_code_that_needs_avx_is_not_used_without_it(run):
    from treewright._runtime.processors import portable_processors

    best = portable_processors()[0]
    run(NUMBA_CPU_NAME=best, NUMBA_CPU_FEATURES="")
    assert run(NUMBA_ENABLE_AVX="0") == (LOADED if best == "generic" else COMPILED)


SHORT_JOB = """
from treewright._runtime import jit
from treewright.cli.jit_policy import small_until_shown_large
jit._SECONDS_BEFORE_LOADING = 0
with small_until_shown_large():
    print(total(1), jit.interpreting(), "numba" in sys.modules)
sys.exit()
"""


def test_a_short_job_runs_uncompiled_and_leaves_code_for_the_next(run, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(SHORT_JOB, **cache) == ["2", "True", "False"]
    deadline = time.monotonic() + 300
    while not any(tmp_path.rglob("*.nbc")) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert run(SHORT_JOB, **cache) == ["2", "False", "True"]
    assert run(**cache) == LOADED


OTHER_NUMBA = """
import numba
numba.__version__ = "0.999.0"
from treewright._runtime import compiler, numba_internals
print(*compiler._OPTIONS, *numba_internals.helper_options(), type(total.compiled._cache).__module__)
"""


def test_an_untested_release_of_numba_compiles_and_caches_without_its_internals(run):
    plain = ["error_model", "numba.core.caching"]
    assert [run(OTHER_NUMBA), run(OTHER_NUMBA)] == [plain + COMPILED, plain + LOADED]
