"""Render a room's current slide, or the teacher's notes on it, for static/room_projector.js."""

from typing import Any

import segno
import streamlit as st

from nantonac.classroom.addresses import get_server_addresses
from nantonac.classroom.class_evaluation import list_compared_methods
from nantonac.classroom.rooms import Room
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.translation import get_language
from nantonac.survey.definition.stages import has_reached
from nantonac.survey.service import LINK_PARAMETER
from nantonac.web.context import AppContext
from nantonac.web.http import join
from nantonac.web.http.requests import get_base_path
from nantonac.web.ui.classroom.deck import SLIDES, get_current_slide
from nantonac.web.ui.common.views import render_template
from nantonac.web.ui.lesson.steps import format_local_number


def render_projector(
    context: AppContext, room: Room, selected_address: str = "", shows_notes: bool = False
) -> dict[str, Any]:
    """Return the page's `html`, and the `state` that the script copies to data attributes."""
    host, port = st.get_option("server.address"), st.get_option("server.port")
    server = get_server_addresses(host, port, get_base_path())
    is_available = selected_address in server.addresses
    address = selected_address if is_available else next(iter(server.addresses), "")
    is_joinable = address and room.stored.state == "open" and not room.stored.simulated
    link = f"{address}/?{LINK_PARAMETER}={room.code}"
    slides, slide = list(SLIDES.values()), get_current_slide(room)
    index = slides.index(slide)
    previous_slide, next_slide = slides[max(index - 1, 0)], slides[min(index + 1, len(slides) - 1)]
    results = context.room_results
    reveal = results.get_reveal(room)
    # The slower results are requested one slide ahead, so that they are ready when displayed.
    needed_ids = (slide.id, next_slide.id) if reveal and reveal.slide_data else ()
    html = render_template(
        "room_projector",
        room=room,
        server=server,
        address=address,
        qr=context.charts.get_or_compute(link, lambda: _create_qr_code(link))
        if is_joinable
        else "",
        join_address=f"{address.removeprefix('http://')}/{join.PATH}",
        slides=slides,
        slide=slide,
        next_slide=next_slide,
        next_stage=None if has_reached(room.stage, next_slide.stage) else next_slide.stage,
        shows_notes=shows_notes,
        reveal=reveal,
        group_data=results.get_taste_groups(room) if "groups" in needed_ids else None,
        evaluation=results.get_class_evaluation(room) if "class_evaluation" in needed_ids else None,
        methods=list_compared_methods(),
        min_group_size=MIN_GROUP_SIZE,
        format_number=format_local_number,
        language=get_language(),
    )
    state = {
        "stage": room.stage,
        "slide": slide.id,
        "previous": previous_slide.id,
        "next": next_slide.id,
        "joined": room.joined_count,
        "sorted": room.sorted_count,
        "finished": room.finished_count,
        "revealed": reveal.student_count if reveal else 0,
    }
    return {"html": html, "state": state}


def _create_qr_code(url: str) -> str:
    return str(segno.make_qr(url, error="m").svg_data_uri(light="#fff", omitsize=True))
