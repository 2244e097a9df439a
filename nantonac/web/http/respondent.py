"""The respondent's route, `/?study=CODE`: GET serves the page, and POST runs one JSON action.

A submitted answer goes from static/survey.js through `_handle_action`, `_dispatch_action` and
`submit_batch`, which commits it. The response is the next screen, from `serialize_screen`.

This is plain HTTP instead of a Streamlit page, so there is no session to lose, the browser gets an
acknowledgement of each answer, and a phone downloads far less.
"""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, get_args

from pydantic import BaseModel
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from nantonac.core.errors import NantonacError
from nantonac.core.save_log import SAVE_LOGGER
from nantonac.core.translation import _, get_language, use_language
from nantonac.survey import limits
from nantonac.survey.definition.texts import TEXTS, translate_texts
from nantonac.survey.errors import StudyNotFoundError, SubmissionRejectedError
from nantonac.survey.respondent.browser import BrowserIdentity
from nantonac.survey.respondent.screens import Screen
from nantonac.survey.respondent.session import RespondentSession, create_preview_session
from nantonac.survey.respondent.start import Start, start_batch
from nantonac.survey.respondent.state import read_screens
from nantonac.survey.respondent.submission import Submission, submit_batch
from nantonac.survey.service import LINK_PARAMETER
from nantonac.survey.tokens import generate_token
from nantonac.web.context import get_request_context
from nantonac.web.http import shell, sign_in, student
from nantonac.web.http.requests import (
    NO_STORE_HEADERS,
    get_request_language,
    read_limited_body,
    set_cookie,
)
from nantonac.web.http.serializers import serialize_message, serialize_screen, serialize_suggestions

COOKIE = "nantonac-respondent"
PREVIEW_PARAMETER = "nantonac-preview"
SIGN_IN_REQUIRED_MESSAGE = (
    "This needs the organiser's key. Sign in on the Organiser page, then try again."
)

_COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600
_TOKEN_PATTERN = re.compile(r"[\w-]{32,64}", re.ASCII)
_MAX_BODY_BYTES = 200_000
# Shorter than a proxy's timeout. The fit continues afterwards, and the page retries.
_SUGGESTION_TIMEOUT_SECONDS = 5
_PAGE_TIMEOUT_SECONDS = 2

# "look" refreshes the screen, and "stay" resets a kiosk's idle timeout. Open pages outlive an
# upgrade, so these names cannot change.
ReadAction = Literal["open", "look", "suggest"]
WriteAction = Literal["start", "decline", "submit", "stay", "resume", "withdraw", "next_person"]


class ActionBody(BaseModel):
    action: ReadAction | WriteAction
    key: str = ""  # `Screen.key` of the displayed screen.
    answer: Any = None
    moves: float = 0
    seconds: float | None = None
    receipt: str = ""


class RespondentRequest:
    def __init__(self, request: Request) -> None:
        self.http, self.context = request, get_request_context(request)
        self.code = request.query_params[LINK_PARAMETER]
        self.is_preview = PREVIEW_PARAMETER in request.query_params
        cookie = request.cookies.get(COOKIE, "")
        self.token = cookie if _TOKEN_PATTERN.fullmatch(cookie) else ""
        self.browser = BrowserIdentity(self.code, self.token, request.query_params)


async def handle_respondent_request(http_request: Request) -> Response:
    request = RespondentRequest(http_request)
    if request.is_preview and not await sign_in.is_organiser_request(http_request):
        return PlainTextResponse(SIGN_IN_REQUIRED_MESSAGE, 403, NO_STORE_HEADERS)
    with use_language(get_request_language(http_request)):  # Until the study's is known.
        return await (_handle_action if http_request.method == "POST" else _serve_page)(request)


async def _serve_page(request: RespondentRequest) -> Response:
    """The page has the study's texts for a failed request, if the database returns them in time."""
    context, texts, language = request.context, translate_texts(), get_language()
    with suppress(NantonacError, TimeoutError):
        async with asyncio.timeout(_PAGE_TIMEOUT_SECONDS):
            screen = await context.batcher.run(read_screens, request.browser.code, request.browser)
        texts, language = screen.study.all_texts, screen.study.language
    accepts_gzip = "gzip" in request.http.headers.get("accept-encoding", "")
    headers = NO_STORE_HEADERS | ({"Content-Encoding": "gzip"} if accepts_gzip else {})
    arguments = (
        frozendict({name: texts[name] for name in shell.BROWSER_TEXTS}),
        language,
        accepts_gzip,
    )
    document = context.shells.get_or_compute(arguments, partial(shell.render_document, *arguments))
    response = Response(document, 200, headers, "text/html")
    if not request.token and not request.is_preview:
        set_cookie(request.http, response, COOKIE, generate_token(), "lax", _COOKIE_MAX_AGE_SECONDS)
    return response


async def _handle_action(request: RespondentRequest) -> Response:
    try:
        raw_body = await read_limited_body(request.http, _MAX_BODY_BYTES) or b""
        # Pydantic's JSON parser would reject a comment that contains a lone surrogate.
        body = ActionBody.model_validate(json.loads(raw_body))
    except ValueError, RecursionError, ClientDisconnect:
        message = f"Expected a same-origin JSON action of at most {_MAX_BODY_BYTES:,} bytes."
        return PlainTextResponse(message, 400, NO_STORE_HEADERS)
    if body.action == "start" and not _try_acquire_start(request):
        message = "Too many starts from here. Try again in a minute."
        return PlainTextResponse(message, 429, NO_STORE_HEADERS)
    try:
        payload = await _dispatch_action(request, body)
    except StudyNotFoundError:
        payload = serialize_message(_(TEXTS["not_found"])) | {"missing": True}
    except SubmissionRejectedError as error:
        payload = {"refused": str(error)}
    except (NantonacError, TimeoutError) as error:
        if body.action not in get_args(ReadAction):
            code = request.code[:50]
            SAVE_LOGGER.error("Action %r was not saved in study %r. %s", body.action, code, error)
        # `error` is for the organiser. The page displays one of the study's texts instead.
        return JSONResponse({}, 503, NO_STORE_HEADERS)
    # Pydantic encodes the items' pictures several times faster than the json module.
    response = Response(to_json(payload), 200, NO_STORE_HEADERS, "application/json")
    if request.token and body.action == "open":
        # Adds Secure: without X-Forwarded-Proto, only a POST's Origin header indicates HTTPS.
        set_cookie(request.http, response, COOKIE, request.token, "lax", _COOKIE_MAX_AGE_SECONDS)
    return response


def _try_acquire_start(request: RespondentRequest) -> bool:
    address = request.http.client.host if request.http.client else ""
    return request.context.start_limiter.try_acquire({address: limits.MAX_STARTS_PER_MINUTE})


async def _dispatch_action(request: RespondentRequest, body: ActionBody) -> dict[str, Any]:
    """Choose where the action runs. Those that a whole class sends at once are batched."""
    context, browser, code = request.context, request.browser, request.browser.code
    if request.is_preview:
        return await run_in_threadpool(_run_action, request, body)
    if await student.is_teacher_request(request.http, code):
        return serialize_message(_(student.TEACHER_MESSAGE))
    match body.action:
        case "submit" if request.token:
            submission = Submission(browser, body.key, body.answer, body.moves, body.seconds)
            screen = _ensure_outcome(await context.batcher.run(submit_batch, code, submission))
        case "start" if request.token:
            start = Start(browser, body.key, context.studies.get_estimates)
            screen = await context.batcher.run(start_batch, code, start)
        case "open" | "look" if request.token:
            screen = await context.batcher.run(read_screens, code, browser)
        case "suggest":
            if (html := await student.render_student_results(context, browser)) is not None:
                return {"extra": html}
            async with asyncio.timeout(_SUGGESTION_TIMEOUT_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(
                    context.suggestion_executor, _run_action, request, body
                )
        case _:
            return await run_in_threadpool(_run_action, request, body)
    return serialize_screen(screen, code, cache=context.screens)


def _run_action(request: RespondentRequest, body: ActionBody) -> dict[str, Any]:
    """Call the session's method for the action. This blocks on the database."""
    session = _get_session(request, resets_preview=body.action == "open")
    lacks_cookie = not request.token and not request.is_preview
    notice_id = ""
    match body.action:
        case "suggest":
            return serialize_suggestions(request.context, session, request.code)
        case "withdraw":  # The receipt identifies the response, so this needs no cookie.
            screen = session.withdraw(body.receipt)
        case "submit" if lacks_cookie:
            raise SubmissionRejectedError(session.get_screen().study.get_text("needs_cookies"))
        case _ if lacks_cookie:
            screen, notice_id = session.get_screen(), "needs_cookies"
        case "open" | "look":  # This, "start" and "submit" are batched, except in a preview.
            screen = session.get_screen()
        case "start":
            screen = session.start(body.key)
        case "decline":
            screen = session.decline()
        case "submit":
            screen = session.submit(body.key, body.answer, body.moves, body.seconds)
            screen = _ensure_outcome(screen)
        case "stay":
            screen = session.keep_alive()
        case "resume":
            screen = session.resume(body.receipt)
        case "next_person":
            screen = session.release_kiosk()
    return serialize_screen(screen, session.code, request.is_preview, notice_id)


def _ensure_outcome(screen: Screen) -> Screen:
    """A submission has no outcome if the study closed or filled. Report that it was not saved."""
    if screen.outcome:
        return screen
    return replace(screen, outcome="out_of_date" if screen.status == "waiting" else "not_saved")


def _get_session(request: RespondentRequest, resets_preview: bool) -> RespondentSession:
    """A preview also restarts if the study has changed, or another process served it until now."""
    studies, previews = request.context.studies, request.context.previews
    if not request.is_preview:
        return studies.get_session(request.code, request.token, request.http.query_params)
    stored = studies.get_study(request.code)
    cache_key = request.http.cookies[sign_in.COOKIE], stored.digest
    if resets_preview:
        previews.put(cache_key, create_preview_session(stored.study))
    return previews.get_or_compute(cache_key, partial(create_preview_session, stored.study))
