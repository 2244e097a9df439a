"""Workbooks, statistics files and JSON records."""

import io
import json
import sys

import pandas as pd
import pyreadstat
import pytest
import xlwt

import nantonac
from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import Reading
from nantonac.datasets.tabular import workbook
from tests.datasets.tabular.helpers import ORDERS, RATINGS, list_answers, read_file
from tests.factories import make_zip

ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)


def make_ods(extra_rows=""):
    def format_cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p>'
        return f'<table:table-cell office:value-type="float" office:value="{value}">'

    rows = [list(ORDERS[0]), *(order.values() for order in ORDERS)]
    cells = ("".join(f"{format_cell(value)}</table:table-cell>" for value in row) for row in rows)
    xml = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells) + extra_rows
    content = f"<office:document-content {ODS_NAMESPACES}><office:body><office:spreadsheet>"
    content += f'<table:table table:name="Poll">{xml}</table:table>'
    content += "</office:spreadsheet></office:body></office:document-content>"
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return make_zip(
        {"mimetype": mimetype, "META-INF/manifest.xml": "<a/>", "content.xml": content}, ""
    )


def format_repeated_row(attributes):
    return (
        '<table:table-row table:number-rows-repeated="1000000">'
        f'<table:table-cell table:number-columns-repeated="1000" {attributes}/></table:table-row>'
    )


def test_read_ods_ignores_repeated_empty_rows():
    assert (
        list_answers(read_file("poll.ods", make_ods(format_repeated_row("")), Reading())) == ORDERS
    )


def test_read_ods_repeated_values_raise_before_expansion():
    content = make_ods(format_repeated_row('office:value-type="float" office:value="1"'))
    with pytest.raises(NantonacError, match="row 1,000,005 and column ALL"):
        read_file("poll.ods", content, Reading())


def make_xls(extra_cells):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Poll")
    for row, values in enumerate([ORDERS[0], *(order.values() for order in ORDERS)]):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
    for cell in extra_cells:
        sheet.write(*cell)
    book.save(file)
    return file.getvalue()


def test_read_xls_returns_orders():
    assert list_answers(read_file("poll.xls", make_xls([]), Reading())) == ORDERS


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([(65_535, 255, 1)], "row 65,536 and column IV"),
        ([(row, 4, "x" * 30_000) for row in range(2_000)], "characters"),
    ],
    ids=["distant cell", "shared string"],
)
def test_read_xls_over_limit_raises_before_loading(monkeypatch, cells, message):
    monkeypatch.delattr(workbook, "CalamineWorkbook")
    with pytest.raises(NantonacError, match=message):
        read_file("poll.xls", make_xls(cells), Reading())


@pytest.mark.parametrize(("suffix", "write"), [(".sav", "write_sav"), (".dta", "write_dta")])
def test_load_statistics_file_uses_variable_and_value_labels(tmp_path, suffix, write):
    frame = pd.DataFrame(RATINGS).fillna(9).astype(int).set_axis(["q1_1", "q1_2", "q1_3"], axis=1)
    scale = {1: "Bad", 5: "Great", 9: "Don't know"}
    getattr(pyreadstat, write)(
        frame.assign(gender=[1, 2, 2, 1]),
        path := tmp_path / f"poll{suffix}",
        column_labels=[*(f"Rate these - {item}" for item in RATINGS[0]), None],
        variable_value_labels=dict.fromkeys(frame, scale) | {"gender": {1: "F", 2: "M"}},
    )
    dataset = nantonac.load(path)
    assert list_answers(dataset) == RATINGS
    assert dataset.get_attribute("gender").values == ("F", "M", "M", "F")


def test_read_statistics_file_without_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(NantonacError, match=r"nantonac\[stats\]"):
        read_file("poll.sav", b"x", Reading())


LONG_RECORDS = [
    {"user": n, "item": item, "rating": value}
    for n, ratings in enumerate(RATINGS)
    for item, value in ratings.items()
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(LONG_RECORDS),
        json.dumps({"version": 1, "data": LONG_RECORDS}),
        "\n".join(map(json.dumps, LONG_RECORDS)),
        "\r".join(map(json.dumps, LONG_RECORDS)),
        json.dumps([{"id": n, "ratings": ratings} for n, ratings in enumerate(RATINGS)]),
    ],
    ids=["array", "wrapped", "lines", "carriage returns", "nested"],
)
def test_read_json_records_returns_ratings(text):
    assert list_answers(read_file("poll.json", text.encode(), Reading())) == RATINGS


@pytest.mark.parametrize("name", ["a.json", "a.sav", "a.dta", "a.xls", "a.ods"])
def test_read_file_invalid_content_names_file(name):
    with pytest.raises(NantonacError, match=f"{name} (is damaged|does not hold)"):
        read_file(name, b"[1, 2]", Reading())
