"""The project's error and warning types, and validators for integer parameters."""

import os
import warnings
from numbers import Integral
from pathlib import Path
from string.templatelib import Template

from nantonac.core.messages import Message, Parameter

MAX_SEED = 2**32
_PACKAGE_PREFIX = f"{Path(__file__).parents[1]}{os.sep}"


class NantonacError(Exception):
    """An error that the user can correct. Its message names the cause and the fix.

    Attributes:
        message: The text, with references to any parameters that it names.
    """

    def __init__(self, message: str | Template) -> None:
        self.message = Message(message)
        super().__init__(self.message)


class InvalidParameterError(NantonacError):
    """A parameter has an invalid value.

    Attributes:
        parameter: The parameter's Python name.
        value: The rejected value.
        expected: A description of the valid values.
    """

    def __init__(self, parameter: str, value: object, expected: str | Template) -> None:
        self.parameter, self.value, self.expected = parameter, value, Message(expected)
        value_text = repr(value) if isinstance(value, str) else value
        super().__init__(t"{Parameter(parameter)} must be {self.expected}, got {value_text}.")

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.parameter, self.value, self.expected)


class MethodNotApplicableError(NantonacError):
    """A method cannot run on this data or query. Other methods may."""


class ModelFileError(NantonacError):
    """A model cannot be saved, or a model file cannot be loaded."""


class NantonacWarning(UserWarning):
    """The base class of the library's warnings."""


class SkippedMethodWarning(NantonacWarning):
    """A method was left out of a result. The result's `attrs["notes"]` has the same text."""


class DataWarning(NantonacWarning):
    """The data makes a result misleading. The result's `attrs["notes"]` has the same text."""


class PluginWarning(NantonacWarning):
    """An installed plugin could not be loaded. The other methods are unaffected."""


def emit_warning(message: str, category: type[NantonacWarning]) -> None:
    """Issue a warning that is attributed to the first caller outside this package."""
    warnings.warn(str(message), category, skip_file_prefixes=(_PACKAGE_PREFIX, "<frozen "))


def validate_integer_range(parameter: str, value: object, minimum: int, maximum: int) -> None:
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InvalidParameterError(parameter, value, f"an integer in [{minimum}, {maximum}]")


def validate_seed(seed: object) -> None:
    validate_integer_range("seed", seed, minimum=0, maximum=MAX_SEED)
