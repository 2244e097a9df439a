"""The work that the demo's later pages need, to start while a visitor is still answering."""

from nantonac.core.dataset import Dataset
from nantonac.demo.columns import list_prefetch_methods
from nantonac.demo.taste_map import build_segment_test_job, can_cluster
from nantonac.methods.registry import configure_methods
from nantonac.runtime.jobs import JobRequest
from nantonac.runtime.model_cache import build_fit_jobs


def build_prefetch_jobs(dataset: Dataset) -> list[JobRequest]:
    jobs = build_fit_jobs(dataset, configure_methods(list_prefetch_methods(dataset)))
    return [*jobs, build_segment_test_job(dataset)] if can_cluster(dataset) else jobs
