"""The report on Kamishima 2003. Every result in it is read from the experiment's tables."""

from typing import Any

import numpy as np
import pandas as pd

from nantonac.charts.papers import Axis, ChartSpec, build_curves_spec, build_histogram_spec
from nantonac.core.text import format_list, format_number
from nantonac.evaluation.results import SampleSize
from nantonac.papers import verdicts
from nantonac.papers.kamishima_experiment import (
    CLUSTER_COUNTS,
    CLUSTERED_METHODS,
    DEFAULT_VOTING_METHODS,
    FULL_SIZE,
    ITEM_COUNTS,
    SAMPLE_COUNT,
    SIZES,
    USER_COUNTS,
)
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

_ORDER_METHODS = ["rcr", "cls", "hcr"]
_METHODS = ["scr", *_ORDER_METHODS, "popular"]
_ITEMS_AXIS = Axis("items", "Items per person", ",d")
_USERS_AXIS = Axis("users", "Respondents", ",d")
_METRIC_TITLES = frozendict(rho="Mean ρ", rho_unseen="Mean ρ, unanswered items")
_DEFAULT_VOTING_CAPTION = "Paired t-values against plain RCR. Above 0, default voting helps."
_STARS_LEGEND = "One star is significant at 5% and two at 1%, one-sided as in the paper."


def build_headline(tables: Tables) -> str:
    t = _get_row(tables["t-values"], FULL_SIZE, method="rcr", against="scr")["t"]
    outcome = "holds" if verdicts.classify_t_value(t) == verdicts.BETTER else "does not hold"
    return f"The main claim, that orders of ten predict better than ratings, {outcome} here."


def explain_differences(tables: Tables) -> str:
    published_rows = tables["t-values"].dropna(subset="published")
    count = (~published_rows["verdict"].str.startswith(verdicts.AGREES)).sum()
    return bool(count) * (
        f"{count} of the figures that differ are t-values, which measure how clearly one method "
        "leads another."
    )


def build_sections(tables: Tables) -> list[Section]:
    accuracy, t_values, statistics = tables["accuracy"], tables["t-values"], tables["facts"]
    return [
        _build_table1(accuracy),
        _build_figures(accuracy),
        _build_table2(t_values),
        _build_table3(t_values),
        _build_table4(accuracy, t_values, statistics),
        _build_small_sample_section(t_values),
        _build_ratings_section(statistics),
        _build_minmax_section(accuracy, t_values),
        _build_cluster_count_section(tables["clusters"]),
    ]


def _build_table1(accuracy: pd.DataFrame) -> Section:
    rho, unseen_rho, rows = {}, {}, {}
    for method in _METHODS:
        row = _get_row(accuracy, FULL_SIZE, method=method, metric="rho")
        unseen_row = _get_row(accuracy, FULL_SIZE, method=method, metric="rho_unseen")
        rho[method], unseen_rho[method] = row["mean"], unseen_row["mean"]
        rows[get_paper_term(method)] = [
            build_comparison_cell(row["mean"], row["published"], row["verdict"]),
            build_comparison_cell(row["sd"], row["published_sd"], row["verdict_sd"], ".4f"),
            Cell(format_number(unseen_rho[method])),
        ]
    above_scr = [get_paper_term(method) for method in _ORDER_METHODS if rho[method] > rho["scr"]]
    above_popular = [
        get_paper_term(method) for method in _METHODS if unseen_rho[method] > unseen_rho["popular"]
    ]
    return Section(
        "Table 1: orders against ratings",
        [
            "Each method is given one person's answers about ten sushi, and predicts their order "
            "of a fixed set of ten. Spearman's ρ is 1 for a perfect prediction and 0 for a blind "
            "guess. SCR works from ratings; RCR, CLS and HCR work from orders.",
            Table(
                f"{FULL_SIZE.users:,} respondents with {FULL_SIZE.items} items each, in ten folds.",
                ["Method", "Mean ρ", "s.d.", "ρ on unanswered items"],
                rows,
            ),
            f"Order methods that score above SCR here: {format_list(above_scr)}. The paper has no "
            "unpersonalised baseline, so Popular, one list for everybody, is added. The last "
            "column leaves out the items that the person has just answered, as a recommendation "
            f"would. Methods that beat Popular there: {format_list(above_popular)}.",
            f"The paper's {FULL_SIZE.users:,} respondents are not marked among those published, "
            f"so each of our figures is the mean of {SAMPLE_COUNT} random samples. A figure agrees "
            "if the gap lies within what sampling gives 95% of the time, so a few will differ by "
            "chance.",
        ],
    )


def _build_figures(accuracy: pd.DataFrame) -> Section:
    def build_charts(metric: str, items_title: str, users_title: str) -> Charts:
        by_items = _build_curves(accuracy, _METHODS, metric, _ITEMS_AXIS, items_title)
        by_users = _build_curves(accuracy, _METHODS, metric, _USERS_AXIS, users_title)
        return Charts([by_items, by_users])

    return Section(
        "Figures 2 and 3: fewer items, fewer people",
        [
            "These curves are ours alone: the paper gives no numbers for its own, so Tables 2 to 4 "
            "make the comparison. The bands are 95% intervals for one sample.",
            build_charts("rho", "Figure 2: by items per person", "Figure 3: by respondents"),
            build_charts(
                "rho_unseen", "Figure 2, on unanswered items", "Figure 3, on unanswered items"
            ),
        ],
    )


def _build_table2(t_values: pd.DataFrame) -> Section:
    pairs = {get_paper_term(method): (method, "scr") for method in _ORDER_METHODS}
    table = _build_t_table(t_values, "Paired t-values. Above 0, the order method beats SCR.", pairs)
    return Section("Table 2: each order method against SCR", [table])


def _build_table3(t_values: pd.DataFrame) -> Section:
    pairs = {f"Against {get_paper_term(method)}": ("hcr", method) for method in ("rcr", "cls")}
    caption = "Paired t-values. Above 0, the hybrid HCR beats the method that it is made from."
    table = _build_t_table(t_values, caption, pairs)
    return Section("Table 3: the hybrid against its parts", [table])


def _build_table4(
    accuracy: pd.DataFrame, t_values: pd.DataFrame, statistics: pd.DataFrame
) -> Section:
    rows = {
        str(size.items): [
            *[_build_t_cell(t_values, size, method, "rcr") for method in DEFAULT_VOTING_METHODS],
            _build_statistic_cell(statistics, "shared_items", size.items),
        ]
        for size in SIZES
        if size.users == FULL_SIZE.users
    }
    methods = ["rcr", *DEFAULT_VOTING_METHODS]
    return Section(
        "Table 4: default voting",
        [
            "Two people seldom sorted the same sushi. Default voting fills the gaps: what only one "
            "of them sorted goes into the middle of the other's order. The paper finds that this "
            "hurts short orders, and cannot say why.",
            Table(
                f"{_DEFAULT_VOTING_CAPTION} {_STARS_LEGEND}",
                ["Items", "As printed", "Made neutral", "Items that two orders share"],
                rows,
            ),
            "An order of odd length has no gap in its middle. The paper's rule inserts after the "
            "middle item, so each person seems to prefer their own items to the other's, and two "
            "people with nothing in common get a negative weight. With short orders that is most "
            "pairs, and their votes count upside down. The neutral form ties the inserted items "
            "with the middle one, which gives such pairs a weight of 0.",
            Charts([_build_curves(accuracy, methods, "rho", _ITEMS_AXIS, "Filling the gaps")]),
            f"Here {_describe_losses(t_values, FULL_SIZE.users)}. At even lengths they are the "
            "same rule, so this cannot explain a loss with 2 items.",
        ],
    )


def _build_small_sample_section(t_values: pd.DataFrame) -> Section:
    user_counts = USER_COUNTS[1:]
    sizes = [SampleSize(users, items) for users in user_counts for items in ITEM_COUNTS]
    pairs = {"As printed": ("rcr-dv", "rcr"), "Made neutral": ("rcr-dv-neutral", "rcr")}
    return Section(
        "Default voting with fewer people",
        [
            "The paper says that default voting also lowers ρ for orders of 5 items or fewer with "
            "500 or 300 respondents. It gives no figures or tests for these, so only the direction "
            "is compared.",
            _build_t_table(t_values, _DEFAULT_VOTING_CAPTION, pairs, sizes),
            " ".join(
                f"With {users} respondents, {_describe_losses(t_values, users)}."
                for users in user_counts
            ),
        ],
    )


def _describe_losses(t_values: pd.DataFrame, user_count: int) -> str:
    """List the order lengths at which each form of default voting is significantly worse."""

    def format_lengths(method: str) -> str:
        rows = _select_rows(t_values, method=method, against="rcr", users=user_count)
        lengths = rows["items"][rows["t"].map(verdicts.classify_t_value) == verdicts.WORSE]
        text = f"with {format_list(map(str, sorted(lengths)))} items"
        return text if len(lengths) else "at no length"

    return (
        f"the printed rule is significantly worse than RCR {format_lengths('rcr-dv')}, and the "
        f"neutral one {format_lengths('rcr-dv-neutral')}"
    )


def _build_ratings_section(statistics: pd.DataFrame) -> Section:
    shares = _select_rows(statistics, fact="rating_share")
    rows = {
        f"Ratings of {rating:g}": [_build_statistic_cell(statistics, "rating_share", rating, ".1%")]
        for rating in shares["at"]
    }
    rows["People whose ratings contradict their order"] = [
        _build_statistic_cell(statistics, "contradicting", FULL_SIZE.items, ".0%")
    ]
    rows["Answered items that are also in the test set"] = [
        _build_statistic_cell(statistics, "shared_with_reference", FULL_SIZE.items, ".2f")
    ]
    return Section(
        "The answers themselves",
        [
            "The paper blames the ratings' weakness on how unevenly people use the scale. A "
            "contradiction is an item rated above one that the same person sorted ahead of it.",
            Charts([build_histogram_spec(shares, "How the scale was used")]),
            Table("For the same samples.", ["", "Share or count"], rows),
        ],
    )


def _build_minmax_section(accuracy: pd.DataFrame, t_values: pd.DataFrame) -> Section:
    row = _get_row(accuracy, FULL_SIZE, method="scr-minmax", metric="rho")
    rows = {"Mean ρ": [build_comparison_cell(row["mean"], row["published"], row["verdict"])]}
    for method in ("scr", "rcr"):
        cell = _build_t_cell(t_values, FULL_SIZE, "scr-minmax", method)
        rows[f"t against {get_paper_term(method)}"] = [cell]
    columns = ["", get_paper_term("scr-minmax")]
    return Section(
        "Min–max scaling",
        [
            "Would ratings catch up if everybody's were stretched to the same range?",
            Table(f"SCR on rescaled ratings. {_STARS_LEGEND}", columns, rows),
        ],
    )


def _build_cluster_count_section(clusters: pd.DataFrame) -> Section:
    def build_cell(size: SampleSize, method: str) -> Cell:
        k = _select_rows(clusters, **size._asdict(), method=method).query("times_best > 0")["k"]
        return Cell(f"{k.min()}" if len(k) == 1 else f"{k.min()} to {k.max()}")

    columns = ["People × items", *map(get_paper_term, CLUSTERED_METHODS)]
    rows = {
        _format_size(size): [build_cell(size, method) for method in CLUSTERED_METHODS]
        for size in SIZES
    }
    return Section(
        "The number of clusters",
        [
            f"As in the paper, CLS and HCR were run with k from {CLUSTER_COUNTS[0]} to "
            f"{CLUSTER_COUNTS[-1]}, and each sample kept the k with the best test result. That "
            "flatters both, so Nantonac does it only here. Elsewhere k is a setting.",
            Table("The k that the samples kept.", columns, rows),
        ],
    )


def _build_curves(
    accuracy: pd.DataFrame, methods: list[str], metric: str, x_axis: Axis, title: str
) -> ChartSpec:
    fixed = {"users": FULL_SIZE.users} if x_axis is _ITEMS_AXIS else {"items": FULL_SIZE.items}
    lines = select_chart_lines(_select_rows(accuracy, metric=metric, **fixed), methods)
    return build_curves_spec(lines, title, x_axis, Axis("mean", _METRIC_TITLES[metric]))


def _build_t_table(
    t_values: pd.DataFrame,
    caption: str,
    pairs: dict[str, tuple[str, str]],
    sizes: list[SampleSize] = SIZES,
) -> Table:
    """`pairs` maps each column's heading to the two methods that it compares."""
    rows = {
        _format_size(size): [_build_t_cell(t_values, size, *pair) for pair in pairs.values()]
        for size in sizes
    }
    return Table(f"{caption} {_STARS_LEGEND}", ["People × items", *pairs], rows)


def _build_t_cell(t_values: pd.DataFrame, size: SampleSize, method: str, against: str) -> Cell:
    def format_t(t: float, format_spec: str) -> str:
        thresholds = (verdicts.T_AT_5_PERCENT, verdicts.T_AT_1_PERCENT)
        return format_number(t, format_spec) + "*" * sum(abs(t) >= value for value in thresholds)

    row = _get_row(t_values, size, method=method, against=against)
    claim = row["published_claim"]
    published = claim or format_t(row["published"], ".3f")
    return Cell(format_t(row["t"], ".2f"), published, row["verdict"], is_claim=bool(claim))


def _build_statistic_cell(
    statistics: pd.DataFrame, name: str, at: float, format_spec: str = ".3f"
) -> Cell:
    row = _select_rows(statistics, fact=name, at=at).iloc[0]
    return build_comparison_cell(row["mean"], row["published"], row["verdict"], format_spec)


def _format_size(size: SampleSize) -> str:
    return f"{size.users:,}\N{NO-BREAK SPACE}×\N{NO-BREAK SPACE}{size.items}"


def _select_rows(table: pd.DataFrame, **filters: object) -> pd.DataFrame:
    matches = [table[column].to_numpy() == value for column, value in filters.items()]
    return table[np.all(matches, axis=0)]


def _get_row(table: pd.DataFrame, size: SampleSize, **filters: object) -> pd.Series[Any]:
    return _select_rows(table, **size._asdict(), **filters).iloc[0]
