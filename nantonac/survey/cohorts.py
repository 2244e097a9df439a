"""Store each response's cohort, which decides whether public views include it: see `core.privacy`.

The assignment is in the database, so it holds across restarts and across processes.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import sqlalchemy as sa

from nantonac.core.arrays import divide_or_zero
from nantonac.core.privacy import MIN_GROUP_SIZE, create_cohorts, get_intact_mask
from nantonac.survey.definition.components import ITEM_STEP_KINDS
from nantonac.survey.responses import NO_INTACT_COHORT, Responses
from nantonac.survey.storage.response_rows import read_memberships
from nantonac.survey.storage.schema import responses
from nantonac.survey.storage.store import StudyStore

# Per transaction, so that the study's lock is brief and a query has fewer than 999 parameters.
_MAX_NEW_MEMBERS, _MAX_RETURNING_MEMBERS = 800, 100

_UPDATE_COHORT = responses.update().where(
    responses.c.study == sa.bindparam("code"), responses.c.number == sa.bindparam("member")
)


def select_public_responses(store: StudyStore, finished: Responses) -> Responses:
    """Return the members of intact cohorts in `finished`, with a `cohort` column in `respondents`.

    New responses are assigned first if there are enough. Only then is the write lock taken.
    """
    code = finished.stored.code
    memberships = _load_memberships(store, code)
    new_members = _compute_mean_ratings(finished)
    new_members = new_members[~new_members.index.isin(memberships.index)]
    if len(new_members) >= MIN_GROUP_SIZE:
        excluded_members = memberships.loc[~get_intact_mask(memberships), "cohort"]
        returning_members = excluded_members.head(_MAX_RETURNING_MEMBERS)
        batch_count = -(-len(new_members) // _MAX_NEW_MEMBERS)
        for rows in np.array_split(np.arange(len(new_members)), batch_count):
            _assign_cohorts(store, code, new_members.iloc[rows], returning_members)
        memberships = _load_memberships(store, code)
    # Aligned before counting: a cohort that either snapshot holds only in part is excluded whole.
    memberships = memberships.reindex(finished.respondents["number"])
    mask = get_intact_mask(memberships)
    public = finished.select_rows(mask, frozenset({NO_INTACT_COHORT}))
    cohort_ids = memberships["cohort"].array[mask]
    return replace(public, respondents=public.respondents.assign(cohort=cohort_ids))


def has_public_responses(store: StudyStore, code: str) -> bool:
    """Return whether the study has an intact cohort or enough new responses. Writes nothing."""
    finished = (responses.c.study == code) & (responses.c.finished_at > 0)
    member_count = sa.func.count()
    query = (
        sa.select(member_count)
        .where(finished)
        .group_by(responses.c.cohort, responses.c.cohort_size)
        .having(member_count >= sa.func.coalesce(responses.c.cohort_size, MIN_GROUP_SIZE))
    )
    with store.database.begin_read() as connection:
        return connection.scalar(query.limit(1)) is not None


def _load_memberships(store: StudyStore, code: str) -> pd.DataFrame:
    with store.database.begin_read() as connection:
        table = read_memberships(connection, code)
    memberships: pd.DataFrame = table.to_pandas()
    return memberships.set_index("number")


def _compute_mean_ratings(finished: Responses) -> pd.Series:
    """Return mean ratings by response number, with 0 for a respondent who only sorted.

    A respondent who skipped every item is omitted, since they would conceal nobody in a cohort.
    """
    rating_sum, rating_count, answer_count = np.zeros((3, len(finished.respondents)))
    for answers in finished.get_answered_steps(*ITEM_STEP_KINDS):
        counts = np.isfinite(answers.value).sum(axis=1)
        answer_count[answers.respondent_index] += counts
        if answers.step.kind != "sort":
            rating_sum[answers.respondent_index] += np.nansum(answers.value, axis=1)
            rating_count[answers.respondent_index] += counts
    means = pd.Series(divide_or_zero(rating_sum, rating_count), finished.respondents["number"])
    return means[answer_count > 0]


def _assign_cohorts(
    store: StudyStore, code: str, mean_ratings: pd.Series, previous_cohorts: pd.Series
) -> None:
    """Assign the responses that index both series, except those changed since they were read.

    Cohorts hold similar raters, so that whole cohorts can contrast strict and generous rating.
    """
    new_members = mean_ratings.sort_values(kind="stable").index.tolist()
    query = sa.select(responses.c.number, responses.c.cohort).where(
        responses.c.study == code,
        responses.c.number.in_([*new_members, *previous_cohorts.index.tolist()]),
    )
    with store.database.begin_write() as connection:
        store.read_study(connection, code, lock=True)
        current = {(number, cohort) for number, cohort in connection.execute(query)}
        cohorts = create_cohorts(
            np.array([number for number in new_members if (number, None) in current], dtype=int),
            np.array([row[0] for row in previous_cohorts.items() if row in current], dtype=int),
        )
        updates = [
            {"code": code, "member": member, "cohort": cohort.id, "cohort_size": cohort.size}
            for cohort in cohorts
            for member in cohort.members.tolist()
        ]
        if updates:
            connection.execute(_UPDATE_COHORT, updates)
