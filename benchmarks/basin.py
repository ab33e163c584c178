"""Poisson's equation in a basin with islands and a lake, on cells of size 1, with closed coasts.

This needs only NumPy, so the peers' environments can import it.
"""

from collections.abc import Iterator

import numpy as np

TOLERANCE = 1e-8
ISLANDS = [(0.38, 0.36, 0.15), (0.68, 0.62, 0.07), (0.35, 0.72, 0.04), (0.7, 0.3, 0.025)]
"""The y and x of the centre, and the radius, as shares of the grid. The first holds the lake."""
LAKE_RADIUS = 0.07


def sea_and_lake(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where each is. With three axes, the first is the depth, and the floor slopes."""
    *depth, y, x = np.meshgrid(
        *[(np.arange(n) + 0.5) / n for n in shape], indexing="ij", sparse=True
    )
    shelf = 0.05 * depth[0] ** 2 if depth else 0

    def within(centre_y: float, centre_x: float, radius: float) -> np.ndarray:
        angle = np.arctan2(y - centre_y, x - centre_x)
        bays = 1 + 0.06 * np.sin(5 * angle) + 0.03 * np.cos(11 * angle)
        return np.hypot(y - centre_y, x - centre_x) < radius * bays

    sea = within(0.5, 0.5, 0.55 - shelf)
    for centre_y, centre_x, radius in ISLANDS:
        sea &= ~within(centre_y, centre_x, radius + shelf)
    return sea, within(*ISLANDS[0][:2], LAKE_RADIUS - shelf)


def without_means(values: np.ndarray, regions: tuple[np.ndarray, ...]) -> np.ndarray:
    """The values less their mean in each region, and zero on land."""
    return sum(np.where(each, values - values[each].mean(), 0) for each in regions)


def right_side(regions: tuple[np.ndarray, ...]) -> np.ndarray:
    """Long waves and noise, so that it has every scale."""
    shape = regions[0].shape
    waves = sum(np.sin(7 * index / n) for index, n in zip(np.indices(shape), shape, strict=True))
    return without_means(waves + np.random.default_rng(0).standard_normal(shape), regions)


def links(wet: np.ndarray) -> Iterator[tuple[tuple, tuple, np.ndarray]]:
    """For each axis: the cells below and above each inner face, and whether both are wet."""
    for axis in range(wet.ndim):
        below, above = ((slice(None),) * axis + (s,) for s in (slice(-1), slice(1, None)))
        yield below, above, wet[below] & wet[above]


def residual(wet: np.ndarray, right: np.ndarray, solution: np.ndarray) -> float:
    """The norm of right + laplacian(solution), over that of the right side."""
    left = right.copy()
    for below, above, is_open in links(wet):
        flux = np.where(is_open, solution[above] - solution[below], 0)
        left[below] += flux
        left[above] -= flux
    return float(np.linalg.norm(left) / np.linalg.norm(right))
