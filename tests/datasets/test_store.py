import shutil
import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nantonac
from nantonac.core.dataset import Attribute
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.datasets import store
from nantonac.datasets.labels import get_source_label
from nantonac.datasets.sources import add_dataset, fetch_dataset
from nantonac.survey.sources import list_sources
from tests.factories import make_sushi_files, make_two_cluster_dataset, make_zip, serve_bytes


def test_add_dataset_all_fields_round_trip():
    dataset = make_two_cluster_dataset(user_count=9)
    order = replace(
        dataset.questions[0], role="reference", missing="ranked-below", offered=tuple(range(12))
    )
    attributes = (Attribute("Région", ("1", None, "北") * 3), Attribute("empty", (None,) * 9))
    questions = (order, dataset.questions[1])
    dataset = replace(dataset, questions=questions, simulated=True, attributes=attributes)
    stored = nantonac.load(add_dataset(dataset))
    assert stored.fingerprint == dataset.fingerprint
    assert stored.to_frame().equals(dataset.to_frame())
    assert stored.attributes == attributes
    assert get_source_label(stored) == "made-up (simulated)"


def test_add_dataset_notes_retain_parameter_references():
    note = Message(t"Set {Parameter('blank', ('0', '99'))} or {Parameter('sheet')}.")
    dataset = replace(make_two_cluster_dataset(user_count=9), notes=(note,))
    assert nantonac.load(add_dataset(dataset)).notes[0].parts == note.parts


@pytest.mark.parametrize("ratings", [(0, 1, 300), (-0.0, 1, 2), (-1, 0, 1), (0.5, 1, 1e12)])
def test_add_dataset_any_rating_values_round_trip_exactly(ratings):
    dataset = make_two_cluster_dataset(user_count=9)
    rows = dataset.questions[1].answers
    rows = rows.replace_values(np.resize(np.array(ratings, float), len(rows.value)))
    dataset = replace(dataset, questions=(replace(dataset.questions[1], answers=rows, scale=None),))
    assert nantonac.load(add_dataset(dataset)).fingerprint == dataset.fingerprint


def test_read_metadata_stored_dataset_gives_sizes(panel):
    for name, dataset in {
        "clusters": make_two_cluster_dataset(user_count=9),
        "panel": panel,
    }.items():
        store.save_dataset(dataset, name)
        sizes = len(dataset.respondents), len(dataset.items), dataset.simulated, "external"
        assert store.read_metadata(store.list_stored_files()[name]) == store.DatasetMetadata(*sizes)


@pytest.mark.parametrize(
    ("name", "attributes"),
    [("format-1", ()), ("format-2", (Attribute("region", ("north", None)),))],
)
def test_load_stored_format_gives_all_answers_and_attributes(data_directory, name, attributes):
    (data_directory / "datasets").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name(f"{name}.npz"), data_directory / "datasets")
    assert nantonac.load(name).attributes == attributes
    frame = nantonac.load(name).to_frame()
    assert frame["name"].tolist() == [f"Dish {index}" for index in (2, 0, 1, 1, 2, 0, 1)]
    assert frame["rank"].dropna().tolist() == [1, 2, 3, 1.5, 1.5]
    assert frame["rating"].dropna().tolist() == [0, 4.5]


def test_add_dataset_different_data_requires_overwrite():
    add_dataset(make_two_cluster_dataset(user_count=9), "class")
    add_dataset(make_two_cluster_dataset(user_count=9), "class")
    with pytest.raises(NantonacError, match="already called 'class'"):
        add_dataset(make_two_cluster_dataset(user_count=8), "Class")
    assert len(nantonac.load("class").respondents) == 9
    add_dataset(make_two_cluster_dataset(user_count=8), "class", overwrite=True)
    assert len(nantonac.load("class").respondents) == 8


def test_add_dataset_same_answers_may_add_but_not_change_attributes():
    dataset = make_two_cluster_dataset(user_count=2)
    add_dataset(dataset)
    add_dataset(replace(dataset, attributes=(Attribute("region", ("north", "south")),)))
    for attributes in ((), (Attribute("region", ("north", "west")),)):
        with pytest.raises(NantonacError, match="already called"):
            add_dataset(replace(dataset, attributes=attributes))
    assert nantonac.load("made-up").get_attribute("region").values == ("north", "south")


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "simulated"])
def test_add_dataset_invalid_or_reserved_name_raises(name):
    with pytest.raises(NantonacError):
        add_dataset(make_two_cluster_dataset(user_count=9), name)
    assert not store.list_stored_files()


def test_add_dataset_corrupt_stored_file_is_reported_and_replaced():
    name = add_dataset(make_two_cluster_dataset(user_count=9))
    path = store.list_stored_files()[name]
    path.write_bytes(path.read_bytes()[:100])
    assert "damaged" in list_sources()["status"][0]
    add_dataset(make_two_cluster_dataset(user_count=9))
    assert len(nantonac.load("made-up").respondents) == 9


def test_fetch_dataset_real_sushi_becomes_default(real_data):
    files = {path.name: path.read_bytes() for path in (real_data / "sushi3-2016").iterdir()}
    assert nantonac.load().simulated
    with serve_bytes(make_zip(files)) as url:
        fetch_dataset("sushi", url)
    assert (nantonac.load().source, nantonac.load().simulated) == ("sushi", False)


def test_fetch_dataset_failed_download_installs_nothing(panel, data_directory):
    lookalike = make_zip(make_sushi_files(panel, 30))
    for content, status, message in [
        (b"<html>Sign in to the Wi-Fi</html>", 200, "not a zip"),
        (lookalike[:-200], 200, "damaged"),
        (lookalike, 200, "not the published"),
        (b"", 404, "404"),
    ]:
        with serve_bytes(content, status) as url, pytest.raises(NantonacError, match=message):
            fetch_dataset("sushi", url)
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(NantonacError, match="Check your network"):
            fetch_dataset("sushi", f"http://127.0.0.1:{not_listening.getsockname()[1]}/")
    assert not list(data_directory.rglob("*.npz"))
