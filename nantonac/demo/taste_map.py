"""Coordinates of items and clusters on the taste model's two principal axes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nantonac.analysis.favourites import select_cluster_favourites
from nantonac.charts.layout import mark_non_overlapping
from nantonac.core.arrays import Floats, Ints
from nantonac.core.catalogue import Item
from nantonac.core.dataset import Dataset
from nantonac.core.errors import MethodNotApplicableError
from nantonac.core.preferences import Preferences
from nantonac.core.translation import _
from nantonac.datasets.sushi.catalogue import translate_item
from nantonac.demo.state import sort_by_familiarity
from nantonac.methods.clustering.k_o_means import Clustering
from nantonac.methods.clustering.models import CLS, ClusterOrderModel
from nantonac.methods.taste.model import TasteModel
from nantonac.runtime.jobs import JobRequest
from nantonac.runtime.model_cache import build_statistic_job, get_model, get_statistic
lazy from nantonac.analysis import segments

_MAX_CENTRE_SAMPLE_SIZE = 1000  # Members that are averaged to locate a cluster's centre.
_MAX_ITEMS = 100
_MIN_CATEGORY_CORRELATION = 0.35  # With an axis, for the category to name one of its ends.
_CENTRE_ZOOM = 1.2  # The axes are on an asinh scale, which enlarges the crowded centre.
_MARKER_SIZE_RATIO = 0.52  # A marker's diameter, relative to the height of an item's box.


@dataclass(frozen=True)
class TasteGroups:
    clustering: Clustering
    centres: Floats  # (clusters, 2): the members' mean coordinates on the taste model's axes.


@dataclass(frozen=True)
class MapGroup:
    cluster: int
    letter: str
    size: int
    favourites: tuple[int, ...]
    point: Floats


@dataclass(frozen=True)
class TasteMap:
    """The map without the visitor. A user in an item's direction likes it more than others do."""

    items: Ints  # Most familiar first.
    points: Floats  # (items, 2)
    groups: list[MapGroup]
    axis_signs: Floats  # (2,): multiplies the model's coordinates.
    axis_ends: list[tuple[str, str]]  # For each axis, the names of its negative and positive end.


@dataclass(frozen=True)
class MapLayout:
    """The geometry for one screen size. Lengths are percentages of the map's width."""

    height: float
    box_size: tuple[float, float]  # Of an item's picture and name.
    marker_size: float
    item_positions: dict[int, list[float]]  # The items that fit, and their boxes' centres.
    marker_positions: list[Floats]


def can_cluster(dataset: Dataset) -> bool:
    return dataset.allows_clusters and not CLS.get_missing_input(dataset.preferences)


def build_segment_test_job(dataset: Dataset) -> JobRequest:
    return build_statistic_job(dataset, "segments", partial(_test_segments, dataset.preferences))


def has_taste_groups(dataset: Dataset) -> bool:
    return can_cluster(dataset) and get_statistic(build_segment_test_job(dataset))


def fit_taste_groups(dataset: Dataset, model: TasteModel, k: int) -> TasteGroups | None:
    """Fit `k` clusters, or return None if `dataset` has no orders or does not allow clusters."""
    if not can_cluster(dataset):
        return None
    cluster_model = get_model(dataset, CLS.replace_setting("k", k), seed=0)
    assert isinstance(cluster_model, ClusterOrderModel)
    compute = partial(_compute_centres, dataset.preferences, model, cluster_model.clustering)
    job = build_statistic_job(dataset, ("centres", model.input_type, k), compute)
    return TasteGroups(cluster_model.clustering, get_statistic(job))


def find_nearest_cluster(taste_groups: TasteGroups | None, query: Preferences) -> int | None:
    if taste_groups is None or CLS.get_missing_input(query):
        return None
    return int(taste_groups.clustering.find_nearest(query)[0])


def compute_taste_map(
    dataset: Dataset, model: TasteModel, taste_groups: TasteGroups | None
) -> TasteMap:
    items = sort_by_familiarity(dataset)
    items = items[dataset.displayable_mask[items]][:_MAX_ITEMS]
    if len(items) < 3:
        raise MethodNotApplicableError(
            _(
                "A map takes three items that {count} or more people have answered.",
                count=dataset.min_group_size,
            )
        )
    # A principal component's sign is arbitrary. Point each towards the more familiar items.
    points = model.axes.item_coordinates[items]
    axis_signs = np.where(np.linspace(1, -1, len(items)) @ points < 0, -1.0, 1.0)
    points = points * axis_signs
    groups = []
    if taste_groups:
        clustering, centres = taste_groups.clustering, taste_groups.centres * axis_signs
        for cluster, size in enumerate(clustering.sizes.tolist()):
            if size >= dataset.min_group_size:
                favourites = select_cluster_favourites(dataset, clustering, cluster)
                letter = chr(ord("A") + cluster)
                groups.append(MapGroup(cluster, letter, size, favourites, centres[cluster]))
    displayed = [translate_item(dataset.items[item]) for item in items]
    ends = [(_name_axis_end(displayed, -x), _name_axis_end(displayed, x)) for x in points.T]
    return TasteMap(items, points, groups, axis_signs, ends)


def compute_layout(
    taste_map: TasteMap, markers: list[Floats], height: float, box_size: tuple[float, float]
) -> MapLayout:
    """Position the `markers`, then the items whose boxes overlap no marker and no other box."""
    box, marker_size = np.array(box_size), _MARKER_SIZE_RATIO * box_size[1]
    half_size = np.array([50, height / 2])
    # Symmetric, so that the origin is at the centre.
    extent = np.arcsinh(_CENTRE_ZOOM * np.abs(taste_map.points).max(axis=0)) + 1e-9

    def project_points(points: Floats) -> Floats:
        relative = (np.arcsinh(_CENTRE_ZOOM * points) / extent).clip(-1, 1)
        return np.asarray(half_size + relative * (half_size - box / 2) * [1, -1])

    positions = project_points(taste_map.points)
    is_free = np.ones(len(positions), dtype=bool)
    marker_positions: list[Floats] = []
    for position in map(project_points, markers):
        direction = 1 if position[1] < height / 2 else -1
        while any(np.hypot(*(position - other)) < marker_size for other in marker_positions):
            position[1] += direction * marker_size / 4
        marker_positions.append(position)
        is_free &= (np.abs(positions - position) > (box + marker_size) / 2).any(axis=1)
    rows = np.flatnonzero(is_free)
    rows = rows[mark_non_overlapping(positions[rows], box_size)]
    items, centres = taste_map.items[rows].tolist(), positions[rows].round(2).tolist()
    item_positions = dict(zip(items, centres, strict=True))
    return MapLayout(height, box_size, marker_size, item_positions, marker_positions)


def _test_segments(preferences: Preferences) -> bool:
    """A function of this module, so that only the worker that calls it imports `segments`."""
    return segments.has_segment_evidence(preferences)


def _compute_centres(preferences: Preferences, model: TasteModel, clustering: Clustering) -> Floats:
    centres = np.zeros((len(clustering.sizes), 2))
    for cluster in np.flatnonzero(clustering.sizes):
        members = np.flatnonzero(clustering.labels == cluster)[:_MAX_CENTRE_SAMPLE_SIZE]
        centres[cluster] = model.compute_coordinates(preferences.select_users(members)).mean(0)
    return centres


def _name_axis_end(items: list[Item], coordinates: Floats) -> str:
    """Name the positive end by the categories that lie there, or else by its familiar items."""
    correlations = {}
    for category in sorted({category for item in items for category in item.categories}):
        is_member = np.array([category in item.categories for item in items])
        if is_member.mean() <= 0.5 and coordinates.std():  # A majority is not distinctive.
            correlations[category] = np.corrcoef(is_member, coordinates)[0, 1]
    names = sorted(correlations, key=lambda category: -correlations[category])[:2]
    if names := [name for name in names if correlations[name] >= _MIN_CATEGORY_CORRELATION]:
        return ", ".join(map(_, names))
    familiar = coordinates[: max(len(items) // 3, 10)]
    rows = np.argsort(-familiar)[: min(2, len(familiar) // 2)]
    return ", ".join(items[row].name for row in rows)
