"""Atomic file writes, and temporary directories that do not outlive their process.

Each temporary directory has marker files that contain its parent's path. The owning process locks
them, so an unlocked marker identifies an abandoned directory, even after SIGKILL or a reboot.
"""

import errno
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
lazy import fcntl
lazy import msvcrt

from nantonac.core.errors import NantonacError
from nantonac.core.paths import get_data_directory
from nantonac.core.save_log import SAVE_LOGGER

_MARKER_NAME = re.compile(r"\.nantonac-[0-9a-f]{32}\.lock")


@contextmanager
def write_atomically(path: Path, *, overwrite: bool, private: bool = True) -> Iterator[IO[bytes]]:
    """Yield a binary file that appears at `path`, complete, only if the block succeeds.

    Args:
        path: The destination. Missing parents are created only inside NANTONAC_HOME.
        overwrite: If false, an existing file is an error, even one created during the block.
        private: Use mode 600, instead of the umask's mode.

    Raises:
        NantonacError: For any OSError, including one raised by the block.
    """
    is_in_data_directory = path.is_relative_to(get_data_directory())
    try:
        if not overwrite and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        if is_in_data_directory:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with create_temporary_directory(path.parent) as directory:
            temporary_path = directory / "content"
            temporary_path.touch(mode=0o600 if private else 0o666)
            with temporary_path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if overwrite:
                temporary_path.replace(path)
            else:
                _move_exclusively(temporary_path, path)
    except OSError as error:
        message = f"Could not write {path}: {error.strerror or error}."
        if isinstance(error, FileExistsError) and not overwrite:
            message += " Choose another name."
        elif is_in_data_directory:
            message += " Set NANTONAC_HOME to a writable directory."
        SAVE_LOGGER.error(message)
        raise NantonacError(message) from error


def prepare_output_directory(output_directory: Path) -> Path:
    """Create the directory, check that it is writable, and return it with `~` expanded."""
    output_directory = output_directory.expanduser()
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output_directory).close()
    except OSError as error:
        raise NantonacError(
            f"Could not write to {output_directory}: {error.strerror}. Choose a writable directory."
        ) from error
    return output_directory


def write_text_files(output_directory: Path, texts: dict[str, str]) -> list[Path]:
    """Write each text under its file name. No file is replaced until all are written."""
    output_directory = prepare_output_directory(output_directory)
    with ExitStack() as stack:
        for name, text in texts.items():
            writer = write_atomically(output_directory / name, overwrite=True, private=False)
            file = stack.enter_context(writer)
            file.write(text.encode())
            file.flush()
    return [output_directory / name for name in texts]


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new directory with mode 700 in `parent` (default: the system's), then remove it.

    If the process is killed first, `remove_abandoned_directories` removes it.

    Raises:
        OSError: If the directory cannot be created.
    """
    parent = Path(parent or tempfile.gettempdir()).absolute()
    directory = parent / f".nantonac-{os.urandom(16).hex()}"
    with ExitStack() as stack:
        markers = [
            stack.enter_context(_hold_marker(marker_directory, directory))
            for marker_directory in _list_marker_directories()
        ]
        if not any(markers):  # Both are full or read-only: the next write to `parent` cleans up.
            _sweep_markers(parent)
            stack.enter_context(_hold_marker(parent, directory))
        stack.callback(shutil.rmtree, directory, ignore_errors=True)
        directory.mkdir(mode=0o700)
        yield directory


def remove_abandoned_directories() -> None:
    """Remove the current user's temporary directories whose process has ended. Never raises."""
    for marker_directory in _list_marker_directories():
        _sweep_markers(marker_directory)


def _move_exclusively(source: Path, destination: Path) -> None:
    """Raise FileExistsError instead of replacing `destination`."""
    try:
        os.link(source, destination)
    except OSError:
        # Without hard links (FAT, some network shares), reserve the name and rename onto it.
        destination.touch(mode=0o600, exist_ok=False)
        try:
            source.replace(destination)
        except BaseException:
            destination.unlink()
            raise


def _list_marker_directories() -> list[Path]:
    """NANTONAC_HOME survives a reboot. The system's temporary directory is independent of it."""
    directories = [get_data_directory()]
    with suppress(OSError):
        directories.append(Path(tempfile.gettempdir()))
    return directories


@contextmanager
def _hold_marker(marker_directory: Path, directory: Path) -> Iterator[bool]:
    """Yield whether a locked marker for `directory` could be written in `marker_directory`."""
    marker_path = marker_directory / f"{directory.name}.lock"
    is_written = False
    try:
        with ExitStack() as stack:
            with suppress(OSError):
                marker_path.touch(mode=0o600, exist_ok=False)
                marker = stack.enter_context(marker_path.open("r+b", buffering=0))
                _lock_file(marker)
                content = os.fsencode(directory.parent)
                is_written = marker.write(content) == len(content)
            yield is_written
    finally:
        if not (is_written and os.path.lexists(directory)):  # Else a later sweep retries.
            with suppress(OSError):
                marker_path.unlink()


def _sweep_markers(marker_directory: Path) -> None:
    with suppress(OSError), os.scandir(marker_directory) as entries:
        for entry in entries:
            if _MARKER_NAME.fullmatch(entry.name):
                with suppress(OSError, ValueError):
                    _remove_if_abandoned(Path(entry.path))


def _remove_if_abandoned(marker_path: Path) -> None:
    status = marker_path.lstat()
    is_owner = sys.platform == "win32" or status.st_uid == os.getuid()
    # An empty marker is not locked yet, and its directory does not exist yet.
    if not (is_owner and stat.S_ISREG(status.st_mode) and status.st_size):
        return
    with marker_path.open("r+b", buffering=0) as marker:
        _lock_file(marker)
        parent = Path(os.fsdecode(marker.read()))
    if parent.is_dir():  # Else keep the marker: the drive may be mounted again.
        with suppress(FileNotFoundError):
            shutil.rmtree(parent / marker_path.stem)
        marker_path.unlink()


def _lock_file(file: IO[bytes]) -> None:
    """Lock `file` until it is closed. Raise OSError if it is locked already."""
    if sys.platform == "win32":
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    else:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
