"""Tells which way a coordinate runs, by its CF attributes or else by its name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

Direction = Literal["x", "y", "z", "t"]
Attributes = Mapping[str, Any]

_NAMES: dict[Direction, tuple[str, ...]] = {
    "x": ("x", "projection_x_coordinate"),
    "y": ("y", "projection_y_coordinate"),
    "z": ("z", "depth", "height", "altitude"),
    "t": ("t", "time"),
}
_DEGREES = "(?:deg(?:ree)?+s?+|\N{DEGREE SIGN})[_ .]*"
_PRESSURES = ("pa", "hpa", "mb", "mbar", "millibar", "millibars", "bar", "dbar")


def direction_of(name: str, attrs: Attributes) -> Direction | None:
    """None if nothing says, or if it is no true position, as a pressure or a rotated longitude."""
    standard_name, units = _text(attrs, "standard_name"), _text(attrs, "units")
    if is_longitude(name, attrs):
        return "x"
    if is_latitude(name, attrs):
        return "y"
    if units in _PRESSURES or standard_name in ("grid_longitude", "grid_latitude"):
        return None
    if " since " in units:
        return "t"
    if _text(attrs, "positive") in ("up", "down"):
        return "z"
    for word in (_text(attrs, "axis"), standard_name, name.lower()):
        for direction, names in _NAMES.items():
            if word in names:
                return direction
    return None


def is_longitude(name: str, attrs: Attributes) -> bool:
    return _is_angle_of_kind(name, attrs, ("longitude", "lon", "long"), "e|east|w|west")


def is_latitude(name: str, attrs: Attributes) -> bool:
    return _is_angle_of_kind(name, attrs, ("latitude", "lat"), "n|north|s|south")


def is_angle(name: str, attrs: Attributes) -> bool:
    """Whether a coordinate is a longitude or a latitude."""
    return is_longitude(name, attrs) or is_latitude(name, attrs)


def _is_angle_of_kind(name: str, attrs: Attributes, names: tuple[str, ...], towards: str) -> bool:
    units = _text(attrs, "units")
    if re.fullmatch(f"{_DEGREES}({towards})", units):
        return True
    is_named = (_text(attrs, "standard_name") or name.lower()) in names
    return is_named and usual_units(units) in ("", "degrees", *towards.split("|"))


def counts_backwards(name: str, attrs: Attributes) -> bool:
    """Whether a longitude rises towards the west, or a latitude towards the south."""
    backwards = re.search(rf"(^|{_DEGREES})[ws]\b|west|south", _text(attrs, "units"))
    return is_angle(name, attrs) and bool(backwards)


def points_down(name: str, attrs: Attributes) -> bool | None:
    """Whether a vertical coordinate is a depth rather than a height. None if nothing says."""
    for word in (_text(attrs, "positive"), _text(attrs, "standard_name"), name.lower()):
        if word in ("down", "depth", "up", "height", "altitude"):
            return word in ("down", "depth")
    return None


def usual_units(units: Any) -> str:
    """One spelling for each of the units that positions commonly have."""
    text = str(units or "").strip().lower()
    if text.startswith(("deg", "\N{DEGREE SIGN}")):
        return "degrees"
    return re.sub("met(er|re)s?$", "m", text).replace("kilo", "k").replace("centi", "c")


def _text(attrs: Attributes, key: str) -> str:
    return str(attrs.get(key, "")).strip().lower()
