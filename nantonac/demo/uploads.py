"""Parse visitors' uploads, within a memory limit for each and a budget for all."""

import gc
import threading
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.memory import estimate_size_bytes
from nantonac.core.sparse_rows import SparseRows
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.formats import preview_files
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.tabular.preview import ColumnRole, TablePreview, convert_roles_to_options
from nantonac.runtime.worker import JobAbortedError

MAX_UPLOAD_BYTES = 250_000_000
MAX_TOTAL_UPLOAD_BYTES = 1_000_000_000


@dataclass(frozen=True)
class ParsedUpload:
    preview: TablePreview | None
    result: Dataset | NantonacError
    size_bytes: int = 0  # An upper bound on the memory that `result` takes in use.
    is_unconfirmed: bool = False  # Detection was unsure of the columns that `result` is read from.


def read_upload(
    name: str, content: bytes, read_options: dict[str, Any], progress: object = None
) -> ParsedUpload:
    """Parse a file, with the proposed column roles if detection is unsure. Runs in a worker."""
    files = SourceFiles.from_bytes(name, content)
    preview, result = preview_files(files, Reading(**read_options))
    is_unconfirmed = False
    if (
        isinstance(result, AmbiguousInputError)
        and result.option in ("columns", "value_column")
        and preview
        and preview.schema.questions
        and "respondent_column" not in read_options
    ):
        options = add_role_options(read_options, preview, preview.roles)
        result, is_unconfirmed = preview_files(files, Reading(**options))[1], True
    if isinstance(result, NantonacError):
        return ParsedUpload(preview, result, is_unconfirmed=is_unconfirmed)
    preferences = result.select_questions(list(result.question_groups)).preferences
    size_bytes = estimate_size_bytes((result, preferences, preferences.answered))
    if size_bytes > MAX_UPLOAD_BYTES:
        raise NantonacError(
            f"{name} takes {size_bytes // 10**6:,} MB once it is read, and the limit for an upload "
            f"is {MAX_UPLOAD_BYTES // 10**6} MB. Use a part of it, or `nantonac data add`."
        )
    return ParsedUpload(preview, result, size_bytes, is_unconfirmed)


def add_role_options(
    read_options: dict[str, Any], preview: TablePreview, roles: dict[str, ColumnRole]
) -> dict[str, Any]:
    """Return `read_options` with `roles`, which apply to the sheet and orientation of `preview`."""
    table_options = {"sheet": preview.schema.sheet, "items_in": preview.schema.items_in}
    return table_options | read_options | convert_roles_to_options(roles)


class UploadBudget:
    """The memory that parsed uploads may take in total."""

    def __init__(self) -> None:
        # Keyed by the first question's answers, which `select_questions` shares between copies.
        self._sizes: WeakKeyDictionary[SparseRows, int] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def admit_dataset(self, dataset: Dataset, size_bytes: int) -> Dataset:
        """Count `dataset` against the budget until it is garbage collected."""
        with self._lock:
            if size_bytes + sum(self._sizes.values()) > MAX_TOTAL_UPLOAD_BYTES:
                gc.collect()  # A closed session is a reference cycle.
            if size_bytes + sum(self._sizes.values()) > MAX_TOTAL_UPLOAD_BYTES:
                raise JobAbortedError("This server has no room for another upload now. Try later.")
            self._sizes[dataset.questions[0].answers] = size_bytes
        return dataset
