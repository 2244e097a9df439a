"""Test whether numeric columns form a ranking, or share a rating scale."""

import re
from collections.abc import Callable
from functools import partial
from itertools import groupby
from statistics import median_low

import numpy as np

from nantonac.core.arrays import Bools, Floats
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.detection import Detection
from nantonac.datasets.tabular.scales import MAJORITY, MISSING_CODES, RankEvidence

MAX_RANKED_ROWS = 1_000  # The longest ranking that is searched for down a column.
_MAX_SEARCHED_COLUMNS = 80
_MANY_COLUMNS = 30  # Among this many item names, some resemble other things by chance.
_MIN_FLAG_COUNT = 15  # Fewer answers may take only two values by chance.
_USUAL_MAXIMA = (5.0, 7.0, 10.0, 100.0)
_SENTENCE = re.compile(r"\?(?!$)|^(I|My|How|What|Which|Do|Are|Have) \S+ \S+ |\S+ \S+ \S+\?$")


def get_matrix(detection: Detection, indices: list[int], row_count: int = 300) -> Floats:
    return np.column_stack([detection[index].get_numbers(row_count) for index in indices])


def find_rankings(detection: Detection, indices: list[int]) -> tuple[list[list[int]], list[int]]:
    """Return the runs of columns in which nearly every row is 1, 2, 3…, and the other columns."""
    if len(indices) < 2:
        return [], indices
    # No rank is far above the number of columns, unless it is a code for no answer.
    fitting = [i for i in indices if np.median(_get_answers(detection, i)) <= len(indices) + 1]
    if len(fitting) > 1:
        numbers = get_matrix(detection, fitting)
        evidence = RankEvidence.from_matrix(
            np.where(np.isin(numbers, MISSING_CODES), np.nan, numbers)
        )
        if evidence.exact >= 0.9 and evidence.untied >= MAJORITY and evidence.is_significant:
            return [fitting], [index for index in indices if index not in fitting]
    if not 3 < len(fitting) <= _MAX_SEARCHED_COLUMNS:
        return [], indices
    if evidence.untied >= MAJORITY and np.nanmax(numbers) <= len(fitting) + 1:
        return [], indices
    # Running totals: m ranks sum to m(m+1)/2, and their squares to m(m+1)(2m+1)/6.
    powers = [~np.isnan(numbers), np.nan_to_num(numbers), np.nan_to_num(numbers) ** 2]
    totals = np.pad(np.cumsum(powers, axis=2), ((0, 0), (0, 0), (1, 0)))
    for size in range(len(fitting) - 1, 2, -1):
        m, sums, squares = totals[:, :, size:] - totals[:, :, :-size]
        is_ranking = (m > 2) & (2 * sums == m * (m + 1)) & (3 * squares == sums * (2 * m + 1))
        counts = is_ranking.sum(axis=0)
        if len(starts := np.flatnonzero((counts >= 3) & (counts >= 0.9 * (m > 0).sum(axis=0)))):
            run = fitting[starts[0] : starts[0] + size]
            rankings, rest = find_rankings(detection, [i for i in indices if i not in run])
            return [run, *rankings], rest
    return [], indices


def has_rating_scale(detection: Detection, indices: list[int], is_expected: bool) -> bool:
    """Whether the columns share a usual rating scale. Measurements, counts and flags do not.

    With `is_expected`, the headings suggest ratings, so decimals, flags and 0 to 100 pass too.
    """
    answers = [_get_answers(detection, index) for index in indices]
    values = np.concatenate(answers)
    large = values[np.abs(values) > 10]
    is_short = len(large) <= 2 and (large > 20).all()  # `detect_scale` reports those as typos.
    if is_short and not (values % 0.5).any():
        is_flag = len(values) >= _MIN_FLAG_COUNT and len(np.unique(values)) < 4 and values.min() < 1
        return is_expected or not is_flag
    ranges = [np.ptp(column) for column in answers if len(column) >= 5]
    quantile = 0.1 * (len(indices) > _MANY_COLUMNS)
    is_shared = not ranges or np.quantile(ranges, quantile) >= np.ptp(values) / 2
    is_percentage = values.min() >= 0 and 80 <= values.max() <= 100
    return bool(is_expected and is_shared and (is_short or is_percentage))


def find_outliers(detection: Detection, indices: list[int]) -> tuple[list[int], dict[int, str]]:
    """Return the columns far off the others' scale, and each suspect column's anomaly."""
    answers = {index: _get_answers(detection, index) for index in indices}
    named = {index for index in indices if keywords.is_side_column(detection.keys[index])}
    typical = [answers[index] for index in indices if index not in named] or [*answers.values()]
    if not typical:
        return [], {}
    top = median_low(float(values.max()) for values in typical)
    low = min(float(values.min()) for values in typical)
    high = max(5, *(float(values.max()) for values in typical if np.median(values) <= top))
    highest = max(float(values.max()) for values in typical)
    has_decimals = any((values % 0.5).any() for values in typical)

    def is_binary(values: Floats) -> bool:
        return (
            len(values) >= _MIN_FLAG_COUNT and highest - low >= 3 and {*values} in ({0, 1}, {1, 2})
        )

    def is_distant(index: int, values: Floats) -> bool:
        if index not in named or detection.reading.without == ():
            return bool(np.median(values) > max(10, 2 * top))
        is_off_scale = (values < low) | (values > high) | ((values % 0.5 > 0) > has_decimals)
        return bool(is_off_scale.mean() > 0.2 or is_binary(values))

    distant = [index for index, values in answers.items() if is_distant(index, values)]
    answers = {index: values for index, values in answers.items() if index not in distant}
    if len(columns := list(answers)) < 2:
        return distant, {}
    has_many_columns = len(columns) > _MANY_COLUMNS

    def select_columns(is_anomalous: Callable[[Floats], Bools], min_count: int) -> list[int]:
        """The columns that often have anomalous values, if most columns have none."""
        counts = {i: n for i, values in answers.items() if (n := is_anomalous(values).sum())}
        often = [i for i, count in counts.items() if count >= max(min_count, len(answers[i]) / 5)]
        is_minority = 2 * len(counts) <= len(columns) > 2
        return often if is_minority and (len(often) == len(counts) or not has_many_columns) else []

    keys = detection.keys
    edges = columns[:3] + columns[-3:] if has_many_columns else columns
    sentences = [index for index in columns if _SENTENCE.search(detection.labels[index])]
    is_mixed = len(columns) * has_many_columns / 50 < len(sentences) < len(columns)
    filled = [i for i in range(columns[0], columns[-1] + 1) if detection[i].filled_count]
    main = max(({*b} for is_kept, b in groupby(filled, answers.__contains__) if is_kept), key=len)
    ceilings = {_get_ceiling(top), *[top] * (sum(map(len, answers.values())) >= 100)}
    starts_at_one = 2 * sum(values.min() == 1 for values in answers.values()) >= len(columns)
    anomalies = {
        "take only two values, unlike the other columns": [
            i for i in edges if is_binary(answers[i])
        ],
        "have decimals, unlike the other columns": select_columns(lambda v: v % 0.5 > 0, 2),
        "go below 1, where the other columns start": select_columns(
            lambda v: (v < 1) & starts_at_one, 3
        ),
        **{
            f"go above {c:g}, where the other columns stop": select_columns(partial(np.less, c), 2)
            for c in ceilings
        },
        "lie apart from the other items": [*{*columns} - main]
        * (4 * len(main) >= 3 * len(columns)),
        "are headed by sentences, unlike the other columns": sentences * is_mixed,
        "fit the scale, but are headed like attributes": [
            i
            for i in edges
            if i in named or keywords.is_respondent(keys[i]) or keywords.is_rank_or_rating(keys[i])
        ],
    }
    return distant, {index: anomaly for anomaly, group in anomalies.items() for index in group}


def group_by_range(
    detection: Detection, indices: list[int]
) -> list[tuple[list[int], float, float]]:
    """Return each run of adjacent columns on one scale, with its lowest and highest value."""
    indices = [index for index in indices if not keywords.is_side_column(detection.keys[index])]
    answers = {index: _get_answers(detection, index) for index in indices}

    def get_key(position: int) -> tuple[int, float]:
        top = float((values := answers[indices[position]]).max())
        is_exact = top <= 20 < len(values) and top % 1 == 0
        return indices[position] - position, top if is_exact else _get_ceiling(top)

    runs = [[indices[p] for p in run] for _, run in groupby(range(len(indices)), get_key)]
    values = (np.concatenate([answers[index] for index in run]) for run in runs)
    return [(run, float(v.min()), float(v.max())) for run, v in zip(runs, values, strict=True)]


def _get_ceiling(value: float) -> float:
    return next((maximum for maximum in _USUAL_MAXIMA if maximum >= value), value)


def _get_answers(detection: Detection, index: int) -> Floats:
    """A column's numbers in no order. A code such as 99 has its own check, so it is omitted."""
    column = detection[index]
    is_answer = ~np.isnan(column.numbers) & ~np.isin(column.numbers, MISSING_CODES)
    return (
        np.repeat(column.numbers[is_answer], column.counts[is_answer])
        if is_answer.any()
        else np.ones(1)
    )
