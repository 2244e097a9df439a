"""Group a wide table's columns into questions, by their headings alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import takewhile

from nantonac.core.text import normalize_header
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.header import Heading

_NUMBERED_CODE = re.compile(r"(.+)[_-]x?\d+(?:_RANK)?")
_COPY = re.compile(r"(.*[^\d .])(\.?\d)")
_SEPARATOR = re.compile(r" [-–|] |: |[_.]| (?=\()")
_MIN_TITLE_LENGTH = 8  # "X-Men" and "X-Files" share no title.

# By column: a key for its question, the question's title, and the column's own label.
type Splits = dict[int, tuple[str, str, str]]
type Headings = dict[int, Heading]


@dataclass
class Group:
    title: str
    columns: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    is_marked: bool = False  # Whether a survey tool's notation or the title marks it as a question.


def group_columns(headings: Headings) -> list[Group]:
    """Return the questions that span several columns."""
    groups: list[Group] = []
    marked = (_split_by_question_row, _split_by_code, _split_by_brackets)
    unmarked = (_split_by_position, _split_by_suffix, _split_by_copy, _split_by_prefix)
    for split in (*marked, *unmarked, _split_by_template):
        grouped = {column for group in groups for column in group.columns}
        splits = split({column: h for column, h in headings.items() if column not in grouped})
        current: dict[str, Group] = {}
        for column, (key, title, label) in sorted(splits.items()):
            # Two questions may have one title: the second repeats the first label.
            if key not in current or current[key].labels[0] == label:
                is_marked = split in (*marked, _split_by_copy) or keywords.has_value_wording(title)
                current[key] = Group(title, is_marked=is_marked)
                groups.append(current[key])
            current[key].columns.append(column)
            current[key].labels.append(label)
        groups = [group for group in groups if len(group.columns) > 1]
    groups.sort(key=lambda group: group.columns[0])
    for grid in find_grids(groups):
        if _is_typical(
            keywords.SENSORY_QUALITY, grid[0].labels
        ):  # "Brie - Taste": each title is an item.
            titles = [group.title for group in grid]
            groups = [group for group in groups if group not in grid] + [
                Group(label, [group.columns[index] for group in grid], titles, is_marked=True)
                for index, label in enumerate(grid[0].labels)
            ]
    return sorted(groups, key=lambda group: group.columns[0])


def find_grids(groups: list[Group]) -> list[list[Group]]:
    """Find the sets of groups that share their labels, and whose titles could be items."""
    by_labels = defaultdict(list)
    for group in groups:
        if group.title and not keywords.has_value_wording(group.title):
            by_labels[tuple(group.labels)].append(group)
    return [
        grid
        for grid in by_labels.values()
        if len(titles := {group.title for group in grid}) == len(grid) > 1
        and not _is_typical(keywords.QUESTION_TITLE, titles)
        and not any(re.search(r"\?| .* .* ", title) for title in titles)
    ]


def _is_typical(pattern: re.Pattern[str], headings: Collection[str]) -> bool:
    """Whether at least half of `headings` match."""
    return 2 * sum(bool(pattern.fullmatch(normalize_header(h))) for h in headings) >= len(headings)


def strip_common_affixes(texts: list[str]) -> tuple[str, list[str]]:
    """Convert "Rate Tea now" and "Rate Pie now" to ("Rate … now", ["Tea", "Pie"])."""
    prefix = re.sub(r"[^\s_.]*$", "", _get_common_prefix(texts))
    suffix = re.sub(r"^[^\s_.?]*", "", _get_common_prefix([text[::-1] for text in texts])[::-1])
    labels = [text.removeprefix(prefix).removesuffix(suffix) or text for text in texts]
    return f"{prefix}…{suffix}" if prefix or suffix else "", labels


def _get_common_prefix(texts: list[str]) -> str:
    characters = takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in characters)


def _split_by_question_row(headings: Headings) -> Splits:
    return {c: (h.question, h.question, h.label) for c, h in headings.items() if h.question}


def _split_by_code(headings: Headings) -> Splits:
    """Q3_1, Q3_2… above labels that all start with the question."""
    by_stem = defaultdict(list)
    for column, heading in headings.items():
        if match := _NUMBERED_CODE.fullmatch(heading.import_id or heading.code):
            by_stem[match[1]].append(column)
    splits: Splits = {}
    for stem, columns in by_stem.items():
        labels = [headings[column].label.removesuffix(" - Rank") for column in columns]
        prefix = _get_common_prefix([re.sub(" [–—] ", " - ", label) for label in labels])
        is_bare = " - " not in prefix and len(prefix) > _MIN_TITLE_LENGTH  # In older exports.
        title, separator, _ = prefix.rpartition("-" if is_bare else " - ")
        name = title or headings[columns[0]].code.rpartition("_")[0] or stem
        for column, label in zip(columns, labels, strict=True):
            splits[column] = (stem, name, label[len(title + separator) :].strip() or label)
    return splits


def _split_by_brackets(headings: Headings) -> Splits:
    """ "Question [Item]", "Question [Item][Scale 2]" and "G1[SQ1]. Question [Item]"."""
    splits: Splits = {}
    for column, heading in headings.items():
        label = re.sub(r"^(\w+)\[\w+\]\. ", r"\1. ", heading.label)
        label, *scale = re.split(r"(?<=\]) ?\[(Scale \d|\d)\]$", label)
        depth = 0
        for position in reversed(range(len(label) if label.endswith("]") else 0)):
            depth += {"]": 1, "[": -1}.get(label[position], 0)
            if depth == 0:
                title = " ".join([label[:position].strip(), *scale]).strip()
                splits[column] = (title, title, label[position + 1 : -1].strip())
                break
    return splits


def _split_by_position(headings: Headings) -> Splits:
    """ "First choice", "Your second choice"…, with or without a question before them."""
    labels = {
        column: heading.label
        for column, heading in headings.items()
        if keywords.parse_position(heading.label) and not keywords.FOLLOW_UP.search(heading.label)
    }
    # Questions that are worded alike may be interleaved. Others end where a position recurs.
    wordings = {column: keywords.ANY_POSITION.sub("", label) for column, label in labels.items()}
    is_alike = 1 not in Counter(wordings.values()).values()
    splits, run, positions = {}, 0, set[int | None]()
    for column, label in labels.items():
        if (position := keywords.parse_position(label)) in positions:
            run, positions = run + 1, set()
        positions.add(position)
        title = label.rpartition(" - " if " - " in label else ": ")[0]
        title = "" if keywords.parse_position(title) else title
        splits[column] = (wordings[column] if is_alike else str(run), title, label)
    by_key = defaultdict(list)
    for key, title, label in splits.values():
        by_key[key].append(label.removeprefix(title))
    # "Rate - Second Best" beside "Rate - Tea" is an item.
    return {
        c: s for c, s in splits.items() if not s[1] or keywords.is_position_series(by_key[s[0]])
    }


def _split_by_suffix(headings: Headings) -> Splits:
    """ "Tea_rank", "Pie_rank"; and beside "Tea_liking" and "Pie_liking", also "Tea_sweetness"."""
    options = {
        column: [
            (h.label[: m.start()], h.label[m.end() :].strip("()"))
            for m in _SEPARATOR.finditer(h.label)
        ]
        for column, h in headings.items()
    }
    counts = Counter(suffix for splits in options.values() for _, suffix in splits)
    options = {c: [s for s in splits if s[0] and counts[s[1]] > 1] for c, splits in options.items()}
    items = {s[0][0] for s in options.values() if s and keywords.has_value_wording(s[0][1])}
    return {
        column: (suffix, suffix, item)
        for column, splits in options.items()
        for item, suffix in splits[::-1]
        if item in items
    }


def _split_by_copy(headings: Headings) -> Splits:
    """Microsoft Forms, R and pandas mark a second grid of the same items: "Tea2", "Tea.1"."""
    columns = {heading.label: column for column, heading in headings.items()}
    splits: Splits = {}
    for label, column in columns.items():
        if (copy := _COPY.fullmatch(label)) and copy[1] in columns:
            splits |= {columns[copy[1]]: ("", "", copy[1]), column: (copy[2], "", copy[1])}
    # Among many item names, "Rocky" and "Rocky2" are two more.
    item_count = len({item for _, _, item in splits.values()})
    return splits if item_count > 2 and len(splits) >= len(headings) / 3 else {}


def _split_by_prefix(headings: Headings) -> Splits:
    """ "Question - Item" or "rank_Item", where an adjacent heading starts the same way."""
    labels = [heading.label for heading in headings.values()]
    splits: Splits = {}
    for index, (column, label) in enumerate(zip(headings, labels, strict=True)):
        adjacent = labels[max(0, index - 1) : index] + labels[index + 1 : index + 2]
        prefix = max((_get_common_prefix([label, text]) for text in adjacent), key=len, default="")
        separator = next(
            (s for s in (" - ", " – ", " | ", ": ", "_", ".") if s in prefix[1:]), None
        )
        if separator and label not in adjacent:
            title = prefix.rpartition(separator)[0]
            item = label[len(title + separator) :].strip()
            splits[column] = (title, title, label if item.isdecimal() or not item else item)
    # Among many item names, "Star Wars: Episode I" and "Star Wars: Episode II" are two more.
    if 2 * len(splits) > len(headings) + 1 and (len(splits) == len(headings) or len(splits) > 3):
        return splits
    return {
        column: split
        for column, split in splits.items()
        if keywords.has_value_wording(split[1]) or re.search(r"\?|^Q\d+$", split[1])
    }


def _split_by_template(headings: Headings) -> Splits:
    """One question per item: "How much do you like Tea?", "Rate Pie from 1 to 5 - Pie"."""
    wording = re.compile(
        f"{keywords.RATING_WORDING.pattern}|{keywords.LIKING_WORDING.pattern}", re.I
    )
    by_template: dict[str, dict[int, str]] = defaultdict(dict)
    for column, heading in headings.items():
        text, _, item = heading.label.rpartition(" - ")
        text = text if text and item in text else heading.label
        if (first := wording.search(text)) and len(headings) < 1000:
            verb = keywords.LIKING_WORDING.search(text) or first
            key = text[: verb.end()] if text[verb.end() :].strip("?.: ") else text[first.start() :]
            by_template[key.casefold()][column] = text
    splits: Splits = {}
    for key, texts in by_template.items():
        title, items = strip_common_affixes(list(texts.values()))
        if title and (len(texts) > 2 or " " in key) and len(set(items)) == len(items):
            splits |= {c: (key, title, item) for c, item in zip(texts, items, strict=True)}
    return splits
