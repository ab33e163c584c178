"""Matches data to a model by dimension name and coordinate, reading only its header."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..declare.data import Data
from ..declare.settings import Time, step_count
from ..errors import InputError, KeyPath, under
from ..grid.axes import Axis, Grid, Location, coordinates_at, point_count, shape_at
from ..language.inputs import Layout
from .files import Opened, opened
from .record_times import record_times

Indices = NDArray[np.int64]
TIME, POINTS = -2, -1
"""Roles of a dimension. That of an axis is its number, and arrays are stored in this order."""

_TIME_NAMES = ("time", "t", "series_time")
_TOLERANCE = 1e-3  # cells


@dataclass(frozen=True, eq=False)
class Matched:
    data: Data
    path: KeyPath
    layout: Layout
    shape: tuple[int, ...]
    roles: tuple[int | None, ...]
    """For each of the data's dimensions. None where only one index is used."""
    indices: tuple[Indices, ...]
    """For each of the data's dimensions, its index of each of the model's."""

    def read(self, along: Sequence[Indices], records: int, dtype: Any) -> NDArray[Any]:
        """The first records, at these indices along each axis, by (time, point, *axes).

        An axis that the data lacks has length 1.
        """
        wanted: dict[int | None, Any] = {TIME: slice(records), **dict(enumerate(along))}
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
        values = self.read(along, 2, dtype)
        if not self.layout.times:
            return values
        before, after = self.layout.times[:2]
        return (values[0] * after - values[1] * before) / (after - before)


@dataclass(frozen=True)
class Matcher:
    grid: Grid
    points: Mapping[str, int]
    time: Time

    def match(self, data: Data, path: KeyPath, location: Location | None = None) -> Matched:
        """An input, or else the initial value of a field at `location`."""
        with under(*path), opened(data) as source:
            shape = tuple(source.values.shape)
            if 0 in shape:
                raise InputError(f"the data is empty: its shape is {shape}", "Check the file.")
            dims = self._guess_dims(shape, location) if source.dims is None else source.dims
            roles = [self._role(dim, length) for dim, length in zip(dims, shape, strict=True)]
            self._check_roles(dims, roles, location)
            place: list[bool | None] = [None] * len(self.grid)
            indices, points, times = [np.arange(length) for length in shape], None, np.empty(0)
            for n, (dim, role) in enumerate(zip(dims, roles, strict=True)):
                if role == TIME:
                    indices[n], times = self._records(source, dim, shape[n], location is not None)
                    roles[n] = TIME if times.size else None
                elif role == POINTS:
                    points = dim
                elif role is not None:
                    wanted = None if location is None else location[role]
                    place[role], indices[n] = self._along(source, dim, shape[n], role, wanted)
        layout = Layout(tuple(place), points, tuple(times.tolist()))
        return Matched(data, path, layout, shape, tuple(roles), tuple(indices))

    def _role(self, dim: str, length: int) -> int | None:
        for name in (dim, dim.removesuffix("_f")):
            if name in self.grid:
                return self.grid.names.index(name)
        if dim in self.points:
            if length != self.points[dim]:
                cause = f"the data has {length} values for the {self.points[dim]} points of {dim}"
                raise InputError(cause, "Give one for each.")
            return POINTS
        if dim in _TIME_NAMES:
            return TIME
        if length == 1:
            return None
        known = [*self.grid, *(f"{name}_f" for name in self.grid), *self.points, "time"]
        raise InputError(
            f"the data has a dimension '{dim}', and the model has {', '.join(known)}",
            "Rename the data's dimensions with `dims: [...]`.",
        )

    def _check_roles(
        self, dims: Sequence[str], roles: Sequence[int | None], location: Location | None
    ) -> None:
        used, listed = [role for role in roles if role is not None], f"({', '.join(dims)})"
        if len(set(used)) < len(used) or (POINTS in used and max(used) >= 0):
            raise InputError(
                f"the data's dimensions {listed} do not go together",
                "Give time, and either one set of points or each axis at most once.",
            )
        lacking = [name for axis, name in enumerate(self.grid) if axis not in used]
        if location is not None and lacking:
            raise InputError(
                f"the data's dimensions are {listed}, with no {lacking[0]}",
                "To repeat it along an axis, list it under `inputs` and name it here.",
            )

    def _guess_dims(self, shape: tuple[int, ...], location: Location | None) -> tuple[str, ...]:
        """Of a bare array, from its lengths."""
        if location is not None:
            if shape != (expected := shape_at(self.grid, location)):
                raise InputError(
                    f"the data has shape {shape}, and the field has {expected}",
                    f"Order the dimensions as ({', '.join(self.grid)}), or name them with `dims`. "
                    "A bounded axis has one more face than it has cells.",
                )
            return self.grid.names
        lengths = {
            name: {point_count(a, False), point_count(a, True)} for name, a in self.grid.items()
        }
        lengths |= {name: {count} for name, count in self.points.items()}
        lengths["time"] = {step_count(self.time) + 1}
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

    def _along(
        self, source: Opened, dim: str, length: int, axis: int, wanted: bool | None
    ) -> tuple[bool, Indices]:
        """Whether the data is on faces, and its index of each point."""
        name, line = self.grid.names[axis], self.grid.axes[axis]
        given = np.asarray(source.coordinates[dim]) if dim in source.coordinates else None
        if given is not None and given.dtype.kind not in "iuf":
            raise InputError(f"the data's {dim} is of type {given.dtype}", "Give numbers.")
        options = [True] if dim != name else [False, True]
        for on_faces in options if wanted is None else [wanted]:
            if length == point_count(line, on_faces) and on_faces in options:
                order = np.arange(length) if given is None else _order(line, on_faces, given)
                if order is not None:
                    return on_faces, order
        found = f"{length} values" if given is None else _describe(given)
        choices = [
            f"{_describe(coordinates_at(line, faces, np.arange(point_count(line, faces))))} "
            f"({'faces' if faces else 'centres'})"
            for faces in (options if wanted is None else [wanted])
        ]
        raise InputError(
            f"the data does not fit the grid: its {dim} has {found}",
            f"Nothing is interpolated. Along {name}, give {' or '.join(choices)}.",
        )

    def _records(
        self, source: Opened, dim: str, length: int, initial: bool
    ) -> tuple[Indices, NDArray[np.float64]]:
        """The records from the start on, and their times since then. No times if one is enough."""
        if length == 1:
            return np.arange(1), np.empty(0)
        times: NDArray[np.float64] = np.arange(length, dtype=np.float64) * self.time.dt
        if dim in source.coordinates:
            times = record_times(source.coordinates[dim], self.time) - self.time.start
        order = np.argsort(times)
        if not (np.isfinite(times).all() and (np.diff(times[order]) > 0).all()):
            raise InputError("the data's times repeat or are missing", "Give each record its own.")
        times, slack = times[order], time_tolerance(self.time)
        require_records(self.time, times[0], times[-1], 0)
        first = int(np.searchsorted(times, slack, "right")) - 1
        if initial and times[first] >= -slack:
            return order[first : first + 1], np.empty(0)
        first = min(first, length - 2)
        kept = slice(first, first + 2 if initial else None)
        return order[kept], times[kept]


def time_tolerance(time: Time) -> float:
    """Times may have been stored as float32."""
    size = max(abs(time.start), abs(time.start + step_count(time) * time.dt), time.dt)
    return min(2e-7 * size, time.dt / 4)


def require_records(time: Time, first: float, last: float, until: float) -> None:
    """All three count from the start."""
    if first > time_tolerance(time) or last < until - time_tolerance(time):
        since, upto, end = (f"{time.start + each:.12g}" for each in (first, last, until))
        missing = f"start at t = {since}" if first > time_tolerance(time) else f"end at t = {upto}"
        needed = f"at t = {time.start:.12g}" if not until else f"until t = {end}"
        raise InputError(
            f"the data's records {missing}, and it is needed {needed}",
            "Extend the data, or keep the run within it.",
        )


def _order(line: Axis, on_faces: bool, given: NDArray[Any]) -> Indices | None:
    """Where each of the axis's points is among the given coordinates, if all are there."""
    position = (given.astype(np.float64) - line.extent[0]) / line.spacing - 0.5 * (not on_faces)
    stored = np.finfo(given.dtype).eps * abs(given) / line.spacing if given.dtype.kind == "f" else 0
    index = np.rint(position)
    if not (abs(position - index) <= np.minimum(_TOLERANCE + stored, 0.2)).all():
        return None
    index = index % line.cells if line.periodic else index
    order = np.argsort(index)
    return order if np.array_equal(index[order], np.arange(len(given))) else None


def _describe(coordinates: NDArray[Any]) -> str:
    return f"{len(coordinates)} values from {coordinates.min():.9g} to {coordinates.max():.9g}"
