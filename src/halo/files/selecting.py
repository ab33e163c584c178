"""Finds the entries that `select` picks."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest, under
from .data import Data
from .directions import direction_of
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
        numbers = positions_in(coordinate)
        nearest = int(np.argmin(np.nan_to_num(abs(numbers - value), nan=np.inf)))
        if not np.isclose(numbers[nearest], value, 4 * np.finfo(numbers.dtype).eps, 0):
            cause = f"the data has no {key} of {value:.12g}"
            hint = " For a date, write one such as 2000-01-31." if has_dates else ""
            raise InputError(cause, f"The nearest is {numbers[nearest]}.{hint}")
        return nearest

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
