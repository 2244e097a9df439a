import io
import sys
import threading

import pytest

from nantonac.cli import progress
from nantonac.cli.progress import report_progress, track_progress
from nantonac.methods.baselines import PopularMethod
from tests.polling import wait_until


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        (["data", "show", "--items"], "Summarising"),
        (["recommend", "--method", "popular", "--data"], "Recommending"),
        (["evaluate", "--method", "popular", "--data"], "Evaluating"),
    ],
)
def test_main_slow_fit_reports_progress_on_redirected_stderr(
    monkeypatch, run_cli, tmp_path, arguments, title
):
    reported_event, fit_model = threading.Event(), PopularMethod.fit_model

    def record_line(line, **options):
        print(line, **options)
        if line.startswith(title) and "fitting popular" in line:
            reported_event.set()

    def fit_after_report(*fit_arguments):
        assert reported_event.wait(timeout=30)
        return fit_model(*fit_arguments)

    # The item named `title` gives each case its own entry in the model cache.
    path = tmp_path / "ballots.csv"
    path.write_text("1st,2nd,3rd,4th,5th,6th\n" + f"A,B,C,D,E,{title}\nE,{title},D,C,B,A\n" * 10)
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_MIN_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(progress, "print", record_line, raising=False)
    monkeypatch.setattr(PopularMethod, "fit_model", fit_after_report)
    captured = run_cli(*arguments, path)
    assert "fitting popular" in captured.err
    assert "elapsed" not in captured.out


def test_report_progress_step_late_in_a_command_does_not_wait_again(monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "_command_start_time", -progress.INITIAL_DELAY_SECONDS)
    monkeypatch.setattr(progress, "_MIN_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "print", lambda line, **_: lines.append(line), raising=False)
    with report_progress("Saving"):
        assert wait_until(lambda: lines)[0].startswith("Saving")


def test_track_progress_dumb_terminal_prints_lines(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_MIN_DELAY_SECONDS", 0)
    with track_progress("Evaluating"):
        assert wait_until(terminal.getvalue).startswith("Evaluating")


def test_report_progress_block_within_initial_delay_prints_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", 600)
    progress.start_command_clock()
    with report_progress("Reading") as update_percentage:
        update_percentage(1, 2)
    assert capsys.readouterr().err == ""
