"""What the slides say to seeded classes of simulated students."""

import re
from itertools import count

import numpy as np
import pytest

from nantonac.classroom import rooms
from nantonac.classroom.reveal import compute_reveal, compute_taste_groups
from nantonac.datasets.sushi.reader import SET_A
from tests.classroom.factories import (
    answer_open_steps,
    build_film_study,
    create_session,
    render_slide,
    render_slides,
    simulate_class,
    start_revealed_room,
)


@pytest.fixture(autouse=True)
def seed_draws(monkeypatch):
    """Seed the generators that draw each student's items."""
    create_rng, seeds = np.random.default_rng, count()
    monkeypatch.setattr(
        np.random,
        "default_rng",
        lambda seed=None: create_rng(next(seeds) if seed is None else seed),
    )


@pytest.mark.parametrize("class_size", [5, 8, 12, 30])
@pytest.mark.parametrize("item_count", [10, 15], ids=["sushi", "films"])
def test_slides_two_camps_are_filled_and_list_true_favourites(studies, item_count, class_size):
    code = rooms.start_room(studies, build_film_study(15) if item_count == 15 else None)
    camps = simulate_class(studies, code, class_size, seed=class_size)
    min_counts = {
        "order": ('<span class="rank">', item_count),
        "scale": ('<th scope="row"><b>', 5),
        "contradictions": (f" of {class_size}</p>", 1),
        "groups": ("<li>.*?<bdi>", 4),
        "map": ('class="map-label"', item_count),
        "class_evaluation": ('class="interval"', 6),
    }
    pages = render_slides(studies, code, *min_counts)
    for html, (slide_id, (pattern, min_count)) in zip(pages, min_counts.items(), strict=True):
        assert len(re.findall(pattern, html)) >= min_count, slide_id
        assert not re.search(r"\bnan\b", re.sub('"data:.*?"', "", html))
    ids = [str(index) for index in SET_A] if item_count == 10 else list(camps[0])
    upper_halves = [set(sorted(ids, key=camp.get)[item_count // 2 :]) for camp in camps]
    groups = compute_taste_groups(studies, code).groups
    assert len(groups) == (2 if class_size >= 10 else 0)
    if groups:
        first, second = ({item.id for item in group.favourites} for group in groups)
        assert any(
            first <= one and second <= other for one, other in (upper_halves, upper_halves[::-1])
        )


@pytest.mark.parametrize(
    ("custom_study", "expected"), [(None, "closer to"), (build_film_study(15), "disagrees most")]
)
def test_groups_slide_one_camp_reports_no_evidence(studies, custom_study, expected):
    code = rooms.start_room(studies, custom_study)
    simulate_class(studies, code, 20, camp_count=1, noise_sd=2)
    html = render_slide(studies, code, "groups")
    assert "No evidence of separate taste groups" in html
    assert expected in html


def test_order_slide_equal_mean_ranks_are_tied(studies):
    code = start_revealed_room(studies)
    for swapped in [{}] * 3 + [{"29": 26, "26": 29}] * 3:
        utilities = {str(number): number for number in range(100)} | swapped
        answer_open_steps(create_session(studies, code), utilities.get)
    html = render_slide(studies, code, "order")
    assert re.findall('class="rank">(.*?)<', html)[:3] == ["=1", "=1", "3"]
    assert "▲ 2 means two places higher" in html


def test_slides_five_students_and_sixty_items_use_fifteen(studies):
    code = rooms.start_room(studies, build_film_study(60))
    simulate_class(studies, code, 5)
    slide_data = compute_reveal(studies, code).slide_data
    assert len(slide_data.order) == len(slide_data.taste_map.items) == 15
