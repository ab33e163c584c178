"""Lowers a declared model to a program. Every mistake in its data or equations is found here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..boundary.condition import Rule
from ..boundary.neumann import Neumann
from ..boundary.placement import Placement, require_formulas
from ..boundary.slip import FreeSlip
from ..data.matching import Matched, Matcher, require_records
from ..declare.field import Field, coast_condition, place
from ..declare.model import ModelDeclaration
from ..declare.points import place_points
from ..errors import InputError, suggest, under
from ..files.data import Data
from ..grid.geometry import is_pole
from ..grid.grid import Grid, Place, describe_axes, place_on
from ..grid.topology import HIGH, LOW, is_wall
from ..kernel.graph import Node, Read, apply, reads
from ..language.points import PointSet
from ..language.quantities import GridArray, Role, grid_array
from ..language.solving import REPORTS
from ..syntax.parser import parse
from .equations import Equations
from .initial import InitialValues, initial_input
from .items import lower_items
from .masks import mask_array
from .program import Program
from .schemes import scheme_named
from .stage import Query, flattened
from .staging import assigning_stage, lower_query
from .step import item_stages, step_stages
from .tendencies import Assignments, stored_slope


def lower(model: ModelDeclaration) -> Program:
    """The model's program. The headers of its data files are read, but not their values."""
    fields, points = _place_fields(model), _place_points(model)
    matcher = Matcher(model.grid, {name: each.count for name, each in points.items()}, model._time)
    inputs = _match_data(model, matcher, fields)
    equations = Equations(model, fields, points, {n: each.dimensions for n, each in inputs.items()})
    initial = InitialValues(equations, model.fields)

    scheme = scheme_named(model._time.scheme, model._time.epsilon)
    tendencies = equations.masked_each(equations.lower_each(model.tendencies, "tendencies"))
    constraints = lower_items(equations, model.constraints, ("constraints",))
    updates = lower_items(equations, model.updates, ("updates",))
    step = step_stages(equations, scheme, tendencies, updates, constraints) if model.time else ()

    diagnostics = _lower_diagnostics(model, equations)
    masks, derived_masks = _masks_of_definitions(equations, diagnostics)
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
        arrays={array.name: array for array in arrays},
        history=tuple(stored_slope(f, slope).name for slope in scheme.history for f in tendencies),
        initial=initial,
        masks=masks,
        derived_masks=assigning_stage(equations, equations.now, derived_masks),
        initial_constraints=item_stages(equations, constraints, equations.now),
        nested_step=step,
        diagnostics=assigning_stage(equations, equations.now, diagnostics),
        sampling=_lower_series(model, equations),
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


def _place_points(model: ModelDeclaration) -> dict[str, PointSet]:
    points = {}
    for name, coordinates in model.points.items():
        with under("points", name):
            points[name] = PointSet(name, model.grid, place_points(model.grid, coordinates))
    return points


def _match_data(
    model: ModelDeclaration, matcher: Matcher, fields: Mapping[str, Placement]
) -> dict[str, Matched]:
    matched = {name: matcher.match(data, ("inputs", name)) for name, data in model.inputs.items()}
    for name, field in model.fields.items():
        if isinstance(field.initial, Data):
            path = ("fields", name, "initial")
            matched[initial_input(name)] = matcher.match(field.initial, path, fields[name].place)
    return matched


def _lower_diagnostics(model: ModelDeclaration, equations: Equations) -> Assignments:
    """The definitions that `output.fields` lists."""
    diagnostics, path = {}, ("output", "fields")
    for name in model.output.fields or ():
        if name in model.fields:
            continue
        if name not in model.define:
            remedy = suggest(name, [*model.fields, *model.define])
            raise InputError(f"there is no field or definition '{name}'", remedy, path=path)
        if points := equations.scope.operand(name).points:
            cause = f"{name} has its values at {points}, and not on the grid"
            raise InputError(cause, f"Move it under output.series, as `{name}: {name}`.", path=path)
        with under("define", name):
            equations.scope.refuse_calls(parse(name), ("old", *REPORTS))
        node, target = equations.lower_anywhere(name, f"the output {name}")
        own = place_on(target.place, ()) if _is_one_number(equations, node) else target.place
        diagnostics[grid_array(name, own, Role.DIAGNOSTIC)] = node
    return diagnostics


def _is_one_number(equations: Equations, node: Node) -> bool:
    """Whether a value has no axes left of fields that have fewer than the grid."""
    fields = [equations.fields[name] for name in reads([node]) if name in equations.fields]
    return not node.axes and any(field.absent for field in fields)


def _masks_of_definitions(
    equations: Equations, diagnostics: Assignments
) -> tuple[dict[str, GridArray], Assignments]:
    """The mask of each recorded definition that has a coast, and how to compute the new ones."""
    masks, assigned = dict[str, GridArray](), dict[tuple[Node, Place], GridArray]()
    for array, node in diagnostics.items():
        wet = equations.scope.coasts.wet(node, array.location)
        stored = wet.quantity if isinstance(wet, Read) else None
        if isinstance(stored, GridArray) and stored.place == array.place:
            masks[array.name] = stored
        elif wet and wet.axes <= array.axes:
            own = mask_array(array.name, array.place)
            masks[array.name] = assigned.setdefault((wet, array.place), own)
    return masks, {array: apply("sign", wet) for (wet, _), array in assigned.items()}


def _lower_series(model: ModelDeclaration, equations: Equations) -> Query:
    for name, text in model.output.series.items():
        with under("output", "series", name):
            operand = equations.scope.operand(text)
            equations.scope.refuse_calls(parse(text), ["old"])
            if operand.is_on_grid(model.grid):
                axes = operand.spanned_axes(model.grid)
                extent = f"varies along {describe_axes(model.grid, axes)}"
                raise parse(text).error(
                    "a series is one number, or one for each point, and this "
                    + ("fills the grid" if len(axes) == len(model.grid) else extent),
                    "Reduce it with sum, mean, integral, amin or amax, or sample it.",
                )
    return lower_query(equations, model.output.series, "output.series.")


def _require_records(program: Program) -> None:
    """Refuse an input whose records end before the run is done with it."""
    for name, matched in program.inputs.items():
        if (times := matched.dimensions.times) and name in program.needed_until:
            with under(*matched.path):
                require_records(
                    program.model._time, times[0], times[-1], program.needed_until[name]
                )
