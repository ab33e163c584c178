"""Draws a map, a line, or a film of either."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..errors import InputError
from ..output.conventions import SERIES_TIME, TIME
from ..output.files import written_whole

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "gif")
_WIDTH_INCHES, _FRAME_MILLISECONDS, _MOST_LABELS = 8.0, 100, 12
_MOST_POINTS_ACROSS = 2000

Show = Callable[[xarray.DataArray], object]
"""Puts another record in the place of the one drawn."""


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
    lengths = [np.ptp(_edges(each)) for name, each in axes.items() if name in data.dims]
    if not lengths or min(lengths) < 1e4:
        return data
    for name, each in axes.items():
        if each.ndim == 0 and abs(each) < 1e4:  # such as the depth of a slice
            continue
        attributes = each.attrs | {
            "units": "km",
            "cell_width": each.attrs.get("cell_width", 0) / 1e3,
        }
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
        values = _thinned(record).values
        values = values[np.isfinite(values)]
        low, high = values.min(initial=low), values.max(initial=high)
    return (float(low), float(high)) if low <= high else (0.0, 0.0)


def _thinned(data: xarray.DataArray) -> xarray.DataArray:
    """Every nth point of a large map, which has no use for more points than pixels."""
    if data.ndim < 2 or SERIES_TIME in data.dims:
        return data
    return data[tuple(slice(None, None, -(-size // _MOST_POINTS_ACROSS)) for size in data.shape)]


def _map(axes: Axes, data: xarray.DataArray, limits: tuple[float, float]) -> Show:
    # X runs across and Z upwards, in whichever order the grid has them.
    across, up = sorted(data.dims, key=lambda each: data[each].attrs.get("axis", ""))

    def values(record: xarray.DataArray) -> Any:
        return _thinned(record.transpose(up, across)).values

    (left, right), (bottom, top) = _edges(data[across]), _edges(data[up])
    shape = (top - bottom) / (right - left)
    is_true_to_scale = data[across].attrs.get("units") == data[up].attrs.get("units")
    is_true_to_scale &= 1 / 5 < shape < 2.5
    if is_true_to_scale:
        width = _WIDTH_INCHES * min(1, 0.35 + 0.45 / shape)
        axes.figure.set_size_inches(width, (width - 2) * shape + 1.1)  # type: ignore[union-attr]
    low, high = limits
    # A field with a fair part of its range on each side of zero gets zero in the neutral middle.
    is_signed = min(-low, high) > 0.05 * (high - low)
    image = axes.imshow(
        values(data),
        origin="lower",
        extent=(left, right, bottom, top),
        aspect="equal" if is_true_to_scale else "auto",
        cmap="RdBu_r" if is_signed else "viridis",
        vmin=-max(-low, high) if is_signed else low,
        vmax=max(-low, high) if is_signed else high,
    )
    axes.set(xlabel=_label(data[across]), ylabel=_label(data[up]))
    axes.figure.colorbar(image, label=_label(data)).formatter.set_powerlimits((-3, 4))  # type: ignore[attr-defined]
    axes.ticklabel_format(scilimits=(-3, 4), useMathText=True)
    return lambda record: image.set_data(values(record))


def _edges(coordinate: xarray.DataArray) -> tuple[float, float]:
    points = coordinate.values
    width = coordinate.attrs.get("cell_width") or np.ptp(points) / max(1, len(points) - 1) or 1
    return points[0] - width / 2, points[-1] + width / 2


def _lines(axes: Axes, data: xarray.DataArray, limits: tuple[float, float]) -> Show:
    along = data[data.dims[0]]
    lines = axes.plot(along.values, data.values, linewidth=1.2)
    if data.ndim == 2 and len(lines) <= _MOST_LABELS:
        places = [_place(data[:, point]) for point in range(len(lines))]
        axes.legend(lines, places, fontsize="small")
    axes.update_datalim([(along.values[0], limit) for limit in limits])
    axes.set(xlabel=_label(along), ylabel=_label(data))
    axes.margins(x=0)
    axes.grid(alpha=0.3)
    return lambda record: lines[0].set_ydata(record.values)


def _name(data: xarray.DataArray) -> str:
    name = str(data.name)
    if name == SERIES_TIME:
        return TIME
    return name.removesuffix("_f") if "axis" in data.attrs else name


def _label(data: xarray.DataArray) -> str:
    units = data.attrs.get("units")
    return _plain(f"{_name(data)} ({units})" if units else _name(data))


def _place(data: xarray.DataArray) -> str:
    """The coordinates that a slice has fixed."""
    fixed = [each for each in data.coords.values() if each.ndim == 0]
    words = (f"{_name(at)} = {at.item():.12g} {at.attrs.get('units', '')}".strip() for at in fixed)
    return _plain(", ".join(words))


def _title(data: xarray.DataArray, model: str | None) -> str:
    what = ": ".join(filter(None, [_plain(model or ""), _plain(str(data.name))]))
    return f"{what} at {place}" if (place := _place(data)) else what


def _plain(text: str) -> str:
    return text.replace("$", r"\$")  # or matplotlib reads it as mathematics
