"""The content model of a reproduction report, rendered to an HTML file or the Papers page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from nantonac.charts.svg import render_svg
from nantonac.core.text import format_number
from nantonac.methods.registry import find_method
from nantonac.papers.verdicts import AGREES

type Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Cell:
    text: str
    published: str = ""
    verdict: str = ""
    bar_fraction: float | None = None  # In [0, 1]: the length of a bar under the text.
    is_prose: bool = False  # `text` may wrap, unlike a number.
    is_claim: bool = False  # `published` is a finding that the paper states without a number.

    @property
    def differs(self) -> bool:
        return bool(self.verdict) and not self.verdict.startswith(AGREES)

    @property
    def is_borderline(self) -> bool:
        """Whether two t-values agree but lie on opposite sides of the significance threshold."""
        return self.verdict.startswith(AGREES) and self.verdict != AGREES


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[str]  # The first is the heading of the row labels.
    rows: Mapping[str, Sequence[Cell]]


@dataclass(frozen=True)
class Charts:
    specs: Sequence[dict[str, Any]]  # Vega-Lite specs, laid out in a row.


type Block = str | Table | Charts  # A string is a paragraph of plain text.


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    @property
    def compared_cells(self) -> list[Cell]:
        tables = [block for block in self.blocks if isinstance(block, Table)]
        return [
            cell for table in tables for row in table.rows.values() for cell in row if cell.verdict
        ]

    @property
    def agreement(self) -> str:
        cells = self.compared_cells
        return f"{sum(not cell.differs for cell in cells)} of {len(cells)} agree" if cells else ""


@dataclass(frozen=True)
class Report:
    title: str
    citation: str
    source: str
    command: str
    warning: str
    headline: str  # Whether the paper's main claim holds.
    explanation: str  # What the differences from the paper have in common.
    sections: Sequence[Section]

    @property
    def summary(self) -> str:
        cells = [cell for section in self.sections for cell in section.compared_cells]
        figures = [cell for cell in cells if not cell.is_claim]
        claims = [cell for cell in cells if cell.is_claim]
        text = (
            f"{sum(not cell.differs for cell in figures)} of the paper's {len(figures)} figures "
            "agree with ours, within the noise of sampling."
        )
        if claims:
            count = sum(not cell.differs for cell in claims)
            text += f" {count} of the {len(claims)} findings that it states without a figure hold."
        return f"{text} {self.explanation}".strip()

    @property
    def legend(self) -> str:
        """Explain the marks that the tables use."""
        cells = [cell for section in self.sections for cell in section.compared_cells]
        text = "In the tables, ≠ marks a result that differs from the paper's."
        if count := sum(cell.is_borderline for cell in cells):
            text += (
                f" ≈ marks the {count} t-values that agree with the paper's, although only one of "
                "the two is significant."
            )
        return text


def build_comparison_cell(
    value: float, published: float, verdict: str, format_spec: str = ".3f"
) -> Cell:
    return Cell(format_number(value, format_spec), format_number(published, format_spec), verdict)


def get_paper_term(method: str) -> str:
    """Return the papers' name for `method`, capitalised."""
    term = find_method(method).term or find_method(method).name
    return term[0].upper() + term[1:]


def select_chart_lines(table: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Return the rows of `methods`, in that order, with `label` and `colour` columns added."""
    return pd.concat(
        table[table["method"] == method].assign(
            label=get_paper_term(method), colour=find_method(method).colour
        )
        for method in methods
    )


@cache
def load_report_macros() -> Any:
    """Return the macros of report.html.jinja, as attributes of a module."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    return environment.from_string(template).module


def render_report_html(report: Report) -> str:
    """Render a self-contained document, with inline SVG charts and no scripts."""
    return str(load_report_macros().render_document(report, render_svg))
