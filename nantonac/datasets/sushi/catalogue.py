"""The catalogue of the 100 sushi in Kamishima's survey."""

import csv
from base64 import b64encode
from dataclasses import replace
from functools import cache, lru_cache

from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.paths import BUNDLED_DATA_DIRECTORY
from nantonac.core.translation import SOURCE_LANGUAGE, _, get_language
from nantonac.datasets.sushi.pictures import draw_sushi


class _SushiCatalogue(Catalogue):
    def __reduce__(self) -> tuple[object, ...]:
        """Unpickle to the process's singleton, which callers compare by identity."""
        return get_sushi_catalogue, ()


@cache
def get_sushi_catalogue() -> Catalogue:
    with (BUNDLED_DATA_DIRECTORY / "sushi.csv").open(encoding="utf-8", newline="") as file:
        return _SushiCatalogue(
            Item(
                id=row["id"],
                name=row["english"],
                aliases=(row["romaji"], row["japanese"]),
                description=row["description"],
                picture="data:image/svg+xml;base64," + b64encode(draw_sushi(row).encode()).decode(),
                categories=(row["family"], row["style"], *filter(None, row["traits"].split(";"))),
                weight=1 + int(row["familiarity"]),
            )
            for row in csv.DictReader(file)
        )


def translate_item(item: Item) -> Item:
    """Return a sushi in the current language. Any other item is a user's text, and is unchanged."""
    if get_language() == SOURCE_LANGUAGE or item not in _get_sushi_items():
        return item
    name = _(item.name)
    aliases = tuple(alias for alias in item.aliases if alias != name)
    return replace(item, name=name, aliases=aliases, description=_(item.description))


def translate_catalogue(items: Catalogue) -> Catalogue:
    """Return `items` with `translate_item` applied to each."""
    language = get_language()
    return items if language == SOURCE_LANGUAGE else _translate_catalogue(items, language)


@lru_cache(maxsize=8)
def _translate_catalogue(items: Catalogue, language: str) -> Catalogue:
    return Catalogue(map(translate_item, items))


@cache
def _get_sushi_items() -> frozenset[Item]:
    return frozenset(get_sushi_catalogue())
