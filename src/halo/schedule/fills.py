"""The operations of an exchange plan that stay within a block, as passes of a sweep."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..boundary.dirichlet import Dirichlet
from ..boundary.neumann import Neumann
from ..exchange.plan import Copy, Strip, WallFill
from ..grid.topology import HIGH
from ..kernel.graph import Node, read, shift
from ..kernel.sweep import Fill
from ..parallel.storage import Storage


def wrap_as_fill(storage: Storage, copy: Copy) -> Fill:
    layers = [_layer(copy.strip, int(source) - copy.write_at) for source in copy.layers[0]]
    return _fill(storage, copy.strip, copy.write_at, layers)


def wall_as_fill(storage: Storage, wall: WallFill, values: Mapping[str, Node]) -> Fill:
    """`values` holds the condition's expressions, by role."""
    strip, at = wall.strip, wall.write_at
    if not wall.ghosts:
        return _fill(storage, strip, at, [values["value"]])
    layers, spacing = [], storage.grid.axes[strip.axis].spacing
    for n in range(strip.layers):
        outwards = n + 1 if wall.side == HIGH else strip.layers - n
        mirror = _layer(strip, wall.mirror_at + strip.layers - 1 - n - at)
        distance = (2 * outwards - (not wall.on_faces)) * spacing
        layers.append(_ghost(wall, values, mirror, distance))
    return _fill(storage, strip, at, layers)


def _ghost(wall: WallFill, values: Mapping[str, Node], mirror: Node, distance: float) -> Node:
    value = values["value"]
    if isinstance(wall.rule, Dirichlet):
        return value * 2 - mirror
    if isinstance(wall.rule, Neumann):
        return mirror + value * distance
    a, b = values["a"], values["b"]
    if wall.on_faces:
        return mirror + (value - a * _layer(wall.strip, wall.edge - wall.write_at)) / b * distance
    return (value - (a / 2 - b / distance) * mirror) / (a / 2 + b / distance)


def _layer(strip: Strip, offset: int) -> Node:
    axes = range(len(strip.shape))
    return shift(read(strip.array, axes), tuple(offset * (axis == strip.axis) for axis in axes))


def _fill(storage: Storage, strip: Strip, at: int, layers: list[Node]) -> Fill:
    along = np.arange(len(strip.shape)) == strip.axis
    start, size = (
        np.where(along, at, strip.start).tolist(),
        np.where(along, 1, strip.shape).tolist(),
    )
    return Fill(strip.array, strip.axis, tuple(layers), storage.shape, tuple(start), tuple(size))
