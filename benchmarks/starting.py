"""Time to first result: from the command line, and in a browser on a fresh install."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.figures import Figure, time_job
from benchmarks.formats import encode_long_csv
from benchmarks.servers import Server
from benchmarks.shapes import simulate_sushi_like

CHART_SELECTOR = "[data-testid=stVegaLiteChart] .marks"


@contextmanager
def open_fresh_install(path: str) -> Iterator[tuple[Page, float]]:
    """Yield a loading page, and the `perf_counter` time at which `nantonac serve` started."""
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as directory:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start_time = time.perf_counter()
        server = Server(Path(directory, "home"))
        try:
            page.goto(server.url + path)
            yield page, start_time
        finally:
            server.stop()


def measure_pages(upload_path: Path) -> Iterator[Figure]:
    with open_fresh_install("/") as (page, start_time):
        while not page.locator(".handle").first.is_visible():  # wait_for polls every 0.5 s.
            assert time.perf_counter() < start_time + 60
            time.sleep(0.02)
        yield Figure("From `serve` to a usable list, seconds", time.perf_counter() - start_time, 3)
        sizes = page.evaluate("performance.getEntries().map(entry => entry.transferSize ?? 0)")
        yield Figure("Downloaded by then, MB", sum(sizes) / 1e6)
        page.get_by_role("button", name="For researchers").click()
        page.get_by_role("menuitem", name="Experiments", exact=True).click()
        chart = page.locator(CHART_SELECTOR).first
        yield Figure("Then the first chart, seconds", time_job(chart.wait_for), 3)
        page.get_by_role("button", name="For researchers").click()
        page.get_by_role("menuitem", name="Data", exact=True).click()
        page.locator("input[type=file]").set_input_files(upload_path)
        button = page.get_by_role("button", name="Use this data")
        yield Figure("Upload of 10,000 × 100 to its preview, seconds", time_job(button.wait_for))


def time_nantonac_command(data_directory: str, *arguments: object, repeats: int = 3) -> float:
    command = [sys.executable, "-m", "nantonac", *map(str, arguments)]
    env = {**os.environ, "NANTONAC_HOME": data_directory}
    run_command = partial(subprocess.run, command, env=env, check=True, capture_output=True)
    return min(time_job(run_command) for _ in range(repeats))


def measure(data: Path | None = None) -> list[Figure]:
    with tempfile.TemporaryDirectory() as directory:
        time_command = partial(time_nantonac_command, directory)
        files = {}
        for user_count, item_count in [(500, 20), (10_000, 100), (50_000, 100), (50_000, 2_000)]:
            path = Path(directory, f"{user_count}-{item_count}.csv")
            files[f"{user_count:,} × {item_count:,}"] = path
            path.write_bytes(encode_long_csv(simulate_sushi_like(user_count, item_count)))
        figures = [
            Figure("`nantonac --help`, seconds", time_command("--help"), 0.3),
            *measure_pages(files.pop("10,000 × 100")),
            Figure(
                "`recommend` on the panel, seconds", time_command("recommend", "--order", "1,2,3")
            ),
        ]
        movielens = {name: data / name for name in ("ml-latest-small", "ml-1m")} if data else {}
        for name, path in (files | movielens).items():
            answers = ["--order", "1,2,3"] if name in files else ["--ratings", "1=5,2=3,3=1"]
            seconds = time_command("recommend", "--data", path, *answers, repeats=1)
            figures.append(Figure(f"`recommend`, reading and fitting {name}, seconds", seconds))
            seconds = time_command("evaluate", "--data", path, "--users", 500, repeats=1)
            figures.append(Figure(f"`evaluate --users 500` on {name}, seconds", seconds))
    return figures
