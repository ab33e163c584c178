"""Describes an output's cells: their bounds, measures, places on the globe and masks.

All these are coordinates to xarray, so its data variables stay the fields and the series.
"""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..grid.axes import Axis, coordinates_at, every_face
from ..grid.fold import fold_axes
from ..grid.grid import Grid, Location, is_uniform_box, shape_at
from ..grid.measures import Measure
from ..program.program import Program
from .conventions import (
    AREA,
    CELLS_ATTRIBUTE,
    DATASET,
    FOLD_ATTRIBUTE,
    MASK_ATTRIBUTE,
    MEASURES_ATTRIBUTE,
    RADIANS_ATTRIBUTE,
    RADIUS_ATTRIBUTE,
    VOLUME,
    Attributes,
    Contents,
    Variable,
    axes_among,
    degrees_of,
    dimensions_at,
    units_attribute,
    with_listed,
)
from .measures import area_axes, measures_at
from .places import Places, polar_radius
from .shares import Region

Read = Callable[[Region], NDArray[Any]]


def with_cells(
    contents: Contents, program: Program, sources: Mapping[str, str], taken: Iterable[str]
) -> Contents:
    """The contents with their cells described. No new name is one of theirs, or one in `taken`.

    `sources` has the field or definition of each variable of a record.
    """
    grid, cells = program.grid, _Description(contents, program, sources, taken)
    is_folded = fold_axes(grid) is not None
    if is_folded:
        cells.attributes[DATASET][FOLD_ATTRIBUTE] = "y"
    if is_folded or not is_uniform_box(grid):  # otherwise `cell_width` says it all
        cells.add_bounds()
        cells.add_measures()
        cells.mark_angles()
    if grid.geometry.longitude is not None:
        cells.add_places()
    cells.add_masks()
    return cells.contents()


class _Description:
    def __init__(
        self, contents: Contents, program: Program, sources: Mapping[str, str], taken: Iterable[str]
    ) -> None:
        self._grid = program.grid
        self._recorded = {name: program.placements[source] for name, source in sources.items()}
        self._masks = {name: program.masks.get(source) for name, source in sources.items()}
        self._variables = dict(contents.variables)
        self._added: list[str] = []
        self._taken = {name.casefold() for name in (*contents.variables, *contents.sizes(), *taken)}
        self.attributes = {
            name: dict(each) for name, each in contents.attributes_by_owner().items()
        }

    def contents(self) -> Contents:
        for key in (CELLS_ATTRIBUTE, "coordinates"):
            self.attributes[DATASET] = with_listed(self.attributes[DATASET], key, self._added)
        variables = {
            name: replace(each, attributes=self.attributes[name])
            for name, each in self._variables.items()
        }
        return Contents(self.attributes[DATASET], variables)

    def add_bounds(self) -> None:
        ends = {self._free_name("ends"): 2}
        for (axis, line), on_faces in itertools.product(enumerate(self._grid.axes), (False, True)):
            sizes = self._sizes((on_faces,) * len(self._grid), [axis])
            (dimension,), read = sizes, _bounds(line, on_faces).__getitem__
            self.attributes[dimension]["bounds"] = self._add(
                f"{dimension}_bounds", sizes | ends, {}, read
            )

    def add_measures(self) -> None:
        """At every location, recorded or not, since xgcm moves values from one to another."""
        grid, index = self._grid, dict[str, dict[str, list[str]]]()
        names: dict[tuple[str, Measure], str] = {}
        for location in itertools.product((False, True), repeat=len(grid)):
            here = index[" ".join(dimensions_at(grid, location))] = {}
            for kind, parts, units in measures_at(grid, location):
                for part in (part for part in parts if (kind, part) not in names):
                    axes = sorted(part.axes(grid))
                    sizes, words = self._sizes(location, axes), kind.replace("_", " along ", 1)
                    name, attributes = f"cell_{kind}", {"long_name": f"cell {words}"}
                    if len(parts) == 1:
                        attributes |= units_attribute(units)
                    else:
                        name = "_".join([name, "along", *(grid.names[axis] for axis in axes)])
                        attributes["long_name"] = f"a factor of the cell {words}"
                    read = functools.partial(_measured, grid, part, axes)
                    names[kind, part] = self._add(self._at(name, sizes), sizes, attributes, read)
                here[kind] = [names[kind, part] for part in parts]
        self.attributes[DATASET][MEASURES_ATTRIBUTE] = json.dumps(index)
        for name, placement in self._recorded.items():
            here = index[" ".join(dimensions_at(grid, placement.location))]
            whole = [
                kind
                for kind in (AREA, VOLUME)
                if len(here.get(kind, ())) == 1
                and self._axes_of(kind, *here[kind]) <= placement.axes
            ]
            if whole:
                listed = " ".join(f"{kind}: {here[kind][0]}" for kind in whole)
                self.attributes[name]["cell_measures"] = listed

    def _axes_of(self, kind: str, name: str) -> set[int]:
        """The axes that an area or a volume spans, and any other along which it varies."""
        spanned = area_axes(self._grid) if kind == AREA else range(len(self._grid))
        return {*spanned, *axes_among(self._grid, self._variables[name].dimensions)}

    def mark_angles(self) -> None:
        for axis, name in enumerate(self._grid):
            if polar := polar_radius(self._grid, name):
                for on_faces in (False, True):
                    dimension = dimensions_at(self._grid, (on_faces,) * len(self._grid))[axis]
                    self.attributes[dimension][RADIUS_ATTRIBUTE] = polar[0]
                    self.attributes[dimension][RADIANS_ATTRIBUTE] = polar[1]

    def add_places(self) -> None:
        places, corners = Places(self._grid), {self._free_name("corners"): 4}
        names: dict[tuple[str, ...], list[str]] = {}
        for field, placement in self._recorded.items():
            if placement.absent.intersection(places.axes):
                continue
            location, sizes = placement.location, self._sizes(placement.location, places.axes)
            pair = names.setdefault(tuple(sizes), [])
            for which, angle in enumerate(() if pair else ("longitude", "latitude")):
                read = functools.partial(places.of_points, which, location)
                pair.append(self._add(self._at(angle, sizes), sizes, degrees_of(angle), read))
                if len(sizes) == 2:
                    read = functools.partial(places.of_corners, which, location)
                    bounds = self._add(f"{pair[-1]}_bounds", sizes | corners, {}, read)
                    self.attributes[pair[-1]]["bounds"] = bounds
            self._tie(field, *pair)

    def add_masks(self) -> None:
        """The run writes their values. Each is named after the first variable that has it."""
        names: dict[str, str] = {}
        for field, placement in self._recorded.items():
            if (mask := self._masks[field]) is None or not placement.axes:
                continue
            if mask.name not in names:
                sizes = self._sizes(placement.location, sorted(placement.axes))
                attributes = {"long_name": f"mask of {field}", "comment": "0 on land, otherwise 1"}
                names[mask.name] = self._add(f"{field}_mask", sizes, attributes, None, np.int8)
            self.attributes[field][MASK_ATTRIBUTE] = names[mask.name]
            self._tie(field, names[mask.name])

    def _tie(self, field: str, *coordinates: str) -> None:
        self.attributes[field] = with_listed(self.attributes[field], "coordinates", coordinates)

    def _sizes(self, location: Location, axes: Iterable[int]) -> dict[str, int]:
        dimensions, shape = dimensions_at(self._grid, location), shape_at(self._grid, location)
        return {dimensions[axis]: shape[axis] for axis in axes}

    def _at(self, name: str, dimensions: Iterable[str]) -> str:
        """As in cell_area at the centres, and cell_area_at_y_f on the faces along y."""
        faces = [each for each in dimensions if each not in self._grid]
        return "_".join([name, "at", *faces]) if faces else name

    def _add(
        self,
        wish: str,
        sizes: dict[str, int],
        attributes: Attributes,
        read: Read | None,
        dtype: Any = np.float64,
    ) -> str:
        name = self._free_name(wish)
        shape = tuple(sizes.values())
        self._variables[name] = Variable(tuple(sizes), shape, np.dtype(dtype), attributes, read)
        self.attributes[name] = attributes
        self._added.append(name)
        return name

    def _free_name(self, wish: str) -> str:
        name = wish.encode()[:220].decode(errors="ignore")  # a file's name may have 255 bytes
        while name.casefold() in self._taken:  # a disk may ignore case
            name += "_"
        self._taken.add(name.casefold())
        return name


def _bounds(axis: Axis, on_faces: bool) -> NDArray[np.float64]:
    """The two ends of each point's cell. That of a face runs from one centre to the next."""
    edges = every_face(axis)
    if on_faces:
        centres, (low, high) = coordinates_at(axis, False, np.arange(axis.cells)), axis.extent
        edges = (
            np.r_[centres[-1] - (high - low), centres]
            if axis.periodic
            else np.r_[low, centres, high]
        )
    return np.stack([edges[:-1], edges[1:]], axis=1)


def _measured(grid: Grid, measure: Measure, axes: Sequence[int], region: Region) -> NDArray[Any]:
    spans = [np.arange(span.start, span.stop) for span in region]
    along = dict(zip(axes, np.ix_(*spans), strict=True))
    values = measure.values(grid, [along.get(axis, 0) for axis in range(len(grid))])
    return np.broadcast_to(values, [len(span) for span in spans])
