"""The cells' lengths, areas and volumes, as the smallest tables that can hold them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..grid.grid import Grid, Location
from ..grid.measures import Measure, Spacing, cell_volume, size
from ..grid.scales import Values
from .conventions import AREA, VOLUME, axis_letters, length_along

_EARTH_METRES = 6.371e6


@dataclass(frozen=True)
class _ShareInside(Spacing):
    """How much of a face's cell lies inside the grid: half at either end, and elsewhere all."""

    def values(self, grid: Grid, indices: Sequence[ArrayLike]) -> Values:
        return np.where(np.isin(indices[self.axis], (0, grid.axes[self.axis].cells)), 0.5, 1.0)


class CellMeasure(NamedTuple):
    """A length, an area or a volume at one location. It is the product of its parts."""

    kind: str
    parts: list[Measure]
    units: str | None


def measures_at(grid: Grid, location: Location) -> Iterator[CellMeasure]:
    """The lengths are a model's `dx` and the like. Areas and volumes end where the grid ends."""
    every_axis, units = range(len(grid)), _length_units(grid)
    for axis, name in enumerate(grid):
        length = size(grid, location, [axis])
        yield CellMeasure(length_along(name), _parts(grid, length), units[axis])
    if len(grid) > 1:
        across = area_axes(grid)
        area = size(grid, location, across) * _share_inside(grid, location, across)
        yield CellMeasure(AREA, _parts(grid, area), _product([units[axis] for axis in across]))
    if len(grid) == 3 or grid.geometry.thickness:
        volume = cell_volume(grid, location) * _share_inside(grid, location, every_axis)
        left_out = [_shared(units)] * (3 - len(grid))
        yield CellMeasure(VOLUME, _parts(grid, volume), _product([*units, *left_out]))


def area_axes(grid: Grid) -> list[int]:
    """The two axes that a cell's area spans: X and Y, where the grid has those."""
    return [grid.names.index(name) for name in axis_letters(grid)][:2]


def _share_inside(grid: Grid, location: Location, axes: Sequence[int]) -> Measure:
    ending = [axis for axis in axes if location[axis] and not grid.axes[axis].periodic]
    return Measure(1.0, tuple((_ShareInside(axis, True), 1) for axis in ending))


def _parts(grid: Grid, measure: Measure) -> list[Measure]:
    """A measure that varies along three axes is split into its factors, where it has several."""
    if len(measure.axes(grid)) < 3:
        return [measure]
    parts: list[Measure] = []
    for power in sorted(measure.powers, key=lambda each: -len(each[0].axes(grid))):
        factor = Measure(1.0 if parts else measure.number, (power,))
        for n, part in enumerate(parts):
            if len((part * factor).axes(grid)) <= max(2, len(part.axes(grid))):
                parts[n] = part * factor
                break
        else:
            parts.append(factor)
    return parts


def _length_units(grid: Grid) -> list[str | None]:
    """For each axis. A model states none for a scale, unless that is itself a coordinate."""
    geometry, units = grid.geometry, {name: axis.units for name, axis in grid.items()}
    lengths = units | {name: units.get(text.strip()) for name, text in geometry.scale.items()}
    if geometry.sphere:
        is_earth = math.isclose(geometry.sphere, _EARTH_METRES, rel_tol=0.01)
        lengths |= dict.fromkeys("xy", "m" if is_earth else None)
    return list(lengths.values())


def _shared(units: Sequence[str | None]) -> str | None:
    return units[0] if len(set(units)) == 1 else None


def _product(units: Sequence[str | None]) -> str | None:
    """As in "m2" or "m2 Pa"."""
    if None in units:
        return None
    return " ".join(f"{unit}{power if power > 1 else ''}" for unit, power in Counter(units).items())
