"""Matches data to a model by dimension name and coordinate, without reading its values."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..declare.calendar import TimeUnits
from ..declare.time import Time, fixed_step, step_count, time_tolerance
from ..errors import InputError, KeyPath, under
from ..files.data import Data
from ..files.opening import Opened, opened
from ..grid.axes import point_count
from ..grid.grid import Grid, Place, axes_at, shape_at
from ..language.inputs import InputDimensions
from .coordinates import TIME_NAMES, Indices, fit_axis, has_scalar_coordinate, time_coordinate
from .timeline import RecordTimes, Timeline

TIME, POINTS = -2, -1
"""The roles of a dimension that is no axis. An axis's role is its number in the grid.

An input's dimensions are stored in the order of their roles.
"""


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

    def read(self, along: Sequence[Indices], records: slice, dtype: Any) -> NDArray[Any]:
        """Reads some of the records, at the indices `along` each axis of the grid.

        The result's dimensions are (time, point, *axes). Time and point are there only if the
        data has them, and an axis that the data lacks has length 1.
        """
        wanted: dict[int | None, Any] = {TIME: records, **dict(enumerate(along))}
        pairs = zip(self.roles, self.indices, strict=True)
        with under(*self.path), opened(self.data) as source:
            if source.values.shape != self.shape:
                cause = "the data has changed its shape since the model was made"
                raise InputError(cause, "Load the model again.")
            values = source.read([own[wanted.get(role, ...)] for role, own in pairs], dtype)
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


class Matcher:
    """Matches all the data of one model. `points` gives the size of each set of points."""

    def __init__(self, grid: Grid, points: Mapping[str, int], time: Time) -> None:
        self.grid, self.points, self.time = grid, points, time
        self.timeline = Timeline(time)

    def match(self, data: Data, path: KeyPath, field: Place | None = None) -> Matched:
        """Matches an input or, given the place of a `field`, its initial value."""
        with under(*path), opened(data, first_time=True) as source:
            shape = tuple(source.values.shape)
            if 0 in shape:
                raise InputError(f"the data is empty: its shape is {shape}", "Check the file.")
            dims = self._guess_dims(shape, field) if source.dims is None else source.dims
            roles = [
                self._role(dim, length, field) for dim, length in zip(dims, shape, strict=True)
            ]
            self._check_roles(source, dims, roles, field)
            place: list[bool | None] = [None] * len(self.grid)
            indices, points, times = [np.arange(length) for length in shape], None, np.empty(0)
            for n, (dim, role) in enumerate(zip(dims, roles, strict=True)):
                if role == TIME:
                    indices[n], times = self._records(source, n, path, field is not None)
                    roles[n] = TIME if times.size else None
                elif role == POINTS:
                    points = dim
                elif role is not None:
                    name, options = self.grid.names[role], self._allowed_places(dim, role, field)
                    place[role], indices[n] = fit_axis(source, n, name, self.grid[name], options)
            is_scalar = data.scalar or _is_longitude_or_latitude(source)
        dimensions = InputDimensions(tuple(place), points, tuple(times.tolist()))
        return Matched(data, path, dimensions, shape, tuple(roles), tuple(indices), is_scalar)

    def _allowed_places(self, dim: str, axis: int, field: Place | None) -> list[bool]:
        """Where the data may lie along an axis: False for the centres, and True for the faces."""
        name = self.grid.names[axis]
        if field is None or field[axis] is None:
            return [False, True] if dim == name else [True]
        if dim != name and not field[axis]:
            raise InputError(
                f"the data does not fit the grid: it is on the faces {dim}, "
                f"and the field on the centres of {name}",
                f"List it under `inputs`, and write avg(NAME, {name}) here.",
            )
        return [bool(field[axis])]

    def _role(self, dim: str, length: int, field: Place | None) -> int | None:
        for name in (dim, dim.removesuffix("_f")):
            if name in self.grid:
                axis = self.grid.names.index(name)
                is_one_layer = length == 1 and field is not None and field[axis] is None
                return None if is_one_layer else axis
        if dim in self.points:
            if length != self.points[dim]:
                cause = f"the data has {length} values for the {self.points[dim]} points of {dim}"
                raise InputError(cause, "Give one for each.")
            return POINTS
        if dim in TIME_NAMES:
            return TIME
        if length == 1:
            return None
        known = [*self.grid, *(f"{name}_f" for name in self.grid), *self.points, "time"]
        raise InputError(
            f"the data has a dimension '{dim}', and the model has {', '.join(known)}",
            "Rename the data's dimensions with `dims: [...]`.",
        )

    def _check_roles(
        self,
        source: Opened,
        dims: Sequence[str],
        roles: Sequence[int | None],
        field: Place | None,
    ) -> None:
        used, listed = [role for role in roles if role is not None], f"({', '.join(dims)})"
        if len(set(used)) < len(used) or (POINTS in used and max(used) >= 0):
            raise InputError(
                f"the data's dimensions {listed} do not go together",
                "Give time, and either one set of points or each axis at most once.",
            )
        if field is None:
            return
        for n, (name, axis) in enumerate(self.grid.items()):
            if n in used or field[n] is None:
                continue
            if POINTS in used or not has_scalar_coordinate(source, name, axis, bool(field[n])):
                raise InputError(
                    f"the data's dimensions are {listed}, with no {name}",
                    "To repeat it along an axis, list it under `inputs` and name it here.",
                )
        if POINTS in used:
            raise InputError(
                f"the data's dimensions are {listed}, and the field is one number",
                "List it under `inputs`, and write mean(NAME) here.",
            )

    def _guess_dims(self, shape: tuple[int, ...], field: Place | None) -> tuple[str, ...]:
        """Names the dimensions of a bare array, if its shape fits the model in just one way."""
        if field is not None:
            names = tuple(self.grid.names[axis] for axis in sorted(axes_at(field)))
            if shape != (expected := shape_at(self.grid, field)):
                raise InputError(
                    f"the data has shape {shape}, and the field has {expected}",
                    f"Order the dimensions as ({', '.join(names)}), or name them with `dims`. "
                    "A bounded axis has one more face than it has cells.",
                )
            return names
        lengths = {
            name: {point_count(a, False), point_count(a, True)} for name, a in self.grid.items()
        }
        lengths |= {name: {count} for name, count in self.points.items()}
        steps = step_count(self.time)
        lengths["time"] = set() if steps is None else {steps + 1}
        spaces: list[tuple[str, ...]] = [(name,) for name in self.points]
        for count in range(len(self.grid) + 1):
            spaces += itertools.combinations(self.grid, count)
        fitting = [
            dims
            for dims in (*spaces, *(("time", *space) for space in spaces))
            if len(dims) == len(shape)
            and all(length in lengths[dim] for dim, length in zip(dims, shape, strict=True))
        ]
        if len(fitting) != 1:
            options = " and ".join(f"({', '.join(dims)})" for dims in fitting)
            raise InputError(
                f"the data has shape {shape}, which fits {options or 'nothing in the model'}",
                "Name its dimensions with `dims: [...]`. Without coordinates, an axis has a value "
                "for each cell or face, and time a record for the start and after each step.",
            )
        return fitting[0]

    def _records(
        self, source: Opened, dimension: int, path: KeyPath, is_initial: bool
    ) -> tuple[Indices, NDArray[np.float64]]:
        """The records from the run's start on, and their times since then.

        There are no times if one record is all that is needed.
        """
        length = source.values.shape[dimension]
        if length == 1:
            return np.arange(1), np.empty(0)
        coordinate = time_coordinate(source, dimension, TimeUnits.parse(self.time.units))
        if coordinate is None:
            if (dt := fixed_step(self.time)) is None:
                raise InputError(
                    "the data has no times, and time.dt varies, so its records are not steps",
                    "Give the data a coordinate of time.",
                )
            times, usable_until = RecordTimes(np.arange(length, dtype=np.float64) * dt)
        else:
            # An array that replaces an initial value later follows the clock, but does not set it.
            is_declared = not is_initial or path[2:] == ("initial",)
            timeline = self.timeline if is_declared else copy.copy(self.timeline)
            name, has_calendar = ".".join(map(str, path)), not _is_output(source, coordinate)
            times, usable_until = timeline.record_times(coordinate, name, has_calendar)
        order = np.argsort(times)
        if not (np.isfinite(times).all() and (np.diff(times[order]) > 0).all()):
            remedy = "Give each record its own."
            if coordinate is not None and coordinate.dtype == np.float32:
                remedy += " If float32 has rounded them together, store them as float64."
            raise InputError("the data's times repeat or are missing", remedy)
        times, slack = times[order], time_tolerance(self.time)
        require_records(self.time, times[0], times[-1], 0)
        first = int(np.searchsorted(times, slack, "right")) - 1
        if is_initial and times[first] >= -slack:
            return order[first : first + 1], np.empty(0)
        first = min(first, length - 2)
        last = int(np.searchsorted(times, 0 if is_initial else usable_until - slack))
        kept = slice(first, max(first + 1, last) + 1)
        return order[kept], times[kept]


def require_records(time: Time, first: float, last: float, until: float) -> None:
    """Refuses records from `first` to `last` that do not cover the run up to `until`.

    All three count from the run's start.
    """
    if first > time_tolerance(time):
        lack = f"start at t = {time.start + first:.12g}"
    elif last < until - time_tolerance(time):
        lack = f"end at t = {time.start + last:.12g}"
    else:
        return
    needed = f"until t = {time.start + until:.12g}" if until else f"at t = {time.start:.12g}"
    raise InputError(
        f"the data's records {lack}, and it is needed {needed}",
        "Extend the data, or keep the run within it.",
    )


def _is_longitude_or_latitude(source: Opened) -> bool:
    units = getattr(source.values, "attrs", {}).get("units")
    return str(units) in ("degrees_east", "degrees_north")


def _is_output(source: Opened, times: Any) -> bool:
    """Whether halo wrote this. Its times are the t of a run, whatever calendar that run had."""
    if "calendar" in times.attrs or times.attrs.get("long_name") != "time":
        return False
    attributes = source.values.attrs
    is_record = attributes.get("grid") == "grid_topology" or "halo_absent_axes" in attributes
    return times.dtype.kind == "f" and (is_record or "series_time" in times.dims)
