"""Read a PrefLib file as a data set."""

import re
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core import limits
from nantonac.core.arrays import Bools, Floats
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.text import format_quoted_list
from nantonac.datasets.expansion_limit import ExpansionLimit
from nantonac.datasets.preflib.ballots import Ballots, parse_ballots
from nantonac.datasets.preflib.header import (
    CATEGORIES,
    NumberedLines,
    PrefLibHeader,
    parse_header,
    parse_legacy_header,
)
from nantonac.datasets.reading import AnswerKind, Reading
from nantonac.datasets.tabular.assemble import ParsedQuestion, assemble_dataset
from nantonac.datasets.tabular.column import parse_number
from nantonac.datasets.tabular.schema import QuestionSchema
from nantonac.datasets.tabular.text import decode_text

SUFFIXES = (".soc", ".soi", ".toc", ".toi", ".cat")
# One line can represent millions of voters.
ANSWER_EXPANSION_LIMIT = ExpansionLimit(
    10_000_000, 100, "answers", "Divide its voter counts by ten or more."
)

_LINE_LIMIT = limits.Limit(3_000_000, "lines")
_HEADER_LINE = re.compile(rb"^# ?(DATA TYPE|ALTERNATIVE NAME \d+):", re.MULTILINE)


def is_preflib(name: str, content: bytes = b"") -> bool:
    """Detect by extension or else by header, since browsers save these files as .txt."""
    return name.lower().endswith(SUFFIXES) or bool(_HEADER_LINE.search(content[:5000]))


def read_preflib(name: str, content: bytes, reading: Reading) -> Dataset:
    """Each voter becomes a respondent. Categories become ratings, the first the highest."""
    text, notes = decode_text(name, content, reading.encoding)
    header, ballots = _parse_text(name, text)
    _validate_ballots(name, header, ballots, len(content))
    has_votes = (ballots.voter_counts > 0) & (ballots.positions.lengths > 0)
    if not has_votes.any():
        raise NantonacError(f"{name} holds no votes.")
    if empty_count := ballots.voter_counts[~has_votes].sum():
        notes.append(f"Voters left out, as their ballots are empty: {empty_count:,}.")

    answers = ballots.positions.filter_entries(has_votes[ballots.positions.row])
    value, scale = answers.value, None
    kind: AnswerKind = "orders"
    if (header.metadata.get("DATA TYPE") or PurePath(name).suffix[1:]).lower() == "cat":
        levels = _derive_category_ratings(header, ballots, notes)
        kind, value = "ratings", levels[value.astype(int) - 1]
        scale = (float(levels[-1]), float(levels[0]))
    schema = QuestionSchema(
        "lists",
        (),
        header.metadata.get("TITLE", ""),
        reading.kind or kind,
        reading.best or ("low" if kind == "orders" else "high"),
        scale=scale,
        missing=reading.missing or "not-shown",
    )
    names = {str(number): label or str(number) for number, label in header.alternatives.items()}
    raw_question = ParsedQuestion(
        schema,
        list(names),
        answers.row,
        answers.item,
        value,
        lambda answer: ballots.format_location(answers.row[answer]),
    )
    # Rank each ballot line once, then repeat it for its voters.
    dataset = assemble_dataset(name, [""] * answers.row_count, [raw_question], notes, names)
    (question,) = dataset.questions
    ballot_index = np.repeat(np.arange(has_votes.sum()), ballots.voter_counts[has_votes])
    voter_numbers = np.flatnonzero(np.repeat(has_votes, ballots.voter_counts)) + 1
    return replace(
        dataset,
        respondents=tuple(map(str, voter_numbers.tolist())),
        questions=(replace(question, answers=question.answers.select_rows(ballot_index)),),
        simulated=header.metadata.get("MODIFICATION TYPE", "").lower() == "synthetic",
    )


def _parse_text(name: str, text: str) -> tuple[PrefLibHeader, Ballots]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    _LINE_LIMIT.validate(text.count("\n"), name)
    buffer = pa.array([text.encode(errors="replace")], pa.large_string())
    lines = pc.utf8_trim_whitespace(pc.split_pattern(buffer, "\n").flatten())
    is_nonempty, is_comment = (
        mask.to_numpy(zero_copy_only=False)
        for mask in (pc.not_equal(lines, ""), pc.starts_with(lines, "#"))
    )
    if not is_nonempty.any():
        raise NantonacError(f"{name} is empty. Download it again.")

    def select_lines(mask: Bools) -> NumberedLines:
        rows = np.flatnonzero(mask)[: 2 * limits.ITEMS.maximum]
        return list(zip((rows + 1).tolist(), lines.take(rows).to_pylist(), strict=True))

    if is_comment[is_nonempty.argmax()]:
        header, header_length = parse_header(name, select_lines(is_comment)), 0
    else:
        header, header_length = parse_legacy_header(name, select_lines(is_nonempty))
    if header.metadata.get("DATA TYPE", "").lower() == "wmd":
        raise NantonacError(f"{name} holds a matching graph. Use a file of orders or categories.")
    if not header.alternatives:
        raise NantonacError(f"{name} has no ALTERNATIVE NAME lines. Use a complete PrefLib file.")
    limits.ITEMS.validate(len(header.alternatives), name)
    rows = np.flatnonzero(is_nonempty & ~is_comment)[header_length:]
    return header, parse_ballots(name, lines.take(rows), rows + 1, list(header.alternatives))


def _validate_ballots(name: str, header: PrefLibHeader, ballots: Ballots, file_bytes: int) -> None:
    """Check the ballots against the size limits and the header."""
    voter_count = sum(ballots.voter_counts.tolist())
    limits.RESPONDENTS.validate(voter_count, name)
    answer_count = int(ballots.positions.lengths @ ballots.voter_counts)
    limits.ANSWERS.validate(answer_count, name)
    ANSWER_EXPANSION_LIMIT.validate(answer_count, file_bytes, name)
    if (declared := header.get_count("VOTERS")) not in (None, voter_count):
        raise NantonacError(
            f"{name} declares {declared} voters, but its ballots add up to {voter_count}. "
            "It may be truncated: download it again, or correct the number."
        )
    if (data_type := header.metadata.get("DATA TYPE", "").lower()) in ("soc", "toc"):
        ballots.reject_rows(
            ballots.positions.lengths < len(header.alternatives),
            f"this order omits alternatives, which {data_type} does not allow. The file may be "
            f"truncated: download it again, or set its DATA TYPE to {data_type[:2]}i.",
        )


def _derive_category_ratings(header: PrefLibHeader, ballots: Ballots, notes: list[str]) -> Floats:
    """One rating per category: its name if the names are descending numbers, else n, …, 1."""
    names = [header.categories[number] for number in sorted(header.categories)]
    category_count = header.get_count("CATEGORIES") or max(
        len(names), int(ballots.group_counts.max())
    )
    CATEGORIES.validate(category_count, ballots.filename)
    ballots.reject_rows(
        ballots.group_counts > category_count,
        f"there are only {category_count} categories. Correct it.",
    )
    levels = np.array([parse_number(name) for name in names])
    if len(names) != category_count or not (
        np.isfinite(levels).all() and (np.diff(levels) < 0).all()
    ):
        levels = np.arange(category_count, 0, -1, dtype=float)
    name_list = f" ({format_quoted_list(names)})" if names else ""
    notes.append(f"The categories{name_list} count as {levels[0]:g} down to {levels[-1]:g}.")
    return levels
