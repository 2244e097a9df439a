import io
import re
from base64 import b64decode
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nantonac import NantonacError
from nantonac.datasets.sushi.reader import SET_A
from nantonac.datasets.writers import to_xlsx
from nantonac.survey.definition.parsing import build_quick_study, load_preset, parse_study
from nantonac.survey.respondent.plans import draw_plan

SORT_STEP = {"id": "s", "kind": "sort"}


def create_jpeg():
    file = io.BytesIO()
    Image.new("RGB", (1200, 600), "red").save(file, "JPEG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"qouta": 3}, "qouta: unknown field. Did you mean `quota`?"),
        ({"quota": 0}, "quota: input should be greater"),
        ({"steps": []}, "steps: expected 1 to 50 rounds, got 0"),
        ({"steps": [SORT_STEP | {"quota": 3}]}, "put it above the first [table]"),
        ({"steps": [SORT_STEP, SORT_STEP]}, "the id 's' comes twice"),
        ({"steps": [SORT_STEP | {"set": "x"}]}, "steps[1].set: unknown set 'x'"),
        ({"steps": [SORT_STEP | {"labels": ["a", "b"]}]}, "`labels` is not valid in a sort step"),
        (
            {"steps": [{"id": "g", "kind": "grid", "prompt": "?"}]},
            "labels: expected at least two labels",
        ),
        ({"steps": [{"id": "t", "kind": "text"}]}, "steps[1].prompt: this field is required"),
        ({"sets": {"a": {"items": ["Aple"]}}}, "sets.a.items: There is no item 'Aple'"),
        ({"sets": {"a": {"draw": 6}}}, "sets.a.draw: expected at most 5, got 6"),
        ({"items": "sushi"}, "would show 100 items"),
        ({"items": ["Tea", "tea"]}, "the name 'tea' comes twice"),
        ({"items": [{"name": "a", "weight": 0}, "b"]}, "items[1].weight"),
        ({"items": [{"name": "a", "picture": "https://example.org/a.png"}]}, "of 'a' is a URL"),
        ({"items": [{"name": "a", "picture": "data:image/png;base64,AAAA"}]}, "is damaged"),
        ({"items": "people.csv"}, "needs the file 'people.csv'"),
        ({"counterbalance": ["order", "order"]}, "counterbalance: expected two"),
        ({"panel": {"completion_url": "javascript:alert(1)"}}, "panel.completion_url"),
        ({"texts": {"thank": "x"}}, "Did you mean 'thanks'?"),
        ({"texts": {"progress": "{n}"}}, "only the placeholders"),
    ],
)
def test_parse_study_invalid_field_error_names_it(make_study, changes, message):
    with pytest.raises(NantonacError, match=re.escape(message)):
        make_study(**changes)


def test_get_text_override_with_unmatched_brace_fills_placeholders(make_study):
    study = make_study(texts={"progress": "{ 全{steps}問中 {step}問目"})
    assert study.get_text("progress", step=1, steps=5) == "{ 全5問中 1問目"


def test_draw_plan_kamishima_preset_shares_set_b():
    study = load_preset("kamishima2003")
    roles = [step.role for step in study.steps]
    assert roles == ["reference", "preference", "other", "other", "preference"]
    items_a, *items_by_b_step = (
        items for _, items in draw_plan(study, 1, np.random.default_rng(0))
    )
    assert sorted(items_a) == list(SET_A)
    assert len({frozenset(items) for items in items_by_b_step}) == 1
    assert len({tuple(items) for items in items_by_b_step}) == 4


def test_draw_plan_weighted_items_resamples_each_round(make_study):
    items = [{"name": "a", "weight": 8}, "b", "c"]
    study = make_study(
        items=items, sets={"x": {"draw": 2}}, steps=[SORT_STEP | {"set": "x", "rounds": 2}]
    )
    rng = np.random.default_rng(1)
    plans = [dict(draw_plan(study, 1, rng)) for _ in range(1000)]
    omitted_counts = Counter(({0, 1, 2} - set(plan["s-1"])).pop() for plan in plans)
    assert omitted_counts[0] / 1000 == pytest.approx(2 * 0.1 / 9, abs=0.015)
    assert 300 < sum(set(plan["s-1"]) != set(plan["s-2"]) for plan in plans) < 700


@pytest.mark.parametrize("name", ["items.csv", "items.xlsx"])
def test_item_table_with_pictures_embeds_thumbnails(make_study, name):
    table = pd.DataFrame({"Name": ["抹茶", "Green tea"], "Image": ["a.jpg", ""], "Weight": [2, 1]})
    content = to_xlsx(table) if "xlsx" in name else table.to_csv(index=False).encode("cp932")
    study = build_quick_study("Tea", name, {name: content, "a.jpg": create_jpeg()})
    first, second = study.catalogue
    assert (first.name, first.weight, second.name, second.picture) == ("抹茶", 2, "Green tea", "")
    assert Image.open(io.BytesIO(b64decode(first.picture.split(",")[1]))).size == (256, 128)
    assert parse_study(study.to_dict()).to_dict() == study.to_dict()


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("Our teas\n\nName;Weight\nGreen tea;1,5\n;\nFig, dried;\n", 1.5),
        ('Items\nname,weight\nGreen tea,"0,25"\n"Fig, dried"\n', 0.25),
        ('name,title\nGreen tea,Dr\n"Fig, dried",Ms\n', 1),
        ('Our teas\nname\nGreen tea\n"Fig, dried"\n', 1),
        (' name \nGreen tea\n"Fig, dried"\n', 1),
    ],
)
def test_item_table_csv_dialects_parse_names_and_weights(text, weight):
    study = build_quick_study("Tea", "items.csv", {"items.csv": text.encode()})
    assert [(item.name, item.weight) for item in study.items] == [
        ("Green tea", weight),
        ("Fig, dried", 1),
    ]


def test_item_table_single_column_tsv_keeps_commas_in_names():
    study = build_quick_study("Tea", "items.tsv", {"items.tsv": b"name\nFig, dried\nTea\n"})
    assert [item.name for item in study.items] == ["Fig, dried", "Tea"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Sencha\nMatcha\n", "needs a header row with the column `name`"),
        ("name\nSencha\nFig, dried\n", "more cells than the header"),
        ("Item,Title\n101,Sencha\n102,Matcha\n", "all map to the field `name`"),
        ("name;weight\nSencha;1.200\nMatcha;0,5\n", "mix points and commas"),
        ("name;weight\nSencha;1,234\nMatcha;1\n", "'Sencha' has the weight '1,234'"),
    ],
)
def test_item_table_ambiguous_content_raises(text, message):
    with pytest.raises(NantonacError, match=re.escape(message)):
        build_quick_study("Tea", "items.csv", {"items.csv": text.encode()})


def test_parse_study_path_outside_directory_raises(tmp_path):
    (tmp_path / "private.jpg").write_bytes(create_jpeg())
    (tmp_path / "study").mkdir()
    with pytest.raises(NantonacError, match="outside"):
        build_quick_study("T", [{"name": "a", "picture": "../private.jpg"}], tmp_path / "study")
