"""Decide which data sets the disk cache may hold, and keep parsed files in it."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nantonac.core.dataset import Dataset
from nantonac.core.disk_cache import SourceVersion, read_entry, write_entry
from nantonac.datasets import store
from nantonac.datasets.reading import Reading
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
lazy from nantonac.datasets.files import SourceFiles
lazy from nantonac.datasets.formats import read_files

_EXPORTED_RESPONDENT_ID = re.compile(r"r[1-9]\d*")
_EXPORTED_QUESTION_ID = re.compile(r".+ rank \(1 is best\)")  # In a wide table.


def allow_caching(dataset: Dataset, source: SourceVersion | None) -> Dataset:
    """Let the disk cache hold what derives from `dataset`, unless that may be a study's data."""
    is_private = (
        dataset.is_from_study or dataset.is_study_export or _resembles_study_export(dataset)
    )
    return dataset if is_private else replace(dataset, source_version=source)


def read_path_cached(path: Path, reading: Reading) -> Dataset:
    """Parse `path`, unless the disk cache has this version of it, parsed with these options."""
    source, schema = SourceVersion.from_path(path), reading.schema
    if isinstance(schema, Path | str):
        source = source if (schema_source := SourceVersion.from_path(Path(schema))) else None
        key: object = (path.name, reading, schema_source)
    else:
        key = (path.name, reading)
    if source and (content := read_entry(source, key)):
        name, _, arrays = content.partition(b"\0")
        dataset = store.read_dataset(path, io.BytesIO(arrays))
        return replace(dataset, source=os.fsdecode(name), source_version=source)
    dataset = allow_caching(read_files(SourceFiles.from_path(path), reading), source)
    if dataset.source_version:
        store.write_dataset(dataset, file := io.BytesIO())
        content = os.fsencode(dataset.source) + b"\0" + file.getvalue()
        write_entry(dataset.source_version, key, content)
    return dataset


def _resembles_study_export(dataset: Dataset) -> bool:
    """Test the structure of a converted export, or of one without headings. Errs towards True."""
    questions, items = dataset.questions, dataset.items
    if any(map(_EXPORTED_QUESTION_ID.fullmatch, (question.id for question in questions))):
        return True
    if all(map(_EXPORTED_RESPONDENT_ID.fullmatch, dataset.respondents)):
        return True
    if dataset.attributes or not _is_numbered(dataset.respondents):
        return False
    is_preflib = len(questions) == 1 and _is_numbered([item.id for item in items])
    # Unlike the real SUSHI data, an export in its layout has no attributes.
    is_sushi_layout = items is get_sushi_catalogue() and not dataset.simulated
    return is_sushi_layout or (is_preflib and not items[0].categories)


def _is_numbered(ids: Sequence[str]) -> bool:
    return all(value == str(number) for number, value in enumerate(ids, start=1))
