"""Print tables to standard output, and notes and progress to standard error."""

import shlex
import sys
from collections.abc import Iterable
from typing import Any

lazy import pandas as pd
lazy from rich.cells import cell_len

from nantonac.cli.options import OutputFormat
from nantonac.cli.progress import report_progress
from nantonac.cli.streams import UNSAFE_CHARACTER
from nantonac.core.messages import Parameter, render_message
lazy from nantonac.datasets.writers import to_csv

_OPTION_NAMES = frozendict(methods="method", metrics="metric", settings="set", overwrite="replace")


def format_option(parameter: Parameter) -> str:
    """Spell a library parameter as a command-line option."""
    option = "--" + _OPTION_NAMES.get(parameter.name, parameter.name).replace("_", "-")
    if parameter.value is None or parameter.value is True:
        return option
    values = parameter.value if isinstance(parameter.value, tuple) else [parameter.value]
    if parameter.name in ("value_column", "attribute_column"):
        return " ".join(f"{option} {shlex.quote(str(value))}" for value in values)
    if parameter.name in ("without", "columns"):  # Parsed as a CSV row.
        values = ['"{}"'.format(v.replace('"', '""')) if "," in v else v for v in map(str, values)]
    text = ",".join(map(str, values))
    argument = shlex.quote(text)
    if not text or parameter.name == "blank":  # A blank is often a negative number.
        return f"{option}={argument}"
    if parameter.name == "without" and argument == text:  # Delimit the user's column header.
        return f"{option} '{text}'"
    return f"{option} {argument}"


def print_notes(lines: Iterable[str]) -> None:
    for line in lines:
        print(_replace_controls(render_message(line, format_option)), file=sys.stderr)


def print_table(frame: pd.DataFrame, output_format: OutputFormat) -> None:
    print_notes(frame.attrs.get("notes", ()))
    with report_progress("Formatting"):
        text = _format_frame(frame, output_format)
    print(text, end="" if output_format == OutputFormat.csv else "\n")


def _format_frame(frame: pd.DataFrame, output_format: OutputFormat) -> str:
    if output_format == OutputFormat.csv:
        return to_csv(frame)
    if output_format == OutputFormat.json:
        return frame.to_json(orient="records", force_ascii=False, double_precision=15)
    return _align_table(frame)


def _align_table(frame: pd.DataFrame) -> str:
    columns = [_align_column(str(name), column) for name, column in frame.items()]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _align_column(header: str, column: pd.Series[Any]) -> list[str]:
    """Pad the header and the cells to one width. Each distinct value is formatted once."""
    is_number = column.dtype.kind in "iuf"
    is_exact = not is_number or (column.dropna() * 2 % 1 == 0).all()
    template = "{}" if not is_number else "{:.10g}" if is_exact else "{:.3f}"
    codes, values = column.factorize()  # A missing value has code -1, which selects "".
    texts = [_replace_controls(text) for text in (*map(template.format, values), header, "")]
    width = max(map(cell_len, texts))
    for index, text in enumerate(texts):
        padding = " " * (width - cell_len(text))
        texts[index] = padding + text if is_number else text + padding
    return [texts[code] for code in (-2, *codes.tolist())]


def _replace_controls(text: str) -> str:
    """Replace line breaks and controls with spaces, so that `text` occupies one aligned line."""
    return UNSAFE_CHARACTER.sub(" ", text).replace("\n", " ").replace("\t", " ")
