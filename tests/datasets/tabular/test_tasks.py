"""Long tables with any headings, grids, repeated tasks, comparisons and attributes."""

import pytest

from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.tabular import parse
from tests.datasets.tabular.helpers import ORDERS, RATINGS, format_notes, list_answers, read_csv

SCORES = [{"Tea": 1 + n % 5, "Pie": 5 - n % 3, "Jam": 2 + n % 2, "Fig": 4} for n in range(8)]


def format_long(heading, row_format):
    rows = (
        row_format.format(n=n, item=item, value=value, other=1 + (n + len(item) * value) % 7)
        for n, scores in enumerate(SCORES)
        for item, value in scores.items()
    )
    return "\n".join(filter(None, [heading, *rows]))


def list_all_answers(dataset):
    return [a for index in range(len(dataset.questions)) for a in list_answers(dataset, index)]


def get_attributes(dataset):
    return {attribute.name: attribute.values for attribute in dataset.attributes}


@pytest.mark.parametrize(
    ("heading", "row_format", "columns"),
    [
        (
            "guest,snack,hunger,verdict",
            "g{n},{item},{other},{value}",
            ("guest", "snack", "verdict"),
        ),
        ("judge,sample,order,crunch", "{n},{item},{other},{value}", ("judge", "sample", "crunch")),
        ("", "g{n},{item},Ely,3{n},{value}", ("A", "B", "E")),
        ("score,title,artist,critic", "{value},{item},A{other},c{n}", ("critic", "title", "score")),
    ],
)
def test_read_long_uncertain_roles_raises_until_named(heading, row_format, columns):
    text = format_long(heading, row_format)
    with pytest.raises(AmbiguousInputError, match=f"respondent_column='{columns[0]}' item_column="):
        read_csv(text)
    options = dict(zip(("respondent_column", "item_column", "value_column"), columns, strict=True))
    assert list_answers(read_csv(text, **options)) == SCORES


def test_read_long_several_value_columns_are_questions():
    text = format_long("judge,sample,liking,crunch", "{n},{item},{value},{other}")
    dataset = read_csv(text, value_column=("crunch", "liking"))
    assert [(q.id, q.role) for q in dataset.questions] == [
        ("crunch", "preference"),
        ("liking", "other"),
    ]
    assert list_answers(dataset, 1) == SCORES


def test_read_long_one_varying_column_is_the_value():
    dataset = read_csv(format_long("id,item,lon,age,crunch", "{n},{item},4.{n},2{n},{value}"))
    assert list_answers(dataset) == SCORES
    assert get_attributes(dataset) == {"age": tuple(f"2{n}" for n in range(8))}


@pytest.mark.parametrize(
    "times",
    [("1700000000", "1600000000"), ("2024-03-01", "2024-02-05"), ("25/03/2024", "26/02/2024")],
)
def test_read_long_repeated_answer_keeps_latest(times):
    dataset = read_csv(
        "user,item,rating,time\na,Tea,5,{0}\na,Pie,3,{1}\na,Tea,1,{1}".format(*times)
    )
    assert list_answers(dataset) == [{"Tea": 5, "Pie": 3}]
    assert "only the latest counts: 1 answers" in format_notes(dataset)


@pytest.mark.parametrize("times", [("01/02/2024", "02/01/2024"), ("1700000000", "1700000000")])
def test_read_long_repeated_answer_without_latest_raises(times):
    with pytest.raises(NantonacError, match="'Tea' twice"):
        read_csv("user,item,rating,time\na,Tea,5,{}\na,Tea,1,{}".format(*times))


@pytest.mark.parametrize("suffix", ["", ",1700000000"])
def test_read_long_without_values_returns_interactions(suffix):
    rows = [f"{pair}{suffix}" for pair in ("a,Tea", "a,Pie", "b,Tea", "a,Tea")]
    dataset = read_csv("\n".join(["user,item" + ",when" * bool(suffix), *rows]))
    assert list_answers(dataset) == [{"Tea": 1, "Pie": 1}, {"Tea": 1}]
    assert dataset.questions[0].scale == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "judge,round,item,rank\n"
        + "".join(
            f"j{n % 2},{n // 2},{item},{rank}\n"
            for n, order in enumerate(ORDERS)
            for item, rank in order.items()
        ),
        "judge,round,Tea,Café,Juice\na,1,2,3,1\nb,1,3,1,2\na,2,2,3,1\nb,2,3,1,2",
        "id,"
        + ",".join(f"Rank (set {n}) [{item}]" for n in (1, 2) for item in ORDERS[0])
        + "\na,2,3,1,2,3,1\nb,3,1,2,3,1,2",
    ],
    ids=["long", "rows", "columns"],
)
def test_read_rounds_are_all_trained_on(text):
    dataset = read_csv(text)
    assert [question.role for question in dataset.questions] == ["preference"] * 2
    assert (len(dataset.respondents), len(dataset.question_groups)) == (2, 1)
    assert list_all_answers(dataset) == ORDERS


PAIRS = [{"Tea": 1, "Pie": 2}, {"Jam": 1, "Pie": 2}, {"Tea": 1.5, "Jam": 1.5}, {"Pie": 1, "Tea": 2}]


def format_pairs(heading, outcomes):
    pairs = ("Tea,Pie", "Pie,Jam", "Jam,Tea", "Pie,Tea")
    return "\n".join([heading, *map(",".join, zip(pairs, outcomes.split(), strict=True))])


@pytest.mark.parametrize(
    ("heading", "outcomes"),
    [
        ("left,right,winner", "left right tie left"),
        ("model_a,model_b,winner", "model_a model_b draw model_a"),
        ("one,other,picked", "Tea Jam tie Pie"),
        ("item1,item2,choice", "1 2 tie 1"),
    ],
)
def test_read_pairs_any_outcome_notation_returns_orders(heading, outcomes):
    assert list_answers(read_csv(format_pairs(heading, outcomes))) == PAIRS


def test_read_pairs_unknown_codes_raise_until_given():
    text = format_pairs("home,away,y", "1 0 0.5 1")
    with pytest.raises(AmbiguousInputError, match="selects each"):
        read_csv(text)
    assert list_answers(read_csv(text, words=("1", "0", "0.5"))) == PAIRS


def test_read_pairs_by_judge_groups_tasks(monkeypatch):
    text = "judge,region,winner,loser\na,N,Tea,Pie\nb,S,Jam,Pie\na,N,Pie,Tea\na,N,Jam,Tea"
    dataset = read_csv(text)
    assert [q.id for q in dataset.questions] == ["pairs-1", "pairs-2", "pairs-3"]
    assert get_attributes(dataset) == {"region": ("N", "S")}
    assert len(dataset.preferences.orders.lengths) == 4
    monkeypatch.setattr(parse, "_MAX_TASK_ROWS", 4)
    assert read_csv(text).respondents == ("a", "b", "a (2)")


@pytest.mark.parametrize("choices", ["C,A B,A A,A", "Jam,Tea Fig,Pie Fig,Fig", "3,1 2,1 1,1"])
def test_read_tricot_returns_orders_and_notes_conflicts(choices):
    rows = zip(("Tea,Pie,Jam", "Pie,Fig,Tea", "Fig,Jam,Pie"), choices.split(), strict=True)
    text = "\n".join(["plot_a,plot_b,plot_c,yield_best,yield_worst", *map(",".join, rows)])
    dataset = read_csv(text)
    assert list_answers(dataset) == [{"Jam": 1, "Pie": 2, "Tea": 3}, {"Fig": 1, "Tea": 2, "Pie": 3}]
    assert "both best and worst: 1, the first in poll.csv, row 4" in format_notes(dataset)


def test_read_best_worst_long_flags_tie_the_middle():
    text = "user,item,best,worst\na,Tea,0,0\na,Pie,1,0\na,Jam,0,1\na,Fig,0,0"
    options = {"item_column": "item", "value_column": ("best", "worst"), "layout": "best-worst"}
    assert list_answers(read_csv(text, **options)) == [{"Pie": 1, "Tea": 2.5, "Fig": 2.5, "Jam": 4}]


def test_read_item_by_attribute_grid_trains_on_liking():
    headings = [f"{item}_{quality}" for item in RATINGS[0] for quality in ("sweet", "liking")]
    dataset = read_csv(f"id,{','.join(headings)}\na,5,4,2,4,2,5\nb,3,1,3,5,3,")
    assert [(q.id, q.role) for q in dataset.questions] == [
        ("liking", "preference"),
        ("sweet", "other"),
    ]
    assert list_answers(dataset) == RATINGS[:2]


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_read_lists_whitespace_separator_returns_orders(separator):
    rows = [f'p{n},"{separator.join(sorted(o, key=o.get))}"' for n, o in enumerate(ORDERS)]
    assert list_answers(read_csv("\n".join(["id,drinks", *rows]))) == ORDERS


def test_read_number_lists_below_two_heading_rows_skips_both():
    dataset = read_csv("q1;q2\nHot, sweet;Cold\n3,1,2;1,2,3\n2,1,3;3,2,1")
    assert list_answers(dataset) == [{"3": 1, "1": 2, "2": 3}, {"2": 1, "1": 2, "3": 3}]


def test_read_positions_last_choice_and_tie_are_kept():
    dataset = read_csv("id,Top pick,2nd pick,Last pick\na,Juice,Tea,Café\nb,Tea|Café,,Juice")
    assert list_answers(dataset) == [ORDERS[0], {"Tea": 1.5, "Café": 1.5, "Juice": 3}]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("I often cook for guests", "1524"), ("Pets", ["1", "2", "Lots", "1"]), ("Tea", "1524")],
)
def test_read_wide_doubtful_column_raises_until_columns_given(heading, cells):
    rows = zip(("4,4,5", "1,5,", "2,1,2", "3,5,3"), cells, strict=True)
    text = "\n".join([f"Tea,Café,Juice,{heading}", *map(",".join, rows)])
    with pytest.raises(AmbiguousInputError, match="columns="):
        read_csv(text)
    assert list_answers(read_csv(text, columns="A:Juice")) == RATINGS


def test_read_measurements_raises():
    rows = "".join(f"{5 + n % 3}.{n},{3 - n % 2}.{n},0.{n}\n" for n in range(1, 10))
    with pytest.raises(AmbiguousInputError, match="columns="):
        read_csv("length,breadth,depth\n" + rows)


def test_read_ranks_with_zeros_and_gaps_raises_until_blank_given():
    text = "A,B,C,D,E\n1,2,3,4,5\n3,1,2,5,4\n1,0,0,0,5\n0,2,1,4,5\n2,4,3,1,5\n1,0,0,0,3"
    with pytest.raises(AmbiguousInputError, match="0 is no rank"):
        read_csv(text)
    assert list_answers(read_csv(text, blank=("0",)))[2] == {"A": 1, "E": 2}


def test_read_invalid_cell_does_not_block_other_question():
    headings = [f"{title} [{item}]" for title in ("Rate", "Rank") for item in ORDERS[0]]
    dataset = read_csv(f"id,{','.join(headings)}\na,4,x,5,2,3,1\nb,1,5,2,3,1,2")
    assert (list_answers(dataset), dataset.questions[0].role) == (ORDERS[:2], "preference")
    assert "A question was left out. poll.csv, row 2, column C" in format_notes(dataset)


def test_read_attributes_omit_personal_data_unless_requested():
    text = """
        id,Surname,contact,host,remark,region,Rank [Tea],Rank [Café],Rank [Juice]
        a,Lee,a@example.org,10.0.0.1,Too long,North,2,3,1
        b,Lee,a@example.org,10.0.0.1,Good fun,North,3,1,2
        c,Lee,b@example.org,10.0.0.1,Why me,,2,3,1
        d,Lee,b@example.org,10.0.0.1,More tea,South,,,
    """
    assert get_attributes(read_csv(text)) == {"region": ("North", "North", None)}
    assert list(get_attributes(read_csv(text, attribute_column=("remark",)))) == ["remark"]


def test_read_long_rating_replicates_are_averaged():
    rows = (f"{s},j{j},{item},{s + j}" for s in (1, 2) for j in (1, 2) for item in ("Tea", "Pie"))
    dataset = read_csv("\n".join(["session,judge,product,score", *rows]))
    assert list_answers(dataset) == [{"Tea": 2.5, "Pie": 2.5}, {"Tea": 3.5, "Pie": 3.5}]


def test_read_long_column_that_separates_repeats_is_the_question():
    rows = (
        f"a,T1,{trait},{item},{rank}"
        for trait in ("size", "taste")
        for item, rank in ORDERS[0].items()
    )
    dataset = read_csv("\n".join(["id,trial,trait,item,rank", *rows]))
    assert [question.id for question in dataset.questions] == ["size", "taste"]


def test_read_maxdiff_with_display_order_requires_best():
    text = "ResponseID,Q1_1,Q1_2,Q1_3,Q1_4,DO-Q-Q1\nResponseID"
    text += "".join(f",Most and least liked? - {item}" for item in SCORES[0])
    text += ",Display Order\na,2,1,,,1|2|4\nb,,2,1,,3|2|1"
    with pytest.raises(AmbiguousInputError, match="coded 1"):
        read_csv(text)
    assert list_answers(read_csv(text, best="high"))[0] == {"Tea": 1, "Fig": 2, "Pie": 3}


def test_read_best_worst_with_unchosen_options_requires_layout():
    text = "best,worst,option1,option2\nTea,Pie,Jam,Fig\nNut,Rye,Oat,Yam"
    with pytest.raises(AmbiguousInputError, match="layout='best-worst'"):
        read_csv(text)
    expected = {"Tea": 1, "Jam": 2.5, "Fig": 2.5, "Pie": 4}
    assert list_answers(read_csv(text, layout="best-worst"))[0] == expected


@pytest.mark.parametrize(
    "text", ["5,4,4,2\n5,4,1,1\n2,2,3,5\n5,1,1,3", "Mix,C1,C2,C3,C4\nx,5,4,4,2\ny,5,4,1,1"]
)
def test_read_matrix_without_orientation_requires_items_in(text):
    with pytest.raises(AmbiguousInputError, match="items_in='rows'"):
        read_csv(text)
    assert list(list_answers(read_csv(text, items_in="rows"))[0].values())[:2] == [5, 5]


def test_read_wide_column_beyond_attribute_raises():
    with pytest.raises(AmbiguousInputError, match="'Pets' lie apart"):
        read_csv("id,A1,A2,A3,age,Pets\na,4,4,5,31,1\nb,1,5,1,45,3\nc,2,2,3,28,4")


def test_read_yes_no_columns_do_not_block_ratings():
    text = "id,smokes,drives,A,B,C,D\na,yes,no,4,4,5,1\nb,no,no,1,5,1,3\nc,yes,yes,2,2,3,5"
    assert list_answers(read_csv(text))[0] == {"A": 4, "B": 4, "C": 5, "D": 1}


@pytest.mark.parametrize("heading", ["", "event_id"])
def test_read_interactions_index_or_id_is_not_a_rating(heading):
    dataset = read_csv(f"{heading},user,item\n7,a,Tea\n2,a,Pie\n5,b,Tea\n3,b,Jam")
    assert dataset.questions[0].scale == (1, 1)


def test_read_interactions_item_property_raises():
    with pytest.raises(AmbiguousInputError, match="'price'"):
        read_csv("user,item,price\na,Tea,2\na,Pie,4\nb,Tea,2\nb,Pie,4")


def test_read_interactions_year_raises():
    with pytest.raises(AmbiguousInputError, match="'year'"):
        read_csv("user,item,year\na,Tea,2020\na,Pie,2021\nb,Tea,2022\nb,Jam,2020")


def test_read_pairs_outcome_heading_sets_direction():
    assert list_answers(read_csv(format_pairs("left,right,loser", "right left tie right"))) == PAIRS
    text = format_pairs("left,right,marked", "right left tie right")
    with pytest.raises(AmbiguousInputError, match="the winner"):
        read_csv(text)
    assert list_answers(read_csv(text, best="high")) == PAIRS


def test_read_pairs_unknown_repeating_column_raises_for_respondent():
    text = "listener,winner,loser\na,Tea,Pie\nb,Jam,Pie\na,Pie,Tea\nb,Jam,Tea"
    with pytest.raises(AmbiguousInputError, match="respondent_column='listener'"):
        read_csv(text)
    assert [len(read_csv(text, respondent_column=c).respondents) for c in ("listener", "")] == [
        2,
        4,
    ]


@pytest.mark.parametrize("item", ["Tea", "Fig"])
def test_read_long_resubmitted_order_replaces_earlier_one(item):
    text = "user,item,rank,time\na,Tea,1,{0}\na,Pie,2,{0}\na,Jam,1,{1}\na," + item + ",2,{1}"
    assert list_answers(read_csv(text.format("2024-01-02", "2024-02-01"))) == [{"Jam": 1, item: 2}]
    with pytest.raises(NantonacError, match="day or the month first"):
        read_csv(text.format("01/02/2024", "02/01/2024"))


GRID_ROWS = "Ann,4,5,2,2,1,3\nBen,3,3,5,4,4,1\nCy,1,2,2,5,3,3\n"


@pytest.mark.parametrize(
    "headings",
    [
        ",Brie,,Feta,,Gouda,\nJudge" + ",Look,Taste" * 3,
        "Judge,Brie - Look,Brie - Taste,Feta - Look,Feta - Taste,Gouda - Look,Gouda - Taste",
    ],
)
def test_read_grid_with_items_above_qualities_has_question_per_quality(headings):
    dataset = read_csv(f"{headings}\n{GRID_ROWS}")
    assert [question.id for question in dataset.questions] == ["Look", "Taste"]
    assert list_answers(dataset, 1)[0] == {"Brie": 5, "Feta": 2, "Gouda": 3}


def test_read_grid_with_unknown_heading_words_asks_for_items():
    text = ",Brie,,Feta,,Gouda,\nJudge" + ",Rind,Paste" * 3 + f"\n{GRID_ROWS}"
    with pytest.raises(AmbiguousInputError, match="If they are the items"):
        read_csv(text)
    assert list_answers(read_csv(text, layout="wide"))[0] == {"Rind": 4, "Paste": 5}


def test_read_flat_grid_without_rating_words_proposes_all_columns():
    headings = (
        f"{item} - {part}" for item in ("Price", "Design") for part in ("Tea", "Pie", "Bun")
    )
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(f"Judge,{','.join(headings)}\n{GRID_ROWS}")
    assert len(raised.value.choices) == 6


def test_read_long_table_does_not_propose_serving_order():
    rows = (
        f"T{n // 3},Beer {n % 3},{n * 2 % 3 + 1 if n < 6 else n % 3 + 1},{n * 7 % 5},{n % 7}"
        for n in range(18)
    )
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv("Taster,Beer,Serving order,Aroma,Overall liking\n" + "\n".join(rows))
    assert raised.value.choices == ("Overall liking", "Aroma")
