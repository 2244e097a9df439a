from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import spearmanr

from nantonac.analysis import summary
from nantonac.core.errors import MethodNotApplicableError
from nantonac.methods.baselines import PopularMethod
from tests.datasets.tabular.helpers import read_csv

BALLOTS = "id,1st,2nd,3rd\na,A,B,C\nb,B,E,\nc,A,D,B\nd,C,A,\ne,E,A,B\nf,,,\ng,B,C,A\nh,A,B,D"


def compute_expected_rho(dataset, step):
    """Return the mean ρ, on their shared items, over the pairs of every `step`-th respondent."""
    ranks = dataset.get_ranks(dataset.questions[0])
    orders = [
        dict(zip(ranks.item[ranks.row == row], ranks.value[ranks.row == row], strict=True))
        for row in range(0, ranks.row_count, step)
    ]
    return np.mean(
        [
            spearmanr([first[item] for item in shared], [second[item] for item in shared]).statistic
            for first, second in combinations(orders, 2)
            if len(shared := first.keys() & second.keys()) > 1
        ]
    )


@pytest.mark.parametrize(
    ("missing", "max_answers", "step"),
    [("not-shown", 18, 1), ("ranked-below", 99, 1), ("ranked-below", 18, 2)],
)
def test_question_table_consensus_is_mean_rho_between_two_respondents(
    monkeypatch, missing, max_answers, step
):
    dataset = read_csv(BALLOTS, missing=missing)
    monkeypatch.setattr(summary, "_MAX_CONSENSUS_ANSWERS", max_answers)
    consensus = summary.build_question_table(dataset)["consensus"][0]
    assert consensus == pytest.approx(compute_expected_rho(dataset, step))


def test_item_table_popular_not_applicable_lists_items_without_ranks(monkeypatch):
    def raise_error(*_):
        raise MethodNotApplicableError("Too many pairs.")

    monkeypatch.setattr(PopularMethod, "fit_model", raise_error)
    table = summary.build_item_table(read_csv(BALLOTS.replace("E", "Unranked elsewhere")))
    assert (len(table), table["consensus_rank"].isna().all()) == (5, True)


def test_describe_reading_simulated_data_mentions_sushi_only_for_panel(panel):
    assert "SUSHI" in summary.describe_dataset(panel)[-1]
    dataset = replace(read_csv(BALLOTS), simulated=True)
    assert summary.describe_dataset(dataset)[-1] == "These people are simulated."
