"""Invented answers, in the shapes that survey tools export."""

import pandas as pd
import pytest

from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import AmbiguousInputError, Reading
from tests.datasets.tabular.helpers import (
    ORDERS,
    RATINGS,
    format_notes,
    list_answers,
    read_csv,
    read_file,
)

QUALTRICS_CODES = "StartDate,Status,ResponseId,Q1,Q2_1,Q2_4,Q2_2,Q2_9,Q2_9_TEXT,Q2_DO_1,Q2_DO_4,Q2_DO_2,Q5_1,Q5_2,Q5_3"  # noqa: E501
QUALTRICS_LABELS = ",".join(
    ["Start Date", "Response Type", "Response ID", "How many cups?"]
    + [f"Drinks - hot &amp; cold - {x}" for x in ("Tea", "Café", "Juice", "Other", "Other - Text")]
    + [f"Drinks - hot &amp; cold - Display Order - {x}" for x in ("Tea", "Café", "Juice")]
    + [f"How sweet? - {x}" for x in ("Tea", "Café", "Juice")]
)
QUALTRICS_IDS = ",".join(
    f'"{{""ImportId"":""{code.replace("Q", "QID")}""}}"' for code in QUALTRICS_CODES.split(",")
)
QUALTRICS_ROWS = """2026-01-05,Survey Preview,R_0,1,1,2,3,4,,1,2,3,1,1,1
2026-01-05,IP Address,R_1,2,3,4,1,2,Milk,1,2,3,1,5,1
2026-01-05,IP Address,R_2,0,3,1,2,4,,2,1,3,5,1,-99
2026-01-05,IP Address,R_3,3,2,3,1,4,,3,2,1,4,4,2
2026-01-05,IP Address,R_4,1,4,2,3,1,Soda,1,3,2,5,2,2
2026-01-05,IP Address,R_5,1,,,,,,1,3,2,,,"""


@pytest.mark.parametrize("ids", [[QUALTRICS_IDS], []], ids=["three rows", "two rows"])
def test_read_qualtrics_export_returns_questions(ids):
    dataset = read_csv("\n".join([QUALTRICS_CODES, QUALTRICS_LABELS, *ids, QUALTRICS_ROWS]))
    assert [(q.id, q.kind, q.role) for q in dataset.questions] == [
        ("Drinks - hot & cold", "order", "preference"),
        ("How sweet?", "rating", "other"),
    ]
    assert list_answers(dataset) == ORDERS
    assert list_answers(dataset, 1)[1] == {"Tea": 5, "Café": 1}
    assert dataset.respondents == ("R_1", "R_2", "R_3", "R_4")
    assert dataset.get_attribute("How many cups?").values == ("2", "0", "3", "1")
    assert "Survey Preview" in format_notes(dataset)


def test_read_legacy_qualtrics_export_returns_questions():
    dataset = read_csv("""
        V1,V10,Q1_1,Q1_2,Q1_3,Fruit_1,Fruit_7,Fruit_3,
        ResponseID,Finished,Sort these-Tea,Sort these-Café,Sort these-Juice,Fig,Kiwi,Plum,
        R_1,1,2,3,1,3,1,2,
        R_2,1,3,1,2,,2,1,
    """)
    assert list_answers(dataset) == ORDERS[:2]
    assert (dataset.questions[1].id, list_answers(dataset, 1)[1]) == (
        "Fruit",
        {"Kiwi": 2, "Plum": 1},
    )
    assert dataset.questions[1].role == "other"
    assert dataset.questions[1].offered == (3, 4, 5)


SURVEYMONKEY = """
    Respondent ID,Collector ID,Start Date,Which have you had?,,,Rank these,,,Your view,,,Age
    ,,,Tea,Café,Juice,Tea,Café,Juice,Cups,Mugs,Other (please specify),Response
    11,7,1/5/2026,{},{},,2,3,1,Good,Bad,,18-29
    12,7,1/5/2026,{},,{},3,1,2,Fine,Unfamiliar (N/A),Jugs,30-44
    13,7,1/5/2026,,{},,2,3,1,Bad,Good,,18-29
    14,7,1/5/2026,{},,,3,1,2,Good,Good,,18-29
"""


@pytest.mark.parametrize("marks", [("Tea", "Café", "Juice"), (1, 2, 3), (1, 1, 1)])
def test_read_surveymonkey_checkboxes_are_not_answers(marks):
    a, b, c = marks
    dataset = read_csv(SURVEYMONKEY.format(a, b, a, c, b, a))
    assert [q.id for q in dataset.questions] == ["Rank these"]
    assert list_answers(dataset) == ORDERS
    assert "'Your view' is answered in words" in format_notes(dataset)


def test_read_word_scale_beside_ranking_requires_words():
    text = SURVEYMONKEY.format(*"xxxxxx")
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(text, words=())
    assert (raised.value.option, set(raised.value.choices)) == ("words", {"Good", "Fine", "Bad"})
    dataset = read_csv(text, words=("awful", "bad", "fine", "good"))
    assert list_answers(dataset, 1)[:2] == [{"Cups": 4, "Mugs": 2}, {"Cups": 3}]
    assert dataset.questions[1].scale == (1, 4)


def test_read_google_forms_agreeing_questions_are_pooled():
    dataset = read_csv("""
        Timestamp,Your name,Pick [First choice],Pick [Second choice],Pick [Third choice],Why?,Rate [Tea],Rate [Café],Rate [Juice],Price [Tea],Price [Café],Price [Juice]
        1/5/2026 9:00,Ann,Juice,Tea,Café,"Sweet, cold",4,4,5,4,4,5
        1/5/2026 9:01,Bo,Café,Juice,Tea,"Strong, hot",1,5,,1,5,5
        1/5/2026 9:02,Cy,Juice,Tea,Café,,2,1,2,2,1,2
        1/5/2026 9:03,Di,Café,Juice,Tea,No idea,3,5,3,3,5,3
    """)  # noqa: E501
    assert [q.role for q in dataset.questions] == ["preference", "preference", "other"]
    assert (list_answers(dataset), list_answers(dataset, 1)) == (ORDERS, RATINGS)
    assert dataset.respondents == ("Ann", "Bo", "Cy", "Di")


@pytest.mark.parametrize(
    ("title", "low_is_best"),
    [
        ("Rate (1 = best)", True),
        ("Rate with 5 being the worst", True),
        ("Rate from 1 (least) to 5 (most liked)", False),
        ("1. Best films", False),
        ("Part 1: Favourite films", False),
    ],
)
def test_read_rating_title_with_low_best_reverses_scale(title, low_is_best):
    dataset = read_csv(f"id,{title} [A],{title} [B],{title} [C]\na,1,1,5\nb,4,2,4")
    assert list(list_answers(dataset)[0].values()) == ([5, 5, 1] if low_is_best else [1, 1, 5])
    assert ("turned" in format_notes(dataset)) == low_is_best


def test_read_order_title_with_high_best_reverses_ranks():
    title = "Rank with 3 being your favourite"
    dataset = read_csv(f"id,{title} [A],{title} [B],{title} [C]\na,2,3,1")
    assert list_answers(dataset) == [{"A": 2, "B": 1, "C": 3}]


def test_read_microsoft_forms_export_returns_questions():
    text = """
        ID,Start time,Email,Name,Total points,Which do you own?,Drinks,Tea,Café,Juice,Town
        1,1/5/26,anonymous,,,Pot;Cup;,Juice;Tea;Café;,Like,Like,Love,"Ely, UK"
        2,1/5/26,anonymous,,,Cup;,Café;Juice;Tea;,Hate,Love,,"Ayr, UK"
        3,1/5/26,anonymous,,,Pot;Cup;Mug;,Juice;Tea;Café;,Like,Hate,Like,"Ely, UK"
        4,1/5/26,anonymous,,,Mug;Pot;,Café;Juice;Tea;,Like,Love,Like,"Ely, UK"
    """
    dataset = read_csv(text, words=("Hate", "Like", "Love"))
    assert [q.id for q in dataset.questions] == ["Drinks", "ratings"]
    assert list_answers(dataset) == ORDERS
    assert list_answers(dataset, 1)[1] == {"Tea": 1, "Café": 3}
    assert "Which do you own?" in format_notes(dataset)


def test_read_limesurvey_codes_returns_questions():
    dataset = read_csv("""
        id;submitdate;lastpage;seed;G1[1];G1[2];G1[3];G2[SQ001];G2[SQ002];G3[SQ001];G3[SQ002]
        1;2026-01-05;2;4711;A3;A1;A2;4;4;Y;
        2;2026-01-05;2;815;A2;A3;;1;5;;Y
        3;;1;99;;;;;;;
    """)
    assert [q.id for q in dataset.questions] == ["G1", "G2"]
    assert list_answers(dataset) == [{"A3": 1, "A1": 2, "A2": 3}, {"A2": 1, "A3": 2}]
    assert dataset.respondents == ("1", "2")


def read_sample(path, **options):
    return read_file(path.name, path.read_bytes(), Reading(**options))


@pytest.mark.parametrize(("directory", "kind"), [("orders", "order"), ("ratings", "rating")])
def test_read_sample_exports_return_same_answers(sample_inputs, directory, kind):
    long = pd.read_csv(sample_inputs / directory / "long.csv")
    expected = [dict(rows.to_numpy()[:, 1:]) for _, rows in long.groupby(long.columns[0])]
    paths = sorted((sample_inputs / directory).iterdir())
    assert len(paths) > 1
    for path in paths:
        dataset = read_sample(path)
        assert ([q.kind for q in dataset.questions], list_answers(dataset)) == ([kind], expected), (
            path
        )


def test_read_ambiguous_samples_require_option(sample_inputs):
    expected = list_answers(read_sample(sample_inputs / "ratings/long.csv"))
    directory = sample_inputs / "needs-a-choice"
    assert list_answers(read_sample(directory / "items-in-rows.csv", items_in="rows")) == expected
    assert "--items-in" in format_notes(read_sample(directory / "items-in-rows.csv"))
    with pytest.raises(AmbiguousInputError, match="with words="):
        read_sample(directory / "word-scale.csv")
    words = ("Strongly dislike", "Dislike", "Neutral", "Like", "Strongly like")
    assert list_answers(read_sample(directory / "word-scale.csv", words=words)) == expected


def test_read_invalid_samples_name_row(sample_inputs):
    paths = sorted((sample_inputs / "refuse").iterdir())
    assert paths
    for path in paths:
        with pytest.raises(NantonacError, match=r"row \d"):
            read_sample(path)


def test_read_movielens_ratings_file_returns_all_ratings(real_data):
    dataset = read_sample(real_data / "ml-latest-small/ratings.csv")
    assert (len(dataset.respondents), dataset.answer_count) == (610, 100_836)
    assert dataset.questions[0].scale == (0.5, 5)


def test_read_typo_raises_only_without_other_main_question():
    text = """
        id,Household [Adults],Household [Children],Rank [Tea],Rank [Café],Rank [Juice]
        a,two,1,2,3,{}
        b,1,0,3,1,2
    """
    dataset = read_csv(text.format(1))
    assert list_answers(dataset) == ORDERS[:2]
    assert "row 2, column B ('Household [Adults]'): 'two'" in format_notes(dataset)
    with pytest.raises(NantonacError, match="row 2, column F"):
        read_csv(text.format("top"))


def test_read_interleaved_positions_are_separate_questions():
    dataset = read_csv("""
        id,1st choice of drink,Why your 1st choice?,1st choice of cup,2nd choice of drink,2nd choice of cup
        a,Juice,Sweet,Mug,Tea,Glass
        b,Café,Strong,Glass,Juice,Mug
    """)  # noqa: E501
    assert list_answers(dataset) == [{"Juice": 1, "Tea": 2}, {"Café": 1, "Juice": 2}]
    assert list_answers(dataset, 1) == [{"Mug": 1, "Glass": 2}, {"Glass": 1, "Mug": 2}]


def test_read_repeated_heading_row_is_not_respondent():
    head = "Progress,Q1_1,Q1_2,Q1_3\nProgress,Sort - Tea,Sort - Café,Sort - Juice\n"
    assert list_answers(read_csv(head + "100,2,3,1\n100,3,1,2\n" * 2)) == ORDERS
