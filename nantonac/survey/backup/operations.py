"""Back up and restore the configured study database."""

from dataclasses import dataclass
from pathlib import Path

from nantonac.core.errors import NantonacError
from nantonac.survey.backup import archive
from nantonac.survey.backup.merge import MergedStudy
from nantonac.survey.backup.recovery import replace_corrupt_store
from nantonac.survey.backup.sqlite_files import is_corrupt
from nantonac.survey.service import StudyService
from nantonac.survey.storage.engines import get_sqlite_path
from nantonac.survey.storage.location import get_database_location, store_exists


@dataclass(frozen=True)
class RestoreReport:
    studies: list[MergedStudy]
    damaged_path: Path | None = None  # The new name of a corrupt store that was replaced.
    has_withdrawal_history: bool = True  # False if a corrupt store's markers were unreadable.


def create_backup(path: Path) -> None:
    if not store_exists():
        raise NantonacError(archive.NO_STUDIES_MESSAGE)
    archive.write_backup(archive.ReadOnlyDatabase(get_database_location(), path.parent), path)


def restore_backup(studies: StudyService, path: Path) -> RestoreReport:
    store_path = get_sqlite_path(get_database_location())
    if store_path and is_corrupt(store_path):
        studies.close()
        return RestoreReport(*replace_corrupt_store(store_path, path))
    return RestoreReport(archive.merge_backup(studies.store.database, path))
