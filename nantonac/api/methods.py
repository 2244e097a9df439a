"""`list_methods` and `register_method`."""

import pandas as pd

from nantonac.methods.base import Method
from nantonac.methods.registry import METHODS


def list_methods() -> pd.DataFrame:
    """List the built-in, installed and registered methods.

    Returns:
        A frame with the columns method (its id), takes (the kind of answer that it needs from a
        user), settings (with their defaults) and summary.

    Example:
        >>> nantonac.list_methods().set_index("method").loc["cls", "settings"]
        'k=2 starts=10 iterations=30'
    """
    rows = []
    for method in METHODS.values():
        settings = " ".join(f"{name}={value}" for name, value in method.get_settings().items())
        rows.append((method.id, method.input_type, settings, method.summary))
    return pd.DataFrame(rows, columns=["method", "takes", "settings", "summary"])


def register_method[MethodT: Method | type[Method]](method: MethodT) -> MethodT:
    """Make your own method available by id in this process. It also works as a class decorator.

    Args:
        method: A subclass or an instance of `Method`. It replaces a method that was registered
            with the same id, so a notebook cell can be rerun.

    Returns:
        `method`.

    Raises:
        NantonacError: `method` is invalid, or has the id of a built-in method.
    """
    METHODS.register(method)
    return method
