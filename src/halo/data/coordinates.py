"""Finds the variables that say where and when data lies, and fits them to the grid's axes."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..declare.calendar import TimeUnits, seconds_in
from ..errors import InputError
from ..files.decoding import RANGE, Decoder
from ..files.opening import Opened
from ..grid.axes import (
    Axis,
    coordinates_at,
    index_position,
    is_stretched,
    point_count,
    spacings_at,
    wrapped,
)
from .timeline import holds_dates

Indices = NDArray[np.int64]
TIME_NAMES = ("time", "t", "series_time")
_TOLERANCE = 1e-3  # of the local cell
_WIDEST_TOLERANCE = 0.2  # of the local cell, however coarsely the coordinates are stored
_STANDARD_NAMES = {"lon": "longitude", "lat": "latitude"}
_log = logging.getLogger("halo")


def time_coordinate(source: Opened, dimension: int, clock: TimeUnits) -> Any | None:
    """The xarray variable that holds the times along this dimension, if there is one."""
    if not (source.coordinates or source.others):
        return None
    own = source.values.dims[dimension]
    variables = {**source.others, **source.coordinates}
    along = {name: each for name, each in variables.items() if each.dims == (own,)}
    main = along.pop(own, None)
    names = [name for name in along if _holds_times(name, along[name], name in source.coordinates)]

    # The dimension's own coordinate gives way only to one that says more.
    if main is None:
        for name, each in along.items():
            is_bare = each.dtype.kind in "iuf" and "units" not in each.attrs
            if not names and name in source.coordinates and is_bare and not _only_counts(each):
                _warn_of_other_times("one record for each step", name)
    elif not _is_forecast_start(main):
        if holds_dates(main):
            return main
        marked = [name for name in names if _says_it_is_time(name, along[name])]
        dated = [name for name in names if clock.origin and holds_dates(along[name])]
        if main.dtype.kind == "m" or TimeUnits.parse(main.attrs.get("units")).unit:
            names = [name for name in dated if name in source.coordinates]
        elif marked and main.dtype.kind in "iu" and _only_counts(main):
            names = marked
        else:
            for name in (marked or dated)[:1]:
                _warn_of_other_times(f"its {own} as values of t", name)
            return main
    listed = str(source.values.encoding.get("coordinates", "")).split()
    preferences: list[Callable[[str], bool]] = [
        lambda name: not _is_forecast_start(along[name]),
        lambda name: name in source.coordinates,
        lambda name: along[name].attrs.get("standard_name") == "time",
        lambda name: holds_dates(along[name]),
        lambda name: name in TIME_NAMES,
        lambda name: name in listed,
        lambda name: along[name].dtype.kind in "iufMm",  # rather than the same times as text
    ]
    for is_preferred in preferences:
        names = list(filter(is_preferred, names)) or names
    if len(names) > 1:
        raise InputError(
            f"the data's times could be those in {' or '.join(names)}",
            "Give just the right one the attribute standard_name: time, or drop the others.",
        )
    if not names:
        return main
    times = along[names[0]]
    if not (holds_dates(times) or _says_it_is_time(names[0], times) or names[0] in TIME_NAMES):
        _log.warning(
            f"halo: the durations in {names[0]} are taken as the times of the data's records. "
            f"If they are not, give the data a coordinate {own}."
        )
    return times


def _warn_of_other_times(reading: str, name: str) -> None:
    _log.warning(
        f"halo: data is read with {reading}, although its {name} may hold the times. "
        f"If it does, make {name} the coordinate of the time dimension."
    )


def _says_it_is_time(name: str, variable: Any) -> bool:
    is_marked = variable.attrs.get("standard_name") == "time" or variable.attrs.get("axis") == "T"
    return is_marked or name.lower() in ("time", "xtime")  # WRF's is XTIME


def _holds_times(name: str, variable: Any, is_coordinate: bool) -> bool:
    """Whether a variable along the time dimension may give the time of each record."""
    if _says_it_is_time(name, variable) or holds_dates(variable):
        return True
    units = str(variable.attrs.get("units"))
    is_duration = variable.dtype.kind == "m" or seconds_in(units) is not None
    return is_coordinate and (is_duration or name in TIME_NAMES)


def _is_forecast_start(variable: Any) -> bool:
    return bool(variable.attrs.get("standard_name") == "forecast_reference_time")


def _only_counts(variable: Any) -> bool:
    """Whether a coordinate just numbers its entries, from 0 or 1, and has no units."""
    if variable.dtype.kind not in "iuf" or TimeUnits.parse(variable.attrs.get("units")).unit:
        return False
    values = variable.values
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


class _Candidate(NamedTuple):
    """Values that may be the data's positions along an axis."""

    name: str
    values: NDArray[Any]
    must_fit: bool
    """Whether the data is refused if they do not fit. If not, they may be of another quantity."""
    may_be_positions: bool = True


def fit_axis(
    source: Opened, dimension: int, name: str, axis: Axis, options: Sequence[bool]
) -> tuple[bool, Indices]:
    """Whether the data lies on the axis's faces, and its index of each of the axis's points.

    `options` holds False if it may lie on the centres, and True if on the faces.
    """
    length = source.values.shape[dimension]
    fitting = [on_faces for on_faces in options if length == point_count(axis, on_faces)]
    candidates = _axis_coordinates(source, dimension, name, axis)
    for candidate in candidates:
        for on_faces in fitting:
            if (order := _order(axis, on_faces, candidate.values)) is not None:
                return on_faces, order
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
    remedy = f"Nothing is interpolated. Along {name}, give {' or '.join(choices)}."
    if misfits:
        values = misfits[0].values
        found = f"{misfits[0].name} has {_describe(values)}"
        widths = _cell_widths(axis, values)
        is_coarse = np.spacing(abs(values)) > _WIDEST_TOLERANCE * widths
        if is_coarse.any():
            width = widths[is_coarse].min()
            found += f", and {values.dtype} is too coarse for cells of {width:g} there"
            remedy += " Store them as float64."
        elif fitting and is_stretched(axis):  # the ends may agree, though the values between do not
            found += _describe_stray(axis, fitting[0], values)
        if fitting:
            remedy += f" To take the values in their stored order, drop {misfits[0].name}."
    raise InputError(f"the data does not fit the grid: its {found}", remedy)


def has_scalar_coordinate(source: Opened, name: str, axis: Axis, on_faces: bool) -> bool:
    """Whether a scalar coordinate puts the data at the only point of this axis."""
    variable = source.coordinates.get(name)
    if variable is None or variable.ndim or variable.dtype.kind not in "iuf":
        return False
    value = _positions(variable).reshape(1)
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
    main = _Candidate(own, _positions(variable), must_fit=True)
    if not _only_counts(variable):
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
        first, last = (_positions(variable.isel(dict.fromkeys(others, end))) for end in (0, -1))
        if np.array_equal(first, last, equal_nan=True):
            is_named = name in axis_names or _is_marked_as_axis(variable.attrs, axis_names[0])
            could_be = _looks_like_positions(first, variable.attrs, axis)
            has_same_units = bool(axis.units) and variable.attrs.get("units") == axis.units
            must_fit = is_named or (could_be and has_same_units)
            yield _Candidate(name, first, must_fit, could_be and variable.dtype.kind == "f")
        elif name in axis_names:
            raise InputError(
                f"the data's {name} also varies along {' or '.join(others)}",
                f"Nothing is interpolated. To take the values in their stored order, drop {name}.",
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


def _positions(variable: Any) -> NDArray[Any]:
    """A coordinate's values. They must fit the grid, so a careless valid range can be ignored."""
    attrs = {key: each for key, each in variable.attrs.items() if key not in RANGE}
    return Decoder(variable.dtype, attrs, variable.encoding).decode(variable.values)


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
    is_near = abs(position - index) <= np.minimum(_TOLERANCE + rounding, _WIDEST_TOLERANCE)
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
