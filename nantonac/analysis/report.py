"""Render an analysis's sections as HTML, CSV and SVG."""

import base64
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from nantonac.analysis.sections import Section
from nantonac.charts.svg import render_svg
from nantonac.core.atomic_files import write_text_files
from nantonac.datasets.writers import to_csv

REPORT_FILENAME = "report.html"


@cache
def load_macros() -> Any:
    """Return the macros of report.html.jinja, as attributes of a module."""
    loader = jinja2.PackageLoader("nantonac.analysis", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.get_template("report.html.jinja").module


def render_files(sections: Sequence[Section]) -> dict[str, str]:
    """Return each file's text by name. The report has no scripts, and embeds the other files."""
    files = _render_figures(sections)
    for section in sections:
        files |= {f"{name}.csv": to_csv(table) for name, table in section.files.items()}
    return {REPORT_FILENAME: str(load_macros().render_document(sections, files)), **files}


def render_fragment(sections: Sequence[Section]) -> str:
    return str(load_macros().render_sections(sections, _render_figures(sections)))


def write_report(sections: Sequence[Section], directory: Path) -> list[Path]:
    return write_text_files(directory, render_files(sections))


def _render_figures(sections: Sequence[Section]) -> dict[str, str]:
    return {f"{section.id}.svg": render_svg(section.chart) for section in sections if section.chart}
