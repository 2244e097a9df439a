"""Library messages on the Data and Organiser pages name the pages' controls."""

from dataclasses import fields

import pytest

from nantonac.analysis.summary import describe_dataset
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.datasets.reading import CHOICES, Reading
from nantonac.datasets.sources import add_dataset
from nantonac.demo.uploads import read_upload
from nantonac.web.ui.data.labels import (
    CHOICE_LABELS,
    CONTROL_LABELS,
    ROLE_LABELS,
    parse_list_field,
    render_with_labels,
)

RATINGS_CSV = "name,Mochi,Flan,Tart\na,0,4,4\nb,5,5,1\nc,2,3,3\n"


def read_csv_upload(text, **options):
    return read_upload("desserts.csv", text.encode(), options).result


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("items_in"), "“The items are”"),
        (Parameter("reference"), "“An order to score against, if any”"),
        (Parameter("kind", "orders"), "“Ranks in an order” under “The numbers are”"),
        (Parameter("blank", ("-1", "99")), "“-1, 99” under “Also means no answer”"),
        (Parameter("blank", ()), "'' (two apostrophes) under “Also means no answer”"),
        (Parameter("without", ("Age",)), "the role “Ignore” to 'Age'"),
    ],
)
def test_render_with_labels_parameter_uses_displayed_text(parameter, expected):
    assert render_with_labels(Message(parameter)) == expected


def test_labels_every_reading_option_and_choice_is_covered():
    assert {field.name for field in fields(Reading)} <= {*CONTROL_LABELS, *ROLE_LABELS}
    for name, choices in CHOICES.items():
        assert set(CHOICE_LABELS[name]) == set(choices)


@pytest.mark.parametrize(("text", "expected"), [("-1, 99", ("-1", "99")), ("''", ())])
def test_parse_list_field_hinted_text_returns_parameter_value(text, expected):
    assert parse_list_field(text) == expected


def test_render_with_labels_reader_note_joins_tuple():
    lines = map(render_with_labels, describe_dataset(read_csv_upload(RATINGS_CSV)))
    assert (
        "0 counts as a rating. If it means no answer, give “0” under “Also means no answer”."
        in lines
    )


def test_render_with_labels_item_name_resembling_flag_is_unchanged():
    dataset = read_csv_upload(RATINGS_CSV.replace("Flan", "Flan --best"))
    assert "Flan --best" in " ".join(map(render_with_labels, describe_dataset(dataset)))


def test_render_with_labels_name_conflict_names_controls_and_pages(data_directory):
    add_dataset(read_csv_upload(RATINGS_CSV))
    with pytest.raises(NantonacError) as raised:
        add_dataset(read_csv_upload(f"{RATINGS_CSV}d,1,1,5\n"))
    assert render_with_labels(raised.value.message) == (
        "A different data set is already called 'desserts'. Choose another name (under “Its name”, "
        "when you upload it on the Data page), or replace it (first use “Remove a data set” on the "
        "Organiser page)."
    )
