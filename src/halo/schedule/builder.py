"""Builds a routine: it puts an exchange before stages, and sorts their work by what it reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..boundary.placement import Placement
from ..exchange.plan import Halo, Plan, plan_exchange, plan_slack, plan_wall_faces
from ..exchange.transfers import Copy, Fold, Message, Strip, Transfer, WallFill
from ..grid.fold import fold_axes
from ..grid.topology import LOW
from ..kernel.graph import Node, read
from ..parallel.storage import Storage
from ..program.operations import Compute, Operation
from ..program.program import Program
from ..program.stage import Nested, Repeated, Stage
from ..program.staging import lower_wall
from .depth import Depth, Layers, depth_of, too_narrow
from .fills import wall_as_fill, wrap_as_fill
from .fusion import Fuser, boxed_fill, boxed_kernel
from .halos import fitted, halos_for
from .loop_invariants import Dependence, Varies
from .routine import Exchange, Routine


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
        self._program, self._storage, self._split = program, storage, storage.decomposition
        self._steps, self._is_loop = steps, changing is not None
        self._dependence = Dependence(program.arrays if changing is None else changing)
        self._lists = {
            Varies.NEVER: Fuser(self._dependence),
            Varies.WITH_TIME: Fuser(self._dependence),
            Varies.WITH_STATE: Fuser(self._dependence, steps),
        }
        self._computed: set[str] = set()
        self._halos: list[Mapping[str, Halo]] = []
        self._no_margin = np.zeros((len(program.grid), 2), int)

    @property
    def _body(self) -> Fuser:
        return self._lists[Varies.WITH_STATE]

    def finish(self) -> Routine:
        invariant, timed, body = (self._lists[varies].finish() for varies in Varies)
        return Routine(invariant, timed, body, self._steps, tuple(self._halos))

    def add_nested(self, items: Nested[Stage], filled: Collection[str] = ()) -> None:
        """Each stage with an exchange of its own, and each repeat as a loop."""
        for item in items:
            if isinstance(item, Stage):
                self.add_stages([item], filled)
                continue
            outer = self._body
            inner = self._lists[Varies.WITH_STATE] = Fuser(self._dependence)
            self.add_nested(item.items, filled)
            self._lists[Varies.WITH_STATE] = outer
            outer.add(Repeated(item.count, inner.finish()))

    def add_stages(self, stages: Sequence[Stage], filled: Collection[str] = ()) -> None:
        """One exchange, and then all these stages. The arrays that are `filled` need no ghosts."""
        depth = depth_of(stages, self._steps, self._split)
        halos = [halos_for(self._program, stage, filled) for stage in stages]
        number = len(self._halos) + 1
        self._halos += filter(None, halos)

        # Usually all messages go first, and the walls are filled across what has arrived. But a
        # very narrow block sends its wall's face, and a fold sends rows with their walls' ghosts,
        # so there each plan keeps its own order.
        has_fold = fold_axes(self._storage.grid) is not None
        keeps_order = has_fold or too_narrow(depth, self._split) is not None
        if not keeps_order:
            self._add_exchange(self._messages(stages, halos, depth), number)
        arrived = frozenset() if keeps_order else depth.axes
        for n, stage in enumerate(stages):
            margins = [of_repeat[n] for of_repeat in depth.margins]
            needed = {name: fitted(halo, self._split) for name, halo in halos[n].items()}
            for phase in plan_exchange(self._storage, needed).phases:
                if keeps_order and isinstance(phase[0], Message | Fold):
                    self._add_exchange(Plan((phase,)), number)
                for transfer in self._local_transfers(phase, depth):
                    ghosts = margins[0] + halos[n][transfer.strip.array].widths
                    strip = self._widened(transfer.strip, ghosts, arrived)
                    time = stage.wall_times.get(strip.array, stage.time)
                    self._add_fill(replace(transfer, strip=strip), time)
            for operation in stage.operations:
                self._add_operation(operation, margins)

    def add_wall_faces(self, fields: Iterable[str]) -> None:
        """Give these fields' pinned wall faces, and their copies on a fold, their present values.

        That runs over the ghost at each end of a wall, so an exchange must come before a stencil.
        """
        placements = {name: self._program.fields[name] for name in fields}
        for phase in plan_wall_faces(self._storage, placements).phases:
            for transfer in phase:
                if isinstance(transfer, WallFill):
                    self._add_fill(transfer, self._program.equations.now)
                else:
                    self._add_exchange(Plan(((transfer,),)), len(self._halos))

    def add_slack(self) -> None:
        """Fill the fields' slack with harmless values. No sweep changes it afterwards."""
        self._add_exchange(plan_slack(self._storage, self._program.fields), len(self._halos))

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
                Placement.without_conditions(array.location),
                depth.widths(name),
                corners=self._steps > 1 or name in with_corners,
            )
            for name, array in self._program.arrays.items()
            if name in depth.ghosts and name in touched
        }
        phases = plan_exchange(self._storage, deep).phases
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
            start[axis] = self._storage.start[axis] - int(ghosts[axis][LOW])
            shape[axis] = self._storage.capacity[axis] + int(ghosts[axis].sum())
        return replace(strip, start=tuple(start), shape=tuple(shape))

    def _add_fill(self, transfer: Copy | WallFill, time: Node) -> None:
        storage, array = self._storage, self._program.arrays[transfer.strip.array]
        if isinstance(transfer, Copy):
            fill = wrap_as_fill(storage, transfer, read(array))
            self._body.add(boxed_fill(storage, fill, self._steps))
            return
        wall = transfer.strip.axis, transfer.side
        operations, values = lower_wall(self._program.equations, array.field, wall, time)
        for operation in operations:
            self._add_operation(operation)
        values = dict(zip(values, self._hoisted(list(values.values())), strict=True))
        fill = wall_as_fill(storage, transfer, read(array), values)
        self._body.add(boxed_fill(storage, fill, self._steps, wall=transfer.side))

    def _add_operation(self, operation: Operation, margins: Sequence[Layers] = ()) -> None:
        varies = self._dependence.follow(operation)
        if varies is not Varies.WITH_STATE:
            if (result := operation.writes[0].name) in self._computed:
                return
            self._computed.add(result)
            margins = [self._no_margin]
        if not isinstance(operation, Compute):
            self._lists[varies].add(operation)
            return
        graphs = operation.graphs if varies is Varies.NEVER else self._hoisted(operation.graphs)
        outputs = {each.name: graph for each, graph in zip(operation.writes, graphs, strict=True)}
        self._lists[varies].add(boxed_kernel(self._storage, outputs, operation.high_faces, margins))

    def _hoisted(self, graphs: list[Node]) -> list[Node]:
        """The graphs, with their costly loop-invariant parts computed before the loop."""
        if not self._is_loop:
            return graphs
        graphs, operations = self._dependence.hoist(graphs)
        for operation in operations:
            self._add_operation(operation)
        return graphs
