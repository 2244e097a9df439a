"""The display counts of a study's balanced and adaptive sets. Callers hold the study's lock.

They are stored, so that a start costs the same at any number of responses and in any process.
They sum every response's answered draws and, while `responses.reserved_at` is set, the rest of its
plan. A drop-out's reservation is released, so later respondents get the items that it left.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import sqlalchemy as sa

from nantonac.analysis.designs import DisplayCounts
from nantonac.survey.definition.study import Study
from nantonac.survey.storage.schema import design_counts, responses

# A response is a drop-out once this many others have both started and finished while it was idle.
_OVERTAKING_COUNT = 10

_MATCH_COUNTS = design_counts.c.study == sa.bindparam("code")
_MATCH_RESPONSES = responses.c.study == sa.bindparam("code")
_IS_IDLE = _MATCH_RESPONSES & (responses.c.reserved_at < sa.bindparam("cutoff"))
_SELECT_COUNTS = sa.select(design_counts.c.counts).where(_MATCH_COUNTS)
_UPDATE_COUNTS = design_counts.update().where(_MATCH_COUNTS)
_SELECT_PLANS = sa.select(responses.c.plan, responses.c.steps_done, responses.c.reserved_at)
_SELECT_IDLE_PLANS = _SELECT_PLANS.where(_IS_IDLE)
_RELEASE_IDLE_PLANS = responses.update().where(_IS_IDLE).values(reserved_at=None)
_SELECT_LAST_FINISHED = (
    sa.select(responses.c.started_at)
    .where(_MATCH_RESPONSES, responses.c.finished_at > 0)
    .order_by(responses.c.finished_at.desc())
    .limit(_OVERTAKING_COUNT)
)


class DesignCounts:
    """Reads the counts when created. Without a counted set, no method accesses the database."""

    def __init__(self, connection: sa.Connection, code: str, study: Study) -> None:
        self._connection, self._code, self._study = connection, code, study
        self.by_set = {
            name: DisplayCounts.create_empty(len(positions))
            for name, positions in study.counted_pools.items()
        }
        if not self.by_set:
            return
        if content := connection.scalar(_SELECT_COUNTS, {"code": code}):
            values = np.frombuffer(zlib.decompress(content), "<i4")
            for array in self._list_arrays():
                array.ravel()[:], values = values[: array.size], values[array.size :]
        else:
            self._add_responses(connection.execute(_SELECT_PLANS.where(responses.c.study == code)))
            connection.execute(design_counts.insert(), {"study": code, "counts": self._encode()})

    def write(self) -> None:
        if self.by_set:
            self._connection.execute(_UPDATE_COUNTS, {"code": self._code, "counts": self._encode()})

    def release_drop_outs(self, now: float) -> None:
        """Subtract the unanswered draws of responses that are overtaken or past `hold_minutes`."""
        if not self.by_set:
            return
        connection, cutoff = self._connection, now - self._study.hold_minutes * 60
        start_times = connection.scalars(_SELECT_LAST_FINISHED, {"code": self._code}).all()
        if len(start_times) == _OVERTAKING_COUNT:
            cutoff = max(cutoff, min(start_times))
        parameters = {"code": self._code, "cutoff": cutoff}
        if rows := connection.execute(_SELECT_IDLE_PLANS, parameters).all():
            for plan, steps_done, _ in rows:
                self.add_steps(plan, steps_done, None, increment=-1)
            connection.execute(_RELEASE_IDLE_PLANS, parameters)

    def subtract_responses(self, condition: sa.ColumnElement[bool]) -> None:
        """Call before deleting the responses that match `condition`."""
        if self.by_set:
            self._add_responses(self._connection.execute(_SELECT_PLANS.where(condition)), -1)

    def add_steps(self, plan: str, start: int, stop: int | None, increment: int = 1) -> None:
        """Count the draws that the JSON `plan` first displays in its steps `start` to `stop`."""
        seen_keys = set()
        for index, (step_id, items) in enumerate(json.loads(plan)[:stop]):
            name, _ = key = self._study.draw_keys[step_id]
            if name in self.by_set and index >= start and key not in seen_keys:
                positions = self._study.counted_pools[name]
                self.by_set[name].add_draw(np.array([positions[i] for i in items]), increment)
            seen_keys.add(key)

    def _add_responses(self, rows: Iterable[Any], increment: int = 1) -> None:
        for plan, steps_done, reserved_at in rows:
            self.add_steps(plan, 0, steps_done if reserved_at is None else None, increment)

    def _list_arrays(self) -> list[Any]:
        sorted_counts = (self.by_set[name] for name in sorted(self.by_set))
        return [array for counts in sorted_counts for array in (counts.items, counts.pairs)]

    def _encode(self) -> bytes:
        return zlib.compress(b"".join(array.tobytes() for array in self._list_arrays()), level=1)


def rebuild_counts(connection: sa.Connection, code: str, study: Study) -> None:
    """Recount from the responses, after a change to many of them or to the sets."""
    connection.execute(design_counts.delete().where(_MATCH_COUNTS), {"code": code})
    DesignCounts(connection, code, study)
