"""Labels of the data set controls, and library messages rendered in terms of those labels."""

from nantonac.core.messages import Parameter, render_message
from nantonac.core.text import format_quoted_list

# Keyed by the library parameter that the control sets.
CONTROL_LABELS = frozendict(
    kind="The numbers are",
    best="The best is",
    items_in="The items are",
    missing="An item missing from an order",
    layout="Each row holds",
    encoding="The text's encoding",
    words="Some answers are words",
    blank="Also means no answer",
    sheet="Sheet or file",
    schema="Read it with a saved schema",
    question="Questions to learn from",
    reference="An order to score against, if any",
)
# The column role that sets each parameter.
ROLE_LABELS = frozendict(
    respondent_column="Respondent",
    item_column="Item",
    columns="Item",
    value_column="Value",
    question_column="Question",
    task_column="Task",
    attribute_column="Attribute",
    without="Ignore",
)
CHOICE_LABELS = frozendict(
    kind={"orders": "Ranks in an order", "ratings": "Ratings"},
    best={"low": "The lowest number", "high": "The highest number"},
    items_in={"columns": "In the columns", "rows": "In the rows"},
    missing={"not-shown": "Was not shown", "ranked-below": "Ranks below the rest"},
    layout={
        "long": "One answer",
        "wide": "One person's answers",
        "lists": "One list, best first",
        "pairs": "One comparison of two items",
        "best-worst": "One choice of best and worst",
    },
    encoding={
        "utf-8": "UTF-8",
        "utf-16": "UTF-16",
        "cp1252": "Western European",
        "cp1250": "Central European",
        "cp1251": "Cyrillic",
        "cp932": "Shift JIS",
    },
)
NAME_LABEL = "Its name"
REMOVE_LABEL = "Remove a data set"
# Both pages call `add_dataset`, so these hints name the page that has the control.
_ADD_DATASET_HINTS = frozendict(
    name=f"under “{NAME_LABEL}”, when you upload it on the Data page",
    overwrite=f"first use “{REMOVE_LABEL}” on the Organiser page",
)


def render_with_labels(message: str) -> str:
    """Return `message` with each `Parameter` spelled as the control that sets it."""
    return render_message(message, _format_parameter)


def parse_list_field(text: str) -> tuple[str, ...]:
    """Split comma-separated values. `''` gives the empty tuple, which disables inference."""
    return tuple(filter(None, (value.strip(" '") for value in text.split(","))))


def _format_parameter(parameter: Parameter) -> str:
    if parameter.name in _ADD_DATASET_HINTS:
        return _ADD_DATASET_HINTS[parameter.name]
    if role := ROLE_LABELS.get(parameter.name):
        match parameter.value:
            case None:
                return f"the role “{role}”"
            case ():
                return "the role “Item”"  # Only `without` is offered empty.
            case "":
                return "that column the role “Ignore”"  # Only `respondent_column` is offered so.
            case value:
                names = value if isinstance(value, tuple) else (value,)
                return f"the role “{role}” to {format_quoted_list(names)}"
    label = f"“{CONTROL_LABELS.get(parameter.name, parameter.name)}”"
    match parameter.value:
        case None:
            return label
        case ():
            return f"'' (two apostrophes) under {label}"
        case tuple(values):
            value_text = ", ".join(values)
        case value:
            value_text = CHOICE_LABELS.get(parameter.name, {}).get(str(value), str(value))
    return f"“{value_text}” under {label}"
