"""A room's status token: a short string that changes when waiting phones must refresh.

The `Room-Slide` header has the projector's slide, which the phones follow.

Each phone polls about once a second, so the requests in one interval share one database read.
"""

import asyncio
import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from nantonac.classroom import rooms
from nantonac.classroom.reveal import Reveal
from nantonac.core.errors import NantonacError
from nantonac.survey.errors import StudyNotFoundError
from nantonac.web.context import AppContext, get_request_context
from nantonac.web.http.requests import NO_STORE_HEADERS
from nantonac.web.ui.classroom.deck import get_current_slide

PATH = "room-pulse"

_READ_INTERVAL_SECONDS = 0.25


async def handle_room_status(request: Request) -> Response:
    context, code = get_request_context(request), request.query_params.get("code", "")[:50]
    shared_read = context.room_statuses.get_or_compute(
        (code, time.monotonic() // _READ_INTERVAL_SECONDS),
        lambda: asyncio.ensure_future(run_in_threadpool(_read_status, context, code)),
    )
    status_token, slide_id = await asyncio.shield(shared_read)
    headers = NO_STORE_HEADERS | {"Room-Slide": slide_id}
    return PlainTextResponse(status_token, 200 if status_token else 503, headers)


def _read_status(context: AppContext, code: str) -> tuple[str, str]:
    try:
        room = rooms.get_room(context.studies, code)
    except StudyNotFoundError:
        return "gone", ""
    except NantonacError:
        return "", ""
    return build_status_token(room, context.room_results.get_reveal(room)), get_current_slide(
        room
    ).id


def build_status_token(room: rooms.Room, reveal: Reveal | None) -> str:
    # Report "reveal" only once it is computed. Earlier requests for results would slow that down.
    stage = "rate" if room.stage == "reveal" and not reveal else room.stage
    stored = room.stored
    return f"{stored.state} {stage} {stored.withdrawals} {reveal.student_count if reveal else '-'}"
