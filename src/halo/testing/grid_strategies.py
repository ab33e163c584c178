"""Hypothesis strategies for grids, and for the same grid at another size."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from ..domain.geometry import require_measurable
from ..errors import InputError
from ..grid.axes import Axis, every_face, is_stretched
from ..grid.geometry import Geometry
from ..grid.grid import Grid
from ..grid.scales import axes_of, require_valid_scales, values_of
from ..syntax.pointwise import names_in

_ORDERS = ("x", "yx", "xy", "yx", "zyx")
_ORDERS_WITH_FOLDS = ("yx", "x", "yx", "xy", "zyx", "yxz", "xzy", "xyz", "yzx")


@st.composite
def grids(draw: st.DrawFn, max_cells: int = 9, *, curved: bool = False) -> Grid:
    """One to three axes, each bounded or periodic. Coordinates are exact in binary.

    With `curved`, a grid may also have stretched axes, a geometry and a fold.
    """
    axes = {}
    for name in draw(st.sampled_from(_ORDERS_WITH_FOLDS if curved else _ORDERS)):
        cells, start = draw(st.integers(1, max_cells)), draw(st.sampled_from([0, -3, 2]))
        end = start + cells * draw(st.sampled_from([1, 0.5, 2]))
        axes[name] = Axis(cells, (start, end), periodic=draw(st.sampled_from([False, False, True])))
    if not curved:
        return Grid(**axes)
    has_fold = "y" in axes and max_cells > 1 and draw(st.booleans())
    if has_fold:
        x = axes["x"]
        axes["x"] = _uniform(replace(x, periodic=True), max(2, x.cells - x.cells % 2))
        axes["y"] = replace(axes["y"], periodic=False, fold=True)
    for name, line in axes.items():
        if draw(st.booleans()):
            axes[name] = draw(_stretched(line, line.cells, symmetric=has_fold and name == "x"))
    return Grid(**axes, geometry=draw(geometries(axes)))


def _uniform(like: Axis, cells: int) -> Axis:
    start = like.extent[0]
    return replace(like, cells=cells, extent=(start, start + cells * like.spacing))


@st.composite
def _stretched(draw: st.DrawFn, like: Axis, cells: int, symmetric: bool) -> Axis:
    # A pattern that repeats has few choices to shrink, and its neighbouring cells differ.
    widths = np.resize(draw(st.permutations([1, 2, 0.5])), cells)
    if symmetric:
        widths[cells // 2 :] = widths[: cells // 2][::-1]
    faces = like.extent[0] + np.cumsum([0, *widths])
    return Axis(periodic=like.periodic, faces=tuple(faces.tolist()), fold=like.fold)


def geometries(axes: Mapping[str, Axis]) -> st.SearchStrategy[Geometry]:
    """No geometry, scales that vary along some of these axes, or a sphere if they allow one."""
    texts = ["2", *(f"2 + cos({axis})" for axis in axes), f"2 + sin({' + '.join(axes)})"]
    scales = st.fixed_dictionaries(dict.fromkeys(axes, st.sampled_from(texts)))
    kinds = [st.just(Geometry()), st.builds(Geometry, scale=scales)]
    y = axes.get("y")
    if y and not y.periodic and max(np.abs(y.extent)) < 90:
        kinds.append(st.just(Geometry(sphere=60)))
    return st.one_of(kinds)


@st.composite
def redrawn(draw: st.DrawFn, like: Grid, cells: Mapping[str, int], keep_geometry: bool) -> Grid:
    """A grid from `grids`, with these numbers of cells. They are still exact in binary."""
    has_fold, axes = any(line.fold for line in like.axes), {}
    for name, line in like.items():
        if is_stretched(line):
            axes[name] = draw(_stretched(line, cells[name], symmetric=has_fold and name == "x"))
        else:
            axes[name] = _uniform(line, cells[name])
    assume(not like.geometry.sphere or axes["y"].extent[1] < 90)
    return Grid(**axes, geometry=like.geometry) if keep_geometry else Grid(**axes)


def refined(like: Grid, cells: Mapping[str, int]) -> Grid:
    """As `resized`, within a strategy, which then draws again if the grid is not valid."""
    require_measurable(like)
    grid = resized(like, cells)
    try:
        require_valid_scales(grid)
    except InputError:  # a scale need only be positive at the points of its own grid
        assume(False)
    return grid


def resized(like: Grid, cells: Mapping[str, int]) -> Grid:
    """A user's grid with these numbers of cells, in the same extents and stretched alike."""
    axes = {}
    for name, line in like.items():
        if is_stretched(line):
            at = np.linspace(0, line.cells, cells[name] + 1)
            faces = np.interp(at, np.arange(line.cells + 1), every_face(line))
            axes[name] = Axis(periodic=line.periodic, faces=tuple(faces.tolist()), fold=line.fold)
        else:
            axes[name] = Axis(cells[name], line.extent, line.periodic, fold=line.fold)
    scale = {name: _without_inputs(like, text) for name, text in like.geometry.scale.items()}
    return Grid(**axes, geometry=Geometry(sphere=like.geometry.sphere, scale=scale))


def _without_inputs(grid: Grid, text: str) -> str:
    """Data fits only its own grid, so a wave of its size, along its axes, stands in for a scale."""
    if not grid._inputs.keys() & names_in(text):
        return text
    typical = np.median(values_of(grid, text, (False,) * len(grid)))
    along = [grid.names[axis] for axis in sorted(axes_of(grid, text))]
    phase = " + ".join(f"{name} * {5 / np.ptp(grid[name].extent):.2g}" for name in along)
    return f"{typical:.2g} * (1 + sin({phase or 0}) / 2)"
