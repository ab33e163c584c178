"""Draws a map, a line, or a film of either."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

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
from .dates import is_time
from .labels import label, mark, name_of, place, title
from .points import are_numbers
from .scale import LAND, Range, Scale
from .selection import EDGES, Sides
from .shapes import Mesh, disc, edges_of, on_globe, polar_pair, projected, rectangle, stride

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "gif")
_WIDTH_INCHES, _FRAME_MILLISECONDS = 8.0, 100
_EXTEND = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
"""The ends of a colour bar that get a point, by whether values lie below it and above it."""

Show = Callable[[xarray.DataArray], object]
"""Puts another record in the place of the one drawn."""
_Order = tuple[xarray.DataArray, xarray.DataArray]
"""The coordinates along a picture's rows and along its columns."""


def draw(data: xarray.DataArray, sides: Sides, scale: Scale, model: str | None, file: Path) -> None:
    """Write a picture in the format that the file's name gives. `model` goes into its title."""
    if (kind := file.suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"cannot draw into {file}", "End its name in .png, .svg, .pdf or .gif.")
    data = _in_kilometres(data)
    try:
        with written_whole(file, durable=False) as partial:
            if kind == "gif":
                first, *rest = _film(data, sides, scale, model)
                first.save(
                    partial,
                    kind,
                    save_all=True,
                    append_images=rest,
                    duration=_FRAME_MILLISECONDS,
                    loop=0,
                )
            else:
                figure_of([data], sides, scale, model)[0].savefig(partial, format=kind, dpi=150)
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


def _film(
    data: xarray.DataArray, sides: Sides, scale: Scale, model: str | None
) -> Iterator[Image.Image]:
    records = [data.isel({TIME: number}) for number in range(data.sizes[TIME])]
    figure, show = figure_of(records, sides, scale, model)
    canvas = FigureCanvasAgg(figure)
    for record in records:
        show(record)
        figure.axes[0].title.set_text(title(record, model))
        canvas.draw()
        figure.set_layout_engine("none")  # or the frames would jitter
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").quantize()


def figure_of(
    records: list[xarray.DataArray], sides: Sides, scale: Scale, model: str | None
) -> tuple[Figure, Show]:
    """A figure of the first record, on scales that suit them all."""
    figure = Figure((_WIDTH_INCHES, 4.5), dpi=90, layout="compressed")
    axes, first = figure.subplots(), records[0]
    axes.set_title(title(first, model), wrap=True)
    is_line_for_each_point = SERIES_TIME in first.dims and not any(sides)
    if first.ndim == 1 or is_line_for_each_point:
        return figure, _lines(axes, first, sides, scale, _range(records))
    return figure, _map(axes, first, sides, scale, _range(map(_thinned, records)))


def _range(records: Iterable[xarray.DataArray]) -> Range:
    low, high = np.inf, -np.inf
    for record in records:
        values = _shown(record)
        values = values[np.isfinite(values)]
        low, high = values.min(initial=low), values.max(initial=high)
    return (float(low), float(high)) if low <= high else (0.0, 0.0)


def _thinned(data: xarray.DataArray) -> xarray.DataArray:
    return data[tuple(slice(None, None, stride(size)) for size in data.shape)]


def _shown(data: xarray.DataArray) -> Any:
    """The values, with NaN on land."""
    land = _land(data)
    return data.values if land is None else np.where(land, np.nan, data.values)


def _land(data: xarray.DataArray) -> Any:
    """Where the mask is 0, or None if there is no mask."""
    mask = data.coords.get(data.attrs.get(MASK_ATTRIBUTE))
    return None if mask is None else mask.variable.set_dims(dict(data.sizes)).values == 0


def _map(axes: Axes, data: xarray.DataArray, sides: Sides, scale: Scale, values: Range) -> Show:
    across, up = _across_and_up(data, sides)
    colours = scale.colours(values, has_land=_land(data) is not None)
    axes.ticklabel_format(scilimits=(-3, 4), useMathText=True)
    show: Show
    if not any(sides) and (globe := on_globe(data, up.name, across.name)):
        mesh = projected(axes, globe, across.attrs.get("standard_name") == "longitude")
        image, show = _patches(axes, mesh, (up, across), colours)
        _fit(axes, np.ptp(mesh.x), np.ptp(mesh.y), is_true_to_scale=True)
    elif not any(sides) and (polar := polar_pair(data)):
        mesh, radius, angle = disc(*polar), *polar
        image, show = _patches(axes, mesh, polar, colours)
        _fit(axes, np.ptp(mesh.x), np.ptp(mesh.y), is_true_to_scale=True)
        axes.set_xlabel(label(radius, f"{name_of(radius)} cos({name_of(angle)})"))
        axes.set_ylabel(label(radius, f"{name_of(radius)} sin({name_of(angle)})"))
    else:
        if EDGES not in up.attrs and EDGES not in across.attrs:
            image, show = _pixels(axes, data, (up, across), colours)
        else:
            image, show = _patches(axes, rectangle(up, across), (up, across), colours)
        width, height = np.ptp(edges_of(across)), np.ptp(edges_of(up))
        has_one_unit = across.attrs.get("units") == up.attrs.get("units")
        is_space = not is_time(across) and not is_time(up)
        _fit(axes, width, height, is_space and has_one_unit and 1 / 5 < float(height / width) < 2.5)
        if is_time(up):
            axes.invert_yaxis()
            axes.figure.set_size_inches(_WIDTH_INCHES, 6)  # type: ignore[union-attr]
        mark(axes.xaxis, across)
        mark(axes.yaxis, up)
    show(data)
    extend = _EXTEND[values[0] < colours["vmin"], values[1] > colours["vmax"]]
    bar = axes.figure.colorbar(image, label=label(data), extend=extend)
    bar.formatter.set_powerlimits((-3, 4))  # type: ignore[attr-defined]
    return show


def _across_and_up(data: xarray.DataArray, sides: Sides) -> tuple[xarray.DataArray, ...]:
    # Unless the user chooses, X runs across and Z upwards, in whichever order the grid has them.
    across, up = sorted(data.dims, key=lambda d: data[d].attrs.get("axis", ""))
    if sides.across == up or sides.up == across:
        across, up = up, across
    return data[across], data[up]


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
    if any(are_numbers(each) for each in order):  # neighbours in a list must not blend
        image.set_interpolation("nearest")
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


def _lines(axes: Axes, data: xarray.DataArray, sides: Sides, scale: Scale, values: Range) -> Show:
    if scale.cmap:
        cause = f"--cmap colours an image, and here {data.name} is drawn with lines"
        raise InputError(cause, "Leave out --cmap.")
    scale.limits(values)  # refuses a limit that hides every value
    along, is_upright = data[data.dims[0]], sides.up is not None

    def on_page(position: Any, value: Any) -> tuple[Any, Any]:
        return (value, position) if is_upright else (position, value)

    def curve(record: xarray.DataArray) -> tuple[Any, Any]:
        if is_time(along) and EDGES in along.attrs:  # a mean holds for its whole period
            return on_page(edges_of(along).repeat(2)[1:-1], _shown(record).repeat(2))
        return on_page(along.values, _shown(record))

    lines = axes.plot(*curve(data), linewidth=1.2, marker="o" if along.size == 1 else "")
    if (land := _land(data)) is not None:
        edges = edges_of(along)
        whole = axes.get_yaxis_transform() if is_upright else axes.get_xaxis_transform()
        towards: Any = "horizontal" if is_upright else "vertical"
        axes.add_artist(StepPatch(land, edges, orientation=towards, color=LAND, transform=whole))
        axes.update_datalim([on_page(edge, values[0]) for edge in edges[[0, -1]]])
    if data.ndim == 2:
        axes.legend(lines, [place(data[:, point]) for point in range(len(lines))], fontsize="small")
    axes.update_datalim([on_page(along.values[0], value) for value in values])
    axes.margins(*on_page(0, 0.05))
    if (scale.vmin, scale.vmax) != (None, None):
        (axes.set_xlim if is_upright else axes.set_ylim)(scale.vmin, scale.vmax)
    if is_upright and is_time(along):
        axes.invert_yaxis()
    position_axis, value_axis = on_page(axes.xaxis, axes.yaxis)
    mark(position_axis, along)
    value_axis.set_label_text(label(data))
    axes.grid(alpha=0.3)
    return lambda record: lines[0].set_data(*curve(record))
