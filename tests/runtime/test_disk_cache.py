"""The disk cache of fitted models and parsed files. `invalidate_models` stands for a restart."""

import os
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import nantonac
from nantonac.core import disk_cache
from nantonac.datasets import caching, sources
from nantonac.datasets.export import write_answers
from nantonac.methods.base import Method
from nantonac.methods.baselines import PopularMethod
from nantonac.runtime.model_cache import get_model, invalidate_models
from nantonac.survey.definition.parsing import load_preset
from nantonac.survey.export import formats
from tests.factories import make_two_cluster_dataset


@pytest.fixture
def dataset():
    dataset = make_two_cluster_dataset(user_count=30)
    return replace(dataset, respondents=tuple(f"p{index}" for index in range(30)))


@pytest.fixture
def stored_name(dataset):
    return sources.add_dataset(dataset, "stored")


@pytest.fixture
def count_fits(monkeypatch):
    """Return a function that fits after a restart, and returns the number of real fits."""
    calls, fit = [], Method.fit
    monkeypatch.setattr(Method, "fit", lambda *arguments: calls.append(1) or fit(*arguments))

    def fit_and_count(data, method="cls", **options):
        invalidate_models()
        calls.clear()
        nantonac.fit(data, method, **options)
        return len(calls)

    return fit_and_count


@pytest.fixture
def list_entries(data_directory):
    return lambda: [path for path in data_directory.glob("cache/*/*") if path.name != "source"]


def test_recommend_after_restart_reads_equal_models_from_private_files(
    dataset, stored_name, list_entries, monkeypatch
):
    ids = [item.id for item in dataset.items[:3]]
    arguments = {"order": ids, "ratings": dict(zip(ids, (5, 3, 1), strict=True)), "methods": "all"}
    invalidate_models()
    expected = nantonac.recommend(stored_name, **arguments)
    invalidate_models()
    monkeypatch.setattr(Method, "fit", None)
    pd.testing.assert_frame_equal(nantonac.recommend(stored_name, **arguments), expected)
    paths = [*list_entries(), *list_entries()[0].parents[:2]]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}


def test_fit_other_settings_seed_questions_or_code_is_a_miss(stored_name, count_fits, monkeypatch):
    assert [count_fits(stored_name), count_fits(stored_name)] == [1, 0]
    assert count_fits(stored_name, settings={"k": 3}) == count_fits(stored_name, seed=1) == 1
    assert count_fits(nantonac.load(stored_name, missing="ranked-below")) == 1
    monkeypatch.setattr(disk_cache, "get_code_version", lambda: "other")
    assert count_fits(stored_name) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes().replace(b"\0\0", b"\0\1", 1)),
        lambda path: (path.parent / "source").write_bytes(b"\0") and path.unlink(),
        lambda path: shutil.rmtree(path.parents[1]),
    ],
    ids=["empty", "changed", "source", "deleted"],
)
def test_fit_damaged_cache_is_rebuilt(stored_name, count_fits, list_entries, damage):
    count_fits(stored_name)
    damage(*list_entries())
    assert [count_fits(stored_name), count_fits(stored_name)] == [1, 0]


def test_fit_unwritable_or_full_cache_succeeds(
    stored_name, count_fits, data_directory, monkeypatch
):
    (data_directory / "cache").touch()
    assert [count_fits(stored_name), count_fits(stored_name)] == [1, 1]
    (data_directory / "cache").unlink()
    usage = shutil.disk_usage(data_directory)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert [count_fits(stored_name), count_fits(stored_name)] == [1, 1]


def test_write_entry_over_the_limit_evicts_least_recently_used(tmp_path, list_entries, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_CACHE_BYTES", 250_000)
    (tmp_path / "data").touch()
    source = disk_cache.SourceVersion.from_path(tmp_path / "data")
    for key in "ab":
        disk_cache.write_entry(source, key, bytes(100_000))
    for path in list_entries():
        os.utime(path, (0, 0))
    disk_cache.read_entry(source, "a")
    disk_cache.write_entry(source, "c", bytes(100_000))
    assert [key for key in "abc" if disk_cache.read_entry(source, key)] == ["a", "c"]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_remove_dataset_deletes_its_models_and_later_ones(
    dataset, stored_name, count_fits, data_directory, is_replaced
):
    count_fits(loaded := nantonac.load(stored_name))
    if is_replaced:
        sources.add_dataset(replace(dataset, origin="study"), stored_name, overwrite=True)
    else:
        sources.remove_dataset(stored_name)
    assert not list(data_directory.glob("cache/*"))
    count_fits(loaded, seed=1)  # As a fit that was running during the removal.
    assert not list(data_directory.glob("cache/*"))


def test_load_use_cache_parses_each_version_and_option_once(
    dataset, tmp_path, list_entries, monkeypatch
):
    calls, read_files = [], caching.read_files
    monkeypatch.setattr(caching, "read_files", lambda *args: calls.append(1) or read_files(*args))
    write_answers(dataset, path := tmp_path / "answers.csv")
    first, second = (nantonac.load(path, use_cache=True) for _ in range(2))
    assert len(calls) == 1
    for name in ("fingerprint", "source", "notes", "respondents", "source_version"):
        assert getattr(second, name) == getattr(first, name)
    assert (
        nantonac.load(path, use_cache=True, missing="ranked-below").fingerprint != first.fingerprint
    )
    path.write_bytes(path.read_bytes().replace(b"p1,", b"other,"))
    assert "other" in nantonac.load(path, use_cache=True).respondents
    assert len(list_entries()) == 1
    path.unlink()
    disk_cache.prune_cache()
    assert not list_entries()


def test_fit_in_memory_data_or_external_method_stores_nothing(dataset, stored_name, list_entries):
    class ExternalMethod(PopularMethod):
        id = "external"

    nantonac.fit(dataset, "popular", seed=7001)
    get_model(nantonac.load(stored_name), ExternalMethod(), seed=0)
    assert not list_entries()


def test_fit_study_its_copy_or_any_export_stores_nothing(
    studies, create_open_study, create_session, answer_steps, tmp_path, count_fits, list_entries
):
    code = create_open_study(load_preset("kamishima2003"))
    for _ in range(3):
        answer_steps(create_session(code))
    datasets = [nantonac.load(f"study:{code}", use_cache=True)]
    for name in ("long", "wide", "xlsx", "sushi", "all", "preflib"):
        file = formats.export_responses(studies.load_responses(code), name)
        file.write(path := tmp_path / file.filename)
        sheets = [q.id for q in datasets[0].questions] if name == "preflib" else [None]
        datasets += [nantonac.load(path, use_cache=True, sheet=sheet) for sheet in sheets]
    for dataset in datasets:
        count_fits(dataset, "popular")
        count_fits(sources.add_dataset(dataset, f"copy-{id(dataset)}"), "popular")
    assert not list_entries()


@pytest.mark.parametrize("export_format", ["long", "wide", "all"])
def test_fit_export_keyed_by_panel_id_stores_nothing(
    export_format,
    studies,
    create_open_study,
    create_session,
    answer_steps,
    tmp_path,
    count_fits,
    list_entries,
):
    code = create_open_study(load_preset("kamishima2003"))
    for _ in range(3):
        answer_steps(create_session(code))
    responses = studies.load_responses(code)
    responses.respondents["panel_id"] = ["ann", "bo", "cy"]
    file = formats.export_responses(responses, export_format, panel_ids=True)
    file.write(path := tmp_path / file.filename)
    dataset = nantonac.load(path, use_cache=True, respondent_column="panel_id")
    assert dataset.is_study_export
    count_fits(dataset, "popular")
    count_fits(sources.add_dataset(dataset, "copy"), "popular")
    assert not list_entries()
