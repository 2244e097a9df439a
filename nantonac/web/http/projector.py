"""`/projector?room=CODE`: GET serves the page, and POST runs one JSON action.

The page holds no data, and polls for its content. The stage and the slide are in the database, so
the projector, the teacher's notes and the phones agree, across processes and restarts.
"""

import hashlib
import secrets
from functools import cache
from typing import Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response

from nantonac.classroom import rooms
from nantonac.core.errors import NantonacError
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.translation import SOURCE_LANGUAGE, _, use_language
from nantonac.survey.definition.stages import Stage, has_reached
from nantonac.survey.errors import StudyNotFoundError
from nantonac.survey.service import StudyService
from nantonac.web.context import get_request_context
from nantonac.web.http import shell, sign_in
from nantonac.web.http.requests import (
    NO_STORE_HEADERS,
    get_base_path,
    is_private_connection,
    read_limited_body,
)
from nantonac.web.ui.classroom.deck import SLIDES
from nantonac.web.ui.classroom.projector import render_projector
from nantonac.web.ui.common.components import read_static_files
from nantonac.web.ui.common.views import render_template

PATH = "projector"

_MAX_BODY_BYTES = 2_000


class ActionBody(BaseModel):
    action: Literal["poll", "show", "undo_reveal", "close", "start_real_room"]
    slide: str = ""  # The slide to show.
    stage: Stage | None = None  # The displayed stage. Without it, "show" cannot change the stage.
    confirmed: bool = False
    digest: str = ""  # Of the displayed content, which the response then omits if it is unchanged.


def build_projector_url(code: str) -> str:
    return f"{get_base_path()}{PATH}?{urlencode({'room': code})}"


async def handle_projector(request: Request) -> Response:
    if request.method != "POST":
        return HTMLResponse(_render_document(), headers=NO_STORE_HEADERS)
    try:
        body = ActionBody.model_validate_json(
            await read_limited_body(request, _MAX_BODY_BYTES) or b""
        )
    except ValueError, ClientDisconnect:
        message = f"Expected a same-origin JSON action of at most {_MAX_BODY_BYTES:,} bytes."
        return PlainTextResponse(message, 400, NO_STORE_HEADERS)
    if not await sign_in.is_organiser_request(request):
        return JSONResponse(_serialize_sign_in_form(request), 403, NO_STORE_HEADERS)
    try:
        return JSONResponse(
            await run_in_threadpool(_run_action, request, body), 200, NO_STORE_HEADERS
        )
    except StudyNotFoundError:
        html = render_template("room_gate", message="There is no room at this address.", action="")
        return JSONResponse({"html": html, "digest": "missing"}, 404, NO_STORE_HEADERS)
    except NantonacError as error:
        return JSONResponse({"error": str(error)}, 503, NO_STORE_HEADERS)


@cache
def _render_document() -> str:
    return shell.render_page(
        script=read_static_files("lesson_view.js", "room_map.js", "room_projector.js"),
        stylesheets=("room_map.css", "room_projector.css"),
        lesson_stylesheets=("lesson_slide.css",),
    )


def _serialize_sign_in_form(request: Request) -> dict[str, Any]:
    query = dict(request.query_params)
    message = sign_in.ERROR_MESSAGES.get(query.pop(sign_in.ERROR_PARAMETER, ""), "")
    tab_id = query.pop(sign_in.TAB_PARAMETER, "") or secrets.token_hex(16)
    is_private = is_private_connection(request.headers, request.client and request.client.host)
    html = render_template(
        "room_gate",
        message=message if is_private else sign_in.INSECURE_CONNECTION_MESSAGE,
        action=get_base_path() + sign_in.PATH if is_private else "",
        page=PATH,
        query=urlencode(query),
        tab_id=tab_id,
    )
    return {"html": html, "digest": "sign-in"}


def _run_action(request: Request, body: ActionBody) -> dict[str, Any]:
    """Return a `question` to confirm, a `location` to open, or the page's new content."""
    context, query = get_request_context(request), request.query_params
    studies = context.studies
    room = rooms.get_room(studies, query.get("room", ""))
    shows_notes = query.get("view") == "notes"  # They are in English, as organiser's pages are.
    with use_language(SOURCE_LANGUAGE if shows_notes else room.stored.study.interface_language):
        if body.action != "poll":
            if body.stage in (None, room.stage) and (reply := _change_room(studies, room, body)):
                return reply
            room = rooms.get_room(studies, room.code)
        content = render_projector(context, room, query.get("address", ""), shows_notes)
    digest = hashlib.sha256(f"{content['state']}{content['html']}".encode()).hexdigest()
    return {"digest": digest} | ({} if digest == body.digest else content)


def _change_room(
    studies: StudyService, room: rooms.Room, body: ActionBody
) -> dict[str, str] | None:
    match body.action:
        case "show" if slide := SLIDES.get(body.slide):
            if has_reached(room.stage, slide.stage):
                studies.store.change_stage(room.code, room.stage, room.stage, slide.id)
            elif body.stage and room.is_early_for(slide.stage) and not body.confirmed:
                return _build_stage_question(room, slide.stage)
            elif body.stage:
                rooms.advance_stage(studies, room.code, slide.stage, body.stage, slide.id)
        case "undo_reveal":
            rooms.undo_reveal(studies, room.code)
        case "close" if not body.confirmed:
            question = _("Nobody can join or answer after this. The results stay.")
            return {"question": question, "label": _("Close the room")}
        case "close":
            studies.close_study(room.code)
        case "start_real_room" if room.stored.simulated:
            return {"location": build_projector_url(rooms.start_real_room(studies, room))}
    return None


def _build_stage_question(room: rooms.Room, stage: Stage) -> dict[str, str]:
    if stage != "reveal":
        return {"question": _("This opens sorting and rating together."), "label": _("Open both")}
    question = _(
        "{finished} of {joined} students have finished. The slides need {minimum}, and add "
        "later students only {minimum} or more at a time.",
        finished=room.finished_count,
        joined=room.joined_count,
        minimum=MIN_GROUP_SIZE,
    )
    return {"question": question, "label": _("Reveal anyway")}
