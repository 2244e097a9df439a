"""The registry of methods, in display order, and their lookup and configuration by id."""

import copy
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import entry_points
from typing import Any, get_args

from nantonac.core.errors import InvalidParameterError, NantonacError, PluginWarning, emit_warning
from nantonac.core.preferences import Preferences
from nantonac.methods import baselines, bayes_mf, ease, factors, taste
from nantonac.methods.base import InputType, Method
from nantonac.methods.clustering import models
from nantonac.methods.knn import correlation, default_voting
from nantonac.methods.selection import has_self_selected_ratings

type MethodLike = str | Method | type[Method]  # An id, an instance or a subclass.

ENTRY_POINT_GROUP = "nantonac.methods"
_MAX_TASTE_ITEMS = 200  # With more items, bayes-mf is more accurate than the taste model.

_METHOD_LIST: list[Method] = [
    taste.TASTE_ORDERS,
    correlation.RCR,
    correlation.SCR,
    models.CLS,
    models.HCR,
    baselines.POPULAR,
    taste.TASTE_RATINGS,
    taste.TASTE_BOTH,
    default_voting.RCR_DV,
    default_voting.RCR_DV_NEUTRAL,
    correlation.SCR_MINMAX,
    *factors.METHODS,
    factors.COSINE,
    bayes_mf.BAYES_MF,
    ease.EASE_BAYES,
    ease.EASE,
    baselines.MOST_RATED,
]
_BUILT_IN_METHODS = frozendict((method.id, method) for method in _METHOD_LIST)


class MethodRegistry(Mapping[str, Method]):
    """The methods by id. Plugins load on first lookup, so that they can import this module."""

    def __init__(self) -> None:
        self._methods = dict(_BUILT_IN_METHODS)
        self._has_loaded_plugins, self._lock = False, threading.RLock()

    def __getitem__(self, method_id: str) -> Method:
        self.load_plugins()
        return self._methods[method_id]

    def __iter__(self) -> Iterator[str]:
        self.load_plugins()
        return iter(list(self._methods))

    def __len__(self) -> int:
        self.load_plugins()
        return len(self._methods)

    def register(self, method: Method | type[Method]) -> None:
        method = instantiate_method(method)
        if method.id in _BUILT_IN_METHODS:
            raise NantonacError(f"{method.id!r} is the id of a built-in method. Choose another.")
        if method.id == "all" or not re.fullmatch(r"\w[\w-]*", method.id):
            raise InvalidParameterError(
                "id", method.id, "letters, digits and dashes, and not 'all'"
            )
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", method.colour):
            raise InvalidParameterError("colour", method.colour, "of the form '#1b8fa8'")
        self._methods[method.id] = method

    def load_plugins(self) -> None:
        with self._lock:
            if self._has_loaded_plugins:
                return
            self._has_loaded_plugins = True
            for entry_point in entry_points(group=ENTRY_POINT_GROUP):
                try:
                    method = copy.copy(instantiate_method(entry_point.load()))
                    if type(self._methods.get(method.id, method)) is not type(method):
                        raise NantonacError(f"Another method has the id {method.id!r}.")
                    method.is_plugin = True
                    self.register(method)
                except (Exception, SystemExit) as error:
                    emit_warning(
                        f"Skipped the plugin {entry_point.name} ({entry_point.value}). "
                        f"{type(error).__name__}: {error}",
                        PluginWarning,
                    )


METHODS = MethodRegistry()


def get_default_methods(training_data: Preferences, query: Preferences | None = None) -> list[str]:
    """Return the default ids: the best for top-N lists, the papers' methods and the baseline.

    They are for orders if `query`, or without one `training_data`, has an order.
    """
    if training_data.is_implicit and not len(training_data.orders.value):
        return ["ease", "most-rated"]
    if len((query or training_data).orders.value):
        return ["taste-orders", "rcr", "scr", "cls", "hcr", "popular"]
    best_id = "taste-ratings" if len(training_data.items) <= _MAX_TASTE_ITEMS else "bayes-mf"
    method_ids = [best_id, "factor-overlap-z", "scr", "popular"]
    return ["ease-bayes", *method_ids] if has_self_selected_ratings(training_data) else method_ids


def find_method(method: MethodLike, methods: Mapping[str, Method] = METHODS) -> Method:
    """Look up an id in `methods`, instantiate a subclass, or return an instance unchanged."""
    if not isinstance(method, str):
        return instantiate_method(method)
    method_id = method if method in methods else method.strip().lower()
    if method_id not in methods:
        raise NantonacError(f"There is no method {method!r}. Choose from {', '.join(methods)}.")
    return methods[method_id]


def configure_methods(
    methods: MethodLike | Iterable[MethodLike], settings: Mapping[str, object] | None = None
) -> list[Method]:
    """Return the distinct `methods`, or "all", with `settings` such as {"cls.k": 3}.

    An id, here or in `settings`, refers first to an instance or a subclass in `methods`.
    """
    requested = list_requested_methods(methods)
    instances: dict[str, Method] = {}
    for method in requested:
        if isinstance(method, str):
            continue
        first = instances.setdefault(method.id, method)
        if first != method or repr(vars(first)) != repr(vars(method)):
            raise NantonacError(
                f"Two different methods have the id {method.id!r}. Rename one with replace_id()."
            )
    available = {**METHODS, **instances}
    for key, value in (settings or {}).items():
        prefix, separator, name = key.rpartition(".")
        if not separator:
            raise NantonacError(
                f"A setting must be named METHOD.SETTING, as in cls.k, got {key!r}."
            )
        method = find_method(prefix, available)
        available[method.id] = method.replace_setting(name.strip().lower(), value)
    if "all" in requested:
        return list(available.values())
    ids = dict.fromkeys(find_method(method, available).id for method in requested)
    return [available[method_id] for method_id in ids]


def list_requested_methods(methods: MethodLike | Iterable[MethodLike]) -> list[str | Method]:
    """Normalize a `methods` argument to a list of ids and instances."""
    is_collection = isinstance(methods, Iterable) and not isinstance(methods, str)
    values: list[Any] = [*methods] if is_collection else [methods]  # type: ignore[misc]
    return [value if isinstance(value, str) else instantiate_method(value) for value in values]


def instantiate_method(method: object) -> Method:
    """Return a validated instance, from an instance or a subclass of `Method`."""
    if isinstance(method, type) and issubclass(method, Method):
        if method.__abstractmethods__:
            raise NantonacError(f"{method.__name__} must define fit_model(training_data, seed).")
        method = method()
    if not isinstance(method, Method):
        raise InvalidParameterError("method", method, "a subclass or an instance of Method")
    class_name = type(method).__name__
    method_id = getattr(method, "id", None)
    is_id_taken = type(_BUILT_IN_METHODS.get(str(method_id), method)) is not type(method)
    if not isinstance(method_id, str) or is_id_taken:
        raise NantonacError(
            f"{class_name}.id must be a string that no built-in method has, got {method_id!r}."
        )
    if method.input_type not in (input_types := get_args(InputType.__value__)):
        raise NantonacError(
            f"{class_name}.input_type must be one of {input_types}, got {method.input_type!r}."
        )
    if not hasattr(method, "settings"):
        raise NantonacError(f"{class_name}.__init__ must call super().__init__().")
    return method
