"""Run the same work on this code and on a checkout of version 0.1.0, one after the other."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure, time_job
from nantonac.core.paths import BUNDLE_DIRECTORY


def get_checkout_env(checkout: Path | None) -> dict[str, str]:
    """Return the variables with which a process imports `checkout`, or with None this code."""
    return {"PYTHONPATH": str((checkout or BUNDLE_DIRECTORY).resolve())}


def run_in_checkout(checkout: Path | None, *arguments: object, home: Path | None = None) -> str:
    """Run Python with `arguments`, and return its standard output.

    Paths must be absolute. NANTONAC_HOME is `home`, or by default an empty directory.
    """
    with tempfile.TemporaryDirectory() as directory:
        env = os.environ | get_checkout_env(checkout) | {"NANTONAC_HOME": str(home or directory)}
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.run(command, env=env, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def compare_command(
    name: str, baseline: Path | None, *arguments: object, min_speedup: float | None = None
) -> list[Figure]:
    """Time a `nantonac` command, including process startup, here and in `baseline`."""

    def time_command(checkout: Path | None) -> float:
        return time_job(lambda: run_in_checkout(checkout, "-m", "nantonac", *arguments))

    return compare_seconds(
        name, time_command(None), time_command(baseline) if baseline else None, min_speedup
    )


def compare_seconds(
    name: str, seconds: float, baseline_seconds: float | None, min_speedup: float | None = None
) -> list[Figure]:
    figures = [Figure(f"{name}, seconds", seconds)]
    if baseline_seconds is not None:
        figures += [
            Figure(f"{name}, seconds in the baseline", baseline_seconds),
            Figure(f"{name}, speedup", baseline_seconds / seconds, minimum=min_speedup),
        ]
    return figures
