"""Picks from a run's output what one picture can show."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import xarray
from numpy.typing import NDArray

from ..errors import InputError, printable, suggest
from ..output.conventions import (
    ABSENT_ATTRIBUTE,
    CELLS_ATTRIBUTE,
    MASK_ATTRIBUTE,
    SERIES_TIME,
    TIME,
    VARIABLES_ATTRIBUTE,
)

MOST_FRAMES = 200
EDGES = "edges"
"""The attribute in which a selected coordinate has the edges of its cells, or their corners."""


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
    dataset: xarray.Dataset, name: str, places: Mapping[str, float], over_time: bool
) -> xarray.DataArray:
    """A variable cut down to one or two dimensions, with `time` before them if `over_time`."""
    if name not in (names := _variables(dataset)):
        raise InputError(f"the output has no field or series '{name}'", suggest(name, names))
    data = dataset[name]
    if over_time and (TIME not in data.dims or TIME in places):
        why = "--at fixes the time" if TIME in places else f"{name} is a series"
        raise InputError(f"a GIF shows a field over time, and {why}", "Write a .png.")
    if data.dims == (TIME,) and (over_time or TIME in places):
        remedy = "Write a .png with no --at, which draws it against time."
        raise InputError(f"{name} is one number in each record", remedy)
    if TIME in data.dims:
        data = data.isel({TIME: slice(_finished_records(data))})
    for axis, value in places.items():
        data = _nearest(data, axis, value)
    if TIME in data.dims and over_time:
        frames = np.linspace(0, data.sizes[TIME] - 1, MOST_FRAMES).round().astype(int)
        data = data.isel({TIME: np.unique(frames)})
    space = [dimension for dimension in data.dims if dimension != TIME]
    if len(space) == 3:
        data = data.isel({space[0]: data.sizes[space[0]] // 2})
    if TIME in data.dims and not over_time and space:  # one point is drawn against time
        data = data.isel({TIME: -1})
    if data.ndim == (1 if over_time else 0):
        raise InputError(f"--at leaves only one value of {name}", "Leave one axis free.")
    return _with_cells(data, dataset)


def _with_cells(data: xarray.DataArray, dataset: xarray.Dataset) -> xarray.DataArray:
    """The data with only its own mask and places, and with the bounds of its coordinates."""
    listed = data.encoding.get("coordinates", data.attrs.get("coordinates", ""))
    others = set(dataset.attrs.get(CELLS_ATTRIBUTE, "").split()) - set(listed.split())
    if (mask := data.attrs.get(MASK_ATTRIBUTE)) in data.coords:
        others.discard(mask)
    data = data.drop_vars(others, errors="ignore")
    for name, each in data.coords.items():
        bounds = dataset.get(each.attrs.get("bounds"))
        if bounds is not None and each.dims == bounds.dims[:-1]:
            data = data.assign_coords({name: each.variable.copy(deep=False)})
            data[name].attrs[EDGES] = _edges(bounds)
    return data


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


def _finished_records(data: xarray.DataArray) -> int:
    """How many records are written, which is not all if the run is going on or was stopped."""
    low, high = 0, data.sizes[TIME]
    while low < high:
        middle = (low + high) // 2
        if _is_written(data.isel({TIME: middle}), everywhere=False):
            low = middle + 1
        else:
            high = middle
    # A last record with gaps is half written, unless the one before it has gaps too.
    if low > 1:
        before, last = (data.isel({TIME: number}) for number in (low - 2, low - 1))
        if not _is_written(last, everywhere=True) and _is_written(before, everywhere=True):
            low -= 1
    if not low:
        raise InputError(f"no record of {data.name} is written yet", "Try again in a while.")
    return low


def _is_written(record: xarray.DataArray, everywhere: bool) -> bool:
    if record.ndim == 3:  # a few planes stand for the whole, which may not fit in memory
        record = record[:: max(1, (len(record) - 1) // 4)]
    written = record.notnull()
    return bool(written.all() if everywhere else written.any())


def _nearest(data: xarray.DataArray, axis: str, value: float) -> xarray.DataArray:
    dimensions = {str(each).removesuffix("_f"): each for each in data.dims}
    if SERIES_TIME in dimensions:
        dimensions[TIME] = dimensions.pop(SERIES_TIME)
    if (dimension := axis if axis in data.dims else dimensions.get(axis)) is None:
        remedy = suggest(axis, dimensions)
        if axis in data.attrs.get(ABSENT_ATTRIBUTE, "").split():
            remedy = f"Leave out --at {axis}, since {data.name} does not vary along {axis}."
        raise InputError(f"{data.name} has no axis '{axis}'", remedy)
    along = data[dimension].values
    reach = np.diff(along).max(initial=0)
    if len(along) > 1 and not along[0] - reach <= value <= along[-1] + reach:
        raise InputError(
            f"{axis} = {value:.12g} lies outside the output",
            f"Choose from {along[0]:.12g} to {along[-1]:.12g}.",
        )
    return data.isel({dimension: int(np.argmin(abs(along - value)))})
