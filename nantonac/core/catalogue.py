"""Items, and their lookup by id or name."""

import difflib
import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from nantonac.core import limits
from nantonac.core.errors import NantonacError
from nantonac.core.memory import ThreadSafePickleMixin


@dataclass(frozen=True)
class Item:
    id: str
    name: str
    aliases: tuple[str, ...] = ()
    description: str = ""
    picture: str = ""  # A data: URI, so that displaying it needs no request.
    categories: tuple[str, ...] = ()
    weight: float = 1.0  # Relative probability that a new user knows the item.


class Catalogue(ThreadSafePickleMixin):
    """The items of a data set. Arrays refer to an item by its index here."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = tuple(items)
        limits.ITEMS.validate(len(self._items), "The data")
        self._by_id = {item.id: index for index, item in enumerate(self._items)}
        if len(self._by_id) < len(self._items):
            duplicate = next(item for i, item in enumerate(self) if self._by_id[item.id] != i)
            raise NantonacError(f"Two items have the id {duplicate.id!r}. Item ids must be unique.")

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __getitem__(self, index: int) -> Item:
        return self._items[index]

    @cached_property
    def names_digest(self) -> str:
        """A hash of the ids and names. Browsers' saved state is stored under it."""
        text = "\n".join(f"{item.id}\t{item.name}" for item in self)
        return hashlib.sha256(text.encode()).hexdigest()

    def get_index(self, text: str) -> int:
        """Look up an item by id or else by case-insensitive name or alias. -1 if none is unique."""
        return self._by_id[text] if text in self._by_id else self._get_index_by_name(text)

    def match_items(self, other: Catalogue) -> list[int]:
        """Return the index here of each item of `other`, or -1.

        An id matches unless both items have names and they differ: ids may be only row numbers.
        """
        indices = []
        for item in other:
            index = self._by_id.get(item.id, -1)
            if index < 0 or (item.name != item.id and self[index].name not in (item.id, item.name)):
                index = self._get_index_by_name(item.name)
            indices.append(index)
        return indices

    def find_index(self, key: object) -> int:
        """Return `get_index` of `key`, or raise an error that suggests a correction."""
        # A float is spelled as the table reader spells it, so that 1.0 is the id "1".
        text = str(key).removesuffix(".0") if isinstance(key, Real) else str(key).strip()
        if (index := self.get_index(text)) >= 0:
            return index
        if matches := self._by_name.get(_normalize_name(text)):
            ids = ", ".join(self[index].id for index in matches)
            raise NantonacError(f"Several items are named {text!r}. Use one of their ids: {ids}.")
        similar = difflib.get_close_matches(_normalize_name(text), self._by_name, n=1)
        hint = (
            f"Did you mean {self[self._by_name[similar[0]][0]].name!r}?"
            if similar
            else "`nantonac data show SOURCE --items` lists them."
        )
        raise NantonacError(f"There is no item {text!r}. {hint}")

    def find_indices(self, keys: Iterable[object], subject: str) -> list[int]:
        """Look up distinct items. `subject` names the list in the error for a duplicate."""
        indices: dict[int, None] = {}
        for index in map(self.find_index, keys):
            if index in indices:
                raise NantonacError(f"{self[index].name!r} is in {subject} twice. Give it once.")
            indices[index] = None
        return list(indices)

    def merge_items(self, other: Catalogue) -> tuple[Catalogue, list[int]]:
        """Return the union, matched by name, and the index in it of each item of `other`."""
        items, indices = list(self._items), dict[int, None]()
        for item in other:
            same_name = self._by_name.get(_normalize_name(item.name), [])
            matches = [index for index in same_name if index not in indices]
            matches.sort(key=lambda index: self[index].id != item.id)
            indices[matches[0] if matches else len(items)] = None
            if not matches:
                items.append(replace(item, id=f"other:{item.id}"))
        return Catalogue(items), list(indices)

    def _get_index_by_name(self, name: str) -> int:
        matches = self._by_name.get(_normalize_name(name), [])
        if len(matches) > 1:
            matches = [index for index in matches if self[index].name == name]
        return matches[0] if len(matches) == 1 else -1

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, item in enumerate(self._items):
            for name in dict.fromkeys(map(_normalize_name, (item.name, *item.aliases))):
                indices[name].append(index)
        return dict(indices)


class LazyCatalogue(Catalogue):
    """Items with only distinct ids and names. Building `Item`s is deferred, as it is slow."""

    def __init__(self, ids: Sequence[str], names: Sequence[str]) -> None:
        limits.ITEMS.validate(len(ids), "The data")
        self._ids, self._names = tuple(ids), tuple(names)

    def __len__(self) -> int:
        return len(self._ids)

    @cached_property
    def _items(self) -> tuple[Item, ...]:  # type: ignore[override]
        return tuple(map(Item, self._ids, self._names, strict=True))

    @cached_property
    def _by_id(self) -> dict[str, int]:  # type: ignore[override]
        return {item_id: index for index, item_id in enumerate(self._ids)}


def convert_ids(ids: Sequence[str], dtype: str) -> pd.Index[Any]:
    """Return distinct `ids` as `dtype`, or as strings if `dtype` cannot represent them all."""
    texts = pd.Index(list(ids), dtype="str")
    try:
        converted = texts.astype(dtype)
    except ValueError, TypeError, OverflowError:
        return texts
    return converted if converted.is_unique else texts


def _normalize_name(name: str) -> str:
    """Map "Tekka maki", "tekka_maki" and "TEKKAMAKI" to the same key. A number keeps its sign."""
    if re.fullmatch(r"-\d+", name):
        return name
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").replace("-", " ").split())
