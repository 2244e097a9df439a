"""Serialize a respondent's screens to the JSON that static/survey.js renders.

Open pages outlive an upgrade, so the keys, and the ids and data attributes in the HTML, are fixed.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from markupsafe import Markup, escape

from nantonac.classroom.nicknames import get_nickname, translate_nickname
from nantonac.core.translation import get_language, use_language
from nantonac.runtime.cache import SizedCache
from nantonac.runtime.model_cache import use_fitter
from nantonac.survey.limits import MAX_ANSWER_LENGTH
from nantonac.survey.respondent.screens import Screen
from nantonac.survey.respondent.session import RespondentSession
from nantonac.web.context import AppContext
from nantonac.web.http import student
from nantonac.web.http.shell import BROWSER_TEXTS, get_text_direction
from nantonac.web.ui.common.components import serialize_items
from nantonac.web.ui.common.views import render_template
lazy from nantonac.survey.suggestions import compute_suggestions

# The study's text id for each text name in answer_list.js.
_ANSWER_LIST_TEXT_IDS = {
    "enlarge": "enlarge",
    "close": "close",
    "sending": "saving",
    "retry": "failed",
    "keyboard": "sort_keys",
    "moved": "sort_moved",
    "picked": "sort_picked",
    "dropped": "sort_dropped",
    "cancelled": "sort_cancelled",
    "untouched": "sort_untouched",
    "confirm": "sort_keep",
    "unrated": "incomplete_ratings",
}
# Placeholders for a respondent's own values. No escaped text can contain them.
_RECEIPT_PLACEHOLDER, _NICKNAME_PLACEHOLDER = Markup("<receipt>"), Markup("<nickname>")


def serialize_screen(
    screen: Screen,
    code: str,
    is_preview: bool = False,
    notice_id: str = "",
    cache: SizedCache | None = None,
) -> dict[str, Any]:
    """`notice_id` is the id of a text that replaces a consent screen. Other screens ignore it.

    `cache` holds the part of the payload that is the same for all respondents at this screen.
    """
    with use_language(screen.study.interface_language):
        build_shared = partial(_build_shared_payload, screen, code, is_preview, notice_id)
        # A panel's exit link can contain the respondent's id.
        if cache is not None and screen.digest and not screen.panel_exit:
            step_id, is_room = screen.step and screen.step.id, bool(screen.student_number)
            position = screen.status, step_id, screen.step_number, screen.outcome
            key = code, screen.digest, is_preview, is_room, position
            payload = cache.get_or_compute(key, build_shared)
        else:
            payload = build_shared()
        html = payload["html"].replace(_RECEIPT_PLACEHOLDER, screen.receipt)
        if screen.student_number:
            nickname = translate_nickname(get_nickname(code, screen.student_number))
            html = html.replace(_NICKNAME_PLACEHOLDER, escape(nickname))
        answer_list = payload["list"] and payload["list"] | {"items": serialize_items(screen.items)}
    return payload | {"html": html, "key": screen.key, "list": answer_list}


def _build_shared_payload(
    screen: Screen, code: str, is_preview: bool, notice_id: str
) -> dict[str, Any]:
    screen = replace(screen, receipt=screen.receipt and _RECEIPT_PLACEHOLDER)
    study = screen.study
    shows_notice = bool(notice_id) and screen.status == "consent"
    status = notice_id if shows_notice else screen.status
    # A closed study discloses its title only to its respondents.
    title = "" if status == "closed" and not screen.receipt else study.title
    submit_label = study.get_text("finish" if screen.step_number == screen.step_count else "next")
    message = study.get_text("preview_done") if is_preview and status == "done" else screen.message
    outcome = None if is_preview and screen.saved else screen.outcome
    html = render_template(
        "survey_screen",
        screen=screen,
        status=status,
        message=study.get_text(notice_id) if shows_notice else message,
        title=title,
        get_text=study.get_text,
        submit_label=submit_label,
        is_preview=is_preview,
        max_answer_length=MAX_ANSWER_LENGTH,
    )
    payload = {
        "html": html,
        "title": title,
        "language": study.language,
        "direction": get_text_direction(study.language),
        "texts": {name: study.get_text(name) for name in BROWSER_TEXTS},
        # The prefix of draft keys, and whether to retain drafts because the study may reopen.
        "drafts": None if is_preview else f"study:{code}:",
        "paused": status in ("closed", "full_for_now") and bool(screen.receipt),
        "kiosk": study.kiosk and bool(screen.receipt),
        "list": _serialize_answer_list(screen, submit_label) if screen.items else None,
        "note": outcome and study.get_text(outcome),
        "saved": screen.saved,
    }
    return student.add_room_fields(payload, screen, code, _NICKNAME_PLACEHOLDER)


def serialize_message(message: str) -> dict[str, Any]:
    language = get_language()
    html = render_template("survey_message", message=message)
    return {
        "html": html,
        "title": "",
        "language": language,
        "direction": get_text_direction(language),
    }


def serialize_suggestions(
    context: AppContext, session: RespondentSession, code: str
) -> dict[str, Any]:
    stored_code = context.studies.get_study(code).code
    with use_fitter(context.run_fit):
        suggestions = compute_suggestions(context.studies, session, stored_code)
    study = session.store.get_study(session.code).study
    with use_language(study.interface_language):
        html = suggestions and render_template(
            "survey_suggestions", suggestions=suggestions, study=study
        )
    return {"extra": html or ""}


def _serialize_answer_list(screen: Screen, submit_label: str) -> dict[str, Any]:
    step = screen.step
    assert step
    scale: list[tuple[int | None, str]] = [*enumerate(step.labels, 1)]
    scale += [(None, step.skip)] if step.skip else []
    texts = {
        name: screen.study.get_text(text_id) for name, text_id in _ANSWER_LIST_TEXT_IDS.items()
    }
    return {
        "kind": "sort" if step.kind == "sort" else "rate",
        "steps": [{"value": value, "label": label} for value, label in scale],
        "texts": texts | {"submit": submit_label, "best": step.top, "worst": step.bottom},
    }
