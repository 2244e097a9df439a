"""Rooms and seeded classes of simulated students."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np

from nantonac.classroom import rooms
from nantonac.classroom.custom_items import build_custom_study
from nantonac.classroom.reveal import compute_class_evaluation, compute_reveal, compute_taste_groups
from nantonac.survey.tokens import generate_token
from nantonac.web.ui.classroom.projector import render_projector


def build_film_study(item_count=9):
    return build_custom_study("Films", [f"Film {number}" for number in range(item_count)])


def create_session(studies, code):
    return studies.get_session(code, generate_token())


def answer_open_steps(session, get_utility=int):
    """Answer in descending order of `get_utility(item_id)`, and return the last screen."""
    screen = session.start()
    while screen.step:
        ids = sorted((item.id for item in screen.items), key=get_utility, reverse=True)
        ratings = {item_id: 5 - 5 * index // len(ids) for index, item_id in enumerate(ids)}
        screen = session.submit(screen.key, ids if screen.step.kind == "sort" else ratings)
    return screen


def start_revealed_room(studies, custom_study=None):
    code = rooms.start_room(studies, custom_study)
    rooms.advance_stage(studies, code, "reveal")
    return code


def simulate_class(studies, code, class_size, camp_count=2, seed=0, noise_sd=0.5):
    """Have a class join, and answer after the reveal. Return each camp's utilities by item id.

    The camps' utilities are independent and standard normal, and students alternate between them.
    """
    rng, ids = (
        np.random.default_rng(seed),
        [item.id for item in studies.get_study(code).study.catalogue],
    )
    camps = rng.normal(size=(camp_count, len(ids)))
    sessions = [create_session(studies, code) for _ in range(class_size)]
    for session in sessions:
        session.start()
    rooms.advance_stage(studies, code, "reveal")
    for index, session in enumerate(sessions):
        utilities = rng.normal(camps[index % camp_count], noise_sd)
        answer_open_steps(session, dict(zip(ids, utilities, strict=True)).get)
    return [dict(zip(ids, utilities, strict=True)) for utilities in camps]


def render_slides(studies, code, *slide_ids):
    """Return the projector's HTML for each slide of a revealed room, computed in this thread."""
    reveal = compute_reveal(studies, code)
    results = SimpleNamespace(
        get_reveal=lambda room: reveal,
        get_taste_groups=lambda room: compute_taste_groups(studies, code),
        get_class_evaluation=lambda room: compute_class_evaluation(studies, code),
    )
    pages = []
    for slide_id in slide_ids:
        studies.store.change_stage(code, "reveal", "reveal", slide_id)
        context = SimpleNamespace(room_results=results, charts=Mock())
        pages.append(render_projector(context, rooms.get_room(studies, code))["html"])
    return pages


def render_slide(studies, code, slide_id):
    return render_slides(studies, code, slide_id)[0]
