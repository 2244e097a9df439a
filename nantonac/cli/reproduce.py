"""`nantonac reproduce`: rerun a paper's experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nantonac.cli import options
from nantonac.cli.output import print_notes
from nantonac.cli.progress import report_progress, track_progress
from nantonac.core.atomic_files import prepare_output_directory
lazy from nantonac.papers import reproduction


def reproduce_paper(
    paper: Annotated[str, Argument(description="kamishima2003 or zhang2007.")],
    output_directory: Annotated[
        Path,
        Option("--out", metavar="DIR", description="The directory for the report and CSV files."),
    ],
    data: Annotated[
        str | None,
        Option(metavar="SOURCE", description="Default: the paper's data set, if fetched."),
    ] = None,
    seed: options.SeedOption = 0,
    workers: options.WorkersOption = None,
    cluster: options.ClusterOption = None,
) -> None:
    """Rerun a paper's experiments, and compare the results with the published ones."""
    with report_progress("Reading"):
        definition = reproduction.find_paper(paper)
        dataset = reproduction.load_paper_data(definition, data)
    prepare_output_directory(output_directory)
    print_notes(filter(None, [*dataset.notes, reproduction.get_data_warning(definition, dataset)]))
    with track_progress(f"Running {definition.id}") as progress:
        result = reproduction.reproduce(
            paper, dataset, seed=seed, progress=progress, workers=workers, cluster=cluster
        )
    print_notes([f"Running {definition.id}: 100% done"])
    with report_progress("Writing"):
        paths = result.write_files(output_directory)
    print(*paths, sep="\n")
    print_notes([result.warning or f"{result.report.headline} {result.report.summary}"])
