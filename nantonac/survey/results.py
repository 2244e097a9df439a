"""A study's result tables, as tidy frames. Every interval is a 95% confidence interval."""

from collections import Counter
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from nantonac.analysis.consensus import rank_scores
from nantonac.analysis.contradictions import flag_contradicting_rows
from nantonac.core.arrays import Floats, correlate_centred_ranks
from nantonac.core.display import attach_notes
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.statistics import (
    compute_bounded_interval,
    compute_wilson_interval,
)
from nantonac.methods.clustering.order_mean import compute_order_mean
from nantonac.survey.definition.components import ITEM_STEP_KINDS
from nantonac.survey.responses import FLAGS, Responses, StepAnswers


def build_counts_table(responses: Responses) -> pd.DataFrame:
    started_count, finished_count = len(responses.respondents), int(responses.finished.sum())
    rows = [
        ("started", started_count),
        ("finished", finished_count),
        ("unfinished", started_count - finished_count),
        ("withdrawn", responses.stored.withdrawals),
        ("flagged", int(responses.flags.any(axis=1).sum())),
        *((flag, int(responses.flags[flag].sum())) for flag in FLAGS),
    ]
    return pd.DataFrame(rows, columns=["measure", "respondents"])


def build_drop_out_table(responses: Responses) -> pd.DataFrame:
    """Count respondents by step. `stopped` were last shown that step, and may still resume."""
    unfinished = responses.respondents[~responses.finished]
    # The step sequence depends only on the parity of the respondent's number.
    positions = Counter(zip(unfinished["number"] % 2, unfinished["steps_done"], strict=True))
    stopped_counts: Counter[str] = Counter()
    for (parity, step_index), count in positions.items():
        stopped_counts[responses.study.get_step_sequence(parity)[step_index][0].id] += count
    rows = []
    for step_id, answers in responses.step_answers.items():
        answered, stopped = len(answers.respondent_index), stopped_counts[step_id]
        reached = answered + stopped
        rows.append((step_id, reached, answered, stopped, stopped / max(reached, 1)))
    return pd.DataFrame(rows, columns=["step", "reached", "answered", "stopped", "share_stopped"])


def build_times_table(responses: Responses) -> pd.DataFrame:
    """Return quartiles of each step's duration, and of finished respondents' total duration."""
    durations = {step_id: answers.seconds for step_id, answers in responses.step_answers.items()}
    durations["(all steps)"] = responses.total_seconds[responses.finished]
    rows = [
        (step_id, len(seconds), *np.percentile(seconds, [25, 50, 75]))
        for step_id, seconds in durations.items()
        if len(seconds)
    ]
    return pd.DataFrame(rows, columns=["step", "n", "seconds_q1", "seconds_median", "seconds_q3"])


def build_consensus_table(responses: Responses) -> pd.DataFrame:
    """List each sort step's items by the order mean, with its rounds pooled. Rank 1 is best."""
    study, rows, notes = responses.study, [], []
    answered = {answers.step.id: answers for answers in responses.get_answered_steps("sort")}
    for step_id, steps in study.rounds.items():
        rounds = [answered[step.id] for step in steps if step.id in answered]
        if not rounds:
            continue
        items = np.concatenate([answers.displayed_items for answers in rounds])
        ranks = np.concatenate([answers.value for answers in rounds]).ravel()
        order_count, length = items.shape
        order_index = np.repeat(np.arange(order_count), length)
        orders = SparseRows.from_entries(order_count, order_index, items.ravel(), ranks)
        score = compute_order_mean(orders, len(study.catalogue))
        # A respondent who saw an item in several rounds counts once.
        respondents = np.concatenate([answers.respondent_index for answers in rounds])[order_index]
        means = SparseRows.from_entries(len(responses.ids), respondents, items.ravel(), ranks)
        summary = pd.Series(means.value).groupby(means.item).agg(["mean", "std", "size"])
        summary["rank"] = rank_scores(score[summary.index])
        for index, mean, sd, n, rank in summary.sort_values(["rank", "mean"]).itertuples():
            item, interval = (
                study.catalogue[index],
                compute_bounded_interval(mean, sd, n, 1, length),
            )
            rows.append((step_id, rank, item.id, item.name, mean, *interval, n))
        if (set_name := steps[0].set) and study.sets[set_name].design == "adaptive":
            notes = [
                "Under the adaptive design good items meet each other, so these ranks are biased. "
                f"Use the utilities from `nantonac analyze --data study:{responses.stored.code}`."
            ]
    columns = ["step", "consensus_rank", "item", "name", "mean_rank", "low", "high", "n"]
    return attach_notes(pd.DataFrame(rows, columns=columns), notes)


def build_ratings_table(responses: Responses) -> pd.DataFrame:
    """Count each rating of each item. Sum over items for a step's histogram."""
    items, rows = responses.study.catalogue, []
    for answers in responses.get_answered_steps("rate", "grid"):
        labels, is_rated = answers.step.labels, np.isfinite(answers.value)
        levels = answers.value[is_rated].astype(int) - 1
        cells = answers.displayed_items[is_rated] * len(labels) + levels
        counts = np.bincount(cells, minlength=len(items) * len(labels)).reshape(len(items), -1)
        for index, level in product(np.flatnonzero(counts.any(axis=1)), range(len(labels))):
            item, count = items[int(index)], counts[index, level]
            rows.append((answers.step.id, item.id, item.name, level + 1, labels[level], count))
    return pd.DataFrame(rows, columns=["step", "item", "name", "rating", "label", "count"])


def build_choices_table(responses: Responses) -> pd.DataFrame:
    rows = []
    for answers in responses.get_answered_steps("choice"):
        counts = Counter(answers.value)
        rows += [(answers.step.id, option, counts[option]) for option in answers.step.options]
    return pd.DataFrame(rows, columns=["step", "option", "count"])


def build_comments_table(responses: Responses) -> pd.DataFrame:
    rows = [
        (answers.step.id, respondent_id, text)
        for answers in responses.get_answered_steps("text")
        for respondent_id, text in zip(
            responses.ids[answers.respondent_index], answers.value, strict=True
        )
        if text
    ]
    return pd.DataFrame(rows, columns=["step", "respondent", "text"])


def build_contradictions_table(responses: Responses) -> pd.DataFrame:
    """Return the contradiction rate of each pair of a sort step and a rating step.

    `n` counts the respondents who both sorted and rated at least two items.
    """
    rows = []
    sort_steps = responses.get_answered_steps("sort")
    for sort, rate in product(sort_steps, responses.get_answered_steps("rate", "grid")):
        if not sort.step.role == rate.step.role == "preference":
            continue
        ratings = _to_sparse_rows(responses, rate).lookup_values(_to_sparse_rows(responses, sort))
        ratings = ratings.reshape(sort.value.shape)
        if n := int((np.isfinite(ratings).sum(axis=1) > 1).sum()):
            count = int(flag_contradicting_rows(sort.value, ratings).sum())
            interval = compute_wilson_interval(count, n)
            rows.append((sort.step.id, rate.step.id, n, count, count / n, *interval))
    columns = ["sort_step", "rate_step", "n", "contradicting", "rate", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


def build_start_order_table(responses: Responses) -> pd.DataFrame:
    """Return the mean ρ between an item's displayed position and its rank, for shuffled steps.

    Start orders are random, so ρ is 0 in expectation unless they bias the answers.
    """
    rows = []
    for answers in responses.get_answered_steps(*ITEM_STEP_KINDS):
        if not answers.step.shuffle:
            continue
        ranks = answers.value if answers.step.kind == "sort" else _rank_ratings(answers)
        is_answered = np.isfinite(answers.value)
        if is_answered.all():  # One row then represents every respondent's positions.
            is_answered = is_answered[:1]
        positions = is_answered.cumsum(axis=1)
        mean_rank = (positions[:, -1:] + 1) / 2
        rho = correlate_centred_ranks(
            (ranks - mean_rank) * is_answered, (positions - mean_rank) * is_answered
        )
        rho = rho[~np.isnan(rho)]
        if len(rho) > 1:
            mean, sd = float(rho.mean()), float(rho.std(ddof=1))
            low, high = compute_bounded_interval(mean, sd, len(rho), -1, 1)
            rows.append((answers.step.id, len(rho), mean, low, high, not low <= 0 <= high))
    return pd.DataFrame(rows, columns=["step", "n", "rho", "low", "high", "influenced"])


TABLE_BUILDERS: dict[str, Callable[[Responses], pd.DataFrame]] = {
    "counts": build_counts_table,
    "drop-out": build_drop_out_table,
    "times": build_times_table,
    "consensus": build_consensus_table,
    "ratings": build_ratings_table,
    "choices": build_choices_table,
    "comments": build_comments_table,
    "contradictions": build_contradictions_table,
    "start-order": build_start_order_table,
}


def _to_sparse_rows(responses: Responses, answers: StepAnswers) -> SparseRows:
    items = answers.displayed_items
    row = np.repeat(answers.respondent_index, items.shape[1])
    return SparseRows(len(responses.respondents), row, items.ravel(), answers.value.ravel())


def _rank_ratings(answers: StepAnswers) -> Floats:
    """Return each rating's mid-rank in its row, highest first, by counting instead of sorting."""
    level_count = len(answers.step.labels) + 1  # The last level is for a skipped item.
    levels = level_count - 1 - np.fmax(answers.value, 0).astype(int)
    cells = levels + level_count * np.arange(len(levels))[:, None]
    counts = np.bincount(cells.ravel(), minlength=level_count * len(cells)).reshape(-1, level_count)
    # A level's mid-rank counts each higher rating as 1, and each of its own as a half.
    weights = np.triu(np.ones((level_count, level_count))) - np.eye(level_count) / 2
    return np.asarray((counts @ weights + 0.5).take(cells))
