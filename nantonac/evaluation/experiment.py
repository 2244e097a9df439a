"""Run several methods under one protocol at several sample sizes, serially or in parallel."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.sparse_rows import SparseRows
from nantonac.evaluation.all_but_one import hide_ratings, predict_all
from nantonac.evaluation.dask_cluster import use_cluster
from nantonac.evaluation.metrics import DEFAULT_METRICS, Metrics, compute_rating_metrics, score_fold
from nantonac.evaluation.parallel import ProgressCallback, ignore_progress, map_in_threads
from nantonac.evaluation.protocols import Fold, Sample, generate_folds
from nantonac.evaluation.results import CaseUsers, ExperimentResults, Outcome, SampleSize
from nantonac.evaluation.split import Split
from nantonac.evaluation.top_n import is_catalogue_coverage
from nantonac.methods.base import Method

type StepProgressCallback = Callable[[int, int], None]  # Completed and total step counts.
type _SampleKey = tuple[SampleSize, int]  # The size and the repeat index.
type _SampleResult = tuple[Outcome, CaseUsers, float]  # With the sparsity of the training ratings.

_STEPS_PER_SAMPLE = 100
_MIN_PROCESS_POOL_SECONDS = 5  # Less remaining work than this does not repay process start-up.


@dataclass(frozen=True)
class Experiment:
    test_sample: Sample
    training_sample: Sample | None  # If set, `users` applies to it, and every user is tested.
    methods: list[Method]
    sizes: list[SampleSize]
    repeats: int = 1
    seed: int = 0
    rounds: int | None = None  # If set, the protocol is all-but-one.
    split: Split | None = None  # If set, the protocol is split.
    metrics: Sequence[str] = DEFAULT_METRICS
    min_rating: float = 0  # The lowest rating that is relevant to a top-N metric.
    is_slow: bool = False  # Known to repay process start-up, so no sample needs to be timed.

    def run(
        self,
        progress: StepProgressCallback | None = None,
        workers: int = 1,
        cluster: str | None = None,
    ) -> ExperimentResults:
        """Score every sample. The results do not depend on `workers` or `cluster`."""
        keys = [(size, repeat) for size in self.sizes for repeat in range(self.repeats)]

        def report_progress(sample_index: int, fraction: float) -> None:
            if progress:
                completed_steps = int((sample_index + fraction) * _STEPS_PER_SAMPLE)
                progress(completed_steps, len(keys) * _STEPS_PER_SAMPLE)

        results = ExperimentResults()
        sample_results = (
            self._run_on_cluster(keys, cluster)
            if cluster
            else self._run_locally(keys, workers, report_progress)
        )
        for index, (outcome, case_users, sparsity) in enumerate(sample_results):
            size, _ = keys[index]
            results.add_outcome(size, outcome)
            results.case_users[size].append(case_users)
            results.sparsity[size].append(sparsity)
            report_progress(index, 1)
        return results

    def _run_on_cluster(self, keys: list[_SampleKey], address: str) -> Iterator[_SampleResult]:
        with use_cluster(address, shared_argument=self):
            yield from self._run_with_joblib(keys, workers=-1)

    def _run_locally(
        self, keys: list[_SampleKey], workers: int, progress: Callable[[int, float], None]
    ) -> Iterator[_SampleResult]:
        """Run one sample at a time in threads. If that is slow, switch to a process per sample."""
        is_slow = self.is_slow
        for index, key in enumerate(keys):
            # All-but-one saturates its threads, and its samples are too large to copy.
            if is_slow and 1 < workers <= len(keys) - index and not self.rounds:
                yield from self._run_with_joblib(keys[index:], workers)
                return
            start_time = time.perf_counter()
            yield self._run_sample(*key, workers, partial(progress, index))
            remaining_seconds = (time.perf_counter() - start_time) * (len(keys) - index - 1)
            is_slow = remaining_seconds > _MIN_PROCESS_POOL_SECONDS

    def _run_with_joblib(self, keys: list[_SampleKey], workers: int) -> Iterator[_SampleResult]:
        tasks = (joblib.delayed(Experiment._run_sample)(self, *key) for key in keys)
        yield from joblib.Parallel(workers, return_as="generator")(tasks)

    def _run_sample(
        self,
        size: SampleSize,
        repeat: int,
        workers: int = 1,
        progress: ProgressCallback = ignore_progress,
    ) -> _SampleResult:
        seed, test_user_count, training_data = [self.seed, repeat], size.users, None
        if self.training_sample:
            test_user_count = self.test_sample.preferences.user_count
            training_data = self.training_sample.draw(*size, [*seed, 2]).preferences
        sample = self.test_sample.draw(test_user_count, size.items, seed)
        # The matrices are small, so BLAS threads would only contend with each other.
        with threadpool_limits(1):
            if self.rounds:
                outcome, users = self._score_hidden_ratings(
                    sample, training_data, seed, workers, progress
                )
            else:
                folds = (
                    [self.split.build_fold(sample, seed)]
                    if self.split
                    else list(generate_folds(sample, training_data, seed))
                )
                outcome = self._score_folds(folds, workers, progress)
                users = CaseUsers(
                    np.concatenate([fold.user_indices for fold in folds]),
                    np.concatenate([fold.user_indices[fold.truth.row] for fold in folds]),
                )
        return outcome, users, _compute_sparsity((training_data or sample.preferences).ratings)

    def _score_hidden_ratings(
        self,
        sample: Sample,
        training_data: Preferences | None,
        seed: list[int],
        workers: int,
        progress: ProgressCallback,
    ) -> tuple[Outcome, CaseUsers]:
        assert self.rounds
        ratings = sample.preferences.ratings
        hidden = hide_ratings(ratings, self.rounds, seed)
        results = predict_all(
            self.methods, sample.preferences, hidden, training_data, self.seed, workers, progress
        )
        outcome: Outcome = {}
        for method_id, result in results.items():
            if isinstance(result, MethodNotApplicableError):
                outcome[method_id] = result
            else:
                metrics = compute_rating_metrics(result, ratings.value[hidden.entries])
                outcome[method_id] = {
                    name: metrics[name] for name in self.metrics if name in metrics
                }
        users = sample.user_indices
        return outcome, CaseUsers(users, users[ratings.row[hidden.entries.ravel()]])

    def _score_folds(self, folds: list[Fold], workers: int, progress: ProgressCallback) -> Outcome:
        errors: dict[str, MethodNotApplicableError] = {}

        def score_job(job: tuple[Fold, Method]) -> Metrics:
            fold, method = job
            if method.id in errors:
                return {}
            try:
                return score_fold(method, fold, self.seed, self.metrics, self.min_rating)
            except MethodNotApplicableError as error:
                errors.setdefault(method.id, error)
                return {}

        jobs = [(fold, method) for fold in folds for method in self.methods]
        metrics = map_in_threads(score_job, jobs, workers, progress)
        return {
            method.id: errors.get(method.id) or _merge_folds(metrics[index :: len(self.methods)])
            for index, method in enumerate(self.methods)
        }


def _compute_sparsity(ratings: SparseRows) -> float:
    """Return the share of empty cells among the users and items that have any rating."""
    cell_count = np.count_nonzero(ratings.lengths) * np.count_nonzero(np.bincount(ratings.item))
    return 1 - len(ratings.value) / max(int(cell_count), 1)


def _merge_folds(folds: list[Metrics]) -> Metrics:
    """Concatenate the cases. An item counts towards catalogue coverage if any fold lists it."""
    return {
        name: (np.fmax.reduce if is_catalogue_coverage(name) else np.concatenate)(
            [fold[name] for fold in folds]
        )
        for name in folds[0]
    }
