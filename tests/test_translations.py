"""Every catalogue has exactly the messages that the code uses, with the same placeholders."""

import re

import pytest

from nantonac.core.translation import (
    LOCALE_DIRECTORY,
    _,
    list_languages,
    negotiate_language,
    use_language,
)
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue, translate_item
from nantonac.locale.__main__ import extract_messages, read_catalogue

LANGUAGES = sorted(set(list_languages()) - {"en"})


def list_forms(message):
    return [message] if isinstance(message, str) else list(message)


def find_markup(text):
    return set(re.findall(r"\{[^{}]*\}|</?\w+[^<>]*>", text))


@pytest.mark.parametrize("language", LANGUAGES)
def test_catalogue_has_no_missing_or_outdated_message(language):
    entries = [entry for entry in read_catalogue(LOCALE_DIRECTORY / f"{language}.po") if entry.id]
    assert {entry.id for entry in entries} == extract_messages(), "Run python -m nantonac.locale"
    assert [e.id for e in entries if e.fuzzy or not all(list_forms(e.string))] == []
    for entry in entries:
        expected = find_markup(list_forms(entry.id)[-1])
        assert find_markup(list_forms(entry.string)[-1]) == expected, entry.id
        assert find_markup(list_forms(entry.string)[0]) <= expected, entry.id


@pytest.mark.parametrize("language", LANGUAGES)
def test_translate_item_sushi_names_stay_distinct(language):
    with use_language(language):
        assert len({translate_item(item).name for item in get_sushi_catalogue()}) == 100


@pytest.mark.parametrize(
    ("header", "expected"),
    [("fr-CH, DE-ch;q=0.9, en;q=0.8", "de"), ("en-GB,ja", "en"), ("jam,../de", "en"), ("", "en")],
)
def test_negotiate_language_returns_first_available(header, expected):
    assert negotiate_language(header.split(",")) == expected


def test_gettext_german_localizes_numbers_but_not_text():
    with use_language("de-AT"):
        assert _("{count:,.1f} {name}", count=5000.5, name="1,5 {x}") == "5.000,5 1,5 {x}"
