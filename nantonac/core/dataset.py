"""`Dataset`: the immutable form into which every data source is read."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Literal

import numpy as np
import pandas as pd

from nantonac.core import limits
from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.catalogue import Catalogue
from nantonac.core.disk_cache import SourceVersion
from nantonac.core.display import render_summary_html
from nantonac.core.errors import NantonacError
from nantonac.core.long_frame import build_long_frame, format_attribute_column
from nantonac.core.memory import ThreadSafePickleMixin
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import format_quoted_list

QuestionKind = Literal["order", "rating"]
# Methods train on "preference" questions, are scored against a "reference", and ignore "other".
Role = Literal["preference", "reference", "other"]
MissingItemPolicy = Literal["not-shown", "ranked-below"]
# "study" is read from the study store. "study-copy" is a stored data set that was saved from one.
# "presumed-study-copy" is a stored data set without a recorded origin that resembles a copy.
Origin = Literal["external", "study", "study-copy", "presumed-study-copy"]

SOURCE_PREFIX = "study:"
_ROUND_ID = re.compile(r"(.+)-\d+( rank \(1 is best\))?")  # The suffix is from a wide export.


@dataclass(frozen=True, eq=False)
class Question:
    """One question, with its answers in long form: (respondent, item, rank or rating)."""

    id: str
    kind: QuestionKind
    answers: SparseRows  # One row per respondent of the data set. In an order, rank 1 is best.
    role: Role = "preference"
    scale: tuple[float, float] | None = None  # The lowest and highest possible rating.
    missing: MissingItemPolicy = "not-shown"  # The meaning of an item that an order omits.
    offered: tuple[int, ...] | None = None  # Item indices on the ballot; None means all.

    @classmethod
    def from_entries(
        cls, name: str, kind: QuestionKind, row_count: int, row: Ints, item: Ints, value: Floats
    ) -> Question:
        """Build from unsorted entries. Ranks are renumbered; a scale is the observed range."""
        row, item = row.astype(np.intp), item.astype(np.intp)
        order = np.argsort(row * (int(item.max(initial=0)) + 1) + item, kind="stable")
        answers = SparseRows(row_count, row[order], item[order], value[order].astype(float))
        if not np.isfinite(answers.value).all():
            raise NantonacError(f"Question {name!r} has an answer that is not a finite number.")
        if kind == "order":
            return cls(name, kind, answers.rank_values())
        scale = (float(value.min()), float(value.max())) if len(value) else None
        return cls(name, kind, answers, scale=scale)


@dataclass(frozen=True)
class Attribute:
    """A property of respondents, such as a region or an age group. No method trains on it."""

    name: str
    values: tuple[str | None, ...] = field(repr=False)  # One per respondent; None if unknown.

    @property
    def column(self) -> str:
        """The heading in a long table: the name, with a prefix if it could be misread."""
        return format_attribute_column(self.name)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(ThreadSafePickleMixin):
    """An immutable set of respondents' orders and ratings. `nantonac.load` returns one.

    Attributes:
        items: The items. Answers refer to them by index.
        respondents: The respondents' ids. Answers refer to them by index.
        questions: Each question, with its kind, role and answers.
        source: The name of the file, stored data set or study.
        simulated: Whether a model generated the answers.
        notes: The assumptions that the reader made.
        min_group_size: Pages show no result from fewer respondents. 1 for a visitor's own upload.
        origin: Whether the answers come from a study, which restricts who may see them.
        allows_clusters: False for the visitors' version of a study: see `core.privacy`.
        attributes: The respondents' attributes: each has a `name`, and `values` by respondent.
        design_note: How a study chose items and filtered responses, for a methods paragraph.
        respondent_dtype, item_dtype: The pandas dtypes in which results return the ids. They
            are those of the source frame's columns, and "str" for a file.
        is_study_export: Whether its file has the columns of a study's export.
        source_version: The file that it was read from, if the disk cache may hold its models.

    Example:
        >>> data = nantonac.load("simulated")
        >>> [question.id for question in data.questions]
        ['order-a', 'rating-b', 'order-b']
    """

    items: Catalogue
    respondents: tuple[str, ...]
    questions: tuple[Question, ...]
    source: str
    simulated: bool = False
    notes: tuple[str, ...] = ()
    min_group_size: int = MIN_GROUP_SIZE
    origin: Origin = "external"
    allows_clusters: bool = True
    attributes: tuple[Attribute, ...] = ()
    respondent_dtype: str = "str"
    item_dtype: str = "str"
    design_note: str = ""
    is_study_export: bool = False
    source_version: SourceVersion | None = None

    def __post_init__(self) -> None:
        limits.RESPONDENTS.validate(len(self.respondents), self.source)
        limits.ANSWERS.validate(self.answer_count, self.source)
        if not self.answer_count:
            raise NantonacError(f"{self.source} holds no answers.")
        if len({question.id for question in self.questions}) < len(self.questions):
            raise NantonacError(f"Two questions in {self.source} have the same name.")
        if len({attribute.name for attribute in self.attributes}) < len(self.attributes):
            raise NantonacError(f"Two attributes in {self.source} have the same name.")
        for attribute in self.attributes:
            if len(attribute.values) != len(self.respondents):
                raise NantonacError(
                    f"Attribute {attribute.name!r} has {len(attribute.values):,} values for "
                    f"{len(self.respondents):,} respondents."
                )
        for question in self.questions:
            self._validate_answers(question)
            for array in (question.answers.row, question.answers.item, question.answers.value):
                array.flags.writeable = False

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.source!r}: {len(self.respondents):,} respondents, "
            f"{len(self.items):,} items, {self.answer_count:,} answers>"
        )

    def _repr_html_(self) -> str:
        rows = [
            {
                "question": question.id,
                "kind": question.kind,
                "role": question.role,
                "scale": "{:g} to {:g}".format(*question.scale) if question.scale else "",
                "respondents": np.count_nonzero(question.answers.lengths),
                "items": np.count_nonzero(np.bincount(question.answers.item)),
                "answers": len(question.answers.value),
            }
            for question in self.questions
        ]
        notes = ["The answers are simulated."] * self.simulated
        if self.attributes:
            notes.append(f"Attributes: {', '.join(a.name for a in self.attributes)}.")
        return render_summary_html(repr(self)[1:-1], pd.DataFrame(rows), [*notes, *self.notes])

    @property
    def is_from_study(self) -> bool:
        """Whether the answers were collected by a study, or are presumed to have been."""
        return self.origin != "external"

    @property
    def answer_count(self) -> int:
        return sum(len(question.answers.value) for question in self.questions)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can affect a result, used as the key of every cache."""
        if not self.attributes:
            return self.answers_fingerprint
        attributes = [(attribute.name, attribute.values) for attribute in self.attributes]
        content = json.dumps([self.answers_fingerprint, attributes])
        return hashlib.sha256(content.encode()).hexdigest()[:24]

    @cached_property
    def answers_fingerprint(self) -> str:
        """Like `fingerprint`, but independent of `attributes`."""
        item_metadata = [(item.id, item.name, item.categories, item.weight) for item in self.items]
        digest = hashlib.sha256(repr((item_metadata, self.simulated)).encode())
        if not self.allows_clusters:
            digest.update(b"no clusters")
        get_metadata = attrgetter("id", "kind", "role", "scale", "missing", "offered")
        for question in self.questions:
            rows = question.answers
            shape = (rows.row_count, len(rows.value))
            digest.update(repr(get_metadata(question)).encode())
            for array in (np.array(shape), rows.row, rows.item, rows.value):
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:24]

    @property
    def reference(self) -> Question | None:
        return next((q for q in self.questions if q.role == "reference"), None)

    @cached_property
    def question_groups(self) -> dict[str, list[Question]]:
        """The questions by id, with the orders ID-1, ID-2… as the rounds of one question, ID."""
        ids = {question.id for question in self.questions}
        groups: dict[str, list[Question]] = {}
        for question in self.questions:
            match = _ROUND_ID.fullmatch(question.id) if question.kind == "order" else None
            group_id = match[1] if match and match[1] not in ids else question.id
            groups.setdefault(group_id, []).append(question)
        return groups

    @cached_property
    def preferences(self) -> Preferences:
        """The answers to the questions whose role is "preference"."""
        training = [q for q in self.questions if q.role == "preference"]
        orders, users = _stack_orders([self.get_ranks(q) for q in training if q.kind == "order"])
        rating_questions = [q for q in training if q.kind == "rating" and q.scale]
        ratings, scale = _pool_ratings(rating_questions, len(self.respondents))
        return Preferences(self.items, ratings, orders, users, scale)

    @property
    def displayable_mask(self) -> Bools:
        """The items that at least `min_group_size` respondents answered."""
        return self.preferences.item_user_counts >= self.min_group_size

    def get_ranks(self, question: Question) -> SparseRows:
        """An order question's ranks. With "ranked-below", omitted items are added, tied last."""
        answers = question.answers
        if question.missing == "not-shown":
            return answers
        offered = np.array(question.offered or range(len(self.items)))
        voters = np.flatnonzero(answers.lengths)
        limits.ANSWERS.validate(len(voters) * len(offered), f"With omitted items, {question.id!r}")
        last_rank = (answers.lengths[voters] + 1 + len(offered)) / 2
        ranks = np.repeat(last_rank[:, None], len(offered), axis=1)
        column = pd.Index(offered).get_indexer(answers.item)
        ranks[np.searchsorted(voters, answers.row), column] = answers.value
        row = np.repeat(voters, len(offered))
        return SparseRows(answers.row_count, row, np.tile(offered, len(voters)), ranks.ravel())

    def get_question(self, key: str) -> Question:
        """Look up a question by id, then by case-insensitive id, then by 1-based number."""
        if question := _look_up_name({q.id: q for q in self.questions}, key):
            return question
        if key.isdecimal() and 1 <= int(key) <= len(self.questions):
            return self.questions[int(key) - 1]
        names = format_quoted_list([question.id for question in self.questions], 60)
        raise NantonacError(f"{self.source} has no question {key!r}. It has {names}.")

    def get_rounds(self, key: str) -> list[Question]:
        """Look up every round of a question in `question_groups`, or else a single question."""
        return _look_up_name(self.question_groups, key) or [self.get_question(key)]

    def get_attribute(self, name: str) -> Attribute:
        """Look up an attribute by name, then by case-insensitive name."""
        if attribute := _look_up_name({a.name: a for a in self.attributes}, name):
            return attribute
        names = ", ".join(repr(attribute.name) for attribute in self.attributes) or "none"
        raise NantonacError(f"{self.source} has no attribute {name!r}. It has {names}.")

    def select_questions(
        self, questions: Sequence[str] = (), reference: str | None = None
    ) -> Dataset:
        """Reassign roles, so that methods train on `questions` and are scored on `reference`."""
        if not questions and reference is None:
            return self
        training = [question for name in questions for question in self.get_rounds(name)]
        scored = self.reference if reference is None else self.get_question(reference)
        if reference is not None and scored and (scored.kind != "order" or scored in training):
            raise NantonacError(
                f"{scored.id!r} cannot be the reference: it must be an order question "
                "that the methods do not train on."
            )

        def get_role(question: Question) -> Role:
            if question in training:
                return "preference"
            if question is scored:
                return "reference"
            return "preference" if not training and question.role == "preference" else "other"

        return replace(self, questions=tuple(replace(q, role=get_role(q)) for q in self.questions))

    def remap_items(self, items: Catalogue, index: Sequence[int]) -> Dataset:
        """Switch to the catalogue `items`, in which the current item i is `index[i]`."""
        new_index = np.array(index)
        questions = tuple(
            replace(
                q,
                answers=SparseRows.from_entries(
                    q.answers.row_count, q.answers.row, new_index[q.answers.item], q.answers.value
                ),
                offered=tuple(index[item] for item in q.offered or range(len(index))),
            )
            for q in self.questions
        )
        return replace(self, items=items, questions=questions)

    def to_frame(self) -> pd.DataFrame:
        """Return the answers in long format.

        Returns:
            One row per answer, with the columns respondent, question, item (its id), name, rank
            (1 is best, ties share a mid-rank) and rating. One of rank and rating is NaN.
            A column per attribute follows.
            Its `attrs` has the roles, missing-item policies and simulated flag, for `load`.

        Example:
            >>> frame = nantonac.load("simulated").to_frame()
            >>> mean_ratings = frame.groupby("name")["rating"].mean()
        """
        return build_long_frame(self)

    def _validate_answers(self, question: Question) -> None:
        rows = question.answers

        def reject_entries(is_invalid: Bools, problem: str) -> None:
            if len(entries := np.flatnonzero(is_invalid)):
                respondent = self.respondents[rows.row[entries[0]]]
                item_name = self.items[rows.item[entries[0]]].name
                raise NantonacError(
                    f"In {self.source}, question {question.id!r}, respondent {respondent!r} "
                    f"has {item_name!r} {problem}."
                )

        reject_entries(rows.mark_duplicates(), "twice. Remove one of the two answers")
        if question.scale:
            low, high = question.scale
            is_off_scale = (rows.value < low) | (rows.value > high)
            reject_entries(is_off_scale, f"rated off the scale of {low:g} to {high:g}")


def _look_up_name[T](values: dict[str, T], key: str) -> T | None:
    """Prefer an exact match of `key` to a case-insensitive one."""
    for normalize in (str, str.casefold):
        for name, value in values.items():
            if normalize(name) == normalize(key.strip()):
                return value
    return None


def _stack_orders(questions: list[SparseRows]) -> tuple[SparseRows, Ints]:
    """Return one row per non-empty order, sorted by user, and each row's user index."""
    if not questions:
        return SparseRows.from_mappings([]), np.zeros(0, dtype=np.intp)
    keys = np.concatenate([q.row * len(questions) + i for i, q in enumerate(questions)])
    order = np.argsort(keys, kind="stable")
    unique_keys, row = np.unique(keys[order], return_inverse=True)
    item = np.concatenate([q.item for q in questions])[order]
    rank = np.concatenate([q.value for q in questions])[order]
    return SparseRows(len(unique_keys), row, item, rank), unique_keys // len(questions)


def _pool_ratings(
    questions: list[Question], user_count: int
) -> tuple[SparseRows, tuple[float, float] | None]:
    """Return one row of mean ratings per user, and a scale that spans every question's."""
    if not questions:
        return SparseRows.from_mappings([{}] * user_count), None
    if len(questions) == 1:
        return questions[0].answers, questions[0].scale
    bounds = [bound for question in questions for bound in question.scale or ()]
    pooled = SparseRows.from_entries(
        user_count,
        np.concatenate([q.answers.row for q in questions]),
        np.concatenate([q.answers.item for q in questions]),
        np.concatenate([q.answers.value for q in questions]),
    )
    return pooled, (min(bounds), max(bounds))
