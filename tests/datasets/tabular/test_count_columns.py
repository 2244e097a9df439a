import pytest

from nantonac.cli.output import format_option
from nantonac.core.messages import render_message
from nantonac.datasets.reading import AmbiguousInputError
from tests.datasets.tabular.helpers import list_answers, read_csv

TABLES = {
    "positions": "{},1st,2nd,3rd\n20,A,B,C\n5,C,B,A\n2,C,A,B",
    "ranks": "A,B,C,{}\n1,2,3,20\n3,2,1,5\n2,3,1,2",
    "lists": "{},order\n20,A>B>C\n5,C>B>A\n2,C>A>B",
    "long": "respondent,item,rank,{}\np,A,1,0.5\np,B,2,0.5\np,C,3,0.5\nq,B,1,2\nq,A,2,2",
}


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("label", ["count", "Votes", "voters", "n", "weight", "Number of voters"])
def test_read_table_count_column_raises_until_excluded(layout, label):
    text = TABLES[layout].format(label)
    with pytest.raises(AmbiguousInputError, match="counts or weights") as raised:
        read_csv(text)
    assert f"give --without '{label}'." in render_message(raised.value.message, format_option)
    assert (raised.value.option, raised.value.choices) == ("without", (label,))
    assert list_answers(read_csv(text, without=(label,)))[0] == {"A": 1, "B": 2, "C": 3}


def test_read_table_counts_within_rating_scale_raise_until_declared_an_item():
    text = "weight,A,B,C\n2,4,5,5\n1,3,3,1\n3,2,2,4"
    with pytest.raises(AmbiguousInputError, match="If it is an item"):
        read_csv(text)
    assert list_answers(read_csv(text, without=()))[0]["weight"] == 2


def test_read_table_count_row_in_transposed_table_raises():
    text = "Item,p,q,r\nA,1,3,2\nB,2,2,3\nC,3,1,1\ncount,20,15,12"
    with pytest.raises(AmbiguousInputError, match="the row 'count'"):
        read_csv(text)
    assert list_answers(read_csv(text, without=("count",)))[0] == {"A": 1, "B": 2, "C": 3}


def test_read_table_counts_in_header_of_transposed_table_raise():
    with pytest.raises(AmbiguousInputError, match="the row 'Number of voters'"):
        read_csv("Number of voters,14,10,8\n1st,A,C,B\n2nd,B,B,C\n3rd,C,A,A", items_in="rows")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("count,1st,2nd\n1,A,B\n1,B,A", {"A": 1, "B": 2}),
        ("voters,1st,2nd\n1,A,B\n2,B,A\n3,A,B", {"A": 1, "B": 2}),
        ("id,Price,Weight,Size\np,1,2,3\nq,3,1,2\nr,2,3,1", {"Price": 1, "Weight": 2, "Size": 3}),
        ("L,M,N\n4,4,5\n1,2,2\n3,3,1", {"L": 4, "M": 4, "N": 5}),
    ],
)
def test_read_table_count_label_without_counts_is_accepted(text, expected):
    assert list_answers(read_csv(text))[0] == expected
