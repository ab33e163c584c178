"""`fill: nearest`: gives each gap the value of the nearest point of the data that has one.

The search reads a window around the wanted points, and widens it until nothing outside could be
as near. Of equally near points, the first in the file wins. So no result depends on the window.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files.indexing import Indices
from ..files.opening import Opened
from .lines import ROUND_OFF, Floats, Line

_MOST_REMEMBERED = 2**21  # gaps


class NearestFill:
    """For one variable. `lines` has the positions along each of its dimensions that is in space."""

    def __init__(self, lines: Mapping[int, Line]) -> None:
        east = [n for n, line in lines.items() if line.is_longitude and line.period == 360]
        north = [n for n, line in lines.items() if line.is_latitude]
        self._on_sphere = bool(east and north)
        # Degrees do not compare with metres, so on a sphere each level is filled by itself.
        self._dimensions = sorted(east[:1] + north[:1] if self._on_sphere else lines)
        self._lines = [lines[n] for n in self._dimensions]
        self._north = int(self._on_sphere and north[0] > east[0])
        self._remembered: dict[bytes, tuple[float, Indices]] = {}

    def fill(self, values: NDArray[Any], source: Opened, indices: Sequence[Indices]) -> None:
        """Fills, in place, the values that were read at these indices."""
        others = [n for n in range(values.ndim) if n not in self._dimensions]
        wanted, reach = [indices[n] for n in self._dimensions], self._first_reach()
        layers = values.transpose(*others, *self._dimensions)
        for at in np.ndindex(layers.shape[: len(others)]):
            if not (gaps := np.isnan(layers[at])).any():
                continue
            chosen = {n: indices[n][i : i + 1] for n, i in zip(others, at, strict=True)}
            while True:
                window = self._window(wanted, reach)
                chosen |= dict(zip(self._dimensions, window, strict=True))
                around = source.read([chosen[n] for n in range(values.ndim)], values.dtype).ravel()
                farthest, donors = self._donors(wanted, gaps, window, ~np.isnan(around))
                is_whole = around.size == math.prod(len(line.positions) for line in self._lines)
                if farthest * (1 + 1e-6) <= reach or is_whole:
                    break
                reach = 4 * reach if math.isinf(farthest) else 1.01 * farthest
            if donors.size:
                layers[at][gaps] = around[donors]

    def _first_reach(self) -> float:
        steps = [np.ptp(line.positions) / len(line.positions) for line in self._lines]
        return 4 * float(max(steps)) or 1.0

    def _window(self, wanted: Sequence[Indices], reach: float) -> list[Indices]:
        """Along each dimension, the indices of all points within reach of a wanted one."""
        reaches = [reach] * len(wanted)
        if self._on_sphere:
            latitude = abs(self._lines[self._north].positions[wanted[self._north]]).max()
            reaches[1 - self._north] = 180
            if latitude + reach < 90:
                sine = math.sin(math.radians(reach)) / math.cos(math.radians(latitude))
                reaches[1 - self._north] = math.degrees(math.asin(min(sine, 1)))
        return list(map(_within, self._lines, wanted, reaches))

    def _donors(
        self,
        wanted: Sequence[Indices],
        gaps: NDArray[np.bool_],
        window: Sequence[Indices],
        has_value: NDArray[np.bool_],
    ) -> tuple[float, Indices]:
        """As `_search`. Most records have the same gaps, so the answers are kept."""
        digest = hashlib.sha256()
        question: list[NDArray[Any]] = [*wanted, *window, np.packbits(gaps), np.packbits(has_value)]
        for each in question:
            digest.update(f"{len(each)}:".encode() + each.tobytes())
        if (key := digest.digest()) not in self._remembered:
            if sum(len(donors) + 64 for _, donors in self._remembered.values()) > _MOST_REMEMBERED:
                self._remembered.clear()
            candidates = np.flatnonzero(has_value)
            self._remembered[key] = self._search(wanted, np.flatnonzero(gaps), window, candidates)
        return self._remembered[key]

    def _search(
        self, wanted: Sequence[Indices], gaps: Indices, window: Sequence[Indices], donors: Indices
    ) -> tuple[float, Indices]:
        """The farthest that any gap is from a value, and the nearest of the donors to each."""
        from scipy.spatial import KDTree

        if not donors.size:
            return math.inf, donors
        periods = None if self._on_sphere else [line.period or 0 for line in self._lines]
        tree = KDTree(self._places(window, donors), balanced_tree=False, boxsize=periods)
        places = self._places(wanted, gaps)
        distances, found = tree.query(places, 2)
        limit = distances[:, 0] * (1 + ROUND_OFF) + (1e-14 if self._on_sphere else 0)
        nearest, is_tied = found[:, 0], distances[:, 1] <= limit
        if is_tied.any():
            nearest[is_tied] = list(
                map(min, tree.query_ball_point(places[is_tied], limit[is_tied]))
            )
        farthest = float(limit.max())
        if self._on_sphere:  # from a chord to an arc
            farthest = 2 * math.degrees(math.asin(min(farthest / 2, 1)))
        return farthest, donors[nearest]

    def _places(self, box: Sequence[Indices], points: Indices) -> Floats:
        """The coordinates of some points of a box. On a sphere, they are unit vectors."""
        found = zip(self._lines, box, np.unravel_index(points, tuple(map(len, box))), strict=True)
        if not self._on_sphere:
            return np.stack([_wrapped(line)[along[at]] for line, along, at in found], 1)
        circles = [np.exp(1j * np.radians(line.positions))[along[at]] for line, along, at in found]
        north, east = circles[self._north], circles[1 - self._north]
        return np.stack([north.real * east.real, north.real * east.imag, north.imag], 1)


def _wrapped(line: Line) -> Floats:
    """From 0 up to the period. Once is not enough, since a tiny negative number rounds to it."""
    return line.positions % line.period % line.period if line.period else line.positions


def _within(line: Line, wanted: Indices, reach: float) -> Indices:
    """The indices of the points that are within reach of a wanted one."""
    positions = _wrapped(line)
    known = np.unique(positions[wanted])
    if line.period:
        known = np.concatenate([known - line.period, known, known + line.period])
    before, after = np.searchsorted(known, [positions - reach, positions + reach])
    return np.flatnonzero(after > before)
