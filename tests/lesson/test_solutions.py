"""The solutions to the lesson's exercises run without real data, and give the expected results."""

import re
import runpy

import pytest

from nantonac.core.paths import BUNDLE_DIRECTORY
from nantonac.web.ui.lesson.steps import STEPS

SOLUTIONS_PATH = str(BUNDLE_DIRECTORY / "docs" / "lesson_solutions.py")
LESSON_PLAN = (BUNDLE_DIRECTORY / "docs" / "lesson.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def run_solution():
    solutions = runpy.run_path(SOLUTIONS_PATH)
    return lambda name: solutions[name]()


def test_script_run_as_main_answers_every_exercise(capsys):
    runpy.run_path(SOLUTIONS_PATH, run_name="__main__")
    exercise_numbers = re.findall(r"^(\d)\. ", capsys.readouterr().out, re.MULTILINE)
    exercises = LESSON_PLAN.partition("## Exercises in Python")[2]
    assert exercise_numbers == re.findall(r"^(\d)\. ", exercises, re.MULTILINE) == list("123456")


def test_lesson_plan_step_table_matches_page():
    assert re.findall(r"^\| \d\. .*? \| `(\w+)`", LESSON_PLAN, re.MULTILINE) == list(STEPS)


def test_mean_ratings_simulated_panel_vary_widely(run_solution):
    mean_ratings = run_solution("summarise_mean_ratings")
    assert 1 <= mean_ratings["min"] < mean_ratings["median"] - 1 < mean_ratings["max"] - 2 <= 3


def test_recommendations_reversed_order_change_only_if_personalised(run_solution):
    shared_counts = run_solution("count_shared_recommendations")
    assert shared_counts["taste-orders"] < shared_counts["popular"] == 5


def test_rcr_rank_from_pandas_matches_library(run_solution):
    ranks = run_solution("predict_rcr_rank")
    assert ranks["by hand"] == pytest.approx(ranks["library"])
    assert ranks["library"] != pytest.approx(3)


def test_lowest_support_with_default_minimum_is_higher(run_solution):
    support = run_solution("find_lowest_support")
    assert 0 < support["no minimum"] < support["default"]


def test_default_voting_odd_length_gives_negative_rho(run_solution):
    table = run_solution("compare_default_voting")
    assert table.loc["rcr-dv", 3] < min(0, table.loc["rcr-dv-neutral", 3]) - 0.1
    assert table.loc["rcr-dv", 4] == pytest.approx(table.loc["rcr-dv-neutral", 4])
    assert table.idxmax().tolist() == ["popular", "popular"]


def test_squid_probability_octopus_first_is_higher(run_solution):
    probabilities = run_solution("predict_squid_over_eel")
    assert 0 < probabilities["octopus last"] < probabilities["octopus first"] < 1
