"""`Analysis`: the tables of one analysis, each computed on first use."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from nantonac.analysis.agreement import compute_mean_rho, compute_rho_with_average
from nantonac.analysis.contradictions import count_contradicting_users
from nantonac.analysis.fit import Fit
from nantonac.analysis.groups import GroupComparison, compare_groups, encode_groups
from nantonac.analysis.sample import Sample, hide_small_questions, select_sample
from nantonac.analysis.segments import Segments, find_segments
from nantonac.core.arrays import Ints
from nantonac.core.catalogue import convert_ids
from nantonac.core.dataset import Attribute, Dataset
from nantonac.core.display import attach_notes
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.core.privacy import get_public_group_mask
from nantonac.core.text import format_quoted_list
from nantonac.datasets.labels import get_simulation_note, get_source_label
from nantonac.evaluation.statistics import compute_wilson_interval
lazy from nantonac.analysis import report, sections

MAX_GROUP_COUNT = 60
_MIN_RESPONDENTS = 2  # A clustered error needs two clusters.


class Analysis:
    """The result of `analyze_preferences`. Each table is a DataFrame: see docs/analysis.md.

    Attributes:
        utilities: Each item's utility and rank, with 95% intervals.
        pairs: Each pair's difference and corrected p-value.
        agreement: Measures of agreement between respondents, and their test.
        groups: Utilities by the attribute `by`. Empty without it.
        segments: Each segment's utilities. One segment if there is no evidence of more.
        memberships: Each respondent's most probable segment.
        ratings: Each item's rating effect beside its utility. Empty without both kinds of answer.
        orders_ratings: How well orders and ratings agree. Empty without both.
        conclusion: Which item wins, in a sentence.
        notes: Caveats, such as items that were left out.

    Example:
        >>> analysis = nantonac.analyze_preferences("simulated", question="order-a")
        >>> analysis.utilities["rank"].tolist()
        [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
    """

    def __init__(
        self, dataset: Dataset, by: str | None = None, seed: int = 0, is_public: bool = False
    ) -> None:
        """With `is_public`, results follow the disclosure rules of `core.privacy`."""
        dataset = hide_small_questions(dataset) if is_public else dataset
        self.dataset, self.seed, self.is_public = dataset, seed, is_public
        self.attribute = None if by is None else dataset.get_attribute(by)
        min_item_respondents = dataset.min_group_size if is_public else 1
        self.min_respondents = max(min_item_respondents, _MIN_RESPONDENTS)
        self._samples = [
            sample
            for kind in ("order", "rating")
            for sample in [select_sample(dataset, kind, min_item_respondents)]
            if len(sample.respondents) >= self.min_respondents
        ]
        if not self._samples:
            raise NantonacError(
                f"An analysis needs at least {self.min_respondents} respondents who each prefer "
                f"one item to another or rate two, and {dataset.source} has fewer."
            )
        self.sample = self._samples[0]
        self.group_codes, self.group_labels, self.group_notes = self._assign_groups()

    def __repr__(self) -> str:
        return f"<Analysis of {get_source_label(self.dataset)!r}: {self.conclusion}>"

    def _repr_html_(self) -> str:
        return report.render_fragment(sections.build_sections(self, "utilities", "groups"))

    def write_report(self, directory: str | Path) -> list[Path]:
        """Write report.html, the tables as CSV and the figures as SVG. Return the paths."""
        return report.write_report(sections.build_sections(self), Path(directory))

    @cached_property
    def fit(self) -> Fit:
        return Fit.from_sample(self.sample)

    @cached_property
    def rating_fit(self) -> Fit | None:
        """The fit to the ratings, if `fit` is to orders."""
        return Fit.from_sample(self._samples[1]) if len(self._samples) > 1 else None

    @property
    def conclusion(self) -> str:
        return sections.describe_winner(self)

    @property
    def notes(self) -> list[str]:
        return [*self._source_notes, *self.fit.list_notes()]

    @property
    def _source_notes(self) -> list[str]:
        return [get_simulation_note(self.dataset)] * self.dataset.simulated

    @cached_property
    def utilities(self) -> pd.DataFrame:
        return self._label_table(self.fit.build_item_table(), self.notes)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        tests, names = self.fit.pair_tests, pd.Index(self.sample.names)
        columns = {
            "item_a": self._get_item_ids(self.sample)[tests.first],
            "item_b": self._get_item_ids(self.sample)[tests.second],
            "name_a": names[tests.first],
            "name_b": names[tests.second],
            "difference": tests.differences,
            "se": tests.standard_errors,
            "probability": self.fit.compute_win_probability(tests.differences),
            "p_adjusted": tests.p_adjusted,
        }
        return self._label_table(pd.DataFrame(columns), self.notes)

    @cached_property
    def agreement(self) -> pd.DataFrame:
        test, ranks = self.fit.rank_test, self.sample.ranks
        is_complete = test.name == "friedman"
        values = {
            "kendall_w": test.statistic / max(ranks.row_count * test.df, 1)
            if is_complete
            else None,
            test.name: test.statistic,
            "mean_rho": compute_mean_rho(ranks),
            "rho_with_average": compute_rho_with_average(ranks),
        }
        table = pd.DataFrame({"statistic": list(values), "value": list(values.values())})
        table = table.dropna(ignore_index=True).assign(df=test.df, p=test.p, n=ranks.row_count)
        return self._label_table(table, self.notes)

    @cached_property
    def groups(self) -> pd.DataFrame:
        columns = ["group", "item", "utility", "se", "low", "high", "n", "difference"]
        columns += ["difference_se", "p_adjusted", "overall_p", "group_size"]
        if self.attribute is None:
            note = Message(t"Name an attribute with {Parameter('by')} to compare groups.")
            return self._label_table(pd.DataFrame(columns=columns), [note])
        codes, table = self.group_codes, self._hide_small_cells(self.group_comparison.table)
        table = table.sort_values(["group", "utility"], ascending=[True, False], ignore_index=True)
        table = table.assign(
            overall_p=self.group_comparison.p,
            group_size=np.bincount(codes[codes >= 0])[table["group"]],
            group=pd.Index(self.group_labels)[table["group"]],
        )
        return self._label_table(table[columns], [*self.notes, *self.group_notes])

    @cached_property
    def group_comparison(self) -> GroupComparison:
        codes = self.group_codes
        likelihood = self.sample.create_likelihood().select_respondents(np.flatnonzero(codes >= 0))
        return compare_groups(likelihood, codes[codes >= 0], self.seed)

    def _assign_groups(self) -> tuple[Ints, list[str], list[str]]:
        """Return each respondent's group (-1 if left out), the groups' labels, and notes."""
        if self.attribute is None:
            return np.zeros(0, dtype=int), [], []
        name, (codes, labels) = self.attribute.name, self._encode_attribute(self.attribute)
        mask = np.bincount(codes + 1)[1:] >= self.min_respondents
        if self.is_public and mask.any():
            others = [a for a in self.dataset.attributes if a is not self.attribute]
            mask = get_public_group_mask(codes, [self._encode_attribute(a)[0] for a in others])
        if not 2 <= mask.sum() <= MAX_GROUP_COUNT:
            raise NantonacError(
                f"A comparison needs 2 to {MAX_GROUP_COUNT} groups of at least "
                f"{self.min_respondents} respondents, and {name!r} has {mask.sum():,}."
            )
        notes = []
        if self.is_public and not mask.all():
            notes.append("Some groups are left out, because they would reveal too few people.")
        elif not mask.all():
            omitted = format_quoted_list([labels[code] for code in np.flatnonzero(~mask)])
            notes.append(f"Groups of one respondent are left out: {omitted}.")
        if (codes < 0).any():
            notes.append(f"Respondents without a value for {name!r} are left out of the groups.")
        new_codes = np.append(np.where(mask, mask.cumsum() - 1, -1), -1)
        return new_codes[codes], [labels[code] for code in np.flatnonzero(mask)], notes

    @cached_property
    def segmentation(self) -> Segments:
        return find_segments(self.sample.create_order_likelihood(), self.seed)

    @property
    def can_show_segments(self) -> bool:
        if not self.is_public:
            return True
        if not self.dataset.allows_clusters:
            return False
        labels = self.segmentation.memberships.argmax(axis=1)
        groupings = [self._encode_attribute(attribute)[0] for attribute in self.dataset.attributes]
        mask = get_public_group_mask(labels, groupings)
        return len(self.segmentation.shares) in (1, mask.sum())

    @cached_property
    def segments(self) -> pd.DataFrame:
        result, ranks, frames = self.segmentation, self.sample.ranks, []
        labels, item_count = result.memberships.argmax(axis=1), len(self.sample.items)
        utilities = result.utilities if len(result.shares) > 1 else [self.fit.estimate.utilities]
        for index, share in enumerate(result.shares):
            columns = {
                "segment": index + 1,
                "share": share,
                "item": np.arange(item_count),
                "utility": utilities[index],
                "n": np.bincount(ranks.item[labels[ranks.row] == index], minlength=item_count),
                "stability": result.stability[index],
                "separation": result.separation,
                "verdict": result.verdict,
            }
            frames.append(pd.DataFrame(columns).sort_values("utility", ascending=False))
        table = self._hide_small_cells(pd.concat(frames, ignore_index=True))
        return self._label_table(table, [*self.notes, sections.describe_segments(result)])

    @cached_property
    def memberships(self) -> pd.DataFrame:
        probabilities = self.segmentation.memberships
        ids = convert_ids(self.dataset.respondents, self.dataset.respondent_dtype)
        columns = {
            "respondent": ids[self.sample.respondents],
            "segment": probabilities.argmax(axis=1) + 1,
            "probability": probabilities.max(axis=1),
        }
        return self._label_table(pd.DataFrame(columns), self.segments.attrs["notes"])

    @cached_property
    def ratings(self) -> pd.DataFrame:
        fit = self.rating_fit or self.fit
        notes = [*self._source_notes, *fit.list_notes()]
        table = self._label_table(fit.build_item_table(), notes, fit.sample)
        rank_columns = ["rank", "rank_low", "rank_high"]
        table = table.rename(
            columns={"utility": "effect"} | {c: f"rating_{c}" for c in rank_columns}
        )
        merged = table.merge(self.utilities[["item", "utility", *rank_columns]], how="left")
        merged["source"] = merged.pop("source")
        return attach_notes(merged, notes) if self.rating_fit else self._clear_table(merged)

    @cached_property
    def orders_ratings(self) -> pd.DataFrame:
        rows = []
        shared = self.ratings[["utility", "effect"]].dropna().round(6)
        if shared.nunique().min() > 1:
            rho = shared.rank().corr().to_numpy()[0, 1]
            rows.append(("rho_between_scales", rho, np.nan, np.nan, len(shared)))
        count, n = count_contradicting_users(self.dataset.preferences)
        if n >= self.min_respondents:
            rows.append(("contradiction_rate", count / n, *compute_wilson_interval(count, n), n))
        table = pd.DataFrame(rows, columns=["statistic", "value", "low", "high", "n"])
        table = self._label_table(table, self._source_notes)
        return table if self.rating_fit else self._clear_table(table)

    def _hide_small_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """For visitors, drop a group's item if few of the group, or of the others, compared it."""
        if not self.is_public:
            return table
        other_counts = self.fit.estimate.respondent_counts[table["item"]] - table["n"]
        is_revealing = other_counts.between(1, self.min_respondents - 1)
        mask: pd.Series[bool] = (table["n"] >= self.min_respondents) & ~is_revealing
        return table[mask].reset_index(drop=True)

    def _clear_table(self, table: pd.DataFrame) -> pd.DataFrame:
        note = "The selected questions do not have both orders and ratings."
        return attach_notes(table.head(0), [note])

    def _encode_attribute(self, attribute: Attribute) -> tuple[Ints, list[str]]:
        return encode_groups([attribute.values[index] for index in self.sample.respondents])

    def _get_item_ids(self, sample: Sample) -> pd.Index:
        ids = [self.dataset.items[item].id for item in sample.items]
        return convert_ids(ids, self.dataset.item_dtype)

    def _label_table(
        self, table: pd.DataFrame, notes: list[str], sample: Sample | None = None
    ) -> pd.DataFrame:
        """Replace the indices in an `item` column by ids and names, and add the source."""
        table, sample = table.assign(source=get_source_label(self.dataset)), sample or self.sample
        if "item" in table:
            indices = table["item"].to_numpy(dtype=int)
            table["item"] = self._get_item_ids(sample)[indices]
            table.insert(list(table).index("item") + 1, "name", pd.Index(sample.names)[indices])
        return attach_notes(table, notes)
