"""Detect pairwise comparisons, and best-worst and tricot tasks."""

import re
from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from nantonac.core.errors import NantonacError
from nantonac.core.messages import Parameter
from nantonac.core.text import format_quoted_list
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column_relations import match_cells
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.grouping import strip_common_affixes
from nantonac.datasets.tabular.schema import QuestionSchema

_MAX_COLUMN_COUNT = 500


def detect_comparisons(detection: Detection) -> bool:
    """Set the roles and candidates, and return True, if each row compares the items it names."""
    reading, layout = detection.reading, detection.reading.layout
    is_forced = layout in ("pairs", "best-worst") or bool(detection.selected and detection.values)
    free = detection.list_free_columns()
    if reading.item_column or not (is_forced or (not layout and len(free) <= _MAX_COLUMN_COUNT)):
        return False
    if not is_forced and (detection.values or len(free) < 2 or _has_long_headings(detection)):
        return False
    runs = [detection.selected] if detection.selected else _find_item_runs(detection, free)
    tasks = [] if layout == "pairs" else _find_best_worst(detection, free, runs)
    tasks = tasks or ([] if layout == "best-worst" else _find_pairs(detection, free, runs))
    if is_forced and detection.selected and (detection.values or not tasks):
        tasks = [(detection.selected, detection.values)]
    if not tasks and is_forced:
        raise NantonacError(
            t"Name the columns of {detection.view.source} that hold the compared items with "
            t"{Parameter('columns')}, and the winner, or the best and the worst, with "
            t"{Parameter('value_column')}."
        )
    for shown, outcomes in tasks:
        detection.candidates.append(_build_candidate(detection, shown, outcomes))
    detection.candidates.sort(key=lambda c: not keywords.LIKING_WORDING.search(c.question.name))
    if tasks and "respondent_column" not in detection.roles:
        used = {index for task in tasks for indices in task for index in indices}
        others = [index for index in free if index not in used]
        respondent = _find_respondent_column(detection, others, is_pair=len(tasks[0][0]) == 2)
        detection.roles["respondent_column"] = respondent
    return bool(tasks)


def _find_respondent_column(detection: Detection, others: list[int], is_pair: bool) -> int | None:
    """Without a heading that names it, propose a column whose cells repeat, and ask."""
    named = [i for i in detection.find_respondent_columns(others) if detection[i].empty_code < 0]
    index = min(named, key=lambda i: not detection[i].has_repeats, default=None)
    if index is not None:
        is_row_id = detection.keys[index] == "id" and not detection[index].has_repeats
        if not (is_row_id and is_pair):
            return index
    repeating = [
        i
        for i in others
        if detection[i].distinct_count > 1
        and detection[i].has_repeats
        and not (keywords.DEMOGRAPHIC.fullmatch(detection.keys[i]) or detection.is_timestamp(i))
    ]
    if not repeating:
        return index
    repeating.sort(key=lambda i: detection[i].is_numeric)
    names = detection.get_names(repeating)
    for candidate in detection.candidates:
        candidate.add_ambiguity(
            t"{detection.view.source} has a task per row. If {names[0]!r} is the respondent, "
            t"give {Parameter('respondent_column', names[0])}. If each row is another "
            t"respondent, give {Parameter('respondent_column', '')}.",
            "respondent_column",
            names,
        )
    return repeating[0]


def _has_long_headings(detection: Detection) -> bool:
    """Whether exactly one column is headed like an item, and another like its rank or rating."""
    keys = detection.keys
    return sum(map(keywords.is_item, keys)) == 1 and any(map(keywords.is_rank_or_rating, keys))


def _find_item_runs(detection: Detection, free: list[int]) -> list[list[int]]:
    """Find runs of columns that draw on one set of items, and differ within a row."""
    runs: list[list[int]] = []
    columns = [i for i in free if not keywords.parse_position(detection.labels[i])]
    text_columns = [i for i in columns if not detection.get_sample(i).is_numeric]
    for first, second in sorted({*pairwise(columns), *pairwise(text_columns)}):
        a, b = detection.get_sample(first), detection.get_sample(second)
        stems = {re.sub(r"(\d|[a-f]|left|right)$", "", detection.keys[i]) for i in (first, second)}
        is_named = len(stems) == 1 and keywords.is_item(stems.pop())  # Such as item1 and item2.
        is_shared = not (a.is_numeric or b.is_numeric) and len(a.vocabulary & b.vocabulary) >= max(
            2, min(len(a.vocabulary), len(b.vocabulary)) / 4
        )
        if (is_named or is_shared) and match_cells(a, b).mean() <= 0.05:
            if runs and runs[-1][-1] == first:
                runs[-1].append(second)
            else:
                runs.append([first, second])
    return runs


def _find_best_worst(
    detection: Detection, free: list[int], runs: list[list[int]]
) -> list[tuple[list[int], list[int]]]:
    """Pair each "best" column with its "worst" column and the nearest columns of items."""
    labels, tasks = detection.labels, list[tuple[list[int], list[int]]]()
    worst_by_stem = {
        keywords.WORST_CHOICE.sub("", labels[index]).casefold(): index
        for index in free
        if keywords.WORST_CHOICE.search(labels[index])
    }
    pairs = [
        [index, worst_by_stem[stem]]
        for index in free
        if (stem := keywords.BEST_CHOICE.sub("", labels[index]).casefold()) in worst_by_stem
        and index != worst_by_stem[stem]
    ]
    outcome_columns = {index for pair in pairs for index in pair}
    runs = [[index for index in run if index not in outcome_columns] for run in runs]
    for pair in [detection.values] if len(detection.values) == 2 else pairs:
        options = sorted(
            runs, key=lambda run: (min(run, default=0) > pair[0], -min(run, default=0))
        )
        matches = [r for r in options if len(r) > 2 and _find_codes(detection, r, pair) is not None]
        is_named = options and len(options[0]) > 1 and detection.keys[pair[0]] == "best"
        if matches:
            tasks.append((matches[0], pair))
        elif detection.get_sample(pair[0]).distinct_count > 1 and (
            detection.reading.layout or is_named
        ):
            tasks.append((pair + next(iter(options), []), pair))  # The others were not chosen.
    return tasks


def _find_pairs(
    detection: Detection, free: list[int], runs: list[list[int]]
) -> list[tuple[list[int], list[int]]]:
    winners, losers = (
        [index for index in free if pattern.fullmatch(detection.keys[index])]
        for pattern in (keywords.WINNER, keywords.LOSER)
    )
    if winners and losers:
        shown = [
            min(columns, key=lambda i: detection[i].is_numeric) for columns in (winners, losers)
        ]
        if not match_cells(*map(detection.get_sample, shown)).mean() > 0.05:
            return [(shown, [])]
    for run in (run for run in runs if len(run) == 2):
        others = detection.values or [index for index in free if index not in run]
        outcomes = [i for i in others if _find_codes(detection, run, [i]) is not None]
        named = [index for index in others if index in winners or index in detection.values]
        outcomes = [i for i in outcomes if i in named or not detection[i].is_numeric] or named
        if not outcomes and len(others) == 1 and detection[others[0]].distinct_count <= 3:
            outcomes = others if others[0] > run[1] else []
        if outcomes:
            return [(run, [index]) for index in sorted(outcomes, key=lambda i: i not in named)]
    return []


def _find_codes(detection: Detection, shown: list[int], outcomes: list[int]) -> list[str] | None:
    """The text by which `outcomes` select each column: [] if by item, and None if unknown."""
    columns = list(map(detection.get_sample, outcomes))
    texts = {text for c in columns for text in c.vocabulary if not keywords.TIE.fullmatch(text)}
    matches = [match_cells(columns[0], detection.get_sample(index)) for index in shown]
    is_choice = np.array([text.casefold() in texts for text in columns[0].texts])[columns[0].codes]
    if not is_choice.any():
        return None
    if np.any(matches, axis=0)[is_choice].mean() >= 0.95:
        return []
    labels = [detection.labels[index] for index in shown]
    options = [labels, strip_common_affixes(labels)[1], list(ascii_uppercase[: len(shown)])]
    options += [["left", "right"], ["first", "second"], [str(n + 1) for n in range(len(shown))]]
    for codes in options:
        if len(codes) == len(shown) and texts <= set(map(str.casefold, codes)):
            return codes
    return None


def _build_candidate(detection: Detection, shown: list[int], outcomes: list[int]) -> Candidate:
    codes = _find_codes(detection, shown, outcomes) if outcomes else []
    title = keywords.BEST_CHOICE.sub("", detection.labels[outcomes[0]]) if outcomes else ""
    key = detection.keys[outcomes[0]] if len(outcomes) == 1 else "winner"
    is_loser = key == "worst" or bool(keywords.LOSER.fullmatch(key))
    question = QuestionSchema(
        "pairs" if len(shown) == 2 and len(outcomes) < 2 else "best-worst",
        detection.get_names(shown),
        title.strip(" _-.:") or ("pairs" if len(shown) == 2 else "best-worst"),
        outcome_columns=detection.get_names(outcomes),
        best=detection.reading.best or ("high" if is_loser else None),
        words=tuple(detection.reading.words or codes or ()),
        blank=detection.blank,
    )
    candidate = Candidate(question)
    if outcomes and shown[:2] == outcomes and not (detection.reading.layout or detection.selected):
        candidate.add_ambiguity(
            t"{detection.view.source} seems to list the best item, the worst and then the others: "
            t"{format_quoted_list(question.columns)}. To confirm that, give "
            t"{Parameter('layout', 'best-worst')}.",
            "layout",
            ["best-worst"],
        )
    if codes is None and not question.words:
        texts = sorted(filter(None, detection[outcomes[0]].texts), key=lambda text: text != "1")
        candidate.add_ambiguity(
            t"{detection.view.source} seems to compare {format_quoted_list(question.columns)}, but "
            t"the outcomes are {format_quoted_list(texts)}. Give the outcome that selects each of "
            t"those columns, in order and then any for a tie, as in "
            t"{Parameter('words', tuple(texts))}.",
            "words",
            texts,
        )
    is_winner = keywords.WINNER.fullmatch(key) or detection.reading.words
    if not (is_winner or question.best):
        subject = f"{detection.view.source}: {question.outcome_columns[0]!r}"
        candidate.add_choice(subject, "best", low="name the winner", high="the loser")
    return candidate
