"""Finds the entries that `select` picks."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest, under
from .data import Data
from .directions import direction_of, is_longitude, points_down
from .opening import Opened, positions_in


def selected(data: Data, source: Opened) -> dict[int, int]:
    """The index that is picked along each selected dimension, by the dimension's number."""
    picks = {}
    for key, value in (data.select or {}).items():
        with under("select", key):
            scalar = source.coordinates.get(key)
            if scalar is not None and not scalar.ndim:  # the file was selected already
                _index_of(value, key, scalar.set_dims(key))
                continue
            dimension, coordinate = _find(source, key)
            if dimension in picks:
                raise InputError("this dimension is selected twice", "Keep one.")
            if coordinate is None:
                picks[dimension] = _plain_index(value, key, source.values.shape[dimension])
            else:
                picks[dimension] = _index_of(value, key, coordinate)
    return picks


def _find(source: Opened, key: str) -> tuple[int, Any]:
    """The dimension that a key means, and the coordinate in which to look, if it has one."""
    if source.dims is None:
        raise InputError("the data's dimensions have no names", "Name them with `dims: [...]`.")
    own = getattr(source.values, "dims", source.dims)
    if key in source.dims:
        return source.dims.index(key), source.coordinate(source.dims.index(key))
    named = {**source.others, **source.coordinates}.get(key)
    if named is not None and named.ndim == 1 and named.dims[0] in own:
        return own.index(named.dims[0]), named
    for n, name in enumerate(own):
        direction = direction_of(name, getattr(source.coordinate(n), "attrs", {}))
        if key.lower() == name.lower() or direction == {"time": "t"}.get(key, key):
            return n, source.coordinate(n)
    raise InputError(f"the data has no dimension '{key}'", suggest(key, source.dims))


def _plain_index(value: float | str, key: str, length: int) -> int:
    if isinstance(value, str) or value % 1 or not 0 <= value < length:
        raise InputError(
            f"the data has no coordinate for {key}, so this is an index",
            f"Give a whole number from 0 to {length - 1}.",
        )
    return int(value)


def _index_of(value: float | str, key: str, coordinate: Any) -> int:
    has_dates = " since " in str(coordinate.attrs.get("units")).lower()
    if coordinate.dtype.kind in "iuf" and not (has_dates and isinstance(value, str)):
        if isinstance(value, str):
            raise InputError(f"the data's {key} holds numbers", "Give a number.")
        if not (has_dates and _is_a_year(value, key, coordinate)):
            return _index_of_number(value, key, coordinate, has_dates)

    text = value if isinstance(value, str) else f"{value:.15g}"
    if coordinate.dtype.kind in "SU" or isinstance(coordinate.values[0], str | bytes):
        labels = np.char.strip(coordinate.values.astype(str))
        found, remedy = np.flatnonzero(labels == text), suggest(text, labels)
    else:  # A date may leave out its last parts.
        labels, text = _dates(coordinate), text.replace("T", " ")
        found = np.flatnonzero(np.char.startswith(labels, text))
        nearby = found[0] if found.size else np.searchsorted(labels, text)
        remedy = f"Give one of its dates, such as {labels[min(nearby, len(labels) - 1)]}."
    if found.size != 1:
        raise InputError(f"{found.size or 'none'} of the data's {key} fit {text}", remedy)
    return int(found[0])


def _index_of_number(value: float, key: str, coordinate: Any, has_dates: bool) -> int:
    numbers, own, hint = positions_in(coordinate), coordinate.dims[0], ""
    if has_dates:
        hint = " For a date, write one such as 2000-01-31."
    # As along an axis, a dimension that is itself called z keeps its numbers if they can be meant.
    if (
        key == "z"
        and points_down(own, coordinate.attrs)
        and (own != key or value < 0 <= min(numbers))
    ):
        numbers, hint = 0 - numbers, f" z is a height, and the data's {own} a depth."
    offsets = np.nan_to_num(abs(numbers.astype(np.float64) - value), nan=np.inf)
    if is_longitude(own, coordinate.attrs) and offsets.min() > 0:
        offsets = np.nan_to_num(
            abs((numbers.astype(np.float64) - value + 180) % 360 - 180), nan=np.inf
        )
    nearest = int(np.argmin(offsets))
    size = max(abs(value), abs(float(numbers[nearest])))
    slack = 4 * float(np.finfo(numbers.dtype).eps) * size
    if numbers[nearest] % 1:  # It may be typed to seven digits, if those tell it from the others.
        others = np.delete(offsets, nearest)
        slack = max(
            slack, min(5e-7 * size, 0.1 * others[others > 2 * offsets[nearest]].min(initial=np.inf))
        )
    if not offsets[nearest] <= slack:
        cause = f"the data has no {key} of {value:.12g}"
        raise InputError(cause, f"The nearest is {numbers[nearest]}.{hint}")
    return nearest


def _is_a_year(value: float, key: str, coordinate: Any) -> bool:
    """Whether a number means a year of the data's dates, and not one of its stored times."""
    if value % 1 or not 1000 <= value <= 9999:
        return False
    try:
        dates = _dates(coordinate)
    except ValueError:  # such as months, which have no length
        return False
    in_year, stored = np.char.startswith(dates, f"{value:.0f}-"), positions_in(coordinate) == value
    if in_year.any() and stored.any() and (in_year != stored).any():
        raise InputError(
            f"{value:.0f} is both a year of the data and one of the numbers in its {key}",
            f"Write a date: {dates[in_year][0]} for the one, or {dates[stored][0]} for the other.",
        )
    return bool(in_year.any())


def _dates(coordinate: Any) -> NDArray[np.str_]:
    """As text, such as 2000-01-31 06:00:00."""
    import cftime

    dates = coordinate.values
    if dates.dtype.kind == "M":
        dates = dates.astype("datetime64[s]")
    elif dates.dtype.kind in "iuf":
        units, calendar = coordinate.attrs["units"], coordinate.attrs.get("calendar", "standard")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cftime.CFWarning)  # of the year 0
            dates = cftime.num2date(positions_in(coordinate), units, calendar, has_year_zero=True)
    return np.char.replace(dates.astype(str), "T", " ")
