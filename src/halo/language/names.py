"""The names by which kernels read what is not a field. No user's name holds an @."""

from __future__ import annotations

from ..grid.axes import Grid
from ..kernel.graph import CLOCK, Node, read

TIME = "@t"
STEP, TIME_STEP = CLOCK


def coordinate_name(axis: int, on_faces: bool) -> str:
    return f"@{'faces' if on_faces else 'centres'}{axis}"


def coordinate(axis: int, on_faces: bool) -> Node:
    return read(coordinate_name(axis, on_faces), [axis])


def coordinate_names(grid: Grid) -> dict[str, tuple[int, bool]]:
    places = [(axis, on_faces) for axis in range(len(grid)) for on_faces in (False, True)]
    return {coordinate_name(*place): place for place in places}
