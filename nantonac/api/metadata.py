"""What a `Recommender` keeps of its data set."""

from dataclasses import dataclass

from nantonac.core.catalogue import Catalogue
from nantonac.core.dataset import Dataset
from nantonac.core.preferences import Preferences
from nantonac.core.query import build_query
from nantonac.datasets.labels import get_simulation_note, get_source_label
from nantonac.methods.selection import CandidatePool


@dataclass(frozen=True)
class DatasetMetadata:
    """It contains no answers or respondent ids. Its fields are part of the model file format."""

    empty_query: Preferences  # Has the catalogue and the rating scale.
    pool: CandidatePool
    source_label: str
    notes: tuple[str, ...]
    item_dtype: str = "str"

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> DatasetMetadata:
        return cls(
            build_query(dataset.preferences),
            CandidatePool.from_dataset(dataset),
            get_source_label(dataset),
            (get_simulation_note(dataset),) if dataset.simulated else (),
            dataset.item_dtype,
        )

    @property
    def items(self) -> Catalogue:
        return self.empty_query.items
