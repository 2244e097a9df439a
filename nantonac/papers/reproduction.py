"""Reproduce a paper: run its experiments, and write or read the resulting tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from nantonac.api.loading import Source, load
from nantonac.core.atomic_files import write_text_files
from nantonac.core.dataset import Dataset
from nantonac.core.display import render_summary_html
from nantonac.core.errors import InvalidParameterError, NantonacError, validate_seed
from nantonac.core.messages import Parameter
from nantonac.datasets.downloads import MOVIELENS, SUSHI, Download
from nantonac.datasets.labels import get_evidence_warning, get_source_label
from nantonac.datasets.published import PAPERS_DIRECTORY, read_published_table
from nantonac.datasets.sources import list_source_names
from nantonac.datasets.writers import to_csv
from nantonac.evaluation.experiment import StepProgressCallback
from nantonac.papers import kamishima_experiment, kamishima_report, zhang_experiment, zhang_report
from nantonac.papers.report import Report, Section, Tables, render_report_html

REPORT_FILENAME = "report.html"
_DECIMALS = 6
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Paper:
    id: str
    title: str
    citation: str
    data: Download
    run_experiments: Callable[[Dataset, int, StepProgressCallback | None, int, str | None], Tables]
    build_headline: Callable[[Tables], str]
    explain_differences: Callable[[Tables], str]
    build_sections: Callable[[Tables], list[Section]]

    def matches_dataset(self, dataset: Dataset) -> bool:
        ratings, expected = dataset.preferences.ratings.value, self.data.rating_counts
        if dataset.simulated or len(ratings) != sum(expected):
            return False
        return tuple(np.unique(ratings, return_counts=True)[1]) == expected


PAPERS = {
    paper.id: paper
    for paper in [
        Paper(
            kamishima_experiment.ID,
            "Nantonac Collaborative Filtering: Recommendation Based on Order Responses",
            "Toshihiro Kamishima, KDD 2003",
            SUSHI,
            kamishima_experiment.run_experiments,
            kamishima_report.build_headline,
            kamishima_report.explain_differences,
            kamishima_report.build_sections,
        ),
        Paper(
            zhang_experiment.ID,
            "Improving Memory-based Collaborative Filtering Using a Factor-based Approach",
            "Zhenxue Zhang, Dongsong Zhang and Zhiling Guo, AAAI 2007 workshop",
            MOVIELENS,
            zhang_experiment.run_experiments,
            zhang_report.build_headline,
            zhang_report.explain_differences,
            zhang_report.build_sections,
        ),
    ]
}


@dataclass(frozen=True, eq=False)
class Reproduction:
    paper: Paper
    tables: Tables
    source: str
    seed: int
    warning: str = ""  # Set if the data is not the paper's, so the results are not comparable.

    def _repr_html_(self) -> str:
        sizes = [(name, len(table)) for name, table in self.tables.items()]
        note = self.warning or f"{self.report.headline} {self.report.summary}"
        title = f"{self.paper.title}, on {self.source}"
        return render_summary_html(title, pd.DataFrame(sizes, columns=["table", "rows"]), [note])

    @property
    def command(self) -> str:
        data = "SOURCE" if self.warning else self.paper.data.name
        return f"nantonac reproduce {self.paper.id} --data {data} --seed {self.seed} --out DIR"

    @cached_property
    def report(self) -> Report:
        paper = self.paper
        return Report(
            title=paper.title,
            citation=paper.citation,
            source=self.source,
            command=self.command,
            warning=self.warning,
            headline=paper.build_headline(self.tables),
            explanation=paper.explain_differences(self.tables),
            sections=paper.build_sections(self.tables),
        )

    def find_changed_tables(self, other: Reproduction) -> list[str]:
        """Return the names of the tables that differ by more than floating-point tolerance."""
        names = sorted(self.tables.keys() | other.tables.keys())
        return [
            name for name in names if not _is_close(self.tables.get(name), other.tables.get(name))
        ]

    def write_files(self, output_directory: Path | str) -> list[Path]:
        """Write the report, and each table as CSV with source, seed and command columns."""
        output_directory = Path(output_directory)
        texts = {REPORT_FILENAME: render_report_html(self.report)}
        for name, table in self.tables.items():
            annotated = table.assign(source=self.source, seed=self.seed, command=self.command)
            texts[f"{name}.csv"] = to_csv(annotated)
        return write_text_files(output_directory, texts)


def find_paper(paper_id: str) -> Paper:
    if paper := PAPERS.get(paper_id.strip().lower()):
        return paper
    raise NantonacError(f"Unknown paper {paper_id!r}. Choose {' or '.join(PAPERS)}.")


def load_paper_data(paper: Paper, data: Source = None) -> Dataset:
    """Load `data`, or by default the paper's data set. The simulated panel is no fallback."""
    if data is None and paper.data.name not in list_source_names():
        raise NantonacError(
            t"{paper.id} requires {paper.data.title}, which is not installed. Run "
            t"`nantonac data fetch {paper.data.name}`, or give a copy with {Parameter('data')}."
        )
    return load(paper.data.name if data is None else data)


def reproduce(
    paper_id: str,
    data: Source = None,
    *,
    seed: int = 0,
    progress: StepProgressCallback | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Reproduction:
    """Run a paper's experiments. On data other than the paper's, all verdicts are empty.

    Args:
        paper_id: "kamishima2003" or "zhang2007".
        data: Any source that `nantonac.load` accepts. The default is the paper's data set.
        seed, progress, workers, cluster: As for `nantonac.evaluate`.

    Returns:
        An object with `tables`, a dict of frames by name, and `write_files(output_directory)`,
        which writes them and the HTML report.

    Raises:
        NantonacError: An argument is invalid, or the paper's data set is not installed.
    """
    paper = find_paper(paper_id)
    validate_seed(seed)
    if workers is not None and workers < 1:
        raise InvalidParameterError("workers", workers, "at least 1")
    dataset = load_paper_data(paper, data)
    tables = paper.run_experiments(dataset, seed, progress, workers or joblib.cpu_count(), cluster)
    tables = {name: table.round(_DECIMALS) for name, table in tables.items()}
    if not (warning := get_data_warning(paper, dataset)):
        return Reproduction(paper, tables, paper.data.title, seed)
    for table in tables.values():
        table[table.filter(like="verdict").columns] = ""
    return Reproduction(paper, tables, get_source_label(dataset), seed, warning)


def get_data_warning(paper: Paper, dataset: Dataset) -> str:
    if paper.matches_dataset(dataset):
        return ""
    warning = (
        f"This is not a reproduction: {get_source_label(dataset)} is not the paper's data "
        f"({paper.data.title}), so its figures say nothing about the paper's."
    )
    return f"{warning} {get_evidence_warning(dataset)}".strip() if paper.data is SUSHI else warning


@cache
def load_shipped_reproduction(paper_id: str) -> Reproduction:
    """Read the stored output of `reproduce` on the paper's data, which needs no download."""
    paper = find_paper(paper_id)
    paths = sorted((PAPERS_DIRECTORY / paper.id).glob("*.csv"))
    stored = {path.stem: pd.read_csv(path) for path in paths if "published-" not in path.name}
    first_row = next(iter(stored.values())).iloc[0]
    tables = {
        name: table.drop(columns=["source", "seed", "command"]).fillna(
            dict.fromkeys(table.filter(regex="verdict|claim"), "")
        )
        for name, table in stored.items()
    }
    return Reproduction(paper, tables, str(first_row["source"]), int(first_row["seed"]))


def read_published_table1() -> pd.DataFrame:
    """Return Kamishima's Table 1 (1,025 respondents, 10 items): method, mean and sd of ρ."""
    return read_published_table(kamishima_experiment.ID, "table1")


def _is_close(first: pd.DataFrame | None, second: pd.DataFrame | None) -> bool:
    if first is None or second is None or first.shape != second.shape:
        return False
    numeric = list(first.select_dtypes("number"))
    return (
        list(first) == list(second)
        and np.allclose(first[numeric], second[numeric], _TOLERANCE, _TOLERANCE, equal_nan=True)
        and np.array_equal(first.drop(columns=numeric), second.drop(columns=numeric))
    )
