"""Takes the slice that `--at AXIS=VALUE` asks for."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping

import numpy as np
import xarray

from ..declare.calendar import DATE
from ..declare.durations import in_units, is_duration
from ..errors import InputError, suggest
from ..output.conventions import ABSENT_ATTRIBUTE, PERIODIC_ATTRIBUTE, SERIES_TIME, TIME
from .dates import dates_of, is_time
from .labels import name_of, value_text
from .points import has_names, positions
from .records import PERIOD_END, PERIOD_START


def coordinate_named(data: xarray.DataArray, axis: str, option: str) -> xarray.DataArray:
    """What an option means by `axis`: its centres or faces, the time, or points or a position."""
    names = [str(each) for each in data.dims]
    if SERIES_TIME in names or SERIES_TIME in data.coords:
        names += [each for points in list(names) for each in positions(data, points)]
    known = {name_of(data[name]): name for name in names}
    if axis in names or axis in known:
        return data[axis if axis in names else known[axis]]
    remedy = suggest(axis, known)
    fixed = {name_of(each): each for each in data.coords.values() if not each.ndim}
    if axis in data.attrs.get(ABSENT_ATTRIBUTE, "").split():
        why = f"{data.name} does not vary along {axis}"
        if axis in fixed:
            why = f"the output holds only {axis} = {value_text(fixed[axis], fixed[axis].item())}"
        remedy = f"Leave out {option} {axis}, since {why}."
    elif axis in fixed:
        raise InputError(f"--at has already fixed {axis}", f"Leave out {option} {axis}.")
    raise InputError(f"{data.name} has no axis '{axis}'", remedy)


def axis_periods(dataset: xarray.Dataset) -> dict[str, float]:
    """The length of each periodic axis, by the names of its centres and of its faces."""
    periods = {}
    for name in dataset.attrs.get(PERIODIC_ATTRIBUTE, "").split():
        if name in dataset.dims and f"{name}_f" in dataset.dims:
            centres, faces = dataset[name].values, dataset[f"{name}_f"].values
            periods[name] = periods[f"{name}_f"] = float(2 * centres[-1] - faces[-1] - faces[0])
    return periods


def sliced(
    data: xarray.DataArray, axis: str, text: str, periods: Mapping[str, float]
) -> xarray.DataArray:
    """The nearest slice, the named point, or the period that holds a time."""
    along = coordinate_named(data, axis, "--at")
    if has_names(along):
        index = _named(along, text)
    elif is_time(along) and re.fullmatch(r"\d{4}-\d\d?", text):
        index = _in_month(data, along, axis, text)
    elif along.name == TIME and PERIOD_END in data.coords:
        index = _period(data, text)
    else:
        index = _nearest(along, axis, text, periods.get(str(along.name)))
    return data.isel({along.dims[0]: index})


def _named(points: xarray.DataArray, text: str) -> int:
    names = points.values.tolist()
    if text in names:
        return names.index(text)
    if text.isdecimal() and int(text) < len(names):  # as for points that have no names
        return int(text)
    raise InputError(f"none of the {points.name} is named '{text}'", suggest(text, names))


def _period(data: xarray.DataArray, text: str) -> int:
    starts, ends = data[PERIOD_START].values, data[PERIOD_END].values
    time = _value(data[TIME], TIME, text)
    round_off = 1e-6 * (ends - starts)
    if not starts[0] - round_off[0] <= time <= ends[-1] + round_off[-1]:
        raise _outside(data[TIME], TIME, text, starts[0], ends[-1])
    return int(np.argmax(time <= ends + round_off))


def _in_month(data: xarray.DataArray, along: xarray.DataArray, axis: str, text: str) -> int:
    """The month's first record, or the period that holds the most of it."""
    year, month = map(int, text.split("-"))
    start = _value(along, axis, f"{text}-01")
    end = _value(along, axis, f"{year + month // 12:04}-{month % 12 + 1:02}-01")
    round_off, times = 1e-9 * (end - start), along.values
    if along.name == TIME and PERIOD_END in data.coords:
        overlaps = np.minimum(data[PERIOD_END].values, end) - np.maximum(
            data[PERIOD_START].values, start
        )
        fits = overlaps > max(overlaps.max() - round_off, round_off)
    else:
        fits = (start - round_off <= times) & (times < end - round_off)
    if not fits.any():
        first, last = value_text(along, times[0]), value_text(along, times[-1])
        raise InputError(
            f"the output has no record in {text}", f"Give a day from {first} to {last}."
        )
    return int(np.argmax(fits))


def _nearest(along: xarray.DataArray, axis: str, text: str, period: float | None) -> int:
    value, values = _value(along, axis, text), along.values
    if period and np.isfinite(value):
        return int(np.argmin(abs((values - value + period / 2) % period - period / 2)))
    if along.attrs.get("units") == "degrees_east" and np.isfinite(value):
        middle = (values.min() + values.max()) / 2
        value -= 0 if values.min() <= value <= values.max() else 360 * round((value - middle) / 360)
    reach = np.diff(np.sort(values)).max(initial=0)
    if len(values) > 1 and not values.min() - reach <= value <= values.max() + reach:
        raise _outside(along, axis, text, values.min(), values.max())
    return int(np.argmin(abs(values - value)))


def _value(along: xarray.DataArray, axis: str, text: str) -> float:
    """A number, or for the time also a duration or a date."""
    with contextlib.suppress(ValueError):
        return float(text)
    example = value_text(along, along.values[-1])
    cause, remedy = f"cannot read --at {axis}={text}", f"Write a number, as in {axis}={example}."
    if not is_time(along):
        raise InputError(cause, remedy)
    if dates := dates_of(along):
        remedy = f'Write a date or a number, as in --at "{axis}={example}".'
    if is_duration(text):
        with contextlib.suppress(InputError):
            return in_units(text, along.attrs.get("units"), along.attrs.get("calendar"))
    if not DATE.fullmatch(text):
        raise InputError(cause, remedy)
    if not dates:
        raise InputError(f"{text} is a date, and the output's times are only numbers", remedy)
    try:
        return dates.time_of(text)
    except InputError:
        raise InputError(f"the calendar {dates.calendar} has no {text}", remedy) from None


def _outside(along: xarray.DataArray, axis: str, text: str, low: float, high: float) -> InputError:
    return InputError(
        f"{axis} = {text} lies outside the output",
        f"Choose from {value_text(along, low)} to {value_text(along, high)}.",
    )
