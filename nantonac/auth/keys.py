"""Generate and verify the organiser's key. Only its hashes are stored.

A generated key has 160 random bits, and one from a secret must be as long, so its SHA-256 needs no
salt.
"""

import secrets
from base64 import b32encode
from collections.abc import Hashable

from nantonac.auth.key_store import get_key_store, hash_key
from nantonac.core.errors import NantonacError
from nantonac.runtime.rate_limit import RateLimiter
from nantonac.survey.service import StudyService

MAX_FAILURES_PER_TAB = 5  # Wrong keys per minute, counted per process.
MAX_FAILURES_PER_ADDRESS = 20


class WrongKeyError(NantonacError):
    """The submitted key matches no stored hash."""


class TooManyAttemptsError(NantonacError):
    """The tab or address has reached its limit of wrong keys."""


def create_key_if_missing(studies: StudyService) -> str | None:
    """Return a new key, which cannot be retrieved later, or None if a key already exists."""
    key = _generate_key()
    return key if get_key_store(studies).add_if_empty(hash_key(key)) else None


def reset_key(studies: StudyService) -> str:
    key = _generate_key()
    get_key_store(studies).replace_hashes(hash_key(key))
    return key


def verify_key(
    studies: StudyService, limiter: RateLimiter, key: str, tab_id: str, address: str
) -> str:
    """Return the key's hash, which `is_current_key_hash` accepts until the key is reset."""
    key_hash, prefix_hash = hash_key(key)
    stored_hashes = get_key_store(studies).read_hashes()
    limits: dict[Hashable, int] = {
        tab_id: MAX_FAILURES_PER_TAB,
        (address, prefix_hash in stored_hashes.values()): MAX_FAILURES_PER_ADDRESS,
    }
    if not limiter.try_acquire(limits, is_counted=key_hash not in stored_hashes):
        raise TooManyAttemptsError("The limit of wrong keys per minute has been reached.")
    if key_hash not in stored_hashes:
        raise WrongKeyError("The key matches no stored hash.")
    return key_hash


def is_current_key_hash(studies: StudyService, key_hash: str | None) -> bool:
    return key_hash in get_key_store(studies).read_hashes()


def _generate_key() -> str:
    letters = b32encode(secrets.token_bytes(20)).decode().lower()
    return "-".join(letters[start : start + 8] for start in range(0, len(letters), 8))
