"""Describe a data set in sentences, so that the user can see whether it was read correctly."""

import numpy as np

from nantonac.core.arrays import Ints
from nantonac.core.dataset import Dataset, Question
from nantonac.core.messages import Message, Parameter
from nantonac.core.text import format_list, format_quoted_list

_MAX_NAMES = 3
# Stored data sets may contain these notes, which describe the roles at the time of reading.
_STORED_ROLE_NOTES = ("Unless you choose with", "The column 'role' says")
_ROLE_CLAUSES = frozendict(
    preference="learn from", reference="are scored against", other="do not use"
)


def group_rounds_by_role(dataset: Dataset) -> dict[str, list[Question]]:
    """Like `Dataset.question_groups`, but rounds whose roles differ are listed separately."""
    groups: dict[str, list[Question]] = {}
    for group_id, rounds in dataset.question_groups.items():
        is_uniform = len(rounds) > 1 and len({question.role for question in rounds}) == 1
        groups |= {group_id: rounds} if is_uniform else {q.id: [q] for q in rounds}
    return groups


def list_notes(dataset: Dataset) -> list[str]:
    """The reader's notes, if any, followed by a note derived from the questions' current roles."""
    notes = [note for note in dataset.notes if not note.startswith(_STORED_ROLE_NOTES)]
    roles = {name: rounds[0].role for name, rounds in group_rounds_by_role(dataset).items()}
    if not dataset.notes or list(roles.values()) == ["preference"]:
        return notes
    clauses = [
        f"{clause} {format_quoted_list(ids)}"
        for role, clause in _ROLE_CLAUSES.items()
        if (ids := [name for name in roles if roles[name] == role])
    ]
    hint = t"Change it with {Parameter('question')} or {Parameter('reference')}."
    return [*notes, Message(t"Methods {format_list(clauses)}. {hint}")]


def describe_attributes(dataset: Dataset) -> list[str]:
    """One sentence that names the attributes, if there are any. It reveals no values."""
    names = format_quoted_list([attribute.name for attribute in dataset.attributes], 60)
    return [f"The respondents' attributes are {names}."] if names else []


def describe_questions(dataset: Dataset) -> list[str]:
    """One sentence per question, for the owner only: it reveals one respondent's top item."""
    return [
        _describe_rounds(rounds) if len(rounds) > 1 else _describe_question(dataset, rounds[0])
        for rounds in dataset.question_groups.values()
    ]


def _describe_rounds(rounds: list[Question]) -> str:
    lengths = np.concatenate([question.answers.lengths for question in rounds])
    respondent_count = len(np.unique(np.concatenate([q.answers.row for q in rounds])))
    item_count = len(np.unique(np.concatenate([q.answers.item for q in rounds])))
    lengths = lengths[lengths > 0]
    if not len(lengths):
        return "Nobody answered."
    return (
        f"{_format_people(respondent_count)} ordered {item_count:,} items in {len(lengths):,} "
        f"tasks ({_format_range(lengths)} items each)."
    )


def _describe_question(dataset: Dataset, question: Question) -> str:
    answers = question.answers
    lengths = answers.lengths[answers.lengths > 0]
    if not len(lengths):
        return "Nobody answered."
    respondents = _format_people(len(lengths))
    item_count = np.count_nonzero(np.bincount(answers.item))
    items = "1 item" if item_count == 1 else f"{item_count:,} items"
    if lengths.min() < item_count:
        items += f" ({_format_range(lengths)} each)"
    subject = "they" if len(lengths) == 1 else "the first"

    item, value = answers.item[: lengths[0]], answers.value[: lengths[0]]
    best = value.min() if question.kind == "order" else value.max()
    top_names = _format_names([dataset.items[index].name for index in item[value == best]])
    if question.kind == "order":
        tie = "joint " if np.count_nonzero(value == best) > 1 else ""
        return f"{respondents} ordered {items}; {subject} put {top_names} {tie}first."
    scale = " from {:g} to {:g}".format(*question.scale) if question.scale else ""
    return f"{respondents} rated {items}{scale}; {subject} liked {top_names} best, at {best:g}."


def _format_people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def _format_range(counts: Ints) -> str:
    return " to ".join(f"{bound:,}" for bound in sorted({counts.min(), counts.max()}))


def _format_names(names: list[str]) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 1], f"{len(names) - _MAX_NAMES + 1:,} others"]
    return format_list(names)
