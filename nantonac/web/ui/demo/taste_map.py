"""Render the taste map. All that does not depend on the visitor is cached across sessions."""

from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from nantonac.core.dataset import Dataset
from nantonac.core.translation import get_language
from nantonac.datasets.sushi.catalogue import translate_catalogue
from nantonac.demo.refinement import get_taste_model
from nantonac.demo.state import DemoState
from nantonac.demo.taste_map import (
    TasteMap,
    compute_layout,
    compute_taste_map,
    find_nearest_cluster,
    fit_taste_groups,
    has_taste_groups,
)
from nantonac.web.context import get_context
from nantonac.web.ui.common.job_status import get_session_cached
from nantonac.web.ui.common.views import render_template
from nantonac.web.ui.demo.persistence import get_visitor_query

# By CSS class: the map's height, and an item's box with and without a picture, in % of the width.
_GEOMETRIES = frozendict(
    narrow=(170, (17, 19.5), (30, 15)),
    wide=(88, (8.6, 9.5), (15, 7)),
)


@dataclass(frozen=True)
class MapView:
    html: str
    groups_html: str
    has_groups: bool


@dataclass(frozen=True)
class _SharedMap:
    taste_map: TasteMap
    item_labels: dict[int, Markup]
    item_table: Markup
    groups_html: dict[int | None, str]  # By the visitor's nearest cluster.


def get_taste_map_view(dataset: Dataset, state: DemoState) -> MapView:
    cache_key = ("map", state.answers_key, state.cluster_count)
    return get_session_cached(dataset, cache_key, partial(_build_view, dataset, state))


def _build_view(dataset: Dataset, state: DemoState) -> MapView:
    # Every visitor gets the same model, so the map stays put when they add ratings.
    model, query = get_taste_model(dataset), get_visitor_query(dataset, state)
    has_groups = has_taste_groups(dataset)
    groups = fit_taste_groups(dataset, model, state.cluster_count) if has_groups else None
    shared = get_context().taste_maps.get_or_compute(
        (dataset.fingerprint, dataset.min_group_size, state.cluster_count, get_language()),
        lambda: _render_shared_map(
            dataset, compute_taste_map(dataset, model, groups), state.cluster_count
        ),
    )
    taste_map = shared.taste_map
    markers = {group.letter: group.point for group in taste_map.groups}
    if state.has_answers:
        markers = {"You": model.compute_coordinates(query)[0] * taste_map.axis_signs} | markers
    has_pictures = any(dataset.items[item].picture for item in taste_map.items)
    layouts = {
        name: compute_layout(
            taste_map, list(markers.values()), height, picture_box if has_pictures else text_box
        )
        for name, (height, picture_box, text_box) in _GEOMETRIES.items()
    }
    html = render_template(
        "taste_map",
        **vars(shared),
        layouts=layouts,
        markers=markers,
        items=translate_catalogue(dataset.items),
    )
    return MapView(html, shared.groups_html[find_nearest_cluster(groups, query)], has_groups)


def _render_shared_map(dataset: Dataset, taste_map: TasteMap, cluster_count: int) -> _SharedMap:
    items = translate_catalogue(dataset.items)
    render_groups = partial(
        render_template,
        "taste_groups",
        groups=taste_map.groups,
        items=items,
        simulated=dataset.simulated,
    )
    return _SharedMap(
        taste_map,
        {
            index: Markup(render_template("taste_map_label", item=items[index]))
            for index in taste_map.items.tolist()
        },
        Markup(render_template("taste_map_items", taste_map=taste_map, items=items)),
        {index: render_groups(nearest_cluster=index) for index in (None, *range(cluster_count))},
    )
