import base64
import io
import re
from dataclasses import replace

import choix
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nantonac
from benchmarks.simulated_orders import simulate_dataset
from nantonac.analysis import sample
from nantonac.analysis.report import render_files
from nantonac.analysis.result import Analysis
from nantonac.analysis.sections import build_sections
from nantonac.analysis.summary import build_question_table
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Attribute
from nantonac.core.errors import NantonacError
from nantonac.core.privacy import get_public_group_mask
from tests.factories import make_dataset, make_question, make_two_cluster_dataset

SET_A = ["0", "1", "2", "3", "4", "6", "7", "8", "26", "29"]


def create_dataset(answers, kind="order", item_count=None, **attributes):
    dataset = make_dataset(make_question("q", kind, answers), item_count=item_count)
    return replace(dataset, attributes=tuple(Attribute(k, tuple(v)) for k, v in attributes.items()))


def simulate(respondent_count, item_count, length, spread=1.0, seed=0, **options):
    generator = np.random.default_rng(seed)
    utilities = generator.normal(size=(respondent_count, item_count))
    utilities += np.linspace(spread, -spread, item_count)
    return simulate_dataset(utilities, length, generator, **options)


def get_statistics(analysis):
    return analysis.agreement.set_index("statistic")["value"]


def test_analysis_of_sushi_set_a_matches_reference_figures_and_oracles(sushi):
    analysis = nantonac.analyze_preferences(sushi, question="order-a")
    table = analysis.utilities.set_index("item").loc[SET_A]
    utilities = [2377, 446, 4859, -1260, -2451, 714, -5408, 10299, -182, -9393]
    errors = [151, 168, 142, 144, 209, 181, 156, 212, 116, 152]
    assert (table["utility"] * 1e4).round().tolist() == utilities
    assert (table["se"] * 1e4).round().tolist() == errors

    ranks = analysis.sample.answers.value.reshape(-1, 10)
    expected = choix.ilsr_rankings(10, ranks.argsort().tolist())
    assert table["utility"].to_numpy() == pytest.approx(expected, abs=1e-7)
    values = get_statistics(analysis)
    assert values["friedman"] == pytest.approx(stats.friedmanchisquare(*ranks.T).statistic)
    assert values["friedman"] == pytest.approx(8625.4, abs=0.05)
    assert values["kendall_w"] == pytest.approx(0.1917, abs=5e-5)
    assert values[["mean_rho", "rho_with_average"]].round(3).tolist() == [0.192, 0.415]
    assert build_question_table(sushi)["consensus"][0] == values["mean_rho"]
    assert analysis.conclusion.startswith("Fatty tuna wins")
    assert analysis.notes == []


def test_clustered_errors_of_sushi_set_b_match_reference_ratios(sushi):
    estimate = Analysis(sushi).fit.estimate
    ratios = estimate.standard_errors / np.sqrt(estimate.inverse_information.diagonal())
    assert [ratios.min(), ratios.max()] == pytest.approx([0.71, 1.36], abs=0.005)


@pytest.mark.parametrize(
    ("by", "sizes", "statistic", "largest"),
    [
        ("gender", {"male": 2373, "female": 2627}, 299.7, ["Fatty tuna", "male", 0.373, 0.042]),
        (
            "east_west_childhood",
            {"east": 3258, "west": 1742},
            119.3,
            ["Salmon roe", "east", 0.252, 0.038],
        ),
    ],
)
def test_groups_of_sushi_set_a_match_reference_figures(sushi, by, sizes, statistic, largest):
    analysis = nantonac.analyze_preferences(sushi, question="order-a", by=by)
    table = analysis.groups
    assert dict(zip(table["group"], table["n"], strict=True)) == sizes
    assert stats.chi2.isf(table["overall_p"][0], 9) == pytest.approx(statistic, rel=1e-3)
    row = table.round(3).loc[table["difference"].idxmax()]
    assert row[["name", "group", "difference", "difference_se"]].tolist() == largest
    assert (
        f"is {largest[0]}: {largest[2]:.2f} higher"
        in build_sections(analysis, "groups")[0].conclusion
    )


def test_utilities_of_repeated_rounds_keep_standard_errors():
    once = simulate(40, 5, 5)
    rounds = [replace(once.questions[0], id=f"q-{number}") for number in (1, 2, 3)]
    repeated = nantonac.analyze_preferences(replace(once, questions=tuple(rounds)), question="q")
    assert repeated.sample.answers.row_count == 120
    pd.testing.assert_frame_equal(repeated.utilities, Analysis(once).utilities, atol=1e-7)


def test_utilities_of_many_best_worst_tasks_recover_true_values():
    expected, generator = np.linspace(1.5, -1.5, 8), np.random.default_rng(0)
    dataset = simulate_dataset(np.tile(expected, (15, 1)), 5, generator, 200, "best-worst")
    table = Analysis(dataset).utilities
    assert table["item"].tolist() == list("01234567")
    assert table["utility"].to_numpy() == pytest.approx(expected, abs=0.1)


def test_utilities_with_items_ranked_below_match_choix_on_successive_choices():
    orders = [[0, 1], [2], [3, 0], [1, 2], [0], [0, 3]]
    question = replace(make_question("q", "order", orders), missing="ranked-below")
    choices = [(o[i], set(range(4)) - set(o[: i + 1])) for o in orders for i in range(len(o))]
    expected = choix.ilsr_top1(4, [(winner, list(losers)) for winner, losers in choices])
    assert Analysis(make_dataset(question)).fit.estimate.utilities == pytest.approx(
        expected, abs=1e-6
    )


def test_rating_effects_match_dummy_regression_with_clustered_errors():
    dataset = simulate(25, 6, 3, layout="rating")
    rows = dataset.questions[0].answers
    design = np.hstack([np.eye(6)[rows.item], np.eye(25)[rows.row]])
    projection = (np.eye(6) - 1 / 6) @ np.linalg.pinv(design)[:6]
    residuals = rows.value - design @ np.linalg.lstsq(design, rows.value)[0]
    influences = (projection * residuals) @ design[:, 6:]
    estimate = Analysis(dataset).fit.estimate
    assert estimate.utilities == pytest.approx(projection @ rows.value)
    assert estimate.covariance == pytest.approx(influences @ influences.T * 25 / 24)


def test_pairs_and_rank_intervals_match_holm_by_plain_loop():
    analysis = Analysis(simulate(60, 6, 6))
    pairs = analysis.pairs
    p = 2 * stats.t.sf(pairs["difference"] / pairs["se"], 59)
    expected = [max((p >= q).sum() * q for q in p if q <= value) for value in p]
    assert pairs["p_adjusted"].to_numpy() == pytest.approx(np.minimum(expected, 1))
    assert pairs["probability"].to_numpy() == pytest.approx(stats.logistic.cdf(pairs["difference"]))
    significant = pairs[pairs["p_adjusted"] < 0.05]
    assert 0 < len(significant) < 15
    for row in analysis.utilities.itertuples():
        assert row.rank_low == 1 + (significant["item_b"] == row.item).sum()
        assert row.rank_high == 6 - (significant["item_a"] == row.item).sum()


def test_friedman_with_ties_matches_scipy():
    dataset = simulate(20, 5, 5, spread=0.3, layout="rating")
    expected = stats.friedmanchisquare(*dataset.questions[0].answers.value.reshape(-1, 5).T)
    row = Analysis(dataset).agreement.set_index("statistic").loc["friedman"]
    assert [row["value"], row["p"]] == pytest.approx([expected.statistic, expected.pvalue])


def test_skillings_mack_matches_plain_loops():
    orders = [[0, 1, 2], [1, 0], [0, 3, 2, 1], [3, 1], [0, 2, 3], [2, 1]]
    totals, covariance = np.zeros(4), np.zeros((4, 4))
    for order in orders:
        for rank, item in enumerate(order, 1):
            totals[item] += np.sqrt(12 / (len(order) + 1)) * (rank - (len(order) + 1) / 2)
            covariance[item, order] -= 1
            covariance[item, item] += len(order)
    values = get_statistics(Analysis(create_dataset(orders)))
    assert values["skillings_mack"] == pytest.approx(totals @ np.linalg.pinv(covariance) @ totals)
    assert "kendall_w" not in values


def test_intervals_of_heterogeneous_partial_rounds_cover_population_values():
    expected = Analysis(simulate(20_000, 8, 4, round_count=2)).fit.estimate.utilities
    estimates = [
        Analysis(simulate(30, 8, 4, seed=s, round_count=2)).fit.estimate for s in range(100)
    ]
    assert 0.93 <= np.mean([abs(e.utilities - expected) < e.margins for e in estimates]) <= 0.97


def test_groups_on_noise_rarely_differ_and_planted_difference_is_found():
    noise = [
        Analysis(simulate(40, 12, 5, seed=seed), "fifth").group_comparison for seed in range(20)
    ]
    assert sum(comparison.p < 0.05 for comparison in noise) <= 3
    utilities = np.zeros((400, 12))
    utilities[::5, 7] = 3
    table = Analysis(simulate_dataset(utilities, 6, np.random.default_rng(0)), "fifth").groups
    assert table["overall_p"][0] < 1e-3
    assert table.loc[table["p_adjusted"].idxmin(), ["group", "item"]].tolist() == ["a", "7"]


def test_groups_by_numeric_attribute_are_quartiles():
    dataset = replace(
        simulate(40, 4, 4), attributes=(Attribute("age", tuple(map(str, range(40)))),)
    )
    labels = Analysis(dataset, "age").groups["group"].unique().tolist()
    assert labels == ["0 to 9", "10 to 19", "20 to 29", "30 to 39"]


@pytest.mark.parametrize("kind", ["order", "rating"])
@pytest.mark.parametrize(
    ("answers", "groups", "note"),
    [
        ([[0, 1, 2], [2, 1, 0]], None, "Only 2 respondents"),
        ([[0, 1, 2]] * 40, "ab" * 20, "are identical"),
        ([[0, 1, 3], [3, 0, 1], [1, 3, 0]] * 2, "aabbbc", "nobody compared them.*'Dish 2'"),
        ([[0, 1, 2], [2, 1, 0], [1, 0, 2]] * 2, ["a", "a", "b", "b", "c", None], "of one.*'c'"),
        ([[0, 1], [1, 0], [2, 3], [3, 2]], "aabb", "weak prior"),
    ],
)
def test_analysis_of_degenerate_answers_is_finite_with_note(kind, answers, groups, note):
    dataset = create_dataset(answers, kind, **({"side": groups} if groups else {}))
    sections = build_sections(Analysis(dataset, groups and "side"))
    assert re.search(note, " ".join(text for section in sections for text in section.notes))
    for section in sections:
        assert not re.search(r"\b(nan|inf)\b", section.conclusion + section.details)
        for table in section.files.values():
            assert np.isfinite(table.select_dtypes("number").filter(regex="^(?!difference)")).all(
                axis=None
            )


def test_utilities_with_undefeated_item_name_it():
    analysis = Analysis(create_dataset([[0, 1, 2], [0, 2, 1]] * 20))
    assert analysis.notes[0].startswith("Never lost: 'Dish 0'. A weak prior")
    assert analysis.conclusion.startswith("Dish 0 wins")


@pytest.mark.parametrize(
    ("answers", "by", "message"),
    [
        ([[0, 1]], None, "at least 2 respondents"),
        ([{0: 1, 1: 1}] * 3, None, "at least 2 respondents"),
        ([[0, 1]] * 3, "side", "2 to 60 groups.*'side' has 1"),
        ([[0, 1]] * 3, "colour", "no attribute 'colour'. It has 'side'"),
    ],
)
def test_analyze_preferences_without_enough_data_raises(answers, by, message):
    with pytest.raises(NantonacError, match=message):
        nantonac.analyze_preferences(create_dataset(answers, side="aab"[: len(answers)]), by=by)


def test_analysis_above_item_limit_keeps_most_answered_items(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ITEM_COUNT", 2)
    analysis = Analysis(create_dataset([[0, 1, 2], [2, 0], [3, 0, 2]]))
    assert analysis.utilities["item"].tolist() == ["0", "2"]
    assert "2 most answered" in analysis.notes[0]


def test_segments_and_ratings_of_two_clusters_are_reported():
    analysis = Analysis(make_two_cluster_dataset())
    assert analysis.segments["segment"].unique().tolist() == [1, 2]
    labels = analysis.memberships.set_index("respondent")["segment"]
    assert {*labels[::2]} | {*labels[1::2]} == {1, 2} != {*labels[::2]}
    rate = analysis.orders_ratings.set_index("statistic").loc["contradiction_rate"]
    assert [rate["value"], rate["n"]] == [0, 160]
    frame = analysis.dataset.to_frame()
    expected = frame.groupby("item")["rating"].mean()[analysis.ratings["item"]]
    assert analysis.ratings["mean_rating"].tolist() == pytest.approx(expected.tolist())


def test_public_analysis_hides_small_items_questions_and_groups():
    orders = [[0, 1, 2], [2, 1, 0], [1, 0, 2]] * 6 + [[3, 0, 1], [3, 2, 1]]
    dataset = create_dataset(orders, side="a" * 7 + "b" * 6 + "c" * 5 + "d" * 2)
    extra = make_question("extra", "order", [[0, 1]] + [[]] * 19)
    public = Analysis(replace(dataset, questions=(*dataset.questions, extra)), "side", 0, True)
    assert public.sample.answers.row_count == 20
    assert sorted(public.utilities["item"]) == ["0", "1", "2"]
    assert public.groups["group"].unique().tolist() == ["a", "b"]
    assert Analysis(dataset, "side").groups["group"].nunique() == 4
    with pytest.raises(NantonacError, match="at least 5 respondents"):
        Analysis(create_dataset(orders[:4]), is_public=True)


@pytest.mark.parametrize(("moved_count", "expected"), [(0, True), (1, False), (5, True)])
def test_public_group_mask_hides_groups_close_to_another_grouping(moved_count, expected):
    groups, other = np.repeat([0, 1], 10), np.repeat([0, 1], [10 + moved_count, 10 - moved_count])
    assert get_public_group_mask(groups, [other]).tolist() == [expected] * 2


def test_public_group_mask_group_without_members_is_hidden():
    groups, other = np.repeat([0, 2], 10), np.arange(20) % 2
    assert get_public_group_mask(groups, [other]).tolist() == [True, False, True]


def test_rating_tables_simulated_data_have_simulation_note():
    analysis = Analysis(replace(make_two_cluster_dataset(20), simulated=True))
    for table in (analysis.ratings, analysis.orders_ratings):
        assert "simulated" in table.attrs["notes"][0]


def test_public_sections_omit_memberships_and_segments_of_published_study():
    dataset = make_two_cluster_dataset(60)
    (section,) = build_sections(Analysis(dataset, is_public=True), "segments")
    assert list(section.files) == ["segments"]
    published = Analysis(replace(dataset, allows_clusters=False), is_public=True)
    assert build_sections(published, "segments") == []


def test_report_is_self_contained_with_whole_escaped_labels():
    names = ["<script>alert(1)</script>", "=1+1", "Slow-roasted heritage carrots with tahini sauce"]
    items = Catalogue(Item(str(index), name) for index, name in enumerate(names))
    analysis = Analysis(replace(simulate(40, 3, 3), items=items), "half")
    files = render_files(build_sections(analysis))
    html = files.pop("report.html")
    assert not re.search(r"<script|(src|href)=\"(?!data:)", html)
    links = re.findall(r'download="(.+?)" href="data:.+?,(.*?)"', html)
    assert {name: base64.b64decode(text).decode() for name, text in links} == files
    assert "40 simulated respondents" in html.partition("<h2>Methods")[2]
    assert names[2] in " ".join(re.findall(r">([^<]+)</tspan>", files["utilities.svg"]))
    assert "'=1+1" in pd.read_csv(io.StringIO(files["utilities.csv"]))["name"].tolist()
    assert "<svg" in analysis._repr_html_()
    assert "<script" not in analysis._repr_html_()
