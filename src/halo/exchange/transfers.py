"""The steps that an exchange plan is made of, as plain data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..boundary.condition import Rule
from ..boundary.placement import Placement
from ..grid.metrics import steps_to_mirror
from ..grid.topology import HIGH
from ..parallel.decomposition import Table


@dataclass(frozen=True)
class Strip:
    """Some layers of one array along `axis`, across the given range of each other axis."""

    array: str
    axis: int
    start: tuple[int, ...]  # its entry for `axis` is unused: each transfer has its own
    shape: tuple[int, ...]

    @property
    def layers(self) -> int:
        return self.shape[self.axis]


@dataclass(frozen=True, eq=False)
class Parcel:
    """One array's part of a message. The tables give its first layer, by block along the axis."""

    strip: Strip
    read_at: Table
    write_at: Table


@dataclass(frozen=True, eq=False)
class FoldParcel:
    """One array's part of a message across the fold. Its strip gives only the array and a shape."""

    strip: Strip
    columns: Table
    """The stored columns that are sent, by block along x."""


P = TypeVar("P", Parcel, FoldParcel)


@dataclass(frozen=True, eq=False)
class Message(Generic[P]):
    """Fills the ghosts on one side of an axis. `sources[rank]` sends to `rank`; -1 is a wall."""

    axis: int
    side: int
    parcels: tuple[P, ...]
    sources: Table

    @property
    def elements(self) -> int:
        return sum(math.prod(parcel.strip.shape) for parcel in self.parcels)


@dataclass(frozen=True, eq=False)
class Copy:
    """Fills a strip from layers of the same block: `layers[block]` lists them."""

    strip: Strip
    write_at: int
    layers: Table


@dataclass(frozen=True)
class WallFill:
    """Applies a rule on the blocks that touch one wall: to its face, or to the ghosts beyond."""

    strip: Strip
    side: int
    placement: Placement
    edge: int
    """The index of the last point inside: the wall's face, or the centre beside the wall."""
    ghosts: bool
    points_inside: int = 1
    """How many points, from the edge inwards, the block holds."""

    @property
    def rule(self) -> Rule | None:
        return self.placement.rules[self.strip.axis][self.side]

    @property
    def on_faces(self) -> bool:
        return self.placement.location[self.strip.axis]

    @property
    def write_at(self) -> int:
        if not self.ghosts:
            return self.edge
        return self.edge + 1 if self.side == HIGH else self.edge - self.strip.layers

    @property
    def layer_numbers(self) -> list[int]:
        """For each layer of the strip, how far beyond the edge it lies. The wall's face is 0."""
        return [abs(self.write_at + n - self.edge) for n in range(self.strip.layers)]

    @property
    def mirror_at(self) -> int:
        """The lowest index that the ghosts mirror."""
        if self.side == HIGH:
            return self.edge + self.strip.layers - steps_to_mirror(self.strip.layers, self.on_faces)
        return self.edge - 1 + steps_to_mirror(1, self.on_faces)


@dataclass(frozen=True, eq=False)
class FoldedStrip:
    """Rows on and beyond the fold, which mirror the rows from `read_at` on in other columns."""

    strip: Strip
    read_at: int
    write_at: int
    sign: int
    order: Table
    """By block along x, each column's place among those stored and then received."""
    eastern: NDArray[np.bool_] | None
    """If the first row lies on the fold, the columns in which it is a copy, by block along x."""


@dataclass(frozen=True, eq=False)
class Fold:
    """Fills strips on the blocks that touch the fold."""

    across: int
    """The axis x."""
    strips: tuple[FoldedStrip, ...]
    messages: tuple[Message[FoldParcel], ...]


Transfer = Message[Parcel] | Copy | WallFill | Fold
"""One step of a plan, which fills some strips."""
