"""A room's additions to the respondent's page: nickname, status URL and personal results."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from nantonac.classroom import rooms
from nantonac.classroom.nicknames import get_nickname, translate_nickname
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.translation import N_, use_language
from nantonac.survey.respondent.browser import BrowserIdentity
from nantonac.survey.respondent.screens import Screen
from nantonac.survey.respondent.state import read_screens
from nantonac.survey.storage.store import StudyStore
from nantonac.web.context import AppContext, get_request_context
from nantonac.web.http.requests import get_base_path
from nantonac.web.http.room_status import PATH, build_status_token
from nantonac.web.http.sign_in import is_organiser_request
from nantonac.web.ui.common.views import render_template

TEACHER_MESSAGE = N_(
    "You are signed in as the teacher, so this browser is not counted. To see what students see, "
    "use a phone or a private window."
)


async def is_teacher_request(request: Request, code: str) -> bool:
    if not await is_organiser_request(request):
        return False
    stored = await run_in_threadpool(get_request_context(request).studies.get_study, code)
    return stored.stage is not None  # Only a room has a stage.


def add_room_fields(
    payload: dict[str, Any], screen: Screen, code: str, nickname: str
) -> dict[str, Any]:
    if not screen.student_number:
        return payload
    for option in payload["list"]["steps"] if payload["list"] else ():
        option["label"] = f"{option['value']}\n{option['label']}"  # As on the slides.
    return payload | {
        "html": render_template("room_student", nickname=nickname, screen=screen) + payload["html"],
        "follow": f"{get_base_path()}{PATH}?{urlencode({'code': code})}",
    }


async def render_student_results(context: AppContext, browser: BrowserIdentity) -> str | None:
    """Return "" until this student has finished, and None if `browser` is not a student's."""
    screen, room = await context.batcher.run(_read_screens_with_room, browser.code, browser)
    if not (room and screen.student_number):
        return None
    if screen.status != "done":
        return ""
    reveal = context.room_results.get_reveal(room)
    with use_language(room.stored.study.interface_language):
        return render_template(
            "room_results",
            room=room,
            reveal=reveal,
            status_token=build_status_token(room, reveal),
            result=reveal
            and reveal.student_results.get(get_nickname(room.code, screen.student_number)),
            min_group_size=MIN_GROUP_SIZE,
            translate_nickname=translate_nickname,
        )


def _read_screens_with_room(
    store: StudyStore, code: str, browsers: Sequence[BrowserIdentity]
) -> list[tuple[Screen, rooms.Room | None]]:
    screens = read_screens(store, code, browsers)
    has_student = any(screen.student_number for screen in screens)
    room = rooms.read_room(store, code) if has_student else None
    return [(screen, room) for screen in screens]
