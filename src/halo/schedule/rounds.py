"""Arranges steps for a split: as messages, and as sweeps that do all the work between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..exchange.plan import Copy, Halo, Message, Operation, Plan, Strip, WallFill, plan_exchange
from ..grid.topology import LOW
from ..kernel.graph import Kernel, Node, constant, reads, substitute
from ..kernel.sweep import Pass, Sweep
from ..language import names
from ..language.wall_values import lower_wall
from ..parallel.storage import Storage
from ..program.program import Program
from ..program.stage import Stage
from .depth import Depth, Layers, depth_of, too_narrow
from .fills import wall_as_fill, wrap_as_fill
from .loop_invariants import hoisted

Ranges = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Work:
    sweep: Sweep
    boxes: tuple[Ranges, ...]
    """For each axis, the sweep's ranges by block along that axis, repeat and pass."""
    before: dict[str, Node]
    """What the sweep reads that is to be computed before it."""


@dataclass(frozen=True)
class Round:
    """Up to `steps` steps. Its plans hold no walls: those are passes of the sweeps."""

    steps: int
    parts: tuple[Plan | Work, ...]
    opening: Plan
    """Deepens the halos of the constant fields, before the first round."""

    @property
    def works(self) -> list[Work]:
        return [part for part in self.parts if isinstance(part, Work)]

    @property
    def messages(self) -> list[Message]:
        return [each for part in self.parts if isinstance(part, Plan) for each in part.messages]


class _Placed(NamedTuple):
    one: Pass
    boxes: list[Ranges]
    before: dict[str, Node]


def plan_round(program: Program, storage: Storage, steps: int) -> Round:
    planner = _Planner(program, storage, steps)
    groups = [program.step] if steps > 1 else [[stage] for stage in program.step]
    items = [item for stages in groups if stages for item in planner.on_one_exchange(stages)]
    parts: list[Plan | Work] = []
    waiting: list[_Placed] = []
    for item in (*items, Plan(())):
        interrupts = isinstance(item, Plan) or planner.evolving & set(reads(item.before.values()))
        if interrupts and waiting:
            parts, waiting = [*parts, planner.work(waiting)], []
        if isinstance(item, _Placed):
            waiting.append(item)
        elif item.phases:
            parts.append(item)
    return Round(steps, tuple(parts), planner.opening())


class _Planner:
    def __init__(self, program: Program, storage: Storage, repeats: int) -> None:
        self._program, self._storage, self._repeats = program, storage, repeats
        self._split = storage.decomposition
        self.evolving = {name for stage in program.step for name in (*stage.outputs, *stage.halos)}

    def opening(self) -> Plan:
        if self._repeats == 1:
            return Plan(())
        depth, halos = self._depth(self._program.step), {}
        for name in sorted(depth.ghosts.keys() - self.evolving):
            usual = self._program.constants.halos.get(name) or self._without_walls(
                name, depth, True
            )
            widths = np.maximum(usual.widths, depth.ghosts[name]).tolist()
            halos[name] = Halo(usual.placement, tuple(map(tuple, widths)))
        return plan_exchange(self._storage, halos)

    def on_one_exchange(self, stages: Sequence[Stage]) -> Iterator[Plan | _Placed]:
        depth = self._depth(stages)
        narrow = too_narrow(depth, self._split) is not None
        if not narrow and (plan := self._messages(stages, depth)).phases:
            yield plan
        for n, stage in enumerate(stages):
            margins = [own[n] for own in depth.margins]
            for phase in stage.plan(self._storage).phases:
                # A narrow block sends its wall's face, so there the plan's order must stand.
                if narrow and isinstance(phase[0], Message):
                    yield Plan((phase,))
                for operation in phase:
                    if isinstance(operation, WallFill) or (
                        self._wraps(operation) and not self._is_deep(operation, depth)
                    ):
                        assert not isinstance(operation, Message)
                        reach = margins[0] + stage.halos[operation.strip.array].widths
                        strip = self._widened(operation.strip, reach, () if narrow else depth.axes)
                        yield self._fill(replace(operation, strip=strip), stage.time)
            yield self._kernel(stage, margins)

    def work(self, placed: Sequence[_Placed]) -> Work:
        axes = range(len(self._split.counts))
        clipped = tuple(
            frozenset(a for a in axes if (boxes[a] != boxes[a][0, 0]).any())
            for _, boxes, _ in placed
        )
        before = {name: node for each in placed for name, node in each.before.items()}
        read = reads(root for each in placed for root in each.one.roots)
        timed = {n for n, node in (read | before).items() if names.STEP in reads([node])}
        sweep = Sweep(tuple(each.one for each in placed), clipped, self._repeats, frozenset(timed))
        boxes = (np.stack([each.boxes[axis] for each in placed], axis=2) for axis in axes)
        return Work(sweep, tuple(each.astype(np.int32) for each in boxes), before)

    def _depth(self, stages: Sequence[Stage]) -> Depth:
        return depth_of(stages, self._repeats, self._split, self._program.placements)

    def _messages(self, stages: Sequence[Stage], depth: Depth) -> Plan:
        corners = {n for stage in stages for n, halo in stage.halos.items() if halo.corners}
        halos = {
            name: self._without_walls(name, depth, self._repeats > 1 or name in corners)
            for name in self._program.placements
            if name in depth.ghosts and name in self.evolving
        }
        phases = plan_exchange(self._storage, halos).phases
        return Plan(tuple(p for p in phases if isinstance(p[0], Message) or self._wraps(p[0])))

    def _without_walls(self, name: str, depth: Depth, corners: bool) -> Halo:
        placement = self._program.placements[name]
        walls = ((None, None),) * len(placement.rules)
        return Halo(replace(placement, rules=walls), depth.widths(name), corners)

    def _wraps(self, operation: Operation) -> bool:
        """The plan's other copies keep slack harmless, and a sweep never changes slack."""
        return isinstance(operation, Copy) and self._split.counts[operation.strip.axis] == 1

    @staticmethod
    def _is_deep(operation: Operation, depth: Depth) -> bool:
        return isinstance(operation, Copy) and operation.strip.axis in depth.axes

    def _widened(self, strip: Strip, reach: Layers, axes: Sequence[int] | frozenset[int]) -> Strip:
        """Across the ghosts that have already arrived."""
        start, shape = list(strip.start), list(strip.shape)
        for axis in set(axes) - {strip.axis}:
            start[axis] = self._storage.start[axis] - int(reach[axis][LOW])
            shape[axis] = self._storage.capacity[axis] + int(reach[axis].sum())
        return replace(strip, start=tuple(start), shape=tuple(shape))

    def _fill(self, operation: Copy | WallFill, time: Node) -> _Placed:
        before: dict[str, Node] = {}
        if isinstance(operation, Copy):
            fill = wrap_as_fill(self._storage, operation)
        else:
            wall = operation.placement, operation.strip.axis, operation.side
            values = {"value": constant(0)} | lower_wall(self._program.scope, *wall)
            timed = [substitute(node, {names.TIME: time}) for node in values.values()]
            nodes, before = hoisted(timed, self.evolving)
            fill = wall_as_fill(self._storage, operation, dict(zip(values, nodes, strict=True)))
        boxes = [
            np.tile([start, start + size], (count, self._repeats, 1))
            for start, size, count in zip(fill.start, fill.size, self._split.counts, strict=True)
        ]
        if isinstance(operation, WallFill):
            away_from_wall = slice(1, None) if operation.side == LOW else slice(-1)
            boxes[fill.axis][away_from_wall] = fill.start[fill.axis]
        return _Placed(fill, boxes, before)

    def _kernel(self, stage: Stage, margins: Sequence[Layers]) -> _Placed:
        boxes = []
        for axis, sizes in enumerate(self._split.sizes):
            beyond = np.tile([margin[axis] for margin in margins], (len(sizes), 1, 1))
            if not self._split.grid.axes[axis].periodic:
                beyond[0, :, 0], beyond[-1, :, 1] = 0, stage.wall_face[axis]
            ends = [-beyond[..., 0], sizes[:, None] + beyond[..., 1]]
            boxes.append(self._storage.start[axis] + np.stack(ends, axis=-1))
        start = tuple(int(each.min()) for each in boxes)
        size = tuple(int(each.max() - each.min()) for each in boxes)
        roots, before = hoisted(list(stage.outputs.values()), self.evolving)
        outputs = tuple(zip(stage.outputs, roots, strict=True))
        return _Placed(Kernel(outputs, self._storage.shape, start, size), boxes, before)
