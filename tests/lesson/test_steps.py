"""The Learn page's numbers, checked against the formulas."""

import re
from itertools import permutations
from math import sqrt
from statistics import NormalDist

import pytest

from nantonac.lesson import clustering, models, similarity, voting
from nantonac.lesson.examples import INITIAL_ORDER
from nantonac.web.ui.lesson.steps import CONTROLS, STEPS, render_step

approx = pytest.approx

OCTOPUS_FIRST = (INITIAL_ORDER[-1], *INITIAL_ORDER[:-1])


@pytest.mark.parametrize(
    ("style", "products", "squares", "r"),
    [
        ("wide", 10, 10, 1),
        ("timid", 4, 2, 4 / sqrt(20)),
        ("generous", 2, 0.8, 2 / sqrt(8)),
        ("harsh", 5, 3.2, 5 / sqrt(32)),
        ("polite", 0, 0, 0),
    ],
)
def test_compare_rating_styles_same_order_changes_only_r(style, products, squares, r):
    result = similarity.compare_rating_styles(style)
    assert sum(result.correlation.products) == approx(products)
    assert result.correlation.sums_of_squares == approx([10, squares])
    assert (result.correlation.r, result.order_rho) == approx((r, 1))


def test_spearman_terms_every_order_match_library_rho():
    differences = [row[3] for row in similarity.compute_spearman_terms(INITIAL_ORDER).rows]
    assert differences == [-1, 1, -1, -1, 2]
    for order in permutations(INITIAL_ORDER):
        result = similarity.compute_spearman_terms(order)
        assert result.rho == approx(1 - 6 * sum(row[4] for row in result.rows) / 120)


R_A, R_B, R_C = 4.5 / sqrt(5 * 8.75), -3.5 / sqrt(8.75 * 5), 2 / sqrt(8.75 * 10)


def test_predict_rank_partial_overlap_correlates_shared_items():
    result = voting.predict_rank(INITIAL_ORDER)
    assert [vote.correlation.r for vote in result.votes] == approx([R_A, R_B, R_C, -1])
    assert [vote.deviation for vote in result.votes] == approx([-1.25, 2.5, 0, -3])
    assert result.nearest_neighbour.user == "A"
    assert voting.predict_rank(OCTOPUS_FIRST).votes[3].correlation.r == approx(1)


@pytest.mark.parametrize(
    ("selection", "rank"),
    [
        ("all", 3 + (-1.25 * R_A + 2.5 * R_B + 3) / (R_A - R_B + R_C + 1)),
        ("alike", 3 - 1.25 * R_A / (R_A + R_C)),
        ("closest", 3 - 1.25),
    ],
)
def test_predict_rank_every_order_equals_sum_of_votes(selection, rank):
    assert voting.predict_rank(INITIAL_ORDER, selection).rank == approx(rank)
    for order in permutations(INITIAL_ORDER):
        result = voting.predict_rank(order, selection)
        total_contribution = sum(vote.contribution for vote in result.votes)
        assert result.query_mean + total_contribution == approx(result.rank)
        for vote in result.votes:
            terms = vote.correlation
            assert sum(terms.products) == approx(
                terms.r * sqrt(terms.sums_of_squares[0] * terms.sums_of_squares[1])
            )
            assert vote.contribution * result.total_weight == approx(vote.weight * vote.deviation)


def test_default_voting_no_shared_items_is_negative_unless_neutral():
    result = similarity.compare_default_voting(0)
    inserted = ["Eel", "Squid", "Octopus"]
    assert result.published.query_ranks == {"Salmon": 1, "Tuna": 2, "Egg": 6} | dict.fromkeys(
        inserted, 4
    )
    assert result.neutral.query_ranks == {"Salmon": 1, "Egg": 6} | dict.fromkeys(
        ["Tuna", *inserted], 3.5
    )
    assert result.published.correlation.r == approx(-1.5 / 15.5)
    assert (result.unfilled_weight, result.neutral.correlation.r) == approx((0, 0))


@pytest.mark.parametrize(("shared", "unfilled", "r"), [(1, 0, 5 / 9.5), (2, 1, 4 / 5)])
def test_default_voting_filled_orders_match_method_weight(shared, unfilled, r):
    result = similarity.compare_default_voting(shared)
    assert (result.unfilled_weight, result.published.correlation.r) == approx((unfilled, r))
    for terms in (result.published.correlation, result.neutral.correlation):
        assert sum(terms.products) / sqrt(
            terms.sums_of_squares[0] * terms.sums_of_squares[1]
        ) == approx(terms.r)


def test_compute_iterations_example_orders_converge_in_three():
    first, _, last = iterations = clustering.compute_iterations()
    # A, B and C put Tuna above Shrimp and above Egg two times in three, and always above Salmon.
    probit_2, probit_3 = NormalDist().inv_cdf(2.5 / 4), NormalDist().inv_cdf(3.5 / 4)
    assert first.clusters[0].comparisons == [
        ("Shrimp", 2, approx(probit_2)),
        ("Egg", 2, approx(probit_2)),
        ("Salmon", 3, approx(probit_3)),
    ]
    assert first.clusters[0].mu["Tuna"] == approx((2 * probit_2 + probit_3) / 4)
    assert first.assignments[0].rho == approx([0.8, 0.4])
    assert [step.reassigned_users for step in iterations] == [["B", "D"], ["B", "C"], []]
    assert [step.mean_rho for step in iterations] == approx([3.2 / 6, 4.4 / 6, 5.2 / 6])
    assert [(cluster.members, list(cluster.mu)[:2]) for cluster in last.clusters] == [
        (["A", "B", "D"], ["Tuna", "Salmon"]),
        (["C", "E", "F"], ["Egg", "Shrimp"]),
    ]


@pytest.mark.parametrize(
    ("factor", "outlier", "statistic"),
    [("average", "x", 4), ("variance", "y", 3.2), ("overlap", "z", 3)],
)
def test_predict_with_factor_each_factor_downweights_its_outlier(factor, outlier, statistic):
    result = models.predict_with_factor(factor)
    assert result.neighbours["share"].idxmin() == outlier
    assert result.user_statistics[outlier] == approx(statistic)


def test_predict_with_factor_table2_matches_formula():
    assert models.predict_with_factor("none").workings.prediction == approx(
        2.75 + (1 + 1 + 2 - 1 / 3) / 4
    )
    result = models.predict_with_factor("overlap")
    full, reduced = (result.workings.lambda_ ** (0.6 * alpha) for alpha in (1, 1.5))
    assert result.workings.prediction == approx(
        2.75 + (4 * full - reduced / 3) / (3 * full + reduced)
    )


@pytest.mark.parametrize("user_count", CONTROLS["user_count"].values())
def test_baseline_comparison_worst_method_is_between_zero_and_baseline(user_count):
    baseline, *others = models.compare_with_baseline(user_count)
    assert baseline.method.id == "popular"
    assert [row.lead for row in others] == approx([row.rho - baseline.rho for row in others])
    assert 0 < min(row.rho for row in others) < baseline.rho


def test_taste_score_octopus_first_raises_squid():
    last, first = map(models.explain_taste_score, (INITIAL_ORDER, OCTOPUS_FIRST))
    assert last.score < last.contributions[0].amount < first.score


def test_render_step_taste_rounds_each_term_to_nearest():
    for order in (INITIAL_ORDER, OCTOPUS_FIRST, INITIAL_ORDER[::-1]):
        html = render_step("taste", {"order": ",".join(order)}).replace("−", "-")
        *terms, _ = map(float, re.findall(r'class="number">(.*?)<', html))
        contributions = models.explain_taste_score(order).contributions
        assert terms == [round(contribution.amount, 2) for contribution in contributions]


@pytest.mark.parametrize("step_id", ["spearman", "neighbours", "prediction", "taste"])
def test_render_step_without_entered_order_calls_it_an_example(step_id):
    assert "xample" in render_step(step_id, {})
    assert "xample" not in render_step(step_id, {"order": ",".join(INITIAL_ORDER)})


def test_render_step_groups_hides_answer_until_requested():
    initial_html = render_step("groups", {})
    assert not re.search("→|best-match|Changing group|one for cooked", initial_html)
    assert "1 → 2" in render_step("groups", {"iteration": "1-answer"})


@pytest.mark.parametrize("step_id", ["groups", "factors"])
def test_render_step_formula_symbols_are_folded(step_id):
    html = render_step(step_id, {"iteration": "1-answer", "factor": "average"})
    assert re.search("[Φλα]", html)
    assert not re.search("[Φλα]", re.sub("(?s)<details>.*</details>", "", html))


@pytest.mark.parametrize("step", STEPS.values(), ids=list(STEPS))
def test_render_step_every_button_gives_valid_cached_page(step):
    initial_html = render_step(step.id, {})
    buttons = re.findall(r'data-action="(?!step)(\w+)=([^"]+)"', initial_html)
    pages = {render_step(step.id, {name: value}) for name, value in buttons}
    assert len(pages) >= 3
    assert all(value in CONTROLS[name] for name, value in buttons)
    assert not any(re.search(r"\b(nan|inf)\b", html.partition("<style>")[0]) for html in pages)
    assert render_step(step.id, dict.fromkeys(CONTROLS, "unknown")) is initial_html


def test_render_step_unknown_id_gives_first_step():
    assert render_step("eleven", {}) is render_step("scales", {})
