"""A snapshot of a study's responses as arrays: the input to results, exports and methods."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.dataset import SOURCE_PREFIX, Attribute, Dataset, Question
from nantonac.core.errors import NantonacError
from nantonac.core.sparse_rows import SparseRows
from nantonac.core.text import format_list
from nantonac.survey.definition.components import ITEM_STEP_KINDS, Step
from nantonac.survey.definition.study import Study
from nantonac.survey.storage import response_rows
from nantonac.survey.storage.store import StoredStudy, StudyStore

FLAGS = ("too_fast", "too_slow", "untouched", "all_equal")
UNFINISHED = "unfinished"
NO_INTACT_COHORT = "no_intact_cohort"  # The filter that selects the public responses.
CLEAN_SUFFIX = ":clean"  # Suffix of a source name to which every filter applies.

# With fewer items, a sincere answer often equals the initial order or has a single rating.
_MIN_ITEMS_TO_FLAG = 4


@dataclass(frozen=True, eq=False)
class StepAnswers:
    """The answers to one step, one row each."""

    step: Step
    respondent_index: Ints  # Rows of `Responses.respondents`, ascending.
    displayed_items: Ints  # Answers × items: catalogue indexes in display order.
    # Aligned with `displayed_items`: each item's rank (1 is best) or rating (NaN if skipped). For a
    # step without items, one string per answer.
    value: Any
    moves: Ints
    seconds: Floats

    @property
    def arrays(self) -> list[Any]:
        return [self.displayed_items, self.value, self.moves, self.seconds]

    def filter_respondents(self, respondent_mask: Bools) -> StepAnswers:
        row_mask = respondent_mask[self.respondent_index]
        new_index = (np.cumsum(respondent_mask) - 1)[self.respondent_index[row_mask]]
        return StepAnswers(self.step, new_index, *(array[row_mask] for array in self.arrays))


@dataclass(frozen=True, eq=False)
class Responses:
    stored: StoredStudy
    respondents: pd.DataFrame  # One row per respondent who consented, sorted by number.
    step_answers: dict[str, StepAnswers]
    applied_filters: frozenset[str] = frozenset()

    @property
    def study(self) -> Study:
        return self.stored.study

    @cached_property
    def ids(self) -> pd.Index[str]:
        return pd.Index("r" + self.respondents["number"].astype("str")).rename(None)

    @cached_property
    def finished(self) -> Bools:
        return self.respondents["finished_at"].notna().to_numpy()

    @property
    def total_seconds(self) -> Floats:
        """The sum of each respondent's step durations."""
        seconds = np.zeros(len(self.respondents))
        for answers in self.step_answers.values():
            seconds[answers.respondent_index] += answers.seconds
        return seconds

    @cached_property
    def flags(self) -> pd.DataFrame:
        """Quality flags: a boolean column per name in `FLAGS`, and a row per respondent."""
        thresholds, respondent_count = self.study.flags, len(self.respondents)
        flags = {name: np.zeros(respondent_count, dtype=bool) for name in FLAGS}
        total_seconds, total_item_count = np.zeros((2, respondent_count))
        # Text and choice steps are not timed, since a long comment is legitimately slow.
        for answers in self.get_answered_steps(*ITEM_STEP_KINDS):
            rows, values = answers.respondent_index, answers.value
            item_count = answers.displayed_items.shape[1]
            total_seconds[rows] += answers.seconds
            total_item_count[rows] += item_count
            flags["too_slow"][rows] |= answers.seconds > thresholds.slow_minutes_per_step * 60
            if answers.step.kind == "sort" and item_count >= _MIN_ITEMS_TO_FLAG:
                is_initial_order = (values == np.arange(1, item_count + 1)).all(axis=1)
                flags["untouched"][rows] |= is_initial_order & (answers.moves == 0)
            elif answers.step.kind == "rate":
                has_enough_ratings = np.isfinite(values).sum(axis=1) >= _MIN_ITEMS_TO_FLAG
                is_constant = np.fmin.reduce(values, axis=1) == np.fmax.reduce(values, axis=1)
                flags["all_equal"][rows] |= has_enough_ratings & is_constant
        flags["too_fast"] = total_seconds < total_item_count * thresholds.fast_seconds_per_item
        return pd.DataFrame(flags)

    def apply_filters(
        self, finished_only: bool = False, excluded_flags: Iterable[str] = ()
    ) -> Responses:
        """Return a copy that excludes the respondents who have any of `excluded_flags`."""
        filter_names = parse_filter_names(finished_only, excluded_flags)
        mask = np.ones(len(self.respondents), dtype=bool)
        for name in filter_names:
            mask &= self.finished if name == UNFINISHED else ~self.flags[name].to_numpy()
        return self.select_rows(mask, filter_names)

    def select_rows(self, mask: Bools, filters: frozenset[str]) -> Responses:
        """Keep the rows of `respondents` in `mask`, and add `filters` to `applied_filters`."""
        if mask.all():
            return replace(self, applied_filters=self.applied_filters | filters)
        steps = {name: step.filter_respondents(mask) for name, step in self.step_answers.items()}
        respondents = self.respondents[mask].reset_index(drop=True)
        return Responses(self.stored, respondents, steps, self.applied_filters | filters)

    def get_answered_steps(self, *kinds: str) -> list[StepAnswers]:
        return [
            answers
            for answers in self.step_answers.values()
            if answers.step.kind in kinds and len(answers.respondent_index)
        ]

    @cached_property
    def dataset(self) -> Dataset:
        """The orders and ratings, without free text, panel ids or respondents who gave neither."""
        item_steps = self.get_answered_steps(*ITEM_STEP_KINDS)
        steps = [answers for answers in item_steps if np.isfinite(answers.value).any()]
        if not steps:
            raise NantonacError(
                f"Study {self.stored.code} has no orders or ratings yet, or none that pass the "
                "filters. Open the study and distribute its link."
            )
        has_data = np.zeros(len(self.respondents), dtype=bool)
        for answers in steps:
            has_data[answers.respondent_index[np.isfinite(answers.value).any(axis=1)]] = True
        suffix = CLEAN_SUFFIX if self.applied_filters == {UNFINISHED, *FLAGS} else ""
        return Dataset(
            self.study.catalogue,
            tuple(self.ids[has_data].tolist()),
            tuple(self._build_question(answers, has_data) for answers in steps),
            SOURCE_PREFIX + self.stored.code + suffix,
            self.stored.simulated,
            origin="study",
            design_note=self._describe_designs(),
            # A group of respondents would split cohorts: see `core.privacy`.
            attributes=()
            if NO_INTACT_COHORT in self.applied_filters
            else self.build_attributes(has_data),
        )

    def _describe_designs(self) -> str:
        sentences = [
            f"From set {name!r}, respondents saw {item_set.draw} items at a time, chosen by the "
            f"{item_set.design} design."
            for name, item_set in self.study.sets.items()
            if item_set.draw
        ]
        if names := [name for name in (UNFINISHED, *FLAGS) if name in self.applied_filters]:
            flags = format_list(name.replace("_", " ") for name in names)
            sentences.append(f"Responses flagged as {flags} were excluded.")
        return " ".join(sentences)

    def build_attributes(self, respondent_mask: Bools | None = None) -> tuple[Attribute, ...]:
        """Return an attribute per choice step that any of the selected respondents answered."""
        attributes = []
        for answers in self.get_answered_steps("choice"):
            values = np.full(len(self.respondents), None)
            values[answers.respondent_index] = np.where(answers.value == "", None, answers.value)
            selected = tuple(values if respondent_mask is None else values[respondent_mask])
            if any(selected):
                attributes.append(Attribute(answers.step.id, selected))
        return tuple(attributes)

    def _build_question(self, answers: StepAnswers, has_data: Bools) -> Question:
        step, pool = answers.step, self.study.get_item_pool(answers.step)
        item_order = answers.displayed_items.argsort(axis=1)
        items = np.take_along_axis(answers.displayed_items, item_order, 1)
        values = np.take_along_axis(answers.value, item_order, 1)
        mask = np.isfinite(values)
        rows = np.repeat((np.cumsum(has_data) - 1)[answers.respondent_index], mask.sum(axis=1))
        return Question(
            step.id,
            "order" if step.kind == "sort" else "rating",
            SparseRows(int(has_data.sum()), rows, items[mask], values[mask]),
            step.role,
            scale=(1.0, float(len(step.labels))) if step.labels else None,
            offered=tuple(sorted(pool)) if len(pool) < len(self.study.catalogue) else None,
        )


def parse_filter_names(finished_only: bool, excluded_flags: Iterable[str]) -> frozenset[str]:
    names = {flag.replace("-", "_"): flag for flag in excluded_flags}
    if unknown := [flag for name, flag in names.items() if name not in FLAGS]:
        raise NantonacError(f"There is no flag {unknown[0]!r}. Choose from {', '.join(FLAGS)}.")
    return frozenset([*names, *[UNFINISHED] * finished_only])


def read_responses(store: StudyStore, code: str, previous: Responses | None = None) -> Responses:
    """Read a snapshot of every response, reusing those in `previous` that have not changed."""
    with store.database.begin_read() as connection:
        stored = store.read_study(connection, code)
        study, code = stored.study, stored.code
        old_study = previous.study if previous else study
        if old_study is not study and old_study.find_changed_locked_fields(study):
            previous = None
        revisions = response_rows.read_revisions(connection, code)
        numbers = revisions["number"].to_numpy()
        is_unchanged = np.zeros(len(numbers), dtype=bool)
        if previous:
            old_revisions = previous.respondents.set_index("number")["revision"].reindex(numbers)
            is_unchanged = old_revisions.to_numpy() == revisions["revision"].to_numpy()
        stale_numbers = numbers[~is_unchanged]
        respondents = response_rows.read_response_rows(connection, code, stale_numbers).to_pandas()
        steps = study.expanded_steps
        item_counts = {step_id: study.get_item_count(step) for step_id, step in steps.items()}
        tables = response_rows.read_answer_rows(connection, code, item_counts, stale_numbers)
    step_answers = {
        step_id: _decode_answers(step, study, numbers, tables.pop(step_id))
        for step_id, step in steps.items()
    }
    pa.default_memory_pool().release_unused()
    if previous and is_unchanged.any():
        # The new row index of each previous respondent, or -1 if deleted or read again.
        old_numbers = previous.respondents["number"].to_numpy()
        is_reused = np.isin(old_numbers, numbers[is_unchanged])
        new_index = np.where(is_reused, np.searchsorted(numbers, old_numbers), -1)
        respondents = pd.concat([previous.respondents[is_reused], respondents])
        respondents = respondents.sort_values("number", kind="stable", ignore_index=True)
        step_answers = {
            step_id: _merge_answers(previous.step_answers[step_id], new_index, answers)
            for step_id, answers in step_answers.items()
        }
    return Responses(stored, respondents, step_answers)


def _decode_answers(step: Step, study: Study, numbers: Ints, rows: pa.Table) -> StepAnswers:
    def get_matrix(column: str) -> Any:
        cells = rows[column].combine_chunks().flatten().to_numpy(zero_copy_only=False)
        return cells.reshape(len(rows), study.get_item_count(step))

    if step.has_items:
        items, values = get_matrix("shown").astype(int), get_matrix("answer").astype(float)
    else:
        items, values = np.zeros((len(rows), 0), dtype=int), rows["answer"].to_numpy()
    if step.kind == "sort":
        # The stored answer lists items best first. Convert it to a rank per displayed item.
        ranks = np.empty(items.shape)
        np.put_along_axis(ranks, items.argsort(axis=1), values.argsort(axis=1) + 1.0, axis=1)
        values = ranks
    respondent_index = np.searchsorted(numbers, rows["number"].to_numpy())
    moves, seconds = rows["moves"].to_numpy(), rows["seconds"].to_numpy()
    return StepAnswers(step, respondent_index, items, values, moves, seconds)


def _merge_answers(previous: StepAnswers, new_index: Ints, updated: StepAnswers) -> StepAnswers:
    index = np.concatenate([new_index[previous.respondent_index], updated.respondent_index])
    order = np.argsort(index, kind="stable")[np.count_nonzero(index < 0) :]
    pairs = zip(previous.arrays, updated.arrays, strict=True)
    arrays = (np.concatenate(pair).take(order, 0) for pair in pairs)
    return StepAnswers(updated.step, index[order], *arrays)
