"""Start a room and advance its stages. Students join through `StudyService.get_session`."""

from dataclasses import dataclass
from typing import Any

from nantonac.classroom.custom_items import ITEMS_PER_STUDENT, fit_to_class
from nantonac.classroom.rehearsal import simulate_open_steps
from nantonac.core.errors import validate_integer_range
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.core.translation import N_, SOURCE_LANGUAGE, _, use_language
from nantonac.datasets.sushi.reader import SET_A
from nantonac.survey import tokens
from nantonac.survey.definition.parsing import translate_wording, validate_study
from nantonac.survey.definition.stages import STAGES, Stage, get_step_stage, has_reached
from nantonac.survey.definition.study import Study
from nantonac.survey.errors import StudyNotFoundError
from nantonac.survey.respondent.replanning import replan_room
from nantonac.survey.service import StudyService
from nantonac.survey.storage.store import (
    ResponseCounts,
    StoredStudy,
    StudyStore,
    count_by_steps_done,
)

DEFAULT_CLASS_SIZE = 30
MAX_CLASS_SIZE = 300  # Of a rehearsal, whose students answer within one request.

_CONSENT = N_(
    "You get a nickname, and nobody asks for your name. Your teacher stores your "
    "answers. The class sees only totals of five people or more, and a classmate with a taste like "
    "yours may be told your nickname. Joining is your choice, and you can delete your answers."
)
_TEXTS = {
    "agree": N_("Join the room"),
    "waiting": N_("All set. This page moves on when your teacher does."),
    "closed": N_("This room has closed."),
    "full": N_("This room is full."),
    "receipt_have": N_("Already joined in another browser? Continue here"),
    "thanks": N_("All your answers are saved."),
}
_SUSHI_STUDY: dict[str, Any] = {
    "title": N_("Which sushi does this class like?"),
    "items": "sushi",
    "sets": {"a": {"items": SET_A.tolist()}, "b": {"draw": ITEMS_PER_STUDENT}},
    "steps": [
        {"id": "order-a", "kind": "sort", "set": "a", "role": "reference"},
        {
            "id": "order-b",
            "kind": "sort",
            "set": "b",
            "prompt": N_("Now sort these ten, which were drawn just for you."),
        },
        {"id": "rating-b", "kind": "rate", "set": "b"},
    ],
}


@dataclass(frozen=True)
class Room:
    """A snapshot of a room's stage and progress."""

    stored: StoredStudy
    stage: Stage
    joined_count: int
    sorted_count: int
    finished_count: int

    @property
    def code(self) -> str:
        return self.stored.code

    def is_early_for(self, stage: Stage) -> bool:
        """Return whether `stage` skips another, or is a reveal that would omit students."""
        is_incomplete = self.finished_count < max(self.joined_count, MIN_GROUP_SIZE)
        skips_stage = STAGES.index(stage) > STAGES.index(self.stage) + 1
        return skips_stage or (stage == "reveal" and is_incomplete)


def start_room(
    studies: StudyService,
    custom: Study | None = None,
    rehearsal: bool = False,
    class_size: int = DEFAULT_CLASS_SIZE,
    title: str = "",
    language: str = SOURCE_LANGUAGE,
) -> str:
    """Open a room on sushi, or on `custom` from `build_custom_study`, and return its code.

    A rehearsal has `class_size` simulated students. `title` replaces the study's, if it is set.
    `language` is that of a room on sushi. `custom` has its own.
    """
    validate_integer_range("class_size", class_size, 1, MAX_CLASS_SIZE)
    with use_language(custom.interface_language if custom else language):
        if custom:
            definition = fit_to_class(custom, class_size).to_dict()
        else:
            definition = translate_wording(_SUSHI_STUDY, _) | {
                "language": language,
                "translated": True,
            }
        definition |= {"consent": _(_CONSENT), "recommendations": True}
        definition["texts"] = {name: _(text) for name, text in _TEXTS.items()}
    study = validate_study(definition | ({"title": title} if title else {}))
    code = studies.store.create_study(study, simulated=rehearsal, room=True)
    if rehearsal:
        simulate_open_steps(studies, code, class_size)
    return code


def start_real_room(studies: StudyService, rehearsal: Room) -> str:
    """Open a room with the title, items and class size of `rehearsal`, and return its code."""
    class_size = min(rehearsal.joined_count, MAX_CLASS_SIZE) or DEFAULT_CLASS_SIZE
    return start_room(studies, rehearsal.stored.study, class_size=class_size)


def advance_stage(
    studies: StudyService,
    code: str,
    stage: Stage,
    expected_stage: Stage | None = None,
    slide: str | None = None,
) -> None:
    """Advance to `stage` and `slide`, unless the room has reached it or left `expected_stage`."""
    room = get_room(studies, code)
    if has_reached(room.stage, stage) or expected_stage not in (None, room.stage):
        return
    if room.stage == "join" and room.joined_count >= MIN_GROUP_SIZE:
        replan_room(studies.store, room.code, fit_to_class(room.stored.study, room.joined_count))
    if studies.store.change_stage(room.code, room.stage, stage, slide) and room.stored.simulated:
        simulate_open_steps(studies, room.code, room.stored.last_number)


def undo_reveal(studies: StudyService, code: str) -> None:
    """Return to the rating stage, in which every step is open, so that none becomes unsaveable."""
    studies.store.change_stage(code, "reveal", "rate", slide=None)


def get_room(studies: StudyService, code: str) -> Room:
    return read_room(studies.require_store(code), code)


def read_room(store: StudyStore, code: str) -> Room:
    with store.database.begin_read() as connection:
        stored = store.read_study(connection, code)
        if stored.stage is None:
            raise StudyNotFoundError(code)
        counts = count_by_steps_done(connection, stored.code)
    steps = stored.study.expanded_steps.values()
    sort_count = sum(get_step_stage(step) == "sort" for step in steps)

    def count_students(min_steps: int) -> int:
        return sum(count for steps_done, count in counts.items() if steps_done >= min_steps)

    return Room(stored, stored.stage, *map(count_students, (0, sort_count, len(steps))))


def find_room(studies: StudyService, typed_code: str) -> Room:
    """Find a room by its code, ignoring case and spaces, and reading O as 0."""
    return get_room(studies, tokens.normalize_code(typed_code))


def list_rooms(studies: StudyService) -> list[tuple[StoredStudy, ResponseCounts]]:
    """Return the open rooms and then the closed ones, each newest first."""
    rooms = [row for row in reversed(studies.list_stored_studies()) if row[0].stage]
    return sorted(rooms, key=lambda row: row[0].state != "open")
