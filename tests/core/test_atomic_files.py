"""Atomic writes, and the removal of temporary directories."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nantonac.core.atomic_files import (
    create_temporary_directory,
    remove_abandoned_directories,
    write_atomically,
    write_text_files,
)
from nantonac.core.errors import NantonacError

KILLED_WRITER = """
import os, pathlib, signal, sys
from nantonac.core.atomic_files import write_atomically
with write_atomically(pathlib.Path(sys.argv[1]), overwrite=False) as file:
    file.write(b"answers")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def system_directory(tmp_path, monkeypatch):
    directory = tmp_path / "system"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def output_path(tmp_path):
    (tmp_path / "output").mkdir()
    return tmp_path / "output" / "answers.csv"


@pytest.fixture(params=["hard links", "no hard links"])
def file_system(request, monkeypatch):
    def reject_link(source, destination):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", reject_link)


def kill_writer(output_path):
    process = subprocess.run([sys.executable, "-c", KILLED_WRITER, output_path])
    assert process.returncode == -signal.SIGKILL
    assert [path.read_bytes() for path in output_path.parent.glob("*/*")] == [b"answers"]


@pytest.mark.parametrize(("private", "expected_mode"), [(True, 0o600), (False, 0o640)])
def test_write_atomically_success_leaves_only_the_file(
    file_system, output_path, system_directory, private, expected_mode
):
    previous_umask = os.umask(0o027)
    try:
        with write_atomically(output_path, overwrite=False, private=private) as file:
            file.write(b"answers")
            assert not output_path.exists()
    finally:
        os.umask(previous_umask)
    assert output_path.read_bytes() == b"answers"
    assert output_path.stat().st_mode & 0o777 == expected_mode
    assert [*output_path.parent.iterdir(), *system_directory.iterdir()] == [output_path]


def test_write_atomically_failure_keeps_previous_content(output_path):
    output_path.write_bytes(b"previous")
    with (
        pytest.raises(NantonacError, match=r"answers\.csv: No space left\.$"),
        write_atomically(output_path, overwrite=True),
    ):
        raise OSError(errno.ENOSPC, "No space left")
    assert [path.read_bytes() for path in output_path.parent.iterdir()] == [b"previous"]


def test_write_atomically_concurrent_creation_is_not_overwritten(file_system, output_path):
    with (
        pytest.raises(NantonacError, match="File exists"),
        write_atomically(output_path, overwrite=False),
    ):
        output_path.write_bytes(b"concurrent")
    assert [path.read_bytes() for path in output_path.parent.iterdir()] == [b"concurrent"]


def test_remove_abandoned_unwritable_home_removes_directory(
    output_path, data_directory, system_directory
):
    data_directory.write_text("A file, so that not even root can create a marker in it.")
    kill_writer(output_path)
    remove_abandoned_directories()
    assert [*output_path.parent.iterdir(), *system_directory.iterdir()] == []


def test_remove_abandoned_after_reboot_removes_directory(
    output_path, data_directory, system_directory
):
    data_directory.mkdir()
    kill_writer(output_path)
    shutil.rmtree(system_directory)
    remove_abandoned_directories()
    assert [*output_path.parent.iterdir(), *data_directory.iterdir()] == []


def test_remove_abandoned_keeps_live_and_unrelated_directories(output_path, system_directory):
    unrelated_directory = system_directory / "unrelated"
    unrelated_directory.mkdir()
    (system_directory / "unrelated.lock").write_text(str(system_directory))
    symlink = output_path.with_name(f".nantonac-{'0' * 32}")
    symlink.symlink_to(unrelated_directory)
    Path(system_directory, f"{symlink.name}.lock").write_text(str(symlink.parent))
    with create_temporary_directory() as live_directory:
        remove_abandoned_directories()
        assert live_directory.stat().st_mode & 0o777 == 0o700
    assert unrelated_directory.is_dir()
    assert not live_directory.exists()


def test_write_text_files_tilde_path_is_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    paths = write_text_files(Path("~/report"), {"a.csv": "1"})
    assert paths == [tmp_path / "report" / "a.csv"]
    assert paths[0].read_text() == "1"
    assert not (tmp_path / "~").exists()
