"""The slowest fits and evaluations, each in a new process, here and in the baseline."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import nantonac
from benchmarks.baseline import compare_command, compare_seconds, run_in_checkout
from benchmarks.figures import Figure
from benchmarks.fitting import list_default_methods
from benchmarks.formats import encode_long_csv
from benchmarks.shapes import simulate_sushi_like

MIN_FIT_SPEEDUP, MIN_EVALUATE_SPEEDUP = 3, 4
# The time excludes reading the data, and includes loading numba and its kernels.
_FIT_SCRIPT = """
import sys, time, nantonac
data, fit = nantonac.load(sys.argv[1]), nantonac.fit
start = time.perf_counter()
for method in sys.argv[2:]:
    fit(data, method)
print(time.perf_counter() - start)
"""


def time_fits(checkout: Path | None, source: Path | str, ids: list[str]) -> float:
    return float(run_in_checkout(checkout, "-c", _FIT_SCRIPT, source, *ids))


def measure_compilation(directory: Path) -> list[Figure]:
    ids = list_default_methods(nantonac.load("simulated"))
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(directory / "kernels")):
        return [
            Figure(
                f"Fit the panel's default methods, {state}, seconds",
                time_fits(None, "simulated", ids),
            )
            for state in ("compiling the kernels", "with cached kernels")
        ]


def compile_kernels() -> None:
    """Fill numba's disk cache, as the first fits after an installation do."""
    for item_count in (100, 2_000):
        dataset = simulate_sushi_like(500, item_count)
        nantonac.evaluate(dataset, methods=[*list_default_methods(dataset), "bayes-mf"])


def measure(data_directory: Path | None = None, baseline: Path | None = None) -> list[Figure]:
    compile_kernels()
    with tempfile.TemporaryDirectory() as directory:
        figures, path = measure_compilation(Path(directory)), Path(directory, "answers.csv")
        for item_count in (100, 2_000):
            dataset = simulate_sushi_like(50_000, item_count)
            path.write_bytes(encode_long_csv(dataset))
            ids = list_default_methods(dataset)
            figures += compare_seconds(
                f"Fit the default methods to 50,000 × {item_count:,}",
                time_fits(None, path, ids),
                time_fits(baseline, path, ids) if baseline else None,
                MIN_FIT_SPEEDUP,
            )
        path.write_bytes(encode_long_csv(simulate_sushi_like(10_000, 100)))
        sources: dict[str, list[object]] = {"10,000 × 100": [path]}
        if data_directory:
            movielens = data_directory.resolve() / "ml-latest-small"
            sources["500 users of ml-latest-small"] = [movielens, "--users", 500]
        for name, source in sources.items():
            command = "evaluate", "--method", "bayes-mf", "--data", *source
            label = f"`evaluate` with bayes-mf on {name}"
            figures += compare_command(label, baseline, *command, min_speedup=MIN_EVALUATE_SPEEDUP)
    return figures
