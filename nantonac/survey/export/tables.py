"""Build the long, wide and respondent tables of an export, and their codebook.

The long and wide tables are many times larger than the responses, so they come in batches of rows.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nantonac.core.dataset import SOURCE_PREFIX
from nantonac.datasets.writers import split_rows
from nantonac.survey import limits
from nantonac.survey.definition.components import ITEM_STEP_KINDS, Step
from nantonac.survey.definition.study import Study
from nantonac.survey.responses import FLAGS, Responses, StepAnswers

_COLUMN_DESCRIPTIONS = {
    "respondent": "A number within this study. Gaps are withdrawals, filtered or empty responses.",
    "question": "The id of the step.",
    "role": "preference: methods learn from it. reference: only scored against. other: neither.",
    "item": "The id of the item.",
    "name": "The name of the item.",
    "rank": "The place that the respondent gave the item: 1 is best.",
    "rating": "The number of the label chosen, from 1. Empty if the respondent skipped the item.",
    "shown_at_position": "Where the item stood before the respondent answered: 1 is the top.",
    "status": "finished or unfinished.",
    "condition": "as-listed, or swapped if the two counterbalanced steps changed places.",
    "start_time": "When the respondent consented, in UTC.",
    "completion_time": "When the last step was saved, in UTC.",
    "duration_in_seconds": "The sum of the steps' times.",
    "STEP": "In the long table, the option chosen in a choice step.",
    "STEP answer": "The option chosen, or the text written.",
    "STEP rank (1 is best) [ITEM]": "As rank. Empty if the item was not shown.",
    "STEP rating [ITEM]": "As rating. Empty if the item was not shown, or skipped.",
    "STEP role": "As role, unless all are preference. For a choice step, always attribute.",
    "STEP seconds": "The time taken over a step.",
    "STEP moves": "How often an item was moved, or an answer changed.",
    "panel_id": "The panel's participant id. Only on request.",
    "source": "Present if the answers are simulated.",
}
_LONG_COLUMN_COUNT = 8
_FORMULA_GUARD_NOTE = (
    "In the CSV files, text that a spreadsheet would run as a formula, such as text that starts "
    "with =, +, - or @, has an apostrophe in front. The xlsx export has the text unaltered."
)


def build_long_batches(responses: Responses, panel_ids: bool = False) -> Iterator[pd.DataFrame]:
    """Yield a table with a row per sorted or rated item. An order's rows are sorted by rank."""
    catalogue, steps = responses.study.catalogue, _get_item_steps(responses)
    if not steps:
        yield pd.DataFrame(columns=["respondent", "question", "item", "name", "rank", "rating"])
    item_ids = pd.Categorical([item.id for item in catalogue])
    item_names = pd.Categorical([item.name for item in catalogue])
    respondent_ids = pd.Categorical(responses.ids)
    details = {
        attribute.column: pd.Categorical(attribute.values)
        for attribute in responses.build_attributes()
    }
    if panel_ids:
        details["panel_id"] = pd.Categorical(responses.respondents["panel_id"])
    for answers in steps:
        step, (answer_count, item_count) = answers.step, answers.displayed_items.shape
        is_sort = step.kind == "sort"
        numbers = pd.CategoricalDtype(pd.RangeIndex(max(item_count, len(step.labels))) + 1)
        for rows in split_rows(answer_count, item_count * (_LONG_COLUMN_COUNT + len(details))):
            items = answers.displayed_items[rows].ravel()
            # The codes of `numbers`: each is its number minus 1, or -1 for an empty cell.
            values = np.fmax(answers.value[rows].ravel(), 0).astype(np.int32) - 1
            positions, empty = np.arange(len(items)) % item_count, np.full(len(items), -1)
            if is_sort:
                order = np.empty_like(positions)
                order[np.arange(len(items)) - positions + values] = np.arange(len(items))
                items, values, positions = items[order], positions, positions[order]
            respondent_index = np.repeat(answers.respondent_index[rows], item_count)
            columns = {
                "respondent": respondent_ids.take(respondent_index),
                "question": _repeat_text(step.id, len(items)),
                "item": item_ids.take(items),
                "name": item_names.take(items),
                "rank": pd.Categorical.from_codes(values if is_sort else empty, dtype=numbers),
                "rating": pd.Categorical.from_codes(empty if is_sort else values, dtype=numbers),
                "shown_at_position": pd.Categorical.from_codes(positions, dtype=numbers),
                "role": _repeat_text(step.role, len(items)),
                **{name: column.take(respondent_index) for name, column in details.items()},
            }
            yield add_simulated_column(responses, pd.DataFrame(columns, copy=False))


def _repeat_text(text: str, count: int) -> Any:
    """Return a categorical, which stores the string once."""
    return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([text], dtype=object))


def build_wide_batches(responses: Responses, panel_ids: bool = False) -> Iterator[pd.DataFrame]:
    """Return a table with a row per respondent and a column per step and item.

    A table that is too large raises here, before any iteration.
    """
    catalogue, row_count = responses.study.catalogue, len(responses.respondents)
    steps = [(step, np.unique(step.displayed_items)) for step in _get_item_steps(responses)]
    item_columns = pd.Index(
        f"{answers.step.id} {'rank (1 is best)' if answers.step.kind == 'sort' else 'rating'} "
        f"[{catalogue[item].name}]"
        for answers, items in steps
        for item in items
    )
    limits.WIDE_CELLS.validate(row_count * len(item_columns), "The wide table")
    roles: dict[str, str] = {f"{answers.step.id} role": answers.step.role for answers, _ in steps}
    if set(roles.values()) == {"preference"}:
        roles = {}
    roles |= {
        f"{step.step.id} role": "attribute" for step in responses.get_answered_steps("choice")
    }
    metadata = pd.DataFrame(_build_metadata_columns(responses, panel_ids))
    texts = add_simulated_column(responses, _build_text_columns(responses))

    def build_batch(rows: slice) -> pd.DataFrame:
        index, first_column = metadata.index[rows], 0
        cells = np.full((len(index), len(item_columns)), np.nan, np.float32, order="F")
        for answers, items in steps:
            answer_rows = slice(*np.searchsorted(answers.respondent_index, [rows.start, rows.stop]))
            row_index = answers.respondent_index[answer_rows, None] - rows.start
            column_index = np.searchsorted(items, answers.displayed_items[answer_rows])
            cells[row_index, first_column + column_index] = answers.value[answer_rows]
            first_column += len(items)
        blocks = [metadata.iloc[rows], pd.DataFrame(cells, index, item_columns), texts.iloc[rows]]
        return pd.concat(blocks, axis=1).assign(**roles)

    column_count = len(metadata.columns) + len(item_columns) + len(texts.columns)
    return map(build_batch, split_rows(row_count, column_count))


def build_respondent_table(responses: Responses, panel_ids: bool = False) -> pd.DataFrame:
    """Build a table with a row per respondent: flags, times, moves, choices and texts."""
    effort_columns = {}
    for step_id, answers in responses.step_answers.items():
        rows = answers.respondent_index
        effort_columns[f"{step_id} seconds"] = pd.Series(answers.seconds.round(2), rows)
        if answers.step.has_items:
            effort_columns[f"{step_id} moves"] = pd.Series(answers.moves, rows, dtype="Int64")
    blocks = [
        pd.DataFrame(_build_metadata_columns(responses, panel_ids)),
        responses.flags.astype(int),
        pd.DataFrame(effort_columns, index=responses.respondents.index),
        _build_text_columns(responses),
    ]
    return add_simulated_column(responses, pd.concat(blocks, axis=1))


def build_codebook(responses: Responses) -> pd.DataFrame:
    study, thresholds = responses.study, responses.study.flags
    flag_descriptions = (
        f"Under {thresholds.fast_seconds_per_item:g} seconds per item, over all steps with items.",
        f"Over {thresholds.slow_minutes_per_step:g} minutes on one step with items.",
        "A list of four or more items was submitted without a move.",
        "Four or more ratings in one rate step, all the same.",
    )
    rows: list[tuple[str, str, object, str]] = [
        ("study", "title", "", study.title),
        ("study", "consent", "", study.consent),
        ("file", "csv", "", _FORMULA_GUARD_NOTE),
        *(("column", name, "", description) for name, description in _COLUMN_DESCRIPTIONS.items()),
        *(("flag", name, 1, text) for name, text in zip(FLAGS, flag_descriptions, strict=True)),
    ]
    for step_id, step in study.expanded_steps.items():
        rows.append(("question", step_id, "", step.prompt))
        rows.append(("design", step_id, "", _describe_design(study, step)))
        rows += [("value", step_id, number, label) for number, label in enumerate(step.labels, 1)]
        rows += [("value", step_id, "", option) for option in (*step.options, step.skip) if option]
        if step.kind == "sort":
            rows.append(("value", step_id, 1, step.top))
            rows.append(("value", step_id, study.get_item_count(step), step.bottom))
    rows += [("item", item.id, item.weight, item.name) for item in study.catalogue]
    table = pd.DataFrame(rows, columns=["about", "key", "value", "meaning"])
    return add_simulated_column(responses, table)


def add_simulated_column(responses: Responses, table: pd.DataFrame) -> pd.DataFrame:
    """Add a `source` column that marks a simulated study's table as simulated."""
    stored = responses.stored
    if not stored.simulated:
        return table
    source = f"{SOURCE_PREFIX}{stored.code} (simulated)"
    return table.assign(source=_repeat_text(source, len(table)))


def _describe_design(study: Study, step: Step) -> str:
    if not step.has_items:
        return f"{step.kind}, {'optional' if step.optional else 'required'}"
    item_count, pool_size = study.get_item_count(step), len(study.get_item_pool(step))
    items = f"{pool_size} fixed items"
    if step.set and item_count < pool_size:
        design = study.sets[step.set].design
        method = "weight" if design == "random" else f"the {design} design"
        items = f"{item_count} of {pool_size} items drawn by {method}"
    set_note = f" (set {step.set})" if step.set else ""
    shuffle_note = "shuffled" if step.shuffle else "not shuffled"
    return f"{step.kind}, role {step.role}, {items}{set_note}, {shuffle_note}"


def _get_item_steps(responses: Responses) -> list[StepAnswers]:
    """Return preference steps first, since a table's reader takes its first question as primary."""
    steps = responses.get_answered_steps(*ITEM_STEP_KINDS)
    steps.sort(key=lambda answers: (answers.step.role != "preference", answers.step.kind != "sort"))
    return steps


def _build_metadata_columns(responses: Responses, panel_ids: bool) -> dict[str, Any]:
    respondents, study = responses.respondents, responses.study

    def format_times(column: str) -> Any:
        timestamps = respondents[column].to_numpy()
        times = np.nan_to_num(timestamps).astype("datetime64[s]")
        return np.where(np.isnan(timestamps), "", np.datetime_as_string(times, timezone="UTC"))

    columns: dict[str, Any] = {
        "respondent": responses.ids,
        "status": np.where(responses.finished, "finished", "unfinished"),
        "start_time": format_times("started_at"),
        "completion_time": format_times("finished_at"),
        "duration_in_seconds": responses.total_seconds.round(2),
    }
    if study.counterbalance:
        is_swapped = [study.is_swapped(number) for number in respondents["number"]]
        columns["condition"] = np.where(is_swapped, "swapped", "as-listed")
    if panel_ids:
        columns["panel_id"] = respondents["panel_id"]
        parameters = [json.loads(text) for text in respondents["panel_parameters"].fillna("{}")]
        for name in dict.fromkeys(name for row in parameters for name in row):
            columns[f"panel {name}"] = [row.get(name) for row in parameters]
    return columns


def _build_text_columns(responses: Responses) -> pd.DataFrame:
    columns = {
        f"{step_id} answer": pd.Series(answers.value, answers.respondent_index, dtype="str")
        for step_id, answers in responses.step_answers.items()
        if not answers.step.has_items
    }
    return pd.DataFrame(columns, index=responses.respondents.index)
