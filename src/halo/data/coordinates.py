"""Finds the variables that say where data lies, and fits them to the grid's axes."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..files.directions import (
    counts_backwards,
    direction_of,
    is_angle,
    is_latitude,
    is_longitude,
    points_down,
)
from ..files.indexing import Indices
from ..files.opening import Opened, positions_in
from ..grid.axes import (
    Axis,
    coordinates_at,
    index_position,
    is_stretched,
    point_count,
    smallest_spacing,
    spacings_at,
    wrapped,
)
from ..grid.grid import Grid
from .lines import TOLERANCE, Floats, Line
from .time_coordinates import only_counts

_WIDEST_TOLERANCE = 0.2  # of the local cell, however coarsely the coordinates are stored
_STANDARD_NAMES = {"lon": "longitude", "lat": "latitude"}
_log = logging.getLogger("halo")


class _Candidate(NamedTuple):
    """Values that may be the data's positions along an axis."""

    name: str
    values: NDArray[Any]
    must_fit: bool
    """Whether the data is refused if they do not fit. If not, they may be of another quantity."""
    may_be_positions: bool = True


def line_along(
    source: Opened, dimension: int, grid: Grid, name: str, is_named: bool
) -> Line | None:
    """The data's positions along an axis, if it has any. `is_named` if it has that name."""
    axis = grid[name]
    candidates = _axis_coordinates(source, dimension, name, axis)
    if not (stated := [each for each in candidates if each.must_fit]):
        return None
    line = _line_of(source, stated[0].name, stated[0].values)
    own = {"units": axis.units}
    # A dimension with its axis's own name keeps its numbers, unless the axis says east or north.
    is_directed = grid.geometry.sphere or is_angle("", own)
    is_compared = not is_named or (is_directed and not counts_backwards(name, own))
    if (line.is_longitude or line.is_latitude) and is_compared:
        _require_same_sense(source, line.name, counts_backwards(name, own))
    if grid.geometry.sphere:
        line = replace(line, is_longitude=name == "x", is_latitude=name == "y")
    elif is_longitude(name, {"units": axis.units or ""}):
        line = replace(line, is_longitude=True)
    if direction_of(name, {}) == "z" and _is_upside_down(source, line, name, axis, is_named):
        bounds = None if line.bounds is None else 0 - line.bounds
        line = replace(line, name=f"-{line.name}", positions=0 - line.positions, bounds=bounds)

    # Data shares the period of an axis if it is no longer than that. Longitudes must lie within it.
    (low, high), slack = axis.extent, TOLERANCE * smallest_spacing(axis) + line.rounding
    least, greatest = line.positions.min(), line.positions.max()
    if line.is_longitude and not (
        axis.periodic and low - slack <= least <= greatest <= high + slack
    ):
        return replace(line, period=360.0)
    fits_in_period = axis.periodic and greatest - least <= high - low + slack
    return replace(line, period=high - low if fits_in_period else None)


def geographic_line(source: Opened, dimension: int) -> Line | None:
    """The data's longitudes or latitudes, if it has those along this dimension."""
    if (coordinate := source.coordinate(dimension)) is None:
        return None
    line = _line_of(source, coordinate.dims[0], positions_in(coordinate))
    _require_same_sense(source, line.name, is_backwards=False)
    if line.is_longitude:
        return replace(line, period=360.0)
    return line if line.is_latitude else None


def _require_same_sense(source: Opened, name: str, is_backwards: bool) -> None:
    """Refuses degrees west or south for an axis that counts east or north, and the reverse."""
    attrs = {**source.others, **source.coordinates}[name].attrs
    if counts_backwards(name, attrs) != is_backwards:
        raise InputError(
            f"the data's {name} is in {attrs.get('units', 'degrees')}, "
            "and the grid counts the other way",
            f"Change the sign of {name}, and give it the grid's units, such as degrees_east "
            "or degrees_north.",
        )


def _line_of(source: Opened, name: str, values: NDArray[Any]) -> Line:
    attrs = {**source.others, **source.coordinates}[name].attrs
    return Line(
        name,
        values.astype(np.float64),
        bounds=_bounds(source, attrs, values),
        rounding=float(np.finfo(values.dtype).eps * abs(values).max()),
        is_longitude=is_longitude(name, attrs),
        is_latitude=is_latitude(name, attrs),
    )


def _bounds(source: Opened, attrs: Mapping[str, Any], values: Floats) -> Floats | None:
    """The ends of each cell, as CF or Ferret gives them."""
    variables = {**source.others, **source.coordinates}
    for key in (attrs.get("bounds"), attrs.get("edges")):
        if (variable := variables.get(str(key))) is None or variable.dtype.kind not in "iuf":
            continue
        if variable.shape == (len(values), 2):
            return positions_in(variable).astype(np.float64)
        if variable.shape == (len(values) + 1,):
            edges = np.sort(positions_in(variable).astype(np.float64))
            return np.stack([edges[:-1], edges[1:]], 1)[np.argsort(np.argsort(values))]
    return None


def _is_upside_down(source: Opened, line: Line, name: str, axis: Axis, is_named: bool) -> bool:
    """Whether the data holds depths and the axis heights, or the reverse."""
    attrs = {**source.others, **source.coordinates}[line.name].attrs
    is_depth, axis_is_depth = points_down(line.name, attrs), bool(points_down(name, {}))
    if is_depth is not None and not is_named:
        return is_depth != axis_is_depth
    # Otherwise the numbers stand as they are, unless they are all on the wrong side of zero.
    (low, high), positions = axis.extent, line.positions
    is_opposite = (high <= 0 <= positions.min()) or (positions.max() <= 0 <= low)
    if not is_opposite or is_named:
        return is_opposite and is_depth is not None and is_depth != axis_is_depth
    _log.warning(
        f"halo: the data's {line.name} and the grid's {name} have opposite signs, so one is taken "
        f"as a depth and the other as a height. To be certain, give {line.name} the attribute "
        "positive: up or down."
    )
    return True


def exact_fit(axis: Axis, options: Sequence[bool], line: Line) -> tuple[bool, Indices] | None:
    """As `fit_axis`, if the data has the axis's points and no others."""
    for on_faces in options:
        if len(line.positions) == point_count(axis, on_faces):
            indices, is_there = _crop(axis, on_faces, line)
            if is_there.all():
                return on_faces, indices
    return None


def _crop(axis: Axis, on_faces: bool, line: Line) -> tuple[Indices, NDArray[np.bool_]]:
    """The data's nearest index to each of the axis's points, and whether it lies at that point."""
    every = np.arange(point_count(axis, on_faces))
    nearest, offset = line.nearest(coordinates_at(axis, on_faces, every))
    widths = spacings_at(axis, on_faces, every)
    slack = np.minimum(TOLERANCE * widths + line.rounding, _WIDEST_TOLERANCE * widths)
    return line.cells.stored_at[nearest], abs(offset) <= slack


def fit_axis(
    source: Opened,
    dimension: int,
    name: str,
    axis: Axis,
    options: Sequence[bool],
    line: Line | None = None,
    is_named: bool = True,
) -> tuple[bool, Indices]:
    """Whether the data lies on the axis's faces, and its index of each of the axis's points.

    `options` holds False if it may lie on the centres, and True if on the faces.
    """
    length = source.values.shape[dimension]
    fitting = [on_faces for on_faces in options if length == point_count(axis, on_faces)]
    candidates = _axis_coordinates(source, dimension, name, axis)
    for candidate in candidates if is_named or not line else ():
        for on_faces in fitting:
            if (order := _order(axis, on_faces, candidate.values)) is not None:
                return on_faces, order
    lack = ""
    if line and not _is_too_coarse(axis, next(c.values for c in candidates if c.must_fit)).any():
        crops = {on_faces: _crop(axis, on_faces, line) for on_faces in options}
        on_faces = max(options, key=lambda each: crops[each][1].mean())
        indices, is_there = crops[on_faces]
        if is_there.all():
            return on_faces, indices
        lack = f", and none at {name} = {coordinates_at(axis, on_faces, np.argmin(is_there)):.9g}"
    misfits = [each for each in candidates if each.must_fit]
    if fitting and not misfits:
        for each in candidates:
            falls = length > 1 and (np.diff(each.values) < 0).all()
            if falls or each.may_be_positions:
                _log.warning(
                    f"halo: data is laid along {name} in its stored order, although its "
                    f"{each.name} {'falls' if falls else 'does not fit the grid'}. "
                    f"To have it placed by position, give it a coordinate {name}."
                )
        return fitting[0], np.arange(length)

    choices = [
        f"{_describe(coordinates_at(axis, on_faces, np.arange(point_count(axis, on_faces))))} "
        f"({'faces' if on_faces else 'centres'})"
        for on_faces in options
    ]
    found = f"{name} has {length} values"
    remedy = f"Along {name}, give {' or '.join(choices)}."
    if not misfits:
        remedy += " If the data has a grid of its own, give its `extent`."
    if misfits:
        values = misfits[0].values
        found = f"{misfits[0].name} has {_describe(values)}"
        remedy = f"To interpolate, add `regrid: linear`, `nearest` or `mean`. Or a{remedy[1:]}"
        if line and line.name.startswith("-"):
            found += ", whose sign is turned since one of them is a depth"
        if (is_coarse := _is_too_coarse(axis, values)).any():
            width = _cell_widths(axis, values)[is_coarse].min()
            found += f", and {values.dtype} is too coarse for cells of {width:g} there"
            remedy += " Store them as float64."
        elif fitting and is_stretched(axis):  # the ends may agree, though the values between do not
            found += _describe_stray(axis, fitting[0], values)
        if fitting:
            remedy += f" To take the values in their stored order, drop {misfits[0].name}."
    raise InputError(f"the data does not fit the grid: its {found}{lack}", remedy)


def _is_too_coarse(axis: Axis, values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.spacing(abs(values)) > _WIDEST_TOLERANCE * _cell_widths(axis, values)


def has_scalar_coordinate(source: Opened, name: str, axis: Axis, on_faces: bool) -> bool:
    """Whether a scalar coordinate puts the data at the only point of this axis."""
    variable = source.coordinates.get(name)
    if variable is None or variable.ndim or variable.dtype.kind not in "iuf":
        return False
    value = positions_in(variable).reshape(1)
    return point_count(axis, on_faces) == 1 and _order(axis, on_faces, value) is not None


def _axis_coordinates(source: Opened, dimension: int, name: str, axis: Axis) -> list[_Candidate]:
    """The coordinates that may place the data along an axis, with the likeliest first."""
    if not (source.coordinates or source.others):
        return []
    own, names = source.values.dims[dimension], (name, f"{name}_f")
    auxiliary = _auxiliary_coordinates(source, own, names, axis)
    if own not in source.coordinates:
        return list(auxiliary)
    variable = source.coordinates[own]
    if variable.dtype.kind not in "iuf":
        raise InputError(f"the data's {own} is of type {variable.dtype}", "Give numbers.")
    main = _Candidate(own, positions_in(variable), must_fit=True)
    if not only_counts(variable):
        return [main]
    return [main, *auxiliary] if own in names else [*auxiliary, main]


def _auxiliary_coordinates(
    source: Opened, own: str, axis_names: Sequence[str], axis: Axis
) -> Iterator[_Candidate]:
    """Along the dimension that the data calls `own`, the coordinates but for its main one."""
    unlisted = {name: source.others[name] for name in axis_names if name in source.others}
    for name, variable in (unlisted | dict(source.coordinates)).items():
        if name == own or own not in variable.dims or variable.dtype.kind not in "iuf":
            continue
        # A coordinate of several dimensions serves if its first and last lines are the same.
        others = [dim for dim in variable.dims if dim != own]
        first, last = (positions_in(variable.isel(dict.fromkeys(others, end))) for end in (0, -1))
        if np.array_equal(first, last, equal_nan=True):
            is_named = name in axis_names or _is_marked_as_axis(variable.attrs, axis_names[0])
            could_be = _looks_like_positions(first, variable.attrs, axis)
            has_same_units = bool(axis.units) and variable.attrs.get("units") == axis.units
            must_fit = is_named or (could_be and has_same_units)
            yield _Candidate(name, first, must_fit, could_be and variable.dtype.kind == "f")
        elif name in axis_names:
            raise InputError(
                f"the data's {name} also varies along {' or '.join(others)}",
                f"To take the values in their stored order, drop {name}.",
            )


def _is_marked_as_axis(attrs: Mapping[str, Any], name: str) -> bool:
    standard_names = (_STANDARD_NAMES.get(name, name), f"projection_{name}_coordinate")
    return attrs.get("axis") == name.upper() or attrs.get("standard_name") in standard_names


def _looks_like_positions(values: NDArray[Any], attrs: Mapping[str, Any], axis: Axis) -> bool:
    """Whether values rise or fall steadily, and are not known to be of another quantity."""
    units, steps = str(attrs.get("units", "")), np.diff(values)
    if not steps.size or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return units in ("", axis.units) if axis.units else not units.startswith("degree")


def _order(axis: Axis, on_faces: bool, given: NDArray[Any]) -> Indices | None:
    """Where each of the axis's points is among the given coordinates, if all are there."""
    index = _point_indices(axis, on_faces, given)
    order = np.argsort(index)
    return order if np.array_equal(index[order], np.arange(len(given))) else None


def _point_indices(axis: Axis, on_faces: bool, given: NDArray[Any]) -> NDArray[np.float64]:
    """The index of the point at each coordinate, or NaN where there is no point."""
    position = index_position(axis, on_faces, given)
    position = np.where(np.isfinite(position), position, np.nan)
    rounding = np.finfo(given.dtype).eps * abs(given) / _cell_widths(axis, given)
    index = np.rint(position)
    is_near = abs(position - index) <= np.minimum(TOLERANCE + rounding, _WIDEST_TOLERANCE)
    return np.where(is_near, wrapped(axis, index), np.nan)


def _cell_widths(axis: Axis, coordinates: NDArray[Any]) -> NDArray[np.float64]:
    """The width of the cell in which each coordinate lies, or else of that at the nearer end."""
    position = np.nan_to_num(index_position(axis, True, coordinates))
    cell = np.clip(wrapped(axis, np.floor(position)), 0, axis.cells - 1)
    return spacings_at(axis, False, cell.astype(np.int64))


def _describe_stray(axis: Axis, on_faces: bool, values: NDArray[Any]) -> str:
    strays = values[np.isnan(_point_indices(axis, on_faces, values))]
    if not strays.size:
        return ""
    point = "a face" if on_faces else "midway between two faces"
    return f", of which {strays[0]:.9g} is not {point}"


def _describe(coordinates: NDArray[Any]) -> str:
    return f"{len(coordinates)} values from {coordinates.min():.9g} to {coordinates.max():.9g}"
