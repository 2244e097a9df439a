"""Simulated respondents for the analysis's benchmarks and tests."""

import numpy as np

from nantonac.core.arrays import Floats
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Attribute, Dataset, Question, QuestionKind


def simulate_dataset(
    utilities: Floats,
    length: int,
    generator: np.random.Generator,
    round_count: int = 1,
    layout: str = "order",
) -> Dataset:
    """Draw `length` random items per round, and answer by `utilities` plus Gumbel noise.

    `utilities` has a row per respondent. `layout` is "order", "best-worst" or "rating". The
    attribute "half" alternates between two values, and "fifth" between five.
    """
    respondent_count, item_count = utilities.shape
    rows, questions = np.repeat(np.arange(respondent_count), length), []
    for number in range(1, round_count + 1):
        items = generator.random(utilities.shape).argsort(axis=1)[:, :length]
        values = np.take_along_axis(utilities, items, 1) + generator.gumbel(size=items.shape)
        if layout == "best-worst":
            is_best = values == values.max(axis=1, keepdims=True)
            values = is_best.astype(float) - (values == values.min(axis=1, keepdims=True))
        values = (values + 2.5).round().clip(1, 5) if layout == "rating" else -values
        entries = respondent_count, rows, items.ravel(), values.ravel()
        kind: QuestionKind = "rating" if layout == "rating" else "order"
        questions.append(Question.from_entries(f"q-{number}", kind, *entries))
    attributes = tuple(
        Attribute(name, tuple("abcde"[row % size] for row in range(respondent_count)))
        for name, size in (("half", 2), ("fifth", 5))
    )
    catalogue = Catalogue(Item(str(item), f"Item {item}") for item in range(item_count))
    respondents = tuple(f"r{row}" for row in range(respondent_count))
    return Dataset(catalogue, respondents, tuple(questions), "orders", True, attributes=attributes)
