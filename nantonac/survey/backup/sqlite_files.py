"""Open, copy and check SQLite files without the migration and WAL switch of `Database`."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

from nantonac.core.errors import NantonacError
from nantonac.survey.storage import engines

_WAL_FORMAT = b"\x02\x02"  # Header bytes 18 and 19.


def append_suffix(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


@contextmanager
def connect_to_file(path: Path, mode: Literal["ro", "rw"]) -> Iterator[sa.Connection]:
    """Yield an autocommit connection to an existing file. Closing it leaves the WAL unchanged."""

    def open_connection() -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?mode={mode}"
        connection = sqlite3.connect(
            uri, uri=True, timeout=engines.LOCK_TIMEOUT_SECONDS, isolation_level=None
        )
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        return connection

    engine = sa.create_engine(
        "sqlite://", creator=open_connection, poolclass=sa.NullPool, hide_parameters=True
    )
    with engine.connect() as connection:
        yield connection


def copy_with_wal(path: Path, output_directory: Path) -> Path:
    """Copy a database that nothing is writing to, with the transactions still in its WAL."""
    path, copy_path = path.resolve(), output_directory / "copy.sqlite"
    with path.open("rb") as file:
        log_suffix = "-wal" if file.read(20)[18:] == _WAL_FORMAT else "-journal"

    def stat_files() -> dict[str, tuple[int, int]]:
        paths = {suffix: append_suffix(path, suffix) for suffix in ("", log_suffix)}
        statuses = {suffix: file.stat() for suffix, file in paths.items() if file.exists()}
        return {suffix: (stat.st_size, stat.st_mtime_ns) for suffix, stat in statuses.items()}

    initial_statuses = stat_files()
    for suffix in initial_statuses:
        shutil.copyfile(append_suffix(path, suffix), append_suffix(copy_path, suffix))
    if stat_files() != initial_statuses:
        raise NantonacError(f"{path} changed while it was being read. Try again.")
    return copy_path


def get_error_code(error: sa.exc.DBAPIError) -> int:
    """Return SQLite's primary result code, or 0 if `error` has none."""
    return int(getattr(error.orig, "sqlite_errorcode", 0)) & 0xFF


def is_corrupt(path: Path) -> bool:
    """Check every page. A file that is locked, missing or unreadable is not corrupt."""
    with suppress(OSError):
        # SQLite would treat this as a new database and delete the WAL.
        if not path.stat().st_size and append_suffix(path, "-wal").stat().st_size:
            return True
    try:
        with connect_to_file(path, "ro") as connection:
            return bool(connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok")
    except sa.exc.DBAPIError as error:
        return get_error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    except UnicodeDecodeError:  # SQLite's error message quotes the corrupt schema text.
        return True
