"""A proposal as a role per column, and those roles as reading options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from nantonac.core.errors import NantonacError
from nantonac.core.text import normalize_header
from nantonac.datasets.tabular.detect import Proposal
from nantonac.datasets.tabular.keywords import LIKING_WORDING, WEIGHT
from nantonac.datasets.tabular.schema import TableSchema

ColumnRole = Literal["respondent", "item", "value", "question", "task", "attribute", "ignore"]
_ROW_COUNT = 8


@dataclass(frozen=True)
class TablePreview:
    schema: TableSchema
    roles: dict[str, ColumnRole]  # By unique column name, in file order.
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    sheet_names: tuple[str, ...]

    @classmethod
    def from_proposal(cls, proposal: Proposal) -> TablePreview:
        view, schema = proposal.view, proposal.schema
        assignments: list[tuple[tuple[str | None, ...], ColumnRole]] = [
            (schema.attribute_columns, "attribute"),
            ((schema.respondent_column,), "respondent"),
            ((schema.item_column,), "item"),
            ((schema.question_column,), "question"),
            ((schema.task_column,), "task"),
            *((q.columns, "value" if q.layout == "long" else "item") for q in schema.questions),
            *((q.outcome_columns, "value") for q in schema.questions),
        ]
        roles: dict[str, ColumnRole] = dict.fromkeys(view.names, "ignore")
        for names, role in assignments:
            roles |= {view.names[view.find_column(name)]: role for name in names if name}
        rows = tuple(view.get_rows(0, _ROW_COUNT))
        headings = (" - ".join(filter(None, (h.question, h.label))) for h in view.headings)
        return cls(schema, roles, tuple(headings), rows, view.table.sheet_names)


def convert_roles_to_options(roles: Mapping[str, ColumnRole]) -> dict[str, Any]:
    """Return the `Reading` keywords that give each column its role."""
    respondents, items, values, questions, tasks, attributes, ignored = (
        tuple(name for name in roles if roles[name] == role) for role in get_args(ColumnRole)
    )
    single_columns = {"respondent": respondents or ("",), "question": questions, "task": tasks}
    for role, names in single_columns.items():
        if len(names) > 1:
            raise NantonacError(f"Only one column can hold the {role}.")
    if not items and not values:
        raise NantonacError("Mark at least one column as an item.")
    options: dict[str, Any] = {
        **{f"{role}_column": names[0] for role, names in single_columns.items() if names},
        "attribute_column": attributes,
        "without": tuple(name for name in ignored if WEIGHT.fullmatch(normalize_header(name))),
    }
    if len(items) == 1 and values:  # Methods learn from the first value column.
        values = tuple(sorted(values, key=lambda name: not LIKING_WORDING.search(name)))
        return options | {"item_column": items[0], "value_column": values}
    return options | {"columns": items or values, "value_column": values if items else None}
