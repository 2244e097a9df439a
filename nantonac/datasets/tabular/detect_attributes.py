"""Detect the columns to keep as respondents' attributes."""

import re

from nantonac.core.long_frame import RESERVED_COLUMNS
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column_relations import is_determined_by
from nantonac.datasets.tabular.detection import Detection
from nantonac.datasets.tabular.schema import MULTI_ROW_LAYOUTS

_PERSONAL_VALUE = re.compile(r"@|://|\d+\.\d+\.\d+\.\d+|^[+\d][\d ()-]{8,}$")
_MAX_CATEGORY_LENGTH = 100


def is_attribute(detection: Detection, index: int) -> bool:
    """Whether an unused column describes respondents."""
    view, label, is_export = detection.view, detection.labels[index], detection.is_export
    if label in RESERVED_COLUMNS and (is_export or label in ("role", "missing", "source")):
        return False
    if not is_export and not _is_impersonal_category(detection, index):
        return False
    respondent = detection.roles.get("respondent_column")
    layouts = {candidate.question.layout for candidate in detection.candidates}
    is_grouped = layouts & MULTI_ROW_LAYOUTS or detection.roles.get("task_column")
    if respondent is None or not is_grouped:
        return True
    has_constant_sample = is_determined_by(*detection.get_samples(index, respondent))
    return has_constant_sample and is_determined_by(view[index], view[respondent])


def _is_impersonal_category(detection: Detection, index: int) -> bool:
    """Whether a column has categories or numbers, and no metadata, personal data or free text."""
    key, heading = detection.keys[index], detection.view.headings[index]
    column, label = detection.get_sample(index), heading.label
    is_typical = keywords.DEMOGRAPHIC.fullmatch(key) and key not in ("status", "time")
    is_category = column.distinct_count <= max(2, column.filled_count / 2)
    is_category &= column.distinct_count < column.filled_count
    has_excluded_heading = (
        (detection.has_headings and not label)
        or heading.is_auxiliary
        or keywords.METADATA.fullmatch(key)
        or keywords.is_respondent(key)
        or keywords.PERSONAL.search(f"{heading.question} {label}")
        or keywords.WRITE_IN.fullmatch(label)
    )
    return bool(
        not has_excluded_heading
        and len(column.vocabulary) > bool(heading.question)  # In a grid, one text is a checkbox.
        and (is_typical or column.is_numeric or is_category)
        and not detection.is_timestamp(index)
        and (is_typical or not detection.is_row_number(index))
        and all(
            len(t) <= _MAX_CATEGORY_LENGTH and not _PERSONAL_VALUE.search(t) for t in column.texts
        )
    )
