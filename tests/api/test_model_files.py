import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nantonac
from nantonac.methods.registry import METHODS
from tests.api.custom_methods import MeanMethod
from tests.factories import make_two_cluster_dataset

DATASET = make_two_cluster_dataset(user_count=20)


@pytest.fixture
def path(tmp_path):
    nantonac.save_model(nantonac.fit(DATASET, "scr"), tmp_path / "model.npz")
    return tmp_path / "model.npz"


def replace_in_header(path, old, new):
    with np.load(path) as file:
        arrays = dict(file)
    header = arrays.pop("header").tobytes().decode()
    assert old in header
    np.savez(path, header=np.frombuffer(header.replace(old, new).encode(), np.uint8), **arrays)


@pytest.mark.parametrize("method", [*METHODS, MeanMethod().replace_setting("offset", 1)])
def test_load_model_round_trip_recommends_identically(method, tmp_path):
    saved = nantonac.fit(DATASET, method)
    nantonac.save_model(saved, str(tmp_path / "model"))
    loaded = nantonac.load_model(str(tmp_path / "model"))
    assert loaded.method == saved.method
    actual, expected = (model.recommend_batch(DATASET) for model in (loaded, saved))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_load_model_format_1_files_give_stored_recommendations(tmp_path):
    """Each file was fitted to `DATASET`, and expected.csv has its list for these answers."""
    zipfile.ZipFile(Path(__file__).with_name("models-format-1.zip")).extractall(tmp_path)
    expected = pd.read_csv(tmp_path / "expected.csv", dtype={"item": "str"})
    order = [1, 4, 3, 7, 10]
    answers = order, dict(zip(order, [5, 4, 4, 2, 1], strict=True))
    tables = [
        nantonac.load_model(tmp_path / f"{method_id}.npz").recommend(*answers, top=3)
        for method_id in expected["method"].unique()
    ]
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), expected, atol=1e-4)


def test_load_model_supported_attribute_types_round_trip(path):
    recommender = nantonac.fit(DATASET, MeanMethod)
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}, index=pd.Index([5, 6], name="id"))
    values = {(1, 2): [{3}, np.float32(0.1), np.inf, None], "name": np.str_("x")}
    vars(recommender.model.model).update(
        frame=frame, values=values, matrix=sparse.eye_array(2).tocsc()
    )
    nantonac.save_model(recommender, path)
    model = nantonac.load_model(path).model
    pd.testing.assert_frame_equal(model.frame, frame)
    assert repr(model.values) == repr(values)
    assert (model.matrix.format, model.matrix.toarray().tolist()) == ("csc", [[1, 0], [0, 1]])


@pytest.mark.parametrize("value", [lambda: 0, np.random.default_rng(), json.JSONDecoder()])
def test_save_model_unsupported_attribute_raises_and_keeps_file(path, value):
    recommender, content = nantonac.fit(DATASET, MeanMethod), path.read_bytes()
    recommender.model.model.extra = value
    with pytest.raises(nantonac.ModelFileError, match=r"Cannot save MeanModel\.extra"):
        nantonac.save_model(recommender, path)
    assert path.read_bytes() == content


def test_load_model_damaged_file_raises(path):
    content = path.read_bytes()
    with np.load(path) as file:
        array_bytes = max((file[key].tobytes() for key in file if key != "header"), key=len)
    altered = content.replace(array_bytes, array_bytes[::-1])
    for damaged in (b"", b"user,item\n", content[: len(content) // 2], altered):
        path.write_bytes(damaged)
        with pytest.raises(nantonac.ModelFileError, match="is damaged"):
            nantonac.load_model(path)
    with pytest.raises(nantonac.ModelFileError, match="No such file"):
        nantonac.load_model(path.with_name("missing"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade"),
        ('"starts":', '"offsets":', "ItemIndex lacks starts"),
        ("nantonac.methods.knn.model:get_ratings", "os:getcwd", "unsupported entry"),
        ("nantonac.methods.knn.model:get_ratings", "nantonac.methods.base:dataclass", "not define"),
        ("nantonac.methods.knn.model:KNNModel", "json.decoder:JSONDecoder", "unsupported entry"),
        ("nantonac.methods.knn.correlation:", "colorsys:", "Define or import it"),
    ],
)
def test_load_model_invalid_header_raises_without_importing(path, monkeypatch, old, new, message):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    replace_in_header(path, old, new)
    with pytest.raises(nantonac.ModelFileError, match=message):
        nantonac.load_model(path)
    assert "colorsys" not in sys.modules
