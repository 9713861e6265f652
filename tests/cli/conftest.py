import shutil

import pytest

from tests.cli.running import run


@pytest.fixture(scope="session")
def _examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for name, limit in (("iris", []), ("diabetes", ["--max-depth", 3])):
        run("example", name, "--output", folder / f"{name}.csv")
        options = ["--learner", "cart", "--pruning", "none", "--no-estimate", *limit]
        run("fit", folder / f"{name}.csv", *options, "--output", folder / f"{name}.tw")
    return folder


@pytest.fixture
def examples(_examples, tmp_path, monkeypatch):
    """A working folder with iris.csv and diabetes.csv, and their unpruned trees iris.tw and diabetes.tw."""
    shutil.copytree(_examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
