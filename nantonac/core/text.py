"""Normalize and format text for comparisons and messages."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

lazy import pandas as pd

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")


def normalize_text(text: str) -> str:
    """Collapse whitespace, remove control characters and apply Unicode NFC."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", text).split()))


def normalize_header(text: str) -> str:
    """Map "Response ID", "response_id" and "ResponseId" to the same key."""
    return re.sub(r"[\W_]", "", text.casefold())


def quote_text(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:38]}…{text[-20:]}")


def format_quoted_list(texts: Sequence[str], max_count: int = 12) -> str:
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(map(quote_text, texts[:max_count])) + suffix


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Append "(2)", "(3)"… to repeated names."""
    counts: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in counts:
            counts[name] += 1
            unique = f"{name} ({counts[name]})"
        counts[unique] = 1
    return list(counts)


def format_number(value: float, spec: str = ".3f") -> str:
    """Format with a Unicode minus sign and no negative zero. NaN gives an empty string."""
    return "" if pd.isna(value) else format(value, spec.replace(".", "z.")).replace("-", "−")


def format_list(words: Iterable[str]) -> str:
    *initial, last = list(words) or ["none"]
    return f"{', '.join(initial)} and {last}" if initial else last


def validate_web_url(url: str) -> str:
    """Return `url` if it is safe as a link's target, and otherwise raise a ValueError."""
    parts = urlsplit(url)
    has_invalid_character = not url.isprintable() or re.search(r'[\s<>"\\]', url)
    if parts.scheme not in ("http", "https") or not parts.hostname or has_invalid_character:
        raise ValueError("expected an absolute https:// or http:// URL without spaces.")
    return url
