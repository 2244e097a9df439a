"""Decode text files, and strip survey tools' HTML."""

import html
import re

lazy import chardet

from nantonac.core import limits
from nantonac.core.messages import Message, Parameter
from nantonac.core.text import format_quoted_list, normalize_text
from nantonac.datasets.reading import AmbiguousInputError

_ENCODING_NAMES = frozendict(
    {"utf-8": "UTF-8", "utf-8-sig": "UTF-8", "utf-16": "UTF-16"}
    | {"cp1252": "Windows-1252", "cp932": "Shift JIS"}
)
_SAMPLE_BYTES, _BLOCK_BYTES = 200_000, 10_000
_NON_ASCII_WORD = re.compile(rb"[A-Za-z]{0,20}+[\x80-\xff][\x00\x40-\xff]*")
_TAG = re.compile(r"</?(b|i|u|p|br|em|strong|span|div|font)\b[^<>]*>", re.IGNORECASE)


def decode_text(name: str, content: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """Return the text, and a note if its encoding was detected and is not UTF-8."""
    limits.FILE_BYTES.validate(len(content), name)
    # Only these words tell encodings apart. ASCII text around them would dilute the evidence.
    offsets = range(0, len(content), _BLOCK_BYTES)
    start = next((i for i in offsets if not content[i : i + _BLOCK_BYTES].isascii()), len(content))
    words = _NON_ASCII_WORD.findall(content, max(0, start - 20), start + _SAMPLE_BYTES)
    sample = b"\n\n".join(words := list(dict.fromkeys(words))[:1000])
    result = chardet.detect(sample, include_encodings=_ENCODING_NAMES, compat_names=False)
    codec = encoding or result["encoding"] or "utf-8"
    try:
        text = content.decode(codec).removeprefix("\ufeff")
    except (LookupError, ValueError) as error:
        raise AmbiguousInputError(
            t"{name} is damaged, or is not text in {codec!r} ({error}). "
            t"Name its encoding with {Parameter('encoding')}.",
            "encoding",
            ("utf-8", "utf-16", "cp1252", "cp932"),
        ) from error
    if encoding or _ENCODING_NAMES[codec] == "UTF-8":
        return text, []
    examples = [word.decode(codec, "ignore") for word in words[:3] if codec != "utf-16"]
    example = f", as in {format_quoted_list(examples)}" if examples else ""
    note = t"The text was read as {_ENCODING_NAMES[codec]}{example}. "
    return text, [Message(note, t"If names look garbled, set {Parameter('encoding')}.")]


def strip_html(text: str) -> str:
    """Remove formatting tags, resolve entities and collapse whitespace."""
    if "<" in text or "&" in text:
        text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), _TAG.sub(" ", text))
    return normalize_text(text)
