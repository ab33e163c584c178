"""Chooses the records that a run needs, and refuses those that do not cover it."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from ..declare.calendar import TimeUnits
from ..declare.time import Time, fixed_step, time_tolerance
from ..errors import InputError, KeyPath
from ..files.indexing import Indices
from ..files.opening import Opened
from .cycles import cyclic_times, one_period
from .dimensions import PARTS_OF_A_YEAR
from .time_coordinates import only_counts, time_coordinate
from .timeline import RecordTimes, Timeline, Times, holds_dates, stated_calendar


class Records(NamedTuple):
    """Those from the run's start on."""

    indices: Indices
    times: Times = np.empty(0)
    """Since the start. There are none if one record is all that is needed."""
    period: float | None = None


class StoredTimes(NamedTuple):
    """What some data says about its records. It outlasts the open file."""

    length: int
    coordinate: Any | None
    has_calendar: bool
    """Whether it has one of its own, if only by default. halo's output may not."""


def stored_times(source: Opened, dimension: int, time: Time) -> StoredTimes:
    length, clock = source.values.shape[dimension], TimeUnits.parse(time.units)
    if length == 1 or (coordinate := time_coordinate(source, dimension, clock)) is None:
        return StoredTimes(length, None, has_calendar=False)
    return StoredTimes(length, coordinate.compute(), not _is_output(source, coordinate))


def precedence(
    stored: StoredTimes | None, cycle: float | str | None, path: KeyPath
) -> tuple[bool | str, ...]:
    """Sorts data by its say in the clock, so that the order in which it is listed has none.

    Records that repeat fit any clock, and an initial value is read only at the start.
    """
    calendar = ""
    if stored and stored.has_calendar and holds_dates(stored.coordinate):
        calendar = stated_calendar(stored.coordinate)
    return cycle is not None, not calendar, path[0] == "fields", calendar != "standard", calendar


def find_records(
    timeline: Timeline, stored: StoredTimes, cycle: float | str | None, path: KeyPath
) -> Records:
    """For the data at this `path` in the model, which is an input or an initial value."""
    time, name = timeline.time, ".".join(map(str, path))
    length, coordinate, has_calendar = stored
    if length == 1:
        return Records(np.arange(1))
    is_initial = path[0] == "fields"
    if is_initial and path[2:] != ("initial",):
        # An array that replaces an initial value later follows the clock, but does not set it.
        timeline = copy.copy(timeline)

    if cycle is not None:
        if coordinate is not None and coordinate.dims[0] in PARTS_OF_A_YEAR:
            coordinate = None if only_counts(coordinate) else coordinate
        times, period = cyclic_times(timeline, cycle, coordinate, length, name)
        order, times = one_period(*_in_order(times, coordinate), period, name)
        return _at_start(time, order, times) if is_initial else Records(order, times, period)

    if coordinate is not None:
        times, usable_until = timeline.record_times(coordinate, name, has_calendar, is_initial)
    elif (dt := fixed_step(time)) is not None:
        times, usable_until = RecordTimes(np.arange(length, dtype=np.float64) * dt)
    else:
        raise InputError(
            "the data has no times, and time.dt varies, so its records are not steps",
            "Give the data a coordinate of time, or spread its records over a `cycle`.",
        )
    order, times = _in_order(times, coordinate)
    require_records(timeline, times[0], times[-1], 0)
    slack = time_tolerance(time)
    first = int(np.searchsorted(times, slack, "right")) - 1
    if is_initial:
        return _at_start(time, order[first:], times[first:])
    first = min(first, length - 2)
    kept = slice(first, max(first + 1, int(np.searchsorted(times, usable_until - slack))) + 1)
    return Records(order[kept], times[kept])


def _in_order(times: Times, coordinate: Any) -> tuple[Indices, Times]:
    order = np.argsort(times)
    if not (np.isfinite(times).all() and (np.diff(times[order]) > 0).all()):
        remedy = "Give each record its own."
        if coordinate is not None and coordinate.dtype == np.float32:
            remedy += " If float32 has rounded them together, store them as float64."
        raise InputError("the data's times repeat or are missing", remedy)
    return order, times[order]


def _at_start(time: Time, order: Indices, times: Times) -> Records:
    """The first record if it lies at the start, or else the two around that."""
    if times[0] >= -time_tolerance(time):
        return Records(order[:1])
    return Records(order[:2], times[:2])


def require_records(timeline: Timeline, first: float, last: float, until: float) -> None:
    """Refuses records from `first` to `last` that do not cover the run up to `until`.

    All three count from the run's start.
    """
    if first > time_tolerance(timeline.time):
        lack = f"start at {timeline.describe(first)}"
    elif last < until - time_tolerance(timeline.time):
        lack = f"end at {timeline.describe(last)}"
    else:
        return
    raise InputError(
        f"the data's records {lack}, and it is needed {'until' if until else 'at'} "
        + timeline.describe(until),
        "Extend the data, or keep the run within it. If the records repeat, give their `cycle`.",
    )


def _is_output(source: Opened, times: Any) -> bool:
    """Whether halo wrote this. Its times are the t of a run, whatever calendar that run had."""
    if "calendar" in times.attrs or times.attrs.get("long_name") != "time":
        return False
    attributes = source.values.attrs
    is_record = attributes.get("grid") == "grid_topology" or "halo_absent_axes" in attributes
    return times.dtype.kind == "f" and (is_record or "series_time" in times.dims)
