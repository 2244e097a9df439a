"""A class's taste map: items and anonymized students on the taste model's two main axes."""

from dataclasses import dataclass

import numpy as np

from nantonac.core.arrays import Floats, Ints
from nantonac.core.catalogue import Item
from nantonac.core.preferences import Preferences
from nantonac.core.privacy import MIN_GROUP_SIZE
from nantonac.methods.taste.model import TasteModel

type Point = tuple[float, float]

_MAX_ITEM_COUNT = 24  # The projector can label or list this many.
_MIN_RADIUS = 1.5  # In standard deviations, so that most students' points lie within the bounds.


@dataclass(frozen=True)
class TasteMap:
    items: list[tuple[Item, float, float]]  # Item, x, y; most familiar first.
    omitted_count: int  # Items beyond `_MAX_ITEM_COUNT`.
    anonymized_clusters: list[tuple[int, float, float]]  # Student count, x, y.
    spread: tuple[Point, Point] | None  # The students' mean minus and plus a standard deviation.
    bounds: tuple[Point, Point]

    def convert_to_percent(self, x: float, y: float) -> list[float]:
        """Return the distances from the left and the bottom, clipped to the bounds."""
        low, high = np.array(self.bounds)
        percentages: list[float] = (100 * ((x, y) - low) / (high - low)).clip(0, 100).tolist()
        return percentages


def build_taste_map(students: Preferences, model: TasteModel, batches: list[Floats]) -> TasteMap:
    """Map the items that `MIN_GROUP_SIZE` students answered.

    `batches` has the points of each intact batch. A model fitted to the class moves them, but only
    when the included set changes.
    """
    counts = students.item_user_counts
    displayable = [
        item for item in np.argsort(-counts, kind="stable") if counts[item] >= MIN_GROUP_SIZE
    ]
    item_points = model.axes.item_coordinates[displayable[:_MAX_ITEM_COUNT]]
    clusters = [
        (len(rows), points[rows, 0].mean(), points[rows, 1].mean())
        for points in batches
        for rows in build_anonymized_clusters(points)
    ]
    spread = None
    if batches:
        points = np.concatenate(batches)
        low, high = points.mean(axis=0) + np.outer([-1, 1], points.std(axis=0))
        spread = tuple(low), tuple(high)
    extent = np.array(
        [
            *item_points,
            *(row[1:] for row in clusters),
            *(spread or ()),
            (_MIN_RADIUS,) * 2,
            (-_MIN_RADIUS,) * 2,
        ]
    )
    margin = 0.06 * np.ptp(extent, axis=0)
    return TasteMap(
        [
            (students.items[item], x, y)
            for item, (x, y) in zip(displayable, item_points.tolist(), strict=False)
        ],
        len(displayable) - len(item_points),
        clusters,
        spread,
        (tuple(extent.min(axis=0) - margin), tuple(extent.max(axis=0) + margin)),
    )


def build_anonymized_clusters(points: Floats) -> list[Ints]:
    """Return the row indices of nearby `points`, in clusters of `MIN_GROUP_SIZE` or more."""
    pending: list[Ints] = [np.arange(len(points))]
    clusters = []
    while pending:
        rows = pending.pop()
        if len(rows) < 2 * MIN_GROUP_SIZE:
            clusters.append(rows)
            continue
        widest_axis = points[rows].std(axis=0).argmax()
        split_index = len(rows) // MIN_GROUP_SIZE // 2 * MIN_GROUP_SIZE
        pending += np.split(rows[points[rows, widest_axis].argsort()], [split_index])
    return clusters
