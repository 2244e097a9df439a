"""The primitives of formulas that run both on NumPy arrays and, compiled, on scalars.

Such a formula is passed to `UserPairs.apply`. It may use operators, ufuncs without `out`, and the
functions here, for which `evaluation/formula_compiler.py` has vectorisable scalar versions.
"""

import numpy as np

from nantonac.core.arrays import Bools, Floats


def exponentiate(values: Floats) -> Floats:
    """Return eˣ, for x ≤ 0."""
    return np.exp(values)


def compute_log(values: Floats) -> Floats:
    """Return ln x, for a positive x that is not subnormal."""
    return np.log(values)


def select_where(condition: Bools, if_true: Floats, if_false: float) -> Floats:
    return np.where(condition, if_true, if_false)
