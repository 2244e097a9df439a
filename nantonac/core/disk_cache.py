"""The cache in NANTONAC_HOME/cache, for values that derive from a file or a directory.

Each version of a source has a subdirectory, with the source's path and a file per entry. An entry
is a SHA-256 checksum of its name and content, followed by the content. It is renamed into the
subdirectory when it is complete, so processes need no lock. Any failure is a cache miss.
"""

import os
import shutil
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
lazy import hashlib
lazy from importlib.metadata import version

from nantonac.core.atomic_files import create_temporary_directory
from nantonac.core.paths import get_data_directory

MAX_CACHE_BYTES = 2_000_000_000
MAX_ENTRY_BYTES = 500_000_000

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow")
_SOURCE_FILENAME = "source"
_NAME_LENGTH = 32
_NAME_PATTERN = "[0-9a-f]" * _NAME_LENGTH
_CHECKSUM_LENGTH = 32
_BLOCK_BYTES = 4096  # The disk space that the smallest file takes.


@dataclass(frozen=True)
class SourceVersion:
    """A file or a directory, as it was when `from_path` was called."""

    path: Path
    digest: str

    @classmethod
    def from_path(cls, path: Path) -> SourceVersion | None:
        """Return None if `path` is unreadable, or is a stream such as a pipe."""
        with suppress(OSError, ValueError):
            path = path.resolve()
            paths = sorted([*path.glob("*"), *path.glob("*/*")]) if path.is_dir() else [path]
            versions = [
                (file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                for file in paths
                if stat.S_ISREG((status := file.stat()).st_mode)
            ]
            return cls(path, _compute_name((path, versions))) if versions else None
        return None


def read_entry(source: SourceVersion, key: object) -> bytes | None:
    """Return the content for `key`, which is identified by its `repr`."""
    path = _get_entry_path(source, key)
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(_CHECKSUM_LENGTH), file.read()
        if checksum == _compute_checksum(path, content):
            with suppress(OSError):
                os.utime(path)  # The modification time orders evictions.
            return content
    return None


def write_entry(source: SourceVersion, key: object, content: bytes) -> None:
    """Store `content`, unless it is too large or the disk would be left nearly full."""
    directory, path = _get_cache_directory(), _get_entry_path(source, key)
    prune_cache()
    with suppress(OSError):
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.mkdir(mode=0o700, exist_ok=True)
        # A study's answers need the remaining space more than this cache does.
        if len(content) > min(MAX_ENTRY_BYTES, shutil.disk_usage(directory).free - MAX_ENTRY_BYTES):
            return
        files = {
            _SOURCE_FILENAME: os.fsencode(source.path),
            path.name: _compute_checksum(path, content) + content,
        }
        with create_temporary_directory(directory) as temporary_directory:
            for name, file_content in files.items():
                (temporary_directory / name).touch(mode=0o600)
                (temporary_directory / name).write_bytes(file_content)
            try:
                temporary_directory.rename(path.parent)
            except OSError:  # The source has entries already.
                (temporary_directory / path.name).replace(path)
    prune_cache()  # Also if the source was removed while `content` was computed.


def prune_cache() -> None:
    """Delete the entries of changed or removed sources, then the least recently used excess."""
    entries = []
    for directory in _get_cache_directory().glob(_NAME_PATTERN):
        source = None
        with suppress(OSError):
            source_path = os.fsdecode((directory / _SOURCE_FILENAME).read_bytes())
            source = SourceVersion.from_path(Path(source_path))
        with suppress(OSError):
            if source and source.digest == directory.name:
                entries += [(path.stat(), path) for path in directory.glob(_NAME_PATTERN)]
            elif directory.is_dir():
                shutil.rmtree(directory)
            else:
                directory.unlink()
    total_bytes = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total_bytes += status.st_size + _BLOCK_BYTES
        if total_bytes > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()


@cache
def get_code_version() -> str:
    """Return a hash of this package's source code and of its numerical libraries' versions."""
    digest = hashlib.sha256(repr([sys.version, *map(version, _LIBRARIES)]).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _get_cache_directory() -> Path:
    return get_data_directory() / "cache"


def _get_entry_path(source: SourceVersion, key: object) -> Path:
    return _get_cache_directory() / source.digest / _compute_name((get_code_version(), key))


def _compute_name(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:_NAME_LENGTH]


def _compute_checksum(path: Path, content: bytes) -> bytes:
    digest = hashlib.sha256(f"{path.parent.name}/{path.name}".encode())
    digest.update(content)
    return digest.digest()
