"""Simulated tables that only resemble answers raise a question instead of being read."""

import numpy as np
import pandas as pd
import pytest

from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import AmbiguousInputError
from tests.datasets.tabular.helpers import list_answers, read_csv

ROW_COUNT = 30


def simulate_wide_csv(headings, low, high, decimals=0, **other_columns):
    values = np.random.default_rng(0).uniform(low, high, (ROW_COUNT, len(headings))).round(decimals)
    return pd.DataFrame(other_columns | dict(zip(headings, values.T, strict=True))).to_csv(
        index=False
    )


def simulate_tasting_csv(heading, is_agreeing=False):
    """Each judge ranks, or is served, four samples, and rates them."""
    rng = np.random.default_rng(0)
    rows = [
        f"j{judge},{rank},{item},{6 - rank if is_agreeing else rng.integers(1, 6)}"
        for judge in range(8)
        for rank, item in enumerate(rng.permutation(["Tea", "Pie", "Jam", "Fig"]), 1)
    ]
    return "\n".join([heading, *rows])


@pytest.mark.parametrize(
    ("headings", "low", "high", "decimals"),
    [("xyz", 1, 5, 2), ("xyz", 20, 90, 0), ("xyz", 1, 14, 0), ("xyz", 0, 1, 0), ("xy", 1, 5, 0)],
    ids=["decimals", "measurements", "counts", "flags", "two columns"],
)
def test_read_matrix_without_rating_evidence_raises(headings, low, high, decimals):
    text = simulate_wide_csv(headings, low, high, decimals)
    with pytest.raises(AmbiguousInputError, match=f"columns='x:{headings[-1]}'"):
        read_csv(text)
    assert len(read_csv(text, columns=f"x:{headings[-1]}").items) == len(headings)


@pytest.mark.parametrize(("low", "high", "decimals"), [(-10, 10, 2), (0, 100, 0), (0, 1, 0)])
def test_read_matrix_with_named_respondents_returns_ratings(low, high, decimals):
    text = simulate_wide_csv("xyz", low, high, decimals, user=[f"u{n}" for n in range(ROW_COUNT)])
    assert read_csv(text).answer_count == 3 * ROW_COUNT


def test_read_matrix_with_several_scales_lists_their_ranges():
    others = {"left": np.arange(ROW_COUNT) % 10, "right": np.arange(ROW_COUNT) * 7 % 10}
    with pytest.raises(AmbiguousInputError, match=r"'left:right' \(0 to 9\), 'x:z' \(1 to 5\)"):
        read_csv(simulate_wide_csv("xyz", 1, 5, **others))


@pytest.mark.parametrize("heading", ["judge,Rank,product,Liking", "Juge,Rang,Produit,Note"])
def test_read_long_serving_order_beside_rating_proposes_rating(heading):
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(simulate_tasting_csv(heading))
    assert raised.value.choices[0] == heading.split(",")[-1]


def test_read_long_rank_that_agrees_with_rating_returns_both():
    dataset = read_csv(simulate_tasting_csv("judge,rank,product,rating", is_agreeing=True))
    assert [question.kind for question in dataset.questions] == ["order", "rating"]


@pytest.mark.parametrize("heading", ["Subject,Drug,pulse", "Subject,sample,pulse"])
def test_read_long_measurements_raises(heading):
    rows = [f"s{n // 3},{'ABC'[n % 3]},{60 + n * 7 % 19}" for n in range(ROW_COUNT)]
    with pytest.raises(AmbiguousInputError, match="value_column="):
        read_csv("\n".join([heading, *rows]))


def test_read_wide_repeated_ids_raises_until_task_column_given():
    rows = [f"p{n // 2},{n % 2},{order}" for n, order in enumerate(["Tea,Pie", "Pie,Tea"] * 4)]
    text = "\n".join(["id,visit,1st,2nd", *rows])
    with pytest.raises(AmbiguousInputError, match="has several rows"):
        read_csv(text)
    dataset = read_csv(text, task_column="visit")
    assert (len(dataset.respondents), len(dataset.questions)) == (4, 2)
    assert len(read_csv(text, respondent_column="").respondents) == 8


def test_read_question_column_option_splits_long_table_only():
    text = "user,item,aspect,rating\na,Tea,1,4\na,Tea,2,2\na,Pie,1,5\na,Pie,2,1"
    assert list_answers(read_csv(text, question_column="aspect"), 1) == [{"Tea": 2, "Pie": 1}]
    with pytest.raises(NantonacError, match="requires a table with a row per answer"):
        read_csv("aspect,1st,2nd\nx,Tea,Pie\ny,Pie,Tea", question_column="aspect")


def test_read_transposed_replicates_are_averaged():
    text = "jam,Ann,Bo\nFig,4,5\nFig,5,5\nNut,1,2\nNut,1,3\nRye,4,2\nRye,4,2"
    assert list_answers(read_csv(text, items_in="rows"))[0] == {"Fig": 4.5, "Nut": 1, "Rye": 4}


@pytest.mark.parametrize("cell", [">65", "age >= 65"])
def test_read_comparison_operators_are_not_lists(cell):
    with pytest.raises(AmbiguousInputError, match="Found no orders"):
        read_csv(f"id,band\na,{cell}\nb,{cell}\nc,{cell}")


@pytest.mark.parametrize(
    "text",
    [
        "town,size,male,female\n" + "x,big,0,1\ny,small,1,0\n" * 8,
        simulate_wide_csv(["north_growth_rate", "south_growth_rate"], 0, 9, 2),
    ],
    ids=["dummy variables", "rates"],
)
def test_read_two_related_measures_raises(text):
    with pytest.raises(AmbiguousInputError, match="columns="):
        read_csv(text)


def test_read_numbered_item_columns_beside_unknown_columns_raises_for_layout():
    rows = [f"{pair},{n},{n % 3}" for n, pair in enumerate(["Ely,Ayr", "Ayr,Rye", "Rye,Ely"] * 8)]
    text = "\n".join(["team1,team2,shots,corners", *rows])
    with pytest.raises(AmbiguousInputError, match="compared items"):
        read_csv(text)
    assert list_answers(read_csv(text, layout="lists"))[0] == {"Ely": 1, "Ayr": 2}


def test_read_ranks_down_columns_beside_measures_asks_orientation():
    ranks = zip([3, 1, 2, 6, 5, 4], [1, 2, 4, 3, 6, 5], [6, 4, 1, 2, 3, 5], strict=True)
    rows = (f"Stall {n},{a},{b},{c},{n * 17.3}\n" for n, (a, b, c) in enumerate(ranks))
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv("stall,price_rank,taste_rank,queue_rank,area\n" + "".join(rows))
    assert raised.value.option == "items_in"


@pytest.mark.parametrize("prefix", ["", "Judge "])
def test_read_grids_titled_like_respondents_asks_orientation(prefix):
    text = "Cafés," + ",".join(f"{prefix}{number},," for number in (1, 2, 3)) + "\n"
    text += ",Morning,Noon,Evening" * 3 + "\n"
    text += "".join(f"Café {name}" + ",4,4,5,2,1,1,3,3,5\n" for name in "ABCD")
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(text)
    assert raised.value.option == "items_in"
    assert len(read_csv(text, items_in="columns").questions) == 3


def test_read_transposed_table_takes_respondent_ids_from_headings():
    text = "rownames,Ann,Ben,Cy\nTea,4,1,2\nCafé,4,5,1\nJuice,5,1,2\n"
    assert read_csv(text, items_in="rows").respondents == ("Ann", "Ben", "Cy")


def test_read_long_table_with_id_prefixes_needs_no_option():
    dataset = read_csv("ID_USER,ID_HOTEL,nights,Rating\n4,70,3,5\n4,81,1,2\n6,70,2,4\n")
    assert list_answers(dataset) == [{"70": 5, "81": 2}, {"70": 4}]
