"""Load time of long CSV files relative to `pandas.read_csv`, and its scaling with row count."""

import io
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.figures import MAX_GROWTH, Figure, time_job
from nantonac import load
from nantonac.datasets.files import SourceFiles

ROW_COUNT = 1_000_000


def build_csv(
    column: str,
    length: int,
    item_count: int,
    row_count: int,
    *,
    named: bool = False,
    shuffled: bool = False,
    timed: bool = False,
) -> bytes:
    """Simulate a file in which each user answers `length` of the items."""
    rng, user_count = np.random.default_rng(0), row_count // length
    first_item = np.repeat(rng.integers(item_count, size=user_count), length)
    position = np.tile(np.arange(length), user_count)
    frame = pd.DataFrame({"user": np.repeat(np.arange(user_count), length)})
    frame["item"] = (first_item + position * (item_count // length)) % item_count
    frame[column] = position + 1 if column == "rank" else rng.integers(1, 6, row_count)
    if timed:
        frame["timestamp"] = rng.integers(10**9, 2 * 10**9, row_count)
    if named:
        frame["user"] = "p" + frame["user"].astype(str)
        frame["item"] = "Dish " + frame["item"].astype(str)
    if shuffled:
        frame = frame.sample(frac=1, random_state=0)
    return frame.to_csv(index=False).encode()


FILES: dict[str, Callable[[int], bytes]] = {
    "ratings, numeric ids": partial(build_csv, "rating", 100, 4000),
    "ratings, names, shuffled": partial(build_csv, "rating", 100, 4000, named=True, shuffled=True),
    "orders of ten, numeric ids": partial(build_csv, "rank", 10, 100),
    "orders of ten, names": partial(build_csv, "rank", 10, 100, named=True),
    "ratings, numeric ids, timestamps": partial(build_csv, "rating", 100, 4000, timed=True),
    "ratings, 50,000 names": partial(build_csv, "rating", 100, 50_000, named=True),
}


def read_csv(content: bytes) -> object:
    return load(SourceFiles.from_bytes("long.csv", content))


def read_with_pandas(content: bytes) -> object:
    return pd.read_csv(io.BytesIO(content))


def time_jobs(*jobs: Callable[[], object], repeats: int = 7) -> list[float]:
    """Return each job's minimum time. Runs are interleaved, so that load affects all equally."""
    best = [np.inf] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            best[index] = min(best[index], time_job(job))
    return best


def measure_peak_bytes(job: Callable[[], object]) -> int:
    """Return tracemalloc's peak plus Arrow's, which tracemalloc does not trace."""
    default_pool = pa.default_memory_pool()
    proxy_pool = pa.proxy_memory_pool(default_pool)
    _POOLS.append(proxy_pool)
    pa.set_memory_pool(proxy_pool)
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1] + int(proxy_pool.max_memory())
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(default_pool)


_POOLS: list[object] = []  # An Arrow pool must outlive every buffer allocated from it.


def measure() -> list[Figure]:
    figures = []
    for name, build in FILES.items():
        content = build(ROW_COUNT)
        large, small = partial(read_csv, content), partial(read_csv, build(ROW_COUNT // 10))
        large_s, pandas_s, small_s = time_jobs(large, partial(read_with_pandas, content), small)
        memory = measure_peak_bytes(large) / measure_peak_bytes(small)
        figures += [
            Figure(f"A million rows, seconds ({name})", large_s),
            Figure(f"A million rows, time over pandas.read_csv's ({name})", large_s / pandas_s, 2),
            Figure(f"Ten times the rows, times the time ({name})", large_s / small_s, MAX_GROWTH),
            Figure(f"Ten times the rows, times the memory ({name})", memory, MAX_GROWTH),
        ]
    return figures
