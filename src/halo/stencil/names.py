"""The names by which kernels read what is not a field. No user's name holds an @."""

from __future__ import annotations

from ..declare.grid import Grid
from ..errors import InputError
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


def built_in_names(grid: Grid) -> dict[str, str]:
    """The names that every expression knows, and what each means."""
    known = {"t": "the time", "dt": "the time step", "pi": "a constant"}
    known |= {f"d{name}": f"the spacing along {name}" for name in grid}
    for name in grid:
        if name in known:
            raise InputError(f"{name} is {known[name]} already", "Rename it.", path=("grid", name))
    return known | dict.fromkeys(grid, "an axis")
