import os
import subprocess
import sys

import numpy as np

from nantonac.evaluation.formula_compiler import apply_compiled
from nantonac.methods.knn.elementwise import compute_log, exponentiate


def compute_power(base, log_factor):
    return exponentiate(compute_log(base) + log_factor)


def test_apply_compiled_exp_and_log_down_to_underflow_match_numpy():
    bases = np.append(np.geomspace(1e-300, 1, 5_000), np.linspace(0.3, 1, 1_000))
    for log_factor in (0.0, -3.0, -720.0, -746.0, -np.inf):
        expected = compute_power(bases, log_factor)
        result = apply_compiled(compute_power, bases, log_factor)
        np.testing.assert_allclose(result, expected, rtol=5e-13, atol=1e-323)
        np.testing.assert_array_equal(result == 0, expected == 0)


def test_apply_compiled_edited_formula_bypasses_disk_cache(tmp_path):
    script = """import numpy, edited
from nantonac.evaluation.formula_compiler import apply_compiled
print(apply_compiled(edited.scale, numpy.ones(1))[0])"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    for factor in (2, 30):
        (tmp_path / "edited.py").write_text(f"def scale(x):\n    return {factor} * x\n")
        assert float(subprocess.check_output([sys.executable, "-c", script], env=env)) == factor
