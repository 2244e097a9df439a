"""`/lesson-step`: one lesson step as an HTML fragment, for static/lesson_view.js."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from nantonac.core.translation import use_language
from nantonac.web.http.requests import NO_STORE_HEADERS, get_request_language
from nantonac.web.ui.lesson.steps import render_step

PATH = "lesson-step"


def handle_lesson_step(request: Request) -> Response:
    query = request.query_params
    with use_language(query.get("language") or get_request_language(request)):
        html = render_step(query.get("step"), query)
    return HTMLResponse(html, headers=NO_STORE_HEADERS)
