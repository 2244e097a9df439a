"""The projector's slides in the lesson plan's order, with the teacher's notes: docs/lesson.md."""

from dataclasses import dataclass

from nantonac.classroom.rooms import Room
from nantonac.core.translation import N_, _
from nantonac.survey.definition.stages import Stage
from nantonac.web.ui.lesson.steps import STEPS

_STEP_PREFIX = "learn-"  # Also in static/room_follow.js.


@dataclass(frozen=True)
class Slide:
    id: str  # The value of ?slide=.
    raw_title: str  # In English, and without a step's number.
    stage: Stage  # Displaying the slide advances the room to this stage.
    minutes: str  # Empty if the slide is optional.
    instruction: str
    question: str

    @property
    def step_id(self) -> str:
        """The id of the lesson step on this slide, or an empty string."""
        return self.id.removeprefix(_STEP_PREFIX) if self.id.startswith(_STEP_PREFIX) else ""

    @property
    def title(self) -> str:
        if not self.step_id:
            return _(self.raw_title)
        number = list(STEPS).index(self.step_id) + 1
        return _("Step {number}. {title}", number=number, title=_(self.raw_title))


def _create_step_slide(step_id: str, minutes: str, instruction: str, question: str) -> Slide:
    title = STEPS[step_id].title
    return Slide(_STEP_PREFIX + step_id, title, "join", minutes, instruction, question)


_SLIDE_LIST = [
    Slide(
        "join", N_("Join"), "join", "0–4",
        "Students scan the QR code. Wait until most have joined",
        "How could a shop that knows nothing about you tell you what to order?",
    ),
    Slide(
        "sort", N_("Sort"), "sort", "4–9",
        "Everyone sorts. Students who do not know an item can use its picture",
        "Which was harder to place: the top, or the middle?",
    ),
    Slide(
        "rate", N_("Rate"), "rate", "9–12",
        "Everyone rates. Wait until all have finished",
        "What did you mean by “4 Like”? Does the person next to you mean the same?",
    ),
    Slide(
        "order", N_("The class's order"), "reveal", "12–14",
        "Read out the top three",
        "Whose order is this? Is it anyone's?",
    ),
    Slide(
        "scale", N_("One scale, many habits"), "reveal", "14–16",
        "Point out how often “4 Like” was given",
        "Does a strict rater's “3 Neutral” mean the same as a generous rater's?",
    ),
    Slide(
        "contradictions", N_("Ratings against orders"), "reveal", "16–17",
        "Read out the count",
        "When your rating and your order disagree, which is right?",
    ),
    _create_step_slide(
        "scales", "17–19",
        "In pairs, find the rater with the lowest r. It is “Too polite”",
        "Why can a diner who gives everything 5 have no neighbours?",
    ),
    _create_step_slide(
        "spearman", "19–22",
        "Students reach ρ = 1 and ρ = −1, then enter their own order",
        "Which costs more: one big disagreement, or several small ones?",
    ),
    _create_step_slide(
        "neighbours", "22–26",
        "Swap Egg and Octopus, and watch diner D flip between −1 and 1",
        "Should diner D, with two sushi in common, have the largest weight?",
    ),
    _create_step_slide(
        "prediction", "26–30",
        "Each student checks one diner's vote with a calculator. Then choose “No opposites”",
        "What can you learn from someone whose taste is the opposite of yours?",
    ),
    _create_step_slide(
        "groups", "30–33",
        "In each round, students predict who will change group. Then press “Show who moves”",
        "Nobody told the method about raw fish. How did it find these groups?",
    ),
    Slide(
        "groups", N_("Taste groups"), "reveal", "33–34",
        "Read out whether the class has groups of its own",
        "What would you name the groups? If there are none, what divides us most?",
    ),
    _create_step_slide(
        "baseline", "34–36",
        "Raise the database from 100 people to 5,000",
        "How can a personal list be worse than one list for everybody?",
    ),
    _create_step_slide(
        "taste", "36–38",
        "Move Octopus to the top, and watch Squid's score",
        "What would the model predict for someone who has sorted nothing?",
    ),
    Slide(
        "map", N_("The taste map"), "reveal", "38–40",
        "Students find their own position on their phones",
        "What would you call each axis?",
    ),
    Slide(
        "vote", N_("Which method will win?"), "reveal", "40–41",
        "Take a show of hands for each method",
        "Can any of them beat one list for everybody?",
    ),
    Slide(
        "class_evaluation", N_("Which method knew you best?"), "reveal", "41–43",
        "Compare the result with the show of hands",
        "Do the intervals overlap? What can we conclude?",
    ),
    Slide(
        "twins", N_("Find your taste twin"), "reveal", "43–45",
        "Students read their results and find their twin. Then press “End the class”",
        "What would you ask someone who says that their recommender is accurate?",
    ),
    _create_step_slide(
        "defaults", "",
        "Choose “None”, and compare the two ways of filling the gaps",
        "Should two strangers come out as slight opposites?",
    ),
    _create_step_slide(
        "factors", "",
        "Choose “Average”, “Variance” and “Overlap”, and see who loses their say",
        "Which of these differences would matter most to you?",
    ),
]  # fmt: skip
SLIDES = frozendict({slide.id: slide for slide in _SLIDE_LIST})


def get_current_slide(room: Room) -> Slide:
    """Return the stored slide or, if there is none, the first slide of the room's stage."""
    first_of_stage = next(slide for slide in _SLIDE_LIST if slide.stage == room.stage)
    return SLIDES.get(room.stored.slide or "", first_of_stage)
