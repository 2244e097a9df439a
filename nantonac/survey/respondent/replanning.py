"""Change a room's item sets before its first step opens, and redraw its students' plans."""

import json
import time

import numpy as np
import sqlalchemy as sa

from nantonac.survey.definition.study import Study
from nantonac.survey.respondent.plans import draw_plan
from nantonac.survey.respondent.submission import build_activity_columns
from nantonac.survey.storage.design_counts import DesignCounts, rebuild_counts
from nantonac.survey.storage.schema import responses
from nantonac.survey.storage.store import StudyStore, replace_definition


def replan_room(store: StudyStore, code: str, study: Study) -> None:
    """Give the room the sets of `study`. This does nothing after the join stage."""
    with store.database.begin_write() as connection:
        stored = store.read_study(connection, code, lock=True)
        if stored.stage != "join" or stored.study.sets == study.sets:
            return
        replace_definition(connection, stored.code, study)
        in_room = responses.c.study == stored.code
        # With empty plans, the rebuilt counts are 0.
        connection.execute(responses.update().where(in_room).values(plan="[]"))
        rebuild_counts(connection, stored.code, study)
        counts, rng = DesignCounts(connection, stored.code, study), np.random.default_rng()
        for number in connection.scalars(sa.select(responses.c.number).where(in_room)).all():
            values = build_activity_columns(study, time.time())
            values["plan"] = json.dumps(draw_plan(study, number, rng, counts.by_set))
            connection.execute(
                responses.update().where(in_room, responses.c.number == number), values
            )
        counts.write()
