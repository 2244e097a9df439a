"""A pseudo-locale in full-width letters, in which any ASCII word on a page is untranslated."""

import re
import string

from babel.messages import Catalog, pofile

from nantonac.locale.__main__ import extract_messages

PSEUDO_LANGUAGE = "el"  # Any tag that Babel knows.
_FULL_WIDTH = {ord(letter): ord(letter) + 0xFEE0 for letter in string.ascii_letters}
# Includes hidden text, text for screen readers, and shadow roots.
_READ_TEXTS_SCRIPT = """() => {
    const readTexts = (node) => {
        if (node.nodeType === Node.TEXT_NODE) return [node.data];
        if (node.matches?.("script, style, noscript, [translate=no]")) return [];
        const names = ["aria-label", "alt", "title", "placeholder"];
        const children = [...node.childNodes, ...(node.shadowRoot?.childNodes ?? [])];
        const attributes = names.map((name) => node.getAttribute?.(name) ?? "");
        return [...attributes, ...children.flatMap(readTexts)];
    };
    return [document.title, ...readTexts(document.body)];
}"""


def pseudo_translate(text):
    """Leave placeholders, tags and entities intact."""
    parts = re.split(r"(\{[^{}]*\}|<[^<>]*>|&\w+;)", text)
    return "".join(part if i % 2 else part.translate(_FULL_WIDTH) for i, part in enumerate(parts))


def write_pseudo_catalogue(directory):
    catalogue = Catalog(PSEUDO_LANGUAGE, fuzzy=False)
    for message in extract_messages():
        is_plural = isinstance(message, tuple)
        text = tuple(map(pseudo_translate, message)) if is_plural else pseudo_translate(message)
        catalogue.add(message, text)
    with (directory / f"{PSEUDO_LANGUAGE}.po").open("wb") as file:
        pofile.write_po(file, catalogue)


def find_untranslated_texts(page, allowed=()):
    """Return the page's texts that have an ASCII word outside the `allowed` regular expressions."""
    pattern = "|".join(["Nantonac", *allowed])
    texts = {text.strip() for text in page.evaluate(_READ_TEXTS_SCRIPT)}
    return sorted(text for text in texts if re.search("[A-Za-z]{2}", re.sub(pattern, "", text)))
