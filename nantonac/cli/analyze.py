"""`nantonac analyze`: utilities, agreement, groups and segments."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from nantonac.cli import options
from nantonac.cli.options import OutputFormat
from nantonac.cli.output import print_notes, print_table
from nantonac.cli.progress import report_progress
from nantonac.core.atomic_files import prepare_output_directory
from nantonac.core.errors import NantonacError
lazy from nantonac.analysis.sections import build_sections
lazy from nantonac.api.analysis import analyze_preferences

TableName = Literal[
    "utilities",
    "pairs",
    "agreement",
    "groups",
    "segments",
    "memberships",
    "ratings",
    "orders-ratings",
]


@options.add_reading_options
def analyze_dataset(
    load_dataset: options.DatasetLoader,
    data: options.DataOption = None,
    by: Annotated[
        str | None,
        Option(metavar="ATTRIBUTE", description="Compare groups by this attribute or choice step."),
    ] = None,
    table: Annotated[TableName, Option(description="The table to print.")] = "utilities",
    output_directory: Annotated[
        Path | None,
        Option("--out", metavar="DIR", description="Also write report.html, CSV and SVG files."),
    ] = None,
    seed: options.SeedOption = 0,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Find which items people prefer, by how much, and who differs."""
    dataset = load_dataset(data)
    if table == "groups" and by is None:
        names = ", ".join(attribute.name for attribute in dataset.attributes) or "none"
        raise NantonacError(f"--table groups needs --by. The data's attributes: {names}.")
    if output_directory:
        prepare_output_directory(output_directory)
    with report_progress("Analysing"):
        analysis = analyze_preferences(dataset, by=by, seed=seed)
        frame = getattr(analysis, table.replace("-", "_"))
        conclusions = [
            analysis.conclusion,
            *(s.conclusion for s in build_sections(analysis, "groups")),
        ]
        paths = analysis.write_report(output_directory) if output_directory else []
    print_notes([*dataset.notes, *conclusions])
    print_table(frame, output_format)
    print_notes(f"Wrote {path}" for path in paths)
