"""Grids, and where on them a value sits."""

from __future__ import annotations

import copy
import hashlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import core_schema

from ..errors import InputError, suggest, under
from ..validation import Name, validate
from .axes import Axis, DeclaredAxis, coordinates_at, is_stretched, point_count, spacings_at
from .geometry import Geometry, require_fitting_axes

Location = tuple[bool, ...]
"""For each axis in the grid's order: on faces (True) or on cell centres (False)."""

Place = tuple[bool | None, ...]
"""A location that is None along the axes that a value lacks. It combines there with either."""

_MOST_CELLS = 10**15  # so that a count of bytes fits in 64 bits

NAMED_LOCATIONS = {"h": "", "center": "", "u": "x", "v": "y", "w": "z", "q": "xy"}


class GeometryInput(NamedTuple):
    """An input that the geometry reads, whole and in float64."""

    values: NDArray[np.float64]
    """It has a dimension for each axis of the grid, of length 1 where `place` is None."""
    place: Place


class Grid(Mapping[str, Axis]):
    """One to three named axes, in the arrays' dimension order, and perhaps a `geometry`."""

    def __init__(self, /, **axes: Axis | Geometry | Mapping[str, Any] | None) -> None:
        self.geometry = Geometry()
        if "geometry" in axes and not _is_axis(axes["geometry"]):
            with under("geometry"):
                self.geometry = validate(Geometry, axes.pop("geometry") or {})
        self._axes: dict[str, Axis] = validate(dict[Name, Axis], axes)
        if not 1 <= len(self._axes) <= 3:
            raise InputError(f"the grid has {len(self._axes)} axes", "Give it one, two or three.")
        self.names = tuple(self._axes)
        self.axes = tuple(self._axes.values())
        if (cells := math.prod(axis.cells for axis in self.axes)) > _MOST_CELLS:
            raise InputError(f"the grid has {cells:.3g} cells", f"Use at most {_MOST_CELLS:.0e}.")
        _require_possible_fold(self)
        require_fitting_axes(self.geometry, self)
        self._inputs: Mapping[str, GeometryInput] = {}
        self._digest = ""

    def __getitem__(self, name: str) -> Axis:
        return self._axes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._axes)

    def __len__(self) -> int:
        return len(self._axes)

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.names, self.axes, self.geometry, self._digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        parts = [f"{name}={axis}" for name, axis in self.items()]
        if self.geometry != Geometry():
            parts.append(f"geometry={self.geometry}")
        return f"Grid({', '.join(parts)})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: Any) -> core_schema.CoreSchema:
        def make(given: Any, as_axes: Callable[[Any], dict[str, Axis]]) -> Grid:
            if isinstance(given, Grid):
                return given
            if isinstance(given, Mapping) and not _is_axis(given.get("geometry", {"cells": 1})):
                axes = as_axes({name: each for name, each in given.items() if name != "geometry"})
                return cls(**axes, geometry=given["geometry"])
            return cls(**as_axes(given))

        return core_schema.no_info_wrap_validator_function(make, handler(dict[Name, DeclaredAxis]))


def _is_axis(given: Any) -> bool:
    """An axis may be called geometry too."""
    if isinstance(given, Mapping):
        return "cells" in given or "faces" in given
    return isinstance(given, Axis)


def _require_possible_fold(grid: Grid) -> None:
    for name in (name for name, axis in grid.items() if axis.fold):
        if name != "y" or "x" not in grid:
            raise InputError(
                "a fold joins the two halves of x along the high side of y",
                "Call this axis y, and the periodic one x.",
                path=(name, "fold"),
            )
        x = grid["x"]
        if not x.periodic:
            raise InputError("a fold needs x to be periodic", "Add `periodic: true`.", path=("x",))
        if x.cells % 2:
            raise InputError(
                f"a fold joins the two halves of x, and {x.cells} cells are an odd number",
                f"Give x {x.cells + 1} cells.",
                path=("x", "cells" if isinstance(x.faces, str | None) else "faces"),
            )
        if is_stretched(x):
            widths = spacings_at(x, False, np.arange(x.cells))
            if not np.allclose(widths, widths[::-1], 1e-9, 0):
                raise InputError(
                    "a fold joins the two halves of x, and their cells differ in width",
                    "Make the faces symmetric about the middle of x.",
                    path=("x", "faces"),
                )


def with_geometry(grid: Grid, geometry: Geometry, inputs: Mapping[str, GeometryInput]) -> Grid:
    """The same axes with this geometry, and with the values of the inputs that it reads."""
    require_fitting_axes(geometry, grid)
    digest = hashlib.sha256()
    for name, each in inputs.items():
        digest.update(repr((name, each.place)).encode() + each.values.tobytes())
    grid = copy.copy(grid)
    grid.geometry, grid._inputs = geometry, inputs
    grid._digest = digest.hexdigest()[:12] if inputs else ""
    return grid


def is_uniform_box(grid: Grid) -> bool:
    """Whether no axis is stretched or folded, and each coordinate is itself a length."""
    geometry = grid.geometry
    is_curved = geometry.sphere or geometry.scale or geometry.thickness
    return not is_curved and not any(is_stretched(axis) or axis.fold for axis in grid.axes)


def flipped(location: Location, axis: int) -> Location:
    """The location half a cell away along one axis."""
    return (*location[:axis], not location[axis], *location[axis + 1 :])


def axis_index(grid: Grid, name: str) -> int:
    if name not in grid:
        raise InputError(f"the grid has no axis '{name}'", suggest(name, grid))
    return grid.names.index(name)


def place_on(location: Place, axes: Collection[int]) -> Place:
    """The place of a value that has only these axes."""
    return tuple(bool(each) if axis in axes else None for axis, each in enumerate(location))


def axes_at(place: Place) -> frozenset[int]:
    return frozenset(axis for axis, on_faces in enumerate(place) if on_faces is not None)


def location_of(place: Place) -> Location:
    """The location at which a place is computed: the centres, along the axes that it lacks."""
    return tuple(map(bool, place))


def shape_at(grid: Grid, place: Place) -> tuple[int, ...]:
    """The shape of a whole array, which has no dimension for an axis that it lacks."""
    return tuple(point_count(grid.axes[axis], bool(place[axis])) for axis in sorted(axes_at(place)))


def describe_axes(grid: Grid, axes: Collection[int]) -> str:
    """Such as "z, y and x"."""
    names = [grid.names[axis] for axis in sorted(axes)]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def describe_point(grid: Grid, place: Place, indices: Sequence[int]) -> str:
    """Such as "y = 0.5, x = 2", for an index along each axis that the place has."""
    return ", ".join(
        f"{grid.names[axis]} = {coordinates_at(grid.axes[axis], bool(place[axis]), index):g}"
        for axis, index in zip(sorted(axes_at(place)), indices, strict=True)
    )


def parse_location(grid: Grid, at: str | Sequence[str]) -> Location:
    """The location that `at` means: a name such as "u", or a list of the axes that have faces."""
    if not isinstance(at, str):
        faces = list(at)
    elif at in NAMED_LOCATIONS:
        faces = list(NAMED_LOCATIONS[at])
        if missing := [name for name in faces if name not in grid]:
            raise InputError(
                f"'{at}' means faces along {missing[0]}, and the grid has no such axis",
                f"List the axes that have faces, such as [{grid.names[-1]}].",
            )
    elif at in grid:
        faces = [at]
    else:
        raise InputError(
            f"unknown location '{at}'",
            f"Use {', '.join(NAMED_LOCATIONS)}, or list the axes that have faces, "
            f"such as [{grid.names[-1]}].",
        )
    indices = [axis_index(grid, name) for name in faces]
    return tuple(index in indices for index in range(len(grid)))


def describe_location(grid: Grid, location: Location) -> str:
    faces = [name for name, on_faces in zip(grid, location, strict=True) if on_faces]
    words = f"faces in {' and '.join(faces)}" if faces else "cell centres"
    short = [name for name, axes in NAMED_LOCATIONS.items() if set(axes) == set(faces)]
    return f"{short[0]} ({words})" if short else words
