"""The stages of a room: a study whose steps the teacher opens in stages."""

from typing import Literal, get_args

from nantonac.survey.definition.components import Step

Stage = Literal["join", "sort", "rate", "reveal"]
STAGES: tuple[Stage, ...] = get_args(Stage)


def get_step_stage(step: Step) -> Stage:
    return "sort" if step.kind == "sort" else "rate"


def has_reached(current_stage: Stage, target_stage: Stage) -> bool:
    return STAGES.index(current_stage) >= STAGES.index(target_stage)
