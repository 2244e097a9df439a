"""SQLAlchemy engines with durable commits, owner-only files and short timeouts."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from nantonac.core.errors import NantonacError
from nantonac.survey.storage.location import DATABASE_URL_VARIABLE

LOCK_TIMEOUT_SECONDS = 2.0

_PRAGMAS = ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON")
_LIBPQ_PARAMETERS = {
    "client_encoding": "utf8",
    "connect_timeout": "3",
    # While a reply is awaited, tcp_user_timeout is checked only at a keepalive probe.
    "tcp_user_timeout": "5000",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
}
# How long a client that disconnects during a write keeps its study locked.
_IDLE_TRANSACTION_TIMEOUT_SECONDS = 5


def get_sqlite_path(location: str | Path) -> Path | None:
    """Return the SQLite file that `location` names, or None for any other database."""
    if isinstance(location, Path):
        return location.resolve()
    with suppress(sa.exc.ArgumentError, ValueError):  # `create_engine` reports an invalid URL.
        url = sa.make_url(location)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return Path(str(url.database)).resolve()
    return None


def create_engine(location: str | Path | None) -> sa.Engine:
    """Create an engine for a URL, an SQLite path, or None for an in-memory database."""
    if location is None:
        return _create_sqlite_engine(None)
    if path := get_sqlite_path(location):
        return _create_sqlite_engine(path)
    try:
        url = sa.make_url(str(location))
    except sa.exc.ArgumentError, ValueError:
        url = sa.URL.create("unknown")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise NantonacError(
            f"{DATABASE_URL_VARIABLE} is invalid. "
            "Use the format postgresql://user:password@host/name."
        )
    return _create_postgresql_engine(url)


def _create_sqlite_engine(path: Path | None) -> sa.Engine:
    def open_connection() -> Any:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            # Never open an existing file: closing any descriptor releases SQLite's POSIX locks.
            with suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
        connection = sqlite3.connect(
            path or ":memory:",
            timeout=LOCK_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        for pragma in (*_PRAGMAS, "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        _switch_to_wal(connection)
        return connection

    pool_size, max_overflow = (8, 24) if path else (1, 0)
    pool = sa.QueuePool(open_connection, pool_size, max_overflow, LOCK_TIMEOUT_SECONDS)
    return sa.create_engine("sqlite://", pool=pool, hide_parameters=True)


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """Retry while locked: this pragma ignores the busy timeout, and processes can race for it."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _create_postgresql_engine(url: sa.URL) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={**_LIBPQ_PARAMETERS, **url.query}),
            pool_size=8,
            max_overflow=8,
            pool_timeout=LOCK_TIMEOUT_SECONDS,
            pool_pre_ping=True,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )
    except ImportError as error:
        raise NantonacError(
            "PostgreSQL needs a driver. Install it with `pip install 'psycopg[binary]'`."
        ) from error

    @sa.event.listens_for(engine, "connect")
    def configure_connection(connection: Any, record: object) -> None:
        # Any other encoding would fail only later, on an answer that it cannot represent.
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise NantonacError(
                f"The study database must have the encoding UTF8, got {encoding}. Create one with "
                "`createdb --encoding UTF8 --template template0`."
            )
        connection.execute(f"SET lock_timeout = {int(LOCK_TIMEOUT_SECONDS * 1000)}")
        idle_milliseconds = _IDLE_TRANSACTION_TIMEOUT_SECONDS * 1000
        connection.execute(f"SET idle_in_transaction_session_timeout = {idle_milliseconds}")
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        connection.commit()

    return engine
