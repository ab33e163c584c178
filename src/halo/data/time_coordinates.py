"""Finds the variable that holds the times of the data's records."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from ..declare.calendar import TimeUnits, seconds_in
from ..errors import InputError
from ..files.opening import Opened
from .timeline import holds_dates

TIME_NAMES = ("time", "t", "series_time")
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
            if not names and name in source.coordinates and is_bare and not only_counts(each):
                _warn_of_other_times("one record for each step", name)
    elif not _is_forecast_start(main):
        if holds_dates(main):
            return main
        marked = [name for name in names if _says_it_is_time(name, along[name])]
        dated = [name for name in names if clock.origin and holds_dates(along[name])]
        if main.dtype.kind == "m" or TimeUnits.parse(main.attrs.get("units")).unit:
            names = [name for name in dated if name in source.coordinates]
        elif marked and main.dtype.kind in "iu" and only_counts(main):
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


def only_counts(variable: Any) -> bool:
    """Whether a coordinate just numbers its entries, from 0 or 1, and has no units."""
    if variable.dtype.kind not in "iuf" or TimeUnits.parse(variable.attrs.get("units")).unit:
        return False
    values = variable.values
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())
