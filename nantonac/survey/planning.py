"""Plan a study's number of respondents, by simulating its definition."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nantonac.analysis.designs import Design
from nantonac.analysis.power import PlanSettings, SimulatedSet, compute_power_table
from nantonac.core.errors import NantonacError
from nantonac.survey.definition.study import Study


def plan_study(
    study: Study,
    settings: PlanSettings,
    progress: Callable[[int, int], None],
    design: Design | None = None,
) -> pd.DataFrame:
    """Simulate the steps that the analysis pools. `design` replaces that of every drawn set."""
    candidates = [step for step in study.steps if study.get_item_count(step) > 1]
    for role, is_order in (("preference", True), ("preference", False), ("reference", True)):
        steps = [
            step for step in candidates if (step.role, step.kind == "sort") == (role, is_order)
        ]
        if steps:
            break
    else:
        raise NantonacError(
            "The study has nothing to plan. Add a sort or rate step with two or more items and "
            "the `role` preference."
        )
    items = np.unique(np.concatenate([study.get_item_pool(step) for step in steps]))
    sets = []
    for name, step in {step.set: step for step in steps}.items():
        pool, draw_size = study.get_item_pool(step), study.get_item_count(step)
        sets.append(
            SimulatedSet(
                np.searchsorted(items, pool),
                np.array(study.get_weights(name)),
                draw_size,
                (design or study.sets[name].design) if name and draw_size < len(pool) else "random",
                tuple(other.rounds for other in steps if other.set == name),
                len(step.labels),
            )
        )
    return compute_power_table(sets, len(items), settings, progress)
