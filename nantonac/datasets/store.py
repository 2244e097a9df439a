"""Stored data sets: one atomically written file each, in NANTONAC_HOME/datasets.

Format 1 is a NumPy .npz without pickles. `about` is JSON; `<i>.row`, `<i>.item` and `<i>.value`
are the answers to question i, in any numeric type. In `about`, `origin`, `is_study_export` and
`note_parts` (the notes with their parameter references) are optional.

Format 2 adds respondents' attributes: `attributes` in `about` has each one's name and distinct
values, and `attribute.<i>` has an index into those values per respondent.
"""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import IO, Any

import numpy as np

from nantonac.core.atomic_files import write_atomically
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Attribute, Dataset, Origin, Question
from nantonac.core.disk_cache import prune_cache
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.core.paths import get_data_directory
from nantonac.core.sparse_rows import SparseRows
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue

FORMAT_VERSION = 2
_VALID_NAME = re.compile(r"\w[\w.-]{0,59}")
_STUDY_RESPONDENT_ID = re.compile(r"r\d+")
_ARRAY_DTYPES = frozendict(row=np.intp, item=np.intp, value=float)


class CorruptDatasetError(NantonacError):
    """A stored data set's file is unreadable."""


@dataclass(frozen=True)
class DatasetMetadata:
    respondent_count: int
    item_count: int
    simulated: bool
    origin: Origin


def list_stored_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted((get_data_directory() / "datasets").glob("*.npz"))}


def save_dataset(dataset: Dataset, name: str) -> None:
    if not _VALID_NAME.fullmatch(name):
        raise NantonacError(
            f"Invalid data set name {name!r}. Use up to 60 letters, digits, dots and dashes."
        )
    path = get_data_directory() / "datasets" / f"{name}.npz"
    with write_atomically(path, overwrite=True) as file:
        write_dataset(dataset, file)
    prune_cache()  # It may hold models of the data set that this one replaces.


def write_dataset(dataset: Dataset, file: IO[bytes]) -> None:
    keys = [field.name for field in fields(Question) if field.name != "answers"]
    is_sushi = dataset.items is get_sushi_catalogue()
    # Without notes, a copy is still recognised after an older version has dropped its origin.
    notes = () if dataset.is_from_study else dataset.notes
    about: dict[str, Any] = {
        "format": FORMAT_VERSION,
        # By reference, so that the sushi's texts and pictures follow the installed version.
        "items": "sushi" if is_sushi else list(dataset.items),
        "respondents": dataset.respondents,
        "questions": [{key: getattr(q, key) for key in keys} for q in dataset.questions],
        "simulated": dataset.simulated,
        "notes": notes,
        "note_parts": [Message(note).parts for note in notes],
        "origin": "study-copy" if dataset.origin == "study" else dataset.origin,
        "is_study_export": dataset.is_study_export,
        "attributes": [],
    }
    arrays: dict[str, Any] = {
        f"{index}.{key}": _narrow_dtype(getattr(question.answers, key))
        for index, question in enumerate(dataset.questions)
        for key in _ARRAY_DTYPES
    }
    for index, attribute in enumerate(dataset.attributes):
        codes = {value: code for code, value in enumerate(dict.fromkeys(attribute.values))}
        about["attributes"].append({"name": attribute.name, "values": list(codes)})
        arrays[f"attribute.{index}"] = _narrow_dtype(np.array([codes[v] for v in attribute.values]))
    encoded = np.frombuffer(json.dumps(about, default=asdict).encode(), np.uint8)
    np.savez_compressed(file, about=encoded, **arrays)


def read_metadata(path: Path) -> DatasetMetadata:
    """Read the sizes and origin without decompressing the answers."""
    with _open_npz(path) as (about, _):
        items = get_sushi_catalogue() if about["items"] == "sushi" else about["items"]
        return DatasetMetadata(
            len(about["respondents"]), len(items), about["simulated"], _get_origin(about)
        )


def read_dataset(path: Path, content: IO[bytes] | None = None) -> Dataset:
    """Read `path`. If `content` is passed, it is read instead, and `path` only names it."""
    with _open_npz(path, content) as (about, file):
        respondents, questions = tuple(about["respondents"]), []
        for index, question in enumerate(about["questions"]):
            arrays = [file[f"{index}.{key}"].astype(dtype) for key, dtype in _ARRAY_DTYPES.items()]
            answers = SparseRows(len(respondents), *arrays)
            questions.append(Question(answers=answers, **_restore_tuples(question)))
        attributes = tuple(
            Attribute(
                record["name"],
                tuple(np.array(record["values"], object)[file[f"attribute.{index}"]]),
            )
            for index, record in enumerate(about.get("attributes", ()))
        )
    if about["items"] == "sushi":
        items = get_sushi_catalogue()
    else:
        items = Catalogue(Item(**_restore_tuples(item)) for item in about["items"])
    notes = tuple(map(_restore_note, about.get("note_parts", ()))) or tuple(about["notes"])
    return Dataset(
        items,
        respondents,
        tuple(questions),
        path.stem,
        about["simulated"],
        notes,
        origin=_get_origin(about),
        attributes=attributes,
        is_study_export=about.get("is_study_export", False),
    )


def _restore_note(parts: list[Any]) -> Message:
    return Message(
        *(Parameter(**_restore_tuples(part)) if isinstance(part, dict) else part for part in parts)
    )


def _get_origin(about: dict[str, Any]) -> Origin:
    """The recorded origin or, for a file written without one, the origin that its content implies.

    A study's data set has respondent ids of the form r<number> and no notes. The table readers
    always write notes, and the other readers assign numeric ids.
    """
    origin: Origin | None = about.get("origin")
    if origin is not None:
        return origin
    has_study_ids = all(map(_STUDY_RESPONDENT_ID.fullmatch, about["respondents"]))
    return "presumed-study-copy" if has_study_ids and not about["notes"] else "external"


@contextmanager
def _open_npz(path: Path, content: IO[bytes] | None = None) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with np.load(content or path) as file:
            about = json.loads(file["about"].tobytes())
            if about["format"] > FORMAT_VERSION:
                raise NantonacError(
                    f"{path.stem} was saved by a newer Nantonac. Upgrade to open it."
                )
            yield about, file
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise CorruptDatasetError(
            f"The stored data set {path.stem} is damaged. Add it again, or remove it with "
            f"`nantonac data remove {path.stem}`."
        ) from error


def _narrow_dtype(array: np.ndarray) -> np.ndarray:
    """Cast integer values to the smallest dtype, since compression time is per byte."""
    if not len(array) or array.min() < 0 or array.max() >= 2**32:
        return array
    narrow = array.astype(np.min_scalar_type(int(array.max())))
    # Compare bytes, so that -0.0, and with it the fingerprint, is preserved.
    return narrow if narrow.astype(array.dtype).tobytes() == array.tobytes() else array


def _restore_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in record.items()
    }
