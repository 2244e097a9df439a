"""The state of the Experiments page, as the query parameters of a link that reproduces it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.demo import curves
from nantonac.demo.columns import list_applicable_methods
from nantonac.demo.curves import CurvePlan


@dataclass(frozen=True)
class ExperimentView:
    metric: str
    displayed_methods: tuple[str, ...]
    plan: CurvePlan | None = None  # None until an experiment is run.


def format_query(dataset: Dataset, view: ExperimentView) -> dict[str, str]:
    def join_values(values: Iterable[object]) -> str:
        return " ".join(map(str, values))  # A URL spells a space as "+", and a comma as "%2C".

    query = {"metric": view.metric, "show": join_values(view.displayed_methods)}
    if plan := view.plan:
        query |= {
            "data": dataset.source,
            "methods": join_values(plan.methods),
            "items": join_values(plan.item_sizes),
            "users": join_values(plan.user_sizes),
            **{name: str(value) for name, value in plan.settings.items()},
        }
    return query


def parse_query(dataset: Dataset, query: Mapping[str, str]) -> ExperimentView:
    """Invert `format_query`. A link can request only what the page's form offers."""
    if query.get("data", dataset.source) != dataset.source:
        raise NantonacError(
            f"This link is for the data set “{query['data']}”, which is not available here. "
            "If it was an upload, add the file again on the Data page."
        )

    def parse_values[Value](name: str, choices: Sequence[Value]) -> tuple[Value, ...]:
        choices_by_text = {str(choice): choice for choice in choices}
        texts = dict.fromkeys(query.get(name, "").replace(",", " ").split())
        if invalid := [text for text in texts if text not in choices_by_text]:
            raise NantonacError(
                f"This link has {name}={invalid[0]}, which is not offered for this data."
            )
        return tuple(choices_by_text[text] for text in texts)

    metrics, methods = curves.list_metric_choices(dataset), list_applicable_methods(dataset)
    metric = (parse_values("metric", metrics) or metrics)[0]
    displayed_methods = parse_values("show" if "show" in query else "methods", methods)
    if "items" not in query and "users" not in query:
        return ExperimentView(metric, displayed_methods)
    item_choices, user_choices = curves.list_size_choices(dataset)
    settings = {
        name: values[0]
        for name, choices in curves.SETTING_RANGES.items()
        if (values := parse_values(name, choices))
    }
    plan = CurvePlan(
        parse_values("methods", methods),
        parse_values("items", item_choices),
        parse_values("users", user_choices),
        **settings,
    )
    return ExperimentView(metric, displayed_methods, plan)
