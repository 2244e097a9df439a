"""The schema as an interface: TOML, the command line, and roles per column."""

import pickle

import pytest

import nantonac
from nantonac.core.errors import NantonacError
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.formats import preview_files
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular.preview import convert_roles_to_options
from nantonac.datasets.tabular.reader import propose_schema
from nantonac.datasets.tabular.schema import TableSchema
from tests.datasets.tabular.helpers import ORDERS, RATINGS, list_answers, read_csv
from tests.datasets.tabular.test_layouts import ORDER_TABLES, RATING_TABLES

TABLES = {f"orders, {name}": text for name, text in ORDER_TABLES.items()} | RATING_TABLES
AMBIGUOUS = "id,Tea,Café,Juice,Class\na,4,4,5,1\nb,1,5,,2\nc,2,1,2,3\nd,3,5,3,3"
WIDE_QUESTION = '[[questions]]\nlayout = "wide"\ncolumns = ["Tea", "Café"]\nkind = "ratings"\n'


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_detected_schema_and_roles_reproduce_answers(text):
    expected = read_csv(text)
    toml = propose_schema("poll.csv", text.encode(), Reading()).schema.to_toml()
    assert read_csv(text, schema=TableSchema.from_toml(toml)).fingerprint == expected.fingerprint
    preview, _ = preview_files(SourceFiles.from_bytes("poll.csv", text.encode()), Reading())
    options = convert_roles_to_options(pickle.loads(pickle.dumps(preview)).roles)
    options["items_in"] = preview.schema.items_in
    assert list_answers(read_csv(text, **options)) == list_answers(expected)


def test_preview_files_ambiguous_table_returns_proposal_and_error():
    preview, error = preview_files(SourceFiles.from_bytes("a.csv", AMBIGUOUS.encode()), Reading())
    assert isinstance(error, AmbiguousInputError)
    assert list(preview.roles.values()) == ["respondent", "item", "item", "item", "attribute"]
    assert preview.rows[1] == ("b", "1", "5", "", "2")
    options = convert_roles_to_options(preview.roles | {"Class": "item"})
    assert len(read_csv(AMBIGUOUS, **options).items) == 4


def test_detect_schema_ambiguous_file_warns_and_loads(tmp_path):
    (path := tmp_path / "poll.csv").write_text(AMBIGUOUS, encoding="utf-8")
    with pytest.warns(nantonac.DataWarning, match="'Class'"):
        schema = nantonac.detect_schema(path)
    assert list_answers(nantonac.load(path, schema=schema)) == RATINGS


def test_load_schema_file_applies_edits_and_options(tmp_path):
    text = ORDER_TABLES["column per item"]
    toml = propose_schema("poll.csv", text.encode(), Reading()).schema.to_toml()
    (path := tmp_path / "schema.toml").write_text(toml.replace('"low"', '"high"'), encoding="utf-8")
    assert list_answers(read_csv(text, schema=path))[0] == {"Tea": 2, "Café": 1, "Juice": 3}
    assert list_answers(read_csv(text, schema=path, best="low")) == ORDERS
    with pytest.raises(NantonacError, match="columns= cannot be combined with schema="):
        read_csv(text, schema=path, columns="A:B")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("header_rows = [", "not valid TOML"),
        ("header_rows = [0]", "at least 1"),
        ("header_rows = [9]\n" + WIDE_QUESTION, "no answers below"),
        ("respondent = 'id'", "respondent is invalid"),
        ("", "no answers"),
        (WIDE_QUESTION.replace("wide", "tall"), "questions.1.layout is invalid"),
        (WIDE_QUESTION.replace("Tea", "Milk"), "no column 'Milk'"),
        (WIDE_QUESTION.replace("wide", "long"), "requires respondent_column and item_column"),
        (WIDE_QUESTION + "items = ['a']", "requires as many items"),
        (WIDE_QUESTION + "scale = [1, 3]", "off the scale of 1 to 3"),
    ],
)
def test_load_invalid_schema_names_cause(toml, message):
    with pytest.raises(NantonacError, match=message):
        read_csv(AMBIGUOUS, schema=TableSchema.from_toml(toml))


def test_convert_roles_to_options_puts_liking_first():
    roles = {"Beer": "item", "Aroma": "value", "Overall liking": "value"}
    assert convert_roles_to_options(roles)["value_column"] == ("Overall liking", "Aroma")
