"""What an AppContext owns: caches that a withdrawal empties, and resources that it closes."""

import subprocess
import sys
from functools import partial

import pytest

import nantonac
from nantonac.classroom import rooms
from nantonac.runtime.model_cache import MODEL_CACHE
from nantonac.runtime.worker import JobAbortedError
from nantonac.web.context import AppContext
from tests.classroom.factories import build_film_study, start_revealed_room
from tests.polling import wait_until

# The caches that a withdrawal leaves alone, because they never hold a study's responses.
EXEMPT_CACHES = {"previews", "served_file"}


def withdraw_in_this_process(studies, code):
    studies.withdraw_response(code, respondent="r1")


def withdraw_in_another_process(studies, code):
    command = ["nantonac", "study", "withdraw", code, "--respondent", "r1"]
    subprocess.run([sys.executable, "-m", *command], check=True)
    studies.get_study(code)  # Any read of the study detects the withdrawal.


@pytest.mark.parametrize("withdraw", [withdraw_in_this_process, withdraw_in_another_process])
def test_withdrawal_empties_every_cache_of_the_context(
    withdraw, app_context, create_session, answer_steps
):
    studies, caches = app_context.studies, app_context.caches.by_name
    code = start_revealed_room(studies, build_film_study())
    for _ in range(6):
        answer_steps(create_session(code))
    dataset = studies.load_study_dataset(code)
    nantonac.fit(dataset, "popular")
    assert wait_until(partial(app_context.room_results.get_reveal, rooms.get_room(studies, code)))
    # Every other cache, including any that is added later, gets an entry derived from the study.
    for name in caches.keys() - EXEMPT_CACHES - {"models", "studies", "rooms"}:
        caches[name].put((code,), dataset)
    assert {name for name, cache in caches.items() if not len(cache)} == EXEMPT_CACHES
    withdraw(studies, code)
    assert [name for name, cache in caches.items() if len(cache)] == []


def test_activate_fits_use_the_contexts_cache_until_it_closes(panel):
    library_model_count = len(MODEL_CACHE)
    with AppContext().activate() as context:
        nantonac.fit(panel, "popular", seed=9001)
    assert (len(context.models), len(MODEL_CACHE)) == (1, library_model_count)
    nantonac.fit(panel, "popular", seed=9002)
    assert len(context.models) == 1


def test_activate_unused_context_creates_no_database_and_closes_queues(data_directory):
    with AppContext().activate() as context:
        context.get_served_dataset()
    assert not list(data_directory.glob("studies*"))
    with pytest.raises(JobAbortedError):
        context.fit_queue.submit("key", print, "subscriber")
    with pytest.raises(RuntimeError, match="after shutdown"):
        context.suggestion_executor.submit(print)
