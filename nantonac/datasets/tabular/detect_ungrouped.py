"""Detect questions in the columns that belong to no group: lists, rankings and rating matrices."""

import re
from itertools import combinations, groupby, pairwise

from nantonac.core.messages import Parameter
from nantonac.core.text import format_quoted_list
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import MAX_WORD_COUNT
from nantonac.datasets.tabular.detect_group import detect_group
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.grouping import Group
from nantonac.datasets.tabular.layouts import split_lists
from nantonac.datasets.tabular.numeric_columns import (
    find_outliers,
    find_rankings,
    group_by_range,
    has_rating_scale,
)
from nantonac.datasets.tabular.scales import detect_best
from nantonac.datasets.tabular.schema import QuestionSchema


def detect_list(detection: Detection, index: int) -> Candidate | None:
    """Detect a column of orders, as opposed to free text or a checkbox question."""
    if all(map(str.isalnum, filter(None, detection[index].texts))):
        return None
    column, title = detection.get_sample(index), detection.labels[index]
    texts = [
        text for text, is_blank in zip(column.texts, column.is_blank, strict=True) if not is_blank
    ]
    separator = next((s for s in ";>|\n, " if 2 * sum(s in t for t in texts) > len(texts)), None)
    if not separator or detection.is_timestamp(index) or (column.is_numeric and separator == " "):
        return None
    is_worded = separator == ">" or keywords.ORDER_WORDING.search(title) or title.lower() == "order"
    is_forced = detection.reading.layout == "lists" or detection.selected == [index]
    if column.is_numeric and not (is_worded and is_forced):
        return None
    rows, names = split_lists([text.casefold() for text in texts], separator)
    has_operators = separator == ">" and re.search("<|>=", "".join(texts))  # "<18" and ">65".
    if rows.lengths.max() < 2 or has_operators:
        return None
    lists = [rows.item[start:stop][:30].tolist() for start, stop in pairwise(rows.starts[:201])]
    pairs = {pair for items in lists for pair in combinations(items, 2) if pair[0] != pair[1]}
    has_reversal = any((b, a) in pairs for a, b in pairs)  # Checkboxes keep the form's order.
    is_recurring = len(rows.item) >= 1.5 * len(names)
    is_complete = (rows.lengths == len(names)).mean() >= 0.9
    is_single = len(texts) == 1 and texts[0].endswith(";")
    is_certain = is_worded and (is_recurring or is_complete)
    if separator == " ":  # Sentences and names have spaces too.
        is_distinct = all(len(set(items)) == len(items) for items in lists)
        is_evident = has_reversal and (is_worded or (is_complete and len(names) > 2))
        if not (is_distinct and (is_evident or detection.selected == [index])):
            return None
    if not (is_forced or is_certain or is_single or (is_recurring and has_reversal)):
        return None
    best = detection.reading.best or detect_best([title])
    columns = (detection.names[index],)
    candidate = Candidate(
        QuestionSchema(
            "lists", columns, title, best=best, separator=separator, blank=detection.blank
        )
    )
    if not (is_forced or is_certain) and (is_single or not is_complete):
        candidate.add_ambiguity(
            t"{detection.view.locate_cell(0, index)}: the lists in this column could be orders, "
            t"best first, or ticked boxes. If they are orders, give "
            t"{Parameter('layout', 'lists')}.",
            "layout",
            ["lists"],
        )
    return candidate


def add_ungrouped_questions(detection: Detection, ungrouped: list[int], is_beside: bool) -> None:
    """Add the questions among columns whose headings name only an item."""
    reading, labels = detection.reading, detection.labels
    if not detection.selected and detection.has_headings:
        ungrouped = [index for index in ungrouped if labels[index]]
    numeric = [index for index in ungrouped if detection[index].is_numeric]
    worded = [
        index
        for index in ungrouped
        if not detection[index].is_numeric
        and (detection.selected or not keywords.is_side_column(detection.keys[index]))
    ]
    rankings, rest = find_rankings(detection, numeric)
    numbered = [index for index in worded if labels[index].isdecimal() or not labels[index]]
    if len(numbered) > 1 or (reading.layout == "lists" and not is_beside):
        runs = [numbered if len(numbered) > 1 else worded if len(worded) > 1 else ungrouped]
    else:
        if detection.selected and len(rest) < 2:
            rankings, rest = [], numeric
        runs = [*rankings, *_find_word_runs(detection, worded)]
        if detection.selected:
            runs += [rest] if len(runs) > len(rankings) or rankings else [ungrouped]
        elif is_beside or rankings:  # Most other numbers are then attributes, such as an age.
            rest = [index for index in rest if not keywords.is_side_column(detection.keys[index])]
            adjacent = groupby(enumerate(rest), key=lambda pair: pair[1] - pair[0])
            blocks = [[index for _, index in block] for _, block in adjacent]
            runs += [b for b in blocks if len(b) > 2 and is_rating_grid(detection, b)]
        else:
            _add_rating_matrix(detection, rest, runs)
            return
    for run in runs:
        if candidate := _detect_run(detection, run):
            candidate.is_certain |= run in rankings
            detection.candidates.append(candidate)


def is_rating_grid(detection: Detection, indices: list[int]) -> bool:
    """Whether the values alone show that the columns are the items of one rating question."""
    has_scale = has_rating_scale(detection, indices, detection.expects_ratings)
    return has_scale and find_outliers(detection, indices) == ([], {})


def _detect_run(detection: Detection, run: list[int]) -> Candidate | None:
    labels = [detection.labels[index] or str(number) for number, index in enumerate(run, 1)]
    return detect_group(detection, Group("", run, labels)) if len(run) > 1 else None


def _add_rating_matrix(
    detection: Detection, numeric: list[int], word_runs: list[list[int]]
) -> None:
    """Add the numeric columns as one question, certain only if every column is accounted for."""
    reading = detection.reading
    detection.candidates += filter(None, [_detect_run(detection, run) for run in word_runs])
    for other in detection.candidates:  # Yes-or-no columns are attributes beside ratings.
        if any(e.option == "words" and len(e.choices) < 3 for e in other.ambiguities):
            other.is_side_question = True
    distant, suspects = find_outliers(detection, numeric)
    run = [index for index in numeric if index not in distant]
    suspects = {} if reading.without == () else suspects
    items = [index for index in run if index not in suspects]
    others = detection.list_unexplained_columns(set(run))
    is_expected = detection.expects_ratings
    is_certain = (
        len(items) > (1 if is_expected else 2)
        and len(suspects) <= max(1, len(run) / 5)
        and len(others) < len(run) - 1
        and has_rating_scale(detection, items, is_expected)
    )
    if not is_certain and (suspects or distant):  # Propose the first likely grid.
        blocks = [block for block, _, _ in group_by_range(detection, numeric) if len(block) > 2]
        items, suspects = blocks[0] if blocks and reading.without is None else run, {}
    if not (candidate := _detect_run(detection, items)):
        return
    if all(other.is_side_question for other in detection.candidates):
        candidate.is_certain |= is_certain or (reading.without is not None and not suspects)
    respondent = detection.roles["respondent_column"]
    ids = None if respondent is None or "task_column" in detection.roles else detection[respondent]
    # Numbered columns without ids, or beside few named rows, may be respondents.
    stems = {re.sub(r"\d+$", "", detection.keys[index]) for index in run}
    has_named_rows = ids is not None and not ids.is_numeric and len(ids.codes) < len(run)
    corner = detection.keys[respondent or 0]
    is_unlabelled = respondent is None and not detection.has_headings
    is_numbered = (
        len(stems) == 1 and has_named_rows and corner and not keywords.is_respondent(corner)
    )
    if is_unlabelled or is_numbered:
        detection.query_orientation(candidate)
    if suspects:
        names, problem = detection.get_names(sorted(suspects)), suspects[min(suspects)]
        candidate.add_ambiguity(
            t"{detection.view.source}: the numbers under {format_quoted_list(names)} {problem}. "
            t"If those are not items, give {Parameter('without', names)}; to keep them, give "
            t"{Parameter('without', ())}; or choose the items with {Parameter('columns')}.",
            "without",
            list(names),
        )
        candidate.ambiguities.insert(0, candidate.ambiguities.pop())
    detection.candidates.append(candidate)


def _find_word_runs(detection: Detection, worded: list[int]) -> list[list[int]]:
    """Find the columns that draw on the same few words, or on the same items."""
    scale = set(map(str.casefold, detection.reading.words or ()))
    on_scale = [i for i in worded if 2 * len((v := detection[i].vocabulary) & scale) >= len(v)]
    runs: list[list[int]] = []
    words: set[str] = set()
    for index in (index for index in worded if index not in on_scale):
        vocabulary = detection[index].vocabulary
        if vocabulary & words and (
            len(vocabulary | words) <= MAX_WORD_COUNT or index - 1 in runs[-1]
        ):
            runs[-1].append(index)
            words |= vocabulary
        elif len(vocabulary) <= 1_000:
            runs.append([index])
            words = set(vocabulary)
    return [run for run in (on_scale, *runs) if len(run) > 1]
