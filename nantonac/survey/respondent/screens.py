"""`Screen`: the view model of what a respondent's page displays."""

from dataclasses import dataclass
from typing import Literal

from nantonac.core.catalogue import Item
from nantonac.survey.definition.components import Step
from nantonac.survey.definition.panel import Exit
from nantonac.survey.definition.study import Study

ScreenStatus = Literal[
    "consent",
    "step",
    "waiting",
    "done",
    "closed",
    "full",
    "full_for_now",
    "needs_id",
    "repeat",
    "withdrawn",
    "declined",
]
Outcome = Literal["saved", "saved_earlier", "not_saved", "out_of_date", "consent_changed"]


@dataclass(frozen=True)
class Screen:
    study: Study
    status: ScreenStatus
    step: Step | None = None
    # Identifies the step of this response, for `submit`, or the consent text, for `start`.
    key: str = ""
    items: tuple[Item, ...] = ()  # In initial display order.
    step_number: int = 0  # 1-based.
    receipt: str = ""
    panel_id: str | None = None
    student_number: int = 0  # The response's number, in a room. Otherwise 0.
    digest: str = ""  # Of the stored definition. Set only on the screens of a response.
    # The result of `submit` or `start`. Each value is also the id of a text.
    outcome: Outcome | None = None

    @property
    def step_count(self) -> int:
        return len(self.study.expanded_steps)

    @property
    def panel_exit(self) -> Exit | None:
        """The way back to the study's panel, on a screen that ends the survey."""
        panel, reason = self.study.panel, "full" if self.status == "full_for_now" else self.status
        if not panel or (panel.required and not self.panel_id and reason != "done"):
            return None
        match reason:
            case "done" | "declined" | "full" | "closed" | "withdrawn":
                return panel.resolve_exit(reason, self.panel_id)
        return None

    @property
    def saved(self) -> bool:
        """Whether the submitted answer is the one that is committed."""
        return self.outcome == "saved"

    @property
    def message(self) -> str:
        """The main text of this screen."""
        if self.step:
            return self.step.prompt
        if self.status == "consent":
            return self.study.consent
        return self.study.get_text("thanks" if self.status == "done" else self.status)


def build_sample_screen(study: Study, step_id: str | None) -> Screen:
    """Return a step's first round with the first items of its set, or else the consent screen."""
    if step_id is None:
        return Screen(study, "consent")
    step = study.rounds[step_id][0]
    indices = study.get_item_pool(step)[: study.get_item_count(step)]
    items = tuple(study.catalogue[index] for index in indices)
    number = list(study.expanded_steps).index(step.id) + 1
    return Screen(study, "step", step, items=items, step_number=number)
