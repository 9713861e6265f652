"""Writing files and streams, and sharing a file with other processes."""

import errno
import io
import os
import stat
import subprocess
import sys
import threading

import pytest

from treewright import TreewrightError
from treewright._runtime.files import atomic_write, write_text
from treewright._runtime.shared_files import FileVersion, locked
from treewright._runtime.streams import EscapingStream, is_closed_pipe, let_models_print

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(TreewrightError, match="No space"), atomic_write(tmp_path / "model") as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@posix_only
@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "link"])
def test_a_path_to_an_open_descriptor_adds_to_its_file(path, tmp_path):
    (tmp_path / "link").symlink_to("/dev/stdout")
    (tmp_path / "log").write_text("old ")
    script = f"from treewright._runtime.files import write_text; write_text({path!r}, 'new '); print('end')"
    with (tmp_path / "log").open("a") as log:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, stdout=log, stderr=log, check=True)
    assert (tmp_path / "log").read_text() == "old new end\n"


def test_the_null_device_takes_output_and_stays_a_device():
    write_text(os.devnull, "text")
    assert stat.S_ISCHR(os.stat(os.devnull).st_mode)


@posix_only
def test_a_replaced_file_keeps_its_owner_group_and_mode(tmp_path):
    path = tmp_path / "model"
    path.write_text("old")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), max(os.getgroups(), default=os.getegid()))
    os.chown(path, *owner)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    (tmp_path / "link").symlink_to(path)
    write_text(tmp_path / "link", "")
    status = path.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), status.st_size) == (*owner, 0o640, 0)
    assert status.st_mtime > 0


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "model").write_text("old")
    # Root may write to any file.
    monkeypatch.setattr(os, "access", lambda *details: False)
    with pytest.raises(TreewrightError, match="Permission denied"):
        write_text(tmp_path / "model", "new")
    assert (tmp_path / "model").read_text() == "old"


def test_threads_that_lock_a_file_lose_no_change(tmp_path):
    path = tmp_path / "count"
    path.write_text("")

    def add():
        for _ in range(5):
            with locked(path), FileVersion(path).saving_to(path):
                write_text(path, path.read_text() + "x")

    threads = [threading.Thread(target=add) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert path.read_text() == "x" * 15


@pytest.mark.parametrize("existed", [True, False])
def test_a_file_that_changed_after_it_was_read_is_not_saved_over(tmp_path, existed):
    path = tmp_path / "model"
    if existed:
        path.write_text("first")
    mine, theirs = FileVersion(path), FileVersion(path)
    for text in ("theirs", "again"):
        with theirs.saving_to(path):
            write_text(path, text)
    with pytest.raises(TreewrightError, match="changed since it was read"), mine.saving_to(path):
        write_text(path, "mine")
    with mine.saving_to(tmp_path / "copy"):
        write_text(tmp_path / "copy", "mine")
    assert (path.read_text(), (tmp_path / "copy").read_text()) == ("again", "mine")


def test_a_terminal_is_shown_control_characters_as_escapes():
    terminal = io.BytesIO()
    EscapingStream(terminal).write("a\x1b[2J\x9b\x07\rb\u202e\t北Û\r\n".encode())
    assert terminal.getvalue().decode() == "a\\u001b[2J\\u009b\\u0007\\u000db\\u202e\t北Û\r\n"


@pytest.mark.parametrize(("platform", "closed"), [("win32", True), ("linux", False)])
def test_only_windows_calls_a_closed_pipe_an_invalid_argument(platform, closed, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    assert is_closed_pipe(OSError(errno.EINVAL, "Invalid argument")) == closed
    assert is_closed_pipe(BrokenPipeError())
    assert not is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", "a?b.csv"))


@pytest.mark.parametrize(("encoding", "label"), [("cp1252", "é\\u5317"), ("ascii", "\\xe9\\u5317")])
def test_a_narrow_encoding_takes_our_marks_but_still_refuses_other_text(encoding, label):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    let_models_print(stream)
    stream.write("└─ x ≤ 2 → é北")
    assert stream.buffer.getvalue().decode(encoding) == f"`- x <= 2 -> {label}"
    with pytest.raises(UnicodeEncodeError):
        stream.write("北")


def test_a_model_prints_into_a_windows_pipe():
    script = """import treewright as tw
tree = tw.CARTClassifier(pruning=None).fit({"x": [1, 2]}, ["é", "北"])
print(tw.to_text(tree), tw.explain(tree, {"x": 1}))"""
    variables = os.environ | {"PYTHONIOENCODING": "cp1252", "NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables, encoding="cp1252")
    assert "`- x > 1" in printed and "-> é" in printed
