"""Request batching: requests that arrive during a transaction share the next one.

A whole class joins, submits and refreshes at once. A batch costs one thread switch and, for writes,
one fsync. Its transaction begins after all of its requests have arrived, so no read is stale.
"""

import asyncio
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from nantonac.survey.service import StudyService
lazy from nantonac.survey.storage.store import StudyStore

# Takes a study's code and the requests, and returns a result or an error for each request.
type BatchFunction[Request, Result] = Callable[
    [StudyStore, str, Sequence[Request]], Sequence[Result | Exception]
]
type _Queue = list[tuple[Any, asyncio.Future[Any]]]

_MAX_BATCH_SIZE = 100  # Other processes wait for the study's lock during a write.
_MAX_THREADS = 32  # A queue uses one at a time. Reads must not wait behind blocked writes.
# The event loop pauses for about a batch's CPU time. A database driver releases the GIL for each
# row, and a busy loop would then keep it for 5 ms, so that under load a batch would take seconds.
_PAUSE_SECONDS_PER_REQUEST, _MAX_PAUSE_SECONDS = 0.001, 0.05
# The GIL's switch interval during a batch, which limits that wait when another thread computes.
_SWITCH_INTERVAL_SECONDS, _IDLE_SWITCH_INTERVAL_SECONDS = 0.0002, sys.getswitchinterval()


class RequestBatcher:
    """Not thread-safe: call `run` only from the event loop."""

    def __init__(self, studies: StudyService) -> None:
        self._studies = studies
        self._executor = ThreadPoolExecutor(_MAX_THREADS)
        # By function and study code, for as long as a task is processing that queue.
        self._queues: dict[tuple[object, str], tuple[_Queue, asyncio.Task[None]]] = {}

    async def run[Request, Result](
        self, function: BatchFunction[Request, Result], code: str, request: Request
    ) -> Result:
        """Return the result of `request`, or raise its error or that of its batch."""
        if (function, code) not in self._queues:
            task = asyncio.create_task(self._drain_queue(function, code))
            self._queues[function, code] = [], task
        future: asyncio.Future[Result | Exception] = asyncio.get_running_loop().create_future()
        self._queues[function, code][0].append((request, future))
        if isinstance(outcome := await future, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    async def _drain_queue(self, function: BatchFunction[Any, Any], code: str) -> None:
        def process_batch(requests: list[Any]) -> Sequence[Any]:
            return function(self._studies.require_store(code), code, requests)

        queue, _ = self._queues[function, code]
        sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
        while batch := queue[:_MAX_BATCH_SIZE]:
            del queue[:_MAX_BATCH_SIZE]
            try:
                result = self._executor.submit(process_batch, [request for request, _ in batch])
                wait([result], min(len(batch) * _PAUSE_SECONDS_PER_REQUEST, _MAX_PAUSE_SECONDS))
                outcomes = await asyncio.wrap_future(result)
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.cancelled():
                    future.set_result(outcome)
        del self._queues[function, code]
        if not self._queues:
            sys.setswitchinterval(_IDLE_SWITCH_INTERVAL_SECONDS)
