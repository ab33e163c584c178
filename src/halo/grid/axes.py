"""Grids, and where on them a value sits."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import core_schema

from ..errors import InputError, suggest
from ..validation import Count, Declaration, Label, Name, Number, declaration, validate

Location = tuple[bool, ...]
"""For each axis in the grid's order: on faces (True) or on cell centres (False)."""

_MOST_CELLS = 10**15  # so that a count of bytes fits in 64 bits

NAMED_LOCATIONS = {"h": "", "center": "", "u": "x", "v": "y", "w": "z", "q": "xy"}


@declaration
class Axis(Declaration):
    """`cells` equal cells that span `extent`. Face i is the low face of cell i."""

    cells: Count
    """The number of cells."""
    extent: tuple[Number, Number]
    """The coordinates of the two ends, as [low, high]."""
    periodic: bool = False
    """Whether the axis wraps round. If it does not, it has a wall at each end."""
    units: Label | None = None
    """The units of the coordinates, for the output."""

    def __post_init__(self) -> None:
        if not self.extent[0] < self.extent[1]:
            raise InputError(
                f"the extent {list(self.extent)} does not rise",
                "Write [low, high], with low less than high.",
                path=("extent",),
            )
        if not 1e-150 <= self.spacing <= 1e150:  # second derivatives divide by its square
            raise InputError(
                f"the cells are {self.spacing:.3g} wide, and float64 cannot hold that squared",
                "Use units that bring their width nearer to 1.",
                path=("extent",),
            )
        farthest = max(self.extent, key=abs)
        if self.spacing < 2 * math.ulp(farthest):
            raise InputError(
                f"near {farthest:.3g}, float64 cannot tell apart cells {self.spacing:.3g} wide",
                "Measure the axis from a nearer origin.",
                path=("extent",),
            )

    @property
    def spacing(self) -> float:
        return (self.extent[1] - self.extent[0]) / self.cells


def point_count(axis: Axis, on_faces: bool) -> int:
    """How many values an array has along the axis. Between walls, faces outnumber cells by one."""
    return axis.cells + 1 if on_faces and not axis.periodic else axis.cells


def wrapped(axis: Axis, indices: Any) -> Any:
    """Global indices, brought back into the grid if the axis is periodic."""
    return indices % axis.cells if axis.periodic else indices


def coordinates_at(axis: Axis, on_faces: bool, indices: ArrayLike) -> NDArray[np.float64]:
    """The coordinates of these points. They wrap on a periodic axis, and continue past a wall."""
    index = wrapped(axis, np.asarray(indices))
    position = axis.extent[0] + (index + (0.0 if on_faces else 0.5)) * axis.spacing
    return np.where(on_faces & (index == axis.cells), axis.extent[1], position)


class Grid(Mapping[str, Axis]):
    """One to three named axes. Their order is the arrays' dimension order."""

    def __init__(self, /, **axes: Axis | Mapping[str, Any]) -> None:
        self._axes: dict[str, Axis] = validate(dict[Name, Axis], axes)
        if not 1 <= len(self._axes) <= 3:
            raise InputError(f"the grid has {len(self._axes)} axes", "Give it one, two or three.")
        self.names = tuple(self._axes)
        self.axes = tuple(self._axes.values())
        if (cells := math.prod(axis.cells for axis in self.axes)) > _MOST_CELLS:
            raise InputError(f"the grid has {cells:.3g} cells", f"Use at most {_MOST_CELLS:.0e}.")

    def __getitem__(self, name: str) -> Axis:
        return self._axes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._axes)

    def __len__(self) -> int:
        return len(self._axes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and (self.names, self.axes) == (other.names, other.axes)

    def __hash__(self) -> int:
        return hash((self.names, self.axes))

    def __repr__(self) -> str:
        return f"Grid({', '.join(f'{name}={axis}' for name, axis in self.items())})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(
            lambda axes: cls(**axes), handler(dict[Name, Axis])
        )


def axis_index(grid: Grid, name: str) -> int:
    if name not in grid:
        raise InputError(f"the grid has no axis '{name}'", suggest(name, grid))
    return grid.names.index(name)


def shape_at(grid: Grid, location: Location) -> tuple[int, ...]:
    return tuple(map(point_count, grid.axes, location))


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
