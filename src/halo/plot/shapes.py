"""Lays the cells of a map on the page: as a rectangle, around a centre, or as part of a globe."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ..output.conventions import RADIANS_ATTRIBUTE, RADIUS_ATTRIBUTE
from .selection import EDGES

Values = NDArray[np.float64]
Projection = Callable[[Any, Any], tuple[Values, Values]]
"""From longitudes and latitudes in degrees, to x and y on the page."""

_MOST_POINTS_ACROSS = 2000
_LONGEST_ARC = 3.0  # degrees. A cell's side is drawn as straight lines no longer than this.
_NEARLY_A_POLE = 89.99  # degrees. From one pole, the other lies in no particular direction.


class Mesh(NamedTuple):
    """Four-sided patches on the page."""

    x: Values
    y: Values
    """Of their corners."""
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    """The cells whose values the rows and columns of patches show."""


def stride(size: int) -> int:
    """A large map shows every nth point, since it has no use for more points than pixels."""
    return -(-size // _MOST_POINTS_ACROSS)


def edges_of(coordinate: xarray.DataArray) -> Values:
    """The ends of the cells along an axis. A uniform axis has no stored bounds."""
    if EDGES in coordinate.attrs:
        return np.asarray(coordinate.attrs[EDGES])
    points = coordinate.values
    width = coordinate.attrs.get("cell_width") or np.ptp(points) / max(1, len(points) - 1) or 1
    return np.linspace(points[0] - width / 2, points[-1] + width / 2, len(points) + 1)


def rectangle(up: xarray.DataArray, across: xarray.DataArray) -> Mesh:
    return _mesh(up, across, 0, 0)


def polar_pair(data: xarray.DataArray) -> tuple[xarray.DataArray, xarray.DataArray] | None:
    """The radius and the angle, if those are the map's two axes."""
    first, second = (data[dimension] for dimension in data.dims)
    for radius, angle in ((first, second), (second, first)):
        if angle.attrs.get(RADIUS_ATTRIBUTE) == str(radius.name).removesuffix("_f"):
            return radius, angle
    return None


def disc(radius: xarray.DataArray, angle: xarray.DataArray) -> Mesh:
    """Its rows lie along the radius. The angle starts on the right and runs anticlockwise."""
    radians = angle.attrs[RADIANS_ATTRIBUTE]
    flat = _mesh(radius, angle, 0, np.degrees(radians))
    return flat._replace(x=flat.y * np.cos(flat.x * radians), y=flat.y * np.sin(flat.x * radians))


def on_globe(data: xarray.DataArray, up: Any, across: Any) -> Mesh | None:
    """The cells by longitude and latitude, if the map has those."""
    known = {
        each.attrs.get("standard_name"): each
        for each in sorted(data.coords.values(), key=lambda each: each.ndim)
        if each.ndim and EDGES in each.attrs
    }
    longitude, latitude = known.get("longitude"), known.get("latitude")
    if longitude is None or latitude is None:
        return None
    if longitude.ndim == 1:
        is_section = longitude.dims == latitude.dims  # through a curved grid
        return None if is_section else _mesh(latitude, longitude, 1, 1)
    corners = [
        e.attrs[EDGES] if e.dims == (up, across) else e.attrs[EDGES].T
        for e in (longitude, latitude)
    ]
    rows, columns = (np.arange(0, data.sizes[d], stride(data.sizes[d])) for d in (up, across))
    kept = np.ix_(np.r_[rows, -1], np.r_[columns, -1])
    return Mesh(corners[0][kept], corners[1][kept], rows, columns)


def _mesh(up: xarray.DataArray, across: xarray.DataArray, *degrees: float) -> Mesh:
    """`degrees` gives, for each of the two axes, how far one unit of it bends on the page."""
    (y, rows), (x, columns) = map(_patches, (up, across), degrees)
    x, y = np.meshgrid(x, y)
    return Mesh(x, y, rows, columns)


def _patches(coordinate: xarray.DataArray, degrees: float) -> tuple[Values, NDArray[np.intp]]:
    """Along one axis: the patches' edges, and the cell that each shows."""
    cells = np.arange(0, coordinate.size, stride(coordinate.size))
    edges = edges_of(coordinate)[np.r_[cells, -1]]
    parts = max(1, int(np.ceil(np.diff(edges).max() * degrees / _LONGEST_ARC)))
    places = np.arange(len(cells) * parts + 1) / parts
    return np.interp(places, np.arange(len(edges)), edges), cells.repeat(parts)


def projected(axes: Axes, globe: Mesh, is_by_axes: bool) -> Mesh:
    """The mesh on the page, under its meridians and parallels.

    `is_by_axes` if the grid's own axes are the longitude and the latitude.
    """
    longitude, latitude = globe.x, globe.y
    south, north = latitude.min(), latitude.max()
    towards = np.mean(np.exp(1j * np.radians(longitude)))
    middle = (longitude.min() + longitude.max()) / 2 if is_by_axes else np.angle(towards, deg=True)
    if not is_by_axes:
        longitude = (longitude - middle + 180) % 360 + middle - 180
    west, east = longitude.min(), longitude.max()
    if east - west <= 180:
        project = _from_above(middle, (south + north) / 2)
    elif is_by_axes and south < 0 < north:
        project = _whole_globe(middle)
    elif is_by_axes:
        project = _from_above(0, 90 if north > 0 else -90)
    else:  # seen from a pole, a grid of any shape has no cut
        project, west, east = _from_above(0, 90 if north > 0 else -90), -180, 180
        south, north = (south, 90) if north > 0 else (-90, north)
    _graticule(axes, project, (west, east), (south, north))
    x, y = project(longitude, latitude)
    return globe._replace(x=x, y=y)


def _from_above(longitude: float, latitude: float) -> Projection:
    """The azimuthal equidistant projection about this place."""
    sine, cosine = np.sin(np.radians(latitude)), np.cos(np.radians(latitude))
    reach = (-_NEARLY_A_POLE, 90) if latitude > 0 else (-90, _NEARLY_A_POLE)

    def project(longitudes: Any, latitudes: Any) -> tuple[Values, Values]:
        turn = np.radians(longitudes - longitude)
        rise = np.radians(np.clip(latitudes, *reach))
        x = np.cos(rise) * np.sin(turn)
        y = cosine * np.sin(rise) - sine * np.cos(rise) * np.cos(turn)
        height = sine * np.sin(rise) + cosine * np.cos(rise) * np.cos(turn)
        stretch = 1 / np.sinc(np.arctan2(np.hypot(x, y), height) / np.pi)
        return x * stretch, y * stretch

    return project


def _whole_globe(longitude: float) -> Projection:
    """Hammer's projection, which keeps areas, about this meridian."""

    def project(longitudes: Any, latitudes: Any) -> tuple[Values, Values]:
        half, rise = np.radians(longitudes - longitude) / 2, np.radians(latitudes)
        stretch = np.sqrt(2 / (1 + np.cos(rise) * np.cos(half)))
        return 2 * np.cos(rise) * np.sin(half) * stretch, np.sin(rise) * stretch

    return project


def _graticule(
    axes: Axes, project: Projection, across: tuple[float, float], up: tuple[float, float]
) -> None:
    def round_values(low: float, high: float) -> list[float]:
        # 15, 30 and 60 degrees are round, but 0.6 is not.
        steps = [1, 1.5, 2, 3, 5, 6, 10] if high - low > 70 else [1, 2, 5, 10]
        ticks = MaxNLocator(7, steps=steps).tick_values(low, high)
        return [each for each in np.round(ticks, 9) if low <= each <= high]

    def label(text: str, longitude: float, latitude: float) -> None:
        box = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 1}
        x, y = project(longitude, latitude)
        axes.text(float(x), float(y), text, size="x-small", ha="center", va="center", bbox=box)

    style: Any = {"color": "black", "alpha": 0.3, "linewidth": 0.5}
    # The meridians are named along the parallel on which they lie furthest apart.
    quarter = across[0] + (across[1] - across[0]) / 4
    widest = max(
        (*up, float(np.clip(0, *up))),
        key=lambda at: np.hypot(*np.subtract(project(across[0], at), project(quarter, at))),
    )
    for longitude in round_values(*across):
        axes.plot(*project(np.full(181, longitude), np.linspace(*up, 181)), **style)
        if longitude > across[0] or across[1] - across[0] < 360:
            label(_degrees((longitude + 180) % 360 - 180, "EW"), longitude, widest)
    for latitude in round_values(*up):
        axes.plot(*project(np.linspace(*across, 181), np.full(181, latitude)), **style)
        if latitude != widest and abs(latitude) < 90:
            label(_degrees(latitude, "NS"), across[0], latitude)
    axes.set_axis_off()


def _degrees(angle: float, letters: str) -> str:
    letter = "" if angle % 180 == 0 else letters[int(angle < 0)]
    return f"{abs(angle):.9g}\N{DEGREE SIGN}{letter}"
