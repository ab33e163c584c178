"""The program: what a model computes, whatever the split, the transport and the back end."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..boundary.placement import Placement
from ..data.matching import Matched, Matcher
from ..declare.model import ModelDeclaration
from ..declare.output import Interval
from ..declare.time import fixed_step, run_length, step_count
from ..errors import InputError
from ..grid.grid import Grid
from ..grid.metrics import Metric
from ..kernel.graph import Constant, Quantity, constant, reads, substitute
from ..kernel.reach import Widths, widest
from ..language.inputs import inputs_of
from ..language.movable import MovablePoints
from ..language.quantities import STEP, TIME_STEP, GridArray, Role, reports_of
from ..language.wall_values import every_value
from ..solvers.system import System
from .equations import Equations
from .initial import InitialValues
from .items import LoweredItem, affected_by, with_dependants
from .operations import Move, ReduceAlong, Scan, Solve
from .outputs import Recording
from .stage import Nested, Query, Stage, flattened, halo_widths, stencil_widths
from .staging import assigning_stage, lower_query, placement_of
from .step import item_stages
from .tendencies import Assignments


@dataclass(frozen=True, eq=False)
class Program:
    """Made by `lowering.lower`. Its properties are all derived from its attributes."""

    model: ModelDeclaration
    equations: Equations
    matcher: Matcher
    inputs: Mapping[str, Matched]
    """The declared inputs and the fields' initial data, each matched to the grid and the clock."""
    points: Mapping[str, Mapping[str, NDArray[np.float64]]]
    """For each set of points, its coordinates at the start along each axis that it has."""
    arrays: Mapping[str, GridArray]
    """The fields, the scheme's arrays, the masks and the recorded definitions."""
    history: tuple[str, ...]
    """The scheme's arrays that one step hands to the next."""
    initial: InitialValues
    masks: Mapping[str, GridArray]
    """The mask of each masked field, and of each recorded definition that reads a coast."""
    derived_masks: Stage
    """Computes the definitions' masks from those of the fields."""
    initial_constraints: Nested[Stage]
    """Applies the constraints to the initial values."""
    nested_step: Nested[Stage]
    constraints: Nested[LoweredItem]
    point_history: tuple[Quantity, ...]
    """The velocities of points that one step hands to the next."""
    step_length: Query | None
    """Computes `time.dt`, if it follows the state."""
    until: Query | None
    outputs: tuple[Recording, ...]
    checkpoints: Interval
    diagnostics: Stage
    """Computes the recorded definitions."""
    accumulated: Stage
    """Computes the definitions of which an output records a mean or an extreme."""
    sampling: Query
    """Computes the series."""
    wall_faces: Stage
    """Masks the values that an exchange has put on wall faces, and computes the coupled ones."""

    def initial_stages(self, given: Collection[str] = ()) -> list[Stage]:
        """The stages that compute the initial fields, other than those that are `given`."""
        return self._with_derived_masks(self.initial.assignments(given))

    def constraints_on(self, changed: Collection[str]) -> Nested[Stage]:
        """Applies the constraints again, once these fields, inputs and so on have changed."""
        items = affected_by(with_dependants(self.equations, changed), self.constraints)
        return item_stages(self.equations, items, self.equations.now)

    def mask_stages(self) -> list[Stage]:
        """The stages that compute the masks anew, for a state that has its fields."""
        return self._with_derived_masks(self.initial.mask_assignments())

    def _with_derived_masks(self, assignments: Iterable[Assignments]) -> list[Stage]:
        stages = (assigning_stage(self.equations, self.equations.now, each) for each in assignments)
        return [*stages, self.derived_masks]

    def query(self, text: str) -> Query:
        """The query for any expression in the model's names."""
        query = lower_query(self.equations, {"the expression": text})
        asked = reads(query.stage.graphs).keys() | {a.quantity.name for a in query.answers.values()}
        for name, systems in self.solved.items():
            if name in self.equations.with_recorded_residual:
                continue
            if reports_of(name).residual.name in asked and any(each.is_direct for each in systems):
                raise InputError(
                    f"a direct method solves for {name}, and finds its residual only if asked",
                    f"Add residual({name}) to output.series.",
                )
        return query

    @cached_property
    def step(self) -> tuple[Stage, ...]:
        """The stages of a step, each once however often it is repeated."""
        return tuple(flattened(self.nested_step))

    @cached_property
    def solved(self) -> dict[str, list[System]]:
        """The systems in which each field is solved for, one for each solve in the model."""
        found: dict[str, dict[System, None]] = {name: {} for name in self.equations.solved}
        for stage in self.running_stages:
            for solve in (each for each in stage.operations if isinstance(each, Solve)):
                for target in solve.targets:
                    found[target.field][solve.system] = None
        return {name: list(systems) for name, systems in found.items()}

    @cached_property
    def reports(self) -> list[str]:
        """The names of the numbers that a state keeps of its solves."""
        return [report.name for name in self.equations.solved for report in reports_of(name)]

    # The arrays.

    @property
    def grid(self) -> Grid:
        return self.model.grid

    @property
    def fields(self) -> Mapping[str, Placement]:
        return self.equations.fields

    @cached_property
    def placements(self) -> dict[str, Placement]:
        """Those of all the arrays, with the conditions that an exchange applies."""
        exchanged = {name: each for name, (each, _) in self.equations.exchanged.items()}
        return {name: placement_of(array, exchanged) for name, array in self.arrays.items()}

    @cached_property
    def scratch(self) -> list[GridArray]:
        """The scheme's arrays that live only within a step."""
        own = (a for a in self.arrays.values() if a.role in (Role.ESTIMATE, Role.TENDENCY))
        return [array for array in own if array.name not in self.history]

    @cached_property
    def stored_masks(self) -> list[str]:
        """The names of the arrays that hold the masks."""
        return list(dict.fromkeys(array.name for array in self.masks.values()))

    @cached_property
    def steady(self) -> list[str]:
        """The arrays whose values and ghosts never change, and which are exchanged only once."""
        return [*self.steady_fields, *self.stored_masks]

    @cached_property
    def steady_fields(self) -> list[str]:
        equations = self.equations
        return [
            name
            for name, walls in equations.walls.items()
            if name not in equations.changing
            and name not in equations.readings
            and not equations.why_changing(list(every_value(walls)))
        ]

    def read_by_walls(self, fields: Collection[str]) -> set[str]:
        """The names of all that these fields' boundary values read."""
        return set(reads(v for name in fields for v in every_value(self.equations.walls[name])))

    @cached_property
    def read_by_steady_arrays(self) -> set[str]:
        """The names of all that decides the steady fields' ghosts, or where a coast lies."""
        coasts = (self.equations.masks[name] for name in self.equations.coasts)
        return self.read_by_walls(self.steady_fields) | set(reads(coasts))

    @cached_property
    def metrics(self) -> list[Metric]:
        """The tables along several axes that a run reads, which a state carries like inputs."""
        read = reads(graph for stage in self.running_stages for graph in stage.graphs)
        return [each for each in read.values() if isinstance(each, Metric) and len(each.axes) > 1]

    # How far it reads.

    @cached_property
    def running_stages(self) -> list[Stage]:
        """Every stage that can run once the initial values have been computed."""
        return [*flattened(self.initial_constraints), *self.step, *self._between_steps]

    @property
    def _between_steps(self) -> list[Stage]:
        queries = filter(None, [self.sampling, self.step_length, self.until])
        return [self.diagnostics, self.accumulated, *(q.stage for q in queries), self.wall_faces]

    @cached_property
    def _every_stage(self) -> list[Stage]:
        return [*self.running_stages, *self.initial_stages(), *self.initial_stages(self.fields)]

    @cached_property
    def start_reads_dt(self) -> bool:
        """Whether the initial state depends on the length of a step."""
        stages = [*self.initial_stages(), *flattened(self.initial_constraints), self.wall_faces]
        graphs = [graph for stage in stages for graph in stage.graphs]
        return TIME_STEP.name in {*reads(graphs), *self.read_by_walls(self.fields)}

    @cached_property
    def reach(self) -> Widths:
        """The widest halo that any one stage needs."""
        return halo_widths(self._every_stage, len(self.grid))

    @cached_property
    def stencil_reach(self) -> Widths:
        """As `reach`, but also for stencils on what is not exchanged, such as coordinates."""
        return stencil_widths(self._every_stage, len(self.grid))

    @property
    def narrowest_blocks(self) -> list[int]:
        return [max(widths) for widths in self.reach]

    @cached_property
    def margins(self) -> dict[str, Widths]:
        """For each temporary, the widest margin over which any stage needs it."""
        found: dict[str, list[Widths]] = {}
        for stage in self._every_stage:
            for name, reach in stage.margins.items():
                found.setdefault(name, []).append(reach.widths)
        return {name: widest(each, len(self.grid)) for name, each in found.items()}

    @cached_property
    def line_axes(self) -> set[int]:
        """The axes along which a step needs whole lines: to scan, to reduce or to solve them."""
        axes = set[int]()
        for each in (each for stage in self.step for each in stage.operations):
            if isinstance(each, Scan | ReduceAlong):
                axes.add(each.axis)
            if isinstance(each, Solve) and each.system.method == "tridiagonal":
                axes.update(each.system.coupled_axes)
        return axes

    # The output.

    @cached_property
    def recorded(self) -> dict[str, Placement]:
        """The fields and definitions that any output holds, or holds a mean or an extreme of."""
        names = (name for each in self.outputs for name in each.sources.values())
        return {name: self.placements[name] for name in names}

    @cached_property
    def series(self) -> dict[str, str | None]:
        """For each series of any output, the set of points at which it has its values, if any."""
        return {name: points for each in self.outputs for name, points in each.series.items()}

    @property
    def has_statistics(self) -> bool:
        return any(each.statistics for each in self.outputs)

    @property
    def watches_each_step(self) -> bool:
        """Whether a run needs the whole state after every step, and so takes them one by one."""
        return bool(self.step_length or self.until or self.has_statistics)

    @cached_property
    def landmarks(self) -> list[float]:
        """The durations on whose multiples steps that follow the state must land."""
        intervals = [self.checkpoints, *(each.interval for each in self.outputs)]
        return sorted({each.duration for each in intervals if each.duration})

    @cached_property
    def movable(self) -> dict[str, MovablePoints]:
        """The sets of points whose positions the state holds."""
        every = self.equations.scope.points.items()
        return {name: each for name, each in every if isinstance(each, MovablePoints)}

    @cached_property
    def moved(self) -> list[str]:
        """The names of all that a step assigns at points."""
        moves = (each for stage in self.step for each in stage.operations if isinstance(each, Move))
        return list(dict.fromkeys(each.name for move in moves for each in move.writes))

    # When it reads its inputs.

    @cached_property
    def wall_inputs(self) -> set[str]:
        return inputs_of(v for walls in self.equations.walls.values() for v in every_value(walls))

    @cached_property
    def read_while_running(self) -> set[str]:
        """The inputs that are read after the start."""
        stages = [*self.step, *self._between_steps]
        return inputs_of(graph for stage in stages for graph in stage.graphs) | self.wall_inputs

    def last_reads(self, steps: int, dt: float) -> dict[str, float]:
        """For each input that so many steps read, the last time since the start that they need."""
        last: dict[str, float] = {}
        for stage in self.step:
            clock = {STEP.name: constant(steps - 1), TIME_STEP.name: constant(dt)}
            time = substitute(stage.time, clock)
            assert isinstance(time, Constant)
            for name in sorted(inputs_of(stage.graphs)):
                last[name] = max(last.get(name, 0), time.value)
        after = (each for each in self._between_steps if each is not self.wall_faces)
        at_the_end = inputs_of(graph for stage in after for graph in stage.graphs)
        return last | dict.fromkeys(sorted(at_the_end | self.wall_inputs), steps * dt)

    @cached_property
    def needed_until(self) -> dict[str, float]:
        """As `last_reads`, for the model's whole run and its initial values. It may be infinite."""
        constraints = [g for stage in flattened(self.initial_constraints) for g in stage.graphs]
        first = inputs_of([*self.initial.graphs.values(), *constraints])
        at_the_start = dict.fromkeys(sorted(first), 0.0)
        time = self.model._time
        steps, dt = step_count(time), fixed_step(time)
        if steps is None or dt is None:
            return at_the_start | dict.fromkeys(sorted(self.read_while_running), run_length(time))
        return at_the_start | self.last_reads(steps, dt)
