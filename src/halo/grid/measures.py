"""Lengths, areas and volumes as products of factors, so that what two of them share cancels.

On a sphere, the side of a cell that faces east is R dy dz, and its volume is R^2 dx d(sin y) dz.
Their ratio thus varies along y alone, however z is stretched.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .axes import every_face, is_stretched, mirrored, spacings_at
from .grid import Grid, Location
from .scales import Values, axes_of, look_up, scale_values
from .topology import LOW

_DEGREE = math.pi / 180
_COSINE_OF_LATITUDE = "cos(y * pi/180)"


@dataclass(frozen=True)
class Spacing:
    """The width of a point's cell, in the coordinate of a stretched axis."""

    axis: int
    on_faces: bool
    water: int | None = None
    """If set, each face is taken as a wall, with the water on this side of it."""

    def axes(self, grid: Grid) -> frozenset[int]:
        return frozenset({self.axis})

    def values(self, grid: Grid, indices: Sequence[ArrayLike]) -> Values:
        line, index = grid.axes[self.axis], np.asarray(indices[self.axis])
        halves = self._halves(grid)
        if not self.on_faces:
            return np.asarray(halves.sum(0)[mirrored(line, False, index)])
        index = mirrored(line, True, index)
        below, above = halves[1, index - 1], halves[0, index % line.cells]
        if not line.periodic:
            below = np.where(index == 0, above, below)
            above = np.where(index == line.cells, below, above)
        if self.water is None:
            return np.asarray(below + above)
        return np.asarray(2 * (below if self.water == LOW else above))

    def _halves(self, grid: Grid) -> Values:
        """The width of the lower half of each cell, and that of the upper half."""
        line = grid.axes[self.axis]
        return np.stack([spacings_at(line, False, np.arange(line.cells)) / 2] * 2)


@dataclass(frozen=True)
class SineSpacing(Spacing):
    """The difference of the sine of the latitude across a point's cell."""

    def _halves(self, grid: Grid) -> Values:
        faces = every_face(grid.axes[self.axis]) * _DEGREE
        quarter = np.diff(faces) / 4
        # As a product, which does not cancel near a pole.
        return 2 * np.cos([faces[:-1] + quarter, faces[1:] - quarter]) * np.sin(quarter)


@dataclass(frozen=True)
class Scale:
    """A scale or a thickness that varies. The attributes are as for `scale_values`."""

    text: str
    location: Location
    across: frozenset[int]

    def axes(self, grid: Grid) -> frozenset[int]:
        return axes_of(grid, self.text)

    def values(self, grid: Grid, indices: Sequence[ArrayLike]) -> Values:
        whole = scale_values(grid, self.text, self.location, self.across)
        return look_up(grid, whole, self.location, indices)


Factor = Spacing | Scale


@dataclass(frozen=True)
class Measure:
    """A number times some factors, each to a whole power."""

    number: float = 1.0
    powers: tuple[tuple[Factor, int], ...] = ()

    def __mul__(self, other: Measure) -> Measure:
        return Measure(self.number * other.number, _merged(self.powers + other.powers))

    def __truediv__(self, other: Measure) -> Measure:
        inverted = tuple((factor, -power) for factor, power in other.powers)
        return Measure(self.number / other.number, _merged(self.powers + inverted))

    def axes(self, grid: Grid) -> frozenset[int]:
        return frozenset[int]().union(*(factor.axes(grid) for factor, _ in self.powers))

    def part_along(self, grid: Grid, *axes: int) -> Measure:
        """The factors that vary along any of these axes."""
        return Measure(1.0, tuple(each for each in self.powers if each[0].axes(grid) & set(axes)))

    def beside_water(self, axis: int, side: int) -> Measure:
        """As if each face along this axis were a wall, with the water on one side of it."""

        def halved(factor: Factor) -> Factor:
            if isinstance(factor, Spacing) and factor.axis == axis and factor.on_faces:
                return replace(factor, water=side)
            return factor

        return Measure(self.number, _merged((halved(f), power) for f, power in self.powers))

    def values(self, grid: Grid, indices: Sequence[ArrayLike]) -> Values:
        """At global indices, by axis. Nothing flows where a length is zero, so 1/0 counts as 0."""
        result = np.asarray(self.number)
        for factor, power in self.powers:
            values = factor.values(grid, indices)
            result = result * np.where(values, np.where(values, values, 1) ** power, 0)
        return result


def _merged(powers: Iterable[tuple[Factor, int]]) -> tuple[tuple[Factor, int], ...]:
    total: dict[Factor, int] = {}
    for factor, power in powers:
        total[factor] = total.get(factor, 0) + power
    return tuple(sorted((each for each in total.items() if each[1]), key=repr))


def _of(factor: Factor) -> Measure:
    return Measure(1.0, ((factor, 1),))


def spacing(grid: Grid, axis: int, on_faces: bool) -> Measure:
    """The width of a point's cell, in the units of the coordinate."""
    line = grid.axes[axis]
    return _of(Spacing(axis, on_faces)) if is_stretched(line) else Measure(line.spacing)


def _scale(grid: Grid, text: str, location: Location, spanned: Sequence[int]) -> Measure:
    axes = axes_of(grid, text)
    location = tuple(on_faces and axis in axes for axis, on_faces in enumerate(location))
    values = scale_values(grid, text, location, frozenset())
    if not axes:
        return Measure(values.item())
    across = frozenset(axis for axis in spanned if location[axis] and not values.all())
    return _of(Scale(text, location, across))


def unit_length(grid: Grid, axis: int, location: Location, spanned: Sequence[int]) -> Measure:
    """The length of one unit of an axis, within a measure that spans these axes."""
    name, geometry = grid.names[axis], grid.geometry
    if geometry.sphere and name == "x":
        cosine = _scale(grid, _COSINE_OF_LATITUDE, location, spanned)
        return Measure(geometry.sphere * _DEGREE) * cosine
    if geometry.sphere and name == "y":
        return Measure(geometry.sphere * _DEGREE)
    if name in geometry.scale:
        return _scale(grid, geometry.scale[name], location, spanned)
    return Measure()


def size(grid: Grid, location: Location, spanned: Sequence[int]) -> Measure:
    """The length of each point's cell along one axis, its area along two, and so on."""
    radius, rest, result = grid.geometry.sphere, sorted(spanned), Measure()
    if radius and {"x", "y"} <= {grid.names[axis] for axis in spanned}:
        x, y = grid.names.index("x"), grid.names.index("y")
        result = Measure(radius**2 * _DEGREE) * spacing(grid, x, location[x])
        result *= _of(SineSpacing(y, location[y]))
        rest = [axis for axis in rest if axis not in (x, y)]
    for axis in rest:
        result *= spacing(grid, axis, location[axis]) * unit_length(grid, axis, location, spanned)
    return result


def _with_thickness(grid: Grid, location: Location, spanned: Sequence[int]) -> Measure:
    thickness, result = grid.geometry.thickness, size(grid, location, spanned)
    return result * _scale(grid, thickness, location, spanned) if thickness else result


def cell_volume(grid: Grid, location: Location) -> Measure:
    """The volume of each point's cell. On a wall, that includes its mirror image."""
    return _with_thickness(grid, location, range(len(grid)))


def coordinate_volume(grid: Grid, location: Location) -> Measure:
    """The product of a cell's spacings, which is its volume if the grid has no geometry."""
    return functools.reduce(operator.mul, (spacing(grid, *each) for each in enumerate(location)))


def side_area(grid: Grid, location: Location, axis: int) -> Measure:
    """The area through which a flux along this axis passes, at the flux's own location."""
    return _with_thickness(grid, location, [other for other in range(len(grid)) if other != axis])
