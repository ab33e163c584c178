"""The times of an input's records, on the model's clock."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..declare.settings import Time
from ..errors import InputError

_SECONDS = {
    **dict.fromkeys(("ns", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}
_SAY_UNITS = "Give the model's clock, as in `time: {units: seconds since 2000-01-01}`."


def record_times(coordinate: Any, time: Time) -> NDArray[np.float64]:
    """`coordinate` is an xarray variable. Its units are converted to those of `time`."""
    values, units = coordinate.values, str(coordinate.attrs.get("units", "")).strip()
    own = (time.units or "").strip()
    if values.dtype.kind == "M":
        if " since " not in own:
            raise InputError("the data's times are dates, and the model has none", _SAY_UNITS)
        first = values[0].astype("datetime64[s]")
        values, units = (values - first) / np.timedelta64(1, "s"), f"seconds since {first}"
    elif values.dtype.kind == "m":
        values, units, own = values / np.timedelta64(1, "s"), "s", own or "s"
    elif values.dtype.kind not in "iuf":
        raise InputError(f"the data's times are of type {values.dtype}", "Give numbers.")
    values = values.astype(np.float64)
    (unit, epoch), (own_unit, own_epoch) = _parts(units), _parts(own)
    if not units or units == own or (not own and (unit == 1 or not epoch)):
        return values
    if unit is None or own_unit is None:
        raise InputError(
            f"the data's times are in {units}, and the model's in {own or 'no stated units'}",
            "Give both the same units." if own else _SAY_UNITS,
        )
    calendar = coordinate.attrs.get("calendar", "standard")
    lead = _seconds_between(own_epoch, epoch, calendar) if epoch and own_epoch else 0
    return (values * unit + lead) / own_unit


def _parts(units: str) -> tuple[float | None, str]:
    """The unit in seconds, and the date from which it counts."""
    word, _, epoch = (part.strip() for part in units.partition(" since "))
    return _SECONDS.get(word.lower(), _SECONDS.get(word.lower().removesuffix("s"))), epoch


def _seconds_between(first: str, second: str, calendar: str) -> float:
    import netCDF4

    try:
        date = netCDF4.num2date([0], f"seconds since {second}", calendar)
        return float(np.sum(netCDF4.date2num(date, f"seconds since {first}", calendar)))
    except (ValueError, TypeError):
        raise InputError(f"cannot count from {first} to {second}", _SAY_UNITS) from None
