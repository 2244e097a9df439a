"""Detect the layout with a column per position, whose cells name items."""

import math
import re
from dataclasses import replace
from functools import partial

import numpy as np

from nantonac.core.text import format_quoted_list
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.grouping import Group
from nantonac.datasets.tabular.numeric_columns import get_matrix
from nantonac.datasets.tabular.scales import RankEvidence, detect_best

_LAST_NUMBER = re.compile(r"(?<!\d)(\d{1,4})\D{0,3}$")


def detect_positions(
    detection: Detection, group: Group, candidate: Candidate, is_numeric: bool
) -> bool:
    """Return whether each column is a position and, if so, update `candidate`."""
    reading, labels = detection.reading, group.labels
    named = [keywords.parse_position(label) or 0 for label in labels]
    numbered = [int(match[1]) if (match := _LAST_NUMBER.search(text)) else 0 for text in labels]
    sequence = list(range(1, len(labels) + 1))
    positions = named if all(named) else numbered if sorted(numbered) == sequence else None
    if positions is None and is_numeric and (reading.layout != "lists" or group.title):
        return False
    listing, repeating = count_repeating_rows(detection, group.columns)
    if repeating > max(listing / 2, 1):  # Answers on a scale repeat. A list names an item once.
        return False
    is_bare, is_named = all(label.isdecimal() for label in labels), all(named)
    # With numbers below them, "First Best" and "Second Best" may be titles.
    has_superlative = is_numeric and re.search("(?i)best|most", " ".join(labels))
    is_series = keywords.is_position_series(labels) and not has_superlative
    subject = f"{detection.view.source}: {format_quoted_list(labels)}"
    query_layout = partial(candidate.add_choice, subject, "layout")
    if reading.layout == "lists" or (is_named and is_series and not is_numeric):
        pass
    elif is_named and not is_series:
        if is_numeric or repeating or len(labels) < 3:
            query_layout(wide="be items, with an answer for each", lists="positions")
    elif not is_numeric:
        if not _has_item_lists(detection, group, listing, repeating):
            return False
        if not positions:
            if group.title or reading.words:
                return False
            query_layout(wide="be a word scale", lists="list items from best to worst")
        elif not (
            is_bare or group.is_marked or detection.selected
        ) and detection.list_unexplained_columns(group.columns):
            layout = "pairs" if len(labels) == 2 else "best-worst"  # Such as team1 and team2.
            query_layout(lists="list items from best to worst", **{layout: "be compared items"})
    elif not is_named or any(re.search(r"(?i)choice\W*\d", label) for label in labels):
        evidence = RankEvidence.from_matrix(get_matrix(detection, group.columns))
        if not (is_named and evidence.exact < 0.8):
            is_untied = evidence.untied == 1 and (evidence.exact == 1 or listing > 9)
            if not (is_untied and (is_bare or is_named)) or reading.kind == "ratings":
                return False
            query_layout(wide="hold each item's rank", lists="item numbers, best first")
    ordered = [index for _, index in sorted(zip(positions or sequence, group.columns, strict=True))]
    candidate.is_certain = True
    candidate.question = replace(
        candidate.question,
        layout="positions",
        columns=detection.get_names(ordered),
        best=reading.best or detect_best([group.title]),
        missing="not-shown" if labels[-1] == "9999th" else "ranked-below",
    )
    return True


def _has_item_lists(detection: Detection, group: Group, listing: int, repeating: int) -> bool:
    """Whether each row lists distinct items, given the result of `count_repeating_rows`."""
    item_count = len(detection.get_vocabulary(group.columns))
    sizes = [len(detection[index].vocabulary) for index in group.columns]
    is_checkbox = max(sizes) <= 1 and listing > 2
    is_disjoint = sum(sizes) < 1.2 * item_count and listing > 9  # Positions share their items.
    if is_checkbox or is_disjoint:
        return False
    if all(label.isdecimal() for label in group.labels):
        return listing > 0 and repeating <= listing / 10
    chance = math.prod(max(0, 1 - count / item_count) for count in range(len(group.labels)))
    return not repeating and chance > 0 and chance**listing < 0.001


def count_repeating_rows(detection: Detection, indices: list[int]) -> tuple[int, int]:
    """Among the first rows, count those with several answers and those with one text twice."""
    columns = [detection[index] for index in indices]
    texts = [np.where(c.is_blank, "", np.array(c.texts, object))[c.codes[:500]] for c in columns]
    rows = [list(filter(None, row)) for row in zip(*texts, strict=True)]
    return sum(len(row) > 1 for row in rows), sum(len(set(row)) < len(row) for row in rows)
