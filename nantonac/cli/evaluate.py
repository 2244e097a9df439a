"""`nantonac evaluate`: measure the methods' accuracy."""

from typing import Annotated

from typer import Option

from nantonac.cli import options
from nantonac.cli.options import OutputFormat
from nantonac.cli.output import print_notes, print_table
from nantonac.cli.progress import track_progress
lazy from nantonac.api import evaluation
lazy from nantonac.datasets.describe import list_notes


@options.add_reading_options
def evaluate_methods(
    load_dataset: options.DatasetLoader,
    data: options.DataOption = None,
    train: Annotated[
        str | None, Option(metavar="SOURCE", description="Fit on this, and test on all of --data.")
    ] = None,
    protocol: Annotated[
        str | None,
        Option(
            description="reference, held-out, all-but-one or split. Default: split if --train has "
            "other answers of the same respondents, reference if the data has a reference order, "
            "held-out if it has other orders, else all-but-one, or split for a top-N metric."
        ),
    ] = None,
    method_ids: options.MethodOption = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            "--metric",
            metavar="NAME",
            description="rho, rho_unseen, mae, rmse, coverage, ndcg@K, precision@K, recall@K or "
            "coverage@K. Repeatable.",
        ),
    ] = None,
    min_rating: Annotated[
        float | None,
        Option(description="The lowest relevant rating. Default: the top quarter of the scale."),
    ] = None,
    items: Annotated[
        str | None, Option(metavar="10,7,5", description="Items per respondent. Default: all.")
    ] = None,
    users: Annotated[
        str | None, Option(metavar="1025,500", description="Respondents per sample. Default: all.")
    ] = None,
    repeats: Annotated[int, Option(description="The number of random samples to average.")] = 1,
    rounds: Annotated[
        int | None,
        Option(
            description="Rounds of all-but-one. Each hides one rating from 10% of the respondents. "
            "Default: 100."
        ),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="ID", description="Add paired t-tests against this method.")
    ] = None,
    per_user: Annotated[
        bool, Option("--per-user", description="Print each respondent's values, not the summary.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="METHOD.SETTING=VALUES",
            description="Override a setting, or compare values, as in cls.k=2,3,4. Repeatable.",
        ),
    ] = None,
    seed: options.SeedOption = 0,
    workers: options.WorkersOption = None,
    cluster: options.ClusterOption = None,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Compare the methods' accuracy."""
    dataset = load_dataset(data)
    with track_progress("Evaluating") as progress:
        table = evaluation.evaluate(
            dataset,
            train=train,
            protocol=protocol,
            methods=options.split_csv_rows(method_ids),
            metrics=options.split_csv_rows(metrics),
            min_rating=min_rating,
            items=options.parse_integers(items, "--items"),
            users=options.parse_integers(users, "--users"),
            repeats=repeats,
            rounds=rounds,
            seed=seed,
            settings=_parse_grids(settings),
            against=against,
            per_user=per_user,
            progress=progress,
            workers=workers,
            cluster=cluster,
        )
    print_notes(list_notes(dataset))
    print_table(table, output_format)


def _parse_grids(rows: list[str] | None) -> dict[str, str | list[str]]:
    """Parse "cls.k=2,3,hcr.k=4": a cell without "=" is a further value of the setting before it."""
    grids: dict[str, list[str]] = {}
    for row in rows or ():
        values = None
        for cell in options.split_csv_rows([row]):
            if values is None or "=" in cell:
                ((key, cell),) = options.parse_pairs([cell], "--set", "cls.k=3 or cls.k=2,3,4")
                values = grids[key] = []
            values.append(cell)
    return {key: values if len(values) > 1 else values[0] for key, values in grids.items()}
