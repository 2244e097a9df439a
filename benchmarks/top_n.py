"""Top-10 lists on a seeded 80/20 split of MovieLens 1M, beside LensKit's and Cornac's."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import nantonac
from benchmarks.figures import Figure
from benchmarks.peers import Metrics, run_process
from benchmarks.peers_others import time_model
from nantonac.core.dataset import Dataset

PEER_SCRIPT = Path(__file__).with_name("top_n_peers.py")
PEER_MODELS = ["LensKit EASE", "LensKit SLIM", "LensKit ALS", "Cornac EASE"]
TIMED_METHODS = ["ease-bayes", "ease"]
LIST_METRICS = ["ndcg@10", "precision@10", "recall@10"]
LABELS = frozendict(fit="seconds to fit", seconds="seconds for all lists", megabytes="peak MB")


def split_dataset(source: Path) -> tuple[Dataset, Dataset]:
    """Return the training and test sets, with the films' titles and genres."""
    dataset = nantonac.load(source)
    (question,) = dataset.questions
    is_test = np.random.default_rng(0).random(dataset.answer_count) < 0.2
    train, test = (
        replace(
            dataset, questions=(replace(question, answers=question.answers.filter_entries(mask)),)
        )
        for mask in (~is_test, is_test)
    )
    return train, test


def write_answers(dataset: Dataset, path: Path, min_rating: float = 0) -> None:
    frame = dataset.to_frame().rename(columns={"respondent": "user_id", "item": "item_id"})
    frame.loc[frame["rating"] >= min_rating, ["user_id", "item_id", "rating"]].to_csv(
        path, index=False
    )


def time_method(source: Path, method_id: str, directory: Path) -> Metrics:
    """Time the default call, and write the lists that `evaluate` scores: no minimum support."""
    train, _ = split_dataset(source)
    fit_model = partial(nantonac.fit, train, method_id)  # The second call is cached.
    timings, _ = time_model(lambda: partial(fit_model().recommend_batch, train, top=10))
    lists = fit_model().recommend_batch(train, top=10, min_support=0)
    lists = lists.rename(columns={"respondent": "user_id", "item": "item_id"})
    lists.to_csv(directory / f"{method_id}.csv", index=False)
    return timings


def run_models(python: Path, source: Path, train: Dataset, test: Dataset) -> dict[str, Metrics]:
    """Run each model in a process of its own. LensKit scores all lists."""
    with tempfile.TemporaryDirectory() as name:
        directory, runs = Path(name), {}
        write_answers(train, directory / "train.csv")
        write_answers(test, directory / "relevant.csv", min_rating=4)
        for method_id in TIMED_METHODS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                runs[method_id] = pool.submit(time_method, source, method_id, directory).result()
        for model in [*TIMED_METHODS, *PEER_MODELS]:
            figures = run_process(python.absolute(), PEER_SCRIPT, model, directory)
            runs[model] = runs.get(model, {}) | figures
    return runs


def generate_figures(runs: dict[str, Metrics], means: pd.DataFrame) -> Iterator[Figure]:
    for method_id, metric in product(means.index, means.columns):
        minimum = 0.39 if (method_id, metric) == ("ease-bayes", "ndcg@10") else None
        yield Figure(f"{method_id}, {metric}", means[metric][method_id], minimum=minimum)
    for model, figures in runs.items():
        for name, value in figures.items():
            if model in PEER_MODELS or name in LABELS:
                yield Figure(f"{model}, {LABELS.get(name, name)}", value)
    ndcg = means["ndcg@10"]
    yield Figure("ndcg@10 of ease-bayes over ease", ndcg["ease-bayes"] / ndcg["ease"], minimum=1.08)
    difference = pd.DataFrame(runs).T.loc[TIMED_METHODS, LIST_METRICS] - means
    yield Figure("Largest difference from LensKit's metrics", difference.abs().max().max(), 1e-9)
    peer_seconds = min(runs[model]["seconds"] for model in PEER_MODELS if model.endswith("EASE"))
    for method_id in TIMED_METHODS:
        speedup, minimum = (
            peer_seconds / runs[method_id]["seconds"],
            2 if method_id == "ease" else None,
        )
        yield Figure(f"{method_id}, times faster than the faster EASE", speedup, minimum=minimum)
    peak = max(runs[method_id]["megabytes"] for method_id in TIMED_METHODS)
    yield Figure("Nantonac's peak MB", peak, maximum=1000)


def measure(python: Path, data: Path) -> list[Figure]:
    train, test = split_dataset(data / "ml-1m")
    table = nantonac.evaluate(test, train=train, metrics=[*LIST_METRICS, "coverage@10"])
    means = table.pivot_table("mean", "method", "metric", sort=False)
    return list(generate_figures(run_models(python, data / "ml-1m", train, test), means))
