import numpy as np
import pytest

from benchmarks.designs import sample_normal_tastes, simulate_runs
from nantonac import NantonacError
from nantonac.analysis.designs import DisplayCounts, draw_counted_rounds
from nantonac.analysis.power import PlanSettings, SimulatedSet, simulate_study
from nantonac.survey.planning import plan_study


def run_plan(study, **settings):
    return plan_study(study, PlanSettings(**settings), lambda completed, total: None)


@pytest.mark.parametrize(
    ("item_count", "draw_size", "round_count"), [(30, 8, 1), (7, 3, 3), (11, 4, 5), (450, 10, 2)]
)
def test_draw_counted_rounds_balanced_keeps_counts_within_two(item_count, draw_size, round_count):
    counts, rng = DisplayCounts.create_empty(item_count), np.random.default_rng(0)
    for _ in range(60):
        draws = draw_counted_rounds(counts, draw_size, round_count, rng)
        assert {len(set(draw)) for draw in draws} == {draw_size}
        assert len(np.unique(draws)) == min(item_count, draw_size * round_count)
        assert np.ptp(counts.items) <= 2


def test_draw_counted_rounds_balanced_evens_out_pairs():
    counts, rng = DisplayCounts.create_empty(30), np.random.default_rng(0)
    for _ in range(120):
        draw_counted_rounds(counts, 8, 1, rng)
    pair_counts = counts.pairs[np.triu_indices(30, 1)]
    assert pair_counts.std() < np.sqrt(pair_counts.mean()) / 2  # Half that of independent draws.


def test_simulate_study_adaptive_finds_more_top_items_than_random():
    means = sample_normal_tastes(20_000, np.random.default_rng(0)).mean(axis=0)
    found_counts = {}
    for design in ("random", "adaptive"):
        (estimates,) = simulate_runs(sample_normal_tastes, design, [100], run_count=10)
        tops = [np.argsort(-estimate.utilities)[:5] for estimate in estimates]
        found_counts[design] = np.isin(tops, np.argsort(-means)[:5]).sum()
    assert found_counts["adaptive"] > found_counts["random"]


def test_simulate_study_overlapping_sets_recovers_utilities():
    expected, pools = np.linspace(-1, 1, 6), (np.arange(4), np.arange(2, 6))
    sets = [SimulatedSet(pool, np.ones(4), 3, "balanced", (2, 1)) for pool in pools]
    (estimate,) = simulate_study(sets, np.tile(expected, (600, 1)), [600], np.random.default_rng(0))
    assert estimate.utilities == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize("kind", ["sort", "rate"])
def test_plan_study_four_times_the_respondents_halves_the_width(make_study, kind):
    table = run_plan(make_study(steps=[{"id": "s", "kind": kind}]), respondents=(50, 200), runs=10)
    assert table["interval_width"][1] / table["interval_width"][0] == pytest.approx(0.5, abs=0.05)
    assert table["top_share_found"][1] > 0.8


def test_plan_study_equal_items_finds_the_top_by_chance(make_study):
    table = run_plan(make_study(), respondents=(10,), top=2, spread=0, runs=100)
    assert table["top_share_found"][0] == pytest.approx(2 / 5, abs=0.1)


def test_plan_study_without_preference_step_raises(make_study):
    with pytest.raises(NantonacError, match="nothing to plan"):
        run_plan(make_study(steps=[{"id": "t", "kind": "text", "prompt": "?"}]))
