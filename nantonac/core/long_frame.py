"""A data set as a long table, with one row per answer, and that table's column names."""

import numpy as np
import pandas as pd

from nantonac.core.catalogue import convert_ids
lazy from nantonac.core.dataset import Dataset, Question

FRAME_METADATA_KEY = "nantonac"  # In the `attrs` of `Dataset.to_frame`.
# The columns of exported long tables that hold no attribute.
RESERVED_COLUMNS = frozenset(
    {"respondent", "question", "item", "name", "rank", "rating"}
    | {"role", "missing", "source", "shown_at_position", "panel_id"}
)
_ATTRIBUTE_PREFIX = "attribute:"


def format_attribute_column(name: str) -> str:
    folded = name.casefold()
    is_ambiguous = folded in RESERVED_COLUMNS or folded.startswith(_ATTRIBUTE_PREFIX)
    return _ATTRIBUTE_PREFIX * is_ambiguous + name


def parse_attribute_column(heading: str) -> str | None:
    """Invert `format_attribute_column`. Return None for a reserved column."""
    return None if heading in RESERVED_COLUMNS else heading.removeprefix(_ATTRIBUTE_PREFIX)


def build_long_frame(dataset: Dataset) -> pd.DataFrame:
    """See `Dataset.to_frame`."""
    respondents = convert_ids(dataset.respondents, dataset.respondent_dtype)
    ids = convert_ids([item.id for item in dataset.items], dataset.item_dtype)
    names = pd.Index([item.name for item in dataset.items], dtype="str")
    attributes = {a.column: pd.Index(a.values, dtype="str") for a in dataset.attributes}
    frames = []
    for question in dataset.questions:
        rows, is_order = question.answers, question.kind == "order"
        entries = np.lexsort((rows.value, rows.row)) if is_order else slice(None)
        columns = {
            "respondent": respondents[rows.row[entries]],
            "question": question.id,
            "item": ids[rows.item[entries]],
            "name": names[rows.item[entries]],
            "rank": rows.value[entries] if is_order else np.nan,
            "rating": np.nan if is_order else rows.value,
            **{name: values[rows.row[entries]] for name, values in attributes.items()},
        }
        frames.append(pd.DataFrame(columns))
    frame = pd.concat(frames, ignore_index=True)
    orders = [question for question in dataset.questions if question.kind == "order"]
    frame.attrs[FRAME_METADATA_KEY] = {
        "roles": {question.id: question.role for question in dataset.questions},
        "missing": {order.id: order.missing for order in orders},
        "unranked": [row for order in orders for row in _list_unranked_items(dataset, order)],
        "simulated": dataset.simulated,
    }
    return frame


def _list_unranked_items(dataset: Dataset, question: Question) -> list[dict[str, str]]:
    """Return a row per item that every respondent ranked last by omitting it."""
    if question.missing == "not-shown":
        return []
    rank_counts = np.bincount(question.answers.item, minlength=len(dataset.items))
    return [
        {
            "question": question.id,
            "item": dataset.items[index].id,
            "name": dataset.items[index].name,
        }
        for index in question.offered or range(len(dataset.items))
        if not rank_counts[index]
    ]
