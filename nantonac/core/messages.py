"""Text for users that refers to parameters, which each interface spells in its own way.

>>> message = Message(t"Set {Parameter('kind', 'orders')} or {Parameter('best')}.")
>>> message
"Set kind='orders' or best=."
>>> render_message(message, lambda parameter: parameter.name.upper())
'Set KIND or BEST.'
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Self

from nantonac.core.translation import format_names


@dataclass(frozen=True)
class Parameter:
    """A parameter's Python name and, optionally, a value for it."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"


@dataclass(frozen=True)
class Identifier:
    """An id, such as a method's, that pages spell by its display name."""

    id: str
    display_name: str

    def __str__(self) -> str:
        return self.id


type _Part = str | Parameter | Identifier


class Message(str):
    """A string in Python's spelling that retains its `Parameter` and `Identifier` references.

    String operations and f-strings drop them, so combine messages in a t-string instead.
    """

    parts: tuple[_Part, ...]

    def __new__(cls, *pieces: Template | _Part) -> Self:
        parts = tuple(part for piece in pieces for part in _flatten(piece))
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


def join_messages(messages: Iterable[str | Template], separator: str = " ") -> Message:
    return Message(*[piece for message in messages for piece in (separator, message)][1:])


def render_message(text: str, format_parameter: Callable[[Parameter], str]) -> str:
    """Return `text` with each parameter spelled by `format_parameter`."""
    return "".join(
        format_parameter(part) if isinstance(part, Parameter) else str(part)
        for part in _flatten(text)
    )


def insert_identifier(text: str, identifier: Identifier) -> Message:
    """Fill the placeholder {method} of a translated `text`."""
    before, _, after = text.partition("{method}")
    return Message(before, identifier, after)


def apply_display_names(text: str) -> Message:
    """Return `text` with each identifier replaced by its display name, in quotation marks."""
    parts = _flatten(text)
    return Message(
        *(format_names([p.display_name]) if isinstance(p, Identifier) else p for p in parts)
    )


def _flatten(piece: Template | _Part) -> Iterator[_Part]:
    if isinstance(piece, Message):
        yield from piece.parts
    elif isinstance(piece, Template):
        for part in piece:
            if isinstance(part, str):
                yield part
            elif not part.conversion and isinstance(
                part.value, Message | Template | Parameter | Identifier
            ):
                yield from _flatten(part.value)
            else:
                yield format(convert(part.value, part.conversion), part.format_spec)
    else:
        yield piece
