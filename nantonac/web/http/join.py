"""`/join`: the form in which a student who cannot scan the QR code enters the room's code."""

from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from nantonac.classroom import rooms
from nantonac.core.errors import NantonacError
from nantonac.core.translation import N_, _, use_language
from nantonac.survey.errors import StudyNotFoundError
from nantonac.survey.service import LINK_PARAMETER
from nantonac.web.context import get_request_context
from nantonac.web.http import shell
from nantonac.web.http.requests import NO_STORE_HEADERS, get_base_path, get_request_language
from nantonac.web.ui.common.views import render_template

PATH = "join"


def handle_join(request: Request) -> Response:
    code, message, status = request.query_params.get("code", "")[:20], "", 200
    try:
        if code:
            room = rooms.find_room(get_request_context(request).studies, code)
            query = urlencode({LINK_PARAMETER: room.code})
            return RedirectResponse(f"{get_base_path()}?{query}", 303, NO_STORE_HEADERS)
    except StudyNotFoundError:
        message, status = N_("No room has that code. Check it on the screen, and try again."), 404
    except NantonacError:
        message, status = N_("The room cannot be reached just now. Try again in a moment."), 503
    with use_language(get_request_language(request)):
        form = render_template("room_join", code=code, error_message=_(message))
        return HTMLResponse(shell.render_page(content=form), status, NO_STORE_HEADERS)
