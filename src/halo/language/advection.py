"""Values between points, biased upstream.

The weights take cell means to a face, so the order is that of a difference of two fluxes.

    flow ->     a     b     c  |  d     e
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from ..kernel.graph import Node, apply
from .shifts import nearest_offsets, total
from .taps import Taps

Reconstruction = Callable[[Sequence[Node]], Node]

_WEIGHTS: dict[int, list[float]] = {
    1: [1],
    3: [-1 / 6, 5 / 6, 2 / 6],
    5: [2 / 60, -13 / 60, 47 / 60, 27 / 60, -3 / 60],
}
_EPSILON = 1e-6


def upstream(taps: Taps, velocity: Node, order: int, reconstruct: Reconstruction) -> Node:
    """The reconstruction of an odd order, or of the highest one that reads no land."""
    forwards = apply("greater_equal", velocity, 0)
    below, above = nearest_offsets(taps.to_faces)

    def of_width(half: int) -> Node:
        """From the values around the nearest one upstream, in the order of the flow."""
        offsets = range(-half, half + 1)
        return reconstruct(
            [apply("where", forwards, taps.at(below + k), taps.at(above - k)) for k in offsets]
        )

    if taps.wet_cells:
        result = apply("where", forwards, *reversed(taps.pair()))
        for half in range(1, order // 2 + 1):
            fits = (taps.reads_no_land(middle - half, middle + half) for middle in (below, above))
            result = apply("where", apply("where", forwards, *fits), of_width(half), result)
    else:
        result = of_width(order // 2)
    # Upstream is the same side in a mirror only if the velocity turns round in it.
    turns_round = taps.coasts.sign(velocity, taps.axis) == -1
    return taps.noted(result, 1 if turns_round else None)


def linear(values: Sequence[Node]) -> Node:
    # As a correction to the middle value, so that a constant stays exactly that.
    middle = len(values) // 2
    weighed = enumerate(zip(values, _WEIGHTS[len(values)], strict=True))
    terms = [(value - values[middle]) * weight for k, (value, weight) in weighed if k != middle]
    return total([*terms, values[middle]])


def wenoz(values: Sequence[Node]) -> Node:
    """WENO-Z of five values, or of three where five would reach land."""
    differences = (after - before for before, after in itertools.pairwise(values))
    return values[len(values) // 2] + apply(f"weno_z{len(values)}", *differences)


def weno(values: Sequence[Node]) -> Node:
    """Jiang and Shu's fifth-order WENO, written in the four differences of the five values."""
    if len(values) == 3:
        return _weno3(values)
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


def _weno3(values: Sequence[Node]) -> Node:
    """Third-order WENO, for where five values would reach land."""
    b, c, d = values
    q, r = c - b, d - c
    rough_q, rough_r = q * q + _EPSILON, r * r + _EPSILON
    least = apply("minimum", rough_q, rough_r)
    of_q, of_r = apply("power", least / rough_q, 2), apply("power", least / rough_r, 2) * 2
    return c + (of_q * q + of_r * r) / (of_q + of_r) * 0.5
