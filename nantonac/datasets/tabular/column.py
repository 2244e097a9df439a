"""`Column`: dictionary-encoded cells, and the number or missing answer that each text denotes."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.text import normalize_text
from nantonac.datasets.tabular.keywords import NO_ANSWER, parse_position

MAX_WORD_COUNT = 12  # The longest word scale.
_MAX_LABEL_COUNT = 2_500  # More distinct texts are ids, free text or unlabelled numbers.
_MAX_MAGNITUDE = 1e100

_DECIMAL_POINT = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
# "1,234" is invalid: its comma could be a thousands separator.
_DECIMAL_COMMA = re.compile(r"[+-]?(0,[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,}))")
_LABELLED = re.compile(
    r"([+-]?[0-9]{1,3}(?:\.5)?)(?: ?(?:[-–—=:.)(]+ ?[^\W\d].*|stars?|points?|%|[★⭐]\ufe0f?)| = .*)"
    r"|[^\W\d]\D* \(([+-]?[0-9]{1,2})\)|([0-9]{1,2}) ?(?-i:[A-Z])\D+",
    re.IGNORECASE,
)
_LABELLED_END = re.compile(r"(?!.*(?i:than|over|under|about|up to|at least))[A-Z]\D+?([0-9]{1,2})")
_STARS = re.compile(r"([★⭐]\ufe0f?)+½?☆*")
_HALF = re.compile(r"([0-9]?) ?½")


@dataclass(frozen=True, eq=False)
class Column:
    """Each distinct text is stored, and so parsed, once."""

    codes: Ints  # Per row, an index into `texts`. The dtype may be as narrow as uint8.
    texts: list[str]
    blank: tuple[str, ...] = ()  # Additional texts that mean no answer.
    words: tuple[str, ...] = ()  # Texts that are answers, even if they match NO_ANSWER.

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> Column:
        """A column with a row per text."""
        return cls(np.arange(len(texts)), list(texts))

    @cached_property
    def counts(self) -> Ints:
        # In blocks, because `bincount` copies its input to 64-bit integers.
        blocks = np.array_split(self.codes, len(self.codes) // max(1 << 16, len(self.texts)) + 1)
        return np.sum([np.bincount(block, minlength=len(self.texts)) for block in blocks], axis=0)

    @cached_property
    def empty_code(self) -> int:
        return self.find_code("")

    @cached_property
    def is_blank(self) -> Bools:
        """Per text, whether it means no answer."""
        is_blank = np.array(
            [not t.isdecimal() and bool(NO_ANSWER.fullmatch(t)) for t in self.texts], bool
        )
        if self.blank or self.words:
            is_blank &= np.isnan(self.match_words(self.words))
            is_blank |= ~np.isnan(self.match_words(self.blank))
        return is_blank

    @cached_property
    def numbers(self) -> Floats:
        """Per text, its number. NaN for a blank or a word."""
        if len(self.texts) > _MAX_LABEL_COUNT:
            numbers = _parse_numbers_in_bulk(self.texts)
            numbers[np.isin(numbers, list(map(parse_number, self.blank)))] = np.nan
            return numbers
        numbers = np.where(self.is_blank, np.nan, list(map(parse_answer, self.texts)))
        if not np.isnan(numbers).all():  # Among numbers, "Great 5" labels an end of the scale.
            for code in np.flatnonzero(np.isnan(numbers) & ~self.is_blank):
                end = _LABELLED_END.fullmatch(self.texts[code][:100])
                if end and int(end[1]) not in numbers:
                    numbers[code] = int(end[1])
        return numbers

    @cached_property
    def word_codes(self) -> list[int]:
        """The codes of the texts that are neither numbers nor blanks."""
        is_word = np.isnan(self.numbers)
        return np.flatnonzero(is_word & ~self.is_blank).tolist() if is_word.any() else []

    @cached_property
    def vocabulary(self) -> set[str]:
        """The case-folded texts other than blanks."""
        return {self.texts[code].casefold() for code in np.flatnonzero(~self.is_blank).tolist()}

    @cached_property
    def is_numeric(self) -> bool:
        number_count = self.counts[~np.isnan(self.numbers)].sum()
        return bool(number_count and number_count >= self.counts[self.word_codes].sum())

    @cached_property
    def filled_count(self) -> int:
        return len(self.codes) - int(np.count_nonzero(self.codes == self.empty_code))

    @property
    def distinct_count(self) -> int:
        return len(self.texts) - (self.empty_code >= 0)

    @property
    def has_repeats(self) -> bool:
        return self.distinct_count < 0.8 * self.filled_count

    def find_code(self, text: str) -> int:
        return self.texts.index(text) if text in self.texts else -1

    def get_numbers(self, row_count: int | None = None) -> Floats:
        return self.numbers[self.codes[:row_count]]

    def get_texts(self, row_count: int | None = None) -> list[str]:
        return [self.texts[code] for code in self.codes[:row_count].tolist()]

    def match_words(self, words: Sequence[str]) -> Floats:
        """Per text, its 1-based position in `words`, or NaN. "99.0" matches "99", "a" "A"."""
        positions = {_get_match_key(word): position for position, word in enumerate(words, 1)}
        keys = map(_get_match_key, self.texts) if words else [""] * len(self.texts)
        return np.array([positions.get(key, np.nan) for key in keys], dtype=float)


def parse_number(text: str) -> float:
    """Return NaN unless `text` is a number and nothing else."""
    if text.isdecimal() and text.isascii() and len(text) < 20:
        return float(text)
    text = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    value = float(text) if _DECIMAL_POINT.fullmatch(text) else math.nan
    return value + 0.0 if abs(value) < _MAX_MAGNITUDE else math.nan


def parse_answer(text: str) -> float:
    """Like `parse_number`, but also accepts "5 - Love it", "2nd choice", "4½" and "★★★"."""
    return _parse_short_answer(text.replace("\n", " ")) if len(text) <= 200 else math.nan


@lru_cache(maxsize=4096)
def _parse_short_answer(text: str) -> float:
    if not math.isnan(value := parse_number(text)):
        return value
    if labelled := _LABELLED.fullmatch(text):
        return float(labelled[labelled.lastindex or 0])
    if _STARS.fullmatch(text):
        return text.count(text[0]) + text.count("½") / 2
    if half := _HALF.fullmatch(text):
        return int(half[1] or 0) + 0.5
    return parse_position(text) or math.nan


def _parse_numbers_in_bulk(texts: list[str]) -> Floats:
    array = pa.array(texts, pa.string())
    try:
        numbers = array.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        pattern = f"^({_DECIMAL_POINT.pattern}|{_DECIMAL_COMMA.pattern})$"
        array = pc.if_else(pc.match_substring_regex(array, pattern), array, "nan")
        numbers = pc.replace_substring(array, ",", ".").cast(pa.float64()).to_numpy()
    return np.where(np.abs(numbers) < _MAX_MAGNITUDE, numbers + 0.0, np.nan)


def _get_match_key(text: str) -> str | float:
    text = normalize_text(text)
    code, separator, _ = text.partition(" = ")
    value = parse_number(code if separator else text)
    return text.casefold() if math.isnan(value) else value
