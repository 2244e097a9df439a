"""Storage for the hashes of the organiser's key.

The default is a file, so that the demo needs no database. With NANTONAC_DATABASE_URL it is the
database, which is the only state that processes on different machines share.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from nantonac.core.atomic_files import write_atomically
from nantonac.core.errors import NantonacError
from nantonac.core.paths import get_data_directory
from nantonac.survey.service import StudyService
from nantonac.survey.storage.location import DATABASE_URL_VARIABLE, get_database_location
from nantonac.survey.storage.schema import organiser_keys

type KeyHashes = tuple[str, str]  # SHA-256 of the whole key, and of its prefix.

# The key's prefix acts as a user name. Attempts with the correct prefix are counted separately,
# so that others cannot exhaust the organiser's limit, even from the same address.
_PREFIX_LENGTH = 8
_KEY_VARIABLE, _KEY_FILE_VARIABLE = "NANTONAC_ORGANISER_KEY", "NANTONAC_ORGANISER_KEY_FILE"
_MIN_SECRET_LENGTH, _MIN_DISTINCT_CHARACTERS = 32, 8


class SecretKeyStore:
    """The key that the host supplies. It is then the only valid key, and is stored nowhere."""

    def __init__(self, variable: str) -> None:
        self._variable = variable

    def read_hashes(self) -> dict[str, str]:
        key = os.environ[self._variable]
        if self._variable == _KEY_FILE_VARIABLE:
            try:
                key = Path(key).read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise NantonacError(f"Cannot read {self._variable}: {error.strerror}.") from error
        key = _normalize_key(key)
        if len(key) < _MIN_SECRET_LENGTH or len(set(key)) < _MIN_DISTINCT_CHARACTERS:
            raise NantonacError(
                f"The key in {self._variable} must have at least {_MIN_SECRET_LENGTH} random "
                "letters and digits."
            )
        return dict([hash_key(key)])

    def add_if_empty(self, hashes: KeyHashes) -> bool:
        return not self.read_hashes()

    def replace_hashes(self, hashes: KeyHashes) -> None:
        raise NantonacError(f"The key comes from {self._variable}. Change it there.")


class FileKeyStore:
    def __init__(self) -> None:
        self.path = get_data_directory() / "organiser-key.sha256"
        # Exists if the last server started in this directory stored its key in a database.
        self.database_marker_path = get_data_directory() / "organiser-key.in-database"

    def read_hashes(self) -> dict[str, str]:
        try:
            text = self.path.read_text(encoding="ascii", errors="replace")
        except OSError:
            return {}
        return dict(re.findall(r"\A(\w{64})\s*(\w*)", text))

    def add_if_empty(self, hashes: KeyHashes) -> bool:
        with suppress(OSError):
            self.database_marker_path.unlink()
        if is_empty := not self.read_hashes():
            self.replace_hashes(hashes)
        return is_empty

    def replace_hashes(self, hashes: KeyHashes) -> None:
        if self.database_marker_path.exists():  # The key in the database would stay valid.
            raise NantonacError(
                "Cannot replace the key, because it is stored in the server's database. "
                f"Set {DATABASE_URL_VARIABLE} to that database's URL."
            )
        with write_atomically(self.path, overwrite=True) as file:
            file.write("\n".join(hashes).encode())


class DatabaseKeyStore:
    """Imports a key from any machine's file, making it valid on all, until the first reset."""

    def __init__(self, studies: StudyService) -> None:
        self._database, self._file_store = studies.store.database, FileKeyStore()

    def read_hashes(self) -> dict[str, str]:
        with self._database.begin_read() as connection:
            stored_hashes, pending_hashes = self._select_hashes(connection)
        if pending_hashes:
            with self._database.begin_exclusive_write() as connection:
                stored_hashes, pending_hashes = self._select_hashes(connection)
                for hashes in pending_hashes.items():
                    _insert_hashes(connection, hashes)
        return stored_hashes | pending_hashes

    def add_if_empty(self, hashes: KeyHashes) -> bool:
        with (
            suppress(NantonacError),
            write_atomically(self._file_store.database_marker_path, overwrite=True),
        ):
            pass
        if self.read_hashes():
            return False
        with self._database.begin_exclusive_write() as connection:
            if is_empty := not self._select_hashes(connection)[0]:
                _insert_hashes(connection, hashes)
        return is_empty

    def replace_hashes(self, hashes: KeyHashes) -> None:
        with self._database.begin_exclusive_write() as connection:
            connection.execute(organiser_keys.delete())
            _insert_hashes(connection, hashes, by_reset=True)
        with suppress(OSError):  # Otherwise the old key is valid again without the database.
            self._file_store.path.unlink()

    def _select_hashes(self, connection: sa.Connection) -> tuple[dict[str, str], dict[str, str]]:
        """Return the hashes in the database, and those in the file that are not yet imported."""
        rows = connection.execute(organiser_keys.select()).all()
        stored_hashes = {row.key_hash: row.name_hash for row in rows}
        file_hashes = {} if any(row.by_reset for row in rows) else self._file_store.read_hashes()
        pending_keys = file_hashes.keys() - stored_hashes.keys()
        return stored_hashes, {key_hash: file_hashes[key_hash] for key_hash in pending_keys}


def hash_key(key: str) -> KeyHashes:
    normalized = _normalize_key(key)
    return (
        hashlib.sha256(normalized.encode()).hexdigest(),
        hashlib.sha256(normalized[:_PREFIX_LENGTH].encode()).hexdigest(),
    )


def get_secret_variable() -> str | None:
    """Return the name of the environment variable that supplies the key, if any."""
    return next(filter(os.environ.get, (_KEY_VARIABLE, _KEY_FILE_VARIABLE)), None)


def get_key_store(studies: StudyService) -> SecretKeyStore | FileKeyStore | DatabaseKeyStore:
    if variable := get_secret_variable():
        return SecretKeyStore(variable)
    return DatabaseKeyStore(studies) if isinstance(get_database_location(), str) else FileKeyStore()


def _normalize_key(key: str) -> str:
    return "".join(character for character in key.lower() if character.isalnum())


def _insert_hashes(connection: sa.Connection, hashes: KeyHashes, by_reset: bool = False) -> None:
    row = {"key_hash": hashes[0], "name_hash": hashes[1], "by_reset": by_reset}
    connection.execute(organiser_keys.insert(), row)
