"""`detect_schema`: propose a table's schema, and say what is still ambiguous about it."""

from dataclasses import dataclass, replace

import numpy as np

from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.core.text import format_quoted_list, normalize_header, quote_text
from nantonac.datasets.reading import AmbiguousInputError, ItemsIn, Reading
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.detect_attributes import is_attribute
from nantonac.datasets.tabular.detect_comparisons import detect_comparisons
from nantonac.datasets.tabular.detect_long import detect_long
from nantonac.datasets.tabular.detect_ungrouped import is_rating_grid
from nantonac.datasets.tabular.detect_wide import detect_wide
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.header import detect_header
from nantonac.datasets.tabular.numeric_columns import (
    MAX_RANKED_ROWS,
    find_outliers,
    get_matrix,
    group_by_range,
)
from nantonac.datasets.tabular.scales import RankEvidence
from nantonac.datasets.tabular.schema import TableSchema
from nantonac.datasets.tabular.table import Table
from nantonac.datasets.tabular.view import TableView

# How Qualtrics marks responses that are not real, in words or as numbers.
_TEST_STATUSES = {"survey preview", "survey test", "spam", "preview", "test"}
_TEST_STATUS_CODES = {"1", "2", "8", "9", "17"}


@dataclass(frozen=True, eq=False)
class Proposal:
    view: TableView
    schema: TableSchema
    ambiguity: AmbiguousInputError | None = None  # What the user must settle before it is parsed.
    notes: tuple[str, ...] = ()


def detect_schema(table: Table, reading: Reading, items_in: ItemsIn = "columns") -> Proposal:
    header_rows, first_row = detect_header(table)
    schema = TableSchema(
        sheet=table.sheet if len(table.sheet_names) > 1 else None,
        encoding=reading.encoding,
        header_rows=header_rows,
        first_row=None if header_rows else first_row,
        items_in=reading.items_in or items_in,
    )
    notes = []
    if any(map(any, table.head[: (top := min((*header_rows, first_row))) - 1])):
        notes.append(f"What is above row {top} was taken for a title.")
    if len(header_rows) > 1:
        notes.append(f"Rows {header_rows[0]} to {header_rows[-1]} were taken for headings.")
    view = TableView(table, schema)
    view.exclude_rows(excluded := _find_excluded_rows(view, reading))
    is_oriented = (
        view.is_transposed
        or reading.items_in
        or reading.columns
        or reading.respondent_column is not None
    )
    detection = Detection(view, reading)
    if not (detect_comparisons(detection) or detect_long(detection)):
        if not is_oriented and _has_items_in_rows(detection):
            return detect_schema(table, reading, "rows")
        detect_wide(detection)

    if reading.question_column and all(c.question.layout != "long" for c in detection.candidates):
        raise NantonacError(
            t"{Parameter('question_column')} requires a table with a row per answer."
        )
    candidates, ambiguity = _select_candidates(detection, notes)
    questions = [
        replace(c.question, missing=reading.missing or c.question.missing) for c in candidates
    ]
    columns = {role: view.names[i] for role, i in detection.roles.items() if i is not None}
    item = detection.roles.get("item_column")
    has_item_ids = item is not None and bool(keywords.ITEM[0].fullmatch(detection.keys[item]))
    schema = replace(
        schema,
        questions=tuple(questions),
        exclude_rows=excluded,
        average_repeats=detection.has_replicates,
        case_sensitive=table.is_frame or has_item_ids or detection.is_export,
        **columns,  # type: ignore[arg-type]
    )
    used = set(view.find_columns(schema.list_columns()))
    ambiguity = _query_counts(detection, candidates, used) or ambiguity
    used |= {view.find_column(name) for c in detection.candidates for name in c.question.columns}
    attributes = detection.attributes
    if reading.attribute_column is None and not attributes:
        attributes = [
            i for i in range(len(view.names)) if i not in used and is_attribute(detection, i)
        ]
    schema = replace(schema, attribute_columns=detection.get_names(attributes))
    return Proposal(view, schema, ambiguity, tuple(notes))


def _find_excluded_rows(view: TableView, reading: Reading) -> dict[str, tuple[str, ...]]:
    """Find survey previews, totals at the bottom, and a transposed table's other columns."""
    excluded: dict[int, list[str]] = {}
    for index, heading in enumerate(view.headings):
        if normalize_header(heading.code or heading.label) in ("status", "distributionchannel"):
            marks = _TEST_STATUSES | _TEST_STATUS_CODES if heading.code else _TEST_STATUSES
            if not marks >= view[index].vocabulary:  # Otherwise the user is testing a survey.
                excluded[index] = [text for text in view[index].texts if text.casefold() in marks]
    for row in filter(any, view.get_rows(max(0, len(view.rows) - 20), 20)[::-1]):
        index, text = next((index, text) for index, text in enumerate(row) if text)
        if not keywords.SUMMARY_ROW.fullmatch(text) or view[index].get_texts().count(text) > 1:
            break
        if not set(view.labels) >= keywords.LONG_EXPORT_HEADINGS:
            excluded.setdefault(index, []).append(text)
    if view.is_transposed:
        without = set(map(str.casefold, reading.without or ()))
        excluded.setdefault(0, []).extend(
            text
            for text in view[0].texts
            if text.casefold() in without or keywords.METADATA.fullmatch(normalize_header(text))
        )
        # Judge the columns as they lie in the file, such as a price beside ratings.
        original = Detection(view.original, Reading())
        filled = [i for i, label in enumerate(original.labels) if label in view[0].texts and label]
        numeric = [index for index in filled if original[index].is_numeric]
        if 2 * len(numeric) > len(filled):
            others = {*filled} - {*numeric} | {*find_outliers(original, numeric)[0]}
            excluded[0] += [original.labels[i] for i in sorted(others) if original[i].filled_count]
    return {view.names[index]: tuple(texts) for index, texts in excluded.items() if texts}


def _has_items_in_rows(detection: Detection) -> bool:
    """Whether the top-left cell names items or positions, or the rankings run downwards."""
    corner, column_count = detection.keys[0], len(detection.keys)
    first = detection[0]
    if first.has_repeats or (keywords.is_respondent(corner) and corner != "name"):
        return False
    if corner != "name" and (keywords.ITEM_NAME.fullmatch(corner) or keywords.is_item(corner)):
        has_numbers = any(detection[i].is_numeric for i in range(1, min(column_count, 200)))
        return (
            (has_numbers or bool(detection.reading.words) or not first.is_numeric)
            and not any(map(keywords.is_rank_or_rating, detection.keys))
            and (not first.is_numeric or first.distinct_count == first.filled_count)
        )
    if keywords.RANK.fullmatch(corner) or keywords.POSITION.fullmatch(corner):
        return column_count > 2 and not any(detection[i].is_numeric for i in range(1, column_count))
    if not corner and list(map(keywords.parse_position, first.get_texts(3))) == [1, 2, 3]:
        return True
    numeric = [index for index in range(1, min(column_count, 200)) if detection[index].is_numeric]
    if (
        len(numeric) < max(2, min(column_count, 200) - 1)
        or not 2 < len(first.codes) <= MAX_RANKED_ROWS
    ):
        return False
    numbers = get_matrix(detection, numeric, MAX_RANKED_ROWS)
    return RankEvidence.from_matrix(numbers.T).exact == 1 > RankEvidence.from_matrix(numbers).exact


def _select_candidates(
    detection: Detection, notes: list[str]
) -> tuple[list[Candidate], AmbiguousInputError | None]:
    """Return the questions to propose, and the ambiguity that blocks reading them, if any."""
    candidates, reading, source = detection.candidates, detection.reading, detection.view.source
    if not candidates:
        return [], AmbiguousInputError(
            t"Found no orders or ratings in {source}, whose columns are "
            t"{format_quoted_list(detection.names)}. Name the answer columns with "
            t"{Parameter('columns')} or, with a row per answer, {Parameter('respondent_column')}, "
            t"{Parameter('item_column')} and {Parameter('value_column')}.",
            "columns",
        )
    main = [c for c in candidates if not c.is_side_question] or candidates
    main = [c for c in main if c.is_certain] or main
    # In an item × attribute grid, the preference leads.
    liked = [c for c in main if keywords.LIKING_WORDING.search(c.question.name)]
    if (
        liked
        and not detection.values
        and len({c.question.items for c in main}) == 1
        and main[0].question.kind != "orders"
    ):
        for group in (main, candidates):
            group.sort(key=lambda candidate: candidate is not liked[0])
    settled = [candidate for candidate in main if not candidate.ambiguities]
    # Left out, an ambiguous first question would silently be replaced by another.
    is_skippable = all(error.option in ("words", "layout") for error in main[0].ambiguities)
    primary = settled[0] if settled and is_skippable else main[0]
    ambiguity = next(iter(primary.ambiguities), None)
    if reading.words is not None and not any(c.question.words for c in candidates):
        errors = [e for c in candidates for e in c.ambiguities if e.option == "words"]
        ambiguity = ambiguity or next(iter(errors), None)
    is_confirmed = primary.is_certain or detection.selected or reading.layout == "wide"
    if not is_confirmed and (ambiguity is None or ambiguity.option == "kind"):
        is_only = len(candidates) == 1 and primary.question.name
        indices = detection.view.find_columns(primary.question.columns)
        if not (is_only and is_rating_grid(detection, indices)):
            # Confirming only one question of a grid would drop the others.
            items = primary.question.items
            siblings = [c.question for c in candidates if items and c.question.items == items]
            names = (name for question in siblings for name in question.columns)
            indices = sorted({*indices, *detection.view.find_columns(names)})
            ambiguity = _query_columns(detection, indices)
    selected = []
    for candidate in candidates:
        role = candidate.question.role
        if candidate is primary or (primary.round_of and candidate.round_of == primary.round_of):
            is_stated = any(other.question.role == "preference" for other in candidates)
            role = role or (None if is_stated and not primary.round_of else "preference")
        elif candidate.is_side_question:
            role = "other"
        if candidate.ambiguities and not ambiguity:
            notes.append(Message(t"A question was left out. {candidate.ambiguities[0].message}"))
        else:
            selected.append(replace(candidate, question=replace(candidate.question, role=role)))
    return selected, ambiguity


def _query_columns(detection: Detection, indices: list[int]) -> AmbiguousInputError:
    """Propose `indices` as the items, and list the other runs of numeric columns."""

    def format_range(run: list[int]) -> str:
        return ":".join(detection.get_names(sorted({run[0], run[-1]})))

    names = detection.get_names(indices)
    is_range = indices == list(range(indices[0], indices[-1] + 1))
    numeric = [index for index in detection.list_free_columns() if detection[index].is_numeric]
    runs = [
        f"{quote_text(format_range(run))} ({low:g} to {high:g})"
        for run, low, high in group_by_range(detection, numeric)
        if len(run) > 1
    ]
    ranges = f" Runs of columns on one scale: {', '.join(runs[:8])}." * bool(runs)
    hint = t" If each row is an item, give {Parameter('items_in', 'rows')}."
    hint = t"" if detection.reading.items_in or detection.view.is_transposed else hint
    return AmbiguousInputError(
        t"{detection.view.source} may have a row per respondent, with answers under "
        t"{format_quoted_list(names)}, but its headings do not show it.{ranges} To confirm or "
        t"correct that, give {Parameter('columns', format_range(indices) if is_range else names)}. "
        t"With a row per answer, give {Parameter('respondent_column')}, "
        t"{Parameter('item_column')} and {Parameter('value_column')}.{hint}",
        "columns",
        names,
    )


def _query_counts(
    detection: Detection, candidates: list[Candidate], used: set[int]
) -> AmbiguousInputError | None:
    """Ignoring a column of counts or weights would change the consensus."""
    view, reading = detection.view, detection.reading
    stated = {*detection.excluded, *detection.attributes, *detection.selected, *detection.values}
    for index, label in enumerate(view.labels):
        if index in stated or not keywords.WEIGHT.fullmatch(detection.keys[index]):
            continue
        owner = next((c for c in candidates if view.names[index] in c.question.columns), None)
        is_item = owner is not None and (
            reading.without is not None
            or owner.question.kind == "orders"
            or view.headings[index].question
            or (label.upper(), view.labels[index - 1].upper()) == ("N", "M")
        )
        has_counts = (np.nan_to_num(detection[index].numbers, nan=1) != 1).any()
        if has_counts and not is_item and not detection.is_row_number(index):
            axis = "row" if view.is_transposed else "column"
            hint = t" If it is an item, give {Parameter('without', ())}." if index in used else t""
            return AmbiguousInputError(
                t"{view.source}: the {axis} {quote_text(label)} looks like counts or weights, "
                t"which are not applied to tables. To count each ballot once, give "
                t"{Parameter('without', (label,))}. To apply counts, repeat each ballot that many "
                t"times, or use a PrefLib file.{hint}",
                "without",
                [label],
            )
    return None
