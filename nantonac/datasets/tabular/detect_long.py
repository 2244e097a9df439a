"""Detect the layout with a row per answer."""

import pandas as pd

from nantonac.core.errors import NantonacError
from nantonac.core.messages import Parameter
from nantonac.core.text import format_quoted_list
from nantonac.datasets.tabular import keywords
from nantonac.datasets.tabular.column import Column
from nantonac.datasets.tabular.column_relations import count_combinations, is_determined_by
from nantonac.datasets.tabular.detection import Detection
from nantonac.datasets.tabular.long_questions import add_long_questions
from nantonac.datasets.tabular.long_roles import (
    LongRoles,
    assign_repeat_column,
    find_key_columns,
    match_headings,
    propose_values,
)
from nantonac.datasets.tabular.numeric_columns import has_rating_scale
from nantonac.datasets.tabular.scales import RankEvidence

_MAX_RANK_CORRELATION = -0.4  # Between ranks and the ratings that they agree with.


def detect_long(detection: Detection) -> bool:
    """Set the roles and candidates, and return True, if the table has a row per answer."""
    reading = detection.reading
    is_forced = reading.layout == "long" or bool(reading.item_column or detection.values)
    if not is_forced and (reading.layout or reading.columns or detection.view.is_transposed):
        return False
    detection.is_export = set(detection.labels) >= keywords.LONG_EXPORT_HEADINGS
    roles = match_headings(detection)
    if _has_row_per_respondent(detection, roles, is_forced):
        return False
    has_named_keys = roles.respondent is not None and roles.item is not None
    is_minimal = len(roles.unknown) == roles.vacant_count
    if not (choice := _choose_keys(detection, roles, is_forced)):
        return False
    roles.respondent, roles.item, is_certain = choice
    unknown = [index for index in roles.unknown if index not in (roles.respondent, roles.item)]
    key_columns = respondents, items = detection.get_samples(roles.respondent, roles.item)
    varying = [
        index
        for index in unknown
        if not any(is_determined_by(detection.get_sample(index), key) for key in key_columns)
    ]
    named_values = roles.values
    if not named_values:
        roles.values = propose_values(detection, unknown if is_minimal else varying)
        if not (roles.values or has_named_keys):
            return False
        is_certain &= all(
            (index in varying or not items.has_repeats)  # Otherwise it describes the item.
            and not keywords.is_side_column(detection.keys[index])
            and (not detection.has_headings or has_rating_scale(detection, [index], False))
            for index in roles.values
        )
    measures = {*roles.values, *(i for i in varying if detection.get_sample(i).is_numeric)}
    if not _has_clear_values(detection, roles.values, measures):
        is_certain, roles.values = False, propose_values(detection, sorted(measures), named_values)
    elif is_minimal and len(roles.values) == 1 and not is_certain:  # Ranks show who ranked what.
        ranks = detection.get_sample(roles.values[0])
        is_certain = items.has_repeats and _has_ranks(respondents, ranks)
    is_certain &= _settle_item_name(detection, roles, roles.item)
    assign_repeat_column(detection, roles, [i for i in varying if i not in roles.values])
    _add_candidates(detection, roles)
    if not (is_certain or (reading.item_column and reading.respondent_column and detection.values)):
        _query_roles(detection, roles)
    return True


def _has_row_per_respondent(detection: Detection, roles: LongRoles, is_forced: bool) -> bool:
    """Whether the table is wide despite its headings. Unsets a respondent that is a row number."""
    keys, get_sample = detection.keys, detection.get_sample
    has_named_keys = roles.respondent is not None and roles.item is not None
    has_positions = any(keywords.parse_position(detection.labels[i]) for i in roles.unknown)
    if has_positions and not (is_forced or (has_named_keys and roles.values)):
        return True
    if (index := roles.respondent) is None:
        return False
    if not (detection.reading.respondent_column or detection.is_export):
        # A table with a row per respondent may also have columns called "ID", "Food" and "Score".
        is_explicit = has_named_keys and len(roles.unknown) <= (2 if roles.values else 0)
        if is_explicit and keys[index] in ("id", "name"):
            is_explicit = bool(roles.values) and not get_sample(roles.item or 0).is_numeric
        if not (is_explicit or get_sample(index).has_repeats or detection[index].has_repeats):
            roles.respondent = None
            return not (is_forced or detection.is_row_number(index))
    if is_forced or roles.task is None or roles.item is not None or len(roles.unknown) <= 2:
        return False
    return bool(count_combinations(*detection.get_samples(index, roles.task)).max() == 1)


def _choose_keys(
    detection: Detection, roles: LongRoles, is_forced: bool
) -> tuple[int, int, bool] | None:
    """Return the respondent column, the item column, and whether they are certain."""
    keys, respondent, item = detection.keys, roles.respondent, roles.item
    if respondent is not None and item is not None:
        is_certain = any(  # Ratings of items called "Case" and "Food" repeat too.
            keys[index] in ("user", "item", "respondent")
            or keys[index].endswith("id")
            or not (detection.get_sample(index).numbers <= 10).all()
            for index in (respondent, item)
        )
        return respondent, item, is_certain
    pairs = find_key_columns(detection, roles)
    if not pairs and is_forced:
        if len(roles.unknown) < (respondent is None) + (item is None):
            raise NantonacError(
                t"{detection.view.source} does not have a row per answer. That takes "
                t"{Parameter('respondent_column')}, {Parameter('item_column')} and "
                t"{Parameter('value_column')}."
            )
        spare = iter(roles.unknown)
        respondent = next(spare) if respondent is None else respondent
        pairs = [(respondent, next(spare) if item is None else item)]
    if not pairs:
        return None
    is_minimal = len(roles.unknown) == roles.vacant_count
    is_certain = roles.vacant_count == 1 or (
        is_minimal and (is_forced or not detection.has_headings)
    )
    is_certain &= len(pairs) == 1 and not keywords.is_respondent(keys[pairs[0][1]])
    return *pairs[0], is_certain


def _has_clear_values(detection: Detection, values: list[int], measures: set[int]) -> bool:
    """Beside another measure, a "rank" may be the order of presentation, and a "value" a price."""
    keys = detection.keys
    is_rating = all(keywords.RATING.fullmatch(keys[index]) for index in values)
    if detection.is_export or detection.values or is_rating or len(measures) < 2:
        return True
    # A rank and a rating are clear if they share no row, or if they agree.
    pair = [i for p in (keywords.RANK, keywords.RATING) for i in measures if p.fullmatch(keys[i])]
    if not len(pair) == len(measures) == 2:
        return False
    frame = pd.DataFrame([c.get_numbers() for c in detection.get_samples(*pair)]).T.dropna()
    return frame.empty or bool(frame.corr().to_numpy()[0, 1] < _MAX_RANK_CORRELATION)


def _has_ranks(respondents: Column, values: Column) -> bool:
    evidence = RankEvidence.from_answers(respondents.codes, values.get_numbers())
    return evidence.exact == 1 and evidence.is_significant and not (values.numbers < 1).any()


def _settle_item_name(detection: Detection, roles: LongRoles, item: int) -> bool:
    """Keep a name column only beside ids. Return False if either column could be the item."""
    key, name = detection.keys[item], roles.item_name
    is_id = (
        key == "item" or keywords.ITEM[0].fullmatch(key) or detection.get_sample(item).is_numeric
    )
    if name is None or is_id:
        return True
    roles.item_name = None
    if detection.keys[name] == "name" or detection.reading.item_column:
        return True
    # Such as "title" beside "artist".
    roles.item = max(item, name, key=lambda index: detection.get_sample(index).distinct_count)
    return False


def _add_candidates(detection: Detection, roles: LongRoles) -> None:
    indices = (roles.item, roles.respondent, roles.item_name, *roles.values)
    detection.view.preload_columns(index for index in indices if index is not None)
    add_long_questions(detection, roles)
    kinds = {candidate.question.kind for candidate in detection.candidates}
    if roles.task is not None and kinds == {"ratings"}:
        roles.task, detection.has_replicates = None, True
    detection.roles = roles.to_schema_fields()


def _query_roles(detection: Detection, roles: LongRoles) -> None:
    respondent, item = detection.get_names([roles.respondent or 0, roles.item or 0])
    names = detection.get_names(roles.values)
    message = (
        t"{detection.view.source} seems to have a row per answer, with the respondent in "
        t"{respondent!r}, the item in {item!r} and answers in {format_quoted_list(names)}. To "
        t"confirm or correct that, give {Parameter('respondent_column', respondent)} "
        t"{Parameter('item_column', item)} {Parameter('value_column', names or None)}."
    )
    detection.add_ambiguity(message, "value_column", names)
