"""Builds a routine: it puts an exchange before stages, and sorts their work by what it reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ..boundary.placement import Placement
from ..exchange.plan import (
    Halo,
    Plan,
    plan_across_storage,
    plan_exchange,
    plan_slack,
    plan_wall_faces,
)
from ..exchange.transfers import Copy, Fold, Message, Strip, Transfer, WallFill
from ..grid.fold import fold_axes
from ..grid.grid import place_on
from ..grid.topology import LOW
from ..kernel.graph import Node, read
from ..kernel.reach import widest
from ..language.operand import centres
from ..parallel.storage import Storage
from ..program.operations import Call, Compute, Operation, Sample, Scan, Temporary
from ..program.program import Program
from ..program.stage import Repeated, Stage
from ..program.staging import lower_wall
from .depth import Depth, Layers, depth_of, too_narrow
from .fills import wall_as_fill, wrap_as_fill
from .fusion import Fuser, boxed_at_points, boxed_fill, boxed_kernel
from .halos import fitted, halos_for
from .loop_invariants import Dependence, Varies
from .routine import Exchange, PassAtPoints, Routine, Widened


class RoutineBuilder:
    """Takes work in the order in which it is to be done.

    For the body of a loop, `changing` names the arrays that differ from one turn to the next.
    Work that reads none of them moves out of the loop. A turn may take several `steps`.
    """

    def __init__(
        self,
        program: Program,
        storage: Storage,
        changing: Collection[str] | None = None,
        steps: int = 1,
    ) -> None:
        self.program, self.storage, self._split = program, storage, storage.decomposition
        self._steps, self._is_loop = steps, changing is not None
        self._dependence = Dependence(program.arrays if changing is None else changing)
        self._lists = {
            Varies.NEVER: Fuser(self._dependence),
            Varies.WITH_TIME: Fuser(self._dependence),
            Varies.WITH_STATE: Fuser(self._dependence, steps),
        }
        self._computed: set[str] = set()
        self._halos: list[Mapping[str, Halo]] = []
        self._exchange_count = 0
        self._no_margin = np.zeros((len(program.grid), 2), int)

    @property
    def _body(self) -> Fuser:
        return self._lists[Varies.WITH_STATE]

    def finish(self) -> Routine:
        invariant, timed, body = (self._lists[varies].finish() for varies in Varies)
        return Routine(
            invariant, timed, body, self._steps, tuple(self._halos), self._exchange_count
        )

    @contextmanager
    def repeated(self, count: int) -> Iterator[None]:
        """The work that is added within this is done so many times over."""
        outer, before = self._body, self._exchange_count
        inner = self._lists[Varies.WITH_STATE] = Fuser(self._dependence)
        yield
        self._lists[Varies.WITH_STATE] = outer
        self._exchange_count = before + count * (self._exchange_count - before)
        outer.add(Repeated(count, inner.finish()))

    def add_widened(self, work: Widened, exchanges: int) -> None:
        self._exchange_count += exchanges
        self._body.add(work)

    def add_stages(self, stages: Sequence[Stage], filled: Collection[str] = ()) -> None:
        """One exchange, and then all these stages. The arrays that are `filled` need no ghosts."""
        depth = depth_of(stages, self._steps, self._split)
        halos = [halos_for(self.program, stage, filled) for stage in stages]
        number = len(self._halos) + 1
        self._halos += filter(None, halos)
        self._exchange_count += any(halos)

        # Usually all messages go first, and the walls are filled across what has arrived. But a
        # very narrow block sends its wall's face, and a fold sends rows with their walls' ghosts,
        # so there each plan keeps its own order.
        has_fold = fold_axes(self.storage.grid) is not None
        keeps_order = has_fold or too_narrow(depth, self._split) is not None
        if not keeps_order:
            self._add_exchange(self._messages(stages, halos, depth), number)
        arrived = frozenset() if keeps_order else depth.axes
        for n, stage in enumerate(stages):
            margins = [of_repeat[n] for of_repeat in depth.margins]
            needed = {name: fitted(halo, self._split) for name, halo in halos[n].items()}
            for phase in self._phases(needed):
                if keeps_order and isinstance(phase[0], Message | Fold):
                    self._add_exchange(Plan((phase,)), number)
                for transfer in self._local_transfers(phase, depth):
                    name = transfer.strip.array
                    ghosts = margins[0] + halos[n][name].widths
                    strip = self._widened(
                        transfer.strip, ghosts, arrived & needed[name].placement.axes
                    )
                    if self._steps > 1:
                        strip = self._without_unused_faces(strip, stage, needed[name].placement)
                    self._add_fill(replace(transfer, strip=strip), stage.wall_time(name))
            for operation in stage.operations:
                if operation.writes[0].name in stage.margins:
                    self._add_with_margin(operation, stage, number)
                else:
                    self.add_operation(operation, margins)

    def _phases(self, halos: Mapping[str, Halo]) -> Iterator[tuple[Transfer, ...]]:
        """Arrays with fewer axes go first, so that the others' fills share a kernel's sweep."""
        groups = {halo.placement.axes for halo in halos.values()}
        for axes in sorted(groups, key=lambda each: (len(each), sorted(each))):
            own = {name: halo for name, halo in halos.items() if halo.placement.axes == axes}
            yield from plan_exchange(self.storage, own).phases

    def _add_with_margin(self, operation: Operation, stage: Stage, number: int) -> None:
        """An operation whose result the rest of its stage may read beyond the block."""
        (result,), varies = operation.writes, self._dependence.follow(operation)
        widths, is_new = stage.margins[result.name].widths, result.name not in self._computed
        if varies is not Varies.WITH_STATE:  # it is then computed once, for every stage
            widths = widest([widths, self.program.margins.get(result.name, widths)], len(widths))
        if isinstance(operation, Call):
            operation = replace(operation, margin=widths)
        self.add_operation(operation, [np.array(widths)] * self._steps, beyond_walls=True)
        if isinstance(operation, Scan) and is_new:
            own = tuple(each if a == operation.axis else (0, 0) for a, each in enumerate(widths))
            place = place_on(centres(self.storage.grid), result.axes)
            halo = Halo(Placement.without_conditions(place), own)
            if (plan := plan_across_storage(self.storage, {result.name: halo})).phases:
                self._lists[varies].add(Exchange(plan, number))

    def add_wall_faces(self, fields: Iterable[str]) -> None:
        """Give these fields' pinned wall faces, and their copies on a fold, their present values.

        That runs over the ghost at each end of a wall, so an exchange must come before a stencil.
        """
        placements = {name: self.program.placements[name] for name in fields}
        for phase in plan_wall_faces(self.storage, placements).phases:
            for transfer in phase:
                if isinstance(transfer, WallFill):
                    self._add_fill(transfer, self.program.equations.now)
                else:
                    self._add_exchange(Plan(((transfer,),)), len(self._halos))

    def add_slack(self) -> None:
        """Fill the fields' slack with harmless values. No sweep changes it afterwards."""
        self._add_exchange(plan_slack(self.storage, self.program.fields), len(self._halos))

    def _add_exchange(self, plan: Plan, number: int) -> None:
        if plan.phases:
            self._body.add(Exchange(plan, number))

    def _messages(
        self, stages: Sequence[Stage], halos: Sequence[Mapping[str, Halo]], depth: Depth
    ) -> Plan:
        """The ghosts along the deep axes, for all the stages and steps at once."""
        touched = {name for stage in stages for name in stage.assigned}.union(*halos)
        with_corners = {name for each in halos for name, halo in each.items() if halo.corners}
        deep = {
            name: Halo(
                Placement.without_conditions(array.place),
                depth.widths(name),
                corners=self._steps > 1 or name in with_corners,
            )
            for name, array in self.program.arrays.items()
            if name in depth.ghosts and name in touched
        }
        phases = plan_exchange(self.storage, deep).phases
        return Plan(tuple(p for p in phases if isinstance(p[0], Message) or self._is_wrap(p[0])))

    def _local_transfers(self, phase: Iterable[Transfer], depth: Depth) -> list[Copy | WallFill]:
        """The walls, and the wraps that the exchange has not already made."""
        local: list[Copy | WallFill] = []
        for each in phase:
            if isinstance(each, WallFill):
                local.append(each)
            if isinstance(each, Copy) and self._is_wrap(each) and each.strip.axis not in depth.axes:
                local.append(each)
        return local

    def _is_wrap(self, transfer: Transfer) -> bool:
        """A plan's other copies keep the slack harmless, which `add_slack` does once for all."""
        return isinstance(transfer, Copy) and self._split.counts[transfer.strip.axis] == 1

    def _widened(self, strip: Strip, ghosts: Layers, arrived: frozenset[int]) -> Strip:
        """The strip, continued across the ghosts of the axes along which those have arrived."""
        start, shape = list(strip.start), list(strip.shape)
        for axis in arrived - {strip.axis}:
            start[axis] = self.storage.start[axis] - int(ghosts[axis][LOW])
            shape[axis] = self.storage.capacity[axis] + int(ghosts[axis].sum())
        return replace(strip, start=tuple(start), shape=tuple(shape))

    def _without_unused_faces(self, strip: Strip, stage: Stage, placement: Placement) -> Strip:
        """The strip, short of the room for a high wall's face where the stage computes nothing.

        There it would overlap that wall's ghosts, and so hold the passes of a round further apart.
        """
        if not stage.arrays:  # it samples, and may do so on that face
            return strip
        kernels = [each for each in stage.operations if isinstance(each, Compute)]
        shape = list(strip.shape)
        for axis in placement.axes - {strip.axis}:
            if self.storage.wall_face[axis] and not any(each.high_faces[axis] for each in kernels):
                shape[axis] -= 1
        return replace(strip, shape=tuple(shape))

    def _add_fill(self, transfer: Copy | WallFill, time: Node) -> None:
        storage, array = self.storage, self.program.arrays[transfer.strip.array]
        if isinstance(transfer, Copy):
            fill = wrap_as_fill(storage, transfer, read(array))
            self._body.add(boxed_fill(storage, fill, array.axes, self._steps))
            return
        wall = transfer.strip.axis, transfer.side
        operations, values = lower_wall(self.program.equations, array.field, wall, time)
        for operation in operations:
            self.add_operation(operation)
        values = dict(zip(values, self._hoisted([*values.values()], on_wall=True), strict=True))
        fill = wall_as_fill(storage, transfer, read(array), values)
        self._body.add(boxed_fill(storage, fill, array.axes, self._steps, wall=transfer.side))

    def add_operation(
        self, operation: Operation, margins: Sequence[Layers] = (), beyond_walls: bool = False
    ) -> None:
        """The `margins` are by repeat, and stop at the walls unless they go `beyond_walls`."""
        varies = self._dependence.follow(operation)
        if varies is not Varies.WITH_STATE:
            if (result := operation.writes[0].name) in self._computed:
                return
            self._computed.add(result)
            margins = margins[:1] if beyond_walls else [self._no_margin]
        if isinstance(operation, Sample) and (array := operation.array) and self._is_loop:
            is_updated = self._dependence.of(array.name) is Varies.WITH_STATE
            operation = replace(operation, hands_on=is_updated)
        if isinstance(operation, PassAtPoints):
            if (result := operation.writes[0].name) not in self._computed:  # stages may share one
                self._computed.add(result)
                self._body.add(boxed_at_points(self.storage, operation.work, self._steps))
            return
        if not isinstance(operation, Compute):
            self._lists[varies].add(operation)
            return
        graphs = operation.graphs if varies is Varies.NEVER else self._hoisted(operation.graphs)
        outputs = {each.name: graph for each, graph in zip(operation.writes, graphs, strict=True)}
        axes, faces = operation.axes, operation.high_faces
        kernel = boxed_kernel(self.storage, outputs, axes, faces, margins, beyond_walls)
        temporaries = (each.name for each in operation.writes if isinstance(each, Temporary))
        self._lists[varies].add(kernel._replace(temporaries=frozenset(temporaries)))

    def _hoisted(self, graphs: list[Node], on_wall: bool = False) -> list[Node]:
        """The graphs, with their costly loop-invariant parts computed before the loop."""
        if not self._is_loop:
            return graphs
        graphs, operations = self._dependence.hoist(graphs, on_wall)
        for operation in operations:
            self.add_operation(operation)
        return graphs


class TurnBuilder(RoutineBuilder):
    """Builds several turns of a repeat, within another routine.

    All that is the same in every turn is left to that routine, and so is computed before them.
    """

    def __init__(
        self, outer: RoutineBuilder, storage: Storage, assigned: Collection[str], turns: int
    ) -> None:
        super().__init__(outer.program, storage, assigned, turns)
        self._outer, self._halos = outer, outer._halos
        self._dependence.stop_clock()

    def add_operation(
        self, operation: Operation, margins: Sequence[Layers] = (), beyond_walls: bool = False
    ) -> None:
        if self._dependence.follow(operation) is Varies.WITH_STATE:
            super().add_operation(operation, margins, beyond_walls)
        else:
            self._outer.add_operation(operation)
