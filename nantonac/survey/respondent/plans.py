"""Draw a respondent's plan of steps and items, and validate answers against it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from nantonac.analysis.designs import (
    DisplayCounts,
    UtilityEstimates,
    draw_counted_rounds,
    draw_random_rounds,
)
from nantonac.core.arrays import Ints
from nantonac.survey import limits
from nantonac.survey.definition.components import Step
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import SubmissionRejectedError

# (Step id, catalogue indexes of its items) pairs. Steps and items are in display order.
type ResponsePlan = list[tuple[str, list[int]]]

_UNSTORABLE_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def draw_plan(
    study: Study,
    number: int,
    rng: np.random.Generator,
    counts: Mapping[str, DisplayCounts] = frozendict(),
    estimates: Mapping[str, UtilityEstimates] = frozendict(),
) -> ResponsePlan:
    """Draw the items of each step. Steps with the same set share one draw per round.

    `counts` has an entry for each of `study.counted_pools`, to which the draws are added.
    An adaptive set without an entry in `estimates` gets a balanced draw.
    """
    draws: dict[str | None, list[Ints]] = {}
    plan = []
    for step, round_index in study.get_step_sequence(number):
        name, pool = step.set, study.get_item_pool(step)
        if pool and name not in draws:
            size = study.get_item_count(step)
            round_count = max(other.rounds for other in study.steps if other.set == name)
            if name in study.counted_pools:
                draws[name] = draw_counted_rounds(
                    counts[name], size, round_count, rng, estimates.get(name)
                )
            else:
                weights = np.array(study.get_weights(name))
                draws[name] = draw_random_rounds(weights, size, round_count, rng)
        items = [pool[position] for position in sorted(draws[name][round_index])] if pool else []
        plan.append((step.id, rng.permutation(items).tolist() if step.shuffle else items))
    return plan


def encode_answer(study: Study, step: Step, displayed_items: list[int], answer: Any) -> Any:
    """Validate `answer` and return its stored form, or raise `SubmissionRejectedError`.

    That is catalogue indexes, best first (sort); ratings in display order (rate, grid); or a string
    or None (choice, text).
    """
    item_ids = [study.catalogue[index].id for index in displayed_items]
    if step.kind == "sort":
        # Checked first: `str` of a deeply nested list takes seconds, while the study is locked.
        is_flat = isinstance(answer, list | tuple) and not any(
            isinstance(element, list | tuple | dict) for element in answer
        )
        if not is_flat or sorted(map(str, answer)) != sorted(item_ids):
            raise SubmissionRejectedError(study.get_text("incomplete_order"))
        return [displayed_items[item_ids.index(str(item_id))] for item_id in answer]
    if step.has_items:
        if not isinstance(answer, Mapping) or answer.keys() != set(item_ids):
            raise SubmissionRejectedError(study.get_text("incomplete_ratings"))
        return [_validate_rating(study, step, answer[item_id]) for item_id in item_ids]
    text = _UNSTORABLE_CHARACTERS.sub("", answer).strip() if isinstance(answer, str) else answer
    if step.optional and text in (None, ""):
        return None
    if not isinstance(text, str) or not text or (step.options and text not in step.options):
        raise SubmissionRejectedError(study.get_text(f"incomplete_{step.kind}"))
    if len(text) > limits.MAX_ANSWER_LENGTH:
        raise SubmissionRejectedError(study.get_text("too_long", count=limits.MAX_ANSWER_LENGTH))
    return text


def _validate_rating(study: Study, step: Step, rating: Any) -> int | None:
    if rating is None and step.skip:
        return None
    if isinstance(rating, bool) or rating not in range(1, len(step.labels) + 1):
        raise SubmissionRejectedError(study.get_text("incomplete_ratings"))
    return int(rating)
