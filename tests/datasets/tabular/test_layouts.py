import pandas as pd
import pytest

from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular.reader import read_frame
from tests.datasets.tabular.helpers import ORDERS, RATINGS, format_notes, list_answers, read_csv


def format_long_rows(respondents, form="{who},{item},{value}"):
    return "\n".join(
        form.format(who=f"p{n}", item=item, value=value)
        for n, values in enumerate(respondents)
        for item, value in values.items()
    )


RANKS = "a,2,3,1\nb,3,1,2\nc,2,3,1\nd,3,1,2"
POSITIONS = "a,Juice,Tea,Café\nb,Café,Juice,Tea\nc,Juice,Tea,Café\nd,Café,Juice,Tea"
SCORES = "a,4,4,5\nb,1,5,\nc,2,1,2\nd,3,5,3"

ORDER_TABLES = {
    "long": "respondent,item,rank\n" + format_long_rows(ORDERS),
    "long, other order": "Place,Dish,Judge\n" + format_long_rows(ORDERS, "{value},{item},{who}"),
    "long, unknown headings": "Wer,Was,Wie\n" + format_long_rows(ORDERS),
    "long, no headings": format_long_rows(ORDERS),
    "long, spaces": format_long_rows(ORDERS, "{who}  {item} {value}"),
    "column per item": "id,Tea,Café,Juice\n" + RANKS,
    "unknown id heading": "Pupil,Tea,Café,Juice\n" + RANKS,
    "no id": "Tea,Café,Juice\n2,3,1\n3,1,2\n2,3,1\n3,1,2",
    "counted rows": "Lfd,Tea,Café,Juice\n1,2,3,1\n2,3,1,2\n3,2,3,1\n4,3,1,2",
    "counted from 0": "id,Tea,Café,Juice\na,1,2,0\nb,2,0,1\nc,1,2,0\nd,2,0,1",
    "prefixed": "id,rank_Tea,rank_Café,rank_Juice\n" + RANKS,
    "suffixed": "id,Tea_rank,Café_rank,Juice_rank\n" + RANKS,
    "long, unknown item": "judge,town,drink,rank\n"
    + format_long_rows(ORDERS, "{who},Ely,{item},{value}"),
    "long, person's name": "id,name,item,rank\n"
    + format_long_rows(ORDERS, "{who},Ann,{item},{value}"),
    "column per box": "id,Q [Tea - 2nd],Q [Tea - 1st],Q [Tea - 3rd],Q [Café - 2nd],Q [Café - 1st],"
    "Q [Café - 3rd],Q [Juice - 2nd],Q [Juice - 1st],Q [Juice - 3rd]\n"
    + "a,x,,,,,x,,x,\nb,,,x,,x,,x,,\n"
    * 2,
    "question - item": "id,Drinks - Tea,Drinks - Café,Drinks - Juice\n" + RANKS,
    "unrelated number": "id,Tea,Café,Juice,Pets\na,2,3,1,1\nb,3,1,2,0\nc,2,3,1,2\nd,3,1,2,1",
    "items in rows": "Item,a,b,c,d\nTea,2,3,2,3\nCafé,3,1,3,1\nJuice,1,2,1,2",
    "ranks run down": ",a,b,c,d\nTea,2,3,2,3\nCafé,3,1,3,1\nJuice,1,2,1,2",
    "column per place": "id,1st,2nd,3rd\n" + POSITIONS,
    "places in words": "id,Your first choice?,Second choice,And your third choice\n" + POSITIONS,
    "numbered places": "id,1,2,3\n" + POSITIONS,
    "coded places": "id,Q1[1],Q1[2],Q1[3]\n" + POSITIONS,
    "places backwards": "id,Rank 3,Rank 2,Rank 1\n" + "a,Café,Tea,Juice\nb,Tea,Juice,Café\n" * 2,
    "places, no headings": "Juice,Tea,Café\nCafé,Juice,Tea\n" * 2,
    "places, only ids": POSITIONS,
    "places in rows": "Rank,a,b,c,d\n"
    "1,Juice,Café,Juice,Café\n2,Tea,Juice,Tea,Juice\n3,Café,Tea,Café,Tea",
    "semicolon lists": "id,Drinks\n" + "a,Juice;Tea;Café;\nb,Café;Juice;Tea;\n" * 2,
    "comma lists": "id,order\n" + 'a,"Juice, Tea, Café"\nb,"Café, Juice, Tea"\n' * 2,
    "arrow lists alone": "Juice > Tea > Café\nCafé > Juice > Tea\n" * 2,
}
RATING_TABLES = {
    "long": "userId,movieId,rating,timestamp\n"
    + format_long_rows(RATINGS, "{who},{item},{value},9646"),
    "long, no headings": format_long_rows(RATINGS, "{who}\t{item}\t{value}\t881250949"),
    "long, neutral heading": "person,item,value\n" + format_long_rows(RATINGS),
    "column per item": ",Tea,Café,Juice\n" + SCORES,
    "decimal commas": "Name;Tea;Café;Juice\na;4,0;4,0;5,0\nb;1,0;5,0;N/A\nc;2;1;2\nd;3;5;3",
    "an age and a price": "id,Age,Tea,Spent,Café,Juice\n"
    "a,8,4,30,4,5\nb,7,1,75,5,\nc,8,2,41,1,2\nd,9,3,22,5,3",
    "labelled numbers": "id,Tea,Café,Juice\n"
    "a,4,4,5 - Love it\nb,1 - Hate it,5 - Love it,Never tried\n"
    "c,2,1 - Hate it,2\nd,3,5 - Love it,3",
    "labelled ends": "id,Tea,Café,Juice\n"
    "a,4,4,Great 5\nb,1 Bad,Great 5,\nc,2,1 Bad,2\nd,3,Great 5,3",
}


@pytest.mark.parametrize("text", ORDER_TABLES.values(), ids=ORDER_TABLES)
def test_read_any_layout_returns_same_orders(text):
    dataset = read_csv(text)
    assert [q.kind for q in dataset.questions] == ["order"]
    assert list_answers(dataset) == ORDERS


@pytest.mark.parametrize("text", RATING_TABLES.values(), ids=RATING_TABLES)
def test_read_any_layout_returns_same_ratings(text):
    dataset = read_csv(text)
    assert [q.kind for q in dataset.questions] == ["rating"]
    assert list_answers(dataset) == RATINGS


def test_read_zero_and_half_stars_are_ratings():
    dataset = read_csv("id,A,B,C\na,0,2.5,5\nb,0.5,0,0")
    assert list_answers(dataset) == [{"A": 0, "B": 2.5, "C": 5}, {"A": 0.5, "B": 0, "C": 0}]


def test_read_repeated_name_is_separate_respondents():
    dataset = read_csv("Name,A,B,C\nAnn,2,3,1\nAnn,3,1,2\nAnn (2),2,3,1")
    assert len(set(dataset.respondents)) == 3
    assert "share a name" in format_notes(dataset)


def test_read_ranked_item_named_age_is_item():
    assert list_answers(read_csv("id,Price,Age,Class\n" + RANKS))[0] == {
        "Price": 2,
        "Age": 3,
        "Class": 1,
    }


def test_read_ranks_with_gaps_and_ties_are_renumbered():
    dataset = read_csv("user,item,rank\na,A,7\na,B,2\na,C,4\nb,A,2\nb,B,2\nb,C,1")
    assert list_answers(dataset) == [{"A": 3, "B": 1, "C": 2}, {"A": 2.5, "B": 2.5, "C": 1}]


def test_read_numbers_under_positions_are_items():
    dataset = read_csv("id,1st,2nd,3rd\na,2,3,1\nb,3,1,2")
    assert list_answers(dataset) == [{"2": 1, "3": 2, "1": 3}, {"3": 1, "1": 2, "2": 3}]


def test_read_numbers_under_numbers_raises_for_layout():
    text = "id,1,2,3\na,2,3,1\nb,3,1,2"
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(text)
    assert (raised.value.option, raised.value.choices) == ("layout", ("wide", "lists"))
    assert list_answers(read_csv(text, layout="wide"))[0] == {"1": 2, "2": 3, "3": 1}
    assert list_answers(read_csv(text, layout="lists"))[0] == {"2": 1, "3": 2, "1": 3}


def test_read_partial_positions_default_to_ranked_below():
    text = "id,1st choice,2nd choice\na,C,A\nb,B,C\nc,D,"
    assert read_csv(text).questions[0].missing == "ranked-below"
    assert "--missing" in format_notes(read_csv(text))
    assert read_csv(text, missing="not-shown").questions[0].missing == "not-shown"


def test_read_items_in_and_best_options_are_applied():
    transposed = read_csv(",a,b,c,d\nTea,4,1,2,3\nCafé,4,5,1,5\nJuice,5,,2,3", items_in="rows")
    assert (list_answers(transposed), transposed.respondents) == (RATINGS, ("a", "b", "c", "d"))
    scores, ranks = ",Tea,Café,Juice\n" + SCORES, ",Tea,Café,Juice\n" + RANKS
    assert list_answers(read_csv(scores, best="low"))[0] == {"Tea": 2, "Café": 2, "Juice": 1}
    assert list_answers(read_csv(ranks, best="high"))[0] == {"Tea": 2, "Café": 1, "Juice": 3}
    assert read_csv(ranks, kind="ratings").questions[0].scale == (1, 3)
    as_orders = read_csv(RATING_TABLES["long"], kind="orders")
    assert list_answers(as_orders)[0] == {"Tea": 2.5, "Café": 2.5, "Juice": 1}


def test_read_many_sparse_columns_keep_names():
    names = ["Alien: One", "Alien: Two", *(f"Film {n}" for n in range(300))]
    rows = [[(r + c) % 5 + 1 if (r + c) % 7 == 0 else "" for c in range(302)] for r in range(14)]
    text = "\n".join(
        ",".join(map(str, [i, *row])) for i, row in [("user", names), *enumerate(rows)]
    )
    dataset = read_csv(text)
    assert [item.name for item in dataset.items] == names
    assert dataset.answer_count == sum(cell != "" for row in rows for cell in row)


def test_read_frame_any_layout_returns_same_answers():
    long = pd.DataFrame(
        [(n, item, value) for n, values in enumerate(RATINGS) for item, value in values.items()],
        columns=["user", "item", "rating"],
    )
    frames = [
        long,
        long.set_index(["user", "item"]),
        long.pivot(index="user", columns="item", values="rating"),
        long.pivot(index="user", columns="item"),
        pd.DataFrame(RATINGS),
    ]
    for frame in frames:
        assert list_answers(read_frame(frame, Reading())) == RATINGS
    lists = pd.DataFrame({"order": [sorted(values, key=values.get) for values in ORDERS]})
    assert list_answers(read_frame(lists, Reading())) == ORDERS
    with pytest.raises(NantonacError, match="empty"):
        read_frame(pd.DataFrame(), Reading())
