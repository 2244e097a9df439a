"""Charts of a study's results. Each takes the `survey.results` table of the same name."""

import altair as alt
import pandas as pd

from nantonac.charts.intervals import build_interval_chart, create_legend, create_row_chart


def build_drop_out_chart(table: pd.DataFrame) -> alt.Chart:
    counts = table.melt("step", ["answered", "stopped"], "outcome", "respondents")
    chart: alt.Chart = (
        create_row_chart(counts, "step", "Step")
        .mark_bar()
        .encode(
            alt.X("respondents:Q", title="Respondents").axis(tickMinStep=1),
            alt.Color("outcome:N", title=None)
            .scale(domain=["answered", "stopped"], range=["#0072b2", "#e69f00"])
            .legend(orient="bottom"),
            alt.Order("outcome:N"),
            tooltip=["step", "outcome", "respondents"],
        )
    )
    return chart


def build_times_chart(table: pd.DataFrame) -> alt.LayerChart:
    columns = ("seconds_median", "seconds_q1", "seconds_q3")
    return build_interval_chart(table, "step", "Step", columns, "Seconds (median and middle half)")


def build_ratings_chart(table: pd.DataFrame, step: str) -> alt.Chart:
    """Plot each item's distribution of ratings in `step`, highest mean first."""
    rows = table[table["step"] == step]
    totals = rows.assign(points=rows["rating"] * rows["count"]).groupby("item")
    means = totals["points"].transform("sum") / totals["count"].transform("sum")
    rows = rows.assign(
        mean=-means,
        name=rows["name"] + means.map(" ({:.1f})".format),
        answer=rows["rating"].astype(str) + ": " + rows["label"],
    )
    rows = rows.sort_values(["mean", "item", "rating"])[["name", "answer", "rating", "count"]]
    answers = rows["answer"].unique().tolist()
    chart: alt.Chart = (
        create_row_chart(rows, "name", "Item (mean)")
        .mark_bar()
        .encode(
            alt.X("count:Q", title="Share of answers").stack("normalize"),
            alt.Color("answer:O", legend=create_legend(None, answers)).scale(
                domain=answers, scheme="viridis"
            ),
            alt.Order("rating:Q"),
        )
    )
    return chart


def build_choices_chart(table: pd.DataFrame, step: str) -> alt.Chart:
    chart: alt.Chart = (
        create_row_chart(table[table["step"] == step], "option", "Answer")
        .mark_bar()
        .encode(alt.X("count:Q", title="Answers").axis(tickMinStep=1))
    )
    return chart


def build_contradictions_chart(table: pd.DataFrame) -> alt.LayerChart:
    rows = table.assign(steps=table["sort_step"] + ", " + table["rate_step"])
    title = "Share of people, with 95% interval"
    return build_interval_chart(rows, "steps", "Steps", ("rate", "low", "high"), title)


def build_start_order_chart(table: pd.DataFrame) -> alt.LayerChart:
    title = "ρ with the start order"
    chart = build_interval_chart(table, "step", "Step", ("rho", "low", "high"), title)
    zero_rule = alt.Chart(table.head(1)).mark_rule(strokeDash=[4, 4], color="#85888f")
    return chart.add_layers(zero_rule.encode(x=alt.datum(0)))
