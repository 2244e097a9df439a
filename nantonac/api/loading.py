"""Resolve a source (a path, a frame, a stored name or a study) to a data set."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from nantonac.core.dataset import SOURCE_PREFIX, Dataset
from nantonac.core.disk_cache import SourceVersion
from nantonac.core.errors import DataWarning, NantonacError
from nantonac.core.long_frame import FRAME_METADATA_KEY
from nantonac.datasets import store
from nantonac.datasets.caching import allow_caching, read_path_cached
from nantonac.datasets.downloads import DOWNLOADS
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.reading import Reading
from nantonac.datasets.sources import (
    ORIGIN_NOTES,
    get_default_source_name,
    get_file_version,
    list_source_names,
)
from nantonac.datasets.sushi.panel import PANEL_NAME, get_simulated_panel
from nantonac.datasets.tabular.schema import TableSchema
from nantonac.runtime.cache import LIBRARY_CACHES, is_never_stale
lazy from nantonac.datasets.export import add_question_columns
lazy from nantonac.datasets.formats import open_files, read_files
lazy from nantonac.datasets.tabular.detect import Proposal
lazy from nantonac.datasets.tabular.reader import FRAME_SOURCE, propose_schema, read_frame
lazy from nantonac.survey.service import StudyService

Source = Dataset | pd.DataFrame | SourceFiles | Path | str | None


# Fits one data set at the answer limit. A withdrawal does not change a stored copy of a study.
_STORED_DATASETS = LIBRARY_CACHES.create_cache("stored_datasets", 1_000_000_000, is_never_stale)


def load(
    source: Source = None,
    *,
    question: str | Iterable[str] = (),
    reference: str | None = None,
    use_cache: bool = False,
    **reading: Any,
) -> Dataset:
    """Load a data set.

    Args:
        source: A file, directory or zip path, a DataFrame, a `Dataset`, or a stored data set's
            name. "study:CODE" is a study's responses, and "study:CODE:clean" its finished,
            unflagged responses. The default is SUSHI if installed, else the simulated panel.
            No access check is made: pass a visitor's input to `load_for_viewer` instead.
        question: The ids of the questions that methods learn from.
        reference: The id of the question that predictions are scored against.
        use_cache: Keep a parsed file, and the models fitted to it, in the disk cache. A stored
            data set's models are always kept. A study's are never kept.
        **reading: Overrides for how a table is read: see `nantonac.datasets.reading.Reading`.

    Returns:
        An immutable `Dataset`.

    Raises:
        NantonacError: If the source does not exist or cannot be parsed, or a question is unknown.

    Example:
        >>> import nantonac
        >>> len(nantonac.load("simulated").items)
        100
    """
    questions = [question] if isinstance(question, str) else list(question)
    return _resolve(source, Reading(**reading), use_cache).select_questions(questions, reference)


def detect_schema(source: pd.DataFrame | Path | str, **reading: Any) -> TableSchema:
    """Detect a table's schema, which can be edited and passed to `load` as `schema`.

    If the table is ambiguous, this returns a proposal, and a warning names the open question.

    Args:
        source: A file, directory or zip path, or a DataFrame.
        **reading: Overrides for how it is read: see `nantonac.datasets.reading.Reading`.

    Returns:
        A `TableSchema`.

    Raises:
        NantonacError: If the source is not a table, or cannot be opened.

    Example:
        >>> frame = nantonac.load("simulated").to_frame()
        >>> nantonac.detect_schema(frame).item_column
        'item'
    """
    proposal = load_proposal(source, Reading(**reading))
    if proposal.ambiguity:
        warnings.warn(str(proposal.ambiguity), DataWarning, stacklevel=2)
    return proposal.schema


def load_proposal(source: pd.DataFrame | Path | str, reading: Reading) -> Proposal:
    if isinstance(source, pd.DataFrame):
        return propose_schema(FRAME_SOURCE, source, reading)
    proposal, _ = open_files(SourceFiles.from_path(Path(source).expanduser()), reading)
    if proposal is None:
        raise NantonacError(f"{source} is in a fixed format, which has no schema.")
    return proposal


def _resolve(source: Source, reading: Reading, use_cache: bool) -> Dataset:
    if isinstance(source, pd.DataFrame):
        return _load_frame(source, reading)
    if isinstance(source, SourceFiles):
        return read_files(source, reading)
    source = get_default_source_name() if source is None else source
    if isinstance(source, str) and source in list_source_names(organiser=True):
        source = get_simulated_panel() if source == PANEL_NAME else _load_stored_dataset(source)
    if isinstance(source, str) and source.startswith(SOURCE_PREFIX):
        source = _load_study(source)
    if isinstance(source, Dataset):
        return _apply_missing_option(source, reading)
    path = Path(source).expanduser()
    if str(source) and path.exists():
        if use_cache:
            return read_path_cached(path, reading)
        return read_files(SourceFiles.from_path(path), reading)
    if source in DOWNLOADS:
        raise NantonacError(
            f"{source} is not installed. Get it with `nantonac data fetch {source}`."
        )
    names = ", ".join(list_source_names(organiser=True))
    raise NantonacError(f"{str(source)!r} is neither a file nor a data set's name ({names}).")


def _load_frame(frame: pd.DataFrame, reading: Reading) -> Dataset:
    """Read `frame`, with the metadata that `Dataset.to_frame` left in its `attrs`."""
    metadata = frame.attrs.get(FRAME_METADATA_KEY)
    if metadata and list(frame.columns).count("question") == 1:
        frame = add_question_columns(frame)
    dataset = read_frame(frame, reading)
    return replace(dataset, simulated=True) if metadata and metadata["simulated"] else dataset


def _apply_missing_option(dataset: Dataset, reading: Reading) -> Dataset:
    """Once a file has been read, only what a missing item means can still change."""
    if replace(reading, missing=None) != Reading():
        raise NantonacError(
            f"{dataset.source} has been read already, so give those options with its file instead."
        )
    if reading.missing is None:
        return dataset
    questions = tuple(replace(question, missing=reading.missing) for question in dataset.questions)
    return _add_origin_note(replace(dataset, questions=questions, notes=()))


def _add_origin_note(dataset: Dataset) -> Dataset:
    note = ORIGIN_NOTES.get(dataset.origin)
    return replace(dataset, notes=(*dataset.notes, note)) if note else dataset


@cache
def _get_study_service() -> StudyService:
    """Shared between calls, so that `load` rereads only changed rows and detects withdrawals."""
    return StudyService(LIBRARY_CACHES)


def _load_study(source: str) -> Dataset:
    return _add_origin_note(_get_study_service().load_study_dataset(source))


def _load_stored_dataset(name: str) -> Dataset:
    path = store.list_stored_files()[name]

    def read_dataset() -> Dataset:
        source = SourceVersion.from_path(path)  # First, because the file may be replaced.
        return allow_caching(_add_origin_note(store.read_dataset(path)), source)

    return _STORED_DATASETS.get_or_compute((path, get_file_version(path)), read_dataset)
