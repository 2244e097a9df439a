"""Bind the answer list component to the visitor's `DemoState`."""

from functools import partial

import streamlit as st

from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.translation import (
    _,
    localize_number,
)
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.state import AnswerKind, DemoState, Task, list_rating_values
from nantonac.web.ui.common.components import ListEvent, RatingOption, mount_answer_list
from nantonac.web.ui.common.navigation import get_page
from nantonac.web.ui.common.session import get_current_dataset
from nantonac.web.ui.common.views import show_alert
from nantonac.web.ui.demo.persistence import get_demo_state


def show_answer_list(
    dataset: Dataset,
    state: DemoState,
    task: Task,
    kind: AnswerKind,
    submit_label: str,
    next_page: str,
) -> None:
    """Display the items of `task`, and switch to `next_page` after a valid answer."""
    texts = {"submit": submit_label}
    if kind == "rate":
        texts |= {"best": _("Love it"), "worst": _("Dislike it")}
    mount_answer_list(
        kind,
        [dataset.items[dataset.items.find_index(item_id)] for item_id in state.offered[task]],
        f"{task}-{kind}",
        partial(_handle_list_event, task, kind, next_page),
        draft_id=state.list_ids[task],
        rating_options=[
            RatingOption(value, localize_number(f"{value:g}"))
            for value in list_rating_values(dataset)
        ],
        swappable=True,
        last_swap=_describe_last_swap(dataset, state, task),
        texts=texts,
        error_message=_(st.session_state.pop("answer-list-error", "")),
    )


def _describe_last_swap(
    dataset: Dataset, state: DemoState, task: Task
) -> dict[str, str | None] | None:
    if not (swap := state.get_undoable_swap(task)):
        return None
    name = translate_catalogue(dataset.items)[dataset.items.find_index(swap.removed)].name
    text = (
        _("{name} was removed.", name=name)
        if swap.added is None
        else _("This replaces {name}.", name=name)
    )
    if swap.removed in state.order:
        text += " " + _("Your saved order keeps it until you sort again.")
    elif swap.removed in state.ratings:
        text += " " + _("Your saved ratings keep it until you rate again.")
    return {"text": text, "added": swap.added}


def _handle_list_event(task: Task, kind: AnswerKind, next_page: str, event: ListEvent) -> None:
    try:
        dataset = get_current_dataset()
        state = get_demo_state(dataset)
        if task not in state.offered:  # A duplicate event: the answer is already stored.
            return
        if event.swap is not None:
            state.swap_item(dataset, task, event.swap)
            return
        if event.undo:
            state.undo_swap(task)
            return
        st.session_state["lost-upload"] = ""  # The visitor has moved on to this data set.
        if kind == "sort":
            state.accept_order(task, event.order)
        else:
            state.accept_ratings(dataset, event.ratings)
    except NantonacError as error:
        st.session_state["answer-list-error"] = str(error)
    else:
        st.switch_page(get_page(next_page))


def handle_answer_action(action: str) -> None:
    """Reopen the initial items if `action` is "sort" or "rate"."""
    if action in ("sort", "rate"):
        get_demo_state(get_current_dataset()).kind = "sort" if action == "sort" else "rate"
        st.switch_page(get_page("try_it"))


def require_answers(state: DemoState) -> None:
    if not state.has_answers:
        show_alert(_("There is nothing here yet. Sorting or rating ten takes about a minute."))
        if st.button(_("Try it"), type="primary"):
            st.switch_page(get_page("try_it"))
        st.stop()
