"""Translate text for visitors, respondents and students, with the gettext catalogues in locale/.

Messages have `str.format` placeholders. The language is a context variable, which a page or a
request sets with `use_language`. Commands and the Python API stay in English.
"""

import gettext
import io
import os
import string
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

lazy import babel
lazy from babel import lists, numbers
lazy from babel.messages import mofile, pofile

SOURCE_LANGUAGE = "en"
LOCALE_DIRECTORY = Path(
    os.environ.get("NANTONAC_LOCALE_DIRECTORY") or Path(__file__).parents[1] / "locale"
)

_language = ContextVar("language", default=SOURCE_LANGUAGE)


def _(message: str, /, **values: object) -> str:
    """Translate `message`. With `values`, also fill its placeholders."""
    text = message and _load_translations(get_language()).gettext(message)
    return _LocalFormatter().format(text, **values) if values else text


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Translate the form that `count` requires. `count` also fills the placeholder {count}."""
    text = _load_translations(get_language()).ngettext(singular, plural, count)
    return _LocalFormatter().format(text, count=count, **values)


def N_(message: str) -> str:
    """Mark a constant for extraction. Pass it to `_` where it is displayed."""
    return message


def localize_number(text: str) -> str:
    """Replace the English separators in a formatted number with those of the current language."""
    language = get_language()
    return text if language == SOURCE_LANGUAGE else text.translate(_get_separators(language))


def format_names(names: Iterable[str]) -> str:
    """Translate and quote each of `names`, and join them with the current language's "and"."""
    quoted = [_("“{name}”", name=_(name)) for name in names]
    return lists.format_list(quoted, locale=get_language().replace("-", "_"))


def get_language() -> str:
    return _language.get()


@contextmanager
def use_language(tag: str) -> Iterator[None]:
    """Translate into the language of `tag`, such as "de-CH", or else into English."""
    token = _language.set(negotiate_language([tag]))
    try:
        yield
    finally:
        _language.reset(token)


def negotiate_language(preferred_tags: Iterable[str]) -> str:
    """Return the first available language. A tag may have a weight, as in Accept-Language."""
    for raw_tag in preferred_tags:
        tag = raw_tag.partition(";")[0].strip().lower()
        for language in list_languages():
            if f"{tag}-".startswith(f"{language.lower()}-"):
                return language
    return SOURCE_LANGUAGE


@cache
def list_languages() -> tuple[str, ...]:
    """Return the available language tags. A regional tag precedes its base language."""
    tags = [path.stem for path in LOCALE_DIRECTORY.glob("*.po")]
    return tuple(sorted([SOURCE_LANGUAGE, *tags], key=lambda tag: (-len(tag), tag)))


@cache
def get_language_name(language: str) -> str:
    """Return the name of `language` in that language."""
    return babel.Locale.parse(language, sep="-").display_name or language


class _LocalFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        text = format(value, format_spec)
        return localize_number(text) if isinstance(value, Real) else text


@cache
def _get_separators(language: str) -> dict[int, str]:
    locale = babel.Locale.parse(language, sep="-")
    return {
        ord(","): numbers.get_group_symbol(locale),
        ord("."): numbers.get_decimal_symbol(locale),
    }


@cache
def _load_translations(language: str) -> gettext.NullTranslations:
    if language == SOURCE_LANGUAGE:
        return gettext.NullTranslations()
    compiled = io.BytesIO()
    with (LOCALE_DIRECTORY / f"{language}.po").open("rb") as file:
        mofile.write_mo(compiled, pofile.read_po(file))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
