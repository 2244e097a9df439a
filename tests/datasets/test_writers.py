import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Dataset, Question
from nantonac.core.text import normalize_text
from nantonac.datasets import writers
from nantonac.datasets.preflib import read_preflib, serialize_preflib
from nantonac.datasets.reading import Reading
from nantonac.datasets.tabular.reader import read_frame
from nantonac.datasets.writers import to_csv, to_xlsx
from tests.datasets.tabular.helpers import list_answers, read_file

SPECIAL_TEXTS = [
    "=1+1",
    "'=A1",
    "-3",
    "+x",
    "@a",
    "007",
    "7",
    "NA",
    "Total",
    "a",
    "A",
    "a;b",
    "&amp;",
]
TEXTS = st.sampled_from(SPECIAL_TEXTS) | st.text("aé鮪 ,;\"'=1", min_size=1).map(
    normalize_text
).filter(bool)
RATINGS = st.sampled_from([0, 1, 2.5, 5, -1, 1 / 3, 99, 1e-7])


@st.composite
def generate_datasets(draw):
    ids, respondents, titles = (
        draw(st.lists(TEXTS, min_size=min_size, max_size=4, unique=True)) for min_size in (3, 1, 1)
    )
    cells = st.tuples(st.integers(0, len(respondents) - 1), st.integers(0, len(ids) - 1))
    questions = []
    for title in titles:
        entries = draw(st.dictionaries(cells, RATINGS, min_size=1))
        respondent, item = np.array(list(entries)).T
        kind = draw(st.sampled_from(["order", "rating"]))
        value = np.array(list(entries.values()))
        questions.append(
            Question.from_entries(title, kind, len(respondents), respondent, item, value)
        )
    items = Catalogue(Item(item_id, draw(TEXTS)) for item_id in ids)
    return Dataset(items, tuple(respondents), tuple(questions), "made up")


def get_sorted_frame(dataset):
    return dataset.to_frame().sort_values(["question", "respondent", "item"], ignore_index=True)


@pytest.mark.parametrize(
    "round_trip",
    [
        lambda frame: read_file("out.csv", to_csv(frame).encode(), Reading()),
        lambda frame: read_file("out.xlsx", to_xlsx(frame), Reading()),
        lambda frame: read_frame(frame, Reading()),
    ],
    ids=["csv", "xlsx", "frame"],
)
@given(generate_datasets())
def test_table_writers_any_dataset_round_trips(round_trip, dataset):
    restored = round_trip(dataset.to_frame())
    assert [q.id for q in restored.questions] == [q.id for q in dataset.questions]
    pd.testing.assert_frame_equal(
        get_sorted_frame(restored), get_sorted_frame(dataset), rtol=1e-14, atol=0
    )


@given(generate_datasets())
def test_serialize_preflib_any_dataset_round_trips(dataset):
    items = Catalogue(Item(item.id, f"{n}: {item.name}") for n, item in enumerate(dataset.items))
    dataset = Dataset(items, dataset.respondents, dataset.questions, dataset.source)
    text, _ = serialize_preflib(dataset, dataset.questions[0])
    restored = read_preflib("out.toi", text.encode(), Reading())
    before, after = (
        sorted(sorted(a.items()) for a in list_answers(d)) for d in (dataset, restored)
    )
    assert after == before
    assert restored.questions[0].kind == dataset.questions[0].kind


TABLE = pd.DataFrame(
    {"=name": ["=1+1", "-2", "@x"], "rank": [1.0, 2.5, np.nan], "score": [-0.1, 1e-9, 100.0]}
)


def test_to_csv_escapes_formulas_and_preserves_numbers():
    assert to_csv(TABLE) == "'=name,rank,score\n'=1+1,1,-0.1\n-2,2.5,1e-09\n'@x,,100\n"
    assert to_csv(TABLE[:0]) == "'=name,rank,score\n"


def test_to_csv_special_characters_match_csv_module(monkeypatch):
    monkeypatch.setattr(writers, "_BATCH_CELLS", 1)
    texts = ['say "hi"', "a,b", "two\nlines", " space", "", "鮪"]
    for frame in (pd.DataFrame({"a,": texts}), pd.DataFrame({"a": texts, "b": texts[::-1]})):
        rows = list(csv.reader(io.StringIO(to_csv(frame))))
        assert rows == [list(frame), *frame.to_numpy().tolist()]


def test_to_xlsx_markup_and_urls_stay_text(monkeypatch):
    monkeypatch.setattr(writers, "_BATCH_CELLS", 1)
    texts = ["<r><t>x</t></r>", "{=1+1}", "https://example.org", "a & b"]
    sheet = openpyxl.load_workbook(io.BytesIO(to_xlsx(pd.DataFrame({"a": texts})))).active
    assert [(c.value, c.data_type, c.hyperlink) for c in sheet["A"][1:]] == [
        (text, "s", None) for text in texts
    ]


def test_to_xlsx_formula_like_text_stays_text():
    sheet = openpyxl.load_workbook(io.BytesIO(to_xlsx(TABLE))).active
    assert [(cell.value, cell.data_type) for cell in sheet[2]] == [
        ("=1+1", "s"),
        (1, "n"),
        (-0.1, "n"),
    ]


def test_to_xlsx_each_type_matches_xlsxwriter(monkeypatch):
    monkeypatch.setattr(writers, "_BATCH_CELLS", 70)
    values = [
        True,
        1,
        1 / 3,
        1e-20,
        2**53,
        " a ",
        "a\r\nb\t",
        "_x0041_",
        "\uffff鮪",
        "x" * 40_000,
        "",
    ]
    frame = pd.DataFrame(np.nan, range(len(values)), [f"<{number}>" for number in range(28)])
    frame["<27>"] = pd.Series(values, dtype=object)
    with xlsxwriter.Workbook(expected := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet("Table")
        sheet.write_row(0, 0, frame.columns)
        sheet.write_column(1, 27, values[:-1])
        sheet.write_string(len(values), 27, "")
    actual = io.BytesIO(to_xlsx(frame))
    assert openpyxl.load_workbook(actual, read_only=True).active.calculate_dimension() == "A1:AB12"
    actual_rows, expected_rows = (
        CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue()))
        .get_sheet_by_name("Table", load_merged_cells=False)
        .to_python()
        for file in (actual, expected)
    )
    assert repr(actual_rows) == repr(expected_rows)


@pytest.mark.parametrize("codes", [[-1], [-1, 3], [120, 126, 121], [0, 126]])
def test_to_csv_categorical_columns_equal_text_columns(codes):
    categories = [f'={number},"' for number in range(127)]
    column = pd.Categorical.from_codes(codes * 20, categories)
    frame = pd.DataFrame({"first": column, "number": range(len(column)), "last": column})
    assert writers.to_csv(frame) == writers.to_csv(frame.astype(object))
