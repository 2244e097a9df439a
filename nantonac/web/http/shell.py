"""The respondent's HTML shell, which differs between studies only in a few texts.

Scripts and styles are inlined, so that a first load is one request for one precompressed body.
"""

import gzip
from collections.abc import Mapping

import streamlit as st

from nantonac.core.translation import get_language
from nantonac.survey.definition.texts import translate_texts
from nantonac.web.legal_links import get_legal_urls
from nantonac.web.ui.common.components import read_answer_list_script, read_static_files
from nantonac.web.ui.common.views import ICON, render_template

# Texts that the page needs while the server is unreachable.
BROWSER_TEXTS = (
    "offline",
    "failed",
    "unavailable",
    "retry",
    "saving",
    "characters_left",
    "not_found",
    "imprint",
    "privacy",
)

_RESPONDENT_STYLESHEETS = ("answer_list.css", "survey.css", "room_map.css", "room_phone.css")
_LESSON_STYLESHEETS = ("base.css", "dark.css", "view.css", "lesson.css")  # For a shadow root.
# The theme option for each --st-* CSS variable, which Streamlit defines only in components.
_THEME_OPTIONS = {
    "primary-color": "primaryColor",
    "background-color": "backgroundColor",
    "secondary-background-color": "secondaryBackgroundColor",
    "text-color": "textColor",
    "border-color": "borderColor",
    "link-color": "linkColor",
}
_RTL_LANGUAGES = {"ar", "arc", "ckb", "dv", "fa", "he", "ps", "sd", "ug", "ur", "yi"}
_RTL_SCRIPTS = {"arab", "hebr", "thaa", "nkoo", "adlm"}
_DEFAULT_COLOURS = {
    "primaryColor": "#c2402a",
    "backgroundColor": "Canvas",
    "secondaryBackgroundColor": "ButtonFace",
    "textColor": "CanvasText",
    "borderColor": "GrayText",
    "linkColor": "LinkText",
}


def read_survey_script() -> str:
    script = read_static_files("step_timer.js", "survey_question.js", "survey.js")
    script += read_static_files("lesson_view.js", "room_map.js", "room_follow.js")
    return f"{read_answer_list_script()}\n{script}"


def render_document(texts: Mapping[str, str], language: str, compressed: bool) -> bytes:
    html = render_page(script=read_survey_script(), texts=texts, language=language).encode()
    return gzip.compress(html) if compressed else html


def render_page(
    content: str = "",
    script: str = "",
    texts: Mapping[str, str] | None = None,
    language: str = "",
    stylesheets: tuple[str, ...] = _RESPONDENT_STYLESHEETS,
    lesson_stylesheets: tuple[str, ...] = (),
) -> str:
    """Return a page in the respondent's theme. `content` and `script` are not escaped.

    `texts` and `language` default to those of the current language.
    """
    texts, language = texts or translate_texts(), language or get_language()
    colours = {
        name: [
            st.get_option(f"theme.{mode}.{option}") or _DEFAULT_COLOURS[option]
            for mode in ("light", "dark")
        ]
        for name, option in _THEME_OPTIONS.items()
    }
    styles = read_static_files("base.css", *stylesheets)
    dark_styles = read_static_files("dark.css").replace("([data-dark])", "")
    styles += f"@media (prefers-color-scheme: dark) {{ {dark_styles} }}"
    return render_template(
        "survey_shell",
        icon=ICON,
        colours=colours,
        legal_urls=get_legal_urls(),
        texts={name: texts[name] for name in BROWSER_TEXTS},
        language=language,
        direction=get_text_direction(language),
        # The answer list is in the document here, not in a component's shadow root.
        styles=styles.replace(":host", ":root"),
        lesson_styles=read_static_files(*_LESSON_STYLESHEETS, *lesson_stylesheets),
        content=content,
        script=script,
    )


def get_text_direction(language: str) -> str:
    primary_subtag, *subtags = language.lower().split("-")
    if scripts := [subtag for subtag in subtags if len(subtag) == 4]:
        return "rtl" if scripts[0] in _RTL_SCRIPTS else "ltr"
    return "rtl" if primary_subtag in _RTL_LANGUAGES else "ltr"
