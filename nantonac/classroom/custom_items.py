"""A room's own items: read them, and choose how many each student sorts."""

import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from nantonac.core.errors import NantonacError
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.text import format_quoted_list, normalize_header, normalize_text
from nantonac.core.translation import SOURCE_LANGUAGE
from nantonac.survey import limits
from nantonac.survey.definition.custom_items import is_table, parse_item_lines
from nantonac.survey.definition.parsing import build_quick_study, validate_study
from nantonac.survey.definition.study import Study

MIN_ITEM_COUNT = 6  # Four to answer, which the class evaluation halves, and two left to recommend.
ITEMS_PER_STUDENT = 10
MAX_ITEMS_PER_STUDENT = 15

_COMPLETION_RATE = 0.8  # The share of a class that is assumed to finish before the reveal.


def build_custom_study(
    title: str,
    items: Any,
    files: Mapping[str, bytes] | None = None,
    language: str = SOURCE_LANGUAGE,
) -> Study:
    """Build a study on `items`, in any form that `parse_study` accepts."""
    study = build_quick_study(title, items, files, language=language)
    if not MIN_ITEM_COUNT <= len(study.catalogue) <= limits.MAX_ROOM_ITEMS:
        raise NantonacError(
            f"A room takes {MIN_ITEM_COUNT} to {limits.MAX_ROOM_ITEMS} items, and there are "
            f"{len(study.catalogue):,}."
        )
    return study


def collect_items(lines: str, files: Mapping[str, bytes]) -> str | list[dict[str, Any]]:
    """Return the name of the table in `files`, or else `lines` with the pictures named after them.

    Without `lines`, each picture is an item.
    """
    tables = list(filter(is_table, files))
    if len(tables) + bool(lines.strip()) > 1:
        raise NantonacError("Either write the items or upload one table of them.")
    if tables:
        return tables[0]
    if not lines.strip():
        return [{"name": PurePath(name).stem, "picture": name} for name in files]
    items = parse_item_lines(lines)
    items_by_name = {normalize_header(item["name"]): item for item in items}
    for name in files:
        item = items_by_name.get(normalize_header(normalize_text(PurePath(name).stem)))
        if item is None or "picture" in item:
            raise NantonacError(
                f"The picture {format_quoted_list([name])} matches no item that lacks one. "
                "Name each picture's file after its item."
            )
        item["picture"] = name
    return items


def choose_draw(item_count: int, class_size: int) -> tuple[int, int]:
    """Return how many items each student sorts, and how many of the items the room uses.

    Each item in use gets `MIN_GROUP_SIZE` orders. If two items remain to be recommended, it also
    gets that many from each half of a class that is large enough for two groups.
    """
    finished_count = max(int(class_size * _COMPLETION_RATE), MIN_GROUP_SIZE)
    order_count = MIN_GROUP_SIZE * item_count
    draws = [min(ITEMS_PER_STUDENT, item_count * 2 // 3), math.ceil(order_count / finished_count)]
    if class_size >= 2 * MIN_GROUP_SIZE:
        draws.append(min(math.ceil(2 * order_count / class_size), item_count - 2))
    draw = min(max(draws), MAX_ITEMS_PER_STUDENT)
    return draw, min(item_count, finished_count * draw // MIN_GROUP_SIZE)


def fit_to_class(study: Study, class_size: int) -> Study:
    """Return `study` with a balanced set for `class_size` students. Sushi studies are unchanged."""
    if study.catalogue_name == "sushi":
        return study
    draw, pool_size = choose_draw(len(study.catalogue), class_size)
    item_ids = [item.id for item in study.catalogue]
    item_set = {
        "items": item_ids[:pool_size] if pool_size < len(item_ids) else [],
        "draw": draw if draw < pool_size else None,
        "design": "balanced",
    }
    return validate_study(study.to_dict() | {"sets": dict.fromkeys(study.sets, item_set)})
