"""The limits of the server's job queues, which docs/usage.md lists.

Each kind of job has its own queue, so that it never waits for a job of another kind.
"""

from dataclasses import replace

from nantonac.runtime.jobs import QueueLimits
from nantonac.runtime.model_cache import MAX_FIT_WORKER_BYTES

_GIGABYTE = 10**9

# Fits to the organiser's data sets and studies.
FIT_LIMITS = QueueLimits(
    max_pending=100,
    timeout_seconds=900,
    max_memory_bytes=MAX_FIT_WORKER_BYTES,
    max_workers=4,
    failure_ttl_seconds=24 * 3600,
)
# Parsing a visitor's file, and fits to it. A whole class may upload at once.
UPLOAD_LIMITS = replace(
    FIT_LIMITS, max_pending=300, timeout_seconds=120, max_memory_bytes=3 * _GIGABYTE, max_workers=3
)
# An experiment outlasts a reload of its page, on a slow network too.
EXPERIMENT_LIMITS = QueueLimits(
    max_pending=30, timeout_seconds=900, max_memory_bytes=4 * _GIGABYTE, abandon_timeout_seconds=30
)
# Segments, and any analysis of large data.
ANALYSIS_LIMITS = QueueLimits(max_pending=100, timeout_seconds=600, max_memory_bytes=4 * _GIGABYTE)
# Reveals, class evaluations and result tables, which take less time than a process's start.
THREAD_LIMITS = QueueLimits(max_pending=100, timeout_seconds=900)
