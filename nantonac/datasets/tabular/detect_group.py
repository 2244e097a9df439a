"""Detect the question that one group of related columns holds."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.messages import Parameter
from nantonac.core.text import quote_text
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import MAX_WORD_COUNT, Column
from nantonac.datasets.tabular.detect_positions import detect_positions
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.grouping import Group
from nantonac.datasets.tabular.numeric_columns import get_matrix, has_rating_scale
from nantonac.datasets.tabular.scales import detect_scale
from nantonac.datasets.tabular.schema import QuestionSchema


def detect_group(detection: Detection, group: Group) -> Candidate | None:
    labels = dict(zip(group.columns, group.labels, strict=True))
    filled = [index for index in group.columns if detection[index].vocabulary]
    if len(filled) < 2 and not (filled and all(map(keywords.parse_position, group.labels))):
        return None
    is_numeric = 2 * sum(detection[index].is_numeric for index in filled) >= len(filled)
    question = QuestionSchema("wide", (), group.title, blank=detection.blank)
    candidate = Candidate(question, is_certain=group.is_marked)
    is_checkbox = all(len(detection[index].vocabulary) == 1 for index in filled)
    names, _, levels = zip(*(label.rpartition(" - ") for label in group.labels), strict=True)
    scale = list(dict.fromkeys(levels))
    if (
        is_checkbox
        and min(len(set(names)), len(scale)) > 1
        and list(levels) == scale * len(set(names))
    ):
        filled = group.columns  # A grid with a column per checkbox: "Tea - Good", "Tea - Bad".
        candidate.question = replace(question, items=names, column_values=levels)
    elif detection.reading.layout != "wide" and detect_positions(
        detection, group, candidate, is_numeric
    ):
        return candidate
    else:
        is_partial = len({detection[index].filled_count for index in filled}) > 1
        is_question = not group.title or keywords.ORDER_WORDING.search(group.title)
        if is_checkbox and is_partial and not is_question and len(detection.view.rows) > 2:
            return None
        write_ins = [i for i in filled if keywords.WRITE_IN.fullmatch(labels[i])]
        if is_numeric:
            filled = [i for i in filled if detection[i].is_numeric or i not in write_ins]
            filled = [i for i in filled if not np.isnan(detection[i].numbers).all()]
        else:
            filled = [index for index in filled if index not in write_ins]
            if not _has_word_scale(detection, filled):
                return None
        items = tuple("" if index in write_ins else labels[index] for index in filled)
        if sum(map(bool, items)) < 2:
            return None
        _query_duplicates(detection, candidate, filled, items)
        is_default = items == tuple(detection.labels[index] for index in filled)
        candidate.question = replace(question, items=() if is_default else items)
    candidate.question = replace(candidate.question, columns=detection.get_names(filled))

    def get_answers() -> tuple[Ints, Floats]:
        numbers = get_matrix(detection, filled, max(300, 5_000_000 // len(filled)))
        if candidate.question.column_values:
            is_ticked = [~detection[i].is_blank[detection[i].codes[: len(numbers)]] for i in filled]
            by_level = Column.from_texts(levels).numbers
            numbers = np.where(np.column_stack(is_ticked), by_level, np.nan)
        return np.nonzero(~np.isnan(numbers))[0], numbers[~np.isnan(numbers)]

    detect_scale(detection, candidate, filled, get_answers, len(group.columns))
    _detect_display_column(detection, group, candidate)
    _assess_candidate(detection, group, candidate, filled, is_numeric)
    return candidate


def _assess_candidate(
    detection: Detection, group: Group, candidate: Candidate, filled: list[int], is_numeric: bool
) -> None:
    """Set whether the question is certain, and whether it is a side question."""
    question = candidate.question
    if question.kind == "orders" or question.words:
        candidate.is_certain |= bool(question.words) or (
            not candidate.ambiguities and len(filled) > 2
        )
    elif group.title and not keywords.has_preference_wording(group.title):
        # A pair of numbers, such as adults and children; checkboxes as 0 and 1; or yes and no.
        texts = detection.get_vocabulary(filled)
        numbers = np.concatenate([detection[index].numbers for index in filled])
        is_binary = (
            np.isin(numbers[~np.isnan(numbers)], (0, 1)).all() if is_numeric else len(texts) < 3
        )
        candidate.is_side_question = bool(is_binary or (is_numeric and len(filled) < 3))
    if (
        is_numeric
        and question.kind == "ratings"
        and not (question.column_values or question.words or candidate.ambiguities)
    ):
        is_exported = detection.has_two_heading_rows or any(
            t.endswith("]") for t in detection.labels
        )
        is_bounded = max(np.nanmax(np.abs(detection[i].numbers)) for i in filled) <= 100
        candidate.is_certain &= (
            bool(is_bounded) if is_exported else has_rating_scale(detection, filled, True)
        )


def _detect_display_column(detection: Detection, group: Group, candidate: Candidate) -> None:
    """A Qualtrics MaxDiff task marks two of the displayed items, in a coding that varies."""
    stem = detection.view.headings[group.columns[0]].code.rpartition("_")[0]
    names = list(filter(detection.view.has_column, (f"DO-Q-{stem}", f"{stem}_DO") if stem else ()))
    if names and detection.get_vocabulary(group.columns) == {"1", "2"}:
        candidate.question = replace(
            candidate.question,
            columns=detection.get_names(group.columns),
            items=tuple(group.labels),
            display_column=names[0],
        )
        if candidate.question.kind == "orders" and not detection.reading.best:
            subject = f"{detection.view.source}, {quote_text(group.title)}: the best item"
            candidate.add_choice(subject, "best", low="be coded 1", high="2")


def _has_word_scale(detection: Detection, indices: list[int]) -> bool:
    vocabularies = [detection[index].vocabulary for index in indices]
    words = set().union(*vocabularies)
    is_shared = 1 < len(words) <= MAX_WORD_COUNT and sum(map(len, vocabularies)) > len(words)
    return is_shared or not words.isdisjoint(map(str.casefold, detection.reading.words or ()))


def _query_duplicates(
    detection: Detection, candidate: Candidate, indices: list[int], items: tuple[str, ...]
) -> None:
    if detection.reading.items_in == "rows" and min(Counter(items).values()) > 1:
        detection.has_replicates = True
        return
    keys = [item.casefold() for item in items]
    if key := next((key for key, count in Counter(keys).items() if key and count > 1), None):
        first, second, *_ = detection.get_names(
            [i for i, k in zip(indices, keys, strict=True) if k == key]
        )
        candidate.add_ambiguity(
            t"{detection.view.source}: columns {first} and {second} are both called "
            t"{quote_text(items[keys.index(key)])}. Rename one, choose the items with "
            t"{Parameter('columns')} or, if each column is a respondent, give "
            t"{Parameter('items_in', 'rows')}.",
            "items_in",
            ["rows"],
        )
