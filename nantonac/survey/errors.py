"""Survey error types that callers handle individually."""

from collections.abc import Sequence
from dataclasses import dataclass

from nantonac.core.errors import NantonacError

type FieldPath = tuple[str | int, ...]  # Keys and 0-based indexes into a study's definition.

_MAX_REPORTED_ERRORS = 5


@dataclass
class FieldError(ValueError):
    """A field of a study's definition is invalid. In a validator, `path` is relative."""

    path: FieldPath
    message: str
    value: object = None

    def __str__(self) -> str:
        parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return f"{''.join(parts).lstrip('.')}: {self.message}" if self.path else self.message


class InvalidStudyError(NantonacError):
    def __init__(self, field_errors: Sequence[FieldError]) -> None:
        self.field_errors = tuple(field_errors[:_MAX_REPORTED_ERRORS])
        super().__init__(f"The study is invalid. {' '.join(map(str, self.field_errors))}")


class StoreUnavailableError(NantonacError):
    """The database is locked, full or unreachable. Retrying the call is safe."""


class StudyNotFoundError(NantonacError):
    def __init__(self, code: str) -> None:
        super().__init__(f"There is no study {code[:50]!r}. `nantonac study list` shows them.")


class SubmissionRejectedError(NantonacError):
    """A respondent's answer or receipt is invalid. The message is one of the study's texts."""
