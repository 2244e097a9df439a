"""Wrappers for the standard streams, through which everything that a command prints passes."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from nantonac.core.errors import NantonacError

# C0 and C1 controls except tab and line feed, line and paragraph separators, and bidirectional
# embeddings, overrides and isolates. Joiners and direction marks are part of ordinary text.
UNSAFE_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class GuardedStream:
    """Escapes unsafe characters on a terminal, and raises NantonacError if a write fails.

    The escape is \\uXXXX, so JSON and TOML copied from the terminal keep their values.
    """

    def __init__(self, original: TextIO | None, description: str) -> None:
        self.original, self._description = original, description
        self._stream = original or io.TextIOBase()  # For a closed descriptor: every write fails.
        if isinstance(original, io.TextIOWrapper):
            # Windows would fail on a redirected えび.
            original.reconfigure(encoding="utf-8", errors="backslashreplace")
            if isinstance(original.buffer, io.FileIO):  # PYTHONUNBUFFERED ignores short writes.
                buffer = io.BufferedWriter(io.FileIO(original.fileno(), "w", closefd=False))
                self._stream = io.TextIOWrapper(
                    buffer, "utf-8", original.errors, line_buffering=True
                )
        self._is_terminal = self._stream.isatty()

    def write(self, text: str) -> int:
        with self._translate_errors():
            self._stream.write(_escape_unsafe_characters(text) if self._is_terminal else text)
        return len(text)

    def flush(self) -> None:
        with self._translate_errors():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self.original:  # Discard the buffer, or Python reports the error again at exit.
                with Path(os.devnull).open("wb") as null_device:
                    os.dup2(null_device.fileno(), self.original.fileno())
            if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has exited.
                sys.exit(1)
            cause = error.strerror or "it is closed"
            raise NantonacError(f"Could not write to {self._description}: {cause}.") from error


def wrap_standard_streams() -> None:
    sys.stdout = GuardedStream(sys.stdout, "standard output")
    # If standard error is closed, `print(file=None)` would send notes to standard output.
    stderr = sys.stderr or Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
    sys.stderr = GuardedStream(stderr, "standard error")


def unwrap_standard_streams() -> None:
    sys.stdout, sys.stderr = get_original_stream(sys.stdout), get_original_stream(sys.stderr)


def get_original_stream(stream: Any) -> Any:
    """Return the stream without escaping, for output that needs control sequences."""
    return stream.original if isinstance(stream, GuardedStream) else stream


def _escape_unsafe_characters(text: str) -> str:
    return UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
