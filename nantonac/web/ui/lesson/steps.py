"""The lesson's steps, their controls, and their rendered HTML."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import cachetools

from nantonac.core.text import format_number
from nantonac.core.translation import N_, get_language, localize_number
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.demo.curves import SHIPPED_PLAN
from nantonac.lesson import clustering, models, similarity, voting
from nantonac.lesson.examples import INITIAL_ORDER, get_item_index
from nantonac.web.ui.common.views import render_template

# Per control: each value as the browser sends it, and its parsed form. The first is the default.
CONTROLS: frozendict[str, Mapping[str, Any]] = frozendict(
    # The empty value is the example order, which the steps do not call the student's.
    order={"": INITIAL_ORDER} | {",".join(order): order for order in permutations(INITIAL_ORDER)},
    rating_style={style: style for style in similarity.RATING_STYLES},
    neighbours={selection: selection for selection in voting.NEIGHBOUR_SELECTIONS},
    shared_count={"1": 1, "0": 0, "2": 2},
    iteration={
        f"{number}{suffix}": (number, iteration, bool(suffix))
        for number, iteration in enumerate(clustering.compute_iterations(), 1)
        for suffix in ("", "-answer")
    },
    factor={factor: factor for factor in ("none", *models.FACTOR_STATISTICS)},
    user_count={str(size): size for size in SHIPPED_PLAN.user_sizes},
)


@dataclass(frozen=True)
class LessonStep:
    id: str  # Its URL is ?step=ID, and its template is learn_ID.html.
    title: str
    controls: tuple[str, ...]
    compute_result: Callable[..., object]  # From the controls' values to the template's `result`.


_STEP_FIELDS: list[tuple[str, str, tuple[str, ...], Callable[..., object]]] = [
    ("scales", N_("Why scales mislead"), ("rating_style",), similarity.compare_rating_styles),
    ("spearman", N_("Spearman’s ρ"), ("order",), similarity.compute_spearman_terms),
    ("neighbours", N_("Finding neighbours"), ("order",), voting.predict_rank),
    ("prediction", N_("The weighted prediction"), ("order", "neighbours"), voting.predict_rank),
    ("defaults", N_("Default voting"), ("shared_count",), similarity.compare_default_voting),
    ("groups", N_("Taste groups: k-o’means"), ("iteration",), lambda iteration: iteration),
    ("factors", N_("The factor weights"), ("factor",), models.predict_with_factor),
    ("baseline", N_("Why a baseline matters"), ("user_count",), models.compare_with_baseline),
    ("taste", N_("The taste model"), ("order",), models.explain_taste_score),
]
STEPS = frozendict({fields[0]: LessonStep(*fields) for fields in _STEP_FIELDS})


def format_local_number(value: float, spec: str = ".3f") -> str:
    return localize_number(format_number(value, spec))


_TEMPLATE_CONSTANTS = frozendict(
    steps=list(STEPS.values()),
    controls=CONTROLS,
    items=get_sushi_catalogue(),
    get_item_index=get_item_index,
    format_number=format_local_number,
    comparison_order=similarity.COMPARISON_ORDER,
    short_order=similarity.SHORT_ORDER,
    target_item=voting.TARGET_ITEM,
    explained_item=models.EXPLAINED_ITEM,
)


def render_step(step_id: str | None, selected: Mapping[str, str]) -> str:
    """An unknown `step_id` gives the first step, and an unknown value its control's default."""
    step = STEPS.get(step_id or "", next(iter(STEPS.values())))
    values = (
        selected[name] if selected.get(name) in CONTROLS[name] else next(iter(CONTROLS[name]))
        for name in step.controls
    )
    return _render_cached(step, get_language(), *values)


# The cache holds every combination of control values in a few languages:
# each is rendered once per process.
@cachetools.cached(cachetools.LRUCache(2048), condition=threading.Condition())
def _render_cached(step: LessonStep, language: str, *values: str) -> str:
    selected = dict(zip(step.controls, values, strict=True))
    result = step.compute_result(*(CONTROLS[name][value] for name, value in selected.items()))
    context = {"step": step, "selected": selected, "result": result, "pictures": {}}
    context["is_example"] = selected.get("order") == ""
    return render_template(f"learn_{step.id}", **context, **_TEMPLATE_CONSTANTS)
