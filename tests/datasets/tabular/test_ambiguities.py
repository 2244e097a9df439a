"""Outliers, stated directions, columns that are not items, and roles."""

import pytest

import nantonac
from nantonac.core.errors import NantonacError
from nantonac.datasets.export import build_answer_table
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.writers import to_csv
from tests.datasets.tabular.helpers import RATINGS, list_answers, read_csv

WIDE = "Name,Pets,Tea,Café,Juice\n" + "p,1,4,4,5\nq,2,1,5,2\n" * 5


@pytest.mark.parametrize(
    ("text", "location"),
    [
        (WIDE + "r,1,3,55,3\n", "row 12, column D"),
        ("Name,Tea,Café,Juice\n" + "p,2,3,1\n" * 8 + "q,1,33,2\n", "row 10, column C"),
        (
            "user,item,rating\n"
            + "".join(f"p{n},Tea,{n % 5}\n" for n in range(25))
            + "p1,Juice,44\n",
            "row 27, column C",
        ),
    ],
)
def test_read_outlier_above_short_scale_names_cell(text, location):
    with pytest.raises(NantonacError, match=f"{location}.*far from the other answers"):
        read_csv(text)
    assert read_csv(text, blank=()).answer_count > 20


def test_read_list_titled_least_to_most_is_reversed():
    text = "Name,Rank these from least to most favourite\n" + "p,Café;Tea;Juice\n" * 4
    assert list_answers(read_csv(text))[0] == {"Juice": 1, "Tea": 2, "Café": 3}
    assert list_answers(read_csv(text.replace("least to most", "most to least")))[0]["Café"] == 1


def test_read_without_option_excludes_column():
    dataset = read_csv(WIDE, without=("pets",))
    assert list_answers(dataset)[0] == {"Tea": 4, "Café": 4, "Juice": 5}
    assert dataset.questions[0].scale == (1, 5)
    with pytest.raises(NantonacError, match="no column 'Age'"):
        read_csv(WIDE, without=("Age",))


def add_rating_column(heading, *cells):
    rows = zip(("a,4,4,5", "b,1,5,1", "c,2,1,2", "d,5,5,3"), cells, strict=True)
    return f"id,Tea,Café,Juice,{heading}\n" + "".join(f"{row},{cell}\n" for row, cell in rows)


@pytest.mark.parametrize(
    "heading",
    [
        "Age (years)",
        "Time spent (min)",
        "Duration_s",
        "Average rating",
        "How many pets do you have?",
    ],
)
def test_read_measure_heading_within_scale_raises(heading):
    text = add_rating_column(heading, 4, 5, 3, 4)
    with pytest.raises(AmbiguousInputError, match="fit the scale") as raised:
        read_csv(text)
    assert raised.value.choices == (heading,)
    assert read_csv(text, without=()).items[3].name == heading
    off_scale = read_csv(add_rating_column(heading, 8, 9, 7, 9))
    assert [item.name for item in off_scale.items] == list(RATINGS[0])


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ((13, 7, 5, 13), "go above 5"),
        ((8, 9, 7, 9), "go above 5"),
        ((0, 2, 0, 0), "go below 1"),
        ((4.33, 2.33, 1.67, 4.33), "have decimals"),
    ],
)
def test_read_column_off_shared_scale_raises(cells, problem):
    text = add_rating_column("Extra", *cells)
    with pytest.raises(AmbiguousInputError, match=problem) as raised:
        read_csv(text)
    assert (raised.value.option, raised.value.choices) == ("without", ("Extra",))
    assert [len(read_csv(text, without=names).items) for names in (("Extra",), ())] == [3, 4]


def test_read_column_above_all_others_raises():
    with pytest.raises(AmbiguousInputError, match="'Extra' go above 5"):
        read_csv("id,Tea,Café,Extra\na,4,4,8\nb,1,3,9\nc,2,2,7")


@pytest.mark.parametrize(
    "rows",
    ["a,4,4,5\nb,1,3,5\nc,4,4,5", "a,7,5,10\nb,9,3,10\nc,4,4,9", "a,1,1,0\nb,1,1,5\nc,2,2,4"],
)
def test_read_item_with_extreme_ratings_is_kept(rows):
    assert len(read_csv("id,Tea,Café,Juice\n" + rows).items) == 3


@pytest.mark.parametrize(
    "rows", ["a,2,3,1,,", "a,2,5,,,\nb,,4,1,,\nc,,,3,5,\nd,,,,2,4\ne,5,,,,3"], ids=["one", "pairs"]
)
def test_read_few_untied_rows_raises_for_kind(rows):
    with pytest.raises(AmbiguousInputError, match="kind='orders' or kind='ratings'"):
        read_csv(f"id,A,B,C,D,E\n{rows}")
    assert (
        read_csv("id,A,B,C,D,E" + f"\n{rows}" * 8, respondent_column="id").questions[0].kind
        == "order"
    )


@pytest.mark.parametrize("form", ["{}", "Rate - {}"])
@pytest.mark.parametrize(
    "names", [("First Pick", "Second Best", "Fog"), ("Fog", "Second Best", "Tide")]
)
@pytest.mark.parametrize("words", [None, ("Awful", "Bad", "Fine", "Good", "Great")])
def test_read_items_named_like_positions_are_items(form, names, words):
    ratings = [(4, 5, 5), (1, 5, 1), (2, 1, 2), (5, 4, 4)]
    rows = [",".join(words[r - 1] if words else str(r) for r in row) for row in ratings]
    text = "\n".join([",".join(["id", *map(form.format, names)]), *(f"p,{row}" for row in rows)])
    assert list_answers(read_csv(text, words=words)) == [
        dict(zip(names, r, strict=True)) for r in ratings
    ]


def test_read_only_position_like_headings_raises_for_layout():
    text = "id,First Pick,Second Best\na,4,5\nb,1,5\nc,2,1"
    with pytest.raises(AmbiguousInputError, match="could be items"):
        read_csv(text)
    assert list_answers(read_csv(text, layout="wide"))[0] == {"First Pick": 4, "Second Best": 5}
    assert list_answers(read_csv(text, layout="lists"))[0] == {"4": 1, "5": 2}


def test_read_numeric_positions_beside_rating_stay_positions():
    dataset = read_csv("id,Top choice,Second choice,Mood\na,4,5,4\nb,1,5,5\nc,2,1,2")
    assert list_answers(dataset)[0] == {"4": 1, "5": 2}


def test_read_exported_reference_question_keeps_role(panel):
    table = build_answer_table(panel)
    again = read_csv(to_csv(table[table["respondent"].str.len() == 1]))
    assert [(q.id, q.role) for q in again.questions] == [(q.id, q.role) for q in panel.questions]
    assert set(nantonac.evaluate(again, methods="popular")["metric"]) == {"rho", "rho_unseen"}
