"""Measure every figure in docs/figures.md, on Linux. Exits with 1 if one misses its target."""

import argparse
import multiprocessing
import os
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from benchmarks.figures import Figure, print_figures

# Each part's module and function, its required options, and its optional ones.
PARTS = {
    "accuracy": ("accuracy.measure", ["data"], []),
    "peers": ("peers.measure", ["peers", "data"], []),
    "top-n": ("top_n.measure", ["peers", "data"], []),
    "svdpp": ("peers.measure_svdpp", ["peers", "data"], []),
    "reproduction": ("reproduction.measure", ["data"], ["baseline"]),
    "starting": ("starting.measure", [], ["data"]),
    "caching": ("caching.measure", [], ["baseline"]),
    "fitting": ("fitting.measure", [], ["data"]),
    "speedups": ("fit_speedups.measure", [], ["data", "baseline"]),
    "load": ("visitors.measure_capacity", [], ["baseline"]),
    "visitors": ("visitors.measure", [], ["data"]),
    "analysis": ("analysis.measure_speed", ["data"], []),
    "inference": ("analysis.measure_inference", [], ["data"]),
    "reading": ("reading.measure", [], []),
    "formats": ("formats.measure", [], ["data"]),
    "designs": ("designs.measure", [], ["postgres"]),
    "segments": ("segments.measure", [], []),
    "study": ("large_study.measure", [], ["baseline"]),
    "study-postgres": ("large_study.measure_postgres", ["postgres"], ["baseline"]),
    "classroom": ("classroom.measure", [], ["postgres", "baseline"]),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {', '.join(PARTS)}")
    parser.add_argument(
        "--data", type=Path, help="a directory with sushi3-2016, ml-1m and ml-latest-small"
    )
    parser.add_argument(
        "--peers", type=Path, help="the Python of an environment with benchmarks/requirements.txt"
    )
    parser.add_argument("--baseline", type=Path, help="a checkout of version 0.1.0 to compare with")
    parser.add_argument("--postgres", metavar="URL", help="a server for temporary schemas")
    args = parser.parse_args()
    if unknown := [part for part in args.parts if part not in PARTS]:
        parser.error(f"PART must be one of {', '.join(PARTS)}, got {unknown[0]!r}.")
    return args


def run_part(function: str, *options: object) -> list[Figure]:
    """Use a new process, so that parts share no caches."""
    module, _, name = function.partition(".")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        measure = getattr(import_module(f"benchmarks.{module}"), name)
        return list(pool.submit(measure, *options).result())


def main() -> int:
    args, figures = parse_arguments(), []
    for name in [name for name in os.environ if name.startswith("NANTONAC_")]:
        del os.environ[name]  # Never touch a real study.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command line and the server do.
    for part in args.parts or PARTS:
        function, required, optional = PARTS[part]
        if missing := [f"--{option}" for option in required if getattr(args, option) is None]:
            print(f"\n## {part}: left out, without {' and '.join(missing)}")
            continue
        print(f"\n## {part}", flush=True)
        start_time = time.monotonic()
        try:
            results = run_part(function, *(getattr(args, name) for name in required + optional))
        except Exception:  # The remaining parts still run.
            traceback.print_exc()
            results = [Figure(f"Failures of the part {part}", 1, maximum=0)]
        print_figures(results)
        print(f"{part} took {time.monotonic() - start_time:.0f} s", flush=True)
        figures += results
    missed = [figure for figure in figures if not figure.meets_target]
    print(f"\n## {len(missed)} of {sum(bool(f.target) for f in figures)} targets missed")
    print_figures(missed)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
