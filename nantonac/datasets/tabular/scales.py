"""Detect whether a question's values are ranks or ratings, and which end is best."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nantonac.core.arrays import Bools, Floats, Ints, compute_mid_ranks
from nantonac.core.messages import Parameter
from nantonac.core.text import format_quoted_list, quote_text
from nantonac.datasets.reading import CHOICES, AnswerKind, BestEnd
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import MAX_WORD_COUNT, Column, parse_number
from nantonac.datasets.tabular.detection import MIN_TIMESTAMP, Candidate, Detection

MISSING_CODES = (-999, -99, -77, -9, 99, 999)  # As statistics programs and survey tools write them.
MAJORITY = 0.8  # A few respondents make mistakes, such as giving one rank twice.
_SAMPLE_SIZE = 50_000
_MIN_ANSWER_COUNT = 20  # Enough to show where a scale ends.
_P_RANKS, _P_NO_TIES = 0.01, 0.001  # The chance at which ratings are ruled out.


@dataclass(frozen=True)
class RankEvidence:
    """The shares of respondents, among those with several answers, whose values look like ranks."""

    respondent_count: int = 0
    exact: float = 0.0  # 1, 2, 3…, or with ties 1, 2.5, 2.5, 4 or 1, 2, 2, 4.
    untied: float = 0.0  # Distinct integers from 1, possibly with gaps.
    is_significant: bool = False  # Whether random ratings would be unlikely to look so.

    @classmethod
    def from_matrix(cls, numbers: Floats) -> RankEvidence:
        is_answer = ~np.isnan(numbers)
        return cls.from_answers(np.nonzero(is_answer)[0], numbers[is_answer])

    @classmethod
    def from_answers(cls, row: Ints, value: Floats) -> RankEvidence:
        if len(value) > _SAMPLE_SIZE:
            is_sampled = row <= np.partition(row, _SAMPLE_SIZE)[_SAMPLE_SIZE]
            row, value = row[is_sampled], value[is_sampled]
        lengths = np.bincount(row)
        if not (has_several := lengths > 1).any():
            return cls()

        def test_rows(condition: Bools) -> Bools:
            return np.asarray(np.bincount(row, ~condition) == 0)[has_several]

        mid = compute_mid_ranks(value, row)
        keys = row * float(len(value)) + mid
        _, tie, tie_sizes = np.unique(keys, return_inverse=True, return_counts=True)
        lowest = mid - (tie_sizes[tie] - 1) / 2
        is_varied = ~test_rows(2 * mid - 1 == lengths[row])
        exact = (test_rows(value == lowest) | test_rows(value == mid)) & is_varied
        untied = test_rows((lowest == mid) & (value >= 1) & (value % 1 == 0))
        # Of the ways to give k ratings on a scale of `points`, k! are the ranks 1 to k.
        points, k = max(5, float(value.max())), np.arange(1, lengths.max() + 1)
        log_ranks, log_no_ties = (
            np.cumsum(np.log(np.clip(options, 1, points) / points))[lengths[has_several] - 1]
            for options in (k, points - k + 1)
        )
        is_significant = log_ranks[exact].sum() < np.log(_P_RANKS) or (
            untied.all() and log_no_ties.sum() < np.log(_P_NO_TIES)
        )
        return cls(len(exact), float(exact.mean()), float(untied.mean()), bool(is_significant))


def detect_best(texts: list[str]) -> BestEnd | None:
    """Find the direction in a title ("1 = least favourite") or a label ("1 - Best")."""
    is_high = any(map(keywords.HIGH_IS_BEST.search, texts))
    is_low = any(map(keywords.LOW_IS_BEST.search, texts))
    return None if is_high == is_low else "high" if is_high else "low"


def detect_scale(
    detection: Detection,
    candidate: Candidate,
    indices: list[int],
    get_answers: Callable[[], tuple[Ints, Floats]],
    item_count: int,
    rows: Ints | slice = slice(None),
) -> None:
    """Set the question's kind, best and words, from the options, else headings, else values.

    `get_answers` returns each answer's respondent and value, and is called only if needed.
    """
    reading, question = detection.reading, candidate.question
    columns = [detection[index] for index in indices]
    location = detection.view.source + f", {quote_text(question.name)}" * bool(question.name)
    if not isinstance(rows, slice):  # Keep only the texts in the question's rows.
        codes, used = pd.factorize(columns[0].codes[rows])
        columns = [replace(columns[0], codes=codes, texts=[columns[0].texts[c] for c in used])]
    if question.column_values:
        labels = list(dict.fromkeys(question.column_values))
        columns = [replace(columns[0], codes=np.arange(len(labels)), texts=labels)]
    if _detect_words(detection, candidate, columns, location):
        return
    numbers = np.concatenate([column.numbers for column in columns])
    counts = np.concatenate([column.counts for column in columns])[~np.isnan(numbers)]
    numbers = numbers[~np.isnan(numbers)]
    labels = [text for c in columns for text in c.texts[:50] if np.isnan(parse_number(text))]
    blank: list[float] = []

    def query_codes(codes: list[float], problem: str, location: str = location) -> None:
        texts = [f"{code:g}" for code in codes]
        if reading.blank is None and codes:
            blank.extend(codes)
            candidate.add_ambiguity(
                t"{location}: {' and '.join(texts)} is {problem}. If it means no answer, give "
                t"{Parameter('blank', tuple(texts))}; to keep it, give {Parameter('blank', ())}.",
                "blank",
                texts,
            )

    if not len(numbers) or numbers.min() >= MIN_TIMESTAMP:
        message = t"{location}: {format_quoted_list(question.columns)} holds no ranks or ratings. "
        candidate.add_ambiguity(
            message + t"Choose with {Parameter('value_column')}.", "columns", []
        )
        candidate.question = replace(question, kind="ratings")
        return
    has_enough = counts.sum() >= _MIN_ANSWER_COUNT
    query_codes(_find_missing_codes(numbers, item_count), "far from the other answers")
    is_large, top = numbers > 10, float(numbers.max())
    is_rare = has_enough and 0 < counts[is_large].sum() <= 2 and not blank
    if is_rare and top > 2 * numbers[~is_large].max():
        index = next(i for i in indices if top in detection[i].numbers)
        row_index = int((detection[index].get_numbers() == top).argmax())
        cell = detection.view.locate_cell(row_index, index)
        query_codes([top], "far from the other answers. Correct it, if it is a typo", cell)

    stated = question.kind or ("orders" if any(map(keywords.parse_position, labels)) else None)
    kind = reading.kind or stated
    if not kind:
        row, value = get_answers()
        is_answer = ~np.isin(value, blank)
        kind = _detect_kind(
            question.name, row[is_answer], value[is_answer], item_count, reading.blank
        )
    if not kind and not any(column.word_codes for column in columns):  # Else the parser fails.
        candidate.add_ambiguity(
            t"{location}: the numbers could be ranks (1 is best) or ratings (higher is better). "
            t"Say which with {Parameter('kind', 'orders')} or {Parameter('kind', 'ratings')}.",
            "kind",
            list(CHOICES["kind"]),
        )
    kind = kind or "orders"
    titles = [question.name, *(detection.labels[i] for i in indices if question.layout == "long")]
    best = reading.best or question.best or detect_best([*titles, *labels])
    best = best or ("low" if (stated or kind) == "orders" else "high")
    low = sorted(set(numbers[numbers <= 0]) - set(blank))
    if low and (kind, best) == ("orders", "low"):
        row, value = get_answers()
        if low != [0] or (np.bincount(row, value == 0)[np.bincount(row) > 0] != 1).any():
            query_codes(low[:5], "no rank")  # Otherwise every order counts from 0.
    elif low and has_enough and 0 not in low and len(low) < min(3, len(set(numbers)) / 2):
        # A scale that really goes below zero has a 0, or goes as far down as up.
        query_codes([] if (numbers % 1).any() else low, "below a scale that has no 0")
    is_sparse = low == [0] and counts[numbers == 0].sum() > max(50, counts.sum() / 2)
    if is_sparse and kind == "ratings" and question.layout == "wide" and numbers.max() > 3:
        query_codes(low, "in most cells")
    blank_texts = (*question.blank, *(f"{code:g}" for code in blank))
    candidate.question = replace(question, kind=kind, best=best, blank=blank_texts)


def _find_missing_codes(numbers: Floats, item_count: int) -> list[float]:
    """Return the usual codes for no answer, such as 99, that lie far from the other numbers."""
    is_code = np.isin(numbers, MISSING_CODES)
    if not len(rest := numbers[~is_code]):
        return []
    margin = max(float(np.ptp(rest)), 5)
    codes = numbers[is_code & ((numbers < rest.min() - margin) | (numbers > rest.max() + margin))]
    is_plausible = rest.max() <= max(10, item_count) or codes.max(initial=-1) < 0
    return sorted(set(codes)) if is_plausible else []


def _detect_words(
    detection: Detection, candidate: Candidate, columns: list[Column], location: str
) -> bool:
    """Return whether the answers are words, whose order is never guessed."""
    scale = detection.reading.words or ()
    word_count = sum(column.counts[column.word_codes].sum() for column in columns)
    if not word_count:
        return False
    answer_count = sum(column.counts[~column.is_blank].sum() for column in columns)
    texts = (c.texts[code] for c in columns for code in np.flatnonzero(~c.is_blank)[:100].tolist())
    words = list({text.casefold(): text for text in texts}.values())
    known = {word.casefold() for word in scale}
    if known.isdisjoint(map(str.casefold, words)):
        is_typo = word_count < answer_count and word_count <= max(2, answer_count / 20)
        if is_typo or len(words) > MAX_WORD_COUNT:
            return False  # The parser names the cell.
        candidate.add_ambiguity(
            t"{location} is answered in words: {format_quoted_list(words)}. Put them in order, "
            t"worst first, with {Parameter('words')}, and name any that mean no answer with "
            t"{Parameter('blank')}.",
            "words",
            words,
        )
        scale = ()
    kind = detection.reading.kind or "ratings"
    candidate.question = replace(candidate.question, kind=kind, best="high", words=tuple(scale))
    return True


def _detect_kind(
    title: str, row: Ints, value: Floats, item_count: int, blank: tuple[str, ...] | None
) -> AnswerKind | None:
    """Return None if the values could be either."""
    says_order = bool(keywords.ORDER_WORDING.search(title))
    says_rating = bool(keywords.RATING_WORDING.search(title))
    evidence = RankEvidence.from_answers(row, value)
    in_range = value.max(initial=0) <= item_count + 1  # A write-in may have taken one rank.
    if value.min(initial=1) <= 0 and blank is None:  # Ranks from 0, or 0 and -1 for "not ranked".
        positive = RankEvidence.from_answers(row[value > 0], value[value > 0])
        shifted = RankEvidence.from_answers(row, value + 1)
        evidence = max(shifted, positive, key=lambda other: other.exact)
        if in_range and positive.untied >= MAJORITY and positive.is_significant and not says_rating:
            return "orders"
        if evidence.exact < MAJORITY or (evidence.respondent_count < 3 and not says_order):
            return None if says_order and not says_rating and in_range else "ratings"
    exact, untied, count = evidence.exact, evidence.untied, evidence.respondent_count
    is_never_tied = untied == 1 and count >= 5 and item_count > 2
    if exact >= MAJORITY or (untied >= MAJORITY and in_range):
        # Ratings out of five can resemble ranks with ties, such as 1, 2, 3, 4, 5, 5.
        is_five_point = untied < 0.5 and value.max() == 5 < item_count
        is_clear = (exact >= MAJORITY and not is_five_point) or is_never_tied
        if says_order or (is_clear and evidence.is_significant and not says_rating):
            return "orders"
        return "ratings" if says_rating and (not is_clear or count < 5) else None
    if says_order and not says_rating:
        if max(exact, untied) >= 0.5 or not count:
            return "orders"
        return "ratings" if not in_range or untied == 0 else None
    could_be_ranks = exact >= 0.5 or (is_never_tied and item_count >= value.max() / 2)
    return "ratings" if says_rating or not could_be_ranks else None
