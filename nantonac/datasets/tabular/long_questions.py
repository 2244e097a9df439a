"""Detect the questions of a table with a row per answer, once its roles are known."""

from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, Ints
from nantonac.core.dataset import MissingItemPolicy, Role
from nantonac.core.text import normalize_header
from nantonac.datasets.reading import AnswerKind
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.assemble import QUESTIONS
from nantonac.datasets.tabular.column import Column
from nantonac.datasets.tabular.detection import Candidate, Detection
from nantonac.datasets.tabular.long_roles import LongRoles
from nantonac.datasets.tabular.scales import detect_scale
from nantonac.datasets.tabular.schema import QuestionSchema


def add_long_questions(detection: Detection, roles: LongRoles) -> None:
    """Add a question per value column and text of the question column."""
    view, reading, is_export = detection.view, detection.reading, detection.is_export
    if not roles.values:
        question = QuestionSchema("long", (), "interaction", "ratings")
        detection.candidates.append(Candidate(question))
        return
    titles = None if roles.question is None else view[roles.question]
    QUESTIONS.validate(len(titles.texts) if titles else 1, view.source)
    if is_export and reading.blank is None:
        detection.reading = replace(reading, blank=())  # In an export, 99 is only ever 99.
    stated_roles = _read_settings(detection, titles, "role", get_args(Role))
    policies = _read_settings(detection, titles, "missing", get_args(MissingItemPolicy))
    item_count = view[roles.item or 0].distinct_count
    for code, title in enumerate(titles.texts if titles else [""]):
        rows = np.flatnonzero(titles.codes == code) if titles else slice(None)
        for index, question in _describe_values(detection, roles.values).items():
            column = detection[index]
            if titles and column.is_blank[column.codes[rows]].all():
                continue
            candidate = Candidate(
                replace(
                    question,
                    name=title or question.name,
                    question_value=title if titles else None,
                    missing=policies.get(code, "not-shown"),
                    role=stated_roles.get(code, "preference" if is_export else None),
                )
            )
            detection.candidates.append(candidate)
            if is_export and question.kind:  # Its titles are ids, which state no direction.
                best = reading.best or ("low" if question.kind == "orders" else "high")
                kind = reading.kind or question.kind
                candidate.question = replace(candidate.question, kind=kind, best=best)
            else:
                get_answers = partial(_get_answers, detection, roles, column, rows)
                detect_scale(detection, candidate, [index], get_answers, item_count, rows)


def _describe_values(detection: Detection, values: list[int]) -> dict[int, QuestionSchema]:
    """By value column, the question as far as its heading shows it."""
    is_best_worst = detection.reading.layout == "best-worst"
    is_flag_pair = is_best_worst and len(values) == 2
    questions = {}
    for index in values[:1] if is_flag_pair else values:
        key, label = detection.keys[index], detection.labels[index]
        kind: AnswerKind | None = None
        if is_best_worst or keywords.RANK.fullmatch(key):
            kind = "orders"
        elif keywords.RATING.fullmatch(key):
            kind = "ratings"
        is_generic = key in ("rank", "rating") or (
            len(values) == 1 and (kind or not keywords.has_value_wording(label))
        )
        questions[index] = QuestionSchema(
            "long",
            detection.get_names(values if is_flag_pair else [index]),
            "" if is_generic else label,
            kind,
            "high" if is_best_worst else None,
            blank=detection.blank,
        )
    return questions


def _get_answers(
    detection: Detection, roles: LongRoles, column: Column, rows: Ints | slice
) -> tuple[Ints, Floats]:
    """Return each answer's respondent, or respondent and task, and its value."""
    row = detection.view[roles.respondent or 0].codes.astype(np.intp)
    if roles.task is not None:
        tasks = detection.view[roles.task]
        row = pd.factorize(row * len(tasks.texts) + tasks.codes)[0]
    value = column.get_numbers()[rows]
    return row[rows][~np.isnan(value)], value[~np.isnan(value)]


def _read_settings(
    detection: Detection, titles: Column | None, key: str, allowed: tuple[str, ...]
) -> dict[int, Any]:
    """Each question's value in the column `key`, by title code, if all its values are allowed."""
    if titles is None or key not in detection.keys:
        return {}
    column = detection.view[detection.keys.index(key)]
    known = {normalize_header(value): value for value in allowed} | {"": None}
    if not known.keys() >= set(map(normalize_header, column.texts)):
        return {}
    rows = np.flatnonzero(column.codes != column.empty_code)
    codes, first = np.unique(titles.codes[rows], return_index=True)
    texts = [column.texts[code] for code in column.codes[rows[first]]]
    return {c: known[normalize_header(t)] for c, t in zip(codes.tolist(), texts, strict=True)}
