"""Decide how two copies of one study's responses merge. Nothing here accesses a database.

A response is identified by its receipt, since diverged copies can issue the same number twice.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from nantonac.survey.storage.history import Counters, Marker


class ResponseKey(NamedTuple):
    number: int
    panel_id: str | None
    steps_done: int


@dataclass(frozen=True)
class StudyCopy:
    counters: Counters
    markers: set[Marker]
    responses: dict[str, ResponseKey]  # By receipt digest.


@dataclass
class MergePlan:
    """`added` and `extended` map a number in the backup to its number in the store."""

    counters: Counters
    markers: set[Marker]
    added: dict[int, int] = field(default_factory=dict)
    extended: dict[int, int] = field(default_factory=dict)  # More steps are done in the backup.
    withdrawn: set[int] = field(default_factory=set)  # Store numbers that the backup withdraws.
    superseded: set[int] = field(default_factory=set)  # Store numbers that lose their panel id.
    left_withdrawn_count: int = 0
    duplicate_count: int = 0
    kept_count: int = 0


def plan_merge(store: StudyCopy, backup: StudyCopy) -> MergePlan:
    """Plan the changes to `store`. Planning again after applying them yields no change."""
    plan = MergePlan(store.counters, store.markers | backup.markers)
    withdrawn_digests = _find_withdrawn_digests(store, backup)
    remaining = {}
    for digest, response in store.responses.items():
        if digest in withdrawn_digests:
            plan.withdrawn.add(response.number)
            plan.markers.add(Marker(response.number, digest))
        else:
            remaining[digest] = response
    candidates = {}
    for digest, response in backup.responses.items():
        if digest in withdrawn_digests:
            plan.left_withdrawn_count += 1
        elif digest not in remaining:
            candidates[digest] = response
        elif response.steps_done > remaining[digest].steps_done:
            plan.extended[response.number] = remaining[digest].number
    _resolve_panel_ids(plan, remaining, candidates)
    last_number = _assign_numbers(plan, store, backup, candidates)
    plan.kept_count = len(remaining) - len(plan.extended) - len(plan.superseded)

    new_digests = _select_withdrawn(backup.markers) - _select_withdrawn(store.markers)
    withdrawals = max(
        backup.counters.withdrawals,
        store.counters.withdrawals + max(len(new_digests), len(plan.withdrawn)),
    )
    # `state.may_be_full` requires last_number - withdrawals >= the number of responses.
    response_count = plan.kept_count + len(plan.extended) + len(plan.added)
    last_number = max(last_number, response_count + withdrawals)
    plan.counters = Counters(last_number, withdrawals, store.counters.changes)
    if plan.added or plan.extended or plan.counters != store.counters:
        changes = max(store.counters.changes, backup.counters.changes) + 1
        plan.counters = plan.counters._replace(changes=changes)
    return plan


def _select_withdrawn(markers: set[Marker]) -> set[str]:
    return {marker.receipt_digest for marker in markers if not marker.duplicate_of} - {""}


def _find_withdrawn_digests(store: StudyCopy, backup: StudyCopy) -> set[str]:
    markers = store.markers | backup.markers
    digests = _select_withdrawn(markers)
    digests |= _match_number_markers(store, backup) | _match_number_markers(backup, store)
    # Responses that shared a panel id are one respondent's, so a withdrawal covers them all.
    pairs = [{digest, duplicate_of} for _, digest, duplicate_of in markers if duplicate_of]
    while linked := [pair for pair in pairs if len(pair & digests) == 1]:
        digests.update(*linked)
    return digests


def _match_number_markers(marking: StudyCopy, other: StudyCopy) -> set[str]:
    """Return the digests of the responses in `other` that `marking` withdrew before schema 4.

    Such a marker has only a number, which identifies a response until the copies diverge.
    """
    new_markers = marking.markers - other.markers
    numbers = {marker.number for marker in new_markers if not marker.receipt_digest}
    existing_numbers = {response.number for response in marking.responses.values()}
    missing = {
        response.number: digest
        for digest, response in other.responses.items()
        if digest not in marking.responses
    }
    if conflicts := existing_numbers & missing.keys():
        first_conflict = min(conflicts)
        numbers = {number for number in numbers if number < first_conflict}
    return {missing[number] for number in numbers & missing.keys()}


def _resolve_panel_ids(
    plan: MergePlan, remaining: dict[str, ResponseKey], candidates: dict[str, ResponseKey]
) -> None:
    """Keep one response per panel id: the one with more steps done, or the store's on a tie."""
    owners = {key.panel_id: digest for digest, key in remaining.items() if key.panel_id}
    folded_owners = {panel_id.lower(): digest for panel_id, digest in owners.items()}
    for digest, response in list(candidates.items()):
        panel_id = response.panel_id or ""
        # An exact match comes first: a stored study can have ids that differ only in case.
        if not (owner_digest := owners.get(panel_id) or folded_owners.get(panel_id.lower())):
            continue
        owner = remaining[owner_digest]
        plan.duplicate_count += bool(owner.steps_done and response.steps_done)
        if response.steps_done > owner.steps_done:
            plan.superseded.add(owner.number)
            plan.markers.add(Marker(owner.number, owner_digest, digest))
        else:
            del candidates[digest]
            plan.markers.add(Marker(response.number, digest, owner_digest))


def _assign_numbers(
    plan: MergePlan, store: StudyCopy, backup: StudyCopy, candidates: dict[str, ResponseKey]
) -> int:
    """Fill `plan.added`, renumbering where `store` has used a number. Return the last number."""
    used_numbers = {response.number for response in store.responses.values()}
    used_numbers |= {
        marker.number
        for marker in store.markers - backup.markers
        if marker.receipt_digest not in candidates
    }
    last_number = max(store.counters.last_number, backup.counters.last_number)
    # Parity selects the counterbalance sequence, so each parity has its own next number.
    next_numbers = {number % 2: number for number in (last_number + 1, last_number + 2)}
    for number in sorted(response.number for response in candidates.values()):
        plan.added[number] = number
        if number in used_numbers:
            plan.added[number] = next_numbers[number % 2]
            next_numbers[number % 2] += 2
    return max([last_number, *plan.added.values()])
