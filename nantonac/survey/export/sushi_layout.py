"""Export a study with the questions of Kamishima (2003) in the SUSHI data set's file layout."""

import io
from collections.abc import Iterable, Iterator

import numpy as np

from nantonac.core.arrays import Ints
from nantonac.datasets.sushi.reader import SCALE, SET_A
from nantonac.datasets.writers import split_rows
from nantonac.survey.definition.study import Study
from nantonac.survey.responses import Responses, StepAnswers


def find_sushi_steps(study: Study) -> list[str] | None:
    """Return the step ids of order A, order B and the ratings, or None if `study` lacks them."""
    references = [step for step in study.expanded_steps.values() if step.role == "reference"]
    preferences = [step for step in study.expanded_steps.values() if step.role == "preference"]
    candidates = (
        [step.id for step in references if sorted(study.get_item_pool(step)) == list(SET_A)],
        [step.id for step in preferences if step.kind == "sort"],
        [step.id for step in preferences if len(step.labels) == SCALE[1]],
    )
    is_supported = study.catalogue_name == "sushi" and all(len(ids) == 1 for ids in candidates)
    return [ids[0] for ids in candidates] if is_supported else None


def build_sushi_files(responses: Responses, step_ids: list[str]) -> dict[str, Iterable[bytes]]:
    """The files are aligned by line, so they include only respondents who answered every step."""
    steps = [responses.step_answers[step_id] for step_id in step_ids]
    rows = np.concatenate([answers.respondent_index for answers in steps])
    is_complete = np.bincount(rows, minlength=len(responses.respondents)) == len(steps)
    sort_a, sort_b, ratings = (answers.filter_respondents(is_complete) for answers in steps)
    item_count = len(responses.study.catalogue)
    scores = np.full((len(ratings.respondent_index), item_count), -1, np.int8)
    rating_rows = ratings.respondent_index[:, None]
    scores[rating_rows, ratings.displayed_items] = np.nan_to_num(ratings.value) - 1
    orders_a = np.searchsorted(SET_A, _get_orders(sort_a))
    return {
        "sushi3a.5000.10.order": _stream_order_file(orders_a, len(SET_A)),
        "sushi3b.5000.10.order": _stream_order_file(_get_orders(sort_b), item_count),
        "sushi3b.5000.10.score": _stream_matrix(scores),
        "respondents.txt": ["".join(f"{name}\n" for name in responses.ids[is_complete]).encode()],
    }


def _get_orders(answers: StepAnswers) -> Ints:
    return np.take_along_axis(answers.displayed_items, answers.value.argsort(axis=1), axis=1)


def _stream_order_file(orders: Ints, item_count: int) -> Iterator[bytes]:
    yield f"{item_count} 1\n".encode()
    prefixes = np.tile([0, orders.shape[1]], (len(orders), 1))
    yield from _stream_matrix(np.hstack([prefixes, orders]))


def _stream_matrix(matrix: Ints) -> Iterator[bytes]:
    for rows in split_rows(*matrix.shape):
        np.savetxt(buffer := io.BytesIO(), matrix[rows], fmt="%d")
        yield buffer.getvalue()
