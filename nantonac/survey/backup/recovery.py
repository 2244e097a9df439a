"""Replace a corrupt SQLite store with a backup, keeping the corrupt files."""

import secrets
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
lazy import fcntl

import sqlalchemy as sa

from nantonac.core.atomic_files import create_temporary_directory
from nantonac.core.errors import NantonacError
from nantonac.survey.backup import archive
from nantonac.survey.backup.merge import MergedStudy
from nantonac.survey.backup.sqlite_files import append_suffix, connect_to_file, copy_with_wal
from nantonac.survey.storage import history, migrations
from nantonac.survey.storage.database import Database
from nantonac.survey.storage.history import Counters, Marker


def replace_corrupt_store(
    store_path: Path, backup_path: Path
) -> tuple[list[MergedStudy], Path, bool]:
    """Build a new store from `backup_path`, and only then rename the files at `store_path`.

    Returns:
        The restored studies, the corrupt file's new path, and whether its withdrawals and
        counters were readable and so were applied.
    """
    damaged_suffix = f".damaged-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    damaged_path = append_suffix(store_path, damaged_suffix)
    try:
        _require_unused(store_path)
        with create_temporary_directory(store_path.parent) as directory:
            counters, markers = _salvage_history(copy_with_wal(store_path, directory))
            new_path = directory / "new.sqlite"
            with closing(Database(new_path)) as database:
                with database.begin_write() as connection:
                    for lineage, study_counters in counters.items():
                        history.record_deleted_study(connection, lineage, study_counters)
                        study_markers = (markers or {}).get(lineage, ())
                        history.insert_markers(connection, lineage, study_markers)
                merged = archive.merge_backup(database, backup_path)
                with database.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            _require_unused(store_path)
            # The main file last, so that a new store never opens with the old WAL.
            for suffix in ("-wal", "-shm", "-journal", ""):
                with suppress(FileNotFoundError):
                    append_suffix(store_path, suffix).rename(append_suffix(damaged_path, suffix))
            new_path.rename(store_path)
    except (OSError, sa.exc.OperationalError) as error:
        cause = getattr(error, "orig", None) or getattr(error, "strerror", error)
        raise NantonacError(f"Could not replace the damaged {store_path}: {cause}.") from error
    return merged, damaged_path, markers is not None


def _require_unused(store_path: Path) -> None:
    """A process that has the file open would keep saving answers to it after the rename.

    Every WAL connection holds a shared POSIX lock. This tests it directly, because SQLite reports
    a corrupt header before a lock conflict. On Windows, renaming an open file fails.
    """
    if sys.platform != "win32":
        with store_path.open("r+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError) as error:
                raise NantonacError(
                    f"{store_path} is damaged, and another process has it open. "
                    "Stop the server, then restore again. Nothing was changed."
                ) from error


def _salvage_history(copy_path: Path) -> tuple[dict[str, Counters], dict[str, set[Marker]] | None]:
    """Return the counters that are readable, and the markers, or None if they are unreadable."""
    counters: dict[str, Counters] = {}
    with (
        suppress(sa.exc.DBAPIError, NantonacError, ValueError, TypeError),
        connect_to_file(copy_path, "rw") as connection,
    ):
        if migrations.read_schema_version(connection) is not None:
            migrations.upgrade_schema(connection)
            counters = history.read_counters(connection)
            return counters, history.read_markers(connection)
    return counters, None
