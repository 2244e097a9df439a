"""Simulated tables with a known schema read as the truth, or raise a question."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nantonac
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular.reader import propose_schema
from nantonac.datasets.tabular.schema import QuestionSchema, TableSchema
from tests.datasets.tabular.helpers import list_answers

PLAIN_NAMES = ["Tea", "Pie", "Jam", "Fig", "Nut", "Rye", "Oat", "Yam"]
CONFUSING_NAMES = ["Date", "Time", "Country", "Age", "Status", "Class", "Total", "Index", "Year"]
CONFUSING_NAMES += ["Game", "Music", "Food", "Score", "Weight", "Case", "Title", "Set", "Notes"]
ORDINALS = ["1st", "2nd", "3rd", "4th", "5th", "6th", "7th"]
LAYOUTS = {
    "orders": ["wide", "grid", "long", "positions", "lists"],
    "ratings": ["wide", "grid", "long"],
}
TABLE_COUNT = 40  # Per layout and kind.


def simulate_unrelated_columns(rng, count):
    """An unnamed column within the rating scale cannot be told from an item, so there is none."""
    columns = {
        "age": rng.integers(18, 70, count),
        "gender": rng.integers(1, 3, count),
        "cohort": rng.integers(1, 5, count),
        "region": rng.choice(["North", "South", "East"], count),
        "income": rng.integers(20, 90, count) * 1000,
        "lon": rng.uniform(-41, -40, count).round(3),
        "lat": rng.uniform(8, 9, count).round(3),
        "smokes": rng.choice(["yes", "no"], count),
        "drives": rng.choice(["yes", "no"], count),
        "submitted": 1_700_000_000 + rng.integers(10**6, size=count),
        "remark": [f"remark number {number}" for number in range(count)],
    }
    return {name: columns[name] for name in rng.permutation(list(columns))[: rng.integers(5)]}


def simulate_table(rng, layout, kind):
    """Return the CSV, its schema and each respondent's answers."""
    item_count, count = rng.integers(3, 8), rng.choice([6, 12, 40])
    items = PLAIN_NAMES[:item_count]
    for index, name in zip(
        rng.permutation(item_count), rng.permutation(CONFUSING_NAMES)[:2], strict=False
    ):
        items[index] = str(name) if rng.random() < 0.6 else items[index]
    values = rng.integers(1, 6, (count, item_count))
    if kind == "orders":
        values = rng.random(values.shape).argsort(axis=1) + 1
    orders = np.array(items)[values.argsort(axis=1)]
    if layout in ("wide", "grid"):
        headings = items if layout == "wide" else [f"Snacks [{item}]" for item in items]
        block = dict(zip(headings, values.T, strict=True))
        question = QuestionSchema("wide", tuple(headings), kind=kind, items=tuple(items))
    elif layout == "positions":
        block = dict(zip(ORDINALS, orders.T, strict=False))
        question = QuestionSchema(layout, tuple(block))
    elif layout == "lists":
        block = {"Snacks": list(map(";".join, orders))}
        question = QuestionSchema(layout, ("Snacks",), separator=";")
    else:
        value_heading = rng.choice(["rank" if kind == "orders" else "rating", "verdict"]).item()
        block = {rng.choice(["item", "snack"]).item(): items * count, value_heading: values.ravel()}
        question = QuestionSchema(layout, (value_heading,), kind=kind)
    respondent = rng.choice(["id", "respondent", "guest"]).item()
    ids = np.arange(1, count + 1) if rng.random() < 0.5 else [f"p{n}" for n in range(count)]
    unrelated = list(simulate_unrelated_columns(rng, count).items())
    unrelated = [(name, column) for name, column in unrelated if name.title() not in items]
    repeats, split = item_count if layout == "long" else 1, rng.integers(len(unrelated) + 1)
    columns = [(name, np.repeat(c, repeats)) for name, c in [(respondent, ids), *unrelated]]
    columns[split + 1 : split + 1] = block.items()
    schema = TableSchema((question,), respondent_column=respondent)
    schema = replace(schema, item_column=next(iter(block))) if layout == "long" else schema
    expected = [dict(zip(items, row, strict=True)) for row in values.tolist()]
    return pd.DataFrame(dict(columns)).to_csv(index=False).encode(), schema, expected


@pytest.mark.parametrize(
    ("kind", "layout"), [(kind, layout) for kind in LAYOUTS for layout in LAYOUTS[kind]]
)
def test_load_simulated_table_returns_truth_or_asks(kind, layout):
    read_count = 0
    for seed in range(TABLE_COUNT):
        content, schema, expected = simulate_table(np.random.default_rng(seed), layout, kind)
        files = SourceFiles.from_bytes("poll.csv", content)
        assert list_answers(nantonac.load(files, schema=schema)) == expected, seed
        try:
            dataset = nantonac.load(files)
        except AmbiguousInputError:
            continue
        read_count += 1
        assert [question.kind for question in dataset.questions] == [kind[:-1]], content.decode()
        assert list_answers(dataset) == expected, content.decode()
        detected = propose_schema("poll.csv", content, Reading()).schema
        assert TableSchema.from_toml(detected.to_toml()) == detected
        assert nantonac.load(files, schema=detected).fingerprint == dataset.fingerprint
    assert read_count >= TABLE_COUNT / 5  # A reader that always asked would pass otherwise.
