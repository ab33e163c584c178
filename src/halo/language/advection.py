"""Values between points, biased upstream.

The weights take cell means to a face, so the order is that of a difference of two fluxes.

    flow ->     a     b     c  |  d     e
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..grid.grid import Grid
from ..kernel.graph import Node, apply
from .stencils import nearest_offsets, shift_along, total

Reconstruction = Callable[[Sequence[Node]], Node]

_WEIGHTS: dict[int, list[float]] = {
    1: [1],
    3: [-1 / 6, 5 / 6, 2 / 6],
    5: [2 / 60, -13 / 60, 47 / 60, 27 / 60, -3 / 60],
}
_EPSILON = 1e-6


def from_upstream(
    grid: Grid, node: Node, velocity: Node, axis: int, to_faces: bool, count: int
) -> list[Node]:
    """The `count` values around the nearest one upstream, in the order of the flow."""
    forwards = apply("greater_equal", velocity, 0)
    below, above = nearest_offsets(to_faces)
    return [
        apply(
            "where",
            forwards,
            shift_along(grid, node, axis, below + k),
            shift_along(grid, node, axis, above - k),
        )
        for k in range(-(count // 2), count // 2 + 1)
    ]


def linear(values: Sequence[Node]) -> Node:
    # As a correction to the middle value, so that a constant stays exactly that.
    middle = len(values) // 2
    weighed = enumerate(zip(values, _WEIGHTS[len(values)], strict=True))
    terms = [(value - values[middle]) * weight for k, (value, weight) in weighed if k != middle]
    return total([*terms, values[middle]])


def weno(values: Sequence[Node]) -> Node:
    """Jiang and Shu's fifth-order WENO, written in the four differences of the five values."""
    a, b, c, d, e = values
    p, q, r, s = b - a, c - b, d - c, e - d
    corrections = (q * 5 - p * 2, q + r * 2, r * 4 - s)
    bends_and_slopes = ((q - p, q * 3 - p), (r - q, q + r), (s - r, r * 3 - s))
    roughness = [
        bend * bend * (13 / 12) + slope * slope * (1 / 4) + _EPSILON
        for bend, slope in bends_and_slopes
    ]
    # Relative to the smoothest, since the square of a roughness soon overflows float32.
    least = apply("minimum", apply("minimum", *roughness[:2]), roughness[2])
    weights = [
        apply("power", least / rough, 2) * ideal
        for rough, ideal in zip(roughness, (0.1, 0.6, 0.3), strict=True)
    ]
    weighed = total(weight * each for weight, each in zip(weights, corrections, strict=True))
    return c + weighed / total(weights) * (1 / 6)
