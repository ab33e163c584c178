"""The weights that carry data from its own points to those of the grid."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..files.indexing import Indices
from ..grid.axes import coordinates_at, every_face, point_count
from ..grid.grid import Grid
from ..syntax.pointwise import names_in
from .lines import ROUND_OFF, TOLERANCE, Floats, Line


@dataclass(frozen=True, eq=False)
class Weights:
    """A sparse matrix from the data's points to the grid's, along one axis or two.

    A row is summed in its stored order, so a value has the same bits in any part of the matrix.
    """

    axes: tuple[int, ...]
    matrix: Any
    grid_shape: tuple[int, ...]
    data_shape: tuple[int, ...]

    def part(self, along: Sequence[Indices]) -> tuple[Weights, list[Indices]]:
        """The weights for these indices along `axes`, and the data's indices that they apply to."""
        rows = self.matrix[np.ravel_multi_index(np.ix_(*along), self.grid_shape).ravel()]
        needed, places = [], []
        for indices in np.unravel_index(rows.indices, self.data_shape):
            is_needed = np.bincount(indices) > 0
            needed.append(np.flatnonzero(is_needed))
            places.append(np.cumsum(is_needed)[indices] - 1)
        shape = tuple(map(len, needed))
        stored = (rows.data, np.ravel_multi_index(places, shape), rows.indptr)
        matrix = type(rows)(stored, (rows.shape[0], math.prod(shape)))
        grid_shape = tuple(map(len, along))
        return replace(self, matrix=matrix, grid_shape=grid_shape, data_shape=shape), needed

    def apply(self, values: NDArray[Any], dimensions: Sequence[int]) -> Floats:
        """`dimensions` says where the values have the `axes`."""
        front = range(len(dimensions))
        values = np.moveaxis(values, dimensions, front)
        result = self.matrix @ values.reshape(self.matrix.shape[1], -1)
        result = result.reshape(*self.grid_shape, *values.shape[len(front) :])
        return np.moveaxis(result, front, dimensions)


def regridded(
    values: Floats, steps: Sequence[tuple[Weights, Sequence[int]]], *, skip_gaps: bool
) -> Floats:
    """Applies each of the weights in turn. A gap spreads, unless it is left out of the mean."""

    def applied(values: NDArray[Any]) -> Floats:
        for weights, dimensions in steps:
            values = weights.apply(values, dimensions)
        return values

    result = applied(values)
    if skip_gaps and (has_gaps := np.isnan(result)).any():
        gaps = np.isnan(values)
        with np.errstate(invalid="ignore"):
            means = applied(np.where(gaps, 0, values)) / applied(1.0 - gaps)
        result = np.where(has_gaps, means, result)
    return result


def regrid_axis(
    grid: Grid, axis: int, on_faces: bool, line: Line, method: str
) -> tuple[Indices, Weights | None]:
    """The data's nearest index to each point of an axis, and the weights if that is not enough."""
    count = point_count(grid.axes[axis], on_faces)
    places = coordinates_at(grid.axes[axis], on_faces, np.arange(count))

    def describe(point: int) -> str:
        return f"{grid.names[axis]} = {places[point]:.9g}"

    if method == "mean":
        entries = _mean_entries(grid, axis, on_faces, line)
    else:
        columns, shares = interpolation(line, places, method, describe)
        entries = np.arange(count).repeat(2), columns.ravel(), shares.ravel()
    nearest = line.cells.stored_at[line.nearest(places)[0]]
    if method == "nearest":
        return nearest, None
    return nearest, weights_of((axis,), entries, (count,), (len(line.positions),))


def weights_of(
    axes: tuple[int, ...],
    entries: tuple[Indices, Indices, Floats],
    grid_shape: tuple[int, ...],
    data_shape: tuple[int, ...],
) -> Weights:
    """From the row, the column and the value of each entry."""
    from scipy.sparse import csr_array

    rows, columns, values = entries
    matrix = csr_array((values, (rows, columns)), (math.prod(grid_shape), math.prod(data_shape)))
    matrix.eliminate_zeros()  # or a gap would spread to where it has no weight
    return Weights(axes, matrix, grid_shape, data_shape)


def interpolation(
    line: Line, places: Floats, method: str, describe: Callable[[int], str]
) -> tuple[Indices, Floats]:
    """For each place, two of the data's indices and their weights. `describe` names a place."""
    cells = line.cells
    nearest, offset = line.nearest(places)
    at = cells.points[nearest] + offset
    slack = TOLERANCE * (cells.highs - cells.lows)[nearest] + line.rounding
    is_in_a_cell = (cells.lows[0] - slack <= at) & (at <= cells.highs[-1] + slack)
    if not is_in_a_cell.all():
        raise _not_covered(line, describe(int(np.argmin(is_in_a_cell))), method)
    other, share = nearest, np.zeros(len(places))
    if method == "linear":
        other = np.clip(nearest + np.sign(offset).astype(int), 0, len(cells.points) - 1)
        if (is_beyond := (other == nearest) & (abs(offset) > slack)).any():
            error = _not_covered(line, describe(int(np.argmax(is_beyond))), method)
            error.remedy += " `regrid: nearest` reaches to the edges of the data's last cells."
            raise error
        np.divide(
            offset, cells.points[other] - cells.points[nearest], share, where=other != nearest
        )
        share[share < ROUND_OFF] = 0
    return cells.stored_at[np.stack([nearest, other], 1)], np.stack([1 - share, share], 1)


def _mean_entries(
    grid: Grid, axis: int, on_faces: bool, line: Line
) -> tuple[Indices, Indices, Floats]:
    """The share that each of the data's cells has in each of the grid's."""
    _require_known_areas(grid)
    name, cells, edges = grid.names[axis], line.cells, every_face(grid.axes[axis])
    if on_faces:  # Their cells reach from centre to centre, and there is half of one at each end.
        edges = np.concatenate([edges[:1], (edges[:-1] + edges[1:]) / 2, edges[-1:]])
    laps = line.laps_to((edges[:-1] + edges[1:]) / 2)
    lows, highs = edges[:-1] + laps, edges[1:] + laps

    first = np.searchsorted(cells.highs, lows, "right")
    counts = np.maximum(np.searchsorted(cells.lows, highs) - first, 0)
    rows = np.arange(len(lows)).repeat(counts)
    found = np.arange(len(rows)) + (first + counts - np.cumsum(counts))[rows]
    low, high = (
        np.maximum(lows[rows], cells.lows[found]),
        np.minimum(highs[rows], cells.highs[found]),
    )

    finest = np.minimum(highs - lows, np.median(cells.highs - cells.lows))
    covered = np.bincount(rows, high - low, len(lows))
    is_covered = (covered > 0) & (highs - lows - covered <= TOLERANCE * finest + line.rounding)
    if not is_covered.all():
        cell = int(np.argmin(is_covered))
        place = f"the cell from {name} = {edges[cell]:.9g} to {edges[cell + 1]:.9g}"
        raise _not_covered(line, place, "mean")

    sizes = high - low
    if grid.geometry.sphere and name == "y":  # half of sin(high) - sin(low), without cancelling
        sizes = np.cos(np.radians(low + high) / 2) * np.sin(np.radians(sizes) / 2)
    sizes[high - low < ROUND_OFF * finest[rows]] = 0
    rows %= point_count(grid.axes[axis], on_faces)  # joins the two half cells of a periodic axis
    return rows, cells.stored_at[found], sizes / np.bincount(rows, sizes)[rows]


def _require_known_areas(grid: Grid) -> None:
    for name, text in grid.geometry.scale.items():
        if set(names_in(text)) - {"pi"}:
            raise InputError(
                f"`regrid: mean` needs a box or a sphere, and the scale of {name} varies",
                "Use `regrid: linear` or `regrid: nearest`.",
            )


def _not_covered(line: Line, place: str, method: str) -> InputError:
    cells = line.cells
    if method == "linear":
        reach = f"its {line.name} runs from {cells.points[0]:.9g} to {cells.points[-1]:.9g}"
    else:
        reach = f"its cells run from {line.name} = {cells.lows[0]:.9g} to {cells.highs[-1]:.9g}"
    return InputError(
        f"the data does not cover {place}: {reach}",
        "Nothing is extrapolated, so keep the grid within the data.",
    )
