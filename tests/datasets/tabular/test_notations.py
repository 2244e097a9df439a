"""Notations of forms, ballots and statistics programs, each on a small simulated table."""

import numpy as np
import pytest

from nantonac.core.errors import NantonacError
from nantonac.datasets import export
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.writers import to_csv
from tests.datasets.tabular.helpers import ORDERS, RATINGS, format_notes, list_answers, read_csv

RANKS = "a,2,3,1\nb,3,1,2\nc,2,3,1\nd,3,1,2\n"


def get_ambiguity(text):
    with pytest.raises(AmbiguousInputError) as error:
        read_csv(text)
    return error.value.option, error.value.choices


def format_grid(title):
    return ",".join(f'"{title} [{item}]"' for item in ORDERS[0])


def test_read_import_ids_separate_grids_with_one_title():
    ids = ",".join(f"{{'ImportId': 'QID{q}-{n}'}}" for q in (1, 2) for n in (1, 2, 3))
    dataset = read_csv(
        "ResponseID,Q1_1,Q1_2,Q1_3,Q2_1,Q2_2,Q2_3\n"
        f"ResponseID{',Sort the drinks-Tea,Sort the drinks-Café,Sort the drinks-Juice' * 2}\n"
        f"{{'ImportId': 'responseId'}},{ids}\na,2,3,1,3,1,2"
    )
    assert list_answers(dataset) + list_answers(dataset, 1) == ORDERS[:2]


@pytest.mark.parametrize("first", ["Your top choice", "Favourite drink"])
def test_read_unnumbered_first_position_is_included(first):
    rows = "a,Juice,Tea,Café\nb,Café,Juice,Tea\n"
    assert list_answers(read_csv(f"id,{first},Second choice,Third choice\n{rows}")) == ORDERS[:2]


def test_read_cast_vote_record_returns_question_per_contest():
    headings = [f"{race} Choice {n} of 2 Citywide" for race in ("Mayor", "Clerk") for n in (1, 2)]
    dataset = read_csv(",".join(headings) + "\nAnn,Bo,Cy,Di\nBo,undervote,Di,Cy")
    assert list_answers(dataset) == [{"Ann": 1, "Bo": 2}, {"Bo": 1}]
    assert list_answers(dataset, 1) == [{"Cy": 1, "Di": 2}, {"Di": 1, "Cy": 2}]


def test_read_ballots_with_repeated_item_keep_earliest_position():
    dataset = read_csv("id,1st,2nd,3rd\na,A,A,B\nb,B,C,B\nc,overvote,C,undervote\nd,C,B,A\ne,A,B,C")
    assert list_answers(dataset)[:3] == [{"A": 1, "B": 2}, {"B": 1, "C": 2}, {"C": 1}]
    assert "2 people name an item more than once, the first in poll.csv, row 2" in format_notes(
        dataset
    )


def test_read_short_leading_ballots_are_not_titles():
    dataset = read_csv("Tea\nJuice\nJuice,Tea,Café\nCafé,Juice,Tea\nTea,Café,Juice", layout="lists")
    assert list_answers(dataset)[:4] == [{"Tea": 1}, {"Juice": 1}, *ORDERS[:2]]


def test_read_row_names_without_heading_become_ids():
    assert list_answers(read_csv("Tea Café Juice\n" + RANKS.replace(",", " "))) == ORDERS
    with pytest.raises(NantonacError, match="beyond the last heading"):
        read_csv("id,Tea,Café\n" + RANKS)


def test_read_duplicate_headings_raises_for_items_in():
    text = ",Sam,Kim,Sam\nTea,4,1,2\nCafé,4,5,1\nJuice,5,,2"
    assert get_ambiguity(text) == ("items_in", ("rows",))
    assert list_answers(read_csv(text, items_in="rows")) == RATINGS[:3]


def test_read_five_point_ratings_like_tied_ranks_raises():
    assert get_ambiguity("id,A,B,C,D,E,F\na,1,2,3,4,5,5\nb,5,4,5,1,2,3\nc,2,5,1,5,3,4")[0] == "kind"


def test_read_count_column_does_not_hide_missing_code():
    random = np.random.default_rng(0)
    ratings = np.where(random.random((8, 60)) < 0.3, 99, random.integers(-95, 95, (8, 60)) / 10)
    text = "\n".join(",".join(map(str, [(row < 99).sum(), *row])) for row in ratings)
    assert get_ambiguity(text) == ("blank", ("99",))
    assert list_answers(read_csv(text, blank=("99",), items_in="columns"))[0] == {
        str(item): rating for item, rating in enumerate(ratings[0], 1) if rating < 99
    }


def test_read_negative_code_raises_but_negative_scale_does_not():
    head = "ResponseId,Q1_1,Q1_2,Q1_3\nResponse ID,Rate - A,Rate - B,Rate - C\n"
    text = head + "a,-1,3,3\nb,1,2,-99\nc,2,2,1\n" * 3
    assert get_ambiguity(text) == ("blank", ("-1",))
    assert list_answers(read_csv(text, blank=("-1",)))[:2] == [{"B": 3, "C": 3}, {"A": 1, "B": 2}]
    assert read_csv(head + "a,-1,-2,2\nb,1,2,2\n" * 4).questions[0].scale == (-2, 2)


@pytest.mark.parametrize("wording", ["How much do you like {}?", "{} - How much do you like it?"])
def test_read_question_per_item_omits_other_numbers(wording):
    scales = ",".join(map(wording.format, RATINGS[0]))
    dataset = read_csv(f"Year of study,{scales},Siblings\n1,4,4,5,0\n3,1,5,,2\n2,2,1,2,1")
    assert list_answers(dataset) == RATINGS[:3]


@pytest.mark.parametrize(
    ("title", "best"),
    [
        ("Rank from least liked (1) to most liked (3)", "Café"),
        ("Rank from least favourite (1) upwards", "Café"),
        ("Rank them, 1 being the one you like the least", "Café"),
        ("Rank them, 1 being the one you like the most", "Juice"),
        ("Rank from best (1) to worst (3)", "Juice"),
    ],
)
def test_read_title_with_direction_sets_best(title, best):
    assert list_answers(read_csv(f"id,{format_grid(title)}\n{RANKS}"))[0][best] == 1


@pytest.mark.parametrize(
    "blank", ["Did not see", "Haven't watched it", "I have not read this book"]
)
def test_read_halves_and_not_tried_phrases_are_parsed(blank):
    dataset = read_csv(f"id,{format_grid('Rate')}\na,4½,{blank},★★½\nb,½,3,3")
    assert list_answers(dataset) == [
        {"Tea": 4.5, "Juice": 2.5},
        {"Tea": 0.5, "Café": 3, "Juice": 3},
    ]


@pytest.mark.parametrize("other", ["Other 1", "Something else (what?)", "Other drink: specify"])
def test_read_write_in_columns_are_not_items(other):
    assert (
        list_answers(read_csv(f"id,{format_grid('Rank')},Rank [{other}]\na,3,4,1,2\nb,4,2,3,1"))
        == ORDERS[:2]
    )


def test_read_checkbox_question_is_not_primary():
    head = f"id,{format_grid('Which do you drink?')},{format_grid('Taste')}\n"
    dataset = read_csv(head + "a,1,0,1,4,4,5\nb,0,0,1,1,5,")
    assert [question.role for question in dataset.questions] == ["other", "preference"]
    rows = "a,Yes,No,Yes,Bad,Fine,Good\nb,No,No,Yes,Good,Bad,Bad"
    assert get_ambiguity(head + rows) == ("words", ("Bad", "Good", "Fine"))


def test_read_exported_panel_round_trips_as_simulated(panel):
    back = read_csv(to_csv(export.build_answer_table(panel)))
    assert back.simulated
    assert back.respondents == panel.respondents
    back = back.select_questions(["order-b", "rating-b"], "order-a")
    for index, question in enumerate(panel.questions):
        assert (back.questions[index].id, back.questions[index].role) == (
            question.id,
            question.role,
        )
        assert list_answers(back, index) == list_answers(panel, index)


@pytest.mark.parametrize("mark", ["2", ".1"])
def test_read_second_grid_of_same_items_is_separate_question(mark):
    dataset = read_csv(f"ID,Tea,Café,Juice,Tea{mark},Café{mark},Juice{mark}\n1,4,4,5,3,5,3")
    assert list_answers(dataset) + list_answers(dataset, 1) == [RATINGS[0], RATINGS[3]]


def test_read_fully_labelled_scale_returns_numbers():
    dataset = read_csv(f"id,{format_grid('Taste')}\na,4 Good,4 Good,5 Great\nb,1 Bad,5 Great,")
    assert list_answers(dataset) == RATINGS[:2]


def test_read_ranked_items_named_like_metadata_are_items():
    assert list_answers(read_csv("id,Price,Time,Status\n" + RANKS))[0] == {
        "Price": 2,
        "Time": 3,
        "Status": 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        ",Sam,Kim\n1st,Juice,Café\n2nd,Tea,Juice\n3rd,Café,Tea",
        "id,第1希望,第2希望,第3希望\n" + "a,Juice,Tea,Café\nb,Café,Juice,Tea\n" * 4,
        f"id,{format_grid('順')}\na,2位,3位,1位\nb,3位,1位,2位",
    ],
)
def test_read_transposed_or_japanese_positions_return_orders(text):
    assert list_answers(read_csv(text))[:2] == ORDERS[:2]


def test_read_many_titles_with_question_like_names_are_items():
    titles = [f"Film {n}" for n in range(99)] + [
        "First Pick",
        "Second Best",
        "Why? - A",
        "Why? - B",
    ]
    dataset = read_csv(f"user,{','.join(titles)}\na{',4' * 103}\nb{',2.5' * 103}")
    assert [item.name for item in dataset.items] == titles
    assert len(dataset.questions) == 1


def test_read_title_corner_transposes_table():
    dataset = read_csv("Title,Price,Sam,Kim\nTea,250,4,1\nCafé,320,4,5\nJuice,400,5,")
    assert list_answers(dataset) == RATINGS[:2]
    assert "Left out: the columns that have 'Price'" in format_notes(dataset)
