"""Expand lists of setting values into one labelled method per combination."""

from collections.abc import Iterable, Mapping

from nantonac.core.errors import InvalidParameterError
from nantonac.methods.base import Method
from nantonac.methods.registry import METHODS, MethodLike, configure_methods, find_method

MAX_COMBINATIONS = 1000


def expand_grids(
    methods: list[str | Method], settings: Mapping[str, object], against: MethodLike | None
) -> tuple[list[Method], str | None]:
    """Return the configured methods, with ids such as "cls[k=2]" for a grid, and the baseline's id.

    The baseline `against`, and any method that has a grid, is added to `methods`.
    """
    grids = {
        key: list(values)
        for key, values in settings.items()
        if isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    }
    available = dict(METHODS) | {
        method.id: method for method in methods if isinstance(method, Method)
    }
    is_label = isinstance(against, str) and against not in available and "[" in against
    if against and not is_label:
        methods = [*methods, against if isinstance(against, str) else find_method(against)]
        against = find_method(against, available).id
    for key, values in grids.items():
        if not values:
            raise InvalidParameterError("settings", {key: values}, "non-empty lists of values")
    # The first values stand in for the grids, so that the keys are validated.
    first_values = {**settings, **{key: values[0] for key, values in grids.items()}}
    configured = {method.id: method for method in configure_methods(methods, first_values)}
    variants = {method_id: [(method, list[str]())] for method_id, method in configured.items()}
    for key, values in grids.items():
        prefix, _, name = key.rpartition(".")
        method_id, name = find_method(prefix, available | configured).id, name.strip().lower()
        if method_id not in variants:
            return expand_grids([*methods, method_id], settings, against)
        if len(variants[method_id]) * len(values) > MAX_COMBINATIONS:
            count = len(variants[method_id]) * len(values)
            raise InvalidParameterError(
                "settings", count, f"at most {MAX_COMBINATIONS} combinations"
            )
        variants[method_id] = [
            (method.replace_setting(name, value), [*labels, f"{name}={value}"])
            for method, labels in variants[method_id]
            for value in values
        ]
    expanded = {
        f"{method_id}[{','.join(labels)}]" if labels else method_id: method
        for method_id, rows in variants.items()
        for method, labels in rows
    }
    if against and against not in expanded:
        raise InvalidParameterError("against", against, f"one of {', '.join(expanded)}")
    baseline_id = str(against) if against else None
    return [method.replace_id(label) for label, method in expanded.items()], baseline_id
