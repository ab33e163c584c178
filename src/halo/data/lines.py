"""Where data lies along one of its dimensions, in the terms of the grid."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..files.indexing import Indices

Floats = NDArray[np.float64]
TOLERANCE = 1e-3  # of the local cell
ROUND_OFF = 1e-9  # of the local cell
_WIDEST_SEAM = 1.5  # of the widest other step. Data with a wider one does not go all the way round.


class Cells(NamedTuple):
    """A line's points in rising order, with the cells around them.

    Data that goes all the way round is laid out three times, so that no seam is near the middle.
    """

    stored_at: Indices
    """The index of each in the data."""
    points: Floats
    lows: Floats
    highs: Floats


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    positions: Floats
    """In their stored order."""
    period: float | None = None
    """Positions that differ by this are the same place."""
    bounds: Floats | None = None
    """The two ends of each cell, if the file gives them."""
    rounding: float = 0.0
    """How far storing may have moved a position."""
    is_longitude: bool = False
    is_latitude: bool = False

    @functools.cached_property
    def cells(self) -> Cells:
        index = np.argsort(self.positions, kind="stable")
        points, is_round = self.positions[index], False
        if not (np.isfinite(points).all() and np.diff(points).all()):
            cause = (
                f"the data does not fit the grid: values of its {self.name} repeat or are missing"
            )
            raise InputError(cause, "Give each point a coordinate of its own.")
        if self.period and len(points) > 1:
            index, points, is_round = _once_round(index, points, self.period, self.rounding)
        if is_round:
            assert self.period
            index = np.tile(index, 3)
            points = np.concatenate([points + lap * self.period for lap in (-1, 0, 1)])
        if self.bounds is None:
            edges = self._edges_between(points)
            return Cells(index, points, edges[:-1], edges[1:])
        bounds = np.sort(self.bounds[index]) + (points - self.positions[index])[:, None]
        if self.period:  # a cell across the seam may be written [359.5, 0.5]
            is_split = (points < bounds[:, 0] - self.rounding) | (
                points > bounds[:, 1] + self.rounding
            )
            laps = np.rint((bounds - points[:, None]) / self.period) * is_split[:, None]
            bounds = np.sort(bounds - laps * self.period)
        return Cells(index, points, *bounds.T)

    def _edges_between(self, points: Floats) -> Floats:
        if len(points) == 1:
            return points.repeat(2)
        padded = np.pad(points, 1, "reflect", reflect_type="odd")
        edges = (padded[:-1] + padded[1:]) / 2
        if (
            self.is_latitude
        ):  # A row that is less than a step from a pole, as Gauss's are, reaches it.
            for end, inner, pole in ((0, 1, -90), (-1, -2, 90)):
                if abs(pole - points[end]) < 0.9 * abs(points[end] - points[inner]):
                    edges[end] = pole
        return edges

    def laps_to(self, places: Floats) -> Any:
        """What to add to each place, in whole periods, to bring it nearest to the data."""
        if not self.period:
            return 0.0
        middle = (self.cells.points[0] + self.cells.points[-1]) / 2
        return np.rint((middle - places) / self.period) * self.period

    def nearest(self, places: Floats) -> tuple[Indices, Floats]:
        """Each place's nearest of `cells`, or the lower of two, and the place's offset from it."""
        points, places = self.cells.points, places + self.laps_to(places)
        found = np.searchsorted(points[:-1] + np.diff(points) * (0.5 + ROUND_OFF), places)
        return found, places - points[found]


def _once_round(
    index: Indices, points: Floats, period: float, rounding: float
) -> tuple[Indices, Floats, bool]:
    """Each place once, starting after any hole in the data, and whether there is no hole."""
    is_new = points < points[0] + period - TOLERANCE * (points[1] - points[0]) - rounding
    index, points = index[is_new], points[is_new]
    steps = np.diff(points, append=points[0] + period)
    widest = int(np.argmax(steps))
    if len(steps) == 1 or steps[widest] <= _WIDEST_SEAM * np.delete(steps, widest).max():
        return index, points, True
    first = (widest + 1) % len(points)
    return np.roll(index, -first), np.append(points[first:], points[:first] + period), False
