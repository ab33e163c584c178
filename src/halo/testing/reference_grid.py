"""Where the oracle's points lie, how long their cells are, and what a fold joins.

Like the oracle, it reads the grid's declaration afresh, and shares no code with what it checks.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..grid.axes import Axis
from ..grid.grid import Grid
from .expressions import evaluate, names_read

Indices = Mapping[str, Any]
"""Global indices by axis, which broadcast together."""


def folds(grid: Grid) -> bool:
    return any(line.fold for line in grid.values())


def walled_sides(line: Axis) -> tuple[int, ...]:
    if line.periodic:
        return ()
    return (0,) if line.fold else (0, 1)


def _given_faces(line: Axis) -> NDArray[Any]:
    return np.frombuffer(line._faces)


def _widths(line: Axis) -> NDArray[Any]:
    if line.faces is None:
        return np.full(line.cells, (line.extent[1] - line.extent[0]) / line.cells)
    return np.diff(_given_faces(line))


def position(line: Axis, on_faces: bool, index: Any) -> NDArray[Any]:
    """Coordinates wrap on a periodic axis. Beyond an end, the cells repeat in mirror image."""
    index = np.asarray(index % line.cells if line.periodic else index)
    if line.faces is None:
        return line.extent[0] + (index + (0 if on_faces else 0.5)) * _widths(line)[0]
    extra = int(abs(index).max()) + 1
    faces = np.pad(_given_faces(line), extra, "reflect", reflect_type="odd")
    low, high = faces[extra + index], faces[extra + index + 1]
    return np.asarray(low if on_faces else (low + high) / 2)


def spacing(line: Axis, on_faces: bool, index: Any) -> NDArray[Any]:
    """From face to face for a centre, and from centre to centre for a face."""
    widths = _widths(line)
    above, below = (widths[_inside(line, False, index - by)] for by in (0, 1))
    return np.asarray((below + above) / 2 if on_faces else above)


def _inside(line: Axis, on_faces: bool, index: Any) -> Any:
    """The point that an index wraps round to, or mirrors."""
    if line.periodic:
        return index % line.cells
    extra = int(np.abs(index).max()) + 1
    points = np.pad(np.arange(line.cells + on_faces), extra, "reflect" if on_faces else "symmetric")
    return points[extra + index]


def across_fold(grid: Grid, faces: Collection[str], i: Any, j: Any) -> tuple[Any, Any, Any]:
    """Which points are copies, and the i and j of the points whose values they have.

    a[i, j] = s a[(-ox - i) mod Nx, 2 Ny - oy - j], with ox and oy 1 on centres and 0 on faces.
    """
    nx, ny = grid["x"].cells, grid["y"].cells
    ox, oy = int("x" not in faces), int("y" not in faces)
    in_the_east = i % nx + ox / 2 > nx / 2
    is_copy = (j + oy / 2 > ny) | ((j + oy / 2 == ny) & in_the_east)
    return is_copy, np.where(is_copy, (-ox - i) % nx, i), np.where(is_copy, 2 * ny - oy - j, j)


def _image(grid: Grid, faces: Collection[str], index: Indices) -> dict[str, Any]:
    """The points of the grid whose metrics hold at these indices."""
    index = dict(index)
    if folds(grid):
        _, index["x"], index["y"] = across_fold(grid, faces, index["x"], index["y"])
    return {axis: _inside(line, axis in faces, index[axis]) for axis, line in grid.items()}


def scale(
    grid: Grid, axis: str, faces: Collection[str], index: Indices, halved: Collection[str]
) -> Any:
    """The length of one unit of an axis.

    Where it vanishes at an end of an axis in `halved`, it is half that at the centre beside it.
    """

    def at(faces: Collection[str], index: Indices, bounded: list[str]) -> Any:
        if not bounded:
            return _declared_scale(grid, axis, faces, index)
        other, *rest = bounded
        line, value = grid[other], at(faces, index, rest)
        beside = {**index, other: np.minimum(index[other], line.cells - 1)}
        centred = at(set(faces) - {other}, beside, rest)
        vanishes = (index[other] % line.cells == 0) & (abs(value) <= 1e-9 * abs(centred))
        return np.where(vanishes, centred / 2 if other in halved else 0, value)

    bounded = [name for name, line in grid.items() if name in faces and not line.periodic]
    return at(faces, _image(grid, faces, index), bounded)


def _declared_scale(grid: Grid, axis: str, faces: Collection[str], index: Indices) -> Any:
    names = {name: position(line, name in faces, index[name]) for name, line in grid.items()}
    if (radius := grid.geometry.sphere) and axis in ("x", "y"):
        return np.radians(radius) * (np.cos(np.radians(names["y"])) if axis == "x" else 1)
    text = grid.geometry.scale.get(axis, "1")
    for name in names_read(text) & grid._inputs.keys():
        names[name] = _averaged_input(grid, name, faces, index)
    return evaluate(text, {"pi": np.pi, **names})


def _averaged_input(grid: Grid, name: str, faces: Collection[str], index: Indices) -> Any:
    """The mean of an input's nearest points."""
    values, place = grid._inputs[name]
    own, neighbours = set(), []
    for axis, on_faces in zip(grid, place, strict=True):
        if on_faces or (on_faces is None and axis in faces):
            own.add(axis)
        steps = [0] if (axis in own) == (axis in faces) else [0, 1 if on_faces else -1]
        neighbours.append([index[axis] + step for step in steps])
    found = []
    for neighbour in itertools.product(*neighbours):
        image = _image(grid, own, dict(zip(grid, neighbour, strict=True))).values()
        found.append(values[tuple(i % n for i, n in zip(image, values.shape, strict=True))])
    return sum(found) / len(found)
