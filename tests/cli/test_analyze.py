import io
import re
import shlex

import pandas as pd
import pytest

from nantonac.core.paths import BUNDLE_DIRECTORY

GUIDE = (BUNDLE_DIRECTORY / "docs" / "analysis.md").read_text(encoding="utf-8")
TEAS = BUNDLE_DIRECTORY / "docs" / "teas.csv"


def test_analyze_worked_example_prints_documented_output(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(BUNDLE_DIRECTORY)
    examples = re.findall(r"```sh\nnantonac (analyze .*)\n```\n\n```text\n([^`]*)```", GUIDE)
    assert len(examples) == 2
    for command, expected in examples:
        output = run_cli(*shlex.split(command.replace("tea-report", str(tmp_path))))
        actual = (output.err + output.out).replace(str(tmp_path), "tea-report")
        assert set(expected.splitlines()) <= set(actual.splitlines())
    assert "Plackett–Luce" in (tmp_path / "report.html").read_text(encoding="utf-8")

    (code,), namespace = re.findall(r"```python\n([^`]*)```", GUIDE), {}
    exec(code.replace("tea-report", (tmp_path / "python").as_posix()), namespace)
    assert set(namespace["differences"]["name"]) == {"Assam", "Matcha"}
    assert (tmp_path / "python" / "groups.svg").exists()


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("utilities", "item name utility se low high rank rank_low rank_high n"),
        ("pairs", "item_a item_b difference se probability p_adjusted"),
        ("agreement", "statistic value p"),
        ("groups", "group item name utility se n p_adjusted overall_p"),
        ("segments", "segment share item name utility"),
        ("memberships", "respondent segment probability"),
    ],
)
def test_analyze_table_as_csv_has_documented_columns(run_cli, table, columns):
    output = run_cli(
        "analyze", "--data", TEAS, "--by", "region", "--table", table, "--format", "csv"
    )
    frame = pd.read_csv(io.StringIO(output.out))
    assert len(frame)
    assert frame[columns.split()].notna().all(axis=None)


def test_analyze_groups_without_attribute_lists_attributes(run_cli):
    error = run_cli("analyze", "--data", TEAS, "--table", "groups", expected_status=2).err
    assert "needs --by" in error
    assert "region" in error
