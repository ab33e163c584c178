"""Puts the points of a series in a row, so that a picture can have them along one side."""

from __future__ import annotations

import numpy as np
import xarray

from ..errors import InputError
from ..output.conventions import SERIES_TIME

NAMES = "names"
"""The attribute in which a coordinate that numbers points has their names."""


def has_names(coordinate: xarray.DataArray) -> bool:
    return coordinate.dtype.kind not in "fiu"


def are_numbers(coordinate: xarray.DataArray) -> bool:
    """Whether it only counts points. Every place and time in an output is a float."""
    return coordinate.dtype.kind == "i"


def positions(data: xarray.DataArray, points: str) -> list[str]:
    """The coordinates of a point set, such as `gauges_x`. Points that move have none."""
    along = [str(name) for name, each in data.coords.items() if each.dims == (points,)]
    return [name for name in along if name != points]


def numbered(data: xarray.DataArray) -> xarray.DataArray:
    """A variable whose points, if they have no names or positions, are known by their numbers."""
    if SERIES_TIME not in data.dims or data.ndim == 1:
        return data
    points = str(data.dims[1])
    if points in data.coords or positions(data, points):
        return data
    return data.assign_coords({points: np.arange(data.sizes[points])})


def natural_order(data: xarray.DataArray, points: str) -> str:
    """The position that changes most along a line of points, or `points` if they form no line."""
    places = {name: data[name].values for name in positions(data, points)}
    varying = {name: values for name, values in places.items() if np.ptp(values)}
    lines = [
        name
        for name, values in varying.items()
        if _is_monotonic(values) or (len(varying) == 1 and _are_distinct(values))
    ]
    return max(lines, key=lambda name: np.ptp(places[name]), default=points)


def in_a_row(data: xarray.DataArray, points: str, order: str) -> xarray.DataArray:
    """The series with `order`, which is a position or the points' number, as its dimension."""
    for name in positions(data, points):
        if name != order and not np.ptp(data[name].values):  # the title can state it
            data = data.assign_coords({name: data[name].variable[0]})
    if order == points:
        names = {NAMES: data[points].values} if has_names(data[points]) else {}
        return data.assign_coords({points: (points, np.arange(data.sizes[points]), names)})
    if not _are_distinct(data[order].values):
        raise InputError(
            f"some of the {points} have the same {order}",
            f"Write {points} in place of {order}, which draws them in the order of the model.",
        )
    data = data.swap_dims({points: order})
    return data if (np.diff(data[order].values) > 0).all() else data.sortby(order)


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _are_distinct(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)
