"""Matches data to a model by dimension name and coordinate, without reading its values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..declare.time import Time, step_count
from ..errors import InputError, KeyPath, under
from ..files.data import Data
from ..files.indexing import Indices, covering_runs
from ..files.opening import Opened, opened
from ..files.selecting import selected
from ..grid.axes import coordinates_at, point_count
from ..grid.grid import Grid, Place, describe_location, location_of, parse_location
from ..language.inputs import InputDimensions
from .coordinates import exact_fit, fit_axis, geographic_line, line_along
from .curvilinear import curved_axes, curvilinear_weights, names_that_place_cells
from .dimensions import POINTS, TIME, Dimensions
from .filling import NearestFill
from .lines import Line
from .records import StoredTimes, find_records, precedence, stored_times
from .regridding import Weights, regrid_axis, regridded
from .timeline import Timeline

_SLAB = 2**19  # values. So many are read at once, or as many as are returned if those are more.
_SAY_EXTENT = (
    "Give the outer edges of its cells, as in `extent: {y: [-80, 80], x: [0, 360]}`, "
    "and for a raw file its `shape` too."
)


@dataclass(frozen=True, eq=False)
class Matched:
    """Data that fits a model, and how to read it in the model's order."""

    data: Data
    path: KeyPath
    dimensions: InputDimensions
    shape: tuple[int, ...]
    roles: tuple[int | None, ...]
    """The role of each of the data's dimensions, or None if only one index of it is used."""
    indices: tuple[Indices, ...]
    """For each of the data's dimensions, where each point or record of the model is along it."""
    is_scalar: bool
    """Whether the data keeps its sign across a fold, even at u or v."""
    weights: tuple[Weights, ...] = ()
    """Along their axes, these take the place of `indices`."""
    nearest_fill: NearestFill | None = None

    @property
    def is_resampled(self) -> bool:
        """Whether the values are not simply those at `indices`."""
        return bool(self.weights)

    def read(self, along: Sequence[Indices], records: slice, dtype: Any) -> NDArray[Any]:
        """Reads some of the records, at the indices `along` each axis of the grid.

        The result's dimensions are (time, point, *axes). Time and point are there only if the
        data has them, and an axis that the data lacks has length 1.
        """
        chosen: dict[int | None, Any] = {TIME: records, **dict(enumerate(along))}
        pairs = zip(self.roles, self.indices, strict=True)
        wanted = [np.arange(len(own))[chosen.get(role, ...)] for role, own in pairs]
        with under(*self.path), opened(self.data, self.shape) as source:
            if source.values.shape != self.shape:
                cause = "the data has changed its shape since the model was made"
                raise InputError(cause, "Load the model again.")
            most = max(_SLAB, math.prod(map(len, wanted)) // (4 if self.weights else 1))
            values = self._read_in_slabs(source, wanted, dtype, most)
        kept = [role for role in self.roles if role is not None]
        values = values.squeeze(tuple(n for n, role in enumerate(self.roles) if role is None))
        lacking = [axis - len(along) for axis in range(len(along)) if axis not in kept]
        return np.expand_dims(values.transpose(np.argsort(kept)), lacking)

    def read_at_start(self, along: Sequence[Indices], dtype: Any) -> NDArray[Any]:
        """Reads the values at the run's start, which may lie between two records."""
        values = self.read(along, slice(2), dtype)
        if not self.dimensions.times:
            return values
        before, after = self.dimensions.times[:2]
        return (values[0] * after - values[1] * before) / (after - before)

    def _read_in_slabs(
        self, source: Opened, wanted: list[Indices], dtype: Any, most: int
    ) -> NDArray[Any]:
        """Reads `most` values at a time. `wanted` and the result have the data's dimensions."""
        needed, steps = [own[at] for own, at in zip(self.indices, wanted, strict=True)], []
        for weights in self.weights:
            dimensions = list(map(self.roles.index, weights.axes))
            part, indices = weights.part([wanted[n] for n in dimensions])
            steps.append((part, dimensions))
            for n, each in zip(dimensions, indices, strict=True):
                needed[n] = each
        size = math.prod(sum(run.stop - run.start for run in covering_runs(n)) for n in needed)
        if steps:
            size = max(size, math.prod(map(len, wanted)))
        divisible = [n for n, each in enumerate(wanted) if len(each) > 1]
        if size > most and divisible:
            n = divisible[0]
            slabs = [
                self._read_in_slabs(source, [*wanted[:n], each, *wanted[n + 1 :]], dtype, most)
                for each in np.array_split(wanted[n], min(len(wanted[n]), size // most + 1))
            ]
            return np.concatenate(slabs, n)

        values = source.read(needed, np.float64 if steps else dtype)
        if self.nearest_fill:
            self.nearest_fill.fill(values, source, needed)
        elif self.data.fill is not None:
            values[np.isnan(values)] = self.data.fill
        if steps:
            values = regridded(values, steps, skip_gaps=self.data.regrid == "mean")
        return values.astype(dtype, copy=False)


class Use(NamedTuple):
    """An input or, given the place of a `field`, its initial value."""

    data: Data
    path: KeyPath
    field: Place | None = None


@dataclass
class _Layout:
    """What is known so far of how some data lies on the grid."""

    place: list[bool | None]
    indices: list[Indices]
    lines: dict[int, Line] = field(default_factory=dict)
    """By the number of the data's dimension."""
    weights: list[Weights] = field(default_factory=list)
    as_stored: set[int] = field(default_factory=set)
    """The dimensions that have no coordinates, and are taken to lie where they are wanted."""


class Matcher:
    """Matches all the data of one model. `points` gives the size of each set of points."""

    def __init__(self, grid: Grid, points: Mapping[str, int], time: Time) -> None:
        self.grid, self.points, self.time = grid, points, time
        self.timeline = Timeline(time)

    def match(self, data: Data, path: KeyPath, field: Place | None = None) -> Matched:
        """Matches an input or, given the place of a `field`, its initial value."""
        return self._in_time(*self._in_space(data, path, field))

    def match_all(self, uses: Mapping[str, Use]) -> dict[str, Matched]:
        """Matches data that settles the clock together, whatever its order."""
        placed = {name: self._in_space(*use) for name, use in uses.items()}
        ranks = {n: precedence(placed[n][1], use.data.cycle, use.path) for n, use in uses.items()}
        timed = {name: self._in_time(*placed[name]) for name in sorted(uses, key=ranks.__getitem__)}
        return {name: timed[name] for name in uses}

    def _in_time(self, matched: Matched, stored: StoredTimes | None) -> Matched:
        """Adds the records to data that has been matched in space."""
        if stored is None:
            return matched
        with under(*matched.path):
            records = find_records(self.timeline, stored, matched.data.cycle, matched.path)
        roles, indices, n = list(matched.roles), list(matched.indices), matched.roles.index(TIME)
        indices[n], roles[n] = records.indices, TIME if records.times.size else None
        place, points = matched.dimensions.place, matched.dimensions.points
        dimensions = InputDimensions(place, points, tuple(records.times.tolist()), records.period)
        return replace(matched, dimensions=dimensions, roles=tuple(roles), indices=tuple(indices))

    def _in_space(
        self, data: Data, path: KeyPath, field: Place | None
    ) -> tuple[Matched, StoredTimes | None]:
        places_cells = path[0] == "inputs" and path[1] in names_that_place_cells(self.grid)
        curved = () if places_cells else curved_axes(self.grid)
        model = Dimensions(self.grid, self.points, field, curved)
        with under(*path):
            target = self._target(data, field)
            shape = data.shape or (model.raw_shape(data, target) if data.dtype else None)
        with under(*path), opened(data, shape, first_time=True) as source:
            shape = tuple(source.values.shape)
            if 0 in shape:
                raise InputError(f"the data is empty: its shape is {shape}", "Check the file.")
            picks, dims = selected(data, source), source.dims
            if dims is None:
                steps = step_count(self.time)
                one_for_each_step = [] if steps is None else [steps + 1]
                dims = model.guess(shape, shape if data.cycle else one_for_each_step)
            roles = model.roles(source, dims, picks, data.cycle is not None)
            layout = _Layout([None] * len(self.grid), [np.arange(length) for length in shape])
            for n, index in picks.items():
                layout.indices[n] = np.array([index])
            self._lay_out(layout, data, source, model, dims, roles, target)
            if data.regrid and layout.lines and layout.as_stored == set(layout.lines):
                cause = "the data has no coordinates to regrid from"
                raise InputError(cause, f"{_SAY_EXTENT} If it lies on the grid, remove `regrid`.")
            if data.dtype and not data.shape:
                model.warn_of_inferred_length(data, shape, step_count(self.time))

            stored = None
            if TIME in roles:
                stored = stored_times(source, roles.index(TIME), self.time)
            elif data.cycle is not None and 1 not in shape:
                cause = f"the data has no records to repeat: its dimensions are ({', '.join(dims)})"
                raise InputError(cause, "Remove this, or name its time in `dims`.", path=("cycle",))
            if data.fill == "nearest" and not layout.lines:
                cause = "this looks along the grid's axes, and the data has none of them"
                raise InputError(cause, "Fill it with a number.", path=("fill",))
            is_scalar = data.scalar or _is_longitude_or_latitude(source)
        points = dims[roles.index(POINTS)] if POINTS in roles else None
        matched = Matched(
            data,
            path,
            InputDimensions(tuple(layout.place), points, (), None),
            shape,
            tuple(roles),
            tuple(layout.indices),
            is_scalar,
            tuple(layout.weights),
            NearestFill(layout.lines) if data.fill == "nearest" else None,
        )
        return matched, stored

    def _target(self, data: Data, field: Place | None) -> Place | None:
        """Where the data must come to lie. None if its own coordinates decide."""
        if data.at is None:
            return field or ((False,) * len(self.grid) if data.regrid else None)
        with under("at"):
            location = parse_location(self.grid, data.at)
            if field is not None and location != location_of(field):
                own = describe_location(self.grid, location_of(field))
                raise InputError(
                    f"an initial value lies where its field does, at {own}", "Remove this."
                )
        return field or location

    def _lay_out(
        self,
        layout: _Layout,
        data: Data,
        source: Opened,
        model: Dimensions,
        dims: Sequence[str],
        roles: Sequence[int | None],
        target: Place | None,
    ) -> None:
        geographic = {}
        for n, (dim, axis) in enumerate(zip(dims, roles, strict=True)):
            if axis is None or axis < 0:
                continue
            is_named = model.axis_named(dim) is not None
            if not is_named and axis in model.curved and (line := geographic_line(source, n)):
                geographic[axis] = layout.lines[n] = line
                continue
            if not is_named:
                model.require_same_units(source, n, dim, axis)
            options = self._allowed_places(dim, axis, target, may_move=bool(data.regrid))
            self._lay_along(layout, source, n, axis, options, data.regrid, is_named)
        if not geographic:
            return
        if len(geographic) < 2:
            cause = "on a curvilinear grid, data needs both a longitude and a latitude"
            raise InputError(cause, "Give it both, or name the grid's own axes in `dims`.")
        location = location_of(target or (False,) * len(self.grid))
        north, east = (geographic[axis] for axis in model.curved)
        weights = curvilinear_weights(self.grid, location, north, east, data.regrid)
        layout.weights.append(weights)
        for axis, count in zip(weights.axes, weights.grid_shape, strict=True):
            layout.place[axis], layout.indices[roles.index(axis)] = (
                location[axis],
                np.zeros(count, int),
            )

    def _lay_along(
        self,
        layout: _Layout,
        source: Opened,
        n: int,
        axis: int,
        options: Sequence[bool],
        method: str | None,
        is_named: bool,
    ) -> None:
        """Lays the data's dimension `n` along an axis, where `options` allows."""
        name, own, length = self.grid.names[axis], self.grid.axes[axis], source.values.shape[n]
        line = line_along(source, n, self.grid, name, is_named)
        if line is None:  # so it has a value for each centre or face, in their order
            if method and all(length != point_count(own, each) for each in (False, True)):
                raise InputError(
                    f"the data has {length} values along {name}, and no coordinates to regrid from",
                    _SAY_EXTENT,
                )
            anywhere = [*options, not options[0]] if method else options
            if method and source.dims and source.dims[n] == f"{name}_f":
                anywhere = [True]
            lies_on_faces, indices = fit_axis(source, n, name, own, anywhere)
            positions = coordinates_at(own, lies_on_faces, np.argsort(indices))
            line = Line(name, positions, own.extent[1] - own.extent[0] if own.periodic else None)
            if self.grid.geometry.sphere:
                line = replace(line, is_longitude=name == "x", is_latitude=name == "y")
            found = (lies_on_faces, indices) if lies_on_faces in options else None
            if found:
                layout.as_stored.add(n)
        elif not method:
            found = fit_axis(source, n, name, own, options, line, is_named)
        elif length == 1 or (method == "mean" and line.bounds is None):
            found = exact_fit(own, options, line)  # whose cells are then the grid's own
        else:
            found = None
        layout.lines[n] = line
        if found:
            layout.place[axis], layout.indices[n] = found
            return
        assert method
        layout.place[axis] = options[0]
        layout.indices[n], weights = regrid_axis(self.grid, axis, options[0], line, method)
        layout.weights += [weights] if weights else []

    def _allowed_places(
        self, dim: str, axis: int, target: Place | None, *, may_move: bool
    ) -> list[bool]:
        """Where the data may come to lie along an axis: False for centres, and True for faces."""
        name = self.grid.names[axis]
        is_on_faces = dim == f"{name}_f"
        if target is None or target[axis] is None:
            return [True] if is_on_faces else [False, True]
        if is_on_faces and not target[axis] and not may_move:
            raise InputError(
                f"the data does not fit the grid: it is on the faces {dim}, "
                f"and is wanted on the centres of {name}",
                f"Add `regrid: linear`, or list it under `inputs` and write avg(NAME, {name}).",
            )
        return [bool(target[axis])]


def _is_longitude_or_latitude(source: Opened) -> bool:
    units = getattr(source.values, "attrs", {}).get("units")
    return str(units) in ("degrees_east", "degrees_north")
