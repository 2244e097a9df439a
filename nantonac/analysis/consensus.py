"""Compare one user's ranks with the consensus order."""

import numpy as np
import pandas as pd

from nantonac.core.arrays import Floats, compute_mid_ranks
from nantonac.core.dataset import Dataset
from nantonac.core.preferences import Preferences
from nantonac.evaluation.statistics import TIE_TOLERANCE
from nantonac.methods.baselines import POPULAR
from nantonac.runtime.model_cache import get_model


def rank_scores(score: Floats) -> Floats:
    """Return the `consensus_rank` of each score of the `popular` method."""
    return compute_mid_ranks(-score, np.zeros(len(score), dtype=np.intp), TIE_TOLERANCE)


def compare_with_consensus(
    dataset: Dataset, query: Preferences, min_support: int = 1
) -> pd.DataFrame:
    """Return the user's rank and the consensus rank of each item that has `min_support`.

    A positive `difference` means that the user likes the item more than the consensus does.
    """
    ranks = query.merged_orders
    if not len(ranks.value):
        ranks = query.ratings.replace_values(-query.ratings.value)
    prediction = get_model(dataset, POPULAR, seed=0).predict(query, ranks.item)
    has_support = prediction.support[0] >= min_support
    ranks, score = ranks.filter_entries(has_support).rank_values(), prediction.score[0, has_support]
    table = pd.DataFrame(
        {
            "index": ranks.item,
            "item": [dataset.items[item].id for item in ranks.item],
            "name": [dataset.items[item].name for item in ranks.item],
            "your_rank": ranks.value,
            "consensus_rank": rank_scores(score),
        }
    )
    table["difference"] = table["consensus_rank"] - table["your_rank"]
    return table.sort_values("your_rank", kind="stable", ignore_index=True)
