"""The report on Zhang, Zhang and Guo 2007. Every result in it is read from the tables."""

import pandas as pd

from nantonac.charts.papers import Axis, build_curves_spec, build_treatment_spec
from nantonac.core.text import format_list, format_number
from nantonac.evaluation.all_but_one import ROUNDS
from nantonac.papers.report import (
    Cell,
    Charts,
    Section,
    Table,
    Tables,
    build_comparison_cell,
    get_paper_term,
    select_chart_lines,
)
from nantonac.papers.verdicts import Z_95
from nantonac.papers.zhang_experiment import BASELINE

_CHART_METHODS = ["significance", "z-score", "factor-overlap", "factor-overlap-z", "factor-all"]


def build_headline(tables: Tables) -> str:
    published_rows = tables["table3"].dropna(subset="published_gain").set_index("method")
    improved_count = ((published_rows["gain"] > 0) & (published_rows["p"] < 0.01)).sum()
    best, published_best = (
        str(published_rows[column].idxmax()) for column in ("gain", "published_gain")
    )
    return (
        f"Of the paper's {len(published_rows)} refinements, {improved_count} beat its baseline "
        f"here at the 1% level. The best is “{get_paper_term(best)}”, "
        + (
            "as in the paper."
            if best == published_best
            else f"not “{get_paper_term(published_best)}”."
        )
    )


def explain_differences(tables: Tables) -> str:
    table = tables["table3"]
    mae_difference = (table["mae"] - table["published"]).mean()
    max_difference = (table["gain"] - table["published_gain"]).abs().max()
    return (
        f"Our errors average {abs(mae_difference):.3f} {'above' if mae_difference > 0 else 'below'}"
        f" the paper's. Each refinement's gain is within {max_difference:.2f} percentage points of "
        "the paper's."
    )


def build_sections(tables: Tables) -> list[Section]:
    table3 = tables["table3"].set_index("method")
    # Verdicts exist only for the paper's own data. On other data, the MAEs are not comparable.
    has_verdicts = table3["verdict"].ne("").any()
    return [
        _build_table3(table3),
        *([_build_leak_section(table3, tables["leak"])] if has_verdicts else []),
        _build_figure1(tables["figure1"]),
        _build_sparsity_section(tables["sparsity"]),
    ]


def _build_table3(table: pd.DataFrame) -> Section:
    rows = {}
    for method, row in table.iterrows():
        gain = build_comparison_cell(
            row["gain"] / 100, row["published_gain"] / 100, row["verdict_gain"], ".3%"
        )
        p = Cell("< 0.01" if row["p"] < 0.01 else format_number(row["p"], ".2f"))
        rows[get_paper_term(str(method))] = [
            build_comparison_cell(row["mae"], row["published"], row["verdict"], ".4f"),
            *([Cell("baseline"), Cell("")] if method == BASELINE else [gain, p]),
        ]
    published_rows = table[table["published_gain"].notna()]
    return Section(
        "Table 3: ten ways to weigh neighbours",
        [
            f"In each of {ROUNDS} rounds, a tenth of the people have one rating hidden, and every "
            "method predicts it from the rest. MAE is the mean absolute error, so lower is better. "
            "The gain is how far it lies below that of plain Pearson weights.",
            Table(
                f"{table['n'].max():,} hidden ratings. p is from a paired t-test over the rounds.",
                ["Method", "MAE", "Gain", "p"],
                rows,
            ),
            "All three factors together, which the paper leaves as future work, gain "
            f"{format_number(table['gain']['factor-all'], '.2f')}%, with settings tuned to this "
            "one data set: see the sparser data below. The best of the paper's own methods "
            f"gains {format_number(published_rows['gain'].max(), '.2f')}%.",
            "The paper reports its best-scoring n and λ and names no tuning set, so its gains may "
            "be a little optimistic. We use its n, and take λ from equation 10 without a search.",
        ],
    )


def _build_leak_section(table: pd.DataFrame, leak: pd.DataFrame) -> Section:
    mae, published = leak.set_index("rating")["mae"], table["published"][BASELINE]
    rows = {
        "Hidden everywhere, as in Table 3": mae["hidden"],
        "Left in its owner's mean": mae["left_in_mean"],
        "The paper's figure": published,
    }
    is_closer = abs(mae["left_in_mean"] - published) < abs(mae["hidden"] - published)
    return Section(
        "Why the errors differ",
        [
            "We hide a rating from everything: correlations, means, variances and counts. If it "
            "stays in its owner's mean, some of the answer leaks into the prediction.",
            Table(
                "The baseline, on the same hidden ratings.",
                ["The hidden rating is…", "MAE"],
                {name: [Cell(format_number(value, ".4f"))] for name, value in rows.items()},
            ),
            (
                "That leak brings us closer to the paper, so it may be the cause; the paper does "
                "not say how it took its means."
                if is_closer
                else "That leak does not bring us closer to the paper, so the cause is unknown."
            )
            + " Compare the gains rather than the errors.",
        ],
    )


def _build_figure1(points: pd.DataFrame) -> Section:
    return Section(
        "Figure 1: the exponential treatment",
        [
            "A factor α is 1 for two people with the same habits, and grows as they differ. "
            "Raising a correlation to the power α lowers its weight. Each upright line marks where "
            "the drop is greatest (equation 9), and λ moves a perfect correlation to just that "
            "place (equation 10). The figure is drawn from those equations, not from data.",
            Charts([build_treatment_spec(points, "How α lowers a weight")]),
        ],
    )


def _build_sparsity_section(table: pd.DataFrame) -> Section:
    rows = {}
    for items, level in table.groupby("items", sort=False):
        level = level.set_index("method")
        label = "All" if items == table["items"].max() else str(items)
        rows[label] = [
            Cell(format_number(float(level["sparsity"][BASELINE]), ".1%")),
            Cell(format_number(float(level["coverage"][BASELINE]), ".1%")),
            Cell(format_number(float(level["mae"][BASELINE]), ".4f")),
            Cell(get_paper_term(str(level["mae"].idxmin())), is_prose=True),
        ]
    margin = Z_95 * table["gain_error"]
    gains = table.assign(low=table["gain"] - margin, high=table["gain"] + margin)
    x_axis = Axis("items", "Most ratings kept per person", ",d")
    mae_axis, gain_axis = Axis("mae", "MAE"), Axis("gain", "Gain over Pearson, %", ".2f")
    mae_lines = select_chart_lines(table, [*_CHART_METHODS, BASELINE])
    gain_lines = select_chart_lines(gains, _CHART_METHODS)
    charts = [
        build_curves_spec(mae_lines, "Error", x_axis, mae_axis, log_x=True),
        build_curves_spec(gain_lines, "Gain", x_axis, gain_axis, log_x=True),
    ]
    return Section(
        "Beyond the paper: sparser data",
        [
            "The paper leaves open how its methods fare on sparser data. Here each person keeps "
            "only so many of their ratings, picked at random. The bands are 95% intervals.",
            Charts(charts),
            Table(
                "Coverage is the share of hidden ratings on which any neighbour had a say.",
                ["Ratings kept", "Empty cells", "Coverage", "Pearson's MAE", "Best method"],
                rows,
            ),
            f"The overlap factor on its own {_describe_losses(table, 'factor-overlap')}. The blend "
            f"of all three {_describe_losses(table, 'factor-all')}; its settings were chosen on "
            "other hidden ratings of the full MovieLens 1M.",
        ],
    )


def _describe_losses(table: pd.DataFrame, method: str) -> str:
    item_counts = table.loc[(table["method"] == method) & (table["gain"] <= 0), "items"]
    levels = format_list(f"{items:,}" for items in item_counts)
    return f"gains nothing at {levels} ratings each" if len(item_counts) else "gains at every level"
