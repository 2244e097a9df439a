"""`save_model` and `load_model`.

Format 1 is a NumPy .npz without pickles. `header` is JSON, which refers to the other arrays by
key: see `methods/serialization.py`.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from nantonac.api.metadata import DatasetMetadata
from nantonac.api.recommendation import Recommender
from nantonac.core.atomic_files import write_atomically
from nantonac.core.errors import InvalidParameterError, ModelFileError
from nantonac.methods.registry import METHODS
from nantonac.methods.serialization import ObjectCodec, get_qualified_name

FORMAT_NAME, FORMAT_VERSION = "nantonac-model", 1


def save_model(model: Recommender, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, atomically and with mode 600. An existing file is replaced.

    The file of a neighbourhood method contains the respondents' answers, without their ids.

    Args:
        model: The result of `nantonac.fit`.
        path: The file to write, such as "model.npz".

    Raises:
        NantonacError: The file cannot be written, or the model of your own method has an
            attribute of an unsupported type.
    """
    if not isinstance(model, Recommender):
        raise InvalidParameterError("model", type(model).__name__, "the result of nantonac.fit")
    method_name = get_qualified_name(type(model.method))
    codec = ObjectCodec(method_name, {})
    try:
        header = {
            "format": FORMAT_NAME,
            "version": FORMAT_VERSION,
            "method_class": method_name,
            "metadata": codec.encode(vars(model._metadata), "metadata"),
            "method": codec.encode(model.method, "method"),
            "model": codec.encode(model.model, "model"),
        }
    except RecursionError:
        raise ModelFileError("Cannot save a model that contains a reference cycle.") from None
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with write_atomically(Path(path).expanduser(), overwrite=True) as file:
        np.savez(file, allow_pickle=False, header=encoded, **codec.arrays)


def load_model(path: str | os.PathLike[str]) -> Recommender:
    """Read a file that `save_model` wrote. The file contains no code, and none of it is executed.

    Args:
        path: The file. For your own method, first define or import its classes.

    Returns:
        A `Recommender` that predicts what the saved one did.

    Raises:
        ModelFileError: The file is missing, damaged or from a newer version, or its method is
            not defined.
    """
    METHODS.load_plugins()
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise ModelFileError(f"Could not read {path}: {error.strerror}.") from error
    try:
        with file, NpzFile(file, allow_pickle=False) as archive:
            return _read_archive(archive)
    except ModelFileError:
        raise
    except Exception as error:  # Malformed content can fail at any step of decoding.
        raise ModelFileError(
            f"{path} is damaged, or save_model did not write it ({type(error).__name__}: {error})."
        ) from error


def _read_archive(archive: Any) -> Recommender:
    if member_name := archive.zip.testzip():
        raise ValueError(f"wrong checksum for {member_name}")
    header = json.loads(archive["header"].tobytes())
    if header["format"] != FORMAT_NAME:
        raise ValueError(f"unknown format {header['format']!r}")
    if header["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"The model file has format version {header['version']}, and this Nantonac reads up "
            f"to {FORMAT_VERSION}. Upgrade to open it."
        )
    codec = ObjectCodec(header["method_class"], dict(archive))
    metadata, method, model = (codec.decode(header[key]) for key in ("metadata", "method", "model"))
    return Recommender(DatasetMetadata(**metadata), method, model)
