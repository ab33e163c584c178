"""Lowers a declared model to a program. Every mistake in its data or equations is found here."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from ..boundary.condition import Rule
from ..boundary.neumann import Neumann
from ..boundary.placement import Placement, require_formulas
from ..boundary.slip import FreeSlip
from ..data.matching import Matched, Matcher, Use
from ..data.records import require_records
from ..declare.field import Field, coast_condition, place
from ..declare.model import ModelDeclaration
from ..declare.output import interval_of
from ..declare.points import place_points, velocity_of
from ..errors import under
from ..files.data import Data
from ..grid.geometry import is_pole
from ..grid.grid import Grid
from ..grid.topology import HIGH, LOW, is_wall
from ..kernel.graph import reads
from ..language.movable import MovablePoints
from ..language.points import PointSet
from ..language.quantities import TIME_STEP
from ..syntax.parser import parse
from .equations import Equations
from .initial import InitialValues, initial_input
from .items import lower_items
from .motion import lower_velocities
from .outputs import lower_definitions, lower_outputs, lower_series, masks_of_definitions
from .program import Program
from .schemes import scheme_named
from .stage import Nested, Query, Stage, flattened
from .staging import assigning_stage, lower_query
from .step import item_stages, step_stages
from .tendencies import stored_slope


def lower(model: ModelDeclaration) -> Program:
    """The model's program. The headers of its data files are read, but not their values."""
    fields = _place_fields(model)
    points = _place_points(model, fields, ())
    matcher = Matcher(model.grid, {name: each.count for name, each in points.items()}, model._time)
    return _lower(model, fields, points, matcher, _match_data(model, matcher, fields))


def with_movable_points(program: Program, names: Collection[str]) -> Program:
    """The same model's program, in which the state holds the positions of these sets."""
    model, fields = program.model, program.fields
    return _lower(
        model, fields, _place_points(model, fields, names), program.matcher, program.inputs
    )


def _lower(
    model: ModelDeclaration,
    fields: Mapping[str, Placement],
    points: Mapping[str, PointSet],
    matcher: Matcher,
    inputs: Mapping[str, Matched],
) -> Program:
    equations = Equations(model, fields, points, {n: each.dimensions for n, each in inputs.items()})
    initial = InitialValues(equations, model.fields)

    scheme = scheme_named(model._time.scheme, model._time.epsilon)
    tendencies = equations.masked_each(equations.lower_each(model.tendencies, "tendencies"))
    constraints = lower_items(equations, model.constraints, ("constraints",))
    updates = lower_items(equations, model.updates, ("updates",))
    velocities = lower_velocities(equations)
    step: Nested[Stage] = ()
    if model.time:
        step = step_stages(equations, scheme, tendencies, velocities, updates, constraints)

    outputs = lower_outputs(equations)
    recorded = dict.fromkeys(name for each in outputs for name in each.sources.values())
    diagnostics = lower_definitions(equations, recorded)
    masks, derived_masks = masks_of_definitions(equations, diagnostics)

    def computing(names: Collection[str]) -> Stage:
        chosen = {array: node for array, node in diagnostics.items() if array.name in names}
        return assigning_stage(equations, equations.now, chosen)

    with under("checkpoint"):
        checkpoints = interval_of(model.checkpoint, model._time)
    masks = equations.mask_arrays | masks
    arrays = [
        *equations.arrays.values(),
        *diagnostics,
        *(a for each in flattened(step) for a in each.arrays),
    ]
    arrays += masks.values()
    program = Program(
        model,
        equations,
        matcher,
        inputs,
        points={
            name: {model.grid.names[axis]: values for axis, values in each.coordinates.items()}
            for name, each in points.items()
        },
        arrays={array.name: array for array in arrays},
        history=tuple(stored_slope(f, slope).name for slope in scheme.history for f in tendencies),
        initial=initial,
        masks=masks,
        derived_masks=assigning_stage(equations, equations.now, derived_masks),
        initial_constraints=item_stages(equations, constraints, equations.now),
        nested_step=step,
        constraints=constraints,
        point_history=tuple(each.stored(slope) for slope in scheme.history for each in velocities),
        step_length=_lower_control(equations, "dt"),
        until=_lower_control(equations, "until"),
        outputs=outputs,
        checkpoints=checkpoints,
        diagnostics=computing([name for each in outputs for name in each.fields]),
        accumulated=computing([s.source for each in outputs for s in each.statistics.values()]),
        sampling=lower_series(equations, outputs),
        wall_faces=assigning_stage(
            equations, equations.now, equations.wall_faces(), on_pinned_faces=True
        ),
    )
    _require_records(program)
    return program


def _place_fields(model: ModelDeclaration) -> dict[str, Placement]:
    fields = {}
    for name, field in model.fields.items():
        with under("fields", name):
            fields[name] = _with_implied_conditions(model.grid, field, place(model.grid, field))
            require_formulas(fields[name])
    return fields


def _with_implied_conditions(grid: Grid, field: Field, placement: Placement) -> Placement:
    """A wall with no condition takes the coast's. At a pole, only v is held at zero."""

    def rule(axis: int, side: int) -> Rule | None:
        line, condition = grid.axes[axis], coast_condition(field)
        if grid.geometry.sphere and grid.names[axis] == "y" and is_pole(line.extent[side]):
            is_v = sum(placement.location) == 1 and placement.location[axis] and not field.scalar
            condition = condition or (FreeSlip() if is_v else Neumann())
        has_wall = is_wall(line, side) and axis in placement.axes
        if placement.rules[axis][side] or not condition or not has_wall:
            return placement.rules[axis][side]
        return condition.formula(placement.location[axis])

    return replace(placement, rules=tuple((rule(a, LOW), rule(a, HIGH)) for a in range(len(grid))))


def _place_points(
    model: ModelDeclaration, fields: Mapping[str, Placement], traced: Collection[str]
) -> dict[str, PointSet]:
    points: dict[str, PointSet] = {}
    for name, declared in model.points.items():
        with under("points", name):
            coordinates = place_points(model.grid, declared)
        if (move := bool(velocity_of(declared))) or name in traced:
            points[name] = MovablePoints(name, model.grid, coordinates, fields, move)
        else:
            points[name] = PointSet(name, model.grid, coordinates)
    return points


def _match_data(
    model: ModelDeclaration, matcher: Matcher, fields: Mapping[str, Placement]
) -> dict[str, Matched]:
    uses = {name: Use(data, ("inputs", name)) for name, data in model.inputs.items()}
    for name, field in model.fields.items():
        if isinstance(field.initial, Data):
            path = ("fields", name, "initial")
            uses[initial_input(name)] = Use(field.initial, path, fields[name].place)
    return matcher.match_all(uses)


def _lower_control(equations: Equations, key: str) -> Query | None:
    """The query for `time.dt` or `time.until`, if that is an expression."""
    if not isinstance(text := getattr(equations.model._time, key), str):
        return None
    with under("time", key):
        operand, term = equations.scope.operand(text), parse(text)
        equations.scope.refuse_calls(term, ["old"])
        if operand.points or operand.is_on_grid(equations.grid):
            remedy = "Take the least value, with amin(...)."
            if key == "until":
                remedy = "Write amax(...) for anywhere, or amin(...) for everywhere."
            raise term.error("this must be one number, and it has a value at each point", remedy)
        if key == "dt" and TIME_STEP.name in reads([operand.at_own_location(equations.grid)]):
            raise term.error(
                "this reads dt, which is not known until it has been evaluated",
                "To use the last step's length, keep it in a field with `axes: []`, under updates.",
            )
    return lower_query(equations, {key: text}, "time.")


def _require_records(program: Program) -> None:
    """Refuse an input whose records end before the run is done with it."""
    for name, matched in program.inputs.items():
        times, until = matched.dimensions.times, program.needed_until.get(name, math.inf)
        if times and math.isfinite(until) and not matched.dimensions.period:
            with under(*matched.path):
                require_records(program.matcher.timeline, times[0], times[-1], until)
