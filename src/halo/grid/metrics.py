"""The grid's lengths and volumes, as graphs. Operators and conditions take them only from here.

In a uniform box each is a constant, which a kernel merges with its other factors. Otherwise it is
a product of tables, which are computed in float64 and have only the axes along which they vary.
"""

from __future__ import annotations

import functools
import hashlib
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..kernel.graph import Node, Quantity, constant, read
from ..kernel.simplify import power_of_two_near
from .axes import coordinates_at, is_stretched, point_count
from .grid import Grid, Location
from .measures import Measure, cell_volume, size, unit_length
from .profiles import GridProfile, is_at
from .scales import Values
from .topology import HIGH, SIDES, is_end, outwards

Wall = tuple[int, int]
"""An axis and a side."""

_LARGEST_IN_A_TABLE = 1e12


@dataclass(frozen=True, kw_only=True)
class Metric(Quantity):
    """A table of some factors of a length, an area or a volume."""

    grid: Grid = field(repr=False)
    measure: Measure
    location: Location
    wall: Wall | None
    """The wall on which it is taken, if any. It then lacks that axis."""

    def at(self, indices: Mapping[int, ArrayLike]) -> Values:
        """Its values at global indices along each of its axes, which broadcast together."""
        return self.measure.values(self.grid, _indices(self.grid, indices, self.wall))


@dataclass(frozen=True, kw_only=True)
class MetricProfile(Metric, GridProfile):
    """A metric that varies along one axis."""

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return np.broadcast_to(self.at({self.axis: indices}), indices.shape)


def _indices(grid: Grid, given: Mapping[int, ArrayLike], wall: Wall | None) -> list[ArrayLike]:
    indices = [given.get(axis, 0) for axis in range(len(grid))]
    if wall:
        indices[wall[0]] = edge_index(grid, *wall, True)
    return indices


@functools.lru_cache(maxsize=256)
def as_graph(grid: Grid, measure: Measure, location: Location, wall: Wall | None = None) -> Node:
    """A measure at each point of a location, or only on one wall."""
    spans = {factor.axes(grid) for factor, _ in measure.powers}
    parts: dict[frozenset[int], Measure] = {}
    for each in measure.powers:  # a factor joins a table that has all of its axes
        axes = max((s for s in spans if s >= each[0].axes(grid)), key=lambda s: (len(s), sorted(s)))
        parts[axes] = parts.get(axes, Measure()) * Measure(1.0, (each,))

    number, tables = measure.number, dict[frozenset[int], Measure]()
    for axes in sorted(parts, key=sorted):
        own = axes - {wall[0]} if wall else axes
        middle = {axis: grid.axes[axis].cells // 2 for axis in own}
        typical = parts[axes].values(grid, _indices(grid, middle, wall)).item()
        if own:  # near 1, and so well within the range of float32
            typical = power_of_two_near(typical)
            tables[own] = tables.get(own, Measure()) * parts[axes] / Measure(typical)
        number *= typical
    if not tables:
        return constant(number)
    if 1 / _LARGEST_IN_A_TABLE < abs(number) < _LARGEST_IN_A_TABLE:  # saves a multiplication
        tables[next(iter(tables))] *= Measure(number)
        number = 1.0
    reads = (_table(grid, axes, part, location, wall) for axes, part in tables.items())
    return functools.reduce(operator.mul, reads) * number


def _table(
    grid: Grid, axes: frozenset[int], measure: Measure, location: Location, wall: Wall | None
) -> Node:
    location = tuple(on_faces and axis in axes for axis, on_faces in enumerate(location))
    name = f"metric {hashlib.sha256(repr((measure, location, wall)).encode()).hexdigest()[:16]}"
    kind = MetricProfile if len(axes) == 1 else Metric
    return read(kind(name, axes, grid=grid, measure=measure, location=location, wall=wall))


def length(grid: Grid, axis: int, location: Location, wall: Wall | None = None) -> Node:
    """A point's own length: between two centres for a face, between two faces for a centre."""
    return as_graph(grid, size(grid, location, [axis]), location, wall)


def edge_index(grid: Grid, axis: int, side: int, on_faces: bool) -> int:
    """The global index of the outermost point: the wall's face, or the centre beside the wall."""
    return point_count(grid.axes[axis], on_faces) - 1 if side == HIGH else 0


def steps_to_mirror(layer: int, on_faces: bool) -> int:
    """How many indices lie between a ghost and its mirror image. The first ghost is layer 1."""
    return 2 * layer if on_faces else 2 * layer - 1


def mirror_distance(grid: Grid, axis: int, side: int, location: Location, layer: int) -> Node:
    """The length between a ghost and its mirror image, by the scale on the wall."""
    line, on_faces = grid.axes[axis], location[axis]
    if is_stretched(line):
        ghost = edge_index(grid, axis, side, on_faces) + layer * outwards(side)
        distance = 2 * abs(coordinates_at(line, on_faces, ghost).item() - line.extent[side])
    else:
        distance = line.spacing * steps_to_mirror(layer, on_faces)
    on_wall = (*location[:axis], True, *location[axis + 1 :])
    scale = unit_length(grid, axis, on_wall, range(len(grid)))
    return as_graph(grid, Measure(distance) * scale, on_wall, (axis, side))


class Volume(NamedTuple):
    """A point's volume, as the product of two parts. A sum over the grid needs only the first."""

    varying: Node
    uniform: Node


def volume(
    grid: Grid,
    location: Location,
    axes: Collection[int],
    graph_of: Callable[[Measure], Node],
    as_weight: bool = False,
) -> Volume:
    """The volume that belongs to each point, or along fewer axes its area or its length.

    A face on a wall or on the fold has half a cell. `graph_of` is `as_graph` for this
    location, or what stands for that beside a coast. `as_weight` drops the factors that cancel
    in a mean along these axes, and would only lend it their own axes.
    """
    share: Node = constant(1)
    for axis, line in enumerate(grid.axes):
        sides = [side for side in SIDES if is_end(line, side)]
        if axis in axes and location[axis] and sides:
            on_wall = (is_at(axis, edge_index(grid, axis, side, True)) for side in sides)
            share = share * (1 - functools.reduce(operator.add, on_wall) * 0.5)
    has_all = len(axes) == len(grid)
    whole = cell_volume(grid, location) if has_all else size(grid, location, sorted(axes))
    if as_weight:
        whole = whole.part_along(grid, *axes)
    varying, uniform = in_two_parts(grid, whole, graph_of)
    return Volume(share * varying, uniform)


def in_two_parts(grid: Grid, whole: Measure, graph_of: Callable[[Measure], Node]) -> Volume:
    """A size as a part near 1 and a number, so that a sum of products stays in float32's range."""
    if not whole.powers:
        return Volume(constant(1), constant(whole.number))
    typical = whole.values(grid, [line.cells // 2 for line in grid.axes]).item()
    relative = replace(whole, number=whole.number / power_of_two_near(typical))
    return Volume(graph_of(relative), constant(power_of_two_near(typical)))


def at_every_point(grid: Grid, measure: Measure, location: Location) -> Values:
    """A measure on the host, with length 1 along the axes where it does not vary."""
    axes = measure.axes(grid)
    counts: Sequence[int] = [
        point_count(line, location[axis]) if axis in axes else 1
        for axis, line in enumerate(grid.axes)
    ]
    return np.broadcast_to(measure.values(grid, np.ix_(*map(np.arange, counts))), counts)
