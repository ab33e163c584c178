"""The words on a picture: its title, its legend, and the labels and ticks of its axes."""

from __future__ import annotations

import xarray
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from ..errors import printable
from ..output.conventions import MASK_ATTRIBUTE, SERIES_TIME, TIME
from .dates import dates_of
from .points import NAMES, are_numbers, has_names
from .records import PERIOD_END, PERIOD_START

_MOST_NAMES_ON_AN_AXIS = 40
_INCHES_FOR_A_DATE = {"x": 1.3, "y": 0.55}


def name_of(data: xarray.DataArray) -> str:
    """The name by which a user knows a variable or a coordinate."""
    name = str(data.name)
    if name == SERIES_TIME:
        return TIME
    return name.removesuffix("_f") if "axis" in data.attrs else name


def value_text(coordinate: xarray.DataArray, value: float) -> str:
    """A value of a coordinate, as `--at` would take it."""
    dates = dates_of(coordinate)
    return dates.text(value) if dates else f"{value:.12g}"


def label(data: xarray.DataArray, name: str | None = None) -> str:
    name, units = name or name_of(data), data.attrs.get("units")
    return _plain(f"{name} ({units})" if units else name)


def mark(axis: Axis, coordinate: xarray.DataArray) -> None:
    """Labels an axis that has its limits, with dates or names at its ticks if there are any."""
    axis.set_label_text(label(coordinate))
    letter = axis.axis_name  # type: ignore[attr-defined]
    if dates := dates_of(coordinate):
        inches = axis.axes.get_figure().get_size_inches()["xy".index(letter)]  # type: ignore[union-attr]
        first, last = sorted(axis.get_view_interval())
        times, texts = dates.ticks(first, last, int(inches / _INCHES_FOR_A_DATE[letter]))
        if len(times) > 1:  # or else the run is over within a second or two
            axis.set_ticks(times, [t.replace(" ", "\n") if letter == "x" else t for t in texts])
            axis.set_label_text(
                TIME if dates.calendar == "standard" else f"time ({dates.calendar})"
            )
    elif NAMES in coordinate.attrs and coordinate.size <= _MOST_NAMES_ON_AN_AXIS:
        names = [_plain(str(name)) for name in coordinate.attrs[NAMES]]
        axis.set_ticks(coordinate.values, names, rotation=90 if letter == "x" else 0, size="small")
    elif are_numbers(coordinate):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def place(data: xarray.DataArray) -> str:
    """The coordinates that a slice has fixed. A point's name says it all."""
    unsaid = {data.attrs.get(MASK_ATTRIBUTE)}
    if PERIOD_END in data.coords:
        unsaid |= {TIME, PERIOD_START, PERIOD_END}
    fixed = [each for name, each in data.coords.items() if each.ndim == 0 and name not in unsaid]
    if names := [str(each.item()) for each in fixed if has_names(each)]:
        return _plain(names[0])
    return _plain(", ".join(f"{name_of(at)} = {_with_units(at, at.item())}" for at in fixed))


def title(data: xarray.DataArray, model: str | None) -> str:
    text = ": ".join(filter(None, [_plain(model or ""), _plain(str(data.name))]))
    if PERIOD_END in data.coords and TIME not in data.dims:
        time, start, end = data[TIME], data[PERIOD_START].item(), data[PERIOD_END].item()
        clock = "" if dates_of(time) else "time = "
        text += _plain(f" from {clock}{value_text(time, start)} to {_with_units(time, end)}")
    return f"{text} at {where}" if (where := place(data)) else text


def _with_units(coordinate: xarray.DataArray, value: float) -> str:
    units = "" if dates_of(coordinate) else coordinate.attrs.get("units", "")
    return f"{value_text(coordinate, value)} {units}".strip()


def _plain(text: str) -> str:
    return printable(text).replace("$", r"\$")  # or matplotlib reads it as mathematics
