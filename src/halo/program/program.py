"""Lowers a model to stages."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..data.matching import require_records
from ..declare.model import ModelDeclaration
from ..declare.settings import step_count
from ..errors import InputError, suggest, under
from ..exchange.plan import Halo
from ..grid.axes import Location
from ..kernel.graph import Node, constant, reads, substitute
from ..language import names
from ..language.inputs import inputs_of
from ..language.syntax import parse
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Storage, Widths
from .equations import Equations
from .initial import Initial
from .schemes import scheme_named
from .stage import Stage, halos_for, make_stage, room_for, widest
from .stepping import field_of, register, substeps, time_at


@dataclass(frozen=True)
class Query:
    """Values to compute from a state, after a stage that only exchanges."""

    exchange: Stage
    values: dict[str, Node]
    locations: dict[str, Location | None]
    """Of the values that are on the grid."""
    shapes: dict[str, tuple[int, ...]]
    """Of the others."""


class Program:
    """What a model computes, whatever the split, the transport and the back end."""

    def __init__(self, model: ModelDeclaration) -> None:
        self.model = model
        self._equations = equations = Equations(model)
        self.grid, self.now, self._time = model.grid, time_at(), model.time
        self.fields, self.scope, self.inputs = equations.fields, equations.scope, equations.inputs
        self.matcher = equations.matcher
        self.points = {
            name: dict(zip(self.grid, points.coordinates, strict=True))
            for name, points in self.scope.points.items()
        }
        self._initial = Initial(equations, model.fields)

        scheme = scheme_named(model.time.scheme, model.time.epsilon)
        slopes = equations.lower_each(model.tendencies, "tendencies")
        slopes = {name: equations.masked(name, node) for name, node in slopes.items()}
        assignments = list(substeps(scheme, slopes, len(self.grid))) if slopes else []
        for number, item in enumerate(model.updates):
            if item:
                assignments.append((self.now, equations.lower_each(item, "updates", number)))

        self.recorded, diagnostics = dict(self.fields), {}
        if model.output.fields is not None:
            self.recorded = {}
            for name in model.output.fields:
                if name in self.fields:
                    self.recorded[name] = self.fields[name]
                else:
                    diagnostics[name] = self._lower_recorded(name, model.define)
        self.placements = self.fields | self.recorded
        self.placements |= {a: self.fields[field_of(a)] for _, new in assignments for a in new}
        self.history = [register(name, role) for role in scheme.history for name in slopes]
        self.scratch = [
            name
            for name in self.placements
            if name not in (*self.fields, *self.recorded, *self.history)
        ]
        self.changing = [name for name in self.fields if name in equations.changing]

        series = self._lower_series(model.output.series)
        self.series = {n: self.scope.operand(t).points for n, t in model.output.series.items()}
        """The set of points, if any, at which each series has its values."""
        stages = [
            *(self._stage(time, self._masked(new)) for time, new in assignments),
            self._stage(self.now, diagnostics),
            series.exchange,
            replace(
                self._stage(self.now, equations.masked_walls),
                wall_face=tuple(not axis.periodic for axis in self.grid.axes),
            ),
        ]
        self.steady = steady = [
            name
            for name, walls in equations.wall_values.items()
            if name not in (*self.changing, *equations.masked_walls)
            and names.TIME not in reads(walls)
        ]
        self.constants = Stage(self.now, _merged_halos(stages, steady, len(self.grid)), {}, ())
        *self.step, self.diagnostics, exchange, self.wall_masks = (
            _without_halos(stage, steady) for stage in stages
        )
        self.sampling = replace(series, exchange=exchange)

        every = [*stages, *self.initial_stages(), *self.initial_stages(self.fields)]
        self.reach = widest((h for stage in every for h in stage.halos.values()), len(self.grid))
        roots = [node for stage in every for node in stage.outputs.values()]
        self.padding = room_for([*roots, *series.values.values()], self.reach)
        """As `reach`, with room too for stencils on what is not exchanged."""

        walls = equations.wall_values
        self.wall_inputs = inputs_of(node for nodes in walls.values() for node in nodes)
        self.read_by_steady_walls = set(reads(node for name in steady for node in walls[name]))
        self._read_times = self._readers()
        self.needed_until = dict.fromkeys(inputs_of(self._initial.values.values()), 0.0)
        self.needed_until |= self.last_reads(step_count(model.time))
        for name, matched in self.inputs.items():
            if (times := matched.layout.times) and name in self.needed_until:
                with under(*matched.path):
                    require_records(model.time, times[0], times[-1], self.needed_until[name])

    @property
    def narrowest_blocks(self) -> list[int]:
        return [max(widths) for widths in self.reach]

    def initial_stages(self, given: Collection[str] = ()) -> Iterator[Stage]:
        """The stages that compute the initial fields, other than those `given`."""
        return (self._stage(self.now, outputs) for outputs in self._initial.levels(given))

    def storage(self, decomposition: Decomposition, reach: Widths | None = None) -> Storage:
        bounded = tuple(not axis.periodic for axis in self.grid.axes)
        padding = tuple(
            (max(low, 1), max(high, 1)) if walls and (low or high) else (low, high)
            for walls, (low, high) in zip(bounded, reach or self.padding, strict=True)
        )
        return Storage(decomposition, padding, wall_face=bounded)

    def query(self, text: str) -> Query:
        """Any expression."""
        return self._query({"the expression": text})

    def _stage(self, time: Node, outputs: Mapping[str, Node]) -> Stage:
        return make_stage(self.grid, self.placements, time, _at_time(outputs, time))

    def _query(self, texts: Mapping[str, str], prefix: str = "") -> Query:
        values, locations = {}, {}
        shapes: dict[str, tuple[int, ...]] = {}
        for name, text in texts.items():
            values[name], target = self._equations.lower_anywhere(text, prefix + name)
            operand = self.scope.operand(text)
            locations[name] = target.location if operand.place or values[name].axes else None
            shapes[name] = (self.scope.points[operand.points].count,) if operand.points else ()
        values = _at_time(values, self.now)
        exchange = Stage(self.now, halos_for(self.grid, self.fields, values), {}, ())
        return Query(exchange, values, locations, shapes)

    def _masked(self, assigned: Mapping[str, Node]) -> dict[str, Node]:
        return {name: self._equations.masked(name, node) for name, node in assigned.items()}

    def _lower_recorded(self, name: str, definitions: Collection[str]) -> Node:
        if name not in definitions:
            raise InputError(
                f"there is no field or definition '{name}'",
                suggest(name, [*self.fields, *definitions]),
                path=("output", "fields"),
            )
        if points := self.scope.operand(name).points:
            cause = f"{name} has its values at {points}, and not on the grid"
            raise InputError(cause, "List it under output.series.", path=("output", "fields"))
        node, self.recorded[name] = self._equations.lower_anywhere(name, f"the output {name}")
        return node

    def _lower_series(self, series: Mapping[str, str]) -> Query:
        for name, text in series.items():
            with under("output", "series", name):
                operand = self.scope.operand(text)
                if operand.place or operand.at((False,) * len(self.grid)).axes:
                    raise parse(text).error(
                        "a series is one number, or one for each point, and this fills the grid",
                        "Reduce it with sum, mean, integral, amin or amax, or sample it.",
                    )
        return self._query(series, "output.series.")

    def _readers(self) -> list[tuple[set[str], Node, int]]:
        """Inputs, the time at which they are read, and by how many steps that lags the state."""
        at_the_end = [*self.diagnostics.outputs.values(), *self.sampling.values.values()]
        return [
            *((inputs_of(stage.outputs.values()), stage.time, 1) for stage in self.step),
            (inputs_of(at_the_end) | self.wall_inputs, self.now, 0),
        ]

    def last_reads(self, steps: int) -> dict[str, float]:
        """For each input that this many steps read, the last time at which they do."""
        last: dict[str, float] = {}
        for inputs, time, lag in self._read_times:
            clock = {names.STEP: constant(steps - lag), names.TIME_STEP: constant(self._time.dt)}
            for name in sorted(inputs):
                last[name] = max(last.get(name, 0), substitute(time, clock).detail)
        return last


def _at_time(nodes: Mapping[str, Node], time: Node) -> dict[str, Node]:
    return {name: substitute(node, {names.TIME: time}) for name, node in nodes.items()}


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
