"""Encode item pictures as thumbnail data: URIs, so that pages make no third-party request."""

import io
import re
import warnings
from base64 import b64decode, b64encode

lazy from PIL import Image, ImageOps

from nantonac.core.errors import NantonacError
from nantonac.survey import limits

PICTURE_SUFFIXES = ("png", "jpg", "jpeg", "gif", "webp")

_DATA_URI = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,([A-Za-z0-9+/]+={0,2})")
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def validate_picture_uri(uri: str) -> str:
    if uri and (len(uri) > limits.MAX_PICTURE_URI_LENGTH or not _DATA_URI.fullmatch(uri)):
        raise ValueError("expected the name of a PNG, JPEG, GIF or WebP file.")
    return uri


def normalize_picture_uri(subject: str, uri: str) -> str:
    """Return `uri` if it is valid and small enough, else its thumbnail. This is idempotent."""
    match = _DATA_URI.fullmatch(uri)
    if not match or len(match[1]) % 4:
        raise _create_decode_error(subject)
    thumbnail_uri = create_thumbnail_uri(subject, b64decode(match[1]))
    return uri if len(uri) <= limits.MAX_PICTURE_URI_LENGTH else thumbnail_uri


def create_thumbnail_uri(subject: str, content: bytes) -> str:
    """Re-encode the image at thumbnail size, which also strips EXIF location and time."""
    limits.FILE_BYTES.validate(len(content), subject)
    buffer = io.BytesIO()
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=_FORMATS) as image,
        ):
            limits.PICTURE_PIXELS.validate(image.width * image.height, subject)
            image.thumbnail((limits.THUMBNAIL_SIZE, limits.THUMBNAIL_SIZE))
            thumbnail = ImageOps.exif_transpose(image)
            if thumbnail.mode == "I;16":  # `convert` would clip the values to 255.
                thumbnail = thumbnail.point(lambda value: value / 257)
            thumbnail = thumbnail.convert("RGBA")
            thumbnail.info.clear()
            thumbnail.save(buffer, "WEBP", quality=80)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise _create_decode_error(subject) from error
    return "data:image/webp;base64," + b64encode(buffer.getvalue()).decode()


def _create_decode_error(subject: str) -> NantonacError:
    return NantonacError(f"{subject} is damaged, or not a PNG, JPEG, GIF or WebP. Convert it.")
