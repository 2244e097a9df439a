"""Collision avoidance for labels on a map."""

import numpy as np

from nantonac.core.arrays import Bools, Floats


def mark_non_overlapping(points: Floats, size: tuple[float, float]) -> Bools:
    """Greedily mark each point whose box of `size` overlaps that of no earlier marked point."""
    x, y = points.T
    is_apart = (np.abs(x[:, None] - x) > size[0]) | (np.abs(y[:, None] - y) > size[1])
    mask = np.ones(len(points), dtype=bool)
    for index in range(len(points)):
        if mask[index]:
            mask[index + 1 :] &= is_apart[index, index + 1 :]
    return mask
