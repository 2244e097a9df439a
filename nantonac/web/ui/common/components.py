"""Mount the custom Streamlit components. Their code is in static/, and needs no build step."""

import base64
import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import streamlit as st
from pydantic import BaseModel, FiniteFloat, ValidationError

from nantonac.core.catalogue import Item
from nantonac.core.translation import N_, _, get_language
from nantonac.datasets.sushi.catalogue import translate_item
from nantonac.web.streamlit_adapter import get_runtime_identity

_STATIC_DIRECTORY = Path(__file__).parents[2] / "static"
_MAX_STORED_LENGTH = 100_000
_STYLESHEETS = frozendict(
    app_shell=["app_shell.css"],
    answer_list=["answer_list.css"],
    column_roles=["view.css", "column_roles.css"],
    dialog=["view.css", "dialog.css"],
    rank_chart=["view.css", "rank_chart.css"],
    view=["view.css"],
    lesson=["view.css", "lesson.css"],
)
_DEFAULT_LIST_TEXTS = {
    "sending": N_("Sending…"),
    "retry": N_("No reply yet. Your answer is still here: check your connection and try again."),
    "best": N_("Favourite"),
    "worst": N_("Least favourite"),
    "swap": N_("Haven't tried it"),
    "undo": N_("Undo"),
    "keyboard": N_("By keyboard: Tab to a row's handle, then press ↑ or ↓."),
    "moved": N_("{name} is now number {position} of {count}."),
    "untouched": N_("You haven't moved anything. Is this really your order?"),
    "confirm": N_("Yes, this is my order"),
    "unrated": N_("{count} still to rate."),
}


class ListEvent(BaseModel):
    """An answer list's event: a submitted answer, an item to replace, or an undo. Items are ids."""

    order: list[str] = []
    ratings: dict[str, FiniteFloat] = {}
    swap: str | None = None
    undo: bool = False


@dataclass(frozen=True)
class RatingOption:
    """One button of a rating scale."""

    value: float
    label: str


def mount_answer_list(
    kind: Literal["sort", "rate"],
    items: Iterable[Item],
    key: str,
    on_event: Callable[[ListEvent], None],
    *,
    draft_id: str,
    rating_options: Iterable[RatingOption] = (),
    swappable: bool = False,
    last_swap: Mapping[str, str | None] | None = None,
    texts: Mapping[str, str] = frozendict(),
    error_message: str = "",
) -> None:
    """Mount a list to rank or rate. It calls `on_event` only on a swap, an undo or a submission.

    The browser stores one draft per `key`, until `draft_id` changes. `error_message` explains why
    the last submission was rejected. `last_swap` has the `text` of the undo prompt, and the id
    of the `added` item, whose row displays it.
    """
    count_key = f"{key}-response-count"  # A new count re-enables the submit button.
    data = {
        "kind": kind,
        "key": key,
        "draft": draft_id,
        "items": serialize_items(items),
        "steps": [vars(option) for option in rating_options],
        "swappable": swappable,
        "lastSwap": last_swap,
        "texts": {**{name: _(text) for name, text in _DEFAULT_LIST_TEXTS.items()}, **texts},
        "problem": error_message,
        "replies": st.session_state.get(count_key, 0),
    }

    def handle_event(payload: object) -> None:
        st.session_state[count_key] = st.session_state.get(count_key, 0) + 1
        try:
            event = ListEvent.model_validate(payload)
        except ValidationError:
            return
        on_event(event)

    _mount_component("answer_list", data, key, handle_event)


def serialize_items(items: Iterable[Item]) -> list[dict[str, str]]:
    return [
        {
            "id": item.id,
            "name": item.name,
            "also": " · ".join(item.aliases),
            "description": item.description,
            "picture": item.picture,
        }
        for item in map(translate_item, items)
    ]


def mount_html(
    html: str, key: str | None = None, on_click: Callable[[str], None] = lambda action: None
) -> str | None:
    """Display trusted HTML. With a `key`, return the clicked element's `data-action`, if any."""
    event = _mount_component("view", html, key, lambda action: on_click(str(action)))
    return event if isinstance(event, str) else None


def mount_lesson(step_id: str, on_step_link: Callable[[str], None]) -> None:
    """Mount a lesson step, which the browser loads from `web.http.lesson`."""
    error_text = _("The server cannot be reached. Reconnecting…")
    data = {"stepId": step_id, "language": get_language(), "errorText": error_text}
    _mount_component("lesson", data, "lesson", lambda target: on_step_link(str(target)))


def mount_rank_chart(data: Mapping[str, object], on_request: Callable[[str], None]) -> None:
    """Mount rank_chart.js, which calls `on_request` with a visible axis that has no data."""
    _mount_component("rank_chart", data, "rank-chart", lambda axis: on_request(str(axis)))


def mount_dialog(
    title: str, response: Mapping[str, str] | None, on_request: Callable[[str], None]
) -> None:
    """Mount dialog.js. It opens on a `response` with its last `request` and trusted `html`."""
    data = {"title": title, "closeLabel": _("Close"), "response": response}
    _mount_component("dialog", data, "dialog", lambda request: on_request(str(request)))


def mount_column_roles(html: str, table_id: str, on_change: Callable[[object], None]) -> None:
    """Display a table with role controls. They keep their state until `table_id` changes."""
    _mount_component("column_roles", {"html": html, "tableId": table_id}, "column-roles", on_change)


def mount_local_storage(
    storage_key: str, value: str | None, key: str = "storage", upload_name: str | None = None
) -> None:
    """Save `value` in local storage. If it is None or stale, the browser sends the stored one.

    The tab keeps `upload_name` across a reload, for `get_stored_upload_name`.
    """
    _mount_component(
        "local_storage",
        {"storageKey": storage_key, "value": value, "uploadName": upload_name},
        f"{storage_key}-{key}",
    )


def get_stored_value(storage_key: str) -> str | None:
    """Return the value that the browser has just sent, if any."""
    stored = _get_event(f"{storage_key}-storage")
    return None if stored is None else str(stored)[:_MAX_STORED_LENGTH].partition("=")[2]


def get_stored_upload_name(storage_key: str) -> str:
    return unquote(str(_get_event(f"{storage_key}-storage") or "").partition("=")[0])[:200]


def mount_app_shell(data: Mapping[str, object], on_select_language: Callable[[str], None]) -> None:
    _mount_component("app_shell", data, "app-shell", lambda tag: on_select_language(str(tag)))


def mount_cookie(name: str, value: str) -> None:
    _mount_component("cookie", {"name": name, "value": value})


def save_file(filename: str, media_type: str, content: bytes) -> None:
    """Trigger a browser download of `content`."""
    data = {"id": secrets.token_hex(8), "filename": filename, "mediaType": media_type}
    _mount_component("save_file", data | {"base64": base64.b64encode(content).decode()})


def read_static_files(*filenames: str) -> str:
    return "\n".join((_STATIC_DIRECTORY / name).read_text(encoding="utf-8") for name in filenames)


def read_answer_list_script() -> str:
    # SortableJS is a classic script, which assigns itself to `module.exports`.
    code = read_static_files("vendor/Sortable.min.js", "drafts.js", "answer_list.js")
    return f"const module = {{}}, exports = {{}};\n{code}"


def _mount_component(
    name: str,
    data: object,
    key: str | None = None,
    on_event: Callable[[object], None] = lambda payload: None,
) -> object:
    """Mount the component `name`, and return its pending event.

    `on_event` runs before the next script run, so a page switch skips rendering the old page.
    It must be idempotent, because Streamlit can call it twice for one event.
    """

    def handle_change() -> None:
        if key and (event := _get_event(key)) is not None:  # Clearing an event also fires.
            on_event(event)

    renderer = _register_component(name, get_runtime_identity())
    if isinstance(data, dict):
        data = frozendict(data)  # Streamlit tests each value of a dict for being a data frame.
    if key is None:
        return renderer(data=data).get("event")
    return renderer(key=key, data=data, on_event_change=handle_change).get("event")


def _get_event(key: str) -> object:
    return st.session_state.get(key, {}).get("event")


@cache
def _register_component(name: str, runtime_identity: object) -> Any:
    """`runtime_identity` is part of the cache key, because each runtime has its own registry."""
    js = read_answer_list_script() if name == "answer_list" else read_static_files(f"{name}.js")
    if name == "lesson":
        js = f"{read_static_files('lesson_view.js')}\n{js}"
    css = None
    if name in _STYLESHEETS:
        js = f"{read_static_files('theme.js')}\n{js}"
        css = read_static_files("base.css", "dark.css", *_STYLESHEETS[name])
    return st.components.v2.component(f"nantonac_{name}", js=js, css=css)
