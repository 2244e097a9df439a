"""Disclosure rules for views that anyone but the organiser can see.

Responses enter and leave such views only as whole cohorts, and every cohort has `MIN_GROUP_SIZE`
members that no earlier cohort had. Any two versions of a view, and any linear combination of
versions, therefore differ by at least that many respondents.

Clusters split cohorts: those of two versions, or of two values of k, can differ by one member, and
size × centre then yields that member's coordinates. A published study therefore has none,
and for the same reason it has no attributes, by which its respondents could be grouped.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nantonac.core.arrays import Bools, Ints

MIN_GROUP_SIZE = 5  # No view for anyone but the organiser is drawn from fewer respondents.
MAX_COHORT_SIZE = 2 * MIN_GROUP_SIZE - 1


@dataclass(frozen=True)
class Cohort:
    id: str  # "<batch token>.<batch size>.<index in the batch>"
    members: Ints

    @property
    def size(self) -> int:
        return len(self.members)


def create_cohorts(new_members: Ints, returning_members: Ints) -> list[Cohort]:
    """Partition `new_members` into consecutive cohorts, or return none if there are too few.

    `returning_members`, whose earlier cohort lost a member, fill cohorts up to `MAX_COHORT_SIZE`.
    Each such cohort is a batch by itself. All other cohorts form one batch.
    """
    if len(new_members) < MIN_GROUP_SIZE:
        return []
    batches: list[list[Ints]] = [[]]
    for members in np.array_split(new_members, len(new_members) // MIN_GROUP_SIZE):
        added, returning_members = np.split(returning_members, [MAX_COHORT_SIZE - len(members)])
        if len(added):
            batches.append([np.concatenate([members, added])])
        else:
            batches[0].append(members)
    cohorts = []
    for batch in batches:
        prefix = f"{secrets.token_hex(8)}.{sum(map(len, batch))}"
        cohorts += [Cohort(f"{prefix}.{index}", members) for index, members in enumerate(batch)]
    return cohorts


def get_intact_mask(memberships: pd.DataFrame) -> Bools:
    """Mark the rows whose `cohort` has all of its `cohort_size` members in `memberships`."""
    member_count = memberships.groupby("cohort")["cohort_size"].transform("size")
    return np.asarray(member_count == memberships["cohort_size"])


def group_by_cohort(cohort_ids: pd.Series) -> list[Ints]:
    """Return each cohort's row indices, in order of first appearance."""
    codes, unique_ids = pd.factorize(cohort_ids)
    return [np.flatnonzero(codes == code) for code in range(len(unique_ids))]


def group_by_intact_batch(cohort_ids: pd.Series) -> list[Ints]:
    """Return the row indices of each batch that has all of its members in `cohort_ids`.

    A view may partition an intact batch in its own way, such as by taste, provided that the
    partition depends on that batch alone. After a withdrawal the new parts could differ from the
    old ones by one respondent, so such a view must omit the batch.
    """
    batch_ids = cohort_ids.str.rsplit(".", n=1).str[0]
    return [
        rows
        for rows in group_by_cohort(batch_ids)
        if len(rows) == int(batch_ids.iloc[rows[0]].split(".")[1])
    ]


def get_public_group_mask(groups: Ints, other_groupings: Iterable[Ints]) -> Bools:
    """Mark the groups whose results may be shown. A grouping has a code per respondent, or -1.

    A group is hidden if it is small, or differs by a few respondents from a group of another
    grouping. Further groups are hidden until the remainder, which subtraction would reveal, is
    empty or large enough.
    """
    sizes = np.bincount(groups + 1)[1:]
    mask = sizes >= MIN_GROUP_SIZE
    for other in other_groupings:
        shared = pd.crosstab(groups, other).reindex(range(len(sizes)), fill_value=0).to_numpy()
        differences = sizes[:, None] + np.unique(other, return_counts=True)[1] - 2 * shared
        for counts in (differences, len(groups) - differences):  # The latter is for its complement.
            mask &= ~((counts > 0) & (counts < MIN_GROUP_SIZE)).any(axis=1)
    if mask.any() and 0 < len(groups) - sizes[mask].sum() < MIN_GROUP_SIZE:
        mask[np.flatnonzero(mask)[sizes[mask].argmin()]] = False
    return mask
