"""Any two public versions of a study differ by at least five respondents."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import combinations

import numpy as np
import pytest

from nantonac.analysis.explanation import explain_recommendation
from nantonac.core.errors import NantonacError
from nantonac.core.query import build_query
from nantonac.demo.columns import compute_columns, select_default_methods
from nantonac.demo.comparison import compute_quiz_scores
from nantonac.demo.refinement import get_taste_model
from nantonac.demo.taste_map import fit_taste_groups
from nantonac.methods.clustering.models import CLS
from nantonac.survey import cohorts
from nantonac.survey.responses import read_responses
from nantonac.survey.storage.location import get_database_location
from nantonac.survey.storage.store import StudyStore
from nantonac.survey.suggestions import compute_suggestions


def load_public_ids(studies, code):
    try:
        return frozenset(studies.load_study_snapshot(f"study:{code}", organiser=False).respondents)
    except NantonacError:
        return frozenset()


def load_ids_from_new_store(code):
    store = StudyStore(get_database_location())
    with closing(store.database):
        finished = read_responses(store, code).apply_filters(finished_only=True)
        return frozenset(cohorts.select_public_responses(store, finished).ids)


@pytest.fixture
def code(studies, create_open_study):
    code = create_open_study(recommendations=True)
    studies.store.set_published(code, True)
    return code


@pytest.fixture
def add_responses(code, create_session, answer_steps):
    def submit_responses(response_count, step_count=2):
        sessions = [create_session(code) for _ in range(response_count)]
        for session in sessions:
            answer_steps(session, step_count)
        return sessions

    return submit_responses


@pytest.mark.parametrize("seed", [0, 1])
def test_public_versions_random_events_differ_by_five(
    studies, code, add_responses, advance_clock, seed
):
    rng = np.random.default_rng(seed)
    finished_ids, withdrawn_ids, versions = [], set(), {frozenset()}
    for event in rng.choice(["arrive", "withdraw", "view"], 70, p=[0.45, 0.15, 0.4]):
        if event == "arrive":
            is_finished = rng.random() < 0.85
            add_responses(1, 2 if is_finished else 1)
            finished_ids += [f"r{studies.get_study(code).last_number}"] * is_finished
        elif event == "withdraw" and finished_ids:
            respondent = finished_ids.pop(rng.integers(len(finished_ids)))
            studies.withdraw_response(code, respondent=respondent)
            withdrawn_ids.add(respondent)
        else:
            advance_clock(rng.choice([0, 11]))
            is_cached = rng.random() < 0.7
            version = load_public_ids(studies, code) if is_cached else load_ids_from_new_store(code)
            assert version <= set(finished_ids)
            versions.add(version)
    assert len(versions) > 3
    assert withdrawn_ids & set().union(*versions)
    assert min(len(first ^ second) for first, second in combinations(versions, 2)) >= 5


def test_public_dataset_one_arrival_is_unchanged_after_restart(studies, code, add_responses):
    add_responses(8)
    expected = studies.load_study_snapshot(f"study:{code}", organiser=False)
    add_responses(4)
    add_responses(3, step_count=1)
    studies.close()
    studies.invalidate_caches()
    dataset = studies.load_study_snapshot(f"study:{code}", organiser=False)
    assert (len(dataset.respondents), dataset.fingerprint) == (8, expected.fingerprint)
    assert len(studies.load_study_snapshot(f"study:{code}", organiser=True).respondents) == 15
    add_responses(1)
    assert len(load_public_ids(studies, code)) == 13


@pytest.mark.usefixtures("database")
def test_withdrawal_hides_cohort_until_five_new_responses(studies, code, add_responses):
    add_responses(5)
    assert len(load_public_ids(studies, code)) == 5
    add_responses(5)
    assert len(load_public_ids(studies, code)) == 10
    studies.withdraw_response(code, respondent="r1")
    add_responses(4)
    assert load_public_ids(studies, code) == {f"r{number}" for number in range(6, 11)}
    add_responses(1)
    assert load_public_ids(studies, code) == {f"r{number}" for number in range(2, 16)}


@pytest.mark.usefixtures("database")
def test_concurrent_stores_assign_each_response_once(studies, code, add_responses, monkeypatch):
    monkeypatch.setattr(cohorts, "_MAX_NEW_MEMBERS", 10)
    add_responses(12)
    store, finished = studies.store, studies.load_responses(code, finished_only=True)
    no_memberships = cohorts._load_memberships(store, code)
    with ThreadPoolExecutor(3) as executor:
        assert {len(ids) for ids in executor.map(load_ids_from_new_store, [code] * 3)} == {12}
    expected = cohorts._load_memberships(store, code)
    # A reader with an outdated snapshot must not overwrite these cohorts.
    with monkeypatch.context() as patch:
        patch.setattr(cohorts, "_load_memberships", lambda *_: no_memberships)
        cohorts.select_public_responses(store, finished)
    assert cohorts._load_memberships(store, code).equals(expected)


def test_public_view_nothing_to_assign_takes_no_write_lock(
    studies, code, add_responses, monkeypatch
):
    add_responses(5)
    expected = load_public_ids(studies, code)
    add_responses(4)
    monkeypatch.setattr(studies.store.database, "begin_write", lambda: pytest.fail("Write lock."))
    assert load_public_ids(studies, code) == expected


def test_cohort_respondents_who_skipped_everything_do_not_count(
    studies, create_open_study, create_session
):
    code = create_open_study(steps=[{"id": "liking", "kind": "rate", "skip": "Never tried"}])
    for rating in [3, None, None, None, None]:
        session = create_session(code)
        session.submit(session.start().key, dict.fromkeys("12345", rating))
    assert studies.count_responses(code).finished == 5
    assert studies.load_public_responses(code).respondents.empty


def test_comparison_arrivals_count_only_in_fives(studies, add_responses):
    sessions = []
    respondent_counts = []
    for _ in range(11):
        sessions += add_responses(1)
        respondent_counts.append(compute_suggestions(studies, sessions[-1]).respondent_count)
    assert respondent_counts == [0] * 5 + [6] * 5 + [11]


def test_published_study_has_clusters_for_organiser_only(studies, code, add_responses):
    add_responses(10)
    public, private = (studies.load_study_snapshot(f"study:{code}", flag) for flag in (False, True))
    item_ids, method_ids = [item.id for item in public.items], ["cls", "hcr"]
    query = build_query(public.preferences, [item_ids[:3]])
    assert public.respondents == private.respondents
    assert public.fingerprint != private.fingerprint  # Cached taste maps must not be shared.
    assert fit_taste_groups(private, get_taste_model(private), 2)
    assert set(method_ids) <= set(select_default_methods(private, query))

    assert fit_taste_groups(public, get_taste_model(public), 2) is None
    assert select_default_methods(public, query) == ["taste-orders", "rcr", "scr", "popular"]
    assert all("private" in c.error_message for c in compute_columns(public, query, method_ids))
    assert compute_quiz_scores(public, query, method_ids, item_ids[3:]) == []
    with pytest.raises(NantonacError, match="private"):
        explain_recommendation(public, query, CLS, 4)
