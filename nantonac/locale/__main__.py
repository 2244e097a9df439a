"""`python -m nantonac.locale [LANGUAGE…]` updates every catalogue, and creates the named ones."""

import io
import re
import sys
import tomllib
from pathlib import Path

from babel.messages import Catalog, pofile
from babel.messages.extract import extract_from_dir

from nantonac.core.paths import BUNDLE_DIRECTORY
from nantonac.core.translation import LOCALE_DIRECTORY
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.survey.definition.parsing import PRESETS, read_preset_text, translate_wording

type MessageId = str | tuple[str, ...]  # A tuple has the singular and the plural.

_EXTRACTORS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
_UNUSED_HEADERS = re.compile(
    rb'^"(Project-Id|Report-Msgid|POT?-|Last-Translator|Language-Team|Generated).*\n', re.M
)
_KEYWORDS = {"_": None, "N_": None, "html_": None, "ngettext": (1, 2)}


def extract_messages() -> set[MessageId]:
    """Return the messages in the code, the templates, the sushi catalogue and the presets."""
    messages: set[MessageId] = set()

    def collect_text(text: str) -> str:
        messages.add(text)
        return text

    for preset in PRESETS:
        translate_wording(tomllib.loads(read_preset_text(preset)), collect_text)
    for directory in (Path(__file__).parents[1], BUNDLE_DIRECTORY / "pages"):
        options = {"**.html": {"silent": "false"}}
        for *_, message, _, _ in extract_from_dir(directory, _EXTRACTORS, options, _KEYWORDS):
            messages.add(message)
    return messages | {
        text
        for item in get_sushi_catalogue()
        for text in (item.name, item.description, *item.categories)
    }


def read_catalogue(path: Path) -> Catalog:
    if not path.exists():
        return Catalog(path.stem.replace("-", "_"), header_comment="", fuzzy=False)
    with path.open("rb") as file:
        return pofile.read_po(file)


def update_catalogue(path: Path, messages: set[MessageId]) -> None:
    """Add new messages without a translation, and delete those that are no longer used."""
    catalogue, template = read_catalogue(path), Catalog()
    for message in messages:
        template.add(message)
    catalogue.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for entry in catalogue:
        entry.flags -= {"python-format", "python-brace-format"}
    content = io.BytesIO()
    pofile.write_po(content, catalogue, width=0, sort_output=True, ignore_obsolete=True)
    path.write_bytes(_UNUSED_HEADERS.sub(b"", content.getvalue()))


if __name__ == "__main__":
    paths = {
        *LOCALE_DIRECTORY.glob("*.po"),
        *(LOCALE_DIRECTORY / f"{tag}.po" for tag in sys.argv[1:]),
    }
    extracted_messages = extract_messages()
    for catalogue_path in paths:
        update_catalogue(catalogue_path, extracted_messages)
