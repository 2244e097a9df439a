"""`nantonac recommend` and `nantonac methods`."""

from typing import Annotated

from typer import Option

from nantonac.cli import options
from nantonac.cli.options import OutputFormat
from nantonac.cli.output import print_notes, print_table
from nantonac.cli.progress import report_progress
lazy from nantonac.analysis.consensus import compare_with_consensus
lazy from nantonac.api import methods, recommendation
lazy from nantonac.core import query
lazy from nantonac.core.catalogue import Catalogue
lazy from nantonac.datasets.describe import list_notes


@options.add_reading_options
def recommend_items(
    load_dataset: options.DatasetLoader,
    data: options.DataOption = None,
    order: Annotated[
        list[str] | None,
        Option(
            metavar="A,B,C",
            description="Items by id or name, best first; A~B is a tie. Repeatable.",
        ),
    ] = None,
    ratings: Annotated[
        list[str] | None, Option(metavar="A=5,B=2", description="Your ratings.")
    ] = None,
    method_ids: options.MethodOption = None,
    top: Annotated[int, Option(description="The number of recommendations per method.")] = 10,
    min_support: Annotated[
        int | None,
        Option(
            description="The minimum number of respondents per recommendation; 0 disables it. "
            "Default: scaled to the data."
        ),
    ] = None,
    settings: options.SetOption = None,
    seed: options.SeedOption = 0,
    output_format: options.FormatOption = OutputFormat.table,
) -> None:
    """Recommend items from your orders or ratings."""
    dataset = load_dataset(data, use_cache=True)
    orders = [
        [_split_tie(dataset.items, cell) for cell in options.split_csv_row(row)]
        for row in order or ()
    ]
    rating_pairs = options.parse_pairs(options.split_csv_rows(ratings), "--ratings", "tuna=5,egg=2")
    with report_progress("Recommending"):
        table = recommendation.recommend(
            dataset,
            orders=orders,
            ratings=rating_pairs,
            methods=options.split_csv_rows(method_ids),
            top=top,
            min_support=min_support,
            settings=options.parse_settings(settings),
            seed=seed,
        )
    print_notes(list_notes(dataset))
    if not orders and not rating_pairs:
        print_notes(["You gave no --order or --ratings, so these picks are not personal."])
    if table.empty:
        print_notes(["You have answered every item, so there is nothing left to recommend."])
        user_query = query.build_query(dataset.preferences, orders, rating_pairs)
        with report_progress("Comparing"):
            comparison = compare_with_consensus(dataset, user_query).drop(columns="index")
        if output_format == OutputFormat.table:
            comparison.attrs = table.attrs
            table = comparison
        else:
            print_notes(comparison.to_string(index=False).splitlines())
    print_table(table, output_format)


def _split_tie(items: Catalogue, cell: str) -> list[str]:
    return [cell] if items.get_index(cell) >= 0 else cell.split("~")  # A name may contain a tilde.


def list_methods(output_format: options.FormatOption = OutputFormat.table) -> None:
    """List the methods and their settings."""
    with report_progress("Listing"):  # Imports every plugin.
        table = methods.list_methods()
    print_table(table, output_format)
