"""Finds the records that a run has written, and the periods that its means cover."""

from __future__ import annotations

import re

import numpy as np
import xarray

from ..errors import InputError
from ..output.conventions import SERIES_TIME, TIME

PERIOD_START, PERIOD_END = "halo period start", "halo period end"
"""The coordinates along `time` that a selected mean or extreme has. No model has such names."""


def written(data: xarray.DataArray, dataset: xarray.Dataset) -> xarray.DataArray:
    """A variable without the times that the run has not reached, and with its periods if any."""
    if SERIES_TIME in data.dims:
        return _first(data, SERIES_TIME, int(np.isfinite(data[SERIES_TIME].values).sum()))
    if TIME not in data.dims:
        return data
    count = int(np.isfinite(data[TIME].values).sum())
    bounds = dataset.get(data[TIME].attrs.get("bounds"))
    if bounds is None or not re.search(r"\btime: (?!point)", data.attrs.get("cell_methods", "")):
        return finished(_first(data, TIME, count), TIME)
    start, end = bounds.values.T
    data = data.assign_coords({PERIOD_START: (TIME, start), PERIOD_END: (TIME, end)})
    data = _first(data, TIME, count)
    if not _is_written(data.isel({TIME: 0}), everywhere=False):  # no period ends at the start
        data = data.isel({TIME: slice(1, None)})
    return finished(data, TIME)


def finished(data: xarray.DataArray, clock: str) -> xarray.DataArray:
    """The records that are written, which is not all if the run is going on or was stopped."""
    low, high = 0, data.sizes[clock]
    while low < high:
        middle = (low + high) // 2
        if _is_written(data.isel({clock: middle}), everywhere=False):
            low = middle + 1
        else:
            high = middle
    # A last record with gaps is half written, unless the one before it has gaps too.
    if low > 1:
        before, last = (data.isel({clock: number}) for number in (low - 2, low - 1))
        if not _is_written(last, everywhere=True) and _is_written(before, everywhere=True):
            low -= 1
    return _first(data, clock, low)


def _first(data: xarray.DataArray, clock: str, count: int) -> xarray.DataArray:
    if not count:
        raise InputError(f"no record of {data.name} is written yet", "Try again in a while.")
    return data.isel({clock: slice(count)})


def _is_written(record: xarray.DataArray, everywhere: bool) -> bool:
    if record.ndim == 3:  # a few planes stand for the whole, which may not fit in memory
        record = record[:: max(1, (len(record) - 1) // 4)]
    has_value = record.notnull()
    return bool(has_value.all() if everywhere else has_value.any())
