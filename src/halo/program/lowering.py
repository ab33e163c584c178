"""Lowers a declared model to a program. Every mistake in its data or equations is found here."""

from __future__ import annotations

from collections.abc import Mapping

from ..boundary.placement import Placement, require_formulas
from ..data.matching import Matched, Matcher, require_records
from ..declare.field import place
from ..declare.model import ModelDeclaration
from ..declare.points import place_points
from ..errors import InputError, suggest, under
from ..files.data import Data
from ..language.operand import centres
from ..language.points import PointSet
from ..language.quantities import Role, grid_array
from ..syntax.parser import parse
from .equations import Equations
from .initial import InitialValues, initial_input
from .program import Program
from .schemes import scheme_named
from .stage import Query
from .staging import assigning_stage, lower_query
from .tendencies import Assignments, scheme_assignments, stored_slope


def lower(model: ModelDeclaration) -> Program:
    """The model's program. The headers of its data files are read, but not their values."""
    fields, points = _place_fields(model), _place_points(model)
    matcher = Matcher(model.grid, {name: each.count for name, each in points.items()}, model.time)
    inputs = _match_data(model, matcher, fields)
    equations = Equations(model, fields, points, {n: each.dimensions for n, each in inputs.items()})
    initial = InitialValues(equations, model.fields)

    scheme = scheme_named(model.time.scheme, model.time.epsilon)
    tendencies = equations.masked_each(equations.lower_each(model.tendencies, "tendencies"))
    step = list(scheme_assignments(scheme, tendencies, equations.dt)) if tendencies else []
    for number, item in enumerate(model.updates):
        if item:
            step.append((equations.now, equations.lower_each(item, "updates", number)))

    diagnostics = _lower_diagnostics(model, equations)
    masked_walls = {equations.arrays[n]: node for n, node in equations.masked_walls.items()}
    arrays = [*equations.arrays.values(), *diagnostics, *(a for _, each in step for a in each)]
    program = Program(
        model,
        equations,
        matcher,
        inputs,
        arrays={array.name: array for array in arrays},
        history=tuple(stored_slope(f, slope).name for slope in scheme.history for f in tendencies),
        initial=initial,
        step=tuple(assigning_stage(equations, t, equations.masked_each(new)) for t, new in step),
        diagnostics=assigning_stage(equations, equations.now, diagnostics),
        sampling=_lower_series(model, equations),
        wall_masks=assigning_stage(equations, equations.now, masked_walls, on_pinned_faces=True),
    )
    _require_records(program)
    return program


def _place_fields(model: ModelDeclaration) -> dict[str, Placement]:
    fields = {}
    for name, field in model.fields.items():
        with under("fields", name):
            fields[name] = place(model.grid, field)
            require_formulas(fields[name])
    return fields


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
            path, location = ("fields", name, "initial"), fields[name].location
            matched[initial_input(name)] = matcher.match(field.initial, path, location)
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
        node, target = equations.lower_anywhere(name, f"the output {name}")
        diagnostics[grid_array(name, target.location, Role.DIAGNOSTIC)] = node
    return diagnostics


def _lower_series(model: ModelDeclaration, equations: Equations) -> Query:
    for name, text in model.output.series.items():
        with under("output", "series", name):
            operand = equations.scope.operand(text)
            if operand.place or operand.at(centres(model.grid)).axes:
                raise parse(text).error(
                    "a series is one number, or one for each point, and this fills the grid",
                    "Reduce it with sum, mean, integral, amin or amax, or sample it.",
                )
    return lower_query(equations, model.output.series, "output.series.")


def _require_records(program: Program) -> None:
    """Refuse an input whose records end before the run is done with it."""
    for name, matched in program.inputs.items():
        if (times := matched.dimensions.times) and name in program.needed_until:
            with under(*matched.path):
                require_records(program.model.time, times[0], times[-1], program.needed_until[name])
