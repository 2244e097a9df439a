from dataclasses import replace

import pytest

from nantonac.cli.output import format_option
from nantonac.core.messages import render_message
from nantonac.datasets.describe import list_notes
from tests.datasets.tabular.helpers import read_csv

TABLE = "respondent,question,item,rank,role\n" + "".join(
    f"{respondent},{question},{item},{rank},{role}\n"
    for question, role, items in [("a", "reference", "xyz"), ("b", "preference", "zyx")]
    for respondent in "pq"
    for rank, item in enumerate(items, start=1)
)


def list_role_notes(dataset):
    notes = [render_message(note, format_option) for note in list_notes(dataset)]
    return [note for note in notes if "learn from" in note or "'role'" in note]


@pytest.mark.parametrize(
    ("questions", "reference", "expected"),
    [
        ([], None, "learn from 'b' and are scored against 'a'"),
        (["a"], None, "learn from 'a' and do not use 'b'"),
        (["a"], "b", "learn from 'a' and are scored against 'b'"),
        (["a", "b"], None, "learn from 'a', 'b'"),
    ],
)
def test_list_notes_any_selection_describes_final_roles(questions, reference, expected):
    assert list_role_notes(read_csv(TABLE).select_questions(questions, reference)) == [
        f"Methods {expected}. Change it with --question or --reference."
    ]


def test_list_notes_stale_stored_note_is_replaced():
    dataset = read_csv(TABLE)
    stale_note = "Unless you choose with --question, methods learn from 'a' and not from 'b'."
    stored = replace(dataset, notes=(*dataset.notes, stale_note))
    assert list_notes(stored) == list_notes(dataset)
