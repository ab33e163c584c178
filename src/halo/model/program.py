"""Checks a model's equations, and lowers them to stages."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..declare.boundary import Dirichlet, Neumann, Robin
from ..declare.field import Field, Placement, place
from ..declare.grid import Grid
from ..errors import InputError, suggest, under
from ..exchange.decomposition import Decomposition
from ..exchange.plan import Halo
from ..exchange.storage import Storage
from ..kernel.graph import Node, reads, substitute
from ..stencil import names
from ..stencil.scope import Scope
from ..stencil.wall_values import lower_walls
from .room import with_room_for_vectors
from .schemes import scheme_named
from .settings import Time
from .stage import Stage, make_stage, require_conditions, widest
from .stepping import field_of, register, substeps, time_at


class Program:
    """What a model computes, whatever the split, the transport and the back end."""

    def __init__(
        self,
        grid: Grid,
        *,
        fields: Mapping[str, Field],
        parameters: Collection[str],
        definitions: Mapping[str, str],
        tendencies: Mapping[str, str],
        updates: Sequence[Mapping[str, str]],
        time: Time,
        recorded: Sequence[str],
    ) -> None:
        self.grid, self.now = grid, time_at(time.start)
        self.fields: dict[str, Placement] = {}
        for name, field in fields.items():
            with under("fields", name):
                self.fields[name] = _place_in_model(grid, field)
        locations = {name: placement.location for name, placement in self.fields.items()}
        self.scope = Scope(grid, locations, parameters, definitions)
        steady_walls = [name for name in fields if not self._walls_change(name)]

        self._initial = {
            name: self._lower(field.initial, self.fields[name], "fields", name, "initial")
            for name, field in fields.items()
        }
        self._initial_order = list(_in_levels(self._initial))

        scheme = scheme_named(time.scheme, time.epsilon)
        slopes = self._lower_each(tendencies, "tendencies")
        assignments = list(substeps(scheme, slopes, time.start, len(grid))) if slopes else []
        for number, item in enumerate(updates):
            if item:
                assignments.append((self.now, self._lower_each(item, "updates", number)))
        changing = {field_of(array) for _, new in assignments for array in new}
        self.recorded = {name: self._place_recorded(name, definitions) for name in recorded}
        self.placements = self.fields | self.recorded
        self.placements |= {a: self.fields[field_of(a)] for _, new in assignments for a in new}
        self.history = [register(name, role) for role in scheme.history for name in slopes]
        self.scratch = [
            name
            for name in self.placements
            if name not in (*self.fields, *self.recorded, *self.history)
        ]

        diagnostics = {
            name: self._lower(name, placement, "output", "fields")
            for name, placement in self.recorded.items()
            if name not in fields
        }
        stages = [self._stage(*each) for each in (*assignments, (self.now, diagnostics))]
        constant = [name for name in steady_walls if name not in changing]
        self.constants = Stage(self.now, _merged_halos(stages, constant, len(grid)), {}, ())
        *self.step, self.diagnostics = (_without_halos(stage, constant) for stage in stages)

        every = [*stages, *self.initial_stages()]
        self.reach = widest((halo for stage in every for halo in stage.halos.values()), len(grid))

    @property
    def narrowest_blocks(self) -> list[int]:
        return [max(widths) for widths in self.reach]

    def initial_stages(self, given: Collection[str] = ()) -> Iterator[Stage]:
        """The stages that compute the initial fields, other than those `given`."""
        for level in self._initial_order:
            if outputs := {name: self._initial[name] for name in level if name not in given}:
                yield self._stage(self.now, outputs)

    def storage(self, decomposition: Decomposition) -> Storage:
        bounded = tuple(not axis.periodic for axis in self.grid.axes)
        padding = tuple(
            (max(low, 1), max(high, 1)) if walls and (low or high) else (low, high)
            for walls, (low, high) in zip(bounded, self.reach, strict=True)
        )
        return with_room_for_vectors(Storage(decomposition, padding, wall_face=bounded))

    def _stage(self, time: Node, outputs: Mapping[str, Node]) -> Stage:
        outputs = {name: substitute(node, {names.TIME: time}) for name, node in outputs.items()}
        return make_stage(self.grid, self.placements, time, outputs)

    def _lower(self, text: str, target: Placement, *path: str | int) -> Node:
        with under(*path):
            node = self.scope.lower(text, target.location, str(path[-1 - (path[0] == "fields")]))
        what = f"the output {text}" if path[0] == "output" else ".".join(map(str, path))
        require_conditions(self.grid, self.fields, node, target, what)
        return node

    def _lower_each(self, equations: Mapping[str, str], *path: str | int) -> dict[str, Node]:
        for name in equations:
            if name not in self.fields:
                remedy = suggest(name, self.fields)
                raise InputError(f"there is no field '{name}'", remedy, path=(*path, name))
        return {n: self._lower(text, self.fields[n], *path, n) for n, text in equations.items()}

    def _walls_change(self, name: str) -> bool:
        with under("fields", name):
            return names.TIME in reads(lower_walls(self.scope, self.fields[name]))

    def _place_recorded(self, name: str, definitions: Collection[str]) -> Placement:
        if name in self.fields:
            return self.fields[name]
        if name not in definitions:
            raise InputError(
                f"there is no field or definition '{name}'",
                suggest(name, [*self.fields, *definitions]),
                path=("output", "fields"),
            )
        centres = (False,) * len(self.grid)
        return Placement(
            self.scope.operand(name).location or centres, ((None, None),) * len(centres)
        )


def _place_in_model(grid: Grid, field: Field) -> Placement:
    placement = place(grid, field)
    for rule in (rule for rules in placement.walls for rule in rules):
        if not isinstance(rule, Dirichlet | Neumann | Robin | None):
            raise InputError(
                f"a model cannot use the condition {rule}",
                "It is for a hand-written step over halo.Domain.",
                path=("boundary",),
            )
    return placement


def _in_levels(initial: Mapping[str, Node]) -> Iterator[tuple[str, ...]]:
    """The fields in groups, each reading only the groups before it."""
    sorter = graphlib.TopologicalSorter(
        {
            name: [other for other in reads([node]) if other in initial]
            for name, node in initial.items()
        }
    )
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(
            f"these initial values form a cycle: {' -> '.join(cycle)}",
            "Rewrite one of them without the next.",
            path=("fields", cycle[0], "initial"),
        ) from None
    while level := sorter.get_ready():
        yield level
        sorter.done(*level)


def _merged_halos(stages: Sequence[Stage], arrays: Sequence[str], ndim: int) -> dict[str, Halo]:
    merged = {}
    for name in arrays:
        if halos := [stage.halos[name] for stage in stages if name in stage.halos]:
            merged[name] = Halo(
                halos[0].placement, widest(halos, ndim), any(h.corners for h in halos)
            )
    return merged


def _without_halos(stage: Stage, arrays: Collection[str]) -> Stage:
    return replace(stage, halos={n: halo for n, halo in stage.halos.items() if n not in arrays})
