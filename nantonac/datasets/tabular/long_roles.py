"""Find the columns that could have each role in a table with a row per answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import MAX_WORD_COUNT
from nantonac.datasets.tabular.column_relations import count_combinations
from nantonac.datasets.tabular.detection import Detection

_MAX_SEARCHED_COLUMNS = 40
_MAX_MEAN_REPEATS = 1.2  # Rows per respondent and item, if only a few answers are repeated.
_MIN_EXPECTED_COLLISIONS = 5  # From here, unique pairs of cells are unlikely to be chance.


@dataclass
class LongRoles:
    """The column index of each role, or None if no column has it."""

    respondent: int | None
    item: int | None
    item_name: int | None
    question: int | None
    task: int | None
    time: int | None
    values: list[int]
    unknown: list[int]  # The columns that could still take a role.

    @property
    def vacant_count(self) -> int:
        """How many of the respondent, the item and the value have no column."""
        return (self.respondent is None) + (self.item is None) + (not self.values)

    def to_schema_fields(self) -> dict[str, int | None]:
        names = ("respondent", "item", "item_name", "question", "task", "time")
        return {f"{name}_column": getattr(self, name) for name in names}


def match_headings(detection: Detection) -> LongRoles:
    """Return the roles that options or headings name."""
    keys, get_sample = detection.keys, detection.get_sample
    free = [index for index in detection.list_free_columns() if index not in detection.values]

    def claim_column(*patterns: re.Pattern[str], start: int = 0) -> int | None:
        matches = (i for p in patterns for i in free if p.fullmatch(keys[i]))
        index = next((i for i in matches if i >= start or keys[i] != "name"), None)
        return None if index is None else free.pop(free.index(index))

    def is_scale(index: int) -> bool:
        """Such as "Note", which is a rating in French and German."""
        return get_sample(index).is_numeric and 2 < get_sample(index).distinct_count <= 21

    values = detection.values
    for patterns in ([keywords.RANK, keywords.RATING], [keywords.VALUE]):
        values = values or sorted(i for i in map(claim_column, patterns) if i is not None)
    item, respondent = map(detection.roles.get, ("item_column", "respondent_column"))
    item = claim_column(*keywords.ITEM) if item is None else item
    if respondent is None and (named := detection.find_respondent_columns(free)):
        # A bare "id" may only number the rows. A bare "name" after the item is the item's.
        named = [i for i in named if keys[i] != "name" or item is None or i < item] or named
        named.sort(
            key=lambda i: (not get_sample(i).has_repeats, {"id": 1, "name": 2}.get(keys[i], 0))
        )
        respondent = free.pop(free.index(named[0]))
    name = claim_column(keywords.ITEM_NAME, start=item or 0)
    times = [i for i in free[:_MAX_SEARCHED_COLUMNS] if detection.is_timestamp(i)]
    times = [i for i in times if detection.has_headings or i > 1]
    times += [index for index in free if keys[index] == "timestamp"]
    question = detection.roles.get("question_column", claim_column(keywords.QUESTION))
    task = detection.roles.get("task_column", claim_column(keywords.TASK))
    unknown = [
        index
        for index in free[:_MAX_SEARCHED_COLUMNS]
        if index not in times
        and get_sample(index).distinct_count > (len(keys) > 3)
        and not keywords.WEIGHT.fullmatch(keys[index])
        and not (keywords.METADATA.fullmatch(keys[index]) and not is_scale(index))
        and not (len(keys) > 3 and detection.is_row_number(index))
    ]
    if item is None:
        item, name = name, None
    return LongRoles(
        respondent, item, name, question, task, next(iter(times), None), values, unknown
    )


def find_key_columns(detection: Detection, roles: LongRoles) -> list[tuple[int, int]]:
    """Return the possible pairs of a respondent column and an item column, the likeliest first.

    Their cells repeat, but their combinations do not, or only as balanced replicates.
    """
    get_sample, pairs = detection.get_sample, list[tuple[int, int]]()
    known, unknown = (roles.respondent, roles.item), roles.unknown
    is_minimal = len(unknown) == roles.vacant_count
    groups = detection.get_samples(roles.question, roles.task)
    firsts, seconds = (unknown if index is None else [index] for index in known)
    is_hinted = known != (None, None)
    for first, second in product(firsts, seconds):
        a, b = get_sample(first), get_sample(second)
        is_sorted = np.count_nonzero(np.diff(a.codes)) < len(a.texts)
        is_in_order = is_minimal and (is_hinted or [first, second] == unknown[:2])
        if first == second or not (is_hinted or is_in_order or is_sorted or not a.is_numeric):
            continue
        if not (a.has_repeats or (is_in_order and detection[first].has_repeats)):
            continue
        counts = count_combinations(a, b, *groups)
        collisions = [(c * (c - 1) / 2).sum() for c in (counts, a.counts, b.counts, a.counts.sum())]
        expected = collisions[1] * collisions[2] / collisions[3]
        is_balanced = counts.min() == counts.max() <= 4 and min(len(a.texts), len(b.texts)) > 2
        is_rare = collisions[0] <= expected / 20 or (is_balanced and not b.is_numeric)
        is_significant = is_rare and expected >= _MIN_EXPECTED_COLLISIONS
        is_unique = len(counts) >= (0.98 if b.is_numeric else 0.7) * counts.sum()
        is_likely = is_in_order and (is_hinted or not detection.has_headings or not b.is_numeric)
        is_likely |= known[0] is not None and b.has_repeats and not b.is_numeric
        if is_significant or (is_likely and is_unique):
            pairs.append((first, second))
    pairs = pairs[:1] if is_minimal else pairs
    return [pair for pair in pairs if not get_sample(pair[1]).is_numeric] or pairs


def propose_values(
    detection: Detection, indices: list[int], named: Sequence[int] = ()
) -> list[int]:
    """Return the possible value columns, the likeliest first. An index or an id is none."""
    keys, labels, get_sample = detection.keys, detection.labels, detection.get_sample
    if detection.has_headings:
        indices = [i for i in indices if not re.search(r"(?i:^|\bid|_id)$|Id$", labels[i])]
    numeric = [index for index in indices if get_sample(index).is_numeric]
    side = (keywords.POSITION, keywords.PRESENTATION_ORDER, keywords.DEMOGRAPHIC)
    numeric = [i for i in numeric if not any(p.fullmatch(keys[i]) for p in side)] or numeric
    worded = [index for index in indices if len(get_sample(index).vocabulary) <= MAX_WORD_COUNT]

    def get_sort_key(index: int) -> tuple[bool, ...]:
        is_value = index in named or keywords.has_value_wording(labels[index]) or keys[index] == "y"
        return not is_value, keys[index] == "rank", get_sample(index).distinct_count < 3

    return sorted(numeric or worded, key=get_sort_key)


def assign_repeat_column(detection: Detection, roles: LongRoles, varying: list[int]) -> None:
    """Find the column that tells repeated answers apart, such as one of qualities or sessions."""

    def measure_repeats(*indices: int | None) -> float:
        """The mean number of rows per combination of texts."""
        counts = count_combinations(*detection.get_samples(*indices))
        return float(counts.sum() / max(len(counts), 1))

    if "question_column" in detection.roles or "task_column" in detection.roles:
        return
    key = (roles.respondent, roles.item)
    if roles.question is None and measure_repeats(*key, roles.task) > _MAX_MEAN_REPEATS:
        for index in varying:
            column = detection.get_sample(index)
            if column.has_repeats and measure_repeats(*key, index) == 1:
                if column.is_numeric:
                    roles.task = index
                else:
                    roles.question = index
                break
    if (
        roles.task is not None
        and measure_repeats(*key, roles.question) <= _MAX_MEAN_REPEATS
        and measure_repeats(roles.respondent, roles.task) < 2
    ):
        roles.task = None  # It only numbers a respondent's answers.
