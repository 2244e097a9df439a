"""The utilities of one sample, with their tests and caveats."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from nantonac.analysis.agreement import RankTest, run_rank_test
from nantonac.analysis.comparisons import MIN_STANDARD_ERROR, PairTests, compare_pairs
from nantonac.analysis.estimates import PRIOR_SD, Estimate
from nantonac.analysis.sample import Sample
from nantonac.core.arrays import Bools, Floats
from nantonac.core.text import format_quoted_list

_MIN_RELIABLE_RESPONDENTS = 30
_MIN_RELIABLE_ITEM_RESPONDENTS = 5


@dataclass(frozen=True, eq=False)
class Fit:
    sample: Sample
    estimate: Estimate
    rank_test: RankTest
    pair_tests: PairTests

    @classmethod
    def from_sample(cls, sample: Sample) -> Fit:
        estimate = sample.create_likelihood().estimate()
        rank_test = run_rank_test(sample.ranks, len(sample.items))
        return cls(sample, estimate, rank_test, compare_pairs(estimate, rank_test.p))

    def build_item_table(self) -> pd.DataFrame:
        """Return a row per item, best first. `item` is its index in the sample."""
        estimate, answers = self.estimate, self.sample.answers
        utilities = estimate.utilities
        rank_low, rank_high = self.pair_tests.compute_rank_intervals(len(utilities))
        columns = {
            "item": np.arange(len(utilities)),
            "utility": utilities,
            "se": estimate.standard_errors,
            "low": utilities - estimate.margins,
            "high": utilities + estimate.margins,
            "rank": pd.Series(-utilities.round(6)).rank(method="min").astype(int),
            "rank_low": rank_low,
            "rank_high": rank_high,
            "n": estimate.respondent_counts,
        }
        table = pd.DataFrame(columns)
        if self.sample.kind == "rating":
            table["mean_rating"] = np.bincount(answers.item, answers.value) / table["n"]
        return table.sort_values("rank", kind="stable", ignore_index=True)

    def compute_win_probability(self, differences: Floats) -> Floats:
        """Return the model's probability that an item beats one `differences` below it."""
        if self.sample.kind == "order":
            return np.asarray(expit(differences))
        spread = max(np.sqrt(2 * self.estimate.dispersion), MIN_STANDARD_ERROR)
        return np.asarray(ndtr(differences / spread))

    def list_notes(self) -> list[str]:
        sample, notes = self.sample, list(self.sample.notes)
        answers, counts = sample.answers, self.estimate.respondent_counts

        def list_names(mask: Bools) -> str:
            return format_quoted_list([sample.names[item] for item in np.flatnonzero(mask)], 8)

        def mark_items_with_only(values: Floats) -> Bools:
            return np.asarray(np.bincount(answers.item, answers.value != values) == 0)

        if len(sample.respondents) < _MIN_RELIABLE_RESPONDENTS:
            notes.append(
                f"Only {len(sample.respondents)} respondents gave {sample.kind}s, so the "
                "intervals are approximate and the tests can miss large differences."
            )
        elif (is_rare := counts < _MIN_RELIABLE_ITEM_RESPONDENTS).any():
            notes.append(
                f"Fewer than {_MIN_RELIABLE_ITEM_RESPONDENTS} respondents compared these items, "
                f"so their {sample.kind}s say little: {list_names(is_rare)}."
            )
        item_values = np.zeros(len(counts))
        item_values[answers.item] = answers.value
        if counts.min() > 1 and mark_items_with_only(item_values[answers.item]).all():
            notes.append(f"All {sample.kind}s are identical, so they show no sampling variation.")
        if self.estimate.has_prior:
            causes = [
                f"{verb}: {list_names(mask)}."
                for verb, extreme in (("Never lost", np.minimum), ("Never won", np.maximum))
                if sample.kind == "order"
                for extremes in [extreme.reduceat(answers.value, answers.starts[:-1])]
                if (mask := mark_items_with_only(extremes[answers.row])).any()
            ]
            notes.append(
                " ".join(causes or ["The comparisons do not connect all items in both directions."])
                + f" A weak prior (standard deviation {PRIOR_SD:g}) keeps the utilities finite, "
                "and the size of such gaps depends on it."
            )
        return notes
