"""Fitted models in the disk cache. They are JSON and arrays, so loading one runs no code."""

import io
import json
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.lib.npyio import NpzFile

from nantonac.core.dataset import Dataset
from nantonac.core.disk_cache import MAX_ENTRY_BYTES, SourceVersion, read_entry, write_entry
from nantonac.methods.base import Method, Model, is_built_in
from nantonac.methods.serialization import ObjectCodec, get_qualified_name


@dataclass(frozen=True)
class ModelEntry:
    """The location of one model in the disk cache. Neither reading nor writing raises."""

    source: SourceVersion
    method: Method
    parameters: tuple[object, ...]  # All else that determines the model.

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, method: Method, *parameters: object
    ) -> ModelEntry | None:
        """Return None if the model must not be stored. Only this package's code has a version."""
        if dataset.source_version and not dataset.is_from_study and is_built_in(method):
            return cls(dataset.source_version, method, (dataset.fingerprint, *parameters))
        return None

    def read(self) -> Model | None:
        with suppress(Exception):  # Malformed content can fail at any step of decoding.
            if content := read_entry(self.source, self._build_key()):
                with NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
                    codec = self._create_codec(dict(archive))
                model: Model = codec.decode(json.loads(codec.arrays["model"].tobytes()))
                return model
        return None

    def write(self, model: Model) -> None:
        with suppress(Exception):  # A MemoryError, for one, must not discard the fit.
            codec, file = self._create_codec({}), io.BytesIO()
            encoded = np.frombuffer(json.dumps(codec.encode(model, "model")).encode(), np.uint8)
            if sum(array.nbytes for array in codec.arrays.values()) <= MAX_ENTRY_BYTES:
                np.savez(file, allow_pickle=False, model=encoded, **codec.arrays)
                write_entry(self.source, self._build_key(), file.getvalue())

    def _create_codec(self, arrays: dict[str, object]) -> ObjectCodec:
        return ObjectCodec(get_qualified_name(type(self.method)), arrays)

    def _build_key(self) -> object:
        return self._create_codec({}).encode(self.method, "method"), self.parameters
