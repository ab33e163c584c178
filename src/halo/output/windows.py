"""Cuts an output's contents, and the blocks' shares of them, down to what `output.at` keeps."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..declare.model import TOPOLOGY
from ..grid.grid import Grid, Place
from ..program.windows import Span, Window
from .conventions import (
    ABSENT_ATTRIBUTE,
    AXES_ATTRIBUTE,
    CELLS_ATTRIBUTE,
    COORDINATES_ATTRIBUTE,
    FOLD_ATTRIBUTE,
    PERIODIC_ATTRIBUTE,
    VARIABLES_ATTRIBUTE,
    WALLS_ATTRIBUTE,
    Attributes,
    Contents,
    Variable,
    axis_letters,
    conventions_for,
    dimension_of,
    topology,
    with_listed,
)
from .shares import Region, Share, within

_PADDINGS = {(True, True): "none", (True, False): "high", (False, True): "low"}
"""SGRID's, by whether the first and the last of an axis's points are faces. Otherwise "both"."""


def kept_shares(share: Share, grid: Grid, place: Place, window: Window) -> Iterator[Share]:
    """The parts of a block's share that the window keeps, each with its region of the output."""
    name, rank, region, values = share
    along = zip(grid, place, strict=True)
    spans = [window.get((axis, on_faces)) for axis, on_faces in along if on_faces is not None]
    runs = [
        [(part, part)] if span is None else list(span.kept(part))
        for span, part in zip(spans, region, strict=True)
    ]
    stays = [not (span and span.is_slice) for span in spans]
    for pairs in itertools.product(*runs):
        kept = np.asarray(values[within(tuple(source for source, _ in pairs), region)])
        target = tuple(itertools.compress((target for _, target in pairs), stays))
        yield name, rank, target, kept.reshape(tuple(itertools.compress(kept.shape, stays)))


def windowed(contents: Contents, grid: Grid, window: Window) -> Contents:
    if not window:
        return contents
    spans = {dimension_of(*key): span for key, span in window.items()}
    periods = {}
    for name, on_faces in window:
        dimension, (low, high) = dimension_of(name, on_faces), grid[name].extent
        periods[dimension] = high - low
        periods[contents.variables[dimension].attributes.get("bounds", "")] = high - low
    left_out = _left_out(contents, spans)
    variables = {
        name: _cut(each, [spans.get(d) for d in each.dimensions], periods.get(name, 0))
        for name, each in contents.variables.items()
        if name not in left_out
    }
    paddings = _mark_faces(variables, grid, window)
    variables[TOPOLOGY] = replace(variables[TOPOLOGY], attributes=topology(paddings))
    for name in contents.attributes[VARIABLES_ATTRIBUTE].split():
        sliced = [
            d for d in contents.variables[name].dimensions if d not in variables[name].dimensions
        ]
        _mark_slices(variables[name].attributes, grid, sliced)
        if len(paddings) < len(grid):  # SGRID has no location for it
            variables[name].attributes.pop("grid", None)
            variables[name].attributes.pop("location", None)
    attributes = _dataset_attributes(contents.attributes, grid, window, left_out)
    attributes["Conventions"] = conventions_for(grid, paddings)
    kept = [dimension for dimension in spans if dimension in variables]
    return Contents(with_listed(attributes, COORDINATES_ATTRIBUTE, kept), variables)


def _left_out(contents: Contents, spans: Mapping[str, Span]) -> set[str]:
    """The variables that keep no point, and the coordinates of layers that no record has."""
    recorded = map(contents.variables.__getitem__, contents.attributes[VARIABLES_ATTRIBUTE].split())
    used = {dimension for each in recorded for dimension in each.dimensions}
    empty = {dimension for dimension, span in spans.items() if not span.length}
    unused = {dimension for dimension, span in spans.items() if span.is_slice} - used
    bounds = {contents.variables[dimension].attributes.get("bounds", "") for dimension in unused}
    return unused | bounds | {n for n, v in contents.variables.items() if empty & {*v.dimensions}}


def _cut(variable: Variable, spans: Sequence[Span | None], period: float) -> Variable:
    """`period` is what the values gain with each turn round the first dimension."""
    sizes = {
        dimension: span.length if span else size
        for dimension, size, span in zip(variable.dimensions, variable.shape, spans, strict=True)
        if not (span and span.is_slice)
    }
    read = variable.read
    if read and any(spans):
        read = functools.partial(_read_kept, variable, spans, period)
    shape, attributes = tuple(sizes.values()), dict(variable.attributes)
    return Variable(tuple(sizes), shape, variable.dtype, attributes, read)


def _read_kept(
    whole: Variable, spans: Sequence[Span | None], period: float, region: Region
) -> NDArray[Any]:
    assert whole.read
    parts, counted = iter(region), []
    for span in spans:
        part = slice(0, 1) if span and span.is_slice else next(parts)
        counted.append(np.arange(part.start, part.stop) + (span.first if span else 0))
    indices = [each % size for each, size in zip(counted, whole.shape, strict=True)]
    values = whole.read(tuple(slice(int(each.min()), int(each.max()) + 1) for each in indices))
    values = values[np.ix_(*(each - each.min() for each in indices))]
    if period:
        values = (values.T + counted[0] // whole.shape[0] * period).T
    return values.reshape([part.stop - part.start for part in region])


def _mark_faces(variables: Mapping[str, Variable], grid: Grid, window: Window) -> dict[str, str]:
    """Note where each window's faces lie. Returns the padding of each staggered axis."""
    paddings = {}
    for name in axis_letters(grid):
        if (name, True) not in window:
            paddings[name] = "high" if grid[name].periodic else "none"
            continue
        centres, faces = window[name, False], window[name, True]
        if faces.is_slice or not (centres.length and faces.length):
            continue
        starts_on_face = faces.first == centres.first
        ends_on_face = faces.first + faces.length > centres.first + centres.length
        paddings[name] = _PADDINGS.get((starts_on_face, ends_on_face), "both")
        ends = {"low": faces.first == 0, "high": faces.first + faces.length == faces.points}
        walls = [end for end, is_reached in ends.items() if is_reached and not grid[name].periodic]
        variables[dimension_of(name, True)].attributes.update(
            {
                "c_grid_axis_shift": -0.5 if starts_on_face else 0.5,
                WALLS_ATTRIBUTE: " ".join(walls) or "none",
            }
        )
    return paddings


def _mark_slices(attributes: Attributes, grid: Grid, sliced: Sequence[str]) -> None:
    if sliced:
        absent = attributes.get(ABSENT_ATTRIBUTE, "").split()
        absent = [a for a in grid if a in (*absent, *sliced) or dimension_of(a, True) in sliced]
        attributes.update(with_listed(attributes, "coordinates", sliced))
        attributes[ABSENT_ATTRIBUTE] = " ".join(absent)


def _dataset_attributes(
    whole: Attributes, grid: Grid, window: Window, left_out: set[str]
) -> Attributes:
    attributes = whole | {AXES_ATTRIBUTE: " ".join(axis_letters(grid))}
    for key in {CELLS_ATTRIBUTE, "coordinates"} & set(whole):
        attributes[key] = " ".join(name for name in whole[key].split() if name not in left_out)
    cut = {name for (name, _), span in window.items() if span.length < span.points}
    periodic = [name for name, axis in grid.items() if axis.periodic and name not in cut]
    attributes[PERIODIC_ATTRIBUTE] = " ".join(periodic)
    north, around = window.get(("y", True)), window.get(("x", True))
    if (
        (north and north.first + north.length < north.points)
        or "x" in cut
        or (around and around.first)
    ):
        attributes.pop(FOLD_ATTRIBUTE, None)
    return attributes
