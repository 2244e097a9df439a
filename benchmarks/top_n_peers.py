"""Run one top-N job with LensKit or Cornac, for top_n.py. Nantonac need not be installed.

Usage: python top_n_peers.py MODEL DIRECTORY. It prints its figures as one line of JSON. DIRECTORY
has train.csv and relevant.csv. A MODEL that is not listed here names a CSV file of lists there.

LensKit scores every model's lists. Each peer lists items for all users in one process.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peers_others import time_model

TOP = 10
Fit = Callable[[], Callable[[], Any]]  # Fits a model, and returns a function that makes the lists.


def prepare_lenskit(name: str, train: pd.DataFrame, **config: Any) -> Fit:
    from lenskit import batch, topn_pipeline
    from lenskit.als import ImplicitMFScorer
    from lenskit.data import from_interactions_df
    from lenskit.knn.ease import EASEScorer
    from lenskit.knn.slim import SLIMScorer
    from lenskit.training import TrainingOptions

    interactions = from_interactions_df(train[["user_id", "item_id"]])
    scorer_class = {"EASE": EASEScorer, "SLIM": SLIMScorer, "ALS": ImplicitMFScorer}[name]
    users = train["user_id"].unique()

    def fit_model() -> Callable[[], Any]:
        pipeline = topn_pipeline(scorer_class(**config))
        pipeline.train(interactions, TrainingOptions(rng=0))
        return lambda: batch.recommend(pipeline, users, TOP, n_jobs=1).to_df()

    return fit_model


def prepare_cornac(train: pd.DataFrame, **config: Any) -> Fit:
    from cornac.data import Dataset
    from cornac.models import EASE

    ratings = Dataset.from_uir(list(train.itertuples(index=False)))
    item_ids, seen = np.array(ratings.item_ids), ratings.csr_matrix

    def recommend_all(model: Any) -> pd.DataFrame:
        """`rank` with `k` is faster than `recommend`, which sorts the whole catalogue."""
        lists = []
        for user in range(ratings.num_users):
            is_unseen = np.ones(ratings.num_items, dtype=bool)
            is_unseen[seen.indices[seen.indptr[user] : seen.indptr[user + 1]]] = False
            lists.append(model.rank(user, np.flatnonzero(is_unseen), k=TOP)[0][:TOP])
        users = np.repeat(ratings.user_ids, TOP)
        return pd.DataFrame({"user_id": users, "item_id": item_ids[np.ravel(lists)]})

    return lambda: partial(recommend_all, EASE(verbose=False, **config).fit(ratings))


# The settings were checked on a validation split of the training ratings.
MODELS = {
    "LensKit EASE": partial(prepare_lenskit, "EASE", regularization=1500),
    "LensKit SLIM": partial(prepare_lenskit, "SLIM", l1_reg=2, l2_reg=500, max_nbrs=300),
    "LensKit ALS": partial(prepare_lenskit, "ALS", embedding_size=32, weight=1, regularization=5),
    "Cornac EASE": partial(prepare_cornac, lamb=16000, posB=False),
}


def score_lists(lists: pd.DataFrame, relevant: pd.DataFrame) -> dict[str, float]:
    """Average LensKit's metrics over the users who have a relevant item."""
    from lenskit.data import ItemList
    from lenskit.metrics import NDCG, Precision, Recall

    metrics = {"ndcg": NDCG(TOP), "precision": Precision(TOP), "recall": Recall(TOP)}
    listed = dict(iter(lists.groupby("user_id")["item_id"]))
    pairs = [
        (
            ItemList(item_ids=listed[user].to_numpy(), ordered=True),
            ItemList(item_ids=ids.to_numpy()),
        )
        for user, ids in relevant.groupby("user_id")["item_id"]
    ]
    return {
        f"{name}@{TOP}": float(np.mean([metric.measure_list(*pair) for pair in pairs]))
        for name, metric in metrics.items()
    }


if __name__ == "__main__":
    model_name, directory = sys.argv[1], Path(sys.argv[2])
    if model_name in MODELS:
        figures, lists = time_model(MODELS[model_name](pd.read_csv(directory / "train.csv")))
    else:
        figures, lists = {}, pd.read_csv(directory / f"{model_name}.csv")
    print(json.dumps(figures | score_lists(lists, pd.read_csv(directory / "relevant.csv"))))
