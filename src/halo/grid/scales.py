"""The values of a geometry's expressions at the grid's points, on the host and in float64."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, under
from ..syntax.pointwise import compute, names_in
from .axes import coordinates_at, mirrored, point_count
from .fold import originals, stored_axes
from .geometry import expressions_in, is_pole, require_moderate
from .grid import Grid, Location, flipped
from .topology import HIGH, SIDES, is_end

Values = NDArray[np.float64]
"""Values at the points of one location, with length 1 along the axes where they do not vary."""

_REMEDY = "The geometry is fixed, so write it in coordinates, inputs without time, pi and numbers."
_AS_GOOD_AS_ZERO = 1e-9  # of the value one cell further in


@functools.lru_cache(maxsize=64)
def axes_of(grid: Grid, text: str) -> frozenset[int]:
    """The axes along which an expression of the geometry varies."""
    axes = set[int]()
    for name in names_in(text):
        if name in grid:
            axes.add(grid.names.index(name))
        elif name in grid._inputs:
            axes.update(a for a, faces in enumerate(grid._inputs[name].place) if faces is not None)
    return stored_axes(grid, axes)


def values_of(grid: Grid, text: str, location: Location) -> Values:
    """An expression of the geometry. An input at another location is averaged onto this one."""
    known = {}
    for name in names_in(text):
        if name in grid:
            axis = grid.names.index(name)
            indices = _every_index(grid, location)[axis]
            known[name] = coordinates_at(grid[name], location[axis], indices)
        elif name in grid._inputs:
            values, place = grid._inputs[name]
            pairs = zip(place, location, strict=True)
            own = tuple(asked if faces is None else faces for faces, asked in pairs)
            known[name] = _averaged(grid, values, own, location)
    shape = [
        point_count(line, location[axis]) if axis in axes_of(grid, text) else 1
        for axis, line in enumerate(grid.axes)
    ]
    return np.broadcast_to(compute(text, known, _REMEDY), shape)


def look_up(grid: Grid, values: Values, location: Location, indices: Sequence[ArrayLike]) -> Values:
    """The values at any global indices: wrapped, folded, or mirrored at a wall."""
    found = originals(grid, location, indices).indices
    inside = (
        mirrored(line, on_faces, along) if count > 1 else 0
        for line, on_faces, along, count in zip(
            grid.axes, location, found, values.shape, strict=True
        )
    )
    return np.asarray(values[tuple(inside)])


def _every_index(grid: Grid, location: Location) -> list[NDArray[np.int64]]:
    return list(np.ix_(*map(np.arange, map(point_count, grid.axes, location))))


def _averaged(grid: Grid, values: Values, own: Location, target: Location) -> Values:
    for axis in (axis for axis in range(len(grid)) if own[axis] != target[axis]):
        indices = _every_index(grid, flipped(own, axis))
        pair = [
            look_up(grid, values, own, [*indices[:axis], indices[axis] + by, *indices[axis + 1 :]])
            for by in ((-1, 0) if target[axis] else (0, 1))
        ]
        values, own = (pair[0] + pair[1]) / 2, flipped(own, axis)
    return values


def _end_layers(grid: Grid, axis: int) -> list[tuple[Any, ...]]:
    """The indices of an array's outermost layer, at each wall or fold of an axis."""
    sides = (side for side in SIDES if is_end(grid.axes[axis], side))
    return [(*[slice(None)] * axis, -1 if side == HIGH else 0) for side in sides]


@functools.lru_cache(maxsize=32)
def scale_values(grid: Grid, text: str, location: Location, across: frozenset[int]) -> Values:
    """A scale or a thickness. It may vanish on a wall, as a radius does on its axis, or on a fold.

    The half cell beside such a side still has a size, so for a measure that reaches `across` the
    side, the value there is that in the middle of the half cell.
    """
    if across:
        axis = min(across)
        values = scale_values(grid, text, location, across - {axis}).copy()
        centred = scale_values(grid, text, flipped(location, axis), across - {axis})
        for edge in _end_layers(grid, axis):
            values[edge] = np.where(values[edge] == 0, centred[edge] / 2, values[edge])
        return values
    values = values_of(grid, text, location).copy()
    for axis in (axis for axis in axes_of(grid, text) if location[axis]):
        centred = values_of(grid, text, flipped(location, axis))
        for edge in _end_layers(grid, axis):  # the cosine of 90 degrees is rounded to 6e-17
            is_zero = abs(values[edge]) <= _AS_GOOD_AS_ZERO * abs(centred[edge])
            values[edge] = np.where(is_zero, 0, values[edge])
    return values


def require_valid_scales(grid: Grid) -> None:
    """Refuse a geometry that cannot be computed, or that gives some cell no size."""
    for path, text in expressions_in(grid.geometry).items():
        with under("geometry", *path):
            if path[0] in ("longitude", "latitude"):
                _require_on_earth(str(path[0]), values_of(grid, text, (False,) * len(grid)))
                continue
            axes = axes_of(grid, text)
            choices = ((False, True) if axis in axes else (False,) for axis in range(len(grid)))
            for location in itertools.product(*choices):
                _require_positive(grid, text, location)


def _require_on_earth(key: str, degrees: Values) -> None:
    if not np.isfinite(degrees).all():
        raise InputError(f"some cells have no finite {key}", "Give one to each, on land too.")
    if key == "latitude" and (farthest := abs(degrees).max()) > 90 and not is_pole(farthest):
        raise InputError(
            f"the latitude reaches {farthest:.12g}, which is beyond the pole",
            "Keep it from -90 to 90. Perhaps the longitude and the latitude are swapped.",
        )


def _require_positive(grid: Grid, text: str, location: Location) -> None:
    axes = axes_of(grid, text)
    values = scale_values(grid, text, location, frozenset(a for a in axes if location[a]))
    is_wrong = ~(np.isfinite(values) & (values > 0))
    if is_wrong.any():
        index = np.unravel_index(np.argmax(is_wrong), values.shape)
        where = ", ".join(
            f"{grid.names[a]} = {coordinates_at(grid.axes[a], location[a], index[a]):.12g}"
            for a in sorted(axes)
        )
        raise InputError(
            f"this is {values[index]:.3g}{f' at {where}' if where else ''}, and must be positive",
            "Make it positive and finite, on land too. It may be zero only on a wall or a fold.",
        )
    require_moderate(values.min())
    require_moderate(values.max())
