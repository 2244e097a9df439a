"""The links to the operator's imprint and privacy notice, which every public page shows."""

import os

from nantonac.core.errors import NantonacError
from nantonac.core.text import validate_web_url

_VARIABLES_BY_TEXT_ID = frozendict(imprint="NANTONAC_IMPRINT_URL", privacy="NANTONAC_PRIVACY_URL")


def get_legal_urls() -> dict[str, str]:
    """Return the configured URLs, by the id of the text that labels each."""
    urls = {}
    for text_id, variable in _VARIABLES_BY_TEXT_ID.items():
        if url := os.environ.get(variable, "").strip():
            try:
                urls[text_id] = validate_web_url(url)
            except ValueError as error:
                raise NantonacError(f"{variable}: {error}") from None
    return urls
