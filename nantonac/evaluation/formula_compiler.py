"""Compile an elementwise NumPy formula into one vectorised loop, without temporary arrays."""

import inspect
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numba import extending, types
from numba.core import cgutils

from nantonac.core.arrays import Floats
from nantonac.core.compilation import compile_kernel
from nantonac.methods.knn import elementwise

_LN_2 = math.log(2)
_MANTISSA_BITS = 52
_SQRT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)
# Taylor series, from the highest power: of eˣ, and of artanh(x) / x in x².
_EXP_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ARTANH_COEFFICIENTS = tuple(1 / power for power in range(19, 0, -2))


def apply_compiled(formula: Callable[..., Floats], *arguments: Floats | float) -> Floats:
    """Return `formula(*arguments)`, for scalars and contiguous vectors as long as the first."""
    result = np.empty(np.size(arguments[0]))
    _compile_formula(formula)(arguments, result)
    return result


@cache
def _compile_formula(formula: Callable[..., Floats]) -> Callable[..., None]:
    extending.register_jitable(error_model="numpy", forceinline=True)(formula)
    source = Path(inspect.getfile(formula)).read_bytes()

    def fill_result(arguments: tuple[Any, ...], result: Floats) -> None:
        _ = source  # numba's cache key includes the closure, so an edit to `formula` recompiles.
        for index in range(len(result)):
            result[index] = formula(*_load_elements(arguments, index))

    fill_result.__qualname__ = formula.__name__  # Gives each formula its own cache files.
    return compile_kernel(fill_result)


def _define_load_elements(typing_context: Any, arguments: Any, index: Any) -> Any:
    """Replace each array in the tuple `arguments` by its element at `index`."""
    result_type = types.Tuple([getattr(argument, "dtype", argument) for argument in arguments])

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        elements = cgutils.unpack_tuple(builder, values[0])
        for position, argument in enumerate(arguments):
            if isinstance(argument, types.Array):
                array = context.make_array(argument)(context, builder, elements[position])
                elements[position] = builder.load(builder.gep(array.data, [values[1]]))
        return context.make_tuple(builder, result_type, elements)

    if any(getattr(argument, "layout", "C") != "C" for argument in arguments):
        return None
    return result_type(arguments, types.intp), generate_code


_load_elements: Any = extending.intrinsic(_define_load_elements)


def _implement_scalar(primitive: Callable[..., Floats]) -> Callable[[Any], Any]:
    """Register the decorated function as numba's implementation of `primitive`."""
    options: Any = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}
    register = extending.overload(primitive, jit_options=options, strict=False)
    return lambda implementation: register(lambda *_: implementation)


# numba's own exp and log call libm, which does not vectorise and is four times slower.
@_implement_scalar(elementwise.exponentiate)
def _exponentiate(x: float) -> float:
    """eˣ = 2ᵏ · eʳ, with |r| ≤ ½ ln 2."""
    x = max(x, -800.0)  # Underflows to 0.
    k = np.rint(x * (1 / _LN_2))
    remainder, series = x - k * _LN_2, 0.0
    for coefficient in _EXP_COEFFICIENTS:
        series = series * remainder + coefficient
    # Adding to the exponent's bits multiplies by 2^(k + 200). The result may be subnormal.
    bits = np.float64(series).view(np.int64) + ((np.int64(np.int32(k)) + 200) << _MANTISSA_BITS)
    return np.int64(bits).view(np.float64) * 2.0**-200


@_implement_scalar(elementwise.compute_log)
def _compute_log(x: float) -> float:
    """ln(2ᵏ · m) = k ln 2 + 2 artanh((m − 1) / (m + 1)), with m in [√½, √2)."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (k << _MANTISSA_BITS)).view(np.float64)
    ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _ARTANH_COEFFICIENTS:
        series = series * (ratio * ratio) + coefficient
    return np.int32(k) * _LN_2 + 2 * ratio * series


@_implement_scalar(elementwise.select_where)
def _select_where(condition: bool, if_true: float, if_false: float) -> float:
    return if_true if condition else if_false
