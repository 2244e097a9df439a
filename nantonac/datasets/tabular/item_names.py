"""Read items' names, and merge those that differ only in letter case or markup."""

import unicodedata
from collections import defaultdict
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core.errors import NantonacError
from nantonac.core.text import format_quoted_list, normalize_header, quote_text
from nantonac.datasets.tabular.assemble import ParsedQuestion
from nantonac.datasets.tabular.schema import TableSchema
from nantonac.datasets.tabular.text import strip_html
from nantonac.datasets.tabular.view import TableView

_MAX_TYPED_NAMES = 1_000  # More names come from a database, where a near match is no typo.


def read_item_names(view: TableView, schema: TableSchema) -> dict[str, str]:
    """Return the names in a long table's `item_name_column`, by item id."""
    if not (schema.item_column and schema.item_name_column):
        return {}
    ids = view[view.find_column(schema.item_column)]
    names = view[index := view.find_column(schema.item_name_column)]
    rows = np.flatnonzero((ids.codes != ids.empty_code) & (names.codes != names.empty_code))
    id_codes, name_codes = ids.codes[rows], names.codes[rows]
    name_by_id = np.full(len(ids.texts), -1)
    name_by_id[id_codes[::-1]] = name_codes[::-1]
    for entry in np.flatnonzero(name_by_id[id_codes] != name_codes):
        first, other = names.texts[name_by_id[id_codes[entry]]], names.texts[name_codes[entry]]
        if first.casefold() != other.casefold():
            raise NantonacError(
                f"{view.locate_cell(rows[entry], index)}: the item is called {quote_text(other)} "
                f"here and {quote_text(first)} above. Give each item one name."
            )
    pairs = zip(ids.texts, name_by_id.tolist(), strict=True)
    return {text: names.texts[code] for text, code in pairs if code >= 0}


def merge_item_names(questions: list[ParsedQuestion], notes: list[str]) -> list[ParsedQuestion]:
    """Names that differ only in letter case or markup become the first one's item."""
    names = questions[0].items
    if len(questions) > 1:
        names = list(dict.fromkeys(chain.from_iterable(question.items for question in questions)))
    joined = "\0".join(names)
    has_markup = any(character in joined for character in "<&\n")
    cleaned = list(map(strip_html, names)) if has_markup else names
    folded = unicodedata.normalize("NFKC", "\0".join(cleaned) if has_markup else joined).casefold()
    if not has_markup and len(names) > _MAX_TYPED_NAMES and not has_duplicates(folded):
        return questions
    keys = folded.split("\0")
    first_names = dict(zip(keys[::-1], cleaned[::-1], strict=True))
    if merged := [n for key, n in zip(keys, cleaned, strict=True) if first_names[key] != n]:
        notes.append(f"Taken for the same item in another case: {format_quoted_list(merged)}.")
    if merged or has_markup:
        new_names = {name: first_names[key] for name, key in zip(names, keys, strict=True)}
        questions = [q.rename_items([new_names[name] for name in q.items]) for q in questions]
    similar = defaultdict(list)
    for key in dict.fromkeys(keys) if len(keys) <= _MAX_TYPED_NAMES else ():
        similar[normalize_header(key)].append(first_names[key])
    if alike := [name for group in similar.values() if len(group) > 1 for name in group]:
        notes.append(
            f"These names look alike, but are different items: {format_quoted_list(alike)}."
        )
    return questions


def has_duplicates(joined: str) -> bool:
    """Whether a text occurs twice among NUL-separated texts. Faster than a set of strings."""
    texts = pc.split_pattern(pa.array([joined], pa.large_string()), "\0").flatten()
    return bool(pc.count_distinct(texts).as_py() < len(texts))
