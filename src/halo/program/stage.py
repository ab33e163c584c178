"""A stage is one exchange, then one kernel. Its halos are inferred from what the kernel reads."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..boundary.neumann import Neumann
from ..boundary.placement import Placement
from ..exchange.plan import Halo, Plan, plan_exchange
from ..grid.axes import Grid
from ..grid.topology import HIGH, LOW, SIDES
from ..kernel.graph import Kernel, Node
from ..kernel.reach import reaches, read_reaches
from ..parallel.storage import Storage, Widths
from .stepping import is_slope


@dataclass(frozen=True)
class Stage:
    time: Node
    halos: dict[str, Halo]
    outputs: dict[str, Node]
    wall_face: tuple[bool, ...]
    """For each axis, whether some output has a value to compute on the high wall."""

    def plan(self, storage: Storage) -> Plan:
        return plan_exchange(storage, {n: _fitted(h, storage) for n, h in self.halos.items()})

    def kernel(self, storage: Storage) -> Kernel:
        size = tuple(n + face for n, face in zip(storage.most_cells, self.wall_face, strict=True))
        return Kernel(tuple(self.outputs.items()), storage.shape, storage.start, size)


def make_stage(
    grid: Grid, placements: Mapping[str, Placement], time: Node, outputs: Mapping[str, Node]
) -> Stage:
    wall_face = tuple(
        any(computed_range(grid, placements[name], axis)[1] == line.cells for name in outputs)
        for axis, line in enumerate(grid.axes)
    )
    return Stage(time, halos_for(grid, placements, outputs), dict(outputs), wall_face)


def halos_for(
    grid: Grid, placements: Mapping[str, Placement], outputs: Mapping[str, Node]
) -> dict[str, Halo]:
    halos = {}
    for name, reach in read_reaches(outputs.values(), len(grid)).items():
        placement = placements.get(name)
        if placement and (any(map(any, reach.offsets)) or _needs_wall_faces(name, placement)):
            halos[name] = Halo(_with_every_wall(grid, placement), reach.widths, reach.corners)
    return halos


def _needs_wall_faces(array: str, placement: Placement) -> bool:
    return placement.pins_any_wall_face and not is_slope(array)


def widest(halos: Iterable[Halo], ndim: int) -> Widths:
    every = [((0, 0),) * ndim, *(halo.widths for halo in halos)]
    return tuple(
        (max(w[axis][LOW] for w in every), max(w[axis][HIGH] for w in every))
        for axis in range(ndim)
    )


def room_for(roots: Iterable[Node], least: Widths) -> Widths:
    """The layers that stencils read, of coordinates, inputs and noise as well as of fields."""
    every = [least, *(reach.widths for reach in reaches(roots, len(least)).values())]
    return tuple((int(low), int(high)) for low, high in np.max(every, axis=0))


def computed_range(grid: Grid, target: Placement, axis: int) -> tuple[int, int]:
    """The first and last index that count. What is computed for a Dirichlet face is discarded."""
    on_wall = target.location[axis] and not grid.axes[axis].periodic
    low, high = (target.pins_wall_face(axis, side) for side in SIDES)
    return int(low), grid.axes[axis].cells - 1 + on_wall - high


def _with_every_wall(grid: Grid, placement: Placement) -> Placement:
    """Where no result depends on the ghosts, mirror the field: they must still be harmless."""
    walls = tuple(
        rules if line.periodic else (rules[LOW] or Neumann(), rules[HIGH] or Neumann())
        for line, rules in zip(grid.axes, placement.rules, strict=True)
    )
    return replace(placement, rules=walls)


def _fitted(halo: Halo, storage: Storage) -> Halo:
    """In a block as narrow as its halo, a wall mirrors the first ghost on the far side."""
    widths = tuple(
        (max(low, 1), max(high, 1))
        if not line.periodic and max(low, high) >= sizes.min()
        else (low, high)
        for line, sizes, (low, high) in zip(
            storage.grid.axes, storage.decomposition.sizes, halo.widths, strict=True
        )
    )
    return replace(halo, widths=widths)
