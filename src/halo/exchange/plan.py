"""The exchange plan: every strip that is sent, copied, folded or derived from a wall.

The axes are taken in the grid's order. A strip spans the ghosts of the axes before its own,
which carries the corners along with no diagonal message. A fold waits for the walls of every
other axis, because their ghosts must cross it and take its sign.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..boundary.condition import Keep
from ..boundary.placement import Placement
from ..errors import InputError
from ..grid.fold import fold_axes
from ..grid.grid import Grid
from ..grid.topology import HIGH, LOW, SIDE_NAMES, SIDES, wall_sides
from ..kernel.reach import Widths
from ..parallel.decomposition import Table
from ..parallel.storage import Storage
from .fold import plan_fold
from .transfers import Copy, Fold, Message, Parcel, Strip, Transfer, WallFill


class NarrowBlockError(InputError):
    """A wall's condition reads further inwards than the block beside it reaches."""


@dataclass(frozen=True)
class Halo:
    """The ghosts that one array needs."""

    placement: Placement
    widths: Widths
    corners: bool = True


@dataclass(frozen=True)
class Plan:
    """Phases run in turn. Within one, everything is read before anything is written."""

    phases: tuple[tuple[Transfer, ...], ...]

    @property
    def transfers(self) -> list[Transfer]:
        return [each for phase in self.phases for each in phase]

    @property
    def messages(self) -> list[Message[Any]]:
        found: list[Message[Any]] = []
        for each in self.transfers:
            if isinstance(each, Message):
                found.append(each)
            if isinstance(each, Fold):
                found += each.messages
        return found

    @property
    def written(self) -> set[str]:
        """The names of the arrays that it changes."""
        names = set[str]()
        for each in self.transfers:
            if isinstance(each, Message):
                names.update(parcel.strip.array for parcel in each.parcels)
            elif isinstance(each, Fold):
                names.update(folded.strip.array for folded in each.strips)
            else:
                names.add(each.strip.array)
        return names


def plan_exchange(storage: Storage, halos: Mapping[str, Halo]) -> Plan:
    """The plan that gives each named array its halo."""
    fold, phases = fold_axes(storage.grid), list[list[Transfer]]()
    for axis in range(len(storage.grid)):
        phases += _AlongAxis(storage, halos, axis).phases()
        if fold and axis == _last_with_walls(storage.grid) != fold.y:
            phases += _AlongAxis(storage, halos, fold.y, after=axis).late_fold()
    return Plan(tuple(tuple(phase) for phase in phases if phase))


def _last_with_walls(grid: Grid) -> int:
    return max(axis for axis, line in enumerate(grid.axes) if wall_sides(line))


def plan_wall_faces(storage: Storage, placements: Mapping[str, Placement]) -> Plan:
    """Only give their values to the Dirichlet wall faces, and to the eastern half of the fold."""
    axes = _without_ghosts(storage, placements)
    phases: list[tuple[Transfer, ...]] = [tuple(each.wall_faces()) for each in axes]
    phases += [tuple(each.fold(ghosts=False)) for each in axes]
    return Plan(tuple(phase for phase in phases if phase))


def plan_slack(storage: Storage, placements: Mapping[str, Placement]) -> Plan:
    """Only fill the layers between each block's last point and the end of its capacity."""
    phases = (tuple(each.unowned()) for each in _without_ghosts(storage, placements))
    return Plan(tuple(phase for phase in phases if phase))


def plan_across_storage(storage: Storage, halos: Mapping[str, Halo]) -> Plan:
    """Only the messages and the wraps, with strips that span all that a block stores.

    So the ghosts that a neighbour has beyond a wall come along too.
    """
    phases = []
    for axis in range(len(storage.grid)):
        phases.append(tuple(_AcrossStorage(storage, halos, axis).from_neighbours()))
    return Plan(tuple(phase for phase in phases if phase))


def _without_ghosts(storage: Storage, placements: Mapping[str, Placement]) -> list[_AlongAxis]:
    no_ghosts = ((0, 0),) * len(storage.grid)
    halos = {name: Halo(placement, no_ghosts) for name, placement in placements.items()}
    return [_AlongAxis(storage, halos, axis) for axis in range(len(storage.grid))]


class _AlongAxis:
    """The transfers along one axis. They span the ghosts of the other axes up to `after`."""

    def __init__(
        self, storage: Storage, halos: Mapping[str, Halo], axis: int, after: int | None = None
    ) -> None:
        self.storage, self.axis = storage, axis
        self.halos = {name: halo for name, halo in halos.items() if axis in halo.placement.axes}
        self.after = axis - 1 if after is None else after
        self.folds = storage.grid.axes[axis].fold
        self.walls = wall_sides(storage.grid.axes[axis])
        self.sizes = storage.decomposition.sizes[axis]
        self.first = storage.start[axis]

    def phases(self) -> Iterator[list[Transfer]]:
        # The order matters in a block as narrow as its halo: it sends its wall face,
        # and its walls mirror points that it has only just received.
        yield list(self.wall_faces())
        yield self.from_neighbours()
        waits = self.folds and self.axis < _last_with_walls(self.storage.grid)
        if not waits:
            yield list(self.fold(ghosts=True))
        elif any(halo.widths[self.axis][LOW] >= self.sizes.sum() for halo in self.halos.values()):
            yield list(self.fold(ghosts=False))  # the south wall mirrors the fold's own row
        fills = [fill for side in self.walls for fill in self._wall_ghosts(side)]
        yield [fill for fill in fills if fill.mirror_at >= self.first]
        yield [fill for fill in fills if fill.mirror_at < self.first]
        if not waits:
            yield list(self._slack())

    def from_neighbours(self) -> list[Transfer]:
        """The messages, or the wraps of a periodic axis that is not split."""
        if len(self.sizes) > 1:
            return [message for side in SIDES if (message := self._message(side))]
        return [] if self.walls else list(self._wraps())

    def late_fold(self) -> Iterator[list[Transfer]]:
        """What `phases` leaves out if the fold must wait for the walls of a later axis."""
        yield list(self.fold(ghosts=True))
        yield list(self._slack())

    def _strip(self, name: str, layers: int, corners: bool = False) -> Strip:
        halo, storage = self.halos[name], self.storage
        corners = corners or halo.corners
        start, shape = list(storage.start), list(storage.capacity)
        for other, widths in enumerate(halo.widths):
            if other in halo.placement.absent:
                start[other], shape[other] = 0, 1
                continue
            low, high = widths if other <= self.after and corners else (0, 0)
            # Without room in the capacity, the high wall's face is stored in the first ghost.
            in_ghost = halo.placement.pins_wall_face(other, HIGH) and not storage.wall_face[other]
            start[other] -= low
            shape[other] += low + max(high, in_ghost)
        shape[self.axis] = layers
        return Strip(name, self.axis, tuple(start), tuple(shape))

    def _edge(self, name: str, side: int) -> int:
        on_faces = self.halos[name].placement.location[self.axis]
        return self.first if side == LOW else self.first + int(self.sizes[-1]) - 1 + on_faces

    def wall_faces(self) -> Iterator[WallFill]:
        for name, halo in self.halos.items():
            for side in SIDES:
                if halo.placement.pins_wall_face(self.axis, side):
                    # Across the earlier axes' ghosts, where this face is no corner.
                    strip, edge = self._strip(name, 1, corners=True), self._edge(name, side)
                    yield WallFill(strip, side, halo.placement, edge, ghosts=False)

    def _message(self, side: int) -> Message[Parcel] | None:
        parcels = []
        first, end = np.full_like(self.sizes, self.first), self.first + self.sizes
        for name, halo in self.halos.items():
            if width := halo.widths[self.axis][side]:
                read_at, write_at = (end - width, first - width) if side == LOW else (first, end)
                parcels.append(Parcel(self._strip(name, width), read_at, write_at))
        if not parcels:
            return None
        sources = self.storage.decomposition.neighbours(self.axis, -1 if side == LOW else 1)
        return Message(self.axis, side, tuple(parcels), sources)

    def fold(self, ghosts: bool) -> Iterator[Fold]:
        """The points on the fold, if this axis has one, and perhaps the ghosts beyond it."""
        fold, strips = fold_axes(self.storage.grid), []
        if not fold or fold.y != self.axis:
            return
        for name, halo in self.halos.items():
            (low, high), on_faces = halo.widths[self.axis], halo.placement.location[self.axis]
            layers = high + int(self.storage.wall_face[self.axis]) if ghosts else int(on_faces)
            inside = int(self.sizes[-1]) + int(on_faces) + (low if len(self.sizes) > 1 else 0)
            if layers > inside:
                raise NarrowBlockError(
                    f"the fold mirrors {layers} rows of {name}, "
                    f"and the blocks beside it hold only {inside}",
                    "Use fewer blocks along y, or more cells.",
                )
            if layers:
                strips.append(self._strip(name, layers, corners=True))
        if strips:
            placements = {name: halo.placement for name, halo in self.halos.items()}
            yield plan_fold(self.storage, fold, strips, placements)

    def _wraps(self) -> Iterator[Copy]:
        cells = int(self.sizes[0])
        for name, halo in self.halos.items():
            low, high = halo.widths[self.axis]
            for ghosts in (np.arange(-low, 0), np.arange(cells, cells + high)):
                if ghosts.size:
                    strip = self._strip(name, ghosts.size)
                    yield Copy(
                        strip, self.first + int(ghosts[0]), self.first + ghosts[None] % cells
                    )

    def _wall_ghosts(self, side: int) -> Iterator[WallFill]:
        for name, halo in self.halos.items():
            widths, on_faces = halo.widths[self.axis], halo.placement.location[self.axis]
            layers = widths[side]
            if side == HIGH:
                # Stencils reach on from the capacity's end, and ghosts count from the last point.
                layers += int(self.storage.wall_face[self.axis]) - int(on_faces)
            rule = halo.placement.rules[self.axis][side]
            # Kept ghosts need restoring only where the strips of an earlier axis run over them.
            kept = isinstance(rule, Keep)
            if layers <= 0 or rule is None or (kept and (side == LOW or self.axis == 0)):
                continue
            block = 0 if side == LOW else -1
            alone = len(self.sizes) == 1
            holds_wall_face = on_faces and (alone or side == HIGH)
            own = int(self.sizes[block]) + int(holds_wall_face)
            if layers > own + widths[1 - side] - int(on_faces) and not kept:
                axis = self.storage.grid.names[self.axis]
                raise NarrowBlockError(
                    f"the {layers} ghost layers of {name} on the {SIDE_NAMES[side]} side of {axis} "
                    f"mirror points beyond a block of size {self.sizes[block]}",
                    f"Use fewer blocks along {axis}, or a halo on both of its sides.",
                )
            strip, edge = self._strip(name, layers), self._edge(name, side)
            inside = own if alone else own + widths[1 - side]
            if self.folds and holds_wall_face:
                inside -= 1  # the fold's row may not be ready yet
            yield WallFill(strip, side, halo.placement, edge, ghosts=True, points_inside=inside)

    def _slack(self) -> Iterator[Copy]:
        for name, halo in self.halos.items():
            width = halo.widths[self.axis][HIGH]
            filled = self.sizes + width
            filled[-1] += self.storage.wall_face[self.axis]
            yield from self._repeat_last(name, filled, self.storage.capacity[self.axis] + width)

    def unowned(self) -> Iterator[Copy]:
        for name, halo in self.halos.items():
            owned = self.storage.points(self.axis, halo.placement.location[self.axis])
            yield from self._repeat_last(name, owned, self.storage.capacity[self.axis])

    def _repeat_last(self, name: str, filled: Table, end: int) -> Iterator[Copy]:
        """Repeat each block's last `filled` layer up to `end`, as 1/0 would spoil a gradient."""
        slack = np.arange(filled.min(), end)
        if slack.size:
            layers = self.first + np.minimum(slack, filled[:, None] - 1)
            yield Copy(self._strip(name, slack.size), self.first + int(slack[0]), layers)


class _AcrossStorage(_AlongAxis):
    def _strip(self, name: str, layers: int, corners: bool = False) -> Strip:
        shape = list(self.storage.shape_along(self.halos[name].placement.axes))
        shape[self.axis] = layers
        return Strip(name, self.axis, (0,) * len(shape), tuple(shape))
