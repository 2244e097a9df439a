"""The route table: every URL that is served without a Streamlit session."""

from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Match, Route
from starlette.types import Scope

from nantonac.core.errors import NantonacError
from nantonac.core.translation import _, use_language
from nantonac.survey.definition.texts import TEXTS
from nantonac.survey.service import LINK_PARAMETER
from nantonac.web.http import downloads, join, lesson, projector, respondent, room_status, sign_in
from nantonac.web.http.requests import NO_STORE_HEADERS, get_base_path, get_request_language


class StudyLinkRoute(Route):
    """Matches only with `?study=CODE`. Without it, the same path is Streamlit's home page."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, child_scope = super().matches(scope)
        if match is Match.NONE or LINK_PARAMETER not in QueryParams(scope["query_string"]):
            return Match.NONE, {}
        return match, child_scope


def create_routes() -> list[BaseRoute]:
    """Return the routes under `server.baseUrlPath`, which st.App does not prepend to them."""
    base, gzip = get_base_path(), [Middleware(GZipMiddleware, compresslevel=2)]
    return [
        StudyLinkRoute(base, respondent.handle_respondent_request, methods=["GET", "POST"]),
        Route(base + room_status.PATH, room_status.handle_room_status),
        Route(base + projector.PATH, projector.handle_projector, methods=["GET", "POST"]),
        Route(base + join.PATH, join.handle_join),
        Route(base + lesson.PATH, lesson.handle_lesson_step, middleware=gzip),
        Route(
            base + downloads.PATH,
            downloads.handle_download,
            methods=["GET", "POST"],
            middleware=gzip,
        ),
        Route(base + sign_in.PATH, sign_in.handle_sign_in, methods=["POST"]),
    ]


async def _handle_store_error(request: Request, error: Exception) -> Response:
    """Handlers leave uncaught only a database failure while checking the sign-in cookie."""
    with use_language(get_request_language(request)):
        return PlainTextResponse(_(TEXTS["unavailable"]), 503, NO_STORE_HEADERS)


EXCEPTION_HANDLERS = frozendict({NantonacError: _handle_store_error})
