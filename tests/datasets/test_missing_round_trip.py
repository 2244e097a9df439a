from dataclasses import replace

import pytest

from nantonac.api.loading import load
from nantonac.datasets.export import build_answer_table, write_answers
from tests.datasets.tabular.helpers import format_notes, list_answers, read_csv

BALLOTS = "".join(f"# ALTERNATIVE NAME {i}: {name}\n" for i, name in enumerate("ABCD", 1))
BALLOTS += "2: 1,2\n1: 3\n1: 2,3,1\n"  # Nobody ranks D.


def get_completed_ranks(dataset):
    questions = [replace(q, answers=dataset.get_ranks(q)) for q in dataset.questions]
    completed = replace(dataset, questions=tuple(questions))
    return {q.id: list_answers(completed, index) for index, q in enumerate(questions)}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_write_answers_ranked_below_ballots_round_trip(tmp_path, suffix):
    (tmp_path / "votes.soi").write_text(BALLOTS)
    original = load(tmp_path / "votes.soi", missing="ranked-below")
    write_answers(original, tmp_path / f"output{suffix}")
    restored = load(tmp_path / f"output{suffix}")
    assert restored.respondents == original.respondents
    assert get_completed_ranks(restored) == get_completed_ranks(original)
    assert get_completed_ranks(restored)["orders"][0] == {"A": 1, "B": 2, "C": 3.5, "D": 3.5}
    assert "counts as ranked below" in format_notes(restored)
    assert "Columns left out" not in format_notes(restored)
    assert (
        load(tmp_path / f"output{suffix}", missing="not-shown").questions[0].missing == "not-shown"
    )


def test_write_answers_mixed_questions_keep_their_own_missing_rule(tmp_path):
    original = read_csv("id,1st,2nd,Rank these\np,A,B,X>Y\nq,C,,Y>Z\nr,B,A,Z>X")
    assert [q.missing for q in original.questions] == ["ranked-below", "not-shown"]
    write_answers(original, tmp_path / "output.csv")
    assert get_completed_ranks(load(tmp_path / "output.csv")) == get_completed_ranks(original)


def test_answer_table_without_ranked_below_question_has_no_missing_column():
    dataset = read_csv("id,1st,2nd\np,A,B\nq,C,", missing="not-shown")
    assert build_answer_table(dataset).equals(dataset.to_frame())


def test_read_table_missing_column_is_case_insensitive():
    text = "Respondent,Question,Item,Rank,Missing\np,a,X,1,Ranked below\nq,a,Y,1,RANKED-BELOW"
    assert read_csv(text).questions[0].missing == "ranked-below"
