"""The points of the grid that `output.at` keeps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest, under
from ..grid.axes import Axis, coordinates_at, point_count, smallest_spacing
from ..grid.grid import Grid, Place


class Span(NamedTuple):
    """The centres or the faces that an output keeps along one axis."""

    first: int
    """Across the seam of a periodic axis, the indices run on beyond its ends."""
    length: int
    points: int
    """How many the whole axis has."""
    is_slice: bool = False
    """Whether it is one layer, which has no dimension."""

    def kept(self, part: slice) -> Iterator[tuple[slice, slice]]:
        """The runs of these points of the grid that it keeps, each with its place in the output."""
        for turn in range(self.first // self.points, -(-(self.first + self.length) // self.points)):
            shift = turn * self.points - self.first
            start, stop = max(part.start + shift, 0), min(part.stop + shift, self.length)
            if start < stop:
                yield slice(start - shift, stop - shift), slice(start, stop)


Window = Mapping[tuple[str, bool], Span]
"""By the name of an axis, and by whether the points are its faces. Other axes are kept whole."""


def window_of(
    grid: Grid, at: Mapping[str, float | tuple[float, float]], places: Mapping[str, Place]
) -> Window:
    """`places` are those of the recorded variables, each of which must keep a point."""
    window: dict[tuple[str, bool], Span] = {}
    for name, selection in at.items():
        with under(name):
            if name not in grid:
                raise InputError(f"the grid has no axis '{name}'", suggest(name, grid))
            axis, number = grid[name], grid.names.index(name)
            _require_on_axis(axis, np.atleast_1d(selection))
            spans = {
                on_faces: _between(axis, on_faces, *selection)
                if isinstance(selection, tuple)
                else _nearest(axis, on_faces, selection)
                for on_faces in (False, True)
            }
            _require_points(spans, {field: place[number] for field, place in places.items()})
            window |= {(name, on_faces): span for on_faces, span in spans.items()}
    return window


def _require_on_axis(axis: Axis, ends: NDArray[np.float64]) -> None:
    (low, high), given = axis.extent, " to ".join(f"{each:.15g}" for each in ends)
    if ends[0] > ends[-1]:
        remedy = "Write [low, high]."
        if axis.periodic:
            remedy += f" To cross the seam, write [{ends[0] - (high - low):.15g}, {ends[1]:.15g}]."
        raise InputError(f"{given} does not rise", remedy)
    slack = high - low if axis.periodic else 1e-9 * smallest_spacing(axis)
    if ends[-1] < low - slack or ends[0] > high + slack:
        raise InputError(f"{given} is outside the grid", f"Keep it from {low!r} to {high!r}.")


def _require_points(spans: Mapping[bool, Span], on_faces: Mapping[str, bool | None]) -> None:
    lacking = [
        name for name, each in on_faces.items() if each is not None and not spans[each].length
    ]
    if lacking or not any(span.length for span in spans.values()):
        raise InputError(
            f"no point of {next(iter(lacking), 'the grid')} lies in this window",
            "Widen it, or give one coordinate, which takes the nearest layer.",
        )


def _candidates(axis: Axis, on_faces: bool) -> tuple[int, NDArray[np.float64]]:
    """An index and the coordinates from it on. A periodic axis has a further turn to each side."""
    points = point_count(axis, on_faces)
    indices = np.arange(-points, 2 * points) if axis.periodic else np.arange(points)
    period = axis.extent[1] - axis.extent[0]
    coordinates = coordinates_at(axis, on_faces, indices % points) + indices // points * period
    return int(indices[0]), coordinates


def _between(axis: Axis, on_faces: bool, low: float, high: float) -> Span:
    points = point_count(axis, on_faces)
    if low <= axis.extent[0] and high >= axis.extent[1]:
        return Span(0, points, points)
    first, coordinates = _candidates(axis, on_faces)
    start, stop = np.searchsorted(coordinates, low), np.searchsorted(coordinates, high, "right")
    return Span(first + int(start), min(int(stop - start), points), points)


def _nearest(axis: Axis, on_faces: bool, coordinate: float) -> Span:
    """Of two that are equally near it takes the higher, as xarray does."""
    points, (first, coordinates) = point_count(axis, on_faces), _candidates(axis, on_faces)
    distances = abs(coordinates - coordinate)
    index = first + int(np.flatnonzero(distances == distances.min())[-1])
    return Span(index % points, 1, points, is_slice=True)
