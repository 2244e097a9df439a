"""`parse_table`: read a table as its schema says, without guessing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from string.templatelib import Template

import numpy as np
import pandas as pd

from nantonac.core import limits
from nantonac.core.arrays import Ints
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.long_frame import RESERVED_COLUMNS, parse_attribute_column
from nantonac.core.messages import Message, Parameter
from nantonac.core.text import deduplicate_names, format_quoted_list, quote_text
from nantonac.datasets.tabular.assemble import (
    QUESTIONS,
    DuplicateAnswerError,
    ParsedQuestion,
    assemble_dataset,
)
from nantonac.datasets.tabular.column import Column
from nantonac.datasets.tabular.item_names import has_duplicates, merge_item_names, read_item_names
from nantonac.datasets.tabular.layouts import InvalidCellError, QuestionParser
from nantonac.datasets.tabular.repeats import merge_repeats, select_latest_orders
from nantonac.datasets.tabular.schema import MULTI_ROW_LAYOUTS, TableSchema
from nantonac.datasets.tabular.view import TableView

_MAX_TASK_ROWS = 20_000_000  # Tasks × respondents: each task is a question.
_NULL_TEXTS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")


def parse_table(view: TableView, schema: TableSchema, notes: Sequence[str]) -> Dataset:
    """Read the table that `view` delimits. A question with an invalid cell is left out."""
    parser = QuestionParser(view, [*notes, *_describe_layout(view, schema)])
    item_names = read_item_names(view, schema)
    questions = _parse_questions(parser, schema)
    notes = parser.notes
    if not schema.case_sensitive and not schema.item_name_column:
        questions = merge_item_names(questions, notes)
    if blanks := list(filter(None, parser.blanks)):
        hint = t"Add more with {Parameter('blank')}."
        notes.append(Message(t"Taken for no answer: {format_quoted_list(blanks)}. {hint}"))
    respondents, tasks = _group_rows(view, schema, questions, notes)

    def get_respondents(question: ParsedQuestion) -> Ints:
        # A long question with an answer in every row needs no lookup.
        is_complete = question.schema.layout == "long" and len(question.row) == len(view.rows)
        return respondents.codes if is_complete else respondents.codes.take(question.row)

    if schema.time_column and tasks is None:
        latest = [
            select_latest_orders(view, schema.time_column, q, get_respondents(q)) for q in questions
        ]
        if count := _count_answers(questions) - _count_answers(latest):
            notes.append(f"Of a repeated order, only the latest counts: {count:,} rows left out.")
        questions = latest
    attributes = [_read_attribute(view, schema, n, respondents) for n in schema.attribute_columns]
    if tasks is not None:
        questions = [task for question in questions for task in _split_tasks(question, tasks)]

    def assemble_questions(questions: list[ParsedQuestion]) -> Dataset:
        grouped = [replace(question, row=get_respondents(question)) for question in questions]
        return assemble_dataset(
            view.source, respondents.texts, grouped, notes, item_names, attributes
        )

    try:
        dataset = assemble_questions(questions)
    except DuplicateAnswerError:
        latest = [merge_repeats(view, schema, q, get_respondents(q)) for q in questions]
        count = _count_answers(questions) - _count_answers(latest)
        rule = "the mean" if schema.average_repeats else "only the latest"
        rule = rule if schema.questions[0].columns else "only one"
        notes.append(f"Of a repeated answer, {rule} counts: {count:,} answers were repeats.")
        try:
            dataset = assemble_questions(latest)
        except DuplicateAnswerError as error:
            raise NantonacError(t"{error} " + _explain_duplicates(schema)) from error
    sources = view[view.labels.index("source")].texts if "source" in view.labels else ()
    is_simulated = any(text == "simulated" or text.endswith("(simulated)") for text in sources)
    return replace(dataset, simulated=True) if is_simulated else dataset


def _explain_duplicates(schema: TableSchema) -> Template:
    if schema.time_column:
        return (
            t"The timestamps in {quote_text(schema.time_column)} do not show the latest: they are "
            t"equal, invalid, or could have the day or the month first."
        )
    options = t"{Parameter('task_column')} or {Parameter('question_column')}"
    return t"If a column tells them apart, give {options}."


def _count_answers(questions: list[ParsedQuestion]) -> int:
    return sum(len(question.value) for question in questions)


def _describe_layout(view: TableView, schema: TableSchema) -> list[str]:
    """Return a note on what a row is, and one on the columns that are not read."""
    layouts = {question.layout for question in schema.questions}
    hint = t"Change it with {Parameter('layout')}."
    if "long" in layouts:
        values = dict.fromkeys(name for question in schema.questions for name in question.columns)
        note = t"Each row is one answer: the respondent is in {schema.respondent_column!r}, the "
        note += t"item in {schema.item_column!r}"
        note += t" and the answer in {' or '.join(map(quote_text, values))}" if values else t""
    elif layouts & {"pairs", "best-worst"}:
        note = t"Each row is one comparison of {format_quoted_list(schema.questions[0].columns)}"
    elif schema.task_column:
        note = t"Each row is one task of a person, named in {schema.task_column!r}"
    else:
        note = t"Each row is a person, with the items across"
        note = t"Each column is a person and each row an item" if view.is_transposed else note
        hint = t"Turn it with {Parameter('items_in')}."
    notes: list[str] = [Message(note, ". ", hint)]
    used = set(view.find_columns(schema.list_columns()))
    unused = [label for index, label in enumerate(view.labels) if label and index not in used]
    if unused := [label for label in unused if label not in RESERVED_COLUMNS]:
        names = format_quoted_list(unused, 60)
        axis = "Rows" if view.is_transposed else "Columns"
        notes.append(f"{axis} left out, as they hold no orders or ratings: {names}.")
    notes += [
        f"Left out: the {'columns' if view.is_transposed else 'rows'} that have "
        f"{format_quoted_list(values)} in {quote_text(name)}."
        for name, values in schema.exclude_rows.items()
    ]
    return notes


def _parse_questions(parser: QuestionParser, schema: TableSchema) -> list[ParsedQuestion]:
    view, questions, errors = parser.view, [], list[InvalidCellError]()
    QUESTIONS.validate(len(schema.questions), view.source)
    for question in schema.questions:
        if question.words and question.layout in ("long", "wide"):
            if len({word.casefold() for word in question.words}) < len(question.words):
                raise NantonacError(t"A word is in {Parameter('words')} twice. Give each once.")
            question = replace(question, scale=question.scale or (1, len(question.words)))
            question = replace(question, best=question.best or "high")
        try:
            match question.layout:
                case "long":
                    parsed = parser.parse_long(question, schema)
                    if view.table.has_value_labels and not schema.item_name_column:
                        parsed = parsed.rename_items(view.get_display_texts(parsed.items))
                case "wide":
                    parsed = parser.parse_wide(question)
                case "positions" | "lists":
                    parsed = parser.parse_lists(replace(question, kind="orders"))
                case _:
                    parsed = parser.parse_comparisons(replace(question, kind="orders"))
        except InvalidCellError as error:
            errors.insert(len(errors) * (question.role != "preference"), error)
        else:
            questions += [parsed] if len(parsed.value) else []
    if errors and all(q.schema.role in ("other", "reference") for q in questions):
        raise errors[0]
    if not questions:
        raise NantonacError(f"{view.source} has no answers in its answer columns.")
    parser.notes += [Message(t"A question was left out. {error.message}") for error in errors]
    return questions


def _group_rows(
    view: TableView, schema: TableSchema, questions: list[ParsedQuestion], notes: list[str]
) -> tuple[Column, Ints | None]:
    """Return each row's respondent, and its 0-based task if respondents have several."""
    layouts = {question.schema.layout for question in questions}
    if not schema.respondent_column:
        first = int(not view.table.is_frame)
        return Column.from_texts(list(map(str, range(first, first + len(view.rows))))), None
    column = view[index := view.find_column(schema.respondent_column)]
    if not (schema.task_column or layouts & MULTI_ROW_LAYOUTS):
        texts = zip(column.get_texts(), view.rows, strict=True)
        names = [text or f"row {row + 1}" for text, row in texts]
        if len(set(names)) < len(names):
            notes.append("Some respondents share a name. Each counts as a person of their own.")
        return Column.from_texts(deduplicate_names(names)), None
    limits.RESPONDENTS.validate(column.distinct_count, view.source)
    for question in questions if column.empty_code >= 0 else ():
        if len(rows := question.row[column.codes[question.row] == column.empty_code]):
            location = view.locate_cell(rows.min(), index)
            raise NantonacError(
                f"{location}: this answer has no respondent. Add one, or delete it."
            )
    if "long" in layouts and not schema.task_column:
        joined = "\0".join(column.texts)
        if joined != joined.lower() and has_duplicates(joined.lower()):
            notes.append(
                "Respondents whose ids differ only in letter case count as different people."
            )
        return column, None
    keys: Ints = np.arange(len(view.rows))  # A comparison is a task of its own.
    if schema.task_column and layouts.isdisjoint({"pairs", "best-worst"}):
        keys = view[view.find_column(schema.task_column)].codes
    tasks = pd.Series(keys).groupby(column.codes).rank(method="dense").to_numpy(int) - 1
    max_tasks = min(QUESTIONS.maximum, _MAX_TASK_ROWS // len(column.texts)) // len(questions) or 1
    if tasks.max() >= max_tasks:
        notes.append(f"A respondent with over {max_tasks:,} tasks counts as several respondents.")
        parts, tasks = np.divmod(tasks, max_tasks)
        codes, pairs = pd.factorize(parts * len(column.texts) + column.codes)
        names = [column.texts[code] for code in pairs % len(column.texts)]
        column = Column(codes, deduplicate_names(names))
    return column, tasks if tasks.any() else None


def _split_tasks(question: ParsedQuestion, tasks: Ints) -> Iterator[ParsedQuestion]:
    """Make each respondent's first task the question ID-1, their second ID-2, and so on."""
    name = question.schema.name or question.schema.kind
    groups = pd.Series(question.row).groupby(tasks[question.row]).indices
    for number, indices in enumerate(groups.values(), 1):
        task = question.select_answers(np.asarray(indices))
        if task.schema.missing == "not-shown":  # Most tasks have few of the items.
            item, used = pd.factorize(task.item, sort=True)
            task = replace(task, items=[task.items[code] for code in used.tolist()], item=item)
        schema = replace(question.schema, name=f"{name}-{number}")
        yield replace(task, schema=schema, is_later_task=number > 1)


def _read_attribute(
    view: TableView, schema: TableSchema, name: str, respondents: Column
) -> tuple[str, np.ndarray]:
    """Return the attribute's name, and each respondent's first value or None."""
    column, label = view[index := view.find_column(name)], view.labels[index]
    texts = np.array([*view.get_display_texts(column.texts), None], object)
    if not schema.case_sensitive:
        texts[:-1] = [text.removesuffix(".0") if column.is_numeric else text for text in texts[:-1]]
        texts[np.isin(texts, _NULL_TEXTS)] = None
    is_filled = column.codes != column.empty_code
    codes = np.full(len(respondents.texts), -1)
    codes[respondents.codes[is_filled][::-1]] = column.codes[is_filled][::-1]
    if f"{(step := label.removesuffix(' answer'))} role" in view.labels:  # A study's wide export.
        label = step
    elif (heading := view.headings[index]).question:
        label = f"{heading.question} - {label}"
    return parse_attribute_column(label) or label or name, texts[codes]
