"""`nantonac data …`: download, store, inspect and convert data sets."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from nantonac.cli import options
from nantonac.cli.options import OutputFormat
from nantonac.cli.output import print_notes, print_table
from nantonac.cli.progress import report_progress
from nantonac.core.errors import NantonacError
lazy from nantonac.analysis import summary
lazy from nantonac.api.loading import load, load_proposal
lazy from nantonac.datasets import export, sources
lazy from nantonac.datasets.downloads import find_download
lazy from nantonac.datasets.reading import Reading
lazy from nantonac.datasets.sushi import panel_fitting
lazy from nantonac.survey import sources as study_sources

app = typer.Typer(
    description="Download, store, inspect and convert data sets.", no_args_is_help=True
)

ReplaceOption = Annotated[
    bool, Option("--replace", description="Replace a data set of the same name.")
]


@app.command("list")
def list_sources(output_format: options.FormatOption = OutputFormat.table) -> None:
    """List the data sets that are available by name."""
    with report_progress("Listing"):
        table = study_sources.list_sources()
    print_table(table, output_format)


@app.command("fetch")
def fetch_dataset(
    name: Annotated[str, Argument(description="A public data set from `data list`.")],
    accept_terms: Annotated[
        bool,
        Option("--accept-terms", "--yes", "-y", description="Accept its terms without a prompt."),
    ] = False,
    url: Annotated[str | None, Option(description="Download from this URL instead.")] = None,
    replace: ReplaceOption = False,
) -> None:
    """Show a public data set's terms, then download and store it."""
    download = find_download(name)
    print_notes([f"{download.title}: {download.terms}", f"The full terms: {download.terms_url}"])
    if not accept_terms:
        print("Do you accept these terms? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise NantonacError("Nothing was downloaded. To accept the terms, add --accept-terms.")
    with report_progress("Downloading"):
        stored_name = sources.fetch_dataset(name, url, replace)
    print_notes([f"Added {stored_name}."])


@app.command("add")
@options.add_reading_options
def add_dataset(
    load_dataset: options.DatasetLoader,
    path: Annotated[str, Argument(description="A file, a directory or a zip.")],
    name: Annotated[
        str | None, Option(description="The data set's name. Default: from the file name.")
    ] = None,
    replace: ReplaceOption = False,
) -> None:
    """Store a data set, for use by name and in the app."""
    dataset = load_dataset(path)
    with report_progress("Saving"):
        name = sources.add_dataset(dataset, name, replace)
    print_notes(summary.describe_dataset(dataset))
    print_notes([f"Added {name}."])


@app.command("remove")
def remove_dataset(name: Annotated[str, Argument(description="A name from `data list`.")]) -> None:
    """Delete a stored data set. Its source file is not deleted."""
    sources.remove_dataset(name)
    print_notes([f"Removed {name}."])


@app.command("show")
@options.add_reading_options
def show_source(
    load_dataset: options.DatasetLoader,
    source: options.SourceArgument,
    items: Annotated[
        bool, Option("--items", description="List the items, not the questions.")
    ] = False,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Summarise each question of a data set, or each item."""
    dataset = load_dataset(source)
    print_notes(summary.describe_dataset(dataset))
    with report_progress("Summarising"):
        table = (
            summary.build_item_table(dataset) if items else summary.build_question_table(dataset)
        )
    print_table(table, output_format)


@app.command("schema")
@options.add_reading_options
def print_schema(
    reading: dict[str, Any],
    path: Annotated[str, Argument(description="A table, or a directory or zip that has one.")],
) -> None:
    """Print a table's detected or proposed schema as TOML, to edit and pass as --schema."""
    with report_progress("Reading"):
        proposal = load_proposal(path, Reading(**reading))
    print_notes([*proposal.view.table.notes, *proposal.notes])
    if proposal.ambiguity:
        print_notes(["This schema is only a proposal.", proposal.ambiguity.message])
    print(proposal.schema.to_toml(), end="")


@app.command("convert")
@options.add_reading_options
def convert_dataset(
    load_dataset: options.DatasetLoader,
    source: options.SourceArgument,
    output_path: Annotated[
        Path | None,
        Option("--out", description="Write a .csv, .xlsx or PrefLib file instead of printing."),
    ] = None,
    output_format: options.FormatOption = OutputFormat.csv,
) -> None:
    """Print every answer as one row: respondent, question, item, name, rank, rating."""
    dataset = load_dataset(source)
    print_notes(summary.describe_dataset(dataset))
    if output_path:
        with report_progress("Writing"):
            notes = export.write_answers(dataset, output_path)
        print_notes(notes)
    else:
        with report_progress("Converting"):
            table = export.build_answer_table(dataset)
        print_table(table, output_format)


@app.command("fit-panel")
def fit_panel(source: options.SourceArgument) -> None:
    """Print the simulated panel's parameters, fitted to the real SUSHI data."""
    with report_progress("Fitting"):
        text = json.dumps(panel_fitting.fit_panel(load(source)), indent=1)
    # Print each array on one line.
    print(re.sub(r"\[[^]]*]", lambda match: json.dumps(json.loads(match[0])), text))
