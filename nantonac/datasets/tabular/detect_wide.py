"""Detect the questions of a table with a row per respondent."""

import re
from collections import Counter
from dataclasses import replace
from string import digits

import numpy as np

from nantonac.core.messages import Parameter
from nantonac.core.text import format_quoted_list, normalize_header
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.detect_group import detect_group
from nantonac.datasets.tabular.detect_positions import count_repeating_rows
from nantonac.datasets.tabular.detect_ungrouped import add_ungrouped_questions, detect_list
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.grouping import Group, find_grids, group_columns
from nantonac.datasets.tabular.numeric_columns import MAX_RANKED_ROWS, get_matrix
from nantonac.datasets.tabular.scales import RankEvidence
from nantonac.datasets.tabular.schema import QuestionSchema

_EXPORT_KEYS = {"respondent", "status", "starttime", "completiontime", "durationinseconds"}


def detect_wide(detection: Detection) -> None:
    view = detection.view
    free = detection.list_free_columns()
    if "respondent_column" not in detection.roles:
        others = [index for index in free if index not in detection.selected]
        detection.roles["respondent_column"] = _find_respondent_column(detection, others)
    if len(_EXPORT_KEYS.difference(detection.keys)) <= 1 and not detection.selected:
        _add_export_questions(detection)
        return
    respondent = detection.roles["respondent_column"]
    tasks = [i for i in free if keywords.TASK.fullmatch(detection.keys[i])]
    if respondent is not None and tasks and detection[respondent].has_repeats:
        detection.roles.setdefault("task_column", tasks[0])
    free = [i for i in detection.list_free_columns() if _may_hold_answers(detection, i)]
    view.preload_columns(free)
    filled = [index for index in free if detection[index].vocabulary]
    groups = group_columns({index: view.headings[index] for index in free})
    grouped = {index for group in groups for index in group.columns}
    ungrouped = [index for index in filled if index not in grouped]
    used: set[int] = set()
    for group in groups:
        if _is_coincidence(detection, group, ungrouped):
            ungrouped = sorted({*ungrouped, *group.columns} & set(filled))
        elif candidate := detect_group(detection, _extend_positions(detection, group, ungrouped)):
            detection.candidates.append(candidate)
            used.update(view.find_columns(candidate.question.columns))
    for index in ungrouped:
        if index not in used and (candidate := detect_list(detection, index)):
            detection.candidates.append(candidate)
            used.add(index)
    is_beside = any(c.is_certain and not c.is_side_question for c in detection.candidates)
    # An export with two heading rows marks every grid.
    if detection.selected or not (is_beside and detection.has_two_heading_rows):
        add_ungrouped_questions(detection, [i for i in ungrouped if i not in used], is_beside)
    detection.candidates.sort(key=lambda c: min(view.find_columns(c.question.columns)))
    _name_rounds(detection.candidates)
    if respondent is not None and detection.roles.get("task_column") is None:
        _query_repeated_ids(detection, respondent)
    if _may_be_transposed(detection, respondent):
        for candidate in detection.candidates:
            detection.query_orientation(candidate)
    else:
        _query_grids(detection, groups)


def _may_be_transposed(detection: Detection, respondent: int | None) -> bool:
    """Whether the questions are titled like respondents, or their ranks run down the columns."""
    is_named = respondent is not None and keywords.is_respondent(detection.keys[respondent])
    if is_named and detection.keys[respondent or 0] != "name":  # Items have names too.
        return False
    questions = [candidate.question for candidate in detection.candidates]
    titles = [normalize_header(question.name) for question in questions]
    if len(titles) > 2 and all(
        title.isdecimal() or keywords.is_respondent(title.rstrip(digits)) for title in titles
    ):
        return True
    if not 2 < len(detection.view.rows) <= MAX_RANKED_ROWS:
        return False
    for question in (q for q in questions if (q.layout, q.kind) == ("wide", "orders")):
        numbers = get_matrix(
            detection, detection.view.find_columns(question.columns), MAX_RANKED_ROWS
        )
        across, down = map(RankEvidence.from_matrix, (numbers, numbers.T))
        if down.exact >= 0.5 > across.exact:
            return True
    return False


def _query_grids(detection: Detection, groups: list[Group]) -> None:
    """Outside a survey tool's export, short titles above repeated labels may be the items."""
    if detection.reading.layout or detection.selected:
        return
    if any(map(keywords.METADATA.fullmatch, detection.keys)):
        return
    for grid in find_grids(groups):
        titles = [group.title for group in grid]
        for candidate in detection.candidates:
            if candidate.question.name in titles and candidate.question.kind == "ratings":
                candidate.add_ambiguity(
                    t"{detection.view.source}: if {format_quoted_list(titles)} are questions about "
                    t"the items {format_quoted_list(grid[0].labels)}, give "
                    t"{Parameter('layout', 'wide')}. If they are the items, list each question's "
                    t"columns and items in a {Parameter('schema')}.",
                    "layout",
                    ["wide"],
                )


def _query_repeated_ids(detection: Detection, index: int) -> None:
    """A few respondents share a name. If most ids repeat, a row is not a respondent."""
    ids = detection[index]
    if detection.reading.respondent_column or not 4 <= ids.distinct_count <= ids.filled_count / 2:
        return
    detection.add_ambiguity(
        t"{detection.view.source}: each id in {detection.names[index]!r} has several rows. With a "
        t"row per answer, give {Parameter('item_column')} and {Parameter('value_column')}. If the "
        t"rows are rounds, give {Parameter('task_column')}. If the ids are items, give "
        t"{Parameter('items_in', 'rows')}. If each row is another respondent, give "
        t"{Parameter('respondent_column', '')}.",
        "respondent_column",
    )


def _find_respondent_column(detection: Detection, free: list[int]) -> int | None:
    for index in detection.find_respondent_columns(free):
        column = detection[index]
        # Numbers that repeat under "Case" or "Judge" may be answers.
        is_scale = column.is_numeric and float(np.nanmax(column.numbers)) <= 10
        is_scale = is_scale and column.distinct_count < column.filled_count
        if not is_scale or (index == 0 and (np.diff(column.codes.astype(int)) >= 0).all()):
            return index
    if (first := next((index for index in free if detection[index].filled_count), None)) is None:
        return None
    column, label = detection[first], detection.labels[first]
    if detection.has_headings and (not label or (first == 0 and detection.view.is_transposed)):
        return first
    if keywords.is_side_column(detection.keys[first]) or keywords.parse_position(label):
        return None
    later = [index for index in free[:200] if index > first and detection[index].filled_count]
    if not column.is_numeric:
        later_texts = detection.get_vocabulary(later)
        is_list = re.search(r"[;>|\n@]|,.*,| .* .* ", column.texts[0])
        is_shared = 2 * len(column.vocabulary & later_texts) >= len(column.vocabulary)
        is_unique = 2 * column.distinct_count > column.filled_count
        is_id = is_unique and not (is_shared or is_list or detection.is_timestamp(first))
        return first if is_id else None
    numeric = [first, *(index for index in later if detection[index].is_numeric)]
    is_ranking = RankEvidence.from_matrix(get_matrix(detection, numeric)).exact == 1
    return first if detection.is_row_number(first) and not is_ranking else None


def _add_export_questions(detection: Detection) -> None:
    """Add the questions and attributes of a study's wide export."""
    columns: dict[tuple[str, str], dict[int, str]] = {}
    roles, detection.is_export = {}, True
    for index in detection.list_free_columns():
        if match := keywords.WIDE_EXPORT_HEADING.fullmatch(label := detection.labels[index]):
            columns.setdefault((match[1], match[2]), {})[index] = match[3]
        elif label.endswith(" role"):
            roles[label.removesuffix(" role")] = next(iter(detection[index].texts), "")
    for (title, step), items in columns.items():
        is_rating = title.lower().endswith("rating")
        role = roles.get(step) if roles.get(step) in ("reference", "other") else "preference"
        question = QuestionSchema(
            "wide",
            detection.get_names(list(items)),
            title,
            detection.reading.kind or ("ratings" if is_rating else "orders"),
            detection.reading.best or ("high" if is_rating else "low"),
            tuple(items.values()),
            blank=detection.blank,
            role=role,  # type: ignore[arg-type]
        )
        detection.candidates.append(Candidate(question))
    if detection.reading.attribute_column is None:
        names = [f"{step} answer" for step, role in roles.items() if role == "attribute"]
        names = list(filter(detection.view.has_column, names))
        detection.attributes = detection.view.find_columns(names)
        detection.reading = replace(detection.reading, attribute_column=tuple(names))


def _may_hold_answers(detection: Detection, index: int) -> bool:
    if detection.selected:
        return index in detection.selected
    heading = detection.view.headings[index]
    return not heading.is_auxiliary and (not heading.import_id or "QID" in heading.import_id)


def _is_coincidence(detection: Detection, group: Group, ungrouped: list[int]) -> bool:
    """Among item names, a few resemble a question: "First Position", "Second Best"."""
    size, columns = len(group.columns), [detection[index] for index in group.columns]
    if detection.has_two_heading_rows:
        return False
    is_numeric = all(column.is_numeric or not column.vocabulary for column in columns)
    is_asked = size > 2 and keywords.has_preference_wording(group.title)
    if is_numeric and not is_asked and sum(detection[i].is_numeric for i in ungrouped) > 20 * size:
        return True
    if group.title or not all(map(keywords.parse_position, group.labels)):
        return False
    texts = detection.get_vocabulary(group.columns)
    similar = [i for i in ungrouped if 2 * len((v := detection[i].vocabulary) & texts) >= len(v)]
    is_series = keywords.is_position_series(group.labels)
    if detection.reading.layout == "wide":
        return True
    if not similar or (is_numeric and not is_series):
        return bool(similar)
    listing, repeating = count_repeating_rows(detection, group.columns + similar * (not is_numeric))
    if is_series:
        return is_numeric and len(similar) > size and repeating > max(1, listing / 10)
    return repeating > listing / 4


def _extend_positions(detection: Detection, group: Group, ungrouped: list[int]) -> Group:
    """Add "Favourite" before "Second favourite", and "Last choice" after the numbered positions."""
    positions = list(map(keywords.parse_position, group.labels))
    if not all(positions):
        return group
    texts = detection.get_vocabulary(group.columns)
    before, after = group.columns[0] - 1, group.columns[-1] + 1
    if positions[0] == 2 and before in ungrouped and texts & detection[before].vocabulary:
        group = replace(group, columns=[before, *group.columns], labels=["1st", *group.labels])
    if (
        after in ungrouped
        and texts & detection[after].vocabulary
        and keywords.LAST_POSITION.search(detection.labels[after])
    ):
        group = replace(group, columns=[*group.columns, after], labels=[*group.labels, "9999th"])
    return group


def _name_rounds(candidates: list[Candidate]) -> None:
    """Name the rounds of one question ID-1, ID-2…: orders with one title, or "Round 2" titles."""

    def get_stem(question: QuestionSchema) -> str:
        if keywords.REPEATED_TASK.search(question.name):
            return re.sub(r"[ _#-]*\d+", "", question.name)
        return question.name if question.kind != "ratings" else ""

    stems = [get_stem(candidate.question) for candidate in candidates]
    for index, (candidate, stem) in enumerate(zip(candidates, stems, strict=True)):
        if stem and Counter(stems)[stem] > 1:
            name = f"{stem}-{stems[: index + 1].count(stem)}"
            candidate.question, candidate.round_of = replace(candidate.question, name=name), stem
