"""`load(dataset.to_frame())` restores the metadata that the columns lack."""

from dataclasses import replace
from itertools import starmap

import pytest

from nantonac import load
from nantonac.core.dataset import Attribute
from nantonac.datasets.export import build_answer_table, write_answers
from tests.datasets.test_missing_round_trip import BALLOTS, get_completed_ranks
from tests.factories import make_dataset, make_question


def get_roles(dataset):
    return {question.id: question.role for question in dataset.questions}


def test_load_filtered_frame_keeps_roles_and_simulated_flag(panel):
    frame = panel.to_frame()
    assert list(frame) == ["respondent", "question", "item", "name", "rank", "rating"]
    restored = load(frame[frame["respondent"].isin(panel.respondents[5:60])])
    assert get_roles(restored) == get_roles(panel)
    assert restored.reference.id == "order-a"
    assert restored.simulated


@pytest.mark.parametrize("filename", [None, "answers.csv", "answers.xlsx"])
def test_load_frame_or_converted_file_keeps_attributes(tmp_path, filename):
    values = {
        "region": ("=north", None, "北, 1"),
        "rank": ("1", "2", "3"),
        "Email": ("a@b.test", "c@d.test", None),
        "code": ("007", "N/A", "1.50"),
    }
    attributes = tuple(starmap(Attribute, values.items()))
    question = make_question("q", "order", [[0, 1, 2], [2, 1], [1, 0]])
    original = replace(make_dataset(question), attributes=attributes)
    if filename:
        write_answers(original, tmp_path / filename)
    assert load(tmp_path / filename if filename else original.to_frame()).attributes == attributes


def test_load_frame_filtered_to_reference_question_trains_on_it(panel):
    restored = load(panel.to_frame().query("question == 'order-a'").head(100))
    assert get_roles(restored) == {"order-a": "preference"}
    assert restored.simulated


def test_load_frame_ranked_below_ballots_keep_omitted_items(tmp_path):
    (tmp_path / "votes.soi").write_text(BALLOTS)
    original = load(tmp_path / "votes.soi", missing="ranked-below")
    for frame in (original.to_frame(), original.to_frame().set_index("respondent")):
        assert get_completed_ranks(load(frame)) == get_completed_ranks(original)
    assert load(original.to_frame(), missing="not-shown").questions[0].missing == "not-shown"


def test_load_frame_uncorrelated_training_questions_keep_their_role():
    question = make_question("first", "order", [[0, 1, 2]] * 3)
    reversed_question = make_question("second", "order", [[2, 1, 0]] * 3)
    original = replace(make_dataset(question, reversed_question), simulated=False)
    restored = load(original.to_frame())
    assert get_roles(restored) == {"first": "preference", "second": "preference"}
    assert not restored.simulated
    assert list(build_answer_table(original)) == list(original.to_frame())
