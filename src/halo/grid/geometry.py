"""A grid's geometry as declared, and what it asks of the axes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping

from ..errors import InputError, KeyPath, suggest, under
from ..validation import Declaration, Name, Number, Text, declaration
from .axes import Axis, is_stretched

_ROUND_OFF = 1e-9  # degrees
_LARGEST_SCALE = 1e30


@declaration
class Geometry(Declaration):
    """What turns coordinates into lengths. Expressions read coordinates and inputs without time."""

    _: dataclasses.KW_ONLY
    sphere: Number | None = None
    """The radius of a sphere, on which x is the longitude and y the latitude, in degrees."""
    scale: dict[Name, Text] = dataclasses.field(default_factory=dict)
    """The length of one unit of each axis. It is 1 for those that are left out."""
    thickness: Text | None = None
    """The extent in the directions that the grid leaves out."""
    longitude: Text | None = None
    """Each cell's longitude in degrees, for the output and its pictures."""
    latitude: Text | None = None
    """Each cell's latitude in degrees, for the output and its pictures."""

    def __post_init__(self) -> None:
        if self.sphere is not None and self.sphere <= 0:
            cause = f"the radius is {self.sphere:g}"
            raise InputError(cause, "Make it positive.", path=("sphere",))
        if self.sphere:
            with under("sphere"):
                require_moderate(self.sphere)
        if self.sphere and self.scale:
            cause = "a sphere settles the scale of each axis"
            raise InputError(cause, "Keep one of sphere and scale.", path=("scale",))
        if (self.longitude is None) != (self.latitude is None):
            path = ("latitude" if self.longitude is None else "longitude",)
            raise InputError("a place has a longitude and a latitude", "Give both.", path=path)

    def __hash__(self) -> int:
        return hash((self.sphere, frozenset(expressions_in(self).items())))


def require_moderate(scale: float) -> None:
    """Refuse a radius or a scale that float32 cannot hold, or whose products float64 cannot."""
    if not 1 / _LARGEST_SCALE <= scale <= _LARGEST_SCALE:
        raise InputError(
            f"this reaches {scale:.3g}, and must lie between {1 / _LARGEST_SCALE:g} and "
            f"{_LARGEST_SCALE:g}",
            "Use units that bring it nearer to 1.",
        )


def expressions_in(geometry: Geometry) -> dict[KeyPath, str]:
    """Each of a geometry's expressions, under its keys."""
    texts: dict[KeyPath, str] = {("scale", name): text for name, text in geometry.scale.items()}
    for key in ("thickness", "longitude", "latitude"):
        if (text := getattr(geometry, key)) is not None:
            texts[key,] = text
    return texts


def require_fitting_axes(geometry: Geometry, axes: Mapping[str, Axis]) -> None:
    """Refuse axes that cannot have this geometry. The path of an error starts from the grid."""
    for name in geometry.scale:
        if name not in axes:
            cause = f"the grid has no axis '{name}'"
            raise InputError(cause, suggest(name, axes), path=("geometry", "scale", name))
    if geometry.sphere:
        _require_longitude_and_latitude(axes)


def _require_longitude_and_latitude(axes: Mapping[str, Axis]) -> None:
    if "x" not in axes or "y" not in axes:
        raise InputError(
            "on a sphere, x is the longitude and y the latitude, and the grid lacks one of them",
            "Give the axes those names. A model that does not vary along x can give it one cell.",
            path=("geometry", "sphere"),
        )
    for name in "xy":
        units = axes[name].units
        if units and not units.lower().startswith(("deg", "\N{DEGREE SIGN}")):
            cause = f"on a sphere, {name} is in degrees, and not in {units}"
            raise InputError(cause, "Give the axis in degrees.", path=(name, "units"))
    x, y = axes["x"], axes["y"]
    if y.periodic:
        raise InputError("latitude does not wrap round", "Remove this.", path=("y", "periodic"))
    if (farthest := max(y.extent, key=abs)) and abs(farthest) > 90 + _ROUND_OFF:
        cause = f"the latitude {farthest:.12g} is beyond the pole"
        raise InputError(cause, "Keep y from -90 to 90.", path=("y", _key_of_ends(y)))
    if (span := x.extent[1] - x.extent[0]) > 360 + _ROUND_OFF:
        cause = f"the longitudes span {span:.12g} degrees"
        raise InputError(cause, "Keep that to 360 at most.", path=("x", _key_of_ends(x)))
    if y.fold and is_pole(y.extent[1]):
        raise InputError(
            "at the pole, this side has no length and cannot fold",
            "Remove this, or take the scale of a tripolar grid from halo.tripolar.",
            path=("y", "fold"),
        )


def is_pole(latitude: float) -> bool:
    return math.isclose(abs(latitude), 90, rel_tol=0, abs_tol=_ROUND_OFF)


def _key_of_ends(axis: Axis) -> str:
    return "faces" if is_stretched(axis) else "extent"
