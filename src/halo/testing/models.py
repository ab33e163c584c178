"""The properties for a model: on its fields and conditions, and on its own step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boundary.condition import Keep, expressions_of
from ..boundary.neumann import Neumann
from ..boundary.slip import FreeSlip, NoSlip
from ..declare.field import Field
from ..declare.names import built_in_names
from ..declare.time import fixed_step
from ..errors import InputError, RunError
from ..exchange.plan import NarrowBlockError
from ..grid.geometry import is_pole
from ..grid.grid import Grid
from ..language.definitions import expression_of
from ..language.functions import FUNCTIONS
from ..model import Model, program_of
from ..schedule.split import transport_for
from ..simulation.simulation import Simulation
from ..syntax.parser import Term, parse
from ..syntax.pointwise import FUNCTION_PRIMITIVES
from .case import Case
from .properties import Property
from .reference import SIDES, face_axes, rule_on
from .reference_grid import walled_sides
from .run_walls import run_reads_oracle_ghosts
from .runner import check
from .strategies import block_totals
from .trial import first_difference

STEP_EXAMPLES = 2
_STEPS = 3  # enough for a scheme with history to have started
_STAND_IN = 0.75
_NOT_POINTWISE = FUNCTIONS.keys() - FUNCTION_PRIMITIVES.keys()
_TOLERANCES_IN_AN_ERROR = 100  # a tolerance bounds the residual, and the error can be larger

Fields = dict[str, NDArray[Any]]
External = Mapping[str, Callable[..., Any]] | None


def check_model(
    model: Model,
    *,
    transport: str | None = None,
    examples: int = 10,
    seed: int = 0,
    on_case: Callable[[Case], None] | None = None,
    external: External = None,
) -> int:
    """Run `check` on the model's fields, then `steps_agree` on two splits. Count the cases.

    `external` is as for a `Simulation`. Its functions get no weights.
    """
    like = case_for(model, transport_for(model, transport))
    passed = check(like, examples=examples, seed=seed, on_case=on_case)
    return passed + check(
        like,
        examples=min(examples, STEP_EXAMPLES),
        seed=seed,
        properties=[steps_agree(model, external)],
        min_blocks=min(2, block_totals(like.transport)[-1]),
        shrinks=8,  # each compiles the model anew
        on_case=on_case,
    )


def case_for(model: Model, transport: str) -> Case:
    """The model's fields in a domain, where each has every axis.

    A number stands in for data that a boundary value reads, and for a value that is coupled.
    """
    values = {**model.parameters, "dt": fixed_step(model._time) or _STAND_IN}
    parameters: dict[str, float] = {}
    functions = program_of(model).equations.scope.own

    def standing_alone(whole: Term, given: Mapping[str, str]) -> str:
        """Write out definitions and functions. Within a function, `given` holds its arguments."""
        terms = [term for term in whole.walk() if term.is_name or functions.called_by(term)]
        text, done = "", whole.span[0]
        for term in sorted(terms, key=lambda term: term.span):
            if term.span[0] >= done:  # else it is an argument of the call before
                written = name_alone(term, given) if term.is_name else call_alone(term, given)
                text, done = text + whole.source[done : term.span[0]] + written, term.span[1]
        return text + whole.source[done : whole.span[1]]

    def name_alone(term: Term, given: Mapping[str, str]) -> str:
        if term.name in given:
            return f"({given[term.name]})"
        if definition := model.define.get(term.name):
            return f"({standing_alone(parse(expression_of(definition)), {})})"
        if term.name in model.grid._inputs:  # the geometry keeps that name
            return repr(_STAND_IN)
        if term.name == "dt" or term.name not in built_in_names(model.grid):
            parameters[term.name] = values.get(term.name, _STAND_IN)
        return term.text

    def call_alone(term: Term, given: Mapping[str, str]) -> str:
        call = functions.expansion(term)
        arguments = {name: standing_alone(each, given) for name, each in call.given.items()}
        for spacing, along in call.function.spacings.items():
            arguments[spacing] = f"d{arguments[along].strip('()')}"
        return f"({standing_alone(parse(call.function.expression), arguments)})"

    def condition(field: Field, axis: str, side: int) -> Any:
        rule = rule_on(field, axis, side) or _implied(model.grid, field, axis, side)
        texts = {
            role: repr(_STAND_IN) if _is_coupled(model, text) else standing_alone(parse(text), {})
            for role, text in expressions_of(rule).items()
        }
        return replace(rule, **texts)

    fields = {
        name: Field(
            at=field.at,
            boundary={
                axis: {SIDES[side]: condition(field, axis, side) for side in walled_sides(line)}
                for axis, line in model.grid.items()
                if not line.periodic
            },
            scalar=field.scalar,
        )
        for name, field in model.fields.items()
    }
    return Case(
        model.grid,
        fields,
        dict(zip(model.grid, program_of(model).reach, strict=True)),
        transport=transport,
        dtypes={} if model.dtype == "float32" else dict.fromkeys(fields, model.dtype),
        t=model._time.start,
        parameters=parameters,
    )


def coupled_walls(model: Model) -> list[str]:
    """The walls whose values the oracle cannot compute, as in "T on the high side of z"."""
    return [
        f"{name} on the {SIDES[side]} side of {axis}"
        for name, field in model.fields.items()
        for axis, line in model.grid.items()
        for side in walled_sides(line)
        if (rule := rule_on(field, axis, side))
        and any(_is_coupled(model, text) for text in expressions_of(rule).values())
    ]


def _is_coupled(model: Model, text: str) -> bool:
    """Whether a boundary value reads a field, or calls what the oracle cannot compute."""
    scope = program_of(model).equations.scope
    for term in scope.within(parse(text)):
        beyond_oracle = model.fields if term.is_name else {*_NOT_POINTWISE, *model.external}
        if term.name in beyond_oracle and not scope.own.called_by(term):
            return True
    return False


def _implied(grid: Grid, field: Field, axis: str, side: int) -> Any:
    """The condition on a wall for which a model's field declares none."""
    if field.axes is not None and axis not in field.axes:
        return Keep()
    if field.coast:
        return FreeSlip() if field.coast == FreeSlip.keyword else NoSlip()
    if grid.geometry.sphere and axis == "y" and is_pole(grid[axis].extent[side]):
        is_v = face_axes(grid, field) == {"y"} and not field.scalar
        return FreeSlip() if is_v else Neumann()
    return Keep()  # no stencil reads these ghosts


def steps_agree(model: Model, external: External = None) -> Property:
    """A property of the model on a case's grid and split.

    A few steps equal those on one block, and the ghosts that a step reads equal the oracle's.
    A steady problem takes no steps, so its solution is compared.
    """

    def agree(case: Case) -> None:
        try:
            resized = replace(model, grid=Grid(**case.grid))
            _compare_with_one_block(resized, case, external)
            grid = resized.grid
        except InputError:  # its data, halos or solves may suit only its own grid
            _compare_with_one_block(model, case, external)
            grid = model.grid if model.grid._inputs else case.grid

        # One block could have the same wrong walls as many, so those are compared with NumPy.
        assert isinstance(case.transport, str)
        own = case_for(model, case.transport)
        run_reads_oracle_ghosts(
            model, replace(own, grid=grid, blocks=case.blocks, t=case.t, seed=case.seed)
        )

    agree.__name__ = "steps_agree(model)"
    return agree


def _compare_with_one_block(model: Model, case: Case, external: External) -> None:
    assert isinstance(case.transport, str)
    single = Simulation(model, transport="serial", blocks=1, external=external)
    try:
        split = Simulation(model, transport=case.transport, blocks=case.blocks, external=external)
    except InputError as error:  # it runs on one block, so this split is to blame
        raise NarrowBlockError(error.cause, error.remedy) from None
    try:
        start = _roughened(single.gather(single.initial_state()), case.seed)
        expected = _after_steps(single, start)
    except RunError as error:  # no split is to blame, so there is no case to shrink
        raise InputError(f"even on one block, {error}") from None

    actual, share = _after_steps(split, start), _error_of_solves(model)
    when = f"after {_STEPS} steps" if model.time else "in the solution"
    for name, wanted in expected.items():
        if (index := first_difference(actual[name], wanted, least_share=share)) is not None:
            raise AssertionError(
                f"{when}, {name}{list(index) or ''} is {actual[name][index]}, "
                f"and on one block {wanted[index]}"
            )


def _roughened(fields: Fields, seed: int) -> Fields:
    """Adds noise, since a misplaced ghost would not show in a uniform field."""
    noise = np.random.default_rng(seed).uniform
    return {n: a + noise(0, 0.01, a.shape) * (abs(a).max() or 1) for n, a in fields.items()}


def _after_steps(simulation: Simulation, start: Fields) -> Fields:
    state = simulation.initial_state(start)
    if simulation.model.time:
        state = simulation.advance(state, _STEPS)
    return simulation.gather(state)


def _error_of_solves(model: Model) -> float:
    """How far two solutions that both meet the tolerance may differ, relative to their size."""
    systems = [system for each in program_of(model).solved.values() for system in each]
    return _TOLERANCES_IN_AN_ERROR * max((system.tolerance for system in systems), default=0)
