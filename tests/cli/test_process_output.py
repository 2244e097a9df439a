"""Commands as real processes: failed writes, signals, and output to a terminal."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import tempfile
import tty
from contextlib import suppress

import pytest

from nantonac import NantonacError
from nantonac.papers import reproduction
from nantonac.survey.definition.parsing import parse_study
from nantonac.survey.tokens import generate_token

UNSAFE_TEXT = "a\x1b[2Jb\x9bc\u202ed\u2066e\x07"
READABLE_TEXT = "👩\u200d🍳 می\u200cخواهم"
BLOCKED_EXPORT = """
import os, time
from nantonac.cli import main
os.fsync = lambda descriptor: (print(flush=True), time.sleep(60))
main()
"""


@pytest.fixture(autouse=True)
def output_directory(tmp_path, monkeypatch):
    """Also the temporary directory, so that one listing shows every leftover."""
    directory = tmp_path / "output"
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def study_code(studies):
    steps = [{"id": "comment", "kind": "text", "prompt": "?"}]
    study = parse_study({"title": "T", "items": ["A", "B"], "steps": steps})
    code = studies.store.create_study(study)
    studies.open_study(code)
    for comment in (UNSAFE_TEXT + READABLE_TEXT, "long " * 400):
        session = studies.get_session(code, generate_token())
        assert session.submit(session.start().key, comment).saved
    studies.close()
    return code


@pytest.fixture
def table_path(tmp_path):
    rows = (f"r{index},Tea,1\nr{index},Pie,2\n" for index in range(1500))
    (tmp_path / "table.csv").write_text("respondent,item,rank\n" + "".join(rows))
    return tmp_path / "table.csv"


@pytest.fixture
def run_in_terminal(run_in_process, monkeypatch):
    def run_command(*arguments):
        controller, terminal = pty.openpty()
        tty.setraw(terminal)
        with os.fdopen(terminal, "w") as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", stream)
            run_in_process(*arguments)
        output = b""
        with suppress(OSError):
            while chunk := os.read(controller, 65536):
                output += chunk
        os.close(controller)
        return output.decode()

    return run_command


def run_with_size_limit(max_bytes, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-B", "-m", "nantonac", *map(str, arguments)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_one_write_error(process):
    assert process.returncode == 2, process.stderr
    assert process.stderr.splitlines()[-1].startswith("Error: Could not write")
    assert process.stderr.count("File too large") == 1
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx"])
def test_convert_file_size_limit_leaves_no_file(name, table_path, output_directory):
    assert_one_write_error(run_with_size_limit(9000, "data", "convert", table_path, "--out", name))
    assert list(output_directory.iterdir()) == []


def test_evaluate_closed_standard_error_prints_only_the_table(run_cli, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    captured = run_cli("evaluate", "--method", "popular", "--users", 20, "--format", "json")
    sys.stderr.close()
    assert {row["method"] for row in json.loads(captured.out)} == {"popular"}


def test_convert_output_file_is_private(table_path, output_directory, run_in_process):
    assert run_in_process("data", "convert", table_path, "--out", "answers.csv") == 0
    assert [path.stat().st_mode & 0o777 for path in output_directory.iterdir()] == [0o600]


def test_study_export_full_disk_leaves_no_file(
    study_code, output_directory, run_in_process, monkeypatch, capsys
):
    def fail_sync(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_sync)
    assert run_in_process("study", "export", study_code, "--out", "all.zip") == 2
    assert capsys.readouterr().err == "Error: Could not write all.zip: No space left on device.\n"
    assert list(output_directory.iterdir()) == []


def test_reproduction_failed_write_keeps_previous_files(output_directory):
    result = reproduction.load_shipped_reproduction("zhang2007")
    first_path, *other_paths = result.write_files(output_directory)
    first_path.write_text("previous")
    other_paths[-1].unlink()
    other_paths[-1].mkdir()
    with pytest.raises(NantonacError, match="Could not write"):
        result.write_files(output_directory)
    assert first_path.read_text() == "previous"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_standard_output_short_write_exits_with_error(unbuffered, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with (tmp_path / "study.toml").open("w") as file:
        assert_one_write_error(run_with_size_limit(100, "study", "template", stdout=file))


def test_standard_output_closed_exits_with_error(run_in_process, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert run_in_process("study", "texts") == 2
    assert "standard output: it is closed" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_export_signal_leaves_no_temporary_copy(name, table_path, output_directory, run_in_process):
    command = [sys.executable, "-c", BLOCKED_EXPORT, "data", "convert", table_path, "--out=a.csv"]
    signal_number = signal.Signals[name]

    def reset_signals():
        for inherited in (signal.SIGHUP, signal.SIGINT):
            signal.signal(inherited, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=reset_signals) as process:
        process.stdout.readline()
        assert list(output_directory.glob("*/*"))
        process.send_signal(signal_number)
    assert process.returncode != 0
    if name == "SIGKILL":
        assert run_in_process("--help") == 0
    assert list(output_directory.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        "export {} --format respondents",
        "results {} comments --format csv",
        "results {} comments --format json",
    ],
)
def test_terminal_comment_is_escaped(command, study_code, run_in_terminal):
    output = run_in_terminal("study", *command.format(study_code).split())
    assert not set(output) & set("\x1b\x9b\u202e\u2066\x07")
    assert "\\u202ed" in output
    assert READABLE_TEXT in output


def test_terminal_table_keeps_joiners(tmp_path, run_in_terminal):
    source = tmp_path / "names.csv"
    source.write_text(f"respondent,item,rank\nr1,{READABLE_TEXT},1\nr1,a\u202eb,2\n")
    output = run_in_terminal("data", "convert", source, "--format", "table")
    assert READABLE_TEXT in output
    assert "\u202e" not in output


def test_terminal_error_message_is_escaped(study_code, run_in_terminal):
    output = run_in_terminal("study", "export", study_code, "--out", "\x1b[2J/all.zip")
    assert output.startswith("Error: Could not write \\u001b[2J")


def test_terminal_json_equals_redirected_json(study_code, run_in_terminal, run_in_process, capsys):
    arguments = ("study", "results", study_code, "comments", "--format", "json")
    run_in_process(*arguments)
    redirected = capsys.readouterr().out
    assert "\u202e" in redirected
    assert json.loads(run_in_terminal(*arguments).splitlines()[-1]) == json.loads(redirected)
