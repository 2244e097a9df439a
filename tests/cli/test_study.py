import json
import tomllib
import zipfile
from pathlib import Path
from typing import get_args

import pytest

from nantonac.cli import study
from nantonac.survey.definition.texts import TEXTS
from nantonac.survey.export import formats
from nantonac.survey.results import TABLE_BUILDERS
from nantonac.survey.tokens import generate_token


@pytest.fixture
def run_line(run_cli, monkeypatch, tmp_path):
    """Run a command line. Return standard output, or standard error if it is expected to fail."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, expected_status=0):
        captured = run_cli(*line.split(), expected_status=expected_status)
        return captured.err if expected_status else captured.out

    return run_command


def test_study_commands_item_list_completes_lifecycle(studies, run_line, tmp_path):
    (tmp_path / "teas.txt").write_text("Green tea\n抹茶\nOolong\n", encoding="utf-8")
    assert run_line("study create --items teas.txt --code teas --quota 9") == "teas\n"
    assert run_line("study open teas") == "http://localhost:8501/?study=teas\n"
    session = studies.get_session("teas", generate_token())
    receipt = session.submit(session.start().key, ["2", "3", "1"]).receipt
    (row,) = json.loads(run_line("study list --format json"))
    assert (row["started"], row["finished"], row["quota"]) == (1, 0, 9)
    assert run_line("study export teas").splitlines()[1].startswith("r1,order,2,抹茶,1,,")
    assert "r1" not in run_line("study export teas --finished")
    assert "抹茶" in run_line("study results teas consensus")
    assert "study:teas" in run_line("data list")
    assert "r1,order,2,抹茶,1," in run_line("data convert study:teas")
    run_line("study export teas --out all.zip")
    assert "codebook.csv" in zipfile.ZipFile(tmp_path / "all.zip").namelist()
    assert "exists" in run_line("study export teas --out all.zip", 2)
    run_line("study publish teas")
    run_line("study close teas")
    run_line("study backup copy.backup")
    run_line(f"study withdraw teas --receipt {receipt}")
    assert "r1" not in run_line("study export teas")
    assert "--yes" in run_line("study delete teas", 2)
    run_line("study delete teas --yes")
    run_line("study restore copy.backup")
    restored = studies.get_study("teas")
    assert (restored.state, restored.published) == ("closed", True)
    assert "withdrawn already" in run_line("study withdraw teas --respondent r1", 2)


def test_restore_existing_study_reports_counts(studies, run_line, capsys):
    run_line("study create --preset one-minute --code sushi --open")
    sessions = [studies.get_session("sushi", generate_token()) for _ in range(3)]
    for session in sessions[:2]:
        session.start()
    run_line("study backup copy.backup")
    sessions[1].withdraw()
    sessions[2].start()
    study.restore_backup(Path("copy.backup"))
    expected = "Merged sushi. Responses: 0 added, 0 extended, 2 kept, 1 left withdrawn.\n"
    assert capsys.readouterr().err == expected


def test_template_and_show_output_are_valid_study_files(run_line, tmp_path):
    text = run_line("study template kamishima2003") + run_line("study texts")
    assert tomllib.loads(text)["texts"] == TEXTS
    (tmp_path / "study.toml").write_text(text, encoding="utf-8")
    code = run_line("study create study.toml").strip()
    changed = json.loads(run_line(f"study show {code}")) | {"panel": {}}
    (tmp_path / "study.json").write_text(json.dumps(changed))
    run_line(f"study edit {code} study.json")
    assert "&PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID=" in run_line(f"study open {code}")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("create", "Give one of"),
        ("create --preset nope", "one-minute"),
        ("create --preset one-minute --quota 0", "quota"),
        ("create --preset one-minute --code a/b", "a-z"),
        ("create missing.toml", "Could not read"),
        ("plan missing.toml --respondents 50,x", "whole numbers"),
        ("plan missing.toml --respondents 1", "--respondents must be an integer in [2, 20000]"),
        ("plan missing.toml --spread nan", "--spread must be a number"),
        ("open nope", "study list"),
        ("restore missing", "Could not read"),
    ],
)
def test_study_invalid_input_prints_hint(run_line, line, expected):
    assert expected in run_line(f"study {line}", 2)


def test_plan_study_file_prints_a_row_per_size_and_the_assumptions(run_cli, run_line, tmp_path):
    (tmp_path / "study.toml").write_text(run_line("study template"), encoding="utf-8")
    line = "study plan study.toml --respondents 60,20 --runs 2 --design adaptive --format json"
    captured = run_cli(*line.split())
    assert [row["respondents"] for row in json.loads(captured.out)] == [20, 60]
    assert "sorts 7 of 100 items, by the adaptive design" in captured.err
    assert "Assumed:" in captured.err
    assert "[1, 99], got 100" in run_line("study plan study.toml --top 100", 2)


def test_study_choices_match_library_tables_and_formats():
    assert get_args(study.ResultTableName) == tuple(TABLE_BUILDERS)
    assert get_args(study.ExportFormatName) == tuple(formats.FORMATS)
