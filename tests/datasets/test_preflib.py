from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from preflibtools.instances import CategoricalInstance, OrdinalInstance, sanity

from nantonac import load
from nantonac.core.errors import NantonacError
from nantonac.datasets.export import write_answers
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.preflib import is_preflib, read_preflib, serialize_preflib
from nantonac.datasets.reading import AmbiguousInputError, Reading
from tests.datasets.tabular.helpers import corrupt_bytes, format_notes, list_answers, read_csv
from tests.factories import make_two_cluster_dataset, make_zip

NAMES = "# ALTERNATIVE NAME 1: Tea\n# ALTERNATIVE NAME 2: Café: hot\n# ALTERNATIVE NAME 3: Juice\n"
CURRENT = f"# TITLE: Drinks\n# NUMBER VOTERS: 4\n{NAMES}2: 3,1,2\n1: 2, {{1, 3}}\n1: 3\n"
LEGACY = "3\n1,Tea \n2,Café: hot \n3,Juice \n4,4,3\n2,3,1,2\n1,2,{1,3}\n1,3\n"
CATEGORIES = "# CATEGORY NAME 1: Yes\n# CATEGORY NAME 2: Maybe\n# CATEGORY NAME 3: No\n"
CAT = f"{CATEGORIES}{NAMES}1: {{}},3,{{1,2}}\n1: 2,{{}},{{}}\n"


def parse_text(text, name="poll.toi", **options):
    return read_preflib(name, text.encode(), Reading(**options))


def count_ballots(dataset):
    """Count the respondents who gave each sequence of tied groups, best first."""
    question = dataset.questions[0]
    frame = dataset.to_frame()
    frame["key"] = frame["rank"] if question.kind == "order" else -frame["rating"]
    ballots_by_user = {}
    for user, item, key in frame[["respondent", "item", "key"]].itertuples(index=False):
        ballots_by_user.setdefault(user, {}).setdefault(key, set()).add(int(item))
    return Counter(
        tuple(frozenset(groups[key]) for key in sorted(groups))
        for groups in ballots_by_user.values()
    )


def read_with_preflibtools(path):
    instance = (CategoricalInstance if path.suffix == ".cat" else OrdinalInstance)(str(path))
    counts = Counter()
    for ballot, count in instance.multiplicity.items():
        if any(ballot):
            counts[tuple(frozenset(group) for group in ballot if group)] += count
    return counts, {str(key): name.strip() for key, name in instance.alternatives_name.items()}


def test_is_preflib_known_extension_is_detected():
    assert [is_preflib(name) for name in ("a.soc", "A.CAT", "soc.csv")] == [True, True, False]


@pytest.mark.parametrize("text", [CURRENT, LEGACY, CURRENT.replace("\n", "\r\n")])
def test_read_preflib_current_and_legacy_orders_match(text):
    dataset = parse_text(text)
    assert list_answers(dataset) == [
        *[{"Juice": 1, "Tea": 2, "Café: hot": 3}] * 2,
        {"Café: hot": 1, "Tea": 2.5, "Juice": 2.5},
        {"Juice": 1},
    ]
    assert [item.id for item in dataset.items] == ["1", "2", "3"]
    assert "counts as not shown" in format_notes(dataset)
    assert parse_text(text, missing="ranked-below").questions[0].missing == "ranked-below"


def test_read_preflib_categories_become_descending_ratings():
    dataset = parse_text(CAT, "poll.cat")
    assert list_answers(dataset) == [{"Juice": 2, "Tea": 1, "Café: hot": 1}, {"Café: hot": 3}]
    assert dataset.questions[0].scale == (1, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMES + "1: 1,4", "line 4: alternative 4 is not in the header"),
        (NAMES + "1: 1,{2,1}", "line 4: alternative 1 appears twice"),
        (NAMES + "1: 1,{2,3", "line 4: .* is not a ballot"),
        (NAMES, "no votes"),
        (CURRENT.removesuffix("1: 3\n"), "truncated"),
        ("3\n1,Tea\n", "line 3"),
        (NAMES + "# ALTERNATIVE NAME 2: Milk\n1: 1", "line 4: alternative 2 has a name already"),
        (f"# DATA TYPE: soc\n{NAMES}1: 3,1,2\n1: 2,1", "line 6: this order omits alternatives"),
        (f"# DATA TYPE: cat\n# NUMBER CATEGORIES: 2\n{NAMES}1: 1,2,3", "only 2 categories"),
    ],
)
def test_read_preflib_invalid_file_error_names_cause(text, message):
    with pytest.raises(NantonacError, match=message):
        parse_text(text)


def test_read_preflib_excessive_voter_count_raises():
    with pytest.raises(NantonacError, match="9,000,000,000 respondents"):
        parse_text(NAMES + "9000000000: 1,2,3")
    more_names = "".join(f"# ALTERNATIVE NAME {n}: {n}\n" for n in (4, 5, 6))
    with pytest.raises(NantonacError, match="12,000,000 answers, and the limit for a file of"):
        parse_text(NAMES + more_names + "2000000: 1,2,3,4,5,6")


@pytest.mark.parametrize(
    ("rows", "data_type"),
    [
        ("rank\na,A,2\na,B,3\na,C,1", "soc"),
        ("rank\na,A,2\na,B,1\nb,C,1", "soi"),
        ("rank\na,A,2\na,B,2\na,C,1", "toc"),
        ("rank\na,A,1\na,B,1\nb,C,1", "toi"),
        ("rating\na,A,5\na,B,5\nb,C,0.5", "cat"),
    ],
)
def test_serialize_preflib_uses_strictest_type_and_matches_preflibtools(tmp_path, rows, data_type):
    dataset = read_csv("user,item," + rows)
    text, actual_type = serialize_preflib(dataset, dataset.questions[0])
    assert actual_type == data_type
    assert f"# DATA TYPE: {data_type}\n" in text
    path = tmp_path / f"poll.{data_type}"
    path.write_text(text, encoding="utf-8")
    restored = parse_text(text, path.name)
    assert list_answers(restored) == list_answers(dataset)
    assert read_with_preflibtools(path) == (count_ballots(restored), {"1": "A", "2": "B", "3": "C"})
    instance = (CategoricalInstance if data_type == "cat" else OrdinalInstance)(str(path))
    checks = (sanity.metadata, sanity.categories if data_type == "cat" else sanity.orders)
    assert [check(instance) for check in checks] == [[], []]


def test_write_answers_wrong_extension_returns_note(tmp_path):
    dataset = parse_text(CURRENT)
    assert write_answers(dataset, tmp_path / "mine.toi") == []
    assert (tmp_path / "mine.toi").read_text("utf-8").startswith("# FILE NAME: mine.toi\n")
    assert "Rename it to mine.toi" in write_answers(dataset, tmp_path / "mine.soi")[0]


def test_serialize_preflib_simulated_flag_round_trips():
    for simulated in (False, True):
        dataset = replace(make_two_cluster_dataset(user_count=9), simulated=simulated)
        assert (
            parse_text(serialize_preflib(dataset, dataset.questions[0])[0]).simulated == simulated
        )


def test_read_preflib_categories_follow_numbers_and_declared_count():
    header = "# CATEGORY NAME 2: 1\n# CATEGORY NAME 1: 5\n"
    assert list_answers(parse_text(f"{header}{NAMES}1: 3,1", "a.cat")) == [{"Juice": 5, "Tea": 1}]
    unnamed = parse_text(f"# NUMBER CATEGORIES: 4\n{NAMES}1: 3,1", "a.cat")
    assert list_answers(unnamed) == [{"Juice": 4, "Tea": 3}]


def test_read_preflib_empty_and_zero_count_ballots_are_skipped():
    dataset = parse_text(f"{NAMES}1: 2,1\n2:\n0: 1,2\n2: 3,1")
    assert dataset.respondents == ("1", "4", "5")
    assert list_answers(dataset) == [{"Café: hot": 1, "Tea": 2}, *[{"Juice": 1, "Tea": 2}] * 2]


def test_load_unknown_extension_detects_header():
    renamed = SourceFiles.from_bytes("poll.toi.txt", CURRENT.encode())
    assert list_answers(load(renamed)) == list_answers(parse_text(CURRENT))
    graph = f"# DATA TYPE: wmd\n{NAMES}1,2,1.0\n1,3,1.0"
    with pytest.raises(NantonacError, match="matching graph"):
        load(SourceFiles.from_bytes("kidney.wmd", graph.encode()))


def test_load_zip_of_several_files_requires_sheet():
    members = {"drinks.toi": CURRENT, "votes.cat": CAT, "info.txt": "", "metadata.csv": "a,b"}
    files = SourceFiles.from_bytes("polls.zip", make_zip(members, ""))
    with pytest.raises(AmbiguousInputError, match="no respondent ids") as raised:
        load(files)
    assert (raised.value.option, raised.value.choices) == ("sheet", ("drinks.toi", "votes.cat"))
    assert list_answers(load(files, sheet="Votes")) == list_answers(parse_text(CAT, "votes.cat"))
    with pytest.raises(AmbiguousInputError, match="export it as long"):
        load(SourceFiles.from_bytes("study.zip", make_zip(members | {"codebook.txt": ""}, "")))


def test_serialize_preflib_ranked_below_items_tie_last():
    dataset = parse_text(CURRENT, missing="ranked-below")
    assert serialize_preflib(dataset, dataset.get_question("Drinks"))[0].endswith("1: 3,{1,2}\n")


def test_read_preflib_real_files_match_preflibtools(real_data):
    directory = real_data / "preflib"
    paths = [
        p for p in directory.iterdir() if is_preflib(p.name) and p.name != "00057-00000001.cat"
    ]
    assert paths
    for path in [*paths, *(directory / "old-format").iterdir()]:
        dataset = read_preflib(path.name, path.read_bytes(), Reading())
        names = {item.id: item.name for item in dataset.items}
        assert (count_ballots(dataset), names) == read_with_preflibtools(directory / path.name), (
            path
        )
    with pytest.raises(NantonacError, match="4,633,114 respondents"):
        read_preflib("big.cat", (directory / "00057-00000001.cat").read_bytes(), Reading())


@settings(max_examples=200)
@given(corrupt_bytes([CURRENT.encode(), LEGACY.encode(), CAT.encode()]))
def test_read_preflib_corrupt_bytes_raise_only_nantonac_error(content):
    for name in ("poll.toi", "poll.cat"):
        with suppress(NantonacError):
            assert read_preflib(name, content, Reading()).answer_count > 0
