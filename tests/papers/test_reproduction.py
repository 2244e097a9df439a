import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from nantonac.api.loading import load
from nantonac.core.errors import InvalidParameterError, NantonacError
from nantonac.datasets.rating_grids import read_paper_grid
from nantonac.papers import kamishima_experiment, reproduction
from nantonac.papers.report import Table, render_report_html
from nantonac.papers.worked_example import METHODS, compute_worked_example, parse_grid


def run_reproduce_command(*arguments):
    command = [sys.executable, "-m", "nantonac", "reproduce", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def get_report_text(result):
    blocks = [block for section in result.report.sections for block in section.blocks]
    return " ".join(
        [result.report.headline, *[block for block in blocks if isinstance(block, str)]]
    )


def replace_columns(paper, table, **columns):
    stored = reproduction.load_shipped_reproduction(paper)
    return replace(stored, tables={**stored.tables, table: stored.tables[table].assign(**columns)})


# Each total counts the figures and findings that the paper prints.
@pytest.mark.parametrize(("paper", "total"), [("kamishima2003", 69), ("zhang2007", 19)])
def test_report_shipped_tables_compares_every_published_figure(paper, total):
    report = reproduction.load_shipped_reproduction(paper).report
    cells = [cell for section in report.sections for cell in section.compared_cells]
    assert len(cells) == total
    assert all(cell.published for cell in cells)
    html = render_report_html(report)
    assert html.count("≠&nbsp;") == sum(cell.differs for cell in cells)
    assert html.count("≈&nbsp;") == sum(cell.is_borderline for cell in cells)
    assert "<svg" in html
    assert not re.search(r"\bnan\b", html, re.IGNORECASE)


def test_summary_t_values_within_noise_count_as_agreeing():
    shipped = reproduction.load_shipped_reproduction("kamishima2003")
    table = shipped.tables["t-values"].dropna(subset="published")
    is_within_noise = (table["t"] - table["published"]).abs() <= 1.96 * (1 + 1 / 5) ** 0.5
    is_borderline = is_within_noise & (
        (table["t"].abs() > 1.645) != (table["published"].abs() > 1.645)
    )
    assert table["verdict"].str.startswith("agrees").equals(is_within_noise)
    # 21 published figures are not t-values. One of them differs.
    assert shipped.report.summary.startswith(
        f"{is_within_noise.sum() + 20} of the paper's {len(table) + 21} figures agree with ours, "
        "within the noise of sampling."
    )
    assert f"≈ marks the {is_borderline.sum()} t-values" in shipped.report.legend
    assert f"{(~is_within_noise).sum()} of the figures that differ are t" in shipped.report.summary
    assert "of the 8 findings that it states without a figure" in shipped.report.summary


def test_report_changed_tables_change_conclusions():
    assert "ratings, holds here" in get_report_text(
        reproduction.load_shipped_reproduction("kamishima2003")
    )
    zeroed = replace_columns("kamishima2003", "t-values", t=0.0)
    assert "does not hold here" in get_report_text(zeroed)
    assert "worse than RCR at no length" in get_report_text(zeroed)
    assert zeroed.find_changed_tables(reproduction.load_shipped_reproduction("kamishima2003")) == [
        "t-values"
    ]
    assert "0 beat its baseline" in get_report_text(replace_columns("zhang2007", "table3", p=0.5))
    assert "cause is unknown" in get_report_text(
        replace_columns("zhang2007", "leak", mae=[0.74, 0.6])
    )


@pytest.mark.parametrize(("paper", "name"), [("kamishima2003", "sushi"), ("zhang2007", "ml-1m")])
def test_reproduce_missing_data_names_fetch_command(paper, name):
    with pytest.raises(NantonacError, match=f"nantonac data fetch {name}"):
        reproduction.reproduce(paper)


@pytest.mark.parametrize(
    ("paper", "message"),
    [
        ("kamishima2003", "a reference order"),
        ("zhang2007", "several ratings"),
        ("x", "Unknown paper 'x'"),
    ],
)
def test_reproduce_unsuitable_input_raises(paper, message):
    orders = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abab"), "rank": [1, 2, 2, 1]})
    with pytest.raises(NantonacError, match=message):
        reproduction.reproduce(paper, load(orders))


@pytest.mark.parametrize(("name", "value"), [("seed", -1), ("seed", 0.5), ("workers", 0)])
def test_reproduce_invalid_parameter_is_named(name, value):
    with pytest.raises(InvalidParameterError, match=f"{name}.* must be .*, got {value}"):
        reproduction.reproduce("zhang2007", **{name: value})


def test_command_unwritable_directory_fails_before_run(tmp_path):
    (tmp_path / "file").touch()
    process = run_reproduce_command(
        "kamishima2003", "--data", "simulated", "--out", tmp_path / "file"
    )
    assert process.returncode == 2
    assert process.stderr.startswith("Error: Could not write")


def test_reproduce_simulated_panel_completes_without_verdicts(panel, monkeypatch):
    monkeypatch.setattr(kamishima_experiment, "SAMPLE_COUNT", 1)
    monkeypatch.setattr(kamishima_experiment, "CLUSTER_COUNTS", [1])
    fractions = []
    result = reproduction.reproduce(
        "kamishima2003",
        panel,
        workers=1,
        progress=lambda step, total: fractions.append(step / total),
    )
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    smallest = result.tables["accuracy"].query("users == 300 and items == 2")
    assert set(smallest["method"]) == {"rcr", "rcr-dv", "rcr-dv-neutral"}
    report = result.report
    assert "not a reproduction" in report.warning
    assert "simulated" in report.warning
    assert not any(section.compared_cells for section in report.sections)


def test_command_other_data_writes_provenance_and_progress(tmp_path):
    rows = [(u, f"film {i}", 1 + (u * i + u // 3) % 5) for u in range(30) for i in range(12)]
    path = tmp_path / "a&b.csv"
    pd.DataFrame(rows, columns=["user", "item", "rating"]).to_csv(path, index=False)

    process = run_reproduce_command(
        "zhang2007", "--data", path, "--out", tmp_path / "out", "--seed", 3
    )

    assert process.returncode == 0, process.stderr
    assert sorted(process.stdout.splitlines()) == sorted(map(str, (tmp_path / "out").iterdir()))
    assert "100%" in process.stderr
    assert "not a reproduction" in process.stderr
    table = pd.read_csv(tmp_path / "out" / "table3.csv")
    assert set(zip(table["source"], table["seed"], strict=True)) == {("a&b.csv", 3)}
    assert table["verdict"].isna().all()
    html = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "not a reproduction: a&amp;b.csv" in html
    assert "≠" not in html


def edit_grid(table, **rows):
    grid = read_paper_grid(table)
    cells = [
        rows.get(name, [grid.format_cell(user, item) for item in range(len(grid.items))])
        for user, name in enumerate(grid.users)
    ]
    return parse_grid(grid.users, grid.items, cells)


@pytest.mark.parametrize("table", [1, 2])
def test_parse_grid_unedited_cells_give_paper_grid(table):
    assert edit_grid(table) == read_paper_grid(table)


def test_worked_example_table2_matches_equations_8_and_4():
    # All four correlate perfectly with a. z shares two of its three ratings, so its α is 1.5.
    weights = [0.5**2] * 3 + [0.5**3]
    deviations = [4 - 3, 5 - 4, 5 - 3, 3 - 10 / 3]
    votes = sum(w * d for w, d in zip(weights, deviations, strict=True)) / sum(weights)
    example = compute_worked_example(read_paper_grid(2), "factor-overlap", n=2, lambda_=0.5)
    assert (example.user, example.item) == ("a", "E")
    assert example.prediction == pytest.approx(2.75 + votes)
    assert [cell.text for cell in example.steps[0].rows["z"]][::4] == ["2", "1.50"]


@pytest.mark.parametrize("method", METHODS)
def test_worked_example_zero_weights_predicts_query_mean(method):
    example = compute_worked_example(edit_grid(1, Kyle=["?", "2,5", "", "2.5", ""]), method)
    assert example.prediction == 2.5
    assert "Nobody has any weight" in example.steps[-1]
    assert list(example.steps[0].rows) == ["Jack", "Heather", "David", "Linda"]
    tables = [step for step in example.steps if isinstance(step, Table)]
    assert all(cell.text for table in tables for row in table.rows.values() for cell in row)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *[([text, "5", "5", "2", "?"], "Kyle's rating of Titanic") for text in ("6", "x", "nan")],
        ("3552 ", "exactly one cell"),
        ("?552?", "There are 2"),
        ("    ?", "Kyle has no ratings"),
    ],
)
def test_parse_grid_invalid_cells_names_cause(row, message):
    with pytest.raises(NantonacError, match=message):
        edit_grid(1, Kyle=row)
