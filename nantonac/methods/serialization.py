"""Convert a model's object graph to JSON values and NumPy arrays, and back.

A JSON scalar stands for itself, and any other value is a list: a type tag, then the contents.
An object is its class's name and its attributes, so both are part of the model file format.
Decoding calls no constructor or `__setstate__`, and imports nothing outside this package.
"""

import importlib
import sys
from dataclasses import MISSING, fields, is_dataclass
from functools import cached_property, reduce
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nantonac.core.errors import ModelFileError
from nantonac.methods.base import Method, MethodSettings

_PACKAGE_PREFIXES = ("nantonac.methods.", "nantonac.core.")
_COLLECTIONS = frozendict(list=list, tuple=tuple, set=set, frozenset=frozenset)
_SPARSE_CLASSES = frozendict(
    (name, getattr(sparse, name))
    for layout in ("csr", "csc", "coo")
    for name in (f"{layout}_array", f"{layout}_matrix")
)


class ObjectCodec:
    """Encodes or decodes the objects of this package, and of the packages that define a method."""

    def __init__(self, method_name: str, arrays: dict[str, Any]) -> None:
        """`method_name` is the qualified name of the method's class. `encode` adds to `arrays`."""
        self.arrays = arrays
        self._keys_by_identity: dict[int, str] = {}
        method_class = _find_definition(method_name)
        if not (isinstance(method_class, type) and issubclass(method_class, Method)):
            raise ValueError(f"{method_name} is not a subclass of Method")
        self._external_packages = {
            base.__module__.partition(".")[0]
            for base in method_class.__mro__
            if issubclass(base, Method)
        } - {"nantonac"}

    def encode(self, value: Any, location: str) -> Any:
        """Return JSON values. `location` names `value` in an error message."""

        def encode_parts(tag: str, *parts: Any) -> list[Any]:
            return [tag, *(self.encode(part, location) for part in parts)]

        match value:
            case np.generic():
                return encode_parts("scalar", np.asarray(value))
            case None | bool() | int() | float() | str():
                return value
            case np.ndarray() if value.dtype == object and value.ndim:
                return encode_parts("object_array", value.shape, *value.flat)
            case np.ndarray() if type(value) is np.ndarray and not value.dtype.hasobject:
                key = self._keys_by_identity.setdefault(id(value), str(len(self.arrays)))
                self.arrays[key] = value
                return ["array", key]
            case _ if type(value) in _COLLECTIONS.values():
                return encode_parts(type(value).__name__, *value)
            case _ if type(value) is dict:
                return encode_parts("dict", *value.items())
            case _ if type(value) in _SPARSE_CLASSES.values():
                rows = value.tocsr()
                arrays = rows.data, rows.indices, rows.indptr
                return encode_parts("sparse", type(value).__name__, arrays, rows.shape)
            case pd.Index() if value.nlevels == 1:
                return encode_parts("index", value.to_numpy(), value.name)
            case pd.Series():
                return encode_parts("series", value.to_numpy(), value.index, value.name)
            case pd.DataFrame():
                return encode_parts("frame", value.to_numpy(), value.index, value.columns)
            case FunctionType() if self._is_allowed(name := get_qualified_name(value), True):
                return ["function", name]
        name = get_qualified_name(type(value))
        if not self._is_allowed(name) or not _stores_state_in_dict(type(value)):
            raise ModelFileError(
                f"Cannot save {location}, which contains a {name}. A model file holds numbers, "
                "strings, lists, tuples, sets, dicts, arrays, frames, and instances of the plain "
                "top-level classes in the method's own module or package. Use pickle otherwise."
            )
        if isinstance(value, MethodSettings):
            return encode_parts("settings", name, value.model_dump(by_alias=True))
        attributes = {
            key: self.encode(attribute, f"{type(value).__name__}.{key}")
            for key, attribute in dict(vars(value)).items()
            if not isinstance(getattr(type(value), key, None), cached_property)
        }
        return ["object", name, attributes]

    def decode(self, node: Any) -> Any:
        """Invert `encode`. Malformed input raises a built-in exception."""
        if not isinstance(node, list):
            return node
        tag, *parts = node
        match tag, *map(self.decode, parts):
            case "array", key:
                return self.arrays[key]
            case "scalar", array:
                return array[()]
            case "object_array", shape, *values:
                return np.fromiter(values, object, len(values)).reshape(shape)
            case _, *values if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](values)
            case "dict", *items:
                return dict(items)
            case "sparse", name, arrays, shape:
                rows = sparse.csr_array(arrays, shape=shape)
                rows.check_format()  # SciPy's kernels do not check indices.
                return _SPARSE_CLASSES[name](rows)
            case "index", values, name:
                return pd.Index(values, name=name)
            case "series", values, index, name:
                return pd.Series(values, index, name=name)
            case "frame", values, index, columns:
                return pd.DataFrame(values, index, columns).infer_objects()
            case "function", name if self._is_allowed(name, True):
                return _find_definition(name)
            case "settings", name, values if self._is_allowed(name):
                return _find_definition(name).model_validate(values)
            case "object", name, attributes if self._is_allowed(name):
                return self._decode_object(_find_definition(name), attributes)
        raise ValueError(f"unsupported entry {node[:2]}")

    def _decode_object(self, object_class: type, attributes: dict[str, Any]) -> object:
        instance: object = object.__new__(object_class)
        vars(instance).update({key: self.decode(node) for key, node in attributes.items()})
        for field in fields(instance) if is_dataclass(instance) else ():
            if (
                field.name not in attributes
                and getattr(object_class, field.name, MISSING) is MISSING
            ):
                raise ValueError(f"{object_class.__name__} lacks {field.name}")
        return instance

    def _is_allowed(self, name: str, is_function: bool = False) -> bool:
        """A model calls the functions that it holds, so only those of `methods` are allowed."""
        if "<" in name:  # A lambda, or a definition inside a function.
            return False
        if is_function:
            return name.startswith(_PACKAGE_PREFIXES[0])
        package = name.partition(":")[0].partition(".")[0]
        return name.startswith(_PACKAGE_PREFIXES) or package in self._external_packages


def get_qualified_name(definition: type | FunctionType) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def _stores_state_in_dict(object_class: Any) -> bool:
    has_slots = vars(object_class).get("__slots__") and not issubclass(object_class, MethodSettings)
    return object_class.__new__ is object.__new__ and not has_slots


def _find_definition(name: str) -> Any:
    module_name, _, path = name.partition(":")
    if module_name.startswith(_PACKAGE_PREFIXES):
        importlib.import_module(module_name)
    try:
        definition: Any = reduce(
            lambda scope, key: vars(scope)[key], path.split("."), sys.modules[module_name]
        )
    except KeyError:
        raise ModelFileError(
            f"The model needs {path} from the module {module_name}, and it is not defined. Define "
            "or import it at the top level first: a model file contains no code."
        ) from None
    if get_qualified_name(definition) != name:  # A name that the module only imports.
        raise ValueError(f"{module_name} does not define {path}")
    return definition
