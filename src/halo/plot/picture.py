"""Draws a map, a line, or a film of either."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch
from PIL import Image

from ..errors import InputError
from ..output.conventions import MASK_ATTRIBUTE, SERIES_TIME, TIME
from ..output.files import written_whole
from .selection import EDGES
from .shapes import Mesh, disc, edges_of, on_globe, polar_pair, projected, rectangle, stride

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "gif")
_WIDTH_INCHES, _FRAME_MILLISECONDS, _MOST_LABELS = 8.0, 100, 12
_LAND = "0.6"  # grey

Show = Callable[[xarray.DataArray], object]
"""Puts another record in the place of the one drawn."""
_Order = tuple[xarray.DataArray, xarray.DataArray]
"""The coordinates along a picture's rows and along its columns."""


def draw(data: xarray.DataArray, model: str | None, file: Path) -> None:
    """Write a picture in the format that the file's name gives. `model` goes into its title."""
    if (kind := file.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"cannot draw into {file}", "End its name in .png, .svg, .pdf or .gif.")
    data = _in_kilometres(data)
    try:
        with written_whole(file, durable=False) as partial:
            if kind == "gif":
                first, *rest = _film(data, model)
                first.save(
                    partial,
                    kind,
                    save_all=True,
                    append_images=rest,
                    duration=_FRAME_MILLISECONDS,
                    loop=0,
                )
            else:
                figure_of([data], model)[0].savefig(partial, format=kind, dpi=150)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}", "Choose another path.") from None


def _in_kilometres(data: xarray.DataArray) -> xarray.DataArray:
    """The data with its coordinates in kilometres, if they are in metres and no axis is short."""
    axes = {name: each for name, each in data.coords.items() if each.attrs.get("units") == "m"}
    lengths = [np.ptp(edges_of(each)) for name, each in axes.items() if name in data.dims]
    if not lengths or min(lengths) < 1e4:
        return data
    for name, each in axes.items():
        if each.ndim == 0 and abs(each) < 1e4:  # such as the depth of a slice
            continue
        scaled = {key: each.attrs[key] / 1e3 for key in ("cell_width", EDGES) if key in each.attrs}
        attributes = each.attrs | scaled | {"units": "km"}
        data = data.assign_coords({name: (each.dims, each.values / 1e3, attributes)})
    return data


def _film(data: xarray.DataArray, model: str | None) -> Iterator[Image.Image]:
    records = [data.isel({TIME: number}) for number in range(data.sizes[TIME])]
    figure, show = figure_of(records, model)
    canvas = FigureCanvasAgg(figure)
    for record in records:
        show(record)
        figure.axes[0].set_title(_title(record, model))
        canvas.draw()
        figure.set_layout_engine("none")  # or the frames would jitter
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize()


def figure_of(records: list[xarray.DataArray], model: str | None) -> tuple[Figure, Show]:
    """A figure of the first record, on scales that suit them all."""
    figure = Figure((_WIDTH_INCHES, 4.5), dpi=90, layout="compressed")
    axes, first = figure.subplots(), records[0]
    axes.set_title(_title(first, model))
    is_map = first.ndim == 2 and SERIES_TIME not in first.dims
    paint = _map if is_map else _lines
    return figure, paint(axes, first, _range(records))


def _range(records: list[xarray.DataArray]) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for record in records:
        values = _shown(_thinned(record))
        values = values[np.isfinite(values)]
        low, high = values.min(initial=low), values.max(initial=high)
    return (float(low), float(high)) if low <= high else (0.0, 0.0)


def _thinned(data: xarray.DataArray) -> xarray.DataArray:
    if data.ndim < 2 or SERIES_TIME in data.dims:
        return data
    return data[tuple(slice(None, None, stride(size)) for size in data.shape)]


def _shown(data: xarray.DataArray) -> Any:
    """The values, with NaN on land."""
    land = _land(data)
    return data.values if land is None else np.where(land, np.nan, data.values)


def _land(data: xarray.DataArray) -> Any:
    """Where the mask is 0, or None if there is no mask."""
    mask = data.coords.get(data.attrs.get(MASK_ATTRIBUTE))
    return None if mask is None else mask.variable.set_dims(dict(data.sizes)).values == 0


def _map(axes: Axes, data: xarray.DataArray, limits: tuple[float, float]) -> Show:
    # X runs across and Z upwards, in whichever order the grid has them.
    across, up = (data[d] for d in sorted(data.dims, key=lambda d: data[d].attrs.get("axis", "")))
    colours = _colours(limits, has_land=_land(data) is not None)
    show: Show
    if globe := on_globe(data, up.name, across.name):
        mesh = projected(axes, globe, across.attrs.get("standard_name") == "longitude")
        image, show = _patches(axes, mesh, (up, across), colours)
        _fit(axes, np.ptp(mesh.x), np.ptp(mesh.y), is_true_to_scale=True)
    elif polar := polar_pair(data):
        mesh, radius, angle = disc(*polar), *polar
        image, show = _patches(axes, mesh, polar, colours)
        _fit(axes, np.ptp(mesh.x), np.ptp(mesh.y), is_true_to_scale=True)
        names = (f"{_name(radius)} {part}({_name(angle)})" for part in ("cos", "sin"))
        axes.set(
            **{
                key: _label(radius, name)
                for key, name in zip(("xlabel", "ylabel"), names, strict=True)
            }
        )
    else:
        if EDGES not in up.attrs and EDGES not in across.attrs:
            image, show = _pixels(axes, data, (up, across), colours)
        else:
            image, show = _patches(axes, rectangle(up, across), (up, across), colours)
        width, height = np.ptp(edges_of(across)), np.ptp(edges_of(up))
        has_one_unit = across.attrs.get("units") == up.attrs.get("units")
        _fit(axes, width, height, has_one_unit and 1 / 5 < float(height / width) < 2.5)
        axes.set(xlabel=_label(across), ylabel=_label(up))
    show(data)
    axes.figure.colorbar(image, label=_label(data)).formatter.set_powerlimits((-3, 4))  # type: ignore[attr-defined]
    axes.ticklabel_format(scilimits=(-3, 4), useMathText=True)
    return show


def _colours(limits: tuple[float, float], has_land: bool) -> dict[str, Any]:
    low, high = limits
    # A field with a fair part of its range on each side of zero gets zero in the neutral middle.
    is_signed = min(-low, high) > 0.05 * (high - low)
    colours = matplotlib.colormaps["RdBu_r" if is_signed else "viridis"]
    return {
        "cmap": colours.with_extremes(bad=_LAND) if has_land else colours,
        "vmin": -max(-low, high) if is_signed else low,
        "vmax": max(-low, high) if is_signed else high,
    }


def _fit(axes: Axes, width: float, height: float, is_true_to_scale: bool) -> None:
    axes.set_aspect("equal" if is_true_to_scale else "auto")
    if is_true_to_scale:
        shape = float(np.clip(height / width, 1 / 5, 2.5))
        inches = _WIDTH_INCHES * min(1, 0.35 + 0.45 / shape)
        axes.figure.set_size_inches(inches, (inches - 2) * shape + 1.1)  # type: ignore[union-attr]


def _pixels(
    axes: Axes, data: xarray.DataArray, order: _Order, colours: dict[str, Any]
) -> tuple[Any, Show]:
    """Draws equal cells."""

    def values(record: xarray.DataArray) -> Any:
        return _shown(_thinned(record.transpose(*(each.name for each in order))))

    (bottom, top), (left, right) = (edges_of(each)[[0, -1]] for each in order)
    image = axes.imshow(values(data), origin="lower", extent=(left, right, bottom, top), **colours)
    return image, lambda record: image.set_data(values(record))


def _patches(axes: Axes, mesh: Mesh, order: _Order, colours: dict[str, Any]) -> tuple[Any, Show]:
    """Draws cells of any shape."""

    def values(record: xarray.DataArray) -> Any:
        record = _thinned(record.transpose(*(each.name for each in order)))
        rows, columns = (
            cells // stride(each.size)
            for cells, each in zip((mesh.rows, mesh.columns), order, strict=True)
        )
        return _shown(record)[np.ix_(rows, columns)]

    blank = np.zeros((len(mesh.rows), len(mesh.columns)))
    image = axes.pcolormesh(mesh.x, mesh.y, blank, rasterized=True, **colours)
    return image, lambda record: image.set_array(np.ma.masked_invalid(values(record)))


def _lines(axes: Axes, data: xarray.DataArray, limits: tuple[float, float]) -> Show:
    along = data[data.dims[0]]
    lines = axes.plot(along.values, _shown(data), linewidth=1.2)
    if (land := _land(data)) is not None:
        edges, full_height = edges_of(along), axes.get_xaxis_transform()
        axes.add_artist(StepPatch(land, edges, color=_LAND, transform=full_height))
        axes.update_datalim([(edges[0], limits[0]), (edges[-1], limits[0])])
    if data.ndim == 2 and len(lines) <= _MOST_LABELS:
        places = [_place(data[:, point]) for point in range(len(lines))]
        axes.legend(lines, places, fontsize="small")
    axes.update_datalim([(along.values[0], limit) for limit in limits])
    axes.set(xlabel=_label(along), ylabel=_label(data))
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    return lambda record: lines[0].set_ydata(_shown(record))


def _name(data: xarray.DataArray) -> str:
    name = str(data.name)
    if name == SERIES_TIME:
        return TIME
    return name.removesuffix("_f") if "axis" in data.attrs else name


def _label(data: xarray.DataArray, name: str | None = None) -> str:
    name, units = name or _name(data), data.attrs.get("units")
    return _plain(f"{name} ({units})" if units else name)


def _place(data: xarray.DataArray) -> str:
    """The coordinates that a slice has fixed."""
    mask = data.attrs.get(MASK_ATTRIBUTE)
    fixed = [each for name, each in data.coords.items() if each.ndim == 0 and name != mask]
    words = (f"{_name(at)} = {at.item():.12g} {at.attrs.get('units', '')}".strip() for at in fixed)
    return _plain(", ".join(words))


def _title(data: xarray.DataArray, model: str | None) -> str:
    what = ": ".join(filter(None, [_plain(model or ""), _plain(str(data.name))]))
    return f"{what} at {place}" if (place := _place(data)) else what


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # or matplotlib reads it as mathematics
