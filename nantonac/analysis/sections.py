"""An analysis in words, figures and tables: the content of both the page and the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nantonac.analysis.comparisons import SIGNIFICANCE_LEVEL
from nantonac.analysis.estimates import PRIOR_SD
from nantonac.analysis.groups import PERMUTATION_COUNT
from nantonac.analysis.result import Analysis
from nantonac.analysis.segments import RESAMPLE_COUNT, Segments
from nantonac.core.errors import NantonacError
from nantonac.core.text import format_list, format_number, format_quoted_list
lazy from nantonac.charts.intervals import SERIES_COLOURS, build_interval_chart

_MAX_CHART_ITEMS = 25
_MAX_SERIES_ITEMS = 10
_MAX_PAIR_ROWS = 50_000
_TEST_NAMES = frozendict(friedman="Friedman's test", skillings_mack="the Skillings–Mack test")


@dataclass(frozen=True, eq=False)
class Section:
    """All text is plain, and may contain item names."""

    id: str
    title: str
    conclusion: str
    details: str
    methods: str  # This section's part of the methods paragraph.
    files: dict[str, pd.DataFrame]  # Whole tables, by file name without the extension.
    table: pd.DataFrame | None = None  # Formatted for reading.
    chart: dict[str, Any] | None = None  # A Vega-Lite spec.
    caption: str = ""
    notes: Sequence[str] = ()


def build_sections(analysis: Analysis, *section_ids: str) -> list[Section]:
    """Build those of `section_ids`, by default all, that apply to `analysis`."""
    sections = (SECTION_BUILDERS[key](analysis) for key in section_ids or SECTION_BUILDERS)
    return [section for section in sections if section]


def describe_winner(analysis: Analysis) -> str:
    fit, names = analysis.fit, analysis.sample.names
    tests = fit.pair_tests
    best, runner_up = tests.first[0], tests.second[0]
    if not tests.is_significant.any():
        return "There is no clear winner: no two items differ significantly."
    if len(rivals := tests.second[(tests.first == best) & ~tests.is_significant]):
        rival_names = _format_names([names[item] for item in rivals])
        return f"{names[best]} leads, but is not significantly ahead of {rival_names}."
    df = fit.estimate.degrees_of_freedom[[best, runner_up]].min()
    differences = tests.differences[0] + np.array([0, -1, 1]) * (
        stdtrit(df, 0.975) * tests.standard_errors[0]
    )
    chance, low, high = fit.compute_win_probability(differences)
    return (
        f"{names[best]} wins: it is significantly ahead of every other item, and beats the "
        f"runner-up, {names[runner_up]}, an estimated {chance:.0%} of the time "
        f"(95% interval {low:.0%} to {high:.0%})."
    )


def describe_segments(segments: Segments) -> str:
    if segments.verdict == "none":
        return "There is no evidence of segments."
    shares = format_list(f"{share:.0%}" for share in segments.shares)
    if segments.verdict == "clear":
        return f"There are {len(segments.shares)} distinct segments, with {shares} of respondents."
    return (
        f"Segments are unclear: {len(segments.shares)} fit best, with {shares} of respondents, but "
        "they overlap or are unstable, as a smooth spread of tastes would be."
    )


def _build_utilities_section(analysis: Analysis) -> Section:
    table, sample, dataset = analysis.utilities, analysis.sample, analysis.dataset
    questions = [
        name
        for name, rounds in dataset.question_groups.items()
        if any((q.role, q.kind) == ("preference", sample.kind) for q in rounds)
    ]
    basis = (
        f"{len(sample.respondents):,} {'simulated ' * dataset.simulated}respondents' "
        f"{sample.kind}s of {len(sample.items):,} items"
    )
    if sample.kind == "order":
        model = (
            "Item utilities were estimated by maximum likelihood under the Plackett–Luce model, "
            f"pooling all {sample.answers.row_count:,} orders. An order with ties contributed the "
            "probability of all strict orders consistent with it."
        )
        scale = "A gap of 1 means odds of 2.7 to 1."
    else:
        model = "Item utilities are least-squares item effects, with an effect per respondent."
        scale = "The unit is one point of the rating scale."
    prior = f" A normal prior with standard deviation {PRIOR_SD:g} kept the estimates finite."
    columns = {
        "Rank": table["rank"],
        "Item": table["name"],
        "Utility": table["utility"].map(_format_utility),
        "95% interval": _format_ranges(table["low"], table["high"], ".2f"),
        "Possible ranks": _format_ranges(table["rank_low"], table["rank_high"], ".0f"),
        "n": table["n"],
    }
    if sample.kind == "rating":
        columns["Mean rating"] = table["mean_rating"].map(_format_utility)
    return Section(
        "utilities",
        "Which item wins",
        analysis.conclusion,
        f"Based on {basis}, from {format_quoted_list(questions, 4)} in {dataset.source}.",
        f"We analysed {basis} with Nantonac {version('nantonac')}. "
        f"{dataset.design_note}{' ' * bool(dataset.design_note)}{model}"
        f"{prior * analysis.fit.estimate.has_prior} Utilities were centred on 0. Standard errors "
        "were clustered by respondent with the sandwich estimator, times n/(n − 1). The 95% "
        "intervals used Student's t, with one degree of freedom fewer than the item's respondents.",
        {"utilities": table},
        pd.DataFrame(columns),
        _build_chart(table.head(_MAX_CHART_ITEMS), "Utility, with 95% interval"),
        f"The top {_MAX_CHART_ITEMS} items. " * (len(table) > _MAX_CHART_ITEMS)
        + f"Higher is better, and 0 is the average item. {scale}",
        analysis.notes,
    )


def _build_pairs_section(analysis: Analysis) -> Section:
    tests, names = analysis.fit.pair_tests, analysis.sample.names
    significant = np.flatnonzero(tests.is_significant)
    items, starts, counts = np.unique(tests.first[significant], True, return_counts=True)
    rows = [
        (names[item], count, names[tests.second[pair]], format_p(tests.p_adjusted[pair]))
        for pair, item, count in sorted(zip(significant[starts], items, counts, strict=True))
    ]
    columns = ["Item", "Items significantly below it", "The best of them", "Corrected"]
    is_truncated = len(tests.first) > _MAX_PAIR_ROWS
    return Section(
        "pairs",
        "Which items differ",
        f"{len(significant):,} of the {len(tests.first):,} pairs of items differ significantly.",
        "The tests are corrected for their number, and give each item's possible ranks.",
        "All pairs of items were compared by t-tests from the same covariance, with Holm's "
        "correction at the 5% level, provided that the overall test of agreement was significant. "
        "An item's rank interval holds the ranks that no significant difference rules out.",
        {"pairs": analysis.pairs.head(_MAX_PAIR_ROWS)},
        pd.DataFrame(rows, columns=columns) if rows else None,
        notes=[f"pairs.csv has the first {_MAX_PAIR_ROWS:,} pairs, best first."] * is_truncated,
    )


def _build_agreement_section(analysis: Analysis) -> Section:
    table, test = analysis.agreement, analysis.fit.rank_test
    values = dict(zip(table["statistic"], table["value"].map(format_number), strict=True))
    templates = {
        "kendall_w": "Kendall's W is {}, where 0 is no agreement and 1 is identical orders.",
        "mean_rho": "The mean ρ between two respondents is {}.",
        "rho_with_average": "The mean ρ between a respondent and the others' average order is {}.",
    }
    is_significant = test.p < SIGNIFICANCE_LEVEL
    verdict = "Respondents agree" if is_significant else "There is no evidence that people agree"
    return Section(
        "agreement",
        "How much people agree",
        f"{verdict} more than by chance ({_TEST_NAMES[test.name]}: χ² = {test.statistic:,.1f}, "
        f"{test.df} d.f., {format_p(test.p)}).",
        " ".join(text.format(values[key]) for key, text in templates.items() if key in values),
        f"Agreement was tested with {_TEST_NAMES[test.name]}, corrected for ties, on one order per "
        f"respondent{', and measured by Kendall’s W' * ('kendall_w' in values)}.",
        {"agreement": table},
    )


def _build_groups_section(analysis: Analysis) -> Section | None:
    if analysis.attribute is None:
        return None
    table, comparison, name = analysis.groups, analysis.group_comparison, analysis.attribute.name
    if table.empty:
        raise NantonacError(f"The groups of {name!r} have too few answers per item to be shown.")
    test = f"Wald χ² = {comparison.statistic:,.1f}, {comparison.df} d.f."
    methods = "a Wald test on the groups' clustered covariances"
    if comparison.test == "permutation":
        test = "permutation test"
        methods = (
            f"a score test with {PERMUTATION_COUNT} permutations of the respondents (seed "
            f"{analysis.seed}; below p = 0.01, a scaled χ² distribution fitted to them)"
        )
    z = (table["difference"] / table["difference_se"].clip(1e-9)).round(6)
    by_evidence = table.take(np.lexsort((-z, -z.abs())))
    evidence = f"by {name} ({test}, {format_p(comparison.p)})."
    conclusion = f"There is no evidence that preferences differ {evidence}"
    if comparison.p < SIGNIFICANCE_LEVEL:
        conclusion = f"Preferences differ {evidence} {_describe_largest_difference(by_evidence)}"
    sizes = table.groupby("group", sort=False)["group_size"].first()
    displayed = table[
        table["item"].isin(by_evidence["item"].unique()[:_MAX_SERIES_ITEMS])
        & table["group"].isin(sizes.nlargest(len(SERIES_COLOURS)).index)
    ]
    columns = {
        "Item": by_evidence["name"],
        "Group": by_evidence["group"],
        "Utility": by_evidence["utility"].map(_format_utility),
        "Against the others": by_evidence["difference"].map(_format_utility),
        "Corrected": by_evidence["p_adjusted"].map(format_p),
    }
    return Section(
        "groups",
        "Differences between groups",
        conclusion,
        f"Respondents: {_format_names([f'{g} ({n:,})' for g, n in sizes.items()], 12)}.",
        f"Groups by {name} were fitted separately, and compared by {methods}. If that was "
        "significant, each item's utility in each group was tested against the other respondents', "
        "with Holm's correction.",
        {"groups": table},
        pd.DataFrame(columns),
        _build_chart(_sort_like(displayed, by_evidence), "Utility, with 95% interval", "group"),
        "The items that differ most clearly come first."
        + " Only the largest groups are drawn." * (len(sizes) > len(SERIES_COLOURS)),
        analysis.group_notes,
    )


def _describe_largest_difference(groups: pd.DataFrame) -> str:
    significant = groups[groups["p_adjusted"] < SIGNIFICANCE_LEVEL]
    if significant.empty:
        return "No single item accounts for it."
    gaps = significant["difference"].round(6)
    row = significant.iloc[gaps.where(gaps.abs() == gaps.abs().max()).argmax()]
    return (
        f"The largest significant difference is {row['name']}: {abs(row['difference']):.2f} "
        f"{'higher' if row['difference'] > 0 else 'lower'} for “{row['group']}” than for the "
        f"others (standard error {row['difference_se']:.2f})."
    )


def _build_segments_section(analysis: Analysis) -> Section | None:
    if not analysis.can_show_segments:
        return None
    result, table = analysis.segmentation, analysis.segments
    section = Section(
        "segments",
        "Segments",
        describe_segments(result),
        "Two segments predict held-out respondents no better than one, or too few answered.",
        "Segments were sought with a mixture of Plackett–Luce models"
        f"{' on the ratings as orders with ties' * (analysis.sample.kind == 'rating')}, whose "
        f"size was chosen by held-out likelihood (seed {analysis.seed}).",
        {"segments": table} | ({} if analysis.is_public else {"memberships": analysis.memberships}),
    )
    if len(result.shares) == 1 or table.empty:
        return section
    table = table.assign(
        label=table["segment"].map("Segment {}".format) + table["share"].map(" ({:.0%})".format),
        lift=table["utility"] - table.groupby("item")["utility"].transform("mean"),
    )
    rows = [
        (
            label,
            format_list(segment["name"].head(3)),
            format_list(segment.nlargest(3, "lift").query("lift > 0")["name"]),
            f"{segment['stability'].iloc[0]:.2f}",
        )
        for label, segment in table.groupby("label")
    ]
    by_contrast = table.sort_values("lift", key=abs, ascending=False)
    items = by_contrast["item"].unique()[:_MAX_SERIES_ITEMS]
    displayed = _sort_like(table[table["item"].isin(items)], by_contrast)
    return replace(
        section,
        details=f"The closest two are {result.separation:.1f} standard deviations apart. Their "
        f"stability over resamples is {format_list(f'{value:.2f}' for value in result.stability)}, "
        "where 1 means that the same people always fall together.",
        methods=f"{section.methods} Stability is the Jaccard index of a segment's members over "
        f"{RESAMPLE_COUNT} bootstrap refits.",
        table=pd.DataFrame(rows, columns=["Segment", "Favourites", "Likes more", "Stability"]),
        chart=_build_chart(displayed, "Utility", "label", ["utility"]),
        caption="The items on which the segments differ most.",
    )


def _build_ratings_section(analysis: Analysis) -> Section | None:
    if analysis.rating_fit is None:
        return None
    table, statistics = analysis.ratings, analysis.orders_ratings.set_index("statistic")
    order_best, rating_best = analysis.utilities["name"].iloc[0], table["name"].iloc[0]
    conclusion = f"The orders put {order_best} first, and the ratings {rating_best}."
    if order_best == rating_best:
        conclusion = f"Orders and ratings both put {order_best} first."
    if "rho_between_scales" in statistics.index:
        rho = format_number(statistics["value"]["rho_between_scales"], ".2f")
        conclusion += f" Their rankings of the items correlate at ρ = {rho}."
    counts = [fit.pair_tests.is_significant.sum() for fit in (analysis.fit, analysis.rating_fit)]
    details = f"The orders separate {counts[0]:,} pairs of items, and the ratings {counts[1]:,}."
    if "contradiction_rate" in statistics.index:
        rate, low, high = statistics[["value", "low", "high"]].loc["contradiction_rate"]
        details += (
            f" Of the respondents, {rate:.0%} sorted an item above one that they rated higher "
            f"(95% interval {low:.0%} to {high:.0%})."
        )
    top, ranks = table.head(_MAX_SERIES_ITEMS), ["rank", "rank_low", "rank_high"]
    rating_ranks = top.assign(answers="Ratings", **{c: top[f"rating_{c}"] for c in ranks})
    both = _sort_like(pd.concat([top.assign(answers="Orders"), rating_ranks]), top)
    columns = {
        "Item": table["name"],
        "Mean rating": table["mean_rating"].map(_format_utility),
        "Rating effect": table["effect"].map(_format_utility),
        "95% interval": _format_ranges(table["low"], table["high"], ".2f"),
        "Rank by ratings": table["rating_rank"],
        "Rank by orders": table["rank"].map(lambda rank: format_number(rank, ".0f")),
    }
    return Section(
        "ratings",
        "Orders against ratings",
        conclusion,
        details,
        "Ratings were modelled by least squares with item and respondent effects and clustered "
        "errors, and the item effects were compared with the utilities by Spearman's ρ.",
        {"ratings": table, "orders-ratings": analysis.orders_ratings},
        pd.DataFrame(columns),
        _build_chart(both, "Rank (1 is best), with possible ranks", "answers", ranks),
        "The best-rated items.",
        analysis.rating_fit.list_notes(),
    )


SECTION_BUILDERS: dict[str, Callable[[Analysis], Section | None]] = {
    "utilities": _build_utilities_section,
    "pairs": _build_pairs_section,
    "agreement": _build_agreement_section,
    "groups": _build_groups_section,
    "segments": _build_segments_section,
    "ratings": _build_ratings_section,
}


def format_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _format_utility(value: float) -> str:
    return format_number(value, ".2f")


def _format_ranges(lows: pd.Series, highs: pd.Series, spec: str) -> list[str]:
    pairs = zip(lows, highs, strict=True)
    return [" to ".join(dict.fromkeys(format_number(x, spec) for x in pair)) for pair in pairs]


def _format_names(names: list[str], max_count: int = 4) -> str:
    if len(names) > max_count:
        names = [*names[: max_count - 1], f"{len(names) - max_count + 1:,} more"]
    return format_list(names)


def _sort_like(table: pd.DataFrame, template: pd.DataFrame) -> pd.DataFrame:
    """Sort the rows stably by their item's first appearance in `template`."""
    items = pd.Index(template["item"].unique())
    return table.take(items.get_indexer(pd.Index(table["item"])).argsort(kind="stable"))


def _build_chart(
    table: pd.DataFrame,
    title: str,
    series: str | None = None,
    columns: Sequence[str] = ("utility", "low", "high"),
) -> dict[str, Any]:
    chart = build_interval_chart(table, "name", "Item", columns, title, False, series)
    return chart.to_dict(validate=False)
