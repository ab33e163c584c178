"""Values along one axis that are known beforehand, as functions of the global index."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..grid.axes import Grid, coordinates_at
from ..kernel.graph import Node, read
from . import names
from .points import PointSet


def is_at(axis: int, index: int) -> Node:
    """1 at this index of a bounded axis, which may lie beyond a wall, and 0 elsewhere."""
    return read(f"@at:{axis}:{index}", [axis])


def density(points: str, point: int, axis: int, on_faces: bool) -> Node:
    """One point's delta along one axis."""
    return read(f"@delta:{axis}:{int(on_faces)}:{points}:{point}", [axis])


def is_density(node: Node) -> bool:
    return node.kind == "read" and node.detail.startswith("@delta:")


def axis_of(grid: Grid, name: str) -> int | None:
    """The axis of the table of this name, if there is one."""
    if name.startswith(("@at:", "@delta:")):
        return int(name.split(":")[1])
    return names.coordinate_names(grid).get(name, (None,))[0]


def tabulate(
    grid: Grid, points: Mapping[str, PointSet], name: str, indices: NDArray[np.int64]
) -> NDArray[Any]:
    """`indices` may run past a wall, and around a periodic axis."""
    match name.split(":"):
        case ["@at", _, index]:
            return indices == int(index)
        case ["@delta", number, on_faces, of, point]:
            line = grid.axes[int(number)]
            at, values = points[of].densities(int(number), on_faces == "1")
            wrapped = indices % line.cells if line.periodic else indices
            return ((wrapped[..., None] == at[int(point)]) * values[int(point)]).sum(-1)
    axis, faces = names.coordinate_names(grid)[name]
    return coordinates_at(grid.axes[axis], faces, indices)
