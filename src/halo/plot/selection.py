"""Picks from a run's output what one picture can show."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
import xarray
from numpy.typing import NDArray

from ..errors import InputError, printable, suggest
from ..output.conventions import (
    CELLS_ATTRIBUTE,
    MASK_ATTRIBUTE,
    SERIES_TIME,
    TIME,
    VARIABLES_ATTRIBUTE,
)
from .points import has_names, in_a_row, natural_order, numbered
from .records import PERIOD_END, PERIOD_START, finished, written
from .slices import axis_periods, coordinate_named, sliced

MOST_FRAMES, MOST_LINES = 200, 12
EDGES = "edges"
"""The attribute in which a selected coordinate has the edges of its cells, or their corners."""


class Sides(NamedTuple):
    """What runs across the page and what runs up it. None leaves the choice to halo."""

    across: str | None = None
    up: str | None = None


def with_printable_text(dataset: xarray.Dataset) -> xarray.Dataset:
    """The dataset with escapes for control characters, which steer terminals and break SVG."""
    names = {name: printable(str(name)) for name in (*dataset.variables, *dataset.dims)}
    dataset = dataset.rename({old: new for old, new in names.items() if old != new}).copy()
    for attributes in (dataset.attrs, *(each.attrs for each in dataset.variables.values())):
        for key in {"title", "units", VARIABLES_ATTRIBUTE} & set(attributes):
            attributes[key] = printable(str(attributes[key]))
    return dataset


def _variables(dataset: xarray.Dataset) -> list[str]:
    """The fields in the model's order, then the series."""
    names = [str(name) for name in dataset.data_vars if dataset[name].ndim]
    order = dataset.attrs.get(VARIABLES_ATTRIBUTE, "").split()
    return sorted(names, key=lambda name: order.index(name) if name in order else len(order))


def default_variable(dataset: xarray.Dataset) -> str:
    if not (names := _variables(dataset)):
        raise InputError("the output holds no field or series", "Name some under `output`.")
    return names[0]


def select(
    dataset: xarray.Dataset, name: str, places: Mapping[str, str], sides: Sides, is_film: bool
) -> tuple[xarray.DataArray, Sides]:
    """A variable cut down to one or two dimensions, with `time` before them in a film.

    The sides that come with it name its dimensions.
    """
    if name not in (names := _variables(dataset)):
        raise InputError(f"the output has no field or series '{name}'", suggest(name, names))
    data = numbered(_with_own_coordinates(dataset[name], dataset))
    if is_film and (TIME not in data.dims or TIME in places):
        why = "--at fixes the time" if TIME in places else f"{name} is a series"
        raise InputError(f"a GIF shows a field over time, and {why}", "Write a .png.")
    if is_film and TIME in sides:
        raise InputError("a GIF cannot also have the time along a side", "Write a .png.")
    if data.dims == (TIME,) and (is_film or TIME in places):
        remedy = "Write a .png with no --at, which draws it against time."
        raise InputError(f"{name} is one number in each record", remedy)
    data = written(data, dataset)
    for axis, text in places.items():
        data = sliced(data, axis, text, axis_periods(dataset))
    if data.ndim == (1 if is_film else 0):
        raise InputError(f"--at leaves only one value of {name}", "Leave one axis free.")
    sides = _coordinates_along(sides, data)
    if SERIES_TIME in data.coords:
        return _of_series(data, sides)
    data = _with_cells(_of_field(data, sides, is_film), dataset)
    if PERIOD_END in data.coords and TIME in data.dims and not is_film:
        data = _with_edges(data, TIME, np.r_[data[PERIOD_START].values[0], data[PERIOD_END].values])
    elif TIME in sides and data.ndim == 2:
        data = _with_edges_midway(data, TIME)
    return data, sides


def _coordinates_along(sides: Sides, data: xarray.DataArray) -> Sides:
    """From the user's names to those of the data."""
    across, up = (
        None if axis is None else coordinate_named(data, axis, option)
        for axis, option in zip(sides, ("--x", "--y"), strict=True)
    )
    if across is not None and up is not None and across.dims == up.dims:
        cause = f"--x {sides.across} and --y {sides.up} run along the same axis"
        raise InputError(cause, "Leave out one of them.")
    return Sides(*(None if each is None else str(each.name) for each in (across, up)))


def _of_field(data: xarray.DataArray, sides: Sides, is_film: bool) -> xarray.DataArray:
    if is_film:
        frames = np.linspace(0, data.sizes[TIME] - 1, MOST_FRAMES).round().astype(int)
        data = data.isel({TIME: np.unique(frames)})
    elif TIME in data.dims and TIME not in sides and data.ndim > 1:  # a point is drawn against time
        data = data.isel({TIME: -1})
    while data.ndim > (3 if is_film else 2):
        first = next(each for each in data.dims if each != TIME and each not in sides)
        data = data.isel({first: data.sizes[first] // 2})
    return data


def _of_series(data: xarray.DataArray, sides: Sides) -> tuple[xarray.DataArray, Sides]:
    """It has sides if it is to be an image, and none if it is to be a line for each point."""
    points = next((str(each) for each in data.dims if each != SERIES_TIME), None)
    if points is None:
        return data, sides
    are_many = data.sizes[points] > MOST_LINES
    is_image = data.ndim == 2 and (are_many or any(sides))
    if data.ndim == 2 and not is_image:
        return data, sides
    order = next((each for each in sides if each not in (None, SERIES_TIME)), None)
    if order is None:
        is_by_place = are_many or (is_image and not has_names(data[points]))
        order = natural_order(data, points) if is_by_place else points
    data = in_a_row(data, points, order)
    if not is_image:
        return data, sides
    data = _with_edges_midway(_with_edges_midway(finished(data, SERIES_TIME), SERIES_TIME), order)
    is_on_its_side = sides.across == SERIES_TIME or sides.up == order
    return data, Sides(SERIES_TIME, order) if is_on_its_side else Sides(order, SERIES_TIME)


def _with_own_coordinates(data: xarray.DataArray, dataset: xarray.Dataset) -> xarray.DataArray:
    """The data with no measures, nor the masks, places and slices that belong to others."""
    cells = dataset.attrs.get(CELLS_ATTRIBUTE, "").split()
    claimed = {name for each in dataset.data_vars.values() for name in _listed(each)}

    def is_own(name: Hashable) -> bool:
        if name == data.attrs.get(MASK_ATTRIBUTE):
            return True
        if name in cells:
            is_place = data[name].attrs.get("standard_name") in ("longitude", "latitude")
            return is_place and name in _listed(data)
        if data[name].ndim:
            return True
        # It says where `output.at` has sliced the fields.
        return SERIES_TIME not in data.dims and (name in _listed(data) or name not in claimed)

    return data.drop_vars([name for name in data.coords if not is_own(name)])


def _listed(data: xarray.DataArray) -> set[str]:
    return set(data.encoding.get("coordinates", data.attrs.get("coordinates", "")).split())


def _with_cells(data: xarray.DataArray, dataset: xarray.Dataset) -> xarray.DataArray:
    """The data with the bounds of its coordinates in space."""
    for name, each in data.coords.items():
        bounds = dataset.get(each.attrs.get("bounds"))
        if name != TIME and bounds is not None and bounds.shape == (*each.shape, 2 * each.ndim):
            data = _with_edges(data, str(name), _edges(bounds))
    return data


def _with_edges_midway(data: xarray.DataArray, name: str) -> xarray.DataArray:
    """Each value fills the space halfway to its neighbours. Even steps need no edges for that."""
    values = data[name].values
    steps = np.diff(values)
    if np.allclose(steps, steps[:1], rtol=1e-6, atol=0):
        return data
    ends = values[0] - steps[0] / 2, values[-1] + steps[-1] / 2
    return _with_edges(data, name, np.r_[ends[0], values[:-1] + steps / 2, ends[1]])


def _with_edges(data: xarray.DataArray, name: str, edges: NDArray[np.float64]) -> xarray.DataArray:
    return data.assign_coords({name: data[name].assign_attrs({EDGES: edges}).variable})


def _edges(bounds: xarray.DataArray) -> NDArray[np.float64]:
    """From CF's bounds, which list each cell's own: the edges or corners that cells share."""
    values = bounds.values
    if values.ndim == 2:
        return np.append(values[:, 0], values[-1, 1])
    if str(bounds.dims[0]).removesuffix("_f") == "x":  # then they run along the first axis first
        values = values[..., [0, 3, 2, 1]]
    return np.block(
        [[values[:, :, 0], values[:, -1:, 1]], [values[-1:, :, 3], values[-1:, -1:, 2]]]
    )
