"""The ghosts that a stage needs, derived from what its operations read."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from ..boundary.neumann import MIRROR
from ..boundary.placement import Placement, has_derived_points
from ..exchange.plan import Halo
from ..grid.grid import Grid
from ..grid.topology import HIGH, LOW, wall_sides
from ..kernel.graph import Node
from ..kernel.reach import Reach
from ..language.quantities import Role
from ..parallel.decomposition import Decomposition
from ..program.program import Program
from ..program.stage import Stage


def halos_for(program: Program, stage: Stage, filled: Collection[str] = ()) -> dict[str, Halo]:
    """The halo of each array that the stage must exchange. Those already `filled` need none."""
    halos = {}
    for name, reach in stage.reads.items():
        if name in filled:
            continue
        placement = program.placements[name]
        has_conditions = program.arrays[name].role is not Role.TENDENCY
        needs_wall_faces = has_conditions and has_derived_points(program.grid, placement)
        if needs_wall_faces or not reach.is_pointwise:
            walled = _with_every_wall(program.grid, placement)
            halos[name] = Halo(walled, reach.widths, reach.corners)
    return halos


class ValidGhosts:
    """Follows some stages, and knows which ghosts and wall faces they have left up to date."""

    def __init__(self) -> None:
        self._filled: dict[str, tuple[Reach, Node]] = {}

    def suffice_for(self, stage: Stage) -> set[str]:
        """The arrays that the stage can read as they are."""
        names = set()
        for name in stage.reads.keys() & self._filled.keys():
            reach, time = self._filled[name]
            if time is stage.wall_time(name) and stage.reads[name].offsets <= reach.offsets:
                names.add(name)
        return names

    def follow(self, stage: Stage) -> None:
        for name in stage.reads.keys() - self.suffice_for(stage):
            self._filled[name] = stage.reads[name], stage.wall_time(name)
        self.forget(stage.assigned)

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._filled.pop(name, None)


def touched_by(program: Program, stages: Iterable[Stage]) -> set[str]:
    """The arrays that these stages assign or exchange, once the steady ones have their ghosts."""
    touched: set[str] = set()
    for stage in stages:
        touched.update(stage.assigned, halos_for(program, stage, program.steady))
    return touched


def steady_stage(program: Program) -> Stage:
    """A stage that only gives the steady fields all the ghosts that any later stage reads."""
    reads: dict[str, Reach] = {}
    for name in program.steady:
        for stage in program.running_stages:
            if name in stage.reads:
                reads[name] = reads.get(name, stage.reads[name]) | stage.reads[name]
    return Stage(program.equations.now, (), reads)


def fitted(halo: Halo, split: Decomposition) -> Halo:
    """In a block as narrow as its halo, a wall mirrors the first ghost on the far side."""
    widths = []
    for line, sizes, (low, high) in zip(split.grid.axes, split.sizes, halo.widths, strict=True):
        if wall_sides(line) and max(low, high) >= sizes.min():
            low, high = max(low, 1), max(high, 1)
        widths.append((low, high))
    return replace(halo, widths=tuple(widths))


def _with_every_wall(grid: Grid, placement: Placement) -> Placement:
    """The placement with a harmless rule on each wall that has none."""
    rules = [list(pair) for pair in placement.rules]
    for axis in placement.axes:
        for side in wall_sides(grid.axes[axis]):
            rules[axis][side] = rules[axis][side] or MIRROR
    return replace(placement, rules=tuple((pair[LOW], pair[HIGH]) for pair in rules))
