"""Run one job with one peer library, for peers.py. Nantonac need not be installed.

Usage: python peers_others.py LIBRARY JOB.npz. It prints its figures as one line of JSON.

Each library keeps its default neighbourhood size, may use every core, and uses its fastest API.
The timing covers fitting and prediction, but not imports or building its data structures.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Run = Callable[[], Any]  # Fits a model and returns its predictions for the targets.


def prepare_surprise(model: Any, train: pd.DataFrame, targets: pd.DataFrame) -> Run:
    from surprise import Dataset, Reader

    scale = Reader(rating_scale=(train["rating"].min(), train["rating"].max()))
    ratings = Dataset.load_from_df(train, scale).build_full_trainset()
    queries = list(zip(targets["user"].tolist(), targets["item"].tolist(), strict=True))

    def fit_and_predict() -> Any:
        model.fit(ratings)
        return [model.predict(user, item).est for user, item in queries]

    return fit_and_predict


def prepare_surprise_knn(train: pd.DataFrame, targets: pd.DataFrame) -> Run:
    from surprise import KNNWithMeans

    model = KNNWithMeans(sim_options={"name": "pearson"}, verbose=False)
    return prepare_surprise(model, train, targets)


def prepare_svdpp(train: pd.DataFrame, targets: pd.DataFrame) -> Run:
    from surprise import SVDpp

    return prepare_surprise(SVDpp(random_state=0, cache_ratings=True), train, targets)


def prepare_cornac(train: pd.DataFrame, targets: pd.DataFrame) -> Run:
    from cornac.data import Dataset
    from cornac.models import UserKNN

    ratings = Dataset.from_uir(list(train.itertuples(index=False)))
    users = targets["user"].map(ratings.uid_map).to_numpy()
    items = targets["item"].map(ratings.iid_map).fillna(-1).to_numpy(dtype=int)
    user_indices = [np.asarray(indices) for indices in targets.groupby("user").indices.values()]
    # Scoring a whole catalogue in one call is faster only when the catalogue is small.
    is_batched = ratings.num_items <= 100

    def fit_and_predict() -> Any:
        model = UserKNN(similarity="pearson", verbose=False).fit(ratings)
        predicted = np.full(len(targets), ratings.global_mean)
        for indices in user_indices:
            user, known = users[indices[0]], indices[items[indices] >= 0]
            if is_batched:
                predicted[known] = model.score(user)[items[known]]
            else:
                predicted[known] = [model.score(user, item) for item in items[known]]
        return predicted

    return fit_and_predict


def prepare_lenskit(train: pd.DataFrame, targets: pd.DataFrame) -> Run:
    from lenskit.data import ItemList, from_interactions_df
    from lenskit.knn import UserKNNScorer

    ratings = from_interactions_df(train.rename(columns={"user": "user_id", "item": "item_id"}))
    queries = []
    for user, indices in targets.groupby("user").indices.items():
        items, inverse = np.unique(targets["item"].to_numpy()[indices], return_inverse=True)
        queries.append((user, indices, ItemList(item_ids=items), inverse))

    def fit_and_predict() -> Any:
        model = UserKNNScorer()
        model.train(ratings)
        predicted = np.empty(len(targets))
        for user, indices, items, inverse in queries:
            predicted[indices] = model(user, items).scores()[inverse]
        return np.nan_to_num(predicted, nan=train["rating"].mean())

    return fit_and_predict


LIBRARIES = {
    "Surprise": prepare_surprise_knn,
    "Cornac": prepare_cornac,
    "LensKit": prepare_lenskit,
    "SVD++": prepare_svdpp,
}


def read_peak_megabytes() -> float:
    """Return this process's peak RSS, on Linux. `getrusage` would include its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def time_runs(run: Run, repeats: int) -> tuple[dict[str, float], Any]:
    """Return the metrics and the result. The minimum time excludes transient system load."""
    seconds, result, megabytes = [], None, 0.0
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
        megabytes = megabytes or read_peak_megabytes()
        if sum(seconds) > 15:
            break
    return {"seconds": min(seconds), "first": seconds[0], "megabytes": megabytes}, result


def time_model(fit_model: Callable[[], Run]) -> tuple[dict[str, float], Any]:
    """Time one fit, and then the function that it returns."""
    start = time.perf_counter()
    recommend = fit_model()
    fit_seconds = time.perf_counter() - start
    timings, lists = time_runs(recommend, repeats=3)
    del timings["first"]
    return {"fit": fit_seconds, **timings}, lists


if __name__ == "__main__":
    job = np.load(sys.argv[2])
    train = pd.DataFrame({name: job[name] for name in ("user", "item", "rating")})
    targets = pd.DataFrame({"user": job["target_user"], "item": job["target_item"]})
    metrics, predicted = time_runs(LIBRARIES[sys.argv[1]](train, targets), int(job["repeats"]))
    if "true" in job:
        error = np.asarray(predicted) - job["true"]
        metrics |= {"mae": np.abs(error).mean(), "rmse": np.sqrt((error**2).mean())}
    print(json.dumps(metrics))
