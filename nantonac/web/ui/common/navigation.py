"""The page table, the script entry point and the top-level error handlers."""

from copy import copy
from functools import cache

import streamlit as st

from nantonac.core.errors import NantonacError
from nantonac.core.paths import BUNDLE_DIRECTORY
from nantonac.core.translation import (
    N_,
    SOURCE_LANGUAGE,
    _,
    get_language,
    get_language_name,
    list_languages,
    use_language,
)
from nantonac.survey.definition.texts import translate_texts
from nantonac.web.context import get_context
from nantonac.web.http.requests import LANGUAGE_COOKIE
from nantonac.web.legal_links import get_legal_urls
from nantonac.web.ui.common.components import mount_app_shell
from nantonac.web.ui.common.job_status import PageInterruptedError
from nantonac.web.ui.common.language import (
    select_language,
    use_visitor_language,
)
from nantonac.web.ui.common.views import ICON, LOGO, render_template, show_error

# Keyed by file name in pages/, in menu order.
_PAGE_TITLES = frozendict(
    try_it=N_("Try it"),
    results=N_("Results"),
    sort_more=N_("Sort five more"),
    quiz=N_("Which method knew you best?"),
    taste_map=N_("Taste map"),
    learn=N_("Learn"),
    experiments=N_("Experiments"),
    papers=N_("Papers"),
    data=N_("Data"),
    analysis=N_("Analysis"),
    organiser=N_("Organiser"),
    study_new="New study",
    study="Study",
)
_VISITOR_PAGES = ("try_it", "results", "sort_more", "quiz", "taste_map", "learn")
_HIDDEN_PAGES = ("sort_more", "quiz", "study_new", "study")


def get_page(name: str) -> st.Page:
    return _create_page(name, _(_PAGE_TITLES[name]))


@cache
def _create_page(name: str, title: str) -> st.Page:
    return st.Page(
        BUNDLE_DIRECTORY / "pages" / f"{name}.py",
        title=title,
        url_path=name.replace("_", "-"),
        default=name == "try_it",
        visibility="hidden" if name in _HIDDEN_PAGES else "visible",
    )


def main() -> None:
    with get_context().run_lock.hold(), use_visitor_language():
        sections: dict[str, list[st.Page]] = {}
        for name in _PAGE_TITLES:
            section = "" if name in _VISITOR_PAGES else _("For researchers")
            # Copy the cached page, because Streamlit mutates the one that this session selects.
            sections.setdefault(section, []).append(copy(get_page(name)))
        page = st.navigation(sections, position="top")
        st.set_page_config(page_title=f"{page.title} · Nantonac", page_icon=ICON)
        st.logo(LOGO, size="large")
        if legal_urls := get_legal_urls():
            st.html(render_template("legal_links", legal_urls=legal_urls, texts=translate_texts()))
        is_translated = page.url_path in (get_page(name).url_path for name in _VISITOR_PAGES)
        page_language = get_language() if is_translated else SOURCE_LANGUAGE
        _show_app_shell(page_language, has_switch=is_translated)
        with use_language(page_language):
            try:
                page.run()
            except PageInterruptedError:
                pass
            except NantonacError as error:  # A user error, which Streamlit must not log.
                show_error(error.message)


def _show_app_shell(page_language: str, has_switch: bool) -> None:
    texts = {
        "menu": _("Menu"),
        "language": _("Language"),
        "reconnecting": _("The connection is lost. This page will continue when it is back."),
        "disconnected": _("The connection is lost. Reload the page to continue."),
    }
    data = {
        "language": get_language(),
        "pageLanguage": page_language,
        "languages": [(tag, get_language_name(tag)) for tag in list_languages()],
        "hasSwitch": has_switch,
        "cookie": LANGUAGE_COOKIE,
        "texts": texts,
    }
    mount_app_shell(data, select_language)


def handle_script_error(error: Exception) -> bool:
    """Display a message instead of the traceback, which Streamlit has already logged."""
    generic_message = N_("Something went wrong here. Reload to try again.")
    with use_visitor_language():
        show_error(error.message if isinstance(error, NantonacError) else generic_message)
    return True
