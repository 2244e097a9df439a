"""Expansion limits, and pickling of the values that are sent to a worker process."""

import io
import pickle
import zipfile
from dataclasses import replace

import openpyxl
import pytest

from nantonac import load
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Parameter
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.datasets.tabular import workbook
from tests.datasets.tabular.helpers import ORDERS, list_answers
from tests.factories import make_zip

POLL = "id,Tea,Café,Juice\n" + "a,2,3,1\nb,3,1,2\n" * 2


def copy_by_pickle(value):
    return pickle.loads(pickle.dumps(value))


def make_workbook(edit_sheet):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for line in POLL.splitlines():
        book.active.append(line.split(","))
    edit_sheet(book.active)
    book.save(file)
    return SourceFiles.from_bytes("poll.xlsx", file.getvalue())


def test_source_files_file_zip_and_directory_survive_pickling(tmp_path):
    (tmp_path / "poll.csv").write_text(POLL, encoding="utf-8")
    (tmp_path / "~$poll.xlsx").write_text("Excel's lock")
    archive = SourceFiles.from_bytes(
        "poll.zip", make_zip({"poll.csv": POLL, "._poll.csv": "A Mac's notes"})
    )
    for files in (
        SourceFiles.from_path(tmp_path / "poll.csv"),
        archive,
        SourceFiles.from_path(tmp_path),
    ):
        assert list_answers(copy_by_pickle(load(copy_by_pickle(files)))) == ORDERS


def test_pickle_reading_error_and_panel_preserves_attributes(panel):
    reading = Reading(kind="orders", words=("Bad", "Good"))
    assert copy_by_pickle(reading) == reading
    error = copy_by_pickle(AmbiguousInputError(t"Set {Parameter('kind')}", "kind", iter("ab")))
    assert (str(error), error.option, error.choices) == ("Set kind=", "kind", ("a", "b"))
    assert error.message.parts == ("Set ", Parameter("kind"))
    restored = copy_by_pickle(panel)
    assert restored.items is get_sushi_catalogue()
    assert replace(restored).fingerprint == panel.fingerprint


def test_from_bytes_zip_over_expansion_limit_raises():
    with pytest.raises(NantonacError, match=r"21,000,000 bytes when unpacked.*Unzip it"):
        SourceFiles.from_bytes("poll.zip", make_zip({"poll.csv": "1,1\n" * 5_250_000}))


def test_from_bytes_bzip2_zip_raises():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("poll.csv", POLL)
    with pytest.raises(NantonacError, match="unsupported compression method"):
        SourceFiles.from_bytes("poll.zip", file.getvalue())


def test_load_distant_cell_error_names_location():
    with pytest.raises(NantonacError, match="row 5,000 and column XFD"):
        load(make_workbook(lambda sheet: sheet.cell(5000, 16_384, "x")))
    with pytest.raises(NantonacError, match="row 1,006 and column XFD"):
        load(SourceFiles.from_bytes("poll.csv", (POLL + "\n" * 1000 + "," * 16_383 + "x").encode()))


def test_load_short_ballots_with_many_items_require_missing_option():
    rows = "".join(f"p{n},a{n},b{n}\n" for n in range(1300))
    files = SourceFiles.from_bytes("poll.csv", f"id,1st,2nd\n{rows}".encode())
    with pytest.raises(AmbiguousInputError, match=r"3,380,000.*missing='not-shown'"):
        load(files)
    assert load(files, missing="not-shown").answer_count == 2600


def test_load_distant_cell_formatting_is_ignored():
    def format_far_cells(sheet):
        for row in (*range(1, 700), 5000):
            sheet.cell(row, 16_384).number_format = "0.0"

    assert list_answers(load(make_workbook(format_far_cells))) == ORDERS


@pytest.mark.parametrize(
    "limit", ["BYTE_EXPANSION_LIMIT", "CHARACTER_EXPANSION_LIMIT", "CELL_EXPANSION_LIMIT"]
)
def test_load_workbook_over_expansion_limit_raises(monkeypatch, limit):
    low_limit = replace(getattr(workbook, limit), base_limit=10, per_byte=0)
    monkeypatch.setattr(workbook, limit, low_limit)
    with pytest.raises(NantonacError, match=f"{low_limit.unit}, and the limit for a file of"):
        load(make_workbook(lambda sheet: None))
