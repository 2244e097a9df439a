import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nantonac
from nantonac.core.errors import NantonacError
from nantonac.core.paths import BUNDLED_DATA_DIRECTORY
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.datasets.sushi.panel_fitting import fit_panel
from tests.factories import make_sushi_files, make_zip


@pytest.fixture(scope="module")
def files(panel):
    return make_sushi_files(panel, 30)


def load_zip(files):
    return nantonac.load(SourceFiles.from_bytes("sushi.zip", make_zip(files)))


def test_load_directory_zip_and_inverted_release_give_same_answers(panel, files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("\n", " \r\n") + "\n", newline="")
    expected = panel.to_frame().query("respondent.astype('int') <= 30").reset_index(drop=True)
    inverted = load_zip(make_sushi_files(panel, 30, reverse_scores=True))
    for dataset in (nantonac.load(tmp_path), load_zip(files), inverted):
        assert dataset.to_frame().equals(expected)
    assert "inverted" in inverted.notes[0]


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        (
            "sushi3b.5000.10.order",
            lambda t: t + "0 10 1 1 2 3 4 5 6 7 8 9\n",
            "line 32 has an item twice",
        ),
        ("sushi3a.5000.10.order", lambda t: t + "0 10 10 1 2 3 4 5 6 7 8 9\n", "unknown item"),
        ("sushi3b.5000.10.order", lambda t: t[:-9], "line 31 has a missing"),
        ("sushi3b.5000.10.score", lambda t: "5" + t[t.index(" ") :], "line 1 has a score outside"),
        ("sushi3b.5000.10.score", lambda t: t[t.index("\n") + 1 :], "30, 30 and 29 respondents"),
        ("sushi3b.5000.10.score", lambda t: "", "is damaged"),
    ],
)
def test_load_corrupt_file_error_names_cause(files, name, corrupt, message):
    with pytest.raises(NantonacError, match=message):
        load_zip({**files, name: corrupt(files[name])})


def test_load_missing_file_error_names_file(files):
    with pytest.raises(NantonacError, match=r"lacks sushi3b\.5000\.10\.score"):
        load_zip({name: text for name, text in files.items() if "score" not in name})


@given(st.data())
def test_load_corrupt_zip_gives_same_answers_or_nantonac_error(files, data):
    content = bytearray(make_zip(files))
    offset = data.draw(st.integers(0, len(content) - 1))
    content[offset : offset + data.draw(st.sampled_from([1, 50, 10**6]))] = data.draw(
        st.binary(max_size=1)
    )
    try:
        dataset = nantonac.load(SourceFiles.from_bytes("sushi.zip", bytes(content)))
    except NantonacError:
        return
    assert dataset.fingerprint == load_zip(files).fingerprint


def test_find_index_any_sushi_name_returns_that_item():
    items = get_sushi_catalogue()
    for index, item in enumerate(items):
        assert list(map(items.find_index, (item.id, item.name, *item.aliases))) == [index] * 4


def test_load_both_real_releases_match_published_answers(sushi, real_data):
    assert nantonac.load(real_data / "sushi3-before-2016").fingerprint == sushi.fingerprint
    _, counts = np.unique(sushi.preferences.ratings.value, return_counts=True)
    assert counts.tolist() == [3998, 4585, 11311, 11339, 18767]
    mean_rank = sushi.to_frame().query("question == 'order-a'").groupby("name")["rank"].mean()
    assert (mean_rank.idxmin(), mean_rank.idxmax()) == ("Fatty tuna", "Cucumber roll")


def test_load_real_user_data_matches_published_group_sizes(sushi):
    assert Counter(sushi.get_attribute("Gender").values) == {"male": 2373, "female": 2627}
    east_west = sushi.get_attribute("east_west_childhood")
    assert Counter(east_west.values) == {"east": 3258, "west": 1742}
    assert {attribute.name: attribute.values[2] for attribute in sushi.attributes} == {
        "gender": "female",
        "age_group": "30–39",
        "prefecture_childhood": "Hyogo",
        "region_childhood": "Kinki",
        "east_west_childhood": "west",
        "prefecture_current": "Osaka",
        "region_current": "Kinki",
        "east_west_current": "west",
    }


@pytest.mark.parametrize(
    ("last_line", "message"),
    [("", "not 30 lines of 11"), ("1 2" + " 0" * 9, "line 30 has an unknown code for gender")],
)
def test_load_corrupt_user_data_error_names_cause(files, last_line, message):
    with pytest.raises(NantonacError, match=message):
        load_zip({**files, "sushi3.udata": ("0 " * 11 + "\n") * 29 + last_line})


def test_fit_panel_real_data_matches_bundled_parameters(sushi):
    bundled = json.loads((BUNDLED_DATA_DIRECTORY / "panel.json").read_text())
    fitted = fit_panel(sushi)
    np.testing.assert_allclose([*bundled["items"].values()], [*fitted["items"].values()], atol=0.01)
    np.testing.assert_allclose(bundled["thresholds"], fitted["thresholds"], atol=0.01)


def test_evaluate_panel_matches_real_data(panel, sushi):
    assert nantonac.evaluate(sushi, train=panel, methods="taste-orders")["mean"][0] >= 0.57
    simulated, real = (
        nantonac.evaluate(data, methods=["popular", "scr", "rcr"], users=1025, repeats=5)["mean"]
        for data in (panel, sushi)
    )
    np.testing.assert_allclose(simulated, real, atol=0.05)
