"""Formatting variants read the same. Invalid and ambiguous files get a message with the cause."""

import io
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nantonac.core import limits
from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular import delimited, table, workbook
from tests.datasets.tabular.helpers import (
    ORDERS,
    corrupt_bytes,
    format_notes,
    list_answers,
    read_csv,
    read_file,
)
from tests.datasets.tabular.test_layouts import ORDER_TABLES, RATING_TABLES

FORMATTING_VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "stated separator": lambda text: "sep=|\n" + text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", " ,\u00a0"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n", 2) + "\n\n",
    "empty column": lambda text: text.replace("\n", ",\n"),
    "title": lambda text: "Drinks, spring term\nExported,2026-01-05\n\n" + text,
    "totals": lambda text: text + "\nTotal,,24",
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
    "byte-order mark": lambda text: "\ufeff" + text,
}


@pytest.mark.parametrize("layout", ["long", "column per item", "column per place"])
@pytest.mark.parametrize("change", FORMATTING_VARIANTS.values(), ids=FORMATTING_VARIANTS)
def test_read_formatting_variant_returns_same_answers(layout, change):
    content = change(ORDER_TABLES[layout]).encode()
    assert list_answers(read_file("poll.csv", content, Reading())) == ORDERS


def test_read_item_in_other_case_is_merged():
    dataset = read_csv(ORDER_TABLES["long"].replace("p2,Tea", "p2,TEA").replace("rank", "RANK"))
    assert list_answers(dataset) == ORDERS
    assert "'TEA'" in format_notes(dataset)


def test_read_similar_item_names_adds_note():
    assert "'Tea', 'Tea.'" in format_notes(
        read_csv(ORDER_TABLES["long"].replace("p2,Tea", "p2,Tea."))
    )


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("utf-16", "Café"),
        ("cp1252", "Café"),
        ("cp932", "いくら"),
        ("utf-8", "Buë Töné-Façvübâ"),
    ],
)
def test_read_file_detects_encoding(encoding, name):
    content = ORDER_TABLES["long"].replace("Café", name).encode(encoding)
    dataset = read_file("poll.csv", content, Reading())
    assert dataset.items[1].name == name
    assert ("--encoding" in format_notes(dataset)) == (encoding != "utf-8")


def test_read_file_late_non_ascii_text_is_detected():
    rows = [f"p{n},{name},{1 + n % 5}" for n in range(12_000) for name in ("Flan", "Mochi")]
    content = "\n".join(["respondent,item,rating", *rows, "p1,Café,4"]).encode("cp1252")
    dataset = read_file("poll.csv", content, Reading())
    assert dataset.items[2].name == "Café"
    assert "Windows-1252, as in 'Café'" in format_notes(dataset)


def test_read_file_encoding_option_overrides_detection():
    content = ORDER_TABLES["long"].replace("Café", "Чай").encode("cp1251")
    assert read_file("poll.csv", content, Reading(encoding="cp1251")).items[1].name == "Чай"
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(NantonacError, match="encoding="):
            read_file("poll.csv", content, Reading(encoding=wrong))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("user,item,rating\n\n", "headings in row 1 and no answers"),
        ("Poll\n\nuser,item,rank\na,A,1\n\na,B,top", r"row 6, column C \('rank'\): 'top'"),
        ("a,A,about 1\na,B,2\nb,A,3\nb,B,1", "row 1, column C: 'about 1'"),
        ("user,item,rank\na,A,1\na,B,2\na,A,3", "row 4, column B .* 'A' twice"),
        ("user,item,rank\na,A,1\n,B,2", "row 3, column A .* no respondent"),
        ("user,item,name,rank\na,1,A,1\nb,1,B,2", "row 3, column C .* one name"),
        ("id,A,B,C\na,1,2,3\nb,2,inf,1", r"row 3, column C \('B'\)"),
        ("id;A;B;C\na;1,234;2;2\nb;2;4;1", "row 2, column B .* '1,234'"),
        ("id,A,B,C\na,1,2,2\nb,2,4,5,1\nc,1,1,1", "row 3, column E.* beyond the last heading"),
        ("id,A,B,B\na,1,2,2\nb,2,4,5", "columns C and D are both called 'B'"),
        (
            "id,1st,2nd,3rd\na,A,B,C\nb,B,C,B",
            r"row 3, column D \('3rd'\): this order has 'B' twice",
        ),
        ("Item,a,b,c\nA,1,2,2\nB,2,x,1\nC,4,4,4", r"row 3, column C \('b'\): 'x'"),
        ('id,A,B\na,1,2\n"b,2,1\nc,1,2', "row 3: a quotation mark"),
        ("town,street\nEly,High\nAyr,Low\nRye,Mill", "Found no orders or ratings"),
    ],
)
def test_read_invalid_table_names_cause(text, message):
    with pytest.raises(NantonacError, match=message):
        read_csv(text)


def test_read_mixed_ranks_and_ratings_raises_for_kind():
    text = "id,A,B,C\na,2,3,1\nb,3,1,2\nc,3,3,1\nd,2,3,1\ne,2,2,3"
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(text)
    assert raised.value.option == "kind"
    assert list_answers(read_csv(text, kind="orders"))[2] == {"A": 2.5, "B": 2.5, "C": 1}


@pytest.mark.parametrize(
    ("text", "code", "first"),
    [
        ("id,A,B,C\na,4,99,4\nb,1,5,5", "99", {"A": 4, "C": 4}),
        ("id,A,B,C,D\na,2,0,1,0\nb,0,1,3,2\nc,0,0,2,1", "0", {"A": 2, "C": 1}),
    ],
)
def test_read_possible_missing_code_raises_for_blank(text, code, first):
    with pytest.raises(AmbiguousInputError) as raised:
        read_csv(text)
    assert (raised.value.option, raised.value.choices) == ("blank", (code,))
    assert list_answers(read_csv(text, blank=(code,)))[0] == first
    assert "B" in list_answers(read_csv(text, blank=()))[0]


def test_read_word_outside_scale_names_cell():
    with pytest.raises(AmbiguousInputError, match=r"row 3, column B .* 'Meh' is not in words="):
        read_csv("id,Q [A],Q [B]\na,Good,Bad\nb,Meh,Good", words=("Bad", "Good"))


def test_reading_unknown_choice_raises():
    with pytest.raises(NantonacError, match="orders or ratings"):
        Reading(kind="stars")


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            sheet.append([int(cell) if cell.isdecimal() else cell for cell in line.split(",")])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_read_workbook_selects_sheet_with_answers():
    small = "id,A,B,C\na,2,3,3"
    content = make_workbook(
        Notes="Read me\n" * 30, Small=small, Poll=ORDER_TABLES["column per item"]
    )
    dataset = read_file("poll.xlsx", content, Reading())
    assert list_answers(dataset) == ORDERS
    assert "--sheet" in format_notes(dataset)
    assert read_file("poll.xlsx", content, Reading(sheet="small")).respondents == ("a",)
    with pytest.raises(AmbiguousInputError, match="'Poll'"):
        read_file("poll.xlsx", content, Reading(sheet="Pole"))


def test_load_csv_does_not_import_calamine():
    code = (
        "import sys, nantonac; from nantonac.datasets.files import SourceFiles;"
        "nantonac.load(SourceFiles.from_bytes('a.csv', b'id,A,B,C\\na,2,3,3'));"
        "sys.exit('python_calamine' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("ending", ["", "\n\n", "\nz,1\n", '\n"z\nz", "A, B",3\n'])
def test_read_with_arrow_matches_csv_module(monkeypatch, ending):
    rows = "".join(f'p{n // 3},"A, {n % 3}",{n % 5}\r\n' + "\r\n" * (n == 150) for n in range(300))
    text = f"Title\n\nuser,item,rating\n{rows}{ending}"
    small = read_csv(text)
    monkeypatch.setattr(delimited, "_MIN_ARROW_BYTES", 0)
    assert read_csv(text).to_frame().equals(small.to_frame())
    with pytest.raises(NantonacError, match="row 305, column C"):
        read_csv(f"Title\n\nuser,item,rating\n{rows}z,A,x")


@pytest.mark.parametrize("shuffled", [False, True])
def test_read_large_file_matches_pandas(shuffled):
    row = np.arange(60_000)
    frame = pd.DataFrame({"user": row // 6, "item": row * 5 % 48, "rank": row * 5 % 6 + 1})
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    actual = read_csv(frame.to_csv(index=False)).to_frame()[["respondent", "item", "rank"]]
    assert sorted(actual.astype(int).to_numpy().tolist()) == sorted(frame.to_numpy().tolist())


@pytest.mark.parametrize(
    ("module", "name"),
    [(table, "ROWS"), (table, "COLUMNS"), (table, "CELLS")]
    + [(limits, name) for name in ("FILE_BYTES", "ITEMS", "RESPONDENTS", "ANSWERS")],
)
@pytest.mark.parametrize("layout", ["long", "column per item"])
def test_read_table_over_limit_raises(monkeypatch, module, name, layout):
    monkeypatch.setattr(module, name, limits.Limit(2, "things"))
    with pytest.raises(NantonacError, match="things, and the limit is 2"):
        read_csv(ORDER_TABLES[layout])


def test_read_workbook_over_size_limit_raises(monkeypatch):
    monkeypatch.setattr(workbook, "UNPACKED_BYTES", limits.Limit(1000, "bytes when unpacked"))
    with pytest.raises(NantonacError, match="when unpacked"):
        read_file("poll.xlsx", make_workbook(Poll=ORDER_TABLES["long"]), Reading())


READINGS = st.builds(
    Reading,
    kind=st.sampled_from([None, None, "orders", "ratings"]),
    best=st.sampled_from([None, None, "low", "high"]),
    items_in=st.sampled_from([None, None, "rows"]),
    layout=st.sampled_from([None, None, None, "long", "wide", "lists"]),
    words=st.sampled_from([None, None, ("Tea", "Juice")]),
)


@settings(max_examples=400)
@given(corrupt_bytes([text.encode() for text in (ORDER_TABLES | RATING_TABLES).values()]), READINGS)
def test_read_corrupt_text_raises_only_nantonac_error(content, reading):
    with suppress(NantonacError):
        assert read_file("poll.csv", content, reading).answer_count > 0


WORKBOOK = make_workbook(Poll=ORDER_TABLES["column per item"])
SHEET = "xl/worksheets/sheet2.xml"


@given(
    corrupt_bytes([WORKBOOK]), corrupt_bytes([zipfile.ZipFile(io.BytesIO(WORKBOOK)).read(SHEET)])
)
def test_read_corrupt_workbook_raises_only_nantonac_error(outside, sheet):
    inside = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(WORKBOOK)) as old, zipfile.ZipFile(inside, "w") as new:
        for name in old.namelist():
            new.writestr(name, sheet if name == SHEET else old.read(name))
    for content in (outside, inside.getvalue()):
        with suppress(NantonacError):
            assert read_file("poll.xlsx", content, Reading()).answer_count > 0
