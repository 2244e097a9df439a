"""Compile numeric loops with numba, which is imported only when the first kernel is requested."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

lazy import numba


@cache
def compile_kernel(function: Callable[..., Any], fastmath: bool = False) -> Callable[..., Any]:
    """Return `function` compiled on its first call. It releases the GIL, and divides as NumPy does.

    `fastmath` permits fused multiply-add and reordered sums. The disk cache is keyed by the source
    file of `function` alone, so it misses an edit to code or constants in another file.
    """
    flags = {"contract", "reassoc"} if fastmath else False
    compile_function = partial(numba.njit, nogil=True, error_model="numpy", fastmath=flags)
    try:
        kernel: Callable[..., Any] = compile_function(function, cache=True)
    except RuntimeError:  # No cache directory is writable, so compile in each process.
        kernel = compile_function(function)
    return kernel
