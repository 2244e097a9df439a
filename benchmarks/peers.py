"""Compare Nantonac with Surprise, Cornac and LensKit on the same ratings and targets.

The peers do less work: they fit once, on all users, without any of the hidden ratings.
Nantonac runs its whole protocol: ten folds on SUSHI, one rating hidden at a time on MovieLens.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.figures import Figure
from nantonac import load
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.all_but_one import hide_ratings
from nantonac.evaluation.protocols import Sample
from nantonac.methods import factors

PEER_SCRIPT = Path(__file__).with_name("peers_others.py")
PEERS = ["Surprise", "Cornac", "LensKit"]
ZHANG_METHODS = [method.id for method in factors.METHODS if method.id != "factor-all"]
REPEATS = 3

type Metrics = dict[str, float]
type Job = dict[str, Any]


def build_sushi_job(source: Path) -> Job:
    """Train on set B's ratings, and score set A for every user."""
    dataset = load(source)
    assert dataset.reference is not None
    targets = dataset.reference.answers
    return _build_job(dataset.preferences.ratings, targets.row, targets.item)


def build_movielens_job(source: Path, rounds: int) -> Job:
    """Predict exactly the ratings that `evaluate` hides with seed 0."""
    data, seed = load(source).preferences, [0, 0]
    ratings = Sample(data, None).draw(data.user_count, None, seed).preferences.ratings
    hidden = hide_ratings(ratings, rounds, seed).entries.ravel()
    train = ratings.filter_entries(~np.isin(np.arange(len(ratings.value)), hidden))
    job = _build_job(train, ratings.row[hidden], ratings.item[hidden])
    return job | {"true": ratings.value[hidden]}


def _build_job(train: SparseRows, users: Any, items: Any) -> Job:
    columns = {"user": train.row, "item": train.item, "rating": train.value}
    return columns | {"target_user": users, "target_item": items}


def run_peer(python: Path, library: str, job: Job, repeats: int = REPEATS) -> Metrics:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "job.npz")
        np.savez(path, repeats=repeats, **job)
        return run_process(python.absolute(), PEER_SCRIPT, library, path)


def run_nantonac(source: Path, repeats: int = REPEATS, **arguments: object) -> Metrics:
    argv = [source.absolute(), repeats, json.dumps(arguments)]
    return run_process(sys.executable, "-m", "benchmarks.peers_ours", *argv)


def run_process(*command: object) -> Metrics:
    output = subprocess.check_output(list(map(str, command)), text=True)
    return dict(json.loads(output.splitlines()[-1]))


def _build_figures(job: str, runs: dict[str, Metrics]) -> list[Figure]:
    labels = {
        "seconds": "seconds at best",
        "first": "seconds the first time",
        "megabytes": "peak MB",
        "mae": "MAE",
        "rmse": "RMSE",
    }
    return [
        Figure(f"{job}, {library}, {labels[name]}", value)
        for library, metrics in runs.items()
        for name, value in metrics.items()
    ]


def measure(python: Path, data: Path) -> list[Figure]:
    sushi, movielens = data / "sushi3-2016", data / "ml-1m"
    sushi_job, movielens_job = build_sushi_job(sushi), build_movielens_job(movielens, rounds=100)
    sushi_runs = {peer: run_peer(python, peer, sushi_job) for peer in PEERS}
    scr = run_nantonac(sushi, methods=["scr"])
    ml_runs = {peer: run_peer(python, peer, movielens_job) for peer in PEERS}
    # numba compiles once per installation, whereas the peers are precompiled.
    run_nantonac(movielens, 1, methods=ZHANG_METHODS, users=100, rounds=1)
    pearson = run_nantonac(movielens, methods=["pearson"], rounds=100)
    zhang = run_nantonac(movielens, methods=ZHANG_METHODS, rounds=100)

    def compute_speedup(nantonac_run: Metrics, peers: dict[str, Metrics]) -> float:
        return min(metrics["seconds"] for metrics in peers.values()) / nantonac_run["seconds"]

    sushi_speedup = compute_speedup(scr, sushi_runs)
    peak = max(metrics["megabytes"] for metrics in (scr, pearson, zhang))
    return [
        *_build_figures("SUSHI", sushi_runs | {"Nantonac": scr}),
        *_build_figures("MovieLens", ml_runs | {"Nantonac": pearson, "Nantonac's ten": zhang}),
        Figure("SUSHI, times faster than the fastest other", sushi_speedup, minimum=5),
        Figure("MovieLens, one method, times faster", compute_speedup(pearson, ml_runs), minimum=3),
        Figure(
            "MovieLens, ten methods, share of Cornac's time for one",
            zhang["seconds"] / ml_runs["Cornac"]["seconds"],
            maximum=0.33,
        ),
        Figure("Nantonac's peak MB", peak, maximum=800),
    ]


def measure_svdpp(python: Path, data: Path) -> list[Figure]:
    """Ten rounds hide one rating of each user, so each side fits once, on the same ratings."""
    movielens = data / "ml-1m"
    peer_run = run_peer(python, "SVD++", build_movielens_job(movielens, 10), repeats=1)
    nantonac_run = run_nantonac(movielens, 1, methods=["bayes-mf"], rounds=10)
    del peer_run["first"], nantonac_run["first"]
    return _build_figures("MovieLens", {"Surprise's SVD++": peer_run, "bayes-mf": nantonac_run})
