"""Top-N selection: choose the items to recommend or display from their scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError, validate_integer_range
from nantonac.core.messages import insert_identifier
from nantonac.core.preferences import Preferences
from nantonac.core.translation import N_, _
from nantonac.methods.base import Method, Model

TIE_DECIMALS = 9  # Scores that are equal to this many decimals are tied.
_MAX_SURVEY_ITEMS = 200
_MIN_POPULARITY_CV = 0.5  # The coefficient of variation of the items' rating counts.
_MISSING_INPUT_MESSAGES = {
    "orders": N_("{method} needs your orders, and you gave none."),
    "ratings": N_("{method} needs your ratings, and you gave none."),
    "orders or ratings": N_("{method} needs your orders or ratings, and you gave none."),
}


@dataclass(frozen=True)
class Recommendations:
    """One method's recommendations for one query, best first."""

    method: Method
    items: Ints
    score: Floats
    support: Ints


@dataclass(frozen=True)
class CandidatePool:
    """What top-N selection needs from a data set. It contains no answers."""

    items: Ints  # All but those that occur only in questions with role "other".
    respondent_count: int

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> CandidatePool:
        is_candidate = np.ones(len(dataset.items), dtype=bool)
        for question in dataset.questions:
            if question.role == "other":
                is_candidate[question.answers.item] = False
        is_candidate |= dataset.preferences.item_user_counts > 0
        return cls(np.flatnonzero(is_candidate), len(dataset.respondents))

    def select_unanswered(self, query: Preferences, excluded_items: Sequence[int] = ()) -> Ints:
        is_unanswered = np.ones(len(query.items), dtype=bool)
        is_unanswered[query.answered.item] = is_unanswered[list(excluded_items)] = False
        return self.items[is_unanswered[self.items]]


def has_self_selected_ratings(data: Preferences) -> bool:
    """Return whether the users appear to have chosen what to rate, as opposed to being assigned it.

    A survey caps the ratings per user, and samples a large catalogue uniformly. Self-selection
    gives a long tail of heavy users or, in a large catalogue, a long tail of unpopular items.
    """
    ratings = data.ratings
    if data.is_implicit or not len(ratings.value):
        return data.is_implicit
    lengths, counts = ratings.lengths[ratings.lengths > 0], np.bincount(ratings.item)
    median, high = np.quantile(lengths, [0.5, 0.95], method="higher")
    counts = counts[counts > 0]
    excess_variance = counts.var() - counts.mean()  # Uniform sampling gives Poisson counts.
    is_skewed = excess_variance > (_MIN_POPULARITY_CV * counts.mean()) ** 2
    return bool(
        2 * median <= high < lengths.max() or (is_skewed and len(counts) > _MAX_SURVEY_ITEMS)
    )


def sort_by_score(candidates: Ints, score: Floats, support: Ints | None = None) -> Ints:
    """Stably sort `candidates`, which index `score` and `support`, by descending score.

    If `support` is passed, it breaks ties, and items without any come last.
    """
    if support is None:
        return candidates[np.argsort(-score[candidates], kind="stable")]
    keys = np.array([-support, -score.round(TIE_DECIMALS), support == 0])
    return candidates[np.lexsort(keys[:, candidates])]


def select_top_items(score: Floats, support: Ints, max_rank: int, min_support: int) -> list[int]:
    """Return the items ranked up to `max_rank` by descending `score`, if they have `min_support`.

    Every answered item is ranked before any is suppressed, so no item moves up into the list.
    """
    top_items = sort_by_score(np.flatnonzero(support), score)[:max_rank]
    return [int(item) for item in top_items if support[item] >= min_support]


def select_recommendations(
    pool: CandidatePool,
    method: Method,
    model: Model,
    query: Preferences,
    top: int,
    min_support: int | None,
    min_group_size: int = 0,
    excluded_items: Sequence[int] = (),
) -> Recommendations:
    """Return the `top` unanswered items that have `min_support` (None for the default).

    `min_group_size` is the privacy threshold, which applies even if `min_support` is lower.
    The indices in `excluded_items` are not candidates, and are not passed to the model.
    """
    validate_integer_range("top", top, 1, 10**9)
    validate_integer_range("min_support", min_support or 0, 0, 10**9)
    validate_query(method, query)
    items = pool.select_unanswered(query, excluded_items)
    prediction = model.predict(query, items)
    candidates = Recommendations(
        method, items, prediction.score[0].astype(float), prediction.support[0]
    )
    return rank_candidates(candidates, pool, query, top, min_support, min_group_size)


def rank_candidates(
    candidates: Recommendations,
    pool: CandidatePool,
    query: Preferences,
    top: int,
    min_support: int | None,
    min_group_size: int,
) -> Recommendations:
    """Filter and sort the scored `candidates`, as `select_recommendations` describes."""
    method, items = candidates.method, candidates.items
    score, support = candidates.score, candidates.support
    if min_support is None:
        min_support = compute_default_min_support(pool.respondent_count, support)
    min_support = max(min_support, min_group_size)
    eligible = np.flatnonzero(support >= min_support)
    if len(items) and not len(eligible):
        raise MethodNotApplicableError(_describe_empty_result(method, query, support, min_support))
    best = sort_by_score(eligible, score, support)[:top]
    return Recommendations(method, items[best], score[best], support[best])


def get_candidate_items(
    dataset: Dataset, query: Preferences, excluded_items: Sequence[int] = ()
) -> Ints:
    """Return the unanswered items, except those that occur only in questions with role "other"."""
    return CandidatePool.from_dataset(dataset).select_unanswered(query, excluded_items)


def compute_default_min_support(respondent_count: int, support: Ints) -> int:
    return int(compute_default_min_supports(respondent_count, support[None])[0])


def compute_default_min_supports(respondent_count: int, support: Ints) -> Ints:
    """Return √`respondent_count` for each row of `support`, capped at its non-zero median.

    Scores from two or three neighbours are often extreme, so rare items would fill the list.
    """
    limit, nonzero_counts = math.ceil(math.sqrt(respondent_count)), (support > 0).sum(axis=1)
    min_support = np.where(nonzero_counts, limit, 1)
    # Only rows whose median can be below `limit` are sorted.
    is_capped = (2 * (support >= limit).sum(axis=1) <= nonzero_counts) & (nonzero_counts > 0)
    if is_capped.any():
        descending, counts = np.sort(support[is_capped])[:, ::-1], nonzero_counts[is_capped]
        rows = np.arange(len(counts))
        medians = descending[rows, counts // 2] / 2 + descending[rows, (counts - 1) // 2] / 2
        min_support[is_capped] = np.minimum(np.ceil(medians), limit)
    return min_support


def validate_query(method: Method, query: Preferences) -> None:
    if input_type := method.get_missing_input(query):
        text = _(_MISSING_INPUT_MESSAGES[input_type])
        raise MethodNotApplicableError(insert_identifier(text, method.identifier))


def validate_disclosure(dataset: Dataset, method: Method) -> None:
    """Raise if displaying the results of `method` could isolate a respondent: `core.privacy`."""
    if method.uses_clusters and not dataset.allows_clusters:
        raise MethodNotApplicableError(
            _("Taste groups are not shown for a study, to keep each person's answers private.")
        )


def _describe_empty_result(
    method: Method, query: Preferences, support: Ints, min_support: int
) -> str:
    if support.any():
        text = _(
            "{method} has no pick that at least {count:,} people support.",
            method="{method}",
            count=min_support,
        )
    elif method.input_type == "ratings" and len(np.unique(query.ratings.value)) == 1:
        text = _(
            "{method} compares how ratings rise and fall, and yours are all equal. Rate at least "
            "two items differently."
        )
    else:
        text = _(
            "{method} found nobody whose answers overlap enough with yours. Answer more items."
        )
    return insert_identifier(text, method.identifier)
