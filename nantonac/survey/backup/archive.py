"""Write and read backups, which are SQLite files for both SQLite and PostgreSQL stores."""

import hashlib
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from nantonac.core.atomic_files import create_temporary_directory, write_atomically
from nantonac.core.errors import NantonacError
from nantonac.survey.backup.merge import MergedStudy, merge_studies
from nantonac.survey.backup.sqlite_files import (
    connect_to_file,
    copy_with_wal,
    get_error_code,
    is_corrupt,
)
from nantonac.survey.storage import history, migrations, schema
from nantonac.survey.storage.database import BEGIN_SNAPSHOT, Database, translate_errors
from nantonac.survey.storage.engines import create_engine, get_sqlite_path

NO_STUDIES_MESSAGE = "There are no studies to back up. Check NANTONAC_HOME."

_BATCH_ROWS = 5_000


@dataclass(frozen=True)
class ReadOnlyDatabase:
    """A store of any schema version, opened without creating, migrating or writing to it."""

    location: str | Path
    scratch_directory: Path  # Holds a temporary copy if SQLite cannot read the file in place.

    @contextmanager
    def begin_read(self) -> Iterator[sa.Connection]:
        with translate_errors(), ExitStack() as stack:
            if path := get_sqlite_path(self.location):
                try:
                    connection = stack.enter_context(_begin_snapshot(path))
                except sa.exc.OperationalError as error:
                    if get_error_code(error) == sqlite3.SQLITE_BUSY:
                        raise
                    # Reading needs a -shm file, which a read-only or full directory cannot take.
                    temporary_directory = create_temporary_directory(self.scratch_directory)
                    copy_path = copy_with_wal(path, stack.enter_context(temporary_directory))
                    connection = stack.enter_context(_begin_snapshot(copy_path))
            else:
                engine = create_engine(self.location)
                stack.callback(engine.dispose)
                connection = stack.enter_context(engine.connect())
                connection.exec_driver_sql(f"{BEGIN_SNAPSHOT}; SET TRANSACTION READ ONLY")
            yield connection


def write_backup(database: Database | ReadOnlyDatabase, path: Path) -> None:
    """Atomically write one snapshot to `path`, in the schema version that `database` has."""
    with write_atomically(path, overwrite=False) as file, database.begin_read() as source:
        version = migrations.read_schema_version(source)
        if version is None:
            raise NantonacError(NO_STUDIES_MESSAGE)
        try:
            with connect_to_file(Path(file.name), "rw") as target:
                target.exec_driver_sql("PRAGMA journal_mode=MEMORY")
                target.exec_driver_sql("BEGIN")
                migrations.upgrade_schema(target, version)
                _copy_studies(source, target)
                target.commit()
        except sa.exc.OperationalError as error:
            raise NantonacError(f"Could not write {path}: {error.orig}.") from error


def merge_backup(database: Database, path: Path) -> list[MergedStudy]:
    """Merge the backup at `path` into `database`, completely or not at all."""
    with ExitStack() as stack:
        try:
            # A copy, since an older schema is upgraded.
            copy_path = copy_with_wal(path, stack.enter_context(create_temporary_directory()))
        except OSError as error:
            raise _create_copy_error(path, error.strerror or error) from error
        if is_corrupt(copy_path) or not _upgrade_and_validate(copy_path, path):
            raise NantonacError(
                f"The backup {path} is damaged, or is not a file that `nantonac study backup` "
                "wrote. Nothing was changed. Use another backup."
            )
        source = stack.enter_context(connect_to_file(copy_path, "ro"))
        if not history.read_counters(source):
            raise NantonacError(f"{path} contains no studies. Use another backup.")
        return merge_studies(source, database)


@contextmanager
def _begin_snapshot(path: Path) -> Iterator[sa.Connection]:
    with connect_to_file(path, "ro") as connection:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
        yield connection


def _copy_studies(source: sa.Connection, target: sa.Connection) -> None:
    """Copy only `STUDY_TABLES`: a restore must not reinstate a key or a sign-in."""
    inspector = sa.inspect(target)
    for table in schema.STUDY_TABLES:
        if inspector.has_table(table.name):
            names = [column["name"] for column in inspector.get_columns(table.name)]
            statement = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(names))})"
            query = sa.select(*(table.c[name] for name in names))
            with closing(_stream_rows(source, query)) as batches:
                for batch in batches:
                    target.exec_driver_sql(statement, [tuple(row) for row in batch])


def _stream_rows(source: sa.Connection, query: sa.Select[Any]) -> Generator[Sequence[sa.Row[Any]]]:
    """Yield batches. Errors are translated here, to distinguish them from the target's."""
    with (
        translate_errors(),
        source.execute(query.execution_options(yield_per=_BATCH_ROWS)) as result,
    ):
        yield from result.partitions()


def _upgrade_and_validate(copy_path: Path, backup_path: Path) -> bool:
    """Upgrade the copy, and return whether its rows are valid, which page checks cannot show."""
    try:
        with connect_to_file(copy_path, "rw") as connection:
            if migrations.read_schema_version(connection) is None:
                return False
            migrations.upgrade_schema(connection)
            connection.commit()
            return _has_valid_rows(connection)
    except NantonacError as error:
        raise NantonacError(f"Could not restore {backup_path}. {error}") from error
    except sa.exc.DBAPIError as error:
        if get_error_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise _create_copy_error(backup_path, error.orig) from error
        return False


def _create_copy_error(path: Path, cause: object) -> NantonacError:
    return NantonacError(f"Could not read {path} into a temporary directory: {cause}.")


def _has_valid_rows(connection: sa.Connection) -> bool:
    for table in schema.STUDY_TABLES:
        for _ in connection.execute(table.select()).partitions(_BATCH_ROWS):
            pass  # Fetching raises on invalid UTF-8.
    for query in (
        "PRAGMA foreign_key_check",
        "SELECT 1 FROM answers WHERE NOT (json_valid(answer) AND json_valid(shown))",
        "SELECT 1 FROM responses WHERE NOT json_valid(plan)",
    ):
        if connection.exec_driver_sql(query).first():
            return False
    digest_query = sa.select(schema.studies.c.digest, schema.definitions.c.definition)
    rows = connection.execute(digest_query.outerjoin_from(schema.studies, schema.definitions))
    return all(hashlib.sha256((text or "").encode()).hexdigest() == digest for digest, text in rows)
