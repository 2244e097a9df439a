"""Combine parsed questions into a data set, with notes on how they were interpreted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from nantonac.core import limits
from nantonac.core.arrays import Floats, Ints, compute_mid_ranks
from nantonac.core.catalogue import LazyCatalogue
from nantonac.core.dataset import Attribute, Dataset, Question
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import deduplicate_names, quote_text
from nantonac.datasets.reading import AmbiguousInputError
from nantonac.datasets.tabular.schema import QuestionSchema
from nantonac.datasets.tabular.sorting import find_repeats, sort_entries

QUESTIONS = limits.Limit(1_000, "questions")
_MIN_AGREEMENT = 0.5  # The correlation at which two questions measure one preference.
_MAX_IMPLICIT_RANKS, _MAX_IMPLICIT_RANKS_PER_ANSWER = 3_000_000, 1_000


class DuplicateAnswerError(NantonacError):
    """A respondent has the same item twice in one question."""


@dataclass(frozen=True, eq=False)
class ParsedQuestion:
    """One question's answers, as the file gives them."""

    schema: QuestionSchema
    items: Sequence[str]  # Distinct ids.
    row: Ints  # Per answer, its row, or its respondent once rows are grouped.
    item: Ints  # Indexes `items`.
    value: Floats
    locate: Callable[[int], str]  # Names an answer's cell.
    is_later_task: bool = False  # Whether it repeats the previous question, and shares its role.

    def rename_items(self, ids: Sequence[str]) -> ParsedQuestion:
        """Items that get the same id are merged."""
        codes, distinct = pd.factorize(np.array(ids, object))
        return replace(self, items=distinct.tolist(), item=codes.take(self.item))

    def drop_answers(self, indices: Ints) -> ParsedQuestion:
        is_kept = np.ones(len(self.row), dtype=bool)
        is_kept[indices] = False
        return self.select_answers(np.flatnonzero(is_kept)) if len(indices) else self

    def select_answers(self, indices: Ints) -> ParsedQuestion:
        return replace(
            self,
            row=self.row[indices],
            item=self.item[indices],
            value=self.value[indices],
            locate=lambda index: self.locate(indices[index]),
        )


def assemble_dataset(
    source: str,
    respondents: Sequence[str],
    parsed: Sequence[ParsedQuestion],
    notes: Sequence[str],
    item_names: Mapping[str, str],
    attributes: Sequence[tuple[str, np.ndarray]] = (),
) -> Dataset:
    """Respondents without answers are dropped.

    `item_names` maps ids to names that differ. `attributes` has names and values by respondent.
    """
    QUESTIONS.validate(len(parsed), source)
    limits.ANSWERS.validate(sum(len(question.value) for question in parsed), source)
    item_ids, ballots = _index_items(parsed)
    names = [item_names.get(i, i) for i in item_ids] if item_names else item_ids
    catalogue = LazyCatalogue(item_ids, names)
    answers = [
        _sort_answers(question, offered, respondents, catalogue)
        for question, offered in zip(parsed, ballots, strict=True)
    ]
    has_answers = np.zeros(len(respondents), dtype=bool)
    for rows in answers:
        has_answers[rows.row] = True
    if not has_answers.all():
        respondents = list(compress(respondents, has_answers))
        new_row = np.cumsum(has_answers) - 1
        answers = [replace(a, row_count=len(respondents), row=new_row[a.row]) for a in answers]
    limits.RESPONDENTS.validate(len(respondents), source)

    ids = deduplicate_names(q.schema.name or str(q.schema.kind) for q in parsed)
    questions = []
    for question_id, question, rows, offered in zip(ids, parsed, answers, ballots, strict=True):
        questions.append(
            _build_question(question_id, question.schema, rows, offered, len(catalogue))
        )
        if not question.is_later_task:
            is_named = any(not other.is_later_task for other in parsed[1:])
            subject = f" to {quote_text(question_id)}" if is_named else ""
            notes = [*notes, *_describe_scale(subject, question, questions[-1])]
    names = deduplicate_names(name for name, _ in attributes)
    return Dataset(
        catalogue,
        tuple(respondents),
        tuple(_assign_roles(questions, parsed, len(catalogue))),
        source,
        notes=tuple(dict.fromkeys(notes)),
        attributes=tuple(
            Attribute(name, tuple(values[has_answers].tolist()))
            for name, (_, values) in zip(names, attributes, strict=True)
        ),
    )


def _index_items(parsed: Sequence[ParsedQuestion]) -> tuple[Sequence[str], list[Ints]]:
    """Return all item ids, and for each question the indices of its own among them."""
    if len(parsed) == 1:
        return parsed[0].items, [np.arange(len(parsed[0].items))]
    codes, ids = pd.factorize(np.concatenate([np.array(q.items, object) for q in parsed]))
    return ids.tolist(), np.split(codes, np.cumsum([len(q.items) for q in parsed[:-1]]))


def _sort_answers(
    question: ParsedQuestion, offered: Ints, respondents: Sequence[str], items: LazyCatalogue
) -> SparseRows:
    """`offered` has the index in `items` of each of the question's items."""
    item_count = len(items)
    is_identity = np.array_equal(offered, np.arange(len(offered)))
    item = question.item if is_identity else offered.astype(np.int32).take(question.item)
    rows = sort_entries((len(respondents), item_count), question.row, item, question.value)
    if rows.mark_duplicates().any():
        entries = find_repeats(question.row, item)
        keys = question.row[entries].astype(int) * item_count + item[entries]
        index = int(entries[pd.Index(keys).duplicated().argmax()])
        raise DuplicateAnswerError(
            f"{question.locate(index)}: {quote_text(respondents[question.row[index]])} has "
            f"{quote_text(items[item[index]].name)} twice. Keep one of the two, "
            "or give each respondent a unique id if two of them share one."
        )
    return rows


def _build_question(
    question_id: str, schema: QuestionSchema, rows: SparseRows, offered: Ints, item_count: int
) -> Question:
    if schema.kind == "ratings":
        low, high = schema.scale or (float(rows.value.min()), float(rows.value.max()))
        if schema.best == "low":
            is_on_scale = (rows.value >= low) & (rows.value <= high)
            flipped = low + high - rows.value
            rows = rows.replace_values(np.where(is_on_scale, flipped.clip(low, high), flipped))
        return Question(question_id, "rating", rows, scale=(low, high))
    ranks = rows.replace_values(-rows.value) if schema.best == "high" else rows
    if not _has_consecutive_ranks(ranks):
        ranks = ranks.replace_values(compute_mid_ranks(ranks.value, ranks.row))
    ballot = tuple(np.sort(offered).tolist())
    rank_count = int(np.count_nonzero(ranks.lengths)) * len(ballot)
    max_count = max(_MAX_IMPLICIT_RANKS, _MAX_IMPLICIT_RANKS_PER_ANSWER * len(ranks.value))
    if schema.missing == "ranked-below" and rank_count > max_count:
        raise AmbiguousInputError(
            t"{quote_text(question_id)} has {len(ranks.value):,} answers on {len(ballot):,} items. "
            t"With the rest ranked below them they would be {rank_count:,}, which is too many. "
            t"Read it with {Parameter('missing', 'not-shown')}.",
            "missing",
            ["not-shown"],
        )
    subset = ballot if len(ballot) < item_count else None
    return Question(question_id, "order", ranks, missing=schema.missing, offered=subset)


def _has_consecutive_ranks(ranks: SparseRows) -> bool:
    """Whether every order is already 1, 2, 3…, which is faster to check than to enforce."""
    with np.errstate(invalid="ignore"):
        values = ranks.value.astype(np.min_scalar_type(ranks.lengths.max()))
    if (values != ranks.value).any() or values.min() < 1:
        return False
    slots = ranks.starts.take(ranks.row)
    slots += values
    is_filled = np.zeros(int(slots.max()) + 1, dtype=bool)
    is_filled[slots] = True  # Each order must fill its own range.
    return bool(np.count_nonzero(is_filled[: len(slots) + 1]) == len(slots))


def _assign_roles(
    questions: list[Question], parsed: Sequence[ParsedQuestion], item_count: int
) -> list[Question]:
    """Without a stated role, a question is trained on if it is primary or agrees with that one."""
    roles = [question.schema.role for question in parsed]
    primary = next((roles.index(role) for role in ("preference", None) if role in roles), None)
    for index, question in enumerate(questions):
        if primary is not None and roles[index] is None:
            # Two rating grids are nearly always two qualities, such as taste and price.
            is_second_grid = question.kind == "rating" and any(
                (other.kind, role) == ("rating", "preference")
                for other, role in zip(questions, roles, strict=True)
            )
            if parsed[index].is_later_task:
                roles[index] = roles[index - 1]
            elif index == primary or (
                not is_second_grid and _is_in_agreement(questions[primary], question, item_count)
            ):
                roles[index] = "preference"
    return [replace(q, role=role or "other") for q, role in zip(questions, roles, strict=True)]


def _is_in_agreement(first: Question, second: Question, item_count: int) -> bool:
    pair = (first, second)
    if not np.array_equal(
        np.bincount(first.answers.item) > 0, np.bincount(second.answers.item) > 0
    ):
        return False
    first_keys, second_keys = (q.answers.row * item_count + q.answers.item for q in pair)
    _, *shared = np.intersect1d(first_keys, second_keys, assume_unique=True, return_indices=True)
    a, b = (
        (q.answers.value - q.answers.means[q.answers.row])[indices] * (-1) ** (q.kind == "order")
        for q, indices in zip(pair, shared, strict=True)
    )
    return bool(a @ b > _MIN_AGREEMENT * np.linalg.norm(a) * np.linalg.norm(b))


def _describe_scale(subject: str, parsed: ParsedQuestion, question: Question) -> list[str]:
    best = parsed.schema.best
    hint = t"Change it with {Parameter('kind')} or {Parameter('best')}."
    if parsed.schema.layout in ("pairs", "best-worst"):
        return []
    if not parsed.schema.columns and parsed.schema.layout == "long":
        return ["There is no rank or rating column: each row counts as one interaction."]
    if question.scale:
        low, high = question.scale
        top = f"{low:g} as the best, and turned so that higher is better"
        top = top if best == "low" else f"{high:g} as the best"
        scale = t"from {low:g} to {high:g}"
        notes = [t"The answers{subject} were read as ratings {scale} with {top}. {hint}"]
        if low <= 0 and low % 1 == 0:
            blank = Parameter("blank", (f"{low:g}",))
            notes.append(t"{low:g} counts as a rating. If it means no answer, give {blank}.")
    else:
        top = "the highest number" if best == "high" else "place 1"
        notes = [t"The answers{subject} were read as orders with {top} as the best. {hint}"]
        lengths = question.answers.lengths
        if lengths[lengths > 0].min() < len(parsed.items):
            policy = "ranked below the rest" if question.missing == "ranked-below" else "not shown"
            hint = t"Change it with {Parameter('missing')}."
            notes.append(t"An item missing from an answer{subject} counts as {policy}. {hint}")
    return list(map(Message, notes))
